"""What each difference between two requests means, and how far it sets them apart."""

import re
from collections.abc import Iterator
from functools import cache

from msgspec import UNSET

from cassette.matching.diagnosis import Cause
from cassette.matching.volatile import BUILT_IN, Masks
from cassette.values.differences import Change, changes
from cassette.values.json import Json, canonical_bytes
from cassette.values.paths import Path, find, parse_path
from cassette.values.words import likeness

_GENERATED_ID = re.compile(r"\b([a-z]{2,12}[_-])(?=[A-Za-z]*\d)[A-Za-z0-9]{16,}\b")
_MODEL_IN_PATH = re.compile(r"(/(?:models?|deployments)/)(?:[^/:]|:(?=\d))+(?=[/:].)")

# A changed setting or word leaves a request close. Another message or route does not.
_WEIGHTS: dict[Cause, float] = {
    "volatile": 0.02,
    "text-changed": 0.1,
    "reordered": 0.2,
    "value-changed": 0.3,
    "field-added": 0.3,
    "field-removed": 0.3,
    "model-changed": 0.35,
    "item-added": 1.0,
    # A later turn that has one message more is closer than an earlier one that has one less.
    "item-removed": 0.95,
    "route-changed": 1.0,
}
_UNRELATED_TEXT = 1.5
_WHOLE_REQUEST = 2.0
_SAMPLE = 4000


def view_changes(recorded: dict[str, Json], live: dict[str, Json]) -> Iterator[Change]:
    """The changes between two views, whose keys are paths."""
    for key in {**live, **recorded}:
        at: Path = tuple(step for step in parse_path(key) if step is not None)
        if key not in recorded:
            yield Change(at, "added", new=live[key])
        elif key not in live:
            yield Change(at, "removed", old=recorded[key])
        else:
            yield from changes(recorded[key], live[key], at, open_strings=True)


def cause_of(change: Change, live: Json) -> tuple[Cause, list[str]]:
    """The cause and, for `volatile`, the masks that hide it. `live` is the live request's view."""
    path = change.path
    if change.kind == "reordered":
        return "reordered", []
    if change.kind == "added":
        return ("item-added" if isinstance(path[-1], int) else "field-added"), []
    if change.kind == "removed":
        return ("item-removed" if isinstance(path[-1], int) else "field-removed"), []
    if path == ("body", "model") or (path == ("path",) and _only_model_differs(change)):
        return "model-changed", []
    masks = masks_that_hide(change, live)
    if masks:
        return "volatile", masks
    if path[0] in ("method", "host", "path"):
        return "route-changed", []
    if path[0] == "body" and isinstance(change.old, str) and isinstance(change.new, str):
        return "text-changed", []
    return "value-changed", []


def weight(change: Change, cause: Cause, request_size: int) -> float:
    """How far one change sets two requests apart."""
    if cause in ("text-changed", "route-changed"):
        alike = likeness(change.old.encode(), change.new.encode())
        return _WEIGHTS[cause] + _UNRELATED_TEXT * (1 - alike)
    if cause in ("field-added", "field-removed", "value-changed"):
        size = max(len(canonical_bytes(v)) for v in (change.old, change.new) if v is not UNSET)
        return _WEIGHTS[cause] + _WHOLE_REQUEST * min(size / request_size, 1)
    return _WEIGHTS[cause]


def without_model(path: str) -> str:
    return _MODEL_IN_PATH.sub(r"\1", path)


def _only_model_differs(change: Change) -> bool:
    return without_model(change.old) == without_model(change.new)


@cache
def _built_in(names: tuple[str, ...]) -> Masks:
    return Masks(names)


def _masks(specs: tuple[str, ...]) -> Masks:
    if all(spec in BUILT_IN for spec in specs):
        return _built_in(specs)
    return Masks(specs)


def _masks_for(text: str) -> tuple[str, ...]:
    """The masks worth trying: the built-in ones, and one for each kind of id in the text."""
    prefixes = sorted(set(_GENERATED_ID.findall(text)))
    return (*BUILT_IN, *(f"{prefix}[A-Za-z0-9]+" for prefix in prefixes))


def _sample_differs(old: str, new: str) -> bool:
    """Whether long texts differ, even masked, where they first part. Masking an upload is slow."""
    if max(len(old), len(new)) < 10 * _SAMPLE:
        return False
    from rapidfuzz.distance import Prefix

    start = max(Prefix.similarity(old, new) - _SAMPLE // 10, 0)
    samples = [text[start : start + _SAMPLE] for text in (old, new)]
    a, b = map(_masks(_masks_for(samples[1])).apply, samples)
    # A sample may end in the middle of a date or an id.
    sure = min(len(a), len(b)) // 2
    return bool(a[:sure] != b[:sure])


def masks_that_hide(change: Change, live: Json) -> list[str]:
    """The fewest masks under which both values agree; none if there are no such masks."""
    if type(change.old) is not type(change.new) or type(change.new) not in (str, int, float):
        return []
    if type(change.new) is str and _sample_differs(change.old, change.new):
        return []
    # Whether an `id` is a tool call's shows only in the keys beside it.
    key = str(change.path[-1])
    holder = next((value for _, value in find(live, change.path[:-1])), None)
    beside = {}
    if isinstance(holder, dict):
        beside = dict.fromkeys(holder)

    def agree(specs: tuple[str, ...]) -> bool:
        masks = _masks(specs)
        return bool(
            masks.apply({**beside, key: change.old}) == masks.apply({**beside, key: change.new})
        )

    needed = _masks_for(str(change.new))
    if not agree(needed):
        return []
    # From the end, so that a built-in mask is kept where a pattern would do as well.
    for spec in reversed(needed):
        fewer = tuple(other for other in needed if other != spec)
        if agree(fewer):
            needed = fewer
    return list(needed)
