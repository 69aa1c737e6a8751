import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import requests
import vcr

from cassette.http.messages import Record, Request, Response, Tape
from cassette.store.files import locked
from cassette.views.conversion import Conversion
from support.command import run, run_json, serving
from support.other_tapes import (
    answer,
    dumped,
    har_entry,
    har_of,
    question,
    tape_of,
    tool_call,
    tool_step,
    vcr_call,
    write_vcr,
)

TOKEN = "plum7harbour9lantern"
LOCAL = "http://127.0.0.1:9"
BODIES = [b"", b"on", b" a\t\r\nb \n\n", b"\x00\xff" * 80, '{"b": 1.10,  "é":"\u2028"}'.encode()]

LOOKED, CHECKED = tool_step("c1", "look", "fog"), tool_step("c2", "look", "sun")
PENDING = tool_step("c0", "look", "pending")
FRENCH = {"role": "system", "content": "In French."}
SAID = {"role": "assistant", "content": "one"}
# Each request with its reply's text or tool call id, or its status.
SCRIPT = [
    (question("Hi"), "Hello"),
    (question("Hi there"), "Hello there"),
    (question("Hi", model="o3"), "Hello from o3"),
    (question(FRENCH, "Hi"), "Bonjour"),
    (question("Weather?"), "c1"),
    (question("Weather?", *LOOKED), "c2"),
    (question("Weather?", *LOOKED, *CHECKED), "Clearing"),
    (question("Poll"), "c0"),
    (question("Poll", *PENDING), "c0"),
    (question("Poll", *PENDING, *tool_step("c0", "look", "")), "c0"),
    (question("Retry"), 429),
    (question("Retry"), "At last"),
    (question("Count"), "one"),
    (question("Count", SAID, "Count"), "two"),
]


def converted(*args, **options):
    done = run("convert", *args, **options)
    assert done.returncode == 0, done.stderr
    return done


def calls_in(path):
    return [(r.request, r.response) for r in tape_of(path.read_bytes(), path.name).records]


@pytest.fixture
def awkward(tmp_path):
    calls = [vcr_call(body, body, url=f"{LOCAL}/{n}?q=%20") for n, body in enumerate(BODIES)]
    for call in calls:
        call["response"]["headers"]["X-Twice"] = ["010", "b"]
    return write_vcr(tmp_path / "source.yaml", *calls)


@pytest.mark.parametrize(
    "options", [["o.yaml"], ["o.YML.gz"], ["o.har"], ["o.yaml", "--to", "vcrpy"]]
)
def test_responses_survive_byte_for_byte(awkward, options):
    converted(awkward, "-o", *options, cwd=awkward.parent)
    before, after = calls_in(awkward), calls_in(awkward.parent / options[0])
    assert [(q.url, a) for q, a in after] == [(q.url, a) for q, a in before]
    assert [request.body for request, _ in after[:4]] == BODIES[:4]


@pytest.mark.parametrize(("client", "body_argument"), [(requests, "data"), (httpx, "content")])
def test_vcrpy_plays_what_is_written(awkward, client, body_argument):
    out = awkward.with_name("out.yaml")
    converted(awkward, "-o", out, "--to", "vcrpy")
    with vcr.use_cassette(str(out), record_mode="none", match_on=["uri", "raw_body"]) as cassette:
        for number, body in enumerate(BODIES[1:], 1):
            assert client.post(f"{LOCAL}/{number}?q=%20", **{body_argument: body}).content == body
        assert cassette.play_count == len(BODIES) - 1


def test_vcrpy_json_holds_text_and_refuses_binary(awkward):
    out = awkward.with_name("out.json")
    refused = run("convert", awkward, "-o", out, "--to", "vcrpy")
    assert (refused.returncode, out.exists()) == (2, False)
    assert "call 3 has a binary body" in refused.stderr
    converted(write_vcr(awkward, vcr_call("a", "é", url=LOCAL)), "-o", out, "--to", "vcrpy")
    with vcr.use_cassette(str(out), record_mode="none", serializer="json"):
        assert requests.post(LOCAL).content == "é".encode()


@pytest.mark.parametrize("target", ["cassette", "vcrpy", "har", "aimock"])
def test_sources_merge_in_order_with_secrets_masked(tmp_path, target):
    first = write_vcr(tmp_path / "z.yaml", vcr_call(question("first"), answer(f"is {TOKEN}")))
    url = f"https://ann:{TOKEN}@a.test/v1/chat/completions?key=abc123Xy"
    second = write_vcr(tmp_path / "a.json", vcr_call(question("second"), answer("ok"), url=url))
    text = converted(first, second, "-o", "-", "--to", target).stdout
    assert text.index("first") < text.index("is REDACTED") < text.index("second")
    assert TOKEN not in text and "abc123Xy" not in text


