"""Which recording a changed request is served from, and when it is none."""

import json

import pytest

from cassette.http.messages import WEBSOCKET, Message, Record, Response
from cassette.matching.accepting import AcceptingMatcher
from cassette.matching.accepting_trial import would_accept_messages
from cassette.matching.policies import Rules
from cassette.redact import Redactor
from support.chat import ANTHROPIC, GEMINI, OPENAI, RESPONSES, assistant, text, user
from support.tapes import JSON, records, request, served

SHORT = "You are a guide. Keep it short."
PLAYFUL = "You are a guide. Keep it playful."
WEATHER = "What is the weather like in Paris today?"
TEMPLATE = "Read the review below with care, and then tell us briefly what its author thinks of {}."
TEMPLATE += " Leave out all that is beside the point."


def chat(*turns, system=SHORT, **fields):
    messages = [user(turn) if isinstance(turn, str) else turn for turn in turns or [WEATHER]]
    return {"model": "m", "messages": [{"role": "system", "content": system}, *messages], **fields}


def tool(name):
    return {"type": "function", "function": {"name": name}}


def after_tool(result):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    answer = {"role": "tool", "tool_call_id": "c1", "content": result}
    return chat(WEATHER, {"role": "assistant", "tool_calls": [call]}, answer)


def picture(url):
    return chat(user([text("What is this?"), {"type": "image_url", "image_url": {"url": url}}]))


def deck(*requests, **rules):
    return AcceptingMatcher(records(*requests), Rules(**rules), Redactor())


