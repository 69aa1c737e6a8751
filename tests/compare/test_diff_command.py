import json
from pathlib import Path

import pytest
import yaml

from support.command import run, run_json

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.fixture
def write(tmp_path):
    def write(name, value):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(value if isinstance(value, bytes) else json.dumps(value).encode())
        return path

    return write


def test_the_samples():
    done = run("diff", "a.json", "b.json", cwd=SAMPLES)
    assert done.returncode == 1
    for shown in ("events[4]", r'"Wien\xa0Hbf"', "[- and booked one berth-]", "summary overwrite"):
        assert shown in done.stdout
    assert "5 differences" in done.stdout and "\x1b" not in done.stdout


def test_the_json_report(write, a, b):
    b["events"][2]["author"] = "user"
    del b["state"]["turns"]
    status, (report,) = run_json("diff", write("a.json", a), "-", stdin=json.dumps(b))
    assert (status, report["status"], report["summary_issues"]) == (1, "mismatch", [])
    assert report["diffs"][0] == {
        "field_path": "events[2].author",
        "kind": "changed",
        "session_id": "s1",
        "event_index": 2,
        "summary_id": None,
        "reference_backend": "run0",
        "candidate_backend": "run1",
        "reference_value": "agent",
        "candidate_value": "user",
        "allowed": False,
        "reason": None,
    }
    assert "candidate_value" not in report["diffs"][1]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("b.json", lambda value: b"\xef\xbb\xbf" + json.dumps(value).encode()),
        (
            "b.json",
            lambda value: json.dumps(value, indent=1).replace("\n", "\r\n").encode("utf-16"),
        ),
        ("b.json", lambda value: b"\n" + json.dumps(value, sort_keys=True).encode()),
        ("b.YML", lambda value: b"# saved by hand\n" + yaml.safe_dump(value).encode()),
    ],
)
def test_however_a_snapshot_is_saved(write, a, b, name, save):
    a["state"] |= {"big": 2**70 + 1, "one": 1}
    b["state"] |= {"big": 2**70 + 1, "one": 1.0}
    assert run("diff", write("a.json", a), write(name, save(b))).returncode == 0


def test_nan_equals_itself_and_the_report_stays_json(write):
    a, b = write("a.json", b'{"x": NaN, "y": NaN}'), write("b.yaml", b"{x: .nan, y: null}")
    (difference,) = run_json("diff", a, b)[1][0]["diffs"]
    assert (difference["field_path"], difference["reference_value"]) == ("y", "NaN")


def test_rules_and_limits_from_the_command_line(write):
    files = write("sqlite.json", {"n": 1, "at": 1}), write("redis.json", {"n": 2, "at": 2})
    rules = write(
        "allow.yaml", b"- {path: n, reason: counted apart, backend_pair: [redis, sqlite]}"
    )
    command = ("diff", *files, "--allow", rules, "--ignore", "at")
    assert "over the limit of 10%" in run(*command).stdout
    done = run(*command, "--max-allowed-ratio", 1)
    assert done.returncode == 0 and "allowed: counted apart" in done.stdout


def test_folders_are_compared_file_by_file(write, tmp_path, a, b):
    write("old/same.json", a), write("new/same.json", b), write("old/gone.json", {})
    write("old/sub/c.json", a), write("new/sub/c.json", b | {"state": a["state"] | {"turns": 0}})
    rules = [{"path": path, "reason": "known"} for path in ("state.turns", "state.stale")]
    status, (report,) = run_json("diff", "old", "new", "--allow", write("r", rules), cwd=tmp_path)
    assert status == 1
    assert [(d["file"], d["kind"], d["allowed"]) for d in report["diffs"]] == [
        ("gone.json", "removed", False),
        ("sub/c.json", "changed", True),
    ]
    assert [w["field_path"] for w in report["warnings"]] == ["state.stale"]


def test_an_unreadable_file_hides_no_difference_and_allows_no_match(write, tmp_path):
    write("old/a.json", {}), write("old/b.json", {"n": 1}), write("new/b.json", {"n": 1})
    (tmp_path / "new/a.json").write_text("{")
    done = run("diff", "old", "new", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "") and "new/a.json" in done.stderr
    write("new/b.json", {"n": 2})
    done = run("diff", "old", "new", cwd=tmp_path)
    assert done.returncode == 2 and "b.json" in done.stdout and "new/a.json" in done.stderr


def test_users_text_stays_text(write):
    odd = "[red]\x1b[2J | `x` @team <b>\n::error::"
    files = write("a.json", {odd: "", "v": ""}), write("b.json", {odd: odd, "v": "\u202e"})
    table = run("diff", *files).stdout
    assert "[red]" in table and not {"\x1b", "\u202e"} & set(table) and "\n::" not in table
    rows = [r for r in run("diff", *files, "--format=markdown").stdout.split("\n") if "@team" in r]
    assert len(rows) == 1 and rows[0].replace("\\|", "").count("|") == 4
    assert rows[0].startswith("| `` ") and rows[0].endswith(" `` |")


def test_markdown_fits_a_comment(write):
    files = [write(f"{n}.json", {f"key{k}": n for k in range(3000)}) for n in (1, 2)]
    text = run("diff", *files, "--format=markdown").stdout
    assert "3,000 differences" in text and "too long" in text and len(text) < 65_536


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"events": [\n{"a": }]}', "bad.json:2: invalid JSON"),
        (b'{"session_id": 1, "events": ["\xff"]}', "not UTF-8"),
        (b'{"session_id": 1, "events": [' + b"1" * 5000 + b"]}", "too many digits"),
        (b"", "bad.json: this file is empty"),
        (b"[" * 5000 + b"]" * 5000, "nested"),
    ],
    ids=["syntax", "encoding", "number", "empty", "depth"],
)
def test_bad_input_is_one_line(write, a, content, cause):
    done = run("diff", write("a.json", a), write("bad.json", content))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_a_file_is_not_compared_with_a_folder(write, tmp_path):
    done = run("diff", tmp_path, write("a.json", {}))
    assert done.returncode == 2 and "no folder" in done.stderr


def test_events_beside_a_list_of_sessions(write):
    sessions = [{"session_id": "s", "events": []}]
    a = write("a.json", {"sessions": sessions, "events": ["started"]})
    b = write("b.json", {"sessions": sessions, "events": ["stopped"]})
    status, [report] = run_json("diff", a, b)
    assert (status, [found["field_path"] for found in report["diffs"]]) == (1, ["events[0]"])


def test_ignoring_calls_makes_no_orphans_of_their_results(write):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    results = [{"role": "tool", "tool_call_id": name, "content": "ok"} for name in ("c1", "c2")]
    a = write("a.json", [{"role": "assistant", "tool_calls": [call]}, *results])
    _, [report] = run_json("diff", a, a, "--ignore", "[*].tool_calls")
    told = [warning["message"] for warning in report["warnings"]]
    assert told == 2 * ["the tool result for c2 has no call before it"]
