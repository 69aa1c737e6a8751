import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from cassette.dialects.model import Message
from cassette.lint.simulation import FixtureCase, Simulator
from support.fixture_sets import calls, generate, load, says
from support.linting import flagged, lint
from support.naive_fixtures import matches

HI = {"userMessage": "hi"}
PASSED_TURN = [says(**HI, toolCallId="call_1"), calls(**HI, turnIndex=0)]
VECTOR = {"embedding": [0.5]}


def answering(response, **match):
    return {"match": match, "response": response}


def with_arguments(arguments):
    return answering({"toolCalls": [{"name": "f", "arguments": arguments}]})


CASES = {
    "unreachable": [
        ([says(**HI), says(userMessage="hi there")], [1]),
        ([says(userMessage="hi there"), says(**HI)], []),
        ([says(**HI, context="a"), says(**HI, context="b")], []),
        ([says(**HI), says(**HI, context="b")], [1]),
        ([says(**HI, hasToolResult=False), says(**HI)], []),
        ([says(**HI), says(**HI, turnIndex=0)], []),
        ([says(**HI, turnIndex=1), says(**HI)], []),
        ([says(**HI, sequenceIndex=0), says(**HI)], []),
        ([says(model="gpt-4"), says(model="gpt-4-0613"), says(model="gpt-4o")], [1]),
        ([says(model="any"), says(**HI)], []),
        ([says(), answering(VECTOR, inputText="x")], [1]),
        ([says(toolCallId="c", hasToolResult=False), says(**HI, inputText="x")], [0, 1]),
        ([says(), answering({"image": {}}, endpoint="image")], []),
        (PASSED_TURN, [0]),
    ],
    "tool-loop": [
        (PASSED_TURN, [1]),
        ([calls(**HI)], [0]),
        ([calls(**HI, hasToolResult=False)], []),
        ([says(toolCallId="call_1"), calls(**HI)], []),
        ([calls(**HI, turnIndex=0), says(**HI, turnIndex=7)], []),
        ([calls(**HI, turnIndex=0), says(**HI, turnIndex=10**9)], [0]),
        ([calls(**HI, sequenceIndex=0), calls(**HI, sequenceIndex=1), says(**HI)], []),
        ([says(toolCallId="call_1", sequenceIndex=0), calls(**HI)], []),
        ([says(**HI, toolName="lookup"), calls(**HI)], []),
        ([calls("b", toolCallId="a"), calls("a", toolCallId="b")], [0, 1]),
        ([calls(f"c{n + 1}", toolCallId=f"c{n}") for n in range(120)], []),
    ],
    "turn-divergence": [
        (PASSED_TURN, [0]),
        ([calls(**HI, turnIndex=0)], [0]),
        ([calls(**HI, turnIndex=0), says(**HI, turnIndex=1)], []),
        ([says(**HI, turnIndex=0)], []),
    ],
    "orphan-tool-call-id": [
        ([says(toolCallId="call_1")], [0]),
        ([says(toolCallId="call_1", context="a"), calls(context="b")], [0]),
        ([says(toolCallId="call_1", context="a"), calls()], []),
        ([says(toolCallId="call_1"), calls(context="b")], []),
        (
            [
                says(toolCallId="c"),
                answering({"blocks": [{"type": "toolCall", "name": "f", "id": "c"}]}),
            ],
            [],
        ),
    ],
    "unanswered-tool-call": [([calls(hasToolResult=False)], [0]), (PASSED_TURN, [])],
    "off-turn": [([says(**HI, turnIndex=0), says(**HI, turnIndex=1)], [1])],
    "impossible-turn": [
        ([says(hasToolResult=True, turnIndex=0), says(toolCallId="c", turnIndex=1)], [0]),
        ([answering(VECTOR, inputText="x", turnIndex=1)], [0]),
    ],
    "turn-gap": [
        ([says(**HI, turnIndex=0), says(**HI, turnIndex=2), says()], [1]),
        ([says(**HI, turnIndex=n) for n in (2, 3, 4)], []),
        ([calls(**HI, turnIndex=0), calls("b", toolCallId="call_1"), says(**HI, turnIndex=2)], []),
    ],
    "duplicate-turn": [
        ([says(**HI, turnIndex=1), says(**HI, turnIndex=1), says(turnIndex=1)], [1]),
        ([says(**HI), says(**HI)], []),
    ],
    "sequence-gap": [
        ([says(sequenceIndex=n) for n in (0, 2, 3)], [1]),
        ([says(**HI, sequenceIndex=0), says(**HI, model="m", sequenceIndex=1)], [1]),
    ],
    "duplicate-sequence": [([says(sequenceIndex=n) for n in (0, 1, 1)], [2])],
    "unknown-key": [
        ([says(turnindex=0), says(_turnindex=0), says(colour=1, turnIndex="x")], [0, 2]),
        ([says() | {"chunksize": 1}, says() | {"turnIndex": 1}, says() | {"owner": "x"}], [0, 1]),
        ([says() | {"chaos": {"droprate": 1}}, answering({"content": "x", "latency": 1})], [0, 1]),
        ([answering({"toolCalls": [{"name": "f", "args": {}}]})], [0]),
        ([says() | {"_lint_ignore": ["unreachabel"]}], [0]),
        ([answering({"blocks": [{"type": "toolCall", "name": "f", "args": {"a": 1}}]})], [0]),
        ([answering({"blocks": [{"type": "text", "text": "hi"}]})], []),
    ],
    "mistyped-key": [([says(turnIndex="1"), says(endpoint="chats"), says(endpoint="fal")], [0, 1])],
    "invalid-response": [
        ([answering({"image": {"b64Json": "AAAA"}}, endpoint="chat")], []),
        ([answering({"transcription": {"text": "hi"}}, endpoint="chat")], [0]),
        ([answering({"audio": text}) for text in ("hi.mp3", "AAAAA", "AA==AA==")], [0, 1, 2]),
        ([answering({"audio": text}) for text in ("AAAA", "AA", "AA==\n", "-_8=", "AA\nAA")], []),
        (
            [
                answering({"audio": {"b64Json": "data:audio/wav;base64,AAAA"}}),
                answering({"images": [{"url": "https://a.test/b.png"}, {"b64Json": "iVBOR..."}]}),
                answering({"video": {"b64": "<video>"}}),
                answering({"image": {"url": "https://a.test/b.png"}}),
                answering({"video": {"url": "https://a.test/b.mp4"}}),
            ],
            [0, 1, 2],
        ),
        ([{"match": {}}, says(""), answering({"toolCalls": []}), says()], [0, 1, 2]),
        ([says(inputText="x"), answering(VECTOR, **HI), answering(VECTOR)], [0, 1]),
        (
            [answering({"error": {"message": ""}}), answering({"embedding": []}), calls(name="")],
            [0, 1, 2],
        ),
    ],
    "invalid-tool-arguments": [(list(map(with_arguments, ['{"a":', "[1]", "{}", {}])), [0, 1])],
    "recorded-proxy-error": [
        ([answering({"error": {"message": "x", "type": t}}) for t in ("proxy_error", "other")], [0])
    ],
}


