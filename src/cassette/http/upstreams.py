"""Where a request to the proxy is bound: `/~NAME/rest` names an upstream."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.http.hosts import host_name, is_loopback
from cassette.http.messages import Request, basic_login, split_upstream_name

BUILT_IN = {
    "openai": "https://api.openai.com",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "groq": "https://api.groq.com",
    "mistral": "https://api.mistral.ai",
    "cohere": "https://api.cohere.com",
    "openrouter": "https://openrouter.ai",
    "deepseek": "https://api.deepseek.com",
    "xai": "https://api.x.ai",
    "ollama": "http://localhost:11434",
}
_SPEC = re.compile(
    r"(?:(?P<name>[\w.-]+)=)?"
    r"(?P<url>https?://(?:(?P<user>[^/@\s]*)@)?(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?(?:/[^?#\s]*)?)",
    re.I,
)


class Upstream(Struct, frozen=True):
    """A server behind the proxy.

    The client's `mount` leads to `base` on `origin`. `user` is the URL's user part.
    """

    origin: str
    base: str = ""
    mount: str = ""
    user: str = ""


def parse_upstream(spec: str) -> tuple[str, Upstream]:
    """The name and the upstream in `[NAME=]URL`. The unnamed upstream's name is empty."""
    found = _SPEC.fullmatch(spec)
    if found is None:
        cure = (
            "give an http:// or https:// URL without a query, "
            "as in https://api.openai.com or openai=http://127.0.0.1:8000"
        )
        # In a malformed URL there is no telling where a password begins or ends.
        if "@" in spec:
            raise CassetteError(f"--upstream with a login: {cure}, and percent-encode the login")
        raise CassetteError(f"--upstream {spec.partition('?')[0]}: {cure}")
    where = Request.from_url("GET", found["url"], {}, b"")
    upstream = Upstream(where.origin, base=where.path.rstrip("/"), user=found["user"] or "")
    return found["name"] or "", upstream


class Upstreams:
    """The upstreams by name: the built-in ones, and those `given` by the user."""

    def __init__(self, specs: Iterable[str] = ()) -> None:
        self._by_name = {name: Upstream(origin) for name, origin in BUILT_IN.items()}
        self.given = dict(map(parse_upstream, specs))
        self._by_name |= self.given

    def add(self, name: str, upstream: Upstream) -> None:
        self._by_name[name] = upstream

    def named(self, request: Request) -> Request:
        """The request with its `/~NAME` prefix resolved, as far as the name is known."""
        name, rest = split_upstream_name(request.path)
        if not name or (request.origin and not is_loopback(host_name(request.host))):
            return request
        upstream = self._by_name.get(name, Upstream(""))
        return _bound(request, upstream, rest)

    def outgoing(self, request: Request) -> Request:
        """The request as its upstream gets it; without an origin if it has no upstream."""
        upstream = self._by_name.get(request.upstream_name)
        if upstream is None or (request.origin and not request.via):
            return request
        if not request.via:
            request = _bound(request, upstream, request.path)
        if not upstream.user:
            return request
        return replace(request, headers=basic_login(upstream.user) | request.headers)


def _bound(request: Request, upstream: Upstream, rest: str) -> Request:
    path = upstream.base + rest.removeprefix(upstream.mount)
    return replace(request, origin=upstream.origin, path=path, via=request.path)


def without_needless_via(request: Request) -> Request:
    """The request for a tape, which needs the client's path only if the URL does not imply it."""
    if not request.via or len(request.paths) > 1:
        return request
    name = request.upstream_name
    if name and BUILT_IN.get(name) != request.origin:
        return request
    return replace(request, via="")
