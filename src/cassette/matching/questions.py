"""What a request asks, apart from how it asks, and when two requests ask the same.

`accept` rests on this. The system prompt, the tools, the model and its settings say how to answer.
The turns of the conversation are the question, and only the user's words may be touched up.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from unicodedata import category

from msgspec import Struct

from cassette.dialects.model import Conversation, Reply
from cassette.dialects.registry import read_conversation, read_reply
from cassette.http.messages import Record, Request
from cassette.matching.causes import without_model
from cassette.matching.cures import ABOUT_THE_CLIENT
from cassette.values.json import Json, canonical_bytes, embedded_json
from cassette.values.words import UNRELATED, similarity, tokens

# The fields of a body that hold the conversation, or that the reply must fit.
_ASKING = (
    *("messages", "contents", "input", "prompt", "suffix", "images", "documents"),
    *("previous_response_id", "conversation", "cachedContent", "n", "modalities"),
)
_TEXT_KEYS = frozenset({"content", "text", "input", "prompt", "contents"})
# SDKs add and drop these from release to release.
_WRAPPING = frozenset({"type", "role", "index", "cache_control", "cachePoint"})
_UNSAID = (("is_error", False), ("status", "completed"), ("detail", "auto"))
# A tool's arguments or result, in which every key counts.
_DATA_KEYS = frozenset({"args", "arguments", "input", "response", "json"})
_INSTRUCTING = ("system", "developer")

# What turns a question into another: a number, a sign of arithmetic, a negation.
_TELLING = re.compile(
    r".*\d.*|[*/^%()不没無非]"
    r"|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|dozen|half"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion"
    r"|no|not|never|none|nor|without|except|cannot|t|nicht|keine?|pas|non|não"
)
# Unicode's classes for signs of mathematics, currencies, emoji and the like, and fractions.
_SYMBOLS = ("Sm", "Sc", "So", "No")
_SHORTEST_TEMPLATE = 20
_FEW_WORDS = 4


class Question(Struct, frozen=True):
    """A request's question. All that may not change at all is in its `frame`."""

    frame: bytes
    user_texts: tuple[str, ...] = ()
    instructions: str = ""
    tools: tuple[str, ...] = ()


def question_of(view: dict[str, Json]) -> Question | None:
    """The question in a request's view; None where every part of it may be the question."""
    body = view.get("body")
    if not isinstance(body, dict):
        return None
    if "jsonrpc" in body and isinstance(body.get("params"), dict):
        params = {key: v for key, v in body["params"].items() if key not in ABOUT_THE_CLIENT}
        return Question(canonical_bytes({**view, "body": {**body, "params": params}}))
    path = view.get("path", "")
    conversation = read_conversation(Request("POST", path, body=canonical_bytes(body)))
    if conversation is None or conversation.kind != "chat":
        return None
    return _chat_question(view, conversation)


def _chat_question(view: dict[str, Json], conversation: Conversation) -> Question:
    messages = conversation.messages
    said = "\n".join(message.text or "" for message in messages if message.role == "user")
    roles = [message.role for message in messages if message.role not in _INSTRUCTING]
    frame: list[Json] = [
        view.get("method"),
        without_model(view["path"]),
        view.get("query", {}).get("alt"),
        view.get("headers"),
        conversation.stream,
        conversation.response_format,
        roles,
    ]
    user_texts = []
    for field in _ASKING:
        for key, value in _leaves(field, view["body"].get(field)):
            if key == "text" and isinstance(value, str) and value in said:
                user_texts.append(value)
                frame.append("the user's words")
            else:
                frame.append((key, value))
    instructions = "\n".join(m.text or "" for m in messages if m.role in _INSTRUCTING)
    return Question(canonical_bytes(frame), tuple(user_texts), instructions, conversation.tools)


def _leaves(key: str, value: Json) -> Iterator[tuple[str, Json]]:
    """What a part of the conversation says, however it is wrapped."""
    if key in _WRAPPING or value in (None, "") or (key, value) in _UNSAID:
        return
    if isinstance(value, list):
        for item in value:
            is_entry = isinstance(item, dict)
            yield from _leaves("" if is_entry else key, item)
    elif isinstance(value, dict) and key not in _DATA_KEYS:
        if value.get("role") not in _INSTRUCTING:
            for name in sorted(value):
                yield from _leaves(name, value[name])
    elif key in _TEXT_KEYS:
        yield "text", value
    elif key in _DATA_KEYS and isinstance(value, str):
        yield key, embedded_json(value) or value
    else:
        yield key, value


