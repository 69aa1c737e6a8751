"""Google's Interactions API, in which a conversation is a list of steps."""

from collections.abc import Iterator

from msgspec import Raw, Struct
from msgspec.json import Decoder

from cassette.dialects.dialect import ChatDialect, Event
from cassette.dialects.draft import Draft
from cassette.dialects.failures import interactions_error
from cassette.dialects.model import Conversation, Message, Part, Reply, Role, Text, ToolCall
from cassette.dialects.wire import (
    Block,
    Reasons,
    arguments_json,
    arguments_object,
    json_text,
    listed,
    pieces,
    text_of,
    usage_as,
)
from cassette.values.json import Json
from cassette.values.paths import Path

_USAGE = ("total_input_tokens", "total_output_tokens", "total_tokens")
_STATUSES = Reasons(stop="completed", tool_calls="requires_action", length="incomplete")
# Who speaks, by a step's type or, in the API's earlier form, by a turn's role.
_SPEAKERS: dict[str | None, Role] = {
    "user_input": "user",
    "model_output": "assistant",
    "user": "user",
    "model": "assistant",
    "assistant": "assistant",
    "system": "system",
}


class _Step(Block):
    """A step, a turn, a block of content or a tool. Their fields overlap."""

    role: str | None = None
    content: "str | list[_Step] | None" = None
    parts: "list[_Step] | None" = None
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Raw = Raw()
    result: Raw = Raw()
    output: Raw = Raw()

    @property
    def speaker(self) -> Role | None:
        return _SPEAKERS.get(self.role or self.type)

    @property
    def is_call(self) -> bool:
        return self.type == "function_call"

    @property
    def is_result(self) -> bool:
        return self.type is not None and self.type.endswith("_result")


class _Request(Struct, gc=False):
    input: str | list[_Step] | _Step
    model: str | None = None
    agent: str | None = None
    system_instruction: str | None = None
    tools: list[_Step] | None = None
    stream: bool | None = None
    previous_interaction_id: str | None = None


_decode_request = Decoder(_Request).decode


def _read_input(given: str | list[_Step] | _Step) -> list[Message]:
    if isinstance(given, str):
        return [Message("user", given, at=("input",))]
    steps = listed(given)
    if not any(step.speaker or step.is_call or step.is_result for step in steps):
        return [Message("user", text_of(steps) or "", at=("input",))]
    messages: list[Message] = []
    for position, step in enumerate(steps):
        at = ("input", position)
        if step.speaker:
            messages += _read_turn(step, step.speaker, at)
        elif step.is_result:
            messages.append(_read_result(step, at))
        elif step.is_call:
            # Text and parallel calls are steps of one reply.
            if not messages or messages[-1].role != "assistant":
                messages.append(Message("assistant", at=at))
            messages[-1].tool_calls += (_read_call(step),)
    return messages


def _read_turn(turn: _Step, speaker: Role, at: Path) -> list[Message]:
    content = turn.content or turn.parts
    text = text_of(content)
    blocks = content if isinstance(content, list) else []
    calls = tuple([_read_call(block) for block in blocks if block.is_call])
    if calls:
        return [Message("assistant", text, None, calls, at)]
    messages = []
    for position, block in enumerate(blocks):
        if block.is_result:
            messages.append(_read_result(block, (*at, "content", position)))
    if text or not messages:
        messages.append(Message(speaker, text or "", at=at))
    return messages


def _read_call(step: _Step) -> ToolCall:
    return ToolCall(step.id or step.call_id or "", step.name or "", json_text(step.arguments))


def _read_result(step: _Step, at: Path) -> Message:
    return Message("tool", json_text(step.result or step.output), step.call_id or step.id, at=at)


