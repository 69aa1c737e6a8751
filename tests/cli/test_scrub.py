import gzip
import json
import zlib

import brotli
import httpx
import pytest
import vcr
import yaml

from cassette.formats import native
from cassette.formats.mooncassette import digests
from cassette.http.aws_frames import decode_frame, encode_frame
from cassette.http.messages import WEBSOCKET, Message, Record, Request, Response
from cassette.store.sources import load_sources
from support.command import run, run_json
from support.other_tapes import (
    CHAT_URL,
    answer,
    b64,
    dumped,
    har_entry,
    har_of,
    har_pairs,
    in_every_format,
    question,
    tape_of,
    vcr_call,
    write_vcr,
)

KEY = "sk-" + "Ab3" * 10
# It has no known shape, so only its use as a credential gives it away.
TOKEN = "plum7harbour9lantern"


def scrubbed(path, *options):
    done = run("scrub", path, *options)
    assert done.returncode == 0, done.stderr
    return path.read_bytes()


@pytest.mark.parametrize("name", ["t.yaml.bak", "t.json.bak2", "t.yaml.partial"])
def test_a_folders_backups_and_unfinished_recordings_are_searched(tmp_path, name):
    call = {"request": {"method": "GET", "url": CHAT_URL}, "response": {"status": 200, "text": KEY}}
    (tmp_path / name).write_text(json.dumps({"cassette": 1, "calls": [call]}))
    assert run("scrub", "--check", tmp_path).returncode == 1
    assert run("scrub", tmp_path).returncode == 0
    assert KEY not in (tmp_path / name).read_text()


def test_every_format_is_checked_masked_and_then_clean(tmp_path):
    def files(key, token, header):
        call = vcr_call(
            question(f"use {key}"),
            answer(f"not {key}, é"),
            url=f"{CHAT_URL}?key={token}&page=2",
            headers={"X-Api-Key": header},
            reply_headers={"Set-Cookie": f"id={token}; Path=/"},
        )
        return in_every_format(call)

    dirty = files(KEY, TOKEN, "short")
    for name, data in dirty.items():
        (tmp_path / name).write_bytes(data)
    status, leaks = run_json("scrub", "--check", ".", cwd=tmp_path)
    assert status == 1
    assert {leak["file"][2:] for leak in leaks} == dirty.keys()
    assert KEY not in str(leaks) and TOKEN not in str(leaks)
    assert {name: (tmp_path / name).read_bytes() for name in dirty} == dirty

    assert run("scrub", tmp_path).returncode == 0
    for name, data in files(*["REDACTED"] * 3).items():
        got, wanted = tape_of((tmp_path / name).read_bytes(), name), tape_of(data, name)
        assert got.format == wanted.format
        assert (got.records[0].request, got.records[0].response) == (
            wanted.records[0].request,
            wanted.records[0].response,
        )
    assert (tmp_path / "langchain.yaml.gz").read_bytes()[:2] == b"\x1f\x8b"
    assert run("scrub", "--check", tmp_path).returncode == 0