def test_an_existing_file_is_replaced_only_when_asked(awkward):
    out = awkward.with_name("out.yaml")
    out.write_text("notes: mine\n")
    refused = run("convert", awkward, "-o", out)
    assert (refused.returncode, out.read_text()) == (2, "notes: mine\n")
    assert "--force" in refused.stderr
    converted(awkward, "-o", out, "--force")
    converted(awkward.parent, "-o", out)
    assert len(calls_in(out)) == len(BODIES)
    converted(out, awkward, "-o", out)
    assert len(calls_in(out)) == 2 * len(BODIES)


@pytest.mark.parametrize("options", [["o.json"], ["o"], ["o.json", "--to", "cassette"]])
def test_an_unclear_format_is_refused(awkward, options):
    done = run("convert", awkward, "-o", *options, cwd=awkward.parent)
    assert (done.returncode, os.listdir(awkward.parent)) == (2, ["source.yaml"])
    assert "--to" in done.stderr


@pytest.mark.parametrize("command", [["convert", "source.yaml", "--force", "-o"], ["scrub"]])
def test_a_tape_that_is_being_recorded_is_left_alone(awkward, command):
    tape = write_vcr(awkward.with_name("busy.yaml"), vcr_call("", "", headers={"Cookie": TOKEN}))
    with locked(str(tape)):
        done = run(*command, tape, cwd=tape.parent)
    assert (done.returncode, TOKEN in tape.read_text()) == (2, True)


def test_what_cannot_be_kept_is_reported(tmp_path):
    har = tmp_path / "t.har"
    har.write_bytes(
        dumped(har_of(har_entry({}, status=0), har_entry({"text": "a"}, time=9)), "t.har")
    )
    (tmp_path / "f.json").write_text('{"fixtures": [{"match": {}, "response": {"content": "a"}}]}')
    (tmp_path / "cut.yaml").write_text(
        "cassette: 1\ncalls:\n"
        "- request: {method: GET, url: /}\n  response: {status: 200, cut_off: true}\n"
    )
    done = converted(".", "-o", "-", "--to", "vcrpy", cwd=tmp_path)
    assert len(tape_of(done.stdout).records) == 1
    for words in ("cut off", "./cut.yaml:3", "./f.json:1", "t.har entry 0", "timing"):
        assert words in done.stderr
    assert "would be lost" in run("convert", har, "-o", har).stderr
    assert run("convert", tmp_path / "f.json", "-o", tmp_path / "o.yaml").returncode == 2


@pytest.fixture
def fixtures(tmp_path):
    calls = [
        vcr_call(asked, {"error": {"message": "Slow down"}}, status=said)
        if isinstance(said, int)
        else vcr_call(
            asked, answer(calls=[tool_call(said, "look")]) if said[0] == "c" else answer(said)
        )
        for asked, said in SCRIPT
    ]
    out = tmp_path / "fixtures.json"
    converted(write_vcr(tmp_path / "t.yaml", *calls), "-o", out, "--to", "aimock")
    return out


def play_script(url):
    for asked, expected in SCRIPT:
        response = httpx.post(f"{url}/v1/chat/completions", json=asked)
        if response.status_code != 200:
            assert response.status_code == expected
            continue
        message = response.json()["choices"][0]["message"]
        assert (message.get("content") or message["tool_calls"][0]["id"]) == expected


def test_fixtures_lint_clean_and_serve_the_recorded_replies(fixtures):
    status, (report,) = run_json("lint", fixtures)
    assert (status, report["findings"]) == (0, [])
    with serving("replay", fixtures) as server:
        play_script(server.url)


def test_fixture_files_are_merged_after_the_tapes(fixtures):
    own = {"match": {"userMessage": "Bye"}, "response": {"content": "Bye"}, "latency": 5}
    fixtures.write_text(json.dumps({"fixtures": [own]}))
    merged = json.loads(converted(fixtures.parent, "-o", "-", "--to", "aimock").stdout)["fixtures"]
    assert (len(merged), merged[-1]) == (len(SCRIPT) + 1, own)


AIMOCK = """
const { LLMock } = require("@copilotkit/aimock");
const mock = new LLMock({ host: "127.0.0.1", port: 0 });
mock.loadFixtureFile(process.argv[1]).start().then(console.log);
"""


@contextmanager
def aimock_serving(fixtures):
    folder = os.environ.get("NODE_PACKAGES")
    if not folder:
        pytest.skip("needs node, and NODE_PACKAGES set to a folder where aimock is installed")
    validate = [Path(folder, "node_modules/.bin/aimock"), "validate", "--strict", fixtures]
    subprocess.run(validate, check=True)
    command = ["node", "-e", AIMOCK, fixtures]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def test_aimock_serves_the_recorded_replies(fixtures):
    with aimock_serving(fixtures) as url:
        play_script(url)


CALL = "- request: {method: GET, url: /a}  # by hand\n  response: {status: 200}\n"


