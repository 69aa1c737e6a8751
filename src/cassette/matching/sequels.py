"""Which recorded calls are later turns of a conversation whose reply has been replaced."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import groupby

from cassette.dialects.model import Conversation, Message, Reply, ToolCall
from cassette.dialects.registry import read_conversation, read_reply
from cassette.http.messages import Record
from cassette.values.json import canonical_bytes, embedded_json

# In the Responses API, a request may name a part of a reply by this id, and not repeat it.
_ITEM_ID = re.compile(rb'"((?:msg|fc|rs)_[\w-]+)"')

# The calls on a tape, by the ids that their replies gave out and by what had been said by then.
_Sources = defaultdict[Hashable, set[int]]


def sequels_of(old: list[Record], retried: set[int], waiting: set[int]) -> set[int]:
    """Of the `waiting` calls, those that go on from a retried one's reply, which has gone.

    One that only begins alike, with another model or another reply, is another conversation.
    """
    if not waiting:
        return set()
    sources = _sources_in(old)
    gone = set(retried)
    copies = Counter(old[at].request.body for at in waiting | retried)
    dropped = Counter(old[at].request.body for at in retried)
    for at in sorted(waiting):
        body = old[at].request.body
        forerunners = set(_forerunners(old[at], sources))
        # Of conversations that went exactly alike, as many go on as have kept their beginning.
        if dropped[body] * len(forerunners) < copies[body] * len(forerunners & gone):
            dropped[body] += 1
            gone.add(at)
    return gone - retried


def stage_of(record: Record) -> Hashable:
    """Which question a conversation has come to, whatever the model has replied on the way."""
    conversation = read_conversation(record.request)
    if conversation is None:
        return None
    asked = tuple(message.text for message in conversation.messages if message.role == "user")
    return conversation.model, asked


def _sources_in(records: list[Record]) -> _Sources:
    sources: _Sources = defaultdict(set)
    for at, record in enumerate(records):
        conversation = read_conversation(record.request)
        reply = read_reply(record.request, record.response)
        if conversation is None or not isinstance(reply, Reply):
            continue
        answer = Message("assistant", reply.text, tool_calls=tuple(reply.tool_calls))
        *_, (said, _) = _replies(conversation, answer)
        ids = [reply.id, *(call.id for call in reply.tool_calls)]
        for key in filter(None, (said, *ids, *_ITEM_ID.findall(record.response.body))):
            sources[key].add(at)
    return sources


def _forerunners(record: Record, sources: _Sources) -> Iterator[int]:
    """The calls whose replies a request names or repeats."""
    conversation = read_conversation(record.request)
    if conversation is None:
        return
    yield from sources[conversation.continues]
    for item_id in _ITEM_ID.findall(record.request.body):
        if len(sources[item_id]) == 1:
            yield from sources[item_id]
    for said, call_ids in _replies(conversation):
        # An id outlasts a handoff to another prompt. But some providers give none, or one to all.
        named = [at for key in call_ids if len(sources[key]) == 1 for at in sources[key]]
        yield from named or sources[said]


def _replies(conversation: Conversation, *more: Message) -> Iterator[tuple[Hashable, list[str]]]:
    """For each of the model's replies, all that had been said by its end, and its calls' ids.

    A program may send one reply back as several messages, and without the text beside its calls.
    """
    said: list[Hashable] = [conversation.model]
    for role, run in groupby([*conversation.messages, *more], lambda message: message.role):
        messages = list(run)
        calls = [call for message in messages for call in message.tool_calls]
        text = "".join(message.text or "" for message in messages).strip()
        said.append((role, tuple(map(_without_id, calls)) or text))
        if role == "assistant":
            yield tuple(said), [call.id for call in calls]


def _without_id(call: ToolCall) -> Hashable:
    return call.name, canonical_bytes(embedded_json(call.arguments) or None)
