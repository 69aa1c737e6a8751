"""Where a recorded call is sent, and with which key.

Anyone may have written a tape. So a key goes only to a host that this file gives for its
provider, or that the user names, and a tape's own credentials go nowhere.
"""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote_plus

from msgspec import Struct

from cassette.dialects.registry import dialect_for
from cassette.http.hosts import host_name, is_loopback
from cassette.http.messages import Request, basic_login
from cassette.http.upstreams import BUILT_IN, Upstream, Upstreams
from cassette.redact.stand_ins import is_placeholder


class _Provider(Struct, frozen=True):
    """A provider's key: the variables that may hold it, and the header that carries it.

    `origins` is a pattern for its hosts besides the built-in upstream.
    """

    variables: tuple[str, ...]
    header: str = "authorization"
    origins: str = ""


# Not any name: customers own others under amazonaws.com, such as `bedrock-runtime.s3-us-west-2`.
_AWS_REGION = r"[a-z]{2}(?:-[a-z]+)+-\d"
_PROVIDERS = {
    "openai": _Provider(("OPENAI_API_KEY",), origins=r"https://(?:us|eu)\.api\.openai\.com"),
    "anthropic": _Provider(("ANTHROPIC_API_KEY",), "x-api-key"),
    "gemini": _Provider(("GEMINI_API_KEY", "GOOGLE_API_KEY"), "x-goog-api-key"),
    "groq": _Provider(("GROQ_API_KEY",)),
    "mistral": _Provider(("MISTRAL_API_KEY",)),
    "cohere": _Provider(("CO_API_KEY", "COHERE_API_KEY"), origins=r"https://api\.cohere\.ai"),
    "openrouter": _Provider(("OPENROUTER_API_KEY",)),
    "deepseek": _Provider(("DEEPSEEK_API_KEY",)),
    "xai": _Provider(("XAI_API_KEY",)),
    "ollama": _Provider(
        ("OLLAMA_API_KEY",), origins=r"https://ollama\.com|http://127\.0\.0\.1:11434"
    ),
    "vertex": _Provider(
        ("CLOUDSDK_AUTH_ACCESS_TOKEN",),
        origins=r"https://(?:[a-z]+-[a-z]+\d+-)?aiplatform\.googleapis\.com",
    ),
    "bedrock": _Provider(
        ("AWS_BEARER_TOKEN_BEDROCK",),
        origins=rf"https://bedrock-runtime\.{_AWS_REGION}\.amazonaws\.com"
        rf"|https://bedrock-mantle\.{_AWS_REGION}\.api\.aws",
    ),
    # Anyone can have a host at Azure, so only the user can say which is theirs.
    "azure": _Provider(("AZURE_OPENAI_API_KEY",), "api-key"),
}
_AZURE_ENDPOINT = "AZURE_OPENAI_ENDPOINT"
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_HEADERS_THAT_CHOOSE_THE_ANSWER = re.compile(
    r"accept|anthropic-(?:version|beta)|openai-beta|x-amzn-bedrock-.*"
)
_KEY_PARAMETERS = ("key", "api-key", "api_key", "access_token")


class Destination(Struct, frozen=True):
    """A request that is ready to send, and the variable that its key comes from.

    It `lacks_key` if the provider needs one and that variable is not set.
    """

    request: Request
    variable: str
    lacks_key: bool


