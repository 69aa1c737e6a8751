"""A fixture's tool calls lead to a request that no fixture matches.

Many scripts end with a call on purpose, as when a tool only draws something, so this is off by
default. If the agent does send the result back, add a follow-up with the call's `toolCallId`.
"""

from collections.abc import Iterator
from functools import partial

from cassette.fixtures.verdicts import where
from cassette.lint.endings import MOST_REPLAYED
from cassette.lint.finding import Finding
from cassette.lint.simulation import FixtureCase
from cassette.lint.witness import request_of
from cassette.values.json import Json

SEVERITY = "note"


def check(case: FixtureCase) -> Iterator[Finding]:
    playthrough = case.playthrough
    if playthrough is None or playthrough.ending != "miss":
        return
    caller = playthrough.last
    name = case.simulator.calls[caller][-1].name
    witness = None
    if playthrough.skipped <= MOST_REPLAYED:
        witness = partial(_missed_request, case)
    yield Finding(
        case.fixture,
        "Tool results that nothing answers",
        f"nothing answers the result of {name}, which {where(caller)} calls",
        related=(caller,),
        witness=witness,
    )


def _missed_request(case: FixtureCase) -> dict[str, Json] | None:
    playthrough = case.play_out(strict=False, whole=True)
    if playthrough is None:
        return None
    return request_of(playthrough.steps[-1], case.simulator)
