"""The edits of `lint --diff`, as a unified diff. difflib's takes quadratic time on many edits."""

import sys
from collections.abc import Iterator
from itertools import accumulate

from cassette.render.output import console, visible
from cassette.values.alignment import in_common_order

_CONTEXT = 3
_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def print_patch(file: str, old: str, new: str) -> None:
    """Control characters are spelled out only on a terminal."""
    on_terminal = sys.stdout.isatty()
    for line in _patch(file, _lines_of(old), _lines_of(new)):
        if not line.endswith("\n"):
            line += "\n\\ No newline at end of file\n"
        if on_terminal:
            shown = visible(line.replace("\r\n", "\n").expandtabs())
            console().out(shown, style=_STYLES.get(line[0]), end="")
        else:
            sys.stdout.write(line)


def _patch(file: str, old: list[str], new: list[str]) -> Iterator[str]:
    lines = list(_marked(old, new))
    old_numbers = list(accumulate((line[0] != "+" for line in lines), initial=1))
    new_numbers = list(accumulate((line[0] != "-" for line in lines), initial=1))
    # `patch` ends a name at its first space, unless a tab ends it.
    name = f"{file}\t" if " " in file else file
    yield f"--- {name}\n"
    yield f"+++ {name}\n"
    for start, end in _hunks(lines):
        old_span = f"{old_numbers[start]},{old_numbers[end] - old_numbers[start]}"
        new_span = f"{new_numbers[start]},{new_numbers[end] - new_numbers[start]}"
        yield f"@@ -{old_span} +{new_span} @@\n"
        yield from lines[start:end]


def _marked(old: list[str], new: list[str]) -> Iterator[str]:
    """Every line of both texts, marked as removed, added or kept."""
    old_done = new_done = 0
    for old_kept, new_kept in [*in_common_order(old, new), (len(old), len(new))]:
        yield from (f"-{line}" for line in old[old_done:old_kept])
        yield from (f"+{line}" for line in new[new_done:new_kept])
        if old_kept < len(old):
            yield f" {old[old_kept]}"
        old_done, new_done = old_kept + 1, new_kept + 1


def _hunks(lines: list[str]) -> list[tuple[int, int]]:
    """Where each run of changed lines starts and ends, with its context."""
    hunks: list[tuple[int, int]] = []
    for position, line in enumerate(lines):
        if line[0] == " ":
            continue
        start = max(position - _CONTEXT, 0)
        if hunks and start <= hunks[-1][1]:
            start, _ = hunks.pop()
        hunks.append((start, min(position + 1 + _CONTEXT, len(lines))))
    return hunks


def _lines_of(text: str) -> list[str]:
    """The lines with their endings. `splitlines` would also split at a U+2028 in a string."""
    *whole, last = text.split("\n")
    lines = [f"{line}\n" for line in whole]
    if last:
        lines.append(last)
    return lines
