"""How a live reply differs from a recorded one, and which of that is drift."""

import math
import re
from collections.abc import Iterator
from itertools import takewhile

from msgspec import UNSET, Struct

from cassette.dialects.endings import is_complete
from cassette.dialects.model import Failure, Reply, ToolCall
from cassette.dialects.payloads import payloads
from cassette.dialects.registry import read_reply
from cassette.http.messages import Request, Response
from cassette.http.streams import framing_of
from cassette.values.differences import changes, same
from cassette.values.json import Json, canonical_bytes, embedded_json
from cassette.values.paths import Pattern, covers, find, format_path, parse_path
from cassette.values.words import similarity
from cassette.verify.hazards import tools_run_by_provider
from cassette.verify.report import Difference, Kind
from cassette.verify.shapes import Shape, shape_changes, shape_of

# Members that hold what the model said, or that come and go with it, the cache or the load.
_NOT_ENVELOPE = re.compile(
    r"(?i)^(?:content|parts|output|text|delta|context|values|embeddings?|p|timings?|trace)$"
    r"|tool|function|refusal|reasoning|thinking|thought|annotation|citation|grounding|search"
    r"|cache|details|logprobs|safety|filter|obfuscation|fingerprint|finishMessage|container"
)
_REFUSAL_PLACES: tuple[Pattern, ...] = (
    ("choices", None, None, "refusal"),
    ("output", None, "content", None, "refusal"),
    ("item", "content", None, "refusal"),
)
_FENCED = re.compile(r"```(?:json)?\s*\n(.*?)```", re.S)
# The same input gives vectors that differ in their last digits.
_SAME_VECTOR = 0.9999


class Tolerance(Struct, frozen=True):
    """What the user lets pass: wording at least this similar, and anything at these paths."""

    least_similarity: float = 0
    ignored: tuple[Pattern, ...] = ()


def differences(
    request: Request, recorded: Response, live: Response, tolerance: Tolerance
) -> list[Difference]:
    """All differences between two responses to a request, with drift first."""
    found = []
    for difference in _between_responses(request, recorded, live):
        if any(covers(pattern, _steps(difference.path)) for pattern in tolerance.ignored):
            continue
        if difference.similarity is not None:
            difference.drift = difference.similarity < tolerance.least_similarity
        found.append(difference)
    return sorted(found, key=lambda difference: not difference.drift)


def _steps(path: str) -> tuple[str | int, ...]:
    return tuple("*" if step is None else step for step in parse_path(path))


def _between_responses(
    request: Request, recorded: Response, live: Response
) -> Iterator[Difference]:
    old = read_reply(request, recorded)
    new = read_reply(request, live)
    if recorded.status != live.status:
        yield Difference("status", "status", recorded.status, live.status)
        if isinstance(new, Failure) and new.message:
            yield Difference("error", "error.message", live=new.message)
    elif isinstance(old, Failure) and isinstance(new, Failure):
        yield from _unequal("error", "error.type", old.type, new.type)
        yield from _unequal("error", "error.code", old.code, new.code)
        yield from _reworded("wording", ("error", "message"), old.message, new.message)
    elif isinstance(old, Reply) and isinstance(new, Reply):
        old_form = _form(request, recorded)
        new_form = _form(request, live)
        yield from _unequal("shape", "form", old_form, new_form)
        yield from _between_replies(old, new)
        # In another form every field would differ.
        if old_form == new_form:
            yield from _between_bodies(recorded, live)
    else:
        yield Difference("shape", "form", _outcome(old), _outcome(new))


def _unequal(kind: Kind, path: str, old: Json, new: Json) -> Iterator[Difference]:
    if not same(old, new):
        yield Difference(kind, path, old, new)


def _reworded(kind: Kind, path: Pattern, old: Json, new: Json) -> Iterator[Difference]:
    if not same(old, new):
        alike = round(similarity(_as_text(old), _as_text(new)), 4)
        yield Difference(kind, format_path(path), old, new, drift=False, similarity=alike)


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else canonical_bytes(value).decode()


def _outcome(reply: Reply | Failure | None) -> str:
    if isinstance(reply, Failure):
        return f"an error: {reply.message}"
    return "a reply" if reply else "no reply of this API"


def _form(request: Request, response: Response) -> str:
    if not framing_of(response):
        return "one body"
    return "a stream" if is_complete(request, response) else "a stream without its end"


def _between_replies(old: Reply, new: Reply) -> Iterator[Difference]:
    yield from _between_tool_calls(old.tool_calls, new.tool_calls)
    yield from _unequal("finish-reason", "finish_reason", old.finish_reason, new.finish_reason)
    yield from _between_embeddings(old.embeddings, new.embeddings)
    if old.tool_calls or new.tool_calls:
        # A few words before a tool call come and go.
        yield from _reworded("wording", ("text",), old.text, new.text)
    else:
        yield from _between_texts(old.text, new.text)


