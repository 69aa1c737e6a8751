"""Runs the command as a user who is not root, inside the namespaces of support/isolation.py."""

import os
import stat
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from support.command import CASSETTE
from support.isolation import is_inside

NOBODY = 65534


@dataclass
class User:
    id: int
    home: Path

    def run(self, *args):
        return subprocess.run(
            ["unshare", "--mount", sys.executable, "-m", __name__, str(self.id), *CASSETTE, *args],
            cwd=self.home,
            env=os.environ | {"HOME": str(self.home), "PYTHONPATH": str(Path(__file__).parents[1])},
            capture_output=True,
            text=True,
            timeout=120,
        )


@contextmanager
def plain_user():
    """Nobody, if the tests are root. Anyone else has only their own id, which shows here as 0."""
    assert is_inside()
    ids = int(Path("/proc/self/uid_map").read_text().split()[2])
    user_id = NOBODY if ids > NOBODY else 0
    with TemporaryDirectory() as home:
        os.chown(home, user_id, user_id)
        yield User(user_id, Path(home))


def _open_the_way_to(folders):
    """Python may lie in a private folder. An open one takes its place, with only these in it."""
    descriptors = {folder: os.open(folder, os.O_PATH) for folder in folders}
    for folder, descriptor in descriptors.items():
        for parent in reversed(folder.parents):
            if parent.exists() and not parent.stat().st_mode & stat.S_IXOTH:
                subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "-", parent], check=True)
        if not folder.exists():
            folder.mkdir(parents=True)
            source = f"/proc/{os.getpid()}/fd/{descriptor}"
            subprocess.run(["mount", "--no-canonicalize", "--bind", source, folder], check=True)


def _become(user_id, command):
    options = ["--bounding-set=-all", "--inh-caps=-all"]
    if user_id:
        os.umask(0o022)
        needed = (sys.base_prefix, sys.prefix, Path(__file__).parents[2], os.getcwd())
        _open_the_way_to(sorted({Path(folder).resolve() for folder in needed}))
        options += [f"--reuid={user_id}", f"--regid={user_id}", "--clear-groups"]
    os.execvp("setpriv", ["setpriv", *options, *command])


if __name__ == "__main__":
    _become(int(sys.argv[1]), sys.argv[2:])
