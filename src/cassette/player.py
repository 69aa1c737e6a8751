"""Mode and sources -> what to do with a request. The server acts on the decision."""

from collections import Counter

import msgspec

from cassette.core.decisions import Answer, Forward, Outcome
from cassette.core.phrases import miss_message
from cassette.core.redirects import through_proxy
from cassette.core.refusals import refusal
from cassette.core.tape import Request, Response
from cassette.playback.deck import Deck, Hit
from cassette.playback.explain import Explainer
from cassette.playback.take import Take

_WAITS = ("retry-after", "retry-after-ms")
# The SDKs read a wait of zero as none given, and then back off by themselves.
_NO_WAIT = (("retry-after", "0"), ("retry-after-ms", "1"))


class Player:
    """A `speed` of 0 serves at once. During a `take`, what the deck lacks goes upstream."""

    def __init__(self, deck: Deck, *, speed: float = 0, take: Take | None = None) -> None:
        self.deck = deck
        self.tally: Counter[Outcome] = Counter()
        self._explainer = Explainer(deck)
        self._speed = speed
        self._take = take
        self._warned: set[tuple[int, int]] = set()

    def answer(self, request: Request) -> Answer | Forward:
        test_id = request.headers.get("x-test-id", "")
        decision = self.deck.play(request, test_id)
        if type(decision) is Hit:
            outcome: Outcome = "repeat" if decision.repeat else "hit"
            self.tally[outcome] += 1
            if self._take:
                self._take.replayed(decision.position)
            record = decision.record
            response = through_proxy(self._paced(record.response), request, record.request)
            answer = Answer(response, outcome, self.deck.match_of(decision))
            if (
                decision.loose
                and (drift := (decision.position, decision.drift)) not in self._warned
            ):
                self._warned.add(drift)
                answer.note = f"warning: {self._explainer.explain(request, decision, test_id).hint}"
            return answer
        if self._take:
            return Forward(request)
        diagnosis = self._explainer.explain(request, decision, test_id, top=1)
        self.tally[diagnosis.status] += 1
        message = miss_message(self.deck.redactor.for_matching(request), diagnosis)
        return Answer(refusal(400, "cassette_miss", message), diagnosis.status, note=message)

    def _paced(self, response: Response) -> Response:
        if self._speed:
            delays = tuple(delay / self._speed for delay in response.delays_ms)
            return msgspec.structs.replace(response, delays_ms=delays)
        headers = response.headers
        if response.status >= 400 and any(name in _WAITS for name, _ in headers):
            headers = (*(pair for pair in headers if pair[0] not in _WAITS), *_NO_WAIT)
        return Response(response.status, headers, response.chunks, (), response.cut_off)
