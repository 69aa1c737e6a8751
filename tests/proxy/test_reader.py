"""Requests come out the same however the network cuts their bytes."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cassette.proxy.reader import Refused, RequestReader

bodies = st.lists(
    st.sampled_from([b"a", b"\r\n", b"\n", b"0\r\n\r\n", b"GET / HTTP/1.1"]), max_size=4
)


def on_the_wire(pieces, chunked, padding):
    head = b"\r\n" * padding + b"POST /p?q HTTP/1.1\r\nX-A: 1 \r\nx-a:2\r\n"
    if not chunked:
        return head + b"content-length: %d\r\n\r\n%b" % (len(b"".join(pieces)), b"".join(pieces))
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)
    return (
        head
        + b"transfer-encoding: chunked\r\n\r\n"
        + chunks
        + b"0\r\n"
        + b"t: 1\r\n" * padding
        + b"\r\n"
    )


def read(*pieces):
    requests = []
    reader = RequestReader("", lambda request, _: requests.append(request), lambda: None)
    for piece in pieces:
        reader.feed(piece)
    return requests


@given(st.lists(st.tuples(bodies, st.booleans(), st.integers(0, 3)), max_size=4), st.data())
def test_whole_in_pieces_and_byte_by_byte(messages, data):
    wire = b"".join(on_the_wire(*message) for message in messages)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(wire)), max_size=6)))
    expected = [("/p", "q", "1, 2", b"".join(pieces)) for pieces, _, _ in messages]
    for edges in ([0, len(wire)], [0, *cuts, len(wire)], range(len(wire) + 1)):
        requests = read(*(wire[start:end] for start, end in pairwise(edges)))
        assert [(r.path, r.query, r.headers["x-a"], r.body) for r in requests] == expected


lines = st.sampled_from(
    ["Cookie: a=1", "cookie:b=2 ", "X-A: 1", "x-a:\t2", "x-b: length: 3", "X-Strength: é", "x-c:"]
)


@given(st.lists(st.tuples(st.lists(lines, max_size=5), st.integers(0, 5)), max_size=3))
def test_headers_are_read_alike_above_and_below_the_length(heads):
    for others, place in heads * 2:
        sent = [*others[:place], "Content-Length: 0", *others[place:]]
        values = {}
        for line in sent:
            name, value = line.split(":", 1)
            values.setdefault(name.lower(), []).append(value.strip())
        expected = [
            (name, ("; " if name == "cookie" else ", ").join(given))
            for name, given in values.items()
        ]
        (request,) = read("\r\n".join(["POST / HTTP/1.1", *sent, "", ""]).encode("latin-1"))
        assert list(request.headers.items()) == expected
        request.headers.clear()  # which must not reach the next request


@pytest.mark.parametrize("method", ["LIST", "GETS", "PU", "VERSION-CONTROL"])
def test_an_unusual_method_wherever_it_is_cut(method):
    wire = f"\r\n{method} /p HTTP/1.1\r\ncontent-length: 2\r\n\r\nab".encode() * 2
    cuts = [[wire[:at], wire[at:]] for at in range(len(wire))]
    for pieces in (*cuts, [bytes([byte]) for byte in wire]):
        assert [(each.method, each.body) for each in read(*pieces)] == [(method, b"ab")] * 2


def test_a_line_with_no_version_does_not_repeat_the_request_before_it():
    with pytest.raises(Refused):
        read(b"POST /pay HTTP/1.1\r\n\r\n", b"GET /\n\r\n")


@pytest.mark.parametrize(
    "wire",
    [
        b"GET / HTTP/1.1\nhost: a\n\n",
        b"GET /\r\n\r\n",
        b"STDIO / HTTP/1.1\r\n\r\n",
        b"WEBSOCKET / HTTP/1.1\r\n\r\n",
        b"LIST / HTTP/1.1\r\nx: a\rb\r\n\r\n",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        b"GET / HTTP/1.1\r\nx: a\r\n folded\r\n\r\n",
        b"GET / HTTP/1.1\r\nx: a\rb\r\n\r\n",
        b"POST / HTTP/1.1\r\ncontent-length: -1\r\n\r\n",
        b"POST / HTTP/1.1\r\ntransfer-encoding: gzip\r\n\r\nab",
    ],
)
def test_what_could_be_read_in_two_ways_is_refused(wire):
    with pytest.raises(Refused):
        read(wire)
