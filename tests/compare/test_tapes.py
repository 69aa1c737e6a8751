import json

import pytest

from support.command import run, run_json

KEY = "b7Qx" + "m29Lr4Tz8Wc1Vn6Yd3"


def call(messages, said, *, run_id, status=200, pieces=0, tokens=9, extra=None):
    """One chat completion in vcrpy's layout. `said` is the assistant's message."""
    head = {"id": f"chatcmpl-{run_id}{len(messages)}", "created": len(run_id), "model": "m"}
    usage = {"prompt_tokens": 20, "completion_tokens": tokens}
    kind, choice = "application/json", {"index": 0, "finish_reason": "stop"}
    body = json.dumps(head | {"choices": [choice | {"message": said}], "usage": usage})
    if status != 200:
        body = json.dumps({"error": {"message": "slow down"}})
    elif pieces:
        text = said["content"]
        deltas = [{"delta": {"content": text[n : n + pieces]}} for n in range(0, len(text), pieces)]
        events = [head | {"choices": [{"index": 0, **delta}]} for delta in deltas]
        events.append(head | {"choices": [choice | {"delta": {}}], "usage": usage})
        kind = "text/event-stream"
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    asked = json.dumps({"model": "m", "messages": messages, **(extra or {})})
    return http("https://llm.test/v1/chat/completions", asked, body, status, kind)


def http(url, asked, answer, status=200, kind="application/json"):
    headers = {"authorization": [f"Bearer {KEY}"]}
    return {
        "request": {"method": "POST", "uri": url, "headers": headers, "body": asked},
        "response": {
            "status": {"code": status, "message": ""},
            "headers": {"content-type": [kind]},
            "body": {"string": answer},
        },
    }


def conversation(run_id, system="Be brief.", city="Oslo", answer="It rains there.", **last):
    function = {"name": "weather", "arguments": json.dumps({"city": city})}
    asking = {"role": "assistant", "tool_calls": [{"id": f"c{run_id}", "function": function}]}
    answering = {"role": "assistant", "content": answer}
    turns = [
        *({"role": "system", "content": system}, {"role": "user", "content": "Weather?"}),
        *(asking, {"role": "tool", "tool_call_id": f"c{run_id}", "content": "rain"}),
        *(answering, {"role": "user", "content": "Thanks"}),
    ]
    return [
        call(turns[:2], asking, run_id=run_id),
        call(turns[:4], answering, run_id=run_id),
        call(turns, {"role": "assistant", "content": "Any time."}, run_id=run_id, **last),
    ]


@pytest.fixture
def tapes(tmp_path):
    def write(a, b):
        for name, calls in (("a.json", a), ("b.json", b)):
            (tmp_path / name).write_text(json.dumps({"version": 1, "interactions": calls}))
        return tmp_path / "a.json", tmp_path / "b.json"

    return write


@pytest.fixture
def differences(tapes):
    def compare(a, b, *options):
        status, (report,) = run_json("diff", *tapes(a, b), *options)
        assert status == bool(report["diffs"])
        return {found["field_path"]: found for found in report["diffs"]}

    return compare


def test_ids_times_and_chunk_boundaries_do_not_count(differences):
    assert differences(conversation("one", pieces=2), conversation("second", pieces=5)) == {}


def test_a_changed_prompt_is_shown_once(differences):
    found = differences(conversation("one"), conversation("two", system="Be kind."))
    assert {path: d["note"] for path, d in found.items()} == {
        "calls[0].request.body.messages[0].content": "the system prompt; again in 2 later calls"
    }


def test_a_changed_reply_is_not_shown_again_as_history(differences):
    changed = conversation("two", city="Bergen", answer="It pours.", tokens=4)
    found = differences(conversation("one"), changed)
    assert {path: d["candidate_value"] for path, d in found.items()} == {
        "calls[0].response.tool_calls[0].arguments.city": "Bergen",
        "calls[1].response.text": "It pours.",
        "calls[2].response.usage.output_tokens": 4,
    }


