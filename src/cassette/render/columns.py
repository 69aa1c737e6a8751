"""Tables of any length. rich's own Table measures and wraps each cell, which takes seconds."""

import sys
from collections.abc import Sequence

from msgspec import Struct

from cassette.render.output import console, visible

# A row of cells, or a heading for the rows below it.
Row = Sequence[str] | str

_GAP = "  "


class Column(Struct, frozen=True):
    """On a terminal, a column with `least` may be cut to that width, and one with 0 left out."""

    title: str
    numeric: bool = False
    least: int | None = None


def print_columns(columns: list[Column], rows: Sequence[Row]) -> None:
    """Columns that are empty throughout are left out."""
    rows = [_line(row) if isinstance(row, str) else list(map(_line, row)) for row in rows]
    cells = zip(*(row for row in rows if not isinstance(row, str)), strict=True)
    widths = [
        max(len(column.title), *map(_width, texts)) if any(texts) else 0
        for column, texts in zip(columns, cells, strict=False)
    ]
    terminal = console() if sys.stdout.isatty() else None
    if terminal:
        _fit(columns, widths, terminal.width)
    shown = [(number, width) for number, width in enumerate(widths) if width]
    last = columns[shown[-1][0]]
    if not last.numeric and not (terminal and last.least):
        # Nothing follows the last column, so one long cell need not widen every line.
        shown[-1] = (shown[-1][0], 0)

    def joined(row: Sequence[str]) -> str:
        return _GAP.join([_padded(row[n], w, columns[n].numeric) for n, w in shown]).rstrip()

    head = joined([column.title for column in columns])
    rule = min(_total(widths), terminal.width) if terminal else len(head)
    lines = [(head, "bold"), ("─" * rule, "dim")]
    lines += [(row, "bold cyan") if isinstance(row, str) else (joined(row), "") for row in rows]
    if terminal is None:
        sys.stdout.writelines([f"{text}\n" for text, _ in lines])
        return

    from rich.segment import Segment, Segments

    styled = [Segment(f"{text}\n", terminal.get_style(style or "none")) for text, style in lines]
    terminal.print(Segments(styled), crop=False, end="")


def _line(text: str) -> str:
    return text if text.isprintable() else visible(" ".join(text.split()))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)

    from rich.cells import cell_len

    return cell_len(text)


def _total(widths: list[int]) -> int:
    return sum(width + len(_GAP) for width in widths if width) - len(_GAP)


def _fit(columns: list[Column], widths: list[int], room: int) -> None:
    """Columns give way from the right."""
    for number in reversed(range(len(widths))):
        least, excess = columns[number].least, _total(widths) - room
        if least is not None and excess > 0:
            widths[number] = least and max(widths[number] - excess, min(least, widths[number]))
    # What a dropped column freed goes to the last.
    if columns[-1].least and widths[-1] == columns[-1].least:
        widths[-1] += max(room - _total(widths), 0)


def _padded(text: str, width: int, numeric: bool) -> str:
    if not width:
        return text
    if (spare := width - _width(text)) < 0:
        from rich.cells import set_cell_size

        return set_cell_size(text[:width], width - 1) + "…"
    return " " * spare + text if numeric else text + " " * spare
