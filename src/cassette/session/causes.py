"""Why a session's calls missed or were recorded, gathered as they come."""

from collections.abc import Callable

from cassette.http.messages import Record, Request
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.grouping import NO_TAPE, AlikeCalls, CauseTally
from cassette.matching.player import TapePlayer
from cassette.matching.playhead import test_id_of
from cassette.matching.recording_plan import RecordingPlan
from cassette.redact import Redactor

# To explain a call takes milliseconds on a long tape, and its request is kept until the run ends.
_MOST_EXPLAINED = 100
_NOT_EXPLAINED = f"no cause was sought, as only a tape's first {_MOST_EXPLAINED} new calls get one"


class SessionCauses:
    """Puts each cause down to its test: the session's own, or else the one that a request names."""

    def __init__(self, redactor: Redactor) -> None:
        self.test = ""
        self._redactor = redactor
        self._tally = CauseTally()
        # New calls are explained when the run ends, so that no client waits for it.
        self._to_explain: list[tuple[Callable[[], Diagnosis], list[Record], str]] = []

    def join(self, run: "SessionCauses", test: str) -> None:
        """Count as one test of a larger run."""
        self.test = test
        self._tally = run._tally

    def add(self, request: Request, diagnosis: Diagnosis, *, acceptable: bool) -> bool:
        """Count a miss, and say whether its diagnosis tells anything that no earlier one has."""
        return self._tally.add(diagnosis, self._test_of(request), acceptable=acceptable)

    def add_plain(self, request: Request, why: str) -> None:
        self._tally.add_plain(why, self._test_of(request))

    def add_recorded(self, request: Request, plan: RecordingPlan, tapes: TapePlayer) -> None:
        why = plan.why_again(request)
        if why:
            self.add_plain(request, why)
        elif not tapes.matcher.records:
            self.add_plain(request, NO_TAPE.place)
        elif len(self._to_explain) < _MOST_EXPLAINED:
            explain = tapes.explain_later(request, test_id_of(request))
            self._to_explain.append((explain, plan.fresh, self._test_of(request)))
        else:
            self.add_plain(request, _NOT_EXPLAINED)

    def finish(self) -> list[AlikeCalls]:
        for explain, earlier, test in self._to_explain:
            self._tally.add_recorded(explain(), earlier, test)
        self._to_explain.clear()
        return self._tally.entries

    def _test_of(self, request: Request) -> str:
        test = self.test or test_id_of(request)
        return test and self._redactor.test_id(test)
