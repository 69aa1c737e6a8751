"""All of a model's reply as one value, whatever pieces it came in, less the server's own notes.

The dialects name what most replies have. This keeps the rest too, such as citations, further
choices and the tools that a provider runs, and so it knows no dialect.
"""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cassette.formats.messages import utf8_text
from cassette.http.messages import Response
from cassette.http.streams import Framing, event_data, framing_of, split_events
from cassette.values.json import UNPARSABLE, Json, canonical_bytes, fingerprint, parse_json

# How a stream was cut up and padded.
_FRAMING = re.compile(r"sequence_number|obfuscation|p|content_filter_offsets")
# Ids, times, and which machine answered with which seed.
_BOOKKEEPING = re.compile(
    rf"{_FRAMING.pattern}|id|request_id|responseId|created|(?:created|completed|expires)_at"
    r"|createTime|\w+_duration|\w*metrics|time_info|(?:queue|prompt|completion|total)_time"
    r"|(?:prompt|predicted)_(?:ms|per_\w+)|(?:invocation|firstByte)Latency|system_fingerprint|seed"
)
# What a reply has used up, and on which terms.
_ACCOUNTING = re.compile(
    r"usage|usageMetadata|tool_usage|\w*eval_count|meta|service_tier|avgLogprobs|timings"
    r"|amazon-bedrock-invocationMetrics"
)
# Both lie at the top of a reply, or below these keys. Any deeper, such a name is data.
_ENVELOPES = frozenset(
    {"message", "response", "delta", "choices", "candidates", "container", "audio", "data"}
    | {"x_groq", "usage", "timings", "amazon-bedrock-invocationMetrics"}
)
# A stream sends the texts under these keys in pieces.
_PIECES = frozenset(
    {"text", "content", "delta", "response", "refusal", "summary", "transcript", "tool_plan"}
    | {"thinking", "reasoning", "reasoning_content", "signature", "data", "redactedContent"}
    | {"arguments", "partial_json", "input"}
)


def whole_reply(response: Response, *, exact: bool) -> Json:
    """The body of a model's reply, with all its accounting under `usage`.

    With `exact`, it keeps its ids and times, and its accounting stays in place.
    """
    framing = framing_of(response)
    usage: dict[str, Json] = {}

    def cleaned(envelope: Json) -> Json:
        if exact:
            return _without(envelope, _FRAMING)
        envelope = _without(envelope, _BOOKKEEPING)
        _move_accounting(envelope, usage)
        return envelope

    if framing:
        events = stream_events(response, framing)
        whole = _assembled((name, cleaned(_unwrapped(data))) for name, data in events)
    else:
        whole = cleaned(json_or_text(response.body))
    # Without `alt=sse`, Gemini's stream is a JSON array of its events.
    if isinstance(whole, list):
        whole = _assembled(("", event) for event in whole)
    if isinstance(whole, dict) and not exact:
        whole["usage"] = usage
    return whole


def _assembled(events: Iterable[tuple[str, Json]]) -> Json:
    whole: dict[str, Json] = {}
    for name, data in events:
        if not isinstance(data, dict):
            _add(whole, "lines", [data])
            continue
        name = name or str(data.get("type") or "")
        if not name:
            _add_members(whole, data)
        elif name != "ping":
            positions = [str(data[key]) for key in sorted(data) if key.lower().endswith("index")]
            _add(whole, "_".join([name.replace(".", "_"), *positions]), data)
    return whole


def stream_events(response: Response, framing: Framing) -> Iterator[tuple[str, Json]]:
    """The name and the value of each event that has one."""
    for event in split_events(response.body, framing):
        name, data = event_data(event, framing)
        if data:
            yield name, json_or_text(data)


def json_or_text(data: bytes) -> Json:
    try:
        return parse_json(data)
    except UNPARSABLE:
        text = utf8_text(data)
    if text is None:
        return f"{len(data)} bytes, hash {fingerprint(data):032x}"
    return text


