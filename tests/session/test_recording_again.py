"""What a second recording keeps of the first."""

import pytest

from cassette.http.messages import Response
from cassette.matching.decisions import Forward
from cassette.session import Session
from cassette.session.options import SessionOptions
from support.tapes import read_tape, request


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.yaml"


def call(url="http://a.test/", *, body=b"", sent=None, status=200, headers=(), answer=b"ok"):
    return request(body, url, "POST", sent), Response(status, tuple(headers), (answer,))


def record(tape, *calls, mode="all", **options):
    with Session.record(str(tape), mode, SessionOptions(**options), print) as session:
        for asked, response in calls:
            decision = session.decide(asked)
            if isinstance(decision, Forward):
                session.save(decision, response)
        return session.finish().tape


def test_calls_that_differ_only_in_order_and_passing_headers_leave_the_tape_alone(tape):
    def calls(run):
        headers = [("x-request-id", f"req{run}"), ("x-response-time", run)]
        sent = {"x-test-id": f"checkout-{run}", "content-type": f"multipart/mixed; boundary={run}"}
        sent["authorization"] = f"Bearer abcDEF{run}xyz789"
        headers.append(("set-cookie", f"session=abcDEF{run}uvw456; Path=/"))
        return [call(f"http://a.test/{path}", sent=sent, headers=headers) for path in "ab"]

    record(tape, *calls("1111"))
    tape.write_text(tape.read_text() + "# Kept.\n")
    before = tape.read_text()
    record(tape, *reversed(calls("2222")))
    assert tape.read_text() == before


def test_one_requests_answers_take_their_new_order(tape):
    record(tape, call(answer=b"off"), call(answer=b"on"))
    record(tape, call(answer=b"on"), call(answer=b"off"))
    assert [stored.response.body for stored in read_tape(tape)] == [b"on", b"off"]


def test_an_id_in_a_header_is_renewed_if_a_later_request_uses_it(tape):
    for job in ("j1", "j2"):
        record(tape, call(headers=[("x-job-id", job)]), call(f"http://a.test/jobs/{job}"))
    assert read_tape(tape)[0].response.header("x-job-id") == "j2"


@pytest.mark.parametrize("name", ["accept", "x-test-id"])
def test_a_requests_headers_are_renewed(tape, name):
    for value in ("text/html", "text/csv"):
        record(tape, call(sent={name: value}))
    assert read_tape(tape)[0].request.headers[name] == "text/csv"


@pytest.mark.parametrize("path", ["body.card", "headers.x-owner-id"])
def test_what_is_redacted_by_now_leaves_the_tape(tape, path):
    same = call(body={"card": "plum"}, sent={"x-owner-id": "medlar"})
    record(tape, same)
    assert "REDACTED" not in tape.read_text()
    record(tape, same, redact=(path,))
    assert "REDACTED" in tape.read_text()


@pytest.mark.parametrize("other", [call("http://b.test/"), call(sent={"x-test-id": "other"})])
def test_an_answer_to_another_host_or_test_makes_up_for_no_outage(tape, other):
    record(tape, call(status=503), other, mode="missing")
    assert record(tape, call(), other, mode="missing").recorded == 1
    assert "status 503" in record(tape, call(status=503), other).held_back
    assert [stored.response.status for stored in read_tape(tape)] == [200, 200]


@pytest.mark.parametrize(
    ("url", "test", "statuses"),
    [
        ("http://b.test/", "refused-1111", [401, 200]),
        ("http://a.test/", "other", [401, 200]),
        ("http://a.test/", "refused-2222", [200]),
    ],
)
def test_a_failure_goes_only_for_a_call_of_its_own_host_and_test(tape, url, test, statuses):
    record(tape, call(status=401, sent={"x-test-id": "refused-1111"}), mode="missing")
    record(tape, call(url, sent={"x-test-id": test}), mode="missing")
    assert [stored.response.status for stored in read_tape(tape)] == statuses
