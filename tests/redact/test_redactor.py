import gzip
import json
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cassette.http.aws_frames import decode_frame, encode_frame
from cassette.http.messages import Record, Request, Response
from cassette.redact import Redactor
from cassette.redact.redactor import mask_all
from support.chat import chat
from support.tapes import JSON, deck_of, diagnose, request, served

SECRET = "plum7-Orchard9-lantern"
SHAPED = "sk-" + "proj-Ab1" * 5


def masked_response(chunks, content_type, headers=None):
    asked = request({}, headers=headers)
    response = Response(200, (("content-type", content_type),), tuple(chunks))
    return Redactor().record(Record(asked, response)).response


@pytest.mark.parametrize(
    "key",
    [
        SHAPED,
        "AIza" + "Sy0_x" * 7,
        "AKIA" + "Q2W3" * 4,
        "ghp_" + "a1B2" * 9,
        "-----BEGIN PRIVATE KEY-----\\n" + "QUJD" * 9 + "\\n-----END PRIVATE KEY-----",
    ],
)
def test_well_known_shapes_are_masked_anywhere(key):
    assert Redactor().text(f'"one\\n{key}" two') == '"one\\nREDACTED" two'


@pytest.mark.parametrize(
    "body",
    [
        {"api_key": SECRET},
        {"mcp": [{"authorizationToken": SECRET}]},
        {"content": json.dumps({"client_secret": SECRET})},
        {"content": f"fetch https://a.test/?access_token={SECRET}&x=1"},
        {"content": f"postgres://app:{SECRET}@db/x"},
        {"content": f"send Authorization: Bearer {SECRET}"},
        {"token": SECRET},
    ],
)
def test_named_secrets_are_masked_and_nothing_else_changes(body):
    expected = json.dumps(body).replace(SECRET, "REDACTED").encode()
    assert Redactor().request(request(body)).body == expected


def test_harmless_things_stay():
    body = {
        "max_tokens": 5,
        "logprobs": [{"token": " Paris"}],
        "next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA",
        "key": "user:1234567890123456",
        "properties": {"password": {"type": "string"}},
        "content": "A test of risk-assessment-of-2024-portfolios, sk-learn-is-a-fine-library; "
        'Client(api_key=os.environ["K"]), postgres://user:password@host, {"password": "example"}',
    }
    headers = {"authorization": "Bearer test", "idempotency-key": "abc123456789"}
    masked = Redactor().request(request(body, "/v1/x?pageToken=abc123456789", headers=headers))
    assert (json.loads(masked.body), masked.query) == (body, "pageToken=abc123456789")
    assert masked.headers == {"authorization": "REDACTED", "idempotency-key": "abc123456789"}


def test_a_seen_credential_is_masked_in_each_spelling_and_in_later_calls():
    redactor, key = Redactor(), "a/b+c=d 12345678"
    redactor.request(
        request({}, headers={"authorization": "Basic " + b64encode(f"me:{key}".encode()).decode()})
    )
    assert (
        redactor.text(f"{key} a%2Fb%2Bc%3Dd%2012345678 a\\/b+c=d 12345678")
        == "REDACTED REDACTED REDACTED"
    )


def test_a_compressed_request_is_opened():
    packed = request(gzip.compress(SHAPED.encode()), headers={"content-encoding": "gzip"})
    assert Redactor().request(packed).body == b"REDACTED"


def test_a_cookie_keeps_its_name_and_attributes():
    response = Response(200, (("set-cookie", "sid=abc; Path=/"), *JSON))
    assert Redactor().response(response).header("set-cookie") == "sid=REDACTED; Path=/"


def test_the_user_can_name_more_secrets_and_clear_others():
    redactor = Redactor(["body.card.number", "headers.x-pin"], keep=["key"])
    asked = request({"card": {"number": 4242}}, "/kv?key=colour", headers={"x-pin": "1"})
    masked = redactor.request(asked)
    assert (masked.body, masked.query) == (b'{"card":{"number":"REDACTED"}}', "key=colour")
    assert masked.headers == {"x-pin": "REDACTED"}


@pytest.mark.parametrize("secret", [SECRET, SHAPED])
@given(size=st.integers(1, 45))
def test_a_secret_split_over_deltas_is_found(secret, size):
    text = f"Your key is {secret}, é."
    deltas = [{"delta": {"text": text[at : at + size]}} for at in range(0, len(text), size)]
    events = [f"data: {json.dumps(delta)}\n\n".encode() for delta in deltas]
    masked = masked_response(events, "text/event-stream", {"x-api-key": SECRET})
    joined = "".join(json.loads(event[6:])["delta"]["text"] for event in masked.chunks)
    assert joined == "Your key is REDACTED, é."


def test_masked_aws_frames_keep_their_checksums():
    halves = [json.dumps({"delta": {"text": half}}).encode() for half in (SHAPED[:9], SHAPED[9:])]
    frames = [encode_frame({":event-type": "contentBlockDelta"}, half) for half in halves]
    masked = masked_response(frames, "application/vnd.amazon.eventstream")
    texts = [json.loads(decode_frame(frame)[1])["delta"]["text"] for frame in masked.chunks]
    assert texts == ["REDACTED", ""]


