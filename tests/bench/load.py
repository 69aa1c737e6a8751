"""HTTP load from wrk, in which no two requests are alike and every answer is checked."""

from pathlib import Path

from bench.harness import HERE, interleaved, output, verify
from bench.inputs import HEADERS, encoded

from support.chat import OPENAI

#: Where a prompt takes its counter.
COUNTER = "<counter>"
_SECONDS = 2
_CONNECTIONS = 32


def head(length, headers=None, target=OPENAI):
    """A request's first lines, without the empty one."""
    fields = {"host": "127.0.0.1", **HEADERS, **(headers or {}), "content-length": length}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"POST {target} HTTP/1.1\r\n{lines}".encode()


class Load:
    """`asked` is pairs of headers and a body. Each request has a new id in a header, and its body
    varies in a `counter`, in its `spacing`, or in `nothing`."""

    def __init__(self, server, asked, vary, expected="chat.completion", target=OPENAI):
        self.sent = 0
        self.server, self._vary, self._expected = server, vary, expected
        self._file = Path(f"load-{id(self)}")
        with self._file.open("wb") as file:
            for headers, body in asked:
                data = encoded(body)
                start, end = (
                    data.split(COUNTER.encode()) if vary == "counter" else (data[:1], data[1:])
                )
                length = len(start) + len(end) + (0 if vary == "nothing" else 12)
                first = head(length, headers, target)
                file.write(b"%sx-request-id: \0\r\n\r\n%s\0%s\0" % (first, start, end))

    def __call__(self, seconds=_SECONDS):
        """Requests a second."""
        report = output(
            *("wrk", "-t1", f"-c{_CONNECTIONS}", f"-d{seconds}s", "--timeout", "30s"),
            *("-s", HERE / "load.lua", self.server.url, "--"),
            *(self._file, self._vary, self.sent, self._expected),
        )
        answered, microseconds, wrong = map(int, report.split()[-3:])
        verify(answered and not wrong, f"{wrong} of {answered} answers were no hit\n{report}")
        self.sent += answered + _CONNECTIONS + 1  # some were under way when wrk stopped
        return answered / microseconds * 1e6


def rates(*loads):
    """The median rate of each, after a round that lets Node compile its hot code."""
    for load in loads:
        load()
    return interleaved(*loads)
