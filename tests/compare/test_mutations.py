"""Two recordings of one program match, and no value that is data can change unseen."""

import json
import re
from hashlib import sha256

import pytest
from msgspec.structs import replace

from cassette.compare.tapes import compare_tapes
from cassette.compare.verdict import DiffOptions
from cassette.http.messages import Record, Request, Response
from cassette.redact import Redactor
from cassette.values.paths import edit, parse_path

# In the calls below, `@name` is a generated id and `@now` a time. Every other value is data.
GENERATED = re.compile(r"@(\w+)")
TRAPS = {"id": "order-00000017", "signature": "Yours faithfully, the desk", "created_at": 1.7e9}
CHAT = "/v1/chat/completions"
ASKING = {"id": "call_@c", "function": {"name": "book", "arguments": json.dumps(TRAPS)}}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "@signed"}


def chunk(index, **delta):
    return {"id": "chatcmpl-@two", "created": "@now", "choices": [{"index": index, "delta": delta}]}


def block(index, **fields):
    return {"type": "content_block_start", "index": index, "content_block": fields}


def delta(index, **fields):
    return {"type": "content_block_delta", "index": index, "delta": fields}


def call(method, path, body=None, answer=None, status=200, events=None, **headers):
    return {
        "request": {"method": method, "path": path, "body": body},
        "response": {"status": status, "headers": headers, "body": answer, "events": events},
    }


CALLS = [
    call("GET", "/files", answer={"data": [{"id": "file-draft001"}, {"id": "file-contract9"}]}),
    call("DELETE", "/files/file-draft001", answer={"id": "file-draft001", "deleted": True}),
    call("GET", "/flight", answer={"departureTime": "09:00", "timestamp": 1.8e9, **TRAPS}),
    call("GET", "/old", status=302, location="/new"),
    call("POST", "/jobs", TRAPS, {"id": "job-@a", "created_at": "@now", "owner": TRAPS}),
    call("POST", "/jobs", {"n": 2}, status=201, location="/jobs/job-@b"),
    call("GET", "/jobs/job-@a", answer={"id": "job-@a", "log": "/jobs/job-@a/log"}),
    call(
        "POST",
        CHAT,
        {"model": "m", "messages": [{"role": "user", "content": "Book it"}]},
        {
            "id": "chatcmpl-@one",
            "system_fingerprint": "@machine",
            "service_tier": "flex",
            "usage": {"queue_time": "@now", "cost": 0.5, "prompt_tokens_details": {"cached": 64}},
            "choices": [{"message": {"tool_calls": [ASKING], "context": {"citations": [TRAPS]}}}],
        },
    ),
    call(
        "POST",
        CHAT,
        {
            "model": "m",
            "messages": [
                {"role": "assistant", "tool_calls": [ASKING]},
                {"role": "tool", "tool_call_id": "call_@c", "content": "booked"},
            ],
        },
        events=[chunk(0, content="Do"), chunk(1, content="Al"), chunk(0, content="ne")],
    ),
    call(
        "POST",
        "/v1/messages",
        {"model": "m", "messages": [{"role": "assistant", "content": [THINKING]}]},
        events=[
            {"type": "message_start", "message": {"id": "msg_@m", "model": "m"}},
            block(0, type="server_tool_use", id="srvtoolu_@s", name="search", input=TRAPS),
            block(1, type="web_search_tool_result", tool_use_id="srvtoolu_@s", content=[TRAPS]),
            delta(2, type="citations_delta", citation={"url": "https://a.test"}),
            delta(2, type="citations_delta", citation={"url": "https://b.test"}),
            delta(2, type="text_delta", text="Yes."),
            {
                "type": "message_delta",
                "delta": {},
                "usage": {"server_tool_use": {"web_search_requests": 1}},
            },
        ],
    ),
]


def recorded(calls, run):
    def generate(found):
        if found[1] == "now":
            return str(1_900_000_000 + run)
        return sha256(f"{found[1]}{run}".encode()).hexdigest()[:24]

    return [record(**entry) for entry in json.loads(GENERATED.sub(generate, json.dumps(calls)))]


def record(request, response):
    body = json.dumps(request["body"]).encode()
    asked = Request.from_url(request["method"], "https://api.test" + request["path"], {}, body)
    kind, chunks = "application/json", [json.dumps(response["body"])]
    if response["events"]:
        kind, chunks = (
            "text/event-stream",
            [f"data: {json.dumps(e)}\n\n" for e in response["events"]],
        )
    headers = (("content-type", kind), *response["headers"].items())
    return Record(asked, Response(response["status"], headers, tuple(map(str.encode, chunks))))