def test_appending_keeps_a_tapes_text(awkward):
    out = awkward.with_name("all.yaml")
    text = f"# reviewed\n_ticket: 7\ncassette: 1\ncalls:\n# first\n{CALL}"
    out.write_text(text)
    converted(out, awkward, "-o", out)
    assert out.read_text().startswith(text) and len(calls_in(out)) == 1 + len(BODIES)


def test_only_the_files_own_entries_stand_in_the_way_of_appending(tmp_path):
    chat = vcr_call(question("Hi"), answer("Hello"))
    new = write_vcr(tmp_path / "new.yaml", chat, vcr_call({}, {}, url=f"{LOCAL}/health"))
    (out := tmp_path / "all.json").write_text('{"fixtures": []}')
    assert "left out 1 entry" in converted(out, new, "-o", out, "--to", "aimock").stderr
    assert len(json.loads(out.read_text())["fixtures"]) == 1

    out.write_text(old := '{"fixtures": [], "owner": "us"}')
    done = run("convert", out, new, "-o", out, "--to", "aimock")
    assert (done.returncode, out.read_text()) == (2, old) and "would be lost" in done.stderr


def test_appending_keeps_a_fixture_files_notes(tmp_path):
    new = write_vcr(tmp_path / "new.yaml", vcr_call(question("Hi"), answer("Hello")))
    (out := tmp_path / "all.json").write_text('{"$schema": "s", "_by": "us", "fixtures": []}')
    converted(out, new, "-o", out, "--to", "aimock")
    assert list(json.loads(out.read_text())) == ["$schema", "_by", "fixtures"]


@pytest.mark.parametrize(
    ("old", "target", "cause"),
    [
        ("{vcrpy}", "cassette", "in the vcrpy format"),
        ("# reviewed\n{vcrpy}", "vcrpy", "comments"),
        ("{vcrpy}recorded_with: 8\n", "vcrpy", "fields"),
        ("cassette: 1\ncalls:\n" + CALL.replace("/a", f"'/a?api_key={TOKEN}'"), "cassette", "comm"),
    ],
)
def test_appending_is_refused_if_the_file_would_lose_anything(tmp_path, old, target, cause):
    new = write_vcr(tmp_path / "new.yaml", vcr_call(question("Hi"), answer("Hello")))
    out = tmp_path / "all.yaml"
    converted(new, "-o", out, "--to", "vcrpy")
    converted(out, new, "-o", out, "--to", "vcrpy")
    old = old.replace("{vcrpy}", out.read_text())
    out.write_text(old)
    done = run("convert", out, new, "-o", out, "--to", target)
    assert (done.returncode, out.read_text()) == (2, old) and cause in done.stderr


@pytest.mark.parametrize("command", [["convert", ".", "-o", "-"], ["replay", ".", "--", "true"]])
def test_a_result_with_a_gap_is_refused_and_every_bad_file_named(awkward, command):
    awkward.with_name("socket.yaml").write_text("interactions:\n- {kind: message}\n")
    done = run(*command, cwd=awkward.parent)
    assert done.returncode == 0 and "socket.yaml: passed over" in done.stderr
    for name in ("a.yaml", "z.yaml"):
        awkward.with_name(name).write_text("interactions: [")
    done = run(*command, cwd=awkward.parent)
    assert (done.returncode, done.stdout) == (2, "")
    assert "a.yaml" in done.stderr and "z.yaml" in done.stderr


@pytest.mark.parametrize(
    ("target", "kept", "left_out", "changed"),
    [("cassette", 3, 0, 0), ("har", 1, 2, 1), ("vcrpy", 1, 2, 1), ("aimock", 0, 3, 0)],
)
def test_unfinished_calls_are_named_where_a_format_cannot_hold_them(
    target, kept, left_out, changed
):
    responses = [Response(200, abandoned=True), Response(0), Response(200, left_open=True)]
    records = [Record(Request("GET", "/", origin=LOCAL), response) for response in responses]
    conversion = Conversion(target)
    conversion.add_tape(None, Tape("t.yaml", "cassette", records))
    sizes = map(len, (conversion.records, conversion.left_out, conversion.changed))
    assert list(sizes) == [kept, left_out, changed]


def test_a_tree_is_converted_around_a_bad_file_and_overwrites_nothing(tmp_path):
    folder = tmp_path / "unit/cassettes/test_it"
    folder.mkdir(parents=True)
    (folder / "test_a.yaml").write_text("interactions: [")
    write_vcr(folder / "test_b.yaml", vcr_call(question("Hi"), answer("Hello")))
    done = run("convert", tmp_path, "-o", tmp_path)
    assert done.returncode == 2 and "test_a.yaml" in done.stderr
    (folder / "test_a.yaml").unlink()
    converted(tmp_path, "-o", tmp_path)
    [tape] = (tmp_path / "unit/tapes/test_it").iterdir()
    assert tape.name == "test_b.yaml" and len(calls_in(tape)) == 1
    tape.write_text("# edited\n")
    assert run("convert", tmp_path, "-o", tmp_path).returncode == 2
    assert tape.read_text() == "# edited\n"
