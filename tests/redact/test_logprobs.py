"""A secret that a model repeats is masked in its log probabilities too."""

import json

import pytest

from cassette.http.messages import Request, Response
from cassette.redact import Redactor
from support.command import run
from support.other_tapes import question, vcr_call, write_vcr

SECRET = "Wq7zXp2Lk9vTm4"
TOKENS = ["It", " is Wq", "7zXp", "2Lk9", "vTm4", "."]
TEXT = "".join(TOKENS)


def entry(token):
    own = {"id": 7000 + len(token), "token": token, "logprob": -0.5, "bytes": list(token.encode())}
    return own | {"top_logprobs": [own, {"token": "~", "logprob": -3, "bytes": [126]}]}


def chat(tokens, member="message"):
    logprobs = {"content": list(map(entry, tokens))}
    return {"choices": [{"index": 0, member: {"content": "".join(tokens)}, "logprobs": logprobs}]}


def gemini():
    chosen = [{"token": token, "tokenId": 7004, "logProbability": -0.5} for token in TOKENS]
    result = {"chosenCandidates": chosen, "topCandidates": [{"candidates": [c]} for c in chosen]}
    return {"candidates": [{"content": {"parts": [{"text": TEXT}]}, "logprobsResult": result}]}


def completion():
    logprobs = {"tokens": TOKENS, "top_logprobs": [{token: -0.5} for token in TOKENS]}
    logprobs["token_logprobs"] = [-0.5] * len(TOKENS)
    return {"choices": [{"text": TEXT, "logprobs": logprobs}]}


STREAM = "".join(f"data: {json.dumps(chat([token], 'delta'))}\n\n" for token in TOKENS)


def assert_unreadable(text):
    packed = text.replace(" ", "")
    for part in ("Wq", *TOKENS[2:5]):
        assert part not in text
        assert ",".join(map(str, part.encode())) not in packed


def of_local_servers():
    """llama.cpp's, vLLM's and Hugging Face's, the last also streamed."""
    odds = [{"token": token, "prob": 1.0} for token in TOKENS]
    yield json.dumps({"completion_probabilities": [o | {"top_probs": [o]} for o in odds]})
    by_id = [{"7": {"logprob": -0.5, "decoded_token": token}} for token in TOKENS]
    yield json.dumps({"prompt_logprobs": [None, *by_id]})
    texts = [{"id": 7, "text": token, "logprob": -0.5} for token in TOKENS]
    yield json.dumps({"details": {"tokens": texts, "top_tokens": [[text] for text in texts]}})
    events = [{"index": at, "token": text} for at, text in enumerate(texts)]
    yield "".join(f"data: {json.dumps(event)}\n\n" for event in events)


@pytest.mark.parametrize(
    "body", [*map(json.dumps, [chat(TOKENS), gemini(), completion()]), STREAM, *of_local_servers()]
)
def test_no_token_spells_the_secret(body):
    kind = "text/event-stream" if body.startswith("data:") else "application/json"
    response = Response(200, (("content-type", kind),), (body.encode(),))
    assert Redactor().response(response) == response
    assert_unreadable(Redactor(credentials=[SECRET]).response(response).body.decode())


def test_the_other_tokens_stay_and_all_still_spell_the_text():
    body = Redactor(credentials=[SECRET]).response_body(json.dumps(chat(TOKENS)).encode(), "")
    [choice] = json.loads(body)["choices"]
    entries = choice["logprobs"]["content"]
    assert "".join(each["token"] for each in entries) == choice["message"]["content"]
    assert (entries[0], entries[-1], len(entries)) == (entry("It"), entry("."), len(TOKENS))
    assert {each["id"] for each in entries[1:-1]} == {0}


@pytest.mark.parametrize("reply", [chat(TOKENS), gemini(), completion()])
def test_scrub_finds_a_secret_that_only_the_tokens_still_hold(tmp_path, reply):
    body = json.dumps(reply).replace(SECRET, "REDACTED")
    tape = write_vcr(tmp_path / "t.yaml", vcr_call(question("Hi"), body))
    native = tmp_path / "native.yaml"
    run("convert", tape, "-o", native)
    for file in (tape, native):
        assert run("scrub", "--check", file, env={"DB_PASSWORD": SECRET}).returncode == 1
        assert run("scrub", file, env={"DB_PASSWORD": SECRET}).returncode == 0
        assert_unreadable(run("convert", file, "--to", "har", "-o", "-").stdout)


def test_a_reply_that_is_sent_back_is_masked_as_it_was_in_the_response():
    redactor = Redactor(credentials=[SECRET])
    said = json.dumps({"type": "output_text", "text": TEXT, "logprobs": list(map(entry, TOKENS))})
    sent = redactor.request(Request("POST", "/v1/responses", body=said.encode())).body
    assert_unreadable(sent.decode())
    assert sent == redactor.response_body(said.encode(), "application/json")


def test_a_secret_that_ends_a_stream_is_not_joined_to_the_event_that_repeats_it():
    entries = list(map(entry, TOKENS[:-1]))
    events = [{"type": "response.output_text.delta", "logprobs": [each]} for each in entries]
    events.append({"type": "response.output_text.done", "logprobs": entries})
    masked = Redactor(credentials=[SECRET]).payloads([json.dumps(e).encode() for e in events])
    assert_unreadable(b"".join(masked).decode())


def test_tokens_without_a_probability_are_not_joined():
    body = json.dumps({"data": [{"id": 1, "token": token} for token in TOKENS], "logprobs": False})
    assert Redactor(credentials=[SECRET]).response_body(body.encode(), "") == body.encode()
