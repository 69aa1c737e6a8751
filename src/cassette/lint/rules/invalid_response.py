"""A response is missing, malformed, empty, or of the wrong kind for its requests.

A missing or malformed one stops `cassette replay` from starting, and the other rules pass over
the entry. The rest load: a reply with no text and no call, a call with no name, an empty
embedding or error message, and an embedding for a chat request or the reverse, which is served
as a 500.
"""

from collections.abc import Iterator

from cassette.dialects.model import Text
from cassette.fixtures.model import Fixture
from cassette.lint.finding import Finding
from cassette.lint.trial import Trial

SEVERITY = "error"


def check(trial: Trial) -> Iterator[Finding]:
    """Only for entries that load: the schema finds the rest."""
    fixture, kind = trial.fixture, trial.fixture.response.kind
    asked = trial.own.ask.conversation.kind if trial.own else kind
    if kind not in (asked, "error"):
        message = f"it matches {asked} requests, but its response is for {kind} requests"
        yield Finding(fixture, "Responses of the wrong kind", message, path=("response",))
    elif lack := _lack(fixture, trial):
        yield Finding(fixture, "Responses with an empty part", lack, path=("response",))


def _lack(fixture: Fixture, trial: Trial) -> str | None:
    response = fixture.response
    if response.error is not None:
        return None if response.error.message else "the error has no message"
    if calls := trial.bench.calls[fixture]:
        return None if all(call.name for call in calls) else "a tool call has no name"
    if response.content and not response.blocks:
        return None
    if response.kind == "chat" and all(part == Text("") for part in response.parts):
        return "the reply has no text and no tool call"
    return "the embedding is empty" if response.embedding == [] else None
