"""Statuses and suspects, through the real command and users' own backends."""

import json
from importlib import import_module
from pathlib import Path

import pytest

from cassette.parity.suite import SUITE, THOUSAND_EVENTS

STORE = {"op": "memory_store"}
SEARCH = {"op": "memory_search", "memory_query": "hello"}


def toys(*names):
    return [f"toy_backends:{name}" for name in names]


def written_paths(case, position):
    return [diff["field_path"] for diff in case["backends"][position]["written"]["diffs"]]


def test_a_sound_backend_passes_the_whole_suite_also_when_reopened(parity):
    status, report = parity.report("--reopen", on=["planted:Sound", "planted:Twin"])
    assert status == 0
    assert report["schema_version"] == 3
    assert [report["reference_backend"], *report["compared_backends"]] == [
        "planted:Sound",
        "planted:Twin",
    ]
    assert [backend["status"] for backend in report["backend_statuses"]] == ["match", "match"]
    assert (
        report["totals"]["matched"] == report["totals"]["cases"] == len([*SUITE, THOUSAND_EVENTS])
    )


def test_each_planted_bug_is_found_and_laid_on_its_backend(parity, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    left = {f"{m}:{bug}" for m in ("planted", "planted_later") for bug in import_module(m).BUGS}
    assert len(left) > 140
    # The short cases find most bugs, which saves playing the long ones on those.
    short = [
        word for case in SUITE if len(repr(case)) < 20_000 for word in ("--case", case.case_id)
    ]
    for cases in (short, []):
        _, report = parity.report(*cases, on=["planted:Sound", *sorted(left)])
        suspects = {name for case in report["cases"] for name in case["suspects"]}
        assert "planted:Sound" not in suspects
        left -= suspects
    assert left == set()


def test_a_store_that_keeps_microseconds_is_sound(parity):
    status, _ = parity.report("--case", "mixed_compaction", on=["planted:Microseconds"])
    assert status == 0


def test_backends_without_the_optional_methods_pass_what_applies(parity):
    status, report = parity.report(on=["Files:a", "Inheriting:b"])
    assert (status, report["by_id"]["deletion"]["status"]) == (0, "not_applicable")
    assert report["by_id"]["several_parts"]["status"] == "match"


def test_the_reference_can_be_the_suspect(parity):
    status, report = parity.report(parity.cases(a=["hello"]), on=["Shouting", "Files"])
    [case] = report["cases"]
    assert (status, case["status"], case["session_id"]) == (1, "mismatch", "s1")
    assert case["suspects"] == toys("Shouting")
    [difference] = case["comparisons"][0]["diffs"]
    assert difference["field_path"] == "events[0].content.parts[0].text"
    assert (difference["reference_value"], difference["candidate_value"]) == ("HELLO", "hello")


def test_a_broken_invariant_outweighs_a_majority(parity):
    cases = parity.cases(a=[{"op": "update_state", "state_delta": {"temp:x": 1}}])
    _, report = parity.report(cases, on=["KeepsTemp:a", "KeepsTemp:b", "Files"])
    assert report["cases"][0]["suspects"] == toys("KeepsTemp:a", "KeepsTemp:b")


@pytest.mark.parametrize(
    ("backends", "suspects"),
    [(["Tagging", "Files:a", "Files:b"], ["Tagging"]), (["Tagging", "Files"], [])],
)
def test_failing_an_invariant_the_minority_is_suspected(parity, backends, suspects):
    status, report = parity.report(parity.cases(a=["hello"]), on=backends)
    assert (status, report["cases"][0]["suspects"]) == (1, toys(*suspects))


@pytest.mark.parametrize(
    ("toy", "case_id", "path"),
    [
        ("SharedMemory", "memory_per_user", "memory.poetry[1]"),
        ("NoRecall", "memory_older_hit", "memory.atlases[0]"),
        ("SharedUserState", "state_scopes", "state.user:card"),
        ("DoublesAfterSummary", "summary_truncation", "events[2]"),
    ],
)
def test_a_fault_shared_by_all_backends_shows(parity, toy, case_id, path):
    status, report = parity.report("--case", case_id, on=[f"{toy}:a", f"{toy}:b"])
    case = report["by_id"][case_id]
    assert case["comparisons"][0]["status"] == "match"
    assert (status, case["suspects"]) == (1, toys(f"{toy}:a", f"{toy}:b"))
    assert path in written_paths(case, 0)
    assert report["totals"]["skipped"] == len(SUITE)


def test_what_the_case_itself_gets_wrong_is_no_backends_fault(parity):
    cases = parity.cases(a=[{"op": "function_response", "function_response": "no call"}])
    assert parity.report(cases, on=["Files", "Minimal"])[0] == 0


def test_a_backend_that_raises_is_a_finding_and_the_run_goes_on(parity):
    cases = parity.cases(bad=["boom"], good=["hello"])
    status, report = parity.report(cases, on=["Raising", "Files:a", "Files:b"])
    bad, good = report["cases"]
    assert (status, bad["suspects"], good["status"]) == (1, toys("Raising"), "match")
    assert (
        "operations[1] (append_event): RuntimeError" in bad["backends"][0]["faults"][0]["message"]
    )
    assert [comparison["status"] for comparison in bad["comparisons"]] == ["mismatch", "match"]


@pytest.mark.parametrize(
    ("toy", "options", "message"),
    [
        ("Stuck", ["--timeout", "0.2"], "no answer in 0.2 s"),
        ("Malformed", [], "an event is not a dict"),
        ("Forgetful", ["--reopen"], "the session is gone"),
        ("Untidy", [], "data may be left under app names that start with cassette-"),
    ],
)
def test_other_failures_are_findings_too(parity, toy, options, message):
    done = parity.run(parity.cases(a=["hello"]), *options, on=["Files", toy])
    assert done.returncode == 1
    assert f"suspects: toy_backends:{toy}\n" in done.stdout
    assert message in done.stdout


def test_reopening_spares_a_backend_that_lives_in_memory(parity):
    assert parity.report(parity.cases(a=["hello"]), "--reopen", on=["Minimal", "Files"])[0] == 0


def test_what_a_backend_lacks_is_never_a_match(parity):
    cases = parity.cases(
        plain=["hello"],
        memory=["hello", STORE, SEARCH],
        summary=["hello", {"op": "create_summary"}],
        state=[{"op": "update_state", "state_delta": {"a": 1}}],
    )
    status, report = parity.report(cases, on=["Files:a", "Files:b", "Minimal"])
    assert (status, report["totals"]["not_applicable"]) == (0, 3)
    for case in report["cases"][1:]:
        assert [c["status"] for c in case["comparisons"]] == ["match", "not_applicable"]


def test_a_run_in_which_no_case_applies_does_not_pass(parity):
    cases = parity.cases(plain=["hello"], memory=["hello", STORE, SEARCH])
    done = parity.run(cases, "--case", "memory", "--format", "json", on=["Files:a", "Minimal"])
    assert done.returncode == 2
    assert "no case was played on every backend" in done.stderr
    assert json.loads(done.stdout)["backend_statuses"][1]["status"] == "not_applicable"


def test_one_backend_is_still_checked_against_what_was_written(parity):
    _, report = parity.report(parity.cases(a=["hello"], b=["bye"]), on=["Shouting"])
    assert [case["status"] for case in report["cases"]] == ["mismatch", "match"]


def test_known_drift_passes_until_it_is_gone(parity):
    cases = parity.cases(a=["hello"], b=["bye"])
    status, report = parity.report(cases, "--known-drift", "a", on=["Files", "Shouting"])
    assert (status, report["known_drift_cases"]) == (0, ["a"])
    assert report["by_id"]["a"]["status"] == "mismatch"

    gone = parity.run(cases, "--known-drift", "a", on=["Files:a", "Files:b"])
    assert gone.returncode == 1
    assert "the known drift in a is gone" in gone.stdout


@pytest.mark.parametrize(
    ("drifts", "status", "resolved"),
    [
        (["a"], 1, []),
        (["a:RuntimeError"], 1, []),
        (["a:RuntimeError", "a:events-changed@Files"], 1, ["a:events-changed@Files"]),
        (["a:RuntimeError", "a:events-changed@Shouting"], 0, []),
        (["a@Raising", "a@Shouting", "a@skipped"], 0, []),
    ],
)
def test_a_known_drift_covers_one_fault(parity, drifts, status, resolved):
    options = [f"--known-drift={drift}" for drift in drifts]
    cases = parity.cases(a=["hello", "boom"])
    found, report = parity.report(cases, *options, on=["Files", "Shouting", "Raising"])
    assert (found, report["resolved_drift_cases"]) == (status, resolved)
    assert bool(report["cases"][0]["unknown_drift"]) == bool(status)


@pytest.mark.parametrize(("pair", "status"), [(["Shouting", "Files"], 0), (["Files", "redis"], 1)])
def test_an_allowed_difference_passes_for_its_pair_and_stays_visible(parity, pair, status):
    rule = {"path": "events[0].content.parts[0].text", "reason": "it shouts", "backend_pair": pair}
    done = parity.run(parity.cases([rule], a=["hello", "a", "b"]), on=["Files", "Shouting"])
    assert done.returncode == status
    assert "HELLO" in done.stdout
    assert ("it shouts" in done.stdout) == (status == 0)
