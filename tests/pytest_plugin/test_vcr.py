"""`--cassette-vcr`, on suites that real vcrpy also runs."""

import gzip
import re
import shutil
from textwrap import dedent

import pytest
import yaml

from cassette.vcrpy.settings import VcrSettings
from support.vcr_suite import CONFTEST, OPTIONS, cassettes, echo, run_with

KEY = "sk-proj-" + "Ab3x" * 12


def asking(*words, then="pass", marker=""):
    return f"""
        @pytest.mark.vcr{marker}
        def test_a():
            for words in {words!r}:
                ask(words)
            {then}
    """


def inputs(suite, name="test_it/test_a.yaml"):
    calls = yaml.safe_load(cassettes(suite)[name])["interactions"]
    return [yaml.safe_load(call["request"]["body"])["input"] for call in calls]


def test_each_option_records_with_either_tool_and_replays_with_the_other(suite):
    net = suite.net
    net.plain.script = net.secure.script = echo
    suite.write(OPTIONS)
    (suite.folder / "conftest.py").write_text(CONFTEST)
    names = []
    for recorder, players in (("vcrpy", ["beside", "alone"]), ("alone", ["vcrpy", "beside"])):
        run_with(recorder, suite, "--record-mode=once", run="record")
        files = cassettes(suite)
        names.append(list(files))
        for name, text in files.items():
            assert not re.search(r"\w-record", text), name
        for player in players:
            net.forget()
            assert "35 passed" in run_with(player, suite)
            assert [seen.target for seen in net.plain.seen + net.secure.seen] == ["/live"] * 4
            assert cassettes(suite) == files
        shutil.rmtree(suite.folder / "cassettes")
    assert names[0] == names[1]


@pytest.mark.parametrize(
    ("mode", "status", "paid", "kept"),
    [
        ("none", 1, 0, ["a", "b"]),
        ("once", 1, 0, ["a", "b"]),
        ("new_episodes", 0, 1, ["a", "b", "c"]),
        ("all", 0, 2, ["a", "b", "c"]),
        ("rewrite", 0, 2, ["b", "c"]),
    ],
)
def test_each_record_mode_leaves_what_it_does_under_vcrpy(suite, mode, status, paid, kept):
    marker = "(match_on=['body'])"
    for first, second in (("vcrpy", "alone"), ("alone", "vcrpy")):
        suite.write(asking("a", "b", marker=marker))
        run_with(first, suite, "--record-mode=rewrite")
        suite.net.forget()
        suite.write(asking("b", "c", marker=marker))
        run_with(second, suite, f"--record-mode={mode}", status=status)
        assert (len(suite.net.plain.seen), inputs(suite)) == (paid, kept)


def test_stale_tests_pass_are_grouped_by_cause_and_fail_on_request(suite):
    source = """
        pytestmark = pytest.mark.vcr
        @pytest.mark.parametrize("n", range(3))
        def test_edited(n): ask(f"Be WORD about {n}")
        def test_dated(): ask("It is DATE")
        @pytest.mark.vcr(mask="date")
        def test_masked(): ask("It is DATE")
        def test_same(): ask("same")
    """
    suite.write(source.replace("WORD", "brief").replace("DATE", "2026-01-01"))
    run_with("vcrpy", suite, "--record-mode=once")
    suite.write(source.replace("WORD", "kind").replace("DATE", "2026-02-02"))
    output = run_with("beside", suite, "-n2", "-Werror", plugins=["xdist"])
    assert "4 stale of 6 tests" in output
    assert re.search(r"^3 calls in 3 tests: .*\[-brief-\]\{\+kind\+\}$", output, re.M)
    assert output.count("add: @pytest.mark.vcr(") == output.count("vcr(mask='date')") == 1
    output = run_with("alone", suite, "--cassette-fail-stale", status=1)
    assert "4 failed, 2 passed" in output
    assert "Be [-brief-]{+kind+} about 2" in output


def test_a_reply_keeps_the_servers_spelling_and_compression(suite):
    suite.write("""
        import gzip
        @pytest.mark.vcr
        def test_a():
            reply = urllib.request.urlopen("https://api.example.test/a")
            assert reply.reason == "ALL FINE"
            assert {"X-Left", "Content-Encoding"} <= set(reply.headers)
            assert gzip.decompress(reply.read()) == b"hello"
    """)
    request = {"method": "GET", "uri": "https://api.example.test/a", "body": None, "headers": {}}
    response = {
        "status": {"code": 200, "message": "ALL FINE"},
        "headers": {"X-Left": ["3"], "Content-Encoding": ["gzip"]},
        "body": {"string": gzip.compress(b"hello")},
    }
    file = suite.folder / "cassettes/test_it/test_a.yaml"
    file.parent.mkdir(parents=True)
    file.write_text(yaml.dump({"interactions": [{"request": request, "response": response}]}))
    for player in ("vcrpy", "alone"):
        run_with(player, suite)


