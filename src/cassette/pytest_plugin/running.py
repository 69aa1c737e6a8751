"""Puts each test's tape in, and turns what happened to it into the test's result."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

import pytest
from msgspec.structs import replace

from cassette.api.cassette import Cassette, MissError, raise_or_note
from cassette.errors import CassetteError
from cassette.launch.embedded import NoTape, embedded
from cassette.launch.providers import dummy_keys, with_dotenv
from cassette.log import LogEntry
from cassette.matching.recording_plan import Mode
from cassette.pytest_plugin import wants_tape
from cassette.pytest_plugin.accepting import has_marks
from cassette.pytest_plugin.advice import WORDING
from cassette.pytest_plugin.printing import printable
from cassette.pytest_plugin.socket_ban import SOCKET_BAN
from cassette.pytest_plugin.summary import SuiteSummary
from cassette.pytest_plugin.tapes import can_record_to, named_tape, own_tape
from cassette.pytest_plugin.unused import UnusedReport
from cassette.session.options import SessionOptions, resolve_options
from cassette.store.settings import find_settings

_NAME = "cassette-runner"
_WIDER_FIXTURE = (
    "A fixture that outlives one test needs a tape of its own: make its calls inside "
    "`with cassette.use(...)`, or leave the host alone with the setting `pass`."
)


class Runner:
    """The plugin that gives tests their tapes, one at a time. It is registered when one asks."""

    def __init__(self, config: pytest.Config) -> None:
        self._prune = config.option.cassette_prune
        self._mode: Mode | None = None
        if config.option.cassette_record_all:
            self._mode = "all"
        elif config.option.cassette_record_stale:
            self._mode = "stale"
        elif config.option.cassette_record:
            self._mode = "missing"
        self._unused = UnusedReport.of(config)
        self._summary = SuiteSummary.of(config)
        self._test = ""
        self._settings_for = cache(find_settings)
        self._no_tape_under = lru_cache(maxsize=8)(self._new_no_tape)
        self._no_tape: NoTape | None = None
        self._refused: list[str] = []
        self._tape: Cassette | None = None
        self._passed = False
        self._failed = False

    @classmethod
    def of(cls, config: pytest.Config) -> "Runner":
        runner = config.pluginmanager.get_plugin(_NAME)
        if not isinstance(runner, cls):
            runner = cls(config)
            config.pluginmanager.register(runner, _NAME)
        return runner

    @contextmanager
    def importing(self) -> Iterator[None]:
        """An SDK client that is made while a module loads wants a key, even for a replay."""
        with pytest.MonkeyPatch.context() as patch:
            if not self._mode:
                for name, value in dummy_keys(with_dotenv(os.environ)).items():
                    patch.setenv(name, value)
            yield

    def tape_for(self, item: pytest.Item) -> Iterator[Cassette]:
        with in_plain_words():
            options = self._options(item)
            mode = self._mode
            prune = self._prune
            # Other tests may need what this one does not use, so a named tape only ever grows.
            named = named_tape(item)
            if mode == "stale" and not (item.config.option.cassette_record or has_marks(item)):
                mode = None
            if named:
                if mode and not can_record_to(named):
                    mode = None
                elif mode == "all":
                    mode = "missing"
                prune = False
            tape = Cassette(
                [str(named or own_tape(item))],
                replace(options, fail_unused=False),  # which is judged when all tests have run
                mode,
                prune=prune,
                accept=item.config.option.cassette_accept,
                tentative=False,
                wording=WORDING,
            )
            tape.insert()
        self._tape = tape
        self._test = item.nodeid
        self._unused.opened(tape, fail_unused=options.fail_unused)
        yield tape
        tape.eject()

    # Innermost, since pytest's own wrappers must have begun before a bad option fails the test.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._passed = True
        self._failed = False
        if wants_tape(item):
            with in_plain_words():
                no_tape = self._no_tape_under(self._options(item))
                no_tape.renew()
                SOCKET_BAN.start_server()
                embedded().insert(no_tape, beneath=True)
            self._no_tape = no_tape
        with self._checking():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self) -> Generator[None, object, object]:
        """Any fixture may put a ban up, also after the one with the tape."""
        value = yield
        if self._tape and not self._mode:
            SOCKET_BAN.ease()
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        with self._checking():
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._passed &= report.passed
        self._failed |= report.failed
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, nextitem: pytest.Item | None) -> Generator[None]:
        passed = False
        try:
            with self._checking():
                yield
            passed = self._passed
        except (Exception, pytest.fail.Exception):
            self._failed = True
            raise
        finally:
            tape = self._tape
            with in_plain_words():
                self._end(passed=passed, more_to_come=bool(nextitem and wants_tape(nextitem)))
        if tape and passed:
            self._unused.passed(tape)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        """After Ctrl-C a test has had no teardown of its own."""
        self._end(passed=False)

    def _end(self, *, passed: bool, more_to_come: bool = False) -> None:
        if self._no_tape:
            embedded().eject(self._no_tape, more_to_come=more_to_come)
            self._no_tape = None
        tape = self._tape
        self._tape = None
        if tape is None:
            return
        try:
            # A snapshot tool fails a test while it writes the new replies into it.
            tape.finish(passed=passed, replace_anyway=self._failed)
        finally:
            self._unused.ended(tape)
            if tape.summary:
                self._summary.add(self._test, tape.file, tape.summary, passed=passed)

    def _options(self, item: pytest.Item) -> SessionOptions:
        """From the settings, and then from each marker, the nearest last."""
        keywords = []
        for marker in reversed(list(item.iter_markers("cassette"))):
            keywords.append({key: value for key, value in marker.kwargs.items() if key != "tape"})
        settings = self._settings_for(os.path.dirname(item.path))
        return resolve_options(settings, "record" if self._mode else "replay", *keywords)

    def _new_no_tape(self, options: SessionOptions) -> NoTape:
        return NoTape(options, self._log_refusal, _WIDER_FIXTURE, dummy_keys=not self._mode)

    def _log_refusal(self, entry: LogEntry) -> None:
        self._refused.append(str(entry))

    @contextmanager
    def _checking(self) -> Iterator[None]:
        __tracebackhide__ = True
        try:
            yield
        except BaseException as error:
            self._check(error)
            raise
        self._check(None)

    def _check(self, error: BaseException | None) -> None:
        with in_plain_words():
            if self._tape:
                self._tape.misses[:] = map(printable, self._tape.misses)
                self._tape.check(error)
            raise_or_note(self._refused, error)


@contextmanager
def in_plain_words() -> Iterator[None]:
    """Our own frames would only bury the message."""
    try:
        yield
    except (CassetteError, MissError) as error:
        raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
