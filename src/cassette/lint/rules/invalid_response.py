"""A response is missing, malformed, empty, or of the wrong kind for its requests.

A missing or malformed one stops `cassette replay` from starting, and the other rules pass over
the entry. The rest load: a reply with no text and no call, a call with no name, an empty
embedding or error message, and an embedding for a chat request or the reverse, which is served
as a 500. So does audio, an image or a video that is not valid base64, which reaches the client
as other bytes, or fails to decode there.
"""

from collections.abc import Iterator

from cassette.dialects.media.model import is_base64
from cassette.dialects.model import Text
from cassette.fixtures.model import ScriptedResponse
from cassette.lint.finding import Finding
from cassette.lint.simulation import FixtureCase

SEVERITY = "error"


def check(case: FixtureCase) -> Iterator[Finding]:
    """Checks an entry that loaded. The schema reports those that did not."""
    fixture = case.fixture
    kind = case.fixture.response.kind
    asked: str | None = kind
    if case.own_step:
        asked = case.own_step.query.conversation.kind
    # Gemini's chat sends images and audio too.
    is_inline = asked == "chat" and fixture.response.attachments
    if kind not in (asked, "error") and not is_inline:
        message = f"it matches {asked} requests, but its response is for {kind} requests"
        yield Finding(fixture, "Responses of the wrong kind", message, path=("response",))
        return
    lack = _empty_part(case)
    if lack:
        yield Finding(fixture, "Responses with an empty part", lack, path=("response",))
    if not all(map(is_base64, _encoded_files(fixture.response))):
        message = f"its {fixture.response.medium} is not valid base64"
        yield Finding(fixture, "Media that cannot be decoded", message, path=("response",))


def _encoded_files(response: ScriptedResponse) -> Iterator[str]:
    for attachment in response.attachments:
        yield attachment.data
    if response.video and response.video.b64:
        yield response.video.b64


def _empty_part(case: FixtureCase) -> str | None:
    """Says which part of the response is empty, if one is."""
    response = case.fixture.response
    if response.error is not None:
        if not response.error.message:
            return "the error has no message"
        return None
    calls = case.simulator.calls[case.fixture]
    if not all(call.name for call in calls):
        return "a tool call has no name"
    if calls or (response.content and not response.blocks):
        return None
    if response.kind == "chat" and all(part == Text("") for part in response.parts):
        return "the reply has no text and no tool call"
    if response.embedding == []:
        return "the embedding is empty"
    return None
