"""The recordings that answer a request only once a certain write has been played.

A recording run numbers each new write that changes what the tape reads. A call that it makes again
for that reason names the number, and the old recording stays for programs that lack the write.
"""

from collections import defaultdict
from collections.abc import Sequence

from cassette.http.messages import Record, Request
from cassette.matching.playhead import Series

WRITE_MARK = "x-cassette-write"
AFTER_MARK = "x-cassette-after-write"


def number_in(request: Request, mark: str) -> int:
    """The number under one of the two marks, or 0."""
    value = request.headers.get(mark, "")
    return int(value[:9]) if value.isdecimal() else 0


class AfterWrites:
    """Narrows a series of the `records` by the writes that a test has played."""

    def __init__(self, records: Sequence[Record]) -> None:
        writes: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        for at, record in enumerate(records):
            if WRITE_MARK in record.request.headers:
                writes[record.file, number_in(record.request, WRITE_MARK)].append(at)
        #: For each record that waits for a write, that write's number and positions.
        self.waiting: dict[int, tuple[int, list[int]]] = {}
        for at, record in enumerate(records):
            if number := number_in(record.request, AFTER_MARK):
                self.waiting[at] = number, _own_writes(records, at, writes[record.file, number])

    def narrow(self, series: Series, played: set[int]) -> Series | None:
        """The records that follow the latest played write. None if all wait for other writes."""
        if self.waiting.keys().isdisjoint(series.positions):
            return series
        due = []
        for at in series.positions:
            number, writes = self.waiting.get(at, (0, []))
            if not number or not played.isdisjoint(writes):
                due.append((number, at))
        if not due:
            return None
        due.sort()
        latest = due[-1][0]
        # The played ones stay in the series, for a program that starts over.
        positions = [at for number, at in due if number == latest or at in played]
        return Series(hash(tuple(positions)), positions, series.passed_over)


def _own_writes(records: Sequence[Record], at: int, numbered: list[int]) -> list[int]:
    """The last write before a record, and its copies. Merged tapes may each have its number."""
    earlier = [each for each in numbered if each < at]
    if not earlier:
        return numbered
    last = records[earlier[-1]].request
    return [
        each
        for each in numbered
        if (records[each].request.url, records[each].request.body) == (last.url, last.body)
    ]
