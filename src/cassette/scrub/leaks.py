"""Finds the secrets that a tape or fixture file holds, wherever and however it keeps them."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from cassette.errors import CassetteError
from cassette.formats import native
from cassette.formats.detect import format_of, read_tape
from cassette.formats.entries import is_json
from cassette.formats.field_paths import (
    StoredMessage,
    call_index,
    server_streams,
    stored_media,
    stored_messages,
)
from cassette.formats.packing import body_of, repack, unpack
from cassette.formats.text.documents import Document
from cassette.formats.text.json_positions import JsonPositions
from cassette.formats.text.splice import Span, masked_parts
from cassette.http.messages import Message
from cassette.redact.dialogues import masked_messages
from cassette.redact.redactor import Redactor, mask_all
from cassette.scrub.stored import Edit, MessageEdits, tree_edits
from cassette.values.json import Json
from cassette.values.paths import Path, format_path

if TYPE_CHECKING:
    from cassette.formats.text.yaml_positions import YamlPositions

_COMMENT = re.compile(r"#(?<!\S#)[^\r\n]+")


class Leak(Struct, frozen=True):
    """Where a secret is, never what it is. `index` is the call's or the fixture's."""

    file: str
    line: int
    index: int | None
    place: str


class _EditedMessage(Struct):
    message: StoredMessage
    edits: list[Edit]


def find_leaks(document: Document, redactor: Redactor) -> list[Leak]:
    """The secrets of a document that has been read as a tape or a fixture file without an error."""
    return Inspection(document, redactor).leaks()


class Inspection:
    """The edits that would mask a document's secrets, and where in its text they belong."""

    def __init__(self, document: Document, redactor: Redactor) -> None:
        self.format = None if document.has("fixtures") else format_of(document)
        self.document, self._redactor = document, redactor
        self._comments: dict[Path, Span] = {}
        try:
            edits = self._edits()
        except ValueError as error:
            raise CassetteError(f"cannot be searched for secrets: {error}", document.file) from None
        # YAML aliases lead several paths to one place in the text. The first edit there counts.
        first_at: dict[tuple[Span, str], Edit] = {}
        for edit in edits:
            first_at.setdefault((self.span(edit), edit.kind), edit)
        self.edits = list(first_at.values())

    def leaks(self) -> list[Leak]:
        return [leak for leak, _ in self.leaks_with_edits()]

    def leaks_with_edits(self) -> list[tuple[Leak, Edit]]:
        found = []
        for edit in self.edits:
            if edit.kind == "measure":
                continue
            index = None if edit.kind == "comment" else call_index(edit.path)
            place = format_path(edit.place) or "key"
            found.append((Leak(self.document.file, self._line(edit), index, place), edit))
        return sorted(found, key=lambda pair: pair[0].line)

    def span(self, edit: Edit) -> Span:
        if edit.kind == "comment":
            return self._comments[edit.path]
        if is_json(self.document):
            return self._json.span(edit.path)
        return self._yaml.span(edit.path)

    @cached_property
    def _json(self) -> JsonPositions:
        return JsonPositions(self.document.text)

    @cached_property
    def _yaml(self) -> "YamlPositions":
        from cassette.formats.text.yaml_positions import YamlPositions

        return YamlPositions(self.document.text)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.document.text))]

    def _line(self, edit: Edit) -> int:
        start, end = self.span(edit)
        secrets = masked_parts(edit.old, edit.new)
        if secrets:
            start = max(start, self.document.text.find(secrets[0], start, end))
        return bisect_right(self._line_starts, start)

    def _edits(self) -> list[Edit]:
        examined: dict[Json, Json] = {}
        edits = self._message_edits(examined)
        if self.format == native.NAME:
            edits += self._media_edits(examined)
        # Whatever else the file holds: notes, fixtures, and fields that no reader needs.
        rest = _without(self.document.value, examined)
        text = json.dumps(rest, ensure_ascii=False, skipkeys=True, default=lambda _: None)
        masked = self._redactor.text(text)
        if masked != text:
            edits += tree_edits(json.loads(text), json.loads(masked), (), ())
        if not is_json(self.document):
            edits += self._comment_edits()
        return edits

    def _message_edits(self, examined: dict[Json, Json]) -> list[Edit]:
        """The edits of a tape's requests and responses. Their paths are marked in `examined`."""
        if self.format is None:
            return []

        sent = None

        def with_edits(item: _EditedMessage) -> _EditedMessage:
            nonlocal sent
            found = MessageEdits(item.message, self.document, self._redactor, answers=sent)
            sent = found.sent
            for path in found.examined:
                _mark(examined, path)
            return _EditedMessage(item.message, found.edits)

        messages = stored_messages(self.document.value, self.format)
        if any("?" in url for message in messages for _, url, _ in message.urls()):
            self._learn_refused_keys()
        unedited = [_EditedMessage(message, []) for message in messages]
        edited = mask_all(unedited, with_edits)
        # Only now, with all the file's credentials known.
        streamed: dict[Path, list[Edit]] = {}
        for stream in server_streams(self.document.value, messages):
            streamed |= self._stream_edits(stream)
        edits = []
        for item in edited:
            edits += streamed.get(item.message.path, item.edits)
        return edits

    def _learn_refused_keys(self) -> None:
        """Only a call's status shows that a parameter which looks like an id was a key."""
        tape = read_tape(self.document)
        for record in tape.records if tape else ():
            self._redactor.learn_from_refusal(record)

    def _stream_edits(self, stream: list[StoredMessage]) -> dict[Path, list[Edit]]:
        """The edits of the messages that change when masked together: a secret may span several."""
        plain = [Message("server", body_of(stored.fields, stored.bodies[0])) for stored in stream]
        masked = masked_messages(plain, self._redactor)
        edits = {}
        for stored, old, new in zip(stream, plain, masked, strict=True):
            if new != old:
                found = MessageEdits(stored, self.document, self._redactor, new.data)
                edits[stored.path] = found.edits
        return edits

    def _media_edits(self, examined: dict[Json, Json]) -> Iterator[Edit]:
        """Messages name their parts of `media` by position, so its length has to stay."""
        for path, stored in stored_media(self.document.value):
            _mark(examined, path)
            data = unpack(stored, "base64")
            masked = self._redactor.binary(data)
            if masked != data:
                yield Edit(path, ("response", "media"), stored, repack(masked, "base64", stored))

    def _comment_edits(self) -> Iterator[Edit]:
        for found in _COMMENT.finditer(self.document.text):
            masked = self._redactor.text(found[0])
            if masked != found[0] and not self._yaml.in_scalar(found.start()):
                path = (found.start(),)
                self._comments[path] = found.span()
                yield Edit(path, ("comment",), found[0], masked, "comment")


def _mark(tree: dict[Json, Json], path: Path) -> None:
    """Add a path to a tree of steps, in which None stands for a whole value."""
    for step in path[:-1]:
        tree = tree.setdefault(step, {})
        if tree is None:
            return
    tree[path[-1]] = None


def _without(value: Json, marked: dict[Json, Json] | None) -> Json:
    """A copy of `value` with None in place of everything that is marked."""
    if marked is None:
        return None
    if not marked:
        return value
    copy = value.copy()
    for step, below in marked.items():
        copy[step] = _without(value[step], below)
    return copy
