"""Has HTTP clients act as they do under vcrpy, where a suite may expect it.

A miss raises vcrpy's own exception inside the client. On the wire it is a connection that breaks,
which a client would retry or report as its own error.
"""

import inspect
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from cassette.launch.imports import after_import
from cassette.launch.socket_patch import Patch
from cassette.session.vcr import VcrSession
from cassette.store.tape_names import with_names_masked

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


class ClientPatch:
    """The changes to the clients, which take effect while a session is watched."""

    def __init__(self) -> None:
        self._sessions: list[VcrSession] = []
        self._is_applied = False

    def watch(self, session: VcrSession) -> None:
        # They stay on, beneath whatever a test patches and puts back.
        if not self._is_applied:
            self._is_applied = True
            for name, waits in _WAITS.items():
                after_import(name, partial(self._patch, waits))
        self._sessions.append(session)

    def forget(self, session: VcrSession) -> None:
        self._sessions.remove(session)

    def _patch(self, waits: dict[str, str], library: ModuleType) -> None:
        for kind, method in waits.items():
            owner = getattr(library, kind)
            is_async = inspect.iscoroutinefunction(getattr(owner, method))
            Patch(owner, method, self._wait_async if is_async else self._wait).apply()
        # Not by a second watch, which would double each search for an aiohttp that is absent.
        if library.__name__ == "aiohttp":
            Patch(library.ClientResponse, "json", self._json).apply()

    async def _json(self, real: Callable[..., Any], response: Any, **options: Any) -> Any:
        """aiohttp refuses JSON without its type, which many suites keep off their cassettes."""
        if self._sessions and "content-type" not in response.headers:
            options["content_type"] = None
        return await real(response, **options)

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
        kind = import_module("vcr.errors").CannotOverwriteExistingCassetteException
        error = kind(cassette=session.cassette, failed_request=session.unraised.popleft())
        error.args = (with_names_masked(str(error), session.redactor),)
        raise error from None


CLIENTS = ClientPatch()
