"""The client that calls upstreams, against servers that bend HTTP as real ones do."""

import asyncio
import gzip
import socket
import ssl
import struct
import threading
import time
import zlib
from base64 import b64encode

import brotli
import pytest
import trustme
from msgspec.structs import replace

from cassette import limits
from cassette.errors import CassetteError
from cassette.http.messages import Request
from cassette.proxy.listener import new_loop
from cassette.proxy.upstream_client import UpstreamClient
from cassette.proxy.upstream_connection import HungUp
from support.network import network
from support.upstream import upstream

OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture
def wait():
    with asyncio.Runner(loop_factory=new_loop) as runner:
        yield runner.run


@pytest.fixture
def fetch(wait):
    """Makes whole calls with one client, which reads the environment at the first."""
    clients = []

    async def call(url, method, headers):
        if not clients:
            clients.append(UpstreamClient())
        with await clients[0].send(Request.from_url(method, url, headers, b"")) as reply:
            return await reply.whole()

    yield lambda url, method="POST", **headers: wait(call(url, method, headers))
    wait(clients[0].close())


@pytest.fixture(params=["http", "https"])
def tls(request, tmp_path, monkeypatch):
    """No TLS, and then a server's context that the client trusts."""
    if request.param == "http":
        return None
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    return context


def raw(data):
    def script(call):
        call.wfile.write(data)
        call.die()

    return script


def port_of_client(call):
    call.reply(b"%d" % call.client_address[1])


def test_one_connection_carries_call_after_call_also_after_a_head(fetch, tls):
    def script(call):
        if call.seen.method == "HEAD":
            call.head(200, [("content-length", "5")])
        else:
            port_of_client(call)

    with upstream(script, tls) as api:
        first, head, last = (fetch(api.url, method) for method in ("GET", "HEAD", "POST"))
    assert (head.body, head.header("content-length"), last.body) == (b"", "5", first.body)


@pytest.mark.parametrize("closes_after", [0, 0.02])
def test_a_connection_that_was_closing_neither_fails_nor_repeats_a_call(fetch, tls, closes_after):
    def script(call):
        call.reply({})
        time.sleep(closes_after)
        call.die()

    with upstream(script, tls) as api:
        assert [fetch(api.url).status for _ in range(4)] == [200] * 4
    assert len(api.seen) == 4


@pytest.mark.parametrize("ending", ["close", "reset", "farewell"])
def test_a_call_that_a_kept_connection_has_taken_is_not_sent_again(fetch, tls, ending):
    def script(call):
        if len(call.server.seen) == 1:
            call.reply({})
            return
        call.die()
        if ending == "reset":
            call.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            call.rfile.close()
            call.connection.close()
        elif ending == "farewell" and tls:
            call.connection.setblocking(False)
            call.connection.unwrap()

    with upstream(script, tls) as api:
        fetch(api.url)
        with pytest.raises(HungUp):
            fetch(api.url)
    assert len(api.seen) == 2


@pytest.mark.parametrize(
    "data",
    [
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nlink: <a>\r\n\r\n"
        + OK
        + b"a: 1\r\ncontent-length: 2\r\n\r\nhi",
        b"HTTP/1.0 200 OK\r\na: 1\r\n\r\nhi",
        b"HTTP/1.1 200\nA:  1 \n\nhi",
        OK + b"a: 1\r\ntransfer-encoding: chunked\r\n\r\n2 \r\nhi\r\n0\r\ntrailing: 1\r\n\r\n",
        OK + b"a: 1\r\nconnection: Hop, close\r\nhop: 1\r\ncontent-length: 2\r\n\r\nhi",
        OK + b"a: 1\r\ncontent-length: 2\r\n\r\nhi and more",
    ],
)
def test_each_framing_gives_the_same_response(fetch, tls, data):
    with upstream(raw(data), tls) as api:
        response = fetch(api.url)
    assert (response.status, response.headers, response.body) == (200, (("a", "1"),), b"hi")


def test_headers_named_in_connection_stay_here_and_many_may_come_back(fetch):
    many = [(f"x-{number}", "v") for number in range(150)]
    with upstream(lambda call: call.reply(b"", headers=many)) as api:
        response = fetch(api.url, connection="keep-alive, Hop", hop="1", kept="2")
    assert set(api.seen[0].headers) == {"host", "kept", "content-length"}
    assert list(response.headers[-150:]) == many


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"SSH-2.0\r\n", CassetteError),
        (OK + b"a: " + b"x" * 2 * limits.HEADER_BYTES, CassetteError),
        (b"HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: x\r\n\r\n", CassetteError),
        (OK + b"content-le", HungUp),
        (OK + b"content-length: 9\r\n\r\nshort", HungUp),
        (OK + b"content-encoding: gzip\r\n\r\nnot gzip", HungUp),
    ],
    ids=["no HTTP", "endless header", "upgrade", "half a head", "half a body", "wrong encoding"],
)
def test_a_reply_that_is_not_whole_is_an_error(fetch, data, error):
    with upstream(raw(data)) as api, pytest.raises(error):
        fetch(api.url)


