"""Compares a client's message with a recorded one, as if each were the body of a request.

So the policies, the masks and the diagnosis of calls hold for messages too.
"""

from msgspec import Struct
from msgspec.structs import replace

from cassette.errors import place
from cassette.http.audio import AudioChunk, audio_chunk
from cassette.http.messages import Message, Record, Request, Response
from cassette.log import LogEntry
from cassette.matching.diagnosis import Diagnosis
from cassette.matching.echo import renamed_values
from cassette.matching.explain import Explainer
from cassette.matching.matcher import Hit, TapeMatcher
from cassette.matching.phrases import miss_message, shortened, what_changed
from cassette.matching.policies import View
from cassette.values.json import UNPARSABLE, Json, canonical_bytes, parse_json

# The client numbers its events as it likes.
_EVENT_ID = "event_id"
_ANSWERED = Response(200, chunks=(b"{}",))
_RECORD_AGAIN = "If this message is right, record it with `cassette record`."


class MessageMiss(Struct, frozen=True):
    """Why no recording has a message: in full, and as a `gist` for where there is little room.

    Of several misses, the one with the least `distance` says most.
    """

    text: str
    gist: str
    diagnosis: Diagnosis
    distance: float = float("inf")


def object_in(message: Message) -> dict[str, Json]:
    """A message's JSON object. Empty if it is anything else."""
    try:
        value = parse_json(message.data)
    except UNPARSABLE:
        return {}
    return value if type(value) is dict else {}


def kind_of(message: Message) -> str:
    """What sort of message it is: its `type` or `method`, or else its keys."""
    if message.close is not None:
        return "close"
    value = object_in(message)
    for key in ("type", "method"):
        if type(value.get(key)) is str:
            return str(value[key])
    if value:
        return ", ".join(sorted(value))
    return "binary" if message.binary else "text"


def client_side(record: Record, view: View) -> list[Json]:
    """What the client said in a WebSocket, as it counts. That tells those on one URL apart."""
    said: list[Json] = []
    if record.response.status != 101:
        return said
    for message in record.response.messages:
        if message.sender == "client" and message.close is None:
            value = object_in(message)
            body = canonical_bytes(_without_ids(value)) if value else message.data
            said.append(view.of(Request("POST", "/", body=body), "/"))
    return said


def _without_ids(value: Json) -> Json:
    """A client repeats the ids that the server has made, which are new in each recording."""
    if type(value) is list:
        return list(map(_without_ids, value))
    if type(value) is dict:
        return {key: _without_ids(member) for key, member in value.items() if not names_id(key)}
    return value


def names_id(key: str) -> bool:
    return key == "id" or key.endswith(("_id", "Id"))


def untimed_messages(record: Record) -> tuple[Message, ...]:
    """A call's dialogue without its timing, to tell whether a new recording came out the same."""
    return tuple(replace(message, delay_ms=0) for message in record.response.messages)


def as_call(record: Record, message: Message) -> Record:
    """One of a record's messages as a POST, so that its API's dialect reads a Responses turn."""
    request = Request("POST", record.request.path, body=message.data)
    return replace(record, request=request, response=_ANSWERED)


def matcher_of(calls: list[Record], tapes: TapeMatcher) -> TapeMatcher:
    """A matcher of messages that `as_call` has made, under the rules of the tape's matcher."""
    requests = [call.request for call in calls]
    rules = tapes.rules
    # A key may belong to other messages, or to the tape's calls.
    keys = [
        key for key in rules.keys if View(replace(rules, keys=(key,))).unknown_key(requests) is None
    ]
    rules = replace(rules, keys=tuple(keys), ignore=(*rules.ignore, f"body.{_EVENT_ID}"))
    return TapeMatcher(calls, rules, tapes.redactor, repeat=False)


class MessageMatcher:
    """Matches live messages with those of one record, under the rules of the tape's matcher."""

    def __init__(self, record: Record, matcher: TapeMatcher) -> None:
        self.warnings: list[LogEntry] = []
        self.messages = list(record.response.messages)
        self._record = record
        self._matcher = matcher
        self._audio: dict[int, AudioChunk | None] = {}

    def audio_at(self, position: int) -> AudioChunk | None:
        if position not in self._audio:
            self._audio[position] = audio_chunk(self.messages[position])
        return self._audio[position]

    def match(self, position: int, live: Message) -> dict[str, str] | None:
        """This run's values for the recorded ones that do not count; None if the two differ."""
        recorded = self.messages[position]
        if recorded.binary != live.binary:
            return None
        if recorded.data == live.data:
            return {}
        old = object_in(recorded)
        new = object_in(live)
        values = {}
        if type(old.get(_EVENT_ID)) is str and type(new.get(_EVENT_ID)) is str:
            values[old.pop(_EVENT_ID)] = new.pop(_EVENT_ID)
        if old and canonical_bytes(old) == canonical_bytes(new):
            return values
        # A loose policy forgives other words, but an answer is of no use to another sort of event.
        if old.get("type") != new.get("type"):
            return None
        matcher = self._matcher_of([position])
        request = as_call(self._record, live).request
        hit = matcher.play(request)
        if type(hit) is not Hit:
            return None
        if hit.loose:
            diagnosis = Explainer(matcher).explain(request, hit)
            if diagnosis.candidates:
                self.warnings.append(LogEntry("warning", diagnosis.hint))
        hidden = matcher.view.hidden
        forgiven = renamed_values(
            hidden(hit.record.request), hidden(hit.request), matcher.playhead()
        )
        return values | forgiven | (hit.values or {})

    def miss(self, positions: list[int], live: Message, number: int) -> MessageMiss:
        """Why the client's message of this `number` is none of those at `positions`."""
        asked = self._record.request
        where = place(self._record.file, self._record.line)
        redactor = self._matcher.redactor
        subject = f"message {number} ({kind_of(live)}) of {asked.method} {asked.via or asked.path}"
        subject = redactor.text(subject)
        if not positions:
            words = shortened(redactor.text(live.data.decode(errors="replace")), 200)
            gist = f"the recording has no further message, but got {words}"
        elif audio_chunk(live) and self.audio_at(positions[0]):
            gist = "the audio is not the recorded audio"
        elif self.audio_at(positions[0]):
            gist = "the recorded audio goes on"
        elif self.messages[positions[0]].binary != live.binary:
            gist = "one is a binary frame, and the other text"
        else:
            return self._diagnosed(positions, live, subject)
        hint = f"Nearest is {where}, where {gist}\n{_RECORD_AGAIN}"
        diagnosis = Diagnosis("miss", self._matcher.rules.policy, 0, 1, hint)
        return MessageMiss(f"cassette: no match for {subject}. {hint}", gist, diagnosis)

    def _diagnosed(self, positions: list[int], live: Message, subject: str) -> MessageMiss:
        matcher = self._matcher_of(positions)
        request = as_call(self._record, live).request
        diagnosis = Explainer(matcher).explain(request, "miss", top=1)
        text = miss_message(request, diagnosis)
        text = text.replace(f"{request.method} {request.path}", subject, 1)
        differences = diagnosis.candidates[0].differences
        if not differences:
            return MessageMiss(text, "no match", diagnosis)
        first = differences[0]
        gist = f"{first.path} {what_changed(first)}"
        return MessageMiss(text, gist, diagnosis, len(differences))

    def _matcher_of(self, positions: list[int]) -> TapeMatcher:
        calls = [as_call(self._record, self.messages[at]) for at in positions]
        return matcher_of(calls, self._matcher)
