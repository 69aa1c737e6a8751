"""Judges one case: each backend by itself, then against the others, and names the suspects."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from cassette.compare.allow import AllowRule
from cassette.compare.documents import compare_snapshots
from cassette.compare.invariants import check_invariants
from cassette.compare.report import DiffReport
from cassette.compare.snapshots import EVENT_LISTS
from cassette.compare.verdict import DiffOptions
from cassette.parity.backend import FEATURE_METHODS, Event, Feature
from cassette.parity.expected import expected_snapshot
from cassette.parity.play import Played
from cassette.parity.portable import portable
from cassette.parity.report import (
    BackendResult,
    CaseResult,
    Fault,
    NoComparison,
    Status,
    symptoms_in,
)
from cassette.parity.scripts import Script
from cassette.parity.specs import Spec
from cassette.values.json import Json

WRITTEN = "written"

_FEATURE_NAMES = {
    "id": "event ids",
    "timestamp": "event timestamps",
    "parts": "events of several parts",
    "summary": "summaries",
    "delete": "deleting",
    "list": "listing",
    "recent": "limited reads",
    "reload": "reloading",
    "second_writer": "second writer",
    "expiry": "expiry check",
    "graph": "graphs",
}
# Stores keep microseconds, and may cut or round what is finer.
_SAME_INSTANT_SECONDS = 1.5e-6


class BackendPlay(Struct):
    """One backend's part in a case. `played` is None if it lacks something that the case needs."""

    spec: Spec
    lacks: frozenset[Feature]
    played: Played | None

    @property
    def snapshot(self) -> Json:
        if self.played is None:
            return None
        return self.played.snapshot


def judge(script: Script, sides: list[BackendPlay]) -> CaseResult:
    """The verdict on a case. The first backend that gave a snapshot is the reference."""
    results = {side.spec.label: by_itself(script, side) for side in sides}
    read = [side for side in sides if side.snapshot]
    reference = read[0] if read else sides[0]
    comparisons: list[DiffReport | NoComparison] = []
    for side in sides:
        if side is reference:
            continue
        if side.snapshot:
            comparisons.append(_compare(script, reference, side))
        else:
            comparisons.append(_no_comparison(reference, results[side.spec.label]))

    suspects = [name for name, result in results.items() if result.status == "mismatch"]
    disagree = any(comparison.status == "mismatch" for comparison in comparisons)
    lacking = [side for side in sides if side.played is None]
    status: Status = "match"
    reason = None
    if suspects:
        status = "mismatch"
    elif disagree:
        status = "mismatch"
        # LangGraph's model has judged all that is promised, and a majority promises nothing.
        if not script.is_for_graphs:
            suspects = _minority(script, read)
        if suspects:
            for name in suspects:
                _blame(results[name], "it differs from the majority")
        else:
            reason = "the backends differ, and nothing says which is right"
            for side in read:
                _blame(results[side.spec.label], reason)
    elif lacking:
        status = "not_applicable"
        reason = _lacking(script, lacking)
    return CaseResult(
        case_id=script.case.case_id,
        description=script.case.description,
        session_id=script.sessions[0].session_id,
        status=status,
        reason=reason,
        suspects=suspects,
        comparisons=comparisons,
        backends=list(results.values()),
    )


def _blame(result: BackendResult, reason: str) -> None:
    result.status = "mismatch"
    result.reason = reason
    result.symptoms = ["differs"]


def skipped(script: Script, names: list[str], reason: str) -> CaseResult:
    return CaseResult(
        case_id=script.case.case_id,
        description=script.case.description,
        session_id=next((session.session_id for session in script.sessions), None),
        status="skipped",
        reason=reason,
        backends=[BackendResult(name, "skipped") for name in names],
    )


def by_itself(script: Script, side: BackendPlay) -> BackendResult:
    """Judge one backend by its errors, the invariants, and what the case wrote."""
    name = side.spec.label
    if side.played is None:
        return BackendResult(name, "not_applicable", _lacking(script, [side]))
    faults = list(side.played.errors)
    written = None
    if side.snapshot:
        actual = portable(side.snapshot, side.lacks)
        expected = expected_snapshot(script, side.played, actual, side.lacks)
        faults += _broken_invariants(side.snapshot, expected)
        written = _against_written(script, side.spec, expected, actual)
        if written.status == "match":
            _add_fixed_values(written, script, side, expected, actual)
    symptoms = {fault.exception or fault.type for fault in faults}
    if written:
        symptoms.update(symptoms_in(written))
    # An event that is stored twice is also one too many.
    if "duplicate-id" in symptoms:
        symptoms.discard("events-added")
    status: Status = "mismatch" if symptoms else "match"
    return BackendResult(name, status, None, faults, written, sorted(symptoms))


