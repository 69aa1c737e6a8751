"""A man page for each command, from its options, and one for the tape format, from its types."""

import re
from collections.abc import Iterable, Iterator
from inspect import cleandoc
from typing import Any

from cassette import __version__
from cassette.cli.config import load_command
from cassette.cli.main import COMMANDS, EXIT_STATUSES, SUMMARY
from cassette.reference.schemas import tape_schema

Section = tuple[str, list[str]]

_SETTINGS = (
    "Defaults for any option, from the nearest such file at or above the working folder. "
    "A key at the top applies to every command that has the option, and a table such as "
    "[replay] to that command alone. A flag wins."
)
_TAPE_TITLES = {
    "StoredTape": "TAPE",
    "StoredCall": "CALL",
    "StoredRequest": "REQUEST",
    "StoredResponse": "RESPONSE",
    "Frame": "AWS EVENT",
}


def man_pages() -> Iterator[tuple[str, str]]:
    """Each page's file name and text."""
    commands = {name: load_command(name) for name in COMMANDS}
    yield _page("cassette", 1, SUMMARY, _overview(commands))
    for name, command in commands.items():
        yield _page(f"cassette-{name}", 1, _first_sentence(command), _command(name, command))
    yield _page("cassette-tape", 5, "The YAML file that cassette records to.", _tape())


def _overview(commands: dict[str, Any]) -> Iterator[Section]:
    yield "SYNOPSIS", _paragraphs("cassette COMMAND [OPTIONS] [ARGUMENTS]")
    yield "COMMANDS", _terms((f"cassette-{n}(1)", _first_sentence(c)) for n, c in commands.items())
    yield "FILES", _terms([("cassette.toml, or [tool.cassette] in pyproject.toml", _SETTINGS)])
    yield "EXIT STATUS", _paragraphs(EXIT_STATUSES)
    yield "SEE ALSO", _paragraphs("cassette-tape(5)")


def _command(name: str, command: Any) -> Iterator[Section]:
    usage = ["cassette", name, *command.collect_usage_pieces(None)]
    yield "SYNOPSIS", _paragraphs(" ".join(usage))
    yield "DESCRIPTION", _paragraphs(command.help)
    for heading, terms in command.terms_by_heading().items():
        yield heading.upper(), _terms(terms)
    yield "EXIT STATUS", _paragraphs(EXIT_STATUSES)
    yield "EXAMPLE", _paragraphs(command.epilog.removeprefix("Example: "))
    yield "SEE ALSO", _paragraphs("cassette(1), cassette-tape(5)")


def _tape() -> Iterator[Section]:
    types = tape_schema()["$defs"]
    for name, title in _TAPE_TITLES.items():
        shape = types[name]
        fields = (
            (key + " (required)" * (key in shape["required"]), field.get("description", "Below."))
            for key, field in shape["properties"].items()
        )
        yield title, [*_paragraphs(shape["description"]), *_terms(fields)]
    yield "SEE ALSO", _paragraphs("cassette(1), cassette-record(1), cassette-convert(1)")


def _first_sentence(command: Any) -> str:
    return " ".join(cleandoc(command.help).partition("\n\n")[0].split())


def _page(name: str, number: int, summary: str, sections: Iterable[Section]) -> tuple[str, str]:
    lines = [f'.TH {name.upper()} {number} "" "cassette {__version__}"', ".nh", ".ad l"]
    for title, body in [("NAME", [_roff(f"{name} - {summary.rstrip('.')}")]), *sections]:
        lines += [f".SH {title}", *body] if body else []
    return f"{name}.{number}", "\n".join(lines) + "\n"


def _paragraphs(text: str) -> list[str]:
    return "\n.PP\n".join(map(_roff, cleandoc(text).split("\n\n"))).split("\n")


def _terms(entries: Iterable[tuple[str, str]]) -> list[str]:
    return [f".TP\n\\fB{_roff(term)}\\fR\n{_roff(meaning)}" for term, meaning in entries]


def _roff(text: str) -> str:
    text = " ".join(text.split()).replace("\\", "\\e").replace("-", "\\-")
    text = re.sub(r"`([^`]+)`", r"\\fB\1\\fR", text)
    return f"\\&{text}" if text.startswith((".", "'")) else text
