"""Shortlists the groups that resemble a request, without comparing it with each of them."""

from array import array
from collections import Counter, defaultdict
from heapq import nlargest, nsmallest

from cassette.matching.index import Group, Index
from cassette.values.alignment import common_prefix_length
from cassette.values.words import words

# Words are counted from the rarest on, so those past the budget are the ones that say least.
_COUNTING_BUDGET = 60_000
_SAMPLES = 32


class WordIndex:
    """The groups by their words. It is filled on the first miss, as most runs never need it."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._holders: defaultdict[bytes, array[int]] = defaultdict(lambda: array("I"))
        self._sizes: list[int] = []
        self._boilerplate: set[bytes] = set()
        self._opening = b""
        self._ending = b""

    def shortlist(self, canonical: bytes, length: int) -> list[Group]:
        """The groups that have most of the request's words, and those that differ from it least."""
        groups = self._index.groups
        if len(groups) <= length:
            return list(groups)
        self._catch_up()
        shared = self._count_shared_words(canonical)
        sizes = self._sizes
        size = len(canonical)

        def by_overlap(number: int) -> tuple[int, int]:
            return shared[number], -abs(len(groups[number].canonical) - size)

        def by_distance(number: int) -> tuple[int, int]:
            return 2 * shared[number] - sizes[number], -abs(len(groups[number].canonical) - size)

        # A request that is all boilerplate shares no telling word with its own recording.
        plain = nsmallest(length, range(len(groups)), sizes.__getitem__)
        among = sorted({*shared, *plain})
        best = [*nlargest(length, among, by_distance), *nlargest(length, among, by_overlap)]
        return [groups[number] for number in dict.fromkeys(best)]

    def _count_shared_words(self, canonical: bytes) -> Counter[int]:
        """How many of the request's words each group has, by the group's number."""
        known = [self._holders[word] for word in set(words(canonical)) if word in self._holders]
        shared: Counter[int] = Counter()
        budget = _COUNTING_BUDGET
        for holders in sorted(known, key=len):
            in_every_group = len(holders) == len(self._index.groups)
            if budget <= 0 or (in_every_group and shared):
                break
            shared.update(holders)
            budget -= len(holders)
        return shared

    def _catch_up(self) -> None:
        """Take in the groups that were added since the last miss."""
        holders = self._holders
        groups = self._index.groups
        if not self._sizes:
            # Most of an agent's request is its tools and system prompt, which tell nothing.
            step = len(groups) // _SAMPLES + 1
            samples = [group.canonical for group in groups[::step]]
            self._boilerplate = set(words(samples[0])).intersection(*map(words, samples[1:]))
            self._opening = _common_opening(samples)
            self._ending = _common_opening([sample[::-1] for sample in samples])[::-1]
        for number in range(len(self._sizes), len(groups)):
            middle = groups[number].canonical.removeprefix(self._opening).removesuffix(self._ending)
            distinct = set(words(middle)) - self._boilerplate
            self._sizes.append(len(distinct))
            for word in distinct:
                holders[word].append(number)


def _common_opening(texts: list[bytes]) -> bytes:
    """What all the texts begin with, up to a quote, so that no word is cut."""
    first = min(texts)
    shared = common_prefix_length(first, max(texts))
    return first[: first.rfind(b'"', 0, shared) + 1]
