"""What a new call has to share with an old one, for the old one to stay in its place on a tape."""

import re
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

from cassette.http.messages import Record
from cassette.http.streams import media_type
from cassette.matching.chooser import owner_pattern
from cassette.matching.message_match import untimed_messages
from cassette.values.words import words

# Headers that may have another value on every call.
_TIMING_HEADER = re.compile(r"time|latency|duration")
_ID_HEADER = re.compile(r"request|trace|-id$")


class Likeness:
    """Gives equal keys to calls that a replay of the `fresh` ones could not tell apart."""

    def __init__(self, fresh: list[Record], request_key: Callable[[Record], bytes]) -> None:
        self._fresh = fresh
        self._request_key = request_key

    def key(self, record: Record) -> Hashable:
        request = record.request
        response = record.response
        # A multipart body's boundary is new each time.
        content_type = media_type(request.headers.get("content-type", ""))
        sent = self._lasting({**request.headers, "content-type": content_type}.items())
        asked = request.origin, owner_pattern(record), sent, self._request_key(record)
        ending = response.cut_off, response.abandoned, response.left_open
        headers = self._lasting(response.headers)
        body = response.body, response.packed
        return asked, response.status, headers, body, ending, untimed_messages(record)

    def _lasting(self, headers: Iterable[tuple[str, str]]) -> Hashable:
        return tuple(sorted(header for header in headers if not self._is_passing(*header)))

    def _is_passing(self, name: str, value: str) -> bool:
        """Whether a header is a timing, or an id that no new request goes on to use."""
        if _TIMING_HEADER.search(name):
            return True
        if not _ID_HEADER.search(name):
            return False
        return not self._words_asked.issuperset(words(value.encode(errors="replace")))

    @cached_property
    def _words_asked(self) -> set[bytes]:
        found: set[bytes] = set()
        for record in self._fresh:
            found.update(words(record.request.target.encode(errors="replace")))
            found.update(words(record.request.body))
        return found
