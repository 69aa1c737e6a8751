"""The one difference engine: the least that tells two JSON values apart.

It says what differs and where. What a difference means is for its callers to say.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from math import isfinite
from typing import Any, Literal

from msgspec import UNSET, Raw, Struct, to_builtins

from cassette.core.alignment import align
from cassette.core.paths import Path
from cassette.core.values import Json, canonical_bytes, embedded_json
from cassette.core.words import likeness

Kind = Literal["changed", "added", "removed", "reordered"]

_SURROGATE = re.compile("[\ud800-\udfff]")


class Change(Struct, frozen=True):
    """A side that lacks the value has UNSET. Positions are the new side's, but for a removal.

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
        return str.__str__(value) if _is_encodable(value) else Raw(json.dumps(value))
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
    return text.isascii() or not _SURROGATE.search(text)


def _comparable_key(key: Any) -> str:
    if type(key) is str:
        return key if _is_encodable(key) else key.encode(errors="backslashreplace").decode()
    plain = comparable(key)
    return plain if isinstance(plain, str) else canonical_bytes(plain).decode()


def same(old: Json, new: Json) -> bool:
    """Whether two values are equal by meaning. Either may be UNSET."""
    if old is new:
        return True
    if type(old) is type(new) is str:
        return old == new
    return old is not UNSET and new is not UNSET and canonical_bytes(old) == canonical_bytes(new)


def changes(old: Json, new: Json, at: Path = (), *, open_strings: bool = False) -> Iterator[Change]:
    """Compare values as `parse_json` gives them. `open_strings` looks inside JSON in strings."""
    if not same(old, new):
        yield from _between_unequal(old, new, at, open_strings)


def _between_unequal(old: Json, new: Json, at: Path, open_strings: bool) -> Iterator[Change]:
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
                yield from _between_unequal(old[key], member, (*at, key), open_strings)
        return
    for path, before, after in _describe_reshaped(old, new):
        if before is UNSET:
            yield Change((*at, *path), "added", new=after)
        elif after is UNSET:
            yield Change((*at, *path), "removed", old=before)
        else:
            yield from changes(before, after, (*at, *path), open_strings=open_strings)


def _describe_reshaped(old: Json, new: Json) -> list[tuple[Path, Json, Json]]:
    """Have deepdiff describe two objects of unlike shape, once their equal members are gone."""
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    equal = {key for key in old.keys() & new.keys() if same(old[key], new[key])}
    report = DeepDiff(
        {key: member for key, member in old.items() if key not in equal},
        {key: member for key, member in new.items() if key not in equal},
        view="tree",
        custom_operators=[_hand_back_non_objects()],
        ignore_private_variables=False,
        threshold_to_diff_deeper=0,
    )
    found = [
        (
            tuple(level.path(output_format="list")),
            UNSET if level.t1 is notpresent else level.t1,
            UNSET if level.t2 is notpresent else level.t2,
        )
        for levels in report.values()
        for level in levels
    ]
    return sorted(found, key=lambda entry: entry[0])


@cache
def _hand_back_non_objects() -> Any:
    """deepdiff compares lists by position and NaN as unequal, so it is left only the objects."""
    from deepdiff.operator import BaseOperator

    class HandBack(BaseOperator):
        def match(self, level: Any) -> bool:
            return not (isinstance(level.t1, dict) and isinstance(level.t2, dict))

        def give_up_diffing(self, level: Any, diff_instance: Any) -> bool:
            diff_instance.custom_report_result("handed_back", level)
            return True

    return HandBack()


def _in_lists(old: Json, new: Json, at: Path, open_strings: bool) -> Iterator[Change]:
    if len(old) == len(new) == 1:
        yield from _between_unequal(old[0], new[0], (*at, 0), open_strings)
        return
    left, right = list(map(canonical_bytes, old)), list(map(canonical_bytes, new))
    aligned = align(left, right, lambda i, j: likeness(left[i], right[j]))
    if aligned.moved:
        yield Change(at, "reordered", *map(list, zip(*aligned.moved, strict=True)))
    for i in aligned.removed:
        yield Change((*at, i), "removed", old=old[i])
    partners = {j: i for i, j in aligned.changed}
    for j in sorted([*partners, *aligned.added]):
        if j in partners:
            yield from _between_unequal(old[partners[j]], new[j], (*at, j), open_strings)
        else:
            yield Change((*at, j), "added", new=new[j])


def _in_strings(old: str, new: str, at: Path) -> list[Change]:
    inner_old, inner_new = embedded_json(old), embedded_json(new)
    inside = []
    if inner_old is not None and type(inner_old) is type(inner_new):
        inside = list(changes(inner_old, inner_new, at, open_strings=True))
    return inside or [Change(at, "changed", old, new)]
