"""Fits a live request to the texts of a tape, where only one of the two has a mask.

Masking the live request is not always enough. The recording may have known a credential that this
run does not, or have been masked by other rules. And a client that was replayed a mask may put it
where the recording has the value. So a mask is matched with what it can have stood for.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode

from msgspec.structs import replace

from cassette.http.compression import decompressed
from cassette.http.messages import REDACTED, Record, Request
from cassette.redact import looks, names, randomness, stand_ins
from cassette.redact.masks import ANY_MASK, MASK, with_digest
from cassette.values.json import UNPARSABLE, Json, canonical_bytes, is_form, parse_leniently

# What kind of text it is, and the name that it stands under.
_Slot = tuple[str, str]
_Change = Callable[[_Slot, str], str]

_MOST_READINGS = 8


class RecordedTexts:
    """The paths, parameters and strings of masked records, which may still be appended to.

    They are read at the first request that needs them.
    """

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self._checked = 0
        self._read = 0
        self._has_masks = False
        self._plain: defaultdict[_Slot, dict[str, None]] = defaultdict(dict)
        # Each text with its parts: those between the masks, and the masks, by turns.
        self._masked: defaultdict[_Slot, dict[str, list[str]]] = defaultdict(dict)

    def may_fit(self, request: Request) -> bool:
        for record in self._records[self._checked :]:
            self._has_masks = self._has_masks or has_mask(record.request)
        self._checked = len(self._records)
        return self._has_masks or has_mask(request)

    def fitted(
        self, request: Request, credentials: Collection[str], *, sent_masks: bool
    ) -> Iterator[Request]:
        """The masked request, with each text that no record has replaced by one that it fits.

        `credentials` are the request's own, and `sent_masks` says that it came with masks.
        """
        for record in self._records[self._read :]:
            _with_texts(record.request, self._note)
        self._read = len(self._records)
        choices: dict[tuple[_Slot, str], list[str]] = {}

        def find_choices(slot: _Slot, text: str) -> str:
            if text not in self._plain[slot] and text not in self._masked[slot]:
                choices[slot, text] = list(self._fitting(slot, text, credentials, sent_masks))
            return text

        _with_texts(request, find_choices)
        most = max(map(len, choices.values()), default=0)
        for number in range(min(most, _MOST_READINGS)):
            chosen = {at: texts[number % len(texts)] for at, texts in choices.items() if texts}
            yield _with_replaced(request, chosen)

    def _note(self, slot: _Slot, text: str) -> str:
        if REDACTED not in text:
            self._plain[slot][text] = None
        elif text not in self._masked[slot]:
            self._masked[slot][text] = ANY_MASK.split(text)
        return text

    def _fitting(
        self, slot: _Slot, text: str, credentials: Collection[str], sent_masks: bool
    ) -> Iterator[str]:
        kind, name = slot
        verdict = names.verdict_on(name)
        takes_any = verdict == "certain" or (kind == "parameter" and verdict == "doubtful")
        for recorded, parts in self._masked[slot].items():
            if takes_any and recorded == REDACTED:
                yield recorded
                continue
            gaps = _gaps(parts, text)
            if gaps and all(_may_hide(mask, value, credentials) for mask, value in gaps):
                yield recorded
        if sent_masks and REDACTED in text:
            parts = ANY_MASK.split(text)
            for recorded in (*self._plain[slot], *self._masked[slot]):
                gaps = _gaps(parts, recorded)
                if gaps and all(_may_be_echo(mask, value) for mask, value in gaps):
                    yield recorded


def has_mask(request: Request) -> bool:
    """Whether a request has a mask outside its headers."""
    return REDACTED in request.target or MASK in request.body


def hidden_values(masked: Request, plain: Request) -> list[str]:
    """What the plain request's body has in the place of each mask in the other's, in order."""
    values: list[str] = []

    def compare(hiding: Json, shown: Json) -> None:
        if type(hiding) is str and type(shown) is str and REDACTED in hiding:
            values.extend(value for _, value in _gaps(ANY_MASK.split(hiding), shown))
        elif type(hiding) is list and type(shown) is list:
            for pair in zip(hiding, shown, strict=False):
                compare(*pair)
        elif type(hiding) is dict and type(shown) is dict:
            for key in sorted(hiding):
                compare(hiding[key], shown.get(key))

    with suppress(*UNPARSABLE):
        compare(parse_leniently(masked.body), parse_leniently(decompressed(plain).body))
    return values


def _gaps(parts: list[str], text: str) -> list[tuple[str, str]]:
    """Each mask of `parts` with what `text` has in its place; empty if the rest differs."""
    if not text.startswith(parts[0]) or not text.endswith(parts[-1]):
        return []
    gaps = []
    start = len(parts[0])
    for number in range(1, len(parts), 2):
        following = parts[number + 1]
        if number + 2 == len(parts):
            end = len(text) - len(following)
        else:
            end = text.find(following, start + 1)
        if end < start:
            return []
        gaps.append((parts[number], text[start:end]))
        start = end + len(following)
    return gaps


def _may_hide(mask: str, value: str, credentials: Collection[str]) -> bool:
    """Whether a recorded mask may have stood for what the live request has."""
    # A mask that the client took from a binary or encoded body is padded.
    if value.rstrip("*") in (mask, REDACTED) or value in credentials:
        return True
    if mask != REDACTED:
        # It may be an id, which only itself or a dummy key can stand for.
        is_itself = with_digest(value).decode() == mask
        return is_itself or (stand_ins.is_dummy(value) and REDACTED not in value)
    if ANY_MASK.fullmatch(value) or value.startswith("-----BEGIN"):
        return True
    is_word = value.isalpha() and randomness.reads_as_data(value)
    return _is_one_word(value) and looks.is_distinctive(value) and not is_word


def _may_be_echo(mask: str, value: str) -> bool:
    """Whether a mask that the client sent may stand for what the recording has."""
    return value == mask or (_is_one_word(value) and REDACTED not in value)


def _is_one_word(value: str) -> bool:
    return value.split() == [value]


def _with_replaced(request: Request, texts: dict[tuple[_Slot, str], str]) -> Request:
    return _with_texts(request, lambda slot, text: texts.get((slot, text), text))


def _with_texts(request: Request, change: _Change) -> Request:
    """The request with each text that `change` gives another for."""
    return replace(
        request,
        path=change(("path", ""), request.path),
        via=change(("path", ""), request.via),
        query=_with_parameters(request.query, change),
        body=_with_body(request, change),
    )


def _with_parameters(query: str, change: _Change) -> str:
    pairs = parse_qsl(query, keep_blank_values=True, encoding="latin-1")
    changed = [(name, change(("parameter", name), value)) for name, value in pairs]
    if changed == pairs:
        return query
    return urlencode(changed, encoding="latin-1", errors="replace")


def _with_body(request: Request, change: _Change) -> bytes:
    body = request.body
    if is_form(request.headers.get("content-type", ""), body):
        return _with_parameters(body.decode("latin-1"), change).encode("latin-1")
    try:
        tree = parse_leniently(body)
        changed = _with_strings(tree, "", change)
    except UNPARSABLE:
        return change(("body", ""), body.decode("latin-1")).encode("latin-1")
    return body if changed == tree else canonical_bytes(changed)


def _with_strings(value: Json, name: str, change: _Change) -> Json:
    if type(value) is str:
        return change(("string", name), value)
    if type(value) is list:
        return [_with_strings(item, name, change) for item in value]
    if type(value) is dict:
        return {key: _with_strings(member, key, change) for key, member in value.items()}
    return value
