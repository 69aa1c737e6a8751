"""Puts a fixture's minimal request to the real matcher, and plays its conversation out.

A minimal request holds what the `match` asks for, and nothing that another fixture asks for:
its other texts are empty, and its other names are ones that no fixture uses.
"""

from collections import defaultdict
from math import inf
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from cassette.dialects.model import Conversation, Message, ToolCall
from cassette.fixtures.conditions import Condition
from cassette.fixtures.index import FixtureGroup, FixtureIndex, Selection, Sequence
from cassette.fixtures.model import Criteria, Fixture
from cassette.lint.endings import Ending, KnownEndings

# A script that waits for a far turn may repeat a call until then. No agent is more patient.
MOST_REPEATS = 100
_USED_UP = -1


class Query(Struct, gc=False):
    """A request's content, whatever its turn, with the conditions and the groups that it meets."""

    conversation: Conversation
    context: str | None
    met: frozenset[Condition]
    groups: list[FixtureGroup]
    turn_matters: bool

    def sequences(self) -> list[Sequence]:
        """The sequences that this request could move on."""
        return [sequence for group in self.groups for sequence in group.sequences]

    def turns_like(self, turn: int) -> tuple[float, float]:
        """The first and last of the turns around this one at which it gets the same fixtures."""
        indexes = []
        for group in self.groups:
            indexes += group.turns[:1] + group.turns[-1:]
        for sequence in self.sequences():
            # The steps of a sequence differ only in their `sequenceIndex`.
            index = next(iter(sequence.steps.values())).match.turn_index
            if index is not None:
                indexes.append(index)
        if not indexes:
            return -inf, inf
        if turn < min(indexes):
            return -inf, min(indexes) - 1
        if turn > max(indexes):
            return max(indexes) + 1, inf
        return turn, turn


class Step(Struct, gc=False):
    """What the strict and the relaxed rule serve for a query at one turn.

    In a conversation, `after` is the step whose tool calls this one answers, and `counts` say where
    the query's sequences stand.
    """

    query: Query
    turn: int
    relaxed: Selection | None
    strict: Selection | None
    after: "Step | None" = None
    counts: tuple[int, ...] = ()

    def served(self, strict: bool = False) -> Fixture | None:
        selection = self.strict if strict else self.relaxed
        if selection is None:
            return None
        return selection.fixture

    @property
    def diverges(self) -> bool:
        """Whether the two rules serve different things."""
        if self.relaxed is self.strict:
            return False
        return self.served() is not self.served(strict=True)


class Playthrough(Struct, gc=False):
    """A conversation in which every tool call is answered.

    `last` is the last fixture served, and `cycle` those that repeat. `steps` stops where the rest
    is known: `skipped` counts that rest, and `later_divergence` is its first step that diverges.
    """

    steps: list[Step]
    ending: Literal["reply", "miss", "loop"]
    last: Fixture
    cycle: tuple[Fixture, ...] = ()
    skipped: int = 0
    later_divergence: Step | None = None

    def divergence(self) -> Step | None:
        """The first step at which the two rules serve different things."""
        return next((step for step in self.steps if step.diverges), self.later_divergence)


def needs_tool_result(match: Criteria) -> bool:
    return (
        match.has_tool_result is True
        or match.tool_call_id is not None
        or match.tool_result_contains is not None
    )


def request_kind(fixture: Fixture) -> str:
    """The kind of request that a fixture is for: `chat`, `embedding` or a kind of media."""
    match = fixture.match
    reply = fixture.response.kind
    if match.endpoint is not None:
        return match.endpoint
    if match.input_text is not None:
        return "embedding"
    if reply == "embedding" and match.user_message is None:
        return reply
    if reply == "media":
        return "media"
    return "chat"


