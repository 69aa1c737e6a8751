"""The run's own credentials, which are masked wherever they turn up and are never forgotten."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import unquote

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from cassette.http.messages import REDACTED
from cassette.redact import looks, names, randomness, stand_ins
from cassette.redact.masks import MASK, Found
from cassette.redact.scan import Finder
from cassette.redact.spellings import Spelling, other_spellings, stands_out

_URL_PASSWORD = re.compile(r"[\w+:]+://[^\s:/]*:(\S+)@")
# Few literals are searched for fastest, and many are slow to build again for each new one.
_SMALL_AUTOMATON = 32


class Known:
    """A set of credentials, each with its mask, that can be searched for in one pass.

    Where a test's session is one of many, `of_run` has the credentials of them all.
    """

    def __init__(self, of_run: "Known | None" = None) -> None:
        self._of_run = of_run
        self._masks: dict[bytes, bytes] = {}
        # By a literal: the credentials that it may be a part of, and in which spelling.
        self._spellings: dict[bytes, list[tuple[bytes, Spelling]]] = {}
        # An automaton cannot grow. Merging those of like size keeps both them and rebuilds few.
        self._automata: list[tuple[list[bytes], BytesAhoCorasick]] = []

    def __bool__(self) -> bool:
        return bool(self._masks or self._of_run)

    def add(self, credential: str, mask: bytes = MASK) -> bool:
        """Remember a credential unless it could be a word, and say whether that is news."""
        plain = credential.encode(errors="replace")
        if self._masks.get(plain) in (mask, MASK):
            return False
        if REDACTED in credential or not looks.is_distinctive(credential):
            return False
        self._masks[plain] = mask
        literals = [plain]
        for literal, spelling in other_spellings(credential):
            self._spellings.setdefault(literal, []).append((plain, spelling))
            literals.append(literal)
        self._search_for(literals)
        # One test's dummy key may be a word in another.
        if self._of_run is not None and not stand_ins.is_dummy(credential):
            self._of_run.add(credential, mask)
        return True

    def _search_for(self, literals: list[bytes]) -> None:
        automata = self._automata.copy()  # which another test's thread may be going through
        while automata and len(automata[-1][0]) <= max(2 * len(literals), _SMALL_AUTOMATON):
            literals += automata.pop()[0]
        automaton = BytesAhoCorasick(literals, matchkind=MatchKind.LeftmostLongest)
        self._automata = [*automata, (literals, automaton)]

    def find(self, data: bytes) -> list[Found]:
        found = self._of_run.find(data) if self._of_run else []
        parts = set()
        for literals, automaton in self._automata:
            for number, start, end in automaton.find_matches_as_indexes(data):
                literal = literals[number]
                if literal in self._masks and stands_out(data, start, end):
                    found.append(Found(start, end, self._masks[literal]))
                if literal in self._spellings:
                    parts.add(literal)
        for plain, spelling in {each for part in parts for each in self._spellings[part]}:
            found += spelling.find(data, self._masks[plain])
        return found


def secrets_among(variables: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each secret that the environment's variables hold, with its variable's name."""
    for name, value in variables:
        for secret in _secrets_in(name, value.strip()):
            yield name, secret


@lru_cache(maxsize=1024)
def _secrets_in(name: str, value: str) -> tuple[str, ...]:
    """The value itself, the keys of a list, and those in a URL, in settings or in JSON."""
    login = _URL_PASSWORD.match(value)
    if login:
        candidates = [("password", unquote(login[1]))]
    else:
        candidates = [(name, value)]
    if names.kind_of(name):
        keys = filter(looks.is_unreadable, re.split(r"[,;\s]+", value))
        candidates += [(name, key) for key in keys if key != value]
    if re.search(r"://|=.|^[{[]|Bearer ", value):
        data = value.encode(errors="replace")
        for found in Finder().find(data):
            if found.mask == MASK:
                candidates.append(
                    ("api_key", data[found.start : found.end].decode(errors="replace"))
                )
    return tuple([secret for under, secret in candidates if _is_secret(under, secret)])


def _is_secret(name: str, value: str) -> bool:
    """Nothing proves that a variable holds a real secret, so it has to look like one."""
    verdict = names.verdict_on(name)
    if verdict == "harmless":
        return names.kind_of(name) is not None and looks.is_unreadable(value)
    if stand_ins.is_dummy(value):
        return False
    if looks.looks_generated(value):
        return True
    if verdict == "doubtful" or not looks.could_be_password(value):
        return False
    if randomness.reads_as_data(value):
        is_chosen = names.is_password(name) or ("secret" in name.lower() and "/" not in value)
        return is_chosen and len(re.findall("[A-Za-z]{3,}", value)) >= 3
    return True
