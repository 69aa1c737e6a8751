"""The HTTPS proxy. Hosts under .test are reached only through the test's own outward proxy."""

import http.client
import json
import os
import socket
import ssl
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest
import trustme
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from support.command import run, serving
from support.network import ANSWER, network

URL = "https://api.example.test/v1/things"
BOTO3 = """
import boto3
client = boto3.client("bedrock-runtime", region_name="us-east-1")
reply = client.converse(modelId="a.b:0", messages=[{"role": "user", "content": [{"text": "hi"}]}])
print(reply["output"]["message"]["content"][0]["text"])
"""
AWS_KEYS = {"AWS_ACCESS_KEY_ID": "AKIAIOSFODNN7EXAMPLE", "AWS_SECRET_ACCESS_KEY": "s3cr3t" * 7}
LIBRARIES = f"""
import asyncio, urllib.request, aiohttp, httpx, openai, requests

async def with_aiohttp():
    async with aiohttp.ClientSession(trust_env=True) as session, session.get("{URL}?4") as reply:
        return (await reply.json())["id"]

print(httpx.get("{URL}?1").json()["id"], requests.get("{URL}?2").json()["id"])
print(urllib.request.urlopen("{URL}?3").status, asyncio.run(with_aiohttp()))
client = openai.OpenAI(base_url="https://api.example.test/v1", api_key="test")
print(client.chat.completions.create(model="m", messages=[]).id)
"""


def python(program):
    return ["--", sys.executable, "-c", program]


def curl(*args):
    return ["--", "curl", "--silent", "--show-error", *args]


@pytest.fixture
def net(tmp_path):
    with network(tmp_path) as net:
        yield net


@pytest.fixture
def tape(tmp_path):
    (tmp_path / "tape.yaml").touch()
    return tmp_path / "tape.yaml"


def record_and_replay(net, tape, command, recording=(), replaying=()):
    """What the upstream saw while recording. Replay must print the same, and call no one."""
    done = run("record", tape, *command, env=net.env | dict(recording))
    assert done.returncode == 0, done.stderr
    seen, tunnels = [*net.secure.seen, *net.plain.seen], net.tunnels
    net.forget()
    again = run("replay", tape, "--fail-unused", *command, env=net.env | dict(replaying))
    assert (again.returncode, again.stdout) == (0, done.stdout), again.stderr
    assert "no traffic" not in again.stderr
    assert net.proxy.seen == net.secure.seen == net.plain.seen == []
    return done.stdout, seen, tunnels


@contextmanager
def tunnel(server, authority):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as raw:
        raw.sendall(f"CONNECT {authority} HTTP/1.1\r\n\r\n".encode())
        assert raw.recv(4096).startswith(b"HTTP/1.1 200")
        yield raw


def get(server, host, context):
    connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=context, timeout=30)
    connection.set_tunnel(host, 443)
    try:
        connection.request("GET", "/v1/things")
        return connection.getresponse().headers["x-cassette"]
    finally:
        connection.close()


def test_curl_records_through_the_users_outward_proxy(net, tape):
    login = {"HTTPS_PROXY": net.proxy.url.replace("//", "//someone:hunter2@")}
    printed, [seen], tunnels = record_and_replay(net, tape, curl("-d", "a=1", URL), login)
    assert ANSWER in printed
    assert (seen.body, seen.headers["host"]) == (b"a=1", "api.example.test")
    assert "proxy-authorization" not in seen.headers
    assert tunnels == ["api.example.test:443"]
    assert URL in tape.read_text()
    assert "hunter2" not in tape.read_text()


def test_python_http_libraries_and_a_base_url_in_the_code(net, tape):
    assert len(record_and_replay(net, tape, python(LIBRARIES))[1]) == 5


@pytest.mark.parametrize("tunnelled", [[], ["--proxytunnel"]])
def test_plain_http_on_any_port(net, tape, tunnelled):
    printed, *_ = record_and_replay(net, tape, curl(*tunnelled, "http://api.example.test:8080/x"))
    assert ANSWER in printed
    assert "http://api.example.test:8080/x" in tape.read_text()


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"])
def test_boto3s_signature_arrives_whole_and_replays_without_keys(net, tape, variable):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    endpoint = {variable: "https://bedrock.example.test"}
    printed, [seen], _ = record_and_replay(net, tape, python(BOTO3), endpoint | AWS_KEYS, endpoint)
    assert printed == f"{ANSWER}\n"
    _, signed, signature = (
        part.partition("=")[2] for part in seen.headers["authorization"].split(",")
    )
    headers = {name: seen.headers[name] for name in signed.split(";")}
    request = AWSRequest("POST", endpoint[variable] + seen.target, headers, seen.body)
    request.context["timestamp"] = seen.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*AWS_KEYS.values()), "bedrock", "us-east-1")
    to_sign = signer.string_to_sign(request, signer.canonical_request(request))
    assert signer.signature(to_sign, request) == signature
    assert signature not in tape.read_text()


