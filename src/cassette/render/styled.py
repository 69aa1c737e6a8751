"""Coloured lines and wrapped tables. Off a terminal they are plain, and rich is never loaded."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from cassette.render.columns import Column, print_columns
from cassette.render.output import console

if TYPE_CHECKING:
    from rich.text import Text

# Pieces of text, each with its rich style.
Styled = Sequence[tuple[str, str]]

_STEP_START = re.compile(r"(?=[.\[])")


def print_line(*pieces: tuple[str, str]) -> None:
    if sys.stdout.isatty():
        console().print(_text(pieces))
    else:
        print(_plain(pieces))


def print_table(columns: list[Column], rows: Iterable[Sequence[Styled]], *, wrap: bool) -> None:
    """Prints a table whose first column holds paths.

    With `wrap`, a terminal wraps long cells, at a millisecond a row.
    """
    if not (wrap and sys.stdout.isatty()):
        print_columns(columns, [list(map(_plain, row)) for row in rows])
        return

    from rich.box import SIMPLE_HEAD
    from rich.cells import cell_len
    from rich.table import Table

    rows = list(rows)
    terminal = console()
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        table.add_column(column.title, overflow="fold", no_wrap=column.least is None)
    paths = [_in_lines(row[0], terminal.width * 2 // 5) for row in rows]
    longest = max(cell_len(line) for path in paths for line in _plain(path).split("\n"))
    table.columns[0].width = min(max(longest, len(columns[0].title)), terminal.width * 3 // 5)
    for path, row in zip(paths, rows, strict=True):
        table.add_row(_text(path), *map(_text, row[1:]))
    terminal.print(table)


def _in_lines(path: Styled, width: int) -> Styled:
    """A path with line breaks between its steps, so that no line is wider than it has to be."""
    from rich.cells import cell_len

    pieces = []
    used = 0
    for text, style in path:
        for step in _STEP_START.split(text):
            if used and used + cell_len(step.partition("\n")[0]) > width:
                pieces.append(("\n", style))
                used = 0
            pieces.append((step, style))
            if "\n" in step:
                used = 0
            used += cell_len(step.rpartition("\n")[2])
    return pieces


def _plain(pieces: Styled) -> str:
    if len(pieces) == 1:
        return pieces[0][0]
    return "".join([text for text, _ in pieces])


def _text(pieces: Styled) -> "Text":
    from rich.text import Text

    return Text.assemble(*pieces)
