"""Calls as a vcrpy suite's hooks see them, and their forms in a cassette and on the wire."""

import json
import re
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from copy import copy, deepcopy
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self
from urllib.parse import ParseResult, parse_qs, parse_qsl, urlparse

from msgspec.structs import replace

from cassette.formats.foreign import reason_phrase
from cassette.formats.messages import grouped_headers, header_pairs, header_text, utf8_text
from cassette.formats.packing import body_of
from cassette.formats.vcrpy import FORM, body_place, read_interaction
from cassette.http.messages import Record, Request, Response
from cassette.values.json import Json

# A response is a plain mapping, with `status`, `headers` and `body`.
VcrResponse = dict[str, Any]

_SCALARS = (str, bytes, int, float, bool, type(None))
_USUAL_PORTS = {"http": 80, "https": 443}
# vcrpy sees these clients' requests before they have a Host header...
_ADDS_HOST_LATE = re.compile(r"python-requests|urllib3|aiohttp|botocore", re.I)
# ...and for these, an absent body is None and not empty.
_HAS_NO_EMPTY_BODY = re.compile(r"python-requests|urllib|aiohttp|botocore", re.I)


class Headers(dict[str, Any]):
    """Headers whose names may be given in any case. Each keeps its first spelling.

    It is a `dict`, since hooks walk through a response by type, or dump it as JSON.
    """

    # Unlike those of `dict`, these go through the methods below.
    get: Any = MutableMapping.get
    setdefault: Any = MutableMapping.setdefault
    update: Any = MutableMapping.update

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(self._spelling(name))

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(self._spelling(name), value)

    def __delitem__(self, name: str) -> None:
        super().__delitem__(self._spelling(name))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self._spelling(str(name)))

    def pop(self, name: str, *default: Any) -> Any:
        return super().pop(self._spelling(name), *default)

    def copy(self) -> Self:
        return type(self)(self)

    def _spelling(self, name: str) -> str:
        lower = name.lower()
        for spelling in self:
            if spelling.lower() == lower:
                return spelling
        return name


class _RequestHeaders(Headers):
    """A request has one value for each name. A file or a hook may give it in a list."""

    def __setitem__(self, name: str, value: Any) -> None:
        if not isinstance(value, list | tuple):
            super().__setitem__(name, value)
        elif value:
            super().__setitem__(name, value[0])


class _Address:
    """A URI's parts. Each matcher asks for one, of every call that it is tried on."""

    def __init__(self, uri: str) -> None:
        self.parts = urlparse(uri)
        self.host = self.parts.hostname
        self.query = sorted(parse_qsl(self.parts.query, keep_blank_values=True))

    @cached_property
    def port(self) -> int | None:
        return self.parts.port or _USUAL_PORTS.get(self.parts.scheme)


_address = lru_cache(maxsize=256)(_Address)


class VcrRequest:
    """A request with the attributes of `vcr.request.Request`. Hooks change it in place."""

    def __init__(self, method: str, uri: str, body: Any, headers: Mapping[str, Any]) -> None:
        self.method = method
        self.uri = uri
        self.body = body
        self.headers = headers

    @property
    def body(self) -> Any:
        return self._body

    @body.setter
    def body(self, body: Any) -> None:
        self._body = body.encode(errors="surrogatepass") if isinstance(body, str) else body

    @property
    def headers(self) -> Headers:
        return self._headers

    @headers.setter
    def headers(self, headers: Mapping[str, Any] | None) -> None:
        self._headers = _RequestHeaders()
        self._headers.update(headers or {})

    @property
    def url(self) -> str:
        return self.uri

    @property
    def parsed_uri(self) -> ParseResult:
        return _address(self.uri).parts

    @property
    def scheme(self) -> str:
        return self.parsed_uri.scheme

    protocol = scheme

    @property
    def host(self) -> str | None:
        return _address(self.uri).host

    @property
    def port(self) -> int | None:
        return _address(self.uri).port

    @property
    def path(self) -> str:
        return self.parsed_uri.path

    @property
    def query(self) -> list[tuple[str, str]]:
        return list(_address(self.uri).query)

    def __repr__(self) -> str:
        return f"<Request ({self.method}) {self.uri}>"

    def copy(self) -> "VcrRequest":
        """A request that a hook can change, and leave this one as it is."""
        twin = copy(self)
        twin._headers = self._headers.copy()
        twin._body = copied(self._body)
        return twin

    @property
    def has_parsed_body(self) -> bool:
        """With aiohttp, vcrpy keeps the value that the caller passed, and not the bytes sent."""
        return isinstance(self.body, dict | list)

    def parse_body(self) -> None:
        """Have the value that aiohttp's caller passed, if the body is a form or JSON."""
        with suppress(ValueError):
            if media_type(self) == FORM:
                fields = parse_qs(self.body.decode(), keep_blank_values=True).items()
                self.body = {name: each if len(each) > 1 else each[0] for name, each in fields}
            elif self.body.startswith((b"{", b"[")):
                self.body = json.loads(self.body)

    def _to_dict(self) -> dict[str, Any]:
        """The request's part of an entry. A suite's persister calls it by this name."""
        headers = {name: [value] for name, value in self.headers.items()}
        return {"method": self.method, "uri": self.uri, "body": self.body, "headers": headers}


