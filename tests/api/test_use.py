"""`cassette.use`, in this very process. Hosts under .test are behind the test's own proxy."""

import _socket
import asyncio
import json
import os
import shutil
import socket
import ssl
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import anyio
import httpx
import pytest
import requests
import uvloop

import cassette
from cassette.proxy.trust import CA_BUNDLE_VARIABLES
from cassette.session.options import resolve_options
from cassette.store.settings import SettingsFile
from support.network import network

URL = "https://api.example.test/v1/things"


@pytest.fixture
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with network(tmp_path) as net:
        for name, value in net.env.items():
            monkeypatch.setenv(name, value)
        yield net


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.yaml"


def call(url=URL):
    return httpx.get(url).json().get("id")


def test_it_records_replays_and_puts_the_process_back(net, tape):
    before = dict(os.environ), _socket.getaddrinfo, socket.socket.connect, ssl.SSLContext.wrap_bio
    with cassette.use(tape, record=True) as recording:
        assert call() == "call-1"
    with cassette.use(tape) as replaying:
        assert call() == "call-1"
        assert b"call-1" in subprocess.check_output(["curl", "-s", URL])
    assert (recording.recorded, replaying.hits, len(net.secure.seen)) == (1, 2, 1)
    assert before == (
        os.environ,
        _socket.getaddrinfo,
        socket.socket.connect,
        ssl.SSLContext.wrap_bio,
    )
    assert sorted(path.name for path in tape.parent.iterdir()) == ["roots.pem", "tape.yaml"]


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_clients_that_read_no_variables_are_caught(net, tape, run):
    session, plain = requests.Session(), httpx.Client(trust_env=False)
    session.trust_env = False
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    async def in_a_loop(**options):
        async with (
            cassette.use(tape, **options),
            aiohttp.ClientSession() as other,
            httpx.AsyncClient(trust_env=False) as client,
        ):
            # Nothing below may look a name up.
            assert _socket.getaddrinfo.__module__ == "cassette.launch.socket_patch"
            replies = [session.get(URL), plain.get(URL), await client.get(URL)]
            ids = [reply.json()["id"] for reply in replies]
            ids.append((await (await other.get(URL)).json())["id"])
            assert opener.open("http://api.example.test:8080/").status == 200
            assert (await client.get("http://api.example.test:8080/")).status_code == 200
        return ids

    assert run(in_a_loop(record=True)) == [f"call-{n}" for n in (1, 2, 3, 4)]
    net.forget()
    assert run(in_a_loop()) == [f"call-{n}" for n in (1, 2, 3, 4)]
    assert net.proxy.seen == []


