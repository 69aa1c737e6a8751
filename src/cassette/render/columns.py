"""Tables of any length. rich's own Table measures and wraps each cell, which takes seconds."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from operator import itemgetter

from msgspec import Struct

from cassette.render.output import console, visible

# A row of cells, or a heading for the rows below it.
Row = Sequence[str] | str

_GAP = "  "


class Column(Struct, frozen=True):
    """A column of a table.

    `least` is the width to which a narrow terminal may cut it. With 0 it may be left out, and
    with None it is never cut.
    """

    title: str
    numeric: bool = False
    least: int | None = None


def print_columns(columns: list[Column], rows: Sequence[Row]) -> None:
    """Prints a table, without the columns that are empty throughout."""
    rows = [_single_line_row(row) for row in rows]
    widths = _widths(columns, rows)
    terminal = console() if sys.stdout.isatty() else None
    if terminal:
        _fit(columns, widths, terminal.width)
    shown = {number: width for number, width in enumerate(widths) if width}
    last = max(shown)
    last_may_be_cut = terminal is not None and bool(columns[last].least)
    if not columns[last].numeric and not last_may_be_cut:
        # Nothing follows the last column, so one long cell need not widen every line.
        shown[last] = 0
    numeric = [columns[number].numeric for number in shown]

    def joined(row: Sequence[str]) -> str:
        return _GAP.join(map(_padded, compress(row, widths), shown.values(), numeric)).rstrip()

    head = joined([column.title for column in columns])
    rule_width = len(head)
    if terminal:
        rule_width = min(_total(widths), terminal.width)
    lines = [(head, "bold"), ("─" * rule_width, "dim")]
    for row in rows:
        if isinstance(row, str):
            lines.append((row, "bold cyan"))
        else:
            lines.append((joined(row), ""))
    if terminal is None:
        sys.stdout.writelines(f"{text}\n" for text, _ in lines)
        return

    from rich.segment import Segment, Segments

    styled = [Segment(f"{text}\n", terminal.get_style(style or "none")) for text, style in lines]
    terminal.print(Segments(styled), crop=False, end="")


def _single_line_row(row: Row) -> Row:
    if isinstance(row, str):
        return _single_line(row)
    if "".join(row).isprintable():
        return row
    return [_single_line(cell) for cell in row]


def _single_line(text: str) -> str:
    if text.isprintable():
        return text
    return visible(" ".join(text.split()))


def _widths(columns: list[Column], rows: Sequence[Row]) -> list[int]:
    """The width that each column needs, or 0 for an empty one."""
    cell_rows = [row for row in rows if not isinstance(row, str)]
    widths = []
    for number, column in enumerate(columns):
        cells = set(map(itemgetter(number), cell_rows))
        if any(cells):
            widths.append(max(len(column.title), *map(_width, cells)))
        else:
            widths.append(0)
    return widths


def _width(text: str) -> int:
    if text.isascii():
        return len(text)

    from rich.cells import cell_len

    return cell_len(text)


def _total(widths: list[int]) -> int:
    return sum(width + len(_GAP) for width in widths if width) - len(_GAP)


def _fit(columns: list[Column], widths: list[int], room: int) -> None:
    """Narrows `widths` in place to fit the room. Columns give way from the right."""
    for number in reversed(range(len(widths))):
        least = columns[number].least
        excess = _total(widths) - room
        if least is None or excess <= 0:
            continue
        if least == 0:
            widths[number] = 0
        elif widths[number] > least:
            widths[number] = max(widths[number] - excess, least)
    # What a dropped column freed goes to the last.
    if columns[-1].least and widths[-1] == columns[-1].least:
        widths[-1] += max(room - _total(widths), 0)


@lru_cache(maxsize=256)
def _padded(text: str, width: int, numeric: bool) -> str:
    """The text padded or cut to the width. A width of 0 leaves it as it is."""
    if not width:
        return text
    spare = width - _width(text)
    if spare < 0:
        from rich.cells import set_cell_size

        return set_cell_size(text[:width], width - 1) + "…"
    if numeric:
        return " " * spare + text
    return text + " " * spare
