"""Groups the diagnoses of a run by cause, so that a summary tells each cause once.

A call may have several causes, and then counts for each. Causes that only ever come together are
told as one, but a value that varies is told apart from an edit, as it has another cure.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from cassette.errors import place
from cassette.http.messages import Record
from cassette.matching.diagnosis import Diagnosis, Difference
from cassette.matching.phrases import edit_text, shortened
from cassette.matching.varying import varying_masks, without_supplied
from cassette.values.words import UNRELATED, similarity

# A flag and its value, such as ("--mask", "date").
Flag = tuple[str, str]

_TURN = re.compile(r"^turn \d+'s")
_POSITION = re.compile(r"\[\d+\]")
_LONGEST_CHANGE = 100
_MOST_WAYS = 3
_MOST_FLAGS = 4


class Reason(Struct, frozen=True, order=True):
    """What changed and where, without the positions that differ from call to call.

    A `volatile` value has no `change`, since each call has another. Nor has a reason that is no
    difference at all, such as an empty tape.
    """

    place: str
    change: str = ""
    volatile: bool = False


class AlikeCalls(Struct):
    """Calls with the very same reasons. Tallies cross from one process to another as these.

    `example` is the place of a nearest recording. `cure` is None if any of the calls had none.
    `varying_cure` is its part for the values that vary. `acceptable` says that `accept` takes some.
    """

    reasons: tuple[Reason, ...]
    calls: int
    tests: set[str]
    example: str
    cure: list[Flag] | None
    varying_cure: list[Flag] | None = None
    acceptable: bool = False


class CauseGroup(Struct):
    """One cause, the calls and tests that share it, and the flags that cure it.

    `editable` says that the calls differ from a near recording by an edit that `accept` takes.
    """

    reasons: list[Reason]
    calls: int
    tests: list[str]
    example: str
    cure: list[Flag]
    editable: bool


class CauseTally:
    """The diagnoses of a run so far. Calls with the same reasons share one entry."""

    def __init__(self) -> None:
        self._alike: dict[tuple[Reason, ...], AlikeCalls] = {}

    def __bool__(self) -> bool:
        return bool(self._alike)

    @property
    def entries(self) -> list[AlikeCalls]:
        return list(self._alike.values())

    def add(self, diagnosis: Diagnosis, test: str = "", *, acceptable: bool = False) -> bool:
        """Count a call, and say whether its diagnosis tells anything that no earlier one has."""
        call = as_calls(diagnosis)
        call.acceptable = acceptable
        is_vague = not (call.reasons[0].change or call.reasons[0].volatile)
        is_new = is_vague or call.reasons not in self._alike
        self.merge([call], test)
        return is_new

    def add_recorded(self, diagnosis: Diagnosis, earlier: Sequence[Record], test: str) -> None:
        """Count a new call, which came after the `earlier` new ones."""
        own = without_supplied(diagnosis, earlier)
        if own is not diagnosis and not own.candidates[0].differences:
            self.add_plain("the call goes on from a new reply", test)
        else:
            self.add(own, test)

    def add_plain(self, why: str, test: str = "") -> None:
        """Count a call whose reason needs no diagnosis."""
        self.merge([AlikeCalls((Reason(why),), 1, set(), "", None)], test)

    def merge(self, entries: Iterable[AlikeCalls], test: str = "") -> None:
        """Take in another tally's entries. `test` names the test that made all their calls."""
        for entry in entries:
            empty = AlikeCalls(entry.reasons, 0, set(), entry.example, [], [])
            alike = self._alike.setdefault(entry.reasons, empty)
            alike.calls += entry.calls
            alike.tests |= {test} if test else entry.tests
            alike.cure = _joined([alike.cure, entry.cure])
            alike.varying_cure = _joined([alike.varying_cure, entry.varying_cure])
            alike.acceptable |= entry.acceptable

    def groups(self) -> list[CauseGroup]:
        """The causes, the widest first."""
        entries = self.entries
        told_as = _folded(entries)
        holders: defaultdict[Reason, set[int]] = defaultdict(set)
        for number, entry in enumerate(entries):
            for reason in entry.reasons:
                holders[told_as[reason]].add(number)
        together: defaultdict[tuple[frozenset[int], bool], list[Reason]] = defaultdict(list)
        for reason, numbers in holders.items():
            together[frozenset(numbers), reason.volatile].append(reason)
        groups = []
        for (shared, _), reasons in together.items():
            groups.append(_group(sorted(reasons), [entries[number] for number in sorted(shared)]))
        return sorted(groups, key=lambda group: (-group.calls, group.reasons))


NO_TAPE = Reason("there is no recording at all")
_USED_UP = Reason("the call is made more often than it was recorded")
_OTHER_ROUTE = Reason("nothing was recorded on this route")
NO_FIXTURE = Reason("no fixture matches")
_OTHER_TURNS = Reason("no recording has these turns of conversation")
_OTHER_QUESTION = Reason("no recording has this question")


