"""Host names and ports. Other Pythons load this too, so it imports nothing of cassette's."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

Endpoint = tuple[str, int]

WEB_PORTS = (80, 443)
_DATABASE_PORTS = (1433, 1521, 3306, 5432, 6379, 6380, 7687, 9042, 11211, 27017)
_BROKER_PORTS = (1883, 4222, 5671, 5672, 8883, 9092, 9093)
_MAIL_PORTS = (25, 465, 587, 993, 995)
# Those, and shells, names and directories, do not speak HTTP.
OTHER_PROTOCOL_PORTS = frozenset((*_DATABASE_PORTS, *_BROKER_PORTS, *_MAIL_PORTS, 22, 53, 389, 636))
LOCALHOST_SPELLINGS = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::", "")


@lru_cache(maxsize=256)
def host_name(authority: str) -> str:
    """The host without its port and brackets: `[::1]:80` gives `::1`."""
    if authority.count(":") > 1 and "[" not in authority:  # a bare IPv6 address has no port
        return authority.lower()
    return re.sub(r":\d*$", "", authority.lower()).strip("[]")


def authority_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@lru_cache(maxsize=256)
def is_address(host: str) -> bool:
    with suppress(ValueError):
        ipaddress.ip_address(host)
        return True
    return False


@lru_cache(maxsize=256)
def is_loopback(name: str) -> bool:
    if is_address(name):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost" or name.endswith(".localhost")


def is_local(host: str) -> bool:
    """Whether a connection to the host stays on this machine, as one to 0.0.0.0 also does."""
    return host in LOCALHOST_SPELLINGS or is_loopback(host)


def is_under(host: str, domains: Iterable[str]) -> bool:
    """Whether the host is one of the domains, or a subdomain of one."""
    return any(host == domain or host.endswith(f".{domain}") for domain in domains)


def endpoint(host: str, port: int) -> Endpoint:
    """A host and a port, with one spelling for localhost."""
    if host in LOCALHOST_SPELLINGS or host.endswith(".localhost"):
        return "localhost", port
    return host, port


@lru_cache(maxsize=256)
def endpoint_of(url: str) -> Endpoint:
    """Where a URL leads. One that is malformed leads to port 0."""
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        usual_port = 443 if parts.scheme == "https" else 80
        return endpoint(parts.hostname or "", parts.port or usual_port)
    return "", 0
