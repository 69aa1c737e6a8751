"""Reads a tape's list of calls one entry at a time, so that each record and error has a line."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import msgspec

from cassette import limits
from cassette.errors import CassetteError
from cassette.formats.packing import value_at
from cassette.formats.text.documents import Document, looks_like_json
from cassette.formats.text.json_positions import item_offsets
from cassette.formats.text.yaml_lists import TOP_LEVEL_LINE, entry_offsets, margin_at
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
        _check_no_dash_is_missing(document, offsets)
    if len(offsets) != len(entries):
        return entries, [None] * len(entries)
    return entries, lines_at(document.text, offsets)


def _check_no_dash_is_missing(document: Document, offsets: Sequence[int]) -> None:
    """The last of two equal keys wins, so a call without its dash would replace the one above."""
    text = document.text
    if not offsets:
        return
    margin = margin_at(text, offsets[0])
    next_key = TOP_LEVEL_LINE.search(text, offsets[-1])
    end = next_key.start() if next_key else len(text)
    for key in ("request", "response"):
        line_start = f"\n{margin}  {key}:"
        for start, stop in pairwise([*offsets, end]):
            allowed = 0 if text.startswith(f"{margin}- {key}:", start) else 1
            if text.count(line_start, start, stop) > allowed:
                line = text.count("\n", 0, text.rfind(line_start, start, stop)) + 2
                cause = f"this call has a second `{key}`; begin a new call with `- `"
                raise CassetteError(cause, document.file, line)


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
