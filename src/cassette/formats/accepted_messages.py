"""Puts a dialogue's accepted messages into a native tape's own text."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.formats.detect import read_tape
from cassette.formats.entries import is_json
from cassette.formats.text.documents import Document, parse_document
from cassette.formats.text.json_editing import edited_json
from cassette.formats.text.yaml_editing import edited_yaml
from cassette.http.messages import Message, Tape
from cassette.values.json import Json, canonical_bytes, embedded_json
from cassette.values.paths import Path

# By a call's index and a message's position: the message as it was, and as it is to be.
MessageEdits = dict[tuple[int, int], tuple[bytes, bytes]]


def with_messages(document: Document, tape: Tape, edits: MessageEdits) -> tuple[Document, Tape]:
    """The document and its tape with these edits and no other, which reading it back proves."""
    expected = {record.index: list(record.response.messages) for record in tape.records}
    trees: dict[Path, tuple[Json, Json]] = {}
    with suppress(CassetteError, LookupError, ValueError):
        for (index, position), (old, new) in edits.items():
            if expected[index][position].data != old:
                raise ValueError
            expected[index][position] = replace(expected[index][position], data=new)
            stored = document.value["calls"][index]["response"]["messages"][position]
            path = ("calls", index, "response", "messages", position, "json")
            trees[path] = stored["json"], msgspec.json.decode(new)
        edit = edited_json if is_json(document) else edited_yaml
        edited = parse_document(edit(document.text, trees).encode(), document.file)
        read_back = read_tape(edited)
        assert read_back is not None
        found = [_meanings(list(record.response.messages)) for record in read_back.records]
        if found == list(map(_meanings, expected.values())):
            return edited, read_back
    raise CassetteError(
        "cannot change these messages and leave the rest alone, as when a YAML anchor shares them "
        "or a recorder was killed; `cassette convert` writes a plain copy, which can be changed",
        document.file,
    )


def _meanings(messages: list[Message]) -> list[Message]:
    return [_meaning(message) if message.sender == "client" else message for message in messages]


def _meaning(message: Message) -> Message:
    tree = embedded_json(message.data.decode(errors="replace"))
    return message if tree is None else replace(message, data=canonical_bytes(tree))
