"""A recording's summary says why it paid, what it paid, and what it kept."""

import json
import sys

import pytest

from cassette.http.messages import Record, Request, Response
from cassette.session.summary import spending_on
from support.command import run
from support.upstream import upstream

RUNNER = """
import json, os, sys, urllib.request
def post(path, **body):
    url, headers = os.environ["CASSETTE_URL"] + path, {"content-type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    return json.loads(urllib.request.urlopen(request).read())
model, *tests = sys.argv[1:]
for name in tests:
    post("/__cassette/start", name=name)
    messages = []
    for words in (name, "Why?"):
        messages.append({"role": "user", "content": words})
        reply = post("/~openai/v1/chat/completions", model=model, messages=messages)
        messages.append(reply["choices"][0]["message"])
    post("/__cassette/stop", passed=name != "failing")
"""


def model(call):
    message = {"role": "assistant", "content": f"Answer {len(call.server.seen)}"}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    call.reply({"choices": [{"message": message}], "usage": usage})


@pytest.fixture
def suite(tmp_path):
    with upstream(model) as api:

        def wrapped(command, words):
            flags = [*command.split(), "tapes/", "--upstream", f"openai={api.url}"]
            program = [sys.executable, "-c", RUNNER, *words.split()]
            return run(*flags, "--", *program, cwd=tmp_path).stderr

        yield wrapped


def test_a_failed_tests_calls_are_paid_for_but_not_kept(suite):
    told = suite("record", "gpt-4o one two failing")
    assert "6 calls in 3 tests: there is no recording at all" in told
    assert "6,000 tokens in, 600 out" in told
    assert "4 recorded, 0 replayed, 2 not kept" in told


def test_stale_blames_the_marks_where_every_call_has_one(suite):
    suite("record", "gpt-4o one two")
    assert "4 calls in 2 tests: the model" in suite("accept", "gpt-5 one two")
    told = suite("record --stale", "gpt-5 one two")
    assert "4 calls in 2 tests: marked by `accept`" in told
    assert "no recording" not in told


def test_tokens_that_the_provider_counts_apart_are_paid_for_too():
    usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 2000}
    reply = {"type": "message", "role": "assistant", "content": [], "usage": usage}
    request = Request("POST", "/v1/messages", body=b'{"model": "m", "messages": []}')
    spent = spending_on([Record(request, Response(200, chunks=(json.dumps(reply).encode(),)))])
    assert (spent.input_tokens, spent.output_tokens) == (2010, 5)
