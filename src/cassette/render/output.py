"""Where output goes: results to stdout, everything else to stderr.

Text from tapes and fixtures passes through `visible`, so that it can never act on a terminal.
"""

import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

import msgspec

from cassette.values.regexes import lazy_regex

if TYPE_CHECKING:
    from rich.console import Console

# Off a terminal, nothing is wrapped or cut.
_UNLIMITED_WIDTH = 1_000_000
_INVISIBLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\xa0\xad\u061c\u200b-\u200f\u2028-\u202f\u2060-\u2069\ufeff\ud800-\udfff]"
)
# With the spaces before it: a command in backticks, the flags that end an advice, or a word.
_WORD = lazy_regex(r" *(?:`[^`]*`\S*|(?<=add: ).+|--[a-z-]+ '[^']*'\S*|[^ ]+)")


def visible(text: str) -> str:
    """The text with control and invisible characters spelled out. Line feeds stay."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def print_json(values: Iterable[object]) -> None:
    """One JSON value a line."""
    encode = msgspec.json.Encoder().encode
    sys.stdout.flush()
    for value in values:
        sys.stdout.buffer.write(encode(value) + b"\n")
    sys.stdout.buffer.flush()


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    on_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        width=None if on_terminal else _UNLIMITED_WIDTH,
        markup=False,
        emoji=False,
        highlight=False,
    )


def say(message: str) -> None:
    """Write a line to stderr. If no one reads that any more, as after `| head`, the run goes on."""
    text = visible(message)
    try:
        if sys.stderr.isatty():
            text = wrapped(text, os.get_terminal_size(sys.stderr.fileno()).columns)
        print(text, file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def wrapped(text: str, width: int) -> str:
    """The text with its lines broken between words. What is there to be pasted stays whole."""
    lines = []
    for line in text.split("\n"):
        indent = line[: len(line) - len(line.lstrip(" "))]
        current = ""
        for word in _WORD.findall(line):
            if current and 0 < width < len(current) + len(word):
                lines.append(current)
                current = indent + word.lstrip(" ")
            else:
                current += word
        lines.append(current)
    return "\n".join(lines)


def discard(stream: TextIO) -> None:
    """Lead a broken stream nowhere. Python flushes it once more at exit, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(message: str) -> None:
    say(f"warning: {message}")


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun: "1 file", "1,200 files"."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"
