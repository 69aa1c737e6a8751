"""Finds the items of a top-level block list in YAML's text, by their dashes and without parsing.

A line within quotes or brackets may look like an item or a key, so callers check what they get.
"""

import re
from collections.abc import Iterator
from typing import AnyStr

# In bytes or characters: about as much as the parser can hold in the processor's cache.
BATCH_SIZE = 32_000
TOP_LEVEL_LINE = re.compile(r"\n[^\s#-]")


def first_item(text: str, keys: str) -> re.Match[str] | None:
    """The first list under a key that fits the pattern `keys`.

    The match has its `key`, and the `margin` before its first dash.
    """
    key_line = rf"""^["']?(?P<key>{keys})["']? *:(?: +&\S+)?"""
    return re.search(rf"{key_line}(?:[ \t]*(?:#[^\r\n]*)?\r?\n)+(?P<margin> *)-\s", text, re.M)


def entry_offsets(text: str, key: str) -> list[int]:
    """Where the line of each item starts."""
    first = first_item(text, key)
    if first is None:
        return []
    offsets = []
    item_or_next_key = re.compile(rf"\n(?:({first['margin']}-\s)|\w)")
    for found in item_or_next_key.finditer(text, first.start("margin") - 1):
        if found[1] is None:
            break
        offsets.append(found.start() + 1)
    return offsets


def newline_of(text: str) -> str:
    """The line break that ends the first line, for new lines to end in."""
    return "\r\n" if text.endswith("\r", 0, text.find("\n")) else "\n"


def margin_at(text: str, start: int) -> str:
    """What stands before the dash of the item whose line has this `start`."""
    return text[start : text.index("-", start)]


def above_comments(text: str, start: int, margin: str) -> int:
    """Where the comments right above a line start. A `#` that is further in may be text."""
    while True:
        above = text.rfind("\n", 0, start - 1) + 1
        if not text[above : above + len(margin) + 1].lstrip(" ").startswith("#"):
            return start
        start = above


def closing_comments(item: str, margin: str) -> str:
    """The comments that end an item's lines. They are a heading or a footnote, and not its own."""
    comments = rf"(?:\n {{0,{len(margin)}}}#.*(?:\n[ \r]*(?=\n))*)+"
    for found in re.finditer(comments, item):
        if found.end() == len(item) - 1:
            return item[found.start() + 1 :]
    return ""


def batch_spans(
    text: AnyStr, item_start: AnyStr, start: int, stop: int
) -> Iterator[tuple[int, int]]:
    """Cuts a stretch into batches of whole items. `item_start` is a line break, margin and dash."""
    while start < stop:
        newline = text.find(item_start, start + BATCH_SIZE, stop)
        end = stop if newline < 0 else newline + 1
        yield start, end
        start = end
