"""Sets generated values aside, so that the rest can be compared, and then checks the ids.

An id may differ between the sides, but it must stand for the same thing wherever it comes.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from msgspec import UNSET, Struct

from cassette.compare.events import GENERATED, is_id
from cassette.compare.generated import IdPairs, moment
from cassette.compare.report import DiffFinding
from cassette.values.alignment import align
from cassette.values.json import Json, canonical_bytes, embedded_json, fingerprint
from cassette.values.paths import Path, Pattern, names
from cassette.values.words import likeness

# An `id` must correspond, a `time` must keep its unit, and a `version` its counter. `noise` may be
# anything. A `holder` is a text whose last word is an id, and a `repr` is Python's for an object.
# A `namespace` is LangGraph's for a subgraph: `NODE:ID`, with a `|` between the levels.
Generated = Literal["id", "time", "version", "noise", "holder", "repr", "namespace"]
Places = Iterable[tuple[Path, Generated]]

_WORD = re.compile(r"[\w-]+")
# Outside a URL's path, a shorter id is too likely to be an ordinary word or number.
_LONG_WORD = re.compile(r"[\w-]{8,}")
_LONG_TEXT = 200
_BY_NAMESPACE = ("checkpoint_map", "parents")
_ID_IN_REPR = re.compile(r"(?:\b|_)(?:id|system_fingerprint)(?:=|': )'([\w-]{12,})'")
_ID_IN_NAMESPACE = re.compile(r":([0-9a-f-]{36})")
SIGNING_PARAMETER = re.compile("X-(?:Amz|Goog)-(?:Date|Signature|Credential|Security-Token)")
_URL_SIGNATURE = re.compile(rf"(?<=[?&])({SIGNING_PARAMETER.pattern}=)[^&\s]+")


class Blanked(Struct):
    """A value with placeholders for what is generated, and the ids that stood at each path."""

    value: Json
    ids: dict[Path, list[Json]]


class _Walk(Struct):
    """What is generated within one value, where that value lies, and the ids found in it so far."""

    kinds: dict[Path, Generated]
    at: Path
    ids: dict[Path, list[Json]]


class Blanker:
    """Blanks the values of one side. An id that it has met is blanked wherever it comes again.

    `named` are the user's paths to ids. `mask` is applied to what remains. With `signed_urls`, the
    date and signature of a URL are blanked too.
    """

    def __init__(
        self, named: tuple[Pattern, ...], mask: Callable[[Json], Json], *, signed_urls: bool = False
    ) -> None:
        self._named = named
        self._mask = mask
        self._signed_urls = signed_urls
        self.known: set[Json] = set()
        # Each request repeats its conversation. This way a long text is searched only once.
        self._ids_by_text: dict[int, list[Json]] = {}

    def blank(self, value: Json, places: Places = (), at: Path = ()) -> Blanked:
        """`places` lie within `value`. `at` is where `value` lies, for the user's paths."""
        kinds = dict(places)
        for path, kind in kinds.items():
            self.known.update(ids_at(value, path, kind))
        ids: dict[Path, list[Json]] = {}
        if kinds or self.known or self._named or self._signed_urls:
            value = self._walk(value, (), _Walk(kinds, at, ids))
        return Blanked(self._mask(value), ids)

    def _walk(self, value: Json, path: Path, walk: _Walk) -> Json:
        if type(value) is dict:
            walked = {}
            for key, member in value.items():
                walked[key] = self._walk(member, (*path, key), walk)
            if path and path[-1] in _BY_NAMESPACE:
                self._blank_keys(walked, path, walk.ids)
            return walked
        if type(value) is list:
            return [self._walk(item, (*path, n), walk) for n, item in enumerate(value)]
        kind = walk.kinds.get(path)
        if self._named:
            if any(names(pattern, (*walk.at, *path)) for pattern in self._named):
                kind = "id"
            elif type(value) is str and (inner := embedded_json(value)) is not None:
                return self._walk(inner, path, walk)
        value, found = self._leaf(value, kind, path)
        if found:
            walk.ids[path] = found
        return value

    def _blank_keys(self, value: dict[str, Json], at: Path, ids: dict[Path, list[Json]]) -> None:
        """Blank the ids in those keys of `value` that lead to an id, unless two would merge."""
        for key in list(value):
            blanked, found = self._text(key, _LONG_WORD)
            if (*at, key) in ids and blanked not in value:
                value[blanked] = value.pop(key)
                ids[(*at, blanked)] = found + ids.pop((*at, key))

    def _leaf(self, value: Json, kind: Generated | None, path: Path) -> tuple[Json, list[Json]]:
        """What stands for a scalar, and the ids that it holds."""
        if kind == "id" and is_id(value):
            return GENERATED, [value]
        if kind == "noise" and value is not None:
            return GENERATED, []
        if kind == "time":
            unit, _ = moment(value)
            if unit:
                return f"<a time, as {unit}>", []
        if type(value) is not str:
            return value, []
        if kind == "version":
            return value.partition(".")[0], []
        if value in self.known and path and str(path[-1]).lower().endswith("id"):
            return GENERATED, [value]
        if path[-1:] == ("path",):
            return self._text(value, _WORD)
        return self._text(value, _LONG_WORD)

    def _text(self, text: str, words: re.Pattern[str]) -> tuple[str, list[Json]]:
        if self._signed_urls and "X-" in text:
            text = _URL_SIGNATURE.sub(rf"\1{GENERATED}", text)
        if len(text) < _LONG_TEXT or words is _WORD:
            found = self._known_among(words.findall(text))
        else:
            digest = fingerprint(text.encode(errors="surrogatepass"))
            if digest not in self._ids_by_text:
                self._ids_by_text[digest] = self._known_among(words.findall(text))
            found = self._ids_by_text[digest]
        if found:
            text = words.sub(lambda word: GENERATED if word[0] in found else word[0], text)
        return text, found

    def _known_among(self, words: list[str]) -> list[Json]:
        if self.known.isdisjoint(words):
            return []
        return [word for word in words if word in self.known]


