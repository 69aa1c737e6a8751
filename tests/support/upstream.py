"""A scriptable upstream on loopback."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes

    def json(self):
        return json.loads(self.body)


class Call(BaseHTTPRequestHandler):
    """What a script gets: `seen` is the request, and the methods answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.seen = Seen(self.command, self.path, self.headers, body)
        self.server.seen.append(self.seen)
        self.server.script(self)

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = handle_any

    def log_message(self, *_):
        pass

    def head(self, status, headers):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body, status=200, headers=()):
        """A dict or list goes as JSON."""
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
            headers = [("content-type", "application/json"), *headers]
        self.head(status, [*headers, ("content-length", str(len(body)))])
        self.wfile.write(body)

    def begin(self, content_type="text/event-stream"):
        self.head(200, [("content-type", content_type), ("transfer-encoding", "chunked")])

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def end(self):
        self.wfile.write(b"0\r\n\r\n")

    def stream(self, chunks, content_type="text/event-stream"):
        self.begin(content_type)
        for data in chunks:
            self.chunk(data)
        self.end()

    def die(self):
        self.close_connection = True


def count_calls(call):
    """A script whose every answer is another."""
    call.reply({"call": len(call.server.seen)})


class Upstream(ThreadingHTTPServer):
    request_queue_size = 128
    block_on_close = False

    def handle_error(self, request, client_address):
        pass  # tests kill their proxies in mid-call


@contextmanager
def upstream(script=count_calls, tls=None):
    """`script(call)` answers each request. The server has `url`, `seen` and `script`."""
    with Upstream(("127.0.0.1", 0), Call) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.script, server.seen = script, []
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
