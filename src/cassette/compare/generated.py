"""Compares what backends generate for paired events: ids and timestamps.

Ids may differ between the sides, but must correspond one to one. Timestamps may differ too, but
not in their unit, in being there, or in running backwards.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import repeat
from types import NoneType

from msgspec import UNSET, UnsetType

from cassette.compare.events import Mention, is_id
from cassette.compare.pairing import Pairing
from cassette.compare.report import DiffFinding
from cassette.values.alignment import align
from cassette.values.differences import same
from cassette.values.json import Json, canonical_bytes
from cassette.values.paths import Path, format_path
from cassette.values.words import likeness

_SPACES = {"call": "call", "result": "call", "request": "call", "invocation": "invocation"}
_MERGED = {
    "event": "shares its id with {} in the candidate only",
    "invocation": "is in the invocation of {} in the candidate only",
    "call": "has the tool call id of {} in the candidate only",
    "value": "is the id at {} in the candidate only",
}
_SPLIT = {
    "event": "shares its id with {} in the reference only",
    "invocation": "is in the invocation of {} in the reference only",
    "call": "has the tool call id of {} in the reference only",
    "value": "is the id at {} in the reference only",
}

# A unit and a number of seconds. What is no time has no unit.
Moment = tuple[str, float]

_NO_TIME: Moment = ("", 0)
# 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973.
_SECONDS_BELOW = 1e11
# A database may keep an event's time to the microsecond only.
_ROUNDING = 1e-6
_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}


class IdPairs:
    """Every place where both sides have an id of one kind, and the two ids there."""

    def __init__(self) -> None:
        self.ids: list[tuple[Json, Json]] = []
        self.places: list[tuple[Path, str | int, Path]] = []

    def path(self, number: int) -> Path:
        at, position, within = self.places[number]
        return (*at, position, *within)

    def resolve(self, kind: str) -> tuple[dict[Json, Json], list[DiffFinding]]:
        """Each reference id's partner, and the places that go against that."""
        partners = dict(self.ids)
        is_one_to_one = len(set(self.ids)) == len(partners) == len(set(partners.values()))
        if is_one_to_one:
            return partners, []
        partners = self._partners()
        return partners, list(self._conflicts(kind, partners))

    def _partners(self) -> dict[Json, Json]:
        """The one-to-one mapping that leaves the fewest places to blame."""
        counts = Counter(self.ids)
        old_partners = Counter(old for old, _ in counts)
        new_partners = Counter(new for _, new in counts)

        def precedence(pair: tuple[Json, Json]) -> tuple[bool, int, int]:
            """Equal ids go first, then the commonest pairs, then those with the fewest rivals."""
            old, new = pair
            return old != new, -counts[pair], old_partners[old] + new_partners[new]

        forward = {}
        taken = set()
        for old, new in sorted(counts, key=precedence):
            if old not in forward and new not in taken:
                forward[old] = new
                taken.add(new)
        return forward

    def _conflicts(self, kind: str, forward: dict[Json, Json]) -> Iterator[DiffFinding]:
        backward = {new: old for old, new in forward.items()}
        first: dict[tuple[Json, Json], int] = {}
        for number, pair in enumerate(self.ids):
            first.setdefault(pair, number)
        for number, (old, new) in enumerate(self.ids):
            if forward.get(old) == new:
                continue
            if new in backward:
                note = _MERGED[kind]
                other = first[backward[new], new]
            else:
                note = _SPLIT[kind]
                other = first[old, forward[old]]
            at, position, _ = self.places[other]
            note = note.format(format_path((*at, position)))
            yield DiffFinding(self.path(number), "changed", old, new, note)


def id_findings(pairings: Sequence[Pairing]) -> Iterator[DiffFinding]:
    """The ids that break the one mapping which must hold across all lists of events."""
    spaces: defaultdict[str, IdPairs] = defaultdict(IdPairs)
    for pairing in pairings:
        if pairing.ordered:
            yield from _gather(pairing, spaces)
        else:
            # A memory hit only has to keep having its ids, so they stay out of the mapping.
            yield from _gather(pairing, defaultdict(IdPairs))
    partners = {}
    for kind, space in spaces.items():
        partners[kind], conflicts = space.resolve(kind)
        yield from conflicts
    for pairing in pairings:
        yield from _long_running(pairing, partners.get("call", {}))