@pytest.mark.parametrize(
    ("rule", "entries", "wanted"),
    [pytest.param(r, *case, id=f"{r}-{n}") for r in CASES for n, case in enumerate(CASES[r])],
)
def test_a_rule_flags_just_the_faulty_fixtures(rule, entries, wanted):
    assert sorted(flagged(entries, rule)) == wanted


def test_a_sound_set_has_no_findings():
    assert lint(generate(500, seed=1)) == []


def test_messages_name_the_fixtures_the_turn_and_the_rule_to_blame():
    messages = {finding.rule: finding.message for finding in lint(PASSED_TURN)}
    assert messages.keys() == {"unreachable", "turn-divergence", "tool-loop"}
    assert "set.json:3 wins" in messages["unreachable"]
    assert "only the relaxed rule is to blame" in messages["unreachable"]
    assert messages["turn-divergence"].startswith(
        "at turn 1 the strict rule serves set.json:2, and the relaxed rule serves set.json:3, "
        "1 turn late"
    )
    assert "under the strict rule it ends at set.json:2" in messages["tool-loop"]


def test_a_loop_shows_its_cycle_and_not_the_way_into_it():
    entries = [
        calls("b", "ping", toolCallId="a"),
        calls("a", "pong", toolCallId="b"),
        calls("a", **HI),
    ]
    finding = lint(entries, "tool-loop")[-1]
    assert "set.json:2 calls ping → set.json:3 calls pong → again" in finding.message
    assert [fixture.index for fixture in finding.related] == [0, 1]


@pytest.mark.parametrize(
    ("names", "left"),
    [
        (["unreachable"], {"turn-divergence"}),
        ("turn-divergence", {"unreachable"}),
        ("all", set()),
    ],
)
def test_a_fixture_can_opt_out(names, left):
    findings = lint([PASSED_TURN[0] | {"_lint_ignore": names}, PASSED_TURN[1]])
    assert {finding.rule for finding in findings if finding.subject.index == 0} == left


_scripts = st.lists(
    st.tuples(
        matches(("userMessage", "toolCallId", "hasToolResult", "context")),
        st.sampled_from([None, "c1", "c2"]),
    ),
    max_size=6,
).map(lambda pairs: [calls(call, **match) if call else says(**match) for match, call in pairs])


@settings(max_examples=200)
@given(_scripts)
def test_unreachable_agrees_with_trying_every_turn(entries):
    simulator, wanted = Simulator(load(entries)), {}
    for fixture in simulator.index.fixtures:
        case = FixtureCase(fixture, simulator)
        results = {bool(case.first_turn), fixture.match.has_tool_result is not False}
        steps = [case.step(case.minimal_query(r), turn) for r in results for turn in range(r, 7)]
        if not any(step.served() is fixture for step in steps):
            wanted[fixture.index] = any(step.served(strict=True) is fixture for step in steps)
    found = lint(entries, "unreachable")
    assert {f.subject.index: "only the relaxed" in f.message for f in found} == wanted


@settings(max_examples=200)
@given(_scripts)
def test_a_conversation_is_a_loop_only_if_it_is_still_going_much_later(entries):
    simulator = Simulator(load(entries))
    for fixture in simulator.index.fixtures:
        play = FixtureCase(fixture, simulator).playthrough
        if play is None or simulator.index.sequence_of:
            continue
        step = play.steps[0]
        asking, turn = step.query.conversation, step.turn
        for _ in range(20):
            groups = simulator.query(asking, fixture.match.context).groups
            selection = simulator.index.select_among(groups, turn, lambda _: 0)
            if not (made := selection and selection.fixture.response.calls):
                break
            asking = replace(asking, messages=[asking.messages[0], Message("tool", "", made[0].id)])
            turn += 1
        assert (play.ending == "loop") == bool(made)
