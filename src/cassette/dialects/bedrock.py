"""Amazon Bedrock: `invoke`, which carries Anthropic's format, and `converse`."""

from base64 import b64decode, b64encode
from collections.abc import Iterator

from msgspec import Raw, Struct
from msgspec.json import Decoder, encode

from cassette.dialects.anthropic import SIGNATURE, Anthropic
from cassette.dialects.dialect import ChatDialect, Event
from cassette.dialects.draft import Draft
from cassette.dialects.failures import bedrock_error
from cassette.dialects.model import Conversation, Message, Part, Reasoning, Reply, Text, ToolCall
from cassette.dialects.wire import (
    Block,
    Named,
    Reasons,
    arguments_json,
    arguments_object,
    json_text,
    pieces,
    usage_as,
)
from cassette.values.json import Json, parse_json
from cassette.values.paths import Path

_USAGE = ("inputTokens", "outputTokens", "totalTokens")
_REASONS = Reasons(
    {"stop_sequence": "stop", "guardrail_intervened": "content_filter"},
    stop="end_turn",
    tool_calls="tool_use",
    length="max_tokens",
    content_filter="content_filtered",
)


def unwrap_chunk(data: Json) -> Json:
    """The model's own event, which an `invoke` stream carries in base64."""
    if "bytes" not in data:
        return data
    return parse_json(b64decode(data["bytes"]))


class BedrockInvoke(Anthropic):
    name = "bedrock-invoke"
    provider = "bedrock"
    framing = "aws"
    text_precedes_results = False
    write_failure = staticmethod(bedrock_error)

    def read_request(self, body: bytes) -> Conversation:
        asked = super().read_request(body)
        # The path decides both.
        asked.model = ""
        asked.stream = False
        return asked

    def read_event(self, name: str, data: Json, draft: Draft) -> None:
        super().read_event(name, unwrap_chunk(data), draft)

    def write_events(self, reply: Reply, asked: Conversation, size: int) -> Iterator[Event]:
        for _, data in super().write_events(reply, asked, size):
            yield "chunk", {"bytes": b64encode(encode(data)).decode()}


class _ToolPart(Named, rename="camel"):
    """A call or a result."""

    tool_use_id: str | None = None
    input: Raw = Raw()
    content: list[Block] | None = None


class _Block(Block, rename="camel"):
    tool_use: _ToolPart | None = None
    tool_result: _ToolPart | None = None


class _Message(Struct, gc=False):
    role: str | None = None
    content: list[_Block] | None = None


class _Tool(Struct, gc=False, rename="camel"):
    tool_spec: Named | None = None


class _ToolConfig(Struct, gc=False):
    tools: list[_Tool] | None = None


class _Request(Struct, gc=False, rename="camel"):
    messages: list[_Message]
    system: list[Block] | None = None
    tool_config: _ToolConfig | None = None


_decode_request = Decoder(_Request).decode


def _text(blocks: list[Block] | list[_Block] | None) -> str:
    return "".join([block.text or "" for block in blocks or ()])


def _read_message(message: _Message, at: Path) -> Iterator[Message]:
    text = _text(message.content)
    blocks = message.content or ()
    if message.role == "assistant":
        calls = [_read_call(block.tool_use) for block in blocks if block.tool_use]
        yield Message("assistant", text or None, tool_calls=tuple(calls), at=at)
    elif message.role == "user":
        has_results = False
        for position, block in enumerate(blocks):
            result = block.tool_result
            if result:
                has_results = True
                block_at = (*at, "content", position)
                yield Message("tool", _text(result.content), result.tool_use_id, at=block_at)
        if text or not has_results:
            yield Message("user", text, at=at)


def _read_call(use: _ToolPart) -> ToolCall:
    return ToolCall(use.tool_use_id or "", use.name or "", json_text(use.input))


