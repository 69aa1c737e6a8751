"""Passwords in a syntax that no rule knows: a word after the name that can be nothing else."""

from collections.abc import Iterator

from cassette.redact import looks, randomness, stand_ins
from cassette.redact.masks import MASK, Found
from cassette.redact.mentions import Mention
from cassette.redact.vocabulary import PIECE, rare_words
from cassette.values.regexes import lazy_regex

_REACH = 128
_LONGEST_WORD = 48
_WORD_WITH_DIGIT = lazy_regex(
    rb"""(?<![^\s"'`>=:,(|])(?=[A-Za-z_!#$%&*@^.-]{0,48}+\d)[A-Za-z\d][\w!#$%&*@^.-]{7,47}(?<!\.)"""
    rb"""(?=\.?(?:[\s"'`,;)|]|</|\Z))"""
)
_OTHER_SETTING = lazy_regex(
    rb"""(?i)(?:user|name|login|id|host|server|base|db|by|for|hash|salt|type|class|version)"""
    rb"""["']?[ :=>]{1,3}["']?\Z"""
)
_IN_SENTENCE = lazy_regex(rb"[A-Za-z,] \Z")
# A hash has `$` between its parts.
_SIGN = lazy_regex(r"[!#%&*@^]")
_DIGIT_AS_LETTER = lazy_regex(r"[A-Za-z][01345][a-z]")


def in_reach(mention: Mention) -> Iterator[Found]:
    """The first such word in the name's line or the next, unless that is another setting's."""
    data = mention.data
    last_start = mention.end + _REACH
    for word in _WORD_WITH_DIGIT.finditer(data, mention.end, last_start + _LONGEST_WORD + 2):
        between = data[mention.end : word.start()]
        if word.start() > last_start or between.count(b"\n") > 1 or MASK in between:
            return
        if _OTHER_SETTING.search(between) or _IN_SENTENCE.search(between):
            continue
        if _is_unmistakable(word[0].decode()):
            yield Found(*word.span())
            return


def _is_unmistakable(value: str) -> bool:
    """Whether a word with a digit has both cases, and a sign or odd words, as no name has."""
    if value.islower() or value.isupper() or looks.is_technical(value):
        return False
    if not looks.could_be_password(value) or stand_ins.says_secret(value):
        return False
    if _SIGN.search(value):
        return True
    if "." in value or "$" in value or randomness.is_random(value):
        return False
    rare = rare_words(value)
    if _DIGIT_AS_LETTER.search(value):
        return bool(rare)
    words = [piece for piece in PIECE.findall(value) if piece.isalpha()]
    return value[-1].isdigit() and len(words) > 1 and 2 * len(rare) >= len(words)
