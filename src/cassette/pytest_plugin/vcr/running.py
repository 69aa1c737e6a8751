"""Puts in the cassette of each test that is marked `vcr`, and notes what came of it."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cache

import pytest

from cassette.launch.embedded import embedded
from cassette.log import LogEntry
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.grouping import CauseTally
from cassette.pytest_plugin.accepting import sources_of
from cassette.pytest_plugin.printing import printable
from cassette.pytest_plugin.running import in_plain_words
from cassette.pytest_plugin.socket_ban import SOCKET_BAN
from cassette.pytest_plugin.summary import CallsOfTest, SuiteSummary
from cassette.pytest_plugin.vcr.clients import CLIENTS
from cassette.pytest_plugin.vcr.network import Blockade, blockade_of, heed_socket_ban, vcr_options
from cassette.pytest_plugin.vcr.report import CassetteUse, attach, stale_message
from cassette.session.options import resolve_options
from cassette.session.vcr import VcrSession
from cassette.session.vcr_accepted import AcceptingVcrSession, RenewingVcrSession
from cassette.store.settings import find_settings
from cassette.store.tape_names import LONGEST_VCR_STEM, cassette_stem
from cassette.vcrpy.cassette import VcrCassette
from cassette.vcrpy.settings import VcrSettings

# Our options that a suite may give among vcrpy's, which passes over them.
_OWN_OPTIONS = ("ignore", "mask", "unordered", "redact", "keep")
_READ_ONLY = {"record_mode": "none", "drop_unused_requests": False}


class VcrRunner:
    """The plugin with the `vcr` fixture. As under vcrpy, a miss fails only a test that minds."""

    def __init__(self) -> None:
        self._settings_for = cache(find_settings)
        self._start_test()

    def _start_test(self) -> None:
        self._session: VcrSession | None = None
        self._use: CassetteUse | None = None
        self._problems: list[str] = []
        self._stale: list[Diagnosis] = []
        self._passed = True
        self._more_to_come = False

    @pytest.fixture(autouse=True)
    def vcr(
        self,
        request: pytest.FixtureRequest,
        block_network: None,
        vcr_markers: list[pytest.Mark],
        vcr_cassette_dir: str,
        record_mode: str,
        disable_recording: bool,
    ) -> Iterator[VcrCassette | None]:
        """The test's cassette, if it is marked `vcr`."""
        if disable_recording or not vcr_markers:
            yield None
            return
        with in_plain_words():
            session = self._open(request, vcr_markers, vcr_cassette_dir, record_mode)
            SOCKET_BAN.start_server()
            embedded().insert(session)
        self._session = session
        self._test = request.node
        CLIENTS.watch(session)
        yield session.cassette
        CLIENTS.forget(session)
        embedded().eject(session, more_to_come=self._more_to_come)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None]:
        self._start_test()
        with self._explaining():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self) -> Generator[None, object, object]:
        """Any fixture may put a ban up, also after `vcr`."""
        value = yield
        if self._session:
            heed_socket_ban(self._session)
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        with self._explaining():
            yield
        if self._session and item.config.option.cassette_fail_stale:
            self._stale = self._session.stale_calls()
            if self._stale:
                pytest.fail(stale_message(self._stale), pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, nextitem: pytest.Item | None) -> Generator[None]:
        self._more_to_come = bool(nextitem and nextitem.get_closest_marker("vcr"))
        passed = False
        try:
            with self._explaining():
                yield
            passed = self._passed
        finally:
            self._end(passed=passed)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        """After Ctrl-C a test has had no teardown of its own."""
        self._end(passed=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._passed &= report.passed
        if report.when == "teardown" and self._use:
            attach(self._use, report)
        return report

    def _open(
        self, request: pytest.FixtureRequest, markers: list[pytest.Mark], folder: str, mode: str
    ) -> VcrSession:
        given = vcr_options(request)
        settings = VcrSettings(
            record_mode=mode,
            cassette_library_dir=folder,
            path_transformer=VcrSettings.ensure_suffix(f".{given.get('serializer', 'yaml')}"),
        )
        request.config.hook.pytest_recording_configure(config=request.config, vcr=settings)
        name = request.getfixturevalue("default_cassette_name")
        if len(name) > LONGEST_VCR_STEM:
            name = cassette_stem([], name)
        more = [os.path.join(folder, path) for marker in markers for path in marker.args]
        own = {key: given[key] for key in _OWN_OPTIONS if key in given}
        options = resolve_options(self._settings_for(os.path.dirname(request.path)), "replay", own)
        kind = VcrSession
        if request.config.option.cassette_accept:
            kind = AcceptingVcrSession
            given |= _READ_ONLY
        elif request.config.option.cassette_record_stale:
            kind = RenewingVcrSession
        return kind(
            name,
            map(os.path.abspath, more),
            settings.with_options(given),
            options,
            self._log,
            _reach_under(blockade_of(request)),
        )

    def _end(self, *, passed: bool) -> None:
        session = self._session
        self._session = None
        if session is None:
            return
        with in_plain_words():
            change = session.write(passed=passed)
        self._use = CassetteUse(recorded=change.recorded, backup=change.backup)
        if isinstance(session, AcceptingVcrSession):
            self._hand_in(session, passed=passed)
        tally = CauseTally()
        if passed:
            self._stale += session.stale_calls()
            self._use.problems = list(dict.fromkeys(self._problems))
        for diagnosis in self._stale:
            tally.add(diagnosis)
        self._use.stale = tally.entries

    def _hand_in(self, session: AcceptingVcrSession, *, passed: bool) -> None:
        """Accepted requests are written when all tests have run, as those of tapes are."""
        test = self._test
        calls = CallsOfTest(test.nodeid, [session.cassette.path, *sources_of(test)], passed)
        calls.accepted = session.accepted()
        calls.claims = session.claims()
        SuiteSummary.of(test.config).add_calls(calls)

    def _log(self, entry: LogEntry) -> None:
        self._problems.append(str(entry))

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """An SDK hides a miss in an error of its own, so a failure gets the reason as a note."""
        __tracebackhide__ = True
        try:
            yield
        except (Exception, pytest.fail.Exception) as error:
            for problem in dict.fromkeys(self._problems):
                error.add_note(printable(problem))
            self._problems.clear()
            raise


def _reach_under(blockade: Blockade | None) -> Callable[[str], bool] | None:
    """Which hosts an ignored request may go to. None if there are none."""
    if blockade is None:
        return lambda host: True
    if blockade.patterns or blockade.allows_private:
        return blockade.allows
    return None
