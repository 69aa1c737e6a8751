"""Other tools' `<PLACEHOLDER>`s, each of which stands for a value that was filtered out.

No real URL holds a `<`, so there one counts on any tape. A prompt may well hold a tag that looks
the same, so in a body one counts only on another tool's tape. In prose it stands only for the
value that it has elsewhere: in the same request, or in an earlier one of the test.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import unquote

from cassette.http.messages import Request
from cassette.values.json import Json, canonical_bytes

_IN_URL = re.compile(r"<[A-Za-z][\w .:-]{0,80}>")
_IN_BODY = re.compile(r"<[A-Z][A-Z0-9_-]{1,80}>")
_PROSE_FIELDS = re.compile(r"content|text|prompt|input|query|q|stop.*")
_LONGEST_VALUE = 2000


class Template:
    """The view of a recorded request, and its placeholders.

    Each of `names` takes any value. Those `in_prose` take only one that is known.
    """

    def __init__(
        self, view: Json, names: frozenset[str], in_prose: frozenset[str], *, any_base: bool
    ) -> None:
        self.names = names
        self._view = view
        self._in_prose = in_prose
        self._any_base = any_base

    def can_vary(self, elsewhere: set[str]) -> bool:
        """Whether an unequal request could fill it, given the names that any template has."""
        return bool(self._any_base or self.names or self._in_prose & elsewhere)

    def values_in(self, live: Json, known: Mapping[str, str]) -> dict[str, str] | None:
        """What each placeholder stands for in a live view; None if the rest does not agree."""
        values = {name: known[name] for name in self._in_prose if name in known}
        if live.keys() != self._view.keys():
            return None
        # The path sorts late, and so goes first: it rules out most templates.
        for key in sorted(live, reverse=True):
            if not self.fits(self._view[key], live[key], values, is_path=key == "path"):
                return None
        return values

    def fits(self, old: Json, new: Json, values: dict[str, str], *, is_path: bool = False) -> bool:
        """Whether a live value fills a recorded one. `values` gains what that takes."""
        if type(old) is dict and type(new) is dict:
            return old.keys() == new.keys() and all(self.fits(old[k], new[k], values) for k in old)
        if type(old) is list and type(new) is list:
            pairs = zip(old, new, strict=False)
            return len(old) == len(new) and all(self.fits(a, b, values) for a, b in pairs)
        if type(old) is not str or type(new) is not str:
            return canonical_bytes(old) == canonical_bytes(new)
        if is_path:
            return self._path_fits(old, new, values)
        return self._text_fits(old, new, values)

    def _path_fits(self, old: str, new: str, values: dict[str, str]) -> bool:
        """A placeholder stays within its segment, but for one that the URL starts with."""
        recorded = old.split("/")[1:]
        live = new.split("/")[1:]
        if self._any_base and old == "/":
            return True
        if self._any_base:
            live = live[-len(recorded) :]
        return self.fits(list(map(unquote, recorded)), list(map(unquote, live)), values)

    def _text_fits(self, old: str, new: str, values: dict[str, str]) -> bool:
        if old == new or "<" not in old:
            return old == new
        for name in self._in_prose:
            old = old.replace(name, values.get(name, name))
        pattern, names = _pattern_of(old, self.names)
        found = pattern.fullmatch(new)
        if found is None:
            return False
        for name, value in zip(names, found.groups(), strict=True):
            if values.setdefault(name, value) != value:
                return False
        return True


def may_have_placeholders(request: Request, *, foreign: bool) -> bool:
    """A quick look, which spares most records the reading of their view."""
    if foreign:
        return "<" in unquote(request.url) or b"<" in request.body or b"%3C" in request.body
    return "<" in request.url


def template_of(request: Request, view: Json, *, foreign: bool) -> Template:
    in_prose = set()
    if foreign:
        names = {*_IN_URL.findall(unquote(request.target)), *_in_fields(view, "")}
        in_prose = set(_IN_BODY.findall(canonical_bytes(view).decode())) - names
    else:
        names = set(_IN_URL.findall(request.target))
    # This is how a URL that starts with a placeholder is read.
    any_base = _IN_URL.fullmatch(request.origin.removeprefix("http://")) is not None
    return Template(view, frozenset(names), frozenset(in_prose), any_base=any_base)


def host_fits(recorded: str, live: str) -> bool:
    if "<" not in recorded:
        return recorded == live
    pattern, _ = _pattern_of(recorded, frozenset(_IN_URL.findall(recorded)))
    return pattern.fullmatch(live) is not None


def _in_fields(value: Json, key: str) -> Iterator[str]:
    if type(value) is dict:
        for name, member in value.items():
            yield from _in_fields(member, name)
    elif type(value) is list:
        for item in value:
            yield from _in_fields(item, key)
    elif type(value) is str and "<" in value:
        is_markup = "</" in value
        if not (is_markup or re.search(r"\s", value) or _PROSE_FIELDS.fullmatch(key)):
            yield from _IN_BODY.findall(value)


@lru_cache(maxsize=1024)
def _pattern_of(text: str, names: frozenset[str]) -> tuple[re.Pattern[str], list[str]]:
    """A regex with a group for each of `names` in the text, and those names in order."""
    found = [match for match in _IN_URL.finditer(text) if match[0] in names]
    starts = [match.start() for match in found]
    ends = [match.end() for match in found]
    between = zip([0, *ends], [*starts, len(text)], strict=True)
    first, *others = [re.escape(text[start:end]) for start, end in between]
    value = rf"(\S{{1,{_LONGEST_VALUE}}}?)"
    # Each value ends where the text after it first follows, so that a miss is found at once.
    middle = "".join(f"(?>{value}{literal})" for literal in others[:-1])
    last = value + others[-1] if others else ""
    return re.compile(first + middle + last), [match[0] for match in found]