def differences(a, b, **options):
    options = DiffOptions(**options)
    report = compare_tapes(a, b, options, ("a", "b"), Redactor(), lambda items, *_: items)
    return [found.field_path for found in report.diffs]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*path, key))
    elif value is not None:
        yield path, value


def mutated(value):
    if isinstance(value, str):
        return value + "7"
    return not value if isinstance(value, bool) else value + 1


def with_value(path, value):
    return recorded(edit(CALLS, parse_path(path), lambda _: value), 2)


def test_two_recordings_match_unless_exactly():
    assert differences(recorded(CALLS, 1), recorded(CALLS, 2)) == []
    assert differences(recorded(CALLS, 1), recorded(CALLS, 1), exact=True) == []
    exactly = differences(recorded(CALLS, 1), recorded(CALLS, 2), exact=True)
    assert {"calls[4].response.body.created_at", "calls[7].response.id"} <= set(exactly)


def test_every_value_that_is_data_counts():
    data = [path for path, value in leaves(CALLS) if "@" not in str(value)]
    reference = recorded(CALLS, 1)
    unseen = [p for p in data if not differences(reference, recorded(edit(CALLS, p, mutated), 2))]
    assert len(data) > 90 and unseen == []


def test_deleting_another_listed_file_though_the_answer_names_it():
    other = call(
        "DELETE", "/files/file-contract9", answer={"id": "file-contract9", "deleted": True}
    )
    assert "calls[1].request.path" in differences(recorded(CALLS, 1), with_value("[1]", other))


def test_a_generated_id_must_name_the_same_thing():
    other = call("GET", "/jobs/job-@b", answer={"id": "job-@b", "log": "/jobs/job-@b/log"})
    assert differences(recorded(CALLS, 1), with_value("[6]", other))
    answering_nothing = with_value("[8].request.body.messages[1].tool_call_id", "call_@x")
    assert differences(recorded(CALLS, 1), answering_nothing) == [
        "calls[8].request.body.messages[1].tool_call_id"
    ]


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [("id", "file-QxRtLmZaKp", "file-4GhT7wBnYe"), ("name", "files/x7k2m9q4", "files/b3n8c1v5")],
)
def test_other_forms_of_generated_id(key, first, second):
    def uploading(name):
        calls = [call("POST", "/files", answer={key: name}), call("DELETE", f"/v1/{name}")]
        return recorded(calls, 1)

    assert differences(uploading(first), uploading(second)) == []


def test_a_stream_may_be_cut_anywhere():
    events = [chunk(1, content="A"), chunk(0, content="Done"), chunk(1, content="l")]
    assert differences(recorded(CALLS, 1), with_value("[8].response.events", events)) == []


@pytest.mark.parametrize("field", ["abandoned", "left_open", "cut_off"])
def test_how_a_call_ended_counts(field):
    (old,) = recorded(CALLS[:1], 1)
    new = replace(old, response=replace(old.response, **{field: True}))
    assert differences([old], [new]) == [f"calls[0].response.{field}"]


def test_accounting_is_ignored_with_the_usage():
    dearer = with_value("[7].response.body.usage.cost", 2)
    assert differences(recorded(CALLS, 1), dearer) == ["calls[7].response.body.usage.cost"]
    assert differences(recorded(CALLS, 1), dearer, ignore=(parse_path("response.usage"),)) == []


def test_a_timestamp_is_generated_if_it_is_the_time_of_the_call():
    def asking(stamp, day):
        (asked,) = recorded([call("GET", "/event", answer={"timestamp": stamp})], 1)
        return [replace(asked, recorded_at=f"{day}T10:00:00Z")]

    days = ("2026-03-01", "2026-04-01")
    assert not differences(*(asking(f"{day}T10:00:01Z", day) for day in days))
    assert differences(*(asking(f"{day}T10:00:01Z", "2026-05-01") for day in days))


def test_ignoring_the_text_hides_no_citation():
    ignore = (parse_path("response.text"),)
    reworded = with_value("[9].response.events[5].delta.text", "No.")
    assert differences(recorded(CALLS, 1), reworded, ignore=ignore) == []
    other_source = with_value("[9].response.events[3].delta.citation.url", "https://c.test")
    assert len(differences(recorded(CALLS, 1), other_source, ignore=ignore)) == 1
