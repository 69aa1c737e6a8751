"""Finds secrets in any bytes, without parsing them, so that masking changes nothing else.

One pass finds the short literals that every secret comes with, and rules run only at those places.
A string in double quotes is unescaped and searched as a text of its own. So a file gives the same
result bare, in JSON, and in JSON within JSON, and no mask can reach past the end of a string.
"""

import json
import re
from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation
from xxhash import xxh3_128_digest

from cassette.redact import escapes, names
from cassette.redact.assignments import named_secrets
from cassette.redact.documents import DOCUMENTS
from cassette.redact.logins import may_end_login
from cassette.redact.masks import Found, well_formed
from cassette.redact.shapes import (
    KEY_START,
    LEADS,
    PREFIXES,
    PRIVATE_KEY_PREFIX,
    key_at,
    private_key_pieces,
    secret_after,
)
from cassette.redact.spotting import NAME_END, NAME_WORDS, SHORT_WORDS
from cassette.values.bounded import BoundedDict
from cassette.values.regexes import lazy_regex

_MOST_NESTING = 8
_MOST_REMEMBERED = 4096
_PART_SIZE = 512
_LONGEST_SIGN = 8
# Between two objects of a list. Within a string, the quote would be escaped.
_NEXT_OBJECT = lazy_regex(rb'\}, ?(?=\{"[a-z])')
# The rest of a string, which may be cut off.
_CONTENT = lazy_regex(rb'[^"\\]*+(?>\\.?[^"\\]*+)*+', re.DOTALL)
# Escapes that would hide a trigger: PHP's of a slash, JSON's of quotes and of other alphabets.
_ESCAPED = (
    *(b"\\/", b'\\"-u\\', b'\\"-p', b'\\"-a\\'),
    *(json.dumps(word.decode())[1:-1].encode() for word in NAME_WORDS if not word.isascii()),
)
# The options that a login follows, in a command that is written as a list.
_OPTIONS = (
    b'", "-u"',
    b'","-u"',
    b"', '-u'",
    b'", "-p',
    b'","-p',
    b"', '-p",
    b'", "-a"',
    b"', '-a'",
)
_LONGEST_COMMAND = 512
# Every model's reply counts its tokens.
_COUNTS = (b"_tokens", b"tokencount", b"puttokens", b"totaltokens")
_LISTS = (b"api_token", b"access_token", b"auth_token", b"valid_token", b"allowed_token")
_SHORT_NAMES = frozenset(word + bytes([sign]) for word in SHORT_WORDS for sign in b" =:\"'\\>]&%")
_ENDINGS = frozenset(NAME_WORDS + _LISTS) | _SHORT_NAMES
_TRIGGERS = (*PREFIXES, *LEADS, *DOCUMENTS, *sorted(_ENDINGS), *_ESCAPED, *_OPTIONS, *_COUNTS)


@cache
def _automaton() -> BytesAhoCorasick:
    literals = [trigger.lower() for trigger in _TRIGGERS]
    return BytesAhoCorasick(literals, implementation=Implementation.DFA)


def _triggers(data: bytes) -> list[tuple[int, int, bytes]]:
    """The start, the end and the literal of each place where a rule may apply, in order.

    Literals may overlap, as `rk_` and `_pat` do in `WORK_PAT`, and then each counts. But a word
    does not count within a longer word, as `token` is in `max_tokens`.
    """
    hits = _automaton().find_matches_as_indexes(data.lower(), overlapping=True)
    hits.sort(key=lambda hit: (hit[1], -hit[2]))
    triggers = []
    word_end = 0
    for number, start, end in hits:
        trigger = _TRIGGERS[number]
        if number < len(PREFIXES):
            if _may_start_key(data, start, trigger):
                triggers.append((start, end, trigger))
        elif end > word_end:
            word_end = end
            if trigger not in _COUNTS:
                triggers.append((start, end, trigger))
    return triggers


def _may_start_key(data: bytes, start: int, prefix: bytes) -> bool:
    if not data.startswith(prefix, start):
        return False
    return prefix == PRIVATE_KEY_PREFIX or KEY_START.match(data, start) is not None


