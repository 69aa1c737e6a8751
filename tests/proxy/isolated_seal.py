"""Sealed runs, against a stand-in for the outside. test_seal.py runs this in a namespace."""

import os
import shutil
import sys
import time

import pytest

from support.command import CASSETTE, run
from support.isolation import NAME_SERVER, OUTSIDE
from support.network import ANSWER, provider
from support.outside import GREETING, outside
from support.upstream import upstream
from support.user import NOBODY, plain_user

URL = "https://api.example.test/v1/things"
CURL = f"{shutil.which('curl')} --silent --noproxy '*'"
OTHER_PROTOCOLS = """
import socket
with socket.create_connection(("mail.example.test", 2525)) as mail:
    print(mail.recv(99))
with socket.create_connection(("db", 7000)) as db:
    db.sendall(b"select")
    db.shutdown(socket.SHUT_WR)
    print(db.recv(99))
with socket.socket(type=socket.SOCK_DGRAM) as stats:
    stats.settimeout(0.5)
    stats.sendmsg([b"count"], [], 0, ("stats.example.test", 8125))
    print(stats.recv(99))
"""
OTHER_HOSTS = ("mail.example.test", "db", "stats.example.test")
UNDER_A_FAST_TIMER = """
import asyncio, signal, socket
HOST = ("api.example.test", 80)
REQUEST = b"GET / HTTP/1.1\\r\\nHost: api.example.test\\r\\n\\r\\n"

def blocking():
    return socket.create_connection(HOST)

def with_a_timeout():
    return socket.create_connection(HOST, 30)

def by_name():
    client = socket.socket()
    client.connect(HOST)
    return client

def with_a_status():
    client = socket.socket()
    assert client.connect_ex(HOST) == 0
    return client

def in_a_loop():
    client = socket.socket()
    client.setblocking(False)
    loop.run_until_complete(loop.sock_connect(client, socket.getaddrinfo(*HOST)[0][4]))
    client.setblocking(True)
    return client

loop = asyncio.new_event_loop()
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
answered = 0
for connect in [blocking, with_a_timeout, by_name, with_a_status, in_a_loop] * 200:
    with connect() as client:
        client.sendall(REQUEST)
        answered += client.recv(999).startswith(b"HTTP/1.1 200")
signal.setitimer(signal.ITIMER_REAL, 0)
print(answered)
"""


@pytest.fixture(scope="module")
def whole_world(tmp_path_factory):
    with outside(tmp_path_factory.mktemp("outside"), provider) as world:
        yield world


@pytest.fixture
def world(whole_world):
    whole_world.forget()
    return whole_world


@pytest.fixture
def tape(tmp_path):
    (tmp_path / "tape.yaml").touch()
    return tmp_path / "tape.yaml"


@pytest.fixture
def user():
    with plain_user() as user:
        yield user


def sh(script):
    return ["--", "sh", "-c", script]


def python(program):
    return ["--", sys.executable, "-c", program]


def test_clients_that_ignore_proxies_are_recorded_by_name_and_replayed_offline(world, tape):
    urls = [URL, "https://api.example.test:8443/b", "http://listed.example.test/c"]
    by_address = f"--resolve sni.example.test:443:{OUTSIDE} https://sni.example.test/d"
    command = sh(f"{CURL} {' '.join(urls)} {by_address} && env -i {CURL} http://bare.test/e")
    recorded = run("record", tape, "--seal", *command, env=world.env)
    assert "5 recorded" in recorded.stderr, recorded.stderr
    for url in (*urls, "https://sni.example.test/d", "http://bare.test/e"):
        assert url in tape.read_text()
    world.forget()
    replayed = run("replay", tape, *command)
    assert (replayed.returncode, replayed.stdout) == (0, recorded.stdout), replayed.stderr
    assert "sealed" not in replayed.stderr
    assert world.contacts == []


def test_without_the_seal_such_a_client_gets_out_and_the_summary_says_so(world, tape):
    done = run("replay", tape, "--no-seal", *sh(f"{CURL} {URL}"), env=world.env)
    assert {53, 443} == set(world.contacts)
    assert "the run was not sealed" in done.stderr


