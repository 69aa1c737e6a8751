"""Tells tape formats apart by their top-level keys and, where those agree, by the first call."""

import json
import re
from importlib import import_module

from cassette.errors import CassetteError
from cassette.formats.text.documents import Document
from cassette.http.messages import Tape
from cassette.values.json import Json

_NATIVE = "cassette"
# Each module has a function `read`, and is loaded only for a tape of its format.
_MODULES = {
    _NATIVE: "native",
    "vcrpy": "vcrpy",
    "langchain": "langchain",
    "cassetter": "cassetter",
    "ruby-vcr": "ruby_vcr",
    "go-vcr": "go_vcr",
    "har": "har",
    "mooncassette": "mooncassette",
}
_TOML_CALL = re.compile(
    r"""^[ \t]*\[\[[ \t"']*(ws_|grpc_)?interactions[ \t"']*\]\]""", re.MULTILINE
)


class OtherKindError(CassetteError):
    """A file is another tool's, and holds no HTTP calls that we read. It need not be damaged."""


def is_toml_cassette(data: bytes) -> bool:
    """Whether a TOML file is one of cassetter's recordings, and not settings."""
    text = data.decode(json.detect_encoding(data), "replace")
    return _TOML_CALL.search(text) is not None


def other_kind(what: str, file: str) -> OtherKindError:
    return OtherKindError(f"cassette does not read this kind of file: {what}", file)


def is_fixture_file(document: Document) -> bool:
    return document.has("fixtures") or document.has("mcpFakes")


def read_tape(document: Document) -> Tape | None:
    """The tape that a document holds; None if it is something else."""
    if document.value is None:
        return Tape(document.file, _NATIVE, [])
    name = format_of(document)
    if name is None:
        return None
    reader = import_module(f"cassette.formats.{_MODULES[name]}")
    return Tape(document.file, name, reader.read(document))


def format_of(document: Document) -> str | None:
    value = document.value
    if document.has("cassette"):
        return _NATIVE
    if document.has("interactions"):
        if value.get("format") == "mooncassette":
            return "mooncassette"
        _refuse_other_kinds(document)
        return _kind_of_interactions(value)
    if document.has("ws_interactions"):
        return "cassetter"
    if document.has("http_interactions"):
        return "ruby-vcr"
    if document.has("log") and isinstance(value["log"], dict) and "entries" in value["log"]:
        return "har"
    if document.has("requests") and document.has("responses"):
        return "langchain"
    if "host" in _first(value, "request") and _first(value, "response"):
        raise CassetteError(
            "this is a vcrpy cassette from before 1.0; run `python -m vcr.migration` on it",
            document.file,
        )
    return None


def _refuse_other_kinds(document: Document) -> None:
    """Contracts, and recordings of WebSockets or gRPC, have `interactions` too."""
    entries = document.value["interactions"]
    if document.has("consumer") and document.has("provider"):
        what = "it is a Pact contract"
    elif entries and isinstance(entries, list) and all(map(_is_of_another_protocol, entries)):
        keys = ", ".join(str(key)[:30] for key in list(entries[0])[:5])
        what = f"its `interactions` are no HTTP calls (the first has the keys {keys})"
    else:
        return
    raise other_kind(what, document.file)


def _is_of_another_protocol(entry: Json) -> bool:
    if not entry or not isinstance(entry, dict):
        return False
    request = _first([entry], "request")
    response = _first([entry], "response")
    return not (request.keys() & {"method", "uri", "url"} or response.keys() & {"status", "code"})


def _kind_of_interactions(value: dict[str, Json]) -> str:
    """Which of the three YAML formats with a list of `interactions` this is."""
    from cassette.formats import cassetter

    request = _first(value["interactions"], "request")
    response = _first(value["interactions"], "response")
    if "url" in request and "uri" not in request:
        return "go-vcr"
    body = response.get("body")
    if (isinstance(body, dict) and "type" in body) or value.keys() & cassetter.OTHER_PROTOCOLS:
        return "cassetter"
    return "vcrpy"


def _first(entries: Json, side: str) -> dict[str, Json]:
    """The request or the response of the first entry; empty if there is none."""
    if not isinstance(entries, list) or not entries or not isinstance(entries[0], dict):
        return {}
    message = entries[0].get(side)
    return message if isinstance(message, dict) else {}
