"""The least that a server of fixtures does in Python: `bare_fixtures.py FILE PORT`.

It reads the headers and the messages, finds a `userMessage`, and writes a reply with a new id. It
has one API, and no guard, journal, turn, sequence, chaos or count of tokens.
"""

import asyncio
import json
import sys
from itertools import count
from pathlib import Path

import httptools
import msgspec
import uvloop


class Message(msgspec.Struct):
    role: str
    content: str


class Chat(msgspec.Struct):
    messages: list[Message]


_decode = msgspec.json.Decoder(Chat).decode
_ids = count()
_BODY = b'{"id":"chatcmpl-%d","object":"chat.completion","choices":[{"message":%b}]}'
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"


class Fixtures(asyncio.Protocol):
    def __init__(self, replies):
        self._replies = replies
        self._headers = {}
        self._body = []
        self.on_header = self._headers.__setitem__
        self.on_body = self._body.append
        self._parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_message_complete(self):
        asked = _decode(b"".join(self._body)).messages[-1].content
        self._headers.clear()
        self._body.clear()
        for words, reply in self._replies:
            if words in asked:
                body = _BODY % (next(_ids), reply)
                self._transport.write(_HEAD % len(body) + body)
                return
        self._transport.close()


async def serve(file, port):
    replies = []
    for fixture in json.loads(Path(file).read_text())["fixtures"]:
        words = fixture["match"].get("userMessage", "")
        replies.append((words, json.dumps(fixture["response"]).encode()))
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Fixtures(replies), "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], int(sys.argv[2])))