def test_a_child_with_no_environment_fails_the_run_by_name_and_reaches_nothing(world, tape):
    done = run("replay", tape, *sh(f"env -i {CURL} {URL}; true"))
    assert done.returncode == 1
    assert "TLS between `curl` and api.example.test failed" in done.stderr
    assert "--pass api.example.test" in done.stderr
    assert world.contacts == []


def test_a_client_that_hangs_up_after_the_handshake_fails_the_run_unless_it_also_calls(world, tape):
    program = """
import socket, ssl, urllib.request
plain = socket.create_connection(("spare.example.test", 443))
ssl.create_default_context().wrap_socket(plain, server_hostname="spare.example.test").unwrap()
"""
    done = run("replay", tape, *python(program))
    assert done.returncode == 1
    assert "--pass spare.example.test" in done.stderr
    calling = f"{program}urllib.request.urlopen('{URL}')"
    done = run("record", tape, *python(calling), env=world.env)
    assert done.returncode == 0, done.stderr


def test_other_protocols_pass_through_a_recording_and_need_a_flag_in_replay(world, tape):
    printed = f"{GREETING}\nb'SELECT'\nb'COUNT'\n"
    recorded = run("record", tape, *python(OTHER_PROTOCOLS))
    assert (recorded.returncode, recorded.stdout) == (0, printed), recorded.stderr
    for host in OTHER_HOSTS:
        assert f"replay will need --pass {host}\n" in recorded.stderr
    world.forget()
    refused = run("replay", tape, *python(OTHER_PROTOCOLS.replace("2525", "25")))
    for host in OTHER_HOSTS:
        assert f"let it through with --pass {host}\n" in refused.stderr
    assert f"`{os.path.basename(sys.executable)}` spoke" in refused.stderr
    assert world.contacts == []
    passed = run("replay", tape, *(f"--pass={h}" for h in OTHER_HOSTS), *python(OTHER_PROTOCOLS))
    assert (passed.returncode, passed.stdout) == (0, printed), passed.stderr


def test_a_passed_host_shows_its_own_certificate_and_opens_no_way_for_others(world, tape):
    pinned = f"{CURL} --cacert {world.env['SSL_CERT_FILE']} {URL}"
    done = run("replay", tape, "--pass=api.example.test", *sh(f"{pinned}; {CURL} http://b.test"))
    assert ANSWER in done.stdout
    assert "1 miss" in done.stderr
    assert len(world.seen) == 1


def test_a_resolver_of_the_programs_own_hears_from_the_server_that_it_asked(world, tape):
    program = f"""
import socket
query = b"id\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\1a\\4test\\0\\0\\1\\0\\1"
with socket.socket(type=socket.SOCK_DGRAM) as asking:
    for junk in (b"", b"x" * 13, query[:-3], query):
        asking.sendto(junk, ("{NAME_SERVER}", 53))
    answer, server = asking.recvfrom(512)
print(server, socket.inet_ntoa(answer[-4:]) == socket.gethostbyname("a.test"))
"""
    done = run("replay", tape, *python(program))
    assert done.stdout == f"('{NAME_SERVER}', 53) True\n", done.stderr
    assert world.contacts == []


@pytest.mark.parametrize("seal", ["--seal", "--no-seal"])
def test_a_local_model_is_replayed_and_other_local_services_are_left_alone(tape, seal):
    def fetching(*urls):
        return python(f"import httpx\nfor url in {urls}: print(httpx.get(url).text)")

    with upstream() as model, upstream() as service:
        command = fetching(f"http://localhost:{model.server_port}/v1/models", service.url)
        assert (
            "1 recorded" in run("record", tape, seal, f"--upstream=m={model.url}", *command).stderr
        )
        assert "1 hit" in run("replay", tape, seal, *command).stderr
        assert (len(model.seen), len(service.seen)) == (1, 2)
        assert "1 recorded" in run("record", tape, seal, "--mode=all", *command).stderr


def test_background_traffic_is_passed_on_and_not_stored_and_is_no_miss(world, tape):
    urls = f"https://registry.npmjs.org/npm https://stats.test/a http://stats.test:81/down {URL}"
    command = sh(f"{CURL} -w ' %{{http_code}}\\n' {urls}")

    def statuses(done):
        assert done.returncode == 0, done.stderr
        return [line[-3:] for line in done.stdout.splitlines()]

    recorded = run("record", tape, "--skip=stats.test", *command, env=world.env)
    assert statuses(recorded) == ["200", "200", "502", "200"]
    assert "1 recorded" in recorded.stderr
    world.forget()
    assert statuses(run("replay", tape, "--skip=stats.test", *command)) == [*["403"] * 3, "200"]
    assert run("replay", tape, *sh(f"env -i {CURL} {urls.split()[0]}; true")).returncode == 0
    assert "--skip stats.test" in run("replay", tape, *command).stderr
    assert world.contacts == []


