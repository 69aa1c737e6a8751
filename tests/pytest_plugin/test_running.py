"""The marker and the fixture, in suites that a real pytest runs."""

import json
import re

from support.network import ANSWER

RECORD = "--cassette-record"


def asking(*words, then="pass", marker=""):
    return f"""
        @pytest.mark.cassette{marker}
        def test_a():
            for words in {words!r}:
                ask(words)
            {then}
    """


def test_sdk_clients_of_any_age_record_and_replay_in_sync_and_async_tests(suite):
    suite.write(f"""
        import openai
        AT_IMPORT = openai.OpenAI()
        HI = dict(model="m", messages=[dict(role="user", content="hi")])

        def said(completion):
            return completion.choices[0].message.content

        @pytest.fixture(scope="session")
        def shared():
            return openai.OpenAI()

        @pytest.fixture
        def fresh():
            return openai.OpenAI()

        @pytest.mark.cassette
        def test_marker(shared):
            for client in (AT_IMPORT, shared, openai.OpenAI()):
                assert said(client.chat.completions.create(**HI)) == "{ANSWER}"

        def test_fixture(fresh, cassette):
            for client in (AT_IMPORT, fresh):
                client.chat.completions.create(**HI)
            assert (cassette.recorded, cassette.hits) == ((2, 0) if cassette.recording else (0, 2))

        AT_IMPORT_ASYNC = openai.AsyncOpenAI()

        @pytest.mark.asyncio
        @pytest.mark.cassette
        async def test_async():
            for client in (AT_IMPORT_ASYNC, openai.AsyncOpenAI()):
                assert said(await client.chat.completions.create(**HI)) == "{ANSWER}"
    """)
    assert "7 recorded" in suite.run(RECORD, plugins=["asyncio"])
    assert list(suite.tapes) == [f"test_it/test_{n}.yaml" for n in ("async", "fixture", "marker")]
    assert "livelive" not in str(suite.tapes)
    assert len(suite.net.plain.seen) == 7
    suite.net.forget()
    assert "3 passed" in suite.run(plugins=["asyncio"])
    assert suite.net.plain.seen == suite.net.proxy.seen == []


def test_shared_clients_cause_no_warning_and_outlive_neither_a_loop_nor_the_tapes(suite):
    suite.write("""
        import asyncio, gc, aiohttp, httpx
        URL = "https://api.example.test/a"
        ASYNC = [httpx.AsyncClient(), httpx.AsyncClient(trust_env=False)]
        SYNC = httpx.Client()
        STREAMS = []

        async def calls():
            for client in ASYNC:
                assert (await client.get(URL)).status_code == 200
            async with aiohttp.ClientSession() as session, session.get(URL) as reply:
                await reply.read()

        @pytest.mark.cassette
        @pytest.mark.parametrize("n", range(3))
        def test_a(n):
            asyncio.run(calls())
            gc.collect()
            STREAMS.append(SYNC.get(URL).extensions["network_stream"])
            assert STREAMS[0] is STREAMS[-1]

        def test_with_no_tape():
            assert "x-cassette" not in SYNC.get(URL).headers
            SYNC.close()
    """)
    assert "12 recorded" in suite.run(RECORD, "-Werror")
    assert "4 passed" in suite.run("-Werror")


def test_an_async_client_keeps_its_connection_for_as_long_as_its_loop_and_test_last(suite):
    suite.write("""
        import asyncio, gc, weakref, aiohttp, httpx
        from concurrent.futures import ThreadPoolExecutor
        URL = "https://api.example.test/a"
        SHARED = httpx.AsyncClient()
        pytestmark = pytest.mark.cassette

        async def connections():
            return len({(await SHARED.get(URL)).extensions["network_stream"] for _ in range(2)})

        async def as_an_sdk():
            async with aiohttp.ClientSession(headers={"user-agent": "sdk"}) as session:
                await (await session.get(URL)).read()

        async def never_closed():
            await httpx.AsyncClient().get(URL)
            gc.collect()

        @pytest.fixture(scope="module")
        def lasting():
            with asyncio.Runner() as runner:
                async def opened(): return aiohttp.ClientSession()
                session = runner.run(opened())
                async def post(): await (await session.post(URL)).read()
                yield runner, post
                runner.run(session.close())

        @pytest.mark.parametrize("n", range(2))
        def test_on_a_loop_that_stays_open(n, lasting):
            runner, post = lasting
            runner.run(post())
            assert runner.run(connections()) == 1

        def test_on_loops_of_its_own():
            assert asyncio.run(connections()) == 1
            with ThreadPoolExecutor() as pool:
                assert pool.submit(asyncio.run, connections()).result() == 2
                pool.submit(asyncio.run, as_an_sdk()).result()
            for work in (as_an_sdk, never_closed, connections):
                loop = asyncio.new_event_loop()
                loop.run_until_complete(work())
                loop.close()
                gc.collect()

        @pytest.mark.filterwarnings("ignore::ResourceWarning")
        def test_on_a_loop_that_is_dropped():
            loop = asyncio.new_event_loop()
            loop.run_until_complete(never_closed())
            loop = weakref.ref(loop)
            for _ in range(2):
                gc.collect()
            assert loop() is None
    """)
    assert "4 passed" in suite.run(RECORD, "-Werror")
    assert "4 passed" in suite.run("-Werror")


