import pytest

from support.other_tapes import tape_of


def only_record(**response):
    call = {
        "request": {
            "method": "POST",
            "url": "http://a.test/",
            "body": "a=1&b=2",
            "content_length": 0,
        },
        "response": {"status": "201 Created", "code": 201, "body": "data: 1\n\n", **response},
    }
    (record,) = tape_of({"version": 2, "interactions": [call]}).records
    return record


def test_missing_types_are_told_from_the_bodies():
    record = only_record(content_length=-1)
    assert record.request.headers == {"content-type": "application/x-www-form-urlencoded"}
    assert record.response.headers == (("content-type", "text/event-stream"),)
    assert record.response.status == 201


def test_a_body_that_go_had_decompressed():
    headers = {"Content-Encoding": ["gzip"], "Content-Type": ["text/plain"]}
    response = only_record(uncompressed=True, headers=headers).response
    assert (response.headers, response.body) == ((("content-type", "text/plain"),), b"data: 1\n\n")


@pytest.mark.parametrize(
    ("duration", "delays"),
    [
        ("1m2.5s", (62500,)),
        ("859.5µs", (1,)),
        ("12ms", (12,)),
        (3_000_000, (3,)),
        ("0s", ()),
        ("", ()),
    ],
)
def test_durations(duration, delays):
    assert only_record(duration=duration).response.delays_ms == delays


def test_a_stream_of_nothing_but_pings_takes_no_long_search():
    pings = ": ping\r\n\r\n" * 100
    assert only_record(body=pings).response.body == pings.encode()
