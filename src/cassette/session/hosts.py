"""Where a session's requests are bound: the upstream of each, and the hosts left alone."""

from collections.abc import Iterable

from msgspec.structs import replace

from cassette.dialects.registry import dialect_for
from cassette.errors import CassetteError, did_you_mean
from cassette.http.background import is_known_background
from cassette.http.hosts import (
    LOCALHOST_SPELLINGS,
    Endpoint,
    endpoint_of,
    host_name,
    is_local,
    is_under,
)
from cassette.http.messages import Record, Request
from cassette.http.upstreams import BUILT_IN, Upstream, Upstreams
from cassette.session.options import SessionOptions

# The upstream for the models at a local AWS endpoint, whose other services stay live.
AWS_MODELS = "aws-models"


class Hosts:
    """The hosts of one session. A passed or skipped host is so with its subdomains."""

    # Whether a program may be given a base URL that starts with `/~NAME`.
    resolves_names = True

    def __init__(self, options: SessionOptions) -> None:
        self.upstreams = Upstreams(options.upstream)
        self.passed = _domains(options.passed)
        self.skipped = _domains(options.skip)
        # Whether even a local server that is not yet on the tape counts.
        self.records_loopback = False
        # The processes of stdio servers' stand-ins, whose descendants' calls are not recorded.
        self.stand_ins: list[int] = []
        # Each variable that leads a program here: our value, and the user's own that it hides.
        self.laid_over: dict[str, tuple[str, str | None]] = {}
        self._aliases: dict[Endpoint, dict[tuple[str, Upstream], None]] = {}
        # The origins on the tape, by where they lead.
        self._taped: dict[Endpoint, set[str]] = {}
        self._served: set[Endpoint] = set()
        self._taped_background: set[tuple[str, str]] = set()

    def add_alias(self, name: str, url: Upstream) -> None:
        """Take a direct call to `url` as one to `/~NAME`, so that one tape serves both."""
        self._aliases.setdefault(endpoint_of(url.origin), {})[name, url] = None

    def add_taped(self, records: Iterable[Record]) -> None:
        for record in records:
            request = record.request
            if not request.origin:
                continue
            self._taped.setdefault(endpoint_of(request.origin), set()).add(request.origin)
            if request.upstream_name != AWS_MODELS:
                self._served.add(endpoint_of(request.origin))
            if is_known_background(request.host, request.path):
                self._taped_background.add((request.host, request.path))

    @property
    def endpoints(self) -> set[Endpoint]:
        """The servers that are on the tape or named as upstreams. Even on loopback, they count."""
        given = {endpoint_of(upstream.origin) for upstream in self.upstreams.given.values()}
        return {*self._served, *self._aliases, *given}

    def is_passed(self, host: str) -> bool:
        return bool(self.passed) and is_under(host, self.passed)

    def is_skipped(self, host: str) -> bool:
        return bool(self.skipped) and is_under(host, self.skipped)

    def is_background(self, request: Request) -> bool:
        host = host_name(request.host)
        return self.is_skipped(host) or is_known_background(host, request.path)

    def is_refused_in_replay(self, request: Request) -> bool:
        """Background traffic is, but for a well-known call that an older tape has."""
        if not self.is_background(request):
            return False
        is_taped = (request.host, request.path) in self._taped_background
        return self.is_skipped(host_name(request.host)) or not is_taped

    def advice_on_miss(self, request: Request) -> str:
        """A line to add to a miss's message, if its host is neither a provider nor on the tape."""
        host, _ = where = endpoint_of(request.origin)
        if request.via or is_local(host) or where in self._taped or dialect_for(request.path):
            return ""
        return f"\nIf calls to {host} are background traffic, leave them out with --skip {host}"

    def resolve(self, request: Request) -> Request:
        """The request with its upstream's origin and path, where it names an upstream."""
        if request.origin:
            request = self._spelt_as_taped(request)
            if self._aliases:
                request = self._under_its_alias(request)
        if request.path.startswith("/~") and not request.origin:
            return self.upstreams.named(request)
        return request

    def outgoing(self, request: Request) -> Request:
        """A resolved request as its upstream gets it."""
        request = self.upstreams.outgoing(request)
        if request.origin:
            return request
        name = request.upstream_name
        if not name:
            raise CassetteError(
                "it names no upstream; give --upstream URL, or call a path such as /~openai/v1"
            )
        guess = did_you_mean(name, [*BUILT_IN, *self.upstreams.given])
        cure = guess or f"; give --upstream {name}=URL"
        raise CassetteError(f"there is no upstream {name}{cure}")

    def _spelt_as_taped(self, request: Request) -> Request:
        """A call to 127.0.0.1 is one to localhost, if the tape has it so, and the other way."""
        origins = self._taped.get(endpoint_of(request.origin), ())
        if request.origin not in origins:
            scheme = request.origin.partition(":")[0]
            for origin in sorted(origins):
                if origin.startswith(f"{scheme}:") and _is_same_site(origin, request):
                    return replace(request, origin=origin)
        return request

    def _under_its_alias(self, request: Request) -> Request:
        fitting = []
        for name, url in self._aliases.get(endpoint_of(request.origin), ()):
            if request.path.startswith(f"{url.base}/") and _is_same_site(url.origin, request):
                fitting.append((name, url))
        if not fitting:
            return request
        name, url = fitting[0] if len(fitting) == 1 else _likeliest(fitting, request.path)
        path = f"/~{name}{url.mount}{request.path.removeprefix(url.base)}"
        # With no Host of the proxy's, a redirect is not pointed at the proxy.
        headers = dict(request.headers)
        headers.pop("host", None)
        return replace(request, origin="", path=path, headers=headers)


def _is_same_site(origin: str, request: Request) -> bool:
    """Whether an origin with the request's endpoint is its site. `*.localhost` may be many."""
    names = {host_name(origin.partition("://")[2]), host_name(request.host)}
    return len(names) == 1 or names.issubset(LOCALHOST_SPELLINGS)


def _likeliest(aliases: list[tuple[str, Upstream]], path: str) -> tuple[str, Upstream]:
    """A gateway serves several providers. The path's API says which, or else the longest base."""
    # A route may lie below an API's own, as `/v1/messages/count_tokens` does.
    dialect = dialect_for(path) or dialect_for(path.rpartition("/")[0])
    provider = dialect.provider if dialect else None
    return max(aliases, key=lambda alias: (alias[0] == provider, len(alias[1].base)))


def _domains(hosts: Iterable[str]) -> list[str]:
    for host in hosts:
        if "/" in host:
            raise CassetteError("--pass and --skip take a host's name or address, with no slash")
    return [host_name(host).lstrip("*.") for host in hosts]
