import json
from base64 import b64encode, urlsafe_b64encode
from datetime import UTC, datetime, timedelta

import pytest

from cassette.dialects.endings import is_complete
from cassette.formats.detect import read_tape
from cassette.formats.text.documents import parse_document
from cassette.http.aws_frames import encode_frame
from cassette.http.messages import Record, Request, Response
from cassette.lint.registry import RULES
from cassette.lint.tapes import TapeCase, lint_tape
from cassette.matching.policies import Rules, View
from cassette.redact import Redactor
from support.command import run, run_json

NOW = datetime(2030, 1, 31, tzinfo=UTC)
UUID = "3f2b8c1e-9d4a-4e6f-8a7b-0c1d2e3f4a5b"
SECRET = "sk-proj-" + "a1B2c3D4" * 6
DELTA = 'data: {"choices": [{"index": 0, "delta": {"content": "Hel"}}]}\n\n'


def call(text="hi", system="Be brief.", reply="{}", headers=None, query="", replied=None):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    kind = "text/event-stream" if reply.startswith("data:") else "application/json"
    return {
        "request": {
            "method": "POST",
            "uri": f"https://api.openai.com/v1/chat/completions{query}",
            "headers": headers or {},
            "body": json.dumps({"model": "gpt-4o-2024-08-06", "messages": messages}),
        },
        "response": {
            "status": {"code": 200},
            "headers": {"content-type": [kind], **(replied or {})},
            "body": {"string": reply},
        },
    }


def tape_text(*calls):
    return json.dumps({"interactions": calls}, indent=1)


def lint(*calls, masks=(), max_age=None):
    document = parse_document(tape_text(*calls).encode(), "tape.json")
    view, records = View(Rules(masks=masks)), read_tape(document).records
    case = TapeCase(document, records, view, Redactor(), NOW, max_age)
    return [(f.rule, f.subject.index, f.message) for f in lint_tape(case, frozenset(RULES))]


def test_a_clean_tape_has_no_findings():
    stream = call("more", reply=f"{DELTA}data: [DONE]\n\n", query="?api-version=2024-10-21")
    assert lint(call(), call(), stream, call("x", headers={"authorization": ["REDACTED"]})) == []


def test_a_stream_without_its_end_is_cut_off():
    assert [found[:2] for found in lint(call(), call("more", reply=DELTA))] == [
        ("cut-off-stream", 1)
    ]


@pytest.mark.parametrize(
    ("text", "mask"),
    [
        ("Today is 2030-01-30.", "date"),
        ("Today is Wednesday, January 30, 2030.", "date"),
        ("Now: 2030-01-30T09:15:00Z", "timestamp"),
        (f"Session {UUID}", "uuid"),
    ],
)
def test_a_volatile_value_is_reported_with_the_mask_that_cures_it(text, mask):
    ((rule, _, message),) = lint(call(system=text))
    assert rule == "volatile-request"
    assert message.startswith("body.messages[0].content") and message.endswith(f"--mask {mask}")
    assert lint(call(system=text), masks=(mask,)) == []


def test_a_value_that_a_reply_supplied_is_not_volatile():
    assert lint(call(reply=json.dumps({"id": UUID})), call(f"Open {UUID}")) == []
    assert len(lint(call(f"Open {UUID}", reply=json.dumps({"id": UUID})))) == 1


def test_requests_that_differ_outside_their_anchor_are_ambiguous():
    ((rule, index, message),) = lint(call(), call("other"), call(system="Be thorough."))
    assert (rule, index) == ("ambiguous-anchor", 2)
    assert "call 0" in message and "--key 'body.messages[0].content'" in message


def test_age_is_judged_only_when_asked():
    calls = [
        call("a") | {"recorded_at": "2030-01-01T00:00:00Z"},
        call("b") | {"recorded_at": "2030-01-30T00:00:00Z"},
        call("c", replied={"Date": ["Mon, 01 Jan 2029 00:00:00 GMT"]}),
        call("d"),
    ]
    assert lint(*calls) == []
    found = lint(*calls, max_age=timedelta(days=7))
    assert [(index, message.split(";")[0]) for _, index, message in found] == [
        (0, "recorded on 2030-01-01, 30 days ago"),
        (2, "recorded on 2029-01-01, 395 days ago"),
    ]


