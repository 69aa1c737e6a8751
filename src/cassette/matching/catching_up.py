"""Whether a live server has come to where a recording has left its client.

It has if it says again all that the client was told, but for ids and times. From then on, each
side's ids are put into the other's words.
"""

from collections.abc import Sequence

from cassette.http.messages import Message
from cassette.matching.dialogue import paired_ids
from cassette.matching.echo import echoed_messages
from cassette.matching.message_match import object_in
from cassette.values.json import Json, canonical_bytes

_FRAMING = ("event_id", "obfuscation", "created", "timestamp")


class CatchingUp:
    """The ids that a client was given from a tape, and the live server's for the same things."""

    def __init__(self) -> None:
        self._live_ids: dict[str, str] = {}
        self._told_ids: dict[str, str] = {}

    def agrees(self, told: Message, live: Message) -> bool:
        for old, new in paired_ids(object_in(told), object_in(live)):
            if old != new:
                self._live_ids.setdefault(old, new)
                self._told_ids.setdefault(new, old)
        [expected] = self.for_server([told])
        return _meaning(expected) == _meaning(live)

    def for_server(self, messages: Sequence[Message]) -> list[Message]:
        return _renamed(messages, self._live_ids)

    def for_client(self, messages: Sequence[Message]) -> list[Message]:
        return _renamed(messages, self._told_ids)


def _renamed(messages: Sequence[Message], ids: dict[str, str]) -> list[Message]:
    return list(echoed_messages(messages, ids, {}) if ids else messages)


def _meaning(message: Message) -> tuple[bytes, int | None]:
    value = object_in(message)
    return canonical_bytes(_timeless(value)) if value else message.data, message.close


def _timeless(value: Json) -> Json:
    if type(value) is list:
        return list(map(_timeless, value))
    if type(value) is not dict:
        return value
    lasting = [key for key in value if key not in _FRAMING and not key.endswith("_at")]
    return {key: _timeless(value[key]) for key in lasting}
