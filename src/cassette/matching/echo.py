"""Puts this run's values into a recorded reply, where it repeats those of the recorded run."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from cassette.http.checksums import without_checksums
from cassette.http.messages import REDACTED, Message, Record, Response
from cassette.http.streams import by_event, event_data, framing_of, with_event_data
from cassette.matching.json_rpc import NewIds, ids_in, spelled_ids, with_new_ids
from cassette.matching.playhead import Playhead
from cassette.matching.volatile import Hidden, HiddenValues
from cassette.values.json import UNPARSABLE, Json, canonical_bytes

# A shorter value, or plain words, could stand in the reply by chance.
_DISTINCTIVE = re.compile(rf"(?=.*\d).{{4,}}|\S{{10,}}|<.+>|{REDACTED}")
_NUMBER = re.compile(r"(?:0|[1-9]\d*)(?:\.\d+)?")
# These hold the places of a call's id and token. No JSON has a NUL.
_SLOTS = {"id": b"\0id\0", "progressToken": b"\0token\0"}

# One string in a stream's event: the event's number, and the string's container and key.
_Piece = tuple[int, Json, str | int]


def identity_of(hidden: HiddenValues) -> tuple[str, ...]:
    """The hidden values that name something, as opposed to telling the time."""
    return tuple(value.text for values in hidden.values() for value in values if value.is_name)


def renamed_values(
    recorded: HiddenValues, live: HiddenValues, playhead: Playhead
) -> dict[str, str]:
    """This run's value for each that masks hid. The playhead keeps the names, for later replies."""
    partners: defaultdict[Hidden, set[str]] = defaultdict(set)
    for masked, olds in recorded.items():
        news = live.get(masked, [])
        if len(olds) == len(news):
            for old, new in zip(olds, news, strict=True):
                partners[old].add(new.text)
    renamed = {}
    for old, candidates in partners.items():
        if len(candidates) > 1:
            continue
        renamed[old.text] = candidates.pop()
        if old.is_name:
            playhead.renamed[old.text] = renamed[old.text]
            playhead.originals[renamed[old.text]] = old.text
    return renamed


def echoed(response: Response, values: dict[str, str], ids: NewIds) -> Response:
    """The response with the new `values` and JSON-RPC `ids`, and no checksum that they spoil."""
    renaming = _Renaming(values)
    if not (renaming.spellings or ids):
        return response
    if response.messages:
        response = replace(response, messages=echoed_messages(response.messages, values, ids))
    edited = by_event(response)
    framing = framing_of(response)
    payloads = list(edited.chunks)
    if framing:
        payloads = [event_data(event, framing)[1] for event in edited.chunks]
    rewritten = list(map(renaming.in_bytes, payloads))
    if framing and renaming.spellings:
        rewritten = _across_events(rewritten, renaming)
    if ids:
        rewritten = [with_new_ids(payload, ids) for payload in rewritten]
    headers = tuple((name, renaming.in_text(value)) for name, value in response.headers)
    if rewritten == payloads:
        return replace(response, headers=headers)
    chunks = []
    for chunk, old, new in zip(edited.chunks, payloads, rewritten, strict=True):
        if old == new:
            chunks.append(chunk)
        elif framing == "sse":
            chunks.append(with_event_data(chunk, framing, new.replace(b"\n", b"\ndata: ")))
        elif framing:
            chunks.append(with_event_data(chunk, framing, new))
        else:
            chunks.append(new)
    return replace(edited, headers=without_checksums(headers), chunks=tuple(chunks))


class AddressedReply:
    """A JSON-RPC call's recorded response, prepared so that each replay only fills in its ids."""

    def __init__(self, record: Record) -> None:
        self._response = record.response
        self._recorded = spelled_ids(record.request.body)
        slots = {
            (key, canonical_bytes(value)): msgspec.Raw(_SLOTS[key])
            for key, value in ids_in(record.request.body)
        }
        self._blank = echoed(record.response, {}, slots)

    def to(self, body: bytes) -> Response | None:
        """The response for a live call. None if that is not one plain call, as the record's is."""
        live = spelled_ids(body)
        if live is None or self._recorded is None:
            return None
        if live == self._recorded:
            return self._response
        call_id, token = live
        token = token or self._recorded[1]

        def filled(data: bytes) -> bytes:
            return data.replace(_SLOTS["id"], call_id).replace(_SLOTS["progressToken"], token)

        blank = self._blank
        chunks = tuple([filled(chunk) for chunk in blank.chunks])
        messages = tuple([replace(said, data=filled(said.data)) for said in blank.messages])
        return replace(blank, chunks=chunks, messages=messages)


