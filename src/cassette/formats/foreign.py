"""What the readers of other tools' tapes share: filling in what those tools leave out."""

import re
from datetime import UTC, datetime
from http import HTTPStatus
from itertools import pairwise

from msgspec.structs import replace

from cassette.formats.messages import stored_response
from cassette.http.aws_frames import decode_frame, split_frames
from cassette.http.messages import Record, Request, Response, joined_headers
from cassette.http.streams import by_event
from cassette.values.differences import SURROGATE
from cassette.values.json import Json

Pairs = list[tuple[str, str]]

_FOLD = re.compile(r"\r?\n[ \t]+")
_SSE_START = re.compile(rb"\s*(?::.*+\s++)*+(?:data|event|id|retry):")
_NEXT_JSON_LINE = re.compile(rb'\{.*\}\r?\n\{"')
_FORM = re.compile(rb"[\w.%\[\]-]+=[^\s&=]+(?>&[\w.%\[\]-]+=[^\s&]*)*+")
_LEADING_PLACEHOLDER = re.compile(r"(<[A-Za-z][\w .-]*>)(?::\d+)?/?")
_BOUNDARY = re.compile(rb"--([\w'()+,./:=?-]{1,70})\r\n")


def exchange(
    method: str, url: str, asked: tuple[Pairs, bytes], status: int, answered: tuple[Pairs, bytes]
) -> tuple[Request, Response]:
    """A request and its response. `asked` and `answered` are each one's headers and body."""
    request_headers, request_body = asked
    response_headers, response_body = answered
    refuse_half_characters([(method, url), *request_headers, *response_headers])
    url = _with_scheme(url)
    request = Request.from_url(method, url, joined_headers(request_headers), request_body)
    unfolded = [(name, _unfolded(value)) for name, value in response_headers]
    return request, stored_response(request.method, status, unfolded, response_body)


def _with_scheme(url: str) -> str:
    """A URL that starts with a placeholder for its base gets that as its host."""
    base = _LEADING_PLACEHOLDER.match(url)
    if base is None:
        return url
    return f"http://{base[1]}/{url[base.end() :]}"


def _unfolded(header_value: str) -> str:
    if "\n" not in header_value:
        return header_value
    return _FOLD.sub(" ", header_value)


def refuse_half_characters(pairs: Pairs) -> None:
    head = "".join(map("".join, pairs))
    if not head.isascii() and SURROGATE.search(head):
        raise ValueError("its URL or a header holds half of a surrogate pair")


def with_content_type(pairs: Pairs, body: bytes) -> tuple[Pairs, bytes]:
    """The headers and the body, with a content type told from the body if there is none.

    Some tools lose the type. SDKs go by it, and streams are cut into events by it.
    """
    if not body or any(name == "content-type" for name, _ in pairs):
        return pairs, body
    content_type = _type_of(body)
    if not content_type:
        return pairs, body
    return [*pairs, ("content-type", content_type)], body


def with_response_type(record: Record) -> Record:
    """The record with a content type for its response, by which a stream is known.

    Many vcrpy suites store no headers.
    """
    response = record.response
    if response.header("content-type"):
        return record
    headers, _ = with_content_type(list(response.headers), response.body)
    return replace(record, response=replace(response, headers=tuple(headers)))


def _type_of(body: bytes) -> str:
    if body.lstrip()[:1] in (b"{", b"["):
        return "application/x-ndjson" if _NEXT_JSON_LINE.match(body) else "application/json"
    if _SSE_START.match(body):
        return "text/event-stream"
    boundary = _BOUNDARY.match(body)
    if boundary:
        return f'multipart/form-data; boundary="{boundary[1].decode()}"'
    if _FORM.fullmatch(body):
        return "application/x-www-form-urlencoded"
    if body[0] == 0 and decode_frame(split_frames(body)[0]):
        return "application/vnd.amazon.eventstream"
    return ""


def timed(response: Response, first_ms: float, rest_ms: float = 0) -> Response:
    """The response with delays: `first_ms` for its first event, `rest_ms` over the others."""
    if not response.chunks or not 0 < first_ms + rest_ms < 1e9:
        return response
    events = by_event(response).chunks if rest_ms else response.chunks
    if len(events) == 1:
        return replace(response, delays_ms=(round(first_ms + rest_ms),))
    gaps = len(events) - 1
    # Rounding the moments, and not the gaps, keeps the total exact.
    moments = [round(rest_ms * n / gaps) for n in range(gaps + 1)]
    delays = [later - earlier for earlier, later in pairwise(moments)]
    return replace(response, chunks=events, delays_ms=(round(first_ms), *delays))


def iso_time(stored: Json) -> str:
    """An ISO 8601 or HTTP date as UTC, to the second. Anything else is empty."""
    if not stored:
        return ""
    try:
        if str(stored)[0].isdigit():
            moment = datetime.fromisoformat(str(stored))
        else:
            from email.utils import parsedate_to_datetime

            moment = parsedate_to_datetime(str(stored))
        if moment.tzinfo:
            moment = moment.astimezone(UTC)
    except (ValueError, OverflowError):
        return ""
    return moment.isoformat()[:19] + "Z"


def absolute_url(request: Request) -> str:
    """The URL with a host, since other tools cannot store a request that names none."""
    return request.url if request.origin else f"http://localhost{request.target}"


def reason_phrase(status: int) -> str:
    try:
        return HTTPStatus(status).phrase
    except ValueError:
        return ""
