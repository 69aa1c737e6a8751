"""One run of recording or replay, from its sources to its summary.

The command line, `cassette.use` and the pytest plugin each open a session, and so give a request
the same verdict. A session knows no socket: it takes requests as values and returns decisions.

    with Session.open(sources, options, log) as session:
        decision = session.decide(request)
        summary = session.finish()
"""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.fixtures.index import CONTEXT_HEADER, CURSOR_HEADER
from cassette.fixtures.player import FixtureAnswer, FixturePlayer
from cassette.fixtures.schema import read_fixtures, read_mcp_fakes
from cassette.fixtures.unserved import unserved_warnings
from cassette.formats.text.documents import Document
from cassette.http.messages import STDIO, Message, Record, Request, Response
from cassette.http.served_encoding import as_read
from cassette.log import Log, LogEntry
from cassette.matching.after_writes import WRITE_MARK, number_in
from cassette.matching.decisions import Answer, Forward, Outcome, refusal
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.matcher import TapeMatcher
from cassette.matching.message_match import MessageMiss
from cassette.matching.player import TapePlayer
from cassette.matching.playhead import test_id_of
from cassette.matching.recording_plan import Mode, RecordingPlan
from cassette.player import Player
from cassette.redact import Redactor
from cassette.session.causes import SessionCauses
from cassette.session.hosts import Hosts
from cassette.session.masked_credentials import MaskedCredentials
from cassette.session.mocking import MockState, serving_options
from cassette.session.options import SessionOptions
from cassette.session.recording import Recording
from cassette.session.summary import Summary, TapeChange
from cassette.store.credentials import run_redactor
from cassette.store.files import locked
from cassette.store.misses import MissesFile
from cassette.store.sources import Sources
from cassette.store.tape_file import TapeFile
from cassette.values.nesting import check_json_nesting

if TYPE_CHECKING:
    from cassette.matching.accepting import AcceptingMatcher


