"""Requests that differ only in form, and the narrow cures for those that differ a little more."""

import json
from typing import get_args

import pytest
import yaml

from cassette.matching.player import TapePlayer
from cassette.matching.policies import Policy
from cassette.session import Session
from cassette.session.options import SessionOptions
from cassette.store.sources import load_sources
from support.chat import ANTHROPIC, CONVERSE, GEMINI, OPENAI, RESPONSES, assistant, chat, user
from support.tapes import deck_of, diagnose, request, served

CALLS = ("z9", "a1")


def openai(results, ids=CALLS):
    calls = [{"id": i, "function": {"name": "f", "arguments": "{}"}} for i in ids]
    answers = [{"role": "tool", "tool_call_id": i, "content": text} for i, text in results]
    messages = [user("go"), {"role": "assistant", "tool_calls": calls}, *answers]
    return request({"messages": messages}, OPENAI)


def responses(results):
    calls = [{"type": "function_call", "call_id": i, "name": "f", "arguments": "{}"} for i in CALLS]
    answers = [{"type": "function_call_output", "call_id": i, "output": t} for i, t in results]
    return request({"input": [user("go"), *calls, *answers]}, RESPONSES)


def responses_by_reference(results):
    answers = [{"type": "function_call_output", "call_id": i, "output": t} for i, t in results]
    return request({"previous_response_id": "r", "input": answers}, RESPONSES)


def anthropic(results):
    calls = [{"type": "tool_use", "id": i, "name": "f", "input": {}} for i in CALLS]
    answers = [{"type": "tool_result", "tool_use_id": i, "content": text} for i, text in results]
    return request({"messages": [user("go"), assistant(calls), user(answers)]}, ANTHROPIC)


def converse(results):
    calls = [{"toolUse": {"toolUseId": i, "name": "f", "input": {}}} for i in CALLS]
    answers = [{"toolResult": {"toolUseId": i, "content": [{"text": t}]}} for i, t in results]
    return request(
        {"messages": [user([{"text": "go"}]), assistant(calls), user(answers)]}, CONVERSE
    )


def gemini(results):
    calls = [{"functionCall": {"name": i, "args": {}}} for i in CALLS]
    answers = [{"functionResponse": {"name": i, "response": {"r": t}}} for i, t in results]
    turns = [("user", [{"text": "go"}]), ("model", calls), ("user", answers)]
    return request({"contents": [{"role": role, "parts": parts} for role, parts in turns]}, GEMINI)


@pytest.mark.parametrize("policy", get_args(Policy))
@pytest.mark.parametrize(
    "asked", [openai, responses, responses_by_reference, anthropic, converse, gemini]
)
def test_parallel_results_are_paired_by_call(asked, policy):
    rules = {"policy": policy}
    in_order = asked([("z9", "rain"), ("a1", "sun")])
    reordered = asked([("a1", "sun"), ("z9", "rain")])
    assert served(deck_of(in_order, **rules), reordered) == 0
    assert served(deck_of(reordered, **rules), in_order) == 0
    assert served(deck_of(in_order, **rules), asked([("a1", "rain"), ("z9", "sun")])) is None


@pytest.mark.parametrize("policy", ["subset", "sequential"])
def test_a_loose_policy_forgives_any_results_but_swapped_ones(policy):
    def deck(**rules):
        return deck_of(openai([("z9", "rain at 09:00"), ("a1", "sun")]), policy=policy, **rules)

    assert served(deck(), openai([("z9", "sun"), ("a1", "snow")])) == 0
    assert served(deck(), openai([("n1", "rain at 09:00"), ("n2", "sun")], ("n1", "n2"))) == 0
    assert served(deck(), openai([("n2", "rain at 09:00"), ("n1", "sun")], ("n1", "n2"))) is None
    assert served(deck(), openai([("a1", "sun"), ("z9", "rain at 09:00")], ("a1", "z9"))) == 0
    later = openai([("z9", "sun"), ("a1", "rain at 10:30")])
    assert served(deck(ignore=("body.messages",)), later) == 0
    diagnosis = diagnose(deck(masks=("timestamp",)), later)
    assert (diagnosis.status, diagnosis.cure) == ("miss", [])
    assert "each other's calls" in diagnosis.hint and diagnosis.candidates[0].differences


