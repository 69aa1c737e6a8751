"""`lint --fix`: proposes edits, tries them, and writes the good ones into the file's text.

A rule attaches remedies to its findings. Each is tried on the real index, and kept only if it
cures the finding and brings about no other. An edit only narrows a fixture, so only the cases
whose requests matched that fixture can come out differently. Just those are checked again.
"""

import json
import re
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cassette.fixtures.index import FixtureGroup
from cassette.fixtures.layout import FixtureLayout
from cassette.fixtures.model import Criteria, Fixture
from cassette.formats.text.splice import Span, spliced
from cassette.lint.finding import Finding, Remedy
from cassette.lint.fixture_set import Progress, check_fixture, fixture_rules
from cassette.lint.registry import FIXTURE_RULES, OPT_OUT
from cassette.lint.simulation import FixtureCase, Simulator, Step, needs_tool_result
from cassette.values.json import Json
from cassette.values.paths import Path

# Whatever is selected, no edit may bring about a fault. Being servable off its turn is none.
_GUARDS = frozenset(FIXTURE_RULES) - {"off-turn"}
# With one fixture out of the way the next may step in, so a cure can take several edits.
_MOST_EDITS = 12
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_COLON = re.compile(r"\s*:\s*")

# A finding's rule and path, which identify it within its fixture before and after an edit.
Fault = tuple[str, Path]
FindingsByFixture = dict[Fixture, list[Finding]]

_LOOPS: Fault = ("tool-loop", ())
_MISSES: Fault = ("unanswered-tool-call", ())


def keep_from_tool_results(fixture: Fixture, step: Step) -> tuple[Remedy, ...]:
    """The remedy for a fixture that is served after a tool result that it never asked for."""
    if not step.query.conversation.tool_results:
        return ()
    if fixture.match.has_tool_result is not None or needs_tool_result(fixture.match):
        return ()
    return (Remedy(fixture, "hasToolResult", False),)


def find_repairs(
    simulator: Simulator, names: frozenset[str], progress: Progress = iter
) -> list[Remedy]:
    """The edits that cure findings of the named rules. It edits the simulator's fixtures too."""
    search = _FixSearch(simulator)
    if "unknown-key" in names:
        renamings = _harmless_renamings(search.findings)
        if renamings:
            return renamings
    for fixture in progress(simulator.index.fixtures):
        for finding in search.findings[fixture]:
            if finding.rule in names:
                search.cure(fixture, _fault(finding))
    return search.kept


def _harmless_renamings(before: FindingsByFixture) -> list[Remedy]:
    """The corrections of all misspelt keys, or none if together they bring about a fault.

    They are tried together, because a slip repeated in every fixture makes each affect all others.
    """
    renamings = []
    copies: dict[Fixture, Fixture] = {}
    for fixture, findings in before.items():
        copies[fixture] = fixture
        for remedy in _remedies(findings):
            if remedy.typed is None:
                continue
            edited = _edited(copies[fixture], remedy)
            if edited is not None:
                copies[fixture] = edited
                renamings.append(remedy)
    if not renamings:
        return []
    after = _FixSearch(Simulator(list(copies.values()))).findings
    for fixture, copy in copies.items():
        if _faults(after[copy]) - _faults(before[fixture]):
            return []
    return renamings


def _edited(fixture: Fixture, remedy: Remedy) -> Fixture | None:
    """A copy of the fixture with the edit made, or None for an edit that is not ours to make."""
    written = fixture.written["match"]
    if OPT_OUT in fixture.written or not fixture.layout.is_json or remedy.key in written:
        return None
    keys = {key: value for key, value in written.items() if key != remedy.typed}
    keys[remedy.key] = remedy.value
    try:
        match = msgspec.convert(keys, Criteria)
    except msgspec.ValidationError:
        return None
    # A step that is edited alone leaves its sequence.
    if match.sequence_index is not None or remedy.value is None:
        return None
    return replace(fixture, match=match, written=fixture.written | {"match": keys})


def _fault(finding: Finding) -> Fault:
    return finding.rule, finding.path


def _faults(findings: list[Finding]) -> set[Fault]:
    return {_fault(finding) for finding in findings}


def _remedies(findings: list[Finding]) -> Iterator[Remedy]:
    for finding in findings:
        yield from finding.remedies


class _Undo(Struct):
    """An edit that was made, and what its fixture held before."""

    remedy: Remedy
    match: Criteria
    written: dict[str, Json]