def _tool_names(config: _ToolConfig | None) -> tuple[str, ...]:
    if config is None or config.tools is None:
        return ()
    specs = [tool.tool_spec for tool in config.tools if tool.tool_spec]
    return tuple([spec.name for spec in specs if spec.name])


class BedrockConverse(ChatDialect):
    name = "bedrock-converse"
    provider = "bedrock"
    call_prefix = "toolu_"
    framing = "aws"
    ends_with_reason = True
    write_failure = staticmethod(bedrock_error)

    def read_request(self, body: bytes) -> Conversation:
        request = _decode_request(body)
        system = _text(request.system)
        messages = []
        if system:
            messages.append(Message("system", system, at=("system",)))
        for position, message in enumerate(request.messages):
            messages += _read_message(message, ("messages", position))
        return Conversation("chat", "", messages, _tool_names(request.tool_config))

    def read_whole(self, body: Json, draft: Draft) -> None:
        for block in body["output"]["message"]["content"]:
            _read_block(block, None, draft)
        self.read_event("", body, draft)

    def read_event(self, name: str, data: Json, draft: Draft) -> None:
        block = data.get("start") or data.get("delta")
        if block:
            _read_block(block, data.get("contentBlockIndex"), draft)
        draft.note(finish_reason=_REASONS.read(data.get("stopReason")))
        draft.usage(data.get("usage"), *_USAGE)

    def write_whole(self, reply: Reply, asked: Conversation) -> Json:
        content = [_write_block(part, reply.signature or SIGNATURE) for part in reply.parts]
        message = {"role": reply.role, "content": content}
        return {"output": {"message": message}, "stopReason": _REASONS.write(reply)} | _costs(reply)

    def write_events(self, reply: Reply, asked: Conversation, size: int) -> Iterator[Event]:
        yield "messageStart", {"role": reply.role}
        for index, part in enumerate(reply.parts):
            at = {"contentBlockIndex": index}
            if isinstance(part, ToolCall):
                start = {"toolUse": {"toolUseId": part.id, "name": part.name}}
                yield "contentBlockStart", at | {"start": start}
            for delta in _deltas(part, reply.signature or SIGNATURE, size):
                yield "contentBlockDelta", at | {"delta": delta}
            yield "contentBlockStop", at
        yield "messageStop", {"stopReason": _REASONS.write(reply)}
        yield "metadata", _costs(reply)


def _read_block(block: Json, index: int | None, draft: Draft) -> None:
    """A whole block, the start of one, or a delta."""
    use = block.get("toolUse") or {}
    thought = block.get("reasoningContent") or {}
    if "name" in use:
        draft.call(use.get("toolUseId"), use["name"], None, index)
    draft.arguments(index, use.get("input"))
    draft.reasoning(thought.get("reasoningText", thought).get("text"))
    citations = block.get("citationsContent") or {}
    if citations.get("content"):
        for cited in citations["content"]:
            draft.text(cited.get("text"))
    else:
        draft.text(block.get("text"))


def _write_block(part: Part, signature: str) -> Json:
    if isinstance(part, Text):
        return {"text": part.text}
    if isinstance(part, Reasoning):
        return {"reasoningContent": {"reasoningText": {"text": part.text, "signature": signature}}}
    return {"toolUse": {"toolUseId": part.id, "name": part.name, "input": arguments_object(part)}}


def _deltas(part: Part, signature: str, size: int) -> Iterator[Json]:
    if isinstance(part, Text):
        for piece in pieces(part.text, size):
            yield {"text": piece}
    elif isinstance(part, Reasoning):
        for piece in pieces(part.text, size):
            yield {"reasoningContent": {"text": piece}}
        yield {"reasoningContent": {"signature": signature}}
    else:
        for piece in pieces(arguments_json(part), size):
            yield {"toolUse": {"input": piece}}


def _costs(reply: Reply) -> dict[str, Json]:
    return {"usage": usage_as(reply, *_USAGE), "metrics": {"latencyMs": 0}}