@pytest.mark.parametrize("dummy", ["test", "a-long-dummy-key"])
def test_a_dummy_key_hits_wherever_the_real_one_stood(dummy):
    def call(key):
        return request({"api_key": key, "note": f"key {key}"}, f"/bot/{key}/send?key={key}")

    assert served(deck_of(Redactor().request(call(SECRET))), call(dummy)) == 0


def test_a_dummy_key_may_be_a_word_of_the_prompt():
    body = chat("explain a-long-dummy-key")
    recorded = Redactor().request(request(body, f"/x?key={SECRET}"))
    assert served(deck_of(recorded), request(body, "/x?key=a-long-dummy-key")) == 0


def test_a_known_key_counts_neither_by_its_value_nor_by_its_presence():
    recorded = Redactor(credentials=[SECRET]).request(request({}, f"/x?key={SECRET}"))
    assert recorded.query == "key=REDACTED"
    for target in ("/x", "/x?key=a", "/x?key=Zq81mfKe02LpXw77"):
        assert served(deck_of(recorded), request({}, target)) == 0


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (request(b"", "/kv?key=colour"), request(b"", "/kv?key=size")),
        (request(b"", "/kv?key=yearly-report.pdf"), request(b"", "/kv?key=weekly-report.pdf")),
        (request(b"", "/price?token=ETH"), request(b"", "/price?token=BTC")),
        (request({"assertion": "2+2=4"}), request({"assertion": "2+2=5"})),
        (request({"prior_authorization": "approved"}), request({"prior_authorization": "denied"})),
        (request({"is_secret": "yes"}), request({"is_secret": "no"})),
    ],
)
def test_data_under_a_doubtful_name_still_counts(one, other):
    deck = deck_of(Redactor().request(one))
    assert (served(deck, other), served(deck, one)) == (None, 0)


def test_googles_key_never_counts():
    path = "/v1beta/models/m:generateContent?key="
    assert served(deck_of(request({}, path + "one")), request({}, path + "two")) == 0


MULTIPART = (
    b'--b\r\nContent-Disposition: form-data; name="api_key"\r\nContent-Type: a/b\r\n\r\n%s\r\n--b--'
)


@pytest.mark.parametrize(
    "asked",
    [
        request({"auth": {"api_key": SECRET}}),
        request({"authentication": {"type": "api_key", "key": SECRET}}),
        request({"github_token": SECRET}),
        request(MULTIPART % SECRET.encode()),
        request(f"<SessionToken>{SECRET}</SessionToken>".encode()),
        request({}, f"/x?private_token={SECRET}"),
        request({}, f"https://me:{SECRET}@a.test/x"),
        request({}, f"https://{SECRET}:X@a.test/x"),
        request({}, headers={"authorization": f"Any-Scheme {SECRET}"}),
        request({}, headers={"x-auth-key-v2": SECRET}),
    ],
)
def test_a_credential_is_masked_where_it_stands_and_in_its_echo(asked):
    masked = Redactor().record(Record(asked, Response(401, (), (f"bad {SECRET}".encode(),))))
    assert SECRET not in repr(masked.request)
    assert masked.response.body == b"bad REDACTED"


def test_data_is_not_taken_for_a_credential_elsewhere():
    redactor, model = Redactor(), "claude-3-5-sonnet"
    body = {"model": model, "page": {"token": "CiAKGjBpNDd2Nmp2Zml2"}, "token": "0" * 16}
    assert json.loads(redactor.request(request(body, headers={"x-model-key": model})).body) == body


def test_a_diagnosis_hides_a_credential_that_an_unmasked_tape_shows_only_later():
    deck = deck_of(chat(f"use {SECRET} now"), request({}, "/x", headers={"x-api-key": SECRET}))
    assert (
        diagnose(deck, chat("use it now")).candidates[0].differences[0].recorded
        == "use REDACTED now"
    )


def test_a_credential_met_late_is_masked_in_the_calls_before_and_in_its_own():
    token = "Zq81mfKe02LpXw77"
    quoting = Request("POST", "/notes", body=f"remember {token}".encode())
    handing_out = Response(200, chunks=(f'{{"access_token": "{token}"}}'.encode(),))
    records = [Record(quoting, Response(200)), Record(quoting, handing_out)]
    masked = mask_all(records, Redactor().record)
    assert [record.request.body for record in masked] == [b"remember REDACTED"] * 2


@pytest.mark.parametrize("length", [56, 70, 108])
def test_a_key_in_a_binary_body_gets_a_mask_of_its_own_length(length):
    key = ("sk-proj-" + "Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z" * 4)[:length].encode()
    field = bytes([length]) + key
    body = b"\n" + field + b"\x12" + field + b"\x80\x01\x07"
    masked = Redactor().response(Response(200, chunks=(body,)))
    assert masked.body == body.replace(key, b"REDACTED".ljust(length, b"*"))
    assert Redactor().response(masked) == masked
