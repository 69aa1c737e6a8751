"""Carries a live request's changes over to a recorded one, and leaves the rest as recorded.

What is masked or ignored must keep its recorded value: the reply may repeat it, and the tape's
diff should show the edit alone.
"""

import json
import re
from collections import defaultdict, deque

from msgspec.structs import replace

from cassette.formats.messages import tree_bytes
from cassette.http.messages import Request
from cassette.matching.volatile import Masks
from cassette.values.differences import Change
from cassette.values.json import Json
from cassette.values.paths import Path


def carried_over(
    recorded: Request, live: Request, changes: list[Change], masks: Masks | None
) -> Request:
    """The recorded request with the `changes`, which were found between the two views."""
    for change in changes:
        if change.path == ("path",):
            path = recorded.path.replace(change.old, change.new)
            via = recorded.via.replace(change.old, change.new)
            recorded = replace(recorded, path=path, via=via)
        elif change.path[0] == "query":
            recorded = replace(recorded, query=live.query)
    in_body = [change for change in changes if change.path[0] == "body"]
    if not in_body:
        return recorded
    tree = _merged(json.loads(recorded.body), json.loads(live.body), ("body",), in_body, masks)
    return replace(recorded, body=tree_bytes(tree))


def _merged(old: Json, new: Json, at: Path, changes: list[Change], masks: Masks | None) -> Json:
    within = [change for change in changes if change.path[: len(at)] == at]
    if not within:
        return old
    if isinstance(old, dict) and isinstance(new, dict):
        touched = {change.path[len(at)] for change in within if change.path != at}
        merged = {}
        for key in {**old, **new}:
            if key in touched and key in new:
                merged[key] = _merged(old.get(key), new[key], (*at, key), within, masks)
            elif key not in touched and key in old:
                merged[key] = old[key]
        return merged
    if isinstance(old, list) and isinstance(new, list) and _stay_in_place(at, within):
        pairs = enumerate(zip(old, new, strict=False))
        return [_merged(one, other, (*at, n), within, masks) for n, (one, other) in pairs]
    if masks and isinstance(old, str) and isinstance(new, str):
        return _with_recorded_values(old, new, masks)
    return new


def _stay_in_place(at: Path, changes: list[Change]) -> bool:
    """Whether each item of the list at a path is still where it was."""
    for change in changes:
        comes_or_goes = change.kind in ("added", "removed") and change.path[:-1] == at
        if comes_or_goes or change.path == at:
            return False
    return True


def _with_recorded_values(old: str, new: str, masks: Masks) -> str:
    """The new text, with the old one's dates and ids where the masks hide its own."""
    recorded = [value.text for values in masks.hidden(old).values() for value in values]
    live = [value.text for values in masks.hidden(new).values() for value in values]
    if not live or len(recorded) != len(live):
        return new
    partners: defaultdict[str, deque[str]] = defaultdict(deque)
    for was, now in zip(recorded, live, strict=True):
        partners[now].append(was)

    def as_recorded(found: re.Match[str]) -> str:
        return partners[found[0]].popleft() if partners[found[0]] else found[0]

    # In one pass, since the day that was today may now be yesterday.
    longest_first = sorted(partners, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), as_recorded, new)
