"""Walks the sources of `show`, `convert` and `scrub`."""

from collections.abc import Iterator

from cassette.core.errors import CassetteError
from cassette.render.output import warn
from cassette.render.progress import track
from cassette.store.opened import Opened, open_source


def opened(
    files: list[tuple[str, bool]], description: str, errors: list[CassetteError] | None = None
) -> Iterator[Opened]:
    """Each tape and fixture file. Given `errors`, a broken file goes there and stops nothing."""
    found = False
    for file, named in track(files, description, len(files)):
        try:
            source = open_source(file, named)
        except CassetteError as error:
            if errors is None:
                raise
            errors.append(error)
            continue
        if source is None:
            warn(f"{file}: passed over, as it is no tape or fixture file")
        else:
            found = True
            yield source
    if not found and not errors:
        raise CassetteError("found no tape or fixture file there")
