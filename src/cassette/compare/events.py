"""Takes a stored session apart: into lists of events, and each event into content and ids.

The content of two events must agree. Their ids and times are generated, and need only correspond.
Only the places named here count as generated. An `id` elsewhere, as in a tool's payload, is data.
"""

from collections.abc import Callable
from typing import Literal

from msgspec import UNSET, Struct

from cassette.compare.snapshots import EVENT_LISTS, StoredList, in_full, spelling_of
from cassette.values.json import Json, canonical_bytes, fingerprint
from cassette.values.paths import Path

TEMPORARY = "temp:"
GENERATED = "<generated>"

Role = Literal["call", "result", "request", "invocation", "time", "signature"]
# Gives what is to be compared of the content at a path: the user's masks and ids are taken out.
Filter = Callable[[Json, Path], Json]


class Mention(Struct, gc=False):
    """A generated value within an event. `owner` is the object that held it, without it."""

    role: Role
    path: Path
    value: Json
    owner: Json


class Events:
    """A list of events, conversation items or memory hits, at the path `at`.

    `keys` has a fingerprint of each event's content, `said` one of its member `content` alone, and
    `besides` one of its other members.
    Generated fields at an event's top level are kept by `column`, and those deeper down in
    `mentions`, by the event's position. `temporary` has the path of each `temp:` key in a delta.
    """

    def __init__(
        self, items: list[Json] | StoredList, at: Path, only: Filter | None = None
    ) -> None:
        self._only = only
        self.items = items
        self.at = at
        names = spelling_of(items)
        self.names = names
        # A link to an invocation follows the invocations, so that it is blamed first in a tie.
        self.id_fields = {
            "id": "event",
            names.invocation_id: "invocation",
            names.parent_invocation_id: "invocation",
        }
        self._columns: dict[str, list[Json]] = {
            field: [] for field in (*self.id_fields, "timestamp", names.long_running_tool_ids)
        }
        self._roles: tuple[tuple[str, Role], ...] = (
            (names.function_call, "call"),
            (names.function_response, "result"),
        )
        self.mentions: dict[int, list[Mention]] = {}
        self.temporary: list[Path] = []
        self.keys: list[int] = []
        self.said: list[int] = []
        self.besides: list[int] = []
        self._read_items()

    def _read_items(self) -> None:
        columns = tuple(self._columns.items())
        # A stored list decodes an event anew each time, so that one needs no copy.
        is_shared = not isinstance(self.items, StoredList)
        for index, item in enumerate(self.items):
            if type(item) is dict:
                event = item.copy() if is_shared else item
                for field, column in columns:
                    column.append(event.pop(field, UNSET))
                found: list[Mention] = []
                item = self._split(event, index, found)
                if found:
                    self.mentions[index] = found
            else:
                for _, column in columns:
                    column.append(UNSET)
            if self._only:
                item = self._only(item, (*self.at, index))
            self._add_keys(item)

    def _add_keys(self, content: Json) -> None:
        """Hash an event's content, which is a copy and is taken apart for that."""
        said = 0
        if type(content) is dict and content.get("content"):
            said = fingerprint(canonical_bytes(content.pop("content")))
        besides = fingerprint(canonical_bytes(content))
        self.said.append(said)
        self.besides.append(besides)
        # The shift keeps the two from cancelling out, or from changing places unnoticed.
        self.keys.append(said << 1 ^ besides)

    def column(self, field: str) -> list[Json]:
        """Each event's value for one of the generated fields, or UNSET."""
        return self._columns.get(field) or [UNSET] * len(self.keys)

    def content(self, index: int) -> Json:
        """What is compared of an event."""
        content = self.unfiltered(index)
        if self._only:
            return self._only(content, (*self.at, index))
        return content

    def unfiltered(self, index: int) -> Json:
        """An event without its ids, times and `temp:` state."""
        item = self.items[index]
        if type(item) is not dict:
            return item
        event = item.copy()
        for field in self._columns:
            event.pop(field, None)
        return self._split(event, None, [])

    def _split(self, event: dict[str, Json], index: int | None, found: list[Mention]) -> Json:
        """The event's content. What is generated below its top level moves to `found`.

        Only `event` itself may be changed, so whatever lies within it is copied first.
        """
        content = event.get("content")
        if type(content) is dict:
            parts = content.get("parts")
            if type(parts) is list and self._has_tool_part(parts):
                event["content"] = {**content, "parts": self._split_parts(parts, found)}
        else:
            _split_item(event, found)
        actions = event.get("actions")
        if type(actions) is dict and any(actions.values()):
            event["actions"] = self._split_actions(actions.copy(), index, found)
        return event

    def _has_tool_part(self, parts: list[Json]) -> bool:
        call = self.names.function_call
        response = self.names.function_response
        for part in parts:
            if type(part) is dict and (part.get(call) or part.get(response)):
                return True
        return False

    def _split_parts(self, parts: list[Json], found: list[Mention]) -> list[Json]:
        parts = parts.copy()
        for position, part in enumerate(parts):
            if type(part) is not dict:
                continue
            for field, role in self._roles:
                if type(part.get(field)) is dict:
                    owner = part[field].copy()
                    _take(owner, ("content", "parts", position, field, "id"), role, found)
                    parts[position] = {**parts[position], field: owner}
        return parts

    def _split_actions(self, actions: Json, index: int | None, found: list[Mention]) -> Json:
        names = self.names
        delta = actions.get(names.state_delta)
        temporary = temporary_keys(delta)
        if temporary:
            actions[names.state_delta] = without_temporary(delta)
            if index is not None:
                at = (*self.at, index, "actions", names.state_delta)
                self.temporary += [(*at, key) for key in temporary]
        rewind = names.rewind_before_invocation_id
        if actions.get(rewind):
            found.append(Mention("invocation", ("actions", rewind), actions[rewind], None))
            actions[rewind] = "<id>"
        for field in (names.requested_auth_configs, names.requested_tool_confirmations):
            by_call = actions.get(field)
            if not by_call or type(by_call) is not dict:
                continue
            # The keys are generated ids, so the requests are put in the order of their content.
            calls = sorted(by_call, key=lambda call: canonical_bytes(by_call[call]))
            for call in calls:
                found.append(Mention("request", ("actions", field, call), call, by_call[call]))
            actions[field] = [by_call[call] for call in calls]
        if type(actions.get("compaction")) is dict:
            compaction = actions["compaction"].copy()
            actions["compaction"] = compaction
            for field in (names.start_timestamp, names.end_timestamp):
                _take(compaction, ("actions", "compaction", field), "time", found)
        return actions


