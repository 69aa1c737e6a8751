"""Finds a secret that a model streamed a few characters at a time, in any provider's events."""

from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Hashable

import msgspec

from cassette.http.streams import Framing, event_data, with_event_data
from cassette.redact.logprobs import mask_tokens, may_have_tokens
from cassette.redact.masks import Found
from cassette.redact.pieces import Piece, gather_strings, mask_pieces
from cassette.values.json import UNPARSABLE, Json, encode_like, parse_leniently


def mask_events(
    events: tuple[bytes, ...],
    framing: Framing,
    secrets_in: Callable[[bytes], list[Found]],
    mask_event: Callable[[bytes], bytes] | None,
) -> tuple[bytes, ...]:
    """Mask the texts that successive events hold at one place, joined, and then each event.

    `mask_event` is None if no event holds a secret by itself.
    """
    payloads = [_payload(event, framing) for event in events]
    touched: set[int] = set()
    if may_have_tokens(b"".join(events)):
        touched = mask_tokens(payloads, secrets_in)
    texts: defaultdict[Hashable, list[Piece]] = defaultdict(list)
    for number, tree in enumerate(payloads):
        gather_strings(tree, (), number, texts)
    deltas: list[Piece] = []
    for place, pieces in texts.items():
        strings = [holder[key] for holder, key, _ in pieces]
        if len(set(strings)) == 1:
            continue
        touched |= mask_pieces(pieces, secrets_in("".join(strings).encode()))
        if mask_event and _is_delta(place):
            deltas += pieces
    masked = list(events)
    for number in touched:
        masked[number] = _rewritten(events[number], framing, payloads[number])
    if mask_event is None:
        return tuple(masked)
    # A delta has been judged in its whole text. Alone, half an expression may pass for a secret.
    for holder, key, _ in deltas:
        holder[key] = ""
    with_delta = {number for _, _, number in deltas}
    for number, event in enumerate(masked):
        alone = mask_event(event)
        if alone != event and number in with_delta:
            rest = _rewritten(event, framing, payloads[number])
            if mask_event(rest) == rest:
                continue
        masked[number] = alone
    return tuple(masked)


def _is_delta(place: Hashable) -> bool:
    """Whether a place holds the pieces of a model's text, and not a whole text in each event."""
    while isinstance(place, tuple) and place:
        place, key = place
        if key in ("delta", "parts"):
            return True
    return False


def _payload(event: bytes, framing: Framing) -> Json:
    """An event's JSON, or that of the event which Bedrock has wrapped in it."""
    try:
        _, data = event_data(event, framing)
        if framing == "aws":
            data = _inner_event(data) or data
        return parse_leniently(data, msgspec.json.decode)
    except (*UNPARSABLE, ValueError):
        return None


def _rewritten(event: bytes, framing: Framing, tree: Json) -> bytes:
    _, old = event_data(event, framing)
    new = encode_like(tree, old)
    if framing == "aws" and _inner_event(old):
        new = _wrapped(new, old)
    return with_event_data(event, framing, new)


def _inner_event(data: bytes) -> bytes | None:
    """The JSON that Bedrock has wrapped in base64 within a payload."""
    if b'"bytes"' not in data:
        return None
    try:
        inner = b64decode(msgspec.json.decode(data, type=dict)["bytes"])
        msgspec.json.decode(inner)
    except (*UNPARSABLE, KeyError, TypeError, ValueError):
        return None
    return inner


def with_inner_event(data: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """A payload with `change` applied to the event that Bedrock has wrapped in it, if any."""
    inner = _inner_event(data)
    if inner is None:
        return data
    changed = change(inner)
    if changed == inner:
        return data
    return _wrapped(changed, data)


def _wrapped(inner: bytes, data: bytes) -> bytes:
    """Bedrock's payload with another event in it."""
    return msgspec.json.encode(msgspec.json.decode(data) | {"bytes": b64encode(inner).decode()})