def test_a_miss_fails_the_test_with_its_diagnosis_however_the_test_ends(suite):
    endings = {"swallowed": "pass", "raised": "raise", "skipped": "pytest.skip()", "hid": "1 / 0"}
    source = "".join(
        f"""
        @pytest.mark.cassette
        def test_{name}():
            try:
                ask("about one ANIMAL")
            except OSError:
                {ending}
        """
        for name, ending in endings.items()
    )
    suite.write(source.replace("ANIMAL", "cat"))
    suite.run(RECORD)
    suite.write(source.replace("ANIMAL", "dog"))
    printed = suite.run("-rN", status=1)
    assert "4 failed in" in printed
    for name in endings:
        assert f"test_{name}.yaml:" in printed
    failures, summary = printed.split("calls by cause")
    assert summary.count("[-cat-]") == 1
    assert failures.count("[-cat-]") == failures.count("run pytest with --cassette-record") == 4


def test_misses_in_fixtures_fail_and_a_meant_one_does_not(suite):
    suite.write("""
        @pytest.fixture
        def farewell():
            yield
            with pytest.raises(OSError):
                ask("bye")

        @pytest.fixture(scope="module")
        def warm():
            with pytest.raises(OSError):
                urllib.request.urlopen("https://api.example.test/warm")

        def test_meant(cassette):
            with pytest.raises(OSError):
                ask("hi")
            cassette.misses.clear()

        def test_teardown(farewell, cassette): pass
        def test_wider(warm, cassette): pass
    """)
    printed = suite.run(status=1)
    assert "2 passed, 2 errors" in printed
    assert "no tape is in for GET api.example.test/warm" in printed
    assert suite.net.proxy.seen == []
    assert not (suite.folder / "tapes").exists()


def test_a_wider_fixture_may_have_a_tape_of_its_own(suite):
    suite.write("""
        import cassette

        @pytest.fixture(scope="module")
        def warm(request):
            recording = request.config.getoption("--cassette-record")
            with cassette.use("tapes/test_it/warm.yaml", record=recording):
                yield ask("warm")

        @pytest.mark.cassette
        @pytest.mark.parametrize("n", [1, 2])
        def test_a(warm, n):
            assert (warm, ask("hi")) == ("call-1", f"call-{n + 1}")
    """)
    suite.run(RECORD)
    assert "orphan" not in suite.run("-k", "2")
    assert len(suite.tapes) == 3


def test_a_failed_test_keeps_the_calls_that_it_paid_for_and_the_old_ones(suite):
    for words in "ab":
        suite.write(asking(words, then="assert False"))
        suite.run(RECORD, "--cassette-prune", status=1)
    suite.write(asking("a", "b"))
    suite.run(RECORD)
    assert len(suite.net.plain.seen) == 2


def test_a_test_that_stops_early_sets_its_new_calls_aside(suite):
    suite.write(asking("a"))
    suite.run(RECORD)
    good = suite.tapes
    for ending, status in (("pytest.skip()", 0), ("raise KeyboardInterrupt", 2)):
        suite.write(asking(ending, then=ending))
        suite.run(f"{RECORD}-all", status=status)
        tapes = suite.tapes
        assert ending in tapes.pop("test_it/test_a.yaml.partial")
        assert tapes == good


