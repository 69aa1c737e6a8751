"""No request that a fixture matches can be at its `turnIndex`.

The turn counts the assistant's messages. A tool result follows one, so it never comes at turn
0; an embedding request has none, so it is always at turn 0. The strict rule never serves such
a fixture. Correct the `turnIndex`, or remove it.
"""

from collections.abc import Iterator
from functools import partial

from cassette.lint.finding import Finding
from cassette.lint.trial import Trial
from cassette.lint.witness import witness_of

SEVERITY = "warning"


def check(trial: Trial) -> Iterator[Finding]:
    turn, own = trial.fixture.match.turn_index, trial.own
    if turn is not None and own and own.turn != turn:
        why = "a tool result comes at turn 1 or later" if own.turn else "embeddings have no turns"
        yield Finding(
            trial.fixture,
            "Turns that cannot occur",
            f"turnIndex {turn} cannot occur: {why}",
            witness=partial(witness_of, own, trial.bench),
        )
