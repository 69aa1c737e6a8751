"""What people dump from their frameworks: no noise between two runs, and no fault unseen."""

import copy
import json
from uuid import uuid4

import pytest

from cassette.compare.documents import compare_snapshots
from cassette.compare.verdict import DiffOptions
from cassette.values.paths import parse_path
from support.command import run, run_json


def told(a, b, **options):
    for name in ("ignore", "correspond"):
        options[name] = tuple(map(parse_path, options.get(name, ())))
    return [found.field_path for found in compare_snapshots(a, b, DiffOptions(**options)).diffs]


def fresh():
    return str(uuid4())


def langchain(order="order-1"):
    call = {"name": "find", "args": {"id": order}, "id": fresh(), "type": "tool_call"}
    about = {"id": fresh(), "system_fingerprint": fresh(), "model_name": "m"}
    return [
        {"type": "human", "content": "Where?", "id": fresh()},
        {
            "type": "ai",
            "content": "",
            "id": fresh(),
            "tool_calls": [call],
            "response_metadata": about,
        },
        {"type": "tool", "content": "Oslo", "id": fresh(), "tool_call_id": call["id"]},
    ]


def anthropic(order="order-1"):
    use = {"type": "tool_use", "id": fresh(), "name": "find", "input": {"id": order}}
    result = {"type": "tool_result", "tool_use_id": use["id"], "content": "Oslo"}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]


def content_blocks(order="order-1"):
    thought = {"type": "reasoning", "reasoning": "Look it up.", "id": f"rs_{uuid4().hex}"}
    text = {"type": "text", "text": "One moment.", "id": f"msg_{uuid4().hex}"}
    return [thought, text, *langchain(order)[1]["tool_calls"], *anthropic(order)[0]["content"]]


