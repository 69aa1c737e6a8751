"""The calls of one tape, as digests to pair them by and as compressed views.

As Python's objects, the views would take several times the room of the tape. Nor can one be made
again alone, since what is blanked in it depends on the calls before. So each is packed as soon as
it is read, and unpacked only while it is looked into.
"""

import pickle
import zlib
from collections.abc import Iterable, Iterator

from msgspec import Struct

from cassette.compare.calls import ComparedCall
from cassette.http.messages import Record
from cassette.values.json import Json, canonical_bytes, fingerprint

# A reply's own id.
OWN_ID = ("response", "id")


class CallDigest(Struct, gc=False):
    """Fingerprints of a call's view, of its request and of its turn, and what kind of call it is.

    `own_ids` stood at `OWN_ID`, and `has_other_ids` says whether any stood elsewhere.
    """

    whole: int
    request: int
    turn: int
    kind: str
    own_ids: tuple[Json, ...]
    has_other_ids: bool


class PackedCalls:
    """A list of calls that are kept packed, and the digest of each."""

    def __init__(self, calls: Iterable[ComparedCall]) -> None:
        self.digests: list[CallDigest] = []
        self._requested_ids: set[Json] = set()
        self._packed: list[tuple[bytes, bool, Record]] = []
        self._latest: dict[int, ComparedCall] = {}
        for call in calls:
            self.digests.append(_digest(call))
            for path, ids in call.ids.items():
                if path[0] == "request":
                    self._requested_ids.update(ids)
            data = zlib.compress(pickle.dumps((call.view, call.ids)), level=1)
            self._packed.append((data, call.is_reply, call.record))

    def __getitem__(self, position: int) -> ComparedCall:
        # One call is asked for again and again while its differences are told.
        if position not in self._latest:
            data, is_reply, record = self._packed[position]
            view, ids = pickle.loads(zlib.decompress(data))
            self._latest = {position: ComparedCall(view, ids, is_reply, record)}
        return self._latest[position]

    def __iter__(self) -> Iterator[ComparedCall]:
        return (self[position] for position in range(len(self._packed)))

    def is_own_id_used(self, position: int) -> bool:
        """Whether any request of the tape names the reply at this position by its id."""
        return not self._requested_ids.isdisjoint(self.digests[position].own_ids)


def _digest(call: ComparedCall) -> CallDigest:
    request = _fingerprint_of(call.view.get("request"))
    if call.asked:
        kind = call.asked.kind
        turn: Json = call.asked.user_text, call.asked.turn
    else:
        kind = call.record.request.method
        turn = call.record.request.path
    return CallDigest(
        whole=_fingerprint_of([request, call.view.get("response")]),
        request=request,
        turn=_fingerprint_of(turn),
        kind=kind,
        own_ids=tuple(call.ids.get(OWN_ID, ())),
        has_other_ids=any(path != OWN_ID for path in call.ids),
    )


def _fingerprint_of(value: Json) -> int:
    return fingerprint(canonical_bytes(value))
