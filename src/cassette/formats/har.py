"""HTTP archives, as browsers, Playwright, Polly.JS and mitmproxy write them."""

import base64
from collections.abc import Iterable
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cassette import __version__
from cassette.formats.entries import Call, entries_at, read_calls
from cassette.formats.foreign import Pairs, absolute_url, exchange, iso_time, reason_phrase, timed
from cassette.formats.messages import header_text, utf8_text
from cassette.formats.packing import BodyPlace, body_of, value_at
from cassette.formats.text.documents import Document
from cassette.http.messages import Record
from cassette.values.json import Json

ENTRIES = ("log", "entries")
# The format demands a time; this one reads back as none.
_UNKNOWN_TIME = "1970-01-01T00:00:00Z"


class _Pair(Struct):
    name: str
    value: Any = ""


class _Content(Struct, rename="camel"):
    mime_type: str | None = None
    params: list[_Pair] | None = None
    size: float | None = None


class _Request(Struct, rename="camel"):
    method: str
    url: str
    headers: list[_Pair] | None = None
    post_data: _Content | None = None


class _Response(Struct, rename="camel"):
    status: int | None = None
    headers: list[_Pair] | None = None
    content: _Content | None = None
    body_size: float | None = None


class _Timings(Struct):
    receive: float | None = None


class _Entry(Struct, rename="camel"):
    request: _Request
    response: _Response | None = None
    started_date_time: Any = None
    time: float | None = None
    timings: _Timings | None = None


def body_place(message: dict[str, Json]) -> BodyPlace | None:
    key = "postData" if "method" in message else "content"
    content = message.get(key) or {}
    if not content.get("text"):
        return ((key, "_file"), "file") if content.get("_file") else None
    encoding = content.get("encoding") or content.get("_encoding")
    if encoding == "hex" or content.get("_isBinary"):
        return (key, "text"), "hex"
    return (key, "text"), "base64" if encoding == "base64" else "text"


def read(document: Document) -> list[Record]:
    entries, lines = entries_at(document, ENTRIES)
    return read_calls(document.file, entries, lines, partial(_read_call, document))


def _read_call(document: Document, stored: Json) -> Call | None:
    entry = msgspec.convert(stored, _Entry, strict=False)
    asked = entry.request
    answered = entry.response
    # Browsers also list what was blocked or cancelled (status 0), WebSockets and data: URLs.
    if not (answered and answered.status and answered.status >= 200):
        return None
    if not asked.url.lower().startswith(("http:", "https:", "/")):
        return None
    body = stored_body(document, stored["request"])
    if not body and asked.post_data and asked.post_data.params:
        body = urlencode([(field.name, field.value) for field in asked.post_data.params]).encode()
    request, response = exchange(
        asked.method,
        asked.url,
        (_headers(asked.headers, asked.post_data), body),
        answered.status,
        (_headers(answered.headers, answered.content), stored_body(document, stored["response"])),
    )
    if _lacks_its_body(asked, answered, stored["response"]):
        response = replace(response, cut_off=True)
    total = max(entry.time or 0, 0)
    receiving = 0.0
    if entry.timings and entry.timings.receive:
        # An unknown time is written as -1.
        receiving = min(max(entry.timings.receive, 0), total)
    started = iso_time(entry.started_date_time).replace(_UNKNOWN_TIME, "")
    return request, timed(response, total - receiving, receiving), started


def _lacks_its_body(asked: _Request, answered: _Response, stored: dict[str, Json]) -> bool:
    """Whether the exporter has left a body out, which must not replay as an empty one."""
    content = stored.get("content") or {}
    if "text" in content or "_file" in content:
        return False
    if asked.method == "HEAD" or answered.status in (204, *range(300, 400)):
        return False
    size = answered.content.size if answered.content else None
    return (size or 0) > 0 or (answered.body_size or 0) > 0


def stored_body(document: Document, message: dict[str, Json]) -> bytes:
    """A message's body, from the archive or from the file beside it that the archive names."""
    place = body_place(message)
    if place is None or place[1] != "file":
        return body_of(message, place)
    if document.read_beside is None:
        raise ValueError("its body is in another file, which cannot be reached from here")
    return document.read_beside(str(value_at(message, place[0])))


def _headers(headers: list[_Pair] | None, content: _Content | None) -> Pairs:
    pairs = []
    for header in headers or ():
        # HTTP/2's pseudo-headers repeat the method, the URL and the status.
        if header.name.startswith(":"):
            continue
        values = header.value if isinstance(header.value, list) else [header.value]
        for value in values:
            # Browsers join the values of a repeated header with line feeds.
            for line in header_text(header.name, value).split("\n"):
                pairs.append((header.name.lower(), line.strip()))
    if content is None or content.mime_type is None:
        return pairs
    mime_type = content.mime_type
    if "/" in mime_type and all(name != "content-type" for name, _ in pairs):
        pairs.append(("content-type", mime_type))
    return pairs


def write(records: Iterable[Record]) -> str:
    creator = {"name": "cassette", "version": __version__}
    log = {"version": "1.2", "creator": creator, "entries": list(map(_entry, records))}
    return msgspec.json.format(msgspec.json.encode({"log": log})).decode() + "\n"


def _entry(record: Record) -> dict[str, Json]:
    request, response = record.request, record.response
    asked = {
        "method": request.method,
        "url": absolute_url(request),
        "queryString": _pairs(parse_qsl(request.query, keep_blank_values=True)),
        **_message(request.headers.items(), request.body),
    }
    if request.body:
        # The standard gives only a response an `encoding`, and custom fields start with `_`.
        kind = request.headers.get("content-type", "")
        asked["postData"] = _content(request.body, kind, "_encoding")
    body = response.body
    content = {"size": len(body), **_content(body, response.header("content-type"), "encoding")}
    delays = response.delays_ms
    return {
        "startedDateTime": iso_time(record.recorded_at) or _UNKNOWN_TIME,
        "time": sum(delays),
        "request": asked,
        "response": {
            "status": response.status,
            "statusText": reason_phrase(response.status),
            **_message(response.headers, body),
            "content": content,
            "redirectURL": response.header("location"),
        },
        "cache": {},
        "timings": {"send": 0, "wait": sum(delays[:1]), "receive": sum(delays[1:])},
    }


def _message(headers: Iterable[tuple[str, str]], body: bytes) -> dict[str, Json]:
    return {
        "httpVersion": "HTTP/1.1",
        "cookies": [],
        "headers": _pairs(headers),
        "headersSize": -1,
        "bodySize": len(body),
    }


def _pairs(pairs: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]


def _content(body: bytes, mime_type: str, encoding_key: str) -> dict[str, Json]:
    text = utf8_text(body)
    if text is not None:
        return {"mimeType": mime_type, "text": text}
    return {"mimeType": mime_type, "text": base64.b64encode(body).decode(), encoding_key: "base64"}
