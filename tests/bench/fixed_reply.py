"""Servers that match nothing: `fixed_reply.py SERVER ... PORT`.

`uvicorn` is a well-kept server as it comes. `cassette` is the real command, which only reads each
conversation, and takes that command's arguments.
"""

import sys

import uvicorn

from cassette.cli.main import main
from cassette.fixtures.requests import read_request
from cassette.http.messages import Response
from cassette.matching.decisions import Answer
from cassette.proxy.listener import Listener

_BODY = b'{"object":"chat.completion"}'.ljust(380)
_RESPONSE = Response(200, (("content-type", "application/json"),), (_BODY,))
_HEADERS = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(_BODY))]


async def _application(scope, receive, send):
    await receive()
    await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
    await send({"type": "http.response.body", "body": _BODY})


def _decide(listener, request):
    assert read_request(request, "").conversation.messages
    return Answer(_RESPONSE, "hit")


if __name__ == "__main__":
    if sys.argv.pop(1) == "uvicorn":
        uvicorn.run(_application, port=int(sys.argv[-1]), lifespan="off", log_level="error")
    else:
        Listener._decide = _decide
        main()
