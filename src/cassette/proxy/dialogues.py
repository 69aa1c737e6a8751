"""Sorts out the requests that open a dialogue or belong to one, and loads their code on demand."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from cassette.errors import CassetteError
from cassette.http.messages import STDIO, WEBSOCKET, Request
from cassette.matching.decisions import Answer, Forward
from cassette.proxy.writer import Responder
from cassette.session import Session

if TYPE_CHECKING:
    from cassette.proxy.mcp_http import McpOverHttp
    from cassette.proxy.mcp_stdio import StandIns
    from cassette.proxy.upstream_client import UpstreamClient


class Dialogues:
    """Puts requests to one session, by way of MCP or WebSocket where they may be theirs."""

    def __init__(self, session: Session, client: "UpstreamClient | None") -> None:
        self._session = session
        self._client = client
        # Most replays have none, and are spared a search of each body.
        self._expects_json_rpc = session.is_recording or session.player.tapes.has_json_rpc

    def decide(self, request: Request) -> Answer | Forward | Responder:
        if not self._session.keeps_dialogues:
            if request.method == STDIO:
                raise CassetteError("a vcrpy cassette cannot hold a stdio server; use a tape")
            return self._session.decide(request)
        method = request.method
        if method == WEBSOCKET:
            from cassette.proxy import websocket

            return websocket.decide(self._session, request)
        if method == STDIO:
            return partial(self._stand_ins.serve, request)
        takes_stream = "event-stream" in request.headers.get("accept", "")
        if method != "POST":
            may_be_mcp = takes_stream or "mcp-session-id" in request.headers
        elif takes_stream or self._expects_json_rpc:
            may_be_mcp = request.body.find(b'"jsonrpc"') >= 0
        else:
            may_be_mcp = False
        if may_be_mcp:
            return self._mcp.decide(request)
        return self._session.decide(request)

    @cached_property
    def _stand_ins(self) -> "StandIns":
        from cassette.proxy.mcp_stdio import StandIns

        return StandIns(self._session)

    @cached_property
    def _mcp(self) -> "McpOverHttp":
        from cassette.proxy.mcp_http import McpOverHttp

        return McpOverHttp(self._session, self._client)