@pytest.mark.parametrize("output", ["table", "json", "sarif", "github"])
def test_a_secret_is_located_and_never_printed(tmp_path, output):
    leaky = call(f"On 2030-01-30, use {SECRET}", reply=DELTA, query=f"?key={SECRET}")
    (file := tmp_path / "tape.json").write_text(tape_text(call(), leaky))
    done = run("lint", file, "--format", output)
    assert (done.returncode, "leaked-secret" in done.stdout) == (1, True)
    assert SECRET[8:24] not in done.stdout + done.stderr


def with_password(password, reply="{}", at="2020-01-01T00:00:00Z"):
    return call(headers={"x-password": [password]}, reply=reply) | {"recorded_at": at}


def baseline_of(folder, *calls):
    (folder / "tape.json").write_text(tape_text(*calls))
    run("lint", "tape.json", "--baseline", "known.json", "--update-baseline", cwd=folder)
    return (folder / "known.json").read_text()


def accepts(folder, *calls):
    (folder / "tape.json").write_text(tape_text(*calls))
    return run("lint", "tape.json", "--baseline", "known.json", cwd=folder).returncode == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (with_password("Tr0ub4dor"), with_password("C0rrect-h", at="2020-01-02T00:00:00Z")),
        (with_password("Tr0ub4dor", at=None), with_password("C0rrect-h", '{"id": 2}', None)),
        (with_password(SECRET), with_password(SECRET.replace("a1", "z9"))),
    ],
    ids=["recorded again", "with no time", "a key edited"],
)
def test_a_baseline_accepts_no_new_secret_in_an_old_ones_place(tmp_path, old, new):
    baseline_of(tmp_path, old)
    assert accepts(tmp_path, call("another"), old)
    assert not accepts(tmp_path, new)


def test_a_baseline_cannot_confirm_a_guess_at_a_password(tmp_path):
    def leaky(password):
        reply = json.dumps({"password": password})
        return with_password(password, reply) | call(query=f"?token={password}", reply=reply)

    first, second = (baseline_of(tmp_path, leaky(each)) for each in ("Tr0ub4dor", "C0rrect-h"))
    assert "leaked-secret" in first
    assert first == second


def test_a_baseline_that_knows_a_secret_only_by_its_place_still_accepts_it(tmp_path):
    entry = {"file": "tape.json", "rule": "leaked-secret", "fingerprint": "b64239e06cc332d0"}
    (tmp_path / "known.json").write_text(json.dumps({"findings": [entry]}))
    assert accepts(tmp_path, with_password("Tr0ub4dor"))
    assert not accepts(tmp_path, with_password("Tr0ub4dor"), with_password("C0rrect-h"))


def test_the_command_passes_on_its_tape_options(tmp_path):
    old = call("2020-01-01", headers={"x-session-token": ["not-a-secret-42"]})
    (file := tmp_path / "tape.json").write_text(
        tape_text(old | {"recorded_at": "2020-01-01T00:00:00Z"})
    )

    def rules(*flags):
        return {finding["rule"] for finding in run_json("lint", file, *flags)[1][0]["findings"]}

    assert rules() == {"leaked-secret", "volatile-request"}
    flags = ("--keep", "x-session-token", "--mask", "date", "--max-age", "90d")
    assert rules(*flags) == {"stale-recording"}


def rules_for(response, path="/login"):
    record = Record(Request("POST", path), response, "2030-01-01T00:00:00Z")
    case = TapeCase(None, [record], View(Rules()), Redactor(), NOW, None)
    return [f.rule for f in lint_tape(case, frozenset({"expired-token", "cut-off-stream"}))]


def body(value, kind="application/json"):
    text = value if isinstance(value, str) else json.dumps(value)
    return Response(200, (("content-type", kind),), (text.encode(),))


