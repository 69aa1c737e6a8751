"""A `diff` report as tables: one for each session or file."""

import re
import sys
from collections.abc import Iterator
from itertools import groupby

from cassette.render.columns import Column, print_columns
from cassette.render.diff_text import change, details, heading, legible, remarks, verdict
from cassette.render.output import console
from cassette.snapshots.report import Difference, Report

# rich wraps and colours cells, but takes about a millisecond over each.
_MOST_WRAPPED = 300
_SIGNS = {"old": "- ", "new": "+ ", "words": "", "note": ""}
_STYLES = {"old": "red", "new": "green", "words": "", "note": "dim"}
_COLUMNS = [Column("Path", least=24), Column("Change"), Column("Values", least=24)]
_MARKED = {re.compile(r"\[-.*?-\]"): "red", re.compile(r"\{\+.*?\+\}"): "green"}


def print_report(report: Report) -> None:
    on_terminal = sys.stdout.isatty()
    for _, group in groupby(report.diffs, lambda difference: difference.file):
        differences = list(group)
        print(heading(differences[0]))
        if on_terminal and len(report.diffs) <= _MOST_WRAPPED:
            _print_wrapped(differences)
        else:
            print_columns(_COLUMNS, list(_rows(differences, whole=not on_terminal)))
        print()
    said = [f"{label}: {sentence}" for label, sentence in remarks(report)]
    if on_terminal:
        terminal = console()
        for line in said:
            terminal.print(line, style="yellow")
        terminal.print(verdict(report), style="green" if report.status == "match" else "red")
    else:
        print(*said, verdict(report), sep="\n")


def _rows(differences: list[Difference], *, whole: bool) -> Iterator[list[str]]:
    for difference in differences:
        lead = [legible(difference.field_path), change(difference)]
        for role, text in details(difference, whole=whole):
            yield [*lead, _SIGNS[role] + text]
            lead = ["", ""]


def _print_wrapped(differences: list[Difference]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Table
    from rich.text import Text

    terminal = console()
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Path", overflow="fold", max_width=terminal.width * 2 // 5)
    table.add_column("Change", no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column("Values", overflow="fold")
    for difference in differences:
        lead = [
            Text(legible(difference.field_path), "bold"),
            Text(change(difference), "" if difference.allowed else "yellow"),
        ]
        for role, text in details(difference, whole=False):
            value = Text(text, _STYLES[role])
            for pattern, style in _MARKED.items() if role == "words" else ():
                value.highlight_regex(pattern, style)
            sign = Text(_SIGNS[role].strip(), _STYLES[role])
            table.add_row(*lead, sign, value, style="dim" if difference.allowed else None)
            lead = [Text(), Text()]
    terminal.print(table)
