"""Which marked calls `record --stale` drops along with one that it has asked again."""

import json

import pytest

from cassette.formats.accepted import MARK
from cassette.http.messages import Record, Request, Response
from cassette.matching.policies import Rules
from cassette.matching.recording_plan import RecordingPlan
from cassette.redact import Redactor
from support.chat import GEMINI, RESPONSES, assistant, user
from support.tapes import JSON, request


def call(model, *texts):
    *asked, answer = texts
    roles = ("user", "assistant")
    messages = [{"role": roles[at % 2], "content": text} for at, text in enumerate(asked)]
    body = json.dumps({"model": model, "messages": messages}).encode()
    url = "https://api.openai.com/v1/chat/completions"
    request = Request.from_url("POST", url, {MARK: "old"}, body)
    reply = {"choices": [{"message": {"role": "assistant", "content": answer}}]}
    headers = (("content-type", "application/json"),)
    return Record(request, Response(200, headers, chunks=(json.dumps(reply).encode(),)))


def refreshed_once(old):
    plan = RecordingPlan(old, "stale", Rules(), Redactor())
    fresh = call("large", "Hi", "Good day")
    later = call("large", "Hi", "Good day", "Bye", "Farewell")
    plan.fill(plan.reserve(), fresh)
    plan.fill(plan.reserve(), later)
    return plan, fresh, later


def test_a_conversation_that_only_begins_alike_stays():
    old = [
        call("large", "Hi", "Hello"),
        call("large", "Hi", "Hello", "Bye", "So long"),
        call("small", "Hi", "Hello"),
        call("small", "Hi", "Hello", "Bye", "So long"),
        call("large", "Hi", "A written history", "Bye", "So long"),
    ]
    plan, fresh, later = refreshed_once(old)
    assert plan.merged(prune=False) == [fresh, later, 2, 3, 4]


def test_a_marked_call_stays_though_an_equal_one_was_asked_again():
    old = [
        call("large", "Hi", "Hello"),
        call("large", "Hi", "Hello", "Bye", "So long"),
        call("large", "Hi", "Welcome"),
        call("large", "Hi", "Welcome", "Help", "With what?"),
    ]
    plan, fresh, later = refreshed_once(old)
    assert plan.merged(prune=False) == [fresh, later, 2, 3]


@pytest.mark.parametrize("reply", ["Good day", "Hello"])
@pytest.mark.parametrize(("refreshed", "kept"), [(1, [2, 3]), (2, [])])
def test_of_two_equal_conversations_only_the_refreshed_one_goes(refreshed, kept, reply):
    old = 2 * [call("large", "Hi", "Hello"), call("large", "Hi", "Hello", "Bye", "So long")]
    plan = RecordingPlan(old, "stale", Rules(), Redactor())
    for _ in range(refreshed):
        plan.fill(plan.reserve(), call("large", "Hi", reply))
        plan.fill(plan.reserve(), call("large", "Hi", reply, "Bye", "Farewell"))
    assert plan.merged(prune=False) == [*plan.fresh, *kept]


def test_new_answers_to_one_question_keep_their_order():
    unmarked = call("large", "Bye", "So long")
    unmarked.request.headers.clear()
    plan = RecordingPlan([unmarked, call("large", "Hi", "Hello")], "stale", Rules(), Redactor())
    first, second = call("large", "Hi", "Good day"), call("large", "Hi", "Welcome")
    plan.fill(plan.reserve(), first)
    plan.fill(plan.reserve(), second)
    plan.replayed(0)
    assert [each for each in plan.merged(prune=False) if each != 0] == [first, second]


def test_a_later_turn_that_the_run_never_came_to_stays():
    old = [call("large", "Hi", "Hello"), call("large", "Hi", "Hello", "Bye", "So long")]
    plan = RecordingPlan(old, "stale", Rules(), Redactor())
    fresh = call("large", "Hi", "Good day")
    plan.fill(plan.reserve(), fresh)
    assert plan.merged(prune=False) == [fresh, 1]


def marked(path, body, reply):
    response = Response(200, JSON, chunks=(json.dumps(reply).encode(),))
    return Record(request(body, path, headers={MARK: "old"}), response)


def responses(items, output, brief="Help."):
    body = {"model": "m", "instructions": brief, "input": [user("Hi"), *items]}
    return marked(RESPONSES, body, {"output": output})


def called(call_id):
    return {"type": "function_call", "call_id": call_id, "name": "f", "arguments": "{}"}


def result(call_id):
    return {"type": "function_call_output", "call_id": call_id, "output": "ok"}


def kept(old, *fresh):
    plan = RecordingPlan(old, "stale", Rules(), Redactor())
    for record in fresh:
        plan.fill(plan.reserve(), record)
    return [call for call in plan.merged(prune=False) if isinstance(call, int)]


SAID = {"type": "message", "id": "msg_1", **assistant([{"type": "output_text", "text": "Wait."}])}


@pytest.mark.parametrize("brief", ["Help.", "You are the agent that was handed this."])
@pytest.mark.parametrize(
    ("output", "sent_back"),
    [
        ([called("a"), called("b")], [called("a"), called("b"), result("a"), result("b")]),
        ([called("a"), called("b")], [called("a"), result("a"), called("b"), result("b")]),
        ([SAID, called("a")], [SAID, called("a"), result("a")]),
        ([called("a") | {"id": "fc_1"}], [{"type": "item_reference", "id": "fc_1"}, result("a")]),
    ],
)
def test_a_later_turn_goes_however_it_holds_the_reply(output, sent_back, brief):
    other = responses([called("x") | {"arguments": '{"n": 1}'}, result("x")], [])
    old = [responses([], output), responses(sent_back, [], brief), other]
    later = responses([called("c"), result("c")], [], brief)
    assert kept(old, responses([], [called("c")]), later) == [2]


def test_a_round_of_tools_goes_if_the_new_reply_needs_none():
    old = [responses([], [called("a")]), responses([called("a"), result("a")], [])]
    assert kept(old, responses([], [SAID])) == []


def test_a_later_turn_goes_where_calls_have_no_ids():
    def gemini(*contents, says):
        asked = {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}, *contents]}
        return marked(GEMINI, asked, {"candidates": [{"content": {"parts": says}}]})

    def talk(city):
        parts = [{"text": "Wait."}, {"functionCall": {"name": "f", "args": {"city": city}}}]
        pieces = [{"role": "model", "parts": [part]} for part in parts]
        answer = {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]}
        return [gemini(says=parts), gemini(*pieces, answer, says=[{"text": "Sunny."}])]

    assert kept(talk("Rome"), *talk("Oslo")) == []
