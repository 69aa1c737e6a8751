"""The variables that lead an unchanged program's SDKs through the proxy."""

import os
import re
import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from cassette.core.errors import CassetteError
from cassette.core.upstreams import Upstream, Upstreams, parse_upstream


class _Sdk(Struct, frozen=True):
    """`mount` ends the SDK's base URL. `aliases` are other libraries' names for its variable."""

    name: str
    variable: str
    mount: str = ""
    aliases: tuple[str, ...] = ()


_SDKS = (
    _Sdk("openai", "OPENAI_BASE_URL", "/v1", ("OPENAI_API_BASE",)),
    _Sdk("anthropic", "ANTHROPIC_BASE_URL", "", ("ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")),
    _Sdk("groq", "GROQ_BASE_URL", "", ("GROQ_API_BASE",)),
    _Sdk("gemini", "GOOGLE_GEMINI_BASE_URL"),
    _Sdk("cohere", "CO_API_URL"),
    _Sdk("ollama", "OLLAMA_HOST"),
)
# Each group is filled only if none of its variables is set.
_KEYS = (
    ("OPENAI_API_KEY",),
    ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
    ("GROQ_API_KEY",),
    ("MISTRAL_API_KEY",),
    ("CO_API_KEY",),
    ("COHERE_API_KEY",),
    ("OPENROUTER_API_KEY",),
    ("DEEPSEEK_API_KEY",),
    ("XAI_API_KEY",),
    ("AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK"),
    ("AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK"),
)
_DUMMY_KEY = "cassette-replay-key"
CA_BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def base_urls(url: str, upstreams: Upstreams, environ: Mapping[str, str]) -> dict[str, str]:
    """Each SDK's base URL. One that the user has set becomes that name's upstream."""
    variables = {"CASSETTE_URL": url}
    elsewhere = _set_in_dotenv() | {name for name, value in environ.items() if value}
    for sdk in _SDKS:
        if sdk.name not in upstreams.given:
            if own := environ.get(sdk.variable):
                upstreams.add(sdk.name, replace(_own_upstream(sdk, own), mount=sdk.mount))
            elif elsewhere.intersection((sdk.variable, *sdk.aliases)):
                # Ours would win, and send the key to another host. The forward proxy sees it.
                continue
        variables[sdk.variable] = f"{url}/~{sdk.name}{sdk.mount}"
    return variables


def proxy_settings(url: str, bundle: str, passed: Iterable[str]) -> dict[str, str]:
    """The user's own NO_PROXY is not kept, since it would let a replay reach the network."""
    direct = ",".join((*_LOOPBACK, *passed))
    proxies = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": direct}
    return {
        **proxies,
        **{name.lower(): value for name, value in proxies.items()},
        **dict.fromkeys(CA_BUNDLE_VARIABLES, bundle),
        "NODE_USE_ENV_PROXY": "1",
    }


def dummy_keys(environ: Mapping[str, str]) -> dict[str, str]:
    """SDKs refuse to start without a key, and a replay needs none."""
    return {group[0]: _DUMMY_KEY for group in _KEYS if not any(map(environ.get, group))}


def trusted_roots(environ: Mapping[str, str]) -> bytes:
    """What the program trusted before, which it still needs for the hosts that it calls itself."""
    paths = [*map(environ.get, CA_BUNDLE_VARIABLES), ssl.get_default_verify_paths().cafile]
    roots = []
    for path in dict.fromkeys(os.path.realpath(path) for path in paths if path):
        with suppress(OSError), open(path, "rb") as stream:
            roots.append(stream.read())
    return b"\n".join(dict.fromkeys(roots))


def _own_upstream(sdk: _Sdk, value: str) -> Upstream:
    if sdk.name == "ollama" and "://" not in value:
        value = f"http://{value}" if ":" in value else f"http://{value}:11434"
    try:
        return parse_upstream(value.strip())[1]
    except CassetteError:
        raise CassetteError(f"{sdk.variable} must be an http:// or https:// URL") from None


def _set_in_dotenv() -> set[str]:
    """Programs load these files after they start, and only where a variable is still unset."""
    names: set[str] = set()
    for file in (".env", ".env.local", ".env.test"):
        with suppress(OSError), open(file, encoding="utf-8-sig", errors="replace") as stream:
            names.update(re.findall(r"^\s*(?:export\s+)?(\w+)\s*=\s*\S", stream.read(), re.M))
    return names