def test_encodings_are_undone_in_layers_and_members_up_to_the_limit(fetch, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", limits.MB)
    bodies = {
        "/layers": brotli.compress(gzip.compress(b"one ") + gzip.compress(b"two")),
        "/bomb": brotli.compress(gzip.compress(bytes(2 * limits.MB))),
    }
    headers = [("content-encoding", "gzip"), ("content-encoding", "br")]
    with upstream(lambda call: call.reply(bodies[call.seen.target], headers=headers)) as api:
        assert fetch(f"{api.url}/layers").body == b"one two"
        with pytest.raises(CassetteError, match="gzip data expands past"):
            fetch(f"{api.url}/bomb")


def test_a_body_is_decoded_as_it_comes_and_read_no_faster_than_it_is_taken(wait):
    first_read = threading.Event()
    all_sent = threading.Event()

    def script(call):
        packer = zlib.compressobj(level=0)
        call.head(200, [("content-encoding", "deflate"), ("transfer-encoding", "chunked")])
        call.chunk(packer.compress(b"first") + packer.flush(zlib.Z_SYNC_FLUSH))
        first_read.wait(20)
        call.chunk(packer.compress(bytes(64 * limits.MB)) + packer.flush())
        call.end()
        all_sent.set()

    async def read(url):
        client = UpstreamClient()
        with await client.send(Request.from_url("GET", url, {}, b"")) as reply:
            assert await reply.read() == b"first"
            first_read.set()
            assert not await asyncio.to_thread(all_sent.wait, 0.5)
            assert len((await reply.whole()).body) == 64 * limits.MB
        await client.close()

    with upstream(script) as api:
        wait(read(api.url))


def test_an_outward_proxy_gets_its_login_and_the_upstream_does_not(fetch, tmp_path, monkeypatch):
    with network(tmp_path, port_of_client) as net:
        for name, value in net.env.items():
            monkeypatch.delenv(name.lower(), raising=False)
            monkeypatch.setenv(name, value.replace("http://", "http://me:p%40ss@"))
        assert fetch("https://api.example.test/a").body == fetch("https://api.example.test/b").body
        fetch("http://api.example.test/c")
        with pytest.raises(CassetteError, match="not valid for 'stranger"):
            fetch("https://stranger.test/")
        with pytest.raises(CassetteError, match="refused the tunnel with status 403"):
            fetch("https://refused.invalid/")
    assert [seen.target for seen in net.proxy.seen[:2]] == [
        "api.example.test:443",
        "http://api.example.test/c",
    ]
    logins = {seen.headers["proxy-authorization"] for seen in net.proxy.seen}
    assert logins == {"Basic " + b64encode(b"me:p@ss").decode()}
    assert [seen.headers["proxy-authorization"] for seen in net.secure.seen] == [None, None]


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("192.0.2.7", "a.test, 192.0.2.0/24", True),
        ("192.0.2.7", "10.0.0.0/8,fd00::/8,*.test", False),
        ("api.corp.test", "10.0.0.0/8,*.corp.test", True),
        ("api.corp.test", "*", True),
        ("api.corp.test", "", False),
    ],
)
def test_no_proxy_may_have_ranges_and_stars(fetch, monkeypatch, host, no_proxy, direct):
    dial = UpstreamClient._dial_directly

    def on_loopback(client, server, protocol):
        return dial(client, replace(server, host="127.0.0.1"), protocol)

    monkeypatch.setattr(UpstreamClient, "_dial_directly", on_loopback)
    with upstream() as api, upstream() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", no_proxy)
        fetch(f"http://{host}:{api.server_port}/")
    assert (len(api.seen), len(proxy.seen)) == (direct, not direct)


@pytest.mark.parametrize("tls", ["https"], indirect=True)
def test_a_bundle_with_no_certificate_does_not_spoil_the_others(fetch, tls, tmp_path, monkeypatch):
    (tmp_path / "empty.pem").touch()
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "empty.pem"))
    with upstream(tls=tls) as api:
        assert fetch(api.url).status == 200
