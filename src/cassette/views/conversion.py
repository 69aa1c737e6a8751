"""Merges calls and fixtures into one file's text, and keeps account of what it cannot hold."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from cassette.errors import place
from cassette.fixtures.schema import read_fixtures
from cassette.formats import har, native, vcrpy
from cassette.formats.foreign import with_response_type
from cassette.formats.text.documents import Document
from cassette.http.mcp import with_free_marks
from cassette.http.messages import STDIO, WEBSOCKET, Record, Tape
from cassette.values.json import Json
from cassette.views.from_tape import fixtures_from

Target = Literal["cassette", "vcrpy", "har", "aimock"]


class Conversion(Struct):
    """The calls and fixtures to be written as one file.

    `left_out` and `changed` give, for each reason, the places in the sources that it applies to.
    `notes` are keys to put before the fixtures.
    """

    target: Target
    records: list[Record] = []
    fixtures: list[Json] = []
    notes: dict[str, Json] = {}
    left_out: defaultdict[str, list[str]] = msgspec.field(default_factory=lambda: defaultdict(list))
    changed: defaultdict[str, list[str]] = msgspec.field(default_factory=lambda: defaultdict(list))
    _marks: set[str] = set()

    def add_tape(self, document: Document, tape: Tape) -> None:
        for reason, where in _unread(document, tape):
            self.left_out[reason].append(where)
        for record in with_free_marks(tape.records, self._marks):
            where = place(record.file, record.line)
            obstacle = _obstacle(record, self.target)
            if obstacle:
                self.left_out[obstacle].append(where)
                continue
            # A fixture holds what a reply says, which takes knowing a stream for one.
            self.records.append(with_response_type(record) if self.target == "aimock" else record)
            for reason in _changes(record, self.target):
                self.changed[reason].append(where)

    def add_fixtures(self, document: Document) -> None:
        for fixture in read_fixtures(document):
            if self.target == "aimock":
                self.fixtures.append(fixture.written)
            else:
                reason = "a fixture holds no HTTP call; only --to aimock takes it"
                self.left_out[reason].append(place(fixture.file, fixture.line))
        for key in document.value:
            if key != "fixtures" and key not in notes_of(document):
                self.left_out[f"`{key}` is not merged"].append(document.file)

    def write(self, records: Iterable[Record], *, as_json: bool) -> tuple[str, int]:
        """The file's text, and how many entries it has.

        `records` is `self.records`, which the caller may wrap to show progress.
        """
        if self.target == "aimock":
            fixtures, left_out = fixtures_from(records)
            for record, reason in left_out:
                self.left_out[reason].append(place(record.file, record.line))
            fixtures += self.fixtures
            content = self.notes | {"fixtures": fixtures}
            text = msgspec.json.format(msgspec.json.encode(content)).decode()
            return text + "\n", len(fixtures)
        if self.target == "cassette":
            text = native.write(records)
        elif self.target == "har":
            text = har.write(records)
        elif as_json:
            text = vcrpy.write_json(records)
        else:
            text = vcrpy.write_yaml(records)
        return text, len(self.records)


def notes_of(document: Document) -> dict[str, Json]:
    """The top-level keys that are the user's own, such as `_ticket` and `$schema`."""
    return {key: note for key, note in document.value.items() if str(key).startswith(("_", "$"))}


def _obstacle(record: Record, target: Target) -> str | None:
    """Why the target format cannot hold a call, if it cannot."""
    if target == "cassette":
        return None
    response = record.response
    if record.request.method == WEBSOCKET:
        return "a WebSocket, which only cassette's own format holds"
    if record.request.method == STDIO or response.messages:
        return "an MCP call with messages beside HTTP, which only cassette's own format holds"
    if response.abandoned:
        return "its client gave up on it, and it would be served in place of the retry"
    if response.status == 0:
        return "the upstream hung up without a response"
    if response.left_open and target == "aimock":
        return "left open, and would pass for complete"
    if response.cut_off:
        return "cut off, and would pass for complete"
    return None


def _unread(document: Document, tape: Tape) -> Iterable[tuple[str, str]]:
    """The entries of a file that its reader passed over: the reason and the place of each."""
    if tape.format == "har":
        read = {record.index for record in tape.records}
        for index in range(len(document.value["log"]["entries"] or ())):
            if index not in read:
                yield "no HTTP response was received", f"{tape.file} entry {index}"
    if tape.format == "cassetter" and document.value.get("grpc_interactions"):
        yield "gRPC is not replayed", tape.file


def _changes(record: Record, target: Target) -> Iterable[str]:
    """What a call loses in the target format."""
    if target in ("vcrpy", "har") and not record.request.origin:
        yield "no host was recorded, so the URL names localhost"
    if target in ("vcrpy", "har") and len(record.request.paths) > 1:
        yield "only the upstream's path is kept, so a client's base URL must end as the upstream's"
    if target in ("vcrpy", "har") and record.response.left_open:
        yield "the stream was left open, and now ends after its last event"
    if target in ("vcrpy", "har") and record.response.packed:
        yield "a compressed file is stored plain, so its bytes are no longer the server's"
    if target in ("vcrpy", "aimock") and record.response.delays_ms:
        yield "timing is not kept"
