"""Reads what an MCP server has answered, to tell whether a live one answers as the tape did."""

import re
from collections.abc import Iterator

from cassette.http.messages import Message, Response
from cassette.http.streams import by_event, event_data, framing_of
from cassette.matching.message_match import object_in
from cassette.values.differences import changes
from cassette.values.json import Json, canonical_bytes, parse_json
from cassette.values.paths import format_path

# In revision 2026-07-28, a server that asks something back has the client return this.
REQUEST_STATE = "requestState"

# A count of seconds is left alone, since servers also make ids of those.
_ISO_TIME = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?")


def messages_in(response: Response) -> Iterator[Message]:
    """What both sides said in a call, whether the tape has it as a dialogue or as a body."""
    yield from response.messages
    framing = framing_of(response)
    for chunk in by_event(response).chunks:
        if framing:
            yield Message("server", event_data(chunk, framing)[1])
        else:
            yield Message("server", chunk)


def result_in(answer: bytes) -> dict[str, Json]:
    """An answer's result. Empty if it has none."""
    result = object_in(Message("server", answer)).get("result")
    return result if type(result) is dict else {}


def read_only_tools(listing: bytes) -> Iterator[str]:
    """The tools that an answer to `tools/list` says change nothing."""
    match result_in(listing):
        case {"tools": list(tools)}:
            for tool in tools:
                match tool:
                    case {"name": str(name), "annotations": {"readOnlyHint": True}}:
                        yield name


def first_difference(recorded: bytes, live: bytes) -> str:
    """The first place where two answers differ; empty if they agree but for the time."""
    for change in changes(_substance(recorded), _substance(live)):
        return format_path(change.path)
    return ""


def _substance(answer: bytes) -> Json:
    members = object_in(Message("server", answer))
    members.pop("id", None)
    result = members.get("result")
    if type(result) is dict:
        result.pop("_meta", None)
        result.pop(REQUEST_STATE, None)
    return parse_json(_ISO_TIME.sub(b"<time>", canonical_bytes(members)))
