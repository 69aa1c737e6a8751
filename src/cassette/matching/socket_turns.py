"""A live API's messages as the chat call that would say the same.

So the rules for what a call asks, and for what its reply rests on, hold for a WebSocket too.
"""

from collections.abc import Iterator, Sequence

from cassette.http.messages import Message, Record, Request, Response
from cassette.matching.message_match import object_in
from cassette.matching.questions import Question, question_of
from cassette.values.json import Json, canonical_bytes
from cassette.values.paths import find

_RESPONSES = "/v1/responses"
_GEMINI = "/v1beta/models/live:generateContent"
_SETTING_UP = ("session.update", "transcription_session.update")
# What the reply must fit, wherever in a message it stands. Gemini's keys come in either case.
_FITTING = frozenset(
    {
        *("modalities", "outputmodalities", "responsemodalities", "format", "outputaudioformat"),
        *("metadata", "streamid", "generate", "turncomplete", "previousitemid", "handle"),
    }
)
_REPLYING = ("serverContent", "toolCall")
_ENDING = ("response.done", "response.completed", "response.incomplete", "response.failed")
_GEMINI_ENDING = ("turnComplete", "generationComplete", "interrupted")


def question_in(view: dict[str, Json]) -> Question | None:
    """The question in the view of a client's message; None where all of it may be the question."""
    body = view.get("body")
    if not isinstance(body, dict):
        return None
    question = question_of(view | _as_call(view.get("path", ""), body))
    if question is None:
        return None
    frame = question.frame + canonical_bytes([body.get("type"), list(_fitted(body))])
    return Question(frame, question.user_texts, question.instructions, question.tools)


def _as_call(path: str, body: dict[str, Json]) -> dict[str, Json]:
    """The path and the body of a call. Empty for a message that is one already, or is like none."""
    kind = body.get("type")
    if kind in _SETTING_UP and isinstance(body.get("session"), dict):
        return _responses_call(body["session"])
    if kind == "conversation.item.create":
        return _responses_call({"input": [body.get("item")]})
    if kind == "response.create" and not path.endswith("/responses"):
        asked = _member(body, "response")
        # The instructions for a single response are often all that it is asked.
        words = {"role": "user", "content": asked.pop("instructions", "")}
        return _responses_call(asked | {"input": [words, *_items(asked, "input")]})
    if isinstance(body.get("setup"), dict):
        return {"path": _GEMINI, "body": {"contents": [], **body["setup"]}}
    content = _member(body, "clientContent") or _member(body, "client_content")
    if content:
        return {"path": _GEMINI, "body": {"contents": _items(content, "turns")}}
    typed = _member(body, "realtimeInput") or _member(body, "realtime_input")
    if list(typed) == ["text"]:
        return {"path": _GEMINI, "body": {"contents": [{"role": "user", "parts": [typed]}]}}
    return {}


def _responses_call(fields: dict[str, Json]) -> dict[str, Json]:
    return {"path": _RESPONSES, "body": {"input": [], **fields}}


def _member(holder: dict[str, Json], key: str) -> dict[str, Json]:
    value = holder.get(key)
    return dict(value) if isinstance(value, dict) else {}


def _items(holder: dict[str, Json], key: str) -> list[Json]:
    value = holder.get(key, [])
    return value if isinstance(value, list) else [value]


def _fitted(holder: dict[str, Json]) -> Iterator[Json]:
    for key in sorted(holder):
        name = key.replace("_", "").lower()
        if name in _FITTING:
            yield name, holder[key]
        elif isinstance(holder[key], dict):
            yield from _fitted(holder[key])


def is_models_reply(message: Message) -> bool:
    """Whether a message is a part of what a model says, and so no greeting or acknowledgement."""
    if message.sender != "server":
        return False
    value = object_in(message)
    return str(value.get("type")).startswith("response.") or any(key in value for key in _REPLYING)


def ends_within_reply(messages: Sequence[Message]) -> bool:
    """Whether a model has begun a reply that these messages do not finish."""
    for event in map(object_in, filter(is_models_reply, reversed(messages))):
        content = _member(event, "serverContent")
        if "toolCall" in event or any(content.get(key) for key in _GEMINI_ENDING):
            return False
        if "type" in event or "modelTurn" in content:
            return event.get("type") not in _ENDING
    return False


def as_reply(messages: Sequence[Message]) -> Record:
    """A chat call whose reply has the model's words and tool calls in these messages."""
    texts = []
    calls = []
    for event in map(object_in, filter(is_models_reply, messages)):
        if not str(event.get("type")).endswith("audio.delta"):
            texts.append(event.get("delta"))
        texts += _found(event, "serverContent", "modelTurn", "parts", None, "text")
        texts += _found(event, "serverContent", "outputTranscription", "text")
        calls += _found(event, "toolCall", "functionCalls", None)
        calls += _found(event, "item") + _found(event, "response", "output", None)
    tool_calls = []
    for call in calls:
        if isinstance(call, dict) and "name" in call:
            arguments = str(call.get("arguments") or call.get("args") or "")
            function = {"name": call["name"], "arguments": arguments}
            tool_calls.append({"id": "", "type": "function", "function": function})
    text = "".join(piece for piece in texts if isinstance(piece, str))
    reply = {"role": "assistant", "content": text, "tool_calls": tool_calls}
    body = canonical_bytes({"choices": [{"index": 0, "message": reply}]})
    return Record(Request("POST", "/v1/chat/completions"), Response(200, chunks=(body,)))


def _found(event: Json, *pattern: str | None) -> list[Json]:
    return [value for _, value in find(event, pattern, open_strings=False)]
