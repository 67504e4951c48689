"""Which addresses a job may connect to, and which names are Services. Pure."""

import contextlib
import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from socket import inet_aton

from recur.settings import Network

Address = IPv4Address | IPv6Address
_SERVICE = re.compile(r"([a-z0-9][-a-z0-9]*)(?:\.([-a-z0-9]+)\.svc(?:\.cluster\.local)?\.?)?")
_NUMBERS = re.compile(r"[0-9][0-9a-fx.]*")
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_INTERNAL = [  # these look public, but only ever lead inside a cluster or a cloud
    ip_network("192.0.0.0/24"),  # protocol assignments, among them a metadata service
    ip_network("168.63.129.16/32"),  # Azure's host agent
    ip_network("34.118.224.0/20"),  # GKE's default range for Services
]


def canonical(text: str) -> Address:
    """The address that a connection would reach. Raises ValueError for a name."""
    if _NUMBERS.fullmatch(text):  # 127.1, 0x7f000001 and the like, which resolvers and proxies all accept
        with contextlib.suppress(OSError):
            return IPv4Address(inet_aton(text.rstrip(".")))
    address = ip_address(text.partition("%")[0])
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if inner := (IPv4Address(address.packed[12:]) if address in _NAT64 else address.sixtofour):
            return is_public(inner)
        return address in _GLOBAL_UNICAST and address.is_global
    return address.is_global and not address.is_multicast and not is_within(address, _INTERNAL)


def is_within(address: Address, networks: Iterable[Network]) -> bool:
    return any(address in network for network in networks)


def service_named(host: str, namespace: str) -> tuple[str, str] | None:
    """The namespace and name of the Service that a host means to a job in that namespace."""
    with contextlib.suppress(ValueError):
        canonical(host)
        return None  # 2130706433 is an address, although a Service's name may begin with a digit
    found = _SERVICE.fullmatch(host)
    return (found[2] or namespace, found[1]) if found and host != "localhost" else None
