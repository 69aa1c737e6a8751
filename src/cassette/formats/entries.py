"""Reads a tape's list of calls one entry at a time, so that each record and error has a line."""

import re
from collections.abc import Callable, Sequence

import msgspec

from cassette.core.errors import CassetteError
from cassette.core.tape import Record, Request, Response
from cassette.core.values import Json
from cassette.formats.documents import Document

# A request, its response, and when it was recorded (ISO 8601, or empty).
Call = tuple[Request, Response, str]


def entry_offsets(text: str, key: str) -> list[int]:
    """Where the line of each item of a top-level YAML block list starts."""
    opening = re.search(rf"^{key}:[ \t]*(?:#.*)?\r?\n(?:[ \t]*(?:#.*)?\r?\n)*( *)-\s", text, re.M)
    if opening is None:
        return []
    offsets = []
    item_or_next_key = re.compile(rf"\n(?:({opening[1]}-\s)|\w)")
    for found in item_or_next_key.finditer(text, opening.start(1) - 1):
        if found[1] is None:
            break
        offsets.append(found.start() + 1)
    return offsets


def lines_at(text: str, offsets: Sequence[int]) -> list[int]:
    lines, line, before = [], 1, 0
    for offset in offsets:
        line += text.count("\n", before, offset)
        lines.append(line)
        before = offset
    return lines


def read_entries(document: Document, key: str, read_call: Callable[[Json], Call]) -> list[Record]:
    """`read_call` reports a bad entry by raising ValueError or msgspec's ValidationError."""
    entries = document.value[key] or []
    if not isinstance(entries, list):
        raise CassetteError(f"`{key}` must be a list of calls", document.file)
    lines = lines_at(document.text, entry_offsets(document.text, key))
    records = []
    for index, entry in enumerate(entries):
        line = lines[index] if len(lines) == len(entries) else None
        try:
            request, response, recorded_at = read_call(entry)
        except (ValueError, msgspec.ValidationError, CassetteError) as error:
            cause = str(error).replace("`$.", "`")
            raise CassetteError(f"call {index}: {cause}", document.file, line) from None
        records.append(Record(request, response, recorded_at, document.file, index, line))
    return records
