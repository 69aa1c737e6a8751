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
from cassette.values.regexes import lazy_regex

# As OpenAI, Gemini, llama.cpp, vLLM and Hugging Face's server name a token's parts.
_TEXTS = ("token", "decoded_token", "text")
_ODDS = ("logprob", "logProbability", "prob")
_ALTERNATIVES = ("top_logprobs", "topCandidates", "top_probs", "top_tokens")
_IDS = ("id", "token_id", "tokenId")
_ODDS_OF_TOKEN = lazy_regex(rb'"(?:logprob|logProbability|prob|tokens)"')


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
    return b"prob" in data and _ODDS_OF_TOKEN.search(data) is not None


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
    # Where an event is one token, its `index` counts the tokens and names no text.
    if not _text_key(value.get("token")):
        place = lane_of(value, place)
    # One event may repeat the tokens that others have streamed.
    place = (place, str(value.get("type")), str(value.get("content_index")))
    for key, member in value.items():
        if key in _ALTERNATIVES:
            continue
        yield from _tokens_in(member, (place, key), number)
        are_bare = key == "tokens" and type(member) is list and "top_logprobs" in value
        for position, item in enumerate(member if type(member) is list else (member,)):
            if key == "prompt_logprobs" and item and type(item) is dict:
                item = next(iter(item.values()))  # by id, the chosen one first
            if text_key := _text_key(item):
                yield (place, key), _Token((item, text_key, number), value, position)
            elif are_bare and type(item) is str:
                yield (place, key), _Token((member, position, number), value, position)


def _text_key(item: Json) -> str | None:
    """Where a token's entry has its text. None for anything that has no probability."""
    if type(item) is not dict or item.keys().isdisjoint(_ODDS):
        return None
    return next((key for key in _TEXTS if type(item.get(key)) is str), None)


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
            if key in _TEXTS:
                value[key] = ""
            elif key == "bytes" and type(member) is list:
                value[key] = list(b"*" * len(member))
            elif key in _IDS:
                value[key] = 0
            else:
                _blank(member)