def _unwrapped(event: Json) -> Json:
    """The model's own event, which Bedrock's InvokeModel sends in base64."""
    if isinstance(event, dict) and isinstance(event.get("bytes"), str):
        with suppress(ValueError):
            return json_or_text(b64decode(event["bytes"]))
    return event


def _without(envelope: Json, dropped: re.Pattern[str], key: str = "") -> Json:
    if isinstance(envelope, list):
        return [_without(item, dropped, key) for item in envelope]
    if not isinstance(envelope, dict):
        return envelope
    kept = {}
    for name, member in envelope.items():
        # A later request may name the container or the audio by its id.
        is_handle = name == "id" and key in ("container", "audio")
        if dropped.fullmatch(name) and not is_handle:
            continue
        # Ollama's is the tokens so far, but Azure's holds citations.
        if name == "context" and isinstance(member, list):
            continue
        if name in _ENVELOPES:
            member = _without(member, dropped, name)
        elif name in ("embedding", "embeddings"):
            member = f"hash {fingerprint(canonical_bytes(member)):032x}"
        kept[name] = member
    return kept


def _move_accounting(envelope: Json, usage: dict[str, Json]) -> None:
    """A stream sends running totals, so the last value of each counts."""
    if isinstance(envelope, list):
        for item in envelope:
            _move_accounting(item, usage)
    if not isinstance(envelope, dict):
        return
    for name in list(envelope):
        if _ACCOUNTING.fullmatch(name):
            member = envelope.pop(name)
            if name in ("usage", "usageMetadata") and isinstance(member, dict):
                usage.update(member)
            elif member is not None:
                usage[name] = member
        elif name in _ENVELOPES:
            _move_accounting(envelope[name], usage)


def _add_members(whole: dict[str, Json], piece: dict[str, Json]) -> None:
    for key, member in piece.items():
        _add(whole, key, member)


def _add(whole: dict[str, Json], key: str, piece: Json) -> None:
    """Add what one event says under `key`. An empty value says nothing."""
    if not piece and type(piece) is not int:
        return
    if key == "citation":
        piece = [piece]
    held = whole.setdefault(key, type(piece)() if isinstance(piece, dict | list) else None)
    if held is None:
        whole[key] = piece
    elif type(held) is type(piece) is dict:
        _add_members(held, piece)
    elif type(held) is type(piece) is list:
        _add_items(held, piece, key)
    elif type(held) is type(piece) is str and key in _PIECES:
        whole[key] += piece
    elif type(held) is not type(piece):
        _add(whole, f"{key}:{type(piece).__name__}", piece)
    elif held != piece:
        later = whole.setdefault(f"{key}:later", [])
        if piece not in later[-1:]:
            later.append(piece)


def _add_items(held: list[Json], pieces: list[Json], key: str) -> None:
    # Some lists, such as safety ratings, are sent whole with every event.
    is_repeat = held[-len(pieces) :] == pieces
    for piece in pieces:
        item = _continued(held, piece, key)
        if item is not None:
            _add_members(item, piece)
        elif not is_repeat:
            held.append(piece)
    if key in ("choices", "candidates"):
        # Their pieces arrive in any order.
        held.sort(key=_index_of)


def _index_of(item: Json) -> str:
    return str(item.get("index", 0)) if isinstance(item, dict) else ""


def _continued(held: list[Json], piece: Json, key: str) -> Json:
    """The item that a piece belongs to, which is added if it is new. None if it stands alone."""
    if not isinstance(piece, dict):
        return None
    items = (item for item in reversed(held) if isinstance(item, dict))
    if key in ("choices", "candidates") or "index" in piece:
        found = next((i for i in items if _index_of(i) == _index_of(piece)), None)
    elif not _PIECES.isdisjoint(piece) and key in ("parts", "content", "thinking"):
        found = next(items, None)
        if found and _kind_of_part(found) != _kind_of_part(piece):
            found = None
    else:
        return None
    if found is None:
        found = {}
        held.append(found)
    return found


def _kind_of_part(part: dict[str, Json]) -> Json:
    return part.get("type"), bool(part.get("thought"))