class _FixSearch:
    """Tries remedies on a simulator's fixtures, and undoes those that do not prove good.

    `kept` are the edits that stand, and `findings` what the rules find with them made.
    """

    def __init__(self, simulator: Simulator) -> None:
        self.kept: list[Remedy] = []
        self._simulator = simulator
        self._index = simulator.index
        self._rules = fixture_rules(_GUARDS)
        # For each group, the cases that made a request that matched it.
        self._dependents: dict[FixtureGroup, set[FixtureCase]] = {}
        # For each case, those that took their ending from it.
        self._followers: dict[FixtureCase, list[FixtureCase]] = {}
        # Remedies that called for edits without end. A chain's every finding offers the same one.
        self._endless: set[tuple[Fixture, str]] = set()
        self.findings = {fixture: self._check(fixture) for fixture in self._index.fixtures}

    def cure(self, fixture: Fixture, fault: Fault) -> None:
        """Tries each remedy for this fault until one works."""
        for finding in self.findings[fixture]:
            if _fault(finding) != fault:
                continue
            for remedy in finding.remedies:
                if (remedy.fixture, remedy.key) in self._endless:
                    continue
                if self._attempt(remedy, fixture, fault):
                    return

    def _attempt(self, first: Remedy, faulty: Fixture, fault: Fault) -> bool:
        """Makes an edit, and those that it calls for in turn. Keeps them all, or undoes them."""
        applied: list[_Undo] = []
        after: FindingsByFixture = {}
        affected: set[Fixture] = set()
        remedy: Remedy | None = first
        while remedy is not None and len(applied) < _MOST_EDITS:
            target = remedy.fixture
            edited = _edited(target, remedy)
            if edited is None:
                break
            affected |= self._affected(remedy)
            applied.append(_Undo(remedy, target.match, target.written))
            target.written = edited.written
            self._simulator.rematch(target, edited.match)
            own = self._check(faulty)
            remaining = [finding for finding in own if _fault(finding) == fault]
            remedy = next(_remedies(remaining), None)
            # The others, which may be many, wait until the fault itself calls for no more edits.
            if remedy is not None:
                continue
            for fixture in sorted(affected | {faulty}, key=self._index.position.__getitem__):
                after[fixture] = own if fixture is faulty else self._check(fixture)
            affected.clear()
            remaining += self._new_findings(after, faulty)
            if not remaining:
                self.findings |= after
                self.kept += [undo.remedy for undo in applied]
                return True
            remedy = next(_remedies(remaining), None)

        if len(applied) == _MOST_EDITS:
            self._endless.add((first.fixture, first.key))
        for undo in reversed(applied):
            undo.remedy.fixture.written = undo.written
            self._simulator.rematch(undo.remedy.fixture, undo.match)
        return False

    def _new_findings(self, after: FindingsByFixture, faulty: Fixture) -> Iterator[Finding]:
        for fixture, findings in after.items():
            known = _faults(self.findings[fixture])
            # A miss is no cure for a loop, but another fixture that looped is no worse off for one.
            if _LOOPS in known and fixture is not faulty:
                known.add(_MISSES)
            for finding in findings:
                if _fault(finding) not in known:
                    yield finding

    def _affected(self, remedy: Remedy) -> set[Fixture]:
        """The fixtures whose findings may change with this edit."""
        fixture = remedy.fixture
        affected = {fixture}
        waiting = list(self._dependents.get(self._index.group_of[fixture], ()))
        seen = set()
        while waiting:
            case = waiting.pop()
            if case not in seen:
                seen.add(case)
                affected.add(case.fixture)
                waiting += self._followers[case]
        # A call that moves into a context may orphan its follow-ups in others.
        if remedy.key == "context":
            for call in self._simulator.calls[fixture]:
                for group in self._index.groups_asking.get(("toolCallId", call.id), ()):
                    affected.update(group.fixtures)
        return affected

    def _check(self, fixture: Fixture) -> list[Finding]:
        case = FixtureCase(fixture, self._simulator)
        findings = check_fixture(case, self._rules)
        self._followers[case] = []
        waiting = [case]
        while waiting:
            follower = waiting.pop()
            for query in follower.queries:
                for group in query.groups:
                    self._dependents.setdefault(group, set()).add(follower)
            for joined in follower.joined:
                # A rule may have played a case of its own.
                if joined not in self._followers:
                    self._followers[joined] = []
                    waiting.append(joined)
                self._followers[joined].append(follower)
        return findings


def edited_texts(remedies: Iterable[Remedy]) -> dict[str, str]:
    """The new text of each file that a remedy touches."""
    changes: dict[FixtureLayout, dict[Span, str]] = {}
    for remedy in remedies:
        if remedy.typed is None:
            span, text = _addition(remedy)
        else:
            span, text = _renaming(remedy, remedy.typed)
        spans = changes.setdefault(remedy.fixture.layout, {})
        spans[span] = spans.get(span, "") + text
    return {layout.file: spliced(layout.text, spans) for layout, spans in changes.items()}


def _addition(remedy: Remedy) -> tuple[Span, str]:
    """Where a new key goes in `match`, and its text, spaced like the first key there."""
    layout = remedy.fixture.layout
    start, end = layout.span(remedy.fixture.index, ("match",))
    inside = layout.text[start + 1 : end - 1]
    value = json.dumps(remedy.value)
    first_key = _JSON_STRING.search(inside)
    if first_key is None:
        return (start + 1, start + 1), f'"{remedy.key}": {value}'

    first_colon = _COLON.match(inside, first_key.end())
    colon = first_colon[0] if first_colon else ": "
    indent = inside[: first_key.start()]
    if "\n" in indent:
        gap = indent
    elif " " in colon:
        gap = " "
    else:
        gap = ""
    after_last = start + 1 + len(inside.rstrip())
    return (after_last, after_last), f',{gap}"{remedy.key}"{colon}{value}'


def _renaming(remedy: Remedy, typed: str) -> tuple[Span, str]:
    """Where a misspelt key stands, and its right text."""
    fixture = remedy.fixture
    match_start, _ = fixture.layout.span(fixture.index, ("match",))
    value_start, _ = fixture.layout.span(fixture.index, ("match", typed))
    # A layout knows where values are. The key is the last string before its value.
    strings = list(_JSON_STRING.finditer(fixture.layout.text, match_start, value_start))
    return strings[-1].span(), f'"{remedy.key}"'
