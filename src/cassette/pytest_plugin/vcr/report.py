"""What vcrpy never told a suite: the tests that pass on a recording of another request."""

from collections.abc import Iterator

import msgspec
import pytest
from msgspec import Struct

from cassette.matching.diagnosis import Diagnosis
from cassette.matching.grouping import AlikeCalls, CauseTally, Flag
from cassette.matching.phrases import sentence
from cassette.pytest_plugin.advice import backup_lines, listed
from cassette.pytest_plugin.printing import printable, write_section
from cassette.render.causes import as_marker, cause_lines
from cassette.render.output import count

_ATTRIBUTE = "cassette_vcr"
_MOST_DIFFERENCES = 5
_RECORD_AGAIN = "run pytest with --record-mode=rewrite"
_NOT_ACCEPTED = (
    "A call is not accepted unless it plainly stems from the recording that it was served, "
    "in a file of YAML or JSON."
)


class CassetteUse(Struct):
    """What came of one test's cassette. `problems` are the misses that the test did not mind."""

    recorded: int
    backup: str
    stale: list[AlikeCalls] = []
    problems: list[str] = []


def attach(use: CassetteUse, report: pytest.TestReport) -> None:
    """A report takes its attributes along to pytest-xdist's controller."""
    setattr(report, _ATTRIBUTE, msgspec.json.encode(use).decode())


def stale_message(stale: list[Diagnosis]) -> str:
    lines = ["cassette: this test passes on a recording of another request."]
    for diagnosis in stale:
        [served] = diagnosis.candidates
        lines.append(f"In call {served.index} of {served.file}:")
        lines += [f"  {sentence(found)}" for found in served.differences[:_MOST_DIFFERENCES]]
        if len(served.differences) > _MOST_DIFFERENCES:
            lines.append(f"  and {len(served.differences) - _MOST_DIFFERENCES:,} more")
    lines.append(f"To record it again, {_RECORD_AGAIN}.")
    return printable("\n".join(lines))


class VcrReport:
    """The plugin that gathers each test's use of its cassette, and sums them up."""

    def __init__(self) -> None:
        self._uses: dict[str, CassetteUse] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, _ATTRIBUTE):
            use = msgspec.json.decode(getattr(report, _ATTRIBUTE), type=CassetteUse)
            self._uses[report.nodeid] = use

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._uses:
            write_section(terminalreporter, "cassette", self._lines(terminalreporter.config))

    def _lines(self, config: pytest.Config) -> Iterator[str]:
        uses = dict(sorted(self._uses.items()))
        recorded = sum(use.recorded for use in uses.values())
        if recorded:
            yield f"{recorded:,} recorded"
        yield from backup_lines([use.backup for use in uses.values() if use.backup], config)
        unminded = []
        for test, use in uses.items():
            unminded += [f"{test}: {problem.splitlines()[0]}" for problem in use.problems]
        yield from listed("unanswered call", unminded, config)
        stale = {test: use.stale for test, use in uses.items() if use.stale}
        verdict = f"{len(stale):,} stale of {count(len(uses), 'test')} marked vcr"
        if not stale:
            yield f"{verdict}."
            return
        yield f"{verdict}: they pass on a recording of another request."
        tally = CauseTally()
        for test, calls in stale.items():
            tally.merge(calls, test)
        # A lasting change wants a new recording, and not to be overlooked.
        yield from cause_lines(tally.groups(), _as_vcr_marker, lasting_cures=False)
        if config.option.verbose > 0:
            yield from listed("stale test", list(stale), config)
        yield f"To record one again, {_RECORD_AGAIN}. -v names each test."
        if config.option.cassette_accept:
            yield _NOT_ACCEPTED
        else:
            yield "If the edit is meant, --cassette-accept takes it over offline."
        if not config.option.cassette_fail_stale:
            yield "--cassette-fail-stale makes them fail, and shows each difference."


def _as_vcr_marker(cure: list[Flag]) -> str:
    return as_marker(cure).replace("mark.cassette", "mark.vcr", 1)