def as_calls(diagnosis: Diagnosis) -> AlikeCalls:
    """One call, as a tally holds it."""
    example = ""
    if diagnosis.candidates:
        example = place(diagnosis.candidates[0].file, diagnosis.candidates[0].line)
    reasons = _reasons(diagnosis)
    cure = flags_of(diagnosis)
    varying_cure = cure
    if not all(reason.volatile for reason in reasons):
        varying_cure = [("--mask", mask) for mask in varying_masks(diagnosis)]
    return AlikeCalls(reasons, 1, set(), example, cure or None, varying_cure or None)


def flags_of(diagnosis: Diagnosis) -> list[Flag]:
    return list(zip(diagnosis.cure[::2], diagnosis.cure[1::2], strict=True))


def _reasons(diagnosis: Diagnosis) -> tuple[Reason, ...]:
    if diagnosis.status == "exhausted":
        return (_USED_UP,)
    if not diagnosis.candidates:
        return (NO_FIXTURE,) if diagnosis.total else (NO_TAPE,)
    nearest = diagnosis.candidates[0]
    if nearest.kind == "fixture":
        return (NO_FIXTURE,)
    if nearest.why:
        return (Reason(f"it is recorded, but {nearest.why}"),)
    if not nearest.differences:
        return (_USED_UP,)
    routes = [found for found in nearest.differences if found.cause == "route-changed"]
    if routes and len(routes) < len(nearest.differences):
        return (_OTHER_ROUTE,)
    for found in nearest.differences:
        is_in_a_turn = _TURN.match(found.about or "")
        if is_in_a_turn and found.cause in ("item-added", "item-removed"):
            return (_OTHER_TURNS,)
        if is_in_a_turn and _is_another_question(found):
            return (_OTHER_QUESTION,)
    return tuple(sorted(set(map(_reason, nearest.differences))))


def _is_another_question(difference: Difference) -> bool:
    if difference.cause != "text-changed" or not str(difference.about).endswith("user message"):
        return False
    return similarity(difference.recorded, difference.live) < UNRELATED


def _reason(difference: Difference) -> Reason:
    where = _POSITION.sub("[*]", difference.path)
    # A field or an item that comes or goes is known only by its path.
    has_text = isinstance(difference.recorded, str) and isinstance(difference.live, str)
    if difference.about and has_text:
        where = _TURN.sub("a", difference.about)
    if difference.cause == "volatile":
        return Reason(where, volatile=True)
    if difference.cause == "reordered":
        return Reason(where, "another order")
    change = edit_text(difference.recorded, difference.live)
    return Reason(where, shortened(change, _LONGEST_CHANGE).replace("\n", "\\n"))


def _folded(entries: list[AlikeCalls]) -> dict[Reason, Reason]:
    """How each reason is told: as itself, or as one of many rare changes in its place."""
    calls: Counter[Reason] = Counter()
    for entry in entries:
        calls.update(dict.fromkeys(entry.reasons, entry.calls))
    ways: defaultdict[str, list[Reason]] = defaultdict(list)
    for reason in calls:
        if reason.change:
            ways[reason.place].append(reason)
    told_as = {reason: reason for reason in calls}
    for where, reasons in ways.items():
        total = sum(calls[reason] for reason in reasons)
        rare = [reason for reason in reasons if calls[reason] * _MOST_WAYS < total]
        if len(rare) > _MOST_WAYS:
            folded = Reason(where, f"{len(rare):,} different changes")
            told_as.update(dict.fromkeys(rare, folded))
    return told_as


def _group(reasons: list[Reason], entries: list[AlikeCalls]) -> CauseGroup:
    # The calls that have least else wrong with them have the cure for this cause.
    fewest = min(len(entry.reasons) for entry in entries)
    plainest = [entry for entry in entries if len(entry.reasons) == fewest]
    is_edit = any(reason.change for reason in reasons)
    cures = [entry.varying_cure if reasons[0].volatile else entry.cure for entry in plainest]
    return CauseGroup(
        reasons,
        calls=sum(entry.calls for entry in entries),
        tests=sorted({test for entry in entries for test in entry.tests}),
        example=min(entry.example for entry in plainest),
        cure=_joined(cures) or [],
        editable=is_edit and any(entry.acceptable for entry in entries),
    )


def _joined(cures: list[list[Flag] | None]) -> list[Flag] | None:
    """The flags of all the cures; None if one is lacking, or they are too many to offer."""
    flags: dict[Flag, None] = {}
    for cure in cures:
        if cure is None:
            return None
        flags.update(dict.fromkeys(cure))
    if len(flags) > _MOST_FLAGS:
        return None
    return list(flags)