def test_a_kept_connection_neither_leaks_out_of_a_tape_nor_into_one(net, tape, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", net.plain.url)
    with httpx.Client(base_url=net.plain.url) as client:
        assert client.get("/").status_code == 200
        with pytest.raises(cassette.MissError), cassette.use(tape):
            assert client.get("/").headers["x-cassette"] == "miss"
        assert client.get("/").status_code == 200
    assert len(net.plain.seen) == 2


def test_a_library_that_puts_the_sockets_methods_back_does_not_undo_the_capture(net, tape):
    saved = socket.socket.connect, socket.getaddrinfo
    with cassette.use(tape, record=True), httpx.Client(trust_env=False) as client:
        ours = socket.socket.connect
        socket.socket.connect, socket.getaddrinfo = saved
        assert client.get(URL).headers["x-cassette"] == "recorded"
    # Or it puts ours back, after the tape has gone.
    socket.socket.connect = ours
    assert call(net.plain.url)
    with cassette.use(tape), httpx.Client(trust_env=False) as client:
        assert client.get(URL).headers["x-cassette"] == "hit"
    assert socket.socket.connect is saved[0]


def test_a_local_model_on_the_tape_is_replayed(net, tape):
    with cassette.use(tape, record=True, upstream=f"model={net.plain.url}"):
        assert call(f"{net.plain.url}/v1/models") == "call-1"
    with cassette.use(tape):
        assert call(f"{net.plain.url}/v1/models") == "call-1"


def test_a_client_made_under_a_tape_has_the_public_roots(net, tape, tmp_path, monkeypatch):
    (folder := tmp_path / "certs").mkdir()
    shutil.copy(net.env["SSL_CERT_FILE"], folder)
    subprocess.run(["openssl", "rehash", folder], check=True)
    system = ssl.get_default_verify_paths()._replace(openssl_cafile="", openssl_capath=str(folder))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
    for name in CA_BUNDLE_VARIABLES:
        monkeypatch.setenv(name, str(tmp_path / "none.pem"))
    with cassette.use(tape):
        contexts = [ssl.create_default_context(), httpx.create_ssl_context()]
        subprocess.run(["curl", "-s", net.secure.url], check=True, capture_output=True)
    for context in contexts:
        assert httpx.get(net.secure.url, verify=context, trust_env=False).status_code == 200


def test_other_loopback_servers_are_left_alone(net, tape):
    with cassette.use(tape):
        assert call(net.plain.url) == "call-1"


def test_a_miss_is_raised_at_the_end_or_noted_on_the_blocks_own_error(net, tape):
    with cassette.use(tape, record=True):
        call(f"{URL}?page=1")
    with pytest.raises(cassette.MissError, match=r"query\.page"), cassette.use(tape):
        call(f"{URL}?page=2")
    with pytest.raises(KeyError, match=r"query\.page"), cassette.use(tape):
        raise KeyError(call(f"{URL}?page=2"))
    with cassette.use(tape, ignore="query.page"):
        assert call(f"{URL}?page=2") == "call-1"
    with pytest.raises(cassette.MissError, match="unused"), cassette.use(tape, fail_unused=True):
        pass


def test_a_block_that_fails_changes_no_tape(net, tape):
    with cassette.use(tape, record=True):
        call()
    good = tape.read_text()
    with pytest.raises(KeyError), cassette.use(tape, record="all"):
        raise KeyError(call())
    assert tape.read_text() == good
    assert "call-2" in tape.with_name(f"{tape.name}.partial").read_text()


def test_a_first_block_that_fails_keeps_its_calls_aside_until_one_passes(net, tape):
    partial = tape.with_name(f"{tape.name}.partial")
    with pytest.raises(KeyError), cassette.use(tape, record=True):
        raise KeyError(call())
    assert not tape.exists()
    assert "call-1" in partial.read_text()
    with cassette.use(tape, record=True):
        call()
    assert "call-2" in tape.read_text()
    assert not partial.exists()


def test_an_unreachable_upstream_fails_a_recording(net, tape):
    net.proxy.script = lambda call: call.reply(b"", 403)
    with pytest.raises(cassette.MissError, match="not recorded"), cassette.use(tape, record=True):
        call()


def test_the_inner_tape_is_served(net, tape):
    with cassette.use(tape, record=True):
        with cassette.use("inner.yaml", record=True):
            call(f"{URL}/inner")
        call(f"{URL}/outer")
    assert ("outer" in tape.read_text(), "inner" in tape.read_text()) == (True, False)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_block_beside_another_tasks_is_refused_but_one_within_it_is_not(net, tape, backend):
    async def within(name, done):
        async with cassette.use(name):
            await done.wait()

    async def main():
        done = anyio.Event()
        async with cassette.use(tape):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(within, "first.yaml", done)
                await anyio.wait_all_tasks_blocked()
                done.set()
                with pytest.raises(cassette.CassetteError, match=r"is using .*first\.yaml"):
                    await within("second.yaml", done)
            await within("second.yaml", done)

    anyio.run(main, backend=backend)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_block_that_is_cancelled_takes_its_tape_out(net, tape, backend):
    async def main():
        with anyio.CancelScope() as scope:
            async with cassette.use(tape):
                scope.cancel()
                await anyio.sleep_forever()
        assert "CASSETTE_URL" not in os.environ

    anyio.run(main, backend=backend)


def test_a_block_beside_another_threads_is_refused_unless_that_is_the_main_one(net, tape):
    entered, done = threading.Event(), threading.Event()

    def within(name):
        with cassette.use(name):
            entered.set()
            done.wait(30)

    with cassette.use(tape), ThreadPoolExecutor(2) as pool:
        first = pool.submit(within, "first.yaml")
        assert entered.wait(30)
        refusal = pool.submit(within, "second.yaml").exception()
        done.set()
        first.result()
    assert "first.yaml" in str(refusal)


def test_a_variable_that_is_set_under_a_tape_stays(net, tape, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "before.test")
    with cassette.use(tape):
        os.environ["NO_PROXY"] = "meanwhile.test"
        with cassette.use("inner.yaml"):
            assert "localhost" in os.environ["NO_PROXY"]
    assert os.environ["NO_PROXY"] == "meanwhile.test"


@pytest.mark.parametrize("host", ["my_host", "_a.b_c.test", "r3---sn.test", "xn--bcher-kva.test"])
def test_https_is_replayed_for_any_name_that_resolvers_take(net, tape, host):
    url = f"https://{host}/a"
    call = {"request": {"method": "GET", "url": url}, "response": {"status": 204}}
    tape.write_text(json.dumps({"cassette": 1, "calls": [call]}))
    with cassette.use(tape):
        assert requests.get(url).status_code == 204
        assert httpx.get(url, trust_env=False).status_code == 204


def test_a_client_that_outlives_its_tape_is_told(net, tape):
    with cassette.use(tape):
        client = httpx.Client()
    with client:
        assert "no tape is in" in client.get(URL).text


@pytest.mark.parametrize(
    ("settings", "keywords", "message"),
    [
        ("", {"policy": "loose"}, "`policy`"),
        ("", {"masks": []}, "did you mean mask?"),
        ("", {"record": "once"}, "'missing' or 'all'"),
        ('\nredcat = "body.user"', {}, "cassette.toml:2: unknown setting `redcat`; did you mean"),
        ("speed = -1", {}, "cassette.toml:1: `speed`"),
    ],
)
def test_a_bad_option_is_named(net, tape, settings, keywords, message):
    (tape.parent / "cassette.toml").write_text(settings)
    with pytest.raises(cassette.CassetteError) as raised:
        cassette.use(tape, **keywords)
    assert message in str(raised.value)


def test_paths_to_redact_add_up():
    settings = SettingsFile("cassette.toml", "", {"redact": "body.a", "mask": "uuid"})
    chosen = resolve_options(settings, "record", {"redact": ["body.b"], "mask": "date"})
    assert (chosen.redact, chosen.mask) == (("body.a", "body.b"), ("date",))
