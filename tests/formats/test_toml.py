"""cassetter's TOML cassettes are not read, and no command passes over one in silence."""

import shutil
from pathlib import Path

import pytest

from support.command import run, serving

TAPE = Path(__file__).parents[2] / "samples" / "tape.yaml"
CASSETTE = 'version = 1\n\n[[interactions]]\n[interactions.request]\nmethod = "GET"\n'
NAMED = "cassette does not read this kind of file: it is a cassette in TOML"


@pytest.fixture
def folder(tmp_path):
    shutil.copy(TAPE, tmp_path)
    (tmp_path / "pyproject.toml").write_text("# [[interactions]]\n[[tool.other.interactions]]\n")
    (tmp_path / "cassette.toml").write_text("port = 0\n")
    return tmp_path


def test_settings_are_no_cassettes(folder):
    done = run("scrub", "--check", folder)
    assert (done.returncode, ".toml" in done.stdout + done.stderr) == (0, False)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.toml", CASSETTE.encode()),
        ("a.TOML", CASSETTE.replace("\n", "\r\n").encode("utf-16")),
        ("a.toml.bak", "[[ws_interactions]]\n".encode("utf-8-sig")),
    ],
    ids=["plain", "from-windows", "backup-of-sockets"],
)
def test_scrub_fails_on_one(folder, name, data):
    (folder / name).write_bytes(data)
    for arguments in (["--check", folder], [folder], [folder / name]):
        done = run("scrub", *arguments)
        assert (done.returncode, f"{name}: {NAMED}" in done.stderr) == (2, True)
    assert (folder / name).read_bytes() == data


@pytest.mark.parametrize("command", ["show .", "lint .", "diff . ."])
def test_other_commands_name_it_and_fail(folder, command):
    (folder / "a.toml").write_text(CASSETTE)
    done = run(*command.split(), cwd=folder)
    assert done.returncode != 0
    assert NAMED in " ".join((done.stdout + done.stderr).split())


def test_replay_warns_and_serves_the_rest(folder):
    (folder / "a.toml").write_text(CASSETTE)
    with serving("replay", folder) as server:
        assert f"a.toml: passed over, as {NAMED}" in server.stderr
