"""The built-in cases that write all awkward data of a kind to each place that can hold it.

A store keeps texts, tool payloads, each scope of state and each id in different ways, so an
example that one of them passes says nothing of the others.
"""

from base64 import urlsafe_b64encode
from functools import partial

from cassette.parity.awkward import KEYS, SEPARATORS, SIMILAR_NAMES, TEXTS, VALUES
from cassette.parity.backend import SessionKey
from cassette.parity.operations import Case, Operation, SessionOperationName, built_in_case
from cassette.values.json import Json

_FIRST = SessionKey("library", "reader", "first")
_SESSIONS = [_FIRST._replace(session_id=name) for name in SIMILAR_NAMES]
# Frameworks trim a session's id, but not a user's.
_USERS = [_FIRST._replace(user_id=name) for name in ("visit ", *SIMILAR_NAMES)]
_APPS = [_FIRST._replace(app_name=name) for name in ("vis*", "vis_t", "vis", "visit", "Visit")]
_OWNERS = [*_USERS, *_APPS]

_VALUES = {f"value{number}": value for number, value in enumerate(VALUES)}
_STATE = _VALUES | {key: key for key in KEYS} | {"all": VALUES}
_TIMES = (
    86_400.5,
    946_684_799.999999,  # The end of 1999
    1_709_164_800.0,  # A leap day
    1_761_438_600.000001,  # Twice 02:30, as Europe's clocks go back
    1_761_442_200.05,
    1_762_061_400.0,  # Twice 01:30, as America's do
    1_762_065_000.0,
    2**31 + 0.25,
    4_102_444_800.75,  # 2100
)


def _on(session: SessionKey, op: SessionOperationName, **fields: Json) -> Operation:
    return Operation(op, **session._asdict(), **fields)


def _event(**fields: Json) -> Operation:
    return Operation("append_event", **fields)


def _each(sessions: list[SessionKey], *ops: SessionOperationName) -> list[Operation]:
    return [_on(session, op) for session in sessions for op in ops]


def _with_an_event_each(sessions: list[SessionKey]) -> list[Operation]:
    operations = _each(sessions, "create_session")
    for number, session in enumerate(sessions):
        operations.append(_on(session, "append_event", text=f"I want atlas {number}"))
    return operations


def _with_shifted_separators() -> list[SessionKey]:
    """Groups of sessions whose names, joined, give one text."""
    sessions = []
    for sign in SEPARATORS:
        # An app's name is its author's choice, and a store may make it a folder's.
        if sign != "/":
            sessions.append(SessionKey(f"a{sign}b", "c", "d"))
        sessions.append(SessionKey("a", f"b{sign}c", "d"))
        sessions.append(SessionKey("a", "b", f"c{sign}d"))
    return sessions


def _with_state_each(sessions: list[SessionKey], *prefixes: str) -> list[Operation]:
    operations = []
    for number, session in enumerate(sessions):
        state = {f"{prefix}card{number}": "a" for prefix in prefixes}
        operations.append(_on(session, "create_session", state_delta=state))
    return operations


def _in_each_scope(state: dict[str, Json]) -> dict[str, Json]:
    return {prefix + key: state[key] for prefix in ("user:", "app:", "") for key in state}


def _call(name: str, arguments: Json) -> dict[str, Json]:
    return {"function_call": {"id": name, "name": name, "args": arguments}}


def _result(name: str, response: Json) -> dict[str, Json]:
    return {"function_response": {"id": name, "name": name, "response": response}}


def _file(mime_type: str, blocks: int) -> dict[str, Json]:
    """A part with every byte, and with what looks like padding at its ends."""
    data = b"\0 " + bytes(range(256)) * blocks + b"\n\0"
    return {"inline_data": {"mime_type": mime_type, "data": urlsafe_b64encode(data).decode()}}


_SHIFTED = _with_shifted_separators()
_EVERYONE = [*_SESSIONS, *_OWNERS, *_SHIFTED]
_case = partial(built_in_case, [_on(_FIRST, "create_session")])

