"""How a native tape stores a body: the most readable form that gives the same bytes back."""

import base64
import re
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct

from cassette.formats.messages import tree_bytes, utf8_text
from cassette.http.aws_frames import decode_frame, encode_frame
from cassette.http.streams import Framing
from cassette.values.json import UNPARSABLE, Json

_SEPARATORS = {"sse": "\n\n", "lines": "\n", "aws": ""}
_STYLE = re.compile(r"(?:(compact|spaced|indent-[1-8]) ?)?(ascii ?)?(newline)?")
_FIRST_INDENT = re.compile(rb"[\[{]\n( {1,8})\S")
_FIRST_SPACE = re.compile(rb'\[?\{"\w+": ')


class Frame(Struct, forbid_unknown_fields=True):
    """One event of AWS's binary stream. Lengths and checksums are worked out on loading."""

    headers: Annotated[dict[str, str], Meta(description="The frame's headers.")]
    text: Annotated[str, Meta(description="The frame's payload.")]


class Body(Struct, kw_only=True, forbid_unknown_fields=True):
    """The fields that hold a body. At most one of `json`, `text` and `base64` is set."""

    json: Annotated[Any, Meta(description="A JSON body, as a tree.")] = UNSET
    style: Annotated[
        str,
        Meta(
            description="How json is written out: compact (the default), spaced or indent-N; "
            "then ascii, to escape other characters; then newline, to end with one."
        ),
    ] = ""
    text: Annotated[str | None, Meta(description="A body of UTF-8 text.")] = None
    base64: Annotated[str | None, Meta(description="Any other body.")] = None

    def payload(self) -> bytes:
        given = [self.json is not UNSET, self.text is not None, self.base64 is not None]
        if given.count(True) > 1:
            raise ValueError("a body takes only one of `json`, `text` and `base64`")
        if self.json is not UNSET:
            return _styled(self.json, self.style)
        if self.base64 is not None:
            return base64.b64decode("".join(self.base64.split()), validate=True)
        return (self.text or "").encode()


def _styled(tree: Json, style: str) -> bytes:
    """The bytes of a JSON tree, written in a style such as `indent-2 newline`."""
    if not style:
        return tree_bytes(tree)
    parts = _STYLE.fullmatch(style)
    if parts is None:
        raise ValueError(
            f"unknown style {style!r}; give compact, spaced or indent-N, then ascii, then newline"
        )
    layout, escaped, newline = parts.groups()
    data = tree_bytes(tree, escaped=bool(escaped))
    if layout == "spaced":
        data = msgspec.json.format(data, indent=0)
    elif layout not in (None, "compact"):
        data = msgspec.json.format(data, indent=int(layout.removeprefix("indent-")))
    return data + b"\n" if newline else data


def body_fields(body: bytes, *, exact: bool, tree: bool = True) -> dict[str, Json]:
    """The fields for a body. Unless `exact`, JSON keeps its meaning and not its spacing."""
    if not body:
        return {}
    if tree and body.lstrip()[:1] in (b"{", b"["):
        try:
            value = msgspec.json.decode(body)
            style = _style_of(body, value) if exact else ""
        except UNPARSABLE:
            style = None
        if style:
            return {"style": style, "json": value}
        if style is not None:
            return {"json": value}
    if b"\0" not in body:
        text = utf8_text(body)
        if text is not None:
            return {"text": text}
    return {"base64": base64.encodebytes(body).decode()}


def _style_of(body: bytes, value: Json) -> str | None:
    """The style in which `value` is written as exactly `body`; None if there is none."""
    indented = _FIRST_INDENT.match(body)
    layouts = ["", "spaced"]
    if indented:
        layouts = [f"indent-{len(indented[1])}"]
    elif _FIRST_SPACE.match(body):
        layouts = ["spaced"]
    escapes = ["ascii", ""] if b"\\u" in body else [""]
    ending = "newline" if body.endswith(b"\n") else ""
    for layout in layouts:
        for escaped in escapes:
            style = " ".join(filter(None, (layout, escaped, ending)))
            if _styled(value, style) == body:
                return style
    return None


def event_fields(events: tuple[bytes, ...], framing: Framing) -> dict[str, Json] | None:
    """The fields for a stream, an item an event; None if its events are not text."""
    try:
        if framing == "aws":
            return _frame_fields(events)
        texts = [event.decode() for event in events]
    except UnicodeDecodeError:
        return None
    separator = _separator_of(texts)
    fields: dict[str, Json] = {}
    if separator != _SEPARATORS[framing]:
        fields["separator"] = separator
    fields["events"] = [text.removesuffix(separator) for text in texts]
    if not texts[-1].endswith(separator):
        fields["tail"] = fields["events"].pop()
    return fields


def _frame_fields(events: tuple[bytes, ...]) -> dict[str, Json] | None:
    items = []
    for event in events:
        frame = decode_frame(event)
        if not frame:
            return None
        headers, payload = frame
        items.append({"headers": headers, "text": payload.decode()})
    return {"events": items}


def _separator_of(events: list[str]) -> str:
    """The line breaks that end every event. The last may lack them, as in a stream cut short."""
    all_but_last = events[:-1]
    samples = all_but_last or events
    endings = {event[len(event.rstrip("\r\n")) :] for event in samples}
    shortest = min(endings, key=len)
    if all(event.endswith(shortest) for event in all_but_last):
        return shortest
    return ""


def event_chunks(
    events: list[str | Frame], separator: str | None, tail: str, framing: Framing | None
) -> tuple[bytes, ...]:
    """The bytes of each stored event. `tail` is a last event that has no separator after it."""
    if separator is None:
        separator = _SEPARATORS[framing or "sse"]
    chunks = []
    for event in events:
        if isinstance(event, str):
            chunks.append((event + separator).encode())
        else:
            chunks.append(encode_frame(event.headers, event.text.encode()))
    if tail:
        chunks.append(tail.encode())
    return tuple(chunks)
