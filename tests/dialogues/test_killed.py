"""A recorder that is killed while it masks a secret which it had already written in pieces."""

import json
import signal
import subprocess
import sys

import pytest

from cassette.store.sources import load_sources

KEY = "sk-proj-" + "Zk3vQ8mT1xWb7RcY" * 3
# It tells each message that is saved, and dies at its Nth call of a function that changes a file.
RECORDER = """
import json, os, signal, sys
from cassette.http.messages import Message, Request, Response
from cassette.matching.policies import Rules
from cassette.redact import Redactor
from cassette.session.recording import Recording

tape, key, left = sys.argv[1], sys.argv[2], int(sys.argv[3])

def count_down(frame, event, function):
    global left
    if event == "c_return" and function.__name__ in ("write", "truncate", "replace"):
        if function.__qualname__.startswith(("FileIO", "Buffered", "replace")):
            left -= 1
            if left == 0:
                os.kill(os.getpid(), signal.SIGKILL)

recording = Recording(tape, "missing", Rules(), Redactor(), tentative=False)

def begin(method, path, response):
    call = recording.plan.reserve()
    recording.save(call, Request(method, path), response)
    return call

def say(call, **event):
    recording.extend(call, [Message("server", json.dumps(event).encode())])

one = begin("WEBSOCKET", "/one", Response(101))
two = begin("WEBSOCKET", "/two", Response(101))
say(one, delta="Use ")
say(one, delta=key[:9])
say(two, note="between")
begin("GET", "/plain", Response(200, chunks=(b"kept",)))
sys.setprofile(count_down)
say(one, delta=key[9:])
"""


def test_a_kill_at_any_write_loses_nothing_that_was_saved(tmp_path):
    for writes in range(1, 30):
        tape = tmp_path / f"{writes}.yaml"
        done = subprocess.run([sys.executable, "-c", RECORDER, tape, KEY, str(writes)], timeout=60)
        one, two, plain = (record.response for record in load_sources([str(tape)]).records)
        deltas = [json.loads(message.data)["delta"] for message in one.messages]
        assert deltas[:2] in (["Use ", KEY[:9]], ["Use ", "REDACTED"])
        assert (len(two.messages), plain.body) == (1, b"kept")
        if done.returncode != -signal.SIGKILL:
            break
    else:
        pytest.fail("the recorder never came to its end")
    assert writes > 2
    assert (done.returncode, "".join(deltas)) == (0, "Use REDACTED")
