"""Where the calls of `record --stale` go on the tape: in the places of the marked ones."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from cassette.formats.accepted import is_accepted
from cassette.http.messages import Record
from cassette.matching.sequels import stage_of


class Refresh:
    """The marked calls among those that a run has `replaced`, apart from WebSockets."""

    def __init__(
        self, old: list[Record], replaced: list[int], key_of: Callable[[Record], bytes]
    ) -> None:
        self._old = old
        self._key_of = key_of
        self._places: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for at in replaced:
            if is_accepted(old[at]) and old[at].response.status != 101:
                self._places[self._subject_of(old[at])].append(at)

    def place_for(self, record: Record) -> int | None:
        """The position of the next marked call that a new one stands for, if any is left."""
        places = self._places.get(self._subject_of(record)) if self._places else None
        return places.popleft() if places else None

    def in_turn(
        self, calls: list[int | Record], new: list[int | Record], played: set[int]
    ) -> list[int | Record]:
        """The calls with each question's answers in the order in which this run got them.

        That is the old ones that it `played`, the `new` ones, and then those that it never reached.
        """
        if not self._places:
            return calls
        arrivals = {id(call): number for number, call in enumerate(new)}

        def turn_of(call: int | Record) -> tuple[int, int]:
            if isinstance(call, Record):
                return 1, arrivals[id(call)]
            return (0 if call in played else 2), call

        slots: defaultdict[bytes, list[int]] = defaultdict(list)
        for slot, call in enumerate(calls):
            record = call if isinstance(call, Record) else self._old[call]
            if stage_of(record):
                slots[self._key_of(record)].append(slot)
        ordered = list(calls)
        for equal in slots.values():
            answers = [calls[slot] for slot in equal]
            if any(isinstance(call, Record) for call in answers):
                for slot, call in zip(equal, sorted(answers, key=turn_of), strict=True):
                    ordered[slot] = call
        return ordered

    def _subject_of(self, record: Record) -> Hashable:
        """What a call shares with the one that refreshes it, even if earlier replies are new."""
        return stage_of(record) or self._key_of(record)
