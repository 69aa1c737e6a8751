"""Puts accepted requests into a tape's own text, and the mark that says so.

The mark is a request header. So it needs no new format version, is the same in a vcrpy file, and
survives `convert` and other tools' rewrites.
"""

import json
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.formats import native
from cassette.formats.detect import read_tape
from cassette.formats.entries import is_json
from cassette.formats.packing import repack, unpack, value_at
from cassette.formats.text.documents import Document, parse_json_text
from cassette.formats.text.json_editing import edited_json
from cassette.formats.text.splice import Span, spliced
from cassette.formats.text.yaml_lists import entry_offsets
from cassette.formats.text.yaml_reader import parse_yaml
from cassette.formats.text.yaml_writer import Unwritable, write_item
from cassette.http.messages import Record, Request, Tape
from cassette.values.json import Json, canonical_bytes, embedded_json
from cassette.values.paths import Path, edit

if TYPE_CHECKING:
    from cassette.formats.field_paths import StoredMessage

MARK = "x-cassette-accepted"
EDITABLE_FORMATS = (native.NAME, "vcrpy")

_MARK_TEXT = "the reply answered an older request"


def is_accepted(record: Record) -> bool:
    return MARK in record.request.headers


def with_requests(document: Document, tape: Tape, requests: dict[int, Request]) -> str:
    """The tape's text with these requests, by their calls' indexes, each of them marked.

    Nothing else changes, which is proved by reading the text back.
    """
    from cassette.formats.field_paths import call_index, stored_messages

    expected = {record.index: record for record in tape.records}
    edits: dict[Path, tuple[Json, Json]] = {}
    with suppress(CassetteError, ValueError):
        for message in stored_messages(document.value, tape.format):
            index = call_index(message.path)
            if message.side != "request" or index not in requests:
                continue
            old = expected[index].request
            new = requests[index]
            edits[message.path] = message.fields, _fields(message, old, new, tape.format)
            headers = {MARK: _MARK_TEXT} | old.headers
            expected[index] = replace(expected[index], request=replace(new, headers=headers))
        edited = _edited(document, edits)
        read_back = read_tape(edited)
        if read_back and all(map(_is_same_call, read_back.records, expected.values())):
            return edited.text
    raise CassetteError(
        "cannot change these requests and leave the rest alone, as when other calls share a YAML "
        "anchor with them; `cassette convert` writes a plain copy, which can be changed",
        document.file,
    )


def _edited(document: Document, edits: dict[Path, tuple[Json, Json]]) -> Document:
    if is_json(document):
        text = edited_json(document.text, edits)
        return replace(document, text=text, value=parse_json_text(text, document.file))

    text = _written_again(document.text, edits)
    if not text:
        from cassette.formats.text.yaml_editing import edited_yaml

        text = edited_yaml(document.text, edits)
    return replace(document, text=text, value=parse_yaml(text, document.file))


def _written_again(text: str, edits: dict[Path, tuple[Json, Json]]) -> str:
    """The text with the edits, if their requests stand as cassette wrote them; otherwise empty.

    Such a request has no comment or spelling to keep, and to write it is several times quicker
    than to find each of its values.
    """
    starts = entry_offsets(text, "calls")
    replacements: dict[Span, str] = {}
    try:
        for path, (old, new) in edits.items():
            start = starts[int(path[1])]
            written = write_item({"request": old})
            if not text.startswith(f"{written}  response:", start):
                return ""
            replacements[start, start + len(written)] = write_item({"request": new})
    except (IndexError, AttributeError, TypeError, ValueError, Unwritable):
        # A flow list, or a key or a value that the writer never makes.
        return ""
    return spliced(text, replacements)


def _fields(message: "StoredMessage", old: Request, new: Request, format_name: str) -> Json:
    """A stored request's fields, with what has changed from `old` to `new`, and the mark."""
    fields = dict(message.fields)
    for key, url, _ in message.urls():
        fields[key] = url.replace(old.target, new.target)
    if new.via != old.via:
        fields["via"] = new.via
    if MARK not in old.headers:
        mark = _MARK_TEXT if format_name == native.NAME else [_MARK_TEXT]
        fields["headers"] = {**(fields.get("headers") or {}), MARK: mark}
    if new.body == old.body:
        return fields
    at, packing = message.bodies[0]
    body = json.loads(new.body)
    if packing != "tree":
        stored = value_at(fields, at)
        text = unpack(stored, packing).decode()
        try:
            data = edited_json(text, {(): (json.loads(text), body)}).encode()
        except UnicodeEncodeError:  # a value with half of a surrogate pair cannot be compared
            data = new.body
        body = repack(data, packing, stored)
    return edit(fields, at, lambda _: body)


def _is_same_call(one: Record, other: Record) -> bool:
    if one.response != other.response:
        return False
    return one.request == other.request or _meaning(one.request) == _meaning(other.request)


def _meaning(request: Request) -> Request:
    tree = embedded_json(request.body.decode(errors="replace"))
    if tree is None:
        return request
    return replace(request, body=canonical_bytes(tree))
