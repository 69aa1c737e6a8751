"""Narrows the records of equal requests down to the series that answers one live request.

First by fit (host, headers, credential), then by test id, then by the ids that masks hide. Each
step is worked out once and kept, so that call 5,000 costs what the first did.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from math import inf

from cassette.http.messages import Record, Request
from cassette.matching.echo import identity_of
from cassette.matching.fit import (
    ANSWER_CHANGING,
    CHOOSING_HEADERS,
    Leanings,
    choices_of,
    distance,
    has_no_choices,
    leanings_of,
    recorded_choices,
    same_host,
)
from cassette.matching.index import Group
from cassette.matching.playhead import Playhead, Series, test_id_of
from cassette.matching.policies import View
from cassette.matching.volatile import BUILT_IN
from cassette.values.bounded import BoundedDict
from cassette.values.paths import Path

_MOST_POOLS = 20_000
# The parts of a test id that may be new on every run.
_GENERATED = re.compile(
    BUILT_IN["uuid"] + r"|(?<![^\W_])(?:(?=[A-Za-z]*\d)[^\W_]{6,}|\d{4,}|[a-f]{8,}(?![^\W_]))"
)

_Label = Callable[[Record], Hashable]
# A group's positions, by the paths of the choices that their tape has, and then by their values.
_Shelf = dict[tuple[Path, ...], dict[tuple[str | None, ...], list[int]]]


class _Pool:
    """Some of a group's records, which can be split further."""

    def __init__(self, positions: list[int], records: Sequence[Record]) -> None:
        self._positions = positions
        self._records = records
        self._parts: dict[_Label, dict[Hashable, _Pool]] = {}
        self._heads: dict[_Label, Series] = {}
        used = [at for at in positions if not records[at].response.abandoned]
        if not used:
            used = positions
        passed_over = tuple(set(positions).difference(used))
        self.series = Series(hash(tuple(used)), used, passed_over)

    def parts(self, label: _Label) -> dict[Hashable, "_Pool"]:
        if label not in self._parts:
            grouped = defaultdict(list)
            for at in self._positions:
                grouped[label(self._records[at])].append(at)
            self._parts[label] = {key: _Pool(part, self._records) for key, part in grouped.items()}
        return self._parts[label]

    def heads(self, label: _Label) -> Series:
        """The first record of each part. While it is not played, nobody has begun that part."""
        if label not in self._heads:
            firsts = sorted(part.series.positions[0] for part in self.parts(label).values())
            self._heads[label] = Series(hash(tuple(firsts)), firsts)
        return self._heads[label]


