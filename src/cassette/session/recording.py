"""A recording run on disk: saves each call at once, and puts the tape in order at the end."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import lru_cache
from time import time

from cassette.errors import CassetteError
from cassette.http.messages import Message, Record, Request, Response
from cassette.matching.decisions import PendingCall
from cassette.matching.policies import Rules
from cassette.matching.recording_plan import Mode, RecordingPlan
from cassette.redact import Redactor
from cassette.redact.unfinished import UnfinishedDialogue
from cassette.session.summary import TapeChange
from cassette.store.files import PARTIAL_SUFFIX, locked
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
        # By a call's number on disk. The messages that it was first saved with are not masked.
        self._first_messages: dict[int, tuple[Message, ...]] = {}
        self._dialogues: dict[int, UnfinishedDialogue] = {}
        self.write_failed = False
        with ExitStack() as opened:
            opened.enter_context(locked(file))
            foreign = mode == "stale" and is_vcrpy_file(file)
            self._tape = VcrpyFile(file) if foreign else TapeFile(file, redactor)
            self.plan = RecordingPlan(self._tape.records, mode, rules, redactor, foreign=foreign)
            waits = self._tape.records and (tentative or mode != "missing")
            if isinstance(self._tape, TapeFile) and not waits:
                self._spool = self._tape
            else:
                self._spool = self._partial_file()
            opened.callback(self._spool.close)
            self.close = opened.pop_all().close

    def save(self, call: PendingCall, request: Request, response: Response) -> None:
        """Put a call on disk. Saving it again amends it when the run ends."""
        now = _iso_time(int(time()))
        record = self.plan.for_tape(Record(request, response, now, self._tape.file))
        if call.record is None:
            try:
                call.number_on_disk = self._spool.append(record)
            except CassetteError:
                self.write_failed = True
                raise
            if response.messages:
                self._first_messages[call.number_on_disk] = response.messages
        self.plan.fill(call, record)

    def extend(self, call: PendingCall, messages: Sequence[Message]) -> None:
        """Put more messages of a saved call on disk, and mask the secrets that they complete."""
        number = call.number_on_disk
        if number not in self._dialogues:
            self._dialogues[number] = UnfinishedDialogue(self._redactor)
            self._dialogues[number].add(self._first_messages.pop(number, ()))
        masked, earlier = self._dialogues[number].add(messages)
        try:
            if earlier:
                self._spool.amend(number, earlier)
            self._spool.extend(number, masked)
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
        if failure:
            plan.distrust_open_calls()
        change = TapeChange(self._tape.file, len(plan.fresh), write_failed=self.write_failed)
        change.calls = plan.fresh
        change.varying = plan.varying()
        if failure and self._tentative:
            self._set_aside(change)
            self._leave_tape_as_it_was()
            return change
        if plan.old and (prune or plan.mode != "missing"):
            change.held_back = failure or self._reason_to_doubt(unrecorded)
        if change.held_back and self._spool is not self._tape:
            self._set_aside(change)
            return change
        if self._tape.was_changed():
            change.held_back = "the tape was changed by another program"
            self._set_aside(change)
            return change
        if plan.mode == "all":
            calls = plan.afresh()
            drops_calls = sum(isinstance(call, int) for call in calls) < len(plan.old)
        elif prune and not change.held_back:
            calls = plan.merged(prune=True)
            change.pruned = len(plan.unused())
            drops_calls = change.pruned > 0
        else:
            calls = plan.merged(prune=False)
            kept = sum(isinstance(call, int) for call in calls)
            drops_calls = plan.mode == "stale" and kept < len(plan.old)
            if failure and plan.superseded() and kept < len(plan.old):
                change.backup = self._tape.back_up()
        if backup and drops_calls and not change.backup:
            change.backup = self._tape.back_up()
        self._tape.settle(calls)
        if self._spool is not self._tape:
            self._spool.remove()
        elif self._tentative and plan.fresh:
            # What a failed try has left is outdone.
            self._partial_file().remove()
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
        partial = self._partial_file() if self._spool is self._tape else self._spool
        partial.settle(fresh)
        change.set_aside_in = partial.file

    def _partial_file(self) -> TapeFile:
        file = self._tape.file + PARTIAL_SUFFIX
        return TapeFile(file, self._redactor, like=self._tape.file, afresh=True)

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
