"""The least that serving a fixture takes in Python: `bare_fixtures.py FILE PORT`.

One function does what every request is due: it reads the headers and the conversation, looks at
the guard's and chaos's headers, finds the fixture, makes an id, counts tokens and keeps a journal.
It has one API, one match key, and no tape, sequence, control API or check of what it is sent.
"""

import asyncio
import json
import sys
import time
from collections import deque
from functools import lru_cache
from pathlib import Path

import httptools
import uvloop
from ahocorasick_rs import AhoCorasick
from xxhash import xxh3_64_hexdigest

from cassette.dialects.openai_chat import decode_request

_SPECIAL = frozenset({"origin", "sec-fetch-site", "x-test-id", "x-aimock-chaos-drop"})
_BODY = (
    b'{"id":"chatcmpl-%b","object":"chat.completion","choices":[{"message":%b}],'
    b'"usage":{"prompt_tokens":%d}}'
)
_REPLY = (
    b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nx-request-id: %b\r\n"
    b"access-control-allow-origin: *\r\nvary: origin\r\nx-cassette: hit\r\n"
    b"content-length: %d\r\n\r\n%b"
)
_journal = deque(maxlen=1000)


@lru_cache
def _usual_headers(lines):
    pairs = (line.partition(": ") for line in lines.decode().split("\r\n")[1:])
    return {name.lower(): value for name, _, value in pairs}


class Fixtures(asyncio.Protocol):
    def __init__(self, search, replies):
        self._search = search
        self._replies = replies
        self._check = httptools.HttpRequestParser(None).feed_data

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._check(data)
        head, _, body = data.partition(b"\r\n\r\n")
        usual, *changing = head.rsplit(b"\r\n", 2)
        headers = _usual_headers(usual).copy()
        for line in changing:
            name, _, value = line.decode().partition(": ")
            headers[name.lower()] = value
        assert headers["host"] == "127.0.0.1" and _SPECIAL.isdisjoint(headers)

        characters = turn = 0
        for message in decode_request(body).messages:
            characters += len(message.content)
            turn += message.role == "assistant"
            if message.role == "user":
                asked = message.content
        number = min(self._search(asked, overlapping=True))[0]

        stamp = xxh3_64_hexdigest(body, number).encode()
        answer = _BODY % (stamp, self._replies[number], characters // 4)
        _journal.append((time.time(), headers, body, number, turn))
        self._transport.write(_REPLY % (headers["x-request-id"].encode(), len(answer), answer))


async def serve(file, port):
    replies = {}
    for fixture in json.loads(Path(file).read_text())["fixtures"]:
        if "userMessage" in fixture["match"]:
            reply = json.dumps(fixture["response"]).encode()
            replies.setdefault(fixture["match"]["userMessage"], reply)
    search = AhoCorasick(list(replies)).find_matches_as_indexes
    in_order = list(replies.values())
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Fixtures(search, in_order), "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], int(sys.argv[2])))