def test_anchored_sees_a_swap_though_the_calls_have_changed_places_too():
    matcher = deck_of(openai([("z9", "rain"), ("a1", "sun")]), policy="anchored")
    assert served(matcher, openai([("a1", "rain"), ("z9", "sun")], ("a1", "z9"))) is None


@pytest.mark.parametrize("newline", ["\r\n", "\n"])
def test_inner_boundaries_do_not_count(newline):
    def batch(outer, inner, text):
        lines = [f"--{outer}", f"content-type: multipart/mixed; boundary={inner}", ""]
        lines += [f"--{inner}", "", text, f"--{inner}--", f"--{outer}--"]
        return request(newline.join(lines).encode(), headers={"content-type": "multipart/mixed"})

    matcher = deck_of(batch("b1", "c1", "drop 1"))
    assert served(matcher, batch("b2", "b2_inner", "drop 1")) == 0
    assert served(matcher, batch("b2", "c2", "drop 2")) is None


@pytest.mark.parametrize("policy", ["subset", "sequential", "anchored"])
def test_a_loose_policy_reports_each_drift_once(policy):
    player = TapePlayer(deck_of(chat("a", seed=1, top_p=0), policy=policy))
    live = [chat("a", top_p=0, seed=1), *[chat("a", seed=2, top_p=1)] * 2, chat("a", seed=1)]
    logs = [player.match(request(body), f"test {n}").log for n, body in enumerate(live)]
    assert [len(log) for log in logs] == [0, 1, 0, 1]
    assert "body.seed" in str(logs[1][0])
    assert "body.top_p" in str(logs[1][0])


def with_tools(*names, required=("a", "b")):
    tools = [{"name": name, "input_schema": {"required": required}} for name in names]
    return chat("Plan a trip", tools=tools)


def test_a_list_in_another_order_is_cured_by_unordered():
    recorded = with_tools("x", "y", "z")
    assert diagnose(deck_of(recorded), with_tools("z", "x", "y")).cure == [
        "--unordered",
        "body.tools",
    ]
    inner = "body.tools[*].input_schema.required"
    assert diagnose(deck_of(recorded), with_tools(*"xyz", required=("b", "a"))).cure[1] == inner
    matcher = deck_of(recorded, unordered=("body.tools", inner))
    assert served(matcher, with_tools(*"zyx", required=("b", "a"))) == 0
    assert served(matcher, with_tools(*"zyw")) is None


def rpc(**params):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        (with_tools("x", "y"), with_tools("x", "pay")),
        (with_tools("x", "y"), with_tools("x")),
        (with_tools("x"), chat("Plan a trip")),
        ({"input": ["a b", "c d"]}, {"input": ["c d", "a b"]}),
        (rpc(arguments={"a": 1}), rpc(arguments={"a": 2})),
        (
            chat([{"type": "image_url", "image_url": "a.png"}]),
            chat([{"type": "image_url", "image_url": "b.png"}]),
        ),
    ],
)
def test_no_cure_forgives_what_is_asked(recorded, live):
    assert diagnose(deck_of(recorded), live).cure == []


def test_the_users_message_is_never_ignored():
    words = " ".join(f"word{n}" for n in range(40))
    assert diagnose(deck_of(chat(f"a {words} b")), chat(f"c {words} d")).cure == []
    assert diagnose(deck_of(chat(f"{words} b")), chat(f"{words} d")).cure == []


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        ("/tmp/tmpk3j_9xq2", "/tmp/tmpabcdefgh"),
        ("/tmp/build-a8Xk2p", "/private/var/folders/zz/x_1y/T/build-q0Pw7m"),
        ("/tmp/pytest-of-ann/pytest-3/test_a0", "/tmp/pytest-of-ci/pytest-12/popen-gw1/test_a0"),
        ("/scratch/tmp.Ab12Cd34Ef", "/scratch/tmp.Zy98Xw76Vu"),
        (
            r"C:\Users\ann\AppData\Local\Temp\tmp12345678",
            r"C:\Users\ci\AppData\Local\Temp\tmpzzzzzzzz",
        ),
    ],
)
def test_a_temporary_folder_is_cured_by_its_mask(recorded, live):
    recorded, live = (chat(f"Fix {folder}/app.py") for folder in (recorded, live))
    assert diagnose(deck_of(recorded), live).cure == ["--mask", "tmpdir"]
    other_file = json.dumps(live).replace("app.py", "db.py").encode()
    assert served(deck_of(recorded, masks=("tmpdir",)), other_file) is None


