import pytest
from msgspec import UNSET

from cassette.compare.allow import read_rules
from cassette.compare.documents import compare_snapshots
from cassette.compare.invariants import check_invariants
from cassette.compare.verdict import DiffOptions
from cassette.errors import CassetteError
from cassette.values.paths import parse_path
from support.snapshots import told


def allowing(a, b, *paths, pair=None, **options):
    rules = read_rules([{"path": p, "reason": "known", "backend_pair": pair} for p in paths])
    return compare_snapshots(a, b, DiffOptions(rules=rules, **options))


def issues(a, b):
    return [(issue.type, issue.side) for issue in compare_snapshots(a, b).summary_issues]


def test_true_becoming_one_and_a_private_key_are_one_difference_each(a, b):
    a["state"] |= {"done": True, "__step": 1}
    b["state"] |= {"done": 1, "__step": 2}
    assert told(a, b) == ["changed state.__step", "changed state.done"]


def test_labels_differ_freely_and_other_sections_do_not(a, b):
    b |= {"case_id": "other", "last_update_time": 5}
    assert told(a, b) == []
    assert told(a | {"files": {"n": 1}}, b | {"files": {"n": 2}}) == ["changed files.n"]
    del b["historical_events"]
    assert told(a, b) == ["removed historical_events"]


def test_temp_state_is_a_warning_and_no_difference(a, b):
    b["state"]["temp:draft"] = b["events"][3]["actions"]["state_delta"]["temp:draft"] = 1
    report = compare_snapshots(a, b)
    assert report.status == "match"
    assert [(w.type, w.backend) for w in report.warnings] == [
        ("temp-state", "run1"),
        ("temp-state-delta", "run1"),
    ]
    b["state"]["cart"]["temp:draft"] = 1
    assert told(a, b) == ["added state.cart.temp:draft"]


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("caf\u00e9", "cafe\u0301", "the same text in another Unicode form"),
        ("a b", "a b ", "only white space differs"),
        ("ab", "a\u200bb", "only invisible characters differ"),
        ("pay", "p\u0430y", "letters of another alphabet"),
        (30, "30", "a number became a string"),
        (float("nan"), None, "the number NaN became null"),
        ("pay", "day", UNSET),
    ],
)
def test_what_the_eye_would_miss_is_said(old, new, note):
    assert [d.note for d in compare_snapshots({"k": old}, {"k": new}).diffs] == [note]


@pytest.mark.parametrize(
    "data",
    [
        lambda n: {"id": f"u{n}", "name": "x"},
        lambda n: {"events": [{"id": f"e{n}", "title": "launch"}]},
        lambda n: [{"id": f"u{n}", "role": "admin"}],
    ],
)
def test_ids_in_other_documents_are_data(data):
    assert len(told(data(1), data(2))) == 1


def test_plain_sets_nothing_aside(a, b):
    assert {"changed backend_name", "changed events[0].id"} <= set(told(a, b, plain=True))


def test_an_ignored_field_has_no_say_in_alignment():
    old = [{"n": n, "at": n} for n in range(4)]
    new = [{"n": n, "at": 9 - n} for n in (1, 2, 3, 0)]
    assert told(old, new, ignore=(parse_path("[*].at"),)) == ["reordered $"]
    assert told(old, old[:3], ignore=(parse_path("[3]"),)) == []


@pytest.mark.parametrize("gone", [{"current": None}, {}, None])
def test_a_summary_lost_on_either_side(a, b, gone):
    b["summary"] = gone
    assert issues(a, b) == [("loss", "candidate")]
    assert issues(b, a) == [("loss", "reference")]
    assert [d.summary_id for d in compare_snapshots(a, b).diffs] == ["s1:v2"]


def test_only_a_lower_version_is_an_overwrite(a, b):
    b["summary"]["current"]["version"] = 1
    assert (issues(a, b), issues(b, a)) == ([("overwrite", "candidate")], [])
    assert told(b, a) == ["changed summary.current.version"]


def test_a_wrong_owner_fails_even_on_both_sides(a, b):
    a["summary"]["current"]["session_id"] = b["summary"]["current"]["session_id"] = "s2"
    assert issues(a, b) == [("affiliation", "reference"), ("affiliation", "candidate")]
    assert compare_snapshots(a, b).status == "mismatch"
    assert [broken.type for broken in check_invariants(a)] == ["affiliation"]


def test_no_rule_excuses_a_summary_issue(a, b):
    b["summary"]["current"] = None
    assert allowing(a, b, "summary.current").status == "mismatch"
    assert allowing(a, b, ignore=(("summary",),)).status == "match"


