"""What came of a session, as values. Each entry point words them itself."""

from collections import Counter

from msgspec import Struct, field

from cassette.dialects.model import Reply
from cassette.dialects.registry import read_reply
from cassette.fixtures.mcp import FakePlace
from cassette.fixtures.model import Fixture
from cassette.http.messages import Record
from cassette.matching.decisions import Claim, Outcome
from cassette.matching.grouping import AlikeCalls


class TapeChange(Struct):
    """What a recording did to its tape.

    `held_back` says why the old calls were neither replaced nor pruned, and `set_aside_in` names
    the file that then has the new ones. `backup` names a copy of the tape as it was. `calls` are
    the new ones, and `varying` has a place for each mask that they may need.
    """

    file: str
    recorded: int
    pruned: int = 0
    held_back: str = ""
    set_aside_in: str = ""
    backup: str = ""
    write_failed: bool = False
    calls: list[Record] = []
    varying: dict[str, str] = {}


class Spending(Struct, frozen=True):
    """The tokens of some calls, and the cost of those among them that are not `unpriced`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    unpriced: int = 0


def spending_on(calls: list[Record]) -> Spending:
    """What was paid for. Some providers count the cache and the thinking apart; these are in."""
    from cassette.views.listing import ModelTotal, list_call
    from cassette.views.prices import billed_tokens

    total = ModelTotal("")
    for record in calls:
        entry = list_call(record, priced=True)
        reply = read_reply(record.request, record.response)
        billed = billed_tokens(reply, record.response) if isinstance(reply, Reply) else None
        if billed:
            entry.input_tokens = billed.input
            entry.output_tokens = billed.output
        total.add(entry)
    return Spending(total.input_tokens, total.output_tokens, total.cost_usd, total.unpriced)


class Summary(Struct, kw_only=True):
    """One session's result.

    `failed` counts the calls that got no answer from a source or an upstream, and were no miss:
    they were refused, or could not be recorded. `seed` repeats a run that was left to chance.
    `causes` says why calls missed or were recorded. After `accept`, `accepted` says what had
    changed, and `claims` which records were used. `sent_again` counts, by title, the replayed MCP
    calls that a live server had to get as well.
    """

    outcomes: Counter[Outcome]
    failed: int
    unused_records: list[Record]
    unused_fixtures: list[Fixture]
    unused_fakes: list[FakePlace] = []
    seed: int | None = None
    tape: TapeChange | None = None
    causes: list[AlikeCalls] = []
    accepted: list[AlikeCalls] = []
    claims: list[Claim] = []
    sent_again: Counter[str] = field(default_factory=Counter)

    @property
    def misses(self) -> int:
        return self.outcomes["miss"] + self.outcomes["exhausted"]

    @property
    def unused(self) -> int:
        return len(self.unused_records) + len(self.unused_fixtures) + len(self.unused_fakes)
