"""The entry point: loads only the command asked for, and turns errors into exit statuses."""

import gc
import io
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from cassette import __version__
from cassette.core.errors import CassetteError
from cassette.render.output import say

# Each is a module of this package with a function `command`, whose docstring is its help, and
# an `EXAMPLE` that ends the help.
COMMANDS = ("record", "replay", "diagnose", "lint", "diff", "parity", "show", "convert", "scrub")

EXIT_CANNOT_RUN = 2


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cassette {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Record, replay and diagnose the HTTP traffic of LLM agents.

    Exit status: 0 is fine; 1 is a miss, a finding or a difference; 2 is could not run.
    """


def build_app(names: Iterable[str] = COMMANDS, *, completion: bool = True) -> typer.Typer:
    from cassette.cli.config import ConfiguredCommand

    app = typer.Typer(
        name="cassette",
        no_args_is_help=True,
        add_completion=completion,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        epilog="Example: cassette record tape.yaml -- pytest",
    )
    app.callback()(_root)
    for name in names:
        module = import_module(f"cassette.cli.{name}")
        app.command(name, cls=ConfiguredCommand, epilog=f"Example: {module.EXAMPLE}")(
            module.command
        )
    return app


def main() -> None:
    # Loading makes millions of objects, and next to no garbage.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    asked = sys.argv[1] if len(sys.argv) > 1 else ""
    try:
        app = build_app([asked], completion=False) if asked in COMMANDS else build_app()
        app(prog_name="cassette")
    except CassetteError as error:
        say(f"error: {error}")
        sys.exit(EXIT_CANNOT_RUN)
    except RecursionError:
        say("error: the input is nested too deeply")
        sys.exit(EXIT_CANNOT_RUN)
    finally:
        _flush_quietly()


def _flush_quietly() -> None:
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
