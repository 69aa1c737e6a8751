"""A run over a folder of tapes, and the session that each test has within it."""

import os
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from cassette.fixtures.mcp import FakePlace
from cassette.fixtures.model import Fixture
from cassette.http.messages import Record, Request, Tape
from cassette.log import Log, LogEntry
from cassette.matching.decisions import Answer, refusal
from cassette.matching.recording_plan import Mode
from cassette.render.summaries import where_backed_up, why_held_back
from cassette.session import Session
from cassette.session.options import SessionOptions
from cassette.session.summary import Summary, TapeChange
from cassette.store.sources import Sources, load_sources
from cassette.store.tape_names import tape_in


class RunningTest(Struct):
    """A test whose tape is in. `misses` also has the calls that could not be handled."""

    name: str
    file: str
    session: Session
    misses: list[str]
    prune: bool


class FolderSession(Session):
    """The session around the tests' own. It answers the calls that belong to no test.

    Until the first test starts, a replay serves the whole folder like any other source. Fixtures,
    and tapes from outside the folder, serve every test.
    """

    def __init__(self, options: SessionOptions, log: Log) -> None:
        super().__init__(options, log)
        self.failed_files: set[str] = set()
        self._folder = ""
        self._mode: Mode | None = None
        self._prune = False
        self._shared = Sources()
        self._has_tests = False
        self._passed_files: set[str] = set()
        self._ended: list[Summary] = []
        # What no test has used so far, by file and position.
        self._unused_records: dict[tuple[str, int], Record] = {}
        self._unused_fixtures: dict[tuple[str, int], Fixture] = {}
        self._unused_fakes: list[FakePlace] = []

    @classmethod
    def replaying(cls, folder: str, sources: Sources, options: SessionOptions, log: Log) -> Self:
        session = cls(options, log)
        session._folder = folder
        session.load(sources)
        return session

    @classmethod
    def accepting(cls, folder: str, sources: Sources, options: SessionOptions, log: Log) -> Self:
        session = cls.accept(sources, options, log)
        session._folder = folder
        session._shared = Sources([], sources.fixture_files)
        return session

    @classmethod
    def recording(
        cls,
        folder: str,
        sources: Sources,
        options: SessionOptions,
        log: Log,
        *,
        mode: Mode,
        prune: bool,
    ) -> Self:
        session = cls(options, log)
        session._folder = folder
        session._mode = mode
        session._prune = prune
        session._has_tests = True
        session.hosts.add_taped(sources.records)
        session.load(sources)
        return session

    @property
    def is_recording(self) -> bool:
        return self._mode is not None

    def load(self, sources: Sources) -> None:
        inside = os.path.join(self._folder, "")
        tapes = [tape for tape in sources.tapes if not tape.file.startswith(inside)]
        self._shared = Sources(tapes, sources.fixture_files)
        super().load(self._shared if self._has_tests else sources)
        if self._has_tests:
            self._note_unused(sources.records)

    def start(self, name: str) -> RunningTest:
        """Open the tape of the test with this name."""
        file = tape_in(self._folder, name)
        misses: list[str] = []

        def log(entry: LogEntry) -> None:
            if entry.level == "miss":
                misses.append(f"{entry.message}\nTo record it in {file}, run `cassette record`.")
            elif entry.level == "error":
                misses.append(f"cassette: {entry.message}")
            self.log(entry)

        # A second test of the same name must not drop the calls of the first.
        is_shared = file in self._passed_files
        mode = self._mode
        if mode == "all" and is_shared:
            mode = "missing"
        if mode:
            session = Session.record(file, mode, self.options, log, tentative=True)
        elif self._accepting:
            session = Session.accept(self._tapes_for(file), self.options, log)
        else:
            session = Session.open(self._tapes_for(file), self.options, log)
        session.join(self, name)
        session.serve_fixtures(self._shared.fixture_files)
        if not self._has_tests:
            self._has_tests = True
            self._note_unused(self.unused_records())
            super().load(self._shared)
        return RunningTest(name, file, session, misses, self._prune and not is_shared)

    def stop(self, test: RunningTest, *, passed: bool) -> Summary:
        """Close a test's tape. Its file changes only if the test has `passed` with no miss."""
        failure = "" if passed and not test.misses else "the test failed"
        with test.session as session:
            # An earlier test of this name has failed, and some of the old calls may be its own.
            backup = test.file in self.failed_files
            summary = session.finish(failure=failure, prune=test.prune, backup=backup)
        for calls in summary.accepted:
            calls.tests = {test.name}
        # The causes are the whole run's, and would be kept once for each test.
        self._ended.append(replace(summary, causes=[]))
        if self._mode is None:
            self._note_used(test.session)
        tape = summary.tape
        if failure:
            self.failed_files.add(test.file)
        else:
            self._passed_files.add(test.file)
        if tape and tape.backup:
            self.log(LogEntry("warning", where_backed_up(tape)))
        if tape and tape.held_back:
            test.misses.append(self.fail(f"{test.file}: {why_held_back(tape)}"))
        elif tape and failure and tape.recorded:
            message = f"{test.file} was not written, as its test did not pass"
            self.log(LogEntry("warning", f"{message}. Its calls are in {tape.set_aside_in}"))
            tape.recorded = 0
        return summary

    def finish(self, *, failure: str = "", prune: bool = False, backup: bool = False) -> Summary:
        """The sum of the tests, each of which has settled its own tape."""
        own = super().finish()
        if not self._has_tests:
            return own
        total = replace(own, unused_records=[], unused_fixtures=[], unused_fakes=[])
        for summary in self._ended:
            total.outcomes += summary.outcomes
            total.failed += summary.failed
            total.accepted += summary.accepted
            total.claims += summary.claims
            total.sent_again += summary.sent_again
        if self._mode is None:
            self._note_used(self)
            total.unused_records = list(self._unused_records.values())
            total.unused_fixtures = list(self._unused_fixtures.values())
            total.unused_fakes = self._unused_fakes
            return total
        total.tape = TapeChange(self._folder, 0)
        for summary in self._ended:
            assert summary.tape is not None
            total.unused_records += summary.unused_records
            total.tape.recorded += summary.tape.recorded
            total.tape.calls += summary.tape.calls
            total.tape.varying |= summary.tape.varying
            total.tape.pruned += summary.tape.pruned
            total.tape.write_failed |= summary.tape.write_failed
        return total

    def _miss(self, request: Request, test_id: str) -> Answer:
        if not self._has_tests:
            return super()._miss(request, test_id)
        message = (
            f"cassette: no tape is in for {self.describe(request)}. A test puts one in with "
            "POST /__cassette/start, for the process and the X-Test-Id that make its calls."
        )
        response = refusal(400, "cassette_miss", message)
        return Answer(response, "miss", log=[LogEntry("miss", message)])

    def _tapes_for(self, file: str) -> Sources:
        # A tape that does not exist is an empty one, so that a test with no calls needs none.
        own = load_sources([file]).tapes if os.path.exists(file) else [Tape(file, "", [])]
        return Sources([*own, *self._shared.tapes])

    def _note_unused(self, records: list[Record]) -> None:
        self._unused_records = {_place(record): record for record in records}
        self._unused_fixtures = {_place(each): each for each in self.player.fixtures.unused()}
        self._unused_fakes = self.player.fixtures.mcp.unused()

    def _note_used(self, session: Session) -> None:
        tapes = session.player.tapes
        fixtures = session.player.fixtures
        offered: list[Record | Fixture] = [*tapes.matcher.records, *fixtures.index.fixtures]
        unused: list[Record | Fixture] = [*tapes.unused(), *fixtures.unused()]
        for place in set(map(_place, offered)).difference(map(_place, unused)):
            self._unused_records.pop(place, None)
            self._unused_fixtures.pop(place, None)
        used_fakes = set(fixtures.mcp.places.values()).difference(fixtures.mcp.unused())
        self._unused_fakes = [fake for fake in self._unused_fakes if fake not in used_fakes]


def _place(entry: Record | Fixture) -> tuple[str, int]:
    """Each test reads its sources anew, so an entry is known by where it stands."""
    return entry.file, entry.index
