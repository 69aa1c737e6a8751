"""A native tape's text, cut into its calls, so that a rewrite keeps comments and hand edits."""

import re
from collections.abc import Sequence

from cassette.core.errors import CassetteError
from cassette.core.tape import Record
from cassette.formats import native
from cassette.formats.documents import parse_document
from cassette.formats.entries import entry_offsets

_TOP_LEVEL_LINE = re.compile(r"\n[^\s#-]")


class Layout:
    """`appendable` says that a call can be added to the text as it is."""

    def __init__(self, text: str, records: Sequence[Record]) -> None:
        self._records = records
        self._newline = "\r\n" if text.find("\r\n", 0, 200) >= 0 else "\n"
        self._has_aliases = "&" in text and re.search(r"[:-] +\*\w", text) is not None
        starts = entry_offsets(text, "calls")
        self.appendable = (
            len(starts) == len(records) > 0
            and text.endswith("\n")
            and not _TOP_LEVEL_LINE.search(text, starts[0])
        ) or (not records and text.rstrip().endswith("\ncalls:") and text.endswith("\n"))
        self._in_pieces = len(starts) == len(records) > 0
        self._indent = text[starts[0] : text.index("-", starts[0])] if self._in_pieces else ""
        self._head = native.HEAD
        self._pieces: list[str] = []
        if self._in_pieces:
            self._cut(text if text.endswith("\n") else text + self._newline, starts)
        elif self.appendable:
            self._head = text

    def call_text(self, record: Record) -> str:
        return native.write_call(record, self._indent).replace("\n", self._newline)

    def text_of(self, calls: Sequence[int | Record]) -> str:
        """The tape with these calls: new records, and old ones by their positions."""
        records = [self._records[call] if isinstance(call, int) else call for call in calls]
        if self._in_pieces or self.appendable:
            pieces = [self._pieces[c] if isinstance(c, int) else self.call_text(c) for c in calls]
            text = self._head + "".join(pieces)
            if not self._has_aliases or _holds(text, records):
                return text
        return native.write(records)

    def _cut(self, text: str, starts: list[int]) -> None:
        after = _TOP_LEVEL_LINE.search(text, starts[0])
        end = after.start() + 1 if after else len(text)
        edges = [*(self._with_comments(text, start) for start in starts), end]
        self._pieces = [text[edges[n] : edges[n + 1]] for n in range(len(starts))]
        self._head = text[: edges[0]]
        if rest := text[end:].replace("...", "", text.startswith("...", end)):
            # Keys after the calls move up, so that the calls can grow.
            opening = re.search(r"^calls:", self._head, re.M)
            at = opening.start() if opening else 0
            self._head = self._head[:at] + rest + self._head[at:]

    def _with_comments(self, text: str, start: int) -> int:
        """Comments right above a call belong to it."""
        while True:
            above = text.rfind("\n", 0, start - 1) + 1
            if not text[above : above + len(self._indent) + 1].lstrip(" ").startswith("#"):
                return start
            start = above


def _holds(text: str, records: Sequence[Record]) -> bool:
    """Whether the calls survive without an anchor that went with a dropped call."""
    try:
        found = native.read(parse_document(text.encode(), "tape.yaml"))
    except CassetteError:
        return False
    return [r.response.body for r in found] == [r.response.body for r in records]
