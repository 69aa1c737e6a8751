"""Plays a recorded dialogue: each of the server's messages waits for the client's before it.

One player serves a WebSocket, and an MCP call during which the server asks something back.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from cassette.errors import place
from cassette.http.audio import audio_chunk
from cassette.http.messages import Message, Record
from cassette.log import LogEntry
from cassette.matching.echo import echoed_messages
from cassette.matching.json_rpc import NewIds, new_ids
from cassette.matching.matcher import TapeMatcher
from cassette.matching.message_match import (
    MessageMatcher,
    MessageMiss,
    kind_of,
    names_id,
    object_in,
)
from cassette.matching.playhead import MOST_RENAMED
from cassette.values.bounded import BoundedDict
from cassette.values.json import Json

# How far ahead a JSON-RPC message is looked for. Those may overtake each other.
_MOST_OVERTAKEN = 64


class _Track:
    """How far one recording has been played."""

    def __init__(self, record: Record, matcher: TapeMatcher) -> None:
        self.record = record
        self.matcher = MessageMatcher(record, matcher)
        self._messages = self.matcher.messages
        self._lanes = _lanes_of(self._messages)
        self._done = bytearray(len(self._messages))
        self._first_open = 0
        # The bytes that have come of the audio message that is next.
        self._sound_heard = 0
        self._renamed: BoundedDict[str, str] = BoundedDict(MOST_RENAMED)
        self._ids: NewIds = {}

    @property
    def is_over(self) -> bool:
        return 0 not in self._done

    def due(self) -> Sequence[Message]:
        """The server's messages that wait for nothing any more. Each is given once."""
        due = []
        done = self._done
        waiting: set[str] = set()
        for at in range(self._first_open, len(done)):
            if done[at]:
                continue
            message = self._messages[at]
            lane = self._lanes.get(at)
            if message.sender == "client":
                if lane is None:
                    break
                waiting.add(lane)
            elif not waiting or (lane is not None and lane not in waiting):
                done[at] = True
                due.append(message)
        first_open = done.find(0, self._first_open)
        self._first_open = len(done) if first_open < 0 else first_open
        if self._renamed or self._ids:
            return echoed_messages(due, dict(self._renamed), self._ids)
        return due

    def unheard(self) -> Iterator[int]:
        for at in range(self._first_open, len(self._messages)):
            message = self._messages[at]
            if message.sender == "client" and message.close is None and not self._done[at]:
                yield at

    def expected(self, live: Message) -> list[int]:
        """The positions of the messages that the live one could be."""
        if b'"jsonrpc"' in live.data:
            return list(islice(self.unheard(), _MOST_OVERTAKEN))
        lane = _lane_of(live)
        if self._lanes:
            for at in self.unheard():
                if self._lanes.get(at) == lane:
                    return [at]
        return list(islice(self.unheard(), 1))

    def hear(self, live: Message) -> bool:
        """Take a message of the client's, if it is one that the recording has next."""
        if self._hear_audio(live):
            return True
        if self._sound_heard:
            return False
        for at in self.expected(live):
            values = self.matcher.match(at, live)
            if values is None:
                continue
            self._done[at] = True
            for old, new in values.items():
                self._renamed[old] = new
            self._ids |= new_ids(self._messages[at].data, live.data)
            return True
        return False

    def _hear_audio(self, live: Message) -> bool:
        chunk = audio_chunk(live)
        if chunk is None:
            return False
        rest = chunk.sound
        offset = self._sound_heard
        completed = []
        for at in self.unheard():
            recorded = self.matcher.audio_at(at)
            if recorded is None or recorded.envelope != chunk.envelope:
                break
            part = recorded.sound[offset : offset + len(rest)]
            if not rest.startswith(part):
                break
            rest = rest[len(part) :]
            offset += len(part)
            if offset == len(recorded.sound):
                completed.append(at)
                offset = 0
            if not rest:
                break
        if rest:
            return False
        for at in completed:
            self._done[at] = True
        self._sound_heard = offset
        return True


class _Attempt(Struct):
    """Another recording, tried on the client's messages, of which it has taken `heard`."""

    track: _Track
    heard: int
    passed: list[Message]


class Awaited(Struct):
    """A client's message that is next, at its `position` in the record that `choice` names."""

    choice: int
    position: int
    message: Message


class Revision(Struct):
    """An edit that makes each of the `awaited` messages fit a live one."""

    awaited: list[Awaited]
    edit: Callable[[Message], Message]


