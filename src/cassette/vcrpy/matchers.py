"""The matchers that `match_on` can name. Each takes the live request, then the recorded one."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from cassette.formats.accepted import MARK
from cassette.formats.messages import header_text
from cassette.formats.vcrpy import FORM, form_fields
from cassette.http.messages import HOP_BY_HOP
from cassette.vcrpy.messages import VcrRequest, media_type

# A suite's own may also say no with an AssertionError, and yes with None.
Matcher = Callable[[VcrRequest, VcrRequest], bool | None]

# A client may add these beneath the place at which vcrpy has recorded its request.
_ADDED_LATE = HOP_BY_HOP | {"host", "content-length", "accept-encoding"}
_NOT_COMPARED = _ADDED_LATE | {MARK}
# aiohttp and urllib3 add these there too, unless their caller has given them.
_CLIENTS_DEFAULTS = {"accept", "content-type", "user-agent"}


def _on(part: Callable[[VcrRequest], object]) -> Matcher:
    return lambda live, recorded: part(live) == part(recorded)


def _path(request: VcrRequest) -> str:
    return urlsplit(request.uri).path or "/"


def _uri(request: VcrRequest) -> object:
    parts = urlsplit(request.uri)
    return request.scheme, request.host, request.port, _path(request), parts.query


def _headers(request: VcrRequest) -> dict[str, str]:
    named = {name.lower(): header_text(name, value) for name, value in request.headers.items()}
    return {name: value for name, value in named.items() if name not in _NOT_COMPARED}


def _same_headers(live: VcrRequest, recorded: VcrRequest) -> bool:
    sent = _headers(live)
    stored = _headers(recorded)
    for name in _CLIENTS_DEFAULTS - stored.keys():
        sent.pop(name, None)
    return sent == stored


def _parsed_body(request: VcrRequest) -> Any:
    body = request.body or b""
    fields = form_fields(body)
    if fields and media_type(request) == FORM:
        body = urlencode(fields, doseq=True).encode()
    if not isinstance(body, bytes):
        return body
    with suppress(ValueError):
        if media_type(request) == "application/json":
            return json.loads(body)
        if media_type(request) == FORM:
            return parse_qs(body.decode(), keep_blank_values=True)
    return body


def _same_body(live: VcrRequest, recorded: VcrRequest) -> bool:
    if (live.body or b"") == (recorded.body or b""):
        return True
    # The suite may have kept the content type off the cassette.
    alike = VcrRequest(recorded.method, recorded.uri, recorded.body, live.headers)
    return bool(_parsed_body(live) == _parsed_body(alike))


BUILT_IN: dict[str, Matcher] = {
    "method": _on(lambda request: request.method.upper()),
    "scheme": _on(lambda request: request.scheme),
    "host": _on(lambda request: request.host),
    "port": _on(lambda request: request.port),
    "path": _on(_path),
    "query": _on(lambda request: request.query),
    "uri": _on(_uri),
    "url": _on(_uri),
    "headers": _same_headers,
    "raw_body": _on(lambda request: request.body or b""),
    "body": _same_body,
}


def objections(
    matchers: Mapping[str, Matcher], live: VcrRequest, recorded: VcrRequest
) -> Iterator[str]:
    """The names of the matchers for which the two requests differ."""
    for name, matcher in matchers.items():
        try:
            verdict = matcher(live, recorded)
        except AssertionError:
            verdict = False
        if verdict is not None and not verdict:
            yield name
