"""A key is misspelt, or stands in the wrong place.

aimock drops an unknown key in `match`, so that the fixture matches more than was meant;
`cassette replay` refuses to start. The other rules judge the fixture without that key.
Elsewhere unknown keys are allowed, and reported only if they resemble a known one or belong
in `match`. A key that begins with `_` is a comment. `--fix` corrects a plain slip in `match`.
"""

from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from cassette.errors import did_you_mean
from cassette.fixtures import model
from cassette.fixtures.schema import MATCH_KEYS, meant_key, unknown_match_keys
from cassette.lint.finding import Finding, Remedy
from cassette.lint.registry import ALL, OPT_OUT, RULES, excused_rules
from cassette.lint.simulation import FixtureCase
from cassette.values.json import Json
from cassette.values.paths import Path

SEVERITY = "error"

# How like a known key a written one must be, for `--fix` to correct it and for a suggestion.
_PLAIN_SLIP = 0.85
_RESEMBLANCE = 0.8
_IGNORED = "Keys that have no effect"


def _keys(shape: type[Struct], *others: str) -> frozenset[str]:
    return frozenset([*shape.__struct_encode_fields__, *others])


_ENTRY = _keys(model.FixtureEntry, "_comment", "meta", "metadata")
_RESPONSE = _keys(model.ScriptedResponse)
_CALL = _keys(model.ScriptedCall, "type")
_SETTINGS = {
    "streamingProfile": _keys(model.StreamingProfile),
    "recordedTimings": _keys(model.RecordedTimings),
    "chaos": _keys(model.Chaos),
}
_COMMONEST = frozenset(["match", "response", "_comment"])
_OTHER_NAMES = {"args": "arguments", "input": "arguments", "parameters": "arguments"}


def check(case: FixtureCase) -> Iterator[Finding]:
    fixture = case.fixture
    if not fixture.written["match"].keys() <= MATCH_KEYS:
        yield from _unknown_match_keys(fixture)
    for path, members, known in _holders(fixture.written):
        for key in members:
            if key in known:
                continue
            cure = _cure(str(key), known)
            if cure:
                message = f"`{key}` has no effect here; {cure}"
                yield Finding(fixture, _IGNORED, message, path=(*path, key))
    for name in excused_rules(fixture):
        if name not in (*RULES, ALL):
            message = f"there is no rule `{name}`{did_you_mean(str(name), RULES)}"
            yield Finding(fixture, _IGNORED, message, path=(OPT_OUT,))


def _unknown_match_keys(fixture: model.Fixture) -> Iterator[Finding]:
    cause = "Unknown match keys, which stop the server from starting"
    for problem in unknown_match_keys(fixture.written, fixture.layout, fixture.index):
        finding = Finding(fixture, cause, problem.cause, path=problem.path)
        typed = str(problem.path[-1])
        meant = meant_key(typed, MATCH_KEYS, _PLAIN_SLIP)
        # A key from elsewhere, as `content` is, has strayed and is no slip for `context`.
        if meant and typed not in _RESPONSE | _ENTRY:
            finding.remedies = (Remedy(fixture, meant, fixture.written["match"][typed], typed),)
        yield finding


def _holders(written: Json) -> list[tuple[Path, Json, frozenset[str]]]:
    """The objects outside `match` that may have unknown keys, each with its known ones."""
    response = written["response"]
    holders: list[tuple[Path, Json, frozenset[str]]] = []
    if not written.keys() <= _COMMONEST:
        holders.append(((), written, _ENTRY))
        for key, known in _SETTINGS.items():
            if written.get(key):
                holders.append(((key,), written[key], known))
    if not response.keys() <= _RESPONSE:
        holders.append((("response",), response, _RESPONSE))
    for key in ("toolCalls", "blocks"):
        for number, call in enumerate(response.get(key) or ()):
            if call.get("type") != "text" and not call.keys() <= _CALL:
                holders.append((("response", key, number), call, _CALL))
    return holders


@lru_cache(maxsize=1024)
def _cure(key: str, known: frozenset[str]) -> str | None:
    """Advice for an unknown key, or None if it is harmless."""
    if key.startswith("_") or key == "comment":
        return None
    if key in MATCH_KEYS and known is _ENTRY:
        return "move it into `match`"
    if key in _ENTRY - {"meta", "metadata"} and known is _RESPONSE:
        return "move it beside `match`"
    if key in _OTHER_NAMES and known is _CALL:
        return f"did you mean {_OTHER_NAMES[key]}?"
    meant = meant_key(key, known, _RESEMBLANCE)
    if meant:
        return f"did you mean {meant}?"
    return None