class Interaction(NamedTuple):
    """One call of a cassette."""

    request: VcrRequest
    response: VcrResponse


def media_type(request: VcrRequest) -> str:
    content_type = header_text("content-type", request.headers.get("content-type"))
    return content_type.partition(";")[0].strip().lower()


def copied(value: Any) -> Any:
    """A deep copy. `deepcopy` itself takes ten times as long over plain values."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is dict:
        return {key: copied(item) for key, item in value.items()}
    if kind is list:
        return list(map(copied, value))
    return deepcopy(value)


# In a cassette


def from_entry(entry: Json) -> Interaction:
    """The call in one entry of `interactions`, with its bodies as bytes."""
    asked = entry["request"]
    body = asked.get("body")
    place = body_place(asked)
    # A value that was passed to aiohttp stays as it is.
    if place and place != (("body",), "tree"):
        body = body_of(asked, place)
    request = VcrRequest(asked["method"], asked["uri"], body, asked.get("headers") or {})
    response = dict(entry["response"])
    stored = response.get("body")
    if isinstance(stored, dict) and isinstance(stored.get("string"), str):
        response["body"] = stored | {"string": body_of(response, (("body", "string"), "text"))}
    return Interaction(request, response)


def to_entry(interaction: Interaction) -> Json:
    """The entry for a call, with each body as text if it is UTF-8."""
    request = interaction.request._to_dict()
    request["body"] = _readable(request["body"])
    response = deepcopy(interaction.response)
    if isinstance(response.get("body"), dict):
        response["body"]["string"] = _readable(response["body"].get("string"))
    return {"request": request, "response": response}


def _readable(body: Any) -> Any:
    if not isinstance(body, bytes):
        return body
    text = utf8_text(body)
    return body if text is None else text


# On the wire


def from_request(request: Request) -> VcrRequest:
    """A request as vcrpy would have seen it inside its client."""
    headers = dict(request.headers)
    headers.pop("proxy-connection", None)
    client = headers.get("user-agent", "")
    if _ADDS_HOST_LATE.search(client):
        headers.pop("host", None)
    body: bytes | None = request.body
    if not body and _HAS_NO_EMPTY_BODY.search(client):
        body = None
    return VcrRequest(request.method, request.url, body, headers)


def from_response(response: Response) -> VcrResponse:
    headers = grouped_headers(response)
    headers.setdefault("content-length", [str(len(response.body))])
    return {
        "status": {"code": response.status, "message": reason_phrase(response.status)},
        "headers": headers,
        "body": {"string": response.body},
    }


def to_record(interaction: Interaction, file: str = "", index: int = 0) -> Record:
    asked = interaction.request._to_dict()
    # A hook may have put a mere word in the place of the whole URL.
    if not interaction.request.host and not asked["uri"].startswith(("/", "<")):
        asked["uri"] = "/" + asked["uri"]
    request, response, _ = read_interaction({"request": asked, "response": interaction.response})
    return Record(request, response, file=file, index=index)


def to_response(call: Interaction) -> Response:
    """A response as vcrpy gives it to a client: in the server's spelling, and still compressed."""
    stored = call.response
    asked = _bare(call.request.method, call.request.uri)
    response = to_record(Interaction(asked, stored)).response
    headers = list(response.headers)
    chunks = response.chunks
    stored_headers = stored.get("headers") or {}
    encodings = [pair for pair in header_pairs(stored_headers) if pair[0] == "content-encoding"]
    # A hook or an older vcrpy may have decompressed the body, and left the header.
    if encodings and not response.header("content-encoding"):
        body = body_of(stored, body_place(stored))
        if body != response.body:
            headers += encodings
            chunks = (body,)
    spellings = {str(name).lower(): str(name) for name in stored_headers}
    spelt = tuple((spellings.get(name, name), value) for name, value in headers)
    return replace(response, headers=spelt, chunks=chunks, reason=_reason(stored))


def _reason(stored: VcrResponse) -> str | None:
    status = stored.get("status")
    message = status.get("message") if isinstance(status, dict) else None
    return message if isinstance(message, str) and message.isprintable() else None


@lru_cache(maxsize=256)
def to_bare_request(method: str, uri: str) -> Request:
    """A request with no headers or body, for when only its place matters."""
    return to_request(_bare(method, uri))


def _bare(method: str, uri: str) -> VcrRequest:
    return VcrRequest(method, uri, None, {})


def to_request(request: VcrRequest) -> Request:
    return to_record(Interaction(request, {"status": 200})).request
