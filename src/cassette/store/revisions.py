"""Files as they were at a revision, asked of git. Nothing in the repository is changed."""

import os
import subprocess

from cassette.errors import CassetteError
from cassette.store.files import reporting


class Revision:
    """One commit of the repository that holds `path`. Names are relative to `folder`.

    `folder` is `path` itself if that is a folder, and otherwise the nearest one above it.
    """

    def __init__(self, revision: str, path: str) -> None:
        self._path = path
        target = os.path.realpath(path)
        self.folder = target
        while not os.path.isdir(self.folder):
            self.folder = os.path.dirname(self.folder)
        self._within = os.path.relpath(target, self.folder)
        self._git("rev-parse", "--show-toplevel")
        try:
            commit = self._git("rev-parse", "--verify", "--end-of-options", revision + "^{commit}")
        except CassetteError:
            cause = f"git knows no revision {revision}; in a shallow clone, fetch it first"
            raise CassetteError(cause, path) from None
        self._commit = commit.decode().strip()

    def files(self) -> set[str]:
        """The files that the revision has at the path."""
        return self._names("ls-tree", "-r", "-z", "--name-only", self._commit)

    def changed_files(self) -> set[str]:
        """The files that were edited, added or removed since, whether committed or not."""
        options = ("-z", "--name-only", "--no-renames", "--relative")
        untracked = self._names("ls-files", "-z", "--others", "--exclude-standard")
        return self._names("diff", *options, self._commit) | untracked

    def renames(self) -> dict[str, str]:
        """The old name of each tracked file that git takes for renamed since, by its new one."""
        options = ("-z", "--name-status", "--find-renames", "--diff-filter=R", "--relative")
        listing = self._git("diff", *options, self._commit, "--", self._within)
        # Each is a score, the old name and the new name.
        fields = os.fsdecode(listing).split("\0")
        return dict(zip(fields[2::3], fields[1::3], strict=True))

    def read(self, name: str) -> bytes:
        """A file's content as a checkout would write it, so through Git LFS too."""
        return self._git("cat-file", "--filters", f"{self._commit}:./{name}")

    def _names(self, *arguments: str) -> set[str]:
        listing = self._git(*arguments, "--", self._within)
        return {os.fsdecode(name) for name in listing.split(b"\0") if name}

    def _git(self, *arguments: str) -> bytes:
        command = ["git", "--literal-pathspecs", "--no-optional-locks", *arguments]
        with reporting("run git", self._path):
            done = subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise CassetteError(f"git says: {complaint.removeprefix('fatal: ')}", self._path)
        return done.stdout
