"""aimock's selection as a plain scan, and strategies whose fixtures and requests often collide."""

import re
from collections import Counter

from hypothesis import strategies as st

from cassette.dialects.model import Conversation, Message

_texts = st.sampled_from(["", "a", "ab", "b", "é"])
_ids = st.sampled_from(["c1", "c2"])
_KEYS = {
    "userMessage": _texts,
    "systemMessage": _texts | st.lists(_texts, max_size=2),
    "inputText": _texts,
    "toolCallId": _ids,
    "toolResultContains": _texts,
    "hasToolResult": st.booleans(),
    "toolName": st.sampled_from(["t", "u"]),
    "model": st.sampled_from(["m", "m-1", "m-x"]),
    "responseFormat": st.just("json_object"),
    "context": st.sampled_from(["x", "y"]),
    "endpoint": st.sampled_from(["chat", "embedding", "image"]),
}


@st.composite
def matches(draw, keys=tuple(_KEYS)):
    match = {key: draw(_KEYS[key]) for key in draw(st.lists(st.sampled_from(keys), max_size=2))}
    if draw(st.booleans()):
        match["turnIndex"] = draw(st.integers(0, 3))
    if draw(st.integers(0, 3)) == 0:
        match["sequenceIndex"] = draw(st.integers(0, 1))
    return match


_roles = st.sampled_from(["system", "user", "user", "assistant", "assistant", "tool"])
_messages = st.builds(Message, _roles, st.none() | _texts, _ids, st.just(()), st.just(()))
_models = st.sampled_from(["m", "m-1", "m-1-2", "m-x", "mm"])
conversations = st.builds(
    lambda *fields: Conversation("chat", *fields),
    _models,
    st.lists(_messages, max_size=6),
    st.sampled_from([(), ("t",), ("u", "t")]),
    st.sampled_from([None, "json_object"]),
) | st.builds(
    lambda model, inputs: Conversation("embedding", model, inputs=inputs),
    _models,
    st.tuples(_texts, _texts),
)


def _passes(key, wanted, asked, context):
    messages = asked.messages
    users = [n for n, message in enumerate(messages) if message.role == "user"]
    result = messages[-1] if messages and messages[-1].role == "tool" else None
    if key == "userMessage":
        texts = [messages[n].text for n in users if messages[n].text is not None]
        return bool(texts) and wanted in texts[-1]
    if key == "systemMessage":
        system = asked.system_text
        return all(
            system and part in system for part in ([wanted] if isinstance(wanted, str) else wanted)
        )
    if key == "inputText":
        return asked.kind == "embedding" and wanted in " ".join(asked.inputs)
    if key == "toolCallId":
        return result is not None and result.tool_call_id == wanted
    if key == "toolResultContains":
        return result is not None and result.text is not None and wanted in result.text
    if key == "hasToolResult":
        return wanted == any(m.role == "tool" for m in messages[users[-1] if users else 0 :])
    if key == "toolName":
        return wanted in asked.tools
    if key == "model":
        return re.fullmatch(re.escape(wanted) + "(-[0-9].*)?", asked.model) is not None
    offered = {"responseFormat": asked.response_format, "context": context, "endpoint": asked.kind}
    return offered.get(key, wanted) == wanted


class Scan:
    """Each fixture has its own counter, as in aimock."""

    def __init__(self):
        self.matches, self.counts = [], Counter()

    def select(self, asked, context, test_id, strict):
        turn = sum(message.role == "assistant" for message in asked.messages)
        candidates = [
            (n, match.get("turnIndex"))
            for n, match in enumerate(self.matches)
            if all(_passes(key, wanted, asked, context) for key, wanted in match.items())
            and match.get("sequenceIndex") in (None, self.counts[test_id, n])
            and not (strict and match.get("turnIndex") not in (None, turn))
        ]
        fallbacks = [n for n, own in candidates if own is None]
        reached = [(-own, n) for n, own in candidates if own is not None and own <= turn]
        if reached:
            own, best = min(reached)
            return min([best, *fallbacks]) if -own == turn else best
        if fallbacks:
            return fallbacks[0]
        return min((own, n) for n, own in candidates)[1] if candidates else None

    def count(self, served, test_id):
        like = self.matches[served] | {"sequenceIndex": None}
        for n, match in enumerate(self.matches):
            siblings = "sequenceIndex" in match and "sequenceIndex" in self.matches[served]
            if n == served or (siblings and match | {"sequenceIndex": None} == like):
                self.counts[test_id, n] += 1
