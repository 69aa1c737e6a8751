"""vcrpy's cassettes, with pydantic-ai's `parsed_body` and the older httpx layout."""

from typing import Any

import msgspec
from msgspec import Struct

from cassette.core.tape import Record, Request
from cassette.core.values import Json
from cassette.formats.documents import Document
from cassette.formats.entries import Call, read_entries
from cassette.formats.messages import header_pairs, joined_headers, stored_response, tree_bytes


class _Message(Struct, kw_only=True):
    headers: dict[str, Any] | None = None
    body: Any = None
    content: Any = None
    parsed_body: Any = None

    def payload(self) -> bytes:
        if self.parsed_body is not None:
            return tree_bytes(self.parsed_body)
        body = self.content if self.body is None else self.body
        if isinstance(body, dict):
            body = body.get("string")
        if not isinstance(body, str | bytes | None):
            raise ValueError(f"a body must be text or binary, but reads as {str(body)[:40]}")
        return body.encode() if isinstance(body, str) else body or b""


class _Request(_Message):
    method: str
    uri: str


class _Status(Struct):
    code: int


class _Response(_Message):
    status: _Status | None = None
    status_code: int = 0


class _Interaction(Struct):
    request: _Request
    response: _Response


def read(document: Document) -> list[Record]:
    return read_entries(document, "interactions", _read_call)


def _read_call(entry: Json) -> Call:
    call = msgspec.convert(entry, _Interaction, strict=False)
    asked, answered = call.request, call.response
    headers = joined_headers(header_pairs(asked.headers))
    request = Request.from_url(asked.method, asked.uri, headers, asked.payload())
    status = answered.status.code if answered.status else answered.status_code
    pairs = header_pairs(answered.headers)
    return request, stored_response(request.method, status, pairs, answered.payload()), ""
