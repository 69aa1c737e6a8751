"""One cassette in use: its calls, which of them have been played, and what it will hold."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.formats.accepted import MARK
from cassette.http.checksums import without_wrong_checksums
from cassette.http.messages import Request
from cassette.redact import Redactor
from cassette.redact.redactor import mask_all
from cassette.vcrpy.matchers import objections
from cassette.vcrpy.messages import (
    Interaction,
    VcrRequest,
    VcrResponse,
    from_request,
    from_response,
    to_record,
)
from cassette.vcrpy.settings import RecordMode, VcrSettings

_Likeness = tuple[VcrRequest, list[str], list[tuple[str, str]]]


class Origin(NamedTuple):
    """Where a loaded call is from. A hook may have dropped some before it."""

    file: str
    number: int


class VcrCassette:
    """What the `vcr` fixture gives, with the attributes of `vcr.cassette.Cassette`.

    `data` has the loaded calls and then the new ones, though a new one may take an old one's place.
    `fresh` has the positions of the new ones, and `accepted` those of the file's marked calls.
    `unhandled` makes the error for a suite that asks for a response which is not there.
    """

    def __init__(
        self, path: str, settings: VcrSettings, unhandled: Callable[[VcrRequest], Exception]
    ) -> None:
        self.path = self._path = path
        self.settings = settings
        self.record_mode = settings.mode
        if self.record_mode == RecordMode.REWRITE:
            self.record_mode = RecordMode.NEW_EPISODES
        self.allow_playback_repeats = settings.allow_playback_repeats
        self.data: list[Interaction] = []
        self.loaded: list[Interaction] = []
        self.origins: list[Origin] = []
        self.fresh: list[int] = []
        self.accepted: set[int] = set()
        self.play_counts: Counter[int] = Counter()
        self.metadata: dict[str, Any] = {}
        self.rewound = False
        self.dirty = False
        self._unhandled = unhandled
        self._appended: list[int] = []
        self._matchers = settings.chosen_matchers
        # vcrpy's exception reads this, and `_path`.
        self._match_on = list(self._matchers)

    def __len__(self) -> int:
        return len(self.data)

    def __contains__(self, request: VcrRequest) -> bool:
        return any(map(self._is_playable, self._positions_of(request)))

    def __repr__(self) -> str:
        return f"<Cassette with {len(self)} calls>"

    @property
    def requests(self) -> list[VcrRequest]:
        return [call.request for call in self.data]

    @property
    def responses(self) -> list[VcrResponse]:
        return [call.response for call in self.data]

    @property
    def play_count(self) -> int:
        return self.play_counts.total()

    @property
    def all_played(self) -> bool:
        return len(self.play_counts) == len(self)

    @property
    def write_protected(self) -> bool:
        if self.record_mode == RecordMode.ONCE:
            return self.rewound
        return self.record_mode == RecordMode.NONE

    def rewind(self) -> None:
        self.play_counts.clear()

    def filter_request(self, request: VcrRequest) -> VcrRequest | None:
        # The suite may have made it with vcrpy's own class.
        ours = VcrRequest(request.method, request.uri, request.body, request.headers)
        return self.settings.filtered_request(ours)

    def append(self, request: VcrRequest, response: VcrResponse) -> None:
        asked = self.filter_request(request)
        answered = asked and self.settings.filtered_response(response)
        if asked and answered:
            self._appended.append(self.put(Interaction(asked, answered), None))

    def can_play_response_for(self, request: VcrRequest) -> bool:
        if self.record_mode == RecordMode.ALL:
            return False
        return (self.rewound or self.allow_playback_repeats) and request in self

    def play_response(self, request: VcrRequest) -> VcrResponse:
        position = next(filter(self._is_playable, self._positions_of(request)), None)
        if position is None:
            raise self._unhandled(request)
        self.play_counts[position] += 1
        return self.data[position].response

    def responses_of(self, request: VcrRequest) -> list[VcrResponse]:
        positions = self._positions_of(request)
        if not positions:
            raise self._unhandled(request)
        return [self.data[at].response for at in positions]

    def find_requests_with_most_matches(self, request: VcrRequest) -> list[_Likeness]:
        """The nearest request, the matchers that it passes, and those that it fails, with why."""
        if not self.data:
            return []
        position, failed = self.nearest(request)
        passed = [name for name in self._matchers if name not in failed]
        return [(self.data[position].request, passed, [(name, "") for name in failed])]

    def get_metadata(self, key: str, default: Any) -> Any:
        if key not in self.metadata:
            if self.write_protected:
                raise CassetteError(f"it has no metadata {key!r}; record it again", self.path)
            self.metadata[key] = default
            self.dirty = True
        return self.metadata[key]

    def load(self, file: str, calls: Iterable[Interaction]) -> None:
        self.rewound = True
        for number, call in enumerate(calls):
            loaded = self.settings.as_loaded(call, self)
            if not loaded:
                continue
            if file == self.path and MARK in call.request.headers:
                self.accepted.add(len(self))
            self.data.append(loaded)
            self.loaded.append(loaded)
            self.origins.append(Origin(file, number))

    def put(self, call: Interaction, position: int | None) -> int:
        """Take a new call, in the place of the one at `position` or else at the end."""
        if position is None:
            position = len(self)
            self.data.append(call)
        self.data[position] = call
        if position not in self.fresh:
            self.fresh.append(position)
        self.dirty = True
        return position

    def as_seen(self, request: Request) -> VcrRequest:
        """A live request with its body in the form that hooks and matchers know from vcrpy.

        That depends on the client, which the recordings show better than the request does.
        """
        live = from_request(request)
        place = live.method, live.path
        alike = [each for each in self.requests if (each.method, each.path) == place]
        for recorded in alike or self.requests:
            if live.body and recorded.has_parsed_body:
                live.parse_body()
                break
            if not live.body and recorded.body in (None, b""):
                live.body = recorded.body
                break
        return live

    def play(self, request: VcrRequest) -> int | None:
        """The position of the call that answers a filtered request, which now counts as played."""
        if self.record_mode == RecordMode.ALL:
            return None
        positions: Iterable[int] = range(len(self))
        # Without repeats, each caller is due a live answer, and not the one just recorded.
        if not self.allow_playback_repeats:
            positions = [*range(len(self.loaded)), *self._appended]
        for position in positions:
            if self._play_if_matching(request, position, self.data[position].request):
                return position
        return None

    def play_changed(self, request: VcrRequest, position: int) -> bool:
        """Play a call, if it will match once it has the request's URL and body."""
        recorded = self.data[position].request
        changed = VcrRequest(recorded.method, request.uri, request.body, recorded.headers)
        return self._play_if_matching(request, position, changed)

    def nearest(self, request: VcrRequest) -> tuple[int, list[str]]:
        """The position of the call that fewest matchers object to, and their names."""
        against = [list(objections(self._matchers, request, call.request)) for call in self.data]
        position = min(range(len(self)), key=lambda at: (len(against[at]), self.play_counts[at]))
        return position, against[position]

    def dropped(self, *, passed: bool) -> set[int]:
        """The positions of the file's calls that this run has replaced, or shown to be unused."""
        own = self._own_positions()
        if self.settings.drop_unused_requests and passed:
            return {at for at in own if not self.play_counts[at]}
        if self.record_mode != RecordMode.ALL:
            return set()
        asked = [self.data[at].request for at in self.fresh]
        return {at for at in own if any(self._matches(new, self.data[at]) for new in asked)}

    def calls_to_save(self, dropped: set[int], redactor: Redactor) -> list[Interaction]:
        """The file's calls that stay, and the new ones with their secrets masked."""
        saved = {}
        for position in sorted({*self._own_positions(), *self.fresh} - dropped):
            call = self.settings.as_saved(self.data[position], self)
            if call:
                saved[position] = call
        new = [saved[at] for at in self.fresh if at in saved]
        records = mask_all(map(to_record, new), redactor.record)
        for call, record in zip(new, records, strict=True):
            if record.request.url != to_record(call).request.url:
                call.request.uri = record.request.url
            was_parsed = call.request.has_parsed_body
            if call.request.body:
                call.request.body = record.request.body
                if was_parsed:
                    call.request.parse_body()
            call.request.headers = record.request.headers
            headers = without_wrong_checksums(record.response.headers, record.response.body)
            call.response.update(from_response(replace(record.response, headers=headers)))
        return list(saved.values())

    def _own_positions(self) -> list[int]:
        return [at for at, origin in enumerate(self.origins) if origin.file == self.path]

    def _positions_of(self, request: VcrRequest) -> list[int]:
        asked = self.filter_request(request)
        return [at for at, call in enumerate(self.data) if asked and self._matches(asked, call)]

    def _is_playable(self, position: int) -> bool:
        return self.allow_playback_repeats or not self.play_counts[position]

    def _play_if_matching(self, request: VcrRequest, position: int, recorded: VcrRequest) -> bool:
        if not self._is_playable(position):
            return False
        if any(objections(self._matchers, request, recorded)):
            return False
        self.play_counts[position] += 1
        return True

    def _matches(self, request: VcrRequest, call: Interaction) -> bool:
        return not any(objections(self._matchers, request, call.request))
