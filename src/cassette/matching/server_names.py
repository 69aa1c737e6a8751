"""What a stdio server is called on a tape: its command, less what differs between machines."""

import re
from typing import NamedTuple
from zlib import crc32

from cassette.http.messages import REDACTED
from cassette.redact import Redactor
from cassette.redact.commands import without_credentials

_LAUNCHER = re.compile(
    r"(?:python|pypy)[\d.]*|py|node|npx|npm|pnpm|yarn|bunx?|deno|tsx|uvx?|pipx|poetry|docker|podman"
    r"|java|go|dotnet|cargo|ruby|sh|bash|env|run|exec|tool|dlx|-[\w-]+"
)
# A path starts an argument, where it may have spaces, or is inside one, or is a file's URL.
_PATH = re.compile(
    r"^(?:[A-Za-z]:)?/[^:,=]*"
    r"|(?<=[\s\"'=,])(?:[A-Za-z]:)?/[^\s\"':,]*"
    r"|(?<=:)/(?:\w|//)[^\s\"':,]*"
)
# The first name in a temporary folder is made up for each run, unless it is a plain file's.
_MADE_UP = re.compile(r"^(?:tmp|(?![^/]*\.[a-z]+/$))[^/]*/")
# pytest's `tmp_path`, whose number depends on the tests that have run before.
_OF_A_TEST = re.compile(r".*/test\w*\d/")
_INSTALLED = re.compile(r".*/(?:node_modules|site-packages)/")
# Any server's files may be called so.
_COMMON_NAME = re.compile(
    r"(?:_*(?:index|main|mcp|server|app|cli|run|start|stdio|dist|build|out|src|lib|bin)[_-]*)+"
    r"(?:\.\w+)?"
)
_RELEASE = r"[v^~]?\d+(?:\.\d+){1,2}(?:-?(?:a|b|rc|alpha|beta)[.\d]*)?(?!\.?\d)"
# After a dash it counts unless it is in a file's name, since `gpt-4.1` is no release of `gpt`.
_VERSION = rf"(?:[@:]|[=~>]=){_RELEASE}|-{_RELEASE}(?=[\w-]*(?:\.[a-z]|/))"
_TAG = r"(?<=\w)[@:](?:latest|v?\d+)\b(?!\.)"
_PORT = r"(?<![\w./-])\d{4,5}(?![\w.])"
_VARYING = re.compile(rf"{_VERSION}|{_TAG}|{_PORT}|\.(?:exe|cmd)$|[\w-]*{REDACTED}[\w-]*")
_LABEL = re.compile(r"[\w@][\w.@/-]*", re.ASCII)


class Folders(NamedTuple):
    """This machine's folders, with `/` between their parts and at their ends."""

    projects: list[str]
    temporary: list[str]
    home: str


def server_name(command: list[str], folder: str, folders: Folders, redactor: Redactor) -> str:
    """The command's script or package, and a checksum if there is more to it.

    Other arguments are not shown, since one may be a secret that no rule knows. `folder` is where
    the server runs, if that is not where the run does.
    """
    arguments = [each.replace("\\", "/") for each in without_credentials(command)]
    # An interpreter is in the project on one machine, and outside it on the next.
    arguments[0] = _last_parts(_portable(arguments[0], folders, redactor))
    words = [_portable(each, folders, redactor) for each in [*arguments, folder.replace("\\", "/")]]
    while words and (not words[0] or _LAUNCHER.fullmatch(words[0])):
        del words[0]
    words = list(filter(None, words))
    label = next(filter(_LABEL.fullmatch, words), "server").replace("/", "-")[-60:]
    if words == [label]:
        return label
    return f"{label}-{crc32(ascii(words).encode()):08x}"


def _portable(argument: str, folders: Folders, redactor: Redactor) -> str:
    argument = _PATH.sub(lambda found: _portable_path(found[0], folders), argument)
    return _VARYING.sub("", redactor.text(argument)).removeprefix("./").strip("?& ")


def _portable_path(path: str, folders: Folders) -> str:
    if installed := _INSTALLED.match(path):
        return path[installed.end() :]
    path = re.sub("/+", "/", path + "/")
    roots = [*folders.projects, *folders.temporary, folders.home]
    root = max(filter(path.startswith, roots), key=len, default="/")
    rest = path.removeprefix(root)
    if own := _OF_A_TEST.match(rest):
        return _last_parts(rest[own.end() :])
    if root in folders.temporary:
        return _last_parts(_MADE_UP.sub("", rest))
    if root in folders.projects:
        return rest.rstrip("/")
    return _last_parts(rest)


def _last_parts(path: str) -> str:
    """A path from its last name that tells servers apart, as in `weather/dist/index.js`."""
    parts = path.rstrip("/").split("/")
    start = len(parts) - 1
    while start and _COMMON_NAME.fullmatch(parts[start]):
        start -= 1
    return "/".join(parts[start:])
