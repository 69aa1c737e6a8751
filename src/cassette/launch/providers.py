"""What a program's variables say of its providers: where it calls them, and with which keys."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from cassette.errors import CassetteError
from cassette.http.hosts import endpoint_of, is_local
from cassette.http.messages import Record
from cassette.http.upstreams import BUILT_IN, Upstream, parse_upstream
from cassette.session.hosts import AWS_MODELS, Hosts
from cassette.store.dotenv_files import LOADED_IN_TESTS, variables_in

DUMMY_KEY = "cassette-replay-key"

# The AWS services that serve models.
_AWS_URLS = {
    "bedrock": "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    "bedrock-agent": "AWS_ENDPOINT_URL_BEDROCK_AGENT_RUNTIME",
    "bedrock-agentcore": "AWS_ENDPOINT_URL_BEDROCK_AGENTCORE",
    "sagemaker": "AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME",
}
# Each provider's base URL variables: its SDK's first, then other libraries'.
_BASE_URLS = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    "groq": ("GROQ_BASE_URL", "GROQ_API_BASE"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL",),
    "cohere": ("CO_API_URL",),
    "ollama": ("OLLAMA_HOST",),
    **{name: (variable,) for name, variable in _AWS_URLS.items()},
}
_PUBLIC = {name: Upstream(origin) for name, origin in BUILT_IN.items()}
# The start of the API's paths that a base URL includes.
_MOUNTS = {"openai": "/v1"}

# Each key, and the other sources of credentials that it would win over.
_KEYS: dict[str, tuple[str, ...]] = {
    "OPENAI_API_KEY": (),
    "AZURE_OPENAI_API_KEY": ("AZURE_OPENAI_AD_TOKEN",),
    "ANTHROPIC_API_KEY": (
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_PROFILE",
        "ANTHROPIC_FEDERATION_RULE_ID",
    ),
    "GEMINI_API_KEY": ("GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
    "GOOGLE_GENERATIVE_AI_API_KEY": (),
    "GROQ_API_KEY": (),
    "MISTRAL_API_KEY": (),
    "CO_API_KEY": (),
    "COHERE_API_KEY": (),
    "OPENROUTER_API_KEY": (),
    "DEEPSEEK_API_KEY": (),
    "XAI_API_KEY": (),
}
_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_AWS_SOURCES = (
    *_AWS_KEYS,
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_PROFILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_AWS_FILES = {
    "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials",
    "AWS_CONFIG_FILE": "~/.aws/config",
}
_AWS_DEFAULT_LOGIN = re.compile(
    r"^\[default\][^\[]*^\s*(aws_access_key_id|credential_process|role_arn|sso_|login_session)",
    re.M,
)
_AWS_METADATA_HOST = "169.254.169.254"


def with_dotenv(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables as a program has them once it has loaded its `.env` files."""
    variables: dict[str, str] = {}
    for file in LOADED_IN_TESTS:
        variables |= variables_in(file)
    return variables | dict(environ)


def name_providers(hosts: Hosts, variables: Mapping[str, str]) -> None:
    """Tell `hosts` by which URLs the program calls each provider, and where such calls go."""
    for name in dict.fromkeys([*BUILT_IN, *_BASE_URLS, *hosts.upstreams.given]):
        own = _own_url(name, variables)
        given = _given_url(name, hosts)
        public = _PUBLIC.get(name)
        upstream = given or own or public
        if not name or upstream is None:
            continue
        hosts.upstreams.add(name, upstream)
        hosts.add_alias(name, upstream)
        # Only --upstream moves a call. Any other goes to the host that its key was meant for.
        if given:
            for url in filter(None, (own, public)):
                hosts.add_alias(name, url)


