"""What is added to a program's environment. It keeps the base URLs that the user has set."""

import json
import os
from collections.abc import Mapping

from cassette.http.hosts import (
    LOCALHOST_SPELLINGS,
    OTHER_PROTOCOL_PORTS,
    endpoint_of,
    host_name,
)
from cassette.launch.providers import dummy_keys, lead_aws_models, name_providers, with_dotenv
from cassette.launch.routes import Routes
from cassette.proxy.trust import CA_BUNDLE_VARIABLES, TrustFiles
from cassette.session import Session

_STARTUP = os.path.join(os.path.dirname(__file__), "startup")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PROXIES = ("http_proxy", "https_proxy")
# Some clients prefer these to HTTPS_PROXY, or fail at once on a kind of proxy that they lack.
_OTHER_PROXIES = ("all_proxy", "ws_proxy", "wss_proxy", "socks_proxy", "grpc_proxy")


class Environment:
    """What leads a program to the server at `url`, given the user's own `environ`."""

    def __init__(self, session: Session, url: str, environ: Mapping[str, str]) -> None:
        self._session = session
        self._url = url
        self._environ = environ
        self._settings = with_dotenv(environ)
        self._users_proxies = {}
        for name, value in environ.items():
            if value and name.lower() in _PROXIES + _OTHER_PROXIES:
                self._users_proxies[name] = value
        hosts = session.hosts
        name_providers(hosts, self._settings)
        proxies = map(endpoint_of, self._users_proxies.values())
        self.routes = Routes(hosts.passed, hosts.endpoints.union(proxies), hosts.records_loopback)

    def variables(self, trust: TrustFiles, *, sealed: bool = False) -> dict[str, str]:
        variables = {"CASSETTE_URL": self._url} | self._trusting(trust)
        if sealed:
            variables |= self._beside_a_seal()
        else:
            variables |= self._proxy_variables()
            variables |= self._start_up_hooks(variables["JAVA_TOOL_OPTIONS"])
        session = self._session
        variables |= lead_aws_models(session.hosts, self._environ, self._settings, self._url)
        if session.wants_dummy_keys:
            records = session.player.tapes.matcher.records
            variables |= dummy_keys(self._settings, session.hosts.passed, records)
        session.hosts.laid_over = {
            name: (value, self._environ.get(name)) for name, value in variables.items()
        }
        return variables

    def dummy_keys(self) -> dict[str, str]:
        """The keys for a time when it is not yet known which tape will be in."""
        return dummy_keys(self._settings, self._session.hosts.passed)

    def _trusting(self, trust: TrustFiles) -> dict[str, str]:
        python_path = [_STARTUP, self._environ.get("PYTHONPATH", "")]
        java_store = f'"-Djavax.net.ssl.trustStore={trust.java_store}"'
        return {
            **dict.fromkeys(CA_BUNDLE_VARIABLES, trust.bundle),
            "CASSETTE_CA": trust.certificate,
            "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
            "JAVA_TOOL_OPTIONS": self._with_option("JAVA_TOOL_OPTIONS", java_store),
        }

    def _beside_a_seal(self) -> dict[str, str]:
        """The seal catches the way to the user's own proxy too, but we speak only HTTP there."""
        variables = {"CASSETTE_SEALED": "1"}
        if "CASSETTE_ROUTES" in self._environ:  # an outer run's hooks would lead past the seal
            variables["CASSETTE_ROUTES"] = ""
        for name, value in self._users_proxies.items():
            if "://" in value and not value.startswith("http://"):
                variables[name] = self._url
        if self._users_proxies:
            own = self._environ.get("no_proxy") or self._environ.get("NO_PROXY")
            direct = ",".join([own, *self._direct_hosts()] if own else self._direct_hosts())
            variables |= {"NO_PROXY": direct, "no_proxy": direct}
        return variables

    def _proxy_variables(self) -> dict[str, str]:
        # The user's own NO_PROXY is not kept, since it would let a replay reach the network.
        proxies = dict.fromkeys(_PROXIES, self._url)
        proxies["no_proxy"] = ",".join(self._direct_hosts())
        return {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            **dict.fromkeys(self._users_proxies, self._url),
        }

    def _start_up_hooks(self, java_options: str) -> dict[str, str]:
        host, port = self._url.removeprefix("http://").rsplit(":", 1)
        routes = {
            "proxy": [host_name(host), int(port)],
            "passed": self.routes.passed,
            "served": sorted(self.routes.served),
            "localhost": LOCALHOST_SPELLINGS,
            "otherProtocols": sorted(OTHER_PROTOCOL_PORTS),
        }
        hook = json.dumps(os.path.join(_STARTUP, "node.cjs"), ensure_ascii=False)
        direct = "|".join(f"{name}|*.{name}" for name in self._direct_hosts())
        for scheme in ("http", "https"):
            java_options += f" -D{scheme}.proxyHost={host} -D{scheme}.proxyPort={port}"
        return {
            "CASSETTE_ROUTES": json.dumps(routes),
            "NODE_OPTIONS": self._with_option("NODE_OPTIONS", f"--require {hook}"),
            "JAVA_TOOL_OPTIONS": f"{java_options} -Dhttp.nonProxyHosts={direct}",
        }

    def _direct_hosts(self) -> list[str]:
        # Behind the user's proxy a passed host cannot be called directly, so a recorder tunnels.
        if self._session.is_recording and self._users_proxies:
            return list(_LOOPBACK)
        return [*_LOOPBACK, *self.routes.passed]

    def _with_option(self, variable: str, option: str) -> str:
        return f"{self._environ.get(variable, '')} {option}".lstrip()
