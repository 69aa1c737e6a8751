"""Writes what a store holds into a folder, a file a session, whole or not at all."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from cassette.errors import CassetteError
from cassette.parity.connections import calling, or_cannot_run
from cassette.parity.databases import MEMORY
from cassette.parity.plain import json_file
from cassette.parity.runs import Track
from cassette.parity.specs import Spec, framework_module
from cassette.store.files import reporting
from cassette.values.json import Json

_LONGEST_STEM = 100


class Stored(NamedTuple):
    """A session, a shared state, a thread or an item, with the names that identify it."""

    names: tuple[str, ...]
    content: Json


# Takes all that is stored of one kind, such as "session", with its number if that is known.
Sink = Callable[[str, Iterable[Stored], int | None], None]


class Written(NamedTuple):
    """How many files of each kind a folder got, and whether the store also has memory."""

    counts: dict[str, int]
    left_out_memory: bool


def snapshot_store(spec: Spec, apps: list[str], folder: str, track: Track) -> Written:
    if not spec.is_framework or spec.target == MEMORY:
        raise spec.error("a snapshot is of a framework's SQL or Redis store, so give its URL")
    existed = os.path.exists(folder)
    with reporting("write it", folder):
        os.makedirs(folder, 0o700, exist_ok=True)
        # A file left from an earlier snapshot would hide a session that is lost.
        if os.listdir(folder):
            raise CassetteError("it is not empty; remove it, or name a new folder", folder)
    try:
        return _read_into(folder, spec, apps, track)
    except BaseException:
        for file in Path(folder).glob("*.json"):
            file.unlink()
        if not existed:
            os.rmdir(folder)
        raise


def _read_into(folder: str, spec: Spec, apps: list[str], track: Track) -> Written:
    counts: dict[str, int] = {}
    apps_found = set()

    def sink(kind: str, everything: Iterable[Stored], total: int | None) -> None:
        for stored in track(everything, f"Reading {kind}s", total):
            file = os.path.join(folder, _file_name(stored.names))
            # Redis may list a key twice.
            if not os.path.exists(file):
                counts[kind] = counts.get(kind, 0) + 1
            with reporting("write it", file), open(file, "wb", opener=_private) as stream:
                stream.write(json_file(stored.content))
            if apps:
                apps_found.add(stored.names[0])

    with calling([spec], None) as caller, or_cannot_run(spec, caller, "cannot read it: "):
        read = framework_module(spec, __package__).read
        has_memory = caller.call(read, spec.target, apps, sink)
    # Two empty folders would match.
    for app in apps:
        if app not in apps_found:
            raise spec.error(f"it holds no session of the app `{app}`")
    if not counts:
        raise spec.error("it holds nothing of this framework's")
    return Written(counts, bool(has_memory))


def _private(file: str, flags: int) -> int:
    return os.open(file, flags, 0o600)


def _file_name(names: tuple[str, ...]) -> str:
    """The same name in each snapshot. Its hash tells apart the ids that its stem does not."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", "-".join(names)).strip("-")[:_LONGEST_STEM]
    return f"{stem or 'unnamed'}.{xxh3_64_hexdigest(ascii(names).encode())}.json"


def refuse_apps(apps: list[str]) -> None:
    if apps:
        raise CassetteError("this framework has no apps; leave out --app")


def sqlite_uri(file: str) -> str:
    """The URI that opens a SQLite file for reading only."""
    if not os.path.isfile(file):
        raise CassetteError(f"there is no file {file}")
    return f"{Path(file).absolute().as_uri()}?mode=ro"
