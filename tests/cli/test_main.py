import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from cassette.cli import COMMANDS
from support.command import CASSETTE, run

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.mark.parametrize("command", [None, *COMMANDS])
def test_help_shows_no_python_types_and_cuts_nothing_off(command):
    shown = run(*filter(None, [command]), "--help", env={"COLUMNS": "80"}).stdout
    body = shown.partition("\n")[2]
    assert body
    assert not [mark for mark in ("<str>", "list[", "{", "x>=", "...\n") if mark in body]


def test_stdio_without_a_run_names_a_server_that_it_cannot_start():
    done = run("stdio", "--", "no-such-server")
    assert done.returncode == 2 and "cannot run no-such-server" in done.stderr


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("show", "Missing argument"),
        ("show tape.yaml --format xml", "--format"),
        ("show tape.yaml --formt json", "--formt"),
        ("diagnose req.json tape.yaml --top 0", "--top"),
        ("diff a.json b.json --max-rules many", "--max-rules"),
        ("diff a.json b.json c", "extra argument"),
    ],
)
def test_a_bad_command_line_is_named(line, named):
    done = run(*line.split(), cwd=SAMPLES)
    assert done.returncode == 2
    assert done.stderr.startswith("error: ")
    assert named in done.stderr
    assert f"See `cassette {line.split()[0]} --help`" in done.stderr


def test_short_help_gives_way_to_the_host_option():
    assert run("lint", "-h").stdout == run("lint", "--help").stdout != ""
    assert "requires an argument" in run("replay", "-h").stderr


@pytest.mark.parametrize("command", ["record", "replay"])
def test_a_forgotten_separator_is_named(command, tmp_path):
    done = run(command, "tape.yaml", "sh", "agent.sh", cwd=tmp_path)
    assert (done.returncode, "a command goes after --" in done.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["show", "scrub", "replay", "diagnose req.json"])
def test_a_file_of_another_kind_gets_one_wording(command):
    done = run(*command.split(), "a.json", cwd=SAMPLES)
    assert done.returncode == 2
    assert done.stderr.startswith("error: a.json: this is no tape or fixture file: its keys are")


@pytest.mark.parametrize(
    "line", ["diagnose req.json tape.yaml", "diff a.json b.json", "lint fixtures", "show fixtures"]
)
def test_piped_output_is_plain_and_loads_no_heavy_module(line):
    command = [sys.executable, "-X", "importtime", "-m", "cassette", *line.split()]
    done = subprocess.run(command, cwd=SAMPLES, capture_output=True, encoding="utf-8")
    imported = {entry.rpartition("|")[2].strip() for entry in done.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"rich.console", "asyncio", "aiohttp", "genai_prices"}
    assert done.stdout
    assert " \n" not in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("typed", "offered"), [("cassette dia", "diagnose"), ("cassette record a b --pru", "--prune")]
)
def test_completion(typed, offered):
    asking = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert run(env={"_CASSETTE_COMPLETE": "complete_bash", **asking}).stdout.split() == [offered]


def test_a_large_file_is_announced_on_a_terminal_only(tmp_path):
    tape = tmp_path / "large.yaml"
    tape.write_bytes((SAMPLES / "tape.yaml").read_bytes() + (b"#" * 1023 + b"\n") * 21 * 1024)
    screen, line = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(line, "wb") as terminal:
        command = [*CASSETTE, "diagnose", SAMPLES / "req.json", tape.name]
        subprocess.run(
            command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=terminal, env={"TERM": "xterm"}
        )
        os.write(line, b"end")
        assert b"Reading large.yaml" in shown.read(4096)
    assert run("diagnose", SAMPLES / "req.json", tape).stderr == ""


@pytest.mark.parametrize("line", ["show .", "scrub --check .", "replay .", "diff . ."])
def test_the_error_of_every_broken_file_is_masked(tmp_path, line):
    key = "sk-proj-" + "Ab3dEf6hIj9k" * 4
    request = f"{{method: GET, url: /a, headers: {{authorization: {{Bearer {key}}}}}}}"
    for name in ("a.yaml", "b.yaml"):
        call = f"- request: {request}\n  response: {{status: 200}}\n"
        (tmp_path / name).write_text(f"cassette: 1\ncalls:\n{call}")
    done = run(*line.split(), cwd=tmp_path)
    assert (done.returncode, done.stderr.count("Bearer REDACTED")) == (2, 2)
    assert key not in done.stdout + done.stderr
