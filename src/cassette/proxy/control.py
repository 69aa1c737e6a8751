"""The routes that a replay answers at its own address: aimock's control API, and probes.

A handler's docstring is its entry in the route catalogue.
"""

import re
from collections.abc import Callable
from typing import Annotated
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from cassette import __version__
from cassette.dialects.registry import USUAL_PATHS, served_route
from cassette.dialects.writing import json_response
from cassette.errors import CassetteError
from cassette.fixtures.journal import JournalEntry, method_of, rendered, service_of, target_of
from cassette.fixtures.model import Chaos, Count, Fixture
from cassette.fixtures.schema import read_fixtures, read_mcp_fakes, unknown_match_keys
from cassette.fixtures.stock import LISTINGS
from cassette.fixtures.unserved import unserved_warnings
from cassette.formats.text.documents import Document, decode_text, parse_json_text
from cassette.http.messages import Request, Response
from cassette.log import LogEntry
from cassette.matching.playhead import test_id_of
from cassette.redact import Redactor
from cassette.session import Session
from cassette.session.mocking import open_cors
from cassette.values.json import UNPARSABLE, Json

PREFIX = "/__aimock"
# Where a server that was given a folder takes `start` and `stop`.
TESTS_PREFIX = "/__cassette/"


class ControlCall(Struct):
    session: Session
    request: Request
    test_id: str

    def query(self, shape: type[Struct]) -> Json:
        return msgspec.convert(dict(parse_qsl(self.request.query)), shape, strict=False)

    def rendered(self, entries: list[JournalEntry]) -> Json:
        session = self.session
        session.learn_from_journal()
        return [rendered(entry, session.redactor, session.options.strict) for entry in entries]


Handler = Callable[[ControlCall], Json]
_ROUTES: dict[tuple[str, str], Handler] = {}
_PATHS: set[str] = set()


def control_response(session: Session, request: Request) -> Response | None:
    """None for a request that is for the tapes and fixtures."""
    path = request.path
    if path not in _PATHS and not path.startswith(PREFIX):
        return None
    route = ("GET" if request.method == "HEAD" else request.method, path)
    # A tape's own recording of a route wins over the one built in.
    if route in session.player.tapes.routes:
        return None
    if route in _ROUTES:
        response = _run(_ROUTES[route], ControlCall(session, request, test_id_of(request)))
    elif path.startswith(PREFIX):
        response = json_response(404, {"error": f"no such call; see GET {PREFIX}/routes"})
    else:
        return None
    headers = response.headers + open_cors(request)
    request_id = request.headers.get("x-request-id")
    if request_id:
        headers += (("x-request-id", request_id),)
    return replace(response, headers=headers)


def _run(handler: Handler, call: ControlCall) -> Response:
    try:
        result = handler(call)
    except (CassetteError, *UNPARSABLE) as error:
        return json_response(400, {"error": call.session.redactor.text(str(error))})
    if isinstance(result, Response):
        return result
    return json_response(200, result)


