"""Which recorded calls are later turns of a conversation whose reply has been replaced."""

from collections.abc import Hashable

from cassette.dialects.model import Message, Reply
from cassette.dialects.registry import read_conversation, read_reply
from cassette.http.messages import Record
from cassette.values.json import parse_json


def sequels_of(old: list[Record], retried: set[int], waiting: set[int]) -> set[int]:
    """Of the `waiting` calls, those that go on from a retried one's reply, which has gone.

    One that only begins alike, with another model or another reply, is another conversation.
    """
    sequels = set()
    exchanges = set()
    reply_ids = set()
    for at in sorted(retried | waiting):
        record = old[at]
        conversation = read_conversation(record.request)
        if conversation is None:
            continue
        turns = [conversation.model, *map(_turn, conversation.messages)]
        if at in waiting:
            previous = parse_json(record.request.body).get("previous_response_id")
            repeats_one = any(tuple(turns[:length]) in exchanges for length in range(len(turns)))
            if not repeats_one and previous not in reply_ids:
                continue
            sequels.add(at)
        reply = read_reply(record.request, record.response)
        if isinstance(reply, Reply):
            answer = Message("assistant", reply.text, tool_calls=tuple(reply.tool_calls))
            exchanges.add((*turns, _turn(answer)))
            reply_ids.add(reply.id)
    return sequels


def stage_of(record: Record) -> Hashable:
    """How far which conversation has come, whatever the model has replied on the way."""
    conversation = read_conversation(record.request)
    if conversation is None:
        return None
    asked = tuple(message.text for message in conversation.messages if message.role == "user")
    return conversation.model, asked, conversation.turn


def _turn(message: Message) -> Hashable:
    """What is left of a message once a program has taken it from a reply and sent it back."""
    if message.tool_calls:
        return message.role, tuple((call.id, call.name) for call in message.tool_calls)
    return message.role, (message.text or "").strip()