def test_a_miss_stays_offline_and_fails_only_a_test_that_minds(suite):
    suite.write(asking("a", marker="(match_on=['body'])"))
    run_with("alone", suite, "--record-mode=once")
    suite.net.forget()
    suite.write(asking("b", marker="(match_on=['body'])"))
    output = run_with("alone", suite, status=1)
    assert "which differs in body" in output
    assert "--record-mode=rewrite" in output
    suite.write(asking(then="pytest.raises(Exception, ask, 'b')", marker="(match_on=['body'])"))
    assert "unanswered call: test_it.py::test_a: cassette: no match" in run_with("alone", suite)
    assert not suite.net.plain.seen


def test_a_miss_raises_what_it_does_under_vcrpy_in_each_client(suite):
    suite.write("""
        import asyncio, aiohttp, httpx, openai, requests, urllib3
        from vcr.errors import CannotOverwriteExistingCassetteException as Miss
        URL = "https://api.example.test/a"
        pytestmark = pytest.mark.vcr

        async def by_httpx(url):
            await httpx.AsyncClient().get(url)

        async def by_aiohttp(url):
            async with aiohttp.ClientSession() as session:
                await session.get(url)

        CLIENTS = [urllib.request.urlopen, requests.get, httpx.get, by_httpx, by_aiohttp]
        CLIENTS.append(lambda url: urllib3.PoolManager().request("GET", url))

        @pytest.mark.parametrize("get", CLIENTS)
        def test_client(get, vcr):
            with pytest.raises(Miss, match="api.example.test/a") as caught:
                asyncio.run(get(URL))
            assert caught.value.failed_request.uri == URL
            assert caught.value.cassette is vcr

        def test_sdk():
            with pytest.raises((Miss, openai.APIConnectionError)) as caught:
                openai.OpenAI(api_key="k", base_url=URL).models.list()
            assert isinstance(caught.value.__cause__ or caught.value, Miss)
    """)
    for recorder in ("vcrpy", "beside", "alone"):
        assert "7 passed" in run_with(recorder, suite)


def test_a_miss_raises_in_a_client_that_is_imported_late_and_no_other_is_loaded(suite):
    suite.write("""
        import sys
        from vcr.errors import CannotOverwriteExistingCassetteException as Miss

        @pytest.mark.vcr
        def test_a():
            assert not {"aiohttp", "httpcore"} & sys.modules.keys()
            import httpx
            with pytest.raises(Miss):
                httpx.get("https://api.example.test/a")
    """)
    assert "1 passed" in run_with("alone", suite)


def test_a_blocked_network_also_stops_a_request_that_the_suite_ignores(suite):
    suite.write("""
        @pytest.mark.vcr(ignore_hosts=["other.example.test"])
        def test_a(): urllib.request.urlopen("https://other.example.test/")
    """)
    for recorder in ("alone", "beside"):
        assert "blocks the network" in run_with(recorder, suite, "--block-network", status=1)
    assert not suite.net.proxy.seen


def test_mcp_is_plain_calls_and_a_websocket_stays_off_the_cassette(suite):
    suite.net.plain.script = lambda call: call.reply({"jsonrpc": "2.0", "id": 1, "result": {}})
    suite.write("""
        import threading, requests
        from websockets.sync import client, server
        @pytest.mark.vcr
        def test_a():
            message = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            accept = {"accept": "application/json, text/event-stream"}
            assert requests.post(os.environ["UPSTREAM"], json=message, headers=accept).json()["id"]
            with server.serve(lambda peer: peer.send(peer.recv()), "127.0.0.1", 0) as echo:
                threading.Thread(target=echo.serve_forever, daemon=True).start()
                with client.connect(f"ws://127.0.0.1:{echo.socket.getsockname()[1]}") as peer:
                    peer.send("hello")
                    assert peer.recv() == "hello"
    """)
    assert "1 recorded" in run_with("alone", suite, "--record-mode=once")
    for player in ("alone", "vcrpy"):
        run_with(player, suite)
    assert len(suite.net.plain.seen) == 1


