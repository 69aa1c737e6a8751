"""vcrpy's cassettes, with pydantic-ai's `parsed_body` and the older httpx layout."""

import base64
import json
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from cassette.errors import CassetteError
from cassette.formats.entries import Call, read_entries
from cassette.formats.foreign import Pairs, absolute_url, exchange, iso_time, reason_phrase
from cassette.formats.messages import grouped_headers, header_pairs, utf8_text
from cassette.formats.packing import BodyPlace, body_of
from cassette.formats.text.documents import Document
from cassette.formats.text.yaml_writer import write_item, write_mapping
from cassette.http.messages import Record
from cassette.values.json import Json

FORM = "application/x-www-form-urlencoded"

# Ruby writes no headers as an empty list.
_Headers = dict[Any, Any] | tuple[()] | None


class _Request(Struct):
    method: str
    uri: str
    headers: _Headers = None


class _Status(Struct):
    code: int


class _Response(Struct):
    status: _Status | int = 0
    status_code: int = 0
    headers: _Headers = None

    @property
    def code(self) -> int:
        if isinstance(self.status, _Status):
            return self.status.code
        return self.status or self.status_code


class _Interaction(Struct):
    request: _Request
    response: _Response
    recorded_at: Any = None


def body_place(message: dict[str, Json]) -> BodyPlace | None:
    if message.get("parsed_body") is not None:
        return ("parsed_body",), "tree"
    key = "content" if message.get("body") is None else "body"
    body = message.get(key)
    is_wrapped = isinstance(body, dict) and body.keys() == {"string"}
    if "uri" in message and isinstance(body, dict | list) and not is_wrapped:
        # With aiohttp, vcrpy keeps the value that the caller passed.
        return (key,), "tree"
    if not isinstance(body, dict):
        return None if body is None else ((key,), "text")
    return None if body.get("string") is None else ((key, "string"), "text")


def read(document: Document) -> list[Record]:
    return read_entries(document, "interactions", read_interaction)


def read_interaction(
    entry: Json,
    place_of: Callable[[dict[str, Json]], BodyPlace | None] = body_place,
    mend: Callable[[Pairs, bytes], tuple[Pairs, bytes]] | None = None,
) -> Call:
    """The call in an entry of vcrpy, or of a tool modelled on it.

    `place_of` finds a message's body, and `mend` may correct its headers and body.
    """
    call = msgspec.convert(entry, _Interaction, strict=False)
    asked = _request_parts(entry["request"], place_of(entry["request"]))
    stored = entry["response"]
    answered = header_pairs(stored.get("headers")), body_of(stored, place_of(stored))
    if mend:
        asked = mend(*asked)
        answered = mend(*answered)
    request, response = exchange(
        call.request.method, call.request.uri, asked, call.response.code, answered
    )
    return request, response, iso_time(call.recorded_at)


def _request_parts(stored: dict[str, Json], place: BodyPlace | None) -> tuple[Pairs, bytes]:
    """A request's headers and body. aiohttp's value is JSON, unless it shows itself a form."""
    headers = header_pairs(stored.get("headers"))
    fields = form_fields(stored["body"]) if place == (("body",), "tree") else None
    if fields is not None:
        has_file = any(isinstance(value, bytes) for _, value in fields)
        if has_file or dict(headers).get("content-type", "").lower().startswith(FORM):
            return headers, urlencode(fields, doseq=True).encode()
    return headers, body_of(stored, place)


def form_fields(value: object) -> list[tuple[Any, Any]] | None:
    """The fields in a mapping or a list of pairs, either of which aiohttp takes as a form."""
    pairs = list(value.items()) if isinstance(value, dict) else value
    if not isinstance(pairs, list):
        return None
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        return None
    return list(map(tuple, pairs))


def write_yaml(records: Iterable[Record]) -> str:
    items = "".join(map(_yaml_item, records))
    if not items:
        return "interactions: []\nversion: 1\n"
    return f"interactions:\n{items}version: 1\n"


def write_json(records: Iterable[Record]) -> str:
    interactions = []
    for record in records:
        asked = utf8_text(record.request.body)
        answered = utf8_text(record.response.body)
        if asked is None or answered is None:
            cause = f"call {record.index} has a binary body, which vcrpy's JSON cannot hold"
            raise CassetteError(f"{cause}; write a .yaml file", record.file, record.line)
        request, response = _fields(record)
        request["body"] = asked or None
        response["body"] = {"string": answered}
        interactions.append({"request": request, "response": response})
    return json.dumps({"version": 1, "interactions": interactions}, indent=4) + "\n"


def _fields(record: Record) -> tuple[dict[str, Json], dict[str, Json]]:
    """The fields of the request and of the response, without their bodies."""
    request, response = record.request, record.response
    asked = {name: [value] for name, value in request.headers.items()}
    status = {"code": response.status, "message": reason_phrase(response.status)}
    return (
        {"method": request.method, "uri": absolute_url(request), "headers": asked},
        {"status": status, "headers": grouped_headers(response)},
    )


def _yaml_item(record: Record) -> str:
    request, response = _fields(record)
    request_body = "    body: null\n"
    if record.request.body:
        request_body = _yaml_body("    ", "body", record.request.body)
    return (
        write_item({"request": request})
        + request_body
        + write_mapping({"response": response}, "  ")
        + "    body:\n"
        + _yaml_body("      ", "string", record.response.body)
    )


def _yaml_body(indent: str, key: str, body: bytes) -> str:
    text = utf8_text(body)
    if text is not None:
        return write_mapping({key: text}, indent)
    block = write_mapping({key: base64.encodebytes(body).decode()}, indent)
    return block.replace("|", "!!binary |", 1)
