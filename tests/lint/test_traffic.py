"""`lint --requests` reaches the fixtures that a server would serve."""

import json

import pytest

from support.command import run_json
from support.fixture_sets import save, says

HI = [{"role": "user", "content": "hi"}]
GEMINI = {
    "system_instruction": {"parts": [{"text": "be brief"}]},
    "contents": [{"role": "user", "parts": [{"text": "hi"}]}],
}
DEVELOPER = {"model": "m", "messages": [{"role": "developer", "content": "be brief"}, *HI]}
FALLBACK = {"url": "/api/v1/chat/completions", "body": {"models": ["a", "b"], "messages": HI}}


def reached_off_turn(folder, entries, requests, *flags):
    (traffic := folder / "traffic.jsonl").write_text("\n".join(map(json.dumps, requests)))
    file = save(folder / "a.json", entries)
    _, (report,) = run_json("lint", file, "--requests", traffic, "--select", "wrong-turn", *flags)
    return [finding["index"] for finding in report["findings"]]


@pytest.mark.parametrize(
    ("match", "sent", "flags", "reached"),
    [
        ({"systemMessage": "brief"}, GEMINI, [], [0]),
        ({"systemMessage": "brief"}, DEVELOPER, [], []),
        ({"systemMessage": "brief"}, DEVELOPER, ["--full-reading"], [0]),
        ({"model": "b"}, FALLBACK, [], [0]),
    ],
)
def test_a_request_is_read_as_the_server_reads_it(tmp_path, match, sent, flags, reached):
    assert reached_off_turn(tmp_path, [says(**match, turnIndex=1)], [sent], *flags) == reached


def test_a_conversation_is_followed_by_its_id(tmp_path):
    opening = {"match": {"userMessage": "hi"}, "response": {"id": "resp_1", "content": "ok"}}
    entries = [says(userMessage="more", systemMessage="brief", turnIndex=0), opening]
    first = {"model": "m", "input": [{"role": "system", "content": "be brief"}, *HI]}
    second = {"model": "m", "input": "more", "previous_response_id": "resp_1"}
    assert reached_off_turn(tmp_path, entries, [first, second]) == [0]
