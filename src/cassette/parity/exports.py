"""Makes a case of what was stored: a snapshot, ADK's export, a list of items, or a thread."""

import json

from cassette.compare.snapshots import EVENT_LISTS
from cassette.compare.spelling import in_snake_case
from cassette.errors import CassetteError
from cassette.parity.portable import portable_part
from cassette.values.json import Json, embedded_json
from cassette.values.paths import edit

_SCOPES = ("app_name", "user_id")
# Where a part holds bytes, which the frameworks write back in URL-safe base64.
_BASE64 = (
    ("thought_signature",),
    ("inline_data", "data"),
    ("function_response", "parts", None, "inline_data", "data"),
)


def is_export(value: Json) -> bool:
    if isinstance(value, list):
        return bool(value) and all(_is_entry(member) for member in value)
    if not isinstance(value, dict) or "operations" in value:
        return False
    return bool(value.keys() & {"events", "items", "namespace"})


def _is_entry(value: Json) -> bool:
    """Whether a value is an event, an item or a checkpoint, and no case or whole session."""
    return isinstance(value, dict) and bool(value.keys() & {"author", "role", "type", "values"})


def case_of_export(export: Json, name: str) -> Json:
    """The case that writes the same again."""
    try:
        return {"case_id": name, "operations": _operations(export)}
    except (AttributeError, KeyError, TypeError, ValueError):
        cause = "it is neither a case nor a snapshot, export or list of items that can be played"
        raise CassetteError(cause) from None


def _operations(export: Json) -> list[Json]:
    if isinstance(export, list):
        if "values" in export[0]:
            return _thread_operations(export)
        export = {"events" if "author" in export[0] else "items": export}
    if "namespace" in export:
        place = {"namespace": export["namespace"], "key": export["key"]}
        return [{"op": "put_item", **place, "value": export["value"]}, {"op": "get_item", **place}]
    if "items" in export:
        return [{"op": "create_session"}, *_item_operations(export["items"])]
    return _session_operations(in_snake_case(export))


def _thread_operations(history: list[Json]) -> list[Json]:
    """The user's graph is not at hand, so each checkpoint's values pass through the built-in."""
    runs = [{"op": "run_graph", "value": entry["values"]} for entry in reversed(history)]
    return [*runs, {"op": "get_history"}]


def _session_operations(session: Json) -> list[Json]:
    appends = []
    for name in EVENT_LISTS:
        appends += [_append(event) for event in session.get(name) or []]
    first_state = dict(session.get("state") or {})
    for append in appends:
        for key in append["state_delta"]:
            first_state.pop(key, None)
    create = {
        "op": "create_session",
        **{name: session.get(name) for name in _SCOPES},
        "session_id": session.get("session_id") or session.get("id"),
        "state_delta": first_state,
    }
    return [create, *appends]


def _append(event: Json) -> Json:
    content = event.get("content") or {}
    return {
        "op": "append_event",
        "author": event.get("author"),
        "role": content.get("role"),
        "parts": [_part(part) for part in content.get("parts") or []],
        "state_delta": (event.get("actions") or {}).get("state_delta") or {},
        "event_id": event.get("id"),
        "invocation_id": event.get("invocation_id") or None,
        "timestamp": event.get("timestamp"),
    }


def _part(part: Json) -> Json:
    for pattern in _BASE64:
        part = edit(part, pattern, _url_safe)
    return portable_part(part)


def _url_safe(digits: str) -> str:
    return digits.replace("+", "-").replace("/", "_")


def _item_operations(items: list[Json]) -> list[Json]:
    operations = []
    tools = {}
    for item in items:
        call = {"author": "agent", "function_response_id": item.get("call_id")}
        if item.get("type") == "function_call":
            tools[item["call_id"]] = item["name"]
            fields = {"op": "function_call", "function_args": _arguments(item["arguments"])}
            operations.append({**fields, **call, "function_name": item["name"]})
        elif item.get("type") == "function_call_output":
            fields = {"op": "function_response", "function_response": item["output"]}
            operations.append({**fields, **call, "function_name": tools.get(item["call_id"])})
        else:
            author = item.get("role") or "agent"
            operations.append({"op": "append_event", "author": author, "text": _text(item)})
    return operations


def _arguments(text: str) -> Json:
    """A call's arguments as an object. Anything else that a model wrote stays text."""
    value = embedded_json(text or "{}")
    return value if isinstance(value, dict) else {"arguments": text}


def _text(item: Json) -> str:
    """A message's text. Any other item is stored as the text of its JSON."""
    content = item.get("content")
    if isinstance(content, str):
        return content
    return json.dumps(content or item, ensure_ascii=False)