def test_a_failed_rewrite_keeps_the_new_calls_and_the_old(suite):
    suite.write(asking("a"))
    run_with("alone", suite, "--record-mode=once")
    good = cassettes(suite)
    suite.write(asking(then="assert False"))
    run_with("alone", suite, "--record-mode=rewrite", status=1)
    assert cassettes(suite) == good
    suite.write(asking("b", then="assert False"))
    assert "test_a.yaml.bak" in run_with("alone", suite, "--record-mode=rewrite", status=1)
    assert inputs(suite) == ["b"]
    assert cassettes(suite)["test_it/test_a.yaml.bak"] == good["test_it/test_a.yaml"]


def test_unused_calls_are_dropped_only_by_a_test_that_passes(suite):
    suite.write(asking("a", "b"))
    run_with("vcrpy", suite, "--record-mode=once")
    marker = "(drop_unused_requests=True)"
    suite.write(asking("a", then="assert False", marker=marker))
    run_with("alone", suite, status=1)
    assert inputs(suite) == ["a", "b"]
    suite.write(asking("a", marker=marker))
    run_with("alone", suite)
    assert inputs(suite) == ["a"]


def test_secrets_that_no_filter_names_are_masked_and_still_match(suite):
    suite.net.plain.script = echo
    source = """
        import requests
        @pytest.mark.vcr(match_on=["uri", "body"])
        def test_a():
            assert "OPENAI_API_KEY" not in os.environ
            url = os.environ["UPSTREAM"] + "/a?key=SECRET"
            requests.post(url, json=["SECRET"], headers={"authorization": "Bearer SECRET"})
    """
    suite.write(source.replace("SECRET", KEY))
    run_with("alone", suite, "--record-mode=once")
    assert "Ab3x" not in cassettes(suite)["test_it/test_a.yaml"]
    for key in (KEY, "dummy"):
        suite.write(source.replace("SECRET", key))
        assert "0 stale" in run_with("alone", suite)


def test_a_faulty_hook_or_file_is_named(suite):
    suite.write("""
        @pytest.mark.vcr(before_record_request=lambda request: 1 / 0, record_mode="once")
        def test_hook(): ask("a")
        @pytest.mark.vcr(match_on=["bdy"])
        def test_matcher(): pass
        @pytest.mark.vcr(record_mode="all")
        def test_file(): pass
    """)
    file = suite.folder / "cassettes/test_it/test_file.yaml"
    file.parent.mkdir(parents=True)
    file.write_text("notes: mine\n")
    output = run_with("alone", suite, status=1)
    assert "ZeroDivisionError" in output
    assert "there is no matcher bdy; did you mean body?" in output
    assert "test_file.yaml: this is no cassette" in output
    assert file.read_text() == "notes: mine\n"


def test_a_cassette_can_be_put_in_by_hand_without_vcrpy(suite):
    suite.write("""
        import vcr
        def test_block():
            with vcr.VCR(cassette_library_dir="cassettes").use_cassette("block.yaml") as cassette:
                ask("a")
                assert cassette.get_metadata("run", os.environ["RUN"]) == "record"
            assert len(cassette) == 1
        @vcr.use_cassette("cassettes/decorated.yaml")
        def test_decorated(): ask("b")
    """)
    run_with("alone", suite, run="record")
    run_with("vcrpy", suite)
    run_with("alone", suite)
    assert len(suite.net.plain.seen) == 2


@pytest.mark.parametrize(("text", "status"), [("interactions: []\nversion: 1\n", 1), ("", 0)])
def test_once_adds_nothing_to_a_cassette_without_calls_but_fills_a_blank_file(suite, text, status):
    suite.write("""
        import vcr
        @vcr.use_cassette("block.yaml")
        def test_a(): ask("a")
    """)
    file = suite.folder / "block.yaml"
    for recorder in ("vcrpy", "alone"):
        file.write_text(text)
        suite.net.forget()
        output = run_with(recorder, suite, status=status)
        assert (len(suite.net.plain.seen), file.read_text() == text) == (1 - status, status)
    assert ("delete it first" in output) == status


def test_once_fills_a_marked_tests_cassette_without_calls(suite):
    suite.write(asking("a"))
    file = suite.folder / "cassettes/test_it/test_a.yaml"
    file.parent.mkdir(parents=True)
    for recorder in ("vcrpy", "alone"):
        file.write_text("interactions: []\nversion: 1\n")
        run_with(recorder, suite, "--record-mode=once")
        assert inputs(suite) == ["a"]


