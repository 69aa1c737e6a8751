"""Plays a script through one backend under a fresh namespace, reads it back, and cleans up."""

import secrets
import time
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import partial
from typing import Any

from msgspec import Struct

from cassette.compare.snapshots import EVENT_LISTS, LABELS
from cassette.errors import CassetteError
from cassette.parity.backend import Event, SessionKey, text_of
from cassette.parity.connections import BackendConnection
from cassette.parity.graphs.model import REFUSED, may_refuse
from cassette.parity.plain import as_json
from cassette.parity.portable import portable_reading
from cassette.parity.report import Fault
from cassette.parity.scripts import Script, ScriptStep
from cassette.values.json import Json

# Stores keep microseconds, so events this far apart never share a timestamp by accident.
_TICK_SECONDS = 1e-5
_QUOTED_CHARACTERS = 24


class Played(Struct):
    """What happened. `events`, `summaries` and `queries` are by the index of their operation."""

    snapshot: Json = None
    errors: list[Fault] = []
    events: dict[int, Event] = {}
    summaries: dict[int, str] = {}
    queries: dict[int, str] = {}


class PlayOptions(Struct, frozen=True):
    """How a script is played.

    `reopen` reads through a new service object. `reload` loads a session anew before each write.
    `alter` is a text and its replacement, made in the database itself before reading back.
    """

    reopen: bool = False
    reload: bool = False
    alter: tuple[str, str] | None = None


def play(script: Script, connection: BackendConnection, options: PlayOptions) -> Played:
    player = _ScriptPlayer(script, connection, options)
    with connection.caller.interrupts.deferred():
        try:
            player.run()
        finally:
            player.clean_up()
    return player.played


