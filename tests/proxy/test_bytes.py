"""What the upstream sent comes back as it was, while recording and on replay."""

import gzip
import hashlib
import subprocess
import sys
import zlib
from base64 import b64encode
from functools import partial
from io import BytesIO
from urllib.parse import unquote

import boto3
import brotli
import pytest

from cassette.http.compression import decompress
from support.command import run, serving
from support.tapes import recording

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXT = b"readable on disk"
PACKED = {
    "gzip": gzip.compress(TEXT),
    "deflate": zlib.compress(TEXT),
    "br": brotli.compress(TEXT),
    "zstd": zstd.compress(TEXT),
}
ODD = {
    "json": b'{"z":1.10 ,\t"a" : [0.12345678901234567, 1E3]}\r\n',
    "tree": b'{\n  "on": "Y",\n  "010": "1e3",\n  "t": "a\\tb \\r\\n"\n}\n',
    "text": b"tab\t \r\ntrailing  \n\n",
    "binary": bytes(range(256)),
}


def script(call):
    name = call.seen.target[1:]
    if name in PACKED:
        call.reply(PACKED[name], headers=[("content-encoding", name)])
    elif name in ODD:
        call.reply(ODD[name])
    elif name in ("200", "204", "304"):
        call.head(int(name), [("etag", "e1"), *[("content-length", "5000")] * (name != "204")])
    elif name == "repeated":
        call.reply(b"", headers=[("link", "<b>"), ("link", "<a>"), ("link", "<b>")])
    elif name == "paged":
        here = call.server.url
        link = f'<{here}/2?a=1,2>; rel="next", <https://elsewhere.test/3>; rel="help"'
        call.reply(b"", 202, [("link", link), ("operation-location", f"{here}/jobs/1")])
    else:
        elsewhere = "https://elsewhere.test" if name == "away" else call.server.url
        call.reply(b"", 302, [("location", f"{elsewhere}/text?x=1")])


@pytest.fixture(scope="module")
def tape(tmp_path_factory):
    return tmp_path_factory.mktemp("bytes") / "tape.yaml"


@pytest.fixture(scope="module")
def answers(tape):
    """Each name's answers: the live one and the replayed one, with the server's URL."""
    names = [*PACKED, *ODD, "200", "204", "304", "repeated", "moved", "away", "paged"]

    def ask_all(server):
        ask = partial(server.send, headers={"accept-encoding": ", ".join(PACKED)})
        return {n: (ask("HEAD" if n == "200" else "GET", f"/{n}"), server.url) for n in names}

    with recording(tape, script=script) as server:
        live = ask_all(server)
    with serving("replay", tape) as server:
        replayed = ask_all(server)
    assert {received.outcome for received, _ in live.values()} == {"recorded"}
    assert {received.outcome for received, _ in replayed.values()} == {"hit"}
    return {name: (live[name], replayed[name]) for name in names}


@pytest.mark.parametrize("encoding", PACKED)
def test_a_compressed_body_is_readable_and_its_headers_true(answers, tape, encoding):
    assert tape.read_text().count(f"text: {TEXT.decode()}") == len(PACKED)
    for received, _ in answers[encoding]:
        assert received.headers["content-encoding"] == encoding
        assert decompress(received.body, encoding) == TEXT


def test_boto3_gets_a_compressed_object_as_it_is_stored_whole_or_in_parts(tmp_path):
    packed = gzip.compress(b"password=Plum7Harbour9\n" + TEXT)

    def bucket(call):
        headers = [("content-encoding", "gzip")]
        if "range" in call.seen.headers:
            part = packed[:20] if call.seen.headers["range"] == "bytes=0-19" else packed
            headers.append(("content-range", f"bytes 0-{len(part) - 1}/{len(packed)}"))
            call.reply(part, 206, headers)
        else:
            call.reply(packed, headers=headers)

    def read(server):
        keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
        s3 = boto3.client("s3", "us-east-1", endpoint_url=server.url, **keys)
        whole = s3.get_object(Bucket="logs", Key="a.gz")
        part = s3.get_object(Bucket="logs", Key="a.gz", Range="bytes=0-19")
        assert whole["ContentEncoding"] == part["ContentEncoding"] == "gzip"
        assert part["Body"].read() == packed[:20]
        every = s3.get_object(Bucket="logs", Key="a.gz", Range="bytes=0-")
        assert every["ContentRange"].endswith(f"/{every['ContentLength']}")
        [content] = {gzip.decompress(got["Body"].read()) for got in (whole, every)}
        return content

    tape = tmp_path / "t.yaml"
    with recording(tape, script=bucket) as server:
        assert read(server) == gzip.decompress(packed)
    with serving("replay", tape) as server:
        assert read(server) == b"password=REDACTED\n" + TEXT
    assert TEXT.decode() in tape.read_text()