def echoed_messages(
    messages: Sequence[Message], values: dict[str, str], ids: NewIds
) -> tuple[Message, ...]:
    """A dialogue's messages with the new `values`, and the server's with the new `ids`."""
    renaming = _Renaming(values)
    payloads = [message.data for message in messages]
    if renaming.spellings:
        payloads = _across_events(list(map(renaming.in_bytes, payloads)), renaming)
    edited = []
    for message, payload in zip(messages, payloads, strict=True):
        # The id in a client's reply is that of the server's request.
        if ids and message.sender == "server":
            payload = with_new_ids(payload, ids)
        edited.append(replace(message, data=payload))
    return tuple(edited)


class _Renaming:
    """Replaces whole values, in each way that a reply may spell them."""

    def __init__(self, values: dict[str, str]) -> None:
        self.spellings: dict[str, str] = {}
        for old, new in values.items():
            self.spellings.update(_respellings(old, new))

    def find(self, text: str) -> Iterator[re.Match[str]]:
        present = [old for old in self.spellings if old in text]
        if present:
            longest_first = sorted(present, key=len, reverse=True)
            yield from re.finditer("|".join(map(whole_word, longest_first)), text)

    def in_text(self, text: str) -> str:
        pieces = []
        end = 0
        for found in self.find(text):
            pieces += [text[end : found.start()], self.spellings[found[0]]]
            end = found.end()
        return "".join(pieces) + text[end:]

    def in_bytes(self, data: bytes) -> bytes:
        try:
            return self.in_text(data.decode()).encode()
        except UnicodeDecodeError:  # a binary format, which has lengths and sums of its own
            return data


@lru_cache(maxsize=2048)
def _respellings(old: str, new: str) -> dict[str, str]:
    """The new value's spelling for each of the old one's. The plainest wins where those agree."""
    if old == new or not _can_replace(old, new):
        return {}
    pairs = list(zip(_spellings(old), _spellings(new), strict=True))
    return dict(reversed(pairs))


def _can_replace(old: str, new: str) -> bool:
    """Whether the old value is unmistakable, and the new one leaves any JSON around it valid."""
    if not _DISTINCTIVE.fullmatch(old) or not new.isprintable():
        return False
    if _NUMBER.fullmatch(old):
        return _NUMBER.fullmatch(new) is not None
    return _escaped(new) == new or _escaped(old) != old


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _spellings(text: str) -> list[str]:
    in_json = _escaped(text)
    in_ascii = json.dumps(text)[1:-1]
    return [
        text,
        in_json,
        _escaped(in_json),
        in_ascii,
        in_json.replace("/", r"\/"),
        quote(text, ""),
    ]


def whole_word(value: str) -> str:
    """A regex for the value where it is no part of a longer word or number."""
    pattern = re.escape(value)
    if value[0].isalnum():
        # The letter or digit before it may end an escape, such as \n or %2F.
        pattern = rf"(?:(?<![^\W_])(?<!\d\.)|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}})){pattern}"
    if value[-1].isalnum():
        pattern += r"(?!(?!T\d)[^\W_])"
    return pattern


def _across_events(payloads: list[bytes], renaming: _Renaming) -> list[bytes]:
    """The payloads with those values replaced that a model has streamed in several pieces."""
    events = {}
    strands: defaultdict[tuple[Json, ...], list[_Piece]] = defaultdict(list)
    for number, payload in enumerate(payloads):
        try:
            events[number] = msgspec.json.decode(payload)
        except UNPARSABLE:
            continue
        for strand, holder, key in _strings(events[number], ()):
            strands[strand].append((number, holder, key))
    edited = list(payloads)
    changed = {number for pieces in strands.values() for number in _rename_in(pieces, renaming)}
    for number in changed:
        edited[number] = msgspec.json.encode(events[number])
    return edited


def _strings(value: Json, at: tuple[Json, ...]) -> Iterator[tuple[tuple[Json, ...], Json, Json]]:
    """Each string's strand, container and key. An `index` tells parallel choices or calls apart."""
    if type(value) is dict:
        at = (*at, str(value.get("index")))
        keys = list(value)
    elif type(value) is list:
        keys = list(range(len(value)))
    else:
        return
    for key in keys:
        if type(value[key]) is str:
            yield (*at, key), value, key
        else:
            yield from _strings(value[key], (*at, key))


def _rename_in(pieces: list[_Piece], renaming: _Renaming) -> Iterator[int]:
    """Put each split value whole into its first piece, and give the events that have changed."""
    texts = [holder[key] for _, holder, key in pieces]
    starts = [0, *accumulate(map(len, texts))]
    # From the end, so that the offsets of the earlier ones still hold.
    for found in reversed(list(renaming.find("".join(texts)))):
        first = bisect_right(starts, found.start()) - 1
        last = bisect_right(starts, found.end() - 1) - 1
        if first == last:
            continue
        new = renaming.spellings[found[0]]
        for at in range(first, last + 1):
            number, holder, key = pieces[at]
            before = holder[key][: max(found.start() - starts[at], 0)]
            holder[key] = before + new + holder[key][found.end() - starts[at] :]
            new = ""
            yield number
