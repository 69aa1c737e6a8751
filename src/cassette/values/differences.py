"""The one difference engine: the least that tells two JSON values apart.

It says what differs and where. What a difference means is for its callers to say.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from math import isfinite
from typing import Any, Literal

from msgspec import UNSET, Raw, Struct, to_builtins

from cassette.values.alignment import align
from cassette.values.json import Json, canonical_bytes, embedded_json, parse_json
from cassette.values.paths import Path
from cassette.values.words import likeness

Kind = Literal["changed", "added", "removed", "reordered"]

# Half of a surrogate pair. JSON and YAML can spell one, but UTF-8 cannot hold it.
SURROGATE = re.compile("[\ud800-\udfff]")


class Change(Struct, frozen=True):
    """One difference between two values.

    A side that lacks the value has UNSET. Positions are the new side's, but for a removal.
    For `reordered`, `path` is the list's, and `old` and `new` are the moved items' positions.
    """

    path: Path
    kind: Kind
    old: Json = UNSET
    new: Json = UNSET


def comparable(value: Any) -> Json:
    """A copy of any value, such as YAML's or a program's, in the form that `parse_json` gives.

    What msgspec would write as null (NaN, Infinity) or refuse (half a surrogate pair) is kept
    as its JSON text, so that it equals itself and nothing else.
    """
    if isinstance(value, str):
        if not _is_encodable(value):
            return Raw(json.dumps(value))
        return str.__str__(value)  # a plain str, even for an enum's member
    if value is None or type(value) in (int, bool, Raw):
        return value
    if isinstance(value, dict):
        return {_comparable_key(key): comparable(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [comparable(member) for member in value]
    if isinstance(value, float):
        if not isfinite(value):
            return Raw(json.dumps(value))
        return int(value) if value.is_integer() else float(value)
    if isinstance(value, set | frozenset):
        return sorted(map(comparable, value), key=canonical_bytes)
    return comparable(to_builtins(value, enc_hook=repr))


def _is_encodable(text: str) -> bool:
    return text.isascii() or not SURROGATE.search(text)


def _comparable_key(key: Any) -> str:
    if type(key) is str:
        if _is_encodable(key):
            return key
        return key.encode(errors="backslashreplace").decode()
    plain = comparable(key)
    if isinstance(plain, str):
        return plain
    return canonical_bytes(plain).decode()


def same(old: Json, new: Json) -> bool:
    """Whether two values are equal by meaning. Either may be UNSET."""
    if old is new:
        return True
    if type(old) is type(new) is str:
        return old == new
    if old is UNSET or new is UNSET:
        return False
    return canonical_bytes(old) == canonical_bytes(new)


def changes(old: Json, new: Json, at: Path = (), *, open_strings: bool = False) -> Iterator[Change]:
    """Compare values as `parse_json` gives them. `open_strings` looks inside JSON in strings."""
    if not same(old, new):
        yield from changes_of_unequal(old, new, at, open_strings)


def changes_of_unequal(
    old: Json, new: Json, at: Path = (), open_strings: bool = False
) -> Iterator[Change]:
    """As `changes`, for two values that are known to differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        yield from _in_objects(old, new, at, open_strings)
    elif isinstance(old, list) and isinstance(new, list):
        yield from _in_lists(old, new, at, open_strings)
    elif open_strings and isinstance(old, str) and isinstance(new, str):
        yield from _in_strings(old, new, at)
    else:
        yield Change(at, "changed", old, new)


def _in_objects(old: Json, new: Json, at: Path, open_strings: bool) -> Iterator[Change]:
    if old.keys() == new.keys():
        for key, member in new.items():
            if member is not old[key] and not same(old[key], member):
                yield from changes_of_unequal(old[key], member, (*at, key), open_strings)
        return
    equal = {k for k, member in new.items() if k in old and same(old[k], member)}
    old = {key: member for key, member in old.items() if key not in equal}
    new = {key: member for key, member in new.items() if key not in equal}
    outlines = canonical_bytes([_outline(old, 0), _outline(new, 1)])
    for path in _described(outlines):
        before = _member_at(old, path)
        after = _member_at(new, path)
        if before is UNSET:
            yield Change((*at, *path), "added", new=after)
        elif after is UNSET:
            yield Change((*at, *path), "removed", old=before)
        else:
            yield from changes(before, after, (*at, *path), open_strings=open_strings)


def _member_at(value: Json, path: Path) -> Json:
    for key in path:
        value = value.get(key, UNSET)
    return value


def _outline(value: Json, leaf: int) -> Json:
    """The nested objects of a value, with `leaf` in place of everything else.

    deepdiff compares lists by position and NaN as unequal, so it is given only the objects.
    """
    if not isinstance(value, dict):
        return leaf
    return {key: _outline(member, leaf) for key, member in value.items()}


# A backend that drops a field drops it from every event, and deepdiff is slow to start each time.
@lru_cache(maxsize=256)
def _described(outlines: bytes) -> list[Path]:
    """The members that one of two objects lacks, and those that remain to be compared."""
    from deepdiff import DeepDiff

    old, new = parse_json(outlines)
    report = DeepDiff(
        old, new, view="tree", ignore_private_variables=False, threshold_to_diff_deeper=0
    )
    levels = [level for kind in report.values() for level in kind]
    return sorted(tuple(level.path(output_format="list")) for level in levels)


def _in_lists(old: Json, new: Json, at: Path, open_strings: bool) -> Iterator[Change]:
    if len(old) == len(new) == 1:
        yield from changes_of_unequal(old[0], new[0], (*at, 0), open_strings)
        return
    left = list(map(canonical_bytes, old))
    right = list(map(canonical_bytes, new))
    if len(left) == len(right):
        unequal = [i for i, key in enumerate(left) if key != right[i]]
        # One changed item, as after most edits, needs no alignment.
        if len(unequal) == 1:
            [only] = unequal
            yield from changes_of_unequal(old[only], new[only], (*at, only), open_strings)
            return
    aligned = align(left, right, lambda i, j: likeness(left[i], right[j]))
    if aligned.moved:
        moved_from = [i for i, _ in aligned.moved]
        moved_to = [j for _, j in aligned.moved]
        yield Change(at, "reordered", moved_from, moved_to)
    for i in aligned.removed:
        yield Change((*at, i), "removed", old=old[i])
    partners = {j: i for i, j in aligned.changed}
    for j in sorted([*partners, *aligned.added]):
        if j in partners:
            yield from changes_of_unequal(old[partners[j]], new[j], (*at, j), open_strings)
        else:
            yield Change((*at, j), "added", new=new[j])


def _in_strings(old: str, new: str, at: Path) -> list[Change]:
    inner_old = embedded_json(old)
    inner_new = embedded_json(new)
    if inner_old is not None and type(inner_old) is type(inner_new):
        inside = list(changes(inner_old, inner_new, at, open_strings=True))
        if inside:
            return inside
    return [Change(at, "changed", old, new)]
