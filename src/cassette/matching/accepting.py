"""Serves a changed request from the recording that it plainly stems from.

That is the one which asks the same question, and whose differences from the request every other
such recording has too, and more.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from cassette.http.messages import Record, Request
from cassette.matching.carrying import carried_over, with_placeholders
from cassette.matching.decisions import Claim
from cassette.matching.explain import Explainer
from cassette.matching.grouping import AlikeCalls, CauseTally, as_calls
from cassette.matching.index import Group
from cassette.matching.matcher import Decision, Hit, TapeMatcher
from cassette.matching.playhead import Playhead
from cassette.matching.policies import Rules
from cassette.matching.questions import Question, asks_the_same, changed_words, question_of
from cassette.matching.ranking import Ranker
from cassette.redact import Redactor
from cassette.values.differences import Change
from cassette.values.json import Json, canonical_bytes, fingerprint, parse_json
from cassette.values.nesting import check_json_nesting
from cassette.values.paths import Path

_ByWords = dict[tuple[str, ...], list[tuple[Question, Group]]]


class Origin(Struct):
    """Recordings from which a live request may stem, and what it has changed."""

    group: Group
    changes: list[Change]


def digest_of(request: Request) -> str:
    return _digest(request.url.encode() + request.body)


def _digest(data: bytes) -> str:
    return f"{fingerprint(data):x}"


class AcceptingMatcher(TapeMatcher):
    """A matcher that also serves changed requests. `causes` has what was changed.

    `stored` are the records as their tapes have them. Each WebSocket adds to `dialogue_claims`.
    """

    def __init__(
        self,
        records: Sequence[Record],
        rules: Rules,
        redactor: Redactor,
        *,
        repeat: bool = True,
        cursor: int = 0,
        foreign: Collection[str] = (),
    ) -> None:
        super().__init__(records, rules, redactor, repeat=repeat, cursor=cursor, foreign=foreign)
        self.causes = CauseTally()
        self.stored = records
        self.dialogue_claims: list[Callable[[], Claim]] = []
        self._ranker = Ranker(self)
        self._explainer = Explainer(self)
        self._explained: dict[int, AlikeCalls] = {}
        self._claims: dict[tuple[int, str], Claim] = {}
        # What each record was first asked for: empty for its own request.
        self._asked: dict[int, str] = {}
        self._learned_at_first_change: int | None = None

    @classmethod
    def beside(cls, tapes: TapeMatcher, positions: list[int]) -> Self:
        """One for some of another matcher's records, with none of them played yet."""
        records = [tapes.records[at] for at in positions]
        return cls(records, tapes.rules, tapes.redactor, foreign=tapes._foreign)

    def claims(self) -> list[Claim]:
        """Each use of a record so far, masked with all the credentials that the run has met."""
        if self._learned_at_first_change not in (None, self.redactor.learned):
            for claim in self._claims.values():
                if claim.request:
                    claim.request = self.redactor.request(claim.request)
        return [*self._claims.values(), *(claim() for claim in self.dialogue_claims)]

    def play(self, request: Request, test_id: str = "") -> Decision:
        decision = super().play(request, test_id)
        if type(decision) is Hit:
            self._claim(decision.position, "", None)
        # Under `subset`, only the keys that make the question can have changed.
        if decision != "miss" or self.view.is_subset:
            return decision
        check_json_nesting(request.body)
        playhead = self.playhead(test_id)
        hit = self._accept(self.redactor.request(request), playhead, test_id)
        if hit is None:
            return "miss"
        self.advance(hit, playhead, test_id)
        return hit

    def _accept(self, live: Request, playhead: Playhead, test_id: str) -> Hit | None:
        masked = self.masked(live)
        view = self.view.of(masked, masked.paths[0])
        origin = plainest(self._origins(view, masked, playhead))
        if origin is None:
            return None
        hit = self._choose_in(origin.group, masked, playhead)
        asks = _digest(canonical_bytes(view))
        if type(hit) is not Hit or self._asked.get(hit.position, asks) != asks:
            return None
        stored = self.stored[hit.position]
        try:
            updated = carried_over(stored.request, live, origin.changes, self.view)
        except ValueError:  # its body is stored compressed
            return None
        # The tape must answer this request from now on, and this run gets what a replay will.
        # That needs no trial where the record now holds the very request that was compared.
        replayed: Decision = hit
        if self.view.masks or (updated.target, updated.body) != (masked.target, masked.body):
            record = replace(stored, request=updated)
            trial = TapeMatcher([record], self.rules, self.redactor, foreign=self._foreign)
            replayed = trial.decide(live, Playhead())
        if type(replayed) is not Hit:
            return None
        if stored.file in self._foreign:
            values = {**playhead.renamed, **(replayed.values or {})}
            updated = with_placeholders(updated, stored.request, values)
        if self._learned_at_first_change is None:
            self._learned_at_first_change = self.redactor.learned
        self._claim(hit.position, asks, updated)
        self._count(hit, origin.changes, view, test_id)
        return replace(hit, record=replayed.record, values=replayed.values)

    def _count(self, hit: Hit, changes: list[Change], view: dict[str, Json], test_id: str) -> None:
        """Tally what has changed. Most calls share one edit, which is explained only once."""
        key = fingerprint(canonical_bytes(changes))
        if key not in self._explained:
            diagnosis = self._explainer.explain_changes(hit.request, hit.position, changes, view)
            self._explained[key] = as_calls(diagnosis)
        self.causes.merge([self._explained[key]], self.redactor.test_id(test_id))

    def _claim(self, position: int, asks: str, request: Request | None) -> None:
        if (position, asks) in self._claims:
            return
        self._asked.setdefault(position, asks)
        record = self.stored[position]
        was = digest_of(record.request)
        self._claims[position, asks] = Claim(
            record.file, record.index, record.line, was, asks, request
        )

    def _origins(self, view: dict[str, Json], live: Request, playhead: Playhead) -> list[Origin]:
        question = question_of(view)
        if question is None:
            return []
        by_words = self._questions.get(question.frame, {})
        # Where the user's very words were recorded, no other wording is meant.
        candidates = by_words.get(question.user_texts)
        if candidates is None:
            candidates = [pair for pairs in by_words.values() for pair in pairs]
        origins = []
        for recorded, group in candidates:
            if not asks_the_same(recorded, question, self.records[group.positions[0]]):
                continue
            if self.chooser.choose(group, live, playhead) is not None:
                origins.append(Origin(group, list(self._ranker.changes_from(group, view))))
        return origins

    @cached_property
    def _questions(self) -> dict[bytes, _ByWords]:
        """The groups by the frames of their questions, and then by the user's words."""
        found: dict[bytes, _ByWords] = {}
        for group in self.index.groups:
            question = question_of(parse_json(group.canonical))
            if question is not None:
                by_words = found.setdefault(question.frame, defaultdict(list))
                by_words[question.user_texts].append((question, group))
        return found


def plainest(origins: list[Origin]) -> Origin | None:
    """The origin whose edits are a strict part of each other one's, if there is one."""
    if not origins:
        return None
    if len(origins) == 1:
        return origins[0]
    edits = [_edits(origin.changes) for origin in origins]
    best = min(range(len(origins)), key=lambda number: len(edits[number]))
    others = edits[:best] + edits[best + 1 :]
    if all(edits[best] < other for other in others):
        return origins[best]
    return None


def _edits(changes: list[Change]) -> set[tuple[Path, str]]:
    """The changed places and, within prose, each changed word."""
    edits = set()
    for change in changes:
        edits.add((change.path, ""))
        if isinstance(change.old, str) and isinstance(change.new, str) and " " in change.new:
            removed, added = changed_words(change.old, change.new)
            edits.update((change.path, f"-{word}") for word in removed)
            edits.update((change.path, f"+{word}") for word in added)
    return edits