def test_a_daemon_keeps_its_network_and_its_roots_and_holds_pruning_back(world, tape, tmp_path):
    run("record", tape, *sh(f"{CURL} {URL}/a {URL}/b"), env=world.env)
    os.mkfifo(go := tmp_path / "go")
    out = tmp_path / "out"
    daemon = f"(cat {go}; curl -sS {URL} >{out}.part 2>&1; mv {out}.part {out}) >/dev/null 2>&1 &"
    (scratch := tmp_path / "scratch").mkdir()
    env = world.env | {"TMPDIR": str(scratch)}
    done = run("record", tape, "--prune", *sh(f"{CURL} {URL}/a; {daemon}"), env=env)
    go.write_text("")
    assert "still running" in done.stderr
    assert f"{URL}/b" in tape.read_text()
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline and (not out.exists() or list(scratch.iterdir())):
        time.sleep(0.02)
    assert ANSWER in out.read_text()
    assert list(scratch.iterdir()) == []


def test_a_seal_inside_a_seal_falls_back_unless_it_was_asked_for(tape):
    def nested(*flags):
        return run("replay", tape, "-q", "--", *CASSETTE, "replay", tape, *flags, "--", "true")

    assert "not sealed (another program already supervises" in nested().stderr
    assert nested("--seal").returncode == 2


def test_signals_spoil_no_connection_and_no_look_up_of_a_python(world, tape):
    run("record", tape, *sh(f"{CURL} http://api.example.test/"))
    done = run("replay", tape, *python(UNDER_A_FAST_TIMER))
    assert (done.returncode, done.stdout) == (0, "1000\n"), done.stderr


def test_a_signal_still_ends_a_connect_that_waits(tape):
    program = """
import signal, socket
full = socket.create_server(("127.0.0.1", 0), backlog=0)
first = socket.create_connection(full.getsockname())
signal.signal(signal.SIGALRM, lambda *_: exit(5))
signal.setitimer(signal.ITIMER_REAL, 0.1)
socket.create_connection(full.getsockname())
"""
    assert run("replay", tape, *python(program), timeout=30).returncode == 5


def test_it_holds_a_thousand_connections_for_a_user_who_is_not_root(world, user):
    program = """
import os, resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (1100, 1100))
held = [socket.create_connection(("api.example.test", 80)) for _ in range(1000)]
for each in held:
    each.sendall(b"GET / HTTP/1.1\\r\\nHost: api.example.test\\r\\n\\r\\n")
print(os.getuid(), sum(each.recv(99).startswith(b"HTTP/1.1 200") for each in held))
"""
    recorded = user.run("record", "t.yaml", "--seal", *sh(f"{CURL} http://api.example.test/"))
    assert "1 recorded" in recorded.stderr
    world.forget()
    done = user.run("replay", "t.yaml", "--seal", *python(program))
    assert (done.returncode, done.stdout) == (0, f"{user.id} 1000\n"), done.stderr
    assert world.contacts == []


def test_a_setuid_program_works_for_root_and_anyone_else_is_told_why_not(user, tape):
    if user.id != NOBODY:
        pytest.skip("only root can make a setuid program of another user's")
    program = shutil.copy(shutil.which("id"), user.home / "who")
    os.chown(program, 1, 1)
    os.chmod(program, 0o4755)
    assert run("replay", tape, "--seal", "--", program, "-u").stdout == "1\n"
    (user.home / "t.yaml").touch()
    # As the command itself, and as a child that looks a user up.
    for command in (["--", program, "-u"], sh(f"{program} -un; true")):
        done = user.run("replay", "t.yaml", "--seal", *command)
        assert done.stderr.count("`who` is setuid") == 1
        assert "--no-seal" in done.stderr
    done = user.run("replay", "t.yaml", "--no-seal", "--", program, "-u")
    assert (done.stdout, "setuid" in done.stderr) == ("1\n", False)
