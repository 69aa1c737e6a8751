"""Two fixtures have the same `match`, down to the `turnIndex`.

The first always wins. This is usually a copy whose turn was not raised, or a call that was
recorded twice. Renumber the second, or delete it.
"""

from collections.abc import Iterator
from functools import partial

from cassette.fixtures.verdicts import where
from cassette.lint.finding import Finding
from cassette.lint.trial import Trial
from cassette.lint.witness import witness_of

SEVERITY = "warning"


def check(trial: Trial) -> Iterator[Finding]:
    fixture, match = trial.fixture, trial.fixture.match
    if match.turn_index is None or match.sequence_index is not None:
        return
    first = trial.bench.index.group_of[fixture].first_at[match.turn_index]
    if first is not fixture:
        yield Finding(
            fixture,
            "Turns that are written twice",
            f"turn {match.turn_index} is already written at {where(first)}",
            related=(first,),
            witness=partial(witness_of, trial.own, trial.bench) if trial.own else None,
        )