def test_recording_afresh_while_snapshots_are_fixed_ends_in_a_green_replay(suite, monkeypatch):
    suite.write("""
        from inline_snapshot import snapshot
        def test_a(cassette):
            assert ask("a") == snapshot("call-1")
    """)
    plugins = ["inline_snapshot"]
    suite.run(RECORD, plugins=plugins)
    good = suite.tapes["test_it/test_a.yaml"]
    fixing = (f"{RECORD}-all", "--inline-snapshot=fix")
    # inline-snapshot fixes nothing in CI, or in what it takes for a worker of xdist.
    for name in ("CI", "PYTEST_XDIST_WORKER"):
        monkeypatch.delenv(name, raising=False)
    output = suite.run(*fixing, plugins=plugins, status=1)
    assert "backup: tapes/test_it/test_a.yaml.bak" in output
    assert suite.tapes["test_it/test_a.yaml.bak"] == good
    assert "call-2" in (suite.folder / "test_it.py").read_text()
    suite.run(plugins=plugins)


def test_drift_is_in_the_summary_and_no_warning(suite):
    source = """
        import openai
        @pytest.mark.cassette(policy="anchored")
        def test_a():
            messages = [{"role": "system", "content": "Be WORD"}, {"role": "user", "content": "Hi"}]
            with openai.OpenAI() as client:
                client.chat.completions.create(model="m", messages=messages)
    """
    suite.write(source.replace("WORD", "brief"))
    suite.run(RECORD, "-Werror")
    suite.write(source.replace("WORD", "kind"))
    output = suite.run("-Werror", "-n1", plugins=["xdist"])
    assert "warning: Served by tapes/test_it/test_a.yaml" in output
    assert "[-brief-]{+kind+}" in output


def test_the_fixture_shows_the_requests_as_they_were_sent(suite):
    source = """
        @pytest.mark.cassette(ignore="body.input")
        def test_a(cassette):
            ask("WORD")
            [request] = cassette.requests
            assert (request.method, request.json()["input"]) == ("POST", "WORD")
            assert request.url.endswith("/v1/chat/completions")
            assert request.headers["content-type"] == "application/json"
    """
    suite.write(source.replace("WORD", "recorded"))
    suite.run(RECORD)
    suite.write(source.replace("WORD", "live"))
    suite.run()


def test_advice_on_a_host_is_a_marker_that_works(suite):
    source = """
        @pytest.mark.cassette
        def test_a():
            pytest.raises(OSError, urllib.request.urlopen, "https://other.example.test/ping")
    """
    suite.write(source)
    output = suite.run(status=1)
    assert "--skip" not in output
    marker = re.search(r"leave them out with (@pytest.*)", output)[1]
    suite.write(source.replace("@pytest.mark.cassette", marker))
    suite.run()


def test_an_outage_does_not_replace_a_good_tape_though_the_test_swallows_it(suite):
    suite.write(asking("a"))
    suite.run(RECORD)
    good = suite.tapes
    suite.write(asking(then="pytest.raises(OSError, ask, 'a')"))
    suite.net.plain.script = lambda call: call.reply({}, 503)
    assert "ended in status 503" in suite.run(f"{RECORD}-all", status=1)
    tapes = suite.tapes
    assert tapes.pop("test_it/test_a.yaml.partial")
    assert tapes == good


def test_recording_again_costs_the_new_calls_and_record_all_costs_all(suite):
    suite.write(asking("a"))
    suite.run(RECORD)
    suite.write(asking("a", "b"))
    assert "1 recorded, 1 replayed" in suite.run(RECORD)
    assert "2 recorded, 0 replayed" in suite.run(f"{RECORD}-all")
    [tape] = suite.tapes.values()
    assert [n for n in range(1, 5) if f"call-{n}" in tape] == [3, 4]


def test_ids_never_become_paths_or_share_a_tape(suite):
    suite.write(r"""
        pytestmark = pytest.mark.cassette
        IDS = ["a", "A", "a/b", "a:b", "a b", "../../up", "/abs", "é", "x" * 300, "x" * 301, "\0"]

        @pytest.mark.parametrize("words", IDS)
        def test_a(words):
            ask(words)

        class TestOne:
            def test_a(self):
                ask("one")
    """)
    suite.run(RECORD)
    names = list(suite.tapes)
    assert len({name.lower() for name in names}) == 12
    assert {name.rpartition("/")[0] for name in names} == {"test_it"}
    assert {"test_it/test_a[a].yaml", "test_it/TestOne.test_a.yaml"} < set(names)
    assert len(list(suite.folder.parent.rglob("*.yaml"))) == 12
    assert "cassette =" not in suite.run()


