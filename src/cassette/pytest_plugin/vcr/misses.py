"""Has a miss raise vcrpy's own exception inside the client, as a suite may expect.

On the wire it is a connection that breaks, which a client would retry or report as its own error.
"""

import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from cassette.launch.socket_patch import Patch
from cassette.session.vcr import VcrSession

_IN_HTTPCORE = {
    "HTTP11Connection": "handle_request",
    "AsyncHTTP11Connection": "handle_async_request",
}
# Where each HTTP library waits for a response. requests, urllib3 and botocore use the first.
_WAITS = {
    "http.client": {"HTTPConnection": "getresponse"},
    "httpcore": _IN_HTTPCORE,
    "httpcore2": _IN_HTTPCORE,
    "aiohttp": {"ClientResponse": "start"},
}


class MissPatch:
    """Turns a failed wait for a response into the miss behind it, while a session is watched."""

    def __init__(self) -> None:
        self._sessions: list[VcrSession] = []
        self._is_applied = False

    def watch(self, session: VcrSession) -> None:
        # They stay on, beneath whatever a test patches and puts back.
        if not self._is_applied:
            self._is_applied = True
            for library in _WAITS:
                _when_imported(library, self._patch)
        self._sessions.append(session)

    def forget(self, session: VcrSession) -> None:
        self._sessions.remove(session)

    def _patch(self, library: str) -> None:
        for kind, method in _WAITS[library].items():
            owner = getattr(sys.modules[library], kind)
            is_async = inspect.iscoroutinefunction(getattr(owner, method))
            Patch(owner, method, self._wait_async if is_async else self._wait).apply()

    def _wait(self, real: Callable[..., Any], *args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        try:
            return real(*args, **options)
        except Exception:
            self._raise_miss()
            raise

    async def _wait_async(self, real: Callable[..., Any], *args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        try:
            return await real(*args, **options)
        except Exception:
            self._raise_miss()
            raise

    def _raise_miss(self) -> None:
        __tracebackhide__ = True
        if not (self._sessions and self._sessions[-1].unraised):
            return
        session = self._sessions[-1]
        # vcrpy's, or our stand-in for it.
        error = import_module("vcr.errors").CannotOverwriteExistingCassetteException
        raise error(cassette=session.cassette, failed_request=session.unraised.popleft()) from None


def _when_imported(name: str, then: Callable[[str], None]) -> None:
    """To import a library that the suite does not use would take longer than many tests."""
    if sys.modules.get(name):
        then(name)
    else:
        sys.meta_path.insert(0, _ImportWatch(name, then))


class _ImportWatch(MetaPathFinder):
    """Lets the other finders find the module `name`, and calls `then` once it has loaded."""

    def __init__(self, name: str, then: Callable[[str], None]) -> None:
        self._name = name
        self._then = then
        self._is_asking = False
        self._has_loaded = False

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec = find_spec(name)
        finally:
            self._is_asking = False
        if spec and spec.loader:
            Patch(spec.loader, "exec_module", self._load).apply()
        return spec

    def _load(self, real: Callable[[ModuleType], None], module: ModuleType) -> None:
        real(module)
        # One loader may serve many modules, as pytest's does.
        if module.__name__ == self._name and not self._has_loaded:
            self._has_loaded = True
            self._then(self._name)


MISSES = MissPatch()