def test_a_query_in_plain_utf8_as_curl_sends_it_is_recorded_and_replayed(tmp_path):
    def curl(server):
        command = ["curl", "--silent", f"{server.url}/find?q=voilà&in=東京"]
        return subprocess.run(command, capture_output=True, text=True).stdout

    tape = tmp_path / "t.yaml"
    with recording(tape, script=lambda call: call.reply(call.seen.target.encode())) as server:
        assert unquote(curl(server)) == "/find?q=voilà&in=東京"
    with serving("replay", tape) as server:
        assert unquote(curl(server)) == "/find?q=voilà&in=東京"


@pytest.mark.parametrize("name", ODD)
def test_a_body_comes_back_byte_for_byte(answers, name):
    assert [received.body for received, _ in answers[name]] == [ODD[name]] * 2


@pytest.mark.parametrize(("status", "length"), [(200, "5000"), (204, None), (304, "5000")])
def test_answers_without_a_body_keep_their_headers(answers, status, length):
    for received, _ in answers[str(status)]:
        assert (received.status, received.body, received.headers["etag"]) == (status, b"", "e1")
        assert received.headers["content-length"] == length


def test_a_repeated_header_keeps_its_order(answers):
    for received, _ in answers["repeated"]:
        assert received.headers.get_all("link") == ["<b>", "<a>", "<b>"]


def test_a_redirect_is_not_followed_and_leads_back_through_the_proxy(answers):
    for received, url in answers["moved"]:
        assert (received.status, received.headers["location"]) == (302, f"{url}/text?x=1")
    for received, _ in answers["away"]:
        assert received.headers["location"] == "https://elsewhere.test/text?x=1"


def test_noise_stays_off_the_tape(answers, tape):
    assert not {"date:", "server:", "host:", "accept-encoding:"} & set(tape.read_text().split())


def test_stale_labels_in_a_tape_do_not_reach_the_client(tmp_path):
    (tmp_path / "old.yaml").write_text(
        "interactions:\n- request: {method: get, uri: 'https://a.test/x'}\n"
        "  response:\n    status: {code: 200}\n    body: {string: plain}\n"
        "    headers: {Content-Encoding: [gzip], Content-Length: ['999']}\n"
    )
    with serving("replay", tmp_path / "old.yaml") as server:
        received = server.send("GET", "/x")
    assert (received.body, received.headers["content-encoding"]) == (b"plain", None)


def test_the_next_page_and_a_jobs_status_lead_back_through_the_proxy(answers):
    for received, url in answers["paged"]:
        assert received.headers["operation-location"] == f"{url}/jobs/1"
        assert received.headers["link"] == (
            f'<{url}/2?a=1,2>; rel="next", <https://elsewhere.test/3>; rel="help"'
        )


def test_a_checksum_stays_only_while_it_fits_the_bytes_served(tmp_path):
    bodies = {
        "/same": b"untouched",
        "/edited": b"before",
        "/masked": b'{"password": "Zq8homemade41x9Plm"}',
        "/packed": PACKED["gzip"],
    }

    def with_checksums(call):
        body = bodies[call.seen.target]
        headers = [
            ("x-amz-crc32", str(zlib.crc32(body))),
            ("content-md5", b64encode(hashlib.md5(body).digest()).decode()),
            ("content-digest", f"sha-256=:{b64encode(hashlib.sha256(body).digest()).decode()}:"),
        ]
        if call.seen.target != "/edited":
            headers.append(("x-amz-checksum-crc32c", "AAAAAA=="))
        if call.seen.target == "/packed":
            headers.append(("content-encoding", "gzip"))
        call.reply(body, headers=headers)

    def checksums(server):
        names = ("x-amz-crc32", "content-md5", "content-digest", "x-amz-checksum-crc32c")
        replies = [server.send("GET", path) for path in bodies]
        return [sum(name in reply.headers for name in names) for reply in replies]

    tape = tmp_path / "tape.yaml"
    with recording(tape, script=with_checksums) as server:
        assert checksums(server) == [4, 3, 4, 4]
    tape.write_text(tape.read_text().replace("text: before", "text: after"))
    with serving("replay", tape) as server:
        assert checksums(server) == [4, 0, 0, 4]


def a_file(content, name=""):
    """The content as the `gzip` command packs it, which compressing it again does not give."""
    packed = BytesIO()
    with gzip.GzipFile(name, "wb", 1, packed, mtime=1) as file:
        file.write(content)
    return packed.getvalue()


