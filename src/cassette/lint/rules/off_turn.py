"""A fixture is also served a turn away from its `turnIndex`.

That is the purpose of the relaxed rule, and true of most fixtures with a `turnIndex`, so this
is off by default. Select it to list the fixtures that `--strict-turn-index` would hold back.
"""

from collections.abc import Iterator
from functools import partial

from cassette.fixtures.verdicts import drift
from cassette.lint.finding import Finding
from cassette.lint.trial import Trial
from cassette.lint.witness import witness_of

SEVERITY = "note"


def check(trial: Trial) -> Iterator[Finding]:
    fixture, own = trial.fixture, trial.own
    if own is None or fixture.match.turn_index is None or own.ask.conversation.kind != "chat":
        return
    for turn in (own.turn + 1, own.turn - 1):
        step = trial.step(own.ask, max(turn, trial.first_turn))
        if step.relaxed and step.relaxed.relaxed and step.served() is fixture:
            message = f"also served at turn {step.turn}, {drift(step.relaxed)}"
            witness = partial(witness_of, step, trial.bench)
            yield Finding(fixture, "Served off their turn", message, witness=witness)
            return
