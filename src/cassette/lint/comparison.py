"""The strict-versus-relaxed table: what relaxing `turnIndex` does to a set of requests."""

from functools import lru_cache
from typing import Literal

from msgspec import Struct, field

from cassette.fixtures.index import Selection
from cassette.lint.simulation import FixtureCase

_OFFSETS = (-2, -1, 1, 2)


class OutcomeCounts(Struct):
    """Requests, by what changes when the strict rule gives way to the relaxed one."""

    requests: int = 0
    unchanged: int = 0
    miss_to_hit: int = 0
    hit_to_miss: int = 0
    other_fixture: int = 0

    def add(self, strict: Selection | None, relaxed: Selection | None) -> None:
        self.requests += 1
        if strict is relaxed:
            self.unchanged += 1
        elif strict is None:
            self.miss_to_hit += 1
        elif relaxed is None:
            self.hit_to_miss += 1
        elif strict.fixture is relaxed.fixture:
            self.unchanged += 1
        else:
            self.other_fixture += 1


class TurnRuleComparison(Struct):
    """The two rows of the table.

    `own_turn` counts each request as it is. `off_turn` counts it again one and two turns earlier
    and later, where those turns can occur.
    """

    source: Literal["fixtures", "requests"]
    own_turn: OutcomeCounts = field(default_factory=OutcomeCounts)
    off_turn: OutcomeCounts = field(default_factory=OutcomeCounts)

    def add_case(self, case: FixtureCase) -> None:
        own = case.own_step
        if own is None:
            return
        self.own_turn.add(own.strict, own.relaxed)
        for turn in other_turns(own.query.conversation.kind, own.turn, case.first_turn):
            step = own
            if own.query.turn_matters:
                step = case.step(own.query, turn)
            self.off_turn.add(step.strict, step.relaxed)


@lru_cache(maxsize=64)
def other_turns(kind: str, turn: int, first_turn: int) -> list[int]:
    """The turns near this one at which a request could come as well."""
    if kind != "chat":
        return []
    return [turn + offset for offset in _OFFSETS if turn + offset >= first_turn]
