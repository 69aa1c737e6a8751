"""What stands in a secret's place. Every mask has `REDACTED` in it, if only in base64."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest

from cassette.http.messages import REDACTED
from cassette.values.json import UNPARSABLE, Json
from cassette.values.regexes import lazy_regex

MASK = REDACTED.encode()
ANY_MASK = re.compile(rf"({REDACTED}(?:-[0-9a-f]{{4}}(?:[0-9a-f]{{2}})?\b)?)")

NUMBERED_MASK = re.compile(rf"{REDACTED}(?:-(\d{{8}}))?")

_JWT = re.compile(rb"(eyJ[\w-]+)\.([\w-]+)\.[\w-]*")
_REST_OF_CHARACTER = lazy_regex(rb"(?<=[\x80-\xff])[\x80-\xbf]{1,3}")
_NAME_BEFORE = lazy_regex(rb'(?<!\\)"\s*:\s*\Z')
_NUMBER_IN_JSON = lazy_regex(rb"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?(?=\s*[,\]}])")


class Found(NamedTuple):
    """A secret's span, and the mask for it.

    `field` is the name that gave it away, if it is a field of the body itself. A `placeholder` is
    no secret, but stands where one would, and so must not count in a match.
    """

    start: int
    end: int
    mask: bytes = MASK
    field: str = ""
    placeholder: bool = False


def with_digest(value: str) -> bytes:
    """The mask of a value that may be an id: long enough to keep ids apart, too short to undo."""
    digits = 6 if len(value) >= 16 else 4
    digest = xxh3_64_hexdigest(value.encode(errors="surrogatepass"))
    return f"{REDACTED}-{digest[:digits]}".encode()


def as_long(found: Found) -> Found:
    """A mask of its secret's length, for a format that counts its bytes."""
    length = found.end - found.start
    if _is_encoded(found.mask) and len(found.mask) == length:
        return found
    mask = MASK if length >= len(MASK) else b""
    return found._replace(mask=mask.ljust(length, b"*"))


def _is_encoded(mask: bytes) -> bool:
    """Whether a mask is a piece of base64, and so fits only its very place."""
    return bool(mask) and MASK not in mask


def hollow(secret: bytes) -> bytes:
    """The mask for a secret that a client may read. Of a JWT, it keeps the form and the times."""
    token = _JWT.fullmatch(secret)
    if token is None:
        return MASK
    try:
        header = _members(token[1], ("alg", "typ"), (str,))
        claims = _members(token[2], ("exp", "iat", "nbf"), (int, float))
    except (*UNPARSABLE, ValueError):
        return MASK
    return b".".join([_encoded(header or {"alg": "none"}), _encoded(claims), MASK])


def _members(part: bytes, kept: tuple[str, ...], types: tuple[type, ...]) -> dict[str, Json]:
    members = msgspec.json.decode(urlsafe_b64decode(part + b"=="), type=dict)
    return {name: members[name] for name in kept if type(members.get(name)) in types}


def _encoded(members: dict[str, Json]) -> bytes:
    return urlsafe_b64encode(msgspec.json.encode(members)).rstrip(b"=")


def well_formed(data: bytes, found: Found) -> Found:
    """A secret whose mask leaves valid text and JSON: it cuts no character, and is no bare word."""
    number = _NUMBER_IN_JSON.match(data, found.start)
    is_number = number and number.end() == found.end
    if is_number and _NAME_BEFORE.search(data, max(found.start - 64, 0), found.start):
        return found._replace(mask=b'"%b"' % found.mask.strip(b'"'))
    rest = _REST_OF_CHARACTER.match(data, found.end)
    return found._replace(end=rest.end()) if rest else found


def merged(secrets: Iterable[Found]) -> list[Found]:
    """The secrets in order, with those that overlap as one. A credential's mask has no digest."""
    spans: list[Found] = []
    for found in sorted(secrets):
        if not spans or found.start >= spans[-1].end:
            spans.append(found)
            continue
        last = spans[-1]
        mask = last.mask
        if mask != found.mask and (mask.startswith(MASK) or _is_encoded(mask)):
            mask = MASK
        spans[-1] = Found(last.start, max(last.end, found.end), mask)
    return spans


def masked(data: bytes, spans: list[Found]) -> bytes:
    if not spans:
        return data
    pieces = []
    at = 0
    for found in spans:
        pieces += [data[at : found.start], found.mask]
        at = found.end
    pieces.append(data[at:])
    return b"".join(pieces)
