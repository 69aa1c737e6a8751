"""The strict and the relaxed rule serve different things at a turn that the script reaches.

The turns are the fixture's own, and those reached by answering its tool calls. The finding
names what each rule serves, the turn, and whether the relaxed rule's choice comes late (its
`turnIndex` has passed) or early. To see both, give the witness to `cassette diagnose` with
and without `--strict-turn-index`.

Such a script depends on which rule is on. Tell its fixtures apart by content, with
`hasToolResult` or `toolCallId`; `--fix` tries the first.
"""

from collections.abc import Iterator
from functools import partial

from cassette.fixtures.verdicts import drift, where
from cassette.lint.finding import Finding
from cassette.lint.remedies import keep_from_tool_results
from cassette.lint.trial import Step, Trial
from cassette.lint.witness import witness_of

SEVERITY = "warning"


def check(trial: Trial) -> Iterator[Finding]:
    step = trial.own if trial.own and trial.own.diverges else _later_divergence(trial)
    if step is None or step.relaxed is None:
        return
    relaxed, strict = step.relaxed.fixture, step.served(strict=True)
    direction = "after" if step.relaxed.reason == "passed-turn" else "before"
    outcome = "in place of another" if strict else "where the strict rule misses"
    yield Finding(
        trial.fixture,
        f"The relaxed rule serves a fixture {direction} its turn, {outcome}",
        f"at turn {step.turn} the strict rule serves {where(strict) if strict else 'nothing'}, "
        f"and the relaxed rule serves {where(relaxed)}, {drift(step.relaxed)} "
        f"(turnIndex {relaxed.match.turn_index})",
        related=(strict, relaxed) if strict else (relaxed,),
        witness=partial(witness_of, step, trial.bench),
        remedies=keep_from_tool_results(relaxed, step),
    )


def _later_divergence(trial: Trial) -> Step | None:
    """The first in its conversation, unless the fixture that loses there reports the same."""
    if trial.play is None:
        return None
    step = next((step for step in trial.play.steps if step.diverges), None)
    if step and (loser := step.served(strict=True)):
        theirs = Trial(loser, trial.bench).own
        if theirs and theirs.diverges and theirs.served() is step.served():
            return None
    return step
