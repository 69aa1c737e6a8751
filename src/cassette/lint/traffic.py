"""`lint --requests`: plays real requests through the server's own player, under each turn rule."""

from msgspec import Struct

from cassette.fixtures.index import Selection
from cassette.fixtures.model import Fixture, ReplySettings
from cassette.fixtures.player import FixtureOptions, FixturePlayer
from cassette.fixtures.requests import FixtureRequest
from cassette.fixtures.seeded_random import SeededRandom
from cassette.http.messages import Request
from cassette.lint.comparison import TurnRuleComparison, other_turns
from cassette.matching.playhead import test_id_of
from cassette.redact import Redactor


class Traffic(Struct, frozen=True):
    """Requests in the order in which they were sent, and how a server is to read them."""

    requests: list[Request]
    redactor: Redactor
    full_reading: bool

    def play(self, fixtures: list[Fixture]) -> tuple[TurnRuleComparison, list[Selection]]:
        """Returns the table, and what the relaxed rule served."""
        strict = self._player(fixtures, strict_turns=True)
        relaxed = self._player(fixtures, strict_turns=False)
        comparison = TurnRuleComparison("requests")
        served = []
        for request in self.requests:
            test_id = test_id_of(request)
            _, strict_choice = strict.preview(request, test_id)
            asked, relaxed_choice = relaxed.preview(request, test_id)
            assert isinstance(asked, FixtureRequest)
            comparison.own_turn.add(strict_choice, relaxed_choice)
            if relaxed_choice:
                served.append(relaxed_choice)

            conversation = asked.conversation
            first_turn = 1 if conversation.tool_results else 0
            for turn in other_turns(conversation.kind, conversation.turn, first_turn):
                comparison.off_turn.add(
                    _at_turn(strict, asked, turn), _at_turn(relaxed, asked, turn)
                )

            # Only the request as it was sent moves a sequence or a conversation on.
            strict.match(request, test_id)
            relaxed.match(request, test_id)
        return comparison, served

    def _player(self, fixtures: list[Fixture], *, strict_turns: bool) -> FixturePlayer:
        options = FixtureOptions(
            settings=ReplySettings(),
            strict_turns=strict_turns,
            full_reading=self.full_reading,
            max_test_ids=0,
        )
        return FixturePlayer(fixtures, options, SeededRandom(0), self.redactor)


def _at_turn(player: FixturePlayer, asked: FixtureRequest, turn: int) -> Selection | None:
    """What the player would serve if the request came at another turn."""
    index = player.index
    groups = index.matching(index.vocabulary.met_by(asked.conversation, asked.context))
    counter = index.counter(asked.test_id)
    return index.select_among(groups, turn, counter, strict=player.options.strict_turns)
