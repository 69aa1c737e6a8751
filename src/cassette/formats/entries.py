"""Reads a tape's list of calls one entry at a time, so that each record and error has a line."""

import re
from collections.abc import Callable, Iterable, Sequence

import msgspec

from cassette import limits
from cassette.errors import CassetteError
from cassette.formats.packing import value_at
from cassette.formats.text.documents import Document, looks_like_json
from cassette.formats.text.json_positions import item_offsets
from cassette.formats.text.yaml_lists import entry_offsets
from cassette.http.messages import Record, Request, Response
from cassette.values.json import Json
from cassette.values.paths import Path, format_path

_METHOD = re.compile(r"[A-Z][A-Z_-]*")
_UNQUOTED = re.compile(r"Expected `[^`]*\bstr\b[^`]*`, got `(?:int|float|bool)")

# A request, its response, and when it was recorded (ISO 8601, or empty).
Call = tuple[Request, Response, str]
# Gives None for an entry that is no HTTP call, and raises ValueError or msgspec's ValidationError
# for a bad one.
CallReader = Callable[[Json], Call | None]


def lines_at(text: str, offsets: Sequence[int]) -> list[int]:
    """The line of each offset, which must be in ascending order."""
    lines = []
    line = 1
    before = 0
    for offset in offsets:
        line += text.count("\n", before, offset)
        lines.append(line)
        before = offset
    return lines


def is_json(document: Document) -> bool:
    return looks_like_json(document.text)


def entries_at(document: Document, path: Path) -> tuple[list[Json], Sequence[int | None]]:
    """The list at `path`, and the line of each item where that can be told."""
    entries = value_at(document.value, path) or []
    if not isinstance(entries, list):
        raise CassetteError(f"`{format_path(path)}` must be a list of calls", document.file)
    if entries and is_json(document):
        offsets = item_offsets(document.text, path)
    else:
        offsets = entry_offsets(document.text, str(path[0]))
    if len(offsets) != len(entries):
        return entries, [None] * len(entries)
    return entries, lines_at(document.text, offsets)


def check_method(method: str) -> None:
    if not _METHOD.fullmatch(method):
        raise ValueError(f"{method[:20]!r} is no HTTP method")


def read_entries(document: Document, key: str, read_call: CallReader) -> list[Record]:
    """The records in the list under a top-level key."""
    entries, lines = entries_at(document, (key,))
    return read_calls(document.file, entries, lines, read_call)


def read_calls(
    file: str, entries: Iterable[Json], lines: Iterable[int | None], read_call: CallReader
) -> list[Record]:
    records = []
    response_bytes = 0
    for index, (entry, line) in enumerate(zip(entries, lines, strict=True)):
        try:
            call = read_call(entry)
            if call is None:
                continue
            request, response, recorded_at = call
            check_method(request.method)
        except (ValueError, msgspec.ValidationError, CassetteError) as error:
            cause = str(error).replace("`$.", "`")
            cure = "; put it in quotes" if _UNQUOTED.match(cause) else ""
            raise CassetteError(f"call {index}: {cause}{cure}", file, line) from None
        records.append(Record(request, response, recorded_at, file, index, line))
        # Each of many compressed bodies may be within the limit, and their sum past it.
        response_bytes += sum(map(len, response.chunks))
        if response_bytes > limits.DECOMPRESSED_BYTES:
            most = limits.DECOMPRESSED_BYTES // limits.MB
            raise CassetteError(f"its responses expand past the limit of {most} MB", file, line)
    return records