def test_a_failure_is_its_status_and_message(differences):
    found = differences(conversation("one"), conversation("two", status=429))
    assert found.keys() == {"calls[2].response.status", "calls[2].response.error"}


def test_a_retry_is_one_added_call(differences):
    retried = conversation("two")
    retried.insert(2, conversation("two", status=429)[2])
    found = differences(conversation("one"), retried)
    assert [(p, d["kind"], d["candidate_value"]["status"]) for p, d in found.items()] == [
        ("calls[2]", "added", 429)
    ]


def test_calls_pair_by_their_turn_when_all_of_them_changed(differences):
    found = differences(conversation("one"), conversation("two", system="Be kind.")[1:])
    assert [d["kind"] for d in found.values()] == ["removed", "changed"]


def test_what_the_reply_model_has_no_name_for_still_counts(differences):
    def citing(source):
        said = {"role": "assistant", "content": "Yes.", "annotations": [{"title": source}]}
        return [call([], said, run_id=source)]

    (path,) = differences(citing("Almanac"), citing("Atlas"))
    assert path == "calls[0].response.body.choices[0].message.annotations[0].title"


def test_an_unknown_api_and_the_ids_it_hands_out(differences):
    def job(name, price):
        reply = {"id": f"msg_{name[-4:] * 5}"}
        made = json.dumps({"id": name, "created_at": name, "item": {"id": price}, "out": [reply]})
        return [
            http("https://api.test/jobs", "{}", made),
            http(f"https://api.test/jobs/{name}", "", ""),
        ]

    assert differences(job("job-1111", 5), job("job-2222", 6)).keys() == {
        "calls[0].response.body.item.id"
    }


def test_ignore_and_mask_take_the_short_forms(differences):
    a = conversation("one", system="Today is 2031-01-02.", extra={"seed": 1})
    b = conversation("two", system="Today is 2031-01-03.", extra={"seed": 2}, tokens=3)
    assert len(differences(a, b)) == 3
    assert not differences(a, b, "--ignore=body.seed", "--ignore=response.usage", "--mask=date")


@pytest.mark.parametrize("options", [["--format=json"], ["--format=markdown"], ["--plain"]])
def test_no_secret_is_shown(tapes, options):
    leaky = conversation("two", system=f"Use {KEY}.", answer=f"Your key is {KEY}")
    leaky.append(http(f"https://api.test/find?api_key={KEY}", '{"password": "hunter2-plum"}', KEY))
    done = run("diff", *tapes(conversation("one"), leaky), *options)
    assert done.returncode == 1 and "Your key is" in done.stdout
    assert KEY not in done.stdout + done.stderr and "hunter2" not in done.stdout


def test_differences_come_in_the_order_of_the_calls(differences):
    def asking(number, tone):
        turns = [{"role": "system", "content": tone}, {"role": "user", "content": f"Case {number}"}]
        said = {"role": "assistant", "content": f"{tone} answer {number % 2}"}
        return call(turns, said, run_id=f"{tone}{number}")

    a = [asking(number, "Brief") for number in range(3)]
    b = [asking(0, "Kind"), http("https://api.test/new", "{}", "{}"), asking(1, "Kind"), a[2]]
    found = differences(a, b)
    assert {path: each["calls"] for path, each in found.items()} == {
        "calls[0].request.body.messages[0].content": [0, 2],
        "calls[0].response.text": [0],
        "calls[1]": [1],
        "calls[2].response.text": [2],
    }
    assert [each["calls"][0] for each in found.values()] == [0, 0, 1, 2]


