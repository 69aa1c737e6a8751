"""The way out for the plugin's text, which names tests and their files."""

import os
from collections.abc import Iterable

import pytest

from cassette.render.output import visible
from cassette.store.credentials import run_redactor
from cassette.store.tape_names import with_names_masked


def printable(text: str) -> str:
    return visible(with_names_masked(text, run_redactor(records=True)))


# pytest has exported the class only since 8.4, so annotations quote it.
def write_section(terminal: "pytest.TerminalReporter", title: str, lines: Iterable[str]) -> None:
    """A part of pytest's summary, with paths from where pytest was started."""
    here = os.path.join(terminal.config.invocation_params.dir, "")
    terminal.section(title)
    terminal.line(printable("\n".join(lines).replace(f" {here}", " ")))
