"""Masks a secret in a reply's log probabilities, which spell its text out again, token by token.

Lists keep their lengths, since programs count on them and `scrub` edits values in place.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from cassette.http.messages import REDACTED
from cassette.redact.masks import Found
from cassette.redact.pieces import Piece, lane_of, mask_pieces
from cassette.values.json import Json

_ALTERNATIVES = ("top_logprobs", "topCandidates")
_IDS = ("id", "token_id", "tokenId")


class _Token(NamedTuple):
    """A chosen token. Some APIs keep its alternatives in a list `beside` its own, at `position`."""

    piece: Piece
    beside: dict[str, Json]
    position: int

    @property
    def text(self) -> str:
        holder, key, _ = self.piece
        return str(holder[key])


def may_have_tokens(data: bytes) -> bool:
    return b"logprob" in data and b'"token' in data


def mask_tokens(trees: list[Json], secrets_in: Callable[[bytes], list[Found]]) -> set[int]:
    """Mask a reply's events, or its one body, in place. Gives the numbers of those that changed."""
    texts: defaultdict[Hashable, list[_Token]] = defaultdict(list)
    for number, tree in enumerate(trees):
        for place, token in _tokens_in(tree, (), number):
            texts[place].append(token)
    changed: set[int] = set()
    for tokens in texts.values():
        before = [token.text for token in tokens]
        secrets = secrets_in("".join(before).encode())
        changed |= mask_pieces([token.piece for token in tokens], secrets)
        for token, text in zip(tokens, before, strict=True):
            if token.text != text:
                _blank_other_spellings(token, text)
    return changed


def _tokens_in(value: Json, place: Hashable, number: int) -> Iterator[tuple[Hashable, _Token]]:
    if type(value) is list:
        for item in value:
            yield from _tokens_in(item, place, number)
    if type(value) is not dict:
        return
    # One event may repeat the tokens that others have streamed.
    place = (lane_of(value, place), str(value.get("type")), str(value.get("content_index")))
    for key, member in value.items():
        if key in _ALTERNATIVES:
            continue
        yield from _tokens_in(member, (place, key), number)
        for position, item in enumerate(member if type(member) is list else ()):
            if _is_entry(item):
                yield (place, key), _Token((item, "token", number), value, position)
            elif type(item) is str and key == "tokens" and "top_logprobs" in value:
                yield (place, key), _Token((member, position, number), value, position)


def _is_entry(item: Json) -> bool:
    if type(item) is not dict or type(item.get("token")) is not str:
        return False
    return "logprob" in item or "logProbability" in item


def _blank_other_spellings(token: _Token, was: str) -> None:
    """Its bytes, its id and its alternatives, among which it stands once more."""
    holder, key, _ = token.piece
    text = token.text
    if type(holder) is dict:
        _blank(holder)
        holder[key] = text
    for name in _ALTERNATIVES:
        alternatives = token.beside.get(name)
        if type(alternatives) is not list or token.position >= len(alternatives):
            continue
        others = alternatives[token.position]
        if type(holder) is dict:
            _blank(others)
        elif type(others) is dict:  # the older completions API has the tokens as keys
            renamed = {REDACTED if other == was else other: odds for other, odds in others.items()}
            alternatives[token.position] = renamed


def _blank(value: Json) -> None:
    if type(value) is list:
        for item in value:
            _blank(item)
    elif type(value) is dict:
        for key, member in value.items():
            if key == "token":
                value[key] = ""
            elif key == "bytes" and type(member) is list:
                value[key] = list(b"*" * len(member))
            elif key in _IDS:
                value[key] = 0
            else:
                _blank(member)
