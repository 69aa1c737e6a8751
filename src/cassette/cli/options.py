"""Arguments and options that several commands share, declared once."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Option

from cassette.matching.policies import Policy
from cassette.store.settings import find_settings

if TYPE_CHECKING:
    from cassette.session.options import SessionOptions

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
        help="Disregard these parts of strings: uuid, date, timestamp, tool-call-id, tmpdir or a "
        "regex.",
    ),
]
Unordered = Annotated[
    list[str] | None,
    Option(
        "--unordered", metavar="PATH", help="The order of the list at this path does not count."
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
MatchPolicy = Annotated[
    Policy, Option("--policy", help="What has to agree for a recording to match.")
]
Key = Annotated[
    list[str] | None,
    Option("--key", metavar="PATH", help="Also compare this header, or under subset this path."),
]
StrictTurnIndex = Annotated[
    bool,
    Option(
        "--strict-turn-index/--no-strict-turn-index",
        help="Serve a fixture only at its turnIndex. AIMOCK_STRICT_TURN_INDEX=1 does the same.",
    ),
]
FullReading = Annotated[
    bool,
    Option(
        "--full-reading",
        help="If no fixture matches, also read what aimock skips, such as the developer role.",
    ),
]
NoRepeat = Annotated[
    bool, Option("--no-repeat", help="Refuse a request once all its recordings have been played.")
]
UpstreamSpecs = Annotated[
    list[str] | None,
    Option(
        "--upstream",
        metavar="[NAME=]URL",
        help="The real server behind a provider's name or /~NAME/, or else behind any other path.",
    ),
]


def session_options(context: Context, *commands: str) -> "SessionOptions":
    """The options for a command's session, resolved as the API's are: the flags come last.

    The settings for each of `commands` apply, in that order.
    """
    from cassette.session.options import OPTION_TYPES, from_settings, resolve_options

    flags = {}
    for name, value in context.params.items():
        source = context.get_parameter_source(name)
        if name in OPTION_TYPES and source is not None and source.name == "COMMANDLINE":
            flags[name] = value
    settings = find_settings()
    first, *others = commands
    later = [from_settings(settings, command) for command in others if settings]
    return resolve_options(settings, first, *later, flags)
