"""Which recorded calls a recording run has outdated by its writes to the upstream."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import msgspec

from cassette.dialects.registry import dialect_for
from cassette.http.messages import Record, Request, Response
from cassette.matching.after_writes import AFTER_MARK, WRITE_MARK, number_in
from cassette.matching.playhead import test_id_of
from cassette.values.json import UNPARSABLE

_READS = ("GET", "HEAD")
_WRITES = ("POST", "PUT", "PATCH", "DELETE")
# A POST to such a path only reads what lies above its last word.
_QUESTION = re.compile(r"(?i)[/:]_?(?:m?search|query|count|lookup|list|validate|batchget)/?$")
_NAMING_KEYS = ("id", "uuid", "name", "slug", "key")

# A test's id, a server, and a path's segments.
_Resource = tuple[str, ...]
_PATH_START = 2


class Writes:
    """The writes of one run that adds to the `old` calls.

    A new write changes its own resource and the collections above it. It renews what it has
    deleted or created, with all that lies below. The `failed` calls are due another try.
    """

    def __init__(self, old: Sequence[Record], failed: Iterable[Record]) -> None:
        marks = (number_in(each.request, mark) for each in old for mark in (WRITE_MARK, AFTER_MARK))
        self._numbers = count(max(marks, default=0) + 1)
        self._read: set[tuple[str, ...]] = set()
        self._above_a_read: set[tuple[str, ...]] = set()
        for record in old:
            if _is_read(record.request):
                for path in (_subject(record.request, each) for each in record.request.paths):
                    self._read.add(path)
                    self._above_a_read.update(path[: end + 1] for end in range(len(path)))
        # By the number of the write that they followed, the methods and paths of the failed calls.
        self._failed: defaultdict[int, list[tuple[str, str]]] = defaultdict(list)
        for record in failed:
            request = record.request
            routes = self._failed[number_in(request, AFTER_MARK)]
            routes += [(request.method, path) for path in request.paths]
        # Each with the number of its latest write. Later writes to the live ones go upstream.
        self._changed: dict[_Resource, int] = {}
        self._renewed: dict[_Resource, int] = {}
        self._live: dict[_Resource, int] = {}
        self._owed: dict[tuple[str, str, str], int] = {}
        self._replayed: set[_Resource] = set()
        self._above_replayed: set[_Resource] = set()

    def note_new(self, request: Request, response: Response) -> int:
        """Note what the upstream has answered. Gives a number to a write that the tape reads."""
        if not self._read or not _has_written(request, response):
            return 0
        resource = _resource_of(request)
        read = [each for each in _up_from(resource) if each[_PATH_START:] in self._read]
        renewed = _renewed_by(request, response)
        read += [each for each in renewed if each[_PATH_START:] in self._above_a_read]
        if not read:
            return 0
        number = next(self._numbers)
        self._live.update(dict.fromkeys(read, number))
        self._note(resource, renewed, number)
        return number

    def note_replayed(self, request: Request, response: Response, number: int) -> None:
        """A write with a `number` still outdates reads, as its run may have ended before them."""
        if not _has_written(request, response):
            return
        resource = _resource_of(request)
        self._replayed.add(resource)
        self._above_replayed.update(_up_from(resource))
        if number:
            self._note(resource, _renewed_by(request, response), number)
            for method, path in self._failed[number]:
                self._owed[test_id_of(request), method, path] = number

    def outdating(self, request: Request) -> int:
        """The number of the latest write that the request's answer has to follow, or 0."""
        if not self._changed or request.session:
            return 0
        resources = _up_from(_resource_of(request))
        if _is_read(request):
            numbers = [self._renewed.get(each, 0) for each in resources]
            return max(self._changed.get(resources[0], 0), *numbers)
        if not _is_write(request):
            return 0
        # A second POST is a second order or mail, so it takes more than a changed path above it.
        if request.method == "POST":
            resources[1:] = [each for each in resources[1:] if each in self._renewed]
        # The reads that now go upstream have to show this write too. But if an earlier one was
        # replayed, this one may refer to something that the upstream does not have.
        in_step = [each for each in resources if each not in self._above_replayed]
        numbers = [self._live.get(each, 0) for each in in_step]
        # An older recording must not stand in for a try that failed, which a replay would serve.
        numbers.append(self._owed.get((test_id_of(request), request.method, request.path), 0))
        return max(numbers)

    def follows_replayed(self, request: Request) -> bool:
        """Whether a write to the request's resource, above it or below it was only replayed."""
        resource = _resource_of(request)
        return resource in self._above_replayed or not self._replayed.isdisjoint(_up_from(resource))

    def _note(self, resource: _Resource, renewed: list[_Resource], number: int) -> None:
        for latest, resources in ((self._changed, _up_from(resource)), (self._renewed, renewed)):
            for each in resources:
                latest[each] = max(number, latest.get(each, 0))


def _is_read(request: Request) -> bool:
    if request.method == "POST":
        return _QUESTION.search(request.path) is not None
    return request.method in _READS


def _is_write(request: Request) -> bool:
    # A model keeps nothing that is read back, and an MCP session has rules of its own.
    if request.method not in _WRITES or dialect_for(request.path):
        return False
    if request.session or b'"jsonrpc"' in request.body:
        return False
    return not _is_read(request)


def _has_written(request: Request, response: Response) -> bool:
    """A refusal changes nothing, and a call that broke is sent again by the next recording."""
    return 0 < response.status < 400 and not response.cut_off and _is_write(request)


def _renewed_by(request: Request, response: Response) -> list[_Resource]:
    resource = _resource_of(request)
    if request.method == "POST":
        return [(*resource, name) for name in _created(resource[-1], response)]
    return [resource] if request.method == "DELETE" else []


def _created(collection: str, response: Response) -> Iterator[str]:
    """The names that the answer to a POST gives to what it has added to a collection."""
    if location := response.header("location"):
        yield _segments(location.partition("?")[0])[-1]
    try:
        answer = msgspec.json.decode(response.body)
    except UNPARSABLE:
        return
    if not isinstance(answer, dict):
        return
    singular = collection.lower().removesuffix("s")
    for fields in (answer, answer.get("data"), answer.get(singular)):
        for key, value in fields.items() if isinstance(fields, dict) else ():
            name = key.lower().removeprefix(singular).lstrip("_")
            if name in _NAMING_KEYS and isinstance(value, str | int):
                yield _segments(str(value))[-1]


def _segments(path: str) -> tuple[str, ...]:
    return tuple(path.strip("/").split("/"))


def _subject(request: Request, path: str) -> tuple[str, ...]:
    """The segments of what a request reads or writes: `/items` for a search at `/items/search`."""
    return _segments(_QUESTION.sub("", path) if _is_read(request) else path)


def _resource_of(request: Request) -> _Resource:
    return test_id_of(request), request.origin, *_subject(request, request.path)


def _up_from(resource: _Resource) -> list[_Resource]:
    """The resource, and the collections above it."""
    return [resource[:length] for length in range(len(resource), _PATH_START, -1)]
