"""Where each format keeps the parts of its requests and responses, for editing them in place."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from msgspec import Struct

from cassette.formats import cassetter, go_vcr, har, mooncassette, native, ruby_vcr, vcrpy
from cassette.formats.packing import BodyPlace, Packing
from cassette.values.json import Json
from cassette.values.paths import Path, Pattern, find

# A name, its value, and the path from the message to that value.
Field = tuple[Json, Json, Path]

_URL_KEYS = ("uri", "url", "request_uri", "redirectURL")
_NATIVE_BODIES: dict[str, Packing] = {
    "json": "tree",
    "text": "text",
    "base64": "base64",
    "events": "events",
}


class StoredMessage(Struct):
    """A request or a response as a tape stores it.

    `path` leads from the top of the file to `fields`; all other paths start from there.
    """

    path: Path
    side: str
    fields: dict[str, Json]
    bodies: list[BodyPlace]

    def urls(self) -> Iterator[Field]:
        for key in _URL_KEYS:
            if isinstance(self.fields.get(key), str):
                yield key, self.fields[key], (key,)

    def headers(self) -> list[Field]:
        return self._named(("headers",), ("trailer",), ("metadata",))

    def parameters(self) -> list[Field]:
        """The query and form fields, which HAR and go-vcr list beside the URL and the body."""
        return self._named(("queryString",), ("postData", "params"), ("form",))

    def cookies(self) -> list[Field]:
        return self._named(("cookies",))

    def sizes(self) -> Iterator[tuple[Path, Json]]:
        """The numbers, other than a header, that give the body's length."""
        for pattern in (("content_length",), ("bodySize",), ("content", "size")):
            yield from find(self.fields, pattern)

    def _named(self, *places: Path) -> list[Field]:
        """The named values at these places. A list of values gives a field for each."""
        fields: list[Field] = []
        for place in places:
            if place[0] not in self.fields:
                continue
            for name, value, path in _members_at(self.fields, place):
                if isinstance(value, list):
                    fields += [(name, item, (*path, number)) for number, item in enumerate(value)]
                else:
                    fields.append((name, value, path))
        return fields


def _members_at(message: dict[str, Json], place: Path) -> Iterator[Field]:
    """The members of the mapping, or of the list of `{name, value}`, at a place."""
    for path, holder in find(message, place):
        if isinstance(holder, dict):
            for name, value in holder.items():
                yield name, value, (*path, name)
        elif isinstance(holder, list):
            for number, pair in enumerate(holder):
                if isinstance(pair, dict) and "name" in pair and "value" in pair:
                    yield pair["name"], pair["value"], (*path, number, "value")


def _native_body(message: dict[str, Json]) -> BodyPlace | None:
    for key, packing in _NATIVE_BODIES.items():
        if message.get(key) is not None:
            return (key,), packing
    return None


def _pairs_in(*calls: str) -> dict[Pattern, str]:
    """The patterns of the requests and the responses in the list at the path `calls`."""
    return {(*calls, None, side): side for side in ("request", "response")}


_INTERACTIONS = _pairs_in("interactions")
_NATIVE_MESSAGES: dict[Pattern, str] = {
    ("calls", None, "response", "messages", None): "response",
    ("calls", None, "messages", None): "response",
}
_CASSETTER_EXTRAS: dict[Pattern, str] = {
    **_pairs_in("grpc_interactions"),
    ("ws_interactions", None): "request",
    ("ws_interactions", None, "frames", None): "response",
}
# For each format: where its messages are, with the side of each, and how to find a body.
_FORMATS: dict[str, tuple[dict[Pattern, str], Callable[[dict[str, Json]], BodyPlace | None]]] = {
    native.NAME: (_pairs_in("calls") | _NATIVE_MESSAGES, _native_body),
    "vcrpy": (_INTERACTIONS, vcrpy.body_place),
    "langchain": (
        {("requests", None): "request", ("responses", None): "response"},
        vcrpy.body_place,
    ),
    "cassetter": (_INTERACTIONS | _CASSETTER_EXTRAS, cassetter.body_place),
    "ruby-vcr": (_pairs_in("http_interactions"), ruby_vcr.body_place),
    "go-vcr": (_INTERACTIONS, go_vcr.body_place),
    "har": (_pairs_in(*har.ENTRIES), har.body_place),
    "mooncassette": (_INTERACTIONS, mooncassette.body_place),
}


def stored_messages(value: Json, format_name: str) -> list[StoredMessage]:
    """A tape's messages in the order of the calls, each request before its response."""
    sides, body_place = _FORMATS[format_name]
    messages = []
    for pattern, side in sides.items():
        for path, fields in find(value, pattern):
            if not isinstance(fields, dict):
                continue
            place = body_place(fields)
            bodies = [place] if place else []
            if format_name == "mooncassette" and fields.get("stream"):
                bodies.append((("stream",), "events"))
            messages.append(StoredMessage(path, side, fields, bodies))
    return sorted(messages, key=lambda message: call_index(message.path) or 0)


def server_streams(value: Json, messages: list[StoredMessage]) -> list[list[StoredMessage]]:
    """For each dialogue, the server's messages that have a body, over all its entries."""
    streams: defaultdict[Path, list[StoredMessage]] = defaultdict(list)
    call_entries: list[int] = []
    for message in messages:
        key, entry, *below = message.path
        if key == "calls" and below == ["request"]:
            call_entries.append(int(entry))
        fields = message.fields
        is_servers = fields.get("from") == "server" or fields.get("direction") == "recv"
        if not is_servers or not message.bodies:
            continue
        if key == "calls" and below[0] == "messages":
            entry = call_entries[int(value[key][entry]["continues"])]
        streams[key, entry].append(message)
    return list(streams.values())


def stored_media(value: Json) -> Iterator[tuple[Path, str]]:
    """The base64 in which a native tape keeps its dialogues' binary frames and audio."""
    for pattern in _NATIVE_MESSAGES:
        yield from find(value, (*pattern[:-2], "media"))


def call_index(path: Path) -> int | None:
    """The position of the call that a path leads into."""
    return next((step for step in path if isinstance(step, int)), None)
