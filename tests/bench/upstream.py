"""A loopback chat API that costs next to nothing: `upstream.py PORT`."""

import asyncio
import json
import sys

import httptools
import uvloop

_TEXT = ["Your booking ", "is moved to ", "the next morning, ", "and your seat ", "is the same."]
_ABOUT = {"id": "chatcmpl-live", "created": 1_760_000_000, "model": "gpt-4o"}
# A stream's first event comes alone, so that a proxy that holds it back is seen to.
_PAUSE = 0.005


def _event(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return _chunk(json.dumps(_ABOUT | {"object": "chat.completion.chunk", "choices": [choice]}))


def _chunk(data):
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


_CHOICE = {"index": 0, "message": {"role": "assistant", "content": "".join(_TEXT)}}
_BODY = json.dumps(
    _ABOUT | {"object": "chat.completion", "choices": [_CHOICE | {"finish_reason": "stop"}]}
).encode()
_OK = b"HTTP/1.1 200 OK\r\ncontent-type: "
_WHOLE = _OK + b"application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(_BODY), _BODY)
_FIRST = _OK + b"text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
_FIRST += _event({"role": "assistant"})
_REST = b"".join(_event({"content": words}) for words in _TEXT)
_REST += _event({}, "stop") + _chunk("[DONE]") + b"0\r\n\r\n"


class Api(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport, self._parser, self._body = (
            transport,
            httptools.HttpRequestParser(self),
            b"",
        )

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_body(self, body):
        self._body += body

    def on_message_complete(self):
        streamed, self._body = b'"stream":true' in self._body, b""
        self._transport.write(_FIRST if streamed else _WHOLE)
        if streamed:
            asyncio.get_running_loop().call_later(_PAUSE, self._transport.write, _REST)


async def serve(port):
    server = await asyncio.get_running_loop().create_server(Api, "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
