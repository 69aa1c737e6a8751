import gzip
import json

import pytest

from cassette.errors import CassetteError
from cassette.store.sources import load_sources
from support.other_tapes import b64, dumped, har_entry, har_of, har_pairs, tape_of

PACKED = gzip.compress(b"hello")


def records_of(*entries):
    return tape_of(b"\xef\xbb\xbf" + dumped(har_of(*entries), "t.har"), "t.har").records


@pytest.mark.parametrize(
    "content",
    [
        {"text": "hello"},
        {"text": b64(PACKED), "encoding": "base64"},
        {"text": json.dumps([b64(PACKED[:7]), b64(PACKED[7:])]), "encoding": "base64"},
        {"text": json.dumps([PACKED.hex()]), "_isBinary": True},
    ],
)
def test_a_body_labelled_compressed(content):
    (record,) = records_of(har_entry(content, headers=[("Content-Encoding", "gzip")]))
    assert (record.response.headers, record.response.body) == ((), b"hello")


def test_headers_as_browsers_write_them():
    headers = [(":status", "200"), ("Set-Cookie", "a=1\nb=2")]
    request = {"headers": har_pairs([(":authority", "a.test"), ("Accept", "*/*")])}
    (record,) = records_of(har_entry({"mimeType": "text/css"}, headers=headers, request=request))
    assert record.request.headers == {"accept": "*/*"}
    assert record.response.headers == (
        ("set-cookie", "a=1"),
        ("set-cookie", "b=2"),
        ("content-type", "text/css"),
    )


def test_entries_that_are_no_calls_keep_their_numbers():
    entries = [har_entry({}, status=0), har_entry({}, url="data:,x"), har_entry({}, status=101)]
    assert [record.index for record in records_of(*entries, har_entry({}))] == [3]


def test_a_form_given_only_as_params():
    request = {"method": "POST", "postData": {"params": har_pairs([("q", "a b")])}}
    assert records_of(har_entry({}, request=request))[0].request.body == b"q=a+b"


def test_events_are_spread_over_the_time_spent_receiving():
    content = {"mimeType": "text/event-stream", "text": "data: 1\n\n" * 3}
    started = "2031-05-06T09:08:09.120+02:00"
    (record,) = records_of(
        har_entry(content, time=500, timings={"receive": 200}, startedDateTime=started)
    )
    assert (record.response.delays_ms, record.recorded_at) == (
        (300, 100, 100),
        "2031-05-06T07:08:09Z",
    )


def test_a_body_file_is_read_only_within_the_folder(tmp_path):
    har = tmp_path / "site" / "t.har"
    har.parent.mkdir()
    for folder in (har.parent, tmp_path):
        (folder / "body.txt").write_text("beside")
    har.write_text(json.dumps(har_of(har_entry({"_file": "body.txt"}))))
    assert load_sources([str(har)]).records[0].response.body == b"beside"
    har.write_text(json.dumps(har_of(har_entry({"_file": "../body.txt"}))))
    with pytest.raises(CassetteError, match="outside"):
        load_sources([str(har)])


def test_bad_base64_names_its_line():
    with pytest.raises(CassetteError, match=r"t\.har:5: call 0: the body is not valid base64"):
        records_of(har_entry({"text": "no base64!", "encoding": "base64"}))


@pytest.mark.parametrize(
    ("content", "cut_off"),
    [({"size": 5}, True), ({"size": 0}, False), ({"size": 5, "text": "hello"}, False)],
)
def test_a_body_that_the_exporter_left_out_is_not_taken_for_empty(content, cut_off):
    (record,) = records_of(har_entry(content))
    assert record.response.cut_off == cut_off
