"""A session that serves and records a vcrpy cassette, by the rules that its suite has set."""

import os
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property

from msgspec import Struct

from cassette.errors import CassetteError
from cassette.http.messages import WEBSOCKET, Record, Request, Response
from cassette.http.served_encoding import as_served
from cassette.log import Log, LogEntry
from cassette.matching.decisions import Answer, Forward, PendingCall
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.phrases import sentence
from cassette.redact.recorded import RecordedTexts
from cassette.session.hosts import Hosts
from cassette.session.options import SessionOptions
from cassette.session.session import Session
from cassette.session.summary import TapeChange
from cassette.store.credentials import environment_secrets, run_redactor
from cassette.store.files import back_up, read_bytes, reporting
from cassette.store.sources import Sources
from cassette.store.tape_names import with_names_masked
from cassette.store.vcr_files import CassetteFiles, Stored
from cassette.vcrpy.cassette import Origin, VcrCassette
from cassette.vcrpy.messages import (
    Interaction,
    VcrRequest,
    from_request,
    from_response,
    to_bare_request,
    to_record,
    to_request,
    to_response,
)
from cassette.vcrpy.settings import RecordMode, VcrSettings
from cassette.vcrpy.staleness import body_change, is_same_body

# Any status would be an answer to the client, where vcrpy raises inside it.
_HANG_UP = Response(0, cut_off=True)
_MOST_DIFFERENCES = 3
_BLOCKED = "and the suite blocks the network"


class _Asked(Struct):
    """A call that has gone upstream, and its `position` in the cassette once it has one."""

    pending: PendingCall
    request: VcrRequest
    position: int | None


class _EveryHost(Hosts):
    """vcrpy knows no background traffic: a cassette has it, or the suite ignores its host."""

    resolves_names = False

    def is_background(self, request: Request) -> bool:
        return False