def _split_item(item: dict[str, Json], found: list[Mention]) -> None:
    """Take the ids out of tool calls as the APIs of OpenAI and Anthropic write them."""
    kind = str(item.get("type"))
    role: Role = "result" if kind.endswith("_output") else "call"
    if kind in ("function_call", "function_call_output"):
        _take(item, ("call_id",), role, found)
    else:
        _take_if_given(item, ("call_id",), role, found)
    if item.get("role") == "tool":
        _take(item, ("tool_call_id",), "result", found)
    else:
        _take_if_given(item, ("tool_call_id",), "result", found)
    if type(item.get("tool_calls")) is list:
        calls = item["tool_calls"].copy()
        item["tool_calls"] = calls
        for position, call in enumerate(calls):
            if type(call) is dict:
                calls[position] = call.copy()
                _take(calls[position], ("tool_calls", position, "id"), "call", found)
    if type(item.get("content")) is list:
        item["content"] = [_split_block(b, n, found) for n, b in enumerate(item["content"])]


def _split_block(block: Json, position: int, found: list[Mention]) -> Json:
    if type(block) is not dict:
        return block
    block = block.copy()
    if str(block.get("type")).endswith("tool_use"):
        _take(block, ("content", position, "id"), "call", found)
    elif block.get("type") == "thinking":
        _take_if_given(block, ("content", position, "signature"), "signature", found)
    else:
        _take_if_given(block, ("content", position, "tool_use_id"), "result", found)
    return block


def _take(owner: Json, path: Path, role: Role, found: list[Mention]) -> None:
    """Move the field that `path` ends in from `owner` to `found`."""
    found.append(Mention(role, path, owner.pop(path[-1], UNSET), owner))


def _take_if_given(owner: Json, path: Path, role: Role, found: list[Mention]) -> None:
    """Take a field that `owner` need not have. A placeholder stays, so that its loss shows."""
    if is_id(owner.get(path[-1])):
        _take(owner, path, role, found)
        owner[path[-1]] = GENERATED


def is_id(value: Json) -> bool:
    """Whether a value can be an id. A null or an empty string is the lack of one."""
    return (type(value) is str and value != "") or type(value) is int


def temporary_keys(state: Json) -> list[str]:
    if type(state) is not dict:
        return []
    return [key for key in state if key.startswith(TEMPORARY)]


def without_temporary(state: Json) -> Json:
    if type(state) is not dict:
        return state
    return {key: value for key, value in state.items() if not key.startswith(TEMPORARY)}


class StoredSession:
    """One side of a comparison: its lists of events, its memory hits by query, and the rest.

    `value` is a snapshot or a list of items, as `comparable` gives it.
    """

    def __init__(self, value: Json, only: Filter | None = None) -> None:
        self.value = value
        self.lists: dict[str, Events] = {}
        self.hits: dict[str, Events] = {}
        if isinstance(value, list):
            self.lists[""] = Events(value, (), only)
            return
        for name in EVENT_LISTS:
            if isinstance(value.get(name), list | StoredList):
                self.lists[name] = Events(value[name], (name,), only)
        if isinstance(value.get("memory"), dict):
            for query, hits in value["memory"].items():
                if isinstance(hits, list):
                    self.hits[query] = Events(hits, ("memory", query), only)

    def rest(self, other: "StoredSession", labels: tuple[str, ...]) -> Json:
        """What is compared as plain data: all but the labels, and the lists that both have."""
        if isinstance(self.value, list):
            return None
        compared = {*labels, *(self.lists.keys() & other.lists.keys())}
        rest = {key: member for key, member in self.value.items() if key not in compared}
        if "state" in rest:
            rest["state"] = without_temporary(rest["state"])
        queries = self.hits.keys() & other.hits.keys()
        if queries:
            rest["memory"] = {q: hits for q, hits in rest["memory"].items() if q not in queries}
        return in_full(rest)
