import copy
import json
import re

import pytest

from cassette.compare.documents import compare_snapshots
from support.snapshots import snapshot, told

RESULT_ID = "content.parts[0].function_response.id"


def tool(snapshot, index):
    return next(iter(snapshot["events"][index]["content"]["parts"][0].values()))


def test_one_event_that_becomes_three_is_two_insertions(a, b):
    a["events"], b["events"] = a["events"][1:2], b["events"][:3]
    assert told(a, b) == ["added events[0]", "added events[2]"]


def test_the_summary_event_coming_back_last_is_one_move(a, b):
    for side in (a, b):
        said = {"role": "user", "parts": [{"text": "Summary so far"}]}
        side["events"].insert(0, {"author": "system", "content": said, "timestamp": 1.9e9})
    b["events"].append(b["events"].pop(0))
    (move,) = compare_snapshots(a, b).diffs
    assert (move.kind, move.field_path, move.event_index) == ("moved", "events[0]", 0)
    assert (move.reference_value, move.candidate_value) == (0, 12)


def test_neighbours_that_swap_are_a_reordering(a, b):
    b["events"][3:5] = b["events"][4], b["events"][3]
    assert told(a, b) == ["reordered events"]


def test_an_event_that_moved_and_changed_is_still_paired(a, b):
    b["events"].append(b["events"].pop(0) | {"author": "system"})
    assert told(a, b) == ["moved events[0]", "changed events[11].author"]


def test_a_loss_is_found_though_every_event_changed(a, b):
    del b["events"][5]
    for event in b["events"]:
        event["branch"] = None
    assert [line for line in told(a, b) if "branch" not in line] == ["removed events[5]"]


def test_another_speakers_event_in_the_same_place_is_a_loss_and_an_insertion(a, b):
    b["events"][3] = snapshot(seed=9)["events"][0]
    assert told(a, b) == ["removed events[3]", "added events[3]"]


def test_ids_of_one_store_tell_which_of_equal_events_was_lost():
    a = snapshot(alike=True)
    b = copy.deepcopy(a)
    del b["events"][5]
    assert told(a, b) == ["removed events[5]"]


def test_one_move_among_equal_events():
    a, b = (snapshot(run=run, alike=True) for run in (0, 1))
    a["events"][0]["author"] = b["events"][0]["author"] = "system"
    b["events"].append(b["events"].pop(0))
    assert told(a, b) == ["moved events[0]"]


def test_a_reordering_with_repeated_content_is_still_one_difference(a, b):
    for side in (a, b):
        for event in side["events"][3::4]:
            event |= {"content": {"parts": [{"text": "Done."}]}, "actions": {}}
    b["events"].reverse()
    assert told(a, b) == ["reordered events"]


def test_a_shifted_invocation_among_equal_events_is_no_move():
    a, b = (snapshot(run=run, alike=True) for run in (0, 1))
    b["events"][3]["invocation_id"] = b["events"][4]["invocation_id"]
    assert told(a, b) == ["changed events[3].invocation_id"]


def test_events_that_come_to_share_an_id(a, b):
    b["events"][4]["id"] = b["events"][1]["id"]
    assert told(a, b) == told(b, a) == ["changed events[4].id"]
    assert "events[1] in the candidate" in compare_snapshots(a, b).diffs[0].note


def test_ids_correspond_across_the_two_lists(a, b):
    for side in (a, b):
        side["historical_events"], side["events"] = side["events"][:2], side["events"][2:]
    assert told(a, b) == []
    tool(b, 0)["id"] = "other"
    assert told(a, b) == [f"changed events[0].{RESULT_ID}"]


def test_merged_and_split_invocations(a, b):
    for event in b["events"][4:8]:
        event["invocation_id"] = b["events"][0]["invocation_id"]
    assert told(a, b) == told(b, a) == [f"changed events[{n}].invocation_id" for n in range(4, 8)]


def test_the_odd_one_out_of_an_invocation_is_blamed(a, b):
    b["events"][4]["invocation_id"] = "stray"
    assert told(a, b) == ["changed events[4].invocation_id"]