def _route(method: str, *paths: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        for path in paths:
            _ROUTES[method, path] = handler
            _PATHS.add(path)
        return handler

    return register


@_route("GET", "/health", f"{PREFIX}/health")
def _health(_: ControlCall) -> Json:
    """Liveness"""
    return {"status": "ok"}


@_route("GET", "/ready")
def _ready(_: ControlCall) -> Json:
    """Readiness"""
    return {"status": "ready"}


@_route("GET", "/metrics")
def _metrics(call: ControlCall) -> Response:
    """Prometheus metrics, with --metrics"""
    if not call.session.options.metrics:
        return json_response(404, {"error": "start the server with --metrics"})
    lines = call.session.mock.metrics(len(call.session.player.fixtures.index))
    text = "".join(f"{line}\n" for line in lines)
    content_type = "text/plain; version=0.0.4; charset=utf-8"
    return Response(200, (("content-type", content_type),), (text.encode(),))


class _Filter(Struct, rename="camel", forbid_unknown_fields=True):
    path: str = ""
    method: str | None = None
    status: int | None = None
    service: str | None = None
    test_id: str | None = None
    request_id: str | None = None
    limit: Count | None = None
    offset: Count = 0

    def passes(self, entry: JournalEntry, redactor: Redactor) -> bool:
        request = entry.request
        if self.path:
            # Searching the unmasked query would give a key away, letter by letter.
            masked = redactor.request(replace(request, body=b""))
            if self.path not in target_of(masked):
                return False
        return (
            (not self.method or self.method.upper() == method_of(request))
            and self.status in (None, entry.status)
            and self.test_id in (None, entry.test_id)
            and self.request_id in (None, entry.request_id)
            and (self.service is None or self.service == service_of(request))
        )


@_route("GET", f"{PREFIX}/journal")
def _journal(call: ControlCall) -> Response:
    """The latest requests, oldest first"""
    wanted = call.query(_Filter)
    redactor = call.session.redactor
    journal = call.session.mock.journal
    entries = [entry for entry in journal.entries if wanted.passes(entry, redactor)]
    page = call.rendered(entries[wanted.offset :][: wanted.limit])
    return json_response(200, page, (("x-total-count", str(len(entries))),))


class _Latest(Struct):
    limit: Annotated[int, Meta(ge=1)] | None = None


@_route("GET", "/v1/_requests")
def _requests(call: ControlCall) -> Json:
    """The journal, or its last `limit` entries"""
    entries = list(call.session.mock.journal.entries)
    limit = call.query(_Latest).limit
    if limit:
        entries = entries[-limit:]
    return call.rendered(entries)


@_route("POST", f"{PREFIX}/reset/journal")
@_route("DELETE", "/v1/_requests")
def _clear_journal(call: ControlCall) -> Json:
    """Clear the journal"""
    call.session.mock.journal.entries.clear()
    if call.request.method == "DELETE":
        return Response(204)
    return {"reset": True}


@_route("POST", f"{PREFIX}/reset", f"{PREFIX}/reset/fixtures")
def _reset(call: ControlCall) -> Json:
    """Clear fixtures, counters, the journal and run-time chaos, and rewind the tapes"""
    call.session.reset()
    if call.request.path.endswith("/fixtures"):
        return json_response(200, {"reset": True, "deprecated": True}, (("deprecation", "true"),))
    return {"reset": True}


class _Listing(Struct, forbid_unknown_fields=True):
    include: Annotated[str, Meta(pattern="^fixtures$")] | None = None


@_route("GET", f"{PREFIX}/fixtures")
def _list_fixtures(call: ControlCall) -> Json:
    """Count the fixtures, and list them with ?include=fixtures"""
    index = call.session.player.fixtures.index
    if not call.query(_Listing).include:
        return {"count": len(index)}
    listed = [{"index": n, **_summary(fixture)} for n, fixture in enumerate(index.fixtures)]
    return call.session.redactor.json({"count": len(index), "fixtures": listed})


def _summary(fixture: Fixture) -> Json:
    settings = {key: fixture.written[key] for key in ("latency", "chaos") if key in fixture.written}
    return {"match": fixture.match, "responseKind": _kind_in_aimocks_words(fixture), **settings}


def _kind_in_aimocks_words(fixture: Fixture) -> str | None:
    response = fixture.response
    if response.kind != "chat":
        return response.medium or response.kind
    if response.blocks or (response.tool_calls is not None and response.content is not None):
        return "contentWithToolCalls"
    return "toolCalls" if response.content is None else "text"


@_route("POST", f"{PREFIX}/fixtures")
def _add_fixtures(call: ControlCall) -> Json:
    """Append fixtures"""
    name = call.request.path
    text = decode_text(call.request.body, name)
    document = Document(name, text, parse_json_text(text, name))
    fixtures = read_fixtures(document, drop_unknown_keys=True)
    player = call.session.player.fixtures
    player.index.add(fixtures)
    player.mcp.add(read_mcp_fakes(document))
    for warning in unserved_warnings([document], fixtures):
        call.session.log(warning)
    for fixture in fixtures:
        for problem in unknown_match_keys(fixture.written, fixture.layout, fixture.index):
            message = f"a fixture matches more than it says: {problem.error}"
            call.session.log(LogEntry("warning", message))
    return {"added": len(fixtures)}


@_route("DELETE", f"{PREFIX}/fixtures")
def _clear_fixtures(call: ControlCall) -> Json:
    """Remove all fixtures"""
    call.session.player.fixtures.load(())
    return {"cleared": True}


class _Injection(Struct):
    status: Annotated[int, Meta(ge=200, le=599)] | None = None
    body: dict[str, Json] | None = None


@_route("POST", f"{PREFIX}/error")
def _inject_error(call: ControlCall) -> Json:
    """Answer the next request for a fixture with an error"""
    asked = msgspec.json.decode(call.request.body, type=_Injection)
    given = {key: value for key, value in (asked.body or {}).items() if value}
    error = {"message": "Injected error"} | given
    entry = {"match": {}, "response": {"error": error, "status": asked.status}}
    (fixture,) = read_fixtures(Document(call.request.path, "", {"fixtures": [entry]}))
    call.session.player.fixtures.index.add_once(fixture)
    return {"queued": True}


@_route("GET", f"{PREFIX}/chaos")
def _chaos(call: ControlCall) -> Json:
    """The chaos in force for this test id"""
    return {"chaos": call.session.mock.chaos.in_force(call.test_id)}


@_route("POST", f"{PREFIX}/chaos")
def _set_chaos(call: ControlCall) -> Json:
    """Replace the chaos for this test id"""
    asked = msgspec.json.decode(call.request.body, type=dict[str, Json])
    known = Chaos.__struct_encode_fields__
    for key in asked:
        if key not in known:
            raise CassetteError(f"unknown chaos field {key}; there are {', '.join(known)}")
    call.session.mock.chaos.by_test_id[call.test_id] = msgspec.convert(asked, Chaos)
    return _chaos(call)


@_route("DELETE", f"{PREFIX}/chaos")
def _clear_chaos(call: ControlCall) -> Json:
    """Go back to the server's chaos for this test id"""
    call.session.mock.chaos.by_test_id.pop(call.test_id, None)
    return _chaos(call)


def _catalogue() -> list[tuple[str, str, str | None]]:
    """The method, path and description of each route."""
    catalogue: list[tuple[str, str, str | None]] = []
    for path in USUAL_PATHS:
        route = served_route(path)
        assert route is not None
        catalogue.append(("POST", path, f"Fixtures, as {route.dialect.name}"))
    for path in LISTINGS:
        catalogue.append(("GET", path, "A stock answer"))
    for (method, path), handler in _ROUTES.items():
        catalogue.append((method, path, handler.__doc__))
    return catalogue


@_route("GET", f"{PREFIX}/routes")
def _routes(_: ControlCall) -> Json:
    """This catalogue"""
    routes = [{"method": m, "path": path, "description": what} for m, path, what in _catalogue()]
    return {"count": len(routes), "routes": routes}


@_route("GET", f"{PREFIX}/openapi.json")
def _openapi(_: ControlCall) -> Json:
    """This catalogue, as OpenAPI"""
    in_path = {"in": "path", "required": True, "schema": {"type": "string"}}
    paths: Json = {}
    for method, path, what in _catalogue():
        parameters = [{"name": name, **in_path} for name in re.findall(r"{(\w+)}", path)]
        item = paths.setdefault(path, {"parameters": parameters})
        item[method.lower()] = {"summary": what, "responses": {"200": {"description": "OK"}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "cassette", "version": __version__},
        "paths": paths,
    }
