"""Sources one file at a time, for the commands that need a tape's document as well."""

import json
import os

from msgspec import Struct

from cassette.core.compression import compress
from cassette.core.errors import CassetteError
from cassette.core.tape import Tape
from cassette.formats.detect import read_tape
from cassette.formats.documents import Document
from cassette.formats.packing import uncompressed
from cassette.store.files import read_bytes, read_document, write_atomically
from cassette.store.locks import locked


class Opened(Struct):
    """`tape` is None for a fixture file."""

    document: Document
    tape: Tape | None


def open_source(file: str, named: bool) -> Opened | None:
    """None for a file of another kind that was met in a folder."""
    document = read_document(file)
    if document.has("fixtures"):
        return Opened(document, None)
    if tape := read_tape(document):
        return Opened(document, tape)
    if named:
        raise CassetteError("this is no tape or fixture file in a format that cassette reads", file)
    return None


def rewrite(document: Document, text: str, body_files: dict[str, bytes]) -> None:
    """Replace a file's text, keeping its compression, its encoding and its byte-order mark."""
    with locked(document.file):
        stored = read_bytes(document.file)
        compression, data = uncompressed(stored, "")
        encoding = json.detect_encoding(data)
        if data.decode(encoding) != document.text:
            cause = "it has just changed, or ends in half a call; `cassette convert` saves the rest"
            raise CassetteError(cause, document.file)
        for name, body in body_files.items():
            write_atomically(os.path.join(os.path.dirname(document.file), name), body)
        write_atomically(document.file, compress(text.encode(encoding), compression))
