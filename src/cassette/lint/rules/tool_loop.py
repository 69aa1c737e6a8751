"""A fixture starts tool calls that never end.

The fixture wins at its own turn and calls tools, and answering every call only brings more
calls. The usual cause is a fixture that still matches once its tool has answered. Under the
relaxed rule a `turnIndex` that has passed outranks every fixture without one, so this loops
although the follow-up comes first:

    {"match": {"toolCallId": "call_1"}, "response": {"content": "Sunny."}},
    {"match": {"userMessage": "weather", "turnIndex": 0},
     "response": {"toolCalls": [{"id": "call_1", "name": "forecast"}]}}

Add `"hasToolResult": false` to the fixture that repeats, as `--fix` does, and give its call a
follow-up. Calls are answered with empty text, so a follow-up that needs `toolResultContains`
ends no loop. The witness is the request at which a fixture is served again.
"""

from collections.abc import Iterator

from cassette.fixtures.model import Fixture
from cassette.fixtures.verdicts import where
from cassette.lint.finding import Finding, Remedy
from cassette.lint.repair import keep_from_tool_results
from cassette.lint.simulation import FixtureCase, Playthrough
from cassette.lint.witness import witness_of

SEVERITY = "error"

_MOST_SHOWN = 6

_STRICT_ENDS = "Conversations that loop only under the relaxed rule"
_STRICT_MISSES = "Conversations that loop under the relaxed rule, and miss under the strict one"
_BOTH = "Conversations that loop under both rules"


def check(case: FixtureCase) -> Iterator[Finding]:
    relaxed = case.playthrough
    if relaxed is None or relaxed.ending != "loop":
        return
    cause, strict_ending = _under_the_strict_rule(case, relaxed)
    message = (
        f"answering its tool calls never ends: {_describe(relaxed.cycle, case)}{strict_ending}"
    )
    if relaxed.skipped:
        yield Finding(case.fixture, cause, message, related=relaxed.cycle[:_MOST_SHOWN])
        return
    repeated_step = relaxed.steps[-1]
    remedies: list[Remedy] = []
    for fixture in relaxed.cycle:
        remedies += keep_from_tool_results(fixture, repeated_step)
    yield Finding(
        case.fixture,
        cause,
        message,
        related=relaxed.cycle,
        witness=witness_of(repeated_step, case.simulator),
        remedies=tuple(remedies),
    )


def _under_the_strict_rule(case: FixtureCase, relaxed: Playthrough) -> tuple[str, str]:
    """The finding's cause, and what its message adds about the strict rule."""
    if relaxed.divergence() is None:
        return _BOTH, ""
    strict = case.play_out(strict=True)
    if strict is not None:
        if strict.ending == "loop":
            return _BOTH, ""
        if strict.ending == "reply":
            return _STRICT_ENDS, f"; under the strict rule it ends at {where(strict.last)}"
    return _STRICT_MISSES, "; under the strict rule it ends in a miss"


def _describe(cycle: tuple[Fixture, ...], case: FixtureCase) -> str:
    parts = []
    for fixture in cycle[:_MOST_SHOWN]:
        names = ", ".join(call.name for call in case.simulator.calls[fixture])
        parts.append(f"{where(fixture)} calls {names}")
    if len(cycle) > _MOST_SHOWN:
        parts.append(f"{len(cycle) - _MOST_SHOWN} more")
    return " → ".join([*parts, "again"])