def payment(place, value):
    """A call that has `value` at one place."""
    url = "https://shop.test/cards"
    if place == "path.cards":
        return http(f"{url}/{value}", "{}", "{}")
    if place == "query.holder":
        return http(f"{url}?holder={value}", "{}", "{}")
    if place == "body.holder":
        call = http(url, f"holder={value}", "{}")
        call["request"]["headers"]["content-type"] = ["application/x-www-form-urlencoded"]
        return call
    if place == "headers.location":
        call = http(url, "{}", "{}")
        call["response"]["headers"]["location"] = [value]
        return call
    if place == "body.balance":
        return http(url, "{}", json.dumps({"balance": value}))
    if place == "..password":
        return http(url, json.dumps({"input": {"password": value}}), "{}")
    return http(url, json.dumps({"card": value}), "{}")


@pytest.mark.parametrize(
    ("place", "one", "other"),
    [
        ("body.card", "4929-7731-0846-5512", "4929-7731-0846-9903"),
        ("body.card", 7731, 9903),
        ("body.card", {"pin": 7731, "by": KEY}, {"pin": 9903, "by": KEY}),
        ("body.balance", 7731.5, 9903.5),
        ("..password", "plum-7731-Tree", "plum-9903-Tree"),
        ("body.holder", "ann7731", "ann9903"),
        ("query.holder", "ann7731", "ann9903"),
        ("path.cards", "c7731", "c9903"),
        ("headers.location", "/c7731", "/c9903"),
    ],
)
def test_values_at_a_redacted_path_differ_unseen(differences, place, one, other):
    def between(a, b):
        return differences([payment(place, a)], [payment(place, b)], "--redact", place)

    (found,) = between(one, other).values()
    assert found["note"] == "a masked secret differs"
    assert not any(part in json.dumps(found) for part in ("7731", "9903", "REDACTED-"))
    assert between(one, "REDACTED") == {}


def test_a_secret_that_is_gone_differs_and_one_that_came_masked_does_not(differences):
    def asking(**fields):
        return [http("https://shop.test/", json.dumps({"input": fields}), "{}")]

    original = asking(password="plum-7731-Tree")
    assert differences(asking(password="REDACTED"), original) == {}
    assert list(differences(original, asking())) == ["calls[0].request.body.input.password"]


def test_equal_values_and_credentials_at_a_redacted_path_do_not_count(differences):
    def calls(key, amount):
        paid = http("https://shop.test/", json.dumps({"by": key, "amount": amount}), "{}")
        paid["request"]["headers"]["authorization"] = [f"Bearer {key}"]
        return [paid]

    options = "--redact=body.by", "--redact=body.amount"
    assert differences(calls(KEY, 7), calls(KEY[::-1], 7.0), *options) == {}


def test_a_tape_is_not_compared_with_a_snapshot(tapes, a):
    tape, other = tapes(conversation("one"), [])
    other.write_text(json.dumps(a))
    done = run("diff", tape, other)
    assert done.returncode == 2 and "b.json: this is no tape" in done.stderr


def test_a_signed_url_may_differ_where_it_is_given_and_where_it_is_used(differences):
    def download(day, file="report"):
        signed = f"X-Amz-Date=2031010{day}T000000Z&X-Amz-Signature={day * 64}"
        url = f"https://files.test/{file}?{signed}"
        return [http("https://api.test/link", "", json.dumps({"url": url})), http(url, "", "{}")]

    assert not differences(download("1"), download("2"))
    assert differences(download("1"), download("2"), "--exact")
    assert "calls[0].response.body.url" in differences(download("1"), download("2", "other"))


def test_a_stream_that_was_stored_without_headers_is_assembled(differences):
    def tape(run_id, text, pieces):
        streamed = call([], {"content": text}, run_id=run_id, pieces=pieces)
        streamed["response"]["headers"] = {}
        return [streamed]

    assert differences(tape("a", "Any time.", 2), tape("bb", "Any time.", 3)) == {}
    changed = differences(tape("a", "Any time.", 2), tape("bb", "Never.", 3))
    assert list(changed) == ["calls[0].response.text"]
