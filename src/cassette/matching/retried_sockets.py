"""Which of a tape's WebSockets the new ones replace, though their clients said other things."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from cassette.formats.accepted import is_accepted
from cassette.http.messages import NO_CLOSE_CODE, Message, Record
from cassette.matching.message_match import client_side, object_in
from cassette.matching.policies import View
from cassette.values.json import Json

_GOOD_CLOSES = (1000, 1001, NO_CLOSE_CODE)
# A client that closes sooner after its last message was not waiting for a reply.
_SHORTEST_WAIT_MS = 1000


class _Socket(Struct):
    """What a client has `said`, and the `opening` of that, up to the model's first reply.

    It is `unanswered` if the client had the last word or the model stopped halfway, and `let_down`
    if the client wanted more. After its last word, it `heard` so many messages, and then `idle_ms`
    passed until the close.
    """

    handshake: Json
    said: list[Json]
    opening: list[Json]
    ended_badly: bool
    unanswered: bool
    let_down: bool
    heard: int
    idle_ms: float


def _ended_badly(record: Record) -> bool:
    """Whether a WebSocket was never closed, or its server reported a failure."""
    for message in record.response.messages:
        if message.sender == "server" and _reports_failure(message):
            return True
        if message.close is not None:
            return message.sender == "server" and message.close not in _GOOD_CLOSES
    return True


def _reports_failure(message: Message) -> bool:
    if b'"error"' not in message.data:
        return False
    event = object_in(message)
    response = event.get("response")
    has_failed = isinstance(response, dict) and response.get("status") == "failed"
    return has_failed or event.get("type") == "error"


def replaced_sockets(
    old: Sequence[Record], waiting: Collection[int], fresh: Sequence[Record], view: View
) -> set[int]:
    """Of the `waiting` old calls, the WebSockets that a new one replaces though it says more.

    An unfinished one goes for one that has got further. A marked one goes for one that opens
    alike, since a new reply may change all that the client says next.
    """
    candidates = _sockets(old, waiting, view)
    if not candidates:
        return set()
    known = list(_sockets(old, range(len(old)), view).values())
    replaced = set()
    for new in _sockets(fresh, range(len(fresh)), view).values():
        has_forerunner = any(new.said == each.said for each in known)
        for at, socket in candidates.items():
            if at in replaced or socket.handshake != new.handshake:
                continue
            if socket.ended_badly and _begins_with(new.said, socket.said):
                replaced.add(at)
            elif is_accepted(old[at]) and socket.opening == new.opening and not has_forerunner:
                replaced.add(at)
                has_forerunner = True
    return replaced


def spoils(
    old: Sequence[Record], fresh: Sequence[Record], view: View, *, run_failed: bool
) -> list[int]:
    """The new WebSockets that went worse than an old one on their URL.

    In a run that failed, those are all that ended badly or early. Any other run may have provoked
    an error, so there the same words must have always gone well before.
    """
    known = _sockets(old, range(len(old)), view)
    if not known:
        return []
    worse = []
    for at, new in _sockets(fresh, range(len(fresh)), view).items():
        rivals = [socket for socket in known.values() if socket.handshake == new.handshake]
        good = [socket.said for socket in rivals if not socket.ended_badly]
        begins_one = any(_begins_with(said, new.said) for said in good)
        twins = [socket for socket in rivals if socket.said == new.said]
        has_new_error = new.ended_badly and not any(twin.ended_badly for twin in twins)
        has_new_silence = new.let_down and not any(twin.unanswered for twin in twins)
        has_stalled = bool(twins) and all(_stalls(new, twin) for twin in twins)
        is_short = begins_one and new.said not in good
        is_outage = begins_one and (has_new_error or has_new_silence or has_stalled)
        if is_outage or (run_failed and (is_short or (good and new.ended_badly))):
            worse.append(at)
    return worse


def _stalls(new: _Socket, twin: _Socket) -> bool:
    """The sign of half a reply in any API: the client heard less, and waited far longer."""
    return new.heard < twin.heard and new.idle_ms >= twin.idle_ms + _SHORTEST_WAIT_MS


def _sockets(
    records: Sequence[Record], positions: Collection[int], view: View
) -> dict[int, _Socket]:
    opened = sorted(at for at in positions if records[at].response.status == 101)
    return {at: _socket_of(records[at], view) for at in opened}


def _socket_of(record: Record, view: View) -> _Socket:
    from cassette.matching.socket_turns import ends_within_reply, is_models_reply

    before = takewhile(lambda message: not is_models_reply(message), record.response.messages)
    opening = replace(record, response=replace(record.response, messages=tuple(before)))
    handshake = view.of(record.request, record.request.paths[0])
    messages = record.response.messages
    senders = [message.sender for message in messages if message.close is None]
    heard = len(list(takewhile(lambda sender: sender == "server", reversed(senders))))
    unanswered = not heard or ends_within_reply(messages)
    close = next((message for message in messages if message.close is not None), None)
    waited = close is None or close.sender == "server" or close.delay_ms >= _SHORTEST_WAIT_MS
    return _Socket(
        handshake,
        client_side(record, view),
        client_side(opening, view),
        ended_badly=_ended_badly(record),
        unanswered=unanswered,
        let_down=unanswered and waited,
        heard=heard,
        idle_ms=close.delay_ms if close else 0,
    )


def _begins_with(said: list[Json], beginning: list[Json]) -> bool:
    return said[: len(beginning)] == beginning
