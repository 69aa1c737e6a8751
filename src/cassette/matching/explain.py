"""Explains a matcher's decision: the match, or the nearest records and the cure."""

import shlex

from msgspec import UNSET

from cassette.dialects.labels import describe
from cassette.dialects.model import Conversation
from cassette.dialects.registry import model_of, provider_of, read_conversation
from cassette.errors import place
from cassette.http.mcp import SESSION_MARK
from cassette.http.messages import Record, Request
from cassette.matching.causes import cause_of
from cassette.matching.cures import find_cure
from cassette.matching.diagnosis import Candidate, Diagnosis, Difference
from cassette.matching.matcher import Decision, Elsewhere, Exhausted, Hit, Swapped, TapeMatcher
from cassette.matching.phrases import sentence
from cassette.matching.playhead import Playhead, test_id_of
from cassette.matching.ranking import ExplainedChange, Neighbour, Ranker
from cassette.values.differences import Change
from cassette.values.json import Json
from cassette.values.paths import format_path

DEFAULT_TOP = 3
_MOST_NAMED = 8


class Explainer:
    """Turns one matcher's decisions into diagnoses. It moves no playhead."""

    def __init__(self, matcher: TapeMatcher) -> None:
        self.matcher = matcher
        self._ranker = Ranker(matcher)

    def explain(
        self, request: Request, decision: Decision, test_id: str = "", top: int = DEFAULT_TOP
    ) -> Diagnosis:
        """`top` says how many near records to show."""
        matcher = self.matcher
        request = matcher.masked(request)
        playhead = matcher.playhead(test_id)
        cursor = len(playhead.played)
        diagnosis = Diagnosis("miss", matcher.rules.policy, cursor, len(matcher.records), "")
        if isinstance(decision, Hit):
            self._explain_hit(diagnosis, decision, request)
        elif isinstance(decision, Exhausted):
            self._explain_exhaustion(diagnosis, decision, request)
        elif isinstance(decision, Swapped):
            swapped = self._ranker.between(decision.position, request)
            diagnosis.candidates = [self._candidate(swapped, request)]
            diagnosis.hint = (
                "The tool results are the recorded ones, but they answer each other's calls, "
                "which no policy forgives. If that is right, record it with `cassette record`."
            )
        elif isinstance(decision, Elsewhere):
            self._explain_other_session(diagnosis, decision, request)
        elif matcher.records:
            self._explain_miss(diagnosis, request, playhead, top)
        else:
            diagnosis.hint = "The tape is empty. Record it with `cassette record`."
        return diagnosis

    def explain_changes(
        self, request: Request, position: int, changes: list[Change], view: dict[str, Json]
    ) -> Diagnosis:
        """A diagnosis from known changes to one record. Its only cure is for volatile values."""
        findings = [ExplainedChange(change, *cause_of(change, view)) for change in changes]
        diagnosis = Diagnosis("miss", self.matcher.rules.policy, 0, len(self.matcher.records), "")
        diagnosis.candidates = [self._candidate(Neighbour(position, 0, findings), request)]
        for finding in findings:
            for mask in finding.masks:
                diagnosis.cure += ["--mask", mask]
        return diagnosis

    def nearest(self, request: Request) -> Record | None:
        found, _ = self._ranker.nearest(request, self.matcher.playhead(), 1)
        if not found:
            return None
        return self.matcher.records[found[0].position]

    def rivals(self, request: Request) -> list[int]:
        """The positions of the records that resemble a request."""
        playhead = self.matcher.playhead(test_id_of(request))
        return self._ranker.rivals(self.matcher.masked(request), playhead)

    def _explain_hit(self, diagnosis: Diagnosis, hit: Hit, request: Request) -> None:
        diagnosis.status = "hit"
        diagnosis.match = self.matcher.match_of(hit)
        differences = []
        if hit.loose:
            served = self._candidate(self._ranker.between(hit.position, request), request)
            differences = served.differences
            if differences or hit.drift:
                diagnosis.candidates = [served]
        diagnosis.hint = _how_served(hit, differences)

    def _explain_exhaustion(
        self, diagnosis: Diagnosis, decision: Exhausted, request: Request
    ) -> None:
        diagnosis.status = "exhausted"
        if self.matcher.rules.policy == "sequential":
            diagnosis.hint = (
                f"All {diagnosis.total} recordings have been played, so the program makes more "
                "calls than it did. Record it again with `cassette record`."
            )
            return
        played = self._candidate(Neighbour(decision.position, 0, []), request)
        diagnosis.candidates = [played]
        diagnosis.hint = (
            f"It matches {place(played.file, played.line)}, but each recording of it has been "
            "played. Record the extra call with `cassette record`, or leave out --no-repeat."
        )

    def _explain_other_session(
        self, diagnosis: Diagnosis, decision: Elsewhere, request: Request
    ) -> None:
        other = self._candidate(Neighbour(decision.position, 0, []), request)
        other.why = "its MCP session made other calls"
        diagnosis.candidates = [other]
        diagnosis.cure = ["--ignore", f"headers.{SESSION_MARK}"]
        diagnosis.hint = (
            f"It matches {place(other.file, other.line)}, but {other.why}, so the server may "
            "answer this one otherwise. Record it with `cassette record`. If the server keeps no "
            f"state, add: {shlex.join(diagnosis.cure)}"
        )

    def _explain_miss(
        self, diagnosis: Diagnosis, request: Request, playhead: Playhead, top: int
    ) -> None:
        nearest, rivals = self._ranker.nearest(request, playhead, top)
        diagnosis.candidates = [self._candidate(neighbour, request) for neighbour in nearest]
        diagnosis.hint = "If this request is right, record it with `cassette record`."
        cure = find_cure(self.matcher, request, nearest[0], rivals)
        if cure is None:
            return
        diagnosis.cure = cure.flags
        diagnosis.hint += " To replay the nearest recording,"
        if cure.blurs:
            diagnosis.hint += " and let other recordings match too,"
        diagnosis.hint += f" add: {shlex.join(cure.flags)}"

    def _candidate(self, neighbour: Neighbour, request: Request) -> Candidate:
        record = self.matcher.records[neighbour.position]
        live = read_conversation(request)
        recorded = read_conversation(record.request)
        differences = []
        for finding in neighbour.findings:
            # A removed item's position is the recording's.
            conversation = recorded if finding.change.kind == "removed" else live
            differences.append(_difference(finding, conversation))
        provider = provider_of(record.request)
        model = model_of(record.request)
        return Candidate(record.file, record.index, record.line, provider, model, differences)


def _difference(finding: ExplainedChange, conversation: Conversation | None) -> Difference:
    change = finding.change
    difference = Difference(format_path(change.path), finding.cause, change.old, change.new)
    if conversation and change.path[0] == "body":
        difference.about = describe(conversation, change.path[1:]) or UNSET
    return difference


def _how_served(hit: Hit, differences: list[Difference]) -> str:
    text = f"Served by {place(hit.record.file, hit.record.line)}"
    if hit.repeat:
        text += " again, as a repeat"
    if hit.drift:
        turns = "1 turn" if abs(hit.drift) == 1 else f"{abs(hit.drift)} turns"
        direction = "later" if hit.drift > 0 else "earlier"
        text += f", {turns} {direction} than it was recorded"
    if not differences:
        return text + "."
    text += f", although {sentence(differences[0])}"
    others = [difference.path for difference in differences[1:]]
    if len(others) > _MOST_NAMED:
        others[_MOST_NAMED:] = [f"{len(others) - _MOST_NAMED} more"]
    if others:
        text += f" (also different: {', '.join(others)})"
    return text
