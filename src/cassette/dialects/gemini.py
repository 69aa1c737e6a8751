"""Google's `generateContent`, on the Gemini API and on Vertex."""

from collections.abc import Iterator
from itertools import count

from msgspec import Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from cassette.dialects.dialect import ChatDialect, Event
from cassette.dialects.draft import Draft
from cassette.dialects.failures import google_error
from cassette.dialects.model import Conversation, Message, Part, Reply, Text, ToolCall
from cassette.dialects.wire import (
    Named,
    Reasons,
    arguments_object,
    json_text,
    listed,
    pieces,
    present,
    usage_as,
)
from cassette.values.json import Json
from cassette.values.paths import Path

_USAGE = ("promptTokenCount", "candidatesTokenCount", "totalTokenCount")
_REASONS = Reasons(stop="STOP", tool_calls="STOP", length="MAX_TOKENS", content_filter="SAFETY")


class _Function(Named):
    """A call or a result."""

    id: str | None = None
    args: Raw = Raw()
    response: Raw = Raw()


class _Part(Struct, gc=False, rename="camel"):
    text: str | None = None
    thought: bool | None = None
    function_call: _Function | None = None
    function_response: _Function | None = None


class GeminiContent(Struct, gc=False):
    role: str | None = None
    parts: list[_Part | None] | _Part | None = None

    @property
    def part_list(self) -> list[_Part | None]:
        return self.parts if isinstance(self.parts, list) else [self.parts]

    @property
    def text(self) -> str | None:
        """The text without thoughts; None if no part has any."""
        texts = []
        for part in self.part_list:
            if part and part.text is not None and not part.thought:
                texts.append(part.text)
        return "".join(texts) if texts else None

    @property
    def spaced_text(self) -> str:
        """The text as an embedding's input."""
        return " ".join(p.text for p in self.part_list if p and p.text is not None)


class _Tool(Struct, gc=False, rename="camel"):
    function_declarations: list[Named] | None = None


class _Request(Struct, gc=False, rename="camel"):
    contents: list[GeminiContent] | GeminiContent
    system_instruction: GeminiContent | None = None
    tools: list[_Tool] | _Tool | None = None


_decode_request = Decoder(_Request).decode


def _calls(content: GeminiContent) -> tuple[ToolCall, ...]:
    calls: list[ToolCall] = []
    for part in content.part_list:
        if part and part.function_call:
            call = part.function_call
            call_id = call.id or f"call_gemini_{call.name}_{len(calls)}"
            calls.append(ToolCall(call_id, call.name or "", json_text(call.args)))
    return tuple(calls)


def _tool_names(tools: list[_Tool]) -> tuple[str, ...]:
    names = []
    for tool in tools:
        for function in tool.function_declarations or ():
            if function.name:
                names.append(function.name)
    return tuple(names)


def _results(
    content: GeminiContent, calls: tuple[ToolCall, ...], unpaired: Iterator[int], at: Path
) -> Iterator[Message]:
    """The tool results in a content. Each takes the id of the first free call of its name.

    `unpaired` numbers the results for which there is no such call.
    """
    taken = set()
    for position, part in enumerate(content.part_list):
        if part is None or part.function_response is None:
            continue
        result = part.function_response
        free_ids = (call.id for call in calls if call.name == result.name and call.id not in taken)
        call_id = next(free_ids, None)
        if call_id is None:
            call_id = f"call_gemini_{result.name}_{next(unpaired)}"
        taken.add(call_id)
        text = json_text(result.response) if result.response else None
        yield Message("tool", text, call_id, at=(*at, "parts", position))


