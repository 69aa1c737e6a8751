"""Filters new calls for another tool's tape as its old calls were filtered.

A suite's filters are code that the command line never sees. What they hid shows where a live
request matches an old one, and must not come back into the file.
"""

from msgspec.structs import replace

from cassette.http.messages import Record, Request, Response
from cassette.matching.echo import echoed
from cassette.matching.matcher import Hit, TapeMatcher
from cassette.matching.playhead import Playhead
from cassette.matching.policies import Rules
from cassette.redact import Redactor


class Filters:
    """What the requests of a run have shown of the filters that the `old` calls went through."""

    def __init__(self, old: list[Record], rules: Rules, redactor: Redactor) -> None:
        self._old = old
        self._matcher = TapeMatcher(old, rules, redactor, foreign={call.file for call in old})
        self._in_requests: dict[str, str] = {}
        self._in_responses: dict[str, str] = {}
        self._by_url: dict[str, Request] = {}

    def request(self, live: Request) -> Request:
        """The request with its URL as the tape spells it, and with the tape's placeholders."""
        hit = self._matcher.decide(live, Playhead())
        body = echoed(Response(200, chunks=(live.body,)), self._in_requests, {}).body
        if type(hit) is Hit:
            self._by_url[live.url] = self._old[hit.position].request
            if hit.values:
                body = self._old[hit.position].request.body
                self._learn(hit.values)
        taped = self._by_url.get(live.url, live)
        return replace(taped, method=live.method, headers=live.headers, body=body)

    def response(self, live: Response) -> Response:
        return echoed(live, self._in_responses, {})

    def _learn(self, values: dict[str, str]) -> None:
        for placeholder, value in values.items():
            self._in_requests[value] = placeholder
            # A suite may filter its requests alone, and its tests may look for the value.
            if not any(value.encode() in call.response.body for call in self._old):
                self._in_responses[value] = placeholder
