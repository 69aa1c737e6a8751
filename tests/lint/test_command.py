import json
from pathlib import Path

import pytest

from cassette.render.lint_manual import manual_of
from support.command import run, run_json
from support.fixture_sets import calls, save, says, write_folder

HI = {"userMessage": "hi"}
LOOPING = [says(**HI, toolCallId="call_1"), calls(**HI, turnIndex=0)]
ROOT = Path(__file__).parents[2]


def report_of(*args, **options):
    status, (report,) = run_json("lint", *args, **options)
    assert status == bool(report["findings"])
    return report


def found(*args, **options):
    return [(f["rule"], f["file"], f["index"]) for f in report_of(*args, **options)["findings"]]


def test_a_finding_has_its_place_its_rival_and_a_witness(tmp_path):
    save(tmp_path / "set/a.json", [says(**HI)])
    save(tmp_path / "set/deep/b.json", [says(model="m", toolName="t"), says(userMessage="hi you")])
    (finding,) = report_of("set", "set/a.json", cwd=tmp_path)["findings"]
    assert finding["related"] == [{"file": "set/a.json", "line": 2, "index": 0}]
    assert finding["witness"]["body"]["messages"] == [{"role": "user", "content": "hi you"}]
    wanted = {"rule": "unreachable", "severity": "warning", "file": "set/deep/b.json", "line": 3}
    assert wanted.items() <= finding.items()


def test_a_broken_file_is_a_finding_and_the_rest_are_linted(tmp_path):
    (tmp_path / "a.json").write_text('{"fixtures": [\n,]}')
    (tmp_path / "b.json").write_text('{"fixtures": 3}')
    (tmp_path / "empty.json").touch()
    (tmp_path / "package.json").write_text('{"name": "other"}')
    save(tmp_path / "c.json", [says(), says()])
    assert set(found(".", cwd=tmp_path)) == {
        ("broken-file", "./a.json", None),
        ("broken-file", "./b.json", None),
        ("broken-file", "./empty.json", None),
        ("unreachable", "./c.json", 1),
    }


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "name a fixture file"),
        (["missing"], "no such file"),
        (["a.json", "empty"], "empty: nothing to lint"),
        (["other.json"], "nothing to lint"),
        (["a.json", "--select", "unreachabel"], "did you mean unreachable?"),
        (["--explain", "nonsense"], "there is no rule"),
        (["a.json", "--ignore", "tool-loop"], "--ignore-rule tool-loop"),
        (["a.json", "--max-age", "soon"], "90d"),
        (["a.json", "--baseline", "missing.json"], "--update-baseline"),
        (["a.json", "--baseline", "other.json", "--update-baseline"], "no lint baseline"),
        (["a.json", "--requests", "other.json"], "no chat or embedding request"),
    ],
)
def test_bad_input_is_exit_2_and_changes_no_file(tmp_path, args, cause):
    files = [save(tmp_path / "a.json", LOOPING), tmp_path / "other.json"]
    files[1].write_text('{"name": "other"}')
    (tmp_path / "empty").mkdir()
    before = [file.read_bytes() for file in files]
    done = run("lint", *args, "--fix", cwd=tmp_path)
    assert (done.returncode, done.stdout, [file.read_bytes() for file in files]) == (2, "", before)
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("flags", "rules"),
    [
        (["--select", "tool-loop,off-turn"], {"tool-loop", "off-turn"}),
        (["--ignore-rule", "tool-loop", "--ignore-rule", "unreachable"], {"turn-divergence"}),
        (["--select", "unreachable", "--extend-select", "off-turn"], {"unreachable", "off-turn"}),
    ],
)
def test_rules_can_be_chosen(tmp_path, flags, rules):
    assert {rule for rule, _, _ in found(save(tmp_path / "a.json", LOOPING), *flags)} == rules


def test_a_baseline_fails_only_on_new_findings(tmp_path):
    file, baseline = save(tmp_path / "a.json", LOOPING), tmp_path / "known.json"
    assert run("lint", file, "--baseline", baseline, "--update-baseline").returncode == 0
    save(file, [says(userMessage="new"), *LOOPING])
    assert found("a.json", "--baseline", baseline, cwd=tmp_path) == []
    save(file, [*LOOPING, LOOPING[0]])
    assert {index for _, _, index in found(file, "--baseline", baseline)} == {2}


def test_a_json_report_serves_as_a_baseline(tmp_path):
    file = save(tmp_path / "a.json", LOOPING)
    (baseline := tmp_path / "known.json").write_text(json.dumps(report_of(file)))
    assert report_of(file, "--baseline", baseline)["summary"]["accepted"] == 3


def tallies(report):
    table = report["strict_versus_relaxed"]
    return table["source"], list(table["own_turn"].values()), list(table["off_turn"].values())


def test_the_table_counts_minimal_requests(tmp_path):
    report = report_of(save(tmp_path / "a.json", LOOPING))
    assert tallies(report) == ("fixtures", [2, 1, 0, 0, 1], [4, 0, 2, 0, 2])


