import json
from pathlib import Path

import pytest

from cassette.parity.suite import SUITE
from support.command import run

SAMPLE = Path(__file__).parents[2] / "samples" / "cases.jsonl"


def test_the_table_has_a_row_a_case_and_a_column_a_backend(parity):
    cases = parity.cases(**{"same": ["bye"], "[red]\x1b[2J": ["hello"], "raises": ["boom"]})
    done = parity.run(cases, on=["Minimal", "Shouting", "Raising"])
    rows = [row.split() for row in done.stdout.splitlines()]
    assert rows[0][2:] == [f"toy_backends:{toy}" for toy in ("Minimal", "Shouting", "Raising")]
    assert rows[2:5] == [
        ["same", "match", "ok", "ok", "ok"],
        ["[red]\\x1b[2J", "mismatch", "ok", "suspect", "ok"],
        ["raises", "mismatch", "ok", "ok", "raised"],
    ]
    assert "\x1b" not in done.stdout
    assert "chatter" not in done.stdout


def test_the_sample_is_read_from_stdin(parity):
    status, report = parity.report("-", on=["Files:a", "Files:b"], stdin=SAMPLE.read_text("utf-8"))
    assert (status, report["totals"]["matched"]) == (0, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--backend", "trcp:memory"], "did you mean trpc?"),
        (["--backend", "trpc:s.db"], "`memory`, a SQL URL or a Redis URL"),
        (["--backend", "toy_backends:Filez"], "did you mean Files?"),
        (["--backend", "toy_backends:incomplete"], "no method create_session"),
        (["--backend", "toy_backends:ReadOnly"], "cannot set it up: PermissionError"),
        (["--known-drift", "one_tern"], "did you mean one_turn?"),
        (["absent.jsonl"], "absent.jsonl: cannot read it"),
    ],
)
def test_what_cannot_run_is_exit_2_and_one_line(parity, arguments, message):
    done = parity.run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize("arguments", [["--backend", "adk:memory"], []])
def test_a_missing_extra_says_what_to_install(parity, arguments):
    (parity.folder / "sitecustomize.py").write_text(
        "from importlib import metadata\nmetadata.distributions = lambda **_: []\n"
    )
    done = parity.run(*arguments, env={"PYTHONPATH": str(parity.folder)})
    assert done.returncode == 2
    assert f"pip install 'cassette-toolkit[{'adk' if arguments else 'trpc'}]'" in done.stderr


def test_a_backend_whose_variable_is_unset_is_skipped_with_the_reason(parity):
    backends = ["Files:${FOLDER}", "trpc:$NO_SUCH_URL", "adk:"]
    cases = parity.cases(a=["hello"])
    status, report = parity.report(cases, on=backends, env={"FOLDER": "given"})
    assert (status, (parity.folder / "given").is_dir()) == (0, True)
    assert [(b["status"], b["reason"]) for b in report["backend_statuses"]] == [
        ("match", None),
        ("skipped", "the variable NO_SUCH_URL is not set"),
        ("skipped", "its URL is empty, as when a shell variable is not set"),
    ]
    assert "trpc:$NO_SUCH_URL was skipped" in parity.run(cases, on=["Files", backends[1]]).stdout
    assert parity.run(cases, on=backends[1:]).returncode == 2


def test_a_password_from_a_variable_is_masked(parity):
    env = {"URL": "db://me:from-variable@db.invalid"}
    done = parity.run(on=["toy_backends:unreachable:$URL"], env=env)
    assert (done.returncode, "db.invalid" in done.stderr) == (2, True)
    assert "from-variable" not in done.stderr


def test_a_fault_is_printed_once_with_the_end_of_its_traceback(parity):
    cases = parity.cases(a=["boom"], b=["hello"])
    backends = ["Raising", "Raising", "Shouting:a", "Shouting:b"]
    printed = parity.run(cases, on=backends).stdout
    assert printed.count("RuntimeError") == printed.count("in append_event") == 1
    assert printed.count("events[0].content.parts[0].text") == 1
    [fault] = parity.report(cases, on=["Raising"])[1]["cases"][0]["backends"][0]["faults"]
    assert 'raise RuntimeError(f"cannot write to' in fault["traceback"]