class VcrSession(Session):
    """Serves the cassette called `name`, and after it those at `more_paths`.

    A request that the suite ignores goes upstream in any mode, if `may_reach` allows its host.
    Without that function, none does. A `bare` cassette is put in by `vcr.use_cassette`.
    """

    # To vcrpy, MCP is calls like any others, and a WebSocket is none of its business.
    keeps_dialogues = False

    def __init__(
        self,
        name: str,
        more_paths: Iterable[str],
        settings: VcrSettings,
        options: SessionOptions,
        log: Log,
        may_reach: Callable[[str], bool] | None,
        *,
        bare: bool = False,
    ) -> None:
        super().__init__(options, log)
        self._settings = settings
        self._may_reach = may_reach
        self._is_offline = False
        self._files = CassetteFiles(settings)
        self.cassette = VcrCassette(self._files.path_of(name), settings, _unhandled)
        self._read_files(more_paths, bare=bare)
        if not self.cassette.write_protected:
            self.redactor = run_redactor(options.redact, options.keep, records=True)
        self.load(Sources())

        self.hosts = _EveryHost(options)
        places = {(request.method, request.uri) for request in self.cassette.requests}
        self.hosts.add_taped(Record(to_bare_request(*place), _HANG_UP) for place in places)
        self.hosts.records_loopback = not (
            self.cassette.write_protected or settings.ignore_localhost
        )

        self._played: list[tuple[VcrRequest, int]] = []
        # By the identity of each pending call.
        self._asked: dict[int, _Asked] = {}
        #: The requests that have missed, until their clients raise vcrpy's exception for them.
        self.unraised: deque[VcrRequest] = deque()

    @property
    def is_recording(self) -> bool:
        """Whether any call may go upstream."""
        if not self.cassette.write_protected:
            return not self._is_offline
        return self._settings.may_ignore_requests and self._may_reach is not None

    @property
    def wants_dummy_keys(self) -> bool:
        """The suite has its own, and may test what happens without one."""
        return False

    @property
    def recorded(self) -> int:
        return len(self.cassette.fresh)

    def go_offline(self) -> None:
        """Refuse what would go upstream, whether it is to be recorded or ignored."""
        self._is_offline = True
        self._may_reach = None

    def decide(self, request: Request) -> Answer | Forward:
        try:
            return self._decide(request)
        except Exception:  # the suite's hooks and matchers run here, far from its test
            self.fail(f"{self.describe(request)} could not be matched:\n{traceback.format_exc()}")
            return Answer(_HANG_UP)

    def save(self, forward: Forward, response: Response) -> None:
        asked = self._asked.get(id(forward.pending))
        if asked is None or not response.status:
            return
        try:
            filtered = self._settings.filtered_response(from_response(response))
        except Exception:
            raise CassetteError(f"a hook failed:\n{traceback.format_exc()}") from None
        if filtered is None:
            return
        self.redactor.learn_from(response)
        asked.position = self.cassette.put(Interaction(asked.request, filtered), asked.position)

    def stale_calls(self) -> list[Diagnosis]:
        """How each call since the last asking differs from the recording that answered it."""
        played = self._played
        self._played = []
        changes = [self._change(request, position) for request, position in played]
        return [change for change in changes if change]

    def write(self, *, passed: bool) -> TapeChange:
        """Save the cassette if it has changed. A failed test drops no call without a backup."""
        cassette = self.cassette
        change = TapeChange(cassette.path, self.recorded)
        dropped = self._dropped(passed=passed)
        replaces = self._settings.mode == RecordMode.REWRITE and os.path.isfile(cassette.path)
        if not (cassette.dirty or dropped):
            if replaces and passed:
                with reporting("remove it", cassette.path):
                    os.unlink(cassette.path)
            return change
        renewed = any(position < len(cassette.loaded) for position in cassette.fresh)
        if (replaces or dropped or renewed) and not passed and os.path.isfile(cassette.path):
            change.backup = back_up(cassette.path, read_bytes(cassette.path))
        self._save(cassette.path, dropped)
        return change

    @cached_property
    def _recorded_texts(self) -> RecordedTexts:
        loaded = self.cassette.loaded
        return RecordedTexts([Record(to_request(call.request), _HANG_UP) for call in loaded])

    def _dropped(self, *, passed: bool) -> set[int]:
        return self.cassette.dropped(passed=passed)

    def _save(self, path: str, dropped: set[int]) -> None:
        calls = self.cassette.calls_to_save(dropped, self.redactor)
        self._files.save(path, Stored(calls, self.cassette.metadata))

    def _read_files(self, more_paths: Iterable[str], *, bare: bool) -> None:
        cassette = self.cassette
        paths = dict.fromkeys([cassette.path, *more_paths])
        if self._settings.mode == RecordMode.REWRITE:
            del paths[cassette.path]
        for path in paths:
            stored = self._files.load(path)
            if stored is None:
                continue
            # pytest-recording takes a cassette without calls for a missing one, and vcrpy does not.
            if stored.calls or bare:
                cassette.load(path, stored.calls)
            cassette.metadata = stored.metadata | cassette.metadata

    def _decide(self, request: Request) -> Answer | Forward:
        if request.method == WEBSOCKET:
            return self._leave_alone(request)
        live = self._settings.filtered_request(self.cassette.as_seen(request))
        if live is None:
            return self._leave_alone(request)
        position = self._play(live, request)
        if self._goes_upstream(live, position):
            if self._is_offline:
                return self._refuse(f"{self.describe(request)} is to be recorded, {_BLOCKED}")
            # A filter may take out the very header that shows a word of the body to be a key.
            self.redactor.request(request)
            self.redactor.learn(environment_secrets(self.options.keep))
            pending = PendingCall()
            self._asked[id(pending)] = _Asked(pending, live, position)
            return Forward(request, pending)
        if position is None:
            self.outcomes["miss"] += 1
            self.log(LogEntry("miss", self._why_no_match(live)))
            # The exception's message quotes it.
            masked = self.redactor.request(to_request(live))
            self.unraised.append(from_request(masked))
            return Answer(_HANG_UP)
        self.redactor.learn_from_sent(request)
        self._played.append((live, position))
        self.outcomes["hit"] += 1
        return Answer(as_served(to_response(self.cassette.data[position])))

    def _goes_upstream(self, live: VcrRequest, position: int | None) -> bool:
        """`position` is that of the call that has matched, if any."""
        return position is None and not self.cassette.write_protected

    def _leave_alone(self, request: Request) -> Answer | Forward:
        host = from_request(request).host or ""
        if self._may_reach is None or not self._may_reach(host):
            return self._refuse(f"a call to {host} is left off the cassette, {_BLOCKED}")
        if self.is_recording:
            return Forward(request)
        cause = f"a cassette holds no WebSocket; to let it through, add {host} to ignore_hosts"
        return self._refuse(cause)

    def _refuse(self, cause: str) -> Answer:
        self.log(LogEntry("miss", f"cassette: {cause}."))
        return Answer(_HANG_UP)

    def _play(self, live: VcrRequest, sent: Request) -> int | None:
        """Match the request as it is, or else with the masks that a recording of ours has."""
        position = self.cassette.play(live)
        if position is not None:
            return position
        self.redactor.request(sent)
        unmasked = to_request(live)
        for masked in self.redactor.readings(unmasked, self._recorded_texts):
            if masked != unmasked:
                uri = live.uri if masked.url == unmasked.url else masked.url
                reading = VcrRequest(live.method, uri, masked.body, masked.headers)
                position = self.cassette.play(reading)
            if position is not None:
                return position
        return None

    def _change(self, live: VcrRequest, position: int) -> Diagnosis | None:
        cassette = self.cassette
        call = cassette.data[position]
        if is_same_body(live, call.request):
            return None
        origin = Origin(cassette.path, position)
        if position < len(cassette.origins):
            origin = cassette.origins[position]
        record = to_record(call, with_names_masked(origin.file, self.redactor), origin.number)
        rules = self.options.rules
        change = body_change(to_request(live), record, rules, self.redactor)
        if change and self._files.has_own_serializer:
            stored = self._files.round_trip(Interaction(live, from_response(Response(204))))
            change = body_change(to_request(stored.request), record, rules, self.redactor)
        return change() if change else None

    def _why_no_match(self, live: VcrRequest) -> str:
        cassette = self.cassette
        url = self.redactor.url(live.uri)
        file = with_names_masked(cassette.path, self.redactor)
        lines = [f"cassette: no match for {live.method} {url} in {file}."]
        if not cassette.data:
            cure = "delete it first" if cassette.rewound else "run pytest with --record-mode=once"
            lines.append(f"It has no calls. To record it, {cure}.")
            return "\n".join(lines)
        position, objections = cassette.nearest(live)
        recorded = cassette.data[position].request
        nearest = f"call {position}, {recorded.method} {self.redactor.url(recorded.uri)}"
        if objections:
            lines.append(f"Nearest is {nearest}, which differs in {', '.join(objections)}.")
        else:
            lines.append(f"It matches {nearest}, but each recording of it has been played.")
        change = self._change(live, position)
        if change:
            differences = change.candidates[0].differences[:_MOST_DIFFERENCES]
            lines += [f"There, {sentence(difference)}" for difference in differences]
        lines.append("To record the test again, run pytest with --record-mode=rewrite.")
        return "\n".join(lines)


def _unhandled(request: VcrRequest) -> Exception:
    """vcrpy's kind of `KeyError`, which only a suite that has imported it can tell apart."""
    kind = getattr(sys.modules.get("vcr.errors"), "UnhandledHTTPRequestError", KeyError)
    return kind(f"the cassette has no response for this {request.method} to {request.host}")
