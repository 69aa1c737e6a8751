"""A tape open for recording. Each call is on disk before its client has the whole of it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from io import FileIO

from msgspec import Struct
from msgspec.structs import replace

from cassette import limits
from cassette.errors import CassetteError
from cassette.formats import native
from cassette.formats.detect import read_tape
from cassette.formats.layout import TapeLayout
from cassette.formats.text.documents import UNFINISHED_MARK, parse_document
from cassette.http.messages import Message, Record
from cassette.redact.redactor import Redactor, mask_all
from cassette.store.files import (
    DOCUMENT_SUFFIXES,
    STDIN,
    back_up,
    read_bytes,
    reporting,
    write_atomically,
)


class _Entry(Struct):
    """An entry that was appended at `offset`. It has call `number`'s messages from `first` on."""

    number: int
    first: int
    messages: list[Message]
    is_continuation: bool
    offset: int = 0


class TapeFile:
    """A native tape that calls are appended to. `records` are those it held when opened.

    The file is made by the first call, with the permissions of the file that it is `like`.
    With `afresh`, that call replaces whatever the file held. The `redactor` masks the dialogues
    that are joined from a killed recorder's entries.
    """

    def __init__(
        self, file: str, redactor: Redactor, like: str | None = None, *, afresh: bool = False
    ) -> None:
        self.file = file
        self._like = like
        self._as_left = _identity(file)
        data = read_bytes(file) if os.path.exists(file) and not afresh else b""
        document = parse_document(data, file)
        tape = read_tape(document)
        if tape is None:
            raise CassetteError("this file is no tape, and recording would overwrite it", file)
        if tape.format != native.NAME:
            raise CassetteError(
                f"this is a {tape.format} file, which cassette does not add to; "
                f"run `cassette convert {file} -o NEW.yaml`, and record to that",
                file,
            )
        name = file.lower()
        names_another_format = name.endswith(DOCUMENT_SUFFIXES) and not name.endswith(
            (".yaml", ".yml")
        )
        if file == STDIN or names_another_format:
            raise CassetteError(
                "a tape is recorded as YAML; give it a name that ends in .yaml", file
            )
        self.records = tape.records
        self._has_continuations = native.has_continuations(document)
        if self._has_continuations:
            self.records = mask_all(tape.records, partial(_with_masked_dialogue, redactor))
        self._layout = TapeLayout(document.text, self.records)
        # Not so if it is UTF-16, or ends in a call that a crash left unfinished.
        self._appendable = self._layout.appendable and data.endswith(document.text.encode())
        self._on_disk: list[int | Record] = list(range(len(tape.records)))
        self._stream: FileIO | None = None
        self._version = self._layout.version
        # Those appended since the file was last written whole.
        self._entries: list[_Entry] = []
        self._message_counts: dict[int, int] = {}

    def append(self, record: Record) -> int:
        """Returns the call's number on the tape."""
        number = len(self._on_disk)
        messages = list(record.response.messages)
        with reporting("write it", self.file):
            stream = self._ready_stream()
            data = self._within_limit(stream, self._layout.call_text(record))
            if native.version_of(record) > self._version:
                self._rewrite([*self._on_disk, record])
            else:
                self._write_entry(stream, data, _Entry(number, 0, messages, is_continuation=False))
                self._on_disk.append(record)
        self._message_counts[number] = len(messages)
        return number

    def extend(self, number: int, messages: Sequence[Message]) -> None:
        """Add messages to a call that was appended. `settle` makes one entry of it again."""
        with reporting("write it", self.file):
            stream = self._ready_stream()
            data = self._within_limit(stream, self._layout.continuation_text(number, messages))
            first = self._message_counts[number]
            self._message_counts[number] += len(messages)
            if self._version >= native.DIALOGUE_VERSION:
                entry = _Entry(number, first, list(messages), is_continuation=True)
                self._write_entry(stream, data, entry)
                self._has_continuations = True
                return
            calls = list(self._on_disk)
            calls[number] = _with_messages(self._appended(number), messages)
            self._rewrite(calls)

    def amend(self, number: int, messages: dict[int, Message]) -> None:
        """Replace messages of an appended call, by position, and leave no trace of the old ones.

        A new file takes the old one's place, so that a kill loses no entry. All before the first
        of these messages is copied, which is far quicker than to write it anew.
        """
        with reporting("write it", self.file):
            self._ready_stream()
            call = self._appended(number)
            in_call = _amended(call.response.messages, 0, messages)
            self._on_disk[number] = _with_messages(call, in_call)
            earliest = min(messages)
            entries = []
            while self._entries:
                entry = self._entries.pop()
                entries.append(entry)
                if entry.number != number:
                    continue
                entry.messages = _amended(entry.messages, entry.first, messages)
                if entry.first <= earliest:
                    data = bytearray(read_bytes(self.file)[: entry.offset])
                    break
            else:
                # The call was written with the whole file.
                data = bytearray(self._layout.text_of(self._on_disk).encode())
                entries = [entry for entry in entries if entry.is_continuation]
            for entry in reversed(entries):
                entry.offset = len(data)
                data += self._text_of(entry).encode()
                self._entries.append(entry)
            self.close()
            write_atomically(self.file, bytes(data), self._like)
            self._as_left = _identity(self.file)

    def _appended(self, number: int) -> Record:
        call = self._on_disk[number]
        assert isinstance(call, Record)
        return call

    def _text_of(self, entry: _Entry) -> str:
        if entry.is_continuation:
            return self._layout.continuation_text(entry.number, entry.messages)
        return self._layout.call_text(self._appended(entry.number))

    def _ready_stream(self) -> FileIO:
        if self.was_changed():
            raise CassetteError("another program has changed it; record again", self.file)
        return self._stream or self._open()

    def _within_limit(self, stream: FileIO, entry: str) -> bytes:
        data = entry.encode()
        if stream.seek(0, os.SEEK_END) + len(data) > limits.FILE_BYTES:
            cause = f"it would grow past {limits.FILE_BYTES // limits.MB} MB; record to another"
            raise CassetteError(cause, self.file)
        return data

    def _write_entry(self, stream: FileIO, data: bytes, entry: _Entry) -> None:
        end = stream.seek(0, os.SEEK_END)
        try:
            # A crash can split a write. Readers pass over a call until its first byte is right.
            pending = memoryview(UNFINISHED_MARK + data[1:])
            while pending:
                pending = pending[stream.write(pending) :]
            stream.seek(end)
            stream.write(data[:1])
        except OSError:
            stream.truncate(end)
            raise
        finally:
            self._as_left = _identity(stream.fileno())
        entry.offset = end
        self._entries.append(entry)

    def _rewrite(self, calls: list[int | Record]) -> None:
        """Write the file whole, so that a version and the call that needs it come together."""
        self.close()
        write_atomically(self.file, self._layout.text_of(calls).encode(), self._like)
        self._on_disk = calls
        self._entries = []
        self._version = native.lowest_version(call for call in calls if isinstance(call, Record))
        self._as_left = _identity(self.file)

    def back_up(self) -> str:
        """Copy the tape as it was when opened to a new file beside it, and give that one's name."""
        return back_up(self.file, self._layout.text_of(range(len(self.records))).encode())

    def was_changed(self) -> bool:
        """Whether another program, such as an editor, has changed the file since we left it.

        Writing on would lose its changes, or our calls.
        """
        return _identity(self.file) != self._as_left

    def settle(self, calls: Sequence[int | Record]) -> bool:
        """Make the file hold exactly these calls; whether that took a rewrite."""
        self.close()
        is_as_written = list(calls) == self._on_disk and not self._has_continuations
        if is_as_written and (os.path.exists(self.file) or not calls):
            return False
        write_atomically(self.file, self._layout.text_of(calls).encode(), self._like)
        return True

    def close(self) -> None:
        if self._stream:
            with reporting("write it", self.file), self._stream as stream:
                self._stream = None
                os.fsync(stream.fileno())

    def remove(self) -> None:
        self.close()
        with suppress(FileNotFoundError):
            os.unlink(self.file)

    def _open(self) -> FileIO:
        if not self._appendable:
            text = self._layout.text_of(self._on_disk)
            write_atomically(self.file, text.encode(), self._like)
            self._layout = TapeLayout(text, self.records)
            self._version = self._layout.version
            self._appendable = True
            self._as_left = _identity(self.file)
        self._stream = FileIO(self.file, "r+")
        return self._stream


def _with_messages(call: Record, messages: Sequence[Message]) -> Record:
    return replace(call, response=replace(call.response, messages=tuple(messages)))


def _with_masked_dialogue(redactor: Redactor, call: Record) -> Record:
    if not call.response.messages:
        return call
    return replace(call, response=redactor.response(call.response))


def _amended(old: Sequence[Message], first: int, new: dict[int, Message]) -> list[Message]:
    return [new.get(position, message) for position, message in enumerate(old, first)]


def _identity(file: str | int) -> tuple[int, int, int] | None:
    """A file's inode, size and time of change; None if there is no such file."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
