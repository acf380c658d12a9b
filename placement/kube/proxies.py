"""Chooses the proxy for a server, by the rules that kubectl has from Go."""

import ipaddress
import os
from contextlib import suppress

from yarl import URL

from placement.kube.errors import BadConfig

SOCKS_SCHEMES = ("socks5", "socks5h")


def proxy_for(server: URL, proxy_url: str | None) -> URL | None:
    if proxy_url:
        return _parse(proxy_url, "the kubeconfig's proxy-url")
    variable = f"{server.scheme.upper()}_PROXY"
    address = _variable(variable)
    exemptions = (entry.strip() for entry in _variable("NO_PROXY").lower().split(","))
    if not address or is_loopback(server) or any(_exempts(entry, server) for entry in exemptions):
        return None
    return _parse(address if "://" in address else f"http://{address}", variable)


def is_loopback(server: URL) -> bool:
    try:
        return ipaddress.ip_address(server.host or "").is_loopback
    except ValueError:
        return server.host == "localhost"


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _parse(address: str, setting: str) -> URL:
    with suppress(ValueError):
        url = URL(address)
        if url.host and url.scheme in ("http", "https", *SOCKS_SCHEMES):
            return url
    raise BadConfig(f"{setting} is not supported: write it as http://, https:// or socks5://HOST:PORT")


def _exempts(entry: str, server: URL) -> bool:
    """Whether one entry of NO_PROXY covers the server."""
    if entry == "*":
        return True
    host = server.raw_host or ""
    name, colon, port = entry.rpartition(":")
    if not colon or (":" in name and not name.endswith("]")):  # the colons of an IPv6 address name no port
        name, port = entry, ""
    if not name or port not in ("", str(server.port)):
        return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        domain = name[1:] if name.startswith("*.") else name
        return host.endswith(domain) if domain.startswith(".") else f".{host}".endswith(f".{domain}")
    try:
        return address in ipaddress.ip_network(name.strip("[]"), strict=False)
    except ValueError:
        return False