def converse(order="order-1"):
    """Bedrock's messages, after a reasoning item of OpenAI's."""
    use = {"toolUseId": fresh(), "name": "find", "input": {"id": order}}
    return [
        {"type": "reasoning", "summary": [], "encrypted_content": fresh()},
        {"role": "assistant", "content": [{"toolUse": use}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": use["toolUseId"]}}]},
    ]


def history(order="order-1"):
    messages = langchain(order)
    states = []
    parent = None
    for step in range(3):
        config = {"configurable": {"thread_id": "t", "checkpoint_id": fresh()}}
        state = {"values": {"messages": messages[: step + 1]}, "next": ["agent"], "config": config}
        state["metadata"] = {"step": step}
        state["created_at"] = f"2031-01-01T00:00:00.{uuid4().int % 10**6:06}+00:00"
        state["parent_config"] = parent
        state["tasks"] = [[fresh(), "agent", [], None, [{"value": "ok?", "id": fresh()}]]]
        states.insert(0, state)
        parent = config
    return states


def subgraph_history(order="order-1"):
    outer = f"outer:{fresh()}"
    inner = f"{outer}|inner:{fresh()}"
    parents = {"": fresh(), outer: fresh()}
    states = history(order)
    for state in states:
        config = state["config"]["configurable"]
        config["checkpoint_ns"] = inner
        config["checkpoint_map"] = parents | {inner: config["checkpoint_id"]}
        state["metadata"]["parents"] = parents
    return states


def stored_thread(order="order-1"):
    states = history(order)
    for step, state in enumerate(states):
        version = f"{step:032}.0.{uuid4().int}"
        state["channel_versions"] = {"messages": version}
        state["versions_seen"] = {"agent": {"messages": version}}
    return states


def test_another_subgraph_is_a_difference():
    renamed = json.loads(json.dumps(subgraph_history()).replace("inner:", "other:"))
    assert "[0].config.configurable.checkpoint_ns" in told(subgraph_history(), renamed)


DUMPS = {
    "messages": langchain,
    "messages_to_dict": lambda *a: [{"type": m["type"], "data": m} for m in langchain(*a)],
    "dumpd": lambda *a: [{"lc": 1, "id": ["langchain"], "kwargs": m} for m in langchain(*a)],
    "anthropic": anthropic,
    "converse": converse,
    "content blocks": content_blocks,
    "wrapped": lambda *a: {"id": "chat-1", "messages": anthropic(*a)},
    "history": history,
    "stored thread": stored_thread,
    "history of a subgraph": subgraph_history,
    "history of tuples": lambda *a: [list(state.values()) for state in history(*a)],
}


@pytest.mark.parametrize("dump", DUMPS.values(), ids=DUMPS)
def test_two_runs_match_but_an_id_that_a_tool_was_given_counts(dump):
    assert told(dump(), dump()) == []
    assert told(dump(), dump(), exact=True)
    found = told(dump(), dump("order-2"))
    assert found and all(path.endswith(("args.id", "input.id")) for path in found)


@pytest.mark.parametrize("form", ["{}", "AIMessage({})"])
def test_a_message_as_text_may_have_another_id(form):
    def dump(text):
        return {"last": form.format(f"content='{text}', additional_kwargs={{}}, id='{fresh()}'")}

    assert told(dump("yes"), dump("yes")) == []
    assert told(dump("yes"), dump("no")) == ["last"]


@pytest.mark.parametrize("key", ["input", "output"])
def test_a_tools_payload_in_a_vercel_message_is_data(key):
    def dump(name):
        part = {"toolCallId": fresh(), "toolName": "stop", key: {"container": {"id": name}}}
        return [{"role": "assistant", "content": [part]}]

    assert told(dump("web-1"), dump("web-2")) == [f"[0].content[0].{key}.container.id"]


def test_the_id_of_a_text_that_no_model_wrote_is_data():
    def dump(name):
        return [{"type": "text", "text": "Hi", "id": name}]

    assert told(dump("title"), dump("footer")) == ["[0].id"]


def test_links_must_hold():
    messages = langchain()
    messages[2]["tool_call_id"] = fresh()
    assert told(langchain(), messages) == ["[2].tool_call_id"]
    states = history()
    states[0]["parent_config"] = states[2]["config"]
    assert told(history(), states) == ["[0].parent_config.configurable.checkpoint_id"]


def test_fields_that_the_user_names_must_correspond(a, b):
    def orders(first, second, paid):
        return {"orders": [{"ref": first}, {"ref": second, "n": 2}], "paid": {"ref": paid}}

    named = {"correspond": ["..ref"]}
    assert told(orders(1, 2, 1), orders(8, 9, 8), **named) == []
    assert told(orders(1, 2, 1), orders(8, 9, 9), **named) == ["paid.ref"]
    for side, ref in ((a, "x"), (b, "y")):
        side["state"]["ref"] = side["events"][1]["ref"] = side["events"][2]["ref"] = ref
    assert told(a, b, **named) == []
    b["events"][2]["ref"] = "z"
    assert told(a, b, **named) == ["events[2].ref"]


def test_masks_apply_to_snapshots_and_plain_data(a, b):
    for side in (a, b):
        side["state"]["cart"] = side["events"][0]["note"] = f"cart {fresh()}"
    assert len(told(a, b)) == 2
    report = compare_snapshots(a, b, DiffOptions(masks=("uuid",)))
    assert (report.diffs, report.warnings) == ([], [])
    assert told({"x": fresh()}, {"x": fresh()}, masks=("uuid",)) == []
    assert told(a, b, ignore=["..cart", "..note"]) == []


def test_sessions_in_a_list_pair_by_their_ids(a, b):
    def listed(side, *names):
        return [copy.deepcopy(side) | {"session_id": name, "summary": {}} for name in names]

    others = listed(b, "s3", "s2", "s1")
    assert told(listed(a, "s1", "s2", "s3"), others) == []
    others[0]["events"][2]["author"] = "user"
    report = compare_snapshots({"sessions": listed(a, "s0", "s3")}, {"sessions": others[:1]})
    assert [(d.field_path, d.kind) for d in report.diffs] == [
        ("sessions[0]", "removed"),
        ("sessions[0].events[2].author", "changed"),
    ]
    assert (report.diffs[1].session_id, report.diffs[1].event_index) == ("s3", 2)


def test_one_adk_session_in_both_spellings():
    def event(delta):
        return {"author": "a", "invocationId": "i", "actions": {"stateDelta": delta}}

    snake = {"author": "a", "invocation_id": "i", "actions": {"state_delta": {"my_key": 1}}}
    dumped = {"id": "s", "app_name": "x", "events": [snake | {"error_code": None}]}
    assert told(dumped, {"id": "s", "appName": "x", "events": [event({"my_key": 1})]}) == []
    assert len(told(dumped, {"id": "s", "appName": "x", "events": [event({"myKey": 1})]})) == 2


def test_a_compaction_must_cover_the_same_events(a, b):
    def compact(side, last):
        times = [event["timestamp"] for event in side["events"]]
        compaction = {"start_timestamp": times[0], "end_timestamp": times[last]}
        side["events"][5]["actions"] |= {"compaction": compaction}
        return side

    assert told(compact(a, 3), compact(b, 3)) == []
    assert told(a, compact(b, 2)) == ["events[5].actions.compaction.end_timestamp"]


def test_exact_names_a_lost_event_and_a_shifted_time(tmp_path, a):
    lost, shifted = copy.deepcopy(a), copy.deepcopy(a)
    del lost["events"][1]
    shifted["events"][3]["timestamp"] += 0.001
    copies = {"old": [a, a, a], "new": [a | {"backend_name": "postgres"}, lost, shifted]}
    for folder, sessions in copies.items():
        (tmp_path / folder).mkdir()
        for number, session in enumerate(sessions):
            (tmp_path / folder / f"{number}.json").write_text(json.dumps(session))
    _, (report,) = run_json("diff", "old", "new", "--exact", cwd=tmp_path)
    assert [(d["file"], d["field_path"], d["kind"]) for d in report["diffs"]] == [
        ("1.json", "events[1]", "removed"),
        ("2.json", "events[3].timestamp", "changed"),
    ]


def test_json_lines_by_name_or_by_content(tmp_path):
    def lines(messages):
        return "".join(json.dumps(message) + "\r\n" for message in messages)

    (tmp_path / "a.jsonl").write_text(lines(langchain()) + "\n", encoding="utf-8-sig")
    assert run("diff", "a.jsonl", "-", stdin=lines(langchain()), cwd=tmp_path).returncode == 0
    broken = run("diff", "a.jsonl", "-", stdin=lines(langchain()) + "{\n", cwd=tmp_path)
    assert broken.returncode == 2 and ":4: invalid JSON" in broken.stderr


def test_links_must_hold_in_a_bare_list_of_messages():
    messages = converse()
    messages[2]["content"][0]["toolResult"]["toolUseId"] = fresh()
    assert told(converse(), messages) == ["[2].content[0].toolResult.toolUseId"]


def test_exact_compares_a_reasoning_signature():
    def thought():
        block = {"type": "thinking", "thinking": "Hm.", "signature": fresh()}
        return [{"role": "assistant", "content": [block]}]

    assert told(thought(), thought()) == []
    assert told(thought(), thought(), exact=True) == ["[0].content[0].signature"]


def test_a_record_with_a_text_for_its_state_or_summary_is_no_snapshot():
    ticket = {"case_id": "A-1", "state": "open", "summary": "The printer jams"}
    assert told(ticket, ticket | {"case_id": "B-2"}) == ["case_id"]
