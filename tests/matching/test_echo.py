"""This run's values in recorded replies."""

import json
from calendar import month_name

import pytest

from cassette.http.aws_frames import encode_frame
from cassette.http.messages import Record, Response
from cassette.http.streams import event_data, split_events
from cassette.matching.matcher import TapeMatcher
from cassette.matching.player import TapePlayer
from cassette.matching.policies import Rules
from cassette.matching.volatile import Masks
from cassette.redact import Redactor
from support.chat import chat
from support.tapes import JSON, request

OLD, OTHER_OLD, NEW, OTHER_NEW = (
    f"{digit * 8}-0000-4000-8000-00000000000{digit}" for digit in "1234"
)
SSE = (("content-type", "text/event-stream"),)


def reply(body, *headers):
    return Response(200, (*JSON, *headers), (json.dumps(body).encode(),))


def player_of(*calls, **rules):
    tape = [Record(asked, answered) for asked, answered in calls]
    return TapePlayer(TapeMatcher(tape, Rules(**rules), Redactor()))


def said(player, asked):
    return json.loads(player.match(asked, "").response.body)


def test_a_forgiven_id_comes_back_in_this_reply_and_later_ones_without_a_stale_checksum():
    headers = ("location", f"/t/{OLD}"), ("x-amz-crc32", "1")
    player = player_of(
        (request({"id": OLD}), reply({"id": OLD, "by": OTHER_OLD}, *headers)),
        (request({}, "/list"), reply([f"a\n{OLD}"])),
        (request({}, "/other"), reply([], ("x-amz-crc32", "1"))),
        masks=("uuid",),
    )
    response = player.match(request({"id": NEW}), "").response
    assert json.loads(response.body) == {"id": NEW, "by": OTHER_OLD}
    assert response.headers == (*JSON, ("location", f"/t/{NEW}"))
    assert said(player, request({}, "/list")) == [f"a\n{NEW}"]
    assert player.match(request({}, "/other"), "").response.header("x-amz-crc32") == "1"
    assert OLD.encode() in player.match(request({}, "/list"), "another test").response.body


@pytest.mark.parametrize("ids", [(NEW, OTHER_NEW), (OLD, OTHER_OLD)])
def test_masked_ids_keep_their_own_answers(ids):
    made = [(request({}, f"/new/{old}"), reply({})) for old in (OLD, OTHER_OLD)]
    read = [(request({}, f"/t/{old}"), reply([old, n])) for n, old in enumerate((OLD, OTHER_OLD))]
    player = player_of(*made, *read, masks=("uuid",))
    for new in ids:
        said(player, request({}, f"/new/{new}"))
    for n in (1, 1, 0):
        assert said(player, request({}, f"/t/{ids[n]}")) == [ids[n], n]


@pytest.mark.parametrize(
    ("mask", "old", "new", "recorded", "expected"),
    [
        (r"\d+", "1", "2", {"index": 1}, {"index": 1}),
        (r"\d+", "4711", "4712", [4711, 14711, 0.4711], [4712, 14711, 0.4711]),
        (r"\w+$", "4711", "none", [4711], [4711]),
        ("(of France|of Spain)", "of France", "of Spain", ["of France"], ["of France"]),
        (
            "tmpdir",
            r"C:\Temp\tmp11111111",
            r"C:\Temp\tmp22222222",
            [r"C:\Temp\tmp11111111\a"],
            [r"C:\Temp\tmp22222222\a"],
        ),
    ],
)
def test_only_a_whole_unmistakable_value_is_replaced(mask, old, new, recorded, expected):
    player = player_of((request({"q": old}), reply(recorded)), masks=(mask,))
    assert said(player, request({"q": new})) == expected


