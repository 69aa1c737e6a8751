"""What to do with a request, as values. A session decides, and the server acts."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from cassette.http.messages import Record, Request, Response
from cassette.log import LogEntry
from cassette.matching.diagnosis import Match

Outcome = Literal["hit", "repeat", "recorded", "miss", "exhausted"]

_REFUSAL_HEADERS = (("content-type", "application/json"), ("x-should-retry", "false"))


class Answer(Struct, gc=False):
    """A response to send, after waiting its `delays_ms` in full.

    `outcome` becomes the `x-cassette` header. It is None for a route that matches nothing, such
    as a health check. `log` is for the person at the terminal: warnings, or a miss's diagnosis.
    A `cut_off` response with status 0 breaks the connection before anything is sent.
    """

    response: Response
    outcome: Outcome | None = None
    match: Match | None = None
    log: Sequence[LogEntry] = ()


class PendingCall(Struct, eq=False):
    """A new call's place on the tape, taken when its request arrives.

    It goes `before` the old call at that position, or last. `record` is set once it is answered.
    `mark` is that of its MCP session, and it `overlaps` if another call of that was under way.
    `route` is its request as the client addressed it, without the body, if its host counts and
    the tape has a call that it could be a retry of. `asked` is that request whole, until it is
    answered, if it may be a write. `headers` are laid over the stored request's; an empty one goes.
    """

    record: Record | None = None
    before: int | None = None
    number_on_disk: int = 0
    mark: str = ""
    overlaps: bool = False
    route: Request | None = None
    asked: Request | None = None
    headers: dict[str, str] = {}


class Forward(Struct, gc=False):
    """A request to send upstream. Without a `pending` call, its answer is not recorded."""

    request: Request
    pending: PendingCall | None = None


class Claim(Struct):
    """An `accept` run's use of one record: as it is, or with `request` in the place of its own.

    `was` is a digest of the recorded request, and `asks` of the view of the live one.
    `messages` has a dialogue's changed ones by position, each as it was and as it is to be.
    """

    file: str
    index: int
    line: int | None
    was: str
    asks: str = ""
    request: Request | None = None
    messages: dict[int, tuple[bytes, bytes]] = {}


def refusal(status: int, kind: str, message: str) -> Response:
    """The response in which cassette says no. Each official SDK finds the message in its body."""
    error = {"type": kind, "message": message, "code": status, "status": "FAILED_PRECONDITION"}
    mistral = {"object": "error", "param": None, "code": None}
    body = msgspec.json.encode({"type": "error", "message": message, **mistral, "error": error})
    return Response(status, _REFUSAL_HEADERS, (body,))