HAND_EDITED = """\
\ufeff# Recorded with {key}, café.
_shared: &auth
  Authorization: [{bearer}]   # ours
interactions:
- request:
    method: POST
    uri: 'https://{user}@a.test/x?api_key={query}'
    headers:
      <<: *auth
    body: |
      # A heading
      first {token}

      last
  response:
    status: {{code: 200}}
    body: {{string: "it is {token},
      \\u00e9 {password}"}}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_nothing_but_the_secrets_changes(tmp_path, newline):
    secrets = {"key": KEY, "bearer": f"Bearer {TOKEN}", "token": TOKEN}
    secrets |= {"query": "q1", "password": "pw12345678"}
    tape = tmp_path / "t.yaml"
    text = HAND_EDITED.replace("\n", newline)
    tape.write_bytes(text.format(user="ann:pw12345678", **secrets).encode())
    tape.chmod(0o640)
    _, leaks = run_json("scrub", "--check", tape)
    assert [(leak["line"], leak["place"]) for leak in leaks] == [
        (1, "comment"),
        (3, "request.headers.authorization"),
        (7, "request.url"),
        (12, "request.body"),
        (17, "response.body"),
    ]
    masks = dict.fromkeys(secrets, "REDACTED")
    assert scrubbed(tape) == text.format(user="REDACTED:REDACTED", **masks).encode()
    assert tape.stat().st_mode & 0o777 == 0o640


def test_a_clean_file_is_not_touched(tmp_path):
    asked = question("the risk-assessment test", max_tokens=5)
    tape = write_vcr(
        tmp_path / "t.yaml", vcr_call(asked, "{}", headers={"Authorization": "Bearer <KEY>"})
    )
    before = tape.stat()
    assert run("scrub", tape).stderr == "No secrets in 1 file.\n"
    assert (tape.stat().st_ino, tape.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("br", brotli.compress)],
)
def test_vcrpy_still_plays_a_compressed_body(tmp_path, encoding, compress):
    body = compress(json.dumps({"echo": TOKEN}).encode())
    headers = {"Content-Encoding": encoding, "Content-Length": str(len(body))}
    url = "http://127.0.0.1:9/x"
    call = vcr_call(
        "{}", body, url=url, headers={"X-Api-Key": TOKEN.encode()}, reply_headers=headers
    )
    tape = write_vcr(tmp_path / "t.yaml", call)
    stored = yaml.safe_load(scrubbed(tape))["interactions"][0]
    assert stored["request"]["headers"]["X-Api-Key"] == [b"REDACTED"]
    length = len(stored["response"]["body"]["string"])
    assert stored["response"]["headers"]["Content-Length"] == [str(length)]
    with vcr.use_cassette(str(tape), record_mode="none"):
        assert httpx.post(url, content="{}").json() == {"echo": "REDACTED"}


def test_a_credential_is_masked_in_the_calls_before_its_use(tmp_path):
    early, late = (
        vcr_call(question(TOKEN), "{}"),
        vcr_call("{}", "{}", headers={"X-Api-Key": TOKEN}),
    )
    assert TOKEN.encode() not in scrubbed(write_vcr(tmp_path / "t.json", early, late))


def test_binary_frames_get_new_checksums(tmp_path):
    frame = encode_frame({":event-type": "x"}, json.dumps({"text": KEY}).encode())
    call = vcr_call(
        "{}", frame, reply_headers={"Content-Type": "application/vnd.amazon.eventstream"}
    )
    (record,) = tape_of(scrubbed(write_vcr(tmp_path / "t.yaml", call))).records
    assert json.loads(decode_frame(record.response.body)[1]) == {"text": "REDACTED"}


def test_a_secret_spread_over_events(tmp_path):
    pieces = [json.dumps({"text": piece}) for piece in (KEY[:9], KEY[9:], "!")]
    response = {"status": 200, "headers": {"content-type": "text/event-stream"}}
    response["events"] = [f"event: delta\ndata: {piece}" for piece in pieces]
    native = {
        "cassette": 1,
        "calls": [{"request": {"method": "GET", "url": "/"}, "response": response}],
    }
    entry = {
        "request": {"provider": "openai", "model": "m", "body": {}},
        "response": {"status": 200, "body": {}, "stream": [{"data": piece} for piece in pieces]},
    }
    moon = {"format": "mooncassette", "interactions": [entry | digests(entry)]}
    for name, value in (("t.yaml", native), ("t.json", moon)):
        (tmp_path / name).write_bytes(dumped(value, name))
        body = tape_of(scrubbed(tmp_path / name), name).records[0].response.body.decode()
        events = [json.loads(line[6:]) for line in body.split("\n") if line.startswith("data")]
        assert "".join(event["text"] for event in events) == "REDACTED!"
    (entry,) = json.loads((tmp_path / "t.json").read_text())["interactions"]
    assert digests(entry).items() <= entry.items()


@pytest.mark.parametrize(
    ("events", "tail", "secret"),
    [
        ([{"text": KEY[:9]}], {"text": KEY[9:]}, KEY[9:]),
        ([{"text": f"take {TOKEN}"}], {"access_token": TOKEN}, TOKEN),
    ],
)
def test_a_streams_tail_is_one_of_its_events(tmp_path, events, tail, secret):
    response = {"status": 200, "headers": {"content-type": "application/x-ndjson"}}
    response |= {"events": list(map(json.dumps, events)), "tail": json.dumps(tail)}
    call = {"request": {"method": "GET", "url": "/"}, "response": response}
    (tape := tmp_path / "t.yaml").write_bytes(dumped({"cassette": 1, "calls": [call]}, tape.name))
    assert secret.encode() not in scrubbed(tape)


def test_a_refused_key_is_masked_in_the_error_that_quotes_it(tmp_path):
    key = "3f2b8c1e7a4d4e9bb6c29d1e5f7a8b30"
    call = vcr_call({}, {"error": f"{key} may not"}, status=403, url=f"{CHAT_URL}?key={key}")
    call["request"]["headers"]["Authorization"] = ["Bearer mock-api-key"]
    text = scrubbed(write_vcr(tmp_path / "t.yaml", call)).decode()
    assert key not in text and "mock-api-key" in text


def test_a_named_segment_is_masked_in_the_path_that_the_client_asked_for(tmp_path):
    request = {"method": "GET", "url": "https://x.test/hooks/ab12", "via": "/~x/hooks/ab12"}
    call = {"request": request, "response": {"status": 200}}
    (tape := tmp_path / "t.yaml").write_bytes(dumped({"cassette": 1, "calls": [call]}, tape.name))
    assert scrubbed(tape, "--redact", "path.hooks").count(b"/hooks/REDACTED") == 2


def test_a_secret_in_a_binary_frame_is_masked_and_the_other_frames_stay(tmp_path):
    frames = [b"\x00\xff" * 30, b"\x82\x00 " + KEY.encode() + b" \xff" * 12, b"\x01\xfe" * 30]
    messages = tuple(Message("server", frame, binary=True) for frame in frames)
    call = Record(Request(WEBSOCKET, "/live"), Response(101, messages=messages))
    (tape := tmp_path / "t.yaml").write_text(native.write([call]))
    assert run("scrub", "--check", tape).returncode == 1
    scrubbed(tape)
    frames[1] = frames[1].replace(KEY.encode(), b"REDACTED".ljust(len(KEY), b"*"))
    [stored] = load_sources([str(tape)]).records
    assert [message.data for message in stored.response.messages] == frames


def test_all_the_places_where_a_har_repeats_a_secret(tmp_path):
    request = {
        "headers": har_pairs([(":path", "/?token=one1Qz84")]),
        "queryString": har_pairs([("token", "one1Qz84")]),
        "cookies": har_pairs([("id", "two2")]),
        "postData": {"params": har_pairs([("password", "three3"), ("user", "ann")])},
    }
    polly = {
        "text": json.dumps([b64(KEY[:8].encode()), b64(KEY[8:].encode())]),
        "encoding": "base64",
    }
    entries = [
        har_entry({}, status=0, url="https://a.test/?token=one1Qz84", request=request),
        har_entry(polly, comment=f"made with {KEY}"),
        har_entry({"_file": "body.txt"}),
    ]
    (tmp_path / "body.txt").write_text(f"key: {KEY}")
    (tmp_path / "t.har").write_bytes(dumped(har_of(*entries), "t.har"))
    text = scrubbed(tmp_path / "t.har").decode()
    assert [word for word in ("one1Qz84", "two2", "three3", KEY, "ann") if word in text] == ["ann"]
    assert json.loads(text)["log"]["entries"][1]["response"]["content"]["text"] == json.dumps(
        [b64(b"REDACTED")]
    )
    assert (tmp_path / "body.txt").read_text() == "key: REDACTED"


def test_fixtures_and_keys(tmp_path):
    text = '{"fixtures": [{"match": {},\n\t"response": {"content": {"%s": {"api_key": "%s"}}}}]}'
    (tmp_path / "f.json").write_text(text % (KEY, "abc"))
    assert KEY not in run("scrub", "--check", tmp_path).stdout
    assert scrubbed(tmp_path / "f.json").decode() == text % ("REDACTED", "REDACTED")


def test_redact_and_keep(tmp_path):
    call = vcr_call(None, "{}", headers={"X-Team-Key": "blue", "X-Org": "acme"})
    call["request"]["parsed_body"] = {"users": ["ann", "bo"], "z": 1}
    tape = write_vcr(tmp_path / "t.yaml", call)
    options = ("--redact", "body.users", "--redact", "headers.x-org", "--keep", "x-team-key")
    request = tape_of(scrubbed(tape, *options)).records[0].request
    assert (request.headers["x-team-key"], request.headers["x-org"]) == ("blue", "REDACTED")
    assert json.loads(request.body) == {"users": "REDACTED", "z": 1}


def test_stdin_goes_to_stdout():
    text = dumped({"interactions": [vcr_call(KEY, "ok")]}, "t.yaml").decode()
    assert run("scrub", "-", stdin=text).stdout == text.replace(KEY, "REDACTED")


def test_a_broken_file_is_named_and_the_others_are_still_searched(tmp_path):
    (tmp_path / "a.yaml").write_text("interactions:\n- request: [\n")
    write_vcr(tmp_path / "b.yaml", vcr_call(KEY, "ok"))
    done = run("scrub", "--check", ".", cwd=tmp_path)
    assert done.returncode == 2
    assert "error: ./a.yaml:3" in done.stderr
    assert "./b.yaml:3" in done.stdout


def test_a_folder_with_nothing_to_search_does_not_pass(tmp_path):
    assert run("scrub", "--check", tmp_path).returncode == 2