def test_options_come_from_the_settings_and_the_nearest_marker(suite):
    suite.write(asking("a"))
    suite.run(RECORD)
    settings = suite.folder / "cassette.toml"
    settings.write_text('port = 1\n[replay]\nignore = "body.input"\n')
    suite.write(asking("b"))
    suite.run()
    suite.write(asking("b", marker="(ignore=[])"))
    suite.run(status=1)
    suite.write(asking("a", marker="(polcy='subset')"))
    output = suite.run(status=1)
    assert "did you mean policy?" in output
    assert "1 error" in output


def test_it_coexists_with_pytest_recording(suite):
    suite.write(f"""
        import httpx

        @pytest.fixture(scope="session")
        def client():
            return httpx.Client()

        @pytest.mark.cassette
        def test_ours(client):
            ask("a")
            client.get("https://api.example.test/ours")

        @pytest.mark.vcr
        def test_theirs(client):
            assert "CASSETTE_URL" not in os.environ
            client.get("{suite.net.plain.url}/theirs")

        def test_neither(request):
            if request.config.option.block_network:
                with pytest.raises(RuntimeError, match="disabled"):
                    httpx.get("{suite.net.plain.url}")
    """)
    suite.run(RECORD, "--record-mode=once", plugins=["recording"])
    assert list(suite.tapes) == ["test_it/test_ours.yaml"]
    assert (suite.folder / "cassettes/test_it/test_theirs.yaml").exists()
    suite.net.forget()
    assert "3 passed" in suite.run("--block-network", plugins=["recording"])
    assert suite.net.plain.seen == suite.net.proxy.seen == []


def test_unused_it_loads_nothing_and_leaves_a_projects_own_fixture_alone(suite):
    suite.write("""
        import sys, threading

        @pytest.fixture
        def cassette():
            return "mine"

        def test_a(cassette):
            assert cassette == "mine"
            loaded = {name for name in sys.modules if name.startswith(("cassette", "msgspec"))}
            assert loaded == {"cassette", "cassette.pytest_plugin"}
            assert threading.active_count() == 1
    """)
    assert "cassette =" not in suite.run("--strict-markers")


def test_pytest_does_not_rewrite_the_package_as_it_does_an_installed_plugin(suite):
    suite.write("""
        import sys
        from importlib.machinery import SourceFileLoader

        @pytest.mark.cassette
        def test_a():
            assert type(sys.modules["cassette.session"].__loader__) is SourceFileLoader
    """)
    # pytest marks a wheel's packages so, but not those of an editable install.
    marking = "import pytest; pytest.register_assert_rewrite('cassette.session')"
    (suite.folder / "conftest.py").write_text(marking)
    suite.run()


def test_a_wider_fixture_is_led_by_the_variables_of_its_own_time(suite):
    suite.write(f"""
        from urllib.request import ProxyHandler, build_opener
        LOCAL = "{suite.net.plain.url}/v1"

        @pytest.fixture(scope="class")
        def status():
            return build_opener(ProxyHandler({{}})).open(LOCAL + "/things", b"").status

        pytestmark = pytest.mark.cassette
        def test_sets(): os.environ["OPENAI_BASE_URL"] = LOCAL
        def test_refused(status): pass
        def test_unsets(): del os.environ["OPENAI_BASE_URL"]
        class TestLater:
            def test_left_alone(self, status): assert status == 200
    """)
    printed = suite.run(status=1)
    assert "3 passed, 1 error" in printed
    assert "no tape is in for POST" in printed
    assert len(suite.net.plain.seen) == 1


def test_the_marker_serves_fixtures(suite):
    entry = {"match": {"userMessage": "hi"}, "response": {"content": "Scripted"}}
    (suite.folder / "replies.json").write_text(json.dumps({"fixtures": [entry]}))
    suite.write("""
        import openai

        @pytest.mark.cassette("replies.json")
        def test_a():
            assert openai.OpenAI().responses.create(model="m", input="hi").output_text == "Scripted"
    """)
    suite.run()
    suite.run(RECORD)


def test_an_unknown_setting_fails_the_test(suite):
    (suite.folder / "cassette.toml").write_text("colour = true")
    suite.write(asking())
    assert "cassette.toml:1: unknown setting `colour`" in suite.run(status=1)


def test_a_recording_that_sees_no_call_says_how_to_name_a_local_model(suite):
    suite.write(asking())
    assert "no traffic was seen" in suite.run(RECORD)
    suite.write(asking("hi"))
    assert "no traffic was seen" not in suite.run(RECORD)
