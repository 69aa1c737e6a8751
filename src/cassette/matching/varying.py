"""Finds the dates and ids in requests that may be others on the next run."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from cassette.dialects.model import Reply
from cassette.dialects.registry import read_reply
from cassette.http.messages import Record
from cassette.http.streams import framing_of
from cassette.matching.causes import masks_that_hide
from cassette.matching.diagnosis import Diagnosis, Difference
from cassette.matching.policies import View
from cassette.matching.volatile import BUILT_IN, Masks
from cassette.values.differences import Change
from cassette.values.json import Json
from cassette.values.paths import Path, parse_path
from cassette.values.regexes import lazy_regex

NOUNS = {"uuid": "UUID", "date": "date", "timestamp": "timestamp"}

_UUID = lazy_regex(BUILT_IN["uuid"])
_DATE = lazy_regex(BUILT_IN["date"])
_TIMESTAMP = lazy_regex(BUILT_IN["timestamp"])
# The full patterns are slow, so they are tried only around a UUID's middle or a year.
_CLUE = lazy_regex(r"-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-|(?:19|20)\d\d(?!\d)")
_REACH = 48
_LONGEST_WORD = 4096


def varying_values(
    records: Sequence[Record], view: View, start: int = 0
) -> Iterator[tuple[Record, dict[str, Path]]]:
    """The records from `start` on that may need masks, with the first place that needs each.

    A value that an earlier reply has supplied replays unchanged, and needs none.
    """
    # Replies are read only once a request holds such a value.
    supplied: set[str] = set()
    replies_read = 0
    # A conversation repeats its history in every request.
    known: dict[str, dict[str, str]] = {}
    for number, record in enumerate(records[start:], start):
        places: dict[str, Path] = {}
        for path, text in _texts(view.of(record.request, record.request.path), ()):
            if text not in known:
                known[text] = _volatile_parts(text)
            for value, mask in known[text].items():
                for earlier in records[replies_read:number]:
                    supplied.update(_volatile_parts(_reply_text(earlier)))
                replies_read = number
                if value not in supplied:
                    places.setdefault(mask, path)
        if places:
            yield record, places


def without_supplied(diagnosis: Diagnosis, earlier: Sequence[Record]) -> Diagnosis:
    """A new call's diagnosis, less the dates and ids that it has from the `earlier` replies."""
    if not diagnosis.candidates:
        return diagnosis
    nearest = diagnosis.candidates[0]
    if all(found.cause != "volatile" for found in nearest.differences):
        return diagnosis
    replies = " ".join(map(_reply_text, earlier))
    own = [found for found in nearest.differences if not _is_supplied(found, replies)]
    if own == nearest.differences:
        return diagnosis
    rest = replace(diagnosis, candidates=[replace(nearest, differences=own)])
    return replace(rest, cure=[word for mask in varying_masks(rest) for word in ("--mask", mask)])


def varying_masks(diagnosis: Diagnosis) -> list[str]:
    """The masks in a cure that hide a date or an id, and so no edit."""
    differences = [found for each in diagnosis.candidates[:1] for found in each.differences]
    needed = {mask for found in differences for mask in _masks_of(found)}
    return [mask for mask in diagnosis.cure if mask in needed]


def _masks_of(difference: Difference) -> list[str]:
    if difference.cause != "volatile":
        return []
    key = str(parse_path(difference.path)[-1])
    return masks_that_hide(Change((key,), "changed", difference.recorded, difference.live), {})


def _is_supplied(difference: Difference, replies: str) -> bool:
    if difference.cause != "volatile":
        return False
    masks = Masks(_masks_of(difference))
    new = _hidden(masks, difference.live) - _hidden(masks, difference.recorded)
    # Some ids are known for what they are only by their field.
    return all(value in replies for value in new or [str(difference.live)])


def _hidden(masks: Masks, value: Json) -> set[str]:
    return {each.text for values in masks.hidden(value).values() for each in values}


def _texts(value: Json, at: Path) -> Iterator[tuple[Path, str]]:
    """Each string that might hold a volatile value, with its path."""
    if isinstance(value, str):
        # An image or a file, as base64, holds no date.
        if len(value) <= _LONGEST_WORD or " " in value or '"' in value:
            yield at, value
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from _texts(item, (*at, position))
    elif isinstance(value, dict):
        for key, member in value.items():
            if not key.lower().endswith(("version", "model")):
                yield from _texts(member, (*at, key))


def _volatile_parts(text: str) -> dict[str, str]:
    """Each date and UUID, with the name of the mask that hides it."""
    parts = {}
    for clue in _CLUE.finditer(text):
        pattern = _UUID if clue[0].startswith("-") else _DATE
        start = max(clue.start() - _REACH, 0)
        for found in pattern.finditer(text, start, clue.end() + _REACH):
            if not found.start() <= clue.start() < found.end():
                continue
            if pattern is _UUID:
                parts[found[0]] = "uuid"
                continue
            # A date after a hyphen ends a name, such as gpt-4o-2024-08-06 or a beta feature's.
            if text.endswith("-", 0, found.start()):
                continue
            timestamp = _TIMESTAMP.match(text, found.start())
            if timestamp:
                parts[timestamp[0]] = "timestamp"
            else:
                parts[found[0]] = "date"
    return parts


def _reply_text(record: Record) -> str:
    """A reply's body. A stream may split a value over its events, so its parts are added whole."""
    text = record.response.body.decode(errors="replace")
    if framing_of(record.response):
        reply = read_reply(record.request, record.response)
        if isinstance(reply, Reply):
            return f"{text} {reply.parts}"
    return text
