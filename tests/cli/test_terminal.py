"""What a terminal of 80 columns shows."""

import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

from cassette.render.output import wrapped


def in_terminal(*args, cwd=None):
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (50, 80))
    env = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    command = [sys.executable, "-m", "cassette", *args]
    shown = b""
    with subprocess.Popen(
        command, stdin=device, stdout=device, stderr=device, cwd=cwd, env=env | {"TERM": "dumb"}
    ):
        os.close(device)
        with suppress(OSError):  # which is how a terminal tells that its program has ended
            while data := os.read(screen, 65536):
                shown += data
    os.close(screen)
    return shown.decode().splitlines()


def test_a_long_message_is_broken_between_words(tmp_path):
    name = "a tape with a long name " * 4 + ".yaml"
    lines = in_terminal("show", name, cwd=tmp_path)
    assert len(lines) > 1 and max(map(len, lines)) <= 80
    assert name in " ".join(lines)


def test_a_rules_manual_fits_the_terminal():
    lines = in_terminal("lint", "--explain", "tool-loop")
    assert max(map(len, lines)) <= 80
    assert "tool-loop" in "".join(lines) and "###" not in "".join(lines)


def test_what_is_to_be_pasted_stays_on_one_line():
    flags = "--mask '(a friendly travel |a travel )' --ignore body.seed"
    lines = wrapped(f"  Record it with `cassette record`, or add: {flags}", 30).split("\n")
    assert lines == ["  Record it with", "  `cassette record`, or add:", f"  {flags}"]
