"""Every dialect against a provider on loopback, which answers as it is told to in the query."""

import json

import pytest
from msgspec.structs import replace

from cassette.dialects.model import Failure, Reasoning, Reply, Text, ToolCall, Usage
from cassette.dialects.registry import dialect_for, read_conversation
from cassette.dialects.writing import json_response, write_failure, write_reply
from cassette.formats import native
from cassette.http.messages import Record, Request
from cassette.values.paths import parse_path
from cassette.verify.drift import Tolerance, differences
from support.command import run_json
from support.other_tapes import CHAT_URL, answer, question
from support.upstream import upstream

SAID = [{"role": "user", "content": "Hi"}]
CHAT = {"model": "m", "messages": SAID}
CONTENT = {"parts": [{"text": "Hi"}]}
BLOCKS = {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
CHATS = [
    (path, body | {"stream": stream})
    for stream in (False, True)
    for path, body in [
        ("/v1/chat/completions", CHAT),
        ("/openai/deployments/m/chat/completions", CHAT),
        ("/v1/responses", {"model": "m", "input": "Hi"}),
        ("/v1/messages", CHAT),
        ("/v2/chat", CHAT),
        ("/api/chat", CHAT),
        ("/api/generate", {"model": "m", "prompt": "Hi"}),
    ]
] + [
    ("/v1beta/models/m:generateContent", {"contents": [CONTENT]}),
    ("/v1beta/models/m:streamGenerateContent", {"contents": [CONTENT]}),
    ("/v1/publishers/anthropic/models/m:rawPredict", {"messages": SAID}),
    ("/v1/publishers/anthropic/models/m:streamRawPredict", {"messages": SAID, "stream": True}),
    ("/model/m/converse", BLOCKS),
    ("/model/m/converse-stream", BLOCKS),
    ("/model/m/invoke", {"messages": SAID}),
    ("/model/m/invoke-with-response-stream", {"messages": SAID}),
]
EMBEDDINGS = [
    ("/v1/embeddings", {"model": "m", "input": "Hi"}),
    ("/v1/embeddings", {"model": "m", "input": "Hi", "encoding_format": "base64"}),
    ("/v2/embed", {"model": "m", "texts": ["Hi"]}),
    ("/api/embed", {"model": "m", "input": "Hi"}),
    ("/v1beta/models/m:embedContent", {"content": CONTENT}),
    ("/v1beta/models/m:batchEmbedContents", {"requests": [{"content": CONTENT}]}),
    ("/v1/models/text-embedding:predict", {"instances": [{"content": "Hi"}]}),
    ("/model/cohere.embed/invoke", {"texts": ["Hi"]}),
    ("/model/titan-embed/invoke", {"inputText": "Hi"}),
]


def says(text, **details):
    return Reply((Text(text),), usage=Usage(9, 5), **details)


def gives(**output):
    return says(json.dumps(output))


def calls(*called, before=()):
    parts = [ToolCall(f"c{n}", name, json.dumps(args)) for n, (name, args) in enumerate(called)]
    return Reply((*before, *parts), usage=Usage(9, 5))


def vector(*numbers):
    return Reply(embeddings=(list(numbers),), usage=Usage(1))


FOG = says("It is foggy in Lima today.")
LIMA = ("sky", {"city": "Lima", "days": 2})
CLOCK = ("clock", {})
TRIP = {"city": "Lima", "stops": [{"name": "Cusco", "nights": 2}]}
GONE = Failure(404, "No such model")
# Each has the recorded reply, the live one, and the status or the kind of drift to expect.
TEXT_CASES = [
    (FOG, replace(FOG, id="other", created=99, usage=Usage(9, 7)), "same"),
    (FOG, says("Expect fog over Lima.\n\n- all day\n- and cold"), "reworded"),
    (FOG, replace(FOG, parts=(Reasoning("Hm."), Text("Fog."))), "reworded"),
    (gives(**TRIP), gives(stops=[{"nights": 1.5, "name": "Ica"}] * 3, city="Piura"), "reworded"),
    (gives(**TRIP), gives(city="Lima", stops=[]), "reworded"),
    (Failure(400, "Too long"), Failure(400, "Much too long"), "reworded"),
    (FOG, GONE, "status"),
    (Failure(400, "Too long"), FOG, "status"),
    (FOG, replace(FOG, finish_reason="length"), "finish-reason"),
    (FOG, says(""), "shape"),
    (gives(**TRIP), FOG, "shape"),
    (gives(**TRIP), says(f"```json\n{json.dumps(TRIP)}\n```"), "shape"),
    (says(f"```json\n{json.dumps(TRIP)}\n```"), FOG, "shape"),
    (gives(**TRIP), gives(**TRIP, price=3), "shape"),
    (gives(**TRIP), gives(city="Lima", stops=[{"name": "Cusco"}]), "shape"),
    (gives(**TRIP), gives(city="Lima", stops=[{"name": "Cusco", "nights": "2"}]), "shape"),
]
TOOL_CASES = [
    (calls(LIMA, CLOCK), calls(CLOCK, LIMA), "same"),
    (calls(LIMA), calls(("sky", {"days": 3, "city": "Lima, Peru"})), "reworded"),
    (calls(LIMA), calls(LIMA, before=[Text("Let me look.")]), "reworded"),
    (calls(LIMA), calls(("weather", LIMA[1])), "tool"),
    (calls(LIMA), calls(LIMA, LIMA), "tool"),
    (calls(LIMA), FOG, "tool"),
    (FOG, calls(LIMA), "tool"),
    (calls(LIMA), calls(("sky", {"town": "Lima", "days": 2})), "argument"),
    (calls(LIMA), calls(("sky", {"city": "Lima", "days": "2"})), "argument"),
]
VECTOR_CASES = [
    (vector(0.6, 0.8), vector(0.600001, 0.8), "same"),
    (vector(0.6, 0.8), vector(0.8, 0.6), "reworded"),
    (vector(0.6, 0.8), vector(0.6, 0.8, 0.0), "shape"),
    (vector(0.6, 0.8), GONE, "status"),
]


def every_case():
    for path, body in CHATS:
        for case in TEXT_CASES:
            yield path, body, *case
        if path != "/api/generate":  # which has no tools
            for case in TOOL_CASES:
                yield path, body, *case
    for path, body in EMBEDDINGS:
        for case in VECTOR_CASES:
            yield path, body, *case


def response_to(request, reply):
    dialect = dialect_for(request.path)
    if isinstance(reply, Failure):
        return write_failure(dialect, reply)
    return write_reply(dialect, reply, read_conversation(request), 7)


def test_every_planted_drift_is_found_and_rewording_raises_none(tmp_path):
    cases = list(every_case())
    records = []
    live = {}
    for number, (path, body, recorded, answered, _) in enumerate(cases):
        request = Request("POST", path, f"case={number}", {}, json.dumps(body).encode())
        records.append(Record(request, response_to(request, recorded)))
        live[request.target] = response_to(request, answered)
    tape = tmp_path / "t.yaml"
    tape.write_text(native.write(records))
    before = tape.read_bytes()

    def provider(call):
        response = live[call.seen.target]
        call.reply(response.body, response.status, response.headers)

    with upstream(provider) as server:
        status, [report] = run_json("verify", tape, "--upstream", server.url)
    assert (status, len(server.seen), tape.read_bytes()) == (1, len(cases), before)
    for case, call in zip(cases, report["calls"], strict=True):
        found = call["differences"][0]["kind"] if call["status"] == "drift" else call["status"]
        assert found == case[-1], (case, call)


def found_between(recorded, live, tolerance=None, url=CHAT_URL):
    request = Request.from_url("POST", url, {}, json.dumps(question("Hi")).encode())
    old, new = (json_response(200, body) for body in (recorded, live))
    return {d.path: d.drift for d in differences(request, old, new, tolerance or Tolerance())}


def test_a_lost_field_is_drift_and_a_new_one_is_only_shown():
    plain = answer("Hi")
    assert found_between(plain | {"created": 1}, plain) == {"body.created": True}
    assert found_between(plain | {"tier": 1}, plain | {"tier": "1"}) == {"body.tier": True}
    assert found_between(plain, plain | {"tier": "free"}) == {"body.tier": False}
    assert found_between(plain | {"tier": "free"}, plain | {"tier": None}) == {}


def test_what_the_reply_model_leaves_out():
    plain = answer("No.")
    [choice] = plain["choices"]
    refusal = choice | {"message": {"role": "assistant", "content": None, "refusal": "No."}}
    assert found_between(plain, plain | {"choices": [refusal]}) == {"refusal": True}
    two = plain | {"choices": [choice, choice | {"index": 1}]}
    assert found_between(two, plain) == {"choices": True}
    assert found_between(plain, {"welcome": "to the hotel's network"}) == {"form": True}
    searched = {"content": [{"type": "server_tool_use", "name": "web_search"}]}
    url = "https://api.anthropic.com/v1/messages"
    assert found_between(searched, {"content": []}, url=url) == {"provider_tools": True}


def test_a_stream_that_stops_early():
    request = Request("POST", "/v1/messages", body=json.dumps(CHAT | {"stream": True}).encode())
    whole = response_to(request, FOG)
    short = replace(whole, chunks=whole.chunks[:-1])
    [found] = differences(request, whole, short, Tolerance())
    assert (found.drift, found.live) == (True, "a stream without its end")


@pytest.mark.parametrize(("least", "drift"), [(0, False), (0.6, False), (0.61, True)])
def test_wording_fails_only_under_the_threshold(least, drift):
    old, new = answer("fog in Lima today"), answer("rain in Lima today")
    assert found_between(old, new, Tolerance(least)) == {"text": drift}


def test_an_ignored_path():
    old, new = answer('{"a": [{"b": 1}], "c": 1}'), answer('{"a": [{}]}')
    tolerance = Tolerance(ignored=(parse_path("output.a[*].b"),))
    assert found_between(old, new, tolerance) == {"output.c": True}