def replying(body, message):
    reply = {"choices": [{"message": {"role": "assistant", **message}}]}
    record = Record(request(body), Response(200, JSON, (json.dumps(reply).encode(),)))
    return AcceptingMatcher([record], Rules(), Redactor())


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        (chat(), chat(system=PLAYFUL)),
        (chat(), chat(model="other", temperature=0)),
        (chat(tools=[tool("a"), tool("b")]), chat(tools=[tool("b"), tool("a"), tool("c")])),
        (chat(), chat(user([{**text(WEATHER), "cache_control": {"type": "ephemeral"}}]))),
        (chat(), chat("what is the weather like in Paris today, please")),
        (chat(), chat("What is teh weather like in Paris today?")),
        ({"model": "m", "messages": [user(WEATHER)]}, chat()),
        (chat(TEMPLATE.format("tea")), chat(TEMPLATE.format("tea").replace("briefly", "fully"))),
        (request({"system": SHORT, "messages": [user("Hi")]}, ANTHROPIC),
         request({"system": [text(PLAYFUL)], "messages": [user("Hi")]}, ANTHROPIC)),
        (request({"contents": [{"parts": [{"text": "Hi"}]}]}, GEMINI),
         request({"contents": [{"parts": [{"text": "Hi"}]}]}, GEMINI.replace("/m:", "/n:"))),
        (request(chat(), f"{OPENAI}?api-version=1"), request(chat(), f"{OPENAI}?api-version=2")),
        (request({"jsonrpc": "2.0", "method": "initialize", "params": {"clientInfo": 1}}, "/mcp"),
         request({"jsonrpc": "2.0", "method": "initialize", "params": {"clientInfo": 2}}, "/mcp")),
    ],
)  # fmt: skip
def test_another_way_to_ask_is_accepted(recorded, live):
    assert served(deck(chat("Tell me a joke."), recorded), live) == 1


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        (chat(), chat(WEATHER.replace("Paris", "Rome"))),
        (chat(), chat(WEATHER.replace("Paris", "Paris Texas"))),
        (chat(), chat(WEATHER.replace("today", "tomorrow"))),
        (chat(), chat(WEATHER.replace("is", "is not", 1))),
        (chat("Work out what 2 + 2 is"), chat("Work out what 2 - 2 is")),
        (chat("Work out what 5 is"), chat("Work out what -5 is")),
        (chat("What is 6 \N{MULTIPLICATION SIGN} 3?"), chat("What is 6 ÷ 3?")),
        (chat("Convert $100 to yen"), chat("Convert €100 to yen")),
        (chat("What is (2+3)*4?"), chat("What is 2+3*4?")),
        (chat("Name the mood of 😀"), chat("Name the mood of 😡")),
        (chat("Name cities in Italy"), chat("Name three cities in Italy")),
        (chat("Explain __init__"), chat("Explain __del__")),
        (chat("दिन"), chat("दान")),
        (chat("Is the dog bigger than the cat?"), chat("Is the cat bigger than the dog?")),
        (chat(), chat(system="Judge whether this text breaks any of our house rules")),
        (chat(), chat(WEATHER, assistant("Sunny."), "And then?")),
        (chat(WEATHER, assistant("Sunny."), "Why?"), chat(WEATHER, assistant("Wet."), "Why?")),
        (chat(), chat(stream=True)),
        (chat(), chat(response_format={"type": "json_object"})),
        (after_tool("sunny"), after_tool("rain")),
        (picture("https://a.test/cat.png"), picture("https://a.test/dog.png")),
        (request(chat(), f"https://a.test{OPENAI}"),
         request(chat(system=PLAYFUL), f"https://b.test{OPENAI}")),
        *((request({**body, field: old}, path), request({**body, field: new}, path))
          for path, body, field, old, new in [
            ("/v1beta/interactions", {"input": "Why?"}, "previous_interaction_id", "a", "b"),
            ("/api/generate", {"prompt": "Why?"}, "context", [1, 2], [3, 4]),
            (GEMINI, {"contents": [{"parts": [{"text": "Why?"}]}]}, "cached_content", "a", "b"),
            (RESPONSES, {}, "prompt", {"variables": {"type": "a"}}, {"variables": {"type": "b"}}),
        ]),
        (request({"q": "paris"}, "/search"), request({"q": "paris", "page": 2}, "/search")),
    ],
)  # fmt: skip
def test_another_question_is_a_miss(recorded, live):
    matcher = deck(recorded)
    assert served(matcher, live) is None
    assert matcher.claims() == []


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        ("What is .5 times 2?", "What is 5 times 2?"),
        ("What is 1.500 times 2?", "What is 1,500 times 2?"),
        ("Sum up 1, 500", "Sum up 1 500"),
        ("Tell me about C", "Tell me about C#"),
        ("What is 5?", "What is 5!?"),
        ("Work out n", "Work out n!"),
        ("What is a - b?", "What is a b?"),
        ("What is a & b?", "What is a && b?"),
        ("Is 5' long?", 'Is 5" long?'),
        ("Explain cd ..", "Explain cd ."),
        ("Explain ls -a", "Explain ls -A"),
        ("Is 5 mW much?", "Is 5 MW much?"),
        ("Tell me about us", "Tell me about US"),
        ("How far is 5 miles?", "How far is 5 nautical miles?"),
        ("Is this plant safe?", "Is this plant rarely safe?"),
        ("Will it rain in Rome?", "Will it rain in Rome tomorrow?"),
        ("Run this:\nif a:\n  b\n  c", "Run this:\nif a:\n  b\nc"),
        (TEMPLATE.format("5 miles"), TEMPLATE.format("5 yards")),
        (TEMPLATE.format("safe cars"), TEMPLATE.format("unsafe cars")),
        (TEMPLATE.format("ascending prices"), TEMPLATE.format("descending prices")),
        (TEMPLATE.format("cars to include"), TEMPLATE.format("cars to exclude")),
        (TEMPLATE.format("cars to buy"), TEMPLATE.format("cars to sell")),
        (TEMPLATE.format("oldest cars"), TEMPLATE.format("newest cars")),
        (TEMPLATE.format("either car"), TEMPLATE.format("neither car")),
        (TEMPLATE.format("tea. Alice wrote it"), TEMPLATE.format("tea. Bob wrote it")),
        (TEMPLATE.format("these:\n- Oslo\n- Rome"), TEMPLATE.format("these:\n- Bern\n- Rome")),
        (TEMPLATE.format("it. Ann pays. Bo gets"), TEMPLATE.format("it. Bo pays. Ann gets")),
        (TEMPLATE.format("c"), TEMPLATE.format("c++")),
    ],
)
def test_a_small_change_that_asks_something_else_is_a_miss(recorded, live):
    assert served(deck(chat(recorded)), chat(live)) is None
    assert served(deck(chat(live)), chat(recorded)) is None


def test_a_word_that_the_reply_uses_was_no_typing_error():
    matcher = replying(chat("Define a trial"), {"content": "A trial is a test."})
    assert served(matcher, chat("Define a trail")) is None


def test_a_reply_that_speaks_of_what_has_gone_is_not_kept():
    live = chat(TEMPLATE.format("cocoa"))
    assert served(replying(chat(TEMPLATE.format("coffee")), {"content": "Coffee!"}), live) is None
    calling = {"tool_calls": [{"id": "1", "function": {"name": "a", "arguments": "{}"}}]}
    both = chat(tools=[tool("a"), tool("b")])
    assert served(replying(both, calling), chat(tools=[tool("b")])) is None
    assert served(replying(both, calling), chat(tools=[tool("a")])) == 0


def test_among_recordings_of_one_question_only_a_plain_origin_counts():
    assert served(deck(chat(model="a"), chat(model="b")), chat(model="b", system=PLAYFUL)) == 1
    assert served(deck(chat(model="a"), chat(model="b")), chat(model="c")) is None
    poet = chat(system=SHORT.replace("guide", "poet"))
    assert served(deck(poet, chat()), chat(system=PLAYFUL)) == 1
    assert served(deck(chat(system=PLAYFUL), chat()), chat(system=SHORT[:-6] + "long.")) is None