class DialoguePlayer:
    """Plays whichever of the `records` has the client's messages, and until then the first.

    `revise` is asked about a message that none of them has, and may have them edited to fit.
    """

    def __init__(
        self,
        records: Sequence[Record],
        matcher: TapeMatcher,
        revise: Callable[[list[Awaited], Message], Revision | None] | None = None,
    ) -> None:
        self.records = list(records)
        self._matcher = matcher
        self._revise = revise
        self._track = _Track(records[0], matcher)
        # Which of the records is being played.
        self.choice = 0
        self.heard: list[Message] = []
        self._given: list[Message] = []
        # After a change of recording: what the client still lacks, and the kinds that it has twice.
        self._owed: list[Message] = []
        self._surplus: Counter[str] = Counter()

    @property
    def is_over(self) -> bool:
        return self._track.is_over

    def awaited(self) -> list[Message]:
        """The client's messages that have yet to come."""
        messages = self._track.record.response.messages
        return [messages[at] for at in self._track.unheard()]

    def take_warnings(self) -> list[LogEntry]:
        """What a loose policy has let through since the last call."""
        warnings = self._track.matcher.warnings
        self._track.matcher.warnings = []
        return warnings

    def due(self) -> Sequence[Message]:
        """The server's messages that may be sent now. Each is given once."""
        due = self._track.due()
        if self._owed or self._surplus:
            due = self._owed + [message for message in due if not self._is_surplus(message)]
            self._owed = []
        if len(self.records) > 1:
            self._given += due
        return due

    def hear(self, message: Message) -> MessageMiss | None:
        """Take a message of the client's, or say why no recording has it."""
        self.heard.append(message)
        tracks = self._follow(message)
        if tracks and self._is_revised_for(message, tracks):
            tracks = self._follow(message)
        misses = [
            track.matcher.miss(track.expected(message), message, len(self.heard))
            for track in tracks.values()
        ]
        return min(misses, key=lambda miss: miss.distance, default=None)

    def _follow(self, message: Message) -> dict[int, _Track]:
        """Go on with a record that has the message. If none has, those that had all before it."""
        if self._track.hear(message):
            return {}
        tracks = {self.choice: self._track}
        for choice, record in enumerate(self.records):
            if choice == self.choice:
                continue
            attempt = self._attempt(record)
            if attempt.heard == len(self.heard):
                self._change_to(attempt)
                self.choice = choice
                return {}
            if attempt.heard == len(self.heard) - 1:
                tracks[choice] = attempt.track
        return tracks

    def _is_revised_for(self, message: Message, tracks: dict[int, _Track]) -> bool:
        if self._revise is None:
            return False
        awaited = []
        for choice, track in tracks.items():
            for at in track.expected(message):
                awaited.append(Awaited(choice, at, track.matcher.messages[at]))
        revision = self._revise(awaited, message)
        if revision is None:
            return False
        for each in revision.awaited:
            # A track may have the ids that the client was given, where its record keeps its own.
            tracks[each.choice].matcher.messages[each.position] = revision.edit(each.message)
            record = self.records[each.choice]
            messages = list(record.response.messages)
            messages[each.position] = revision.edit(messages[each.position])
            response = replace(record.response, messages=tuple(messages))
            self.records[each.choice] = replace(record, response=response)
        return True

    def _attempt(self, record: Record) -> _Attempt:
        # The client repeats the ids that it was given, which were another recording's.
        messages = record.response.messages
        renamed = echoed_messages(messages, _ids_as_given(messages, self._given), {})
        record = replace(record, response=replace(record.response, messages=renamed))
        attempt = _Attempt(_Track(record, self._matcher), 0, [])
        for message in self.heard:
            attempt.passed += attempt.track.due()
            if not attempt.track.hear(message):
                break
            attempt.heard += 1
        return attempt

    def _change_to(self, attempt: _Attempt) -> None:
        """An acknowledgement may have crossed the client's next message in only one recording."""
        from cassette.matching.socket_turns import as_reply

        left = self._track.record
        self._track = attempt.track
        if as_reply(self._given) != as_reply(attempt.passed):
            warning = (
                f"a WebSocket goes on as {place(self._track.record.file, self._track.record.line)} "
                f"does, but the model's earlier replies were those of {place(left.file, left.line)}"
            )
            self._track.matcher.warnings.append(LogEntry("warning", warning))
        given = Counter(map(kind_of, self._given))
        self._owed = [message for message in attempt.passed if kind_of(message) not in given]
        for message in attempt.passed:
            del given[kind_of(message)]
        self._surplus = given

    def _is_surplus(self, message: Message) -> bool:
        kind = kind_of(message)
        if kind not in self._surplus:
            return False
        self._surplus -= Counter([kind])
        return True


def _lane_of(message: Message) -> str | None:
    """The Responses API runs turns side by side, each under a `stream_id`."""
    if b'"stream_id"' not in message.data:
        return None
    lane = object_in(message).get("stream_id")
    return lane if type(lane) is str else None


def _lanes_of(messages: Sequence[Message]) -> dict[int, str]:
    """The lane of each message that is in one which the client has named."""
    named = {_lane_of(message) for message in messages if message.sender == "client"}
    if not any(named):
        return {}
    lanes = {}
    for at, lane in enumerate(map(_lane_of, messages)):
        if lane and lane in named:
            lanes[at] = lane
    return lanes


def _ids_as_given(messages: Sequence[Message], given: list[Message]) -> dict[str, str]:
    """For the server's ids in a recording, those that the client got in their place."""
    by_kind: defaultdict[str, list[Message]] = defaultdict(list)
    for message in reversed(given):
        by_kind[kind_of(message)].append(message)
    ids: dict[str, str] = {}
    for message in messages:
        twins = by_kind[kind_of(message)]
        if message.sender == "server" and twins:
            for old, new in _paired_ids(object_in(message), object_in(twins.pop())):
                ids.setdefault(old, new)
    return ids


def _paired_ids(old: Json, new: Json) -> Iterator[tuple[str, str]]:
    """The ids that stand at the same places in two of a server's messages."""
    if type(old) is list and type(new) is list:
        for old_item, new_item in zip(old, new, strict=False):
            yield from _paired_ids(old_item, new_item)
    elif type(old) is dict and type(new) is dict:
        for key in old:
            if type(old[key]) is not str or type(new.get(key)) is not str:
                yield from _paired_ids(old[key], new.get(key))
            elif names_id(key) and key != "event_id":
                yield old[key], new[key]