def asks_the_same(recorded: Question, live: Question, record: Record) -> bool:
    """Whether a record's reply can stand for a live question that has the same frame."""
    pairs = zip(recorded.user_texts, live.user_texts, strict=True)
    for old, new in pairs:
        if old != new and not _is_touched_up(old, new, record):
            return False
    if not _is_same_brief(recorded.instructions, live.instructions):
        return False
    withdrawn = set(recorded.tools).difference(live.tools)
    if withdrawn:
        return not any(call.name in withdrawn for call in _reply_of(record).tool_calls)
    return True


def changed_words(old: str, new: str) -> tuple[Counter[str], Counter[str]]:
    """The words and signs that only the old text has, and those that only the new one has."""
    before = Counter(token for token in tokens(old) if not token.isspace())
    after = Counter(token for token in tokens(new) if not token.isspace())
    return before - after, after - before


@lru_cache(maxsize=64)
def _is_same_brief(old: str, new: str) -> bool:
    """Whether a system prompt is an edit of another. One that is all new is another agent's."""
    if old == new or not old or not new:
        return True
    removed, added = changed_words(old, new)
    if removed.total() + added.total() <= _FEW_WORDS or not removed or not added:
        return True
    return similarity(old, new) >= UNRELATED


def _is_touched_up(old: str, new: str, record: Record) -> bool:
    """Whether a user's text is still the same question.

    A few words may come in, and typing errors may go. Only in a long text, which is mostly a
    template, may words be replaced, and then none that the reply speaks of.
    """
    from rapidfuzz.distance import LCSseq

    before = _words(old)
    after = _words(new)
    removed = []
    added = []
    for edit in LCSseq.editops(before, after):
        if edit.tag == "delete":
            removed.append(before[edit.src_pos])
        else:
            added.append(after[edit.dest_pos])
    if len(added) * 4 > max(len(before), 4) or len(removed) * 10 > max(len(before), 10):
        return False
    if any(map(_is_telling, (*removed, *added))):
        return False
    if _names(old).intersection(removed) or _names(new).intersection(added):
        return False
    if not removed:
        return True
    if len(removed) == len(added) == 1 and _is_typing_error(removed[0], added[0]):
        return True
    if len(before) < _SHORTEST_TEMPLATE:
        return False
    reply = _reply_of(record)
    answered = " ".join([reply.text, *(call.arguments for call in reply.tool_calls)]).lower()
    return not any(len(word) > 3 and word in answered for word in removed)


# A changed text is compared with many recorded ones.
@lru_cache(maxsize=4096)
def _words(text: str) -> list[str]:
    """The words and the telling signs, in lower case. Hyphens and brackets count beside digits."""
    text = re.sub(r"\((?!-?\d)|(?<!\d)\)", " ", text)
    words = tokens(re.sub(r"-(?= ?\d)", "\N{MINUS SIGN}", text.lower()))
    return [word for word in words if _is_word(word) or _is_telling(word)]


def _is_word(token: str) -> bool:
    """Whether it has a letter, a numeral, or a mark such as a vowel sign of Hindi or Thai."""
    return any(category(character).startswith(("L", "M", "N")) for character in token)


def _is_telling(word: str) -> bool:
    return category(word[0]) in _SYMBOLS or _TELLING.fullmatch(word) is not None


def _names(text: str) -> set[str]:
    """The words with a capital letter that start no sentence, in lower case."""
    within_sentences = re.findall(r"(?<=[\w,:] )\W?(\w+)", text)
    return {word.lower() for word in within_sentences if word != word.lower()}


def _is_typing_error(one: str, other: str) -> bool:
    """Two letters swapped, or one doubled. Any other single change may give another word."""
    from rapidfuzz.distance import OSA

    has_same_letters = min(len(one), len(other)) > 2 and set(one) == set(other)
    return has_same_letters and OSA.distance(one, other) == 1


def _reply_of(record: Record) -> Reply:
    reply = read_reply(record.request, record.response)
    return reply if isinstance(reply, Reply) else Reply()
