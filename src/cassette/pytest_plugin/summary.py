"""The one summary of a suite's calls: gathered in each process, and told by the first."""

from collections import Counter
from collections.abc import Iterator

import msgspec
import pytest
from msgspec import Struct

from cassette.matching.decisions import Claim
from cassette.matching.grouping import AlikeCalls, CauseTally
from cassette.pytest_plugin.accepting import save_suite, tests_by_tape
from cassette.pytest_plugin.printing import write_section
from cassette.render.causes import accepted_lines, as_marker, miss_lines, recorded_lines
from cassette.render.summaries import sent_again_lines, spending_lines
from cassette.session.summary import Spending, Summary, spending_on

NAME = "cassette-summary"


class CallsOfTest(Struct):
    """What one test's calls came to. `sources` are its tapes, as it names them."""

    test: str
    sources: list[str]
    passed: bool
    missed: list[AlikeCalls] = []
    recorded: list[AlikeCalls] = []
    accepted: list[AlikeCalls] = []
    claims: list[Claim] = []
    varying: dict[str, str] = {}
    spending: Spending = Spending()
    sent_again: list[str] = []


class CallsOfSuite(Struct):
    """What one process has seen. `users` counts the collected tests of each tape."""

    tests: list[CallsOfTest] = []
    users: dict[str, int] = {}


class SuiteSummary:
    """The plugin that tells each cause once, and has accepted requests written."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._found = CallsOfSuite()
        self._lines: list[str] = []

    @classmethod
    def of(cls, config: pytest.Config) -> "SuiteSummary":
        plugin = config.pluginmanager.get_plugin(NAME)
        if not isinstance(plugin, cls):
            plugin = cls(config)
            config.pluginmanager.register(plugin, NAME)
        return plugin

    def add(self, test: str, file: str, summary: Summary, *, passed: bool) -> None:
        calls = CallsOfTest(test, [file], passed, accepted=summary.accepted, claims=summary.claims)
        if summary.tape and summary.tape.calls:
            calls.recorded = summary.causes
            calls.varying = summary.tape.varying
            calls.spending = spending_on(summary.tape.calls)
        elif summary.misses and not passed:  # a test that passes has meant its misses
            calls.missed = summary.causes
        calls.sent_again = list(summary.sent_again.elements())
        is_news = calls.recorded or calls.missed or calls.sent_again
        if is_news or self._config.option.cassette_accept:
            self.add_calls(calls)

    def add_calls(self, calls: CallsOfTest) -> None:
        self._found.tests.append(calls)

    def add_from_worker(self, encoded: bytes) -> None:
        theirs = msgspec.msgpack.decode(encoded, type=CallsOfSuite)
        self._found.tests += theirs.tests
        self._found.users |= theirs.users

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._config.option.cassette_accept:
            self._found.users |= tests_by_tape(self._config)
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput[NAME] = msgspec.msgpack.encode(self._found)
            return
        self._lines += self._misses()
        self._lines += self._recordings()
        if self._config.option.cassette_accept:
            self._accept(session)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            write_section(terminalreporter, "cassette: calls by cause", self._lines)

    def _misses(self) -> Iterator[str]:
        missed = _together([(calls.test, calls.missed) for calls in self._found.tests])
        accept_with = "" if self._config.option.cassette_accept else "pytest --cassette-accept"
        return miss_lines(missed, accept_with, "pytest --cassette-record", as_marker)

    def _recordings(self) -> Iterator[str]:
        tests = self._found.tests
        varying = {mask: where for calls in tests for mask, where in calls.varying.items()}
        recorded = _together([(calls.test, calls.recorded) for calls in tests])
        yield from recorded_lines(recorded, varying, as_marker)
        yield from spending_lines([calls.spending for calls in tests])
        yield from sent_again_lines(Counter(title for calls in tests for title in calls.sent_again))

    def _accept(self, session: pytest.Session) -> None:
        tests = self._found.tests
        saving = save_suite(tests, self._found.users)
        saved = [(calls.test, calls.accepted) for calls in tests if saving.covers(calls)]
        self._lines += accepted_lines(_together(saved), as_marker)
        self._lines += saving.lines
        if saving.failed:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def _together(by_test: list[tuple[str, list[AlikeCalls]]]) -> list[AlikeCalls]:
    tally = CauseTally()
    for test, entries in by_test:
        tally.merge(entries, test)
    return tally.entries
