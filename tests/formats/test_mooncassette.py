import json

import pytest

from cassette.formats.mooncassette import digests, request_for
from support.other_tapes import tape_of


def only_record(response):
    request = {"provider": "anthropic", "model": "claude", "body": {"messages": []}}
    tape = {
        "format": "mooncassette",
        "meta": {"recorded_at": "2031-05-06T07:08:09Z"},
        "interactions": [{"request": request, "response": response}],
    }
    (record,) = tape_of(tape, "t.json").records
    return record


@pytest.mark.parametrize(
    ("provider", "model", "body", "url"),
    [
        ("openai", "gpt-4o", {"messages": []}, "/v1/chat/completions"),
        ("OpenAI", "gpt-4o", {"input": "hi"}, "/v1/responses"),
        ("openai", "text-embedding-3-small", {"input": "hi"}, "/v1/embeddings"),
        ("anthropic", "claude", {"messages": []}, "/v1/messages"),
        ("gemini", "flash", {"contents": []}, "/v1beta/models/flash:generateContent"),
        ("bedrock", "nova:0", {"messages": []}, "/model/nova%3A0/converse"),
        ("home-made", "m", "any JSON", "/v1/chat/completions"),
    ],
)
def test_routes(provider, model, body, url):
    assert request_for(provider, model, body).url == url


def test_the_model_joins_a_body_that_lacks_it():
    record = only_record({"status": 0, "body": {"ok": True}})
    assert json.loads(record.request.body) == {"model": "claude", "messages": []}
    assert (record.response.status, record.response.body) == (200, b'{"ok":true}')
    assert record.recorded_at == "2031-05-06T07:08:09Z"


def test_frames_are_served_instead_of_their_sum():
    frames = [{"event": "ping", "data": "a\nb"}, {"data": "[DONE]"}]
    response = only_record({"status": 200, "body": {}, "stream": frames}).response
    assert response.header("content-type") == "text/event-stream"
    assert response.body == b"event: ping\ndata: a\ndata: b\n\ndata: [DONE]\n\n"


def test_digests_are_fnv_1a_of_canonical_json():
    state = 0xCBF29CE484222325
    for byte in '{"a":1,"b":"é"}'.encode():
        state = (state ^ byte) * 1099511628211 & (1 << 64) - 1
    entry = {"request": {"b": "é", "a": 1.0}, "response": {}}
    assert digests(entry)["fingerprint"] == f"fnv1a64:{state:016x}"
