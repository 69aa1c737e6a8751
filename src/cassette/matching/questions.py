"""What a request asks, apart from how it asks, and when two requests ask the same.

`accept` rests on this. The system prompt, the tools, the model and its settings say how to answer.
The turns of the conversation are the question, and only the user's words may be touched up.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from inspect import cleandoc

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
    *("previous_response_id", "previous_interaction_id", "conversation", "context"),
    *("cachedContent", "cached_content", "n", "modalities"),
)
_TEXT_KEYS = frozenset({"content", "text", "input", "prompt", "contents"})
# SDKs add and drop these from release to release.
_WRAPPING = frozenset({"type", "role", "index", "cache_control", "cachePoint"})
_UNSAID = (("is_error", False), ("status", "completed"), ("detail", "auto"))
# A tool's arguments or result, or a stored prompt's variables, in which every key counts.
_DATA_KEYS = frozenset({"args", "arguments", "input", "response", "json", "variables"})
_INSTRUCTING = ("system", "developer")

# Punctuation that only ends a clause. In `5!`, `1, 500` or `cd ..` it says more.
_PAUSE = re.compile(
    r"(?<=[^\W\d]{2})[!:;](?!\S)|(?<=\w)[.,?](?!\S)(?<!\d.(?=\s+\d))"
    r"|(?<!\d)[\N{IDEOGRAPHIC FULL STOP}\N{FULLWIDTH COMMA}\N{FULLWIDTH QUESTION MARK}]"
)
_SENTENCE_START = re.compile(r"(?m)(?:^[ *-]*|[.?!] +)[^\W\d][a-z]*\b")
_INDENT = re.compile(r"(?m)^ +(?=\S)")
_COURTESIES = frozenset({"please", "kindly", "thanks", "briefly", "concisely"})
_NUMBER = re.compile(
    r".*\d.*|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|dozen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|(?:m|b|tr)illion"
    r"|half|quarter|once|twice|double|triple|first|second|third"
)
_NEGATION = re.compile(
    r"no|not|never|none|nor|neither|nothing|nobody|nowhere|without|except|unless|cannot"
    r"|hardly|rarely|seldom|barely|scarcely|almost|only|least|less"
    r"|(?:do|does|did|is|are|was|were|ca|wo|should)nt"
    r"|nicht|nie|kein\w*|ohne|pas|non|jamais|sans|não|nunca|sin|sem|не|нет|без"
)
_TIME = re.compile(r"today|tonight|tomorrow|yesterday|last|next|before|after|ago")
_PREFIX = re.compile(
    r"^(?:under|upper|lower|inter|intra|over|down|post|dis|max|min|out|pre|sub|de|en|ex|im|in|un|up|a)"
)
_OPPOSITES = [
    [side.split() for side in pair.split("/")]
    for pair in (
        "approve accept allow grant confirm keep / reject refuse deny decline cancel drop discard",
        "add create insert save / remove delete erase",
        "start begin open resume on / stop end finish close pause off",
        "more most many all every always / fewer fewest few some any sometimes",
        "high higher highest top above over up / low lower lowest bottom below under down",
        "big bigger biggest large larger largest / small smaller smallest",
        "long longer longest detailed / short shorter shortest brief",
        "new newer newest late later latest / old older oldest early earlier earliest",
        "good better best positive pros / bad worse worst negative cons",
        "true right / false wrong left",
        "expensive dearest / cheap cheaper cheapest",
        "fast faster fastest / slow slower slowest",
        "buy send push show to and / sell receive pull hide from or",
    )
]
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

    A few words may come in, and a typing error may go. Only in a long text, which is mostly a
    template, may other words go. No word may go that the reply speaks of.
    """
    from rapidfuzz.distance import LCSseq

    before = _words(old)
    after = _words(new)
    removed = []
    added = []
    for edit in LCSseq.editops(before, after):
        if edit.tag == "delete":
            removed.append(edit.src_pos)
        else:
            added.append(edit.dest_pos)
    if len(added) * 4 > max(len(before), 4) or len(removed) * 10 > max(len(before), 10):
        return False
    if any(_is_telling(before, at) for at in removed):
        return False
    if any(_is_telling(after, at) for at in added):
        return False
    gone = [before[at] for at in removed]
    come = [after[at] for at in added]
    is_corrected = len(gone) == len(come) == 1 and _is_typing_error(gone[0], come[0])
    if gone and not is_corrected and len(before) < _SHORTEST_TEMPLATE:
        return False
    # At a sentence's start, a name looks like any other word.
    if not is_corrected and _has_capital(gone, old) and _has_capital(come, new):
        return False
    if any(_are_opposites(one, other) for one in gone for other in come):
        return False
    reply = _reply_of(record)
    answered = " ".join([reply.text, *(call.arguments for call in reply.tool_calls)]).lower()
    return not any(len(word) > 3 and word in answered for word in gone)


# A changed text is compared with many recorded ones.
@lru_cache(maxsize=4096)
def _words(text: str) -> list[str]:
    """What stands between a text's spaces, less all that is known to leave its meaning alone."""
    text = _SENTENCE_START.sub(lambda start: start[0].lower(), cleandoc(text))
    # In code, a line's depth has a meaning.
    text = _INDENT.sub(lambda indent: f"<{len(indent[0])}> ", text)
    return [word for word in _PAUSE.sub("", text).split() if word not in _COURTESIES]


def _has_capital(words: list[str], text: str) -> bool:
    """Whether the text writes one of the words with a capital, as at a sentence's start."""
    return not set(tokens(text)).isdisjoint(map(str.capitalize, words))


def _is_telling(words: list[str], at: int) -> bool:
    """Whether a word has a sign or a capital, or is a negation, a time, a number or its unit."""
    word = words[at]
    if not word.isalpha() or word != word.lower():
        return True
    if _NEGATION.fullmatch(word) or _TIME.fullmatch(word):
        return True
    return any(map(_NUMBER.fullmatch, words[max(at - 1, 0) : at + 1]))


def _are_opposites(one: str, other: str) -> bool:
    """Whether two words are a well-known pair, or differ only in a prefix, as `descending` does."""
    if one == other:
        return False
    if one.endswith(other) or other.endswith(one):
        return True
    if _PREFIX.sub("", one) == _PREFIX.sub("", other):
        return True
    return any(
        (one in ups and other in downs) or (one in downs and other in ups)
        for ups, downs in _OPPOSITES
    )


def _is_typing_error(one: str, other: str) -> bool:
    """Two letters swapped, or one doubled. Any other single change may give another word."""
    from rapidfuzz.distance import OSA

    has_same_letters = min(len(one), len(other)) > 2 and set(one) == set(other)
    return has_same_letters and OSA.distance(one, other) == 1


def _reply_of(record: Record) -> Reply:
    reply = read_reply(record.request, record.response)
    return reply if isinstance(reply, Reply) else Reply()
