"""A man page for each command, from its options, and one for the tape format, from its types."""

import re
from collections.abc import Iterable, Iterator
from inspect import cleandoc
from typing import Any

from cassette import __version__
from cassette.cli.config import WRAPPING, load_command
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
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    options = [p for p in command.params if p.param_type_name == "option" and not p.hidden]
    usage = ["cassette", name, "[OPTIONS]", *map(_value_name, arguments)]
    yield "SYNOPSIS", _paragraphs(" ".join(usage + ["[-- COMMAND...]"] * (name in WRAPPING)))
    yield "DESCRIPTION", _paragraphs(command.help)
    yield (
        "ARGUMENTS",
        _terms((_value_name(argument), argument.help or "") for argument in arguments),
    )
    yield "OPTIONS", _terms(map(_option, options))
    yield "EXIT STATUS", _paragraphs(EXIT_STATUSES)
    yield "EXAMPLE", _paragraphs(command.epilog.removeprefix("Example: "))
    yield "SEE ALSO", _paragraphs("cassette(1), cassette-tape(5)")


def _value_name(parameter: Any) -> str:
    choices = parameter.type_descriptor.choices
    return str(parameter.metavar or ("|".join(choices) if choices else parameter.name.upper()))


def _option(option: Any) -> tuple[str, str]:
    flags = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    notes = [option.help or ""]
    if option.multiple:
        notes.append("May be repeated.")
    if option.default:
        notes.append(f"Default: {option.default}.")
    if option.envvar:
        notes.append(f"Also read from {option.envvar}.")
    return flags if option.is_flag else f"{flags} {_value_name(option)}", " ".join(notes)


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