def bucket_of(files, content_type="text/plain"):
    def bucket(call):
        body = files[call.seen.target]
        headers = {
            "content-type": content_type,
            "content-encoding": "gzip",
            "etag": hashlib.md5(body).hexdigest(),
            "x-amz-checksum-sha1": b64encode(hashlib.sha1(body).digest()).decode(),
            "x-amz-checksum-crc32c": "AAAAAA==",
        }
        call.reply(body, headers=headers.items())

    return bucket


@pytest.mark.parametrize("content_type", ["text/plain", "application/x-ndjson"])
def test_a_compressed_file_comes_as_the_server_sent_it(tmp_path, content_type):
    files = {"/a": a_file(b'{"a":1}\n{"a":2}\n', "a.jsonl"), "/empty": a_file(b"")}

    def check(server):
        for path, file in files.items():
            got = server.send("GET", path)
            assert (got.body, got.headers["content-length"]) == (file, str(len(file)))
            assert got.headers.get_all("content-encoding") == ["gzip"]
            assert got.headers["x-amz-checksum-sha1"] and got.headers["x-amz-checksum-crc32c"]
            assert "x-cassette-encoding" not in got.headers

    tape, copy = tmp_path / "t.yaml", tmp_path / "copy.yaml"
    with recording(tape, script=bucket_of(files, content_type)) as server:
        check(server)
    assert tape.read_text().startswith("cassette: 1\n")
    assert run("convert", tape, "--to", "cassette", "-o", copy).returncode == 0
    with serving("replay", copy) as server:
        check(server)


@pytest.mark.parametrize("in_name", [False, True])
def test_a_credential_that_is_met_later_is_masked_in_a_compressed_file(tmp_path, in_name):
    key = "Zq8homemade41x9Plm"
    file = a_file(TEXT, key) if in_name else a_file(f"see {key}".encode())
    tape = tmp_path / "t.yaml"
    with recording(tape, script=bucket_of({"/a": file, "/b": a_file(TEXT)})) as server:
        assert server.send("GET", "/a").body == file
        server.send("GET", "/b", headers={"authorization": f"Bearer {key}"})
    assert tape.read_text().count("base64:") == 1
    with serving("replay", tape) as server:
        got = server.send("GET", "/a")
    assert gzip.decompress(got.body) == (TEXT if in_name else b"see REDACTED")
    assert key.encode() not in got.body
    assert "x-amz-checksum-crc32c" not in got.headers


def test_the_commands_see_into_a_compressed_file(tmp_path):
    tape, other = tmp_path / "t.yaml", tmp_path / "other.yaml"
    for path, content in ((tape, b'{"password": "Plum7Harbour9"}'), (other, b'{"pear": 1}')):
        script = bucket_of({"/a": a_file(content)})
        with recording(path, "--keep", "password", script=script) as server:
            server.send("GET", "/a")
        assert "base64:" in path.read_text()
    assert "pear" in run("show", other, "--call", "0").stdout
    assert "pear" in run("diff", tape, other).stdout
    assert "leaked-secret" in run("lint", tape).stdout
    run("scrub", tape)
    with serving("replay", tape) as server:
        got = server.send("GET", "/a")
    assert gzip.decompress(got.body) == b'{"password": "REDACTED"}'
    assert got.headers["etag"] == hashlib.md5(got.body).hexdigest()
    assert "x-amz-checksum-crc32c" not in got.headers


def test_scrub_finds_a_secret_in_the_name_within_a_compressed_file(tmp_path):
    key = "Zq81mfKe02LpXw77Rt5YbH4c"
    file = a_file(TEXT, f"export-{key}.txt")
    tape = tmp_path / "t.yaml"
    with recording(tape, script=bucket_of({"/a": file})) as server:
        server.send("GET", "/a")
    known = {"OLD_API_KEY": key}
    assert run("scrub", tape, "--check").returncode == 0
    assert run("scrub", tape, "--check", env=known).returncode == 1
    run("scrub", tape, env=known)
    assert run("scrub", tape, "--check", env=known).returncode == 0
    with serving("replay", tape) as server:
        got = server.send("GET", "/a")
    assert key.encode() not in got.body and gzip.decompress(got.body) == TEXT


def test_a_range_that_is_the_whole_compressed_file_fits_it_after_a_scrub(tmp_path):
    file = a_file(b'{"password": "Plum7Harbour9"}', "login.json")
    headers = {"content-encoding": "gzip", "content-range": f"bytes 0-{len(file) - 1}/{len(file)}"}

    def script(call):
        call.reply(file, 206, headers.items())

    tape = tmp_path / "t.yaml"
    with recording(tape, "--keep", "password", script=script) as server:
        server.send("GET", "/a")
    run("scrub", tape)
    with serving("replay", tape) as server:
        got = server.send("GET", "/a")
    assert got.body != file
    assert got.headers["content-range"] == f"bytes 0-{len(got.body) - 1}/{len(got.body)}"
