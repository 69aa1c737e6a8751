import gzip
import json

import pytest

from cassette.errors import CassetteError
from cassette.formats.vcrpy import FORM
from support.other_tapes import dumped, tape_of, vcr_call


def only_record(request=None, response=None):
    call = {
        "request": {"method": "get", "uri": "https://a.test/x", **(request or {})},
        "response": response or {"status": {"code": 200}},
    }
    (record,) = tape_of({"interactions": [call]}).records
    return record


def test_a_gzip_body_is_decoded_and_its_stale_headers_go():
    headers = {
        "Content-Encoding": ["gzip"],
        "Content-Length": ["3"],
        "X-One": "1",
        "X-Two": ["a", "b"],
    }
    body = {"string": gzip.compress(b"plain")}
    record = only_record(response={"status": {"code": 200}, "headers": headers, "body": body})
    assert (record.request.method, record.request.body, record.response.body) == (
        "GET",
        b"",
        b"plain",
    )
    assert record.response.headers == (("x-one", "1"), ("x-two", "a"), ("x-two", "b"))


def test_parsed_bodies_and_the_older_httpx_layout():
    record = only_record({"parsed_body": {"é": 1}}, {"status_code": 201, "content": "made"})
    assert record.request.body == '{"é":1}'.encode()
    assert (record.response.status, record.response.body) == (201, b"made")


@pytest.mark.parametrize(
    ("given", "content_type", "sent"),
    [
        ({"a": "b c"}, None, b'{"a":"b c"}'),
        ({"a": "b c"}, "text/plain", b'{"a":"b c"}'),
        ({"a": "b c"}, FORM, b"a=b+c"),
        ({}, FORM, b""),
        ({"file": b"\xff"}, None, b"file=%FF"),
        ([], None, b"[]"),
        ([1, {"a": 2}], FORM, b'[1,{"a":2}]'),
        ([["a", "b"], ["a", "c"]], FORM, b"a=b&a=c"),
    ],
)
def test_the_value_that_aiohttp_was_given(given, content_type, sent):
    headers = {"Content-Type": content_type} if content_type else {}
    assert only_record({"body": given, "headers": headers}).request.body == sent


def test_a_folded_header_is_unfolded():
    record = only_record(response={"status": {"code": 200}, "headers": {"P3P": ["a,\r\n  b"]}})
    assert record.response.header("p3p") == "a, b"


def test_python_2_tags_are_text():
    tape = tape_of(
        "interactions:\n"
        "- request: {method: !!python/unicode GET, uri: 'http://a.test/', body: null}\n"
        "  response: {status: {code: 200}, body: {string: !!python/unicode 'ok'}}\n"
    )
    assert tape.records[0].response.body == b"ok"


def test_no_tag_runs_anything(tmp_path):
    with pytest.raises(CassetteError, match="tag"):
        tape_of(f"interactions: !!python/object/apply:os.mkdir ['{tmp_path}/made']\n")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(("name", "opening"), [("t.yaml", "- request:"), ("t.json", "    {")])
def test_records_and_errors_have_lines(name, opening):
    calls = [vcr_call("a", "b"), vcr_call("c", "d")]
    text = dumped({"interactions": calls}, name).decode()
    lines = [number for number, line in enumerate(text.split("\n"), 1) if line == opening]
    assert [record.line for record in tape_of(text, name).records] == lines
    del calls[1]["request"]["uri"]
    with pytest.raises(CassetteError, match=f"{name}:{lines[1]}: call 1: .*`uri`"):
        tape_of({"interactions": json.loads(json.dumps(calls))}, name)


def test_a_mistyped_method_is_refused():
    with pytest.raises(CassetteError, match=r"'GET\.' is no HTTP method"):
        only_record({"method": "GET."})
