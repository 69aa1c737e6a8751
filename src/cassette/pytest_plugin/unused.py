"""What became of the tapes, and what no test used: gathered in each process, told by the first."""

import os
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
import pytest
from msgspec import Struct

from cassette.errors import CassetteError, place
from cassette.pytest_plugin import COLLECTED, FOLDER, wants_tape
from cassette.pytest_plugin.advice import backup_lines, listed
from cassette.pytest_plugin.orphans import possible_orphans, saw_whole_modules
from cassette.pytest_plugin.printing import write_section
from cassette.pytest_plugin.tapes import tape_of
from cassette.render.summaries import why_held_back

if TYPE_CHECKING:
    from cassette.api import Cassette

_NAME = "cassette-unused"
_NO_TRAFFIC = (
    "warning: no traffic was seen. If the tests call a model on this machine, name that with "
    "@pytest.mark.cassette(upstream='NAME=URL')"
)


class TapeUse(Struct):
    """One test's use of a tape. `unused` is None unless it passed, and so made all its calls."""

    file: str
    fail_unused: bool
    unused: list[tuple[int, str]] | None = None
    replayed: int = 0
    recorded: int = 0
    warnings: list[str] = []
    backup: str = ""
    held_back: str = ""


class SuiteUse(Struct):
    """What one process has seen. `tests` counts the collected tests of each tape."""

    uses: list[TapeUse] = []
    tests: dict[str, int] = {}
    unclaimed: set[str] = set()


class UnusedReport:
    """The plugin that lists, and with --cassette-prune deletes, what no test has used."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._found = SuiteUse()
        self._lines: list[str] = []

    @classmethod
    def of(cls, config: pytest.Config) -> "UnusedReport":
        report = config.pluginmanager.get_plugin(_NAME)
        if not isinstance(report, cls):
            report = cls(config)
            config.pluginmanager.register(report, _NAME)
        return report

    def opened(self, tape: "Cassette", *, fail_unused: bool) -> None:
        self._found.uses.append(TapeUse(tape.file, fail_unused))

    def ended(self, tape: "Cassette") -> None:
        use = self._found.uses[-1]
        use.replayed = tape.hits
        use.recorded = tape.recorded
        use.warnings = tape.warnings
        change = tape.summary.tape if tape.summary else None
        if change:
            use.backup = change.backup
        if change and change.set_aside_in:
            use.held_back = f"{change.file}: {why_held_back(change)}"

    def passed(self, tape: "Cassette") -> None:
        self._found.uses[-1].unused = [
            (record.line or 0, f"{record.request.method} {record.request.path}")
            for record in tape.unused
        ]

    def add_from_worker(self, encoded: bytes) -> None:
        theirs = msgspec.msgpack.decode(encoded, type=SuiteUse)
        self._found.uses += theirs.uses
        self._found.tests |= theirs.tests
        self._found.unclaimed |= theirs.unclaimed

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        tests: Counter[str] = Counter()
        whole = saw_whole_modules(session)
        for node in self._config.stash[COLLECTED]:
            if isinstance(node, pytest.Item) and wants_tape(node):
                try:
                    tests[tape_of(node)] += 1
                except CassetteError:  # which the test itself will report
                    whole = False
        self._found.tests = dict(tests)
        if whole:
            self._found.unclaimed = set(possible_orphans(self._config, tests))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        found = self._found
        option = self._config.option
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["cassette"] = msgspec.msgpack.encode(found)
            return
        recorded = sum(use.recorded for use in found.uses)
        replayed = sum(use.replayed for use in found.uses)
        records = option.cassette_record or option.cassette_record_all
        if recorded:
            self._lines.append(f"{recorded:,} recorded, {replayed:,} replayed")
        elif records and found.uses and not replayed and not session.exitstatus:
            self._lines.append(_NO_TRAFFIC)
        self._report_remarks()
        orphaned = sorted(found.unclaimed.difference(use.file for use in found.uses))
        if option.cassette_prune and not (session.exitstatus or option.collectonly):
            self._delete(orphaned)
            orphaned = []
        if records:
            self._remove_empty_folders([use.file for use in found.uses])
        if self._report_leftovers(orphaned):
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            write_section(terminalreporter, "cassette", self._lines)

    def _report_remarks(self) -> None:
        uses = sorted(self._found.uses, key=lambda use: use.file)
        warnings = [warning for use in uses for warning in use.warnings]
        self._list("warning", list(dict.fromkeys(warnings)))
        self._list("unchanged tape", [use.held_back for use in uses if use.held_back])
        self._lines += backup_lines([use.backup for use in uses if use.backup], self._config)

    def _report_leftovers(self, orphaned: list[str]) -> bool:
        """List the unused records and the orphans, and say whether they fail the run."""
        unused = self._unused()
        if not (unused or orphaned):
            return False
        calls = [f"{place(file, line)}: {call}" for file, line, call in unused]
        self._list("unused record", calls)
        self._list("orphaned tape", orphaned)
        strict = {use.file for use in self._found.uses if use.fail_unused}
        fails = self._config.option.cassette_fail_unused or any(f in strict for f, *_ in unused)
        verdict = "error: these fail the run. " if fails else ""
        self._lines.append(f"{verdict}To drop them, run pytest with --cassette-prune.")
        return bool(fails)

    def _delete(self, orphaned: list[str]) -> None:
        for file in orphaned:
            with suppress(FileNotFoundError):
                os.unlink(file)
        self._list("deleted orphaned tape", orphaned)
        self._remove_empty_folders(orphaned)

    def _unused(self) -> list[tuple[str, int, str]]:
        """A shared tape's record is unused if all its tests passed, and none asked for it."""
        left: dict[str, list[list[tuple[int, str]]]] = {}
        for use in self._found.uses:
            if use.unused is not None:
                left.setdefault(use.file, []).append(use.unused)
        unused = []
        for file, by_test in sorted(left.items()):
            if len(by_test) < self._found.tests.get(file, 0):
                continue
            for line, call in sorted(set(by_test[0]).intersection(*by_test[1:])):
                unused.append((file, line, call))
        return unused

    def _list(self, what: str, entries: list[str]) -> None:
        self._lines += listed(what, entries, self._config)

    def _remove_empty_folders(self, tapes: list[str]) -> None:
        """Only at the very end, as another worker may be about to record into one."""
        for folder in set(map(os.path.dirname, tapes)):
            above = os.path.dirname(folder)
            if os.path.basename(above) == FOLDER:
                with suppress(OSError):
                    os.rmdir(folder)
                    os.rmdir(above)