def jwt(when):
    claims = urlsafe_b64encode(json.dumps({"exp": when.timestamp()}).encode()).decode()
    return f"eyJhbGciOiJub25lIn0.{claims.rstrip('=')}.REDACTED"


def cookie(text):
    return Response(200, (("set-cookie", text),))


@pytest.mark.parametrize(
    "expiring",
    [
        lambda t: body({"access_token": "REDACTED", "expires_on": str(int(t.timestamp()))}),
        lambda t: body({"data": [{"token": "t", "expires_at": t.isoformat()}]}),
        lambda t: body({"client_secret": {"value": "v", "expiresAt": t.timestamp() * 1000}}),
        lambda t: body({"id": jwt(t)}),
        lambda t: body(f"<C><SessionToken>t</SessionToken><Expiration>{t}</Expiration></C>"),
        lambda t: body(f"token=t&expiry={t.timestamp()}", "application/x-www-form-urlencoded"),
        lambda t: cookie(f"sid=REDACTED; Path=/; Expires={t:%a, %d-%b-%Y %H:%M:%S} GMT"),
        lambda t: cookie(f"sid={jwt(t)}"),
    ],
)
def test_a_token_is_reported_only_if_it_expired_between_recording_and_now(expiring):
    found = [rules_for(expiring(NOW + timedelta(days))) for days in (-60, -10, 10)]
    assert found == [[], ["expired-token"], []]


def test_a_date_that_ends_no_token_is_not_reported():
    assert not rules_for(body({"id": "file-1", "expires_at": "2030-01-10T00:00:00Z"}))
    assert not rules_for(body({"access_token": "REDACTED", "expires_in": 3600}))
    assert not rules_for(cookie("sid=1; Max-Age=60; Expires=Thu, 10 Jan 2030 00:00:00 GMT"))


def test_a_stream_that_its_client_left_is_not_cut_off():
    def found(**how):
        stream = Response(200, (("content-type", "text/event-stream"),), (DELTA.encode(),), **how)
        return rules_for(stream, "/v1/chat/completions")

    assert found() == ["cut-off-stream"]
    assert found(left_open=True) == found(abandoned=True) == []


INVOKE = "/model/m/invoke-with-response-stream"
SAID = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "No"}}
INTERVENED = {"amazon-bedrock-guardrailAction": "INTERVENED"}
STOPPED = {"type": "message_delta", "delta": {"stop_reason": "guardrail_intervened"}}


@pytest.mark.parametrize(
    ("path", "events", "complete"),
    [
        (INVOKE, [{"outputText": "Blocked.", **INTERVENED}], True),
        (INVOKE, [SAID, SAID | INTERVENED], True),
        (INVOKE, [SAID, STOPPED], True),
        (INVOKE, [SAID | INTERVENED, SAID], False),
        ("/v1/messages", [SAID, STOPPED | {"delta": {"stop_reason": "refusal"}}], True),
        ("/v1/messages", [SAID, STOPPED | {"delta": {"stop_reason": "end_turn"}}], False),
        ("/v1/chat/completions", [{"choices": [{"finish_reason": "content_filter"}]}], True),
        ("/models/m:streamGenerateContent", [{"promptFeedback": {"blockReason": "OTHER"}}], True),
        ("/models/m:streamGenerateContent", [{"candidates": [{"finishReason": "SPII"}]}], True),
        ("/v1/responses", [{"type": "response.incomplete"}], True),
    ],
)
def test_a_stream_that_a_guardrail_ended_is_complete(path, events, complete):
    payloads = [json.dumps(event).encode() for event in events]
    kind = "text/event-stream"
    chunks = [b"data: %s\n\n" % payload for payload in payloads]
    if path == INVOKE:
        kind = "application/vnd.amazon.eventstream"
        wrapped = [b'{"bytes":"%s"}' % b64encode(payload) for payload in payloads]
        chunks = [encode_frame({":event-type": "chunk"}, payload) for payload in wrapped]
    response = Response(200, (("content-type", kind),), tuple(chunks))
    assert is_complete(Request("POST", path), response) == complete
