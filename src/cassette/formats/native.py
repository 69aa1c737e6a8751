"""cassette's own tape: YAML made for review and for editing by hand. See docs/tapes.md."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from cassette.errors import CassetteError, did_you_mean
from cassette.formats.bodies import Body, Frame, body_fields, event_chunks, event_fields
from cassette.formats.dialogues import StoredDialogueMessage, dialogue_fields, read_messages
from cassette.formats.entries import Call, read_entries
from cassette.formats.foreign import iso_time
from cassette.formats.messages import grouped_headers, has_body, header_pairs, stored_response
from cassette.formats.text.documents import Document
from cassette.formats.text.yaml_writer import Unwritable, write_item
from cassette.http.messages import (
    STDIO,
    WEBSOCKET,
    Message,
    Record,
    Request,
    Response,
    joined_headers,
)
from cassette.http.served_encoding import as_stored
from cassette.http.streams import by_event, framing_of
from cassette.values.json import Json

NAME = "cassette"
# The newest version. `version_of` says which one a call needs.
VERSION = 2
DIALOGUE_VERSION = 2

_UTC_OFFSET = re.compile(r":[\d.]+ ?[-+]\d\d:?\d\d$")

_Headers = Annotated[
    dict[str, Any] | None, Meta(description="Each name's value, or its values in a list.")
]
_Delay = Annotated[float, Meta(ge=0, le=1e9)]
_Messages = Annotated[
    list[StoredDialogueMessage] | None,
    Meta(description="What both sides then said, in a WebSocket or an MCP call. Version 2."),
]
_Media = Annotated[
    str, Meta(description="The messages' audio in base64, to which <media 0-640> refers.")
]


class StoredRequest(Body, kw_only=True):
    """What the client asked, with its secrets masked."""

    method: Annotated[str, Meta(description="The HTTP method, or WEBSOCKET or STDIO.")]
    url: Annotated[str, Meta(description="The upstream's URL, or a path that fits any host.")]
    via: Annotated[
        str, Meta(description="The path that the client asked the proxy for, if it is another.")
    ] = ""
    headers: _Headers = None


class StoredResponse(Body, kw_only=True):
    """What the upstream answered, decompressed. It has a body or `events`."""

    status: Annotated[int, Meta(description="The HTTP status, or 0 if the upstream sent none.")]
    headers: _Headers = None
    events: Annotated[
        list[str | Frame] | None, Meta(description="A stream's events, without their separator.")
    ] = None
    separator: Annotated[
        str | None,
        Meta(description="What ends each event, if not a blank line (for JSON Lines, a newline)."),
    ] = None
    tail: Annotated[str, Meta(description="A last event that has no separator after it.")] = ""
    delays_ms: Annotated[
        tuple[_Delay, ...], Meta(description="The wait before each event, or before the body.")
    ] = ()
    cut_off: Annotated[
        bool, Meta(description="The connection broke after this much, and does so on replay.")
    ] = False
    abandoned: Annotated[
        bool, Meta(description="The client had given up before this answer came. Version 2.")
    ] = False
    left_open: Annotated[
        bool, Meta(description="It had not ended, and stays open on replay. Version 2.")
    ] = False
    messages: _Messages = None
    media: _Media = ""


class StoredContinuation(Struct, forbid_unknown_fields=True):
    """More messages of an earlier call. Only a recorder that was killed leaves these behind."""

    continues: Annotated[int, Meta(ge=0, description="The call's number, from 0.")]
    messages: _Messages = None
    media: _Media = ""
    # It ends on a one-line value, as a call does.
    recorded_at: Annotated[Any, Meta(description="When it was recorded, in ISO 8601.")] = ""


class StoredCall(Struct, forbid_unknown_fields=True):
    """One request and its response. Equal requests are answered in the order of the tape."""

    request: StoredRequest
    response: StoredResponse
    recorded_at: Annotated[Any, Meta(description="When it was recorded, in ISO 8601.")] = ""


class StoredTape(Struct):
    """A YAML file of HTTP calls. Keys that begin with `_` are free for notes and anchors."""

    cassette: Annotated[int, Meta(ge=1, le=VERSION, description="The format's version.")]
    calls: Annotated[list[StoredCall] | None, Meta(description="The calls, in order.")] = None


def version_of(record: Record) -> int:
    """The lowest format version that holds a call. Each field added since version 1 counts here."""
    response = record.response
    if response.status == 0 or response.abandoned or response.left_open:
        return 2
    if response.messages or record.request.method in (WEBSOCKET, STDIO):
        return DIALOGUE_VERSION
    return 1


def lowest_version(records: Iterable[Record]) -> int:
    """The version to write these calls in, so that the oldest possible release reads them."""
    return max(map(version_of, records), default=1)


def head(version: int = 1) -> str:
    return f"cassette: {version}\ncalls:\n"


def read(document: Document) -> list[Record]:
    version = document.value["cassette"]
    if str(version).removesuffix(".0") not in map(str, range(1, VERSION + 1)):
        newer = isinstance(version, int) and version > VERSION
        cure = "upgrade cassette-toolkit" if newer else "it should be `cassette: 1`"
        cause = f"this tape has format version {version}, and this release reads up to {VERSION}"
        raise CassetteError(f"{cause}; {cure}", document.file)
    for key in document.value:
        if key not in StoredTape.__struct_fields__ and not str(key).startswith("_"):
            cause = f"unknown key `{key}`{did_you_mean(str(key), ['calls'])}"
            raise CassetteError(cause, document.file)
    if not document.has("calls"):
        return []
    reader = _CallsReader()
    records = read_entries(document, "calls", reader.read)
    for number, messages in reader.continued.items():
        response = records[number].response
        response = replace(response, messages=(*response.messages, *messages))
        records[number] = replace(records[number], response=response)
    return records


def has_continuations(document: Document) -> bool:
    """Whether a killed recorder has left calls in several entries."""
    return document.has("calls") and any(map(_is_continuation, document.value["calls"] or ()))


def _is_continuation(entry: Json) -> bool:
    return type(entry) is dict and "continues" in entry


class _CallsReader:
    """Reads a tape's entries, and sets aside the messages that continue a call."""

    def __init__(self) -> None:
        self.continued: defaultdict[int, list[Message]] = defaultdict(list)
        self._calls = 0

    def read(self, entry: Json) -> Call | None:
        if not _is_continuation(entry):
            self._calls += 1
            return _read_call(entry)
        more = msgspec.convert(entry, StoredContinuation, strict=False)
        if more.continues >= self._calls:
            raise ValueError(f"it continues call {more.continues}, which does not stand before it")
        self.continued[more.continues] += read_messages(more.messages or [], more.media)
        return None