def test_a_file_in_the_temporary_folder_keeps_its_name():
    assert served(deck_of(chat("rm /tmp/a.txt"), masks=("tmpdir",)), chat("rm /tmp/b.txt")) is None


def ruby_call(uri, body="", reply="{}"):
    asked = {"method": "post", "uri": uri, "body": {"string": body}}
    return {"request": asked, "response": {"status": {"code": 200}, "body": {"string": reply}}}


def ruby_session(tmp_path, *call, then=()):
    tape = tmp_path / "ruby.yml"
    tape.write_text(yaml.safe_dump({"http_interactions": [ruby_call(*call), *then]}))
    return Session.open(load_sources([str(tape)]), SessionOptions(), lambda _: None)


@pytest.mark.parametrize(
    ("uri", "same", "other"),
    [
        ("https://a.test/users/<ID>/calls", "/users/47/calls", "/users/4/7/calls"),
        ("https://a.test/users/%3CID%3E", "/users/a%40b", "/teams/47"),
        ("https://a.test/<ID>?of=<ID>&n=1", "/7?n=1&of=7", "/7?n=1&of=8"),
        ("https://api.<REGION>.test/x", "https://api.eu-1.test/x", "https://www.eu-1.test/x"),
        ("<API_BASE>/chat", "http://localhost:11434/v1/chat", "/v1/embed"),
        ("<API_BASE>/chat", "/chat", "/groupchat"),
    ],
)
def test_a_placeholder_in_a_url_stands_for_a_value(tmp_path, uri, same, other):
    session = ruby_session(tmp_path, uri)
    assert [session.decide(request(b"", url)).outcome for url in (same, other)] == ["hit", "miss"]


def test_a_placeholder_in_prose_stands_for_the_value_that_it_had_earlier(tmp_path):
    asking = ruby_call(OPENAI, json.dumps(chat("Audit <ACCOUNT> now")))
    session = ruby_session(tmp_path, "https://a.test/accounts/<ACCOUNT>", then=[asking])
    assert session.decide(request(chat("Audit ac41 now"))).outcome == "miss"
    assert session.decide(request(b"", "/accounts/ac41")).outcome == "hit"
    assert session.decide(request(chat("Audit everyone now"))).outcome == "miss"
    assert session.decide(request(chat("Audit ac41 now"))).outcome == "hit"


def test_a_mask_says_what_a_whole_message_stands_for(tmp_path):
    ruby_session(tmp_path, OPENAI, json.dumps(chat("<HUGE_TEXT>")))
    records = load_sources([str(tmp_path / "ruby.yml")]).records
    matcher = deck_of(records[0].request, masks=("<HUGE_TEXT>|a{1000,}",))
    assert [served(matcher, chat(text)) for text in ("a" * 5000, "Hi")] == [0, None]


def test_a_placeholder_in_a_body_is_filled_in_the_reply_but_a_tag_in_a_prompt_is_none(tmp_path):
    recorded = json.dumps(chat("<START>", parent="projects/<PROJECT>"))
    session = ruby_session(tmp_path, OPENAI, recorded, '{"owner": "<PROJECT>"}')
    answer = session.decide(request(chat("<START>", parent="projects/p1")))
    assert answer.response.body == b'{"owner": "p1"}'
    diagnosis = session.diagnose(request(chat("Hello", parent="projects/p1")), 1)
    assert [d.path for d in diagnosis.candidates[0].differences] == ["body.messages[0].content"]
