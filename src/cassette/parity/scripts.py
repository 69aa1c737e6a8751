"""Resolves a case into a script, which says of each operation what it acts on and writes."""

from typing import Literal

from msgspec import Struct

from cassette.compare.allow import AllowRule, read_rules
from cassette.errors import CassetteError, did_you_mean
from cassette.parity.backend import Event, Feature, SessionKey
from cassette.parity.graphs.model import GraphModel
from cassette.parity.operations import GRAPH_OPERATIONS, Case, Operation
from cassette.values.json import Json

Action = Literal[
    "create",
    "append",
    "store",
    "search",
    "summarize",
    "compact",
    "reload",
    "delete",
    "read",
    "list",
    "expiry",
    "graph",
]

_ACTIONS: dict[str, Action] = {
    "create_session": "create",
    "memory_store": "store",
    "memory_search": "search",
    "create_summary": "summarize",
    "update_summary": "summarize",
    "compact": "compact",
    "reload_session": "reload",
    "delete_session": "delete",
    "read_session": "read",
    "list_sessions": "list",
    "check_expiry": "expiry",
}

# A graph's operations act on threads and items. Their snapshot is of an empty session.
_NO_SESSION = SessionKey("", "", "graph")


class ScriptStep(Struct, frozen=True):
    """An operation with the session that it acts on and the event that it writes, if any.

    `index` is the operation's place in the case. An event gets its time when it is played.
    """

    index: int
    operation: Operation
    action: Action
    session: SessionKey
    event: Event = {}

    @property
    def label(self) -> str:
        """The key of its answer in a snapshot."""
        return f"{self.operation.op}:{self.index}"


class Script(Struct, frozen=True):
    """A case, ready to be played: a step for each operation that is committed."""

    case: Case
    steps: list[ScriptStep]
    rules: tuple[AllowRule, ...]

    @property
    def sessions(self) -> list[SessionKey]:
        """The sessions in the order made. The first is the one read back."""
        return list(dict.fromkeys(step.session for step in self.steps))

    @property
    def needs(self) -> frozenset[Feature]:
        """The features that a backend must have to play this."""
        features: set[Feature] = set()
        for step in self.steps:
            features |= step.operation.needs
        return frozenset(features)

    @property
    def is_for_graphs(self) -> bool:
        return any(step.action == "graph" for step in self.steps)


def script_of(case: Case) -> Script:
    is_for_graphs = any(operation.op in GRAPH_OPERATIONS for operation in case.operations)
    model = GraphModel()
    steps: list[ScriptStep] = []
    # Those that create or delete a session. Going through all steps for each would take too long.
    lifecycle: list[ScriptStep] = []
    for index, operation in enumerate(case.operations):
        if not operation.is_committed:
            continue
        try:
            if is_for_graphs:
                step = _graph_step(index, operation, model)
            else:
                step = _session_step(index, operation, lifecycle)
        except CassetteError as error:
            raise CassetteError(f"operations[{index}]: {error.cause}") from None
        steps.append(step)
        if step.action in ("create", "delete"):
            lifecycle.append(step)
    if steps and not is_for_graphs and steps[0].session not in live_sessions(steps):
        raise CassetteError("the first session is read back, so create it again or delete another")
    return Script(case, steps, read_rules(case.allowed_diff))


def live_sessions(steps: list[ScriptStep]) -> list[SessionKey]:
    """The sessions that exist after these steps."""
    sessions = []
    for step in steps:
        if step.action == "create":
            sessions.append(step.session)
        elif step.action == "delete":
            sessions.remove(step.session)
    return sessions


def _graph_step(index: int, operation: Operation, model: GraphModel) -> ScriptStep:
    if operation.op not in GRAPH_OPERATIONS:
        raise CassetteError("a case has either operations on sessions or LangGraph's, not both")
    # The model refuses what cannot be played, such as resuming a thread that does not wait.
    model.perform(operation, None)
    return ScriptStep(index, operation, "graph", _NO_SESSION)


def _session_step(index: int, operation: Operation, lifecycle: list[ScriptStep]) -> ScriptStep:
    action = _ACTIONS.get(operation.op, "append")
    made = [step.session for step in lifecycle if step.action == "create"]
    live = live_sessions(lifecycle)
    if action == "create":
        session = _new_session(operation, len(made) + 1)
        if session in live:
            raise CassetteError(f"the session `{session.session_id}` is created twice")
    else:
        session = _session_acted_on(operation, made)
        if session not in live and action not in ("read", "list", "search"):
            raise CassetteError(f"the session `{session.session_id}` has been deleted")
    event = _event(operation, index) if action == "append" else {}
    return ScriptStep(index, operation, action, session, event)


def _new_session(operation: Operation, number: int) -> SessionKey:
    session = SessionKey(
        operation.app_name or "app",
        operation.user_id or "user",
        operation.session_id or operation.session_ref or f"session-{number}",
    )
    # Frameworks trim the id, and would then store the session where clean-up does not look.
    if session.session_id != session.session_id.strip():
        raise CassetteError("a `session_id` cannot start or end with a space")
    return session


def _session_acted_on(operation: Operation, sessions: list[SessionKey]) -> SessionKey:
    """The first session that fits all the names an operation gives."""
    if not sessions:
        raise CassetteError("there is no session yet; start the case with create_session")
    name = operation.session_id or operation.session_ref
    named = [
        session
        for session in sessions
        if name in (None, session.session_id)
        and operation.app_name in (None, session.app_name)
        and operation.user_id in (None, session.user_id)
    ]
    if not named:
        advice = did_you_mean(name or "", {s.session_id for s in sessions} - {name or ""})
        raise CassetteError(f"it names a session that the case has not created{advice}")
    for session in named:
        if operation.memory_key == f"{session.app_name}/{session.user_id}":
            return session
    return named[0]


def _event(operation: Operation, index: int) -> Event:
    author = operation.author or "user"
    parts = operation.parts or _parts(operation)
    role = "user" if author == "user" else "model"
    return {
        "id": operation.event_id or f"operation-{index:05}",
        "invocation_id": operation.invocation_id or "parity",
        "author": author,
        "content": {"role": operation.role or role, "parts": parts} if parts else None,
        "actions": {"state_delta": operation.state_delta or {}},
    }


def _parts(operation: Operation) -> list[dict[str, Json]]:
    call = {"name": operation.function_name or "tool", "id": operation.function_response_id}
    if operation.op == "function_call":
        return [{"function_call": {**call, "args": operation.function_args or {}}}]
    if operation.op == "function_response":
        response = operation.function_response
        if response is None:
            response = {}
        elif not isinstance(response, dict):
            # The frameworks take objects only, and wrap a tool's bare result like this.
            response = {"result": response}
        return [{"function_response": {**call, "response": response}}]
    if operation.text is None:
        return []
    return [{"text": operation.text}]
