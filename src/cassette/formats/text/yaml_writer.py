"""Writes JSON values as YAML that is good to review and reads the same in YAML 1.1 and 1.2.

General emitters fold long lines, quote prompts that hold a trailing space, and disagree on which
words need quotes. Here only what is plainly text goes bare.
"""

import json
import re
from functools import lru_cache

import msgspec

from cassette import limits
from cassette.values.json import Json

_UNPRINTABLE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff"
_NEEDS_ESCAPES = re.compile(f"[{_UNPRINTABLE}]")
_BARE_START = re.compile(r"[^\W\d_]|/")
_RESERVED = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null"})
_NUMBERS = frozenset({int, float})
# YAML limits a key that stands on its value's line to 1,024 characters.
_LONGEST_KEY = 1000
_LONGEST_REMEMBERED = 256 * 1024
_MOST_REMEMBERED_BYTES = 16 * limits.MB
_BYTES_OF_AN_ENTRY = 256


class Unwritable(Exception):
    """The value has no faithful form as a YAML tree."""


def write_mapping(mapping: dict[str, Json], indent: str = "") -> str:
    lines: list[str] = []
    _mapping(mapping, indent, indent, lines)
    return "".join(lines)


def write_item(mapping: dict[str, Json], indent: str = "") -> str:
    """The mapping as one item of a block list."""
    lines: list[str] = []
    _mapping(mapping, f"{indent}- ", f"{indent}  ", lines)
    return "".join(lines)


def _mapping(mapping: dict[str, Json], lead: str, indent: str, out: list[str]) -> None:
    """Add a mapping's lines to `out`. The first begins with `lead`, the others with `indent`."""
    if len(indent) > limits.NESTING:
        raise Unwritable
    for key, value in mapping.items():
        kind = type(value)
        if kind is str and len(value) < 100:
            out.append(lead + _short_member(key, value, indent))
        elif kind is dict and value:
            out.append(f"{lead}{_key(key)}:\n")
            _mapping(value, indent + "  ", indent + "  ", out)
        elif kind is list and not _is_numbers(value):
            out.append(f"{lead}{_key(key)}:\n")
            _sequence(value, indent, indent, out)
        else:
            out.append(f"{lead}{_key(key)}: {_inline(value, indent)}\n")
        lead = indent


def _sequence(items: list[Json], lead: str, indent: str, out: list[str]) -> None:
    if len(indent) > limits.NESTING:
        raise Unwritable
    for item in items:
        kind = type(item)
        if kind is dict and item:
            encoded = msgspec.json.encode(item)
            if len(encoded) <= _LONGEST_REMEMBERED:
                out.append(_items[encoded, lead, indent])
            else:
                _mapping(item, f"{lead}- ", indent + "  ", out)
        elif kind is list and not _is_numbers(item):
            _sequence(item, f"{lead}- ", indent + "  ", out)
        else:
            out.append(f"{lead}- {_inline(item, indent)}\n")
        lead = indent


class _ItemTexts(dict[tuple[bytes, str, str], str]):
    """The text of a list's item, by its JSON, its lead and its indent.

    Each call of an agent repeats the tools and the messages of the one before. The bound is in
    bytes, since a conversation may have thousands of short messages or a few that are whole files.
    """

    _bytes = 0

    def __missing__(self, key: tuple[bytes, str, str]) -> str:
        encoded, lead, indent = key
        out: list[str] = []
        _mapping(msgspec.json.decode(encoded), f"{lead}- ", indent + "  ", out)
        if self._bytes > _MOST_REMEMBERED_BYTES:
            self.clear()
            self._bytes = 0
        self._bytes += _BYTES_OF_AN_ENTRY + len(encoded)
        text = self[key] = "".join(out)
        return text


_items = _ItemTexts()


def _is_numbers(items: list[Json]) -> bool:
    return _NUMBERS.issuperset(map(type, items))


@lru_cache(maxsize=1024)
def _short_member(key: str, text: str, indent: str) -> str:
    return f"{_key(key)}: {_inline(text, indent)}\n"


@lru_cache(maxsize=4096)
def _key(key: str) -> str:
    written = _one_line(key)
    if len(written.encode()) > _LONGEST_KEY:
        raise Unwritable
    return written


def _inline(value: Json, indent: str) -> str:
    """A value that begins on its key's line: a scalar, a list of numbers or an empty mapping."""
    kind = type(value)
    if kind is str:
        return _block(value, indent) if "\n" in value else _one_line(value)
    if kind is int:
        return str(value)
    if kind is float:
        # YAML 1.1 reads an exponent only after a decimal point.
        text = repr(value)
        return text if "." in text else text.replace("e", ".0e")
    if kind is list:
        return f"[{', '.join([_inline(number, '') for number in value])}]"
    if kind is dict:
        return "{}"
    if value is None:
        return "null"
    return "true" if value else "false"


def _one_line(text: str) -> str:
    """Text on one line: bare where that is safe, and otherwise in quotes."""
    if not text.isprintable():
        quoted = json.dumps(text, ensure_ascii=False)
        return _NEEDS_ESCAPES.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)
    if (
        _BARE_START.match(text)
        and text[-1] not in " :"
        and ": " not in text
        and " #" not in text
        and (len(text) > 5 or text.lower() not in _RESERVED)
    ):
        return text
    return "'" + text.replace("'", "''") + "'"


def _block(text: str, indent: str) -> str:
    """Text of several lines as a literal block, if one can hold it."""
    body = text.rstrip("\n")
    if _NEEDS_ESCAPES.search(text) or not body.strip():
        return _one_line(text)
    # The indentation is spelled out where a reader would take the text's own for it.
    depth = "2" if text.lstrip("\n")[0] in " \t" else ""
    final_newlines = len(text) - len(body)
    if final_newlines == 0:
        chomp = "-"
    elif final_newlines == 1:
        chomp = ""
    else:
        chomp = "+"
    lines = text.removesuffix("\n").split("\n")
    indented = [f"{indent}  {line}" if line else "" for line in lines]
    return f"|{depth}{chomp}\n" + "\n".join(indented)
