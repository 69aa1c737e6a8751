"""httpx without TLS sees what it sees with it. Each comparison makes the same calls both ways."""

import asyncio
import gc
import socket
import warnings
from dataclasses import dataclass, field
from functools import partial
from unittest import mock

import anyio
import httpcore
import httpx
import httpx2
import pytest

import cassette
from cassette.http.messages import Record, Response
from cassette.launch.httpcore_patch import HttpcorePatch
from support.network import network
from support.tapes import request, write_tape

BASE = "https://api.example.test"
TEXT = (("content-type", "text/plain"),)
EVENTS = (("content-type", "text/event-stream"),)
CHUNKS = (b"data: 1\n\n", b"data: 2\n\n")
UPLOAD = [b"a b c\n" * 30_000, b"", b"the end\n"]
COOKIES = (("set-cookie", "a=1"), ("x-between", "b"), ("set-cookie", "c=2"))
ONE_CONNECTION = httpx.Limits(max_connections=1)
ANSWERS = {
    "/plain": Response(200, TEXT + COOKIES, (b"hello",), reason="Fine"),
    "/empty": Response(204),
    "/events": Response(200, EVENTS, CHUNKS, (0, 1)),
    "/cut": Response(200, EVENTS, CHUNKS, (0, 1), cut_off=True),
    "/endless": Response(200, EVENTS, CHUNKS, (0, 1), left_open=True),
    "/hang-up": Response(0, cut_off=True),
    "/silent": Response(0, left_open=True),
}


@dataclass
class Call:
    """A request, and what is to come of it. The client leaves after `most` chunks."""

    url: str
    outcome: int | str
    method: str = "GET"
    options: dict = field(default_factory=dict)
    most: int | None = None


CALLS = [
    Call("/plain", 200),
    Call("/empty", 204),
    Call("/events", 200),
    Call("/cut", "RemoteProtocolError"),
    Call("/endless", 200, most=1),
    Call("/hang-up", "RemoteProtocolError"),
    Call("/silent", "ReadTimeout", options={"timeout": (None, 0.01, None, None)}),
    Call("/plain", "LocalProtocolError", options={"headers": {"x-note": "a\nb"}}),
    Call("/upload", 201, "POST"),
    Call("https://other.example.test:8443/plain", 202),
    Call("https://[2001:db8::1]/plain", 203),
    Call("/plain", 200),
]


@pytest.fixture(scope="module")
def tape(tmp_path_factory):
    calls = [Record(request(b"", BASE + path, "GET"), each) for path, each in ANSWERS.items()]
    calls.append(Record(request(b"".join(UPLOAD), f"{BASE}/upload"), Response(201)))
    for call in CALLS:
        if "://" in call.url:
            calls.append(Record(request(b"", call.url, "GET"), Response(call.outcome)))
    return write_tape(tmp_path_factory.mktemp("tapes") / "tape.yaml", calls)


def has_tls(response):
    return response.extensions["network_stream"].get_extra_info("ssl_object") is not None


def head_of(response):
    return response.status_code, response.http_version, response.reason_phrase, response.headers.raw


def seen_in_sync(client, call):
    seen = []
    content = iter(UPLOAD) if call.method == "POST" else None
    try:
        with client.stream(call.method, call.url, content=content, **call.options) as response:
            seen.append(head_of(response))
            for chunk in response.iter_raw():
                seen.append(chunk)
                if len(seen) - 1 == call.most:
                    break
    except (httpx.TransportError, httpx2.TransportError) as error:
        return type(error).__name__, str(error), seen
    return response.status_code, seen


async def seen_in_a_loop(client, call):
    async def upload():
        for piece in UPLOAD:
            yield piece

    seen = []
    content = upload() if call.method == "POST" else None
    try:
        async with client.stream(call.method, call.url, content=content, **call.options) as reply:
            seen.append(head_of(reply))
            async for chunk in reply.aiter_raw():
                seen.append(chunk)
                if len(seen) - 1 == call.most:
                    break
    except (httpx.TransportError, httpx2.TransportError) as error:
        return type(error).__name__, str(error), seen
    return reply.status_code, seen


def all_calls(library, way, **options):
    """Whether the client spoke TLS, and what it saw."""
    options |= {"base_url": BASE, "timeout": 60}

    async def in_a_loop():
        async with library.AsyncClient(**options) as client:
            seen = [await seen_in_a_loop(client, call) for call in CALLS]
            return has_tls(await client.get("/plain")), seen

    if way != "sync":
        return anyio.run(in_a_loop, backend=way)
    with library.Client(**options) as client:
        seen = [seen_in_sync(client, call) for call in CALLS]
        return has_tls(client.get("/plain")), seen


