"""The file of requests that missed, as JSON Lines for `diagnose`."""

import os

from cassette.errors import CassetteError
from cassette.formats.requests import write_request
from cassette.http.dropped_headers import quiet_request
from cassette.http.messages import Request
from cassette.redact import Redactor
from cassette.store.files import read_bytes, reporting


class MissesFile:
    """The file that `--misses` names. It starts empty, so it never shows an earlier run's."""

    def __init__(self, file: str, kept_headers: tuple[str, ...]) -> None:
        if os.path.isfile(file) and not _holds_only_misses(file):
            raise CassetteError("--misses would overwrite this file; name another", file)
        self._file = file
        self._kept_headers = kept_headers
        self._write("wb", b"")

    def add(self, masked: Request) -> None:
        self._write("ab", write_request(quiet_request(masked, self._kept_headers)))

    def mask_again(self, redactor: Redactor) -> None:
        """A credential met late may also stand, unrecognised, in a request saved before."""
        if not os.path.isfile(self._file):
            return
        text = read_bytes(self._file).decode(errors="replace")
        masked = redactor.text(text)
        if masked != text:
            self._write("wb", masked.encode())

    def _write(self, mode: str, data: bytes) -> None:
        with reporting("write it", self._file), open(self._file, mode) as stream:
            stream.write(data)


def _holds_only_misses(file: str) -> bool:
    content = read_bytes(file).lstrip()
    return not content or content.startswith(b'{"method":')
