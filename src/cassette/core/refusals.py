"""The body in which cassette refuses a request. Each official SDK finds the message in it."""

import msgspec

from cassette.core.tape import Response

_HEADERS = (("content-type", "application/json"), ("x-should-retry", "false"))


def refusal(status: int, kind: str, message: str) -> Response:
    error = {"type": kind, "message": message, "code": status, "status": "FAILED_PRECONDITION"}
    body = msgspec.json.encode({"type": "error", "message": message, "error": error})
    return Response(status, _HEADERS, (body,))
