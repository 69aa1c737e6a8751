"""Reads YAML text into a value, within bounds, or raises an error with the line and the cause.

ryaml reads nearly every file. PyYAML, which is several times slower, reads what ryaml refuses, and
measures text that may be too deep or too vast. `yaml_scalars` makes the two agree.
"""

import re
from collections.abc import Callable
from functools import partial

from cassette import limits
from cassette.errors import CassetteError
from cassette.formats.text.yaml_lists import BATCH_SIZE, batch_spans, first_item
from cassette.formats.text.yaml_scalars import load_with_pyyaml, load_with_ryaml
from cassette.values.json import Json
from cassette.values.nesting import TOO_DEEP, check_nesting

# Stands in for the key of the list that a batch goes on with.
_CONTINUED = "the list goes on"

_ANCHOR = re.compile(r"&(?<![\w&;\"']&)([\w-]+)", re.ASCII)
_ALIAS = re.compile(r"\*(?<![\w*\"']\*)([\w-]+)", re.ASCII)
# A merge key, or a tag that could stand for one.
_MERGE = re.compile(r'<<|%TAG|!(?:!(?!binary\s)|<|\s+")')
# The parser slows with every bracket that is open. Closing brackets are not counted against
# this, because only a parser can tell which of them are in quotes.
_UNCHECKED_BRACKETS = 10_000
# Long text counts as several values towards the limit on aliases.
_CHARACTERS_A_VALUE = 64
# Each costs a pass over the text, and no format has more at its top.
_MOST_CHECKED_KEYS = 8

# What editors and chat windows leave in a line, and the parser does not name.
_SLIPS = {
    r"\t": "this line is indented with a tab; use spaces",
    r"[ -]*(?:[\w-]+:)?\xa0": "this line has a no-break space; use a plain one",
    r"```": "a Markdown fence is left in this file; remove it",
}


def parse_yaml(text: str, file: str) -> Json:
    # Block text at the end would lose its own last newline with the file's.
    if not text.endswith("\n"):
        text += "\n"
    aliased = has_aliases(text)
    try:
        # An alias only shares a value, and can be measured afterwards. A merge copies it.
        if aliased and _MERGE.search(text):
            _check_bounds(text, file)
        value = load_in_batches(text, partial(_load, file=file))
        if aliased and _may_be_too_vast(value):
            _check_bounds(text, file)
    except (CassetteError, MemoryError):
        raise
    except Exception as error:  # a tagged value of the wrong shape raises a plain error
        raise _yaml_error(error, text, file) from None
    check_nesting(value, file)
    if isinstance(value, dict):
        _check_each_list_stands_once(text, value, file)
    return value


def _check_each_list_stands_once(text: str, top: dict[str, Json], file: str) -> None:
    """Both parsers let the last of two equal keys win, which would drop a joined file's calls."""
    lists = [key for key, value in top.items() if value is None or isinstance(value, list)]
    for key in lists[:_MOST_CHECKED_KEYS]:
        line_start = f"\n{key}:"
        first = 0 if text.startswith(f"{key}:") else text.find(line_start) + 1
        again = text.find(line_start, first)
        if again >= 0 and text[again + len(line_start)].isspace():
            cause = f"the key `{key}` is here a second time; to join tapes, use `cassette convert`"
            raise CassetteError(cause, file, text.count("\n", 0, again) + 2)


def _load(text: str, file: str) -> Json:
    import ryaml

    if text.count("[") + text.count("{") > _UNCHECKED_BRACKETS:
        _check_bounds(text, file)
    try:
        return load_with_ryaml(text)
    except (ryaml.ScannerError, ryaml.ParserError):
        raise
    except (ValueError, AttributeError, RecursionError):
        # An unknown tag, a marker in a tagged value, or too much depth.
        _check_bounds(text, file)
        return load_with_pyyaml(text)


# Batches


def load_in_batches(text: str, load: Callable[[str], Json]) -> Json:
    """What `load(text)` gives, with a long top-level list parsed a few items at a time.

    The parser builds a tree of its own before any value. For a whole tape, that takes ten times
    the file's size, and twice as long as in pieces that fit the processor's cache.
    """
    if len(text) <= 2 * BATCH_SIZE:
        return load(text)
    first = first_item(text[:BATCH_SIZE], r"\w+")
    if first is None:
        return load(text)
    try:
        value = _join_batches(text, f"\n{first['margin']}- ", load)
    except Exception:
        # A cut may have parted an alias from its anchor. A real error gets its true line below.
        value = None
    if value is None:
        return load(text)
    return value


