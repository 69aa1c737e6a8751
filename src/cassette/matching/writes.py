"""Which recorded reads a recording run may have outdated by its writes to the upstream."""

from cassette.dialects.registry import dialect_for
from cassette.http.messages import Request
from cassette.matching.playhead import test_id_of

_READS = ("GET", "HEAD")
_WRITES = ("POST", "PUT", "PATCH", "DELETE")

# A test's id, a server, and a path's segments.
_Resource = tuple[str, ...]


class Writes:
    """The resources that new calls may have changed: their own, and the collections above."""

    def __init__(self) -> None:
        self._changed: set[_Resource] = set()

    def note(self, request: Request) -> None:
        # A model keeps nothing that is read back, and an MCP session has rules of its own.
        if request.method not in _WRITES or dialect_for(request.path):
            return
        if request.session or b'"jsonrpc"' in request.body:
            return
        resource = _resource_of(request)
        self._changed.update(resource[:length] for length in range(3, len(resource) + 1))

    def outdate(self, request: Request) -> bool:
        return request.method in _READS and _resource_of(request) in self._changed


def _resource_of(request: Request) -> _Resource:
    return test_id_of(request), request.origin, *request.path.strip("/").split("/")