def _gather(pairing: Pairing, spaces: defaultdict[str, IdPairs]) -> Iterator[DiffFinding]:
    """Note each pair of ids, and report the places where only one side has an id."""
    at = pairing.b.at
    _, positions = pairing.positions
    for field, kind in (pairing.a.id_fields | pairing.b.id_fields).items():
        olds, news = pairing.columns(field)
        types = set(map(type, olds + news))
        places = zip(repeat(at), positions, repeat((field,)))
        if types == {str} and all(olds) and all(news):
            # The usual case, taken in bulk for speed: every event has this id on both sides.
            spaces[kind].ids += zip(olds, news, strict=True)
            spaces[kind].places += places
        elif types not in ({NoneType}, {UnsetType}):
            for place, old, new in zip(places, olds, news, strict=True):
                yield from _note(spaces[kind], place, old, new)
    for j, old, new in paired_mentions(pairing):
        if new.role in _SPACES:
            yield from _note(spaces[_SPACES[new.role]], (at, j, new.path), old.value, new.value)


def _note(space: IdPairs, place: tuple[Path, int, Path], old: Json, new: Json) -> list[DiffFinding]:
    if type(old) is type(new) and is_id(old) and is_id(new):
        space.ids.append((old, new))
        space.places.append(place)
    elif not same(old, new):
        at, position, within = place
        return [DiffFinding.between((*at, position, *within), old, new)]
    return []


def paired_mentions(pairing: Pairing) -> Iterator[tuple[int, Mention, Mention]]:
    """The candidate's position, and the two sides' mentions that stand for the same thing."""
    a, b = pairing.a, pairing.b
    if not a.mentions or not b.mentions:
        return
    for i, j in pairing.pairs:
        if i not in a.mentions or j not in b.mentions:
            continue
        olds, news = a.mentions[i], b.mentions[j]
        # A filter may have made the keys equal, as by blanking an empty signature.
        if a.keys[i] == b.keys[j] and len(olds) == len(news):
            pairs = list(zip(olds, news, strict=True))
        else:
            pairs = _matched(olds, news)
        for old, new in pairs:
            yield j, old, new


def _matched(olds: list[Mention], news: list[Mention]) -> list[tuple[Mention, Mention]]:
    """Pair the mentions of two events whose content differs."""
    if len(olds) == len(news) == 1:
        pairs = [(0, 0)]
    else:
        left = [canonical_bytes([mention.role, mention.owner]) for mention in olds]
        right = [canonical_bytes([mention.role, mention.owner]) for mention in news]
        aligned = align(left, right, lambda i, j: likeness(left[i], right[j]))
        pairs = sorted(aligned.kept + aligned.moved + aligned.changed)
    return [(olds[i], news[j]) for i, j in pairs if olds[i].role == news[j].role]


def _long_running(pairing: Pairing, calls: dict[Json, Json]) -> Iterator[DiffFinding]:
    """The differences in the sets of long-running calls, with ids translated by `calls`.

    An id that names no call can only be taken as it is.
    """
    for field in {side.names.long_running_tool_ids for side in (pairing.a, pairing.b)}:
        olds, news = pairing.columns(field)
        if olds == news and not any(olds):
            continue
        for j, old, new in zip(pairing.positions[1], olds, news, strict=True):
            if not old and old is new:
                continue
            if _as_set(old, calls) != _as_set(new, {}):
                yield DiffFinding.between(pairing.path(j, field), old, new)


def _as_set(ids: Json, renamed: dict[Json, Json]) -> Json:
    if ids is None or ids == []:
        return None
    if ids is UNSET:
        return UNSET
    if type(ids) is not list:
        return canonical_bytes(ids)
    members = set()
    for call_id in ids:
        if is_id(call_id):
            call_id = renamed.get(call_id, call_id)
        members.add(canonical_bytes(call_id))
    return members


def moment(value: Json) -> Moment:
    """A timestamp's unit, told by its size or its form, and its value in seconds."""
    if type(value) is float or type(value) is int:
        for unit, per_second in _UNITS.items():
            if abs(value) < _SECONDS_BELOW * per_second:
                return unit, value / per_second
    elif type(value) is str:
        with suppress(ValueError):
            unit, seconds = moment(float(value))
            return (f"{unit} as text", seconds) if unit else _NO_TIME
        with suppress(ValueError):
            time = datetime.fromisoformat(value)
            return "a date", time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return _NO_TIME


