"""Decides which event of one side is which event of the other."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice, product

from msgspec import Struct

from cassette.compare.events import Events, is_id
from cassette.compare.report import DiffFinding
from cassette.values.alignment import Alignment, Likeness, Pair, align
from cassette.values.differences import Change, changes, changes_of_unequal
from cassette.values.json import Json, canonical_bytes
from cassette.values.paths import Path, find
from cassette.values.words import overlap, words

# What else must agree in two events of equal content for them to be paired first.
Marks = Callable[[Events], Sequence[Hashable]]

# Past this many comparisons, leftover memory hits are paired in order.
_HIT_BUDGET = 40_000


class Pairing(Struct, dict=True):
    """Which position in `a` goes with which in `b`, and which have no partner.

    `in_order` holds the pairs that kept their order, equal or not, and `moved` the others. Both
    are sorted. `ordered` is false for memory hits, whose order does not count.
    """

    a: Events
    b: Events
    in_order: list[Pair]
    moved: list[Pair]
    removed: list[int]
    added: list[int]
    ordered: bool = True

    @cached_property
    def pairs(self) -> list[Pair]:
        return sorted(self.in_order + self.moved) if self.moved else self.in_order

    @cached_property
    def unequal(self) -> list[Pair]:
        left, right = self.a.keys, self.b.keys
        return [(i, j) for i, j in self.pairs if left[i] != right[j]]

    @property
    def size(self) -> int:
        """How many differences of content and order this pairing makes, at the least."""
        size = len(self.unequal) + len(self.removed) + len(self.added)
        if self.moved:
            size += 1
        return size

    @cached_property
    def positions(self) -> tuple[list[int], list[int]]:
        return [i for i, _ in self.pairs], [j for _, j in self.pairs]

    def columns(self, field: str) -> tuple[list[Json], list[Json]]:
        """The two sides' values for a generated field, pair by pair."""
        olds, news = self.a.column(field), self.b.column(field)
        return [olds[i] for i in self.positions[0]], [news[j] for j in self.positions[1]]

    def path(self, position: int, *rest: str | int) -> Path:
        return (*self.b.at, position, *rest)


def pair_events(a: Events, b: Events, marks: Marks | None = None) -> Pairing:
    aligned = _align(a, b, marks)
    pairs = aligned.kept
    for i, j in aligned.changed:
        if _strangers(a, i, b, j):
            aligned.removed.append(i)
            aligned.added.append(j)
        else:
            pairs.append((i, j))
    return Pairing(
        a, b, sorted(pairs), sorted(aligned.moved), sorted(aligned.removed), sorted(aligned.added)
    )


def pair_hits(a: Events, b: Events, marks: Marks) -> Pairing:
    """Pair the members of two multisets: the equal ones, and then the most alike."""
    aligned = _align(a, b, marks)
    pairs = aligned.kept + aligned.moved
    lefts = dict.fromkeys(sorted(aligned.removed + [i for i, _ in aligned.changed]))
    rights = dict.fromkeys(sorted(aligned.added + [j for _, j in aligned.changed]))
    if len(lefts) * len(rights) <= _HIT_BUDGET:
        likeness = cache(_likeness(a, b))
        candidates = sorted(product(lefts, rights), key=lambda pair: -likeness(*pair))
    else:
        candidates = list(zip(lefts, rights, strict=False))
    for i, j in candidates:
        if i in lefts and j in rights:
            pairs.append((i, j))
            del lefts[i], rights[j]
    return Pairing(a, b, sorted(pairs), [], list(lefts), list(rights), ordered=False)


def _align(a: Events, b: Events, marks: Marks | None) -> Alignment:
    left: Sequence[Hashable] = _keys(a, set(b.keys))
    right: Sequence[Hashable] = _keys(b, set(a.keys))
    if marks:
        left = list(zip(left, marks(a), strict=True))
        right = list(zip(right, marks(b), strict=True))
    return align(left, right, _likeness(a, b))


def _keys(events: Events, others: set[int]) -> list[int]:
    """The keys to align by. An event whose key is not among `others` goes by what it says.

    So it finds its partner though it has moved too, or though some field differs in every event.
    """
    keys = events.keys.copy()
    for index, key in enumerate(events.keys):
        if key not in others:
            keys[index] = events.said[index] or key
    return keys


def _likeness(a: Events, b: Events) -> Likeness:
    @lru_cache(maxsize=1024)
    def words_of(events: Events, index: int) -> set[bytes]:
        return set(words(canonical_bytes(events.content(index))))

    return lambda i, j: overlap(words_of(a, i), words_of(b, j))


def _strangers(a: Events, i: int, b: Events, j: int) -> bool:
    """Whether a loss and an insertion explain two events better than their changed fields do."""
    if _speaker(a.items[i]) == _speaker(b.items[j]):
        return False
    old_id = a.column("id")[i]
    if is_id(old_id) and old_id == b.column("id")[j]:
        return False
    # A loss and an insertion are two differences, so it takes three changed fields to outdo them.
    first_changes = list(islice(changes(a.content(i), b.content(j)), 3))
    return len(first_changes) == 3


def _speaker(event: Json) -> Json:
    if type(event) is not dict:
        return None
    content = event.get("content")
    if type(content) is dict:
        return event.get("type"), content.get("role")
    return event.get("type"), event.get("role")


def content_findings(pairing: Pairing) -> Iterator[DiffFinding]:
    """Losses, insertions, moves and changed fields. Ids and times are not looked at."""
    a, b = pairing.a, pairing.b
    if pairing.moved:
        yield movement(b.at, pairing.moved, pairing.in_order)
    for i in pairing.removed:
        yield DiffFinding(pairing.path(i), "removed", old=a.items[i])
    for j in pairing.added:
        yield DiffFinding(pairing.path(j), "added", new=b.items[j])
    for i, j, change in _changed_fields(pairing):
        finding = DiffFinding((*b.at, j, *change.path), change.kind, change.old, change.new)
        # A whole part is shown as it is stored, with its id.
        if change.path[:-1] in (("content", "parts"), ("tool_calls",)):
            if change.kind == "added":
                _, finding.new = next(find(b.items[j], change.path))
            elif change.kind == "removed":
                _, finding.old = next(find(a.items[i], change.path))
        yield finding


def _changed_fields(pairing: Pairing) -> Iterator[tuple[int, int, Change]]:
    """Each change within a pair of events, and their positions.

    A backend that alters a field does so in event after event, whatever they say. Such events are
    known by their fingerprints, and are not read again.
    """
    a, b = pairing.a, pairing.b
    known: dict[Hashable, list[Change]] = {}
    for i, j in pairing.unequal:
        if a.said[i] == b.said[j]:
            difference = a.besides[i], b.besides[j]
        else:
            difference = a.keys[i], b.keys[j]
        if difference not in known:
            known[difference] = list(changes_of_unequal(a.content(i), b.content(j)))
        for change in known[difference]:
            yield i, j, change


def movement(at: Path, moved: list[Pair], in_order: list[Pair]) -> DiffFinding:
    """The finding for a change of order: one item that moved, or else one reordering."""
    if len(moved) == 1:
        i, j = moved[0]
        passed = [(old, new) for old, new in in_order if (old < i) != (new < j)]
        # Of two events that swapped places, neither is the one that moved.
        if len(passed) != 1:
            return DiffFinding((*at, i), "moved", i, j)
        moved = moved + passed
    moved = sorted(moved)
    return DiffFinding(at, "reordered", [i for i, _ in moved], [j for _, j in moved])