def _read_call(entry: Json) -> Call:
    call = msgspec.convert(entry, StoredCall, strict=False)
    asked = call.request
    headers = joined_headers(header_pairs(asked.headers))
    request = Request.from_url(asked.method, asked.url, headers, asked.payload(), asked.via)
    recorded_at = str(call.recorded_at or "")
    if _UTC_OFFSET.search(recorded_at):
        # Every format gives its times in UTC, and they are shown without a zone.
        recorded_at = iso_time(recorded_at) or recorded_at
    return request, _read_response(call.response, request.method), recorded_at


def _read_response(stored: StoredResponse, method: str) -> Response:
    if stored.status == 0:
        return _read_no_answer(stored)
    plain = stored_response(method, stored.status, header_pairs(stored.headers), stored.payload())
    chunks = plain.chunks
    if stored.events is not None and has_body(method, plain.status):
        if chunks:
            raise ValueError("a response takes `events` or a body, not both")
        chunks = event_chunks(stored.events, stored.separator, stored.tail, framing_of(plain))
    delays = stored.delays_ms
    if delays:
        # Events added or removed by hand need no new timing.
        missing = len(chunks) - len(delays)
        delays = delays[: len(chunks)] + (0,) * max(missing, 0)
    messages: tuple[Message, ...] = ()
    if stored.messages:
        messages = read_messages(stored.messages, stored.media)
    return Response(
        plain.status,
        plain.headers,
        chunks,
        delays,
        stored.cut_off,
        stored.abandoned,
        stored.left_open,
        messages,
        packed=plain.packed,
    )


def _read_no_answer(stored: StoredResponse) -> Response:
    """A call on which the upstream has hung up, or which it has left waiting."""
    if stored.headers or stored.events or stored.messages or stored.payload():
        raise ValueError("0 is no HTTP status, so this response can have no headers and no body")
    cut_off = stored.cut_off or not stored.left_open
    return Response(0, cut_off=cut_off, abandoned=stored.abandoned, left_open=stored.left_open)


def write(records: Iterable[Record]) -> str:
    records = list(records)
    return head(lowest_version(records)) + "".join(map(write_call, records))


def write_call(record: Record, indent: str = "") -> str:
    """One item of `calls`. A tape grows by having these appended."""
    try:
        return write_item(_call_fields(record, trees=True), indent)
    except Unwritable:
        return write_item(_call_fields(record, trees=False), indent)


def write_continuation(number: int, messages: Sequence[Message], indent: str = "") -> str:
    """The item that adds messages to the call of this `number`, without a rewrite of the tape."""
    first = {"continues": number}
    last = {"recorded_at": None}
    try:
        return write_item(first | dialogue_fields(messages, trees=True) | last, indent)
    except Unwritable:
        return write_item(first | dialogue_fields(messages, trees=False) | last, indent)


def _call_fields(record: Record, *, trees: bool) -> dict[str, Json]:
    """The fields of one call. Without `trees`, a JSON body is stored as text."""
    request = record.request
    asked: dict[str, Json] = {"method": request.method, "url": request.url}
    if request.via:
        asked["via"] = request.via
    if request.headers:
        asked["headers"] = request.headers
    asked |= body_fields(request.body, exact=False, tree=trees)
    # The call ends on a one-line value, so that an editor's final newline changes no text.
    return {
        "request": asked,
        "response": _response_fields(by_event(record.response), trees),
        "recorded_at": record.recorded_at or None,
    }


def _response_fields(response: Response, trees: bool) -> dict[str, Json]:
    framing = framing_of(response)
    stored = as_stored(response)
    if stored is not response:
        response, framing = stored, None
    fields: dict[str, Json] = {"status": response.status}
    if response.cut_off:
        fields["cut_off"] = True
    if response.abandoned:
        fields["abandoned"] = True
    if response.left_open:
        fields["left_open"] = True
    if response.headers:
        fields["headers"] = {
            name: values[0] if len(values) == 1 else values
            for name, values in grouped_headers(response).items()
        }
    events = None
    if framing and response.chunks:
        events = event_fields(response.chunks, framing)
    fields |= events or body_fields(response.body, exact=True, tree=trees)
    if response.delays_ms:
        fields["delays_ms"] = list(response.delays_ms) if events else [sum(response.delays_ms)]
    if response.messages:
        fields |= dialogue_fields(response.messages, trees=trees)
    return fields
