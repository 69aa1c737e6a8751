"""A replay beside pytest-socket, whose ban holds for everything else."""

import pytest

from support.vcr_suite import echo, run_with

pytest.importorskip("pytest_socket")

BAN = "-ppytest_socket", "--disable-socket", "--allow-unix-socket"

CALLS = """
import asyncio, socket, aiohttp, httpx, pytest_socket, requests
from pytest_socket import SocketBlockedError
URL = "https://api.example.test/a"
BANNED = "SOCKETS" not in os.environ

async def by_httpx():
    async with httpx.AsyncClient() as client:
        return (await client.get(URL)).json()

async def by_aiohttp():
    async with aiohttp.ClientSession(trust_env=not BANNED) as session:
        return await (await session.get(URL)).json()

CLIENTS = {
    "urllib": lambda: json.load(urllib.request.build_opener().open(URL)),
    "requests": lambda: requests.get(URL).json(),
    "httpx": lambda: httpx.get(URL).json(),
    "async": lambda: asyncio.run(by_httpx()),
    "aiohttp": lambda: asyncio.run(by_aiohttp()),
}

@MARK
@pytest.mark.parametrize("client", CLIENTS)
def test_client(client):
    assert CLIENTS[client]()["path"] == "/a"

@pytest.fixture
def own_ban():
    if BANNED:
        pytest_socket.disable_socket()

@MARK
def test_late_ban(own_ban):
    requests.get(URL)

@MARK
@pytest.mark.skipif(not BANNED, reason="it is about the ban")
@pytest.mark.filterwarnings("ignore:A test tried")
def test_other_sockets():
    here = "127.0.0.1", int(os.environ["PORT"])
    for use in (
        lambda: socket.create_connection(here),
        lambda: socket.socket().connect_ex(here),
        lambda: socket.create_server(("127.0.0.1", 0)),
        lambda: socket.socket(type=socket.SOCK_DGRAM),
        lambda: socket.getaddrinfo("db.example.test", 5432),
        lambda: socket.gethostbyname("db.example.test"),
    ):
        pytest.raises(SocketBlockedError, use)

@pytest.mark.skipif(not BANNED, reason="it is about the ban")
@pytest.mark.filterwarnings("ignore:A test tried")
def test_unmarked():
    pytest.raises(SocketBlockedError, socket.socket)

@pytest.mark.enable_socket
def test_exempt():
    socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()
"""


@pytest.mark.parametrize(
    ("marker", "flags", "record"),
    [("vcr", ["--cassette-vcr"], "--record-mode=once"), ("cassette", [], "--cassette-record")],
)
def test_each_client_replays_and_other_sockets_stay_banned(suite, marker, flags, record):
    net = suite.net
    net.secure.script = echo
    suite.write(CALLS.replace("MARK", f"pytest.mark.{marker}"))
    env = {"PORT": net.plain.url.rpartition(":")[2]}
    suite.run(*flags, record, "-ppytest_socket", env=env | {"SOCKETS": "open"})
    net.forget()
    assert "9 passed" in suite.run(*flags, *BAN, "-Werror", env=env)
    assert not net.proxy.seen


def test_nothing_goes_out_to_be_recorded_or_ignored(suite):
    source = """
        @pytest.mark.vcr(match_on=["body"], ignore_hosts=["other.example.test"])
        def test_taped(): ask("WORD")
        @pytest.mark.vcr(ignore_hosts=["other.example.test"])
        def test_ignored(): urllib.request.urlopen("https://other.example.test/")
    """
    suite.write(source.replace("WORD", "old"))
    run_with("vcrpy", suite, "--record-mode=once")
    suite.net.forget()
    for recorder in ("vcrpy", "beside"):
        for mode in ("none", "new_episodes"):
            output = run_with(recorder, suite, *BAN, f"--record-mode={mode}", status=1)
            assert "1 failed, 1 passed" in output
    suite.write(source.replace("WORD", "new"))
    output = run_with("alone", suite, *BAN, "--record-mode=new_episodes", status=1)
    assert "is to be recorded, and the suite blocks the network" in output
    suite.write("@pytest.mark.cassette\ndef test_a(): ask('a')")
    assert "SocketBlockedError" in suite.run(*BAN, "--cassette-record", status=1)
    assert not suite.net.plain.seen + suite.net.proxy.seen


def test_a_cassette_that_is_put_in_by_hand_replays(suite):
    suite.write("""
        import vcr
        @vcr.use_cassette("cassettes/a.yaml")
        def test_a(): ask("a")
    """)
    run_with("alone", suite)
    run_with("alone", suite, "-ppytest_socket", "--disable-socket")


def test_the_patches_do_not_pile_up_from_test_to_test(suite):
    suite.write("""
        import socket, sys
        sys.setrecursionlimit(200)
        @pytest.mark.vcr
        @pytest.mark.parametrize("n", range(150))
        def test_a(n, socket_disabled):
            with socket.socket() as client:
                client.connect(("api.example.test", 443))
        @pytest.mark.parametrize("use", ["connect", "connect_ex"])
        def test_afterwards(use):
            with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
                getattr(client, use)(server.getsockname())
    """)
    assert "152 passed" in run_with("alone", suite, "-ppytest_socket")
