"""A WebSocket server that follows a script, and a plain client of it."""

import json
import threading
from contextlib import contextmanager, suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from support.command import serving


def say(socket, **event):
    socket.send(json.dumps(event))


def hear(socket):
    return json.loads(socket.recv(10))


@contextmanager
def upstream(script, host="127.0.0.1", **options):
    def handler(socket):
        with suppress(ConnectionClosed):
            script(socket)

    with serve(handler, host, 0, **options) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{host}:{server.socket.getsockname()[1]}"


@contextmanager
def recording(tape, script, *flags, **options):
    with (
        upstream(script, **options) as url,
        serving("record", tape, "--upstream", url, *flags) as server,
    ):
        yield server


def opened(server, path="/v1/realtime", **options):
    return connect(f"ws://127.0.0.1:{server.port}{path}", **options)