@pytest.mark.parametrize("form", ["lines", "tape"])
def test_the_table_plays_real_traffic_with_its_sequences(tmp_path, form):
    file = save(tmp_path / "a.json", [says(**HI, turnIndex=1, sequenceIndex=0)])
    user, assistant = ({"role": role, "content": "hi"} for role in ("user", "assistant"))
    bodies = [{"model": "m", "messages": m} for m in ([user], [user, assistant, user])]
    request = {"method": "POST", "uri": "https://x.test/v1/chat/completions", "headers": {}}
    response = {"status": {"code": 200}, "headers": {}, "body": {"string": ""}}
    tape = [{"request": request | {"body": json.dumps(b)}, "response": response} for b in bodies]
    text = "\n\n".join(map(json.dumps, bodies if form == "lines" else [{"interactions": tape}]))
    (traffic := tmp_path / "traffic.json").write_text(text)
    # The relaxed rule spends the one step early, and has none left at its own turn.
    assert tallies(report_of(file, "--requests", traffic))[:2] == ("requests", [2, 0, 1, 1, 0])


def test_many_findings_read_as_a_short_list_worst_first(tmp_path):
    folder = write_folder(tmp_path / "set", 1_500, faults=0.5)
    lines = run("lint", folder).stdout.split("\n")
    headings = [line.split("[")[0] for line in lines if line.startswith(("error[", "warning["))]
    assert len(lines) < 160 and headings == sorted(headings) and headings[0] == "error"
    assert lines[1].startswith(f"  {folder}/suite-") and '"match": { "userMessage"' in lines[2]
    assert lines[-2].startswith("1 or 2 off")
    places = [line for line in run("lint", folder, "--all").stdout.split("\n") if "│" in line]
    assert len(places) == len(report_of(folder)["findings"]) > 500


def test_sarif_locates_each_result_and_describes_its_rule(tmp_path):
    save(tmp_path / "a b.json", LOOPING)
    (sarif,) = json.loads(run("lint", "a b.json", "--format", "sarif", cwd=tmp_path).stdout)["runs"]
    loop = next(result for result in sarif["results"] if result["ruleId"] == "tool-loop")
    assert sarif["tool"]["driver"]["rules"][loop["ruleIndex"]]["id"] == "tool-loop"
    assert loop["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b.json"},
        "region": {"startLine": 3},
    }


def test_text_from_fixtures_stays_text(tmp_path):
    save(tmp_path / "a,b.json", [says(toolCallId="100%\n::error::\x1b[2J[bold]")])
    github = run("lint", "a,b.json", "--format", "github", cwd=tmp_path).stdout
    assert github.startswith(
        "::warning file=a%2Cb.json,line=2,title=cassette orphan-tool-call-id::"
    )
    assert github.endswith("`100%25%0A::error::\\x1b[2J[bold]`\n")
    assert "`100%\\n::error::\\x1b[2J[bold]`" in run("lint", "a,b.json", cwd=tmp_path).stdout


def test_explain_prints_a_rules_manual_entry():
    done = run("lint", "--explain", "tool-loop")
    assert done.returncode == 0 and '"hasToolResult": false' in done.stdout


def test_the_rule_reference_is_up_to_date():
    reference = (ROOT / "docs/lint.md").read_text(encoding="utf-8").partition("\n## Rules\n\n")[2]
    assert reference == manual_of("all"), "end docs/lint.md with `cassette lint --explain all`"


def test_the_sample_shows_a_loop_and_a_hidden_fixture():
    rules = {rule for rule, _, _ in found("fixtures/", cwd=ROOT / "samples")}
    assert rules == {"tool-loop", "turn-divergence", "unreachable"}


def test_each_fixture_that_traffic_reaches_off_its_turn_is_named_once(tmp_path):
    turns = {"one": 0, "two": 0, "three": 5, "four": 0}
    entries = [says(userMessage=text, turnIndex=turn) for text, turn in turns.items()]
    entries[3]["_lint_ignore"] = "wrong-turn"
    history, lines = [], []
    for text in [*turns, "two"]:
        history.append({"role": "user", "content": text})
        lines.append(json.dumps({"model": "m", "messages": history}))
        history.append({"role": "assistant", "content": "ok"})
    (traffic := tmp_path / "traffic.jsonl").write_text("\n".join(lines))
    findings = found(save(tmp_path / "a.json", entries), "--requests", traffic)
    assert [index for rule, _, index in findings if rule == "wrong-turn"] == [1, 2]


@pytest.mark.parametrize("rest", [{}, {"fixtures": []}])
def test_a_file_of_only_mcp_fakes_is_linted(tmp_path, rest):
    tools = [{"name": "t", "calls": [{"anyArgs": True, "result": "r"}]}]
    file = tmp_path / "tools.json"
    file.write_text(json.dumps({"mcpFakes": {"scope": "shared", "tools": tools}, **rest}))
    assert run("lint", file).returncode == 0
