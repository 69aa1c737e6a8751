"""Plans what a tape holds after one recording run, and in which order."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import count
from typing import Literal

from msgspec.structs import replace

from cassette.formats.accepted import is_accepted
from cassette.http.dropped_headers import without_noise
from cassette.http.mcp import mark_of, with_mark
from cassette.http.messages import WEBSOCKET, Record, Request, Response
from cassette.http.upstreams import without_needless_via
from cassette.matching.after_writes import AFTER_MARK, WRITE_MARK, number_in
from cassette.matching.chooser import owner_pattern
from cassette.matching.decisions import PendingCall
from cassette.matching.fit import recorded_choices, same_host
from cassette.matching.likeness import Likeness
from cassette.matching.matcher import Decision, Exhausted, Hit, TapeMatcher
from cassette.matching.message_match import client_side
from cassette.matching.playhead import test_id_of
from cassette.matching.policies import Rules, View
from cassette.matching.refiltering import Filters
from cassette.matching.refresh import Refresh
from cassette.matching.repeated_secrets import with_note
from cassette.matching.retried_sessions import said_again, under_old_marks, was_interrupted
from cassette.matching.retried_sockets import replaced_sockets, spoils
from cassette.matching.sequels import sequels_of, stage_of
from cassette.matching.varying import varying_values
from cassette.matching.writes import Writes
from cassette.redact import Redactor
from cassette.redact.redactor import mask_all
from cassette.values.json import canonical_bytes
from cassette.values.paths import format_path

# `stale` is `missing`, with the calls that `accept` has changed asked again.
Mode = Literal["missing", "stale", "all"]
# An old call, by its position on the tape, or a new one.
PlannedCall = int | Record

# These say that the provider was not available, where other errors answer the request.
_OUTAGES = (401, 402, 403, 408, 429)
_MARKED = "marked by `accept`, as the recorded reply answered an older request"


class RecordingPlan:
    """The calls of one recording run: the `old` ones that the tape had, and the new ones.

    New calls keep their order of arrival, and go before the next old call that was replayed, so
    that recording again gives a small diff. `matcher` holds the old calls that may be replayed.
    A new one is never replayed in its own run, where each caller is due a live answer.
    """

    def __init__(
        self,
        old: list[Record],
        mode: Mode,
        rules: Rules,
        redactor: Redactor,
        *,
        foreign: bool = False,
    ) -> None:
        self.old = old
        self.mode = mode
        self._redactor = redactor
        self._pending: list[PendingCall] = []
        self._unplaced: list[PendingCall] = []
        # The marks of the running MCP sessions that are live, and the copies that each begins with.
        self._marks: dict[int, str] = {}
        self._copies: dict[str, list[tuple[PendingCall, Record]]] = {}
        self._furthest = -1
        self._learned_at_first_save: int | None = None
        # A loose match would hide the very request that needs recording.
        exact = replace(rules, policy="exact")
        self._view = View(exact)
        self._worth_retrying = self._find_failures()
        if mode == "stale":
            self._worth_retrying.update(at for at in range(len(old)) if is_accepted(old[at]))
        self._offered: list[int] = []
        if mode != "all":
            self._offered = [at for at in range(len(old)) if at not in self._worth_retrying]
        offered = [old[at] for at in self._offered]
        taken = set() if mode == "all" else {mark_of(record.request) for record in old}
        self._free_marks = (str(number) for number in count(1) if str(number) not in taken)
        files = {record.file for record in old} if foreign else ()
        self.matcher = TapeMatcher(offered, exact, redactor, repeat=False, foreign=files)
        self._filters = Filters(old, exact, redactor) if foreign else None
        # Another tool would not heed the marks that keep the old answers from the new program.
        written = old if offered and not foreign else ()
        self.writes = Writes(written, (old[at] for at in self._worth_retrying))

    @property
    def fresh(self) -> list[Record]:
        """The new calls that have been answered, in their order of arrival."""
        return [call.record for call in self._pending if call.record]

    def why_again(self, request: Request) -> str:
        """Why a request goes upstream whatever the tape holds; empty if only the tape can tell."""
        if self.mode == "all" and self.old:
            return "everything is recorded afresh"
        if request.method == WEBSOCKET:
            return "a WebSocket is always recorded anew"
        if self.old and self.matcher.sessions.is_live(request.session):
            return "an MCP session is live from its first new call on"
        if self.is_outdated(request):
            return "a new call has written there"
        if not self._worth_retrying:
            return ""
        if self._filters:
            request = self._filters.request(request)
        # What chooses the answer in a record depends on its having one.
        answered = Record(request, Response(200, chunks=(b" ",)))
        old = self._by_request.get(self._request_key(answered))
        if old is not None:
            return _MARKED if is_accepted(old) else "the recorded try had failed"
        # A later turn repeats the new reply, and so no longer matches the call that it replaces.
        if self.mode == "stale" and stage_of(answered) in self._marked_stages:
            return _MARKED
        return "" if self._offered else "no recording has this request"

    def is_outdated(self, request: Request) -> bool:
        """Whether the recording that would answer a request is from before a new write."""
        number = self.writes.outdating(request)
        hit = self._decide(request) if number else None
        return type(hit) is Hit and number_in(hit.record.request, AFTER_MARK) < number

    def varying(self) -> dict[str, str]:
        """For each mask that the new calls may need, the first place that needs it."""
        found: dict[str, str] = {}
        for _, places in varying_values([*self.old, *self.fresh], self._view, len(self.old)):
            for mask, path in places.items():
                found.setdefault(mask, format_path(path))
        return found

    def reserve(self, request: Request | None = None) -> PendingCall:
        call = self._reserve(self._live_mark(request) if request and request.session else "")
        if request and self._worth_retrying:
            call.route = self.matcher.chooser.host_of(replace(request, body=b""))
        if request and self._offered:
            call.asked = request
            call.headers = self._headers_after_write(request)
        return call

    def take_copies(self, call: PendingCall) -> list[tuple[PendingCall, Record]]:
        """The old calls that go before this one, if it is the first that its MCP session saves."""
        return self._copies.pop(call.mark, [])

    def replayed(self, position: int) -> None:
        """Note a hit in `matcher`. The calls recorded since the last one go before it."""
        if self._offered[position] <= self._furthest:
            return
        self._furthest = self._offered[position]
        for call in self._unplaced:
            call.before = self._furthest
        self._unplaced = []

    def for_tape(self, record: Record) -> Record:
        """The call as it is stored: masked, and without the headers that say nothing."""
        if self._filters:
            request = self._filters.request(record.request)
            response = self._filters.response(record.response)
            record = replace(record, request=request, response=response)
        masked = self._redactor.record(record)
        quiet = without_noise(masked, self._view.headers)
        return with_note(replace(quiet, request=without_needless_via(quiet.request)), record)

    def with_write_marks(self, call: PendingCall, record: Record, response: Response) -> Record:
        """The stored call with its marks. `response` is the answer as the program got it."""
        if call.asked:
            if number := self.writes.note_new(call.asked, response):
                call.headers[WRITE_MARK] = str(number)
            call.asked = None
        if not call.headers:
            return record
        headers = record.request.headers | call.headers
        kept = {name: value for name, value in headers.items() if value or name not in call.headers}
        return replace(record, request=replace(record.request, headers=kept))

    def fill(self, call: PendingCall, record: Record) -> None:
        """Give a pending call its answer. A second time amends it."""
        if self._learned_at_first_save is None:
            self._learned_at_first_save = self._redactor.learned
        call.record = record

    def mask_late_credentials(self) -> None:
        """A credential met late may also stand, unrecognised, in a call that was saved before."""
        if self._learned_at_first_save in (None, self._redactor.learned):
            return
        answered = [call for call in self._pending if call.record]
        records = mask_all(self.fresh, self._redactor.record)
        for call, record in zip(answered, records, strict=True):
            call.record = record

    def distrust_open_calls(self) -> None:
        """Take the new calls that were left open for cut off, so that the next run asks again.

        A program that fails may leave a stream that was about to end, and would wait for ever
        on a replay of it.
        """
        for call in self._pending:
            if call.record and (call.record.response.left_open or was_interrupted(call.record)):
                response = replace(call.record.response, left_open=False, cut_off=True)
                call.record = replace(call.record, response=response)

    def spoilers(self, *, run_failed: bool) -> list[PendingCall]:
        """The new WebSockets that would be replayed ahead of a better one."""
        answered = [call for call in self._pending if call.record]
        worse = spoils(self.old, self.fresh, self._view, run_failed=run_failed)
        return [answered[at] for at in worse]

    def drops_answers(self, calls: list[PlannedCall]) -> bool:
        """Whether these calls lack an old one that had gone well."""
        kept = {call for call in calls if isinstance(call, int)}
        return not all(_failed(record) for at, record in enumerate(self.old) if at not in kept)

    def unused(self) -> list[int]:
        """The old calls that this run has neither replayed nor asked again."""
        used = self._played().union(self._retried())
        return [at for at in range(len(self.old)) if at not in used]

    def setback(self) -> Record | None:
        """A new call whose last try failed, where the old tape gives no reason to expect that."""
        if not any(map(_failed, self.fresh)):
            return None
        old_tries = self._last_tries(self.old)
        asked_before = set(map(self._request_key, old_tries))
        failed_before = set(map(self._request_key, filter(_failed, old_tries)))
        last_tries = self._last_tries(self.fresh)
        # Some providers answer a bad key with a plain 400.
        all_failed = all(map(_failed, last_tries)) and not all(map(_failed, old_tries))
        for record in filter(_failed, last_tries):
            key = self._request_key(record)
            if key in asked_before:
                unexpected = key not in failed_before
            elif record.response.left_open:  # such as a long poll
                unexpected = False
            else:
                unexpected = all_failed or _is_outage(record)
            if unexpected:
                return record
        return None

    def merged(self, *, prune: bool) -> list[PlannedCall]:
        """The old calls that stay, with the new ones among them."""
        retried = self._retried()
        dropped = set(retried)
        if prune:
            dropped.update(self.unused())
        answered = [call for call in self._pending if call.record]
        fresh = under_old_marks(self.old, self._played(), self.fresh, self._request_key)
        planned_calls = self._fresh_or_same(fresh, retried)
        inserted: defaultdict[int | None, list[PlannedCall]] = defaultdict(list)
        refresh = Refresh(self.old, retried, self._request_key)
        for call, record, planned in zip(answered, fresh, planned_calls, strict=True):
            place = refresh.place_for(record)
            inserted[self._place_of(call) if place is None else place].append(planned)
        calls: list[PlannedCall] = []
        for at in range(len(self.old)):
            calls += inserted.get(at, ())
            if at not in dropped:
                calls.append(at)
        calls = refresh.in_turn([*calls, *inserted[None]], planned_calls, self._played())
        return self._unless_only_reordered(calls)

    def afresh(self) -> list[PlannedCall]:
        """The new calls alone."""
        return self._unless_only_reordered(self._fresh_or_same(self.fresh, range(len(self.old))))

    def _reserve(self, mark: str) -> PendingCall:
        call = PendingCall(mark=mark)
        self._pending.append(call)
        self._unplaced.append(call)
        return call

    def _decide(self, request: Request) -> Decision:
        return self.matcher.decide(request, self.matcher.playhead(test_id_of(request)))

    def _headers_after_write(self, request: Request) -> dict[str, str]:
        """What puts a new call in line behind the write that it follows."""
        number = self.writes.outdating(request)
        if not (number or self.matcher.after_writes.waiting):
            return {}
        decision = self._decide(request)
        if not isinstance(decision, Hit | Exhausted):
            return {AFTER_MARK: str(number)} if number else {}
        at = decision.position if isinstance(decision, Hit) else decision.last
        equal = self.old[self._offered[at]].request
        number = max(number, number_in(equal, AFTER_MARK))
        if not number:
            return {}
        # Under another test id, a replay would not take the two for answers to one request.
        return {AFTER_MARK: str(number), "x-test-id": equal.headers.get("x-test-id", "")}

    def _live_mark(self, request: Request) -> str:
        """The mark of the MCP session that has made this new call."""
        if request.session not in self._marks:
            played = self.matcher.playhead(test_id_of(request)).played, self.matcher.played
            mark, replayed = self.matcher.sessions.go_live(request.session, played)
            if mark is None:
                mark = next(self._free_marks)
            self._marks[request.session] = mark
            old = (with_mark(self.old[self._offered[at]], mark) for at in replayed)
            self._copies[mark] = [(self._reserve(mark), record) for record in old]
        return self._marks[request.session]

    def _played(self) -> set[int]:
        return {self._offered[position] for position in self.matcher.played}

    def _place_of(self, call: PendingCall) -> int | None:
        """A new WebSocket goes before the old ones on its URL, as a replay starts on the first."""
        if call.record and call.record.response.status == 101:
            for at, record in enumerate(self.old):
                if record.request.target == call.record.request.target:
                    return at
        return call.before

    def _find_failures(self) -> set[int]:
        """The old calls that are worth another try.

        Those are the cut-off streams, and the hang-ups, outages, refused keys and interrupted MCP
        calls that no answer followed.
        """
        failures = {at for at, record in enumerate(self.old) if _broke_midway(record)}
        # A WebSocket cannot be recorded in part, so it is always asked anew.
        failures.update(at for at, record in enumerate(self.old) if record.response.status == 101)
        unanswered = [_is_outage(record) or was_interrupted(record) for record in self.old]
        if not any(unanswered):
            return failures
        answered_later = set()
        for at in reversed(range(len(self.old))):
            key = self._retry_key(self.old[at])
            if not unanswered[at]:
                answered_later.add(key)
            elif key not in answered_later:
                failures.add(at)
        return failures

    def _retried(self) -> list[int]:
        """The old calls whose requests this run has sent again, and their stale sequels."""
        if not (self._worth_retrying or (self.old and self._marks)):
            return []
        retried = self._sent_again()
        if self.mode == "stale":
            waiting = {at for at in self._worth_retrying - retried if is_accepted(self.old[at])}
            # A later turn that this run never came to has no successor, and stays.
            reached = set(map(stage_of, self.fresh))
            sequels = sequels_of(self.old, retried, waiting)
            retried |= {at for at in sequels if stage_of(self.old[at]) in reached}
        retried |= replaced_sockets(self.old, self._worth_retrying, self.fresh, self._view)
        retried |= said_again(self.old, self._played(), self.fresh, self._request_key)
        return sorted(retried)

    def _sent_again(self) -> set[int]:
        """All the failed tries of a request go for one new call, but only one answer does."""
        sent: defaultdict[bytes, list[PendingCall]] = defaultdict(list)
        for call in self._pending:
            if call.record:
                sent[self._request_key(call.record)].append(call)
        spare = Counter({key: len(calls) for key, calls in sent.items()})
        tests = {test_id_of(record.request) for record in self.fresh}
        waiting = sorted(self._worth_retrying)
        waiting.sort(key=lambda at: test_id_of(self.old[at].request) not in tests)
        again = set()
        for at in waiting:
            key = self._request_key(self.old[at])
            if not _is_an_answer(self.old[at]):
                if any(_retries(call, self.old[at]) for call in sent[key]):
                    again.add(at)
            elif spare[key]:
                spare[key] -= 1
                again.add(at)
        return again

    @cached_property
    def _by_request(self) -> dict[bytes, Record]:
        return {self._request_key(self.old[at]): self.old[at] for at in self._worth_retrying}

    @cached_property
    def _marked_stages(self) -> set[Hashable]:
        return {stage_of(record) for record in self.old if is_accepted(record)} - {None}

    def _fresh_or_same(self, fresh: list[Record], replaced: Iterable[int]) -> list[PlannedCall]:
        """The new calls. One that came out as a replaced call did stays as that was written."""
        likeness = Likeness(fresh, self._request_key)
        twins: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for at in replaced:
            if not is_accepted(self.old[at]):  # whose mark has to go
                twins[likeness.key(self.old[at])].append(at)
        if not twins:
            return list(fresh)
        calls: list[PlannedCall] = []
        for record in fresh:
            same = twins[likeness.key(record)]
            if same and self._is_fully_masked(self.old[same[0]]):
                calls.append(same.popleft())
            else:
                calls.append(record)
        return calls

    def _is_fully_masked(self, record: Record) -> bool:
        """An old call may hold what only this run knows for a secret, as by a new `--redact`."""
        return self._redactor.record(record) == record

    def _unless_only_reordered(self, calls: list[PlannedCall]) -> list[PlannedCall]:
        """Calls made at once arrive in any order, which is no change.

        The order of one request's answers does count, since a replay gives them in turn.
        """
        positions = [call for call in calls if isinstance(call, int)]
        as_before = list(range(len(self.old)))
        has_same_calls = len(calls) == len(positions) == len(self.old)
        if not has_same_calls or positions == as_before:
            return calls
        keys = list(map(self._retry_key, self.old))
        if sorted(positions, key=keys.__getitem__) != sorted(as_before, key=keys.__getitem__):
            return calls
        return list(as_before)

    def _last_tries(self, records: list[Record]) -> list[Record]:
        return list({self._retry_key(record): record for record in records}.values())

    def _retry_key(self, record: Record) -> tuple[str, str, int, bytes]:
        """What the tries of one call share. Another test's, or one to another host, is no retry."""
        request = record.request
        after = number_in(request, AFTER_MARK)
        return request.origin, test_id_of(request), after, self._request_key(record)

    def _request_key(self, record: Record) -> bytes:
        request = self._redactor.for_matching(record.request)
        choices = sorted(recorded_choices(record, self._view).items())
        said = client_side(record, self._view)
        return canonical_bytes([self._view.of(request, request.paths[0]), choices, said])


def _retries(call: PendingCall, old: Record) -> bool:
    """Whether a new call goes to the host of an equal old one, and is not another test's."""
    assert call.record is not None
    is_own = owner_pattern(old) in ("", owner_pattern(call.record))
    return is_own and same_host(call.route, old.request)


def _failed(record: Record) -> bool:
    return _is_outage(record) or record.response.status >= 400


def _is_an_answer(record: Record) -> bool:
    """Whether a call that is asked again had gone well: a WebSocket, or one that is marked."""
    return record.response.status == 101 or (is_accepted(record) and not _is_outage(record))


def _broke_midway(record: Record) -> bool:
    return record.response.cut_off and record.response.status != 0


def _is_outage(record: Record) -> bool:
    status = record.response.status
    return record.response.cut_off or status == 0 or status >= 500 or status in _OUTAGES
