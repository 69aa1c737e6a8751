"""Reading, finding, locking and replacing files, with errors that name the file and the cause."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from cassette import limits
from cassette.errors import CassetteError
from cassette.formats.detect import is_toml_cassette, other_kind
from cassette.formats.packing import uncompressed
from cassette.formats.text.documents import Document, parse_document
from cassette.http.compression import compress
from cassette.values.json import fingerprint

STDIN = "-"
_PARTIAL_SUFFIX = ".partial"
_BACKUP_SUFFIX = ".bak"
_COPY_ENDING = rf"(\{_PARTIAL_SUFFIX}|\{_BACKUP_SUFFIX}\d*)$"
_LONGEST_NAME = 255
DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml", ".har", ".yaml.gz", ".yml.gz", ".json.gz")


@contextmanager
def reporting(action: str, file: str) -> Iterator[None]:
    """Turn the system's complaint about a file into one for the user."""
    try:
        yield
    except OSError as error:
        raise CassetteError(f"cannot {action}: {error.strerror or error}".lower(), file) from None


def read_bytes(file: str) -> bytes:
    """A file's content, or standard input's for `-`, up to the limit on a file's size."""
    is_stdin = file == STDIN
    source = sys.stdin.fileno() if is_stdin else file
    with reporting("read it", file), open(source, "rb", closefd=not is_stdin) as stream:
        # A pipe has no size to ask for, so it is read up to the limit.
        size = os.fstat(stream.fileno()).st_size
        if size <= limits.FILE_BYTES:
            data = stream.read(-1 if size else limits.FILE_BYTES + 1)
            if len(data) <= limits.FILE_BYTES:
                return data
    raise CassetteError(f"over the limit of {limits.FILE_BYTES // limits.MB} MB; split it", file)


def read_document(file: str) -> Document:
    return document_of(read_bytes(file), file)


def document_of(data: bytes, file: str) -> Document:
    """The document in a file that has been read."""
    if _without_copy_ending(file.lower()).endswith(".toml") and is_toml_cassette(data):
        raise other_kind("it is a cassette in TOML", file)
    return parse_document(data, file, partial(_read_beside, file))


def _read_beside(file: str, name: str) -> bytes:
    """The content of a body file that `file` names, which must lie in its folder."""
    folder = os.path.realpath(os.path.dirname(file))
    path = os.path.realpath(os.path.join(folder, name))
    if not path.startswith(os.path.join(folder, "")):
        raise CassetteError(f"the body file {name!r} lies outside this file's folder")
    return read_bytes(path)


def documents_in(folder: str, copies: bool = False, _above: tuple[str, ...] = ()) -> Iterator[str]:
    """A folder's files and then its subfolders', in aimock's order, on which selection depends.

    With `copies`, also the backups and unfinished recordings that lie beside them. A cassette in
    TOML is listed too, so that the attempt to read it tells the user of it.
    """
    real = os.path.realpath(folder)
    if real in _above:
        return
    with reporting("list it", folder):
        entries = list(os.scandir(folder))
    # JavaScript sorts names by their UTF-16 code units.
    entries.sort(key=lambda entry: entry.name.encode("utf-16-be", "surrogatepass"))
    for entry in entries:
        name = entry.name.lower()
        if copies:
            name = _without_copy_ending(name)
        if name.endswith(".toml"):
            if entry.is_file() and _may_be_toml_cassette(entry.path):
                yield entry.path
        elif name.endswith(DOCUMENT_SUFFIXES) and not entry.is_dir():
            yield entry.path
    for entry in entries:
        if entry.is_dir():
            yield from documents_in(entry.path, copies, (*_above, real))


def _without_copy_ending(name: str) -> str:
    return re.sub(_COPY_ENDING, "", name)


def _may_be_toml_cassette(file: str) -> bool:
    try:
        return is_toml_cassette(read_bytes(file))
    except CassetteError:  # Whoever reads it next reports why that fails.
        return True


def write_atomically(file: str, data: bytes, like: str | None = None) -> None:
    """Replace a file whole or not at all. It keeps its links, and its permissions or `like`'s."""
    target = os.path.realpath(file)
    draft = _beside(target, f".{os.getpid()}.tmp", ".")
    with reporting("write it", file):
        if os.path.exists(target) and not os.path.isfile(target):
            raise CassetteError("cannot write it: not a regular file", file)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        try:
            with open(draft, "wb") as stream:
                with suppress(FileNotFoundError):
                    os.chmod(draft, os.stat(like or target).st_mode)
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


def partial_of(file: str) -> str:
    """The file in which a tape's new calls wait until they may replace the old ones."""
    return _beside(file, _PARTIAL_SUFFIX)


def back_up(file: str, data: bytes) -> str:
    """Save a file's old content in a new file beside it, and give that one's name."""
    backup = _beside(file, _BACKUP_SUFFIX)
    number = 1
    while os.path.lexists(backup):
        number += 1
        backup = _beside(file, f"{_BACKUP_SUFFIX}{number}")
    write_atomically(backup, data, file)
    return backup


@contextmanager
def locked(file: str) -> Iterator[None]:
    """Hold the lock on a tape, or raise at once if another process has it.

    The system frees the lock of a process that dies.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(_lock_of(file), blocking=False, thread_local=False)
    with ExitStack() as held:
        with reporting("write it", file):
            try:
                held.enter_context(lock)
            except Timeout:
                cause = "another recorder is writing this tape; stop it, or record to another"
                raise CassetteError(cause, file) from None
        try:
            yield
        finally:
            # Removed while it is held, so that no stray file lands in the user's repository.
            with suppress(OSError):
                os.unlink(lock.lock_file)


def _lock_of(file: str) -> str:
    return _beside(os.path.realpath(file), ".lock", ".")


def _beside(file: str, ending: str, start: str = "") -> str:
    """A name made from a file's. One that leaves no room, as pytest-recording's may, is cut."""
    folder, name = os.path.split(file)
    if len(os.fsencode(start + name + ending)) > _LONGEST_NAME:
        name = f"{name[:40]}-{fingerprint(os.fsencode(name)):x}-{name[-10:]}"
    return os.path.join(folder, start + name + ending)


def check_unlocked(file: str) -> None:
    """Raise if a recorder has the tape. To take its lock costs as much as to write it."""
    if os.path.exists(_lock_of(file)):
        with locked(file):
            pass


def rewrite(document: Document, text: str, body_files: dict[str, bytes]) -> None:
    with locked(document.file):
        replace_text(document, text, body_files)


def replace_text(document: Document, text: str, body_files: dict[str, bytes]) -> None:
    """Replace a file's text, keeping its compression, its encoding and its byte-order mark."""
    stored = read_bytes(document.file)
    compression, data = uncompressed(stored, "")
    encoding = json.detect_encoding(data)
    if data.decode(encoding) != document.text:
        cause = "it has just changed, or ends in half a call; `cassette convert` saves the rest"
        raise CassetteError(cause, document.file)
    for name, body in body_files.items():
        write_atomically(os.path.join(os.path.dirname(document.file), name), body)
    write_atomically(document.file, compress(text.encode(encoding), compression))
