"""How a known credential may be written: as it is, with its signs escaped, or within base64.

Encoders differ in which signs they escape, and are applied on top of each other, so the forms
are too many to list. Each kind is a pattern, which is tried only where a literal part of it stands.
"""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cassette.redact.masks import MASK, Found
from cassette.redact.shapes import WORD_START
from cassette.values.regexes import lazy_regex

# A shorter credential may be part of another word, or of encoded data, by chance.
_UNMISTAKABLE = 16
_WORD_START = lazy_regex(WORD_START + rb"|(?<=[+_-])")
_SIGN = re.compile(r"[^A-Za-z0-9_.-]")
# JSON within JSON doubles each backslash.
_BACKSLASHES = r"\\{1,15}"
_OTHER_FORMS = {
    " ": r"\+",
    "\\": r"\\{8}|\\{4}|\\{2}",
    "'": r"""'\\*"'\\*"'|'\\+''""",  # within a shell's quotes
}
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
_LINE_BREAKS = rb"(?:\\{1,8}[rn]|\s){0,64}+"
_BASE64_LINE = lazy_regex(rb"(?<!\\)[A-Za-z0-9+/]+")
_ANCHOR_LENGTH = 12


class Escaped(NamedTuple):
    """A credential with any of its signs escaped, for JSON, a URL, XML, a shell or source code."""

    credential: str

    def find(self, data: bytes, mask: bytes) -> Iterator[Found]:
        pattern = "".join(map(_forms_of, self.credential)).encode(errors="replace")
        for found in re.finditer(pattern, data):
            if stands_out(data, *found.span()):
                yield Found(*found.span(), mask)


class InBase64(NamedTuple):
    """The whole groups of base64 that a credential fills, which may run over several lines.

    Their mask is base64 too, so that a client can still decode the whole.
    """

    groups: bytes

    def find(self, data: bytes, _: bytes) -> Iterator[Found]:
        groups = [self.groups[at : at + 4] for at in range(0, len(self.groups), 4)]
        for found in re.finditer(_LINE_BREAKS.join(map(re.escape, groups)), data):
            mask = b64encode(MASK.ljust(3 * len(groups), b"*"))
            for line in _BASE64_LINE.finditer(data, *found.span()):
                length = len(line[0])
                yield Found(*line.span(), mask[:length])
                mask = mask[length:]


Spelling = Escaped | InBase64


def other_spellings(credential: str) -> Iterator[tuple[bytes, Spelling]]:
    """The spellings besides the plain one, each with a literal that gives it away."""
    longest_part = max(_SIGN.split(credential), key=len)
    if longest_part and longest_part != credential:
        yield longest_part.encode(), Escaped(credential)
    # The plain text is then also a part of an escaped one, and to mask only that would break it.
    if _SIGN.match(credential) or credential.endswith(("\\", "%", "&")):
        yield credential.encode(errors="replace"), Escaped(credential)
    if len(credential) < _UNMISTAKABLE or not credential.isascii():
        return
    for skipped in range(3):
        length = (len(credential) - skipped) // 3 * 3
        groups = b64encode(credential[skipped : skipped + length].encode())
        # A line may end within one of the two.
        size = min(_ANCHOR_LENGTH, len(groups) // 2)
        yield groups[:size], InBase64(groups)
        yield groups[-size:], InBase64(groups)


def stands_out(data: bytes, start: int, end: int) -> bool:
    """Whether a credential's text, at this place, is surely the credential."""
    if end - start >= _UNMISTAKABLE:
        return True
    return _WORD_START.match(data, start) is not None and not data[end : end + 1].isalnum()


@lru_cache(maxsize=256)
def _forms_of(character: str) -> str:
    """A pattern for a character. Escapes go first, since they may start with the character."""
    if not _SIGN.match(character):
        return re.escape(character)
    code = ord(character)
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    units = character.encode("utf-16-be", errors="replace").hex(" ", 2).split()
    in_unicode = "".join(f"{_BACKSLASHES}u{unit}" for unit in units)
    entities = [f"#0*{code}", f"#x0*{code:x}"]
    if character in _ENTITIES:
        entities.append(_ENTITIES[character])
    in_xml = f"(?:&|{_BACKSLASHES}u0026)(?:{'|'.join(entities)});"
    forms = [f"(?i:{in_url}|{in_unicode}|{in_xml})"]
    if character in _OTHER_FORMS:
        forms.append(_OTHER_FORMS[character])
    if character in "\n\r\t":
        forms.append(_BACKSLASHES + json.dumps(character)[2])
    elif character != "\\":
        forms.append(_BACKSLASHES + re.escape(character))
    return f"(?:{'|'.join(forms)}|{re.escape(character)})"
