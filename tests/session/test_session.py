"""What every entry point gets from sharing one session."""

import json
import sys

import httpx
import openai
import pytest

import cassette
from support.command import run, run_json, serving
from support.served import fixture, fixture_file, tape_file
from support.tapes import read_tape, recording, records, request
from support.upstream import upstream


def answering(*statuses):
    left = list(statuses)
    return lambda call: call.reply({"status": left[0]}, left.pop(0))


def statuses_on(tape):
    return [record.response.status for record in read_tape(tape)]


@pytest.mark.parametrize("failure", [401, 403, 429, 503])
def test_record_asks_again_after_an_outage_or_a_refused_key(tmp_path, failure):
    tape = tmp_path / "tape.yaml"
    script = answering(failure, 200)
    for expected in (failure, 200, 200):
        with recording(tape, script=script) as server:
            assert server.post("/ask", {"q": 1}).status == expected
    assert statuses_on(tape) == [200]


def test_the_api_asks_again_by_the_same_rule(tmp_path):
    tape = tmp_path / "tape.yaml"
    with upstream(answering(401, 200)) as api:
        for expected in (401, 200):
            with cassette.use(tape, record=True, upstream=api.url) as used:
                assert httpx.get(f"{used.url}/ask").status_code == expected
    assert statuses_on(tape) == [200]


def test_an_error_that_answers_the_request_or_was_retried_is_replayed(tmp_path):
    tape = tmp_path / "tape.yaml"
    script = answering(404, 429, 200)
    for _ in range(2):
        with recording(tape, script=script) as server:
            sent = [server.send("GET", path).status for path in ("/none", "/busy", "/busy")]
        assert sent == [404, 429, 200]
    assert server.upstream.seen == []


def test_a_refusal_that_comes_again_leaves_the_text_alone(tmp_path):
    tape = tmp_path / "tape.yaml"
    with upstream(answering(401, 401)) as api:
        for _ in range(2):
            with serving("record", tape, "--upstream", api.url) as server:
                server.send("GET", "/private")
            if len(api.seen) == 1:
                first = tape.read_text() + "# Seen again.\n"
                tape.write_text(first)
    assert len(api.seen) == 2
    assert tape.read_text() == first


@pytest.mark.parametrize(
    "target", ["http://api.example.test/health", "/~openai/health", "/v1/models", "/api/tags"]
)
def test_a_tape_invents_no_answer(tmp_path, target):
    with serving("replay", tape_file(tmp_path, *records({"q": 1}))) as server:
        assert server.send("GET", "/health").status == 200
        assert server.send("GET", target).outcome == "miss"
    assert server.status == 1


def test_names_under_localhost_are_sites_of_their_own(tmp_path):
    urls = ["http://acme.localhost:81/me", "http://localhost:81/status"]
    tape = tape_file(tmp_path, *records(*(request(b"", url, "GET") for url in urls)))
    with serving("replay", tape) as server:
        assert server.send("GET", "http://globex.localhost:81/me").outcome == "miss"
        assert server.send("GET", "http://acme.localhost:81/me").outcome == "hit"
        assert server.send("GET", "http://127.0.0.1:81/status").outcome == "hit"


def test_a_tape_may_have_the_longest_name_that_a_file_can(tmp_path):
    tape = tmp_path / ("t" * 250 + ".yaml")
    with recording(tape) as server:
        server.send("GET", "/ask")
    assert statuses_on(tape) == [200]
    before = tape.read_text()
    with recording(tape, "--mode", "all") as server:
        server.send("GET", "/another")
    assert "/another" in tape.read_text()
    assert [copy.read_text() for copy in tmp_path.glob("*.yaml.bak")] == [before]


def test_fixtures_list_their_models_and_diagnose_agrees(tmp_path):
    fixtures = fixture_file(tmp_path, fixture("hi", "hello", model="mine"))
    with cassette.use(fixtures):
        assert [model.id for model in openai.OpenAI().models.list()] == ["mine"]
    asked = json.dumps({"method": "GET", "url": "/v1/models"})
    assert run_json("diagnose", "-", fixtures, stdin=asked)[1][0]["status"] == "hit"


def test_a_refused_request_fails_the_run(tmp_path):
    upgrade = ["-H", "Connection: Upgrade", "-H", "Upgrade: websocket"]
    script = 'curl -s "$@" "$CASSETTE_URL/socket"'
    for command in ("record", "replay"):
        (tmp_path / "tape.yaml").touch()
        done = run(command, tmp_path / "tape.yaml", "--", "sh", "-c", script, "sh", *upgrade)
        assert done.returncode == 1
        assert "WebSocket" in done.stderr
        assert "no traffic was seen" not in done.stderr


def test_the_api_serves_fixtures_after_tapes(tmp_path):
    taped = request({"model": "m", "messages": [{"role": "user", "content": "taped"}]})
    sources = tape_file(tmp_path, *records(taped)), fixture_file(tmp_path, fixture("", "scripted"))
    with cassette.use(*sources) as used:
        assert httpx.post(used.url + taped.path, content=taped.body).json() == {"answer": 0}
        reply = openai.OpenAI().responses.create(model="m", input="anything")
    assert (reply.output_text, used.hits) == ("scripted", 2)


def test_an_unused_fixture_fails_a_block_that_asks_for_that(tmp_path):
    fixtures = fixture_file(tmp_path, fixture("hi", "hello"))
    with (
        pytest.raises(cassette.MissError, match=r"unused: .*userMessage"),
        cassette.use(fixtures, fail_unused=True),
    ):
        pass


def test_the_paths_to_redact_add_up(tmp_path):
    (tmp_path / "cassette.toml").write_text('redact = "body.first"\nrecord.redact = "body.third"')
    flags = ["--redact", "body.second"]
    with (
        upstream() as api,
        serving("record", "tape.yaml", "--upstream", api.url, *flags, cwd=tmp_path) as server,
    ):
        server.post("/form", {"first": "alpha", "second": "beta", "third": "gamma"})
    stored = json.loads(read_tape(tmp_path / "tape.yaml")[0].request.body)
    assert stored == {"first": "REDACTED", "second": "REDACTED", "third": "REDACTED"}


def test_a_recording_explains_its_first_new_calls_and_counts_the_rest(tmp_path):
    tape = tmp_path / "tape.yaml"
    program = (
        "import os, sys, urllib.request as r\n"
        "for _ in range(int(sys.argv[2])):\n"
        "    r.urlopen(os.environ['CASSETTE_URL'] + '/ask?style=' + sys.argv[1]).read()"
    )
    with upstream(lambda call: call.reply({})) as api:
        record = ("record", tape, "--upstream", api.url, "--", sys.executable, "-c", program)
        run(*record, "short", "1")
        told = run(*record, "playful", "103").stderr
    assert "100 calls: query.style, [-short-]{+playful+}" in told
    assert "3 calls: no cause was sought" in told
    assert len(read_tape(tape)) == 104
