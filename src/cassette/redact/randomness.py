"""Tells random characters from words, and from the names that programmers make of words."""

import re

from cassette.redact.vocabulary import PIECE
from cassette.values.regexes import lazy_regex

# A pattern, a value that is shown in part, a string, or brackets around it all.
_MEANT_SIGNS = lazy_regex(
    r"""a-z|A-Z|0-9|\\|\.\.\.|…|\*\*\*|•••|(?i:x{6})|["']|^(?:\$?\{.*\}|\$\(.*\)|\[.*\])$"""
)
_ODD_SIGNS = frozenset("!#%&*@^|~?<+=")
_VOWEL = lazy_regex(r"(?i)[aeiou]")
_SYLLABLES = lazy_regex(
    r"(?=.*[aeiouyAEIOU])(?!(?i:.*(?:q[^ul]|[jvz][^aeiouys]|[^aeinouy]x|[^aeiouy]{6})))"
    r"[A-Za-z][a-z]{2,}"
)
_RUN = lazy_regex(r"[A-Za-z0-9]{8,}")
_HEX = lazy_regex(r"(?i)(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{12,}")
_UUID = lazy_regex(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORDS = lazy_regex(
    r"(?:(?:io|com|org)\.[a-z]++[./])?"
    r"(?>(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14}|\d{1,8}|[A-Za-z]?\d{1,3}[A-Za-z]?"
    r"|(?:mp[34]|FP[48])$)(?:[-_./:@]++|$))++"
)
PLACE = lazy_regex(
    r"(?:~|\.{0,2})/(?>(?:[a-z._:-]|[A-Z][a-z]{2})[\w.-]*+/?)++$|/(?:home|Users)/|[A-Z]:\\|[a-z+]+://"
)
_FILE = lazy_regex(r"[\w./~-]{1,256}\.(?:json|ya?ml|txt|pem|p8|p12|pfx|jks|gpg)")
_CAMEL_CASE = lazy_regex(r"(?>[A-Z]?[a-z]{2,}+_?)++")
_SLUG = lazy_regex(r"(?:[a-z]{2,12}\d{0,5}-){2,}(?:[a-z]{2,12}|v\d\d?)")
# The words that names in code and sentences about secrets are made of.
TERMS = frozenset(
    re.findall(
        r"\w+",
        """password passwd pass pw pwd secret token key api auth cred creds credential credentials
        string str text bytes char array type field input value data hash hashed encrypted plain
        dict raw secure user name id error exception screen form page view schema config settings
        provider manager encoder service request response model option optional default env var
        param arg buffer certificate secrets keys database login phrase code time date private get
        the of to for and or not in on by with is as same see use from if when this that""",
    )
)
# What programs keep their settings and their input in.
_OBJECTS = frozenset(
    re.findall(
        r"\w+",
        """self this cls args opts options cfg conf ctx context app props params req res row body
        process os sys local module vars state values account admin client db item obj""",
    )
)
JOINED_TERM = lazy_regex(
    r"(?:pass|pwd|secret|token|(?<!mon|don|hoc|joc|tur|mic|his)key|input|value|string|hash|data)$"
    r"|^(?:user|password|default)"
)


def is_random(value: str) -> bool:
    """Whether some part of a value is no word or number, nor a few of them written together."""
    if any(map(_is_random_run, _RUN.findall(value, 0, 256))):
        return True
    return "-" in value and _UUID.search(value, 0, 256) is not None


def is_spelt_out(value: str) -> bool:
    """Whether a value is only words that are written together, as in a class's name."""
    return _CAMEL_CASE.fullmatch(value) is not None and not is_random(value)


def is_slug(value: str) -> bool:
    """Whether a value is words with hyphens, some of them numbered: `ssh-ed25519-cert-v01`."""
    return _SLUG.fullmatch(value) is not None


def _is_random_run(run: str) -> bool:
    pieces = PIECE.findall(run)
    if _HEX.fullmatch(run) or max(map(len, pieces)) >= 20:
        return True
    if len(pieces) < 4 or _letters_in_terms(pieces) >= max(6, len(run) / 3):
        return False
    # Words fill most of an identifier, and about a third of their letters are vowels.
    in_words = sum(len(piece) for piece in pieces if _SYLLABLES.fullmatch(piece))
    if in_words < (0.55 if len(run) < 20 else 0.7) * len(run):
        return True
    return len(run) >= 16 and len(_VOWEL.findall(run)) < 0.2 * len(run)


def _letters_in_terms(pieces: list[str]) -> int:
    return sum(len(piece) for piece in pieces if len(piece) > 2 and piece.lower() in TERMS)


def reads_as_data(value: str) -> bool:
    """Whether a value is plain words, such as `report.pdf` or `claude-3-5-sonnet`, or a path."""
    if _FILE.fullmatch(value):
        return True
    if PLACE.match(value):
        return "://" in value or not is_random(value)
    return _WORDS.fullmatch(value) is not None and not _UUID.search(value)


def is_made_of_terms(word: str) -> bool:
    """Whether a word is put together as programmers' names are: `EncryptedString`, `userInput`."""
    pieces = PIECE.findall(word)
    return len(pieces) > 1 and "_" not in word and pieces[-1].lower() in TERMS


def reads_as_attribute(value: str) -> bool:
    """Whether words with dots between them are as a program has them: `args.pw`, `form.newpass`."""
    words = value.lower().split(".")
    if words[0] in _OBJECTS or min(map(len, words)) < 2 or _FILE.fullmatch(value):
        return True
    if _letters_in_terms(PIECE.findall(value)):
        return True
    return any(word in ("id", "pw") or JOINED_TERM.search(word) for word in words)


def is_made_of_scraps(word: str) -> bool:
    """Whether a word is a key to which chance has given some syllables, and no variable."""
    if len(word) < 10 or not word.isalnum():
        return False
    pieces = PIECE.findall(word)
    return sum(len(piece) <= 2 for piece in pieces) >= 3 and not _letters_in_terms(pieces)


def is_scrambled(value: str) -> bool:
    """Whether a value is a generator's password, whose signs read as syntax only by chance."""
    if not 10 <= len(value) <= 128 or " " in value or value.islower() or value.isupper():
        return False
    runs = [PIECE.findall(run) for run in re.split(r"[\W_]+", value)]
    pieces = [piece for run in runs if len(run) > 1 for piece in run]
    scraps = sum(not _SYLLABLES.fullmatch(piece) for piece in pieces)
    odd_signs = len(_ODD_SIGNS.intersection(value))
    if scraps + max(odd_signs - 1, 0) < 3 or _letters_in_terms(PIECE.findall(value)):
        return False
    return not _MEANT_SIGNS.search(value)


def is_uuid(value: str) -> bool:
    return _UUID.fullmatch(value) is not None