class Simulator:
    """Answers made-up requests from the real index, without moving its sequence counters.

    `calls` gives the tool calls that each fixture makes, and `callers` the fixtures that make a
    call with a given id. No fixture asks for `any_model` or `any_call_id`. `endings` has
    those that are known, by whether the rule is strict.
    """

    def __init__(self, fixtures: list[Fixture]) -> None:
        self.index = FixtureIndex(fixtures, max_test_ids=0)
        self.calls = {fixture: fixture.response.calls for fixture in fixtures}
        self.callers: dict[str, list[Fixture]] = {}
        for fixture, calls in self.calls.items():
            for call in calls:
                self.callers.setdefault(call.id, []).append(fixture)
        self.endings: defaultdict[bool, KnownEndings] = defaultdict(KnownEndings)
        self.any_model = self._unused_name("model", "any")
        self.any_call_id = self._unused_name("toolCallId", "call_any")

    def rematch(self, fixture: Fixture, match: Criteria) -> None:
        """Gives a fixture another `match`."""
        self.index.rematch(fixture, match)
        self.endings.clear()

    def query(self, conversation: Conversation, context: str | None) -> Query:
        met = self.index.vocabulary.met_by(conversation, context)
        groups = self.index.matching(met)
        for group in groups:
            if group.turns or group.sequences:
                return Query(conversation, context, frozenset(met), groups, True)
        return Query(conversation, context, frozenset(met), groups, False)

    def step(self, query: Query, turn: int, counts: dict[Sequence, int]) -> Step:
        """What each rule serves at this turn. A sequence that `counts` lacks is used up."""

        def counter(sequence: Sequence) -> int:
            return counts.get(sequence, _USED_UP)

        relaxed = self.index.select_among(query.groups, turn, counter)
        strict = relaxed
        # The strict rule only takes away fixtures off their turn, so any other winner stands.
        if relaxed and query.turn_matters and relaxed.relaxed:
            strict = self.index.select_among(query.groups, turn, counter, strict=True)
        return Step(query, turn, relaxed, strict)

    def _unused_name(self, key: str, name: str) -> str:
        while (key, name) in self.index.groups_asking:
            name += "_"
        return name


