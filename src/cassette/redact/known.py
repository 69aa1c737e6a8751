"""The run's own credentials, which are masked wherever they turn up and are never forgotten."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from cassette.http.messages import REDACTED
from cassette.redact import looks, names
from cassette.redact.masks import MASK, Found
from cassette.redact.shapes import WORD_START
from cassette.values.regexes import lazy_regex

# A shorter credential may be part of another word, or of encoded data, by chance.
_UNMISTAKABLE = 16
_WORD_START = lazy_regex(WORD_START + rb"|(?<=[+_-])")
_URL_PASSWORD = re.compile(r"[\w+]+://[^\s:/]*:(\S+)@")


class Known:
    """A set of credentials, each with its mask, that can be searched for in one pass."""

    def __init__(self) -> None:
        self._masks: dict[str, bytes] = {}
        self._credential_of: dict[bytes, str] = {}
        # An automaton cannot grow. Merging those of like size keeps both them and rebuilds few.
        self._automata: list[tuple[list[bytes], BytesAhoCorasick]] = []

    def __bool__(self) -> bool:
        return bool(self._masks)

    def add(self, credential: str, mask: bytes = MASK) -> bool:
        """Remember a credential unless it could be a word, and say whether that is news."""
        if self._masks.get(credential) in (mask, MASK):
            return False
        if REDACTED in credential or not looks.is_distinctive(credential):
            return False
        self._masks[credential] = mask
        forms = list(_spellings(credential))
        self._credential_of |= dict.fromkeys(forms, credential)
        while self._automata and len(self._automata[-1][0]) <= max(2 * len(forms), 16):
            forms += self._automata.pop()[0]
        automaton = BytesAhoCorasick(forms, matchkind=MatchKind.LeftmostLongest)
        self._automata.append((forms, automaton))
        return True

    def find(self, data: bytes) -> list[Found]:
        found = []
        for forms, automaton in self._automata:
            for number, start, end in automaton.find_matches_as_indexes(data):
                is_word = _WORD_START.match(data, start) and not data[end : end + 1].isalnum()
                if is_word or end - start >= _UNMISTAKABLE:
                    mask = self._masks[self._credential_of[forms[number]]]
                    found.append(Found(start, end, mask))
        return found


@lru_cache(maxsize=256)
def _spellings(secret: str) -> frozenset[bytes]:
    """The forms in which a secret may turn up again: as it is, in a URL, and in JSON."""
    data = secret.encode(errors="replace")
    in_json = json.dumps(secret)[1:-1]
    # Go's encoder and Gson escape what is special in HTML.
    html_safe = (re.sub(signs, _unicode_escape, in_json) for signs in ("[&<>]", "[&<>=']"))
    forms = (
        *(quote(data, safe=""), quote(data), quote_plus(data)),
        *(in_json, json.dumps(in_json)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]),
        in_json.replace("/", "\\/"),
        *html_safe,
    )
    return frozenset({data, *(form.encode(errors="replace") for form in forms)})


def _unicode_escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def secrets_among(variables: Mapping[str, str | None]) -> Iterator[tuple[str, str]]:
    """The names of the environment variables that hold a secret, each with that secret."""
    for name, value in variables.items():
        secret = _secret_in(name, value or "")
        if secret:
            yield name, secret


@lru_cache(maxsize=1024)
def _secret_in(name: str, value: str) -> str | None:
    """Nothing proves that a variable holds a real secret, so it has to look like one."""
    value = value.strip()
    login = _URL_PASSWORD.match(value)
    if login:
        name = "password"
        value = unquote(login[1])
    verdict = names.verdict_on(name)
    if verdict == "harmless" and names.kind_of(name) and looks.is_unreadable(value):
        return value
    if verdict == "harmless" or looks.is_dummy(value):
        return None
    if looks.looks_generated(value):
        return value
    if verdict == "doubtful" or not looks.could_be_password(value):
        return None
    if looks.reads_as_data(value):
        is_passphrase = names.is_password(name) and len(re.findall("[A-Za-z]{3,}", value)) >= 3
        return value if is_passphrase else None
    return value
