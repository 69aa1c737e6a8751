"""Sends an exact number of calls and times each, which wrk cannot."""

import asyncio
import time

import httptools
import uvloop
from bench.harness import verify
from bench.inputs import encoded
from bench.load import head


class _Answer:
    def __init__(self):
        self.body, self.first_byte, self.ended = b"", None, None

    def on_body(self, body):
        self.first_byte = self.first_byte or time.perf_counter()
        self.body += body

    def on_message_complete(self):
        self.ended = time.perf_counter()


def send(server, bodies, expected, connections=1):
    """The seconds for all, and each call's seconds to its body's first byte and to its end."""
    requests = iter([head(len(data)) + b"\r\n" + data for data in map(encoded, bodies)])
    firsts, ends = [], []

    async def converse():
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        for request in requests:
            parser = httptools.HttpResponseParser(answer := _Answer())
            sent = time.perf_counter()
            writer.write(request)
            while not answer.ended:
                data = await reader.read(1 << 16)
                verify(data, "the server hung up")
                parser.feed_data(data)
            good = parser.get_status_code() == 200 and expected.encode() in answer.body
            verify(good, answer.body[:600])
            firsts.append(answer.first_byte - sent)
            ends.append(answer.ended - sent)
        writer.close()

    async def all_at_once():
        began = time.perf_counter()
        await asyncio.gather(*(converse() for _ in range(connections)))
        return time.perf_counter() - began

    return uvloop.run(all_at_once()), firsts, ends
