"""The strict and the relaxed rule serve different things at a turn that the script reaches.

The turns are the fixture's own, and those reached by answering its tool calls. The finding
names what each rule serves, the turn, and whether the relaxed rule's choice comes late (its
`turnIndex` has passed) or early. To see both, give the witness to `cassette diagnose` with
and without `--strict-turn-index`.

Such a script depends on which rule is on. Tell its fixtures apart by content, with
`hasToolResult` or `toolCallId`; `--fix` tries the first.
"""

from collections.abc import Iterator

from cassette.fixtures.model import Fixture
from cassette.fixtures.verdicts import drift, where
from cassette.lint.finding import Finding
from cassette.lint.repair import keep_from_tool_results
from cassette.lint.simulation import FixtureCase, Step
from cassette.lint.witness import witness_of

SEVERITY = "warning"


def check(case: FixtureCase) -> Iterator[Finding]:
    step = case.own_step
    if step is None or not step.diverges:
        step = _later_divergence(case)
    if step is None or step.relaxed is None:
        return
    relaxed = step.relaxed.fixture
    strict = step.served(strict=True)
    direction = "after" if step.relaxed.reason == "passed-turn" else "before"
    related: tuple[Fixture, ...]
    if strict is None:
        outcome = "where the strict rule misses"
        strict_serves = "nothing"
        related = (relaxed,)
    else:
        outcome = "in place of another"
        strict_serves = where(strict)
        related = (strict, relaxed)
    witness = None
    # A step that was not played belongs to another fixture's conversation.
    if case.playthrough is None or step is not case.playthrough.later_divergence:
        witness = witness_of(step, case.simulator)
    yield Finding(
        case.fixture,
        f"The relaxed rule serves a fixture {direction} its turn, {outcome}",
        f"at turn {step.turn} the strict rule serves {strict_serves}, "
        f"and the relaxed rule serves {where(relaxed)}, {drift(step.relaxed)} "
        f"(turnIndex {relaxed.match.turn_index})",
        related=related,
        witness=witness,
        remedies=keep_from_tool_results(relaxed, step),
    )


def _later_divergence(case: FixtureCase) -> Step | None:
    """The first step that diverges later on, unless the fixture that loses there reports it."""
    if case.playthrough is None:
        return None
    step = case.playthrough.divergence()
    if step is None:
        return None
    loser = step.served(strict=True)
    if loser is not None:
        theirs = FixtureCase(loser, case.simulator).own_step
        if theirs and theirs.diverges and theirs.served() is step.served():
            return None
    return step
