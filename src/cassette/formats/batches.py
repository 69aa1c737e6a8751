"""Reads a long YAML tape a few calls at a time, so that its text and its tree are never whole.

Together they take five times the file's size, and more once the text has an emoji. Each batch is
the file itself with fewer calls, and is read as any file is.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from cassette import limits
from cassette.errors import CassetteError
from cassette.formats.detect import is_fixture_file, read_tape
from cassette.formats.text.documents import parse_document
from cassette.formats.text.yaml_lists import BATCH_SIZE, TOP_LEVEL_LINE, batch_spans, first_item
from cassette.formats.text.yaml_reader import has_aliases
from cassette.http.messages import Record, Tape

_TOP_LEVEL_LINE = re.compile(TOP_LEVEL_LINE.pattern.encode())


class _NotSeparable(Exception):
    """The calls might mean something else apart than they do together."""


def lists_calls(data: bytes) -> bool:
    """Whether a file begins as one that can be read in batches does."""
    return _first_call(data) is not None


def read_in_batches(data: bytes, file: str) -> Tape | None:
    """The tape that `read_tape` would give, or None if the file has to be read whole.

    A file with an error gives None, since only the whole of it tells the true line and cause.
    """
    first_call = _first_call(data)
    if first_call is None:
        return None
    try:
        return _joined(_batches(data, file, first_call))
    except (_NotSeparable, CassetteError):
        return None


def _first_call(data: bytes) -> re.Match[str] | None:
    # In Latin-1, a character's offset is its byte's.
    opening = data[:BATCH_SIZE].decode("latin-1")
    return first_item(opening, "calls|interactions|http_interactions")


def _batches(data: bytes, file: str, first_call: re.Match[str]) -> Iterator[tuple[Tape, int]]:
    """Each batch's tape, and how many lines of earlier calls it lacks."""
    key = first_call["key"]
    call_start = f"\n{first_call['margin']}- ".encode()
    calls_start = first_call.start("margin")
    next_key = _TOP_LEVEL_LINE.search(data, calls_start)
    calls_end = next_key.start() + 1 if next_key else len(data)
    if len(data) - calls_end > BATCH_SIZE:
        raise _NotSeparable
    head = data[:calls_start]
    tail = data[calls_end:]
    # Calls under another key would come again with every batch.
    if _read(head + tail, file, key).records:
        raise _NotSeparable
    lines_before = 0
    for start, end in batch_spans(data, call_start, calls_start, calls_end):
        tape = _read(head + data[start:end] + tail, file, key)
        if not tape.records:
            raise _NotSeparable
        yield tape, lines_before
        lines_before += data.count(b"\n", start, end)


def _read(batch: bytes, file: str, key: str) -> Tape:
    document = parse_document(batch, file)
    # An anchor may be set anew in any call, and the limit on aliases is one for the whole file.
    if not document.has(key) or is_fixture_file(document) or has_aliases(document.text):
        raise _NotSeparable
    tape = read_tape(document)
    # An entry that is no call may continue one in another batch.
    if tape is None or len(tape.records) != len(document.value[key] or ()):
        raise _NotSeparable
    return tape


def _joined(batches: Iterator[tuple[Tape, int]]) -> Tape:
    records: list[Record] = []
    formats = set()
    response_bytes = 0
    for tape, lines_before in batches:
        formats.add(tape.format)
        for record in tape.records:
            if record.line is None:
                raise _NotSeparable
            records.append(replace(record, index=len(records), line=lines_before + record.line))
            response_bytes += sum(map(len, record.response.chunks))
        if len(formats) > 1 or response_bytes > limits.DECOMPRESSED_BYTES:
            raise _NotSeparable
    return replace(tape, records=records)
