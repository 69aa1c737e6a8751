"""Tells tape formats apart by their top-level keys."""

from cassette.core.tape import Tape
from cassette.formats import native, vcrpy
from cassette.formats.documents import Document


def read_tape(document: Document) -> Tape | None:
    """The tape that a document holds; None if it is something else."""
    if document.value is None:
        return Tape(document.file, native.NAME, [])
    if document.has("cassette"):
        return Tape(document.file, native.NAME, native.read(document))
    if document.has("interactions"):
        return Tape(document.file, "vcrpy", vcrpy.read(document))
    return None