def test_saved_snapshots_are_for_diff_and_stay_in_their_folder(parity):
    cases = parity.cases(**{"../up": ["hello"], "Up": ["bye"]})
    parity.run(cases, "--save", "out", on=["Files", "Shouting"])
    a, b = (parity.folder / "out" / f"toy_backends-{toy}" for toy in ("Files", "Shouting"))
    saved = {file.relative_to(parity.folder / "out") for file in parity.folder.rglob("*.json")}
    assert saved == {Path(side.name, name) for side in (a, b) for name in ("up.json", "Up-2.json")}
    assert run("diff", a / "Up-2.json", b / "Up-2.json").returncode == 0
    differing = run("diff", a, b)
    assert differing.returncode == 1
    assert "HELLO" in differing.stdout


def test_a_backend_that_fails_keeps_no_saved_snapshot_of_an_earlier_run(parity):
    saved = parity.folder / "out" / "toy_backends-Raising" / "a.json"
    parity.run(parity.cases(a=[]), "--save", "out", on=["Raising"])
    assert saved.exists()
    parity.run(parity.cases(a=["boom"]), "--save", "out", on=["Raising"])
    assert not saved.exists()


def test_self_test_injects_eight_faults_into_each_snapshot(parity):
    status, report = parity.report("--self-test", on=["planted:Sound"])
    result = report["self_test"]
    assert (status, result["detection_rate"], result["false_alarm_rate"]) == (0, 1, 0)
    cases = report["totals"]["cases"]
    assert cases > len(SUITE)
    assert list(result["faults"].values()) == [{"injected": cases, "detected": cases}] * 8


def test_self_test_fails_on_a_backend_that_differs_from_itself(parity):
    done = parity.run(parity.cases(a=["hello"]), "--self-test", on=["Files", "Numbering"])
    assert done.returncode == 1
    assert "detection rate: 100% (16 of 16 faults)" in done.stdout
    assert "false-alarm rate: 50% (1 of 2 comparisons)" in done.stdout


def test_self_test_notices_a_blind_comparison(monkeypatch):
    from cassette.compare.documents import compare_snapshots
    from cassette.compare.verdict import DiffOptions
    from cassette.parity import selftest

    blind = DiffOptions(ignore=(("state",),))
    monkeypatch.setattr(selftest, "compare_snapshots", lambda a, b: compare_snapshots(a, b, blind))
    empty = {"session_id": "s1", "events": [], "state": {}, "memory": {}, "summary": {}}
    assert [kind for kind, seen in selftest.detections(empty, empty).items() if not seen] == [
        "state"
    ]


def test_explore_prints_minimal_cases_that_reproduce(parity):
    backends = ["Files:a", "DoublesAfterSummary:b"]
    done = parity.run("--explore", 15, "--seed", 4, on=backends)
    assert done.returncode == 1
    first = json.loads(done.stdout.splitlines()[0])
    assert [o["op"] for o in first["operations"]] == [
        "create_session",
        "create_summary",
        "append_event",
    ]
    assert parity.run("--explore", 15, "--seed", 4, on=backends).stdout == done.stdout
    assert not (parity.folder / ".hypothesis").exists()

    _, report = parity.report("-", on=backends, stdin=done.stdout)
    assert {tuple(case["suspects"]) for case in report["cases"]} == {
        (f"toy_backends:{backends[1]}",)
    }


def test_explore_can_leave_out_a_delete_while_it_looks_for_another_cause(parity):
    status, report = parity.report("--explore", 30, on=["planted:Sound", "planted:DoesNotDelete"])
    assert status == 1
    assert report["exploration"]["cases"]
    for case in report["exploration"]["cases"]:
        assert "delete_session" in [operation["op"] for operation in case["operations"]]


def test_explore_finds_nothing_in_sound_backends(parity):
    status, report = parity.report("--explore", 40, on=["planted:Sound", "planted:Twin"])
    assert status == 0
    assert report["exploration"] == {"trajectories": 40, "seed": 0, "diverged": 0, "cases": []}


def test_the_manuals_backend_works_from_the_working_folder(parity):
    manual = (SAMPLE.parents[1] / "docs" / "parity.md").read_text("utf-8")
    (parity.folder / "mine.py").write_text(manual.partition("```python")[2].partition("```")[0])
    status, report = parity.report(SAMPLE, on=["mine:Lists", "Files"])
    assert (status, report["totals"]["matched"], report["totals"]["not_applicable"]) == (0, 2, 3)
