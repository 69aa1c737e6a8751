"""Puts new calls into a vcrpy file's own text, in the manner of the calls that it has."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from textwrap import indent

import yaml

from cassette.errors import CassetteError
from cassette.formats import vcrpy
from cassette.formats.accepted import MARK
from cassette.formats.entries import is_json
from cassette.formats.foreign import absolute_url, reason_phrase
from cassette.formats.messages import grouped_headers, utf8_text
from cassette.formats.text.documents import Document, parse_document
from cassette.formats.text.json_editing import written_like
from cassette.formats.text.json_positions import JsonPositions
from cassette.formats.text.yaml_lists import (
    above_comments,
    closing_comments,
    entry_offsets,
    margin_at,
    newline_of,
)
from cassette.http.messages import Record, Request, Response
from cassette.values.json import Json, embedded_json

_KEY = "interactions"
_BODY_KEYS = ("body", "parsed_body", "content")
_NEXT_KEY = re.compile(r"^(?:[^\s#-]|\Z)", re.M)

# An old entry by its position, or a new one.
_Entry = int | dict[str, Json]


def with_calls(document: Document, old: list[Record], calls: Sequence[int | Record]) -> str:
    """The file's text with these calls: new records, and `old` ones by their positions.

    The result is read back, since a dropped call may hold an anchor that others need.
    """
    stored = document.value[_KEY]
    entries: list[_Entry] = []
    expected = []
    for call in calls:
        if isinstance(call, int):
            entries.append(call)
            expected.append(old[call])
        else:
            entries.append(_entry(call, _likest(call.request, old, stored)))
            expected.append(call)
    with suppress(TypeError, yaml.YAMLError):  # a value that the format cannot hold
        for text in _spellings(document, entries):
            if _holds(text, expected):
                return text
    raise CassetteError("a vcrpy file cannot hold one of the new replies", document.file)


def _spellings(document: Document, entries: list[_Entry]) -> Iterator[str]:
    """The file with these entries: with all else as it was, and then as vcrpy would write it."""
    if is_json(document):
        yield _in_json(document.text, len(document.value[_KEY]), entries)
        return
    stored = document.value[_KEY]
    starts = entry_offsets(document.text, _KEY)
    if len(starts) == len(stored):
        yield _in_yaml(document.text, starts, entries)
    values = [stored[entry] if isinstance(entry, int) else entry for entry in entries]
    yield _dumped(document.value | {_KEY: values})


def _in_json(text: str, count: int, entries: list[_Entry]) -> str:
    positions = JsonPositions(text)
    spans = [positions.span((_KEY, at)) for at in range(count)]
    written = [text[start:end] for start, end in spans]
    head = text[: spans[0][0]]
    pieces = []
    for entry in entries:
        if isinstance(entry, int):
            pieces.append(written[entry])
        else:
            pieces.append(written_like(entry, written[0], text))
    separator = "," + head[len(head.rstrip()) :]
    return head + separator.join(pieces) + text[spans[-1][1] :]


def _in_yaml(text: str, starts: list[int], entries: list[_Entry]) -> str:
    """A new entry takes over the comments above and below an old one that goes."""
    newline = newline_of(text)
    if not text.endswith("\n"):
        text += newline
    margin = margin_at(text, starts[0])
    next_key = _NEXT_KEY.search(text, starts[-1])
    assert next_key is not None
    edges = [above_comments(text, at, margin) for at in (*starts, next_key.start())]
    pieces = [text[start:end] for start, end in pairwise(edges)]
    kept = {entry for entry in entries if isinstance(entry, int)}
    gone = deque(at for at in range(len(starts)) if at not in kept)
    parts = [text[: edges[0]]]
    for entry in entries:
        if isinstance(entry, int):
            parts.append(pieces[entry])
            continue
        written = indent(_dumped([entry]), margin).replace("\n", newline)
        if gone:
            at = gone.popleft()
            written = text[edges[at] : starts[at]] + written + closing_comments(pieces[at], margin)
        parts.append(written)
    return "".join(parts) + text[edges[-1] :]


def _dumped(value: Json) -> str:
    return yaml.dump(value, Dumper=yaml.CSafeDumper, sort_keys=False)


def _holds(text: str, expected: list[Record]) -> bool:
    try:
        records = vcrpy.read(parse_document(text.encode(), "cassette.yaml"))
    except CassetteError:
        return False
    return list(map(_meaning, records)) == list(map(_meaning, expected))


def _meaning(call: Record) -> tuple[Json, ...]:
    response = call.response
    bodies = [_tree_of(body) or body for body in (call.request.body, response.body)]
    return call.request.method, response.status, response.cut_off, response.messages, bodies


def _tree_of(body: bytes) -> Json:
    return embedded_json(utf8_text(body) or "")


def _likest(request: Request, old: list[Record], stored: list[Json]) -> Json:
    """The stored entry for this URL, and if there is one for this body; else an empty one."""
    alike = [call for call in old if call.request.url == request.url]
    alike = [call for call in alike if call.request.method == request.method]
    if not alike:
        return {"request": {}, "response": {}}
    return stored[max(alike, key=lambda call: call.request.body == request.body).index]


def _entry(call: Record, like: Json) -> dict[str, Json]:
    """A new call in the layout of an old entry, and without the headers that its suite filters."""
    request = _request(call.request, like["request"])
    return {"request": request, "response": _response(call.response, like["response"])}


def _request(request: Request, like: dict[str, Json]) -> dict[str, Json]:
    if not like:
        headers = {name: [value] for name, value in request.headers.items()}
        like = {"headers": headers, "method": request.method, "uri": absolute_url(request)}
    fields = _with_body(like, request.body, _text_or_bytes(request.body) or None)
    fields["headers"] = {}
    for name, values in (like.get("headers") or {}).items():
        if name.lower() == "content-length":
            values = [str(len(request.body))]
        if name.lower() != MARK:
            fields["headers"][name] = values
    return fields


def _response(response: Response, like: dict[str, Json]) -> dict[str, Json]:
    fields = _with_body(like, response.body, {"string": _text_or_bytes(response.body)})
    live = grouped_headers(response) | {"content-length": [str(len(response.body))]}
    names = {name.lower(): name for name in like.get("headers") or live}
    for needed in ("content-type", "location"):
        names.setdefault(needed, needed)
    fields["headers"] = {name: live[lower] for lower, name in names.items() if lower in live}
    if "status_code" in like:
        fields["status_code"] = response.status
    else:
        fields["status"] = {"code": response.status, "message": reason_phrase(response.status)}
    return fields


def _with_body(like: dict[str, Json], body: bytes, as_usual: Json) -> dict[str, Json]:
    """A message's fields with another body, under the same key where that can hold it."""
    tree = _tree_of(body)
    new = {"body": as_usual}
    if like.get("parsed_body") is not None and tree is not None:
        new = {"parsed_body": tree}
    elif "content" in like:
        new = {"content": _text_or_bytes(body)}
    elif vcrpy.body_place(like) == (("body",), "tree") and tree is not None:
        new = {"body": tree}
    return {key: like[key] for key in like if key in new or key not in _BODY_KEYS} | new


def _text_or_bytes(body: bytes) -> str | bytes:
    text = utf8_text(body)
    return body if text is None else text
