"""What cassette has to know of the Model Context Protocol's messages."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cassette.http.messages import Record, Request
from cassette.values.json import UNPARSABLE, Json

SESSION_HEADER = "mcp-session-id"
# On a tape, it tells apart the sessions of servers that have state.
SESSION_MARK = "x-cassette-mcp"
# On a tape, it marks a call that was made before an earlier one of its session had its answer.
OVERLAP_MARK = "x-cassette-overlaps"
LISTEN = "subscriptions/listen"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"

_SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
# These set a server up for what follows, and are safe to send again.
_OPENING = (
    "initialize",
    "notifications/initialized",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
    LISTEN,
)
# These leave a server as it was, as does each `*/list`.
_READS = ("ping", "server/discover", "resources/read", "prompts/get", "completion/complete")
# JSON-RPC leaves -32000 to -32099 to the server. SDKs give meanings to the first few.
_MISS_CODE = -32099


class Rpc(Struct, frozen=True, gc=False):
    """A JSON-RPC message: a request, a notification, which has no `id`, or a reply to a request."""

    jsonrpc: str
    id: int | float | str | None = None
    method: str = ""
    params: Any = None

    @property
    def is_request(self) -> bool:
        return bool(self.method) and self.id is not None

    @property
    def is_reply(self) -> bool:
        return not self.method

    @property
    def is_opening(self) -> bool:
        return self.method in _OPENING

    @property
    def is_a_read(self) -> bool:
        return self.method in _READS or self.method.endswith("/list")

    @property
    def title(self) -> str:
        """The method, with the tool, prompt or resource that it names."""
        name = self.param("name") or self.param("uri")
        return f"{self.method} {name}" if name else self.method

    @property
    def progress_token(self) -> Json:
        """The token that a request offers, or that a progress event bears."""
        return self.meta("progressToken", self.param("progressToken"))

    @property
    def subscription_id(self) -> Json:
        return self.meta(_SUBSCRIPTION_ID)

    def param(self, name: str) -> Json:
        return self.params.get(name) if type(self.params) is dict else None

    def meta(self, name: str, default: Json = None) -> Json:
        meta = self.param("_meta")
        return meta.get(name, default) if type(meta) is dict else default


# What stands for a missing message: a GET or a DELETE has none, and a line may be no JSON-RPC.
NO_RPC = Rpc("2.0")
_decode = msgspec.json.Decoder(Rpc).decode


def read_rpc(data: bytes) -> Rpc | None:
    try:
        return _decode(data)
    except UNPARSABLE:
        return None


def is_a_call(request: Request) -> bool:
    """Whether a request asks an MCP server for more than a handshake or a list."""
    rpc = read_rpc(request.body)
    if rpc is None or not rpc.is_request or rpc.is_opening:
        return False
    return rpc.method not in ("ping", "server/discover") and not rpc.method.endswith("/list")


def is_a_list(request: Request) -> bool:
    rpc = read_rpc(request.body)
    return rpc is not None and rpc.method.endswith("/list")


def mark_of(request: Request) -> str:
    return request.headers.get(SESSION_MARK, "")


def with_mark(record: Record, mark: str, *, overlaps: bool = False) -> Record:
    if not mark:
        return record
    headers = record.request.headers | {SESSION_MARK: mark}
    if overlaps:
        headers[OVERLAP_MARK] = "true"
    return replace(record, request=replace(record.request, headers=headers))


def with_free_marks(records: Sequence[Record], taken: set[str]) -> list[Record]:
    """One tape's records, for a merge with those that have `taken` marks. It takes its own."""
    own = {mark_of(record.request) for record in records} - {""}
    clashing = sorted(own & taken)
    taken |= own
    free = (str(number) for number in count(1) if str(number) not in taken)
    renamed = dict(zip(clashing, free, strict=False))
    taken.update(renamed.values())
    return [with_mark(record, renamed.get(mark_of(record.request), "")) for record in records]


def with_subscription_id(data: bytes, subscription: Json) -> bytes:
    """A notification as it comes on the `subscriptions/listen` call that has this id."""
    try:
        message = msgspec.json.decode(data)
    except UNPARSABLE:  # in a member that `read_rpc` passes over
        return data
    message["params"]["_meta"][_SUBSCRIPTION_ID] = subscription
    return msgspec.json.encode(message)


def error_reply(request_id: Json, text: str) -> bytes:
    error = {"code": _MISS_CODE, "message": text}
    return msgspec.json.encode({"jsonrpc": "2.0", "id": request_id, "error": error})


def empty_reply(request_id: Json) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", "id": request_id, "result": {}})


def as_event(data: bytes) -> bytes:
    return b"event: message\ndata: %b\n\n" % data.replace(b"\n", b"\ndata: ")
