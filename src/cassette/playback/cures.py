"""Flags that turn a miss into a hit. None is offered before it has been tried."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from cassette.core.paths import Path, format_path
from cassette.core.playhead import Playhead
from cassette.core.policies import Rules
from cassette.core.tape import Request
from cassette.core.words import likeness
from cassette.dialects.registry import read_conversation
from cassette.playback.deck import Deck, Hit
from cassette.playback.ranking import Finding, Neighbour

_MOST_IGNORED = 4
_UNRELATED = 0.25
# Without these, nothing would be left to tell one call from another.
_NEVER_IGNORED: tuple[Path, ...] = (
    ("method",),
    ("path",),
    ("body",),
    ("body", "messages"),
    ("body", "contents"),
    ("body", "input"),
)


class Cure(Struct):
    """`blurs` says that other recordings would match as well."""

    flags: list[str]
    blurs: bool


def find_cure(deck: Deck, request: Request, nearest: Neighbour, rivals: list[int]) -> Cure | None:
    """`rivals` are the records that resemble the request, and so might be served instead."""
    volatile = all(finding.masks for finding in nearest.findings)
    if not volatile and _asks_something_else(request, deck.records[nearest.position].request):
        return None
    positions = sorted({nearest.position, *rivals})
    for rules in _proposals(deck.rules, nearest.findings):
        trial = Deck([deck.records[at] for at in positions], rules, deck.redactor, repeat=False)
        head, served = Playhead(), []
        while isinstance(decision := trial.decide(request, head), Hit):
            head.played.add(decision.position)
            served.append(positions[decision.position])
        if nearest.position in served:
            return Cure(_flags(deck.rules, rules), blurs=len(served) > 1)
    return None


def _asks_something_else(live: Request, recorded: Request) -> bool:
    """Ignoring the question would make a hit, and serve the answer to another."""
    asked, was_asked = read_conversation(live), read_conversation(recorded)
    if not (asked and was_asked and asked.user_text and was_asked.user_text):
        return False
    new, old = asked.user_text.encode(), was_asked.user_text.encode()
    return b" " in new and new != old and likeness(old, new) < _UNRELATED


def _proposals(rules: Rules, findings: list[Finding]) -> Iterator[Rules]:
    """The narrowest first: masks, then ignored paths, then another policy."""
    masks = tuple(dict.fromkeys(mask for finding in findings for mask in finding.masks))
    masked = replace(rules, masks=rules.masks + masks)
    lasting = [finding for finding in findings if not finding.masks]
    for base, left in ((masked, lasting), (rules, findings)):
        paths = list(dict.fromkeys(map(_path_to_ignore, left)))
        if len(paths) <= _MOST_IGNORED and not any(path in _NEVER_IGNORED for path in paths):
            yield replace(base, ignore=rules.ignore + tuple(map(format_path, paths)))
    if rules.policy in ("exact", "fingerprint"):
        yield replace(masked, policy="anchored")


def _path_to_ignore(finding: Finding) -> Path:
    path = finding.change.path
    return path[:-1] if finding.cause in ("item-added", "item-removed") else path


def _flags(old: Rules, new: Rules) -> list[str]:
    pairs = [
        *(("--mask", mask) for mask in new.masks[len(old.masks) :]),
        *(("--ignore", path) for path in new.ignore[len(old.ignore) :]),
        *([("--policy", new.policy)] if new.policy != old.policy else []),
    ]
    return [word for pair in pairs for word in pair]
