"""Masks blank out the parts of a request that change from run to run."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache, partial

from msgspec import Struct

from cassette.errors import CassetteError, did_you_mean
from cassette.values.json import Json

TOOL_CALL_ID = "tool-call-id"
_TMPDIR = "tmpdir"

_MONTH = (
    r"(?:January|February|March|April|June|July|August|September|October|November|December"
    r"|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\.?)"
)
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:[a-z]{0,3}day)?,? )?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_ISO_DATE = r"[12]\d{3}[-/][01]\d[-/][0-3]\d"
_TIME = (
    r"(?:[0-2]\d:[0-5]\d|\d:[0-5]\d(?=:| ?[AaPp][Mm]))(?::[0-6]\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm]\b)?"
    r"(?:Z|[+-]\d\d:?\d\d)?"
)
_SLASH = r"(?:/|\\+)"
_TEMP_ROOT = (
    r"(?:(?<![\w.-])|(?<=\\n))(?:(?:/private)?(?:(?:/var)?/tmp|/var/folders/[\w+-]+/[\w+-]+/T)"
    r"|/dev/shm|[A-Z]:\\+(?:Users\\+[^\\]{1,64}\\+AppData\\+Local\\+|Windows\\+)?Temp)"
)
# What Python's tempfile, mktemp and pytest make, wherever TMPDIR points.
_TEMP_NAME = (
    rf"(?:pytest-of-[\w.-]+{_SLASH}pytest-\d+(?:{_SLASH}popen-gw\d+)?"
    r"|tmp[a-z0-9_]{8}|tmp\.[A-Za-z0-9]{6,10})(?![\w-])"
)

# In the order of application: a timestamp holds a date, and an id or a folder may hold either.
BUILT_IN = {
    # Any other folder right below the root counts too, but not a file such as /tmp/report.pdf.
    _TMPDIR: (
        rf"{_TEMP_ROOT}{_SLASH}(?:{_TEMP_NAME}|[\w-]++(?:\.[A-Za-z0-9]{{6,}}+)?(?!\.\w))"
        rf"|(?<=[/\\]){_TEMP_NAME}"
    ),
    TOOL_CALL_ID: (
        r"\b(?:call|toolu|srvtoolu|tooluse|fc|chatcmpl-tool|adk)[_-]"
        r"(?=[\w-]{0,64}?(?=[a-z]*[0-9A-Z])[A-Za-z0-9]{8})[A-Za-z0-9_-]+"
    ),
    "uuid": (
        r"(?<![0-9a-fA-F])[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
        r"|\b[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}\b"
    ),
    "timestamp": (
        rf"(?<!\d)(?:{_ISO_DATE}[T ]{_TIME}|(?<!:){_TIME}|[12]\d{{7}}T\d{{6}}Z?"
        r"|(?<![\w.])1[5-9]\d{8}(?:(?:\d{3}){1,3}|\.\d+)?)(?!\d)"
    ),
    "date": (
        rf"(?<!\d)(?:\b{_WEEKDAY})?(?:{_ISO_DATE}|[0-3]?\d[/.][0-3]?\d[/.][12]\d{{3}}"
        rf"|[0-3]?\d/[0-3]?\d/\d\d|(?:\b{_MONTH} +{_DAY}|{_DAY} {_MONTH}(?![a-z]))"
        r"(?:,? [12]\d{3})?)(?!\d)"
    ),
}
# A mask finds nothing in a text without its sign, which is far quicker to compile and to look for.
_SIGNS = {
    _TMPDIR: r"[/\\]",
    TOOL_CALL_ID: r"[_-][\w-]{8}",
    "uuid": r"-[0-9a-fA-F]{12}|4[0-9a-f]{19}",
    "timestamp": r"\d(?::\d|\d{7})",
    "date": r"\d[-/.]\d|Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec",
}
_ID_FIELDS = frozenset({"tool_call_id", "tool_use_id", "call_id", "toolUseId"})
# An `id` beside a `name` and one of these belongs to a tool call or its result.
_CALL_FIELDS = frozenset({"arguments", "args", "input", "response"})
_UNIX_TIMES = [(1.5 * unit, 2 * unit) for unit in (1e9, 1e12, 1e15, 1e18)]
# An agent sends its prompt, tools and history again with each call. An upload is not held on to.
_MOST_REMEMBERED = 4096
_LONGEST_REMEMBERED = 50_000
_OWN = "masked"
_LIKE_AN_ID = re.compile(r"(?=.*[A-Za-z]{2})[\w-]{12,}")


class Hidden(Struct, frozen=True):
    """A value that a mask has hidden. It `is_name` if it names something, as a time does not."""

    text: str
    is_name: bool


# The hidden values in order, by the masked string that they stood in.
HiddenValues = dict[str, list[Hidden]]


class _Seen(Struct):
    """What one walk through a value has met so far."""

    call_ids: dict[str, str] = {}
    hidden: HiddenValues = {}

    def note(self, masked: str, hidden: list[Hidden]) -> str:
        """Keep what was hidden in a text, and give the text back."""
        if hidden:
            self.hidden.setdefault(masked, []).extend(hidden)
        return masked


class Masks:
    """Blanks out volatile text in values. Each of `specs` is a built-in name or a regex."""

    def __init__(self, specs: Iterable[str]) -> None:
        specs = list(specs)
        self._own = [_compile(spec) for spec in specs if spec not in BUILT_IN]
        self._signs = [(name, re.compile(_SIGNS[name])) for name in BUILT_IN if name in specs]
        self._remembered = lru_cache(_MOST_REMEMBERED)(self._alone)
        self._call_ids = TOOL_CALL_ID in specs
        self._epochs = "timestamp" in specs

    def apply(self, value: Json) -> Json:
        """A masked copy. Tool-call ids are numbered in order, so a result keeps its call."""
        return self._walk(value, _Seen())

    def hidden(self, value: Json) -> HiddenValues:
        """What `apply` hides."""
        seen = _Seen()
        self._walk(value, seen)
        return seen.hidden

    def _walk(self, value: Json, seen: _Seen) -> Json:
        kind = type(value)
        if kind is str:
            return self._text(value, seen)
        if kind is list:
            return [self._walk(item, seen) for item in value]
        if kind is dict:
            return {key: self._member(value, key, seen) for key in sorted(value)}
        if self._epochs and kind in (int, float) and any(a <= value < b for a, b in _UNIX_TIMES):
            seen.hidden.setdefault("<timestamp>", []).append(Hidden(str(value), is_name=False))
            return "<timestamp>"
        return value

    def _member(self, holder: dict[str, Json], key: str, seen: _Seen) -> Json:
        value = holder[key]
        if type(value) is str:
            if self._call_ids and _holds_call_id(holder, key):
                label = _numbered(value, seen.call_ids)
                seen.hidden[label] = [Hidden(value, is_name=True)]
                return label
            # The date in gpt-4o-2024-08-06 is part of a name.
            if key in ("model", "body.model"):
                return seen.note(*self._masked(value, [], seen.call_ids))
        return self._walk(value, seen)

    def _text(self, text: str, seen: _Seen) -> str:
        alone = self._remembered(text) if len(text) <= _LONGEST_REMEMBERED else None
        masked, hidden = alone or self._masked(text, self._signs, seen.call_ids)
        return seen.note(masked, hidden) if hidden else masked

    def _alone(self, text: str) -> tuple[str, list[Hidden]] | None:
        """As `_masked`. None for a text with a call's id, whose number depends on those before."""
        call_ids: dict[str, str] = {}
        masked = self._masked(text, self._signs, call_ids)
        return None if call_ids else masked

    def _masked(
        self, text: str, signs: list[tuple[str, re.Pattern[str]]], call_ids: dict[str, str]
    ) -> tuple[str, list[Hidden]]:
        """The text under the user's own masks and those of the `signs`, and what they hide."""
        hidden: list[Hidden] = []
        for pattern in self._own:
            text = pattern.sub(partial(_label, _OWN, hidden, call_ids), text)
        for name, sign in signs:
            if sign.search(text):
                text = _built_in(name).sub(partial(_label, name, hidden, call_ids), text)
        return text, hidden