@pytest.mark.parametrize(
    ("least", "status"), [(None, "mismatch"), (0.9, "mismatch"), (0.75, "match")]
)
def test_a_reworded_summary_is_tolerated_on_request(a, b, least, status):
    for side, text in ((a, "客人想订周五火车"), (b, "客人想订周六火车")):
        side["summary"]["current"]["text"] = text
        side["events"][0]["content"]["parts"][0]["text"] = f"Summary: {text}"
    report = compare_snapshots(a, b, DiffOptions(summary_similarity=least))
    assert (report.status, [d.similarity for d in report.diffs]) == (status, [0.7778] * 2)


def test_similarity_tolerates_no_metadata(a, b):
    b["summary"]["current"]["event_count"] += 1
    assert compare_snapshots(a, b, DiffOptions(summary_similarity=0)).status == "mismatch"


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("state.cart.paid", True),
        ("$.state.cart.*", True),
        ("state.*.paid", True),
        ("state.*", False),
        ("state.cart", False),
        ('state["cart.paid"]', False),
    ],
)
def test_rules_are_exact_and_allowed_differences_stay(a, b, path, allowed):
    b["state"]["cart"]["paid"] = False
    report = allowing(a, b, path)
    assert [(d.allowed, d.reason) for d in report.diffs] == [
        (allowed, "known" if allowed else None)
    ]
    assert report.status == ("match" if allowed else "mismatch")
    assert [w.type for w in report.warnings] == ["unused-rule"] * (not allowed)


@pytest.mark.parametrize(
    ("pair", "status"),
    [(["run0", "run1"], "match"), (["run1", "run0"], "match"), (["run0", "redis"], "mismatch")],
)
def test_a_backend_pair_holds_in_either_order(a, b, pair, status):
    b["state"]["turns"] = 0
    assert allowing(a, b, "state.turns", pair=pair).status == status


def test_the_number_of_rules_is_limited(a, b):
    paths = [f"state.k{n}" for n in range(9)]
    assert (
        allowing(a, b, *paths[:8]).status == allowing(a, b, *paths, max_rules=9).status == "match"
    )
    report = allowing(a, b, *paths)
    assert (report.status, [v.type for v in report.violations]) == ("mismatch", ["too-many-rules"])


def test_the_share_of_allowed_fields_is_limited():
    old = dict.fromkeys("abcdefghij", 0)
    assert allowing(old, old | {"a": 1}, "*").status == "match"
    report = allowing(old, old | {"a": 1, "b": 1}, "*")
    assert (report.status, [v.type for v in report.violations]) == (
        "mismatch",
        ["too-much-allowed"],
    )
    assert allowing(old, old | {"a": 1, "b": 1}, "*", max_allowed_ratio=0.2).status == "match"


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"path": "a"}, "must be a list"),
        (["a"], "rule 1: write it as a mapping"),
        ([{"path": "a"}], "needs a `reason`"),
        ([{"path": "a", "reason": " "}], "needs a `reason`"),
        ([{"path": "a", "reasons": "r"}], "did you mean reason"),
        ([{"path": "a.**", "reason": "r"}], "cannot read the path"),
        ([{"path": "a", "reason": "r", "backend_pair": ["x"]}], "backend_pair"),
    ],
)
def test_bad_rules_are_refused(rules, cause):
    with pytest.raises(CassetteError, match=cause):
        read_rules(rules)


def test_invariants_name_the_side_and_do_not_fail_a_match(a, b):
    a["events"].insert(1, a["events"][0])
    (warning,) = compare_snapshots(a, b).warnings
    assert (warning.type, warning.side, warning.backend) == ("duplicate-id", "reference", "run0")
    assert compare_snapshots(a, a).status == "match"


def test_a_result_needs_an_earlier_call_in_either_list(a):
    assert check_invariants(a) == []
    call = a["events"].pop(1)
    assert [(broken.type, broken.field_path) for broken in check_invariants(a)] == [
        ("orphan-result", "events[1].content.parts[0].function_response")
    ]
    assert check_invariants(a | {"historical_events": [call]}) == []


def test_a_change_that_many_events_share_does_not_hide_one_of_an_events_own(a, b):
    for event in b["events"]:
        event["author"] += "-2"
    b["events"][4]["content"]["parts"][0]["text"] += " again"
    b["events"][8]["branch"] = "side"
    authors = [f"changed events[{number}].author" for number in range(12)]
    own = ["changed events[4].content.parts[0].text", "added events[8].branch"]
    assert sorted(told(a, b)) == sorted(authors + own)
