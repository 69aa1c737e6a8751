import json
import subprocess
import sys

import pytest

from cassette.http.messages import Record, Request, Response
from cassette.views.listing import list_call
from support.other_tapes import CHAT_URL, answer, question, vcr_call, write_vcr

MESSAGES_URL = "https://api.anthropic.com/v1/messages"
HAIKU = "claude-haiku-4-5"
CLAUDE_USAGE = {
    "input_tokens": 1000,
    "cache_read_input_tokens": 2000,
    "cache_creation_input_tokens": 4000,
    "output_tokens": 100,
}


def millionths(url, model, reply, recorded_at=""):
    """A call's cost in millionths of a dollar. A list as the reply is a stream's events."""
    request = Request.from_url("POST", url, {}, json.dumps(question("Hi", model=model)).encode())
    response = Response(200, (), (json.dumps(reply).encode(),))
    if isinstance(reply, list):
        events = tuple(f"data: {json.dumps(event)}\n\n".encode() for event in reply)
        response = Response(200, (("content-type", "text/event-stream"),), events)
    cost = list_call(Record(request, response, recorded_at), priced=True).cost_usd
    return None if cost is None else round(cost * 1e6, 3)


def chat(**usage):
    return answer("Hi") | {"usage": {"prompt_tokens": 1000, "completion_tokens": 100, **usage}}


def test_cached_tokens_within_the_input():
    assert millionths(CHAT_URL, "gpt-4o", chat()) == 1000 * 2.5 + 100 * 10
    cached = chat(prompt_tokens_details={"cached_tokens": 800})
    assert millionths(CHAT_URL, "gpt-4o", cached) == 200 * 2.5 + 800 * 1.25 + 100 * 10


def test_cached_tokens_on_top_of_the_input_streamed_or_not():
    expected = 1000 * 1 + 2000 * 0.1 + 4000 * 1.25 + 100 * 5
    assert millionths(MESSAGES_URL, HAIKU, {"content": [], "usage": CLAUDE_USAGE}) == expected
    events = [
        {"type": "message_start", "message": {"usage": CLAUDE_USAGE | {"output_tokens": 1}}},
        {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 100}},
    ]
    assert millionths(MESSAGES_URL, HAIKU, events) == expected


def test_a_gateways_prompt_tokens_already_hold_the_cached_ones():
    relayed = chat(prompt_tokens_details={"cached_tokens": 800}, cache_read_input_tokens=800)
    assert millionths(CHAT_URL, "gpt-4o", relayed) == 200 * 2.5 + 800 * 1.25 + 100 * 10


def test_thinking_that_only_the_total_counts():
    url = "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-flash:generateContent"
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1400}
    assert millionths(url, None, {"usageMetadata": usage}) == 1000 * 0.3 + 400 * 2.5


def test_a_call_has_the_price_of_its_day():
    assert millionths(CHAT_URL, "o3", chat(), "2025-05-01T00:00:00Z") == 1000 * 10 + 100 * 40
    assert millionths(CHAT_URL, "o3", chat(), "2025-08-01T00:00:00Z") == 1000 * 2 + 100 * 8


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("home-made", chat()),
        ("gpt-4o", chat(prompt_tokens=-5)),
        ("gpt-4o", chat(prompt_tokens_details={"cached_tokens": 5000})),
        ("gpt-4o", answer("Hi") | {"usage": None}),
    ],
)
def test_no_cost_is_made_up(model, reply):
    assert millionths(CHAT_URL, model, reply) is None


def without_the_extra(*args):
    program = "import sys; sys.modules['genai_prices'] = None; import cassette.__main__"
    command = [sys.executable, "-c", program, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True)


def test_without_the_extra(tmp_path):
    tape = write_vcr(tmp_path / "t.yaml", vcr_call(question("Hi"), answer("Hello")))
    for args in (["show", tape], ["verify", tape, "--dry-run"]):
        done = without_the_extra(*args)
        assert done.returncode == 0 and "gpt-4o" in done.stdout and "$" not in done.stdout
        assert done.stderr.count("cassette-toolkit[prices]") == 1
    done = without_the_extra("verify", tape, "--max-cost", 1)
    assert done.returncode == 2 and "--max-cost needs prices" in done.stderr
