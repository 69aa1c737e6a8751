"""Tells tape formats apart by their top-level keys and, where those agree, by the first call."""

from cassette.core.errors import CassetteError
from cassette.core.tape import Tape
from cassette.core.values import Json
from cassette.formats import (
    cassetter,
    go_vcr,
    har,
    langchain,
    mooncassette,
    native,
    ruby_vcr,
    vcrpy,
)
from cassette.formats.documents import Document

_READERS = {
    native.NAME: native.read,
    "vcrpy": vcrpy.read,
    "langchain": langchain.read,
    "cassetter": cassetter.read,
    "ruby-vcr": ruby_vcr.read,
    "go-vcr": go_vcr.read,
    "har": har.read,
    "mooncassette": mooncassette.read,
}


def read_tape(document: Document) -> Tape | None:
    """The tape that a document holds; None if it is something else."""
    if document.value is None:
        return Tape(document.file, native.NAME, [])
    name = format_of(document)
    return Tape(document.file, name, _READERS[name](document)) if name else None


def format_of(document: Document) -> str | None:
    value = document.value
    if document.has("cassette"):
        return native.NAME
    if document.has("interactions"):
        if value.get("format") == "mooncassette":
            return "mooncassette"
        return _kind_of_interactions(value)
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


def _kind_of_interactions(value: dict[str, Json]) -> str:
    request, response = (_first(value["interactions"], side) for side in ("request", "response"))
    if "url" in request and "uri" not in request:
        return "go-vcr"
    body = response.get("body")
    if (isinstance(body, dict) and "type" in body) or value.keys() & cassetter.OTHER_PROTOCOLS:
        return "cassetter"
    return "vcrpy"


def _first(entries: Json, side: str) -> dict[str, Json]:
    entry = entries[0] if isinstance(entries, list) and entries else None
    message = entry.get(side) if isinstance(entry, dict) else None
    return message if isinstance(message, dict) else {}
