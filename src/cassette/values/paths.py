"""The one path syntax: `body.messages[0].content`, `state["a.b"]`, `tools[*].name`, `..id`."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from cassette.errors import CassetteError
from cassette.values.json import Json, canonical_bytes, embedded_json

Path = tuple[str | int, ...]
# None stands for a wildcard: any one key or position.
Pattern = tuple[str | int | None, ...]
# The step `..`: any number of levels, none included. No position is negative.
ANY_DEPTH = -1

# What an `edit` returns to take a value out.
REMOVE = object()

_BARE_KEY = re.compile(r"[\w:]+")
# People type header names bare, so reading is more generous than writing.
_STEP = re.compile(
    r"""(?P<any_depth>\.\.(?=\[)|\.(?=\.[^.]))
      | \.(?P<key>[^.\[\]"'*\s]+)
      | (?P<wildcard>\.\*|\[\*\])
      | \[(?P<position>[0-9]{1,18})\]
      | \[(?P<quoted>"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")\]
      | \['(?P<single_quoted>[^']*)'\]""",
    re.VERBOSE,
)


def format_path(path: Pattern) -> str:
    text = ""
    for step in path:
        written = _format_step(step)
        if not text or text.endswith(".."):
            written = written if step == ANY_DEPTH else written.removeprefix(".")
        text += written
    return text


def _format_step(step: str | int | None) -> str:
    if isinstance(step, str):
        return _format_key(step)
    if step is None:
        return "[*]"
    if step == ANY_DEPTH:
        return ".."
    return f"[{step}]"


@lru_cache(maxsize=1024)
def _format_key(key: str) -> str:
    if _BARE_KEY.fullmatch(key):
        return f".{key}"
    return f"[{json.dumps(key, ensure_ascii=False)}]"


def parse_path(text: str) -> Pattern:
    """The steps of a path as a user types it, with or without a leading `$`."""
    if text.startswith(("$.", "$[")):
        rest = text.removeprefix("$")
    elif text.startswith(("[", "..")):
        rest = text
    else:
        rest = "." + text
    steps: list[str | int | None] = []
    at = 0
    while at < len(rest):
        step = _STEP.match(rest, at)
        if step is None:
            raise CassetteError(
                f"cannot read the path {text!r} at {rest[at:]!r}; "
                'write it like body.messages[0].content, state["a.b"], tools[*].name or ..id'
            )
        if step["any_depth"]:
            steps.append(ANY_DEPTH)
        elif step["position"]:
            steps.append(int(step["position"]))
        elif step["quoted"]:
            steps.append(json.loads(step["quoted"]))
        else:
            steps.append(step["key"] or step["single_quoted"])
        at = step.end()
    return tuple(steps)


def covers(pattern: Pattern, path: Path) -> bool:
    """Whether `path` is at or below a place that `pattern` names."""
    return bool(_depths_reached(pattern, path))


def names(pattern: Pattern, path: Path) -> bool:
    """Whether `path` is a place that `pattern` names, and not merely below one."""
    return len(path) in _depths_reached(pattern, path)


def _depths_reached(pattern: Pattern, path: Path) -> Sequence[int]:
    """The length of each start of `path` that `pattern` names, in rising order."""
    depths: Sequence[int] = [0]
    for wanted in pattern:
        if wanted == ANY_DEPTH:
            depths = range(depths[0], len(path) + 1)
        else:
            depths = [n + 1 for n in depths if n < len(path) and wanted in (None, path[n])]
        if not depths:
            break
    return depths


def find(
    value: Json, pattern: Pattern, at: Path = (), *, open_strings: bool = True
) -> Iterator[tuple[Path, Json]]:
    """Each value that `pattern` names. `open_strings` looks inside JSON held in strings too."""
    if not pattern:
        yield at, value
        return
    if isinstance(value, str) and open_strings:
        value = embedded_json(value)
    wanted, rest = pattern[0], pattern[1:]
    if wanted == ANY_DEPTH:
        yield from find(value, rest, at, open_strings=open_strings)
        wanted, rest = None, pattern
    for step in _steps_in(value, wanted):
        yield from find(value[step], rest, (*at, step), open_strings=open_strings)


def edit(value: Json, pattern: Pattern, change: Callable[[Json], Json]) -> Json:
    """A copy of `value` with `change` applied wherever `pattern` leads; `value` itself if nowhere.

    A removed list item leaves a null behind, so that its neighbours keep their positions.
    """
    if not pattern:
        return change(value)
    if isinstance(value, str):
        inner = embedded_json(value)
        if inner is None:
            return value
        edited = edit(inner, pattern, change)
        if edited is inner and pattern[0] == ANY_DEPTH and change is not _remove:
            return value
        # Written back even if untouched, so that it agrees with a twin that had the field.
        return canonical_bytes(edited).decode()
    if pattern[0] == ANY_DEPTH:
        value = _edit_members(value, None, pattern, change)
        return edit(value, pattern[1:], change)
    return _edit_members(value, pattern[0], pattern[1:], change)


def _edit_members(
    value: Json, wanted: str | int | None, rest: Pattern, change: Callable[[Json], Json]
) -> Json:
    edited = value
    for step in _steps_in(value, wanted):
        member = edit(value[step], rest, change)
        if member is value[step]:
            continue
        if edited is value:
            edited = value.copy()
        if member is not REMOVE:
            edited[step] = member
        elif isinstance(value, dict):
            del edited[step]
        elif wanted is None:
            return []
        else:
            edited[step] = None
    return edited


def without(value: Json, pattern: Pattern) -> Json:
    return edit(value, pattern, _remove)


def _remove(_: Json) -> Json:
    return REMOVE


def _steps_in(value: Json, step: str | int | None) -> list[str | int]:
    """The keys or positions of `value` that one step of a pattern names."""
    if isinstance(value, dict):
        if step is None:
            return list(value)
        if step in value:
            return [step]
    elif isinstance(value, list):
        if step is None:
            return list(range(len(value)))
        if isinstance(step, int) and step < len(value):
            return [step]
    return []
