"""OpenAI's Responses API: its input items, its output items, and the events that build those up."""

from base64 import b64encode
from collections.abc import Iterator

from msgspec import Raw, Struct, ValidationError
from msgspec.json import Decoder

from cassette.dialects.dialect import ChatDialect, Event
from cassette.dialects.draft import Draft
from cassette.dialects.failures import openai_error
from cassette.dialects.model import (
    Conversation,
    Message,
    Part,
    Reasoning,
    Reply,
    Role,
    Text,
    ToolCall,
)
from cassette.dialects.wire import (
    Content,
    Format,
    Named,
    Reasons,
    Unread,
    json_text,
    pieces,
    text_of,
    usage_as,
)
from cassette.values.json import Json

_USAGE = ("input_tokens", "output_tokens", "total_tokens")
_REASONS = Reasons(length="max_output_tokens")
_CUT_SHORT = ("max_output_tokens", "content_filter")
# A client asks for its reasoning in encrypted form by name, or by storing nothing.
_ENCRYPTED = "reasoning.encrypted_content"
_UNSTORED = "unstored"
_TEXT_TYPES = ("input_text", "output_text")
_ROLES: dict[str | None, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}


class _Item(Named):
    type: str | None = None
    role: str | None = None
    content: Content = None
    call_id: str | None = None
    arguments: Raw = Raw()
    output: Content | Unread = None


class _Tool(Named):
    type: str | None = None


class _Request(Struct, gc=False):
    input: str | list[_Item] | None = None
    model: str | None = None
    instructions: str | None = None
    tools: list[_Tool] | None = None
    response_format: Format | None = None
    stream: bool | None = None
    store: bool | None = None
    include: list[str] | None = None
    # Each of these can stand in for the input.
    prompt: Raw = Raw()
    previous_response_id: str | None = None
    conversation: Raw = Raw()


_decode_request = Decoder(_Request).decode


def _read_items(items: list[_Item]) -> Iterator[Message]:
    """The messages of an `input` list.

    A result whose call the provider holds, not the request, implies an assistant message.
    """
    seen_calls: set[str | None] = set()
    called_this_turn = after_reference = False
    for position, item in enumerate(items):
        at = ("input", position)
        if item.role in _ROLES:
            yield Message(_ROLES[item.role], text_of(item.content, _TEXT_TYPES) or "", at=at)
            if item.role == "user":
                called_this_turn = False
        elif item.type == "function_call":
            call = ToolCall(item.call_id or "", item.name or "", json_text(item.arguments))
            yield Message("assistant", None, None, (call,), at)
            seen_calls.add(item.call_id)
            called_this_turn = True
        elif item.type == "function_call_output":
            if item.call_id not in seen_calls:
                if not (after_reference or called_this_turn):
                    yield Message("assistant")
                seen_calls.add(item.call_id)
                called_this_turn = True
            yield Message("tool", text_of(item.output), item.call_id, (), at)
        elif item.type == "item_reference":
            yield Message("assistant", "", at=at)
        else:
            continue
        after_reference = item.type == "item_reference"


class OpenAIResponses(ChatDialect):
    name = "openai-responses"
    provider = "openai"
    reply_prefix = "resp_"
    holds_conversations = True
    write_failure = staticmethod(openai_error)

    def read_request(self, body: bytes) -> Conversation:
        request = _decode_request(body)
        messages = []
        if request.instructions:
            messages.append(Message("system", request.instructions, at=("instructions",)))
        if isinstance(request.input, str):
            messages.append(Message("user", request.input, at=("input",)))
        elif request.input is not None:
            messages += _read_items(request.input)
        elif not (request.prompt or request.previous_response_id or request.conversation):
            raise ValidationError("Object missing required field `input`")
        tools = []
        for tool in request.tools or ():
            if tool.type == "function" and tool.name:
                tools.append(tool.name)
        wanted = request.response_format.type if request.response_format else None
        asked = Conversation("chat", request.model or "", messages, tuple(tools), wanted)
        asked.stream = bool(request.stream)
        asked.continues = request.previous_response_id
        if request.include and _ENCRYPTED in request.include:
            asked.options = (_ENCRYPTED,)
        elif request.store is False:
            asked.options = (_UNSTORED,)
        return asked

    def read_whole(self, body: Json, draft: Draft) -> None:
        _read_state(body, draft)
        for item in body["output"]:
            _read_item(item, draft, None)

    def read_event(self, name: str, data: Json, draft: Draft) -> None:
        kind = data.get("type", name)
        index = data.get("output_index")
        if "response" in data:
            _read_state(data["response"], draft)
        elif kind == "response.output_item.added" and "call_id" in data["item"]:
            _read_item(data["item"], draft, index)
        elif kind in ("response.output_text.delta", "response.refusal.delta"):
            draft.text(data["delta"])
        elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            draft.reasoning(data["delta"])
        elif kind.endswith((".function_call_arguments.delta", ".custom_tool_call_input.delta")):
            draft.arguments(index, data["delta"])

    def write_whole(self, reply: Reply, asked: Conversation) -> Json:
        return _response_object(reply, asked)

    def write_events(self, reply: Reply, asked: Conversation, size: int) -> Iterator[Event]:
        whole = _response_object(reply, asked)
        for number, (kind, fields) in enumerate(_response_events(whole, size)):
            name = f"response.{kind}"
            yield name, {"type": name, **fields, "sequence_number": number}

    def writes_ids_plainly(self, asked: Conversation, reasons: bool) -> bool:
        # Encrypted reasoning holds its item's id in base64.
        if reasons:
            return not asked.options
        return _ENCRYPTED not in asked.options


