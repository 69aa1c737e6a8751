"""Every witness of a generated set shows its fault to a real server, and to `diagnose`."""

import json
from itertools import count

import pytest

from support.command import run_json, serving
from support.fixture_sets import generate, save, says

_test_ids = count()


@pytest.fixture(scope="module")
def linted(tmp_path_factory):
    entries = generate(160, seed=4, faults=0.6)
    entries += [says(userMessage="thanks", systemMessage=["a", "b"], toolName="t", model="m")] * 2
    # Each reply names its fixture.
    for index, entry in enumerate(entries := json.loads(json.dumps(entries))):
        entry["response"]["id"] = str(index)
    file = save(tmp_path_factory.mktemp("set") / "set.json", entries)
    _, (report,) = run_json("lint", file)
    findings = [finding for finding in report["findings"] if finding["witness"]]
    assert {finding["rule"] for finding in findings} >= {
        "unreachable",
        "tool-loop",
        "turn-divergence",
        "orphan-tool-call-id",
        "turn-gap",
        "duplicate-turn",
    }
    assert any("x-cassette-cursor" in finding["witness"]["headers"] for finding in findings)
    return file, findings


def send(server, witness):
    """The index of the fixture that answers, and its message."""
    headers = witness["headers"] | {"X-Test-Id": str(next(_test_ids))}
    for _ in range(int(headers.get("x-cassette-cursor", 0)) + 1):
        received = server.post(witness["url"], witness["body"], headers)
    if received.status == 404:
        return None, None
    return int(received.json()["id"]), received.json()["choices"][0]["message"]


def keeps_calling(server, witness):
    messages = list(witness["body"]["messages"])
    for _ in range(12):
        _, message = send(server, witness | {"body": witness["body"] | {"messages": messages}})
        if not (message and message.get("tool_calls")):
            return False
        ids = [call["id"] for call in message["tool_calls"]]
        messages += [message, *({"role": "tool", "tool_call_id": id, "content": "1"} for id in ids)]
    return True


def test_each_witness_shows_its_fault_over_http(linted):
    file, findings = linted
    with (
        serving("replay", file) as relaxed,
        serving("replay", file, "--strict-turn-index") as strict,
    ):
        for finding in findings:
            rule, witness = finding["rule"], finding["witness"]
            related = [other["index"] for other in finding["related"]]
            served, served_strictly = send(relaxed, witness)[0], send(strict, witness)[0]
            if rule == "tool-loop":
                assert served in related and keeps_calling(relaxed, witness), finding
                assert keeps_calling(strict, witness) != ("strict" in finding["message"]), finding
            elif rule == "turn-divergence":
                assert [served_strictly, served] == [None, *related][-2:], finding
                assert served != served_strictly
            elif rule == "turn-gap":
                assert (served_strictly, [served]) == (None, related), finding
            elif rule == "orphan-tool-call-id":
                assert served == finding["index"], finding
            else:
                assert [served] == related != [finding["index"]], finding
                only_relaxed = "only the relaxed" in finding["message"]
                assert (served_strictly == finding["index"]) == only_relaxed, finding


def test_each_witness_reproduces_through_diagnose(linted):
    file, findings = linted
    witnesses = "\n".join(json.dumps(finding["witness"]) for finding in findings)
    _, diagnoses = run_json("diagnose", "-", file, stdin=witnesses)
    for finding, diagnosis in zip(findings, diagnoses, strict=True):
        named = [place["index"] for place in finding["related"] or [finding]]
        assert diagnosis["match"]["index"] in named, finding