class Gemini(ChatDialect):
    name = "gemini"
    provider = "gemini"
    # A client would send an id back, and a fixture's `call_gemini_NAME_0` then miss its result.
    call_prefix = None
    ends_with_reason = True
    carries_attachments = True
    write_failure = staticmethod(google_error)

    def read_request(self, body: bytes) -> Conversation:
        request = _decode_request(body)
        system = request.system_instruction.text if request.system_instruction else None
        messages = []
        if system:
            messages.append(Message("system", system, at=("systemInstruction",)))
        latest_calls: tuple[ToolCall, ...] = ()
        unpaired = count()
        for position, content in enumerate(listed(request.contents)):
            at = ("contents", position)
            text = content.text
            if content.role == "model":
                calls = _calls(content)
                latest_calls = calls or latest_calls
                messages.append(Message("assistant", text, None, calls, at))
            elif content.role in ("user", None):
                results = list(_results(content, latest_calls, unpaired, at))
                messages += results
                if text is not None or not results:
                    messages.append(Message("user", text or "", at=at))
        return Conversation("chat", "", messages, _tool_names(listed(request.tools)))

    def read_whole(self, body: Json, draft: Draft) -> None:
        # Without `alt=sse`, a stream is a JSON array of its events.
        for chunk in listed(body):
            if not chunk.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
                raise KeyError("candidates")
            self.read_event("", chunk, draft)

    def read_event(self, name: str, data: Json, draft: Draft) -> None:
        draft.note(id=data.get("responseId"), model=data.get("modelVersion"))
        draft.usage(data.get("usageMetadata"), *_USAGE)
        if (data.get("promptFeedback") or {}).get("blockReason"):
            draft.note(finish_reason="content_filter")
        for candidate in data.get("candidates") or ():
            if candidate.get("index"):  # only the first candidate is read
                continue
            content = candidate.get("content") or {}
            for part in content.get("parts") or ():
                _read_part(part, draft)
            draft.note(finish_reason=_REASONS.read(candidate.get("finishReason")))

    def write_whole(self, reply: Reply, asked: Conversation) -> Json:
        parts = _write_attachments(reply) + [_write_part(part) for part in reply.parts]
        return _chunk(reply, parts, last=True)

    def write_events(self, reply: Reply, asked: Conversation, size: int) -> Iterator[Event]:
        events = _parts_by_event(reply, size)
        for number, parts in enumerate(events, 1):
            yield "", _chunk(reply, parts, last=number == len(events))


def _read_part(part: Json, draft: Draft) -> None:
    call = part.get("functionCall")
    if call and "name" in call:
        draft.call(call.get("id"), call["name"], call.get("args"))
    if part.get("thought"):
        draft.reasoning(part.get("text"))
    else:
        draft.text(part.get("text"))


def _parts_by_event(reply: Reply, size: int) -> list[list[Json]]:
    """The parts that each event of a stream carries. Even an empty reply has one event."""
    events = [[attached] for attached in _write_attachments(reply)]
    for part in reply.parts:
        if not isinstance(part, ToolCall):
            for piece in pieces(part.text, size):
                events.append([_write_part(replace(part, text=piece))])
        elif events and "functionCall" in events[-1][0]:
            # Parallel calls arrive in one event.
            events[-1].append(_write_part(part))
        else:
            events.append([_write_part(part)])
    return events or [[{"text": ""}]]


def _write_attachments(reply: Reply) -> list[Json]:
    files = reply.attachments
    return [{"inlineData": {"mimeType": file.mime_type, "data": file.data}} for file in files]


def _write_part(part: Part) -> Json:
    if isinstance(part, ToolCall):
        call = {"id": part.id or None, "name": part.name, "args": arguments_object(part)}
        return {"functionCall": present(call)}
    if isinstance(part, Text):
        return {"text": part.text}
    return {"text": part.text, "thought": True}


def _chunk(reply: Reply, parts: list[Json], *, last: bool) -> Json:
    candidate: Json = {"content": {"role": "model", "parts": parts}, "index": 0}
    chunk: Json = {"candidates": [candidate], "modelVersion": reply.model, "responseId": reply.id}
    if last:
        candidate["finishReason"] = _REASONS.write(reply)
        chunk["usageMetadata"] = usage_as(reply, *_USAGE)
    return chunk
