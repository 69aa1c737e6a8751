"""Puts a request to the tapes and then to the fixtures, and makes one diagnosis of their two."""

from msgspec.structs import replace

from cassette.fixtures.misses import fixture_miss
from cassette.fixtures.player import FixturePlayer
from cassette.http.messages import Request
from cassette.log import LogEntry
from cassette.matching.decisions import Answer, refusal
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.phrases import miss_message
from cassette.matching.player import TapePlayer


class Player:
    """A run's sources. Each offers `match`, `explain` and `unused`.

    Where the user named only fixtures, `taped` is false, and a miss gets aimock's statuses.
    """

    def __init__(self, tapes: TapePlayer, fixtures: FixturePlayer, *, taped: bool = True) -> None:
        self.tapes = tapes
        self.fixtures = fixtures
        self._taped = taped

    @property
    def has_fixtures(self) -> bool:
        """Whether fixtures are asked at all. Without tapes they are, even while there are none."""
        return not (self._taped and self.fixtures.is_empty)

    def match(self, request: Request, test_id: str = "") -> Answer | None:
        """The first answer that a source has. None changes nothing."""
        if self._asks_tapes_first(request, test_id):
            answer = self.tapes.match(request, test_id)
            if answer or self.fixtures.is_empty:
                return answer
        return self.fixtures.match(request, test_id)

    def explain(self, request: Request, test_id: str, top: int) -> Diagnosis:
        """What `match` would do, and why. Each source shows its `top` nearest entries."""
        if not self._asks_tapes_first(request, test_id):
            return self.fixtures.explain(request, test_id, top)
        of_tapes = self.tapes.explain(request, test_id, top)
        if of_tapes.status == "hit" or self.fixtures.is_empty:
            return of_tapes
        of_fixtures = self.fixtures.explain(request, test_id, top)
        if self.fixtures.mcp.serves(request):  # which answers a miss too
            return of_fixtures
        return _merged(of_tapes, of_fixtures)

    def miss(self, request: Request, diagnosis: Diagnosis) -> Answer:
        """The answer to a request that `match` had none for, given what `explain` says of it."""
        if not self._taped:
            return fixture_miss(self.fixtures, request, diagnosis)
        message = miss_message(self.tapes.matcher.masked(request), diagnosis)
        response = refusal(400, "cassette_miss", message)
        return Answer(response, diagnosis.status, log=(LogEntry("miss", message),))

    def _asks_tapes_first(self, request: Request, test_id: str) -> bool:
        """A sequence's steps go first, since a tape may hold what followed them."""
        return self._taped and not self.fixtures.has_step_for(request, test_id)


def _merged(of_tapes: Diagnosis, of_fixtures: Diagnosis) -> Diagnosis:
    """One diagnosis, for a request that the tapes did not answer."""
    if of_fixtures.status == "hit":
        return of_fixtures
    if not of_fixtures.candidates:
        return of_tapes
    if of_fixtures.status == "exhausted":
        of_tapes = replace(of_tapes, status="exhausted", cursor=of_fixtures.cursor)
    return replace(
        of_tapes,
        total=of_tapes.total + of_fixtures.total,
        candidates=of_tapes.candidates + of_fixtures.candidates,
        # The tapes' hint comes last, since it may end in a flag to paste.
        hint=f"{of_fixtures.hint}\n{of_tapes.hint}",
    )
