"""JSON values, compared by meaning.

Python's `==` takes `True` for `1`, so everything that compares values compares these bytes.
"""

import re
from collections.abc import Callable
from math import isfinite
from typing import Any, TypeVar, overload

import msgspec
from xxhash import xxh3_128_intdigest

from cassette.values.regexes import lazy_regex

Json = Any
T = TypeVar("T")

UNPARSABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
# An escaped backslash, a surrogate pair, or (in the group) half of a pair.
_SURROGATE_ESCAPE = lazy_regex(
    rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w))"
)
# An escaped backslash, and (in the group) what follows it if that spells out half of a pair.
_SPELT_OUT = lazy_regex(rb"\\\\(ud[89a-f]\w\w)?")


def _number(text: str) -> float | int | msgspec.Raw:
    number = float(text)
    if number.is_integer():
        return int(number)
    if isfinite(number):
        return number
    # An overflowing literal would be written back as null.
    return msgspec.Raw(text)


# Reads `7.0` as `7`, so that the two encode alike.
parse_json = msgspec.json.Decoder(float_hook=_number).decode

# Key order and spacing are gone. Equal for equal values only if they came from `parse_json`.
canonical_bytes = msgspec.json.Encoder(order="sorted").encode

fingerprint: Callable[[bytes], int] = xxh3_128_intdigest


@overload
def parse_leniently(data: bytes) -> Json: ...
@overload
def parse_leniently(data: bytes, parse: Callable[[bytes], T]) -> T: ...
def parse_leniently(data: bytes, parse: Callable[[bytes], Json] = parse_json) -> Json:
    """What `parse` gives, with half a surrogate pair read as the six characters of its escape.

    JavaScript writes one for an emoji that was cut in two, and msgspec refuses it.
    """
    try:
        return parse(data)
    except msgspec.DecodeError:
        spelt_out = _SURROGATE_ESCAPE.sub(_spelt_out, data)
        if spelt_out == data:
            raise
    return parse(spelt_out)


def _spelt_out(escape: re.Match[bytes]) -> bytes:
    return b"\\\\" + escape[1].lower() if escape[1] else escape[0]


def encode_like(value: Json, source: bytes) -> bytes:
    """JSON for a value that `parse_leniently` has read from `source`, with its halves restored."""
    data = msgspec.json.encode(value)
    halves = {half.lower() for half in _SURROGATE_ESCAPE.findall(source) if half}
    if not halves:
        return data
    return _SPELT_OUT.sub(lambda found: found[0][1:] if found[1] in halves else found[0], data)


def embedded_json(text: str) -> Json:
    """The object or array that a string holds, such as a tool call's arguments; else None."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return parse_json(text)
    except UNPARSABLE:
        return None


def is_form(content_type: str, body: bytes) -> bool:
    """Whether a body is a URL-encoded form. curl gives that label to JSON too."""
    return "x-www-form-urlencoded" in content_type and not body.lstrip().startswith((b"{", b"["))
