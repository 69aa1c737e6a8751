"""Keeps the calls of long tapes in the user's cache folder, so that the next run need not parse.

An entry is encrypted and authenticated with a hash of the tape's bytes and of the installed code.
So it opens only for one who holds that very tape, with whatever secrets are in it, and no longer
once the tape is scrubbed or deleted. A stale or damaged entry fails in the same way.
"""

import os
import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from itertools import starmap
from pathlib import Path

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from msgspec.structs import replace

import cassette
from cassette import limits
from cassette.errors import CassetteError
from cassette.formats.messages import shared_pair
from cassette.http.compression import compress, decompress
from cassette.http.messages import Record, Tape
from cassette.store.files import read_bytes, write_atomically

_FOLDER_BYTES = 256 * limits.MB
_NONCE_BYTES = 12
# The calls are packed in parts, so that no second copy of them all is ever in memory.
_PARTS = 64
_PARSERS = ("msgspec", "ryaml", "yaml")


class CacheEntry:
    """The one entry of a tape that holds `data`. Where there can be none, nothing happens."""

    def __init__(self, file: str, data: bytes) -> None:
        self._file = file
        # Images and sound are quick to read, and a copy of them would only take memory and disk.
        self._most_bytes = len(data) // 4
        self._content = sha256(data).digest()
        # Environments that take turns on a tape, as under tox, keep an entry each.
        owner = os.fsencode(f"{sys.prefix}\0{os.path.realpath(file)}")
        self._name = sha256(owner).hexdigest()

    def load(self) -> Tape | None:
        try:
            packed = self._decrypted(read_bytes(str(_folder() / self._name)))
            name, parts = msgspec.msgpack.decode(packed, type=tuple[str, list[memoryview]])
            records = [record for part in parts for record in self._unpacked(part)]
        except (CassetteError, InvalidTag, OSError, RuntimeError, ValueError):
            return None
        return Tape(self._file, name, records)

    def save(self, tape: Tape) -> None:
        # Half a surrogate pair cannot be packed, which is a ValueError.
        with suppress(CassetteError, OSError, RuntimeError, ValueError):
            folder = _folder()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            packed = _packed(tape, self._most_bytes)
            if packed is None:
                return
            nonce = os.urandom(_NONCE_BYTES)
            entry = nonce + self._cipher().encrypt(nonce, packed, None)
            write_atomically(str(folder / self._name), entry)
            _drop_oldest(folder)

    def _cipher(self) -> AESGCM:
        return AESGCM(sha256(self._content + _installed_code()).digest())

    def _decrypted(self, entry: bytes) -> bytes:
        return self._cipher().decrypt(entry[:_NONCE_BYTES], memoryview(entry)[_NONCE_BYTES:], None)

    def _unpacked(self, part: memoryview) -> list[Record]:
        plain = decompress(bytes(part), "zstd") or b""
        return [self._shared(record) for record in msgspec.msgpack.decode(plain, type=list[Record])]

    def _shared(self, record: Record) -> Record:
        """The record with one copy of what every call repeats, as it comes from its file."""
        asked = dict(starmap(shared_pair, record.request.headers.items()))
        answered = tuple(starmap(shared_pair, record.response.headers))
        return replace(
            record,
            request=replace(record.request, headers=asked),
            response=replace(record.response, headers=answered),
            file=self._file,
        )


def _packed(tape: Tape, most_bytes: int) -> bytes | None:
    step = len(tape.records) // _PARTS + 1
    parts = []
    for start in range(0, len(tape.records), step):
        plain = msgspec.msgpack.encode(tape.records[start : start + step])
        parts.append(compress(plain, "zstd"))
        if sum(map(len, parts)) > most_bytes:
            return None
    return msgspec.msgpack.encode((tape.format, parts))


def _folder() -> Path:
    """Raises RuntimeError for a user who has no home."""
    caches = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if not caches.is_absolute():
        caches = Path.home() / ".cache"
    return caches / "cassette" / "tapes"


def _drop_oldest(folder: Path) -> None:
    entries = [(path.stat(), path) for path in folder.iterdir()]
    entries.sort(key=lambda entry: entry[0].st_mtime, reverse=True)
    size = 0
    for status, path in entries:
        size += status.st_size
        if size > _FOLDER_BYTES:
            path.unlink(missing_ok=True)


@cache
def _installed_code() -> bytes:
    """What changes with any edit or upgrade of the code that reads tapes."""
    files = [spec.origin for spec in map(find_spec, _PARSERS) if spec and spec.origin]
    for folder, subfolders, names in os.walk(os.path.dirname(cassette.__file__)):
        if "__pycache__" in subfolders:
            subfolders.remove("__pycache__")
        files += [os.path.join(folder, name) for name in names]
    stamps = []
    for file in sorted(files):
        status = os.stat(file)
        stamps.append((file, status.st_size, status.st_mtime_ns))
    return repr((sys.version, cassette.__version__, stamps)).encode()
