"""A fixture can never be served.

It loses its minimal request at every turn, with and without a tool result where its `match`
allows both. Other sequences count as used up. Load order decides and specificity plays no
part, so here the second fixture is dead:

    {"match": {"userMessage": "order"}, "response": {"content": "Which order?"}},
    {"match": {"userMessage": "cancel my order"}, "response": {"content": "Cancelled."}}

The finding names the winner and why it wins, and says when the strict rule would serve the
fixture. Move the narrower fixture first, narrow the winner, or delete the dead one. Where the
winner takes a tool result that it never asked for, `--fix` gives it `"hasToolResult": false`.
"""

from collections.abc import Iterator
from functools import partial

from cassette.fixtures.index import Selection
from cassette.fixtures.model import Fixture
from cassette.fixtures.verdicts import where, why_it_won
from cassette.lint.finding import Finding
from cassette.lint.remedies import keep_from_tool_results
from cassette.lint.trial import Step, Trial
from cassette.lint.witness import witness_of

SEVERITY = "warning"


def check(trial: Trial) -> Iterator[Finding]:
    fixture, own = trial.fixture, trial.own
    if own is None or own.served() is fixture:
        return
    witness = partial(witness_of, own, trial.bench)
    if own.relaxed is None or trial.bench.index.group_of[fixture] not in own.ask.groups:
        message = "no request can meet all of its match keys at once"
        yield Finding(fixture, "Match keys that contradict each other", message, witness=witness)
        return
    strict_serves_it = False
    for step in _chances(trial, own):
        if step.served() is fixture:
            return
        strict_serves_it |= step.served(strict=True) is fixture
    winner = own.relaxed.fixture
    cause, why = _why(fixture, own.relaxed, trial)
    message = f"never served: {where(winner)} wins, as {why}"
    if strict_serves_it:
        cause = "Hidden only under the relaxed rule, by a fixture whose turn has passed"
        message += "; only the relaxed rule is to blame"
    remedies = keep_from_tool_results(winner, own)
    yield Finding(fixture, cause, message, (winner,), witness=witness, remedies=remedies)


def _chances(trial: Trial, own: Step) -> Iterator[Step]:
    """The only steps at which the fixture could win, if it wins at any."""
    yield own
    fixture, index = trial.fixture, trial.bench.index
    match, asks = fixture.match, [(own.ask, trial.first_turn)]
    twin = index.group_of[fixture].first_at.get(match.turn_index, fixture)
    if own.ask.conversation.kind != "chat" or index.position[twin] < index.position[fixture]:
        return
    if not trial.first_turn and match.has_tool_result is None:
        asks.append((trial.minimal(with_tool_result=True), 1))
    for ask, first_turn in asks:
        if match.turn_index is not None:
            # Once its turn has passed, it outranks the fallbacks before it.
            turns = {match.turn_index, match.turn_index + 1}
        else:
            # For a fallback, things change only at and just after the turns of its rivals.
            turns = {turn for group in ask.groups for turn in group.turns}
            turns |= {first_turn, *(turn + 1 for turn in turns)}
        for turn in sorted(turns):
            if turn >= first_turn and (ask is not own.ask or turn != own.turn):
                yield trial.step(ask, turn)


def _why(fixture: Fixture, selection: Selection, trial: Trial) -> tuple[str, str]:
    winner, group_of = selection.fixture, trial.bench.index.group_of
    if selection.relaxed and winner.match.turn_index != fixture.match.turn_index:
        return "Hidden by a fixture whose turn has passed", why_it_won(selection)
    if group_of[winner] is group_of[fixture]:
        why = "it is loaded first and asks for the same content"
        return "Hidden by an earlier fixture that asks for the same", why
    mine, theirs = fixture.match.as_written(), winner.match.as_written()
    if shorter := [key for key, value in theirs.items() if mine.get(key, value) != value]:
        why = f"it is loaded first and its {shorter[0]} is part of this one's"
        return "Hidden by an earlier fixture with a shorter text", why
    lacking = [key for key in mine if key not in theirs]
    why = f"it is loaded first and does not ask for {' or '.join(lacking) or 'more'}"
    return "Hidden by an earlier fixture that asks for less", why
