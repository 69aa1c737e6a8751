"""A sequence has two fixtures for one step.

The first is served and the counter moves on, so the second never is. Renumber it, or delete it.
"""

from collections.abc import Iterator
from functools import partial

from cassette.fixtures.verdicts import where
from cassette.lint.finding import Finding
from cassette.lint.trial import Trial
from cassette.lint.witness import witness_of

SEVERITY = "warning"


def check(trial: Trial) -> Iterator[Finding]:
    fixture, step = trial.fixture, trial.fixture.match.sequence_index
    if step is None:
        return
    if (first := trial.bench.index.sequence_of[fixture].steps[step]) is not fixture:
        yield Finding(
            fixture,
            "Sequence steps that are written twice",
            f"sequenceIndex {step} is already taken by {where(first)}",
            related=(first,),
            witness=partial(witness_of, trial.own, trial.bench) if trial.own else None,
        )
