"""Compares lists of events: their content and order, then their ids and times."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from cassette.snapshots.events import Events, is_id
from cassette.snapshots.identities import id_findings
from cassette.snapshots.pairing import Pairing, content_findings, pair_events, pair_hits
from cassette.snapshots.report import Finding
from cassette.snapshots.times import moments, time_findings


def event_findings(lists: Sequence[tuple[Events, Events]]) -> list[Finding]:
    """The lists of one session, which share its ids."""
    pairings = [pair_events(a, b) for a, b in lists]
    generated = _generated(pairings)
    if any(_is_ambiguous(pairing, bool(generated)) for pairing in pairings):
        # Content cannot tell which of several equal events was lost. Their ids can, so those
        # are tried too, and the shortest explanation wins.
        for marks in (_roles, _own_ids):
            others = [pair_events(a, b, marks) for a, b in lists]
            if _size(others) <= _size(pairings) + len(generated):
                found = _generated(others)
                if _size(others) + len(found) <= _size(pairings) + len(generated):
                    pairings, generated = others, found
    return [finding for pairing in pairings for finding in content_findings(pairing)] + generated


def hit_findings(a: Events, b: Events) -> Iterator[Finding]:
    pairing = pair_hits(a, b, _units)
    yield from content_findings(pairing)
    yield from _generated([pairing])


def _generated(pairings: list[Pairing]) -> list[Finding]:
    return [*id_findings(pairings), *(found for p in pairings for found in time_findings(p))]


def _size(pairings: list[Pairing]) -> int:
    return sum(pairing.size for pairing in pairings)


def _is_ambiguous(pairing: Pairing, has_faults: bool) -> bool:
    left, right = pairing.a.keys, pairing.b.keys
    if has_faults:
        return len(set(left)) < len(left) or len(set(right)) < len(right)
    odd = {left[i] for i in pairing.removed} | {right[j] for j in pairing.added}
    return bool(odd) and any(
        count > 1
        for side in (left, right)
        for count in Counter(filter(odd.__contains__, side)).values()
    )


def _own_ids(events: Events) -> list[Hashable]:
    """For two readings of one store, which have the same ids."""
    return [value if is_id(value) else None for value in events.column("id")]


def _roles(events: Events) -> list[Hashable]:
    """Whether each event repeats an id, opens an invocation, or steps back in time."""
    ids = _own_ids(events)
    first = {value: index for index, value in reversed(list(enumerate(ids)))}
    invocations = events.column(events.names.invocation_id)
    times = [seconds for _, seconds in moments(events.column("timestamp"))]
    repeats = [value is not None and first[value] < index for index, value in enumerate(ids)]
    opens = [before != now for before, now in pairwise([None, *invocations])]
    steps_back = [now < before for before, now in pairwise([0, *times])]
    return list(zip(repeats, opens, steps_back, strict=True))


def _units(hits: Events) -> list[Hashable]:
    return [unit for unit, _ in moments(hits.column("timestamp"))]