class Interactions(ChatDialect):
    name = "gemini-interactions"
    provider = "gemini"
    reply_prefix = "int_"
    holds_conversations = True
    ends_with_reason = True
    write_failure = staticmethod(interactions_error)

    def read_request(self, body: bytes) -> Conversation:
        request = _decode_request(body)
        messages = _read_input(request.input)
        if request.system_instruction:
            system = Message("system", request.system_instruction, at=("system_instruction",))
            messages.insert(0, system)
        functions = [tool for tool in request.tools or () if tool.type == "function"]
        tools = tuple([tool.name for tool in functions if tool.name])
        asked = Conversation("chat", request.model or request.agent or "", messages, tools)
        asked.stream = bool(request.stream)
        asked.continues = request.previous_interaction_id
        return asked

    def read_whole(self, body: Json, draft: Draft) -> None:
        _read_state(body, draft)
        for step in body["steps"]:
            _read_step(step, None, draft)

    def read_event(self, name: str, data: Json, draft: Draft) -> None:
        if "interaction" in data:
            _read_state(data["interaction"], draft)
        step = data.get("step") or data.get("delta")
        if step:
            _read_step(step, data.get("index"), draft)

    def write_whole(self, reply: Reply, asked: Conversation) -> Json:
        body = _state(reply) | {"role": "model", "steps": [_write_step(p) for p in reply.parts]}
        if reply.text or not reply.tool_calls:
            body["output_text"] = reply.text
        return body

    def write_events(self, reply: Reply, asked: Conversation, size: int) -> Iterator[Event]:
        for number, (kind, fields) in enumerate(_events(reply, size), 1):
            yield "", {"event_type": kind, **fields, "event_id": f"evt_{number}"}


def _read_state(interaction: Json, draft: Draft) -> None:
    draft.note(id=interaction.get("id"), model=interaction.get("model"))
    draft.usage(interaction.get("usage"), *_USAGE)
    if interaction.get("status") != "in_progress":
        draft.note(finish_reason=_STATUSES.read(interaction.get("status")))


def _read_step(step: Json, index: int | None, draft: Draft) -> None:
    """A whole step, the start of one, a delta, or a block of content."""
    kind = step.get("type")
    if kind == "text":
        draft.text(step.get("text"))
    elif kind == "model_output":
        for block in step.get("content") or ():
            _read_step(block, index, draft)
    elif kind == "thought":
        for block in step.get("summary") or ():
            draft.reasoning(block.get("text"))
    elif kind == "thought_summary":
        draft.reasoning(step["content"].get("text"))
    elif kind == "function_call":
        draft.call(step.get("id"), step["name"], step.get("arguments"), index)
    elif kind == "arguments_delta":
        draft.arguments(index, step.get("arguments"))


def _state(reply: Reply) -> dict[str, Json]:
    status = _STATUSES.write(reply)
    usage = usage_as(reply, *_USAGE)
    return {"id": reply.id, "status": status, "model": reply.model, "usage": usage}


def _write_step(part: Part) -> dict[str, Json]:
    if isinstance(part, ToolCall):
        call = {"id": part.id, "name": part.name, "arguments": arguments_object(part)}
        return {"type": "function_call", **call}
    blocks = [{"type": "text", "text": part.text}]
    if isinstance(part, Text):
        return {"type": "model_output", "content": blocks}
    return {"type": "thought", "summary": blocks}


def _events(reply: Reply, size: int) -> Iterator[Event]:
    begun = {"id": reply.id, "status": "in_progress", "model": reply.model}
    yield "interaction.created", {"interaction": begun}
    for index, part in enumerate(reply.parts):
        yield "step.start", {"index": index, "step": _opened(part)}
        for delta in _deltas(part, size):
            yield "step.delta", {"index": index, "delta": delta}
        yield "step.stop", {"index": index}
    yield "interaction.completed", {"interaction": _state(reply)}


def _opened(part: Part) -> Json:
    """A step as it is announced, before any delta."""
    step = _write_step(part)
    if isinstance(part, ToolCall):
        return step | {"arguments": {}}
    return {"type": step["type"]}


def _deltas(part: Part, size: int) -> Iterator[Json]:
    if isinstance(part, ToolCall):
        for piece in pieces(arguments_json(part), size):
            yield {"type": "arguments_delta", "arguments": piece}
    elif isinstance(part, Text):
        for piece in list(pieces(part.text, size)) or [""]:
            yield {"type": "text", "text": piece}
    else:
        for piece in pieces(part.text, size):
            yield {"type": "thought_summary", "content": {"type": "text", "text": piece}}
