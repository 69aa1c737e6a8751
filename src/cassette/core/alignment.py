"""Pairs the items of two lists, so that an insertion, a loss or a move stays one change."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise

from msgspec import Struct

Pair = tuple[int, int]
Likeness = Callable[[int, int], float]

# Past this many comparisons in one gap, its items are paired by position.
_PAIRING_BUDGET = 200_000


class Alignment(Struct):
    """Positions in the left and the right list. Each position appears once."""

    kept: list[Pair]
    moved: list[Pair]
    changed: list[Pair]
    removed: list[int]
    added: list[int]


def align(left: Sequence[Hashable], right: Sequence[Hashable], likeness: Likeness) -> Alignment:
    """Align by the items' keys; `likeness` (0 to 1) picks partners among the items left over."""
    kept = _in_common_order(left, right)
    free_left = set(range(len(left))).difference(i for i, _ in kept)
    free_right = set(range(len(right))).difference(j for _, j in kept)

    waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
    for i in sorted(free_left):
        waiting[left[i]].append(i)
    moved = [(waiting[right[j]].popleft(), j) for j in sorted(free_right) if waiting.get(right[j])]
    free_left.difference_update(i for i, _ in moved)
    free_right.difference_update(j for _, j in moved)

    changed: list[Pair] = []
    if free_left and free_right:
        for (i0, j0), (i1, j1) in pairwise([(-1, -1), *kept, (len(left), len(right))]):
            if i1 - i0 > 1 and j1 - j0 > 1:
                lefts = [i for i in range(i0 + 1, i1) if i in free_left]
                rights = [j for j in range(j0 + 1, j1) if j in free_right]
                changed += _pair_up(lefts, rights, likeness)
    removed = sorted(free_left.difference(i for i, _ in changed))
    added = sorted(free_right.difference(j for _, j in changed))
    return Alignment(kept, moved, changed, removed, added)


def _in_common_order(left: Sequence[Hashable], right: Sequence[Hashable]) -> list[Pair]:
    # Without the items that only one side has, the rest usually agrees outright.
    numbers = {key: number for number, key in enumerate(set(left).intersection(right))}
    lefts = [i for i, key in enumerate(left) if key in numbers]
    rights = [j for j, key in enumerate(right) if key in numbers]
    a = [numbers[left[i]] for i in lefts]
    b = [numbers[right[j]] for j in rights]
    if a == b:
        return list(zip(lefts, rights, strict=True))

    from rapidfuzz.distance import Levenshtein

    # The hint makes the search banded, so few edits cost linear time.
    blocks = Levenshtein.editops(a, b, score_hint=31).as_matching_blocks()
    return [(lefts[m.a + n], rights[m.b + n]) for m in blocks for n in range(m.size)]


def _pair_up(lefts: list[int], rights: list[int], likeness: Likeness) -> list[Pair]:
    """Give each item of the shorter side a partner, in order, for the most likeness in all."""
    if len(lefts) > len(rights):
        return [(i, j) for j, i in _pair_up(rights, lefts, lambda j, i: likeness(i, j))]
    spare = len(rights) - len(lefts)
    if not lefts or not spare or len(lefts) * (spare + 1) > _PAIRING_BUDGET:
        return list(zip(lefts, rights, strict=False))
    # totals[n][s]: the best for the first n items, with at most s of the other side passed over.
    totals = [[0.0] * (spare + 1)]
    for n, i in enumerate(lefts):
        row, best = [], 0.0
        for skipped in range(spare + 1):
            best = max(best, totals[n][skipped] + likeness(i, rights[n + skipped]))
            row.append(best)
        totals.append(row)
    pairs, skipped = [], spare
    for n in reversed(range(len(lefts))):
        skipped = totals[n + 1].index(totals[n + 1][skipped])
        pairs.append((lefts[n], rights[n + skipped]))
    return pairs[::-1]
