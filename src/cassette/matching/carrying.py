"""Carries a live request's changes over to a recorded one, and leaves the rest as recorded.

What is masked or ignored must keep its recorded value: the reply may repeat it, and the tape's
diff should show the edit alone.
"""

import json
import re
from collections import defaultdict, deque
from urllib.parse import unquote_plus

from msgspec.structs import replace

from cassette.dialects.tool_results import pair_results
from cassette.formats.messages import tree_bytes
from cassette.http.messages import Request
from cassette.matching.echo import whole_word
from cassette.matching.policies import View
from cassette.matching.volatile import Masks
from cassette.values.alignment import Pair
from cassette.values.differences import Change
from cassette.values.json import Json
from cassette.values.paths import Path, names

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')


def carried_over(recorded: Request, live: Request, changes: list[Change], view: View) -> Request:
    """The recorded request with the `changes`, which were found between the two views."""
    for change in changes:
        if change.path == ("path",):
            path = recorded.path.replace(change.old, change.new)
            via = recorded.via.replace(change.old, change.new)
            recorded = replace(recorded, path=path, via=via)
    in_query = {change.path[1] for change in changes if change.path[0] == "query"}
    if in_query:
        recorded = replace(recorded, query=_merged_query(recorded.query, live.query, in_query))
    in_body = [change for change in changes if change.path[0] == "body"]
    if not in_body:
        return recorded
    old, new = json.loads(recorded.body), json.loads(live.body)
    # The changes have the positions of the views, in which tool results are in call order.
    pair_results(old)
    pair_results(new)
    merged = _merged(old, new, ("body",), in_body, view)
    try:
        return replace(recorded, body=tree_bytes(merged))
    except UnicodeEncodeError:  # half of a surrogate pair can be written only as an escape
        return replace(recorded, body=tree_bytes(merged, escaped=True))


def with_placeholders(updated: Request, recorded: Request, values: dict[str, str]) -> Request:
    """The request with the placeholders that an edited text has lost, by their live `values`."""
    body = updated.body
    for name, value in values.items():
        written = tree_bytes(value)[1:-1]
        if name.startswith("<") and name.encode() in recorded.body and written not in recorded.body:
            body = _in_texts(body, written, name.encode())
    return replace(updated, body=body)


def _in_texts(body: bytes, word: bytes, instead: bytes) -> bytes:
    """JSON with another word in the place of one, wherever a string has that whole."""
    alone = re.compile(whole_word(word.decode()).encode())
    return _STRING.sub(lambda text: alone.sub(instead, text[0]), body)


def _merged_query(old: str, new: str, touched: set[str | int]) -> str:
    """The new query, in which each parameter that is not `touched` is as the old one has it."""
    recorded: defaultdict[str, deque[str]] = defaultdict(deque)
    for pair in old.split("&"):
        recorded[unquote_plus(pair.partition("=")[0])].append(pair)
    pairs = []
    for pair in new.split("&"):
        name = unquote_plus(pair.partition("=")[0])
        pairs.append(recorded[name].popleft() if recorded[name] and name not in touched else pair)
    return "&".join(pairs)


def _merged(old: Json, new: Json, at: Path, changes: list[Change], view: View) -> Json:
    within = [change for change in changes if change.path[: len(at)] == at]
    if not within:
        return old
    if isinstance(old, dict) and isinstance(new, dict):
        touched = {change.path[len(at)] for change in within if change.path != at}
        merged = {}
        for key in {**old, **new}:
            if key in touched and key in new:
                merged[key] = _merged(old.get(key), new[key], (*at, key), within, view)
            elif key not in touched and key in old:
                merged[key] = old[key]
        return merged
    # The changes of an unordered list have the positions of its sorted form.
    is_unordered = any(names(pattern, at) for pattern in view.unordered)
    if isinstance(old, list) and isinstance(new, list) and not is_unordered:
        merged_items = list(new)
        for was, now in _partners(len(old), len(new), at, within):
            merged_items[now] = _merged(old[was], new[now], (*at, now), within, view)
        return merged_items
    if view.masks and isinstance(old, str) and isinstance(new, str):
        return _with_recorded_values(old, new, view.masks)
    return new


def _partners(old_size: int, new_size: int, at: Path, changes: list[Change]) -> list[Pair]:
    """The old and the new position of each item that stays in the list at a path."""
    moved: list[Pair] = []
    for change in changes:
        if change.kind == "reordered" and change.path == at:
            moved += zip(change.old, change.new, strict=True)
    of_items = [change for change in changes if change.path[:-1] == at]
    gone = {change.path[-1] for change in of_items if change.kind == "removed"}
    come = {change.path[-1] for change in of_items if change.kind == "added"}
    gone.update(was for was, _ in moved)
    come.update(now for _, now in moved)
    olds = [was for was in range(old_size) if was not in gone]
    news = [now for now in range(new_size) if now not in come]
    return [*moved, *zip(olds, news, strict=False)]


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