class FixtureCase:
    """One fixture, with what the matcher does with its requests. A fixture rule checks this.

    `own_step` is its minimal request at its own turn; media fixtures have none. `playthrough` is
    its conversation under the relaxed rule, if it calls tools and wins with them declared.
    `queries` collects every request made, and `joined` the cases whose endings spared it others.
    Its sequence stands at its step; the others are used up.
    """

    __slots__ = (
        "_counts",
        "first_turn",
        "fixture",
        "joined",
        "own_step",
        "playthrough",
        "queries",
        "simulator",
    )

    def __init__(self, fixture: Fixture, simulator: Simulator) -> None:
        match = fixture.match
        self.fixture = fixture
        self.simulator = simulator
        self.queries: list[Query] = []
        self.joined: list[FixtureCase] = []
        self.own_step: Step | None = None
        self.playthrough: Playthrough | None = None
        self._counts: dict[Sequence, int] = {}
        if match.sequence_index is not None:
            self._counts[simulator.index.sequence_of[fixture]] = match.sequence_index
        # A tool result follows an assistant message.
        with_tool_result = needs_tool_result(match)
        self.first_turn = 1 if with_tool_result else 0
        kind = request_kind(fixture)
        if kind == "embedding":
            inputs = (match.input_text or "",)
            conversation = Conversation(kind, match.model or simulator.any_model, inputs=inputs)
            self.own_step = self.step(self._query(conversation), 0)
        elif kind == "chat":
            turn = max(match.turn_index or 0, self.first_turn)
            self.own_step = self.step(self.minimal_query(with_tool_result), turn)
            if simulator.calls[fixture]:
                self.playthrough = self.play_out(strict=False)

    def minimal_query(self, with_tool_result: bool) -> Query:
        match = self.fixture.match
        messages = []
        system = match.system_message
        if isinstance(system, str):
            messages.append(Message("system", system or " "))
        elif system:
            messages.append(Message("system", "\n".join(system) or " "))
        messages.append(Message("user", match.user_message or ""))
        if with_tool_result:
            call_id = match.tool_call_id
            if call_id is None:
                call_id = self.simulator.any_call_id
            messages.append(Message("tool", match.tool_result_contains or "", call_id))
        model = match.model
        if model is None:
            model = self.simulator.any_model
        tools = () if match.tool_name is None else (match.tool_name,)
        return self._query(Conversation("chat", model, messages, tools, match.response_format))

    def step(self, query: Query, turn: int) -> Step:
        return self.simulator.step(query, turn, self._counts)

    def play_out(self, *, strict: bool, whole: bool = False) -> Playthrough | None:
        """Answers tool calls until the conversation ends. None if another fixture opens it."""
        step = self._opening()
        if step is None or step.served(strict) is not self.fixture:
            return None
        counts = dict.fromkeys(step.query.sequences(), _USED_UP) | self._counts
        step.counts = tuple(counts[sequence] for sequence in step.query.sequences())
        steps = [step]
        # The fixtures served since a sequence or a turn last made a difference.
        # To serve one of them again is to loop.
        settled: set[Fixture] = set()
        # For each fixture, the positions in `steps` at which it was served.
        served_at: dict[Fixture, list[int]] = {}
        endings = self.simulator.endings[strict]
        last = self.fixture
        while True:
            served = step.served(strict)
            if served is None:
                played = Playthrough(steps, "miss", last)
                break
            last = served
            calls = self.simulator.calls[served]
            if not calls:
                played = Playthrough(steps, "reply", last)
                break
            positions = served_at.setdefault(served, [])
            if served in settled or len(positions) >= MOST_REPEATS:
                lap = steps[positions[-1] : -1]
                cycle = [earlier.served(strict) for earlier in lap]
                played = Playthrough(steps, "loop", last, tuple(filter(None, cycle)))
                # Where patience ends depends on the way there.
                if served in settled:
                    endings.note(Ending(self, played), steps[1:], lap[1:])
                return played
            positions.append(len(steps) - 1)

            sequence = self.simulator.index.sequence_of.get(served)
            if sequence:
                counts[sequence] += 1
                settled.clear()
            else:
                settled.add(served)
            step = self._answer(step, calls[-1], counts)
            steps.append(step)
            if step.query.turn_matters and not _is_settled(step, counts):
                settled.clear()
            known = None if whole else endings.find(step, counts)
            if known:
                self.joined.append(known.case)
                endings.note(replace(known, case=self), steps[1:-1], [])
                return known.after(steps)
        endings.note(Ending(self, played), steps[1:], [])
        return played

    def _opening(self) -> Step | None:
        """The minimal request, with the tools that the fixture calls declared."""
        own = self.own_step
        if own is None:
            return None
        declared = own.query.conversation.tools
        called = [call.name for call in self.simulator.calls[self.fixture]]
        added = [name for name in dict.fromkeys(called) if name not in declared]
        conversation = replace(own.query.conversation, tools=(*declared, *added))
        asked_for = self.simulator.index.groups_asking
        if any(("toolName", name) in asked_for for name in added):
            return self.step(self._query(conversation), own.turn)
        # No fixture asks for these tools, so the same ones match.
        return replace(own, query=replace(own.query, conversation=conversation))

    def _answer(self, step: Step, last_call: ToolCall, counts: dict[Sequence, int]) -> Step:
        """The next step: the same request a turn later, with an empty result for the call."""
        conversation = step.query.conversation
        messages = [message for message in conversation.messages if message.role != "tool"]
        messages.append(Message("tool", "", last_call.id or self.simulator.any_call_id))
        query = self._query(replace(conversation, messages=messages))
        # A sequence that the opening did not meet has not been played.
        met_counts = [counts.setdefault(sequence, 0) for sequence in query.sequences()]
        answered = self.simulator.step(query, step.turn + 1, counts)
        answered.after = step
        answered.counts = tuple(met_counts)
        return answered

    def _query(self, conversation: Conversation) -> Query:
        query = self.simulator.query(conversation, self.fixture.match.context)
        self.queries.append(query)
        return query


def _is_settled(step: Step, counts: dict[Sequence, int]) -> bool:
    """Whether this request would get the same fixture at every later turn."""
    for group in step.query.groups:
        if group.turns and group.turns[-1] >= step.turn:
            return False
        for sequence in group.sequences:
            waiting = sequence.steps.get(counts[sequence])
            if waiting and (waiting.match.turn_index or 0) >= step.turn:
                return False
    return True
