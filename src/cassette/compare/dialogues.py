"""A dialogue as what each side said, whatever pieces that came in and however the two crossed."""

import re
from collections.abc import Iterator, Sequence

from cassette.compare.replies import json_or_text
from cassette.compare.shapes import Place, generated_places
from cassette.http.audio import audio_chunk
from cassette.http.messages import Message
from cassette.matching.message_match import names_id
from cassette.values.json import Json, fingerprint, parse_json
from cassette.values.paths import Path, Pattern, find

_FRAMING = ("event_id", "sequence_number", "obfuscation")
_SIDES = ("client", "server")
_TIMES = ("created_at", "completed_at", "expires_at")
_EVENT_ID = re.compile(r"(?:sess|item|conv|resp|msg|call)_\w{12,}")
_SESSION_ADDRESS = re.compile(r"(?i)[?&]session_?id=")
_MESSAGES: tuple[Pattern, ...] = (
    ("request", "body"),
    ("response", "body"),
    ("response", "events", None, "data"),
    ("response", "messages", None, None),
)
_COUNTERS = (("id",), ("params", "progressToken"), ("params", "_meta", "progressToken"))


def dialogue_view(messages: Sequence[Message]) -> dict[str, Json]:
    """Each side's messages. The pieces of a text, or of a sound, make one."""
    return {
        side: _side_view([message for message in messages if message.sender == side])
        for side in _SIDES
    }


def dialogue_places(view: Json) -> Iterator[Place]:
    """What is generated in a call's messages, and the numbers that pair JSON-RPC's."""
    for at, event in find(view, ("response", "events", 0), open_strings=False):
        if _opens_a_session(event):
            yield (*at, "data"), "id"
    for pattern in _MESSAGES:
        for at, value in find(view, pattern, open_strings=False):
            if type(value) is not dict:
                continue
            if "jsonrpc" in value:
                yield from _counters(value, at)
            elif "messages" in pattern:
                yield from generated_places(value, at, in_message=True)
                yield from _in_event(value, at)


def _opens_a_session(event: Json) -> bool:
    """Whether an event gives a client of MCP's older transport an address of its own."""
    if type(event) is not dict or event.get("event") != "endpoint":
        return False
    return _SESSION_ADDRESS.search(str(event.get("data"))) is not None


def _counters(message: dict[str, Json], at: Path) -> Iterator[Place]:
    for pattern in _COUNTERS:
        for path, _ in find(message, pattern, at, open_strings=False):
            yield path, "noise"


def _in_event(value: Json, at: Path) -> Iterator[Place]:
    """The ids and times of a live API's sessions, items and responses."""
    if type(value) is list:
        for position, item in enumerate(value):
            yield from _in_event(item, (*at, position))
    elif type(value) is dict:
        for key, member in value.items():
            if key in _TIMES:
                yield (*at, key), "time"
            elif names_id(key) and type(member) is str and _EVENT_ID.fullmatch(member):
                yield (*at, key), "id"
            else:
                yield from _in_event(member, (*at, key))


def _side_view(messages: list[Message]) -> list[Json]:
    # Each value, with the key and the pieces of what it was sent in parts.
    said: list[tuple[Json, str | None, list[Json]]] = []
    # The pieces that have come in each envelope since anything else was said.
    pieces: dict[str, list[Json]] = {}
    for message in messages:
        value = _value_of(message)
        key = _piece_key(value)
        if key is None:
            pieces = {}
            said.append((value, None, []))
            continue
        piece = value.pop(key)
        envelope = repr(value)
        if envelope not in pieces:
            pieces[envelope] = []
            said.append((value, key, pieces[envelope]))
        pieces[envelope].append(piece)
    return [_joined(*parts) for parts in said]


def _value_of(message: Message) -> Json:
    if message.close is not None:
        return {"close": message.close, "reason": message.data.decode(errors="replace")}
    audio = audio_chunk(message)
    if audio:
        value = parse_json(audio.envelope or b"{}") | {"audio": audio.sound}
    else:
        value = json_or_text(message.data)
    if type(value) is dict:
        for key in _FRAMING:
            value.pop(key, None)
    return value


def _piece_key(value: Json) -> str | None:
    if type(value) is not dict:
        return None
    if type(value.get("audio")) is bytes:
        return "audio"
    return "delta" if type(value.get("delta")) is str else None


def _joined(value: Json, key: str | None, pieces: list[Json]) -> Json:
    if key is None:
        return value
    if key == "delta":
        return value | {key: "".join(pieces)}
    sound = b"".join(pieces)
    return value | {key: f"{len(sound)} bytes, hash {fingerprint(sound):032x}"}
