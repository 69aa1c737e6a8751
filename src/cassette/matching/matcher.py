"""The loaded tapes: which record answers a request, under one policy."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from cassette.dialects.registry import dialect_for
from cassette.errors import CassetteError
from cassette.http.mcp import SESSION_MARK
from cassette.http.messages import REDACTED, Record, Request
from cassette.matching.after_writes import AfterWrites
from cassette.matching.anchors import Anchors
from cassette.matching.chooser import Chooser
from cassette.matching.diagnosis import Match
from cassette.matching.fit import misfits, same_host
from cassette.matching.index import Group, Index
from cassette.matching.mcp_sessions import McpSessions
from cassette.matching.placeholders import Template, may_have_placeholders, template_of
from cassette.matching.playhead import Playhead, Series
from cassette.matching.policies import Rules, View
from cassette.matching.swaps import Swaps
from cassette.redact import Redactor
from cassette.redact.credentials import credential_of
from cassette.redact.recorded import RecordedTexts
from cassette.values.bounded import BoundedDict
from cassette.values.json import canonical_bytes, parse_json
from cassette.values.paths import format_path

# The oldest test's place is forgotten past this, so that a server's memory stays flat.
_MOST_TEST_IDS = 10_000


class Hit(Struct, gc=False):
    """The record that answers a request, and the series that it is one of.

    `request` is the live one as it matched, perhaps with secrets masked. `loose` marks one that
    may differ from the record, and `drift` counts its turns past the record's. `values` are what
    the record's placeholders stand for.
    """

    record: Record
    position: int
    series: Series
    request: Request
    repeat: bool = False
    loose: bool = False
    drift: int = 0
    values: dict[str, str] | None = None


class Exhausted(Struct, gc=False):
    """Every record that could answer has been played. `position` is the first of them."""

    position: int
    last: int


class Swapped(Struct, gc=False):
    """The record at `position` would answer, but it has the tool results on other calls."""

    position: int


class Elsewhere(Struct, gc=False):
    """The record at `position` would answer, but it is of an MCP session with other calls."""

    position: int


Miss = Literal["miss"]
_Found = Hit | Exhausted | Elsewhere | None
Decision = Hit | Exhausted | Elsewhere | Swapped | Miss


class TapeMatcher:
    """Finds the record that answers a request, and keeps each test's playhead.

    Records are held with their requests masked, so that no report can show a secret. `foreign`
    names the files that other tools wrote.
    """

    def __init__(
        self,
        records: Iterable[Record],
        rules: Rules,
        redactor: Redactor,
        *,
        repeat: bool = True,
        cursor: int = 0,
        foreign: Collection[str] = (),
    ) -> None:
        self.rules = rules
        self.redactor = redactor
        self.view = View(rules)
        self.index = Index(self._canonicals, verify=rules.policy != "fingerprint")
        self.records: Sequence[Record] = self.index.records
        self._recorded_texts = RecordedTexts(self.records)
        self.played: set[int] = set()
        self._repeat = repeat
        self._cursor = cursor
        self._foreign = foreign
        # Requests that name no test share a playhead, which is never forgotten.
        self._shared_playhead = Playhead(cursor)
        self._playheads: BoundedDict[str, Playhead] = BoundedDict(_MOST_TEST_IDS)
        for record in records:
            self._add(record)
        self.chooser = Chooser(self.records, self.view, foreign)
        self.sessions = McpSessions(self.records)
        self._sessions_count = self.view.counts(("headers", SESSION_MARK))
        self.after_writes = AfterWrites(self.records)
        self._swaps = Swaps(self.records, self.view)
        self.anchors: Anchors | None = None
        if rules.policy == "anchored":
            self.anchors = Anchors(self.records, self.view)
        self._check_keys()

    def _check_keys(self) -> None:
        """Refuse a `--key` that cannot tell the recorded requests apart."""
        requests = [record.request for record in self.records]
        if not requests:
            return
        key = self.view.unknown_key(requests)
        if key:
            raise CassetteError(f"--key {format_path(key)}: no recorded request has this path")
        for name in self.view.headers:
            values = (request.headers.get(name, "") for request in requests)
            if REDACTED in map(credential_of, values):
                raise CassetteError(
                    f"--key headers.{name}: its values are masked as secrets, so they cannot "
                    f"count; if they are none, record and replay with --keep {name}"
                )

    def _add(self, record: Record) -> None:
        masked = self.redactor.for_matching(record.request)
        # Another tool's tape may hand out a token, and hold it unmasked in a later call.
        if dialect_for(masked.path) is None:
            self.redactor.learn_from(record.response)
        if masked != record.request:
            record = replace(record, request=masked)
        self.index.append(record)

    def under(self, rules: Rules) -> "TapeMatcher":
        """A matcher of the same records under other rules, with none of them played yet."""
        return TapeMatcher(
            self.records,
            rules,
            self.redactor,
            repeat=self._repeat,
            cursor=self._cursor,
            foreign=self._foreign,
        )

    def trial(self, rules: Rules, positions: Iterable[int]) -> "TapeMatcher":
        """A matcher of some of the records under other rules, which serves each only once."""
        records = [self.records[at] for at in positions]
        return TapeMatcher(records, rules, self.redactor, repeat=False, foreign=self._foreign)

    def masked(self, request: Request) -> Request:
        """A live request as it is shown, and compared with the records that it misses."""
        return self.redactor.as_recorded(request, self._recorded_texts)

    def playhead(self, test_id: str = "") -> Playhead:
        if not test_id:
            return self._shared_playhead
        playhead = self._playheads.get(test_id)
        if playhead is None:
            playhead = Playhead(self._cursor)
            self._playheads[test_id] = playhead
        return playhead

    def rewind(self) -> None:
        self._shared_playhead = Playhead(self._cursor)
        self._playheads.clear()
        self.chooser.forget_claims()
        self.sessions = McpSessions(self.records)

    def unused(self) -> list[Record]:
        return [record for at, record in enumerate(self.records) if self.is_unused(at)]

    def is_unused(self, position: int) -> bool:
        """Whether a record is still waiting to be played. Nobody waits for an abandoned one."""
        return position not in self.played and not self.records[position].response.abandoned

    def play(self, request: Request, test_id: str = "") -> Decision:
        """Decide on a request, and mark the record that answers it as played."""
        playhead = self.playhead(test_id)
        decision = self.decide(request, playhead)
        if type(decision) is Hit:
            self.advance(decision, playhead, test_id)
        return decision

    def advance(self, hit: Hit, playhead: Playhead, test_id: str) -> None:
        """Mark a hit's record as played."""
        playhead.advance(hit.series, hit.position)
        self.played.add(hit.position)
        # Abandoned calls are kept, also by a pruning, as long as their retry is in use.
        passed_over = hit.series.passed_over
        if passed_over and passed_over[0] not in self.played:
            self.played.update(passed_over)
        if hit.request.session:
            self.sessions.follow(hit.request.session, hit.position, (playhead.played, self.played))
        if test_id:
            self.chooser.claim(hit.position, test_id, playhead)

    def decide(self, request: Request, playhead: Playhead) -> Decision:
        """What `play` would do, without moving the playhead."""
        if self.rules.policy == "sequential":
            return self._unless_swapped(self._next_in_sequence(request, playhead))
        if not self.records:
            return "miss"
        # Most requests are found as they are, with no secret to mask and no results to sort.
        decision = self._equal_to(request, playhead, paired=False)
        if decision is None:
            for reading in self._readings(request):
                decision = self._equal_to(reading, playhead, paired=True)
                if decision is not None:
                    break
        if decision is None and self.templates:
            decision = self._filling_a_template(request, playhead)
        if decision is None and self.anchors:
            decision = self._anchored_to(
                self.redactor.for_matching(request), playhead, self.anchors
            )
        if type(decision) is Hit and decision.loose:
            return self._unless_swapped(decision)
        return decision or "miss"

    def are_equal(self, one: int, other: int) -> bool:
        return self._canonicals(self.records[one]) == self._canonicals(self.records[other])

    def match_of(self, hit: Hit) -> Match:
        record = hit.record
        return Match(record.file, record.index, record.line, self.rules.policy, hit.drift != 0)

    @cached_property
    def templates(self) -> dict[int, tuple[Group, Template]]:
        """The groups that have placeholders, by their fingerprints."""
        candidates = []
        for group in self.index.groups:
            record = self.records[group.positions[0]]
            foreign = record.file in self._foreign
            if may_have_placeholders(record.request, foreign=foreign):
                template = template_of(record.request, parse_json(group.canonical), foreign=foreign)
                candidates.append((group, template))
        names = {name for _, template in candidates for name in template.names}
        templates = {}
        for group, template in candidates:
            if template.can_vary(names):
                templates[group.fingerprint] = group, template
        return templates

    @cached_property
    def _sequence(self) -> Series:
        """All the records in order, without the abandoned calls that were tried again."""
        retried = set()
        for group in self.index.groups:
            abandoned = [at for at in group.positions if self.records[at].response.abandoned]
            if len(abandoned) < len(group.positions):
                retried.update(abandoned)
        positions = [at for at in range(len(self.records)) if at not in retried]
        return Series(0, positions, tuple(retried))

    def _canonicals(self, record: Record) -> list[bytes]:
        request = record.request
        return [canonical_bytes(self.view.of(request, path)) for path in request.paths]

    def _readings(self, request: Request) -> Iterator[Request]:
        """The ways in which a tape may hold the request, without those that would compare alike."""
        yield request
        tried = [self._compared_parts(request)]
        for reading in self.redactor.readings(request, self._recorded_texts):
            parts = self._compared_parts(reading)
            if parts not in tried:
                tried.append(parts)
                yield reading

    def _compared_parts(self, request: Request) -> tuple[object, ...]:
        headers = map(request.headers.get, self.view.headers)
        return request.path, request.via, request.query, request.body, *headers

    def _equal_to(self, request: Request, playhead: Playhead, *, paired: bool) -> _Found:
        for path in request.paths:
            group = self.index.find(canonical_bytes(self.view.of(request, path, paired)))
            if group is None:
                continue
            decision = self._choose_in(group, request, playhead)
            if decision is not None:
                return decision
        return None

    def _filling_a_template(self, request: Request, playhead: Playhead) -> _Found:
        """Of the templates that the request fills, the first that has a record left to play."""
        spent: _Found = None
        for reading in self._readings(request):
            views = [self.view.of(reading, path) for path in reading.paths]
            for (group, template), view in product(self.templates.values(), views):
                values = template.values_in(view, playhead.renamed)
                if values is None:
                    continue
                decision = self._choose_in(group, reading, playhead)
                if type(decision) is Hit:
                    decision.values = values
                    if not decision.repeat:
                        return decision
                spent = spent or decision
        return spent

    def _anchored_to(self, request: Request, playhead: Playhead, anchors: Anchors) -> _Found:
        found = anchors.find(request, self.chooser.host_of(request))
        if found is None:
            return None
        group, drift = found
        decision = self._choose_in(group, request, playhead)
        if type(decision) is Hit:
            decision.loose = True
            decision.drift = drift
        return decision

    def _choose_in(self, group: Group, request: Request, playhead: Playhead) -> _Found:
        """The group's next record for the request; None if none of them fits it."""
        series = self.chooser.choose(group, request, playhead)
        if series is None:
            return None
        if request.session and self._sessions_count:
            exact = self.chooser.recording
            own = self.sessions.narrow(request.session, series, playhead.played, exact=exact)
            if own is None:
                return Elsewhere(series.positions[0])
            series = own
        if self.after_writes.waiting:
            due = self.after_writes.narrow(series, playhead.played)
            if due is None and self.chooser.recording:
                return None
            series = due or series
        position = playhead.next_of(series)
        repeat = position is None
        if position is None:
            if not self._repeat:
                return Exhausted(series.positions[0], series.positions[-1])
            position = playhead.again(series)
        hit = Hit(self.records[position], position, series, request, repeat)
        if self.view.is_subset:
            recorded = hit.record.request
            hit.loose = recorded.body != request.body or recorded.query != request.query
        return hit

    def _unless_swapped(self, decision: Decision) -> Decision:
        if type(decision) is Hit and decision.loose and self._swaps.has_results(decision.position):
            masked = self.redactor.for_matching(decision.request)
            if self._swaps.are_in(masked, decision.position):
                return Swapped(decision.position)
        return decision

    def _next_in_sequence(self, request: Request, playhead: Playhead) -> Decision:
        if not self.records:
            return "miss"
        position = playhead.next_of(self._sequence)
        if position is None:
            return Exhausted(0, len(self.records) - 1)
        record = self.records[position]
        masked = self.redactor.for_matching(request)
        same = (
            canonical_bytes(self.view.of(masked, request.paths[0])) in self._canonicals(record)
            and same_host(self.chooser.host_of(request), record.request)
            and not any(misfits(record, masked, self.view))
        )
        return Hit(record, position, self._sequence, masked, loose=not same)
