"""`cassette record|replay TAPE -- COMMAND`, with programs that know nothing of cassette."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from support.command import CASSETTE, run, run_json
from support.network import ANSWER, network

KEY = "sk-live-0123456789abcdefghijklmnop"
SDKS = """
import anthropic, cohere, ollama, openai
from google import genai

hi = [{"role": "user", "content": "hi"}]
print(openai.OpenAI().chat.completions.create(model="m", messages=hi).choices[0].message.content)
print(anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=hi).content[0].text)
with genai.Client() as gemini:
    print(gemini.models.generate_content(model="m", contents="hi").text)
print(cohere.ClientV2().chat(model="m", messages=hi).message.content[0].text)
print(ollama.chat(model="m", messages=hi).message.content)
"""
NODE = """
const OpenAI = require("openai");
new OpenAI().chat.completions.create({model: "m", messages: [{role: "user", content: "hi"}]})
  .then((completion) => console.log(completion.choices[0].message.content));
"""
# Posts each argument to the OpenAI base URL, and swallows errors.
ASK = """
import os, sys, urllib.request
for words in sys.argv[1:]:
    if words == "exit":
        sys.exit(7)
    url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions"
    body = b'{"model": "m", "input": "%b"}' % words.encode()
    try:
        headers = {"content-type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(url, body, headers))
    except OSError:
        pass
"""
SHOW_ENVIRONMENT = "import json, os; print(json.dumps(dict(os.environ)))"


def python(program, *args):
    return ["--", sys.executable, "-c", program, *args]


@pytest.fixture
def net(tmp_path):
    with network(tmp_path) as net:
        yield net


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.yaml"


@pytest.fixture
def empty(tape):
    tape.touch()
    return tape


def own_url(net):
    return net.env | {"OPENAI_BASE_URL": f"{net.plain.url}/v1"}


def environment(*args, **options):
    return json.loads(run(*args, *python(SHOW_ENVIRONMENT), **options).stdout)


def test_the_python_sdks_record_at_their_own_base_urls_and_replay_with_no_keys(net, tape):
    keys = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "CO_API_KEY")
    own = {
        "OPENAI_BASE_URL": "https://api.example.test/gateway/openai",
        "ANTHROPIC_BASE_URL": f"{net.plain.url}/claude/",
        "GOOGLE_GEMINI_BASE_URL": net.plain.url,
        "CO_API_URL": net.plain.url,
        "OLLAMA_HOST": net.plain.url.removeprefix("http://"),
    }
    done = run("record", tape, *python(SDKS), env=net.env | own | dict.fromkeys(keys, KEY))
    assert (done.returncode, done.stdout) == (0, f"{ANSWER}\n" * 5), done.stderr
    assert "5 recorded" in done.stderr
    [to_openai] = net.secure.seen
    assert to_openai.target == "/gateway/openai/chat/completions"
    assert to_openai.headers["authorization"] == f"Bearer {KEY}"
    assert to_openai.headers["host"] == "api.example.test"
    assert net.plain.seen[0].target == "/claude/v1/messages"
    assert KEY not in tape.read_text()

    net.forget()
    again = run("replay", tape, *python(SDKS), env=net.env)
    assert (again.returncode, again.stdout) == (0, done.stdout), again.stderr
    assert "5 hits" in again.stderr
    assert net.proxy.seen == net.plain.seen == []


@pytest.mark.skipif(
    not os.environ.get("NODE_PACKAGES"),
    reason="NODE_PACKAGES names no folder in which `npm install openai` was run",
)
def test_the_node_sdk_records_and_replays(net, tape):
    node = net.env | {"NODE_PATH": os.path.join(os.environ["NODE_PACKAGES"], "node_modules")}
    own = {"OPENAI_BASE_URL": f"{net.plain.url}/v1", "OPENAI_API_KEY": KEY}
    for command, env in (("record", node | own), ("replay", node)):
        done = run(command, tape, "--", "node", "-e", NODE, env=env)
        assert (done.returncode, done.stdout) == (0, f"{ANSWER}\n"), done.stderr
    assert len(net.plain.seen) == 1


def test_the_command_has_its_own_streams_arguments_and_status(empty):
    script = 'cat; echo "$@"; echo grumble >&2; exit 42'
    done = run("replay", empty, "--", "sh", "-c", script, "sh", "--help", "--", "-q", stdin="in\n")
    assert (done.returncode, done.stdout) == (42, "in\n--help -- -q\n")
    assert done.stderr.startswith("grumble\n")


def test_the_command_inherits_the_shells_other_descriptors(empty):
    script = '"$@" -- cat <(echo through)'
    command = ["bash", "-c", script, "bash", *CASSETTE, "replay", empty]
    assert subprocess.run(command, capture_output=True).stdout == b"through\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("seal", [[], ["--no-seal"]])
@pytest.mark.parametrize("setting", ["trap '' INT QUIT HUP TERM; umask 027", "exec <&-"])
def test_the_command_starts_in_the_state_that_it_would_have_without_us(empty, seal, setting):
    report = (
        "ulimit -Sn; umask; ls /proc/$$/fd; echo ${LC_CTYPE-unset}; "
        # The C library keeps the signals above 31 for itself.
        "exec sed -nE 's/^(SigIgn|SigBlk):.*(.{7})$/\\1 \\2/p' /proc/self/status"
    )

    def state(*wrapper):
        script = f'ulimit -Sn 200; unset LANG LC_ALL LC_CTYPE; {setting}; exec "$@" 7</dev/null'
        command = ["sh", "-c", script, "sh", *wrapper, "sh", "-c", report]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    alone = state()
    assert "SigIgn" in alone
    assert state(*CASSETTE, "replay", empty, *seal, "--") == alone


def test_the_commands_status_is_kept_where_sigchld_was_ignored(empty):
    ignoring = (
        "import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    command = [sys.executable, "-c", ignoring, *CASSETTE, "replay", empty, *python("exit(7)")]
    assert subprocess.run(command).returncode == 7


@pytest.mark.parametrize(
    ("content", "status", "said"),
    [
        (b'echo "$@" >&2; exit 3\n', 3, "a b\n"),
        (b"\x7fELF\0\0\0\n", 2, "error: cannot run job: exec format error"),
        (b"#!/bin/sh\r\ntrue\r\n", 2, "error: cannot run job: its interpreter is missing"),
    ],
)
def test_a_script_runs_as_from_a_shell_or_the_cause_is_named(empty, content, status, said):
    (script := empty.with_name("job")).write_bytes(content)
    script.chmod(0o755)
    path = {"PATH": f"{script.parent}:{os.environ['PATH']}"}
    done = run("replay", empty, "--", "job", "a b", env=path)
    assert done.returncode == status
    assert done.stderr.startswith(said)


def test_a_command_killed_by_a_signal_has_a_shells_status(empty):
    assert run("replay", empty, "--", "sh", "-c", "kill -9 $$").returncode == 128 + 9


def test_a_command_that_cannot_start_changes_nothing(tape):
    done = run("record", tape, "--", "no-such-program")
    assert done.returncode == 2
    assert done.stderr == "error: cannot run no-such-program: no such file or directory\n"
    assert list(tape.parent.iterdir()) == []


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"])
def test_a_signal_reaches_the_command_which_may_still_make_calls(net, tape, name):
    program = (
        f"import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.{name}])\n"
        f"print('ready', flush=True); signal.sigwait([signal.{name}])\n{ASK}"
    )
    with subprocess.Popen(
        [*CASSETTE, "record", tape, *python(program, "farewell", "exit")],
        stdout=subprocess.PIPE,
        env=os.environ | own_url(net),
        start_new_session=True,
    ) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, name))
        assert process.wait(30) == 7
    assert "farewell" in tape.read_text()


def status_after_ctrl_c(command):
    """Run a command at a terminal, and press Ctrl-C once it has printed True."""
    ours, theirs = pty.openpty()
    at_terminal = (
        "import os, signal, sys; os.login_tty(0); signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
        "os.execvp(sys.argv[1], sys.argv[1:])"
    )
    try:
        with subprocess.Popen(
            [sys.executable, "-c", at_terminal, *command], stdin=theirs
        ) as process:
            assert os.read(ours, 100).startswith(b"True")
            os.write(ours, b"\x03")
            return process.wait(30)
    finally:
        os.close(ours)
        os.close(theirs)


def test_ctrl_c_that_kills_the_command_stops_the_shell_script_around_it(empty):
    wrapped = [*CASSETTE, "replay", empty, "--", "sh", "-c", "echo True; exec sleep 20"]
    assert status_after_ctrl_c(["bash", "-c", '"$@"; exit 0', "bash", *wrapped]) == -signal.SIGINT


def test_ctrl_c_at_a_terminal_reaches_the_command_once(empty):
    program = (
        "import signal, sys, time; got = []\n"
        "signal.signal(signal.SIGINT, lambda *_: got.append(1)); print(sys.stdin.isatty())\n"
        "while not got: time.sleep(0.01)\n"
        "time.sleep(0.3); sys.exit(10 + len(got))"
    )
    assert status_after_ctrl_c([*CASSETTE, "replay", empty, *python(program)]) == 11


def test_a_swallowed_miss_fails_the_run_and_the_commands_own_failure_wins(net, tape):
    run("record", tape, *python(ASK, "one cat"), env=own_url(net))
    done = run("replay", tape, *python(ASK, "one dog"))
    assert done.returncode == 1
    assert "body.input" in done.stderr
    assert "1 miss" in done.stderr
    assert run("replay", tape, *python(ASK, "one dog", "exit")).returncode == 7


def test_prune_waits_for_a_successful_run(net, tape):
    def recorded(*words):
        done = run("record", tape, "--prune", *python(ASK, *words), env=own_url(net))
        return done.returncode, len(run_json("show", tape)[1])

    assert recorded("a", "b", "c") == (0, 3)
    assert recorded("a", "exit") == (7, 3)
    assert recorded() == (1, 3)
    assert recorded("a", "c") == (0, 2)
    assert len(net.plain.seen) == 3


@pytest.mark.parametrize("suffix", ["", "/v1"])
def test_a_named_upstream_wins_and_may_end_in_the_sdks_own_prefix(net, tape, suffix):
    env = net.env | {"OPENAI_BASE_URL": "https://api.example.test/v1"}
    run("record", tape, f"--upstream=openai={net.plain.url}{suffix}", *python(ASK, "a"), env=env)
    assert [seen.target for seen in net.plain.seen] == ["/v1/chat/completions"]
    assert net.proxy.seen == []


def test_an_unnamed_upstream_is_said_not_to_lead_the_sdks(net, tape):
    done = run("record", tape, "--upstream", net.plain.url, "--", "true", env=net.env)
    assert "--upstream openai=URL" in done.stderr


def test_a_base_url_under_another_librarys_name_is_the_upstream(net, tape):
    env = net.env | {"OPENAI_API_BASE": f"{net.plain.url}/local"}
    program = ASK.replace("OPENAI_BASE_URL", "OPENAI_API_BASE")
    program += "\nassert 'OPENAI_BASE_URL' not in os.environ"
    assert run("record", tape, *python(program, "a"), env=env).returncode == 0
    assert [seen.target for seen in net.plain.seen] == ["/local/chat/completions"]
    assert run("replay", tape, *python(ASK, "a")).returncode == 0


def test_no_base_url_is_set_or_changed(net, tape):
    own = {"ANTHROPIC_BASE_URL": net.plain.url, "GROQ_BASE_URL": f"example.test?key={KEY}"}
    seen = environment("record", tape, f"--upstream=openai={net.plain.url}", env=own)
    assert {name: seen[name] for name in seen if "BASE_URL" in name or "_HOST" in name} == own


def test_a_dotenv_file_names_a_local_model_and_keeps_its_key(net, tape, tmp_path):
    (tmp_path / ".env").write_text(f"export OPENAI_BASE_URL={net.plain.url}/v1\nGROQ_API_KEY=k\n")
    program = f"import dotenv; dotenv.load_dotenv('.env')\n{ASK}"
    assert "1 recorded" in run("record", tape, *python(program, "a"), cwd=tmp_path).stderr
    assert "GROQ_API_KEY" not in environment("replay", tape, cwd=tmp_path)


def test_a_redirect_reaches_the_program_as_it_was_sent(net, tape):
    elsewhere = f"{net.plain.url}/v1/elsewhere"
    net.plain.script = lambda call: call.reply(b"", 307, [("location", elsewhere)])
    program = f"import httpx; print(httpx.get('{net.plain.url}/v1/a').headers['location'])"
    for command in ("record", "replay"):
        assert run(command, tape, *python(program), env=own_url(net)).stdout == f"{elsewhere}\n"
    assert len(net.plain.seen) == 1


def test_a_dummy_key_displaces_no_aws_login(empty, tmp_path):
    (credentials := tmp_path / "credentials").write_text("[default]\naws_access_key_id = a\n")
    for own in ({"AWS_PROFILE": "work"}, {"AWS_SHARED_CREDENTIALS_FILE": str(credentials)}):
        assert "AWS_ACCESS_KEY_ID" not in environment("replay", empty, env=own)
    assert "AWS_ACCESS_KEY_ID" not in environment("replay", empty, "--pass", "s3.amazonaws.com")


def test_dummy_keys_are_only_for_replay_and_only_where_none_is_set(empty):
    own = {"OPENAI_API_KEY": KEY, "ANTHROPIC_AUTH_TOKEN": KEY}
    replaying = environment("replay", empty, env=own)
    assert replaying["OPENAI_API_KEY"] == KEY
    assert "ANTHROPIC_API_KEY" not in replaying
    assert replaying["GROQ_API_KEY"] and replaying["AWS_SECRET_ACCESS_KEY"]
    assert "GROQ_API_KEY" not in environment("record", empty, env=own)


@pytest.mark.parametrize("command", ["record", "replay"])
def test_a_program_that_bypasses_the_proxy_gets_a_warning(net, empty, command):
    done = run(command, empty, "--", "curl", "-s", net.plain.url)
    assert (done.returncode, len(net.plain.seen)) == (0, 1)
    assert "warning: no traffic was seen" in done.stderr
