"""Streamed bodies as events, whatever pieces the network delivered them in."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Literal

from msgspec.structs import replace

from cassette.http.aws_frames import decode_frame, encode_frame, split_frames
from cassette.http.messages import Response

Framing = Literal["sse", "lines", "aws"]

_FRAMINGS: dict[str, Framing] = {
    "text/event-stream": "sse",
    "application/x-ndjson": "lines",
    "application/jsonl": "lines",
    "application/stream+json": "lines",
    "application/vnd.amazon.eventstream": "aws",
}
_EVENT_END = {"sse": re.compile(rb"\n\r?\n|\r\r"), "lines": re.compile(rb"\n")}
_BLANK_LINE = re.compile(rb"\n\n")
_DATA_LINE = re.compile(rb"data(?:[:\r\n]|\Z)")


@lru_cache(maxsize=256)
def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def framing_of(response: Response) -> Framing | None:
    """How the response is cut into events; None if it is no stream."""
    return _FRAMINGS.get(media_type(response.header("content-type")))


def split_events(body: bytes, framing: Framing) -> list[bytes]:
    """The events with their terminators, so that joining them gives the body back."""
    if framing == "aws":
        return split_frames(body)
    ends = [0, *(end.end() for end in _terminators(body, framing)), len(body)]
    return [body[start:end] for start, end in pairwise(ends) if start < end]


def _terminators(
    data: bytes | bytearray, framing: Framing, start: int = 0
) -> Iterator[re.Match[bytes]]:
    # Few streams have carriage returns, and a plain text is found five times as fast.
    if framing == "sse" and data.find(b"\r", start) < 0:
        return _BLANK_LINE.finditer(data, start)
    return _EVENT_END[framing].finditer(data, start)


class EventSplitter:
    """Cuts a stream into events as it arrives, looking at each byte once."""

    def __init__(self, framing: Framing) -> None:
        self.framing = framing
        self.unfinished = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk completes."""
        # A terminator may have begun in the chunk before.
        searched = max(len(self.unfinished) - 2, 0)
        self.unfinished += chunk
        end = self._end_of_whole_events(searched)
        whole = bytes(self.unfinished[:end])
        del self.unfinished[:end]
        return split_events(whole, self.framing)

    def _end_of_whole_events(self, searched: int) -> int:
        data = self.unfinished
        end = 0
        if self.framing != "aws":
            for terminator in _terminators(data, self.framing, searched):
                end = terminator.end()
            return end
        # A frame begins with its length, in four bytes.
        while 4 < (size := int.from_bytes(data[end : end + 4])) <= len(data) - end:
            end += size
        return end


def event_data(event: bytes, framing: Framing) -> tuple[str, bytes]:
    """An event's name (empty if it has none) and its payload (empty for a comment)."""
    if framing == "lines":
        return "", event.strip()
    if framing == "aws":
        headers, payload = decode_frame(event) or ({}, b"")
        return headers.get(":event-type") or headers.get(":exception-type", ""), payload
    name = ""
    data = []
    for line in event.splitlines():
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip().decode(errors="replace")
    return name, b"\n".join(data)


def with_event_data(event: bytes, framing: Framing, data: bytes) -> bytes:
    """The same event with another payload, which must be one line."""
    if framing == "aws":
        frame = decode_frame(event)
        return encode_frame(frame[0], data) if frame else event
    if framing == "lines":
        return event.replace(event.strip(), data)
    lines = event.splitlines(keepends=True)
    places = [n for n, line in enumerate(lines) if _DATA_LINE.match(line)]
    if not places:
        return event
    *earlier, last = places
    for n in earlier:
        lines[n] = b""
    ending = lines[last].removeprefix(lines[last].rstrip(b"\r\n"))
    lines[last] = b"data: " + data + ending
    return b"".join(lines)


def by_event(response: Response) -> Response:
    """The same response with a chunk an event, each due when its last byte was.

    A body that is no stream becomes one chunk.
    """
    framing = framing_of(response)
    body = response.body
    events = []
    if framing:
        events = split_events(body, framing)
    elif body:
        events = [body]
    if not response.delays_ms:
        return replace(response, chunks=tuple(events))
    chunk_ends = list(accumulate(map(len, response.chunks)))
    arrivals = list(accumulate(response.delays_ms))
    event_ends = accumulate(map(len, events))
    due = [round(arrivals[bisect_left(chunk_ends, end)]) for end in event_ends]
    delays = tuple(now - before for before, now in pairwise([0, *due]))
    return replace(response, chunks=tuple(events), delays_ms=delays)
