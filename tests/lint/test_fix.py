import json
import subprocess

import pytest

from support.command import run, run_json
from support.fixture_sets import calls, save, says, write_folder

HI = {"userMessage": "hi"}
FOLLOW_UP = says(**HI, toolCallId="call_1")
LOOPING = '{"fixtures":[%s,\n{"match":%%s,"response":%s}]}' % (  # noqa: UP031
    json.dumps(FOLLOW_UP),
    json.dumps(calls()["response"]),
)


def faults(path):
    (report,) = run_json("lint", path)[1]
    return {(f["rule"], f["file"], f["index"]): f["message"] for f in report["findings"]}


def matches_in(file):
    return [entry["match"] for entry in json.loads(file.read_bytes())["fixtures"]]


@pytest.mark.parametrize(
    ("before", "after", "encoding"),
    [
        ('{"turnIndex":0}', '{"turnIndex":0,"hasToolResult":false}', "utf-8"),
        (
            '{ "_": "é \\u00e9", "turnIndex": 0 }',
            '{ "_": "é \\u00e9", "turnIndex": 0, "hasToolResult": false }',
            "utf-8-sig",
        ),
        (
            '{\r\n\t"turnIndex" : 0\r\n}',
            '{\r\n\t"turnIndex" : 0,\r\n\t"hasToolResult" : false\r\n}',
            "utf-16",
        ),
    ],
)
def test_a_fix_keeps_the_files_own_style(tmp_path, before, after, encoding):
    (file := tmp_path / "a.json").write_bytes((LOOPING % before).encode(encoding))
    assert run("lint", file, "--fix").returncode == 0
    assert file.read_bytes() == (LOOPING % after).encode(encoding)


def test_diff_previews_and_changes_nothing(tmp_path):
    file = save(tmp_path / "a.json", [FOLLOW_UP, calls(**HI, turnIndex=0)])
    before = file.read_bytes()
    done = run("lint", file, "--diff", "--fix")
    added = [line for line in done.stdout.split("\n") if line.startswith("+{")]
    assert (done.returncode, len(added), file.read_bytes()) == (1, 1, before)
    assert '"turnIndex": 0, "hasToolResult": false}' in added[0]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("size", [3, 1_200])
def test_the_patch_makes_the_same_edits_as_the_fix(tmp_path, indent, size):
    entries = []
    for text in (f"<{number}>" for number in range(size)):
        entries += [calls("c", userMessage=text), says(userMessage=text, toolCallId="c")]
    for name in ("patched.json", "fixed.json"):
        (tmp_path / name).write_text(json.dumps({"fixtures": entries}, indent=indent))
    patch = run("lint", "patched.json", "--diff", cwd=tmp_path).stdout
    subprocess.run(["git", "apply", "-p0"], input=patch, text=True, cwd=tmp_path, check=True)
    run("lint", "fixed.json", "--fix", cwd=tmp_path)
    assert (tmp_path / "patched.json").read_text() == (tmp_path / "fixed.json").read_text()
    assert patch.count("\n-") == (size if indent else 1)


@pytest.mark.parametrize(("name", "encoding"), [("a.json", "utf-8-sig"), ("a b.json", "utf-8")])
def test_patch_applies_the_diff(tmp_path, name, encoding):
    (file := tmp_path / name).write_text(LOOPING % '{"turnIndex":0}', encoding)
    patch = run("lint", name, "--diff", cwd=tmp_path).stdout.encode()
    subprocess.run(["patch", "-p0", "--batch", "--fuzz=0"], input=patch, cwd=tmp_path, check=True)
    fixed = LOOPING % '{"turnIndex":0,"hasToolResult":false}'
    assert file.read_bytes() == fixed.encode(encoding)


def test_a_cure_may_take_several_edits(tmp_path):
    entries = [FOLLOW_UP, calls(**HI, turnIndex=0), says(userMessage="h", turnIndex=0)]
    file = save(tmp_path / "a.json", entries)
    assert run("lint", file, "--fix").returncode == 0
    assert [match.get("hasToolResult") for match in matches_in(file)] == [None, False, False]


@pytest.mark.parametrize(
    "entries",
    [
        pytest.param([calls(**HI)], id="the loop would only become a miss"),
        pytest.param(
            [calls("other", userMessage="hi there", hasToolResult=False), says(**HI), FOLLOW_UP],
            id="another conversation ends at the winner",
        ),
        pytest.param(
            [FOLLOW_UP, calls(**HI, turnIndex=0) | {"_lint_ignore": "tool-loop"}],
            id="the culprit has opted out",
        ),
        pytest.param(
            [calls(**HI, hasToolResult=False, contxt="a"), says(toolCallId="call_1", context="b")],
            id="the renamed context would orphan a follow-up",
        ),
        pytest.param([says(turnindex="one")], id="the renamed key would not load"),
    ],
)
def test_no_fix_is_made_that_breaks_something(tmp_path, entries):
    file = save(tmp_path / "a.json", entries)
    before = file.read_bytes()
    assert (run("lint", file, "--fix").returncode, file.read_bytes()) == (1, before)


def test_a_misspelt_key_is_corrected_and_only_selected_rules_are_fixed(tmp_path):
    entries = [says(user_message="bye", model="m"), FOLLOW_UP, calls(**HI, turnIndex=0)]
    file = save(tmp_path / "a.json", entries)
    assert run("lint", file, "--fix", "--select", "unknown-key").returncode == 0
    assert matches_in(file) == [
        {"userMessage": "bye", "model": "m"},
        *(e["match"] for e in entries[1:]),
    ]


def test_one_harmful_renaming_does_not_hold_back_the_others(tmp_path):
    entries = [calls(**HI, hasToolResult=False), says(usermessage="bye")]
    file = save(tmp_path / "a.json", [says(user_message="yo", hasToolResult=False), *entries])
    run("lint", file, "--fix")
    first, _, second = matches_in(file)
    # Corrected, the second would no longer answer the tool result.
    assert ("userMessage" in first, "userMessage" in second) == (True, False)


def test_fixing_a_generated_set_ends_its_relaxed_loops_adds_no_fault_and_is_final(tmp_path):
    folder = write_folder(tmp_path / "set", 300, seed=2, faults=0.5)
    before = faults(folder)
    curable = {key for key, message in before.items() if "strict rule it ends at" in message}
    run("lint", folder, "--fix")
    after, fixed = faults(folder), {file: file.read_bytes() for file in folder.iterdir()}
    assert curable and not curable & after.keys()
    assert after.keys() < before.keys()
    run("lint", folder, "--fix")
    assert {file: file.read_bytes() for file in folder.iterdir()} == fixed


def test_a_key_from_the_response_is_not_taken_for_a_slip(tmp_path):
    file = save(tmp_path / "a.json", [{"match": {"content": "hi"}, "response": {"content": "a"}}])
    assert run("lint", file, "--fix").returncode == 1
    assert matches_in(file) == [{"content": "hi"}]