def ids_at(value: Json, path: Path, kind: Generated) -> list[Json]:
    """The ids that one place within a value holds."""
    for step in path:
        value = value[step]
    if kind == "id" and is_id(value):
        return [value]
    if kind == "holder":
        return [value.rpartition("/")[2]]
    if kind == "repr":
        return _ID_IN_REPR.findall(value)
    if kind == "namespace":
        return _ID_IN_NAMESPACE.findall(str(value))
    return []


def paired_ids(old: Blanked, new: Blanked) -> Iterator[tuple[Path, Json, Json]]:
    """Each path of `new` where both sides have an id, and the two ids. Lists are aligned."""
    partners: dict[Path, dict[int, int]] = {}

    def counterpart(path: Path) -> Path | None:
        was, now = old.value, new.value
        steps: list[str | int] = []
        for depth, step in enumerate(path):
            if type(was) is not type(now) or type(now) not in (dict, list):
                return None
            old_step: Json = step
            if isinstance(step, int):
                if path[:depth] not in partners:
                    partners[path[:depth]] = _partners(was, now)
                old_step = partners[path[:depth]].get(step, UNSET)
                if old_step is UNSET:
                    return None
            elif step not in was or step not in now:
                return None
            was, now = was[old_step], now[step]
            steps.append(old_step)
        return tuple(steps)

    for path, news in new.ids.items():
        old_path = counterpart(path)
        if old_path is not None and len(old.ids.get(old_path, ())) == len(news):
            for old_id, new_id in zip(old.ids[old_path], news, strict=True):
                yield path, old_id, new_id


def _partners(old: list[Json], new: list[Json]) -> dict[int, int]:
    """For each position in `new`, the position of the same item in `old`."""
    left = list(map(canonical_bytes, old))
    right = list(map(canonical_bytes, new))
    aligned = align(left, right, lambda i, j: likeness(left[i], right[j]))
    return {j: i for i, j in aligned.kept + aligned.moved + aligned.changed}


def broken_ids(pairs: Iterable[tuple[Path, Json, Json]]) -> list[DiffFinding]:
    """The places whose ids go against the one-to-one mapping that the others agree on."""
    space = IdPairs()
    for path, old, new in pairs:
        space.ids.append((old, new))
        space.places.append((path[:-1], path[-1], ()))
    _, conflicts = space.resolve("value")
    return conflicts
