"""A text that stands in pieces, as in a stream's events, and masking it across them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable
from itertools import accumulate

from cassette.redact.masks import Found
from cassette.values.json import Json

# The object or list that holds a string, its key there, and the number of its event.
Piece = tuple[Json, str | int, int]
# Members that tell apart the texts that one stream interleaves.
_LANES = ("index", "output_index", "contentBlockIndex")


def lane_of(value: dict[str, Json], place: Hashable) -> Hashable:
    """The place of an object, with the numbers by which it says which text it belongs to."""
    for lane in _LANES:
        if type(value.get(lane)) is int:
            place = (place, value[lane])
    return place


def gather_strings(
    value: Json, place: Hashable, number: int, texts: defaultdict[Hashable, list[Piece]]
) -> None:
    """Add each string of event `number` to `texts`, under the place where it stands."""
    if type(value) is list:
        for item in value:
            gather_strings(item, place, number, texts)
    elif type(value) is dict:
        place = lane_of(value, place)
        for key, member in value.items():
            if type(member) is str:
                texts[place, key].append((value, key, number))
            elif member and type(member) in (dict, list):
                gather_strings(member, (place, key), number, texts)


def mask_pieces(pieces: list[Piece], secrets: list[Found]) -> set[int]:
    """Put the mask where each secret starts, and take the rest of it out of the later pieces."""
    if not secrets:
        return set()
    texts = [holder[key].encode() for holder, key, _ in pieces]
    starts = [0, *accumulate(map(len, texts))]
    touched = set()
    for found in reversed(secrets):
        at = bisect_right(starts, found.start) - 1
        mask = found.mask
        while starts[at] < found.end:
            kept = texts[at][: max(found.start - starts[at], 0)]
            texts[at] = kept + mask + texts[at][found.end - starts[at] :]
            touched.add(at)
            mask = b""
            at += 1
    changed = set()
    for at in touched:
        holder, key, number = pieces[at]
        if holder[key] != texts[at].decode():
            holder[key] = texts[at].decode()
            changed.add(number)
    return changed
