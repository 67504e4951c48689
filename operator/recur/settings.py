"""The operator's settings. Each is a flag of `recur operator` and a `RECUR_*` variable."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from recur.api.values import seconds

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
_SIZES = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_SIZES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


def _items(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _name(text: str) -> str:
    if text and not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise ValueError(f"{text!r} is not a name of lower-case letters, digits and hyphens")
    return text


def _names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_name, _items(text))))


def _networks(text: str) -> tuple[Network, ...]:
    try:
        return tuple(ipaddress.ip_network(item, strict=False) for item in _items(text))
    except ValueError:
        raise ValueError(f"{text!r} is not a list of CIDRs such as 10.0.0.0/8,fd00::/8") from None


def _address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not host:port, as in 127.0.0.1:8080")
    return host.strip("[]"), int(port)


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "1")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(f"{text!r} is not a whole number")
    return int(text)


def _positive(text: str) -> int:
    if not _count(text):
        raise ValueError("it must be at least 1")
    return int(text)


def _size(text: str) -> int:
    match = re.fullmatch(r"([1-9][0-9]*)([KMGT]i?)?", text)
    if not match:
        raise ValueError(f"{text!r} is not a size such as 2Gi or 500000000")
    return int(match[1]) * _SIZES[match[2] or ""]


def _optional_duration(text: str) -> float | None:
    return seconds(text) if text else None


def _level(text: str) -> str:
    if text.upper() not in ("DEBUG", "INFO", "WARNING", "ERROR"):
        raise ValueError(f"{text!r} is not debug, info, warning or error")
    return text.upper()


def _uri(text: str) -> str:
    if not text.startswith(("mongodb://", "mongodb+srv://")):
        raise ValueError("set it to a URI such as mongodb://localhost:27017/recur")
    return text


def _setting(parse: Callable[[str], Any], default: str, about: str) -> Any:
    return field(repr=False, metadata={"parse": parse, "default": default, "help": about})


@dataclass(frozen=True)
class Settings:
    mongodb_uri: str = _setting(_uri, "", "Where MongoDB is. The path names the database.")
    listen: tuple[str, int] = _setting(_address, "127.0.0.1:8080", "Serves /metrics, /healthz and /readyz.")
    lease_namespace: str = _setting(_name, "", "Holds the Lease. Default: the pod's or the context's.")
    namespaces: tuple[str, ...] = _setting(_names, "", "Namespaces to serve. Default: all.")
    label_selector: str = _setting(str, "", "Serve only jobs with these labels.")
    instance: str = _setting(_name, "", "Names this install's Lease, and its database if the URI does not.")
    suspend_all: bool = _setting(_flag, "false", "Mirror jobs, but fire nothing.")
    allow_networks: tuple[Network, ...] = _setting(_networks, "", "Non-public CIDRs that jobs may reach.")
    shared_namespaces: tuple[str, ...] = _setting(_names, "", "Namespaces whose Services any job may reach.")
    mesh: bool = _setting(_flag, "false", "Requests pass through a service mesh's sidecar.")
    drain_timeout: float = _setting(seconds, "150s", "How long a stopping replica finishes its attempts.")
    resume_after: float | None = _setting(
        _optional_duration, "", "The pause of jobs that set no resumeAfter. Default: 1m, doubling to 15m."
    )
    max_in_flight: int = _setting(_positive, "2000", "Attempts in flight in all.")
    max_in_flight_per_namespace: int = _setting(_positive, "1000", "Attempts in flight for one namespace.")
    max_in_flight_per_destination: int = _setting(_positive, "500", "Attempts in flight to one host:port.")
    namespace_budget: int = _setting(_size, "600Mi", "Memory for one namespace's jobs and calendars.")
    history_retention: float = _setting(seconds, "30d", "How long records other than failures are kept.")
    history_failure_retention: float = _setting(seconds, "90d", "How long records of failures are kept.")
    history_max_bytes: int = _setting(_size, "2Gi", "Past this size the largest namespace loses records.")
    status_rate: int = _setting(_positive, "50", "Routine status writes a second.")
    max_job_metrics: int = _setting(_count, "1000", "Jobs that get series of their own, unhealthy first.")
    log_level: str = _setting(_level, "info", "debug, info, warning or error.")

    @property
    def name(self) -> str:
        return instance_name(self.instance)


def instance_name(instance: str) -> str:
    """The name of an install's Lease, and the default name of its database."""
    return f"recur-{instance}" if instance else "recur"


class Unusable(Exception):
    """The operator cannot run as it is set up. The message is the one line that the user sees."""
