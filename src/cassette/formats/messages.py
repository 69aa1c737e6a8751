"""What every tape format's reader needs: clean headers, and bodies that agree with them."""

import json
import re
from functools import lru_cache

from cassette.http.checksums import CHECKSUM_HEADERS, checksums_in, without_wrong_checksums
from cassette.http.compression import decompress, is_known, is_part
from cassette.http.messages import HOP_BY_HOP, Packed, Response
from cassette.http.served_encoding import SERVED_AS
from cassette.values.json import Json

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_LINE_BREAK = re.compile(r"[\r\n\0]")


def header_pairs(headers: dict[Json, Json] | None) -> list[tuple[str, str]]:
    """The headers as pairs, from a mapping of each name to a value or a list of values."""
    if not headers:
        return []
    pairs = []
    for name, values in headers.items():
        if type(values) is not list:
            values = (values,)
        for value in values:
            if type(name) is str and type(value) is str:
                pairs.append(shared_pair(name, value))
            else:
                pairs.append(shared_pair(header_text("name", name), header_text(name, value)))
    return pairs


@lru_cache(maxsize=256)
def shared_pair(name: str, value: str) -> tuple[str, str]:
    """One tuple for equal headers. A copy for each call would outweigh a small body."""
    return name.lower(), value


def header_text(name: str, value: Json) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if value is None:
        return ""
    if type(value) is int:
        return str(value)
    raise ValueError(f"the value of the header {name} reads as {value}; put it in quotes")


def grouped_headers(response: Response) -> dict[str, list[str]]:
    """Each header's name with the list of its values."""
    headers: dict[str, list[str]] = {}
    for name, value in response.headers:
        headers.setdefault(name, []).append(value)
    return headers


def stored_response(
    method: str, status: int, pairs: list[tuple[str, str]], body: bytes
) -> Response:
    """A response that is safe to serve, whatever its stored headers claim about its body."""
    if not 100 <= status <= 999:
        raise ValueError(f"{status} is no HTTP status")
    dropped = set(HOP_BY_HOP)
    packed = None
    if method.upper() == "HEAD" or status == 304:
        body = b""
    else:
        dropped.add("content-length")
        encoding = ",".join([value for name, value in pairs if name == "content-encoding"])
        if encoding and is_known(encoding) and not is_part(status, _range_in(pairs)):
            dropped.add("content-encoding")
            # Many tools store the body decoded, and leave the label on.
            plain = decompress(body, encoding)
            if plain is not None:
                if (SERVED_AS, encoding) in pairs:
                    packed = Packed(body, without_wrong_checksums(checksums_in(pairs), body))
                body = plain
                dropped |= CHECKSUM_HEADERS
    headers = tuple([pair for pair in pairs if pair[0] not in dropped])
    for name, value in headers + packed.checksums if packed else headers:
        if not _HEADER_NAME.fullmatch(name) or _LINE_BREAK.search(value):
            raise ValueError(f"the header {name!r} has a character that HTTP does not allow")
    if body and has_body(method, status):
        # With a part of a file comes the checksum of the whole.
        if status != 206 and not CHECKSUM_HEADERS.isdisjoint(dict(headers)):
            headers = without_wrong_checksums(headers, body)
        return Response(status, headers, (body,), packed=packed)
    return Response(status, headers, (), packed=packed)


def _range_in(pairs: list[tuple[str, str]]) -> str:
    return dict(pairs).get("content-range", "")


def has_body(method: str, status: int) -> bool:
    return method.upper() != "HEAD" and status not in (204, 304)


def utf8_text(body: bytes) -> str | None:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return None


def _refuse_value(value: object) -> str:
    kind = type(value).__name__
    raise ValueError(f"YAML reads {str(value)[:40]} as {kind}, which JSON lacks; remove its tag")


_ENCODERS = {
    escaped: json.JSONEncoder(
        ensure_ascii=escaped, separators=(",", ":"), check_circular=False, default=_refuse_value
    ).encode
    for escaped in (False, True)
}


def tree_bytes(tree: Json, *, escaped: bool = False) -> bytes:
    """Compact JSON for a body stored as a tree.

    Tapes depend on these exact bytes, so they come from the standard library's stable encoder.
    """
    try:
        return _ENCODERS[escaped](tree).encode()
    except TypeError:
        raise ValueError("a key in the JSON body is no text; put it in quotes") from None