def test_a_bedrock_endpoint_on_loopback_is_the_upstream(net, tape):
    endpoint = {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": net.plain.url}
    assert len(record_and_replay(net, tape, python(BOTO3), endpoint | AWS_KEYS, endpoint)[1]) == 1


def test_a_local_aws_endpoint_has_its_model_recorded_and_its_storage_left_live(net, tape):
    program = python(
        BOTO3 + 'boto3.client("s3", region_name="us-east-1").head_bucket(Bucket="mine")'
    )
    env = net.env | AWS_KEYS | {"AWS_ENDPOINT_URL": net.plain.url}
    for command, live in (("record", ["POST", "HEAD"]), ("replay", ["HEAD"]), ("record", ["HEAD"])):
        net.forget()
        done = run(command, tape, *program, env=env)
        assert (done.returncode, done.stdout) == (0, f"{ANSWER}\n"), done.stderr
        assert [seen.method for seen in net.plain.seen] == live
    assert "/mine" not in tape.read_text()


def test_a_local_aws_endpoint_in_a_file_that_is_not_loaded_moves_no_model_call(net, tape, tmp_path):
    (tmp_path / ".env").write_text(f"AWS_ENDPOINT_URL={net.plain.url}\n")
    program = python(
        'import boto3\nprint(boto3.client("bedrock-runtime", "us-east-1").meta.endpoint_url)'
    )
    done = run("record", tape, *program, env=net.env | AWS_KEYS, cwd=tmp_path)
    assert done.stdout == "https://bedrock-runtime.us-east-1.amazonaws.com\n", done.stderr


@pytest.mark.parametrize("nested", [False, True])
def test_a_local_aws_model_is_recorded_in_process(net, tape, tmp_path, nested):
    def using(record):
        block = f"with cassette.use({str(tape)!r}, record={record}):\n    exec({BOTO3!r})"
        return python(f"import cassette\n{block}")

    env = net.env | AWS_KEYS | {"AWS_ENDPOINT_URL": net.plain.url}
    outer = tmp_path / "outer.yaml"
    for command in (["record", outer], ["replay", outer, "--no-seal"]):
        program = using(command[0] == "record")
        if nested:
            done = run(*command, *program, env=env)
        else:
            done = subprocess.run(program[1:], env=os.environ | env, capture_output=True, text=True)
        assert done.stdout == f"{ANSWER}\n", done.stderr
        outer.write_text(tape.read_text())
    assert len(net.plain.seen) == 1


def test_a_local_aws_endpoint_that_is_named_as_an_upstream_is_recorded_whole(net, tape):
    env = net.env | AWS_KEYS | {"AWS_ENDPOINT_URL": net.plain.url}
    run("record", tape, "--upstream", f"bedrock={net.plain.url}", *python(BOTO3), env=env)
    assert run("replay", tape, *python(BOTO3), env=env).returncode == 0
    assert len(net.plain.seen) == 1


def test_a_sagemaker_endpoint_on_loopback_is_the_upstream(net, tape):
    program = python(
        'import boto3\nclient = boto3.client("sagemaker-runtime", region_name="us-east-1")\n'
        'print(client.invoke_endpoint(EndpointName="a", Body=b"{}")["Body"].read())'
    )
    endpoint = {"AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME": net.plain.url}
    assert len(record_and_replay(net, tape, program, endpoint | AWS_KEYS, endpoint)[1]) == 1


def test_unsealed_replay_opens_no_connection_whatever_the_users_proxy_settings(net, tape):
    users = {"NO_PROXY": "*", "no_proxy": "*", "ALL_PROXY": net.proxy.url, "all_proxy": "socks5://"}
    # The names are checked before they are used, so that a fault here looks none of them up.
    program = (
        "import os, httpx\n"
        "assert not {'*'} & {os.environ['NO_PROXY'], os.environ['no_proxy']}\n"
        f"print(httpx.get('{URL}').headers['x-cassette'])"
    )
    done = run("replay", tape, "--no-seal", *python(program), env=net.env | users)
    assert (done.returncode, done.stdout) == (1, "miss\n"), done.stderr
    assert net.proxy.seen == []


def test_the_host_counts_in_a_match(net, tape):
    run("record", tape, *curl(URL), env=net.env)
    done = run("replay", tape, *curl(URL.replace("api.", "other.")))
    assert done.returncode == 1
    assert "other.example.test" in done.stderr


def test_an_untrusted_upstream_certificate_is_refused(net, tape):
    proxies = {name: value for name, value in net.env.items() if "PROXY" in name}
    done = run("record", tape, *curl("--fail-with-body", URL), env=proxies)
    assert done.returncode != 0
    assert "certificate" in json.loads(done.stdout)["message"]
    assert (net.secure.seen, tape.read_text()) == ([], "")


def test_a_socks_proxy_is_not_passed_by(net, tape):
    socks = {"HTTPS_PROXY": net.proxy.url.replace("http", "socks5")}
    assert "socks5 proxy is not supported" in run("record", tape, *curl(URL), env=socks).stderr


def test_loopback_is_left_alone_and_its_own_ca_still_trusted(net, tape):
    done = run("record", tape, *curl(net.secure.url), env=net.env)
    assert ANSWER in done.stdout
    assert tape.read_text() == ""


def test_a_passed_host_keeps_its_own_certificate_and_the_outward_proxy(net, tape):
    login = {"HTTPS_PROXY": net.proxy.url.replace("//", "//a:b@")}
    pinned = curl("--cacert", net.env["SSL_CERT_FILE"], URL)
    done = run("record", tape, "--pass", "example.test", *pinned, env=net.env | login)
    assert ANSWER in done.stdout, done.stderr
    assert [seen.headers["proxy-authorization"] for seen in net.proxy.seen] == ["Basic YTpi"]
    assert tape.read_text() == ""


def test_a_standalone_recorder_tunnels_to_a_passed_host_and_a_replay_does_not(net, tape):
    authority = net.secure.url.removeprefix("https://")
    roots = ssl.create_default_context(cafile=net.env["SSL_CERT_FILE"])
    with (
        serving("record", tape, "--pass", "127.0.0.1") as server,
        tunnel(server, authority) as raw,
        roots.wrap_socket(raw, server_hostname="127.0.0.1") as secured,
    ):
        secured.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert secured.recv(100).startswith(b"HTTP/1.1 200")
    with serving("replay", tape, "--pass", "127.0.0.1") as server:
        assert server.send("CONNECT", authority).status == 502
    assert len(net.secure.seen) == 1


def test_the_runs_ca_leaves_no_key_and_nothing_behind(tape, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    script = (
        f'curl -s {URL} >/dev/null; find "$TMPDIR" -type f -exec cat {{}} + | tr -cd "[:print:]"'
    )
    on_disk = [
        run("replay", tape, "--", "sh", "-c", script, env={"TMPDIR": str(scratch)}).stdout
        for _ in range(2)
    ]
    assert "BEGIN CERTIFICATE" in on_disk[0]
    assert "PRIVATE KEY" not in on_disk[0]
    assert on_disk[0] != on_disk[1]
    assert list(scratch.iterdir()) == []


def test_a_kept_ca_is_private_lasts_and_satisfies_a_strict_client(net, tape, tmp_path):
    folder = tmp_path / "ca"
    with serving("record", tape, "--ca-dir", folder, env=net.env) as server:
        strict = ssl.create_default_context(cafile=folder / "cassette-ca.pem")
        strict.verify_flags |= ssl.VERIFY_X509_STRICT
        assert get(server, "api.example.test", strict) == "recorded"
    assert "cassette-ca.pem" in server.stderr
    assert [stat.S_IMODE(os.stat(file).st_mode) for file in folder.iterdir()] == [0o600] * 2
    with serving("replay", tape, "--ca-dir", folder) as server:
        assert get(server, "api.example.test", strict) == "hit"
        assert get(server, "127.0.0.1", strict) == "miss"


def test_a_ca_that_another_tool_has_made_is_used(tape, tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "cassette-ca.pem")
    ca.private_key_pem.write_to_path(tmp_path / "cassette-ca-key.pem")
    strict = ssl.create_default_context(cafile=tmp_path / "cassette-ca.pem")
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    with serving("replay", tape, "--ca-dir", tmp_path) as server:
        assert get(server, "api.example.test", strict) == "miss"


def test_the_main_port_tells_tls_from_plain_http(net, tape, tmp_path):
    def status(port, name, path):
        trust = ssl.create_default_context(cafile=tmp_path / "cassette-ca.pem")
        connection = http.client.HTTPConnection(name, timeout=30)
        raw = socket.create_connection(("127.0.0.1", port), timeout=30)
        with trust.wrap_socket(raw, server_hostname=name) as connection.sock:
            connection.request("GET", path)
            return connection.getresponse().status

    run("record", tape, *curl(URL), env=net.env)
    with serving("replay", tape, "--ca-dir", tmp_path) as server:
        assert server.send("GET", "/health").status == 200
        assert status(server.port, "localhost", "/health") == 200
        assert status(server.port, "127.0.0.1", "/health") == 200
        assert status(server.port, "api.example.test", "/v1/things") == 200
    assert server.status == 0


def test_neither_a_hello_nor_a_hooks_line_gets_past_the_token(net, tape, tmp_path):
    request = b"GET / HTTP/1.1\r\nHost: api.example.test\r\n\r\n"
    with serving("record", tape, "--ca-dir", tmp_path, "--token=t0ken", env=net.env) as server:
        trust = ssl.create_default_context(cafile=tmp_path / "cassette-ca.pem")
        address = ("127.0.0.1", server.port)
        raw = socket.create_connection(address, timeout=30)
        with trust.wrap_socket(raw, server_hostname="api.example.test") as secured:
            secured.sendall(request)
            assert secured.recv(12) == b"HTTP/1.1 403"
        with socket.create_connection(address, timeout=30) as hooked:
            hooked.sendall(b'\0{"host": "api.example.test", "port": 80}\n' + request)
            assert hooked.recv(12) == b"HTTP/1.1 400"
    assert net.proxy.seen == []


def test_an_origin_and_an_offer_to_upgrade_do_not_stop_a_call(net, tape):
    headers = ("Origin: https://app.test", "Upgrade: TLS/1.2", "Connection: Upgrade")
    command = curl("-d", "a=1", *(f"-H{header}" for header in headers), URL)
    printed, [seen], _ = record_and_replay(net, tape, command)
    assert ANSWER in printed
    assert (seen.headers["origin"], seen.body) == ("https://app.test", b"a=1")


def test_the_users_own_sitecustomize_still_runs(tape, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')\nVALUE = 1")
    program = python("import sitecustomize; print(sitecustomize.VALUE)")
    done = run("replay", tape, "--no-seal", *program, env={"PYTHONPATH": str(tmp_path)})
    assert "mine\n1\n" in done.stdout


def test_a_damaged_ca_is_named(tape, tmp_path):
    for name in ("cassette-ca.pem", "cassette-ca-key.pem"):
        (tmp_path / name).write_text("nonsense")
    done = run("replay", tape, "--ca-dir", tmp_path, "--", "true")
    assert done.returncode == 2
    assert "damaged" in done.stderr


def test_a_client_that_distrusts_the_ca_is_explained(net, tape):
    done = run("replay", tape, *curl("--cacert", net.env["SSL_CERT_FILE"], URL))
    assert "may not trust cassette's certificate" in done.stderr


def test_a_client_that_was_served_may_give_a_later_handshake_up(net, tape):
    program = """
import http.client, os, ssl
proxy = os.environ["CASSETTE_URL"].removeprefix("http://")
served, tunnel = http.client.HTTPSConnection(proxy), http.client.HTTPConnection(proxy)
for connection in (served, tunnel):
    connection.set_tunnel("api.example.test", 443)
served.request("GET", "/")
served.getresponse().read()
tunnel.connect()
hello = ssl.MemoryBIO()
tls = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, False, "api.example.test")
try:
    tls.do_handshake()
except ssl.SSLWantReadError:
    tunnel.sock.sendall(hello.read())
tunnel.sock.shutdown(1)
while tunnel.sock.recv(65536):
    pass
"""
    done = run("record", tape, *python(program), env=net.env)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_a_websocket_that_the_tape_lacks_is_a_miss(tape, tmp_path, scheme):
    with serving("replay", tape, "--ca-dir", tmp_path) as server:
        trust = ssl.create_default_context(cafile=tmp_path / "cassette-ca.pem")
        secure = {"ssl": trust} if scheme == "wss" else {}
        # Older versions of websockets take no proxy.
        tunnel = http.client.HTTPConnection(server.url.removeprefix("http://"))
        tunnel.set_tunnel("api.example.test", 8080)
        tunnel.connect()
        with (
            pytest.raises(InvalidStatus) as raised,
            connect(f"{scheme}://api.example.test:8080/live", sock=tunnel.sock, **secure),
        ):
            pass
    assert raised.value.response.status_code == 400
    assert b"no match for WEBSOCKET /live" in raised.value.response.body


def test_grpc_is_refused_with_tls_without_it_and_over_http1(tape):
    only_http2 = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    only_http2.set_alpn_protocols(["h2"])
    with serving("replay", tape) as server:
        with (
            tunnel(server, "api.example.test:443") as raw,
            pytest.raises(ssl.SSLError, match="pro"),
        ):
            only_http2.wrap_socket(raw, server_hostname="api.example.test")
        with tunnel(server, "api.example.test:50051") as raw:
            raw.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            assert raw.recv(4096) == b""
        web = server.post("http://api.example.test/S/M", b"", {"content-type": "application/grpc"})
        assert (web.status, b"gRPC" in web.body) == (501, True)
    for port in (443, 50051):
        assert f"HTTP/2 or gRPC to api.example.test:{port}" in server.stderr
