"""A program that asks for an encoding may decode the body without looking at the headers."""

import gzip
import json
import subprocess
import threading
import time
import urllib.request
import zlib

import pytest

from cassette.http.compression import Decoder, decompress
from cassette.http.messages import Response
from cassette.http.served_encoding import SERVED_AS, as_served
from support.command import serving
from support.tapes import read_tape, recording
from support.upstream import upstream

BODY = b'{"answer":"readable"}'
EVENTS = [b"data: one\n\n", b"data: [DONE]\n\n"]
GZIP = {"accept-encoding": "gzip"}


def gzipped(call):
    call.reply(gzip.compress(BODY), headers=[("content-encoding", "gzip")])


def by_curl(server):
    command = f"curl -s -H 'Accept-Encoding: gzip' {server.url}/a | gunzip"
    return subprocess.run(command, shell=True, capture_output=True).stdout


def by_urllib(server):
    headers = {"Accept-Encoding": "gzip, deflate", "User-Agent": "Mozilla/5.0"}
    with urllib.request.urlopen(urllib.request.Request(f"{server.url}/a", b"{}", headers)) as reply:
        return gzip.decompress(reply.read())


def by_http_client(server):
    return gzip.decompress(server.send("GET", "/a", headers=GZIP).body)


@pytest.mark.parametrize("read", [by_curl, by_urllib, by_http_client])
def test_a_program_that_asks_for_gzip_gets_it_and_the_tape_is_plain(tmp_path, read):
    tape = tmp_path / "t.yaml"
    with recording(tape, script=gzipped) as server:
        assert read(server) == BODY
    assert "answer: readable" in tape.read_text()
    with serving("replay", tape) as server:
        assert read(server) == BODY


def test_sdks_and_clients_that_do_not_ask_get_the_plain_body(tmp_path):
    sdks = [
        {"user-agent": "OpenAI/Python 2.1", "accept": "*/*", "accept-encoding": "gzip, deflate"},
        {"user-agent": "Go-http-client/1.1", **GZIP},
    ]
    tape = tmp_path / "t.yaml"
    with recording(tape, script=gzipped) as server:
        assert [server.send("GET", "/sdk", headers=sdk).body for sdk in sdks] == [BODY, BODY]
        by_curl(server)
    assert tape.read_text().count(SERVED_AS) == 1
    with serving("replay", tape) as server:
        for headers in (*sdks, {}):
            got = server.send("GET", "/a", headers=headers)
            assert got.body == BODY
            assert not {"content-encoding", SERVED_AS} & set(got.headers)


def test_a_gzipped_stream_comes_event_by_event_and_is_stored_so(tmp_path):
    first_read = threading.Event()

    def script(call):
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        call.head(200, [*headers.items(), ("content-encoding", "gzip")])
        packer = zlib.compressobj(wbits=31)
        for event in EVENTS:
            call.chunk(packer.compress(event) + packer.flush(zlib.Z_SYNC_FLUSH))
            first_read.wait(10)
            time.sleep(0.05)
        call.chunk(packer.flush())
        call.end()

    def check(server):
        connection = server.connect()
        connection.request("POST", "/v1/chat/completions", b"{}", GZIP)
        reply = connection.getresponse()
        first = reply.read1()
        assert zlib.decompressobj(31).decompress(first) == EVENTS[0]
        first_read.set()
        assert gzip.decompress(first + reply.read()) == b"".join(EVENTS)
        connection.close()

    tape = tmp_path / "t.yaml"
    with recording(tape, script=script) as server:
        check(server)
    assert "- 'data: one'" in tape.read_text()
    assert read_tape(tape)[0].response.chunks == tuple(EVENTS)
    with serving("replay", tape, "--speed", "1") as server:
        check(server)


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "br", "zstd", "gzip, br"])
def test_each_piece_decodes_as_it_comes_and_a_broken_stream_has_no_end(encoding):
    head = (200, ((SERVED_AS, encoding),), tuple(EVENTS))
    whole = as_served(Response(*head))
    assert list(map(Decoder(encoding, 100).feed, whole.chunks)) == EVENTS
    assert decompress(whole.body, encoding) == b"".join(EVENTS)
    assert decompress(as_served(Response(*head, cut_off=True)).body, encoding) is None


@pytest.mark.parametrize(
    ("encoding", "encode", "decode"),
    [("gzip", gzip.compress, gzip.decompress), ("UTF-8", bytes, bytes)],
)
def test_a_tape_that_starts_with_an_encoded_token_can_grow(tmp_path, encoding, encode, decode):
    def script(call):
        body = json.dumps({"access_token": "Zq8homemade41x9Plm"}).encode()
        call.reply(encode(body), headers=[("content-encoding", encoding)])

    def log_in(server):
        return json.loads(decode(server.post("/token", {}, GZIP).body))["access_token"]

    with upstream(script) as api:
        command = ("record", tmp_path / "t.yaml", "--upstream", api.url)
        with serving(*command) as server:
            token = log_in(server)
        with serving(*command) as server:
            server.send("GET", "/a", headers={"authorization": f"Bearer {log_in(server)}"})
        assert api.seen[-1].headers["authorization"] == f"Bearer {token}"


def test_a_replayed_write_whose_reply_is_gzipped_outdates_what_it_created(tmp_path):
    def script(call):
        if call.seen.method == "POST":
            call.reply(gzip.compress(b'{"id":"it7"}'), 201, [("content-encoding", "gzip")])
        else:
            call.reply({}, 200 if len(call.server.seen) > 1 else 404)

    with upstream(script) as api:
        command = ("record", tmp_path / "t.yaml", "--upstream", api.url)
        with serving(*command) as server:
            server.send("GET", "/items/it7")
        with serving(*command) as server:
            server.post("/items", {}, GZIP)
        with serving(*command) as server:
            server.post("/items", {}, GZIP)
            assert server.send("GET", "/items/it7").status == 200