def test_a_parent_must_be_the_corresponding_invocation(a, b):
    for side in (a, b):
        side["events"][8]["parent_invocation_id"] = side["events"][0]["invocation_id"]
    assert told(a, b) == []
    b["events"][8]["parent_invocation_id"] = b["events"][4]["invocation_id"]
    assert told(a, b) == ["changed events[8].parent_invocation_id"]


def test_results_that_answer_each_others_calls(a, b):
    tool(b, 2)["id"], tool(b, 6)["id"] = tool(b, 6)["id"], tool(b, 2)["id"]
    assert told(a, b) == [f"changed events[{n}].{RESULT_ID}" for n in (2, 6)]


def test_reordered_parallel_calls_keep_their_results(a, b):
    for side in (a, b):
        side["events"][1]["content"]["parts"] += side["events"].pop(5)["content"]["parts"]
    b["events"][1]["content"]["parts"].reverse()
    assert told(a, b) == ["reordered events[1].content.parts"]


@pytest.mark.parametrize("lack", [None, ""])
def test_a_missing_id_is_no_fresh_id(a, b, lack):
    b["events"][0]["id"] = tool(b, 1)["id"] = lack
    assert told(a, b) == [
        "changed events[0].id",
        "changed events[1].content.parts[0].function_call.id",
    ]


@pytest.mark.parametrize("key", ["id", "timestamp"])
def test_ids_and_times_in_payloads_are_data(a, b, key):
    tool(b, 2)["response"][key] += 1
    assert told(a, b) == [f"changed events[2].content.parts[0].function_response.response.{key}"]


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        (None, [], False),
        (["x", "y"], ["y", "x", "x"], False),
        (["x"], None, True),
        (["x", "y"], ["x", "z"], True),
    ],
)
def test_long_running_tool_ids_are_a_set(a, b, old, new, differs):
    a["events"][1]["long_running_tool_ids"], b["events"][1]["long_running_tool_ids"] = old, new
    assert told(a, b) == ["changed events[1].long_running_tool_ids"] * differs


def test_long_running_tool_ids_follow_their_calls(a, b):
    for side in (a, b):
        side["events"][1]["long_running_tool_ids"] = [tool(side, 1)["id"]]
    assert told(a, b) == []
    b["events"][1]["long_running_tool_ids"] = [tool(b, 5)["id"]]
    assert told(a, b) == ["changed events[1].long_running_tool_ids"]


@pytest.mark.parametrize(
    ("spoil", "note"),
    [
        (lambda time: None, "a number became null"),
        (lambda time: time * 1000, "seconds became milliseconds"),
        (lambda time: int(time * 1e9), "seconds became nanoseconds"),
        (str, "seconds became seconds as text"),
        (lambda time: "2031-05-06T07:08:09Z", "seconds became a date"),
        (lambda time: time - 60, "is earlier than events[2] in the candidate only"),
    ],
)
def test_a_spoilt_timestamp_is_one_difference(a, b, spoil, note):
    b["events"][3]["timestamp"] = spoil(b["events"][3]["timestamp"])
    (difference,) = compare_snapshots(a, b).diffs
    assert (difference.field_path, difference.note) == ("events[3].timestamp", note)


def test_a_step_back_on_both_sides_or_a_coarser_clock_is_no_difference(a, b):
    for side in (a, b):
        side["events"][3]["timestamp"] -= 60
    b["events"][7]["timestamp"] = b["events"][6]["timestamp"]
    assert told(a, b) == []


def test_dates_must_not_run_backwards_either(a, b):
    for side, zone in ((a, "Z"), (b, "+02:00")):
        for second, event in enumerate(side["events"]):
            event["timestamp"] = f"2031-05-06T07:08:{second + 10}{zone}"
    assert told(a, b) == []
    a["events"][5]["timestamp"] = "2031-05-06T07:08:00Z"
    assert told(a, b) == ["changed events[5].timestamp"]


def test_memory_hits_are_a_multiset(a, b):
    b["memory"]["parcel"] = a["memory"]["parcel"][::-1]
    assert told(a, b) == []
    b["memory"]["parcel"].append(a["memory"]["parcel"][0])
    assert [line.partition("[")[0] for line in told(a, b)] == ["added memory.parcel"]


