"""A vcrpy suite's cassettes on disk, by way of its own serializer or persister if it has one."""

import json
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from cassette.errors import CassetteError
from cassette.formats.text.documents import decode_text
from cassette.store.files import read_bytes, read_document, write_atomically
from cassette.values.json import Json
from cassette.vcrpy.messages import Interaction, VcrRequest, VcrResponse, from_entry, to_entry
from cassette.vcrpy.settings import VcrSettings


class Stored(NamedTuple):
    """What one cassette file holds."""

    calls: list[Interaction]
    metadata: dict[str, Any]


class YamlSerializer:
    """With `JsonSerializer`, what a suite has without registering it."""

    @staticmethod
    def serialize(content: Json) -> str:
        import yaml

        return yaml.dump(content, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))

    @staticmethod
    def deserialize(text: str) -> Json:
        from cassette.formats.text.yaml_reader import parse_yaml

        return parse_yaml(text, "the cassette")


class JsonSerializer:
    @staticmethod
    def serialize(content: Json) -> str:
        try:
            return json.dumps(content, indent=4) + "\n"
        except TypeError:
            raise CassetteError("vcrpy's JSON cannot hold a binary body; use YAML") from None

    deserialize = staticmethod(json.loads)


class CassetteFiles:
    """Reads and writes cassettes as one suite's settings say."""

    def __init__(self, settings: VcrSettings) -> None:
        self._settings = settings
        serializers: dict[str, Any] = {"yaml": YamlSerializer, "json": JsonSerializer}
        serializers |= settings.serializers
        if settings.serializer not in serializers:
            raise CassetteError(f"there is no serializer {settings.serializer}; register it")
        self._serializer = serializers[settings.serializer]
        self.has_own_serializer = settings.serializer in settings.serializers

    def path_of(self, name: str) -> str:
        settings = self._settings
        if settings.path_transformer:
            name = settings.path_transformer(name)
        folder = os.fspath(settings.cassette_library_dir or "")
        if not os.fspath(name).startswith(folder):
            name = os.path.join(folder, name)
        # Tests change their working directory. A persister's path may be no file's.
        return name if settings.persister else os.path.abspath(name)

    def load(self, file: str) -> Stored | None:
        """None if there is no such cassette. To vcrpy, a blank file is none either."""
        if self._settings.persister:
            return self._load_by_persister(file)
        if not os.path.exists(file):
            return None
        if self.has_own_serializer:
            text = decode_text(read_bytes(file), file)
            content = self._serializer.deserialize(text) if text.strip() else None
        else:
            content = read_document(file).value
        if content is None:
            return None
        try:
            return Stored(_calls_in(content), content.get("metadata") or {})
        except (AttributeError, KeyError, TypeError, ValueError):
            cause = "this is no cassette of vcrpy's: it needs `interactions`, each a whole call"
            raise CassetteError(cause, file) from None

    def save(self, file: str, stored: Stored) -> None:
        persister = self._settings.persister
        if not persister:
            write_atomically(file, _text_of(stored, self._serializer).encode())
            return
        content: dict[str, Any] = {
            "requests": [call.request for call in stored.calls],
            "responses": [call.response for call in stored.calls],
        }
        if stored.metadata:
            content["metadata"] = stored.metadata
        persister.save_cassette(file, content, serializer=self._serializer)

    def round_trip(self, call: Interaction) -> Interaction:
        """A call as it would come back from a file. A suite's serializer may rewrite its text."""
        text = _text_of(Stored([call], {}), self._serializer)
        return _calls_in(self._serializer.deserialize(text))[0]

    def _load_by_persister(self, file: str) -> Stored | None:
        persister = self._settings.persister
        try:
            requests, responses, *more = persister.load_cassette(file, serializer=self._serializer)
        except (FileNotFoundError, ValueError):  # how vcrpy's versions spell "there is none"
            return None
        pairs: Iterable[tuple[Any, Any]] = zip(requests, responses, strict=True)
        calls = [from_entry(to_entry(Interaction(*pair))) for pair in pairs]
        return Stored(calls, more[0] if more else {})


def serialize(content: dict[str, Any], serializer: Any) -> str:
    """The text for what a persister is given to save. Suites import it from `vcr.serialize`."""
    calls = list(map(Interaction, content["requests"], content["responses"]))
    return _text_of(Stored(calls, content.get("metadata") or {}), serializer)


def deserialize(text: str, serializer: Any) -> tuple[list[VcrRequest], list[VcrResponse]]:
    """What a persister is to load for a text."""
    calls = _calls_in(serializer.deserialize(text))
    return [call.request for call in calls], [call.response for call in calls]


def _text_of(stored: Stored, serializer: Any) -> str:
    content = {"version": 1, "interactions": list(map(to_entry, stored.calls))}
    if stored.metadata:
        content["metadata"] = stored.metadata
    return str(serializer.serialize(content))


def _calls_in(content: Json) -> list[Interaction]:
    return [from_entry(entry) for entry in content["interactions"]]
