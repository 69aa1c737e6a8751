"""Reads what `diff` compares, and tells snapshots, tapes, JSON Lines and other documents apart."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from cassette import limits
from cassette.compare.snapshots import is_item_list, is_session_list, is_snapshot, read_sections
from cassette.errors import CassetteError
from cassette.formats.text.documents import Document, decode_text, parse_document, parse_json_text
from cassette.http.messages import Record
from cassette.render.progress import track
from cassette.store.files import (
    DOCUMENT_SUFFIXES,
    STDIN,
    document_of,
    documents_in,
    read_bytes,
    read_document,
)
from cassette.values.differences import comparable
from cassette.values.json import UNPARSABLE, Json, parse_json
from cassette.values.nesting import check_json_nesting

if TYPE_CHECKING:
    from cassette.store.revisions import Revision

_LINES_SUFFIXES = (".jsonl", ".ndjson")


class DiffInput(Struct):
    """One file to compare. A tape has `records`, and anything else has a `value`."""

    file: str
    value: Json = None
    records: list[Record] | None = None
    blank: bool = False

    @property
    def is_recording(self) -> bool:
        """Whether this is a tape or a snapshot, and not just any document."""
        return self.records is not None or _holds_sessions(self.value)


def _holds_sessions(value: Json) -> bool:
    return is_snapshot(value) or is_item_list(value) or is_session_list(value)


def is_input_name(file: str) -> bool:
    return file.lower().endswith(DOCUMENT_SUFFIXES + _LINES_SUFFIXES)


def is_changed_input(revision: "Revision", name: str, file: str) -> bool:
    """Whether a changed file is read. A cassette in TOML is, so that the attempt names it."""
    if not name.lower().endswith(".toml"):
        return is_input_name(name)

    from cassette.formats.detect import is_toml_cassette

    return is_toml_cassette(read_bytes(file) if os.path.exists(file) else revision.read(name))


def inputs_in(folder: str) -> set[str]:
    """The files to compare in a folder, by their paths within it."""
    files = {os.path.relpath(file, folder) for file in documents_in(folder)}
    for suffix in _LINES_SUFFIXES:
        files.update(os.path.relpath(file, folder) for file in Path(folder).rglob(f"*{suffix}"))
    return files


def open_input(file: str, *, plain: bool) -> DiffInput:
    """Read a file. With `plain`, one that has a tape's keys but is no valid tape is data."""
    # A pipe can be read only once, and has no body files beside it.
    if file == STDIN or not os.path.isfile(file):
        data = read_bytes(file)
        return _from_bytes(data, file) or _from_document(parse_document(data, file), plain)
    # A tape is read twice, so that its bytes are not held while it is parsed.
    return _from_bytes(read_bytes(file), file) or _from_document(_read_announced(file), plain)


def _read_announced(file: str) -> Document:
    from cassette.cli.reading import reading

    with reading(file):
        return read_document(file)


def open_old_input(revision: "Revision", name: str, file: str, *, plain: bool) -> DiffInput:
    """Read the file `name` as it was at a revision. `file` is what messages call it."""
    try:
        data = revision.read(name)
    except CassetteError as error:
        raise CassetteError(error.cause, file) from None

    def read_beside(body_file: str) -> bytes:
        return revision.read(os.path.join(os.path.dirname(name), body_file))

    found = _from_bytes(data, file)
    return found or _from_document(replace(document_of(data, file), read_beside=read_beside), plain)


def is_archive(file: str) -> bool:
    """Whether a file is a HAR, which alone may keep its bodies in other files."""
    from cassette.formats.detect import format_of

    with suppress(CassetteError):
        return is_input_name(file) and format_of(read_document(file)) == "har"
    return False


def _from_bytes(data: bytes, file: str) -> DiffInput | None:
    """The input, if it is JSON Lines, strict JSON and no tape, or a long YAML tape."""
    if file.lower().endswith(_LINES_SUFFIXES):
        return DiffInput(file, _lines(data, file))
    check_json_nesting(data, file)
    try:
        is_object = data.startswith(b"{")
        value = read_sections(data, track) if is_object else parse_json(data)
    except UNPARSABLE:
        if _starts_as_lines(data):
            return DiffInput(file, _lines(data, file))
        return _as_long_tape(data, file)
    if _holds_sessions(value):
        return DiffInput(file, value)

    from cassette.formats.detect import format_of

    # What has a tape's keys and is refused gets its error from the tape's reader.
    with suppress(CassetteError):
        if format_of(Document(file, "", value)) is None:
            return DiffInput(file, value)
    return None


def _as_long_tape(data: bytes, file: str) -> DiffInput | None:
    if len(data) < limits.LONG_TAPE_BYTES:
        return None

    from cassette.formats.batches import read_in_batches

    tape = read_in_batches(data, file)
    if tape is None:
        return None
    return DiffInput(file, records=tape.records)


def _from_document(document: Document, plain: bool) -> DiffInput:
    from cassette.formats.detect import read_tape

    file = document.file
    try:
        tape = read_tape(document)
    except CassetteError:
        if not plain:
            raise
        tape = None
    if tape is None:
        return DiffInput(file, comparable(document.value))
    blank = document.value is None and not document.text.strip()
    return DiffInput(file, records=tape.records, blank=blank)


def _starts_as_lines(data: bytes) -> bool:
    """Whether the first line is a whole JSON object, and another one follows it."""
    end = data.find(b"}\n{") + 1 or data.find(b"}\r\n{") + 1
    if not end or data.find(b"\n", 0, end) >= 0:
        return False
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(data[:end]), dict)
    return False


def _lines(data: bytes, file: str) -> list[Json]:
    """JSON Lines as a list. Blank lines are passed over."""
    values = []
    for number, line in enumerate(decode_text(data, file).split("\n"), 1):
        if line.strip():
            values.append(comparable(parse_json_text(line, file, number)))
    return values