def _join_batches(
    text: str, item_start: str, load: Callable[[str], Json]
) -> dict[str, Json] | None:
    """The top-level mapping, or None if the text cannot be cut before each `item_start`."""
    whole: dict[str, Json] = {}
    for start, end in batch_spans(text, item_start, 0, len(text)):
        piece = text[start:end]
        if start > 0:
            piece = f"{_CONTINUED}:\n{piece}"
        batch = load(piece)
        if not isinstance(batch, dict) or not batch or whole.keys() & batch.keys():
            return None
        if start > 0:
            last_key = next(reversed(whole))
            if not isinstance(whole[last_key], list):
                return None
            whole[last_key] += batch.pop(_CONTINUED)
        whole |= batch
    return whole


# Bounds


def has_aliases(text: str) -> bool:
    """Whether the text has an anchor and its alias, or something that looks like them."""
    if "&" not in text or "*" not in text:
        return False
    anchors = set(_ANCHOR.findall(text))
    return bool(anchors) and not anchors.isdisjoint(_ALIAS.findall(text))


def _may_be_too_vast(value: Json) -> bool:
    try:
        return _expanded_size(value, {}) > limits.ALIASED_VALUES
    except RecursionError:
        return True


def _expanded_size(value: Json, sizes: dict[int, int]) -> int:
    """The count of values with every alias written out. `sizes` holds the known ones by id."""
    if isinstance(value, (str, bytes)):
        return 1 + len(value) // _CHARACTERS_A_VALUE
    if not isinstance(value, (dict, list, tuple, set)):
        return 1
    if id(value) not in sizes:
        members = list(value)
        if isinstance(value, dict):
            members += value.values()
        sizes[id(value)] = 1 + sum([_expanded_size(member, sizes) for member in members])
    return sizes[id(value)]


def _check_bounds(text: str, file: str) -> None:
    """Refuse YAML that is endless, vast or too deep, at the line where that shows.

    It goes by the parser's events, so no value is built, and a merged alias is like any other.
    """
    import yaml

    # Each anchor's count of values; None while it is still being read.
    sizes: dict[str | None, int | None] = {}
    # Each open collection's anchor, and the count of values before it.
    unclosed: list[tuple[str | None, int]] = []
    values = 0
    repeated = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        cause = ""
        if isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // _CHARACTERS_A_VALUE
            sizes[event.anchor] = size
            values += size
        elif isinstance(event, yaml.CollectionStartEvent):
            sizes[event.anchor] = None
            unclosed.append((event.anchor, values))
            values += 1
            if len(unclosed) > limits.NESTING:
                cause = TOO_DEEP
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = unclosed.pop()
            sizes[anchor] = values - values_before
        elif isinstance(event, yaml.AliasEvent):
            aliased_size = sizes.get(event.anchor, 0)
            if aliased_size is None:
                cause = "a YAML alias refers to a value that contains it"
            else:
                values += aliased_size
                repeated += aliased_size
            if repeated > limits.ALIASED_VALUES:
                cause = f"YAML aliases expand to over {limits.ALIASED_VALUES:,} values"
        if cause:
            mark = event.start_mark
            raise CassetteError(cause, file, mark.line + 1 if mark else None)


# Errors


def _yaml_error(error: Exception, text: str, file: str) -> CassetteError:
    """Either parser's complaint as one for the user."""
    mark = getattr(error, "problem_mark", None)
    in_message = re.search(r"line (\d+) column \d+: (.*)", str(error))
    if mark:
        line = mark.line + 1
        problem = getattr(error, "problem", None) or ""
    elif in_message:
        line = int(in_message[1])
        problem = in_message[2]
    else:
        first_line = str(error).partition("\n")[0]
        return CassetteError(f"invalid YAML: {first_line}", file)
    if "nesting depth" in problem:
        return CassetteError(TOO_DEEP, file, line)
    # The parser often stumbles only on the line after the one at fault.
    lines = text.split("\n", line)
    first_suspect = max(line - 1, 1)
    for number, written in enumerate(lines[first_suspect - 1 : line], first_suspect):
        for pattern, slip in _SLIPS.items():
            if re.match(pattern, written):
                return CassetteError(f"invalid YAML: {slip}", file, number)
    return CassetteError(f"invalid YAML: {problem}", file, line)
