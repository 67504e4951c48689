"""The proxy through which kubectl would reach an API server. Pure."""

import contextlib
from collections.abc import Mapping
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from recur.settings import Unusable

SOCKS = "socks5", "socks5h"


def proxy_for(server: URL, proxy_url: str, environ: Mapping[str, str]) -> URL | None:
    """The kubeconfig's `proxy-url`, or else HTTPS_PROXY or HTTP_PROXY unless NO_PROXY exempts the server."""
    source, text = "proxy-url", proxy_url
    if not text and not _is_exempt(server, _variable(environ, "NO_PROXY")):
        source = f"{server.scheme.upper()}_PROXY"
        text = _variable(environ, source)
    if not text:
        return None
    with contextlib.suppress(ValueError):
        proxy = URL(text if "://" in text else f"http://{text}")
        if proxy.host and proxy.scheme in ("http", "https", *SOCKS):
            return proxy
    raise Unusable(f"{source} is not an http, https or socks5 URL")  # it may hold a password


def _variable(environ: Mapping[str, str], name: str) -> str:
    """As in Go, and unlike in Python's own modules, the upper-case name wins and ALL_PROXY is not read."""
    return environ.get(name) or environ.get(name.lower(), "")


def _is_exempt(server: URL, no_proxy: str) -> bool:
    host, address = server.raw_host or "", _address(server.raw_host or "")
    if host == "localhost" or (address and address.is_loopback):
        return True
    for entry in no_proxy.lower().replace(" ", "").split(","):
        name = entry.removesuffix(f":{server.port}").strip("[]").removeprefix("*")
        if entry == "*":
            return True
        if address:
            with contextlib.suppress(ValueError):
                if address in ip_network(name, strict=False):
                    return True
        elif name and (host == name or host.endswith(name if name.startswith(".") else f".{name}")):
            return True
    return False


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
