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
from functools import partial

from cassette.fixtures.verdicts import where
from cassette.lint.finding import Finding
from cassette.lint.remedies import keep_from_tool_results
from cassette.lint.trial import Trial
from cassette.lint.witness import witness_of

SEVERITY = "error"

_MOST_SHOWN = 6

_STRICT_ENDS = "Conversations that loop only under the relaxed rule"
_STRICT_MISSES = "Conversations that loop under the relaxed rule, and miss under the strict one"
_BOTH = "Conversations that loop under both rules"


def check(trial: Trial) -> Iterator[Finding]:
    if (play := trial.play) is None or play.ending != "loop":
        return
    strict = trial.play_out(strict=True) if any(step.diverges for step in play.steps) else play
    laps = [
        f"{where(fixture)} calls {', '.join(call.name for call in trial.bench.calls[fixture])}"
        for fixture in play.cycle[:_MOST_SHOWN]
    ]
    if len(play.cycle) > _MOST_SHOWN:
        laps.append(f"{len(play.cycle) - _MOST_SHOWN} more")
    message = f"answering its tool calls never ends: {' → '.join(laps)} → again"
    cause = _BOTH
    if strict is None or strict.ending != "loop":
        end = strict.steps[-1].served(strict=True) if strict else None
        cause = _STRICT_ENDS if end else _STRICT_MISSES
        message += f"; under the strict rule it ends {f'at {where(end)}' if end else 'in a miss'}"
    again = play.steps[-1]
    yield Finding(
        trial.fixture,
        cause,
        message,
        related=play.cycle,
        witness=partial(witness_of, again, trial.bench),
        remedies=sum((keep_from_tool_results(fixture, again) for fixture in play.cycle), ()),
    )
