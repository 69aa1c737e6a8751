"""A recording run on disk: saves each call at once, and puts the tape in order at the end."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import lru_cache
from time import time

from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.http.mcp import with_mark
from cassette.http.messages import Message, Record, Request, Response
from cassette.http.served_encoding import packed_form
from cassette.matching.decisions import PendingCall
from cassette.matching.policies import Rules
from cassette.matching.recording_plan import Mode, RecordingPlan
from cassette.redact import Redactor
from cassette.redact.unfinished import UnfinishedDialogue
from cassette.session.summary import TapeChange
from cassette.store.files import locked, partial_of
from cassette.store.tape_file import TapeFile
from cassette.store.vcrpy_file import VcrpyFile, is_vcrpy_file


class Recording:
    """A tape that is open for recording, and locked until `close`.

    New calls are appended to the tape. If they may replace old ones, or the run is `tentative`,
    they wait in a file beside it until the run has gone well.
    """

    def __init__(
        self, file: str, mode: Mode, rules: Rules, redactor: Redactor, *, tentative: bool
    ) -> None:
        self._tentative = tentative
        self._existed = os.path.exists(file)
        self._redactor = redactor
        # The messages that a call was first saved with are not masked.
        self._first_messages: dict[PendingCall, tuple[Message, ...]] = {}
        self._dialogues: dict[PendingCall, UnfinishedDialogue] = {}
        self._files: set[PendingCall] = set()
        self.write_failed = False
        with ExitStack() as opened:
            opened.enter_context(locked(file))
            foreign = mode == "stale" and is_vcrpy_file(file)
            self._tape = VcrpyFile(file) if foreign else TapeFile(file, redactor)
            self.plan = RecordingPlan(self._tape.records, mode, rules, redactor, foreign=foreign)
            waits = self._tape.records and (tentative or mode != "missing")
            self._partial = TapeFile(partial_of(file), redactor, like=file, afresh=True)
            if isinstance(self._tape, TapeFile) and not waits:
                self._spool = self._tape
            else:
                self._spool = self._partial
            opened.callback(self._spool.close)
            self.close = opened.pop_all().close

    def save(self, call: PendingCall, request: Request, response: Response) -> None:
        """Put a call on disk. Saving it again amends it when the run ends."""
        now = _iso_time(int(time()))
        record = self.plan.for_tape(Record(request, response, now, self._tape.file))
        if response.packed:
            self._files.add(call)
            record = self._with_safe_file(record)
        record = self.plan.with_write_marks(call, record, response)
        for copy, replayed in self.plan.take_copies(call):
            self._save(copy, replayed)
        if call.record is None and response.messages:
            self._first_messages[call] = response.messages
        self._save(call, with_mark(record, call.mark, overlaps=call.overlaps))

    def _with_safe_file(self, record: Record) -> Record:
        """A masked call, with its file's compressed bytes only if they hold no secret."""
        packed = packed_form(record.response)
        # The content is not all: gzip's header has room for a name and a comment.
        if packed and not self._redactor.secrets_in(packed.body):
            packed = replace(packed, checksums=self._redactor.headers(packed.checksums))
        else:
            packed = None
        return replace(record, response=replace(record.response, packed=packed))

    def _save(self, call: PendingCall, record: Record) -> None:
        if call.record is None:
            try:
                call.number_on_disk = self._spool.append(record)
            except CassetteError:
                self.write_failed = True
                raise
        self.plan.fill(call, record)

    def extend(self, call: PendingCall, messages: Sequence[Message]) -> None:
        """Put more messages of a saved call on disk, and mask the secrets that they complete."""
        if call not in self._dialogues:
            self._dialogues[call] = UnfinishedDialogue(self._redactor)
            self._dialogues[call].add(self._first_messages.pop(call, ()))
        masked, earlier = self._dialogues[call].add(messages)
        try:
            if earlier:
                self._spool.amend(call.number_on_disk, earlier)
            self._spool.extend(call.number_on_disk, masked)
        except CassetteError:
            self.write_failed = True
            raise

    def finish(
        self, *, failure: str, unrecorded: list[str], prune: bool, backup: bool
    ) -> TapeChange:
        """Give the tape its final content.

        `failure` is the caller's reason to think that the run went wrong, and `unrecorded` says
        why each call that is missing from it was not recorded. With `backup`, old calls
        are dropped only from a tape that has been copied.
        """
        plan = self.plan
        plan.mask_late_credentials()
        for call in self._files:
            if call.record:
                call.record = self._with_safe_file(call.record)
        if failure:
            plan.distrust_open_calls()
        change = TapeChange(self._tape.file, len(plan.fresh), write_failed=self.write_failed)
        change.calls = plan.fresh
        change.varying = plan.varying()
        if failure and self._tentative:
            self._set_aside(change)
            self._leave_tape_as_it_was()
            return change
        spoilers = plan.spoilers(run_failed=bool(failure))
        if spoilers:
            change.held_back = failure or "a WebSocket got an error or no whole reply this time"
        elif plan.old and (prune or plan.mode != "missing"):
            change.held_back = failure or self._reason_to_doubt(unrecorded)
        if change.held_back and self._spool is not self._tape:
            self._set_aside(change)
            return change
        if self._tape.was_changed():
            change.held_back = "the tape was changed by another program"
            self._set_aside(change)
            return change
        if spoilers:
            self._set_aside(change)
            for call in spoilers:
                call.record = None
            change.recorded = len(plan.fresh)
        prune = prune and not change.held_back and plan.mode != "all"
        calls = plan.afresh() if plan.mode == "all" else plan.merged(prune=prune)
        change.pruned = len(plan.unused()) if prune else 0
        drops_unasked = backup and (plan.mode != "missing" or change.pruned)
        kept = sum(isinstance(call, int) for call in calls)
        if (drops_unasked and kept < len(plan.old)) or (failure and plan.drops_answers(calls)):
            change.backup = self._tape.back_up()
        self._tape.settle(calls)
        # The calls that waited are on the tape now, and what a failed try has left is outdone.
        if self._spool is self._partial or (self._tentative and plan.fresh):
            self._partial.remove()
        return change

    def _leave_tape_as_it_was(self) -> None:
        if self._spool is not self._tape:
            return
        if self._existed:
            self._tape.settle([])
        else:
            self._spool.remove()

    def _set_aside(self, change: TapeChange) -> None:
        """Leave the tape alone, and keep the new calls beside it."""
        fresh = self.plan.fresh
        if not fresh:
            return
        self._partial.settle(fresh)
        change.set_aside_in = self._partial.file

    def _reason_to_doubt(self, unrecorded: list[str]) -> str:
        """Why this run's calls may be fewer or worse than a good run's. Empty if they are not."""
        if unrecorded:
            return unrecorded[0]
        if not self.plan.matcher.played and not self.plan.fresh:
            return "no call was made"
        setback = self.plan.setback()
        if setback is None:
            return ""
        call = f"{setback.request.method} {setback.request.path}"
        if setback.response.cut_off:
            return f"{call} was cut off"
        if setback.response.status == 0:
            return f"{call} got no answer"
        return f"{call} ended in status {setback.response.status}"


@lru_cache(maxsize=1)
def _iso_time(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat().replace("+00:00", "Z")
