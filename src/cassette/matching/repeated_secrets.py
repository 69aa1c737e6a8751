"""Gives a program its own secret back, where a model's reply only repeated it from the request.

A user names a password, and the model hands it to a tool, which would refuse the mask. So the
recorder notes where the request has that value, and replay takes what the live one has there.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from cassette.dialects.model import Reply
from cassette.dialects.registry import read_conversation, read_reply
from cassette.http.checksums import without_checksums
from cassette.http.messages import REDACTED, Record, Request, Response
from cassette.matching.echo import echoed
from cassette.redact.masks import MASK
from cassette.redact.recorded import hidden_values

# A request header on the tape, which holds a place such as `mask 2 of 3` or `word 5 of 9`.
REPEATS = "x-cassette-repeats"
_MOST_TRIED = 8


def with_note(masked: Record, plain: Record) -> Record:
    """The masked call, with a note if a value in its request makes its reply whole again."""
    if MASK not in masked.response.body:
        return masked
    said = read_reply(plain.request, plain.response)
    kept = read_reply(plain.request, masked.response)
    if not (isinstance(said, Reply) and isinstance(kept, Reply)):
        return masked
    whole = _words_of(said)
    rest = _words_of(kept)
    places: dict[str, str] = {}
    for place, value in _values(masked.request, plain.request):
        if value not in places and whole.count(value) > rest.count(value):
            places[value] = place
    for value in sorted(places, key=len, reverse=True)[:_MOST_TRIED]:
        if read_reply(plain.request, _with_value(masked.response, value)) == said:
            headers = masked.request.headers | {REPEATS: places[value]}
            return replace(masked, request=replace(masked.request, headers=headers))
    return masked


def with_live_secret(response: Response, recorded: Request, live: Request) -> Response:
    """The reply to a request that has a note. It stays masked if an edit has outdated that."""
    value = dict(_values(recorded, live)).get(recorded.headers[REPEATS])
    return _with_value(response, value) if value else response


def _values(masked: Request, plain: Request) -> Iterator[tuple[str, str]]:
    """Each place and its value: behind the request's masks, and then the user's words."""
    yield from _numbered("mask", hidden_values(masked, plain))
    conversation = read_conversation(masked)
    if conversation:
        texts = [message.text or "" for message in conversation.messages if message.role == "user"]
        words = [word.strip("\"'`.,") for word in " ".join(texts).split()]
        yield from _numbered("word", words)


def _numbered(kind: str, values: list[str]) -> Iterator[tuple[str, str]]:
    for number, value in enumerate(values, 1):
        yield f"{kind} {number} of {len(values)}", value


def _words_of(reply: Reply) -> str:
    return " ".join([reply.text, reply.reasoning, *(call.arguments for call in reply.tool_calls)])


def _with_value(response: Response, value: str) -> Response:
    """A header's mask is a cookie's or a token's, and stays."""
    chunks = echoed(response, {REDACTED: value}, {}).chunks
    return replace(response, headers=without_checksums(response.headers), chunks=chunks)
