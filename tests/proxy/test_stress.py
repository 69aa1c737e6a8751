"""A recorder loses no call that a client received, whatever happens to it."""

import json
import resource
import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest

from cassette.errors import CassetteError
from cassette.http.messages import Message, Request, Response
from cassette.matching.policies import Rules
from cassette.redact import Redactor
from cassette.session.recording import Recording
from support.stress import END, PATH, echo, killed_under_load, load, lost_from
from support.tapes import read_tape, recording
from support.upstream import upstream


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.yaml"


def test_killed_at_random_moments(tape):
    received = {}
    with upstream(echo) as api:
        for seed in range(5):
            received |= killed_under_load(tape, api, seed)
            assert lost_from(tape, received) == []
    assert len(received) >= 5


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_is_loud_and_leaves_the_tape_whole(tape):
    with recording(tape, script=echo) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (900_000, 900_000))
        received = load(server, "full")
        refused = server.post(PATH, {"id": "last", "stream": False, "words": 1, "a": "a" * 10**6})
    assert received
    assert lost_from(tape, received) == []
    assert b"\0" not in tape.read_bytes()
    assert (refused.status, b"cannot write it" in refused.body) == (500, True)
    assert (server.status, "cannot write it" in server.stderr) == (2, True)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_new_tape_goes_on_after_its_first_call_found_no_room(tape):
    recorder = Recording(str(tape), "missing", Rules(), Redactor(), tentative=False)
    dialogue = Response(101, messages=(Message("server", b"a" * 5000),))
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        with pytest.raises(CassetteError, match="cannot write it"):
            recorder.save(recorder.plan.reserve(), Request("WEBSOCKET", "/talk"), dialogue)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    recorder.save(recorder.plan.reserve(), Request("GET", "/later"), Response(200))
    recorder.close()
    assert [record.request.path for record in read_tape(tape)] == ["/later"]


@contextmanager
def few_open_files():
    """As in a shell on macOS."""
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)


def test_many_connections_record_at_once(tape, count=200):
    with ExitStack() as stack:
        with few_open_files():
            server = stack.enter_context(recording(tape, script=echo))
        connections = {str(n): server.connect() for n in range(count)}
        for connection in connections.values():
            stack.callback(connection.close)
            connection.connect()
        for name, connection in connections.items():
            asked = {"id": name, "stream": int(name) % 2, "words": 1}
            connection.request("POST", PATH, json.dumps(asked))
        received = {name: c.getresponse().read() for name, c in connections.items()}
    assert lost_from(tape, received) == []
    assert len(read_tape(tape)) == count


def test_a_slow_reader_holds_back_its_upstream_and_no_one_else(tape, events=3000):
    event, all_sent = b"data: %b\n\n" % (b"word " * 2000), threading.Event()

    def script(call):
        if call.seen.target != "/long":
            return call.reply({})
        call.stream([*[event] * events, END])
        return all_sent.set()

    with recording(tape, script=script) as server:
        slow = server.connect()
        slow.connect()
        slow.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
        slow.request("GET", "/long")
        response = slow.getresponse()
        assert server.post("/other", {}).outcome == "recorded"
        assert not all_sent.wait(1)
        body = response.read()
        slow.close()
    assert body == event * events + END
    assert [record.response.body for record in read_tape(tape)] == [body, b"{}"]