class Session:
    """A run's sources and state. Make one with `open` to replay, or with `record`.

    Whatever the user should hear of goes to `log` as it happens.
    """

    player: Player
    keeps_dialogues = True

    def __init__(self, options: SessionOptions, log: Log) -> None:
        self.options = options
        self.log = log
        self.hosts = Hosts(options)
        self.mock = MockState(options)
        self.outcomes: Counter[Outcome] = Counter()
        self.sent_again: Counter[str] = Counter()
        self.masked_credentials = MaskedCredentials(os.environ.values())
        # For each dialogue that has grown since it was saved, what saves it.
        self.unsettled: dict[object, Callable[[], None]] = {}
        self._recording: Recording | None = None
        self._failures: list[str] = []
        self._misses_file: MissesFile | None = None
        self._warned: set[LogEntry] = set()
        self._diagnosed = count()
        self._last_learned_from = 0
        #: Puts a miss's advice in the terms of an entry point other than the command line.
        self.reword: Callable[[Diagnosis], Diagnosis] | None = None
        self._accepting: AcceptingMatcher | None = None

    @classmethod
    def open(cls, sources: Sources, options: SessionOptions, log: Log, *, cursor: int = 0) -> Self:
        """A replay of `sources`, as if their first `cursor` records had been played."""
        session = cls(options, log)
        session.player = session.player_of(sources, cursor)
        return session

    @classmethod
    def accept(cls, sources: Sources, options: SessionOptions, log: Log) -> Self:
        """A replay that also serves changed requests. Its summary has the `claims` to save."""
        from cassette.matching.accepting import AcceptingMatcher

        session = cls(options, log)
        session.player = session.player_of(sources, kind=AcceptingMatcher)
        assert isinstance(session.player.tapes.matcher, AcceptingMatcher)
        session._accepting = session.player.tapes.matcher
        return session

    @classmethod
    def record(
        cls, file: str, mode: Mode, options: SessionOptions, log: Log, *, tentative: bool = False
    ) -> Self:
        """A recording to `file`. If it is `tentative`, a run that fails leaves it as it was."""
        session = cls(options, log)
        session.redactor = run_redactor(options.redact, options.keep, records=True)
        recording = Recording(file, mode, options.rules, session.redactor, tentative=tentative)
        session._recording = recording
        recording.plan.matcher.chooser.recording = True
        session.hosts.add_taped(recording.plan.old)
        tapes = TapePlayer(recording.plan.matcher, on_hit=recording.plan.replayed)
        session.player = Player(tapes, session._fixture_player(Sources()))
        return session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the tape. The calls that were saved are on disk, with or without `finish`."""
        if self._recording:
            self._recording.close()

    @cached_property
    def redactor(self) -> Redactor:
        """A replay's. A session that records sets its own before this is asked for."""
        return run_redactor(self.options.redact, self.options.keep)

    @cached_property
    def _causes(self) -> SessionCauses:
        return SessionCauses(self.redactor)

    @property
    def is_recording(self) -> bool:
        return self._recording is not None

    @property
    def wants_dummy_keys(self) -> bool:
        return not self.is_recording

    @property
    def recorded(self) -> int:
        """How many new calls an upstream has answered."""
        return len(self._recording.plan.fresh) if self._recording else 0

    def player_of(
        self, sources: Sources, cursor: int = 0, kind: type[TapeMatcher] = TapeMatcher
    ) -> Player:
        """A player of `sources` under this session's options, which may take `player`'s place."""
        options = self.options
        records = sources.records
        matcher = kind(
            records,
            options.rules,
            self.redactor,
            repeat=not options.no_repeat,
            cursor=min(cursor, len(records)),
            foreign={tape.file for tape in sources.tapes if tape.format != "cassette"},
        )
        taped = bool(records) or (bool(sources.tapes) and not sources.fixture_files)
        tapes = TapePlayer(matcher, options.speed)
        return Player(tapes, self._fixture_player(sources), taped=taped)

    def load(self, sources: Sources) -> None:
        """Serve these sources from now on."""
        self.player = self.player_of(sources)

    def serve_fixtures(self, files: list[Document]) -> None:
        """Ask these fixtures after the tapes."""
        self.player.fixtures = self._fixture_player(Sources([], files))

    def join(self, run: "Session", test: str) -> None:
        """Become one test of a larger run, which keeps the hosts, the journal and the misses."""
        self.hosts = run.hosts
        self.mock = run.mock
        self._misses_file = run._misses_file
        self._causes.join(run._causes, test)
        self._warned = run._warned

    def save_misses_to(self, file: str) -> None:
        counted_headers = (*self.player.tapes.matcher.view.headers, CONTEXT_HEADER, CURSOR_HEADER)
        self._misses_file = MissesFile(file, counted_headers)

    def decide(self, request: Request) -> Answer | Forward:
        """What to do with a request, as it came off the wire. Only a recording forwards one."""
        request = self.hosts.resolve(request)
        if self._recording and self._recording.plan.is_outdated(request):
            self._warn_of_replayed_writes(request, self._recording.plan)
            return self._forward(request, self._recording.plan)
        test_id = test_id_of(request)
        answer = self.player.match(request, test_id)
        if answer is None:
            # Only now, since all that has matched is as shallow as what it matched.
            check_json_nesting(request.body)
            if self._recording:
                return self._forward(request, self._recording.plan)
            answer = self._miss(request, test_id)
        elif answer.outcome == "miss":  # `mcpFakes` words its own
            self.learn_from_journal()
            self._save_miss(request, answer.cursor if isinstance(answer, FixtureAnswer) else 0)
        elif self._recording or self._accepting:
            self.redactor.learn_from_sent(request)
        for entry in answer.log:
            self.log(entry)
        if answer.outcome:
            self.outcomes[answer.outcome] += 1
            if not self._recording:
                self.mock.apply(request, test_id, answer)
            else:
                self._note_replayed(request, answer, self._recording.plan)
        return answer

    def diagnose(self, request: Request, top: int, cursor: int = 0) -> Diagnosis:
        """What `decide` would do with a request as a test's first, and why.

        For fixtures, it is as if the test had sent it `cursor` times before.
        """
        request = self.hosts.resolve(request)
        test_id = f"diagnosis {next(self._diagnosed)}"
        saved_cursor = request.headers.get(CURSOR_HEADER, "")
        if not cursor and saved_cursor.isdecimal():
            cursor = int(saved_cursor[:9])
        self.player.fixtures.skip(request, test_id, cursor)
        return self.player.explain(request, test_id, top)

    def search_ahead(self, request: Request) -> None:
        """Search a forwarded request for secrets. The redactor remembers, so `save` is quicker."""
        with suppress(CassetteError):  # which `save` meets again, and reports
            self.redactor.request(request)

    def save(self, forward: Forward, response: Response) -> None:
        """Record what the upstream has answered. Saving again amends it."""
        if self._recording and forward.pending:
            if response.status == 404 and forward.pending.asked:
                self._warn_of_replayed_writes(forward.pending.asked, self._recording.plan)
            self._recording.save(forward.pending, forward.request, response)

    def extend(self, forward: Forward, messages: Sequence[Message]) -> None:
        """Put more messages of a saved call on disk. It has to be saved again in the end."""
        if self._recording and forward.pending:
            self._recording.extend(forward.pending, messages)

    def learn_from_journal(self) -> None:
        """Learn the credentials of the hits so far. A replay puts that off until it must mask."""
        entries = self.mock.journal.entries
        for entry in reversed(entries):
            if entry.number <= self._last_learned_from:
                break
            self.redactor.learn_from_sent(entry.request)
        if entries:
            self._last_learned_from = entries[-1].number

    def count_missed_message(
        self, masked: Request, miss: MessageMiss, *, acceptable: bool = False
    ) -> None:
        """Count a dialogue's message that no recording has, and save it as this request."""
        self.outcomes["miss"] += 1
        if self._misses_file:
            self._misses_file.add(masked)
        if miss.diagnosis.candidates:
            self._causes.add(masked, miss.diagnosis, acceptable=acceptable)
        else:
            self._causes.add_plain(
                masked, "a message within a WebSocket or an MCP call has changed"
            )
        self.log(LogEntry("miss", miss.text))

    def fail(self, cause: str) -> str:
        """Count a call that could not be handled, and tell the user. Returns the masked cause."""
        # Our own `--pass` names a host, where another program's would give a password away.
        message = " --pass ".join(map(self.redactor.text, cause.split(" --pass ")))
        self._failures.append(message)
        self.log(LogEntry("error", message))
        return message

    def not_recorded(self, request: Request, cause: str) -> Response:
        """Count a forwarded call that failed, and give the response that tells its client."""
        if self.hosts.is_background(request):
            return refusal(502, "cassette_upstream", f"cassette: {self.redactor.text(cause)}")
        message = self.fail(f"{self.describe(request)} was not recorded: {cause}")
        status = 500 if self._recording and self._recording.write_failed else 502
        return refusal(status, "cassette_upstream", f"cassette: {message}")

    def describe(self, request: Request) -> str:
        """A request's method and masked path, for a message."""
        return f"{request.method} {self.redactor.request(replace(request, body=b'')).path}"

    def reset(self) -> None:
        """Forget the fixtures and all that has been played."""
        self.player.fixtures.load(())
        self.player.tapes.matcher.rewind()
        self.mock.reset()

    def unused_records(self) -> list[Record]:
        """The recordings that no call has asked for."""
        if self._recording is None:
            return self.player.tapes.unused()
        plan = self._recording.plan
        if plan.mode == "all":
            return []
        return [plan.old[at] for at in plan.unused()]

    def finish(self, *, failure: str = "", prune: bool = False, backup: bool = False) -> Summary:
        """End the run. `failure` is the caller's reason to think that it went wrong.

        With `prune`, a run that went well drops the recordings that it did not use.
        """
        for save in list(self.unsettled.values()):
            save()
        if self._misses_file and not self._causes.test:
            self.learn_from_journal()
            self._misses_file.mask_again(self.redactor)
        summary = Summary(
            outcomes=self.outcomes,
            failed=len(self._failures),
            sent_again=self.sent_again,
            unused_records=self.unused_records(),
            unused_fixtures=[] if self._recording else self.player.fixtures.unused(),
            unused_fakes=[] if self._recording else self.player.fixtures.mcp.unused(),
        )
        if self._accepting:
            summary.accepted = self._accepting.causes.entries
            summary.claims = self._accepting.claims()
        if self.mock.random.was_rolled and self.options.seed is None:
            summary.seed = self.mock.random.seed
        if self._recording:
            summary.tape = self._recording.finish(
                failure=failure, unrecorded=self._failures, prune=prune, backup=backup
            )
        elif prune and not failure:
            summary.tape = self._prune_replayed_tape()
        if summary.tape and summary.tape.pruned:
            summary.unused_records = []
        summary.causes = self._causes.finish()
        return summary

    def _save_miss(self, request: Request, cursor: int) -> None:
        """`cursor` is how often fixtures had answered the request, if that is why it missed."""
        if self._misses_file:
            masked = self.player.tapes.matcher.masked(request)
            if cursor:
                masked = replace(masked, headers=masked.headers | {CURSOR_HEADER: str(cursor)})
            self._misses_file.add(masked)

    def _miss(self, request: Request, test_id: str) -> Answer:
        from cassette.matching.accepting_trial import would_accept

        self.learn_from_journal()
        diagnosis = self.player.explain(request, test_id, top=1)
        is_used_up = diagnosis.status == "exhausted" and self.player.has_fixtures
        self._save_miss(request, diagnosis.cursor if is_used_up else 0)
        if self.reword:
            diagnosis = self.reword(diagnosis)
        answer = self.player.miss(request, diagnosis)
        advice = self.hosts.advice_on_miss(request)
        answer.log = [replace(entry, message=entry.message + advice) for entry in answer.log]
        acceptable = would_accept(self.player.tapes, request)
        if answer.outcome and not self._causes.add(request, diagnosis, acceptable=acceptable):
            answer.log = [replace(entry, repeated=entry.level == "miss") for entry in answer.log]
        return answer

    def _forward(self, request: Request, plan: RecordingPlan) -> Answer | Forward:
        try:
            sent = request if request.method == STDIO else self.hosts.outgoing(request)
        except CassetteError as error:
            return Answer(self.not_recorded(request, error.cause))
        self._causes.add_recorded(request, plan, self.player.tapes)
        return Forward(sent, plan.reserve(request))

    def _note_replayed(self, request: Request, answer: Answer, plan: RecordingPlan) -> None:
        number = 0
        if answer.match and not isinstance(answer, FixtureAnswer):
            number = number_in(self.player.tapes.recorded_request(answer), WRITE_MARK)
        response = as_read(answer.response)
        self.masked_credentials.note(request, response)
        plan.writes.note_replayed(request, response, number)

    def _warn_of_replayed_writes(self, request: Request, plan: RecordingPlan) -> None:
        """They are not sent after all, since an upstream that remembers would have them twice."""
        if not plan.writes.follows_replayed(request):
            return
        message = (
            f"{self.describe(request)} went upstream after a write there had been replayed. "
            "If the upstream does not have that write, record with --mode all"
        )
        self._warn_once(LogEntry("warning", message))

    def _warn_once(self, warning: LogEntry) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self.log(warning)

    def _prune_replayed_tape(self) -> TapeChange | None:
        matcher = self.player.tapes.matcher
        unused = matcher.unused()
        # With no call at all, it is likelier that the client went another way.
        if not matcher.played or not unused:
            return None
        file = unused[0].file
        if any(record.file != file for record in matcher.records):
            raise CassetteError(
                "only a single tape can be pruned, and this is one of several", file
            )
        kept = [at for at in range(len(matcher.records)) if not matcher.is_unused(at)]
        with locked(file):
            TapeFile(file, self.redactor).settle(kept)
        return TapeChange(file, recorded=0, pruned=len(unused))

    def _fixture_player(self, sources: Sources) -> FixturePlayer:
        fixtures = []
        mcp_fakes = []
        for document in sources.fixture_files:
            fixtures += read_fixtures(document)
            mcp_fakes += read_mcp_fakes(document)
        for warning in unserved_warnings(sources.fixture_files, fixtures):
            self._warn_once(warning)
        fixture_options = serving_options(self.options, leaves_gaps=self.is_recording)
        return FixturePlayer(fixtures, fixture_options, self.mock.random, self.redactor, mcp_fakes)
