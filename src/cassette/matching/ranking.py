"""Ranks records by how close they are to a live request, under the matcher's policy."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from math import inf

from msgspec import Struct

from cassette.http.messages import Request
from cassette.matching.anchors import in_request_terms
from cassette.matching.causes import cause_of, view_changes, weight
from cassette.matching.diagnosis import Cause
from cassette.matching.fit import misfits, same_host
from cassette.matching.index import Group
from cassette.matching.matcher import TapeMatcher
from cassette.matching.nearest import WordIndex
from cassette.matching.playhead import Playhead
from cassette.values.differences import Change
from cassette.values.json import UNPARSABLE, Json, canonical_bytes, parse_json

_SHORTLIST = 8
_OTHER_HOST = 0.25
_MOST_MISFITS = 50


class ExplainedChange(Struct):
    """One difference from a record, with its cause and the masks that would hide it."""

    change: Change
    cause: Cause
    masks: list[str]


class Neighbour(Struct):
    """A record near a request: how far off it is, and in what."""

    position: int
    distance: float
    findings: list[ExplainedChange]


class Ranker:
    """Finds the records that are closest to a request that missed."""

    def __init__(self, matcher: TapeMatcher) -> None:
        self._matcher = matcher
        self._whole = WordIndex(matcher.index)
        self._anchored: WordIndex | None = None
        if matcher.anchors is not None:
            self._anchored = WordIndex(matcher.anchors.index)

    def nearest(
        self, request: Request, playhead: Playhead, top: int
    ) -> tuple[list[Neighbour], list[int]]:
        """The closest records to a masked request, and the positions of all those considered."""
        view, words = self._view_and_words(request)
        canonical = canonical_bytes(view)
        best: list[Neighbour] = []
        considered = []
        for group in words.shortlist(canonical, max(_SHORTLIST, top)):
            position = self._representative(group, request, playhead)
            considered.append(position)
            found = self.changes_from(group, view)
            if words is self._anchored:
                found = in_request_terms(found, request)
            worst = best[-1].distance if len(best) >= top else inf
            neighbour = self._measure(position, request, found, view, len(canonical), worst)
            if neighbour is not None:
                best = _closest([*best, neighbour])[:top]
        return best, considered

    def rivals(self, request: Request, playhead: Playhead) -> list[int]:
        """The positions that `nearest` would consider."""
        view, words = self._view_and_words(request)
        groups = words.shortlist(canonical_bytes(view), _SHORTLIST)
        return [self._representative(group, request, playhead) for group in groups]

    def changes_from(self, group: Group, view: dict[str, Json]) -> Iterator[Change]:
        """What sets a masked request's view apart from a group's."""
        return self._unfilled(view_changes(self._view_of(group), view), group)

    def between(self, position: int, request: Request) -> Neighbour:
        """Everything that sets one record apart from a masked request."""
        view = self._matcher.view
        live = view.whole(request, request.paths[0])
        recorded = self._matcher.redactor.for_matching(self._matcher.records[position].request)
        path = request.paths[0] if request.paths[0] in recorded.paths else recorded.paths[0]
        found = view_changes(view.whole(recorded, path), live)
        neighbour = self._measure(position, request, found, live, len(request.body) + 1, inf)
        assert neighbour is not None
        return neighbour

    def _view_and_words(self, request: Request) -> tuple[dict[str, Json], WordIndex]:
        """What to compare, and with which index: anchors where they apply, else whole requests."""
        path = request.paths[0]
        anchors = self._matcher.anchors
        if anchors and self._anchored and anchors.index.groups:
            anchored = anchors.view_of(request, path)
            if anchored is not None:
                return anchored[0], self._anchored
        return self._matcher.view.of(request, path), self._whole

    def _view_of(self, group: Group) -> Json:
        """The group's view, masked again for credentials met after it was loaded."""
        redactor = self._matcher.redactor
        with suppress(*UNPARSABLE):
            if redactor.learned:
                return parse_json(redactor.text(group.canonical.decode()))
        return parse_json(group.canonical)

    def _unfilled(self, found: Iterator[Change], group: Group) -> Iterator[Change]:
        """The changes without those where a live value stands in a placeholder's place."""
        if group.fingerprint not in self._matcher.templates:
            yield from found
            return
        _, template = self._matcher.templates[group.fingerprint]
        for change in found:
            is_path = change.path == ("path",)
            is_value = change.kind == "changed"
            if not (is_value and template.fits(change.old, change.new, {}, is_path=is_path)):
                yield change

    def _representative(self, group: Group, request: Request, playhead: Playhead) -> int:
        """Of equal recordings, the one that would be served."""
        series = self._matcher.chooser.choose(group, request, playhead)
        if series is None:
            return self._least_misfit(group, request)
        position = playhead.next_of(series)
        return playhead.again(series) if position is None else position

    def _least_misfit(self, group: Group, request: Request) -> int:
        def count(position: int) -> int:
            record = self._matcher.records[position]
            headers = misfits(record, request, self._matcher.view)
            return len([*self._host_finding(position, request), *headers])

        return min(group.positions[:_MOST_MISFITS], key=count)

    def _measure(
        self,
        position: int,
        request: Request,
        found: Iterable[Change],
        view: dict[str, Json],
        size: int,
        worst: float,
    ) -> Neighbour | None:
        """The record as a neighbour; None as soon as it proves further off than `worst`."""
        findings = list(self._host_finding(position, request))
        distance = _OTHER_HOST * len(findings)
        for change in chain(self._misfits(position, request), found):
            cause, masks = cause_of(change, view)
            if masks and set(masks) <= set(self._matcher.rules.masks):
                # They are masked already: the ids are the same ones, paired another way.
                cause, masks = "value-changed", []
            distance += weight(change, cause, size)
            if distance > worst:
                return None
            findings.append(ExplainedChange(change, cause, masks))
        return Neighbour(position, distance, findings)

    def _misfits(self, position: int, request: Request) -> Iterator[Change]:
        """The headers that choose another answer, unless `--key` has put them in the view."""
        view = self._matcher.view
        for change in misfits(self._matcher.records[position], request, view):
            if change.path not in view.keys:
                yield change

    def _host_finding(self, position: int, request: Request) -> Iterator[ExplainedChange]:
        recorded = self._matcher.records[position].request
        if not same_host(self._matcher.chooser.host_of(request), recorded):
            old = recorded.host or f"~{recorded.upstream_name}"
            new = request.host or f"~{request.upstream_name}"
            yield ExplainedChange(Change(("host",), "changed", old, new), "route-changed", [])


def _closest(neighbours: list[Neighbour]) -> list[Neighbour]:
    """The neighbours in order, each record once: one that goes by two paths is in two groups."""
    unique: dict[int, Neighbour] = {}
    for neighbour in sorted(neighbours, key=lambda other: (other.distance, other.position)):
        unique.setdefault(neighbour.position, neighbour)
    return list(unique.values())
