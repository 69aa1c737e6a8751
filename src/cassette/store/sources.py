"""Loads what the user names: tapes, fixture files, and folders of them."""

import os
from collections.abc import Iterable, Iterator

from msgspec import Struct

from cassette.core.errors import CassetteError
from cassette.core.tape import Record, Tape
from cassette.formats.detect import read_tape
from cassette.formats.documents import Document
from cassette.store.files import documents_in, read_document


class Sources(Struct):
    """`passed_over` lists the files of a folder that hold something else."""

    tapes: list[Tape] = []
    fixture_files: list[Document] = []
    passed_over: list[str] = []

    @property
    def files(self) -> list[str]:
        return [tape.file for tape in self.tapes] + [found.file for found in self.fixture_files]

    @property
    def records(self) -> list[Record]:
        return [record for tape in self.tapes for record in tape.records]


def source_files(paths: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each file in load order, and whether the user named it rather than its folder."""
    for path in paths:
        if os.path.isdir(path):
            yield from ((file, False) for file in documents_in(path))
        else:
            yield path, True


def load_source(file: str, named: bool = True) -> Tape | Document | None:
    """A tape, or a fixture file's document. Anything else is None, or an error if it was named."""
    document = read_document(file)
    if document.has("fixtures"):
        return document
    tape = read_tape(document)
    if tape is None and named:
        raise CassetteError(f"this is no tape or fixture file: {_what_it_has(document)}", file)
    return tape


def load_sources(paths: Iterable[str]) -> Sources:
    sources = Sources()
    for file, named in source_files(paths):
        source = load_source(file, named)
        if isinstance(source, Tape):
            sources.tapes.append(source)
        elif source is not None:
            sources.fixture_files.append(source)
        else:
            sources.passed_over.append(file)
    return sources


def _what_it_has(document: Document) -> str:
    if not isinstance(document.value, dict):
        return "it is not a mapping of keys"
    keys = ", ".join(str(key)[:30] for key in list(document.value)[:5]) or "none"
    return f"its keys are {keys}, where `cassette`, `interactions` or `fixtures` should be"