# httpx leaves the generators of a stream that is left early to the collector, and trio minds.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("way", ["sync", "asyncio", "trio"])
@pytest.mark.parametrize("library", [httpx, httpx2])
def test_a_client_sees_the_same_without_tls(tape, library, way):
    with cassette.use(tape, speed=1), mock.patch.object(HttpcorePatch, "_is_caught") as is_caught:
        is_caught.return_value = False
        spoke_tls, expected = all_calls(library, way, trust_env=False)
    assert spoke_tls
    assert [seen[0] for seen in expected] == [call.outcome for call in CALLS]
    # Only the ordinary way closes trio's connection after each call.
    for *_, parts in expected:
        if parts and (b"connection", b"close") in parts[0][3]:
            parts[0][3].remove((b"connection", b"close"))
    for reads_proxy_variables in (False, True):
        with cassette.use(tape, speed=1):
            assert all_calls(library, way, trust_env=reads_proxy_variables) == (False, expected)


def test_the_pools_limit_holds(tape):
    with cassette.use(tape), httpx.Client(base_url=BASE, limits=ONE_CONNECTION) as client:
        with client.stream("GET", "/endless"), pytest.raises(httpx.PoolTimeout):
            client.get("/plain", timeout=0.01)
        assert client.get("/plain").text == "hello"


def test_an_upload_that_outruns_the_socket_arrives_whole(tape):
    async def upload():
        small = [(socket.SOL_SOCKET, socket.SO_SNDBUF, 16384)]
        transport = httpx.AsyncHTTPTransport(socket_options=small)
        async with httpx.AsyncClient(transport=transport, timeout=60) as client:
            return await client.post(f"{BASE}/upload", content=b"".join(UPLOAD))

    with cassette.use(tape):
        response = asyncio.run(upload())
    assert (response.status_code, has_tls(response)) == (201, False)


@pytest.mark.parametrize("way", ["asyncio", "trio"])
def test_a_read_that_waits_ends_when_it_is_cancelled_or_its_client_is_closed(tape, way):
    async def heard(calls):
        while replay.hits < calls:
            await anyio.sleep(0.001)

    async def wait_until_closed(client):
        with pytest.raises(httpx.ReadError):
            await client.get("/silent")

    async def interrupt():
        client = httpx.AsyncClient(base_url=BASE, timeout=None, limits=ONE_CONNECTION)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.get, "/silent")
            await heard(1)
            tasks.cancel_scope.cancel()
        assert (await client.get("/plain")).text == "hello"
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(wait_until_closed, client)
            await heard(3)
            await client.aclose()

    with cassette.use(tape) as replay:
        anyio.run(interrupt, backend=way)


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_an_async_client_goes_from_loop_to_loop_and_is_collected_quietly(tape, library):
    async def connection(client):
        response = await client.get(f"{BASE}/plain")
        return response.extensions["network_stream"]

    gc.collect()
    with warnings.catch_warnings(record=True, action="always") as caught:
        with cassette.use(tape):
            get = partial(connection, library.AsyncClient())
            used = [
                anyio.run(get, backend=way) for way in ("asyncio", "asyncio", "trio", "asyncio")
            ]
        assert [stream is used[0] for stream in used] == [True, True, False, False]
        last = used[-1].get_extra_info("socket")
        del get, used
        gc.collect()
    assert (last.fileno(), caught) == (-1, [])


def test_a_client_that_connects_in_its_own_way_keeps_its_tls(tape):
    class Guarded(httpcore.SyncBackend):
        def connect_tcp(self, *args, **options):
            return super().connect_tcp(*args, **options)

    url = f"{BASE}/plain"
    unusual = [
        httpcore.ConnectionPool(network_backend=Guarded()),
        httpcore.ConnectionPool(local_address="127.0.0.1"),
        httpcore.HTTPProxy("http://proxy.example.test:3128"),
    ]
    with cassette.use(tape):
        for pool in unusual:
            with pool:
                assert has_tls(pool.request("GET", url))
        refusing = mock.patch.object(httpcore.SyncBackend, "connect_tcp", side_effect=KeyError)
        with refusing, pytest.raises(KeyError):
            httpx.get(url)


def test_a_recording_leaves_the_tls_of_other_hosts_alone(tmp_path, monkeypatch):
    with network(tmp_path) as net:
        for name, value in net.env.items():
            monkeypatch.setenv(name, value)
        with cassette.use(tmp_path / "tape.yaml", record=True, skip="other.example.test") as taping:
            urls = [BASE, "https://other.example.test", net.secure.url]
            with httpx.Client() as client:
                assert [has_tls(client.get(url)) for url in urls] == [False, True, True]
    assert (taping.recorded, len(net.secure.seen)) == (1, 3)
