"""Reads a command's sources, and tells the user what it passes over and what takes long."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from cassette import limits
from cassette.errors import CassetteError
from cassette.formats.detect import OtherKindError
from cassette.render.output import say, warn
from cassette.render.progress import busy, track
from cassette.store.files import partial_of
from cassette.store.sources import (
    Source,
    Sources,
    gather,
    open_for_calls,
    open_source,
    source_files,
)

# About as much YAML as is read in a second.
_SLOW_BYTES = 20 * limits.MB

# A file, and whether the user named it rather than its folder.
Files = Iterable[tuple[str, bool]]
_Opened = TypeVar("_Opened")


def each_source(files: Files, errors: list[CassetteError] | None = None) -> Iterator[Source]:
    """Each tape and fixture file. Given `errors`, a broken file goes there and stops nothing.

    Without it the result must be whole: every broken file is named, and then the command stops.
    """
    return _each(open_source, files, errors)


def _each(
    open_file: Callable[[str, bool], _Opened | None],
    files: Files,
    errors: list[CassetteError] | None = None,
) -> Iterator[_Opened]:
    files = list(files)
    broken = [] if errors is None else errors
    for file, named in track(files, "Reading", len(files)):
        try:
            with reading(file):
                source = open_file(file, named)
        except CassetteError as error:
            if isinstance(error, OtherKindError) and errors is None and not named:
                warn(f"{file}: passed over, as {error.cause}")
            else:
                broken.append(CassetteError(error.cause, error.file or file, error.line))
            continue
        if source is None:
            warn(f"{file}: passed over, as it is no tape or fixture file")
        else:
            yield source
    if errors is None:
        fail_on(broken)


def fail_on(errors: list[CassetteError]) -> None:
    """Ends the command with all of these errors, if there are any."""
    if errors:
        from cassette.store.credentials import run_redactor

        # A parser's complaint may quote the value that it stumbled on.
        redactor = run_redactor()
        for error in errors[:-1]:
            say(f"error: {redactor.text(str(error))}")
        raise errors[-1]


def some_sources(files: Files, errors: list[CassetteError] | None = None) -> Iterator[Source]:
    """As `each_source`, for a command that has nothing to do without one."""
    source = None
    for source in each_source(files, errors):
        yield source
    if source is None and not errors:
        raise CassetteError("found no tape or fixture file there")


def load(paths: list[str]) -> Sources:
    sources = gather(_each(open_for_calls, source_files(paths)))
    for tape in sources.tapes:
        partial = partial_of(tape.file)
        if os.path.exists(partial):
            warn(f"{partial} holds the calls of a recording that did not finish")
    return sources


def reading(file: str) -> AbstractContextManager[object]:
    """Announces a large file while it is read, since a parser tells nothing of its progress."""
    large = os.path.isfile(file) and os.path.getsize(file) > _SLOW_BYTES
    if large:
        return busy(f"Reading {file}")
    return nullcontext()
