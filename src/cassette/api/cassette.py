"""A session in this process: from the tape's insertion to the verdict on it."""

import asyncio
import json
import os
import warnings
from collections.abc import Callable
from functools import partial
from types import TracebackType
from typing import Any, NamedTuple, Self

from cassette.api.overlap import Block
from cassette.api.tasks import in_thread
from cassette.http.messages import Record, Request, Tape
from cassette.launch.embedded import embedded
from cassette.log import Log, LogEntry
from cassette.matching.decisions import Answer, Forward
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.recording_plan import Mode
from cassette.render.output import visible
from cassette.render.summaries import unused_lines, why_held_back
from cassette.session import Session
from cassette.session.options import SessionOptions
from cassette.session.summary import Summary
from cassette.store.credentials import environment_secrets
from cassette.store.sources import Sources, load_sources


class MissError(AssertionError):
    """A request found no recording, or could not be recorded. The message is the diagnosis."""


class SentRequest(NamedTuple):
    """A request that the program has made, with its secrets masked. Header names are lower case."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def _in_pythons_words(advice: str) -> str:
    return advice.replace("`cassette record`", "`record=True`")


class Wording(NamedTuple):
    """An entry point's own words for advice. `options` rewrites a text that names flags."""

    how_to_record: str = "pass record=True"
    diagnosis: Callable[[Diagnosis], Diagnosis] | None = None
    options: Callable[[str], str] = _in_pythons_words


class _WatchedSession(Session):
    """A session that is short enough to remember all its requests."""

    def __init__(self, options: SessionOptions, log: Log) -> None:
        super().__init__(options, log)
        self.requests: list[Request] = []

    def decide(self, request: Request) -> Answer | Forward:
        self.requests.append(request)
        if self.is_recording:
            # A test or its fixtures may have set a key since the tape was put in.
            self.redactor.learn(environment_secrets(self.options.keep))
        return super().decide(request)


class Cassette:
    """A tape in use. Enter it with `with` or `async with`.

    If it is `tentative`, a run that fails leaves the tape as it was.
    """

    def __init__(
        self,
        sources: list[str],
        options: SessionOptions,
        mode: Mode | None,
        *,
        prune: bool = False,
        accept: bool = False,
        tentative: bool = True,
        wording: Wording | None = None,
    ) -> None:
        # Tests change their working directory.
        self._sources = [os.path.abspath(source) for source in sources]
        self.file = self._sources[0]
        self.recording = mode is not None
        #: The diagnosis of each miss so far. Clear it if the misses were meant.
        self.misses: list[str] = []
        #: What was served or saved though not quite right, such as a request that has drifted.
        self.warnings: list[str] = []
        self._tentative = tentative
        self._options = options
        self._mode = mode
        self._prune = prune
        self._accept = accept
        self._wording = wording or Wording()
        self._has_fixtures = False
        self._summary: Summary | None = None

    @property
    def url(self) -> str:
        """The server's base URL, for a client that is to be pointed at it by hand."""
        return embedded().url

    @property
    def hits(self) -> int:
        """How many calls the tape or the fixtures have answered."""
        outcomes = self._session.outcomes
        return outcomes["hit"] + outcomes["repeat"]

    @property
    def recorded(self) -> int:
        """How many new calls an upstream has answered."""
        return self._session.recorded

    @property
    def requests(self) -> list[SentRequest]:
        """The requests so far, as they were sent and not as they were recorded."""
        sent = map(self._session.redactor.request, self._session.requests)
        return [SentRequest(each.method, each.url, each.headers, each.body) for each in sent]

    @property
    def unused(self) -> list[Record]:
        """The recordings that no call has asked for."""
        if self._summary:
            return self._summary.unused_records
        return self._session.unused_records()

    @property
    def summary(self) -> Summary | None:
        """What came of the session, once it has ended."""
        return self._summary

    def __enter__(self) -> Self:
        self._block = Block(self.file)
        try:
            self.insert()
        except BaseException:
            self._block.close()
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        __tracebackhide__ = True
        try:
            self.eject()
        finally:
            self._block.close()
        try:
            self.check(error)
        except MissError:
            self.finish(passed=False)
            raise
        self.finish(passed=error is None)
        for message in self.warnings:
            warnings.warn(visible(f"cassette: {message}"), stacklevel=2)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # A stream that is still being recorded may come from a server on this very loop.
        await in_thread(partial(self.__exit__, kind, error, traceback))

    def insert(self) -> None:
        self._summary = None
        self._session = self._open_session()
        self._session.reword = self._wording.diagnosis
        try:
            embedded().insert(self._session)
        except BaseException:
            self.finish(passed=False)
            raise

    def eject(self) -> None:
        embedded().eject(self._session)

    def check(self, error: BaseException | None = None) -> None:
        """Raise the misses since the last check, or add them to the `error` under way."""
        __tracebackhide__ = True
        raise_or_note(self.misses, error)

    def finish(self, *, passed: bool, replace_anyway: bool = False) -> None:
        """End the session. Old calls are dropped only if the test `passed`.

        With `replace_anyway`, new calls take their place all the same, and they go to a backup.
        """
        __tracebackhide__ = True
        replaces = replace_anyway and self._mode in ("all", "stale")
        failure = "" if passed or replaces else "the test failed"
        with self._session as session:
            summary = self._summary = session.finish(
                failure=failure, prune=self._prune and passed, backup=not passed
            )
        if not passed:
            return
        if summary.tape and summary.tape.held_back:
            raise MissError(visible(f"{self.file}: {why_held_back(summary.tape)}"))
        if self._options.fail_unused and summary.unused:
            raise MissError(visible("\n".join(unused_lines(summary, session.redactor))))

    def _open_session(self) -> _WatchedSession:
        if self._mode:
            return _WatchedSession.record(
                self.file, self._mode, self._options, self._log, tentative=self._tentative
            )
        if self._sources == [self.file] and not os.path.exists(self.file):
            # A tape that does not exist is an empty one, so that a test with no calls needs none.
            sources = Sources([Tape(self.file, "", [])])
        else:
            sources = load_sources(self._sources)
        self._has_fixtures = bool(sources.fixture_files)
        if self._accept:
            return _WatchedSession.accept(sources, self._options, self._log)
        return _WatchedSession.open(sources, self._options, self._log)

    def _log(self, entry: LogEntry) -> None:
        if entry.level == "warning":
            if entry.message not in self.warnings:
                self.warnings.append(entry.message)
        elif entry.level == "error":
            self.misses.append(f"cassette: {self._wording.options(entry.message)}")
        elif entry.level == "miss" and self._has_fixtures:
            self.misses.append(entry.message)
        elif entry.level == "miss":
            advice = f"To record it in {self.file}, {self._wording.how_to_record}."
            # The lines before the last one quote the request.
            *told, hint = entry.message.split("\n")
            self.misses.append("\n".join([*told, self._wording.options(hint), advice]))


def raise_or_note(misses: list[str], error: BaseException | None) -> None:
    """Raise the misses, or add them to a failure under way, which keeps its own traceback.

    Anything but a failure, a skip included, gives way to a miss.
    """
    __tracebackhide__ = True
    if not misses:
        return
    diagnoses = "\n".join(visible(miss) for miss in dict.fromkeys(misses))
    misses.clear()
    if not isinstance(error, Exception | KeyboardInterrupt | asyncio.CancelledError):
        raise MissError(diagnoses)
    error.add_note(diagnoses)
