"""A fixture's tool calls lead to a request that no fixture matches.

Many scripts end with a call on purpose, as when a tool only draws something, so this is off by
default. If the agent does send the result back, add a follow-up with the call's `toolCallId`.
"""

from collections.abc import Iterator
from functools import partial

from cassette.fixtures.verdicts import where
from cassette.lint.finding import Finding
from cassette.lint.trial import Trial
from cassette.lint.witness import witness_of

SEVERITY = "note"


def check(trial: Trial) -> Iterator[Finding]:
    if (play := trial.play) and play.ending == "miss" and (caller := play.steps[-2].served()):
        name, missed = trial.bench.calls[caller][-1].name, play.steps[-1]
        yield Finding(
            trial.fixture,
            "Tool results that nothing answers",
            f"nothing answers the result of {name}, which {where(caller)} calls",
            related=(caller,),
            witness=partial(witness_of, missed, trial.bench),
        )
