"""Masks one request or response as a file stores it: the edits, and nothing done yet."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from msgspec import Struct

from cassette.formats import har
from cassette.formats.field_paths import Field, StoredMessage
from cassette.formats.foreign import with_content_type
from cassette.formats.messages import header_text
from cassette.formats.packing import (
    BLANKED,
    BodyPlace,
    repack,
    uncompressed,
    unpack,
    value_at,
)
from cassette.formats.text.documents import Document
from cassette.http.checksums import for_changed_body
from cassette.http.compression import compress, gzip_label
from cassette.http.messages import REDACTED, Request
from cassette.redact.redactor import Redactor
from cassette.redact.stand_ins import is_placeholder
from cassette.values.json import Json
from cassette.values.paths import Path

_DATA_LINE = re.compile(r"^data: ?([^\r\n]*)", re.M)


class Edit(Struct):
    """A change to the value at `path` in a file. `place` names it for people.

    A `measure` is the length or checksum of a body that changed. A `key` is one of the mapping at
    `path`. For a `file`, `old` is the name of a body file and `new` its bytes.
    """

    path: Path
    place: Path
    old: Json
    new: Json
    kind: Literal["value", "measure", "key", "comment", "file"] = "value"


def tree_edits(old: Json, new: Json, path: Path, place: Path) -> Iterator[Edit]:
    """The edits that turn a value into its masked copy."""
    if isinstance(old, dict) and isinstance(new, dict):
        if old.keys() != new.keys():
            masks = [key for key in new if key not in old]
            secrets = [key for key in old if key not in new]
            yield Edit(path, place, secrets[0], masks[0] if masks else REDACTED, "key")
        for key in old:
            if key in new and old[key] != new[key]:
                yield from tree_edits(old[key], new[key], (*path, key), (*place, key))
    elif isinstance(old, list) and isinstance(new, list):
        for number, (before, after) in enumerate(zip(old, new, strict=True)):
            if before != after:
                yield from tree_edits(before, after, (*path, number), (*place, number))
    elif old == old:  # NaN differs from itself
        yield Edit(path, place, old, new)


class MessageEdits:
    """Works out the edits that mask one stored request or response.

    `edits` has the changes, and `examined` the paths that need no second look. For a message
    of a dialogue, `in_stream` is its body as masked together with the others. A request leaves
    its body in `sent`, which is then what its response `answers`.
    """

    def __init__(
        self,
        message: StoredMessage,
        document: Document,
        redactor: Redactor,
        in_stream: bytes | None = None,
        answers: Request | None = None,
    ) -> None:
        self.sent: Request | None = None
        self._answers = answers
        self._in_stream = in_stream
        self._message = message
        self._document = document
        self._redactor = redactor
        self.edits: list[Edit] = []
        self.examined: list[Path] = []
        self._headers = [
            (header_text("name", name).lower(), value, at) for name, value, at in message.headers()
        ]
        for _, url, at in message.urls():
            self._set(at, ("url",), url, redactor.url(url))
        self._mask_via()
        self._mask_headers()
        for name, value, at in message.cookies():
            if value and not is_placeholder(str(value)):
                masked = redactor.cookie(str(value), str(name))
                self._set(at, ("cookies", str(name)), value, masked)
        for field in message.parameters():
            self._mask_parameter(field)
        for place in message.bodies:
            self._mask_body(place)

    def _set(self, at: Path, place: Path, old: Json, new: Json) -> None:
        path = (*self._message.path, *at)
        self.examined.append(path)
        if old != new:
            self.edits += tree_edits(old, new, path, (self._message.side, *place))

    def _header(self, wanted: str) -> str:
        return ",".join(_text(value) for name, value, _ in self._headers if name == wanted)

    def _mask_via(self) -> None:
        """A named segment is found in the upstream's path, and masked in the client's as well."""
        fields = self._message.fields
        via = fields.get("via")
        if via and isinstance(via, str) and isinstance(fields.get("url"), str):
            asked = Request.from_url("GET", fields["url"], {}, b"", via)
            self._set(("via",), ("via",), via, self._redactor.request(asked).via)

    def _mask_headers(self) -> None:
        pairs = []
        for name, value, _ in self._headers:
            # HTTP/2's `:path` holds a URL, as `location` does.
            known_as = name.replace(":path", "location")
            pairs += [(known_as, line) for line in _lines(value)]
        masked = self._redactor.headers(tuple(pairs))
        self.examined += {(*self._message.path, at[0]) for _, _, at in self._headers}
        if list(masked) == pairs:
            return
        masked_lines = (line for _, line in masked)
        for name, old, at in self._headers:
            new = "\n".join(islice(masked_lines, len(_lines(old))))
            if new != _text(old):
                stored = new.encode("latin-1") if isinstance(old, bytes) else new
                self._set(at, ("headers", name), old, stored)

    def _mask_parameter(self, field: Field) -> None:
        name, value, at = field
        masked = self._redactor.parameter(name, value)
        self._set(at, (str(at[0]), self._redactor.text(str(name))), value, masked)

    def _mask_body(self, place: BodyPlace) -> None:
        at, packing = place
        old = value_at(self._message.fields, at)
        if packing == "events":
            self._mask_events(at, old)
            return
        if packing == "file":
            stored = har.stored_body(self._document, self._message.fields)
        else:
            stored = unpack(old, packing)
            self.examined.append((*self._message.path, *at))
        encoding, plain = uncompressed(stored, self._header("content-encoding"))
        masked = self._masked(self._in_stream or plain, self._content_type(at, plain))
        # Compressing anew drops the label.
        if masked == plain and not (encoding and self._redactor.secrets_in(gzip_label(stored))):
            return
        body = compress(masked, encoding)
        if packing == "file":
            place_name = (self._message.side, "body")
            self.edits.append(Edit((*self._message.path, *at), place_name, old, body, "file"))
        elif packing == "tree":
            self._set(at, ("body",), json.loads(stored), json.loads(body))
        else:
            self._set(at, ("body",), old, repack(body, packing, old))
        self._mend_lengths({len(plain): len(masked), len(stored): len(body)})
        if self._message.side == "response":
            self._mend_checksums(stored, body)

    def _content_type(self, at: Path, body: bytes) -> str:
        """The body's type: by its header, else by a HAR's `mimeType`, else by its looks."""
        declared = self._header("content-type").replace(BLANKED, "")
        if not declared:
            declared = value_at(self._message.fields, at[:-1]).get("mimeType")
        if declared:
            return str(declared)
        guessed_headers, _ = with_content_type([], body)
        return dict(guessed_headers).get("content-type", "")

    def _masked(self, body: bytes, content_type: str) -> bytes:
        if self._message.side == "request":
            self.sent = Request("POST", "", headers={"content-type": content_type}, body=body)
            return self._redactor.request_body(body, content_type)
        if self._answers:
            self._redactor.learn_from_login(self._answers, body)
        return self._redactor.response_body(body, content_type)

    def _mask_events(self, at: Path, events: list[Json]) -> None:
        stored: dict[Path, Json] = {(*at, number): event for number, event in enumerate(events)}
        if at == ("events",) and self._message.fields.get("tail"):
            stored[("tail",)] = self._message.fields["tail"]
        texts = list(map(_event_text, stored.values()))
        payloads = [text.payload.encode() for text in texts]
        masked = self._redactor.payloads(payloads)
        for number, (path, text) in enumerate(zip(stored, texts, strict=True)):
            if masked[number] != payloads[number]:
                old = text.before + text.payload + text.after
                new = text.before + masked[number].decode() + text.after
                self._set((*path, *text.path), ("events", number), old, new)

    def _mend_lengths(self, lengths: dict[int, int]) -> None:
        """Change each stated length to its new one. Clients refuse a body that falls short."""
        declared = [(at, value) for name, value, at in self._headers if name == "content-length"]
        for at, old in (*declared, *self._message.sizes()):
            if not _text(old).isdecimal():
                continue
            length = lengths.get(int(old))
            if length is None or length == int(old):
                continue
            new = b"%d" % length if isinstance(old, bytes) else type(old)(length)
            self._mend(at, old, new)

    def _mend_checksums(self, old_body: bytes, body: bytes) -> None:
        """Renew an ETag, and mask the other checksums, which are then not served."""
        for name, old, at in self._headers:
            kept = for_changed_body(((name, _text(old)),), old_body, body)
            new = dict(kept).get(name, REDACTED)
            if new != _text(old):
                self._mend(at, old, new.encode("latin-1") if isinstance(old, bytes) else new)

    def _mend(self, at: Path, old: Json, new: Json) -> None:
        self.edits.append(Edit((*self._message.path, *at), (), old, new, "measure"))


class _EventText(Struct):
    """A stored event's text, cut around its payload. `path` leads from the event to the text."""

    payload: str
    path: Path = ()
    before: str = ""
    after: str = ""


def _event_text(event: Json) -> _EventText:
    if not isinstance(event, str):
        key = "text" if "text" in event else "data"
        return _EventText(event[key], path=(key,))
    data = _DATA_LINE.search(event)
    if data is None:
        return _EventText(event)
    return _EventText(data[1], before=event[: data.start(1)], after=event[data.end() :])


def _lines(header_value: Json) -> list[str]:
    """The values of one header, which a HAR may hold on the lines of one string."""
    return _text(header_value).split("\n")


def _text(value: Json) -> str:
    if value is None:
        return ""
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return str(value)
