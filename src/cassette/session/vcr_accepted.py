"""A vcrpy cassette after an edit: taking changed requests over, and later getting new replies."""

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.formats.detect import read_tape
from cassette.http.messages import Record, Request
from cassette.matching.accepting import AcceptingMatcher
from cassette.matching.decisions import Claim
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.grouping import AlikeCalls
from cassette.matching.matcher import Hit
from cassette.matching.recording_plan import RecordingPlan
from cassette.session.summary import TapeChange
from cassette.session.vcr import VcrSession
from cassette.store.files import partial_of, read_document
from cassette.vcrpy.cassette import Origin
from cassette.vcrpy.messages import Interaction, VcrRequest, to_record, to_request


class AcceptingVcrSession(VcrSession):
    """A replay that also claims the recordings from which changed requests plainly stem.

    Requests are compared as the files have them, so that the suite's filters hold for the new ones.
    """

    # Whether the suite has served a call from another recording than the one that it stems from.
    _is_mixed_up = False

    def claims(self) -> list[Claim]:
        return [] if self._is_mixed_up else self._matcher.claims()

    def accepted(self) -> list[AlikeCalls]:
        return [] if self._is_mixed_up else self._matcher.causes.entries

    def stale_calls(self) -> list[Diagnosis]:
        taken = self._taken()
        gone = {at for at, origin in enumerate(self.cassette.origins) if origin in taken}
        self._played = [(live, at) for live, at in self._played if at not in gone]
        return super().stale_calls()

    def _taken(self) -> set[Origin]:
        return {Origin(claim.file, claim.index) for claim in self.claims() if claim.request}

    @cached_property
    def _records(self) -> list[Record]:
        """The cassette's calls as they are on disk, with no filter or hook applied."""
        origins = self.cassette.origins
        files = dict.fromkeys(origin.file for origin in origins)
        stored: dict[Origin, Record] = {}
        for file in files:
            stored |= {Origin(file, record.index): record for record in _records_in(file)}
        return [stored[origin] for origin in origins if origin in stored]

    @cached_property
    def _matcher(self) -> AcceptingMatcher:
        rules = replace(self.options.rules, policy="exact", keys=())
        files = {record.file for record in self._records}
        return AcceptingMatcher(self._records, rules, self.redactor, foreign=files)

    def _play(self, live: VcrRequest, sent: Request) -> int | None:
        served = super()._play(live, sent)
        if not self._records or len(self._records) != len(self.cassette):
            return served
        meant = self._meant(live, sent, served)
        if meant is None or meant == served:
            return served
        is_changed = self.cassette.origins[meant] in self._taken()
        if served is None and is_changed and self.cassette.play_changed(live, meant):
            return meant
        self._is_mixed_up = True
        return served

    def _meant(self, live: VcrRequest, sent: Request, served: int | None) -> int | None:
        """The position of the recording that a request is, or plainly stems from."""
        # A filter may take out the very header that shows a word of the body to be a key.
        self.redactor.request(sent)
        # The hooks want a whole call, so a miss borrows the first one's response.
        response = self.cassette.data[served or 0].response
        saved = self._settings.as_saved(Interaction(live, response), self.cassette)
        if saved is None:
            return None
        if self._files.has_own_serializer:
            saved = self._files.round_trip(saved)
        request = to_request(saved.request)
        if served is not None:
            # The suite's matchers have let the rest pass.
            request = replace(self._records[served].request, body=request.body)
        decision = self._matcher.play(request)
        return decision.position if isinstance(decision, Hit) else None


def _records_in(file: str) -> Iterator[Record]:
    """Nothing for a file that only the suite's own code can read."""
    try:
        tape = read_tape(read_document(file))
    except CassetteError:
        return
    if tape:
        yield from tape.records


class RenewingVcrSession(VcrSession):
    """Asks again for the accepted calls, and then for the later turns that a new reply changes."""

    _has_asked = False

    @property
    def is_recording(self) -> bool:
        return bool(self.cassette.accepted) or super().is_recording

    def write(self, *, passed: bool) -> TapeChange:
        """Without a key, or with the provider down, the cassette stays in use."""
        setback = self._plan.setback() if self._has_asked else None
        if setback is None:
            return super().write(passed=passed)
        path = self.cassette.path
        self._save(partial_of(path), set())
        cause = f"{self.describe(setback.request)} got status {setback.response.status}"
        raise CassetteError(
            f"it stays as it was, because {cause}. The new calls are in {partial_of(path)}",
            path,
        )

    @cached_property
    def _plan(self) -> RecordingPlan:
        """What a tape would make of this run, once it has ended."""
        cassette = self.cassette
        old = [to_record(call) for call in cassette.loaded]
        plan = RecordingPlan(old, "stale", self.options.rules, self.redactor)
        for position in cassette.fresh:
            plan.fill(plan.reserve(), to_record(cassette.data[position]))
        return plan

    def _dropped(self, *, passed: bool) -> set[int]:
        """A matcher on bodies finds no recording for a later turn, whose forerunner has to go."""
        cassette = self.cassette
        dropped = super()._dropped(passed=passed)
        if not self._has_asked:
            return dropped
        staying = {call for call in self._plan.merged(prune=False) if isinstance(call, int)}
        return dropped | (cassette.accepted - staying - cassette.play_counts.keys())

    def _goes_upstream(self, live: VcrRequest, position: int | None) -> bool:
        cassette = self.cassette
        if position is None:
            return self._has_asked or super()._goes_upstream(live, position)
        if position in cassette.fresh or cassette.origins[position].file != cassette.path:
            return False
        if position in cassette.accepted:
            self._has_asked = True
            return True
        return self._has_asked and self._change(live, position) is not None