class Finder:
    """Finds secrets by name, shape and place. `keep` holds folded names that hold none.

    It remembers its results, since each request of a conversation repeats the earlier turns.
    """

    def __init__(self, keep: frozenset[str] = frozenset()) -> None:
        self._keep = keep
        self._in_parts: BoundedDict[bytes, list[Found]] = BoundedDict(_MOST_REMEMBERED)
        self._in_strings: BoundedDict[bytes, list[Found]] = BoundedDict(_MOST_REMEMBERED)

    def find(self, data: bytes) -> list[Found]:
        """The secrets in `data`, whose spans may overlap."""
        if len(data) < _PART_SIZE:
            return self._search(data, 0)
        secrets = []
        for start, end in _parts(data):
            part = data[start:end]
            digest = xxh3_128_digest(part)
            in_part = self._in_parts.get(digest)
            if in_part is None:
                in_part = self._search(part, 0)
                self._in_parts[digest] = in_part
            for found in in_part:
                secrets.append(found._replace(start=start + found.start, end=start + found.end))
        return secrets

    def _search(self, data: bytes, depth: int) -> list[Found]:
        secrets: list[Found] = []
        triggers = _triggers(data)
        if not triggers:
            return secrets
        strings = _Strings(data)
        done = 0
        value_start = -1
        unescaped_to = 0
        for start, end, trigger in triggers:
            # A key's format may say that it goes on past the word that its name gave away.
            if start < done and not (start == value_start and trigger in PREFIXES):
                continue
            if trigger in _ENDINGS:
                rest = NAME_END.match(data, end - 1 if trigger in _SHORT_NAMES else end)
                if rest is None:
                    continue
                end = rest.end()
            elif trigger == b"@" and not may_end_login(data, start):
                continue
            elif trigger in _OPTIONS and strings.around(start + 1) is None:
                secrets += self._in_command(data, start, depth)
                continue
            string = strings.around(start)
            if string is None:
                found = list(self._at(data, trigger, start, end))
                if start >= unescaped_to and escapes.AFTER_NAME.match(data, end):
                    line_start = max(data.rfind(b"\n", unescaped_to, start), unescaped_to)
                    unescaped_to = _end_of_line(data, end)
                    secrets += self._in_escaped(
                        data, line_start, unescaped_to, escapes.IN_TEXT, depth
                    )
            else:
                if depth < _MOST_NESTING:
                    secrets += self._in_string(data, *string, depth)
                done = string[1]
                found = self._under_string(data, *string)
                if trigger == b"bearer" and string[1] <= end + 1:
                    found += self._at(data, trigger, start, end)  # the token is the next string
            if trigger == PRIVATE_KEY_PREFIX:
                found += private_key_pieces(data, start)
            secrets += found
            # Other names may stand between a name and a value that is further off.
            if found and not found[0].placeholder and found[0].start <= end + _LONGEST_SIGN:
                done = max(done, found[0].end)
                value_start = found[0].start if string is None else -1
        return [well_formed(data, found) for found in secrets]

    def _at(self, data: bytes, trigger: bytes, start: int, end: int) -> Iterator[Found]:
        found = None
        if trigger in _ENDINGS:
            yield from named_secrets(data, end, self._keep)
        elif trigger in DOCUMENTS:
            for name, secret in DOCUMENTS[trigger](data, start, end):
                if names.folded(name.decode()) not in self._keep:
                    yield secret
        elif trigger in LEADS:
            found = secret_after(data, end, trigger)
        elif trigger in PREFIXES:
            found = key_at(data, start, trigger)
        if found:
            yield found

    def _under_string(self, data: bytes, start: int, end: int) -> list[Found]:
        """The secrets that follow a string which is itself their name."""
        if end - start > 64:
            return []
        return list(named_secrets(data, end, self._keep))

    def _in_string(self, data: bytes, start: int, end: int, depth: int) -> list[Found]:
        written = data[start:end]
        digest = xxh3_128_digest(written)
        secrets = self._in_strings.get(digest)
        if secrets is None:
            inner = self._search(escapes.string_content(written), depth + 1)
            secrets = escapes.as_written(inner, written, escapes.IN_JSON)
            self._in_strings[digest] = secrets
        return [Found(start + found.start, start + found.end, found.mask) for found in secrets]

    def _in_command(self, data: bytes, position: int, depth: int) -> list[Found]:
        """The secrets of the command whose list of words is at `position`."""
        start = data.rfind(b"[", max(position - _LONGEST_COMMAND, 0), position)
        end = data.find(b"]", position, position + _LONGEST_COMMAND)
        if start < 0 or end < 0:
            return []
        secrets = self._in_escaped(data, start + 2, end - 1, escapes.IN_LIST, depth)
        return [found for found in secrets if b'"' not in data[found.start : found.end]]

    def _in_escaped(
        self, data: bytes, start: int, end: int, escape: re.Pattern[bytes], depth: int
    ) -> list[Found]:
        """The secrets of a part whose signs are escaped, though it is no string."""
        if depth >= _MOST_NESTING:
            return []
        written = data[start:end]
        # The part is searched as it is too, so this counts for several levels.
        inner = self._search(escapes.unescaped(written, escape), depth + 3)
        secrets = escapes.as_written(inner, written, escape)
        return [Found(start + found.start, start + found.end, found.mask) for found in secrets]


def _end_of_line(data: bytes, position: int) -> int:
    end = data.find(b"\n", position)
    return end if end >= 0 else len(data)


def _parts(data: bytes) -> Iterator[tuple[int, int]]:
    """Where to cut a body so that a conversation's earlier turns are the same parts each time."""
    start = 0
    while True:
        # Plain search passes an image far faster than a pattern does.
        brace = data.find(b"}", start + _PART_SIZE)
        cut = _NEXT_OBJECT.search(data, brace) if brace >= 0 else None
        if cut is None:
            yield start, len(data)
            return
        yield start, cut.end()
        start = cut.end()


class _Strings:
    """The strings in double quotes of a text, asked for from left to right.

    No string spans lines, so a stray quote in prose or code misleads only until its line ends.
    """

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0
        self._opening = 0
        self._is_inside = False

    def around(self, position: int) -> tuple[int, int] | None:
        """Where the content of the string at `position` starts and ends, if there is one."""
        self._move_to(position)
        if not self._is_inside:
            return None
        data = self._data
        end = data.find(b'"', position)
        if end < 0 or data.endswith(b"\\", 0, end):
            end = _CONTENT.match(data, position).end()  # type: ignore[union-attr]
        if data.find(b"\n", position, end) >= 0 or data[end + 1 : end + 2].isalnum():
            self._is_inside = False
            return None
        self._at = end
        return self._opening + 1, end

    def _move_to(self, position: int) -> None:
        newline = self._data.rfind(b"\n", self._at, position)
        if newline >= 0:
            self._at = newline
            self._is_inside = False
        passed = self._data[self._at : position]
        if b"\\" in passed:
            passed = passed.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        quotes = passed.count(b'"')
        if quotes:
            self._opening = self._at + passed.rfind(b'"')
        if quotes % 2:
            self._is_inside = not self._is_inside
        self._at = position
