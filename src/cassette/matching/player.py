"""Answers requests from tapes, and explains those that the tapes do not answer."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial

from msgspec.structs import replace

from cassette.http.messages import Record, Request, Response
from cassette.http.redirects import through_proxy
from cassette.http.served_encoding import SERVED_AS, as_served
from cassette.log import LogEntry
from cassette.matching.decisions import Answer
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.echo import AddressedReply, echoed, renamed_values
from cassette.matching.explain import Explainer
from cassette.matching.fit import CHOOSING_HEADERS
from cassette.matching.json_rpc import new_ids
from cassette.matching.matcher import Hit, TapeMatcher
from cassette.matching.playhead import Playhead, test_id_of
from cassette.matching.repeated_secrets import REPEATS, with_live_secret

_ROUTE = ("method", "host", "path", "query", *(f"headers.{name}" for name in CHOOSING_HEADERS))
# A record's drifts are explained until there have been this many, as each costs a comparison.
_MOST_DRIFTS = 20
_WAITS = ("retry-after", "retry-after-ms")
# The SDKs read a wait of zero as none given, and then back off by themselves.
_NO_WAIT = (("retry-after", "0"), ("retry-after-ms", "1"))


class TapePlayer:
    """Plays the records of a matcher, `speed` times as fast as recorded, or at once if that is 0.

    `on_hit` is told the position of each record that is played.
    """

    def __init__(
        self,
        matcher: TapeMatcher,
        speed: float = 0,
        on_hit: Callable[[int], None] | None = None,
    ) -> None:
        self.matcher = matcher
        self._speed = speed
        self._on_hit = on_hit
        self._explainer = Explainer(matcher)
        self._drifts: defaultdict[int, set[int]] = defaultdict(set)
        self._warnings: set[str] = set()
        self._echoing = {
            at for at, record in enumerate(matcher.records) if b'"jsonrpc"' in record.request.body
        }
        self._encoded = {
            at for at, record in enumerate(matcher.records) if record.response.header(SERVED_AS)
        }
        self._addressed: dict[int, AddressedReply] = {}
        self._renames = matcher.view.masks is not None

    def match(self, request: Request, test_id: str) -> Answer | None:
        """The answer, which moves this test on. None changes nothing."""
        hit = self.matcher.play(request, test_id)
        if type(hit) is not Hit:
            return None
        if self._on_hit:
            self._on_hit(hit.position)
        response = hit.record.response
        if self._renames or hit.values:
            response = self._with_live_values(hit, test_id)
        elif hit.position in self._echoing:
            response = self._with_live_ids(hit) or self._with_live_values(hit, test_id)
        if REPEATS in hit.record.request.headers:
            response = with_live_secret(response, hit.record.request, request)
        if response.delays_ms or response.status >= 400:
            response = self._paced(response)
        if hit.position in self._encoded:
            response = as_served(response, request)
        response = through_proxy(response, request, hit.record.request)
        answer = Answer(response, "repeat" if hit.repeat else "hit", self.matcher.match_of(hit))
        if hit.loose:
            answer.log = self._drift_warning(hit, request, test_id)
        return answer

    def would_answer(self, request: Request) -> bool:
        playhead = self.matcher.playhead(test_id_of(request))
        return type(self.matcher.decide(request, playhead)) is Hit

    def dialogues_for(self, request: Request, *, repeat: bool) -> list[int]:
        """The positions of the WebSockets that a handshake may open, the likeliest first.

        Only the messages can tell them apart. There are none where a refusal is next.
        """
        matcher = self.matcher
        playhead = matcher.playhead(test_id_of(request))
        in_sequence = matcher.rules.policy == "sequential"
        hit = matcher.decide(request, playhead if in_sequence else Playhead())
        if type(hit) is not Hit:
            return []
        equal = [hit.position] if in_sequence else hit.series.positions
        positions = [at for at in equal if at not in playhead.played]
        if repeat:
            positions += [at for at in reversed(equal) if at in playhead.played]
        opened = [at for at in positions if matcher.records[at].response.status == 101]
        return opened if opened[:1] == positions[:1] else []

    def recorded_request(self, answer: Answer) -> Request:
        """The request of the record that has given an answer."""
        assert answer.match is not None
        return self._requests[answer.match.file, answer.match.index]

    @cached_property
    def _requests(self) -> dict[tuple[str, int], Request]:
        return {(record.file, record.index): record.request for record in self.matcher.records}

    @property
    def has_json_rpc(self) -> bool:
        return bool(self._echoing)

    def explain(self, request: Request, test_id: str, top: int) -> Diagnosis:
        """What `match` would do, and why. A bare body, which has no path, fits every route."""
        explainer = self._explainer
        if not request.path:
            explainer = self._on_every_route
            # Only a route says how to read a body as a conversation.
            if explainer.matcher.anchors and (nearest := explainer.nearest(request)):
                request = replace(request, path=nearest.request.path)
        matcher = explainer.matcher
        decision = matcher.decide(request, matcher.playhead(test_id))
        return explainer.explain(request, decision, test_id, top)

    def explain_later(self, request: Request, test_id: str) -> Callable[[], Diagnosis]:
        """Decide on a request now, and leave the search for its nearest record to the caller."""
        decision = self.matcher.decide(request, self.matcher.playhead(test_id))
        return partial(self._explainer.explain, request, decision, test_id, top=1)

    def rivals(self, request: Request) -> list[int]:
        return self._explainer.rivals(request)

    def unused(self) -> list[Record]:
        return self.matcher.unused()

    @cached_property
    def routes(self) -> set[tuple[str, str]]:
        """The method and path of each recorded call."""
        requests = (record.request for record in self.matcher.records)
        return {(request.method, path) for request in requests for path in request.paths}

    @cached_property
    def _on_every_route(self) -> Explainer:
        rules = self.matcher.rules
        return Explainer(self.matcher.under(replace(rules, ignore=rules.ignore + _ROUTE)))

    def _with_live_ids(self, hit: Hit) -> Response | None:
        if hit.position not in self._addressed:
            self._addressed[hit.position] = AddressedReply(hit.record)
        return self._addressed[hit.position].to(hit.request.body)

    def _with_live_values(self, hit: Hit, test_id: str) -> Response:
        """The record's response, with this run's values for those that the match has forgiven."""
        playhead = self.matcher.playhead(test_id)
        view = self.matcher.view
        recorded = hit.record.request
        for placeholder, value in (hit.values or {}).items():
            playhead.renamed[placeholder] = value
            self._renames = True
        forgiven = {}
        is_unchanged = recorded.body == hit.request.body and recorded.target == hit.request.target
        if playhead.renamed or not is_unchanged:
            forgiven = renamed_values(view.hidden(recorded), view.hidden(hit.request), playhead)
        ids = new_ids(recorded.body, hit.request.body)
        return echoed(hit.record.response, {**playhead.renamed, **forgiven}, ids)

    def _drift_warning(self, hit: Hit, request: Request, test_id: str) -> tuple[LogEntry, ...]:
        """What a loose policy has let through, unless that has been said."""
        seen = self._drifts[hit.position]
        drift = hash((request.method, request.url, request.body))
        if drift in seen or len(seen) >= _MOST_DRIFTS:
            return ()
        seen.add(drift)
        diagnosis = self._explainer.explain(request, replace(hit, repeat=False), test_id)
        if not diagnosis.candidates or diagnosis.hint in self._warnings:
            return ()
        self._warnings.add(diagnosis.hint)
        return (LogEntry("warning", diagnosis.hint),)

    def _paced(self, response: Response) -> Response:
        if self._speed:
            delays = tuple(delay / self._speed for delay in response.delays_ms)
            return replace(response, delays_ms=delays)
        headers = response.headers
        if response.status >= 400 and any(name in _WAITS for name, _ in headers):
            others = [(name, value) for name, value in headers if name not in _WAITS]
            headers = (*others, *_NO_WAIT)
        return replace(response, headers=headers, delays_ms=())
