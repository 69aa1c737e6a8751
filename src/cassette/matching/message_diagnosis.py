"""A dialogue's messages as a request, which `--misses` saves and `diagnose` explains."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cassette.errors import place
from cassette.formats.dialogues import StoredDialogueMessage, dialogue_fields, read_messages
from cassette.http.messages import WEBSOCKET, Message, Request
from cassette.matching.diagnosis import Diagnosis, Match
from cassette.matching.dialogue import DialoguePlayer
from cassette.matching.explain import Explainer
from cassette.matching.matcher import TapeMatcher
from cassette.matching.message_match import as_call, kind_of, matcher_of
from cassette.matching.player import TapePlayer
from cassette.redact import Redactor
from cassette.redact.dialogues import masked_messages


class _Said(Struct, forbid_unknown_fields=True):
    messages: list[StoredDialogueMessage]
    media: str = ""


def saved_socket(handshake: Request, said: Sequence[Message], redactor: Redactor) -> Request:
    """The masked handshake, with all that its client has said for a body, as a tape stores it."""
    masked = redactor.for_matching(handshake)
    fields = dialogue_fields(masked_messages(said, redactor), trees=True)
    return replace(masked, body=msgspec.json.encode(fields))


def diagnose_messages(tapes: TapePlayer, request: Request, top: int) -> Diagnosis | None:
    """The verdict on a `saved_socket`, or on a single message. None if it is neither."""
    said = _said_in(request)
    if said is None:
        return _of_one_message(tapes.matcher, request, top)
    handshake = replace(request, body=b"")
    positions = tapes.dialogues_for(handshake, repeat=True)
    if not positions:
        return tapes.explain(handshake, "", top)
    records = [tapes.matcher.records[at] for at in positions]
    misses = []
    # The client repeats the ids of the recording that it began with, which may be any.
    for tried in [records, *([record] for record in records)]:
        player = DialoguePlayer(tried, tapes.matcher)
        for message in said:
            player.due()
            miss = player.hear(message)
            if miss:
                misses.append((-len(player.heard), miss.distance, miss))
                break
        else:
            return _served_by(player, tapes.matcher)
    misses.sort(key=lambda found: found[:2])
    furthest, _, nearest = misses[0]
    candidates = []
    for reached, _, miss in misses:
        if reached == furthest:
            candidates += [each for each in miss.diagnosis.candidates if each not in candidates]
    hint = (
        f"The client's message {-furthest} ({kind_of(said[-furthest - 1])}) is the first to miss."
    )
    hint = f"{tapes.matcher.redactor.text(hint)} {nearest.diagnosis.hint}"
    total = len(tapes.matcher.records)
    return replace(nearest.diagnosis, total=total, hint=hint, candidates=candidates[:top])


def _said_in(request: Request) -> Sequence[Message] | None:
    if request.method != WEBSOCKET:
        return None
    try:
        said = msgspec.json.decode(request.body, type=_Said)
        messages = read_messages(said.messages, said.media)
    except (msgspec.DecodeError, ValueError):
        return None
    return [message for message in messages if message.sender == "client" and not message.close]


def _served_by(player: DialoguePlayer, matcher: TapeMatcher) -> Diagnosis:
    record = player.records[player.choice]
    policy = matcher.rules.policy
    hints = [f"Served by {place(record.file, record.line)}."]
    hints += [warning.message for warning in player.take_warnings()]
    match = Match(record.file, record.index, record.line, policy)
    return Diagnosis("hit", policy, 0, len(matcher.records), " ".join(hints), match)


def _of_one_message(matcher: TapeMatcher, request: Request, top: int) -> Diagnosis | None:
    """Compares a body with each client's message of its kind, wherever in a dialogue that is."""
    if not request.body:
        return None
    kind = kind_of(Message("client", request.body))
    calls = []
    for record in matcher.records:
        if request.path and set(request.paths).isdisjoint(record.request.paths):
            continue
        for message in record.response.messages:
            if message.sender == "client" and kind_of(message) == kind:
                calls.append(as_call(record, message))
    if not calls:
        return None
    live = replace(calls[0].request, body=request.body)
    calls = [replace(call, request=replace(call.request, path=live.path)) for call in calls]
    among_messages = matcher_of(calls, matcher)
    return Explainer(among_messages).explain(live, among_messages.play(live), top=top)