class Chooser:
    """Chooses among the `records`.

    While `recording`, a request that may have an answer of its own is given none. The `foreign`
    files are other tools', which may have filtered any header out.
    """

    def __init__(self, records: Sequence[Record], view: View, foreign: Collection[str]) -> None:
        self.recording = False
        self._foreign = foreign
        self._records = records
        self._view = view
        self._plain = {at for at, record in enumerate(self._records) if has_no_choices(record)}
        self._shelves: BoundedDict[int, _Shelf] = BoundedDict(_MOST_POOLS)
        self._pools: BoundedDict[Hashable, _Pool | None] = BoundedDict(_MOST_POOLS)
        # What tests with an id have played, all together.
        self._claims = Playhead()

    def forget_claims(self) -> None:
        self._claims = Playhead()

    def host_of(self, request: Request) -> Request | None:
        """The request if its host counts, as `same_host` takes it."""
        if (request.origin or request.via) and self._view.host_counts:
            return request
        return None

    def choose(self, group: Group, request: Request, playhead: Playhead) -> Series | None:
        positions = group.positions
        if len(positions) == 1 and positions[0] in self._plain and not self.recording:
            # The usual case, told without the cost of a pool.
            recorded = self._records[positions[0]].request
            accept = recorded.headers.get("accept")
            same_types = accept is None or accept == request.headers.get("accept")
            names_no_host = not (request.origin or request.via)
            is_plain = same_types and CHOOSING_HEADERS.isdisjoint(request.headers)
            if is_plain and (names_no_host or same_host(request, recorded)):
                return Series(group.fingerprint, positions)
        pool = self._fitting(group, request)
        if pool is not None:
            pool = self._of_test(pool, test_id_of(request), playhead)
        if pool is None:
            return None
        if self._view.masks and len(pool.series.positions) > 1:
            pool = self._of_identity(pool, request, playhead)
        return pool.series

    def claim(self, position: int, test_id: str, playhead: Playhead) -> None:
        """Note that a test has played a record, which may have been another id's."""
        self._claims.played.add(position)
        owner = _owner(self._records[position])
        if owner and owner != test_id and owner not in playhead.aliases:
            playhead.aliases.append(owner)

    def _fitting(self, group: Group, request: Request) -> _Pool | None:
        shelf = self._shelf(group)
        with_id = any(path[0] == "body" for paths in shelf for path in paths)
        choices = choices_of(request, self._view, with_id=with_id)
        leanings = leanings_of(request, self._view)
        route = (request.origin, request.upstream_name)
        key = (group.fingerprint, route, frozenset(choices.items()), leanings)
        if key not in self._pools:
            positions = self._with_choices(shelf, choices)
            live = self.host_of(request)
            positions = [at for at in positions if same_host(live, self._records[at].request)]
            positions = self._closest(positions, leanings)
            self._pools[key] = _Pool(positions, self._records) if positions else None
        return self._pools[key]

    def _by_tape(self, positions: list[int]) -> list[list[int]]:
        """Tapes differ in which headers they keep, so only one tape's records are compared."""
        by_file = defaultdict(list)
        for at in positions:
            by_file[self._records[at].file].append(at)
        return list(by_file.values())

    def _shelf(self, group: Group) -> _Shelf:
        shelf = self._shelves.get(group.fingerprint)
        if shelf is not None:
            return shelf
        shelf = {}
        for positions in self._by_tape(group.positions):
            choices = {at: recorded_choices(self._records[at], self._view) for at in positions}
            stored = set().union(*choices.values())
            if all(map(self._has_every_choice, positions)):
                stored.update(ANSWER_CHANGING)
            paths = tuple(sorted(stored))
            by_values = shelf.setdefault(paths, {})
            for at, own in choices.items():
                by_values.setdefault(tuple(map(own.get, paths)), []).append(at)
        self._shelves[group.fingerprint] = shelf
        return shelf

    def _has_every_choice(self, position: int) -> bool:
        """Whether cassette recorded a call, so that a header which it lacks was not sent."""
        record = self._records[position]
        return bool(record.recorded_at) and record.file not in self._foreign

    def _with_choices(self, shelf: _Shelf, choices: dict[Path, str]) -> list[int]:
        positions: list[int] = []
        for paths, by_values in shelf.items():
            if self.recording and not set(choices).issubset(paths):
                continue
            positions += by_values.get(tuple(map(choices.get, paths)), ())
        return positions

    def _closest(self, positions: list[int], leanings: Leanings) -> list[int]:
        closest = []
        for of_tape in self._by_tape(positions):
            # Most cookies sign nobody in. Those that do show in the status.
            by_cookie = len({self._records[at].response.status for at in of_tape}) > 1
            distances = {}
            for at in of_tape:
                points = distance(leanings, self._records[at], self._view, by_cookie=by_cookie)
                if points is not None:
                    distances[at] = points
            least = min(distances.values(), default=inf)
            closest += [at for at, points in distances.items() if points == least]
        return sorted(closest)

    def _of_test(self, pool: _Pool, test_id: str, playhead: Playhead) -> _Pool | None:
        """A test's own records. Failing those, an id that is new on every run takes over one's."""
        by_owner = pool.parts(_owner)
        for owner in (test_id, *playhead.aliases):
            if owner in by_owner:
                return by_owner[owner]
        alike = pool.parts(owner_pattern).get(_pattern(test_id))
        if alike is not None:
            unclaimed = self._claims.next_of(alike.heads(_owner))
            if unclaimed is not None:
                return by_owner[_owner(self._records[unclaimed])]
        if "" in by_owner:
            return by_owner[""]
        return None if self.recording else pool

    def _of_identity(self, pool: _Pool, request: Request, playhead: Playhead) -> _Pool:
        """The records about the same things, where a mask has made all ids look alike."""
        by_identity = pool.parts(self._identity)
        if len(by_identity) == 1:
            return pool
        live = identity_of(self._view.hidden(request))
        known = tuple(playhead.originals.get(value, value) for value in live)
        if known in by_identity:
            return by_identity[known]
        untouched = playhead.next_of(pool.heads(self._identity))
        if untouched is None or untouched == playhead.next_of(pool.series):
            return pool
        return by_identity[self._identity(self._records[untouched])]

    def _identity(self, record: Record) -> tuple[str, ...]:
        return identity_of(self._view.hidden(record.request))


def _owner(record: Record) -> str:
    return test_id_of(record.request)


def _pattern(test_id: str) -> str:
    return _GENERATED.sub("*", test_id)


def owner_pattern(record: Record) -> str:
    """The id of the test that made a call, without the parts that may be new on every run."""
    return _pattern(_owner(record))
