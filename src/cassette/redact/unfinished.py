"""Masks a dialogue as it goes on, where a new piece may show that older ones are secret."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence

import msgspec
from msgspec.structs import replace

from cassette.http.messages import Message
from cassette.redact.dialogues import is_harmless_audio, masked_messages
from cassette.redact.masks import Found, merged
from cassette.redact.pieces import Piece, gather_strings, mask_pieces
from cassette.redact.redactor import Redactor
from cassette.values.json import UNPARSABLE, Json

# How far a new piece looks back, which keeps the cost linear. An 8192-bit private key fits.
_LOOK_BACK_BYTES = 8192


class UnfinishedDialogue:
    """The messages of one call so far. What has once passed for a secret stays masked."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._count = 0
        self._parsed: dict[int, tuple[Message, Json]] = {}
        self._texts: defaultdict[Hashable, _StreamedText] = defaultdict(_StreamedText)

    def add(self, messages: Sequence[Message]) -> tuple[list[Message], dict[int, Message]]:
        """These messages masked, and the earlier ones that they change, by position."""
        first = self._count
        self._count += len(messages)
        masked = [self._masked(message) for message in messages]
        touched: set[int] = set()
        for position, message in enumerate(messages, first):
            touched |= self._follow(position, message)
        earlier = {}
        for position in touched:
            message, tree = self._parsed[position]
            amended = self._masked(replace(message, data=msgspec.json.encode(tree)))
            if position < first:
                earlier[position] = amended
            else:
                masked[position - first] = amended
        return masked, earlier

    def _masked(self, message: Message) -> Message:
        return masked_messages([message], self._redactor)[0]

    def _follow(self, position: int, message: Message) -> set[int]:
        """Add a message's strings to their texts. Gives the messages whose trees have changed."""
        if message.sender != "server" or is_harmless_audio(message, self._redactor):
            return set()
        try:
            tree = msgspec.json.decode(message.data)
        except (*UNPARSABLE, ValueError):
            return set()
        self._parsed[position] = (message, tree)
        strings: defaultdict[Hashable, list[Piece]] = defaultdict(list)
        gather_strings(tree, (), position, strings)
        touched: set[int] = set()
        for place, pieces in strings.items():
            touched |= self._texts[place].add(pieces, self._redactor)
        return touched


class _StreamedText:
    """The strings that successive messages hold at one place. Offsets count from its start."""

    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._unmasked: list[str] = []
        self._starts = [0]
        self._tail = b""
        self._varies = False
        self._last_found: set[Found] = set()
        self._secrets: list[Found] = []

    def add(self, pieces: list[Piece], redactor: Redactor) -> set[int]:
        """Mask the pieces in their trees. Gives the messages whose trees have changed."""
        recent = [self._tail[-_LOOK_BACK_BYTES:]]
        for piece in pieces:
            holder, key, _ = piece
            self._pieces.append(piece)
            self._unmasked.append(holder[key])
            recent.append(holder[key].encode())
            self._starts.append(self._starts[-1] + len(recent[-1]))
            if holder[key] != self._unmasked[0]:
                self._varies = True
        self._tail = b"".join(recent)
        if not self._varies:
            return set()
        offset = self._starts[-1] - len(self._tail)
        found = {_moved(secret, offset) for secret in redactor.secrets_in(self._tail)}
        new = found - self._last_found
        self._last_found = found
        if not new:
            return set()
        return self._mask(new)

    def _mask(self, new: set[Found]) -> set[int]:
        first = bisect_right(self._starts, min(new).start) - 1
        start = self._starts[first]
        near = list(new)
        while self._secrets and self._secrets[-1].end > start:
            near.append(self._secrets.pop())
        near = merged(near)
        self._secrets += near

        pieces = self._pieces[first:]
        before = [holder[key] for holder, key, _ in pieces]
        for (holder, key, _), text in zip(pieces, self._unmasked[first:], strict=True):
            holder[key] = text
        spans = [_moved(secret, -start) for secret in near]
        if spans[0].start < 0:
            # Its mask stands in an earlier piece.
            spans[0] = Found(0, spans[0].end, b"")
        mask_pieces(pieces, spans)
        compared = zip(pieces, before, strict=True)
        return {position for (holder, key, position), text in compared if holder[key] != text}


def _moved(secret: Found, by: int) -> Found:
    return Found(secret.start + by, secret.end + by, secret.mask)