def moments(values: list[Json]) -> list[Moment]:
    """The `moment` of each value. Plain seconds, by far the commonest, are spared the call."""
    found: list[Moment] = []
    for value in values:
        if type(value) is float and 0 <= value < _SECONDS_BELOW:
            found.append(("seconds", value))
        else:
            found.append(moment(value))
    return found


def time_findings(pairing: Pairing) -> Iterator[DiffFinding]:
    """The timestamps that changed their unit, went missing, or run backwards on one side."""
    olds = pairing.a.column("timestamp")
    news = pairing.b.column("timestamp")
    old_moments, new_moments = moments(olds), moments(news)
    for i, j in pairing.pairs:
        old_unit, _ = old_moments[i]
        new_unit, _ = new_moments[j]
        if old_unit != new_unit or (not old_unit and olds[i] is not news[j]):
            yield from _unlike(pairing.path(j, "timestamp"), olds[i], news[j])

    @cache
    def paired_times() -> tuple[list[float], list[float]]:
        old_times = sorted(old_moments[i][1] for i, _ in pairing.pairs)
        new_times = sorted(new_moments[j][1] for _, j in pairing.pairs)
        return old_times, new_times

    for j, old, new in paired_mentions(pairing):
        if new.role == "time":
            path = pairing.path(j, *new.path)
            unlike = list(_unlike(path, old.value, new.value))
            yield from unlike or _other_range(path, old.value, new.value, *paired_times())
    if not pairing.ordered:
        return

    # An event that moved or was inserted is reported as that, so it takes no part here.
    previous = None
    for i, j in pairing.in_order:
        old_unit, old_time = old_moments[i]
        new_unit, new_time = new_moments[j]
        if not old_unit or old_unit != new_unit:
            continue
        if previous:
            old_before, new_before, position = previous
            old_steps_back = old_time < old_before
            new_steps_back = new_time < new_before
            if old_steps_back != new_steps_back:
                side = "reference" if old_steps_back else "candidate"
                note = f"is earlier than {format_path(pairing.path(position))} in the {side} only"
                yield DiffFinding(pairing.path(j, "timestamp"), "changed", olds[i], news[j], note)
        previous = (old_time, new_time, j)


def _other_range(
    path: Path, old: Json, new: Json, old_times: list[float], new_times: list[float]
) -> Iterator[DiffFinding]:
    """A finding if one end of a compaction lies elsewhere among the events than it did."""
    is_start = str(path[-1]).startswith("start")
    old_before, old_on_event = _rank(moment(old)[1], old_times, is_start)
    new_before, new_on_event = _rank(moment(new)[1], new_times, is_start)
    if old_before != new_before:
        yield DiffFinding(path, "changed", old, new, "the compaction covers other events")
    elif old_on_event != new_on_event and old != new:
        side = "reference" if old_on_event else "candidate"
        yield DiffFinding(path, "changed", old, new, f"is an event's time in the {side} only")


def _rank(time: float, times: list[float], is_start: bool) -> tuple[int, bool]:
    """How many of `times` lie before a range's start or up to its end, and whether it is one."""
    before = bisect_left(times, time - _ROUNDING)
    up_to = bisect_right(times, time + _ROUNDING)
    return before if is_start else up_to, before != up_to


def exact_findings(pairing: Pairing) -> Iterator[DiffFinding]:
    """Every id and time that is not the same on both sides."""
    _, positions = pairing.positions
    for field in (*pairing.b.id_fields, "timestamp"):
        for j, old, new in zip(positions, *pairing.columns(field), strict=True):
            if not same(old, new):
                yield DiffFinding.between(pairing.path(j, field), old, new)
    for j, was, now in paired_mentions(pairing):
        if not same(was.value, now.value):
            yield DiffFinding.between(pairing.path(j, *now.path), was.value, now.value)
    yield from _long_running(pairing, {})


def _unlike(path: Path, old: Json, new: Json) -> Iterator[DiffFinding]:
    old_unit, new_unit = moment(old)[0], moment(new)[0]
    if old_unit and new_unit:
        if old_unit != new_unit:
            yield DiffFinding(path, "changed", old, new, f"{old_unit} became {new_unit}")
    elif not same(old, new):
        yield DiffFinding.between(path, old, new)