def test_equal_recordings_go_in_order_and_each_to_one_request():
    matcher = deck(chat(), chat())
    assert [served(matcher, chat(system=PLAYFUL)) for _ in range(3)] == [0, 1, 1]
    assert served(matcher, chat(seed=1)) is None
    matcher = deck(chat())
    assert [served(matcher, chat()), served(matcher, chat(seed=1))] == [0, None]


def test_what_is_masked_or_ignored_stays_as_recorded():
    matcher = deck(
        chat(system=f"It is 2025-01-01. {SHORT}", user="a"), masks=("date",), ignore=("body.user",)
    )
    assert served(matcher, chat(system=f"It is 2026-02-02. {PLAYFUL}", user="b")) == 0
    (claim,) = matcher.claims()
    assert json.loads(claim.request.body) == chat(system=f"It is 2025-01-01. {PLAYFUL}", user="a")


def accepted(matcher, live):
    assert served(matcher, live) == 0
    (claim,) = matcher.claims()
    return claim.request


def test_each_masked_date_keeps_its_place_a_day_later():
    days = "Today is 2025-01-0{}, and yesterday was 2025-01-0{}. "
    matcher = deck(chat(system=days.format(2, 1) + SHORT), masks=("date",))
    body = accepted(matcher, chat(system=days.format(3, 2) + PLAYFUL)).body
    assert json.loads(body) == chat(system=days.format(2, 1) + PLAYFUL)


def test_masked_values_stay_where_a_message_comes_or_goes():
    old, new = (f"Ship {digit * 8}-1111-4111-8111-111111111111" for digit in "12")
    bare = {"model": "m", "messages": [user(old)]}
    assert json.loads(accepted(deck(bare, masks=("uuid",)), chat(new)).body) == chat(old)
    live = {"model": "m", "messages": [user(new)]}
    assert json.loads(accepted(deck(chat(old), masks=("uuid",)), live).body) == bare


def test_an_edit_within_an_unordered_list_is_accepted():
    described = {"type": "function", "function": {"name": "a", "description": "Adds."}}
    matcher = deck(chat(tools=[tool("b"), tool("a")]), unordered=("body.tools",))
    live = chat(tools=[tool("b"), described])
    assert json.loads(accepted(matcher, live).body) == live


def foreign(recorded):
    return AcceptingMatcher(records(recorded), Rules(), Redactor(), foreign={"tape.yaml"})


def test_a_placeholder_stays_beside_a_new_tool_or_parameter():
    def asking(version, value, *before):
        tools = [*before, {"type": "mcp", "server_label": value}]
        return request(chat(tools=tools), f"{OPENAI}?v={version}&org={value}")

    stored = accepted(foreign(asking(1, "<ORG>")), asking(2, "acme-4711", tool("a")))
    wanted = asking(2, "<ORG>", tool("a"))
    assert (stored.query, json.loads(stored.body)) == (wanted.query, json.loads(wanted.body))


@pytest.mark.parametrize("org", ["acme-4711", "acme", "123456789012"])
def test_a_placeholder_stays_within_an_edited_text(org):
    def serving(value, system):
        return chat(system=f"You serve {value} from db_{value}. {system}", user=value)

    stored = accepted(foreign(serving("<ORG>", SHORT)), serving(org, PLAYFUL))
    assert json.loads(stored.body) == serving("<ORG>", PLAYFUL)
    assert served(foreign(stored), serving(org, PLAYFUL)) == 0


def test_a_message_is_accepted_where_the_path_is_ignored():
    def setting(system):
        event = {"type": "session.update", "session": {"instructions": system}}
        return Message("client", json.dumps(event).encode())

    handshake = request(b"", "/v1/realtime", WEBSOCKET)
    record = Record(handshake, Response(101, messages=(setting(SHORT),)))
    matcher = AcceptingMatcher([record], Rules(ignore=("path",)), Redactor())
    assert would_accept_messages(matcher, handshake, [0], [setting(PLAYFUL)])


def test_an_edit_is_accepted_where_tool_results_came_out_of_order():
    def turn(*first, **of_a):
        function = {"name": "f", "arguments": "{}"}
        calls = [{"id": name, "type": "function", "function": function} for name in "ab"]
        b, a = ({"role": "tool", "tool_call_id": name, "content": name} for name in "ba")
        asked = {"role": "assistant", "tool_calls": calls}
        return {"model": "m", "messages": [*first, user("Hi"), asked, b, a | of_a]}

    edited = turn({"role": "system", "content": SHORT}, cache_control={"type": "ephemeral"})
    assert served(deck(turn()), edited) == 0
