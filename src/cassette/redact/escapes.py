"""Undoes the escapes of a text, and finds the places of its secrets in the escaped one again."""

import json
import re
from bisect import bisect_right
from functools import lru_cache

import msgspec

from cassette.redact.masks import Found
from cassette.values.json import UNPARSABLE
from cassette.values.regexes import lazy_regex

IN_JSON = lazy_regex(
    rb'\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]'
)
# Escapes that hide the signs around a name: of a shell or `repr`, of XML, of URLs, and colours.
IN_TEXT = lazy_regex(
    rb"""\\["'\\]|&(?:quot|apos|[lg]t|#3[49]|#x2[27]);|%[2357][0-9A-F]|\x1b\[[\d;]{0,16}[mK]"""
)
# A command that is written as a list has these in the place of its spaces.
IN_LIST = lazy_regex(rb"""["'],\s{0,32}+["']""")
AFTER_NAME = lazy_regex(rb"(?: ?[:=] ?(?!%%))?(?:%s)" % IN_TEXT.pattern)


def unescaped(written: bytes, escapes: re.Pattern[bytes]) -> bytes:
    return escapes.sub(lambda escape: _character(escape[0]), written)


def string_content(written: bytes) -> bytes:
    """The text of a string in double quotes, which need not be valid JSON."""
    if b"\\" not in written:
        return written
    try:
        return msgspec.json.decode(b'"%b"' % written, type=str).encode()
    except UNPARSABLE:
        return unescaped(written, IN_JSON)


@lru_cache(maxsize=1024)
def _character(escape: bytes) -> bytes:
    if escape.startswith(b"\x1b"):
        return b""
    if escape.startswith((b'"', b"'")):
        return b" "
    if escape.startswith(b"%"):
        return bytes.fromhex(escape[1:].decode())
    if escape.startswith(b"&"):
        import html

        return html.unescape(escape.decode()).encode()
    if escape == b"\\'":
        return b"'"
    character: str = json.loads(b'"%b"' % escape)
    return character.encode(errors="surrogatepass")


def as_written(secrets: list[Found], written: bytes, escapes: re.Pattern[bytes]) -> list[Found]:
    """Secrets that were found in an unescaped text, at their places in the escaped one."""
    secrets = [found for found in secrets if not found.placeholder]
    if not secrets:
        return secrets
    # From each position in the unescaped text on, the escaped one is ahead by so much.
    positions = [0]
    leads = [0]
    last = max(found.end for found in secrets)
    for escape in escapes.finditer(written):
        if positions[-1] > last:
            break
        leads.append(leads[-1] + len(escape[0]) - len(_character(escape[0])))
        positions.append(escape.end() - leads[-1])

    def moved(position: int) -> int:
        return position + leads[bisect_right(positions, position) - 1]

    def moved_end(position: int) -> int:
        """A colour that follows a secret is no part of it."""
        if escapes is IN_TEXT and written.startswith(b"m", moved(position) - 1):
            return moved(position - 1) + 1
        return moved(position)

    return [
        Found(moved(start), moved_end(end), mask.replace(b"\\", b"\\\\").replace(b'"', b'\\"'))
        for start, end, mask, _, _ in secrets
    ]