def test_a_changed_hit_finds_its_partner_at_any_rank(a, b):
    hits = b["memory"]["parcel"] = copy.deepcopy(a["memory"]["parcel"][::-1])
    hits[0]["content"]["parts"][0]["text"] += " now"
    assert told(a, b) == ["changed memory.parcel[0].content.parts[0].text"]


@pytest.mark.parametrize("camel", [False, True])
def test_adk_exports_in_either_spelling(a, b, camel):
    def exported(side):
        events = side["events"]
        events[2]["actions"] |= {
            "requested_tool_confirmations": {tool(side, 1)["id"]: {"hint": "sure?"}},
            "rewind_before_invocation_id": events[0]["invocation_id"],
            "compaction": {"start_timestamp": events[0]["timestamp"]},
        }
        session = {"id": "s1", "app_name": "shop", "state": {}, "events": events}
        text = json.dumps(session | {"last_update_time": events[-1]["timestamp"]})
        if camel:
            text = re.sub(r'_(\w)(?=\w*":)', lambda found: found[1].upper(), text)
        return json.loads(text)

    assert told(exported(a), exported(b)) == []
    b["events"][5]["id"] = b["events"][4]["id"]
    (difference,) = compare_snapshots(exported(a), exported(b)).diffs
    assert (difference.field_path, difference.session_id) == ("events[5].id", "s1")


@pytest.mark.parametrize("app", ["app_name", "appName"])
def test_an_adk_export_against_a_snapshot(app):
    event = {"author": "user", "content": {"parts": [{"text": "Hi"}]}}
    export = {"id": "s1", app: "shop", "state": {}, "events": [event | {"branch": None}]}
    snapshot = {"session_id": "s1", "app_name": "shop", "state": {}, "events": [event]}
    assert told(export, snapshot) == told(snapshot, export) == []
    assert told(export, snapshot | {"session_id": "s2"}) == ["changed session_id"]
    assert told(export, snapshot | {"state": {"cart": None}}) == ["added state.cart"]


def test_item_lists():
    def items(call, answered):
        return [
            {"role": "user", "content": "Where is my parcel?"},
            {"type": "function_call", "id": f"fc_{call}", "call_id": call, "arguments": "{}"},
            {"type": "function_call_output", "call_id": answered, "output": "in Oslo"},
            {"role": "assistant", "tool_calls": [{"id": f"{call}2", "function": {"name": "f"}}]},
            {"role": "tool", "tool_call_id": f"{call}2", "content": "done"},
        ]

    assert told(items("x", "x"), items("y", "y")) == []
    report = compare_snapshots(items("x", "x"), items("y", "z"))
    assert [(d.field_path, d.event_index) for d in report.diffs] == [("[2].call_id", 2)]
    assert [(w.type, w.side) for w in report.warnings] == [("orphan-result", "candidate")]


@pytest.mark.parametrize(
    ("item", "lacking", "path"),
    [
        ({"type": "custom_tool_call", "call_id": "c"}, {"type": "custom_tool_call"}, "[1].call_id"),
        (
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}]},
            {"role": "user", "content": [{"type": "tool_result"}]},
            "[1].content[0].tool_use_id",
        ),
        (
            {"role": "assistant", "tool_calls": [{"id": "c"}], "tool_call_id": None},
            {"role": "assistant", "tool_calls": [{"id": "c"}]},
            "[1].tool_call_id",
        ),
    ],
)
def test_a_call_id_that_only_one_item_has_is_a_difference(item, lacking, path):
    first = {"role": "user", "content": "Hi"}
    assert told([first, item], [first, lacking]) == [f"removed {path}"]
    assert told([first, lacking], [first, item]) == [f"added {path}"]


def test_a_null_tool_call_id_makes_no_message_a_tool_result():
    messages = [{"role": "user", "content": "Hi", "tool_call_id": None}]
    assert compare_snapshots(messages, messages).warnings == []


def test_an_empty_signature_beside_a_tool_call():
    def messages(signature):
        thought = {"type": "thinking", "thinking": "Hm", "signature": signature}
        return [{"role": "assistant", "content": [thought, {"type": "tool_use", "id": "c"}]}]

    assert told(messages("c2lnbmVk"), messages("")) == []