def _read_state(response: Json, draft: Draft) -> None:
    draft.note(id=response.get("id"), model=response.get("model"))
    draft.note(created=int(response.get("created_at") or 0))
    draft.usage(response.get("usage"), *_USAGE)
    if response.get("status") == "completed":
        draft.note(finish_reason="stop")
    elif response.get("incomplete_details"):
        draft.note(finish_reason=_REASONS.read(response["incomplete_details"].get("reason")))


def _read_item(item: Json, draft: Draft, index: int | None) -> None:
    kind = item.get("type")
    if kind == "message":
        for block in item["content"]:
            draft.text(block.get("text") or block.get("refusal"))
    elif kind == "reasoning":
        for block in (item.get("summary") or []) + (item.get("content") or []):
            draft.reasoning(block.get("text"))
    elif kind in ("function_call", "custom_tool_call"):
        arguments = item.get("arguments") or item.get("input")
        draft.call(item.get("call_id"), item["name"], arguments, index)


def _response_object(reply: Reply, asked: Conversation) -> dict[str, Json]:
    reason = _REASONS.write(reply)
    cut_short = reason in _CUT_SHORT
    details = {
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "id": reply.id,
        "object": "response",
        "created_at": reply.created,
        "model": reply.model,
        "status": "incomplete" if cut_short else "completed",
        "error": None,
        "incomplete_details": {"reason": reason} if cut_short else None,
        "output": _write_items(reply, asked),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage_as(reply, *_USAGE) | details,
    }


def _write_items(reply: Reply, asked: Conversation) -> list[Json]:
    """The output items: reasoning first, then web searches, then all else."""
    thoughts = [part for part in reply.parts if isinstance(part, Reasoning)]
    if not thoughts and _ENCRYPTED in asked.options:
        thoughts = [Reasoning("")]
    others = [part for part in reply.parts if not isinstance(part, Reasoning)]
    items = []
    for position, source in enumerate([*thoughts, *reply.web_searches, *others]):
        prefix, item = _write_item(source)
        item_id = f"{prefix}_{reply.id.removeprefix('resp_')}{position}"
        if isinstance(source, Reasoning) and asked.options:
            item["encrypted_content"] = _encrypted(item_id)
        items.append({"id": item_id, **item, "status": "completed"})
    return items


def _encrypted(item_id: str) -> str:
    """A stand-in that clients only send back. It is aimock's, which tests may have asserted on."""
    return b64encode(f"aimock-encrypted-reasoning:{item_id}".encode()).decode()


def _write_item(source: Part | str) -> tuple[str, dict[str, Json]]:
    """The prefix of an item's id, and the item. A string is the query of a web search."""
    if isinstance(source, str):
        return "ws", {"type": "web_search_call", "action": {"type": "search", "query": source}}
    if isinstance(source, Text):
        block = {"type": "output_text", "text": source.text, "annotations": [], "logprobs": []}
        return "msg", {"type": "message", "role": "assistant", "content": [block]}
    if isinstance(source, Reasoning):
        summary = [{"type": "summary_text", "text": source.text}] if source.text else []
        return "rs", {"type": "reasoning", "summary": summary}
    call = {"call_id": source.id, "name": source.name, "arguments": source.arguments}
    return "fc", {"type": "function_call", **call}


def _response_events(whole: Json, size: int) -> Iterator[Event]:
    """Each event's type after `response.`, and its own fields."""
    pending: Json = {
        "status": "in_progress",
        "incomplete_details": None,
        "output": [],
        "usage": None,
    }
    yield "created", {"response": whole | pending}
    yield "in_progress", {"response": whole | pending}
    for index, item in enumerate(whole["output"]):
        yield "output_item.added", {"output_index": index, "item": opened_item(item)}
        for kind, fields in item_events(item, size):
            yield kind, {"item_id": item["id"], "output_index": index, **fields}
        yield "output_item.done", {"output_index": index, "item": item}
    yield whole["status"], {"response": whole}


def opened_item(item: Json) -> Json:
    """An output item as it is announced, before any delta."""
    opened = item | {"status": "in_progress"}
    if item["type"] == "function_call":
        opened["arguments"] = ""
    elif item["type"] == "message":
        opened["content"] = []
    elif item["type"] == "reasoning":
        opened["summary"] = []
        opened.pop("encrypted_content", None)
    return opened


def item_events(item: Json, size: int) -> Iterator[Event]:
    """The events that fill an opened item."""
    if item["type"] == "function_call":
        for piece in pieces(item["arguments"], size):
            yield "function_call_arguments.delta", {"delta": piece}
        yield "function_call_arguments.done", {"name": item["name"], "arguments": item["arguments"]}
    elif item["type"] == "message":
        at: Json = {"content_index": 0, "logprobs": []}
        yield from _text_events("content_part", "output_text", item["content"][0], at, size)
    elif item["type"] == "reasoning" and item["summary"]:
        at = {"summary_index": 0}
        yield from _text_events(
            "reasoning_summary_part", "reasoning_summary_text", item["summary"][0], at, size
        )


def _text_events(part: str, text: str, block: Json, at: Json, size: int) -> Iterator[Event]:
    yield f"{part}.added", at | {"part": block | {"text": ""}}
    for piece in pieces(block["text"], size):
        yield f"{text}.delta", at | {"delta": piece}
    yield f"{text}.done", at | {"text": block["text"]}
    yield f"{part}.done", at | {"part": block}
