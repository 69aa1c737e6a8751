"""A native tape's text, cut into its calls, so that a rewrite keeps comments and hand edits."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, takewhile

from cassette.errors import CassetteError
from cassette.formats import native
from cassette.formats.detect import read_tape
from cassette.formats.entries import is_json
from cassette.formats.text.documents import parse_document
from cassette.formats.text.yaml_lists import (
    TOP_LEVEL_LINE,
    above_comments,
    closing_comments,
    entry_offsets,
    margin_at,
    newline_of,
)
from cassette.formats.text.yaml_reader import has_aliases
from cassette.http.messages import Message, Record

_KEY_OR_END = re.compile(r"""\n(?:["']?(?:_|cassette\b)|\.\.\.)""")
_VERSION = re.compile(r"""^["']?cassette["']?\s*:\s*["']?(\d+)""", re.M)
_NO_CALLS = re.compile(r"^(?:calls: *(?:\[ *\]|null|~)?|\.\.\.)[ \r]*\n?", re.M)


class TapeLayout:
    """The text of a native tape as a head and a piece for each call.

    `appendable` says that a call can be added to the text as it is.
    """

    def __init__(self, text: str, records: Sequence[Record]) -> None:
        self._records = records
        self._newline = newline_of(text)
        self._has_aliases = has_aliases(text)
        self._indent = ""
        self._head = ""
        # Stays empty if the calls cannot be told apart in the text, as in a flow list.
        self._pieces: list[str] = []
        self.appendable = False

        ends_in_newline = text.endswith("\n")
        starts = entry_offsets(text, "calls")
        if not records:
            self.appendable = ends_in_newline and text.rstrip().endswith("\ncalls:")
            self._head = text if self.appendable else _opened_for_calls(text, self._newline)
        elif len(starts) >= len(records):
            first = starts[0]
            self._indent = margin_at(text, first)
            if not ends_in_newline:
                text += self._newline
            self._cut(text, starts)
            if len(starts) > len(records):
                self._join_continuations()
            if len(starts) == len(records) and not TOP_LEVEL_LINE.search(text, first):
                self.appendable = ends_in_newline
            elif not self._can_grow():
                self._head = ""
        if not _VERSION.search(self._head):
            self._head = _head_from_notes(text, self._newline)
            self._pieces = []
            self.appendable = False

    @property
    def version(self) -> int:
        """The format version that the text declares."""
        declared = _VERSION.search(self._head)
        return int(declared[1]) if declared else 1

    def call_text(self, record: Record) -> str:
        return native.write_call(record, self._indent).replace("\n", self._newline)

    def continuation_text(self, number: int, messages: Sequence[Message]) -> str:
        text = native.write_continuation(number, messages, self._indent)
        return text.replace("\n", self._newline)

    def text_of(self, calls: Sequence[int | Record]) -> str:
        """The tape with these calls: new records, and old ones by their positions."""
        records = [self._record_of(call) for call in calls]
        declared = _VERSION.search(self._head)
        assert declared
        start, end = declared.span(1)
        head = f"{self._head[:start]}{native.lowest_version(records)}{self._head[end:]}"
        text = head + self._listed(calls, self._piece_of)
        if not self._has_aliases or _holds(text, records):
            return text
        text = head + self._listed(calls, partial(self._standing_alone, head=head))
        if _holds(text, records):
            return text
        return head + "".join(map(self.call_text, records))

    def _listed(self, calls: Sequence[int | Record], text_of: Callable[[int | Record], str]) -> str:
        """The calls' texts, and among them the comments that stood after a call that is gone."""
        kept = {call for call in calls if isinstance(call, int)}
        gone = deque(at for at in range(len(self._pieces)) if at not in kept)
        parts = []
        for call in calls:
            while gone and isinstance(call, int) and gone[0] < call:
                parts.append(self._comments_after(gone.popleft()))
            parts.append(text_of(call))
        parts += map(self._comments_after, gone)
        return "".join(parts)

    def _comments_after(self, position: int) -> str:
        return closing_comments(self._pieces[position], self._indent)

    def _can_grow(self) -> bool:
        """Whether the cut was right. A line in quotes or brackets may pass for a key or a call."""
        added = self._records[0]
        text = self._head + "".join(self._pieces) + self.call_text(added)
        return _holds(text, [*self._records, added])

    def _standing_alone(self, call: int | Record, head: str) -> str:
        """A call's piece, written out below its comments if it needs another call's anchor."""
        piece = self._piece_of(call)
        record = self._record_of(call)
        if _holds(head + piece, [record]):
            return piece
        lines = piece.splitlines(keepends=True)
        comments = takewhile(lambda line: line.lstrip().startswith("#"), lines)
        return "".join(comments) + self.call_text(record)

    def _record_of(self, call: int | Record) -> Record:
        return self._records[call] if isinstance(call, int) else call

    def _piece_of(self, call: int | Record) -> str:
        if isinstance(call, int) and self._pieces:
            return self._pieces[call]
        return self.call_text(self._record_of(call))

    def _cut(self, text: str, starts: list[int]) -> None:
        """Set the head and the pieces, given where each call starts."""
        next_key = _KEY_OR_END.search(text, starts[-1])
        calls_end = next_key.start() + 1 if next_key else len(text)
        edges = [above_comments(text, start, self._indent) for start in starts] + [calls_end]
        self._pieces = [text[start:end] for start, end in pairwise(edges)]
        self._head = text[: edges[0]]
        rest = text[calls_end:].removeprefix("...")
        if rest:
            # Keys after the calls move up, so that the calls can grow.
            opening = re.search(r"^calls:", self._head, re.M)
            at = opening.start() if opening else 0
            self._head = self._head[:at] + rest + self._head[at:]

    def _join_continuations(self) -> None:
        """Make one piece of each call that a killed recorder has left in several entries."""
        entries = self._pieces
        self._pieces = []
        for record in self._records:
            if record.response.messages:
                self._pieces.append(self.call_text(record))
            else:
                self._pieces.append(entries[record.index])


def _opened_for_calls(text: str, newline: str) -> str:
    """A tape that has no calls yet, with its notes kept and with `calls:` for its last line."""
    notes = _NO_CALLS.sub("", text).rstrip()
    if notes:
        notes += newline
    has_version = re.search("^cassette:", notes, re.M)
    opening = "calls:\n" if has_version else native.head()
    head = notes + opening.replace("\n", newline)
    return head if _holds(head, []) else _head_from_notes(text, newline)


def _head_from_notes(text: str, newline: str) -> str:
    """A new head with all the comments and `_` keys of a text whose own layout cannot be kept."""
    import yaml

    from cassette.formats.text.yaml_positions import YamlPositions

    document = parse_document(text.encode(), "tape.yaml")
    comments = [] if is_json(document) else YamlPositions(text).comments()
    keys = document.value or {}
    notes = {key: value for key, value in keys.items() if key not in ("cassette", "calls")}
    lines = "".join(f"{comment}\n" for comment in comments)
    if notes:
        lines += yaml.safe_dump(notes, allow_unicode=True, sort_keys=False)
    return (lines + native.head()).replace("\n", newline)


def _holds(text: str, records: Sequence[Record]) -> bool:
    """Whether the text reads as these calls. An anchor may have gone with a dropped one."""
    try:
        tape = read_tape(parse_document(text.encode(), "tape.yaml"))
    except CassetteError:
        return False
    if tape is None:
        return False
    bodies = [record.response.body for record in tape.records]
    return bodies == [record.response.body for record in records]