def lead_aws_models(
    hosts: Hosts, environ: Mapping[str, str], variables: Mapping[str, str], url: str
) -> dict[str, str]:
    """The variables that lead the model calls for a local `AWS_ENDPOINT_URL` to our `url`.

    To catch the endpoint itself would also catch a test's own storage, which shares its port.
    Only `environ` can name it: the program may never load the files that add to `variables`.
    """
    upstream = _upstream_at(AWS_MODELS, _set_by_user("AWS_ENDPOINT_URL", environ))
    if upstream is None or not hosts.resolves_names:
        return {}
    where = endpoint_of(upstream.origin)
    if where in hosts.endpoints or hosts.is_passed(where[0]):
        return {}
    hosts.upstreams.add(AWS_MODELS, upstream)
    unset = [name for name in _AWS_URLS.values() if not _set_by_user(name, variables)]
    return dict.fromkeys(unset, f"{url}/~{AWS_MODELS}")


def _set_by_user(variable: str, variables: Mapping[str, str]) -> str:
    """A base URL, unless an outer run of cassette has set it."""
    url = variables.get(variable, "").strip()
    return "" if url.endswith(f"/~{AWS_MODELS}") else url


def _given_url(name: str, hosts: Hosts) -> Upstream | None:
    given = hosts.upstreams.given.get(name)
    mount = _MOUNTS.get(name, "")
    # People write the URL as their SDK takes it as often as without the /v1.
    if given and given.base.endswith(mount):
        return replace(given, mount=mount)
    return given


def _own_url(name: str, variables: Mapping[str, str]) -> Upstream | None:
    """The base URL that the user has set. One that we cannot read is the program's business."""
    for variable in _BASE_URLS.get(name, ()):
        url = _set_by_user(variable, variables)
        if url:
            return _upstream_at(name, url)
    return None


@lru_cache(maxsize=64)
def _upstream_at(name: str, url: str) -> Upstream | None:
    if name == "ollama" and "://" not in url:
        url = _ollama_url(url)
    # AWS checks a signature over the host and the path, so those have to stay as they are.
    if name in (*_AWS_URLS, AWS_MODELS) and not is_local(endpoint_of(url)[0]):
        return None
    with suppress(CassetteError):
        return replace(parse_upstream(url)[1], mount=_MOUNTS.get(name, ""))
    return None


def _ollama_url(value: str) -> str:
    host, slash, path = value.partition("/")
    if host.startswith(":"):
        host = f"127.0.0.1{host}"
    if not re.search(r":\d+$", host):
        host += ":11434"
    return f"http://{host}{slash}{path}"


def dummy_keys(
    variables: Mapping[str, str],
    passed: Iterable[str] = (),
    records: Iterable[Record] | None = None,
) -> dict[str, str]:
    """Stand-ins for the keys that have no real source. SDKs refuse to start without one."""
    missing = []
    for key, other_sources in _KEYS.items():
        if not any(map(variables.get, (key, *other_sources))):
            missing.append(key)
    if not _has_aws_login(variables, passed):
        missing += _AWS_KEYS
    keys = dict.fromkeys(missing, DUMMY_KEY)
    # Azure's clients refuse a key beside a token provider, and only a tape shows which is used.
    if records is not None and not any("api-key" in call.request.headers for call in records):
        keys.pop("AZURE_OPENAI_API_KEY", None)
    return keys


def _has_aws_login(variables: Mapping[str, str], passed: Iterable[str]) -> bool:
    if any(map(variables.get, _AWS_SOURCES)):
        return True
    # The machine's own role is a source too, and a dummy is of no use at a real host.
    if any(host.endswith(("amazonaws.com", _AWS_METADATA_HOST)) for host in passed):
        return True
    for variable, usual in _AWS_FILES.items():
        file = os.path.expanduser(variables.get(variable, usual))
        if not os.access(file, os.R_OK):
            continue
        with suppress(OSError), open(file, encoding="utf-8", errors="replace") as stream:
            if _AWS_DEFAULT_LOGIN.search(stream.read()):
                return True
    return False