def _between_tool_calls(old: list[ToolCall], new: list[ToolCall]) -> Iterator[Difference]:
    """Parallel calls come in any order, so each is paired with the likest call of its tool."""
    old_names = sorted(call.name for call in old)
    new_names = sorted(call.name for call in new)
    yield from _unequal("tool", "tool_calls", old_names, new_names)
    candidates = []
    for i, before in enumerate(old):
        for j, after in enumerate(new):
            if before.name == after.name:
                unequal = before.arguments != after.arguments
                candidates.append((unequal, -similarity(before.arguments, after.arguments), i, j))
    partners: dict[int, int] = {}
    for *_, i, j in sorted(candidates):
        if i not in partners and j not in partners.values():
            partners[i] = j
    for i, j in sorted(partners.items()):
        at = ("tool_calls", old[i].name)
        yield from _between_values("argument", at, _arguments(old[i]), _arguments(new[j]))


def _arguments(call: ToolCall) -> Json:
    """A call's arguments as a value. A custom tool takes free text."""
    value = embedded_json(call.arguments)
    return call.arguments if value is None else value


def _between_texts(old: str, new: str) -> Iterator[Difference]:
    if _text_kind(old) != _text_kind(new):
        yield Difference("shape", "text", _text_kind(old), _text_kind(new))
        return
    old_output = _structured(old)
    new_output = _structured(new)
    if old_output is None or new_output is None:
        yield from _reworded("wording", ("text",), old, new)
    else:
        yield from _between_values("shape", ("output",), old_output, new_output)


def _text_kind(text: str) -> str:
    if not text.strip():
        return "no text"
    if embedded_json(text) is not None:
        return "JSON"
    return "text" if _structured(text) is None else "JSON in a code fence"


def _structured(text: str) -> Json:
    """The JSON that a text is, bare or in a code fence; else None."""
    fenced = _FENCED.fullmatch(text.strip())
    return embedded_json(fenced[1] if fenced else text)


def _between_values(kind: Kind, at: Pattern, old: Json, new: Json) -> Iterator[Difference]:
    """Another shape is drift of this `kind`. Other values are only shown, a list as a whole."""
    reshaped = set()
    for path, before, after in shape_changes(shape_of(old), shape_of(new)):
        reshaped.add(_up_to_a_list(path))
        yield Difference(kind, format_path((*at, *path)), before, after)
    for path in dict.fromkeys(_up_to_a_list(change.path) for change in changes(old, new)):
        if path not in reshaped:
            yield from _reworded("value", (*at, *path), _value_at(old, path), _value_at(new, path))


def _up_to_a_list(path: Pattern) -> Pattern:
    return tuple(takewhile(lambda step: isinstance(step, str), path))


def _value_at(value: Json, path: Pattern) -> Json:
    for step in path:
        value = value[step]
    return value


def _between_embeddings(
    old: tuple[list[float], ...], new: tuple[list[float], ...]
) -> Iterator[Difference]:
    if list(map(len, old)) != list(map(len, new)):
        yield Difference("shape", "embeddings", _size(old), _size(new))
        return
    least = min(map(_cosine, old, new), default=1)
    if least < _SAME_VECTOR:
        yield Difference("value", "embeddings", drift=False, similarity=round(max(least, 0), 4))


def _size(vectors: tuple[list[float], ...]) -> str:
    lengths = sorted(set(map(len, vectors)))
    return f"{len(vectors)} × {' or '.join(map(str, lengths)) or 0}"


def _cosine(a: list[float], b: list[float]) -> float:
    lengths = math.hypot(*a) * math.hypot(*b)
    if not lengths:
        return float(a == b)
    return sum(x * y for x, y in zip(a, b, strict=True)) / lengths


def _between_bodies(recorded: Response, live: Response) -> Iterator[Difference]:
    """The differences in what the reply model leaves out."""
    old = payloads(recorded)
    new = payloads(live)
    yield from _unequal(
        "tool", "provider_tools", tools_run_by_provider(recorded), tools_run_by_provider(live)
    )
    yield from _unequal("shape", "refusal", _refuses(old), _refuses(new))
    yield from _unequal("shape", "choices", _choices(old), _choices(new))
    for path, before, after in shape_changes(_envelope(old), _envelope(new)):
        if "null" in (before, after):
            continue
        where = format_path(("body", *path))
        if before is UNSET:
            # Providers add fields all the time, and no program that passes on the tape needs one.
            yield Difference("new-field", where, live=after, drift=False)
        else:
            yield Difference("shape", where, before, after)


def _refuses(bodies: list[dict[str, Json]]) -> bool:
    for body in bodies:
        for place in _REFUSAL_PLACES:
            if any(refusal for _, refusal in find(body, place)):
                return True
    return False


def _choices(bodies: list[dict[str, Json]]) -> int:
    """How many alternative answers there are."""
    indices = {"0"}
    for body in bodies:
        for name in ("choices", "candidates"):
            indices.update(str(index or 0) for _, index in find(body, (name, None, "index")))
    return len(indices)


def _envelope(bodies: list[dict[str, Json]]) -> Shape:
    """The shape of what surrounds the model's words.

    Of a stream only the first and last events count, since those between follow the words.
    """
    return shape_of(*bodies[:1], *bodies[-1:], skips=_NOT_ENVELOPE.search)
