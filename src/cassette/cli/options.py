"""Arguments and options that several commands share, declared once."""

from typing import Annotated, Literal

from typer import Argument, Option

from cassette.render.output import warn
from cassette.store.sources import Sources, load_sources

EXIT_FOUND = 1

SourcePaths = Annotated[
    list[str],
    Argument(metavar="SOURCE...", help="Tapes, fixture files, or folders of them."),
]
Format = Annotated[
    Literal["table", "json"],
    Option("--format", help="Tables for people, or one JSON value a line."),
]
Ignore = Annotated[
    list[str] | None,
    Option("--ignore", metavar="PATH", help="Leave this path out of the comparison."),
]
Mask = Annotated[
    list[str] | None,
    Option(
        "--mask",
        metavar="NAME|REGEX",
        help="Disregard these parts of strings: uuid, date, timestamp, tool-call-id or a regex.",
    ),
]
Redact = Annotated[
    list[str] | None,
    Option("--redact", metavar="PATH", help="Also treat the value at this path as a secret."),
]
Keep = Annotated[
    list[str] | None,
    Option("--keep", metavar="NAME", help="This header, parameter or field holds no secret."),
]


def load(paths: list[str]) -> Sources:
    sources = load_sources(paths)
    for file in sources.passed_over:
        warn(f"{file}: passed over, as it is no tape or fixture file")
    return sources