class _ScriptPlayer:
    """One play of a script on one backend. An error of the backend is noted in `played`."""

    def __init__(self, script: Script, connection: BackendConnection, options: PlayOptions) -> None:
        self.played = Played()
        self._script = script
        self._connection = connection
        self._call = connection.caller.call
        self._options = options
        self._namespace = f"cassette-{secrets.token_hex(8)}"
        self._memory: dict[str, Json] = {}
        self._answers: dict[str, Json] = {}

    def run(self) -> None:
        doing = ""
        try:
            for step in self._script.steps:
                self._connection.caller.interrupts.check()
                doing = f"operations[{step.index}] ({step.operation.op})"
                self._perform(step)
                if self._answers.get(step.label) == REFUSED:
                    break
            doing = "reading the session back"
            self.played.snapshot = self._snapshot()
        except Exception as error:
            self._note(doing, error)

    def clean_up(self) -> None:
        left = f"data may be left under app names that start with {self._namespace}"
        try:
            # The case may have left the first service object broken, so a second one tries too.
            if self._removal_error(self._connection.backend):
                with self._connection.fresh() as backend:
                    error = self._removal_error(backend)
                    if error:
                        self._note(f"cleaning up ({left})", error)
        except CassetteError as error:
            raise CassetteError(f"{error.cause}\n{left}") from None
        except KeyboardInterrupt:
            raise CassetteError(f"stopped in {self._connection.spec.label}; {left}") from None

    def _removal_error(self, backend: Any) -> Exception | None:
        """Remove what the script wrote, and return the error if that fails."""
        try:
            if self._script.is_for_graphs:
                operations = [step.operation for step in self._script.steps]
                self._call(backend.remove_graph_data, self._namespace, operations)
            else:
                sessions = [self._in_namespace(session) for session in self._script.sessions]
                self._call(backend.remove_sessions, sessions)
        except Exception as error:
            return error
        return None

    def _note(self, doing: str, error: Exception) -> None:
        caller = self._connection.caller
        fault = Fault("error", f"{doing}: {caller.describe(error)}", exception=type(error).__name__)
        if not isinstance(error, CassetteError):
            fault.traceback = caller.traceback(error)
        self.played.errors.append(fault)

    def _reader(self) -> AbstractContextManager[Any]:
        """The service object to read through."""
        if self._options.reopen or self._script.case.reopen:
            return self._connection.reopened()
        return nullcontext(self._connection.backend)

    def _in_namespace(self, session: SessionKey) -> SessionKey:
        return session._replace(app_name=f"{self._namespace}-{session.app_name}")

    def _perform(self, step: ScriptStep) -> None:
        backend: Any = self._connection.backend
        session = self._in_namespace(step.session)
        operation = step.operation
        # Whatever the framework stamps in this step is later than the last event.
        _next_instant()
        if self._options.reload and step.action in ("append", "store", "summarize", "compact"):
            self._call(backend.reload_session, session)
        # Backends get copies: they keep and change what they are given.
        match step.action:
            case "create":
                self._call(backend.create_session, session, deepcopy(operation.state_delta or {}))
            case "append":
                self._append(step, session)
            case "store":
                self._call(backend.store_memory, session)
            case "search":
                self._search(step.index, session, operation.memory_query or "")
            case "summarize":
                self._call(backend.summarize, session, partial(self._summary, step))
            case "compact":
                event = self._call(backend.compact, session, partial(self._wording, step))
                if event is not None:
                    self.played.events[step.index] = as_json(event)
            case "reload":
                self._call(backend.reload_session, session)
            case "delete":
                self._call(backend.delete_session, session)
            case "graph":
                self._perform_on_graph(step)
            case _:
                with self._reader() as reader:
                    self._answers[step.label] = self._answer(reader, step, session)

    def _append(self, step: ScriptStep, session: SessionKey) -> None:
        timestamp = step.operation.timestamp
        if timestamp is None:
            timestamp = _next_instant()
        event = {**step.event, "timestamp": timestamp}
        self.played.events[step.index] = event
        if step.operation.second_writer:
            writer: Any
            with self._connection.reopened() as writer:
                self._call(writer.append_as_second_writer, session, deepcopy(event))
        else:
            self._call(self._connection.backend.append_event, session, deepcopy(event))

    def _answer(self, reader: Any, step: ScriptStep, session: SessionKey) -> Json:
        if step.action == "list":
            return sorted(as_json(list(self._call(reader.list_sessions, session))), key=str)
        if step.action == "expiry":
            seconds = self._call(reader.seconds_to_expiry, session)
            return "never" if seconds is None else f"in {round(seconds / 3600)} hours"
        if step.operation.limit is None:
            stored = self._call(reader.read_session, session)
        else:
            stored = self._call(reader.read_recent, session, step.operation.limit)
        if stored is None:
            return None
        return portable_reading(_sections(as_json(stored)))

    def _perform_on_graph(self, step: ScriptStep) -> None:
        backend: Any = self._connection.backend
        if self._options.alter and step is self._script.steps[-1]:
            self._call(backend.alter_text, self._namespace, *self._options.alter)
        try:
            if step.operation.op.startswith("get_"):
                with self._reader() as reader:
                    answer = self._call(reader.perform_on_graph, self._namespace, step.operation)
            else:
                answer = self._call(backend.perform_on_graph, self._namespace, step.operation)
        except Exception:
            if not may_refuse(step.operation):
                raise
            answer = REFUSED
        self._answers[step.label] = answer

    def _search(self, index: int, session: SessionKey, query: str) -> None:
        label = query
        number = 1
        while label in self._memory:
            number += 1
            label = f"{query} #{number}"
        self.played.queries[index] = label
        with self._reader() as reader:
            self._memory[label] = as_json(list(self._call(reader.search_memory, session, query)))

    def _summary(self, step: ScriptStep, events: list[Event]) -> str:
        return self.played.summaries.setdefault(step.index, self._wording(step, events))

    def _wording(self, step: ScriptStep, events: list[Event]) -> str:
        """A summary's text, in place of a model's. It depends on the events handed over."""
        quoted = events
        if len(events) > 2:
            quoted = [events[0], events[-1]]
        excerpt = self._connection.caller.excerpt
        digest = " / ".join(excerpt(text_of(event), _QUOTED_CHARACTERS) for event in quoted)
        number = len(self.played.summaries) + 1
        return step.operation.summary_text or f"Summary {number}, {len(events)} events: {digest}."

    def _snapshot(self) -> Json:
        session = self._in_namespace(self._script.sessions[0])
        snapshot = {
            "case_id": self._script.case.case_id,
            "backend_name": self._connection.spec.label,
            "session_id": session.session_id,
            **_sections(self._read_back(session)),
            "memory": self._memory,
        }
        if self._answers:
            snapshot["answers"] = self._answers
        return snapshot

    def _read_back(self, session: SessionKey) -> Json:
        if self._script.is_for_graphs:
            return {}
        with self._reader() as reader:
            if self._options.alter:
                self._call(reader.alter_text, session, *self._options.alter)
            stored = self._call(reader.read_session, session)
        if stored is None:
            raise CassetteError("the session is gone")
        return as_json(stored)


def _sections(stored: Json) -> dict[str, Json]:
    """What a backend read back, with every section present, and without labels of its own."""
    empty = {"events": [], "historical_events": [], "state": {}, "summary": {"current": None}}
    if not isinstance(stored, dict):
        raise CassetteError("read_session must return a dict")
    sections = empty | {name: value for name, value in stored.items() if name not in LABELS}
    for name, value in empty.items():
        if type(sections[name]) is not type(value):
            raise CassetteError(f"`{name}` is not a {type(value).__name__}")
    for name in EVENT_LISTS:
        if not all(isinstance(event, dict) for event in sections[name]):
            raise CassetteError("an event is not a dict")
    return sections


def _next_instant() -> float:
    """The real time, as frameworks stamp their own events with it and check ours against it."""
    start = time.time()
    now = start
    while abs(now - start) < _TICK_SECONDS:
        now = time.time()
    # A store that keeps microseconds would move a finer time, perhaps out of a compaction's range.
    return round(now, 6)
