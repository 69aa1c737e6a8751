"""Holds input to the limit on nesting, so that code may recurse over any value that was read."""

import re
from gc import get_referents

from cassette import limits
from cassette.errors import CassetteError
from cassette.values.json import UNPARSABLE, Json, parse_leniently

TOO_DEEP = f"values are nested over {limits.NESTING} levels deep"

_JSON_START = re.compile(rb"\s*[\[{]")
_SQUARE = bytes.maketrans(b"{}", b"[]")
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def check_nesting(value: Json, file: str | None = None, line: int | None = None) -> None:
    """Refuse a value that is nested past the limit."""
    level = [value]
    for _ in range(limits.NESTING):
        # The members of every list and dict, at a twentieth of what a loop in Python takes.
        level = get_referents(*level)
        if not level:
            return
    if any(isinstance(member, dict | list | tuple) for member in level):
        raise CassetteError(TOO_DEEP, file, line)


def check_json_nesting(data: bytes, file: str | None = None) -> None:
    """Refuse bytes that hold JSON nested past the limit. Most are cleared without parsing."""
    if not (_JSON_START.match(data) and brackets_run_deeper(data, limits.NESTING)):
        return
    try:
        check_nesting(parse_leniently(data), file)
    except RecursionError:
        raise CassetteError(TOO_DEEP, file) from None
    except UNPARSABLE:
        return


def brackets_run_deeper(data: bytes, levels: int) -> bool:
    """Whether brackets nest deeper than `levels`. It is quick, and counts those in strings too."""
    brackets = data.translate(_SQUARE, _ALL_BUT_BRACKETS)
    while len(brackets) > levels >= 0:
        # Each round takes off the innermost level.
        outer = brackets.replace(b"[]", b"")
        if len(outer) == len(brackets) or brackets.find(b"[" * (levels + 1)) >= 0:
            break
        brackets = outer
        levels -= 1
    return brackets.count(b"[") > levels