class Destinations:
    """Finds where calls go, given the user's `--upstream` options and environment."""

    def __init__(self, upstream_specs: Iterable[str], environment: Mapping[str, str]) -> None:
        self._given = Upstreams(upstream_specs).given
        self._environment = environment

    @property
    def keys(self) -> list[str]:
        """Every key that a call could carry."""
        providers = [*_PROVIDERS.values(), *map(_custom_provider, filter(None, self._given))]
        return [key for _, key in map(self._key, providers) if key]

    def of(self, request: Request) -> Destination | None:
        """None if the call's host is no provider's, and no upstream stands for it."""
        chosen = self._upstream_for(request)
        owner = self._owner_of(request.origin)
        if chosen:
            name, upstream = chosen
            # At a provider's own host, no other provider's key is of any use.
            key_name = self._owner_of(upstream.origin) or name or self._provider_of(request)
            return self._destination(request, upstream, key_name)
        if owner:
            return self._destination(request, Upstream(request.origin), owner)
        return None

    def _upstream_for(self, request: Request) -> tuple[str, Upstream] | None:
        if request.upstream_name and request.upstream_name in self._given:
            return request.upstream_name, self._given[request.upstream_name]
        for name, upstream in self._given.items():
            if upstream.origin == request.origin:
                return name, upstream

        provider = self._provider_of(request)
        owner = self._owner_of(request.origin)
        # Many hosts speak OpenAI's API. An upstream named `openai` does not stand for them.
        is_its_own = owner or provider == "azure" or not request.origin or _is_local(request.origin)
        if is_its_own and provider in self._given:
            return provider, self._given[provider]

        unnamed = self._given.get("")
        if unnamed is None:
            return None
        if owner and self._owner_of(unnamed.origin) not in (None, owner):
            return None
        return "", unnamed

    def _owner_of(self, origin: str) -> str | None:
        """The provider to which this origin is known to belong."""
        if not origin:
            return None
        for name, provider in _PROVIDERS.items():
            if origin == BUILT_IN.get(name) or re.fullmatch(provider.origins, origin):
                return name
        endpoint = self._environment.get(_AZURE_ENDPOINT, "").strip().lower()
        if f"{endpoint}/".startswith(f"{origin}/"):
            return "azure"
        return None

    def _provider_of(self, request: Request) -> str:
        """Whose call this seems to be. That is too little to send a key to the call's own host."""
        owner = self._owner_of(request.origin)
        if owner:
            return owner
        if request.host.endswith(_AZURE_HOSTS) or "/openai/deployments/" in request.path:
            return "azure"
        if request.upstream_name in _PROVIDERS:
            return request.upstream_name
        dialect = dialect_for(request.path)
        return dialect.provider if dialect else ""

    def _destination(self, request: Request, upstream: Upstream, key_name: str) -> Destination:
        provider = _PROVIDERS.get(key_name)
        if provider is None:
            speaks = _PROVIDERS[self._provider_of(request)]
            provider = _custom_provider(key_name, speaks.header)
        variable, key = self._key(provider)
        owner = self._owner_of(upstream.origin)
        is_local = _is_local(upstream.origin)

        headers = _headers(request)
        if upstream.user:
            headers |= basic_login(upstream.user)
        # A local Ollama needs no key, and the one for its cloud is not meant for it.
        if key and not (owner == "ollama" and is_local):
            headers |= _key_header(provider, key, request.path)

        path = request.path
        if not path.startswith(f"{upstream.base}/"):
            path = upstream.base + request.paths[0]
        query = query_without_key(request.query)
        outgoing = Request("POST", path, query, headers, request.body, upstream.origin)
        return Destination(outgoing, variable, lacks_key=bool(owner and not key and not is_local))

    def _key(self, provider: _Provider) -> tuple[str, str]:
        for variable in provider.variables:
            key = self._environment.get(variable, "").strip()
            if key:
                return variable, key
        return provider.variables[0], ""


def _custom_provider(name: str, header: str = "authorization") -> _Provider:
    """The provider behind an upstream that the user has named."""
    return _Provider((re.sub(r"\W", "_", name).upper() + "_API_KEY",), header)


def _is_local(origin: str) -> bool:
    return is_loopback(host_name(origin.partition("://")[2]))


def _headers(request: Request) -> dict[str, str]:
    headers = {"content-type": "application/json", "user-agent": "cassette"}
    # Tapes often lack this header, without which Anthropic answers nothing.
    if request.path.endswith("/v1/messages"):
        headers["anthropic-version"] = "2023-06-01"
    for name, value in request.headers.items():
        if _HEADERS_THAT_CHOOSE_THE_ANSWER.fullmatch(name) and not is_placeholder(value):
            headers[name] = value
    return headers


def _key_header(provider: _Provider, key: str, path: str) -> dict[str, str]:
    # Gemini and Anthropic offer OpenAI's API too, with its way to carry the key.
    speaks_openai = path.endswith(("/chat/completions", "/embeddings"))
    if provider.header == "authorization" or (speaks_openai and provider.header != "api-key"):
        return {"authorization": f"Bearer {key}"}
    return {provider.header: key}


def query_without_key(query: str) -> str:
    kept = []
    for pair in query.split("&"):
        if unquote_plus(pair.partition("=")[0]).lower() not in _KEY_PARAMETERS:
            kept.append(pair)
    return "&".join(kept)