@cache
def _built_in(name: str) -> re.Pattern[str]:
    return re.compile(BUILT_IN[name])


def _label(name: str, hidden: list[Hidden], call_ids: dict[str, str], found: re.Match[str]) -> str:
    """What stands in for a value that the mask `name` has found, which is added to `hidden`."""
    if name == _OWN:
        is_name = _LIKE_AN_ID.fullmatch(found[0]) is not None
    else:
        is_name = name not in ("date", "timestamp")
    hidden.append(Hidden(found[0], is_name))
    if name == TOOL_CALL_ID:
        return _numbered(found[0], call_ids)
    return f"<{name}>"


def _holds_call_id(holder: dict[str, Json], key: str) -> bool:
    if key != "id":
        return key in _ID_FIELDS
    named_call = "name" in holder and not _CALL_FIELDS.isdisjoint(holder)
    return named_call or "function" in holder


def _numbered(call_id: str, ids: dict[str, str]) -> str:
    return ids.setdefault(call_id, f"<{TOOL_CALL_ID} {len(ids) + 1}>")


def _compile(spec: str) -> re.Pattern[str]:
    # A near miss of a built-in name would quietly mask nothing.
    if re.fullmatch(r"[A-Za-z_-]+", spec):
        hint = did_you_mean(spec.lower(), BUILT_IN, 0.8)
        if hint:
            raise CassetteError(f"--mask {spec} is not built in{hint} As a regex, write ({spec})")
    try:
        return re.compile(spec)
    except re.error as error:
        raise CassetteError(
            f"--mask {spec} is neither one of {', '.join(BUILT_IN)} nor a regex: {error}"
        ) from None
