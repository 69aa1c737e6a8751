"""The strict-versus-relaxed table: what relaxing `turnIndex` does to a set of requests."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, field

from cassette.fixtures.index import FixtureIndex, Selection
from cassette.lint.trial import Trial

if TYPE_CHECKING:
    from cassette.fixtures.offline import Sent

_OFFSETS = (-2, -1, 1, 2)


class Tally(Struct):
    """Requests, by what changes when the strict rule gives way to the relaxed one."""

    requests: int = 0
    unchanged: int = 0
    miss_to_hit: int = 0
    hit_to_miss: int = 0
    other_fixture: int = 0

    def add(self, strict: Selection | None, relaxed: Selection | None) -> None:
        self.requests += 1
        if strict is relaxed or (strict and relaxed and strict.fixture is relaxed.fixture):
            self.unchanged += 1
        elif strict is None:
            self.miss_to_hit += 1
        elif relaxed is None:
            self.hit_to_miss += 1
        else:
            self.other_fixture += 1


class Comparison(Struct):
    """`off_turn` has each request again, one and two turns earlier and later, where possible."""

    source: Literal["fixtures", "requests"]
    own_turn: Tally = field(default_factory=Tally)
    off_turn: Tally = field(default_factory=Tally)

    def add_trial(self, trial: Trial) -> None:
        if (own := trial.own) is None:
            return
        self.own_turn.add(own.strict, own.relaxed)
        for turn in _other_turns(own.ask.conversation.kind, own.turn, trial.first_turn):
            step = trial.step(own.ask, turn) if own.ask.turn_matters else own
            self.off_turn.add(step.strict, step.relaxed)


def compare_traffic(index: FixtureIndex, traffic: Iterable["Sent"]) -> Comparison:
    """Plays the traffic in order, with sequence counters of its own for each rule."""
    comparison = Comparison("requests")
    for sent in traffic:
        asking = sent.conversation
        groups = index.matching(index.vocabulary.met_by(asking, sent.context))
        tests = {strict: f"{strict} {sent.test_id}" for strict in (True, False)}
        others = _other_turns(asking.kind, asking.turn, bool(asking.tool_results))
        for turn in (*others, asking.turn):
            picks = [
                index.select_among(groups, turn, index.counter(test), strict=strict)
                for strict, test in tests.items()
            ]
            (comparison.own_turn if turn == asking.turn else comparison.off_turn).add(*picks)
        for pick, test in zip(picks, tests.values(), strict=True):
            if pick:
                index.count(pick.fixture, test)
    return comparison


@lru_cache(maxsize=64)
def _other_turns(kind: str, turn: int, first_turn: int) -> list[int]:
    if kind != "chat":
        return []
    return [turn + offset for offset in _OFFSETS if turn + offset >= first_turn]
