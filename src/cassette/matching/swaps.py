"""Tells when a request gives a recording's parallel tool results to each other's calls.

That is a fault of the program, which no policy may hide behind the answer to the right pairing.
"""

from collections.abc import Sequence

from cassette.dialects.anchor import content_of_result
from cassette.dialects.tool_results import call_name, parallel_results
from cassette.http.messages import Record, Request
from cassette.matching.policies import View
from cassette.values.json import canonical_bytes

# The call that each result names, and what it says, in the order of the calls.
_Run = list[tuple[str, bytes]]


class Swaps:
    """Compares requests with the `records`. What the view ignores or masks does not count."""

    def __init__(self, records: Sequence[Record], view: View) -> None:
        self._records = records
        self._view = view
        self._recorded: dict[int, list[_Run]] = {}

    def has_results(self, position: int) -> bool:
        """Whether a record has any that could be swapped. Most do not, which spares the request."""
        if position not in self._recorded:
            self._recorded[position] = self._runs(self._records[position].request)
        return bool(self._recorded[position])

    def are_in(self, request: Request, position: int) -> bool:
        """Whether a masked request swaps any results of a record that `has_results`."""
        # The runs are paired from the end, since a program may drop old turns.
        recorded = reversed(self._recorded[position])
        live = reversed(self._runs(request))
        return any(map(_is_swapped, recorded, live))

    def _runs(self, request: Request) -> list[_Run]:
        runs = []
        for results in parallel_results(self._view.whole(request, request.path).get("body")):
            contents = [canonical_bytes(content_of_result(result)) for result in results]
            runs.append(list(zip(map(call_name, results), contents, strict=True)))
        return runs


def _is_swapped(recorded: _Run, live: _Run) -> bool:
    old_calls, old_contents = zip(*recorded, strict=True)
    new_calls, new_contents = zip(*live, strict=True)
    if sorted(old_contents) != sorted(new_contents):
        return False
    if sorted(old_calls) == sorted(new_calls) and len(set(old_calls)) == len(old_calls):
        return dict(recorded) != dict(live)
    # With new ids, or none, only its position tells which call is which.
    return old_contents != new_contents
