"""The names that suites import from vcrpy, for when it is not installed."""

import inspect
import os
import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import TracebackType
from typing import Any

from cassette.formats.text.documents import decode_text
from cassette.launch.embedded import embedded
from cassette.pytest_plugin.socket_ban import SOCKET_BAN
from cassette.pytest_plugin.vcr.clients import CLIENTS
from cassette.pytest_plugin.vcr.network import heed_socket_ban
from cassette.session.options import resolve_options
from cassette.session.vcr import VcrSession
from cassette.store.files import read_bytes, write_atomically
from cassette.store.settings import find_settings
from cassette.store.vcr_files import JsonSerializer, YamlSerializer, deserialize, serialize
from cassette.vcrpy.cassette import VcrCassette
from cassette.vcrpy.matchers import BUILT_IN, Matcher
from cassette.vcrpy.messages import VcrRequest
from cassette.vcrpy.settings import RecordMode, VcrSettings


class _Use:
    """What `vcr.use_cassette` gives: a context manager, which also decorates a function."""

    def __init__(self, path: str, settings: VcrSettings) -> None:
        self._path = path
        self._settings = settings
        self._problems: list[str] = []

    def __enter__(self) -> VcrCassette:
        self._session = VcrSession(
            self._path,
            (),
            self._settings,
            resolve_options(find_settings(), "replay"),
            lambda entry: self._problems.append(str(entry)),
            lambda host: True,
            bare=True,
        )
        SOCKET_BAN.start_server()
        embedded().insert(self._session)
        heed_socket_ban(self._session)
        CLIENTS.watch(self._session)
        return self._session.cassette

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        CLIENTS.forget(self._session)
        embedded().eject(self._session)
        if error and self._problems:
            error.add_note("\n".join(dict.fromkeys(self._problems)))
        if error is None or self._settings.record_on_exception:
            self._session.write(passed=error is None)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            with _Use(self._path, self._settings):
                return function(*args, **keywords)

        @wraps(function)
        async def call_async(*args: Any, **keywords: Any) -> Any:
            with _Use(self._path, self._settings):
                return await function(*args, **keywords)

        return call_async if inspect.iscoroutinefunction(function) else call


class VCR(VcrSettings):
    """Settings that can also put a cassette in by hand."""

    def use_cassette(self, path: str, **options: Any) -> _Use:
        return _Use(path, self.with_options(options))


class CannotOverwriteExistingCassetteException(Exception):
    """What a miss raises inside the client."""

    def __init__(self, *, cassette: VcrCassette, failed_request: VcrRequest) -> None:
        super().__init__(f"No match for the request ({failed_request}) in {cassette.path}")
        self.cassette = cassette
        self.failed_request = failed_request


class UnhandledHTTPRequestError(KeyError):
    """What a cassette raises when it is asked for a response that it lacks."""


class CassetteNotFoundError(FileNotFoundError):
    """How a persister says that there is no cassette yet."""


class FilesystemPersister:
    """The base of a suite's own persister."""

    @classmethod
    def load_cassette(cls, cassette_path: str, serializer: Any) -> Any:
        if not os.path.isfile(cassette_path):
            raise CassetteNotFoundError(cassette_path)
        file = os.fspath(cassette_path)
        return deserialize(decode_text(read_bytes(file), file), serializer)

    @staticmethod
    def save_cassette(cassette_path: str, cassette_dict: dict[str, Any], serializer: Any) -> None:
        write_atomically(os.fspath(cassette_path), serialize(cassette_dict, serializer).encode())


def _asserting(matcher: Matcher) -> Matcher:
    """A matcher as vcrpy has it. A suite's own may call it, and look for no result."""

    def check(live: VcrRequest, recorded: VcrRequest) -> None:
        if not matcher(live, recorded):
            raise AssertionError

    return check


def provide_vcr_modules() -> None:
    _module("vcr", VCR=VCR, mode=RecordMode, use_cassette=VCR().use_cassette)
    errors = CannotOverwriteExistingCassetteException, UnhandledHTTPRequestError
    contents: dict[str, dict[str, Any]] = {
        "cassette": {"Cassette": VcrCassette},
        "config": {"VCR": VCR},
        "errors": {error.__name__: error for error in errors},
        "matchers": {name: _asserting(matcher) for name, matcher in BUILT_IN.items()},
        "persisters": {},
        "persisters.filesystem": {
            "CassetteNotFoundError": CassetteNotFoundError,
            "FilesystemPersister": FilesystemPersister,
        },
        "record_mode": {"RecordMode": RecordMode},
        "request": {"Request": VcrRequest},
        "serialize": {"serialize": serialize, "deserialize": deserialize},
        "serializers": {},
        "serializers.jsonserializer": _functions_of(JsonSerializer),
        "serializers.yamlserializer": _functions_of(YamlSerializer),
    }
    for name, members in contents.items():
        parent, _, last = f"vcr.{name}".rpartition(".")
        setattr(sys.modules[parent], last, _module(f"vcr.{name}", **members))


def _functions_of(serializer: Any) -> dict[str, Any]:
    return {"serialize": serializer.serialize, "deserialize": serializer.deserialize}


def _module(name: str, /, **members: Any) -> object:
    module = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update(members)
    sys.modules[name] = module
    return module
