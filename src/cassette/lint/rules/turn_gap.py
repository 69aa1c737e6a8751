"""A script skips a turn.

Fixtures for one `userMessage` are written for turns 0 and 2, say, and nothing but a catch-all
is there for turn 1. The strict rule misses at that turn, and the relaxed rule serves the
earlier fixture again. Add the turn, or renumber the later ones. A gap is right where the user
says something else in between, or where the Responses API counts parallel calls as a turn
each; then excuse the fixture.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

from cassette.fixtures.model import Fixture
from cassette.fixtures.verdicts import where
from cassette.lint.finding import Finding
from cassette.lint.trial import Ask, Step, Trial
from cassette.lint.witness import witness_of

SEVERITY = "warning"


def check(trial: Trial) -> Iterator[Finding]:
    turn, own = trial.fixture.match.turn_index or 0, trial.own
    if turn < 2 or own is None or own.ask.conversation.kind != "chat":
        return
    asks = [own.ask, trial.minimal(with_tool_result=not trial.first_turn)]
    earlier = max(_earlier(trial.fixture, turn, asks), key=lambda found: found[0], default=None)
    if earlier is None or (skipped := earlier[0] + 1) == turn:
        return
    before = earlier[1]
    steps = [trial.step(ask, skipped) for ask in asks]
    followed = (
        Trial(before, trial.bench).play_out(strict=True) if trial.bench.calls[before] else None
    )
    if any(map(_is_scripted, steps + (followed.steps[1:2] if followed else []))):
        return
    yield Finding(
        trial.fixture,
        "Scripts that skip a turn",
        f"nothing is written for turn {skipped}, between {where(before)} and this turn {turn}",
        related=(before,),
        witness=partial(witness_of, steps[0], trial.bench),
    )


def _earlier(fixture: Fixture, turn: int, asks: list[Ask]) -> Iterator[tuple[int, Fixture]]:
    """From each group of the same script, the last fixture before this turn."""
    for ask in asks:
        for group in ask.groups:
            if before := bisect_left(group.turns, turn):
                other = group.first_at[group.turns[before - 1]]
                if other.match.user_message == fixture.match.user_message:
                    yield group.turns[before - 1], other


def _is_scripted(step: Step) -> bool:
    served = step.served(strict=True)
    return served is not None and bool(served.match.as_written().keys() - {"context"})