SWEEPS = [
    _case(
        "every_text",
        "Each character, escape and look-alike of another type comes back as an event's text",
        *(_event(text=text) for text in TEXTS),
        reopen=True,
    ),
    _case(
        "every_tool_value",
        "Each kind of key and value comes back in a tool's call and its result",
        _event(author="librarian", parts=[_call("find_book", _STATE)]),
        _event(author="librarian", parts=[_result("find_book", _STATE)]),
        _event(author="librarian", parts=[_call("renew", {})]),
        _event(author="librarian", parts=[_result("renew", {"result": None})]),
        reopen=True,
    ),
    _case(
        "every_state_value",
        "Each kind of key and value comes back in state, and none reaches another session",
        _on(_SESSIONS[0], "create_session"),
        Operation("update_state", state_delta=_STATE),
        Operation("update_state", state_delta={"page": 1}),
        _on(_SESSIONS[0], "read_session"),
        reopen=True,
    ),
    Case(
        case_id="every_first_value",
        description="Each kind of key and value comes back in a session's first state",
        operations=[_on(_FIRST, "create_session", state_delta=_STATE)],
        reopen=True,
    ),
    _case(
        "every_shared_value",
        "Each kind of key and value comes back in user: and app: state, and replaces the last",
        Operation("update_state", state_delta=_in_each_scope({key: {"old": 1} for key in _VALUES})),
        Operation("update_state", state_delta=_in_each_scope(_STATE)),
        reopen=True,
    ),
    _case(
        "every_part",
        "Parts of each kind come back, be they many, alike or large",
        _event(parts=[_file("text/csv", 1), {"text": "Compare"}, _file("audio/L16;rate=8000", 2)]),
        _event(parts=[{"text": text} for text in (*TEXTS, "Again", "Again")]),
        _event(author="librarian", parts=[_call(name, {}) for name in SIMILAR_NAMES]),
        _event(author="librarian", parts=[_result(name, {"a": 1}) for name in SIMILAR_NAMES]),
        _event(author="librarian", parts=[{"text": "Hm", "thought": True}]),
        _event(parts=[_file("image/png", 1200)]),
        reopen=True,
    ),
    _case(
        "every_event_name",
        "Similar ids name other events, and each id and author comes back as given",
        *(_event(text="Yes", event_id=n, invocation_id=n, author=n) for n in SIMILAR_NAMES),
        reopen=True,
    ),
    _case(
        "every_time",
        "Times from 1970 to 2100 come back to the microsecond",
        *(_event(text=f"Note {seconds}", timestamp=seconds) for seconds in _TIMES),
        reopen=True,
    ),
    _case(
        "names_and_events",
        "Sessions, users and apps with similar names share no event",
        *_with_an_event_each(_EVERYONE),
        *_each(_EVERYONE, "read_session"),
    ),
    _case(
        "names_and_state",
        "Sessions, users and apps with similar names share no session's state",
        *_with_state_each(_EVERYONE, ""),
        *_each(_EVERYONE, "read_session"),
    ),
    _case(
        "names_and_shared_state",
        "Users and apps with similar names share only what is theirs of user: and app: state",
        *_with_state_each([*_OWNERS, *_SHIFTED, *_SESSIONS[:2]], "user:", "app:"),
        *_each([*_OWNERS, *_SHIFTED], "read_session"),
    ),
    _case(
        "names_and_listing",
        "A list has each id as it was given, and none of a user or an app with a similar name",
        *_each(_EVERYONE, "create_session"),
        *_each([_FIRST, *_OWNERS], "list_sessions"),
    ),
    _case(
        "names_and_deletion",
        "Deleting a session takes it, and none with similar names",
        *_with_an_event_each([*_SESSIONS, *_OWNERS]),
        *_each([*_SESSIONS, *_OWNERS], "read_session", "delete_session", "read_session"),
    ),
    _case(
        "names_and_memory",
        "Users and apps with similar names share no memory",
        *_with_an_event_each(_OWNERS),
        *_each(_OWNERS, "memory_store"),
        *(_on(owner, "memory_search", memory_query="atlas") for owner in _OWNERS),
    ),
]
