"""Runs the real `cassette` command, as a user would."""

import http.client
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryFile
from urllib.parse import urlsplit

CASSETTE = [sys.executable, "-m", "cassette"]


def run(*args, stdin=None, env=None, cwd=None, timeout=120):
    return subprocess.run(
        [*CASSETTE, *map(str, args)],
        input=stdin or "",
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=timeout,
    )


def run_json(*args, **options):
    """The exit status, and a value for each line of `--format json`."""
    done = run(*args, "--format", "json", **options)
    assert done.returncode in (0, 1), done.stderr
    return done.returncode, [json.loads(line) for line in done.stdout.split("\n") if line]


@dataclass
class Received:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def outcome(self):
        return self.headers["x-cassette"]

    def json(self):
        return json.loads(self.body)


class Server:
    """A running `record` or `replay`. After `stop`, `status` and `stderr` are set."""

    def __init__(self, process, log):
        self.process, self._log = process, log
        self.url = process.stdout.readline().strip()
        self.status = self._last_words = None
        assert self.url.startswith("http://"), self.stderr
        self.port = urlsplit(self.url).port

    @property
    def stderr(self):
        return (
            self._last_words
            if self._log.closed
            else os.pread(self._log.fileno(), 1 << 24, 0).decode()
        )

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)

    def send(self, method, target, body=None, headers=None):
        """A dict or list as `body` goes as JSON."""
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
            headers = {"content-type": "application/json", **(headers or {})}
        connection = self.connect()
        try:
            connection.request(method, target, body, headers or {})
            response = connection.getresponse()
            return Received(response.status, response.headers, response.read())
        finally:
            connection.close()

    def post(self, target, body, headers=None):
        return self.send("POST", target, body, headers)

    def stop(self):
        self.process.terminate()
        self.status = self.process.wait(60)
        self._last_words = self.stderr
        return self.status

    def kill(self):
        self.process.kill()
        self.status = self.process.wait()


@contextmanager
def serving(*args, env=None, cwd=None):
    """Start `record` or `replay` on a free loopback port."""
    with (
        TemporaryFile() as log,
        subprocess.Popen(
            [*CASSETTE, *map(str, args), "--port", "0"],
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env={**os.environ, **(env or {})},
            cwd=cwd,
        ) as process,
    ):
        try:
            server = Server(process, log)
            yield server
            server.stop()
        finally:
            process.kill()