def _add_fixed_values(
    written: DiffReport, script: Script, side: BackendPlay, expected: Json, actual: Json
) -> None:
    """Add the ids and times that the case fixed and the backend changed.

    Other ids and times need only correspond, which `written` has found that they do.
    """
    fixed = {}
    read_back = script.sessions[0]
    for step in script.steps:
        if step.event and step.session == read_back:
            operation = step.operation
            given = {
                "id": operation.event_id,
                "invocation_id": operation.invocation_id,
                "timestamp": operation.timestamp,
            }
            fixed[step.event["id"]] = [name for name in given if given[name] is not None]
    due = {}
    for name in EVENT_LISTS:
        # Only an allow rule lets lists of other lengths match, and then no event has a partner.
        due[name] = actual[name]
        if len(expected[name]) == len(actual[name]):
            due[name] = [
                _with_fixed_values(stored, event, fixed.get(event.get("id"), []))
                for event, stored in zip(expected[name], actual[name], strict=True)
            ]
    stored_lists = {name: actual[name] for name in EVENT_LISTS}
    written.diffs += _against_written(script, side.spec, due, stored_lists, plain=True).diffs
    written.judged()


def _with_fixed_values(stored: Event, written: Event, fields: list[str]) -> Event:
    due: Event = _with_values_of(stored, written, fields)
    ranges = [event["actions"].get("compaction") for event in (stored, written)]
    if all(ranges):
        compaction = _with_values_of(ranges[0], ranges[1], ["start_timestamp", "end_timestamp"])
        due["actions"] = {**stored["actions"], "compaction": compaction}
    return due


def _with_values_of(stored: Json, written: Json, fields: list[str]) -> Json:
    due = dict(stored)
    for name in fields:
        if name in written and not _is_same_instant(stored.get(name), written[name]):
            due[name] = written[name]
    return due


def _is_same_instant(a: Json, b: Json) -> bool:
    if not isinstance(a, int | float) or not isinstance(b, int | float):
        return False
    return abs(a - b) < _SAME_INSTANT_SECONDS


def _lacking(script: Script, sides: list[BackendPlay]) -> str:
    """The reason why a case does not apply to these backends."""
    features = set()
    for side in sides:
        for feature in script.needs & side.lacks:
            features.add(_FEATURE_NAMES.get(feature, feature))
    backends = dict.fromkeys(side.spec.short_name for side in sides)
    return f"no {' or '.join(sorted(features))} in {', '.join(backends)}"


def _broken_invariants(snapshot: Json, expected: Json) -> list[Fault]:
    """The invariants that a backend breaks, but for those that the case itself breaks."""
    broken = check_invariants(snapshot)
    if not broken:
        return []
    asked_for = {notice.message for notice in check_invariants(expected)}
    return [
        Fault(notice.type, notice.message, notice.field_path)
        for notice in broken
        if notice.message not in asked_for
    ]


def _against_written(
    script: Script, spec: Spec, expected: Json, actual: Json, *, plain: bool = False
) -> DiffReport:
    rules = _rules(script, [spec])
    # The limits on rules, and the warnings, belong to the comparison of whole snapshots.
    options = DiffOptions(rules=rules, max_rules=len(rules), max_allowed_ratio=1, plain=plain)
    report = compare_snapshots(expected, actual, options, (WRITTEN, spec.label))
    report.warnings = []
    return report


def _rules(script: Script, specs: list[Spec]) -> tuple[AllowRule, ...]:
    """The rules for these backends. A pair may call them by any of their names."""

    def names_them(pair: Iterable[str]) -> bool:
        return all(name in spec.names for name, spec in zip(pair, specs, strict=False))

    rules = []
    for rule in script.rules:
        pair = rule.backend_pair
        if pair is None or names_them(pair) or names_them(reversed(pair)):
            rules.append(replace(rule, backend_pair=None))
    return tuple(rules)


def _compare(script: Script, a: BackendPlay, b: BackendPlay) -> DiffReport:
    """Compare two backends: in full if their events have the same fields, else in portable form."""
    old, new = a.snapshot, b.snapshot
    unshared_features = (a.lacks ^ b.lacks) - {"parts", *FEATURE_METHODS}
    if a.spec.shape != b.spec.shape or unshared_features:
        old = portable(old, a.lacks | b.lacks)
        new = portable(new, a.lacks | b.lacks)
    options = DiffOptions(rules=_rules(script, [a.spec, b.spec]))
    return compare_snapshots(old, new, options, (a.spec.label, b.spec.label))


def _no_comparison(reference: BackendPlay, candidate: BackendResult) -> NoComparison:
    return NoComparison(
        status=candidate.status,
        reference_backend=reference.spec.label,
        candidate_backend=candidate.name,
        reason=candidate.reason or candidate.faults[0].message,
    )


def _minority(script: Script, sides: list[BackendPlay]) -> list[str]:
    """Those outside the largest group that agrees; nobody, if two groups are as large."""
    groups: list[list[BackendPlay]] = []
    for side in sides:
        for group in groups:
            if _compare(script, group[0], side).status == "match":
                group.append(side)
                break
        else:
            groups.append([side])
    largest, *others = sorted(groups, key=len, reverse=True)
    if others and len(others[0]) == len(largest):
        return []
    majority = {side.spec.label for side in largest}
    return [side.spec.label for side in sides if side.spec.label not in majority]
