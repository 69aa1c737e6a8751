"""Loads what the user names: tapes, fixture files, and folders of them."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from cassette import limits
from cassette.errors import CassetteError
from cassette.formats.batches import lists_calls, read_in_batches
from cassette.formats.detect import OtherKindError, is_fixture_file, read_tape
from cassette.formats.text.documents import Document
from cassette.http.messages import Record, Tape
from cassette.store.files import document_of, documents_in, read_bytes, read_document

if TYPE_CHECKING:
    from cassette.store.tape_cache import CacheEntry

# Parsing costs by the line, and fewer take about as long as it does to open the cache.
_CACHED_LINES = 20_000


class Source(Struct):
    """One file that has been read. `tape` is None for a fixture file."""

    document: Document
    tape: Tape | None


class Sources(Struct):
    """The tapes and the fixture files of a run, each in load order."""

    tapes: list[Tape] = []
    fixture_files: list[Document] = []

    @property
    def files(self) -> list[str]:
        return [tape.file for tape in self.tapes] + [found.file for found in self.fixture_files]

    @property
    def records(self) -> list[Record]:
        return [record for tape in self.tapes for record in tape.records]


def source_files(paths: Iterable[str], copies: bool = False) -> Iterator[tuple[str, bool]]:
    """Each file in load order, and whether the user named it rather than its folder."""
    for path in paths:
        if os.path.isdir(path):
            for file in documents_in(path, copies):
                yield file, False
        else:
            yield path, True


def open_source(file: str, named: bool = True) -> Source | None:
    """Read a tape or a fixture file. Any other file is None, or an error if it was named."""
    return _source_of(read_document(file), named)


def open_for_calls(file: str, named: bool = True) -> Source | Tape | None:
    """As `open_source`, but a long tape comes without its document, in less time and memory."""
    data = read_bytes(file)
    if len(data) < limits.LONG_TAPE_BYTES or not lists_calls(data):
        return _source_of(document_of(data, file), named)
    entry = _cache_entry(file, data)
    cached = entry.load() if entry else None
    if cached:
        return cached
    tape = read_in_batches(data, file)
    if tape is None:
        return _source_of(document_of(data, file), named)
    # Saving needs the room.
    del data
    if entry:
        entry.save(tape)
    return tape


def _cache_entry(file: str, data: bytes) -> "CacheEntry | None":
    if data.count(b"\n") < _CACHED_LINES:
        return None

    from cassette.store.tape_cache import CacheEntry

    return CacheEntry(file, data)


def _source_of(document: Document, named: bool) -> Source | None:
    if is_fixture_file(document):
        return Source(document, None)
    tape = read_tape(document)
    if tape:
        return Source(document, tape)
    if named:
        cause = f"this is no tape or fixture file: {_what_it_has(document)}"
        raise CassetteError(cause, document.file)
    return None


def gather(opened: Iterable[Source | Tape]) -> Sources:
    """Sort sources by kind. A tape's document, several times its records' size, is let go."""
    sources = Sources()
    for source in opened:
        if isinstance(source, Tape):
            sources.tapes.append(source)
        elif source.tape is None:
            sources.fixture_files.append(source.document)
        else:
            sources.tapes.append(source.tape)
    return sources


def load_sources(paths: Iterable[str]) -> Sources:
    return gather(_opened(paths))


def _opened(paths: Iterable[str]) -> Iterator[Source | Tape]:
    for file, named in source_files(paths):
        try:
            source = open_for_calls(file, named)
        except OtherKindError:
            if named:
                raise
            continue
        if source:
            yield source


def _what_it_has(document: Document) -> str:
    if not isinstance(document.value, dict):
        return "it is not a mapping of keys"
    keys = ", ".join(str(key)[:30] for key in list(document.value)[:5]) or "none"
    return f"its keys are {keys}, where `cassette`, `interactions` or `fixtures` should be"
