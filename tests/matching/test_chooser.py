"""Which of the recordings of equal requests is served."""

import pytest
from msgspec.structs import replace

from cassette.http.dropped_headers import quiet_request
from cassette.http.messages import Record, Response
from cassette.matching.matcher import TapeMatcher
from cassette.matching.policies import Rules
from cassette.redact import Redactor
from cassette.values.paths import format_path
from support.tapes import causes, deck_of, diagnose, records, request, served


def get(path="/file", **headers):
    return request(b"", path, "GET", {name.replace("_", "-"): v for name, v in headers.items()})


def matcher_of(calls, **rules):
    return TapeMatcher(calls, Rules(**rules), Redactor())


def play(matcher, *paths):
    return [served(matcher, get(f"/{path}")) for path in paths]


@pytest.mark.parametrize("policy", ["exact", "subset", "anchored"])
@pytest.mark.parametrize("name", ["range", "x-amz-target", "soapaction", "if-none-match"])
def test_a_header_that_chooses_the_answer_counts(name, policy):
    plain, one, two, other = get(), *(get(**{name: value}) for value in "abc")
    matcher = deck_of(plain, one, two, policy=policy)
    got = [served(matcher, asked) for asked in (two, one, plain, plain, other)]
    assert got == [2, 1, 0, 0, None]
    assert served(deck_of(one, policy=policy), plain) is None
    diagnosis = diagnose(deck_of(one, policy=policy), two)
    assert causes(diagnosis) == [(format_path(("headers", name)), "value-changed")]
    assert diagnosis.cure == []


def test_a_tape_without_the_header_replays_but_does_not_hide_the_call_from_a_recording():
    matcher = deck_of(get())
    assert served(matcher, get(range="bytes=0-1", accept="text/csv")) == 0
    matcher.chooser.recording = True
    assert served(matcher, get(range="bytes=0-1"), "other test") is None
    assert served(matcher, get(accept="text/csv"), "other test") == 0


def test_a_call_that_cassette_recorded_does_not_answer_one_with_a_new_such_header():
    own = [replace(record, recorded_at="2026-01-02T10:00:00Z") for record in records(get())]
    for asked in (get(range="bytes=0-1"), get(x_http_method_override="DELETE")):
        assert served(matcher_of(own), asked) is None
        assert [cause for _, cause in causes(diagnose(matcher_of(own), asked))] == ["field-added"]
        assert served(TapeMatcher(own, Rules(), Redactor(), foreign={own[0].file}), asked) == 0
    assert served(matcher_of(own), get(if_none_match="a")) == 0


def test_such_a_header_can_be_ignored_or_masked():
    assert served(deck_of(get(range="a"), ignore=("headers.Range",)), get(range="b")) == 0
    since = [get(if_modified_since=f"Sat, 0{n} Jan 2027 10:00:0{n} GMT") for n in "29"]
    assert served(deck_of(since[0], masks=("date", "timestamp")), since[1]) == 0


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        ("text/csv", 0),
        ("Text/CSV;q=0.5, image/png", 0),
        ("text/*", 0),
        ("*/*", 0),
        ("", 0),
        ("application/json", None),
        ("application/json, text/csv;q=0", None),
    ],
)
def test_accept_counts_where_both_name_types_and_share_none(live, expected):
    assert served(deck_of(get(accept="text/csv")), get(accept=live)) == expected


def test_accept_breaks_ties_with_a_call_that_named_no_type():
    matcher = deck_of(get(), get(accept="text/csv"))
    assert [served(matcher, get(accept=kind)) for kind in ("text/csv", "*/*")] == [1, 0]


@pytest.mark.parametrize(
    "keyed", [get(authorization="Bearer x"), get(x_api_key="x"), get(cookie="__cf_bm=1; sid=x")]
)
def test_having_a_credential_breaks_ties_and_no_more(keyed):
    signed_in, anonymous = records(quiet_request(keyed), get())
    matcher = matcher_of([signed_in, replace(anonymous, response=Response(401))])
    assert [served(matcher, asked) for asked in (get(), get(), keyed)] == [1, 1, 0]
    assert served(matcher_of([signed_in]), get()) == 0


def test_the_language_breaks_ties_and_no_more():
    asked = [get(accept_language=language) for language in ("de", "fr", "*")]
    calls = records(*map(quiet_request, asked))
    matcher = matcher_of(calls)
    assert [served(matcher, each) for each in reversed(asked)] == [2, 1, 0]
    assert served(matcher_of(calls[:1]), get(accept_language="it")) == 0


def test_a_tape_that_filtered_credentials_out_does_not_outrank_another():
    first, second = records(get(authorization="REDACTED"), get())
    matcher = matcher_of([first, replace(second, file="other.yaml")])
    assert play(matcher, "file", "file") == [0, 1]


def test_a_job_stays_finished_until_the_program_starts_over():
    matcher = deck_of(*map(get, ("/new", "/job", "/job", "/job", "/result")))
    for _ in range(3):
        assert play(matcher, "new", "job", "job", "job", "job", "result") == [0, 1, 2, 3, 3, 4]
        assert play(matcher, "result", "job") == [4, 3]


def test_jobs_that_are_polled_in_turn_stay_finished():
    matcher = deck_of(*map(get, ("/a", "/b") * 2))
    assert play(matcher, *"abababab") == [0, 1, 2, 3, 2, 3, 2, 3]


def test_a_repeated_health_check_does_not_keep_a_job_from_finishing():
    matcher = deck_of(*map(get, ("/up", "/job", "/job", "/job")))
    assert play(matcher, *["up", "job"] * 3)[1::2] == [1, 2, 3]


def abandoned(record):
    return Record(record.request, replace(record.response, abandoned=True), file=record.file)


@pytest.mark.parametrize("policy", ["exact", "subset", "anchored", "sequential"])
def test_an_abandoned_call_is_served_only_if_nothing_else_answers(policy):
    given_up, retry, alone = records(get(), get(), get("/slow"))
    matcher = matcher_of([abandoned(given_up), retry, abandoned(alone)], policy=policy)
    assert play(matcher, "file") == [1]
    assert matcher.unused() == []
    assert play(matcher, "slow") == [2]
    assert matcher.played == {0, 1, 2}


def as_tests(matcher, *names):
    return [served(matcher, get(x_test_id=name), name) for name in names]


def test_each_test_id_gets_its_own_answers_and_any_other_gets_some():
    matcher = deck_of(*(get(x_test_id=name) for name in "ABAB"))
    assert as_tests(matcher, *"BBBAC") == [1, 3, 3, 0, 0]
    assert play(matcher, "file", "file") == [0, 1]


@pytest.mark.parametrize("recording", [False, True])
def test_a_random_test_id_takes_over_the_one_that_looks_like_it(recording):
    matcher = deck_of(*(get(x_test_id=name) for name in ("pay-3f9c2e", "buy-77aa01", "buy-0c1d2e")))
    matcher.chooser.recording = recording
    assert as_tests(matcher, "buy-91bc4d", "buy-5e6f70", "pay-a1b2c3") == [1, 2, 0]
    assert (as_tests(matcher, "sell") == [None]) is recording