def test_a_suite_can_build_on_vcrpys_parts_without_vcrpy(suite):
    (suite.folder / "conftest.py").write_text(
        dedent("""
        from vcr import matchers
        from vcr.persisters.filesystem import FilesystemPersister
        from vcr.serializers import yamlserializer

        class Headed:
            serialize = staticmethod(lambda data: "# ours\\n" + yamlserializer.serialize(data))
            deserialize = staticmethod(yamlserializer.deserialize)

        class Persister(FilesystemPersister):
            pass

        def same(live, recorded):
            matchers.body(live, recorded)

        def pytest_recording_configure(vcr):
            vcr.register_serializer("yaml", Headed)
            vcr.register_persister(Persister)
            vcr.register_matcher("same", same)
    """)
    )
    suite.write(asking("a", marker="(match_on=['same'])"))
    run_with("alone", suite, "--record-mode=once")
    assert cassettes(suite)["test_it/test_a.yaml"].startswith("# ours")
    for player in ("vcrpy", "alone"):
        run_with(player, suite)
    suite.write(asking("b", marker="(match_on=['same'])"))
    assert "which differs in same" in run_with("alone", suite, status=1)


def test_a_suite_can_ask_and_fill_its_cassette_by_hand(suite):
    suite.write("""
        from vcr.errors import UnhandledHTTPRequestError
        from vcr.request import Request
        URL = "https://api.example.test/a"

        @pytest.mark.vcr(filter_query_parameters=["sock"])
        def test_a(vcr):
            if os.environ["RUN"] == "record":
                ask("a")
                return
            request = Request("GET", URL + "?sock=1", None, {})
            assert vcr.filter_request(request).uri == URL
            assert request not in vcr
            pytest.raises(UnhandledHTTPRequestError, vcr.responses_of, request)
            status = {"code": 200, "message": "OK"}
            for word in (b"one", b"two"):
                vcr.append(request, {"status": status, "headers": {}, "body": {"string": word}})
            assert request in vcr and vcr.can_play_response_for(request)
            assert vcr.play_response(request)["body"]["string"] == b"one"
            assert urllib.request.urlopen(URL).read() == b"two"
            assert request not in vcr and not vcr.can_play_response_for(request)
            pytest.raises(UnhandledHTTPRequestError, vcr.play_response, request)
            assert len(vcr.responses_of(request)) == vcr.play_count == 2
            vcr.rewind()
            assert request in vcr
    """)
    for recorder in ("vcrpy", "beside", "alone"):
        run_with(recorder, suite, "--record-mode=rewrite", run="record")
        run_with(recorder, suite)
        assert "string: two" in cassettes(suite)["test_it/test_a.yaml"]
    run_with("alone", suite, "--record-mode=rewrite", run="record")
    run_with("alone", suite, "--cassette-accept")


def test_an_unusual_method_records_and_replays(suite, monkeypatch):
    handler = suite.net.secure.RequestHandlerClass
    monkeypatch.setattr(handler, "do_LIST", handler.handle_any, raising=False)
    suite.net.secure.script = echo
    suite.write("""
        import requests
        @pytest.mark.vcr
        def test_a():
            assert requests.request("LIST", "https://api.example.test/a").json()["path"] == "/a"
    """)
    for recorder, player in (("vcrpy", "alone"), ("alone", "vcrpy")):
        run_with(recorder, suite, "--record-mode=rewrite")
        run_with(player, suite)


def test_a_pytest_older_than_8_4_gets_its_summary(suite):
    (suite.folder / "older.py").write_text("import pytest\ndel pytest.TerminalReporter\n")
    suite.write(asking())
    assert "0 stale" in run_with("alone", suite, plugins=["older"])


def test_an_absent_body_is_spelt_as_recorded_whatever_the_client_calls_itself(suite):
    (suite.folder / "conftest.py").write_text(
        "from vcr.matchers import raw_body\n"
        "def pytest_recording_configure(vcr): vcr.register_matcher('own', raw_body)\n"
    )
    suite.write("""
        import httpx, requests
        @pytest.mark.vcr(match_on=["own"])
        @pytest.mark.parametrize("client", [requests, httpx])
        def test_a(client):
            client.get(os.environ["UPSTREAM"], headers={"user-agent": "some-sdk"})
    """)
    run_with("vcrpy", suite, "--record-mode=once")
    assert "2 passed" in run_with("beside", suite)


@pytest.mark.parametrize(
    ("encoding", "stored", "body", "left"),
    [
        ("gzip", gzip.compress(b"", mtime=0), b"", None),
        ("gzip", b"plain", b"plain", None),
        ("aws-chunked", b"0\r\n", b"0\r\n", ["aws-chunked"]),
    ],
    ids=["empty", "decoded", "unknown"],
)
def test_a_decoded_response_says_what_its_body_is(encoding, stored, body, left):
    given = {"headers": {"content-encoding": [encoding]}, "body": {"string": stored}}
    response = VcrSettings(decode_compressed_response=True).filtered_response(given)
    assert (response["body"]["string"], response["headers"].get("content-encoding")) == (body, left)
