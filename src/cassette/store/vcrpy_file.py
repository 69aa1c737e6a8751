"""A vcrpy file open for `record --stale`. New calls wait beside it until the run has gone well."""

import os
from collections.abc import Sequence

from cassette.errors import CassetteError
from cassette.formats.detect import format_of, read_tape
from cassette.formats.text.documents import parse_document
from cassette.http.messages import Record
from cassette.store.files import back_up, partial_of, read_bytes, read_document, replace_text


def is_vcrpy_file(file: str) -> bool:
    """Whether the file is vcrpy's, and has calls."""
    if not os.path.isfile(file):
        return False
    document = read_document(file)
    return format_of(document) == "vcrpy" and bool(document.value["interactions"])


class VcrpyFile:
    """Stands where a `TapeFile` does, but is only ever written whole."""

    def __init__(self, file: str) -> None:
        self.file = file
        self._data = read_bytes(file)
        self._document = parse_document(self._data, file)
        tape = read_tape(self._document)
        self.records = tape.records if tape else []

    def was_changed(self) -> bool:
        return not os.path.isfile(self.file) or read_bytes(self.file) != self._data

    def back_up(self) -> str:
        return back_up(self.file, self._data)

    def settle(self, calls: Sequence[int | Record]) -> None:
        """Make the file hold exactly these calls."""
        if list(calls) == list(range(len(self.records))):
            return

        from cassette.formats.vcrpy_editing import with_calls

        try:
            replace_text(self._document, with_calls(self._document, self.records, calls), {})
        except CassetteError as error:
            cause = f"{error.cause}. The new calls are in {partial_of(self.file)}"
            raise CassetteError(cause, self.file) from None
