"""The `anchored` policy: records by what was last said, with the turn only breaking ties."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from cassette.dialects.anchor import anchor_of
from cassette.dialects.registry import read_conversation
from cassette.dialects.tool_results import pair_results
from cassette.http.messages import Record, Request
from cassette.matching.fit import same_host
from cassette.matching.index import Group, Index
from cassette.matching.policies import View
from cassette.matching.turns import select_turn
from cassette.matching.volatile import BUILT_IN, Masks
from cassette.values.differences import Change
from cassette.values.json import UNPARSABLE, Json, canonical_bytes, parse_leniently
from cassette.values.paths import Path, find
from cassette.values.words import words

# Past this many records with one anchor and turn, tape order alone decides.
_MOST_COMPARED = 200


class Anchors:
    """The records by their anchors: what was last said in each conversation.

    Positions in `index` are those of `records`. A call that is no conversation has no group.
    """

    def __init__(self, records: Iterable[Record], view: View) -> None:
        self._view = view
        self._turns: list[int] = []
        self._volatile = Masks(BUILT_IN)
        self._lasting_words = lru_cache(maxsize=256)(self._words_of)
        self.index = Index(self._canonicals)
        for record in records:
            self.index.append(record)
        self._by_turn = {group.fingerprint: self._split(group) for group in self.index.groups}

    def view_of(self, request: Request, path: str) -> tuple[dict[str, Json], int] | None:
        """The parts of the request that count, and its turn; None if it is no conversation."""
        anchored = anchor_of(self._loosened(request))
        if anchored is None:
            return None
        anchor, turn = anchored
        # Gemini frames a stream in two ways, chosen by this parameter.
        return self._view.part_of(request, path, anchor, ("query", "alt")), turn

    def find(self, request: Request, live: Request | None) -> tuple[Group, int] | None:
        """The records that answer the request, and how many turns it is past theirs."""
        for path in request.paths:
            seen = self.view_of(request, path)
            if seen is None:
                continue
            view, live_turn = seen
            group = self.index.find(canonical_bytes(view))
            if group is None:
                continue
            by_turn = self._by_turn[group.fingerprint]
            records = self.index.records
            turns = []
            for turn, of_turn in by_turn.items():
                if any(same_host(live, records[at].request) for at in of_turn.positions):
                    turns.append(turn)
            chosen = select_turn(turns, live_turn)
            if chosen is not None:
                turn = turns[chosen[0]]
                return self._closest(by_turn[turn], request, live), live_turn - turn
        return None

    def _closest(self, tied: Group, request: Request, live: Request | None) -> Group:
        """The tied records whose other words are closest: two conversations can end in "yes"."""
        if not 1 < len(tied.positions) <= _MOST_COMPARED:
            return tied
        records = self.index.records
        said = self._lasting_words(request.body)
        distances = {
            at: len(said ^ self._lasting_words(records[at].request.body))
            for at in tied.positions
            if same_host(live, records[at].request)
        }
        least = min(distances.values())
        positions = [at for at, distance in distances.items() if distance == least]
        return Group(hash((tied.fingerprint, *positions)), tied.canonical, positions)

    def _words_of(self, body: bytes) -> frozenset[bytes]:
        return frozenset(words(canonical_bytes(self._volatile.apply(parse_leniently(body)))))

    def _canonicals(self, record: Record) -> list[bytes]:
        """The forms under which the index finds a record. The record's turn is noted too."""
        canonicals = []
        turn = 0
        for path in record.request.paths:
            seen = self.view_of(record.request, path)
            if seen is not None:
                view, turn = seen
                canonicals.append(canonical_bytes(view))
        self._turns.append(turn)
        return canonicals

    def _split(self, group: Group) -> dict[int, Group]:
        by_turn: dict[int, Group] = {}
        for position in group.positions:
            turn = self._turns[position]
            part = by_turn.setdefault(turn, Group(group.fingerprint + turn, group.canonical, []))
            part.positions.append(position)
        return by_turn

    def _loosened(self, request: Request) -> Request:
        """The request with `--ignore` and `--unordered` applied to the inside of its body."""
        patterns = (*self._view.ignored, *self._view.unordered)
        if not any(len(pattern) > 1 and pattern[0] == "body" for pattern in patterns):
            return request
        try:
            body = parse_leniently(request.body)
        except UNPARSABLE:
            return request
        pair_results(body)
        tree = self._view.loosened({"body": body})
        return replace(request, body=canonical_bytes(tree.get("body")))


def in_request_terms(found: Iterable[Change], request: Request) -> Iterator[Change]:
    """Move changes of the anchor to the places in the live request that they come from."""
    asked = read_conversation(request)
    messages = asked.messages if asked else []
    user = next((m for m in reversed(messages) if m.role == "user" and m.text), None)
    conversation: Path = ("body",)
    if messages:
        conversation = ("body", *messages[-1].at[:1])
    # The anchor holds only the last of the tool results.
    results = []
    anchored = anchor_of(request)
    if anchored and anchored[0]["tool_results"]:
        count = len(anchored[0]["tool_results"])
        results = [message for message in messages if message.role == "tool"][-count:]
    body = parse_leniently(request.body)

    def place_of(change: Change) -> Path:
        root, *rest = change.path
        if root == "stream":
            return ("body", "stream")
        if root == "tool_results" and rest and isinstance(rest[0], int):
            if rest[0] >= len(results) or change.kind == "removed":
                return (*conversation, len(messages))
            result = results[rest[0]]
            return _place_of_text(body, result.at, result.text, rest[1:])
        if root == "user_text" and user:
            return _place_of_text(body, user.at, user.text, rest)
        if root == "attachments" and user:
            return ("body", *user.at)
        if root in ("user_text", "tool_results", "attachments"):
            return conversation
        return change.path

    for change in found:
        yield replace(change, path=place_of(change))


def _place_of_text(body: Json, at: Path, text: str | None, inside: list[str | int]) -> Path:
    """The string itself where the message holds it in one piece, and else the message."""
    for depth in range(4):
        wildcards = [None] * depth
        for path, value in find(body, (*at, *wildcards)):
            if value == text:
                return ("body", *path, *inside)
    return ("body", *at)
