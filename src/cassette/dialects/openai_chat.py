"""OpenAI's chat completions, which Azure and many other providers speak too."""

from collections.abc import Iterator

from msgspec import Raw, Struct
from msgspec.json import Decoder

from cassette.dialects.dialect import ChatDialect, Event
from cassette.dialects.draft import Draft
from cassette.dialects.failures import openai_error
from cassette.dialects.model import Conversation, Message, Reasoning, Reply, Role, Text, ToolCall
from cassette.dialects.wire import (
    Content,
    Format,
    Named,
    Reasons,
    json_text,
    pieces,
    text_of,
    usage_as,
)
from cassette.values.json import Json

USAGE = ("prompt_tokens", "completion_tokens", "total_tokens")
_REASONS = Reasons()
_ROLES: dict[str | None, Role] = {
    "system": "system",
    "developer": "developer",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}


class _Function(Named):
    arguments: Raw = Raw()


class _Call(Struct, gc=False):
    id: str | None = None
    function: _Function | None = None


class _Message(Struct, gc=False):
    role: str | None = None
    content: Content = None
    tool_call_id: str | None = None
    tool_calls: list[_Call] | None = None


class Tool(Named):
    function: Named | None = None


class _StreamOptions(Struct, gc=False):
    include_usage: bool | None = None


class ChatRequest(Struct, gc=False):
    """The body of a chat request. Cohere and Ollama use this shape too."""

    messages: list[_Message]
    model: str | None = None
    tools: list[Tool] | None = None
    response_format: Format | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None


decode_request = Decoder(ChatRequest).decode


def read_messages(request: ChatRequest) -> list[Message]:
    messages = []
    for position, message in enumerate(request.messages):
        content = message.content
        # Most content is a string, and this spares a call for each message.
        text = content if type(content) is str else text_of(content)
        calls = _read_calls(message.tool_calls) if message.tool_calls else ()
        role = _ROLES.get(message.role, "other")
        messages.append(Message(role, text, message.tool_call_id, calls, ("messages", position)))
    return messages


def _read_calls(calls: list[_Call]) -> tuple[ToolCall, ...]:
    read = []
    for call in calls:
        function = call.function
        if function:
            read.append(ToolCall(call.id or "", function.name or "", json_text(function.arguments)))
    return tuple(read)


def function_names(tools: list[Tool]) -> tuple[str, ...]:
    names = []
    for tool in tools:
        if tool.function and tool.function.name:
            names.append(tool.function.name)
    return tuple(names)


def write_call(call: ToolCall, arguments: str) -> dict[str, Json]:
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def read_content(content: Json, draft: Draft) -> None:
    """Add a string, or the list of text and thinking blocks that Mistral and Cohere send."""
    if not isinstance(content, list):
        draft.text(content)
        return
    for block in content:
        thinking = block.get("thinking")
        if isinstance(thinking, list):
            for piece in thinking:
                draft.reasoning(piece.get("text"))
        else:
            draft.reasoning(thinking)
        draft.text(block.get("text"))


class OpenAIChat(ChatDialect):
    name = "openai-chat"
    provider = "openai"
    reply_prefix = "chatcmpl-"
    ends_with_reason = True
    reasoning_keys: tuple[str, ...] = ("reasoning_content",)
    write_failure = staticmethod(openai_error)

    def read_request(self, body: bytes) -> Conversation:
        request = decode_request(body)
        asked = Conversation("chat", request.model or "", read_messages(request))
        if request.tools:
            asked.tools = function_names(request.tools)
        if request.response_format:
            asked.response_format = request.response_format.type
        if request.stream:
            asked.stream = True
            if request.stream_options and request.stream_options.include_usage:
                asked.options = ("include_usage",)
        return asked

    def read_whole(self, body: Json, draft: Draft) -> None:
        self._read(body, body["choices"], "message", draft)

    def read_event(self, name: str, data: Json, draft: Draft) -> None:
        self._read(data, data.get("choices") or (), "delta", draft)

    def _read(self, body: Json, choices: Json, member: str, draft: Draft) -> None:
        draft.note(
            id=body.get("id"), model=body.get("model"), created=int(body.get("created") or 0)
        )
        draft.note(system_fingerprint=body.get("system_fingerprint"))
        draft.usage(body.get("usage") or (body.get("x_groq") or {}).get("usage"), *USAGE)
        for choice in choices:
            if choice.get("index"):  # only the first choice is read
                continue
            message = choice.get(member) or {}
            draft.reasoning(message.get("reasoning_content") or message.get("reasoning"))
            read_content(message.get("content") or message.get("refusal"), draft)
            for call in message.get("tool_calls") or ():
                _read_reply_call(call, draft)
            draft.note(finish_reason=choice.get("finish_reason"))

    def write_whole(self, reply: Reply, asked: Conversation) -> Json:
        calls = [write_call(call, call.arguments) for call in reply.tool_calls]
        content = None if _has_only_calls(reply) else reply.text
        message: Json = {"role": reply.role, "content": content, "refusal": None}
        if reply.reasoning:
            message |= dict.fromkeys(self.reasoning_keys, reply.reasoning)
        if calls:
            message["tool_calls"] = calls
        body = _envelope(reply, "chat.completion", {"message": message}, _REASONS.write(reply))
        return body | {"usage": usage_as(reply, *USAGE)}

    def write_events(self, reply: Reply, asked: Conversation, size: int) -> Iterator[Event]:
        kind = "chat.completion.chunk"
        for delta in self._deltas(reply, size):
            yield "", _envelope(reply, kind, {"delta": delta}, None)
        last = _envelope(reply, kind, {"delta": {}}, _REASONS.write(reply))
        yield "", last
        if "include_usage" in asked.options:
            yield "", last | {"choices": [], "usage": usage_as(reply, *USAGE)}
        yield "", b"[DONE]"

    def _deltas(self, reply: Reply, size: int) -> Iterator[Json]:
        yield {"role": reply.role, "content": None if _has_only_calls(reply) else ""}
        index = 0
        for part in reply.parts:
            if isinstance(part, Text):
                for piece in pieces(part.text, size):
                    yield {"content": piece}
            elif isinstance(part, Reasoning):
                for piece in pieces(part.text, size):
                    yield dict.fromkeys(self.reasoning_keys, piece)
            else:
                for piece_of_call in self.call_pieces(part, size):
                    yield {"tool_calls": [{"index": index} | piece_of_call]}
                index += 1

    def call_pieces(self, call: ToolCall, size: int) -> Iterator[dict[str, Json]]:
        yield write_call(call, "")
        for piece in pieces(call.arguments, size):
            yield {"function": {"arguments": piece}}


def _read_reply_call(call: Json, draft: Draft) -> None:
    """Add a whole call, the start of one, or a further piece of its arguments."""
    function = call.get("function") or call.get("custom") or {}
    arguments = function.get("arguments") or function.get("input")
    if function.get("name"):
        draft.call(call.get("id"), function["name"], arguments, call.get("index"))
    else:
        draft.arguments(call.get("index"), arguments)


def _has_only_calls(reply: Reply) -> bool:
    return bool(reply.tool_calls) and not reply.text


def _envelope(reply: Reply, kind: str, choice: Json, reason: str | None) -> dict[str, Json]:
    body = {
        "id": reply.id,
        "object": kind,
        "created": reply.created,
        "model": reply.model,
        "choices": [{"index": 0, **choice, "logprobs": None, "finish_reason": reason}],
    }
    if reply.system_fingerprint is not None:
        body["system_fingerprint"] = reply.system_fingerprint
    return body
