"""Where each test's tape is."""

import os
from pathlib import Path

import pytest

from cassette.errors import CassetteError
from cassette.formats.detect import is_fixture_file
from cassette.pytest_plugin import tape_folder
from cassette.store.files import read_document
from cassette.store.tape_names import cassette_stem, is_converted, name_in

_OWN_TAPE = pytest.StashKey[Path]()


def class_names(item: pytest.Item) -> list[str]:
    return [node.name for node in item.listchain() if isinstance(node, pytest.Class)]


def own_tape(item: pytest.Item) -> Path:
    if _OWN_TAPE not in item.stash:
        folder = tape_folder(item.path)
        item.stash[_OWN_TAPE] = folder / name_in(folder, ".".join([*class_names(item), item.name]))
    return item.stash[_OWN_TAPE]


def named_tape(item: pytest.Item) -> Path | None:
    """The tape that the test may share with others.

    That is the one that the nearest marker names, beside the test's file, or a converted one.
    """
    for marker in item.iter_markers("cassette"):
        names = list(marker.args)
        if marker.kwargs.get("tape"):
            names.append(marker.kwargs["tape"])
        if len(names) > 1 or not all(isinstance(name, str | Path) for name in names):
            raise CassetteError("the cassette marker takes one tape's path, then keyword options")
        if names:
            return item.path.parent / Path(names[0])
    if item.config.option.cassette_record_all:
        return None
    return converted_tape(item)


def converted_tape(item: pytest.Item) -> Path | None:
    """The tape from a cassette whose name lost part of the test's id, until it has its own."""
    own = own_tape(item)
    if own.exists():
        return None
    converted = own.with_name(name_in(own.parent, cassette_stem(class_names(item), item.name)))
    return converted if is_converted(converted) else None


def can_record_to(source: Path) -> bool:
    """Whether a named source is a tape. Fixtures and folders are only ever served."""
    if not source.exists():
        return True
    if not source.is_file():
        return False
    return not is_fixture_file(read_document(str(source)))


def tape_of(item: pytest.Item) -> str:
    return os.path.abspath(named_tape(item) or own_tape(item))
