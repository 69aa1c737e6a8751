"""The entry point: runs the command asked for, and turns errors into exit statuses."""

import gc
import io
import os
import sys
from collections.abc import Callable
from typing import Protocol, runtime_checkable

from cassette.cli import COMMANDS, EXIT_CANNOT_RUN
from cassette.errors import CassetteError
from cassette.render.output import discard, say


@runtime_checkable
class _UsageError(Protocol):
    """Typer's complaint about a command line. Its class has no lasting public name."""

    def format_message(self) -> str: ...


def main() -> None:
    exit_after(_run)


def exit_after(run: Callable[[list[str]], int]) -> None:
    """Give `run` this process's arguments, and end the process with its status or its error."""
    # Python has no stream where the shell has closed one, as with `2>&-`.
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w")))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(run(sys.argv[1:] or ["--help"]))
    except Exception as error:
        if os.environ.get("CASSETTE_TRACEBACK"):
            raise
        say(f"error: {_cause(error)}")
        sys.exit(EXIT_CANNOT_RUN)
    finally:
        _flush_quietly()
        # Python would otherwise walk all that was loaded, several times, as it exits.
        gc.freeze()


def _run(args: list[str]) -> int:
    """Run a command line, and import no command that it has no use for."""
    from cassette.cli.app import build_app, build_command_app

    first, *rest = args
    if first in COMMANDS:
        app = build_command_app(first)
        status = app(rest, prog_name=f"cassette {first}", standalone_mode=False)
    else:
        app = build_app(() if first == "--version" else COMMANDS)
        status = app(args, prog_name="cassette", standalone_mode=False)
    return int(status or 0)


def _cause(error: Exception) -> str:
    if isinstance(error, CassetteError):
        from cassette.store.credentials import run_redactor

        # A parser's complaint may quote the value that it stumbled on.
        return run_redactor().text(str(error))
    if isinstance(error, _UsageError):
        return _usage_message(error)
    if isinstance(error, RecursionError):
        return "the input is nested too deeply"
    if isinstance(error, MemoryError):
        return "out of memory; split the input"
    if isinstance(error, OSError) and error.strerror:
        subject = error.filename or "input or output failed"
        return f"{subject}: {error.strerror.lower()}"
    # Its own message could quote a secret.
    return f"internal fault ({type(error).__name__}); CASSETTE_TRACEBACK=1 shows where"


def _usage_message(error: _UsageError) -> str:
    message = error.format_message().replace("Value error, ", "")
    context = getattr(error, "ctx", None)
    command = context.command_path if context else "cassette"
    return f"{message}\nSee `{command} --help`."


def _flush_quietly() -> None:
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        discard(sys.stdout)
