"""No fixture makes the tool call that a `toolCallId` waits for.

A call counts if its fixture has the same `context`, or if either has none. A call with no `id`
gets a generated one, which no fixture can wait for. Give the call this `id`, or correct the
`toolCallId`. If the id comes from elsewhere, such as a history that the test supplies, excuse
the fixture.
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
    if match.tool_call_id is None:
        return
    emitters = trial.bench.emitters.get(match.tool_call_id, []) if match.tool_call_id else []
    for emitter in emitters:
        if match.context is None or emitter.match.context in (None, match.context):
            return
    cause = "Follow-ups to a call that no fixture makes"
    message = f"no fixture makes a tool call with the id `{match.tool_call_id}`"
    if emitters:
        cause = "Follow-ups to a call that is made only in another context"
        message += f" in the context `{match.context}`; {where(emitters[0])} does in another"
    witness = partial(witness_of, trial.own, trial.bench) if trial.own else None
    yield Finding(fixture, cause, message, tuple(emitters[:1]), witness=witness)
