"""Brings two dumps of a Google ADK session into one spelling.

ADK's server writes camel case and leaves out nulls, where `model_dump` does neither. A snapshot
leaves out nulls too, and has a `session_id` where those two have an `id`.
"""

import re

from cassette.compare.snapshots import Spelling, in_full, spelling_of
from cassette.values.json import Json

# What lies below these keys is the program's own, and is spelled as the program spelled it.
_DATA = frozenset(
    {"state", "state_delta", "artifact_delta", "args", "response", "custom_metadata"}
    | {"agent_state", "payload", "output", "part_metadata", "memory", "summary"}
)
# The keys of these are ids.
_BY_ID = frozenset({"requested_auth_configs", "requested_tool_confirmations"})
_CAPITAL = re.compile("(?<=[a-z0-9])[A-Z]")


def spelled_alike(a: Json, b: Json) -> tuple[Json, Json]:
    """Two sessions or lists of events, both in snake case if they were spelled differently."""
    if {_id_key(a), _id_key(b)} == {"id", "session_id"}:
        a, b = _with_session_id(a), _with_session_id(b)
    elif _is_camel(a) == _is_camel(b):
        return a, b
    return in_snake_case(in_full(a)), in_snake_case(in_full(b))


def _id_key(value: Json) -> str | None:
    """The key of the session's id, if there is just one."""
    keys = value.keys() & {"id", "session_id"} if isinstance(value, dict) else set()
    return keys.pop() if len(keys) == 1 else None


def _with_session_id(session: dict[str, Json]) -> dict[str, Json]:
    return {"session_id" if key == "id" else key: member for key, member in session.items()}


def _is_camel(value: Json) -> bool:
    if isinstance(value, dict):
        return "appName" in value or "lastUpdateTime" in value
    return spelling_of(value) != Spelling()


def in_snake_case(value: Json) -> Json:
    """An export as the frameworks' own classes spell it, without the fields that are null."""
    if isinstance(value, list):
        return [in_snake_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    spelled = {}
    for key, member in value.items():
        name = _CAPITAL.sub(lambda capital: "_" + capital[0].lower(), key)
        if name in _BY_ID and isinstance(member, dict):
            member = {call: in_snake_case(request) for call, request in member.items()}
        elif name not in _DATA:
            member = in_snake_case(member)
        if member is not None:
            spelled[name if name not in spelled else key] = member
    return spelled
