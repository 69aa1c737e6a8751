"""Reads a snapshot, and tells it from a list of conversation items and from plain data.

A snapshot is what a backend has stored of one session: its events, state, memory and summary.
Its events stay text until each is needed. An event is then decoded, hashed and dropped while it
is still in the processor's cache. Holding them all would take five times the file's size, and as
long again to allocate and free.
"""

from codecs import iterdecode
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Raw, Struct, ValidationError
from msgspec.json import Decoder

from cassette.errors import CassetteError
from cassette.values.differences import comparable
from cassette.values.json import Json, parse_json

# Passes on a known number of items, and may show how far the work has come.
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]

EVENT_LISTS = ("historical_events", "events")
_decode_sections = Decoder(
    dict[str, list[Raw] | dict[str, Raw] | str | int | float | bool | None]
).decode

NAMES = ("case_id", "backend_name")
LABELS = (*NAMES, "last_update_time", "lastUpdateTime")

_PIECE_BYTES = 65_536
_SECTIONS = {*EVENT_LISTS, "state", "memory", "summary"}
_OWNERS = {"session_id", "backend_name", "case_id"}
_SCALAR = str | int | float
_ROLES = ("user", "assistant", "system", "developer", "tool")


class StoredList:
    """A list of events that stay JSON text, and are decoded each time they are read."""

    def __init__(self, items: list[Raw], progress: Progress) -> None:
        self._items = items
        self._progress = progress

    def __getitem__(self, index: int) -> Json:
        return _decoded(self._items[index])

    def __iter__(self) -> Iterator[Json]:
        return map(_decoded, self._progress(self._items, "Reading events", len(self)))

    def __len__(self) -> int:
        return len(self._items)


def _decoded(item: Raw) -> Json:
    try:
        return parse_json(item)
    except ValidationError:
        raise CassetteError("an event holds a number with too many digits to read") from None


def read_sections(data: bytes, progress: Progress) -> dict[str, Json]:
    """A JSON object, with a `StoredList` for each list of events. Raises one of `UNPARSABLE`."""
    # The decoder does not look into the text that it skips.
    _check_utf8(data)
    sections: dict[str, Json] = _decode_sections(data)
    for name, section in sections.items():
        if isinstance(section, list):
            if name in EVENT_LISTS:
                sections[name] = StoredList(section, progress)
            else:
                sections[name] = list(StoredList(section, progress))
        elif isinstance(section, dict):
            sections[name] = {key: parse_json(member) for key, member in section.items()}
        else:
            sections[name] = comparable(section)
    return sections


def _check_utf8(data: bytes) -> None:
    """Decode in pieces, which takes a third of the time that it takes to build the whole text."""
    pieces = (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))
    for _ in iterdecode(pieces, "utf-8"):
        pass


def in_full(value: Json) -> Json:
    """The value with every event decoded."""
    if not isinstance(value, dict):
        return value
    decoded = value.copy()
    for name, section in value.items():
        if isinstance(section, StoredList):
            decoded[name] = list(section)
    return decoded


class Spelling(Struct, frozen=True):
    """The keys of an event that have a meaning. ADK's server exports them in camel case."""

    invocation_id: str = "invocation_id"
    parent_invocation_id: str = "parent_invocation_id"
    long_running_tool_ids: str = "long_running_tool_ids"
    function_call: str = "function_call"
    function_response: str = "function_response"
    state_delta: str = "state_delta"
    rewind_before_invocation_id: str = "rewind_before_invocation_id"
    requested_auth_configs: str = "requested_auth_configs"
    requested_tool_confirmations: str = "requested_tool_confirmations"
    start_timestamp: str = "start_timestamp"
    end_timestamp: str = "end_timestamp"


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def spelling_of(events: list[Json] | StoredList) -> Spelling:
    first = next(iter(events), None)
    if isinstance(first, dict) and "invocationId" in first:
        return Spelling(*map(_camel, Spelling.__struct_fields__))
    return Spelling()


def is_snapshot(value: Json) -> bool:
    """Whether a document is a stored session, judged by its sections or else by its events."""
    if not isinstance(value, dict):
        return False
    # Many a record has a `case_id`, and a text for its `state` or `summary`.
    sections = [name for name in _SECTIONS & value.keys() if not isinstance(value[name], _SCALAR)]
    names_its_owner = bool(_OWNERS & value.keys())
    if len(sections) > 2 or (sections and names_its_owner):
        return True
    events = value.get("events")
    if not isinstance(events, list | StoredList):
        return False
    return _is_adk_export(value) or any(_is_event(event) for event in events)


def is_session_list(value: Json) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_snapshot, value))


def is_item_list(value: Json) -> bool:
    """OpenAI Agents' items, chat messages, or a session's events without the session."""
    return isinstance(value, list) and any(is_item(item) or _is_event(item) for item in value)


def _is_adk_export(value: dict[str, Json]) -> bool:
    return "id" in value and not value.keys().isdisjoint(("app_name", "appName"))


def _is_event(event: Json) -> bool:
    if not isinstance(event, dict) or "author" not in event:
        return False
    content = event.get("content")
    has_parts = isinstance(content, dict) and "parts" in content
    return has_parts or "invocation_id" in event or "invocationId" in event


def is_item(item: Json) -> bool:
    if not isinstance(item, dict):
        return False
    if "call_id" in item:
        return str(item.get("type")).endswith(("_call", "_output"))
    return item.get("role") in _ROLES and ("content" in item or "tool_calls" in item)


def session_id_of(snapshot: Json) -> Json:
    if not isinstance(snapshot, dict):
        return None
    return snapshot.get("session_id", snapshot.get("id"))
