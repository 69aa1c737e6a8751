"""Gives parts of a JSON text new values, and keeps the spelling of all that stays."""

import json
import re
from collections.abc import Iterator

from cassette.formats.text.json_positions import JsonPositions
from cassette.formats.text.splice import Span, spliced
from cassette.values.differences import same
from cassette.values.json import Json
from cassette.values.paths import Path

_INDENTS = re.compile(r"[\[{](\r?\n)([ \t]*)")
_SPACED = re.compile(r'\s*[\[{\s]*"[^"]*": ')


def edited_json(text: str, edits: dict[Path, tuple[Json, Json]]) -> str:
    """The text with the edits, each of which is the old and the new value at a path."""
    positions = JsonPositions(text)
    replacements: dict[Span, str] = {}
    for path, (old, new) in edits.items():
        for at, value in _replaced(path, old, new):
            start, end = positions.span(at)
            replacements[start, end] = written_like(value, text[start:end], text)
    return spliced(text, replacements)


def _replaced(at: Path, old: Json, new: Json) -> Iterator[tuple[Path, Json]]:
    """The smallest values that have to be written anew."""
    if same(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key in old:
            yield from _replaced((*at, key), old[key], new[key])
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for position, pair in enumerate(zip(old, new, strict=True)):
            yield from _replaced((*at, position), *pair)
    else:
        yield at, new


def written_like(value: Json, written: str, text: str) -> str:
    """A value with the spacing and the escapes of the one that it replaces."""
    escaped = "\\u" in written
    opening = _INDENTS.match(written)
    if opening is None:
        separators = (", ", ": ") if _SPACED.match(text) else (",", ":")
        return json.dumps(value, ensure_ascii=escaped, separators=separators)
    newline, inner = opening.groups()
    outer = written[written.rfind("\n") + 1 : -1]
    lines = json.dumps(value, ensure_ascii=escaped, indent=inner.removeprefix(outer))
    return lines.replace("\n", newline + outer)