@pytest.mark.parametrize("size", [1, 5, 200])
@pytest.mark.parametrize("framing", ["sse", "lines", "aws"])
def test_a_value_that_was_streamed_in_pieces_is_replaced(framing, size):
    def arguments(folder):
        return json.dumps({"from": f"{folder}/a", "to": f"{folder}/b"})

    kind, frame = {
        "sse": ("text/event-stream", lambda data: b"data: %b\n\n" % data),
        "lines": ("application/x-ndjson", lambda data: data + b"\n"),
        "aws": ("application/vnd.amazon.eventstream", lambda data: encode_frame({}, data)),
    }[framing]
    text = arguments("/tmp/tmp11111111")
    deltas = [{"delta": {"text": text[at : at + size]}} for at in range(0, len(text), size)]
    events = tuple(frame(json.dumps(delta).encode()) for delta in deltas)
    recorded = (
        request(chat("In /tmp/tmp11111111")),
        Response(200, (("content-type", kind),), events),
    )
    answer = player_of(recorded, masks=("tmpdir",)).match(request(chat("In /tmp/run-22")), "")
    payloads = [event_data(e, framing)[1] for e in split_events(answer.response.body, framing)]
    assert "".join(json.loads(p)["delta"]["text"] for p in payloads) == arguments("/tmp/run-22")


def call(number, name="add"):
    params = {"name": name, "_meta": {"progressToken": number}}
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}


def result(number):
    return {"jsonrpc": "2.0", "id": number, "result": {"id": 2}}


@pytest.mark.parametrize("live", [0, 7, "a-b"])
def test_a_json_rpc_call_is_answered_under_its_own_id(live):
    player = player_of((request(call(2)), reply(result(2))))
    assert said(player, request(call(live))) == result(live)
    assert player.match(request(call(2, "subtract")), "") is None


def test_a_batch_is_answered_call_by_call():
    player = player_of((request([call(1), call(2, "b")]), reply([result(2), result(1)])))
    assert said(player, request([call(2), call(3, "b")])) == [result(3), result(2)]


def test_a_stream_gets_the_id_and_the_token_but_a_servers_request_keeps_its_own():
    def messages(number):
        progress = {"method": "notifications/progress", "params": {"progressToken": number}}
        return [progress, {"id": 2, "method": "ping"}, result(number)]

    events = tuple(b"data: %b\n\n" % json.dumps(message).encode() for message in messages(2))
    answer = player_of((request(call(2)), Response(200, SSE, events))).match(request(call(9)), "")
    assert [json.loads(event[6:]) for event in answer.response.chunks] == messages(9)


def test_the_id_counts_where_the_answer_comes_another_way():
    player = player_of((request(call(2)), Response(202)))
    assert player.match(request(call(3)), "") is None
    assert player.match(request(call(2)), "").outcome == "hit"


@pytest.mark.parametrize(
    ("mask", "value"),
    [
        ("tmpdir", "/tmp/run"),
        ("tmpdir", r"C:\Temp\run"),
        ("tool-call-id", "adk-AbCdEfGh"),
        ("uuid", "ffffffff-ffff-ffff-ffff-ffffffffffff"),
        ("uuid", "abcdefabcdef4abcabcdefabcdefabcd"),
        *(("timestamp", value) for value in ("9:05 pm", "20260102T030405", "1760000000")),
        *(("date", value) for value in ("2026-01-02", "1/2/26", "2.1.2026")),
        *(("date", f"{month} 3") for month in month_name[1:]),
    ],
)
def test_each_form_is_hidden_also_when_its_text_comes_again(mask, value):
    masks = Masks([mask])
    for _ in range(2):
        [hidden] = masks.hidden([f"See {value} now"] * 2).values()
        assert [found.text for found in hidden] == [value, value]


def test_a_call_id_is_numbered_by_its_request_and_not_by_an_earlier_one():
    masks = Masks(["tool-call-id"])
    one, other = "call_AbCdEfGh1", "call_AbCdEfGh2"
    assert masks.apply([one, other]) == masks.apply([other, one])
    assert masks.apply([one, other]) != masks.apply([one, one])
