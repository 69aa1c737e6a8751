"""Known credentials: where they come from, and in which spellings they are found."""

import html
import json
import re
import shlex
from base64 import b64decode, b64encode, encodebytes
from urllib.parse import quote, quote_plus

import pytest

from cassette.http.aws_frames import decode_frame, encode_frame
from cassette.http.messages import Response
from cassette.redact import Redactor
from cassette.store.credentials import run_redactor
from support.chat import chat
from support.tapes import request

KEY = "Zq81mfKe02LpXw77Rt5YbH4c"


def in_json(text):
    return json.dumps(text)[1:-1]


ENCODERS = [
    lambda text: quote(quote(text, safe=""), safe=""),
    lambda text: re.sub("%..", lambda found: found[0].lower(), quote(text, safe="")),
    lambda text: quote(text, safe="!'()*"),
    quote_plus,
    html.escape,
    lambda text: in_json(html.escape(text)).replace("&", "\\u0026"),
    lambda text: in_json(in_json(in_json(text))),
    lambda text: in_json(in_json(text).replace("/", "\\/")),
    lambda text: in_json(text).replace("/", "\\/").replace("+", "\\u002B"),
    lambda text: repr(text)[1:-1],
    lambda text: shlex.quote(f" {text} ")[2:-2],
]


@pytest.mark.parametrize("secret", [f"/{KEY}", f"Lp/{KEY}+Rt==", "Ot9!Ma&<Fj>'s \"é\n😀le\\"])
def test_a_credential_is_masked_whole_however_its_signs_are_escaped(secret):
    redactor = Redactor(credentials=[secret])
    for encode in ENCODERS:
        assert redactor.text(f"see {encode(secret)} here") == "see REDACTED here"


@pytest.mark.parametrize("encode", [b64encode, encodebytes])
def test_base64_loses_a_credential_and_can_still_be_decoded(encode):
    redactor = Redactor(credentials=[KEY])
    for length in range(60):
        text = f"{'#' * length} {KEY} end"
        body = json.dumps({"content": encode(text.encode()).decode()})
        decoded = b64decode(json.loads(redactor.text(body))["content"]).decode()
        assert len(decoded) == len(text)
        assert re.fullmatch(r"#* \w{0,2}REDACTED\*+\w{0,2} end", decoded)


@pytest.mark.parametrize("pieces", [[f"It is sk-proj-{KEY}"], ["It is sk-pr", f"oj-{KEY}"]])
def test_a_key_within_bedrocks_wrapped_events_is_masked(pieces):
    frames = []
    for piece in pieces:
        inner = json.dumps({"generation": piece}).encode()
        frames.append(encode_frame({}, json.dumps({"bytes": b64encode(inner).decode()}).encode()))
    headers = (("content-type", "application/vnd.amazon.eventstream"),)
    text = ""
    for frame in Redactor().response(Response(200, headers, tuple(frames))).chunks:
        _, payload = decode_frame(frame)
        text += json.loads(b64decode(json.loads(payload)["bytes"]))["generation"]
    assert text == "It is REDACTED"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("API_KEYS", f"{KEY[::-1]},{KEY}"),
        ("AUTHORIZATION", f"Bearer {KEY}"),
        ("TRACE_HEADERS", f"api-key={KEY}"),
        ("DATABASE", f"Server=db;Password={KEY};"),
        ("DATABASE", f"jdbc:postgresql://ann:{KEY}@db/shop"),
        ("ACCOUNT", json.dumps({"client_secret": KEY, "project": "shop"})),
    ],
)
def test_a_secret_within_a_variable_is_known(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    assert run_redactor().text(f"shop has {KEY}") == "shop has REDACTED"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dotenv_file_as_windows_saves_it_gives_even_an_overridden_key(
    encoding, tmp_path, monkeypatch
):
    text = f"A_KEY=1{KEY}\r\nA_KEY=2{KEY}\r\n"
    (tmp_path / ".env.staging.local").write_bytes(text.encode(encoding))
    monkeypatch.chdir(tmp_path)
    assert run_redactor().text(f"1{KEY} 2{KEY}") == "REDACTED REDACTED"


def test_recordings_pass_their_credentials_on_but_not_their_dummies():
    text = f"{KEY[::-1]} invalid-api-key"
    for key in text.split():
        run_redactor(records=True).request(request(chat("Hi"), headers={"x-api-key": key}))
    assert run_redactor(records=True).text(text) == "REDACTED invalid-api-key"
    assert run_redactor().text(text) == text


def test_a_key_among_a_tests_parameters_is_masked():
    assert Redactor().test_id(f"test_a[gpt-4o-sk-proj-{KEY}{KEY}]") == "test_a[gpt-4o-REDACTED]"
