"""Ollama's own API: `/api/chat` and `/api/generate`. Both stream unless told not to."""

from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from cassette.dialects.dialect import ChatDialect, Event
from cassette.dialects.draft import Draft
from cassette.dialects.failures import ollama_error
from cassette.dialects.model import Conversation, Message, Part, Reply, ToolCall
from cassette.dialects.openai_chat import decode_request, function_names, read_messages
from cassette.dialects.wire import Reasons, arguments_object, pieces, present, usage_as
from cassette.values.json import Json

_USAGE = ("prompt_eval_count", "eval_count")
_REASONS = Reasons(stop="stop", tool_calls="stop")
_END_OF_9999 = 253_402_300_799
_DURATIONS = ("total_duration", "load_duration", "prompt_eval_duration", "eval_duration")


class OllamaChat(ChatDialect):
    name = "ollama-chat"
    provider = "ollama"
    framing = "lines"
    call_prefix = None
    write_failure = staticmethod(ollama_error)

    def read_request(self, body: bytes) -> Conversation:
        request = decode_request(body)
        messages = read_messages(request)
        for message in messages:
            message.tool_call_id = None
        tools = function_names(request.tools or [])
        stream = request.stream is not False
        return Conversation("chat", request.model or "", messages, tools, stream=stream)

    def read_whole(self, body: Json, draft: Draft) -> None:
        message = body.get("message", body)
        draft.reasoning(message.get("thinking"))
        draft.text(message.get("content") or message.get("response"))
        for call in message.get("tool_calls") or ():
            draft.call(call.get("id"), call["function"]["name"], call["function"].get("arguments"))
        draft.note(model=body.get("model"))
        draft.usage(body, *_USAGE)
        if body["done"]:
            draft.note(finish_reason=body.get("done_reason") or "stop")

    def write_whole(self, reply: Reply, asked: Conversation) -> Json:
        return self._chunk(reply, reply.parts) | self._ending(reply)

    def write_events(self, reply: Reply, asked: Conversation, size: int) -> Iterator[Event]:
        for part in reply.parts:
            if isinstance(part, ToolCall):
                yield "", self._chunk(reply, (part,))
            else:
                for piece in pieces(part.text, size):
                    yield "", self._chunk(reply, (replace(part, text=piece),))
        yield "", self._chunk(reply, ()) | self._ending(reply)

    def _ending(self, reply: Reply) -> dict[str, Json]:
        counts = usage_as(reply, *_USAGE) | dict.fromkeys(_DURATIONS, 0)
        return {"done": True, "done_reason": _REASONS.write(reply), **counts}

    def _chunk(self, reply: Reply, parts: tuple[Part, ...]) -> dict[str, Json]:
        said = self._write_parts(Reply(parts, role=reply.role))
        created = datetime.fromtimestamp(min(reply.created, _END_OF_9999), UTC)
        return {"model": reply.model, "created_at": created, **said, "done": False}

    def _write_parts(self, said: Reply) -> dict[str, Json]:
        message = {"role": said.role, "content": said.text, **_thinking(said)}
        if said.tool_calls:
            message["tool_calls"] = [_write_call(call) for call in said.tool_calls]
        return {"message": message}


class _Prompt(Struct, gc=False):
    prompt: str
    model: str | None = None
    system: str | None = None
    stream: bool | None = None


_decode_prompt = Decoder(_Prompt).decode


class OllamaGenerate(OllamaChat):
    name = "ollama-generate"
    carries_calls = False

    def read_request(self, body: bytes) -> Conversation:
        request = _decode_prompt(body)
        messages = []
        if request.system:
            messages.append(Message("system", request.system, at=("system",)))
        messages.append(Message("user", request.prompt, at=("prompt",)))
        return Conversation(
            "chat", request.model or "", messages, stream=request.stream is not False
        )

    def _ending(self, reply: Reply) -> dict[str, Json]:
        return super()._ending(reply) | {"context": []}

    def _write_parts(self, said: Reply) -> dict[str, Json]:
        return {"response": said.text, **_thinking(said)}


def _write_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": arguments_object(call)}
    return present({"id": call.id or None, "function": function})


def _thinking(said: Reply) -> dict[str, Json]:
    """The reasoning, under Ollama's name and under aimock's."""
    if not said.reasoning:
        return {}
    return {"thinking": said.reasoning, "reasoning_content": said.reasoning}
