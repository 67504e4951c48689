"""How much of a replica's memory each namespace's jobs and calendars may take. Pure."""

import sys
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

BASE = 3400  # bytes that a job takes whatever its spec: its state, status and timers
_PER_SKIP, _PER_LABEL = 48, 40
MOST_REFUSED = 10_000  # objects of one namespace, since each still takes about BASE


class Standing(Enum):
    ADMITTED = auto()
    REFUSED = auto()  # it is held without its spec, and its status says why
    IGNORED = auto()  # only its name is held


class Share(NamedTuple):
    """One object's part of its namespace's budget. Shares sort from the oldest object."""

    created: float
    key: str  # a job's UID, or a calendar's namespace and name after slashes
    size: int


def size_of(spec: Mapping[str, Any]) -> int:
    """Roughly the bytes that a valid spec takes in memory, with the request that is built from it."""
    http = spec.get("http") or {}
    total = BASE + _PER_SKIP * len(spec.get("skipDates") or ())
    pending = [spec, *(http[part] for part in ("url", "body", "json", "form", "headers") if part in http)]
    while pending:
        value = pending.pop()
        total += sys.getsizeof(value)
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list):
            pending += value
    return total


def size_of_labels(labels: Mapping[str, str]) -> int:
    return sum(_PER_LABEL + len(key) + len(value) for key, value in labels.items())


@dataclass(slots=True)
class _Account:
    shares: list[Share] = field(default_factory=list)
    admitted: int = 0  # how many of them, from the first
    used: int = 0


class Budget:
    """Admits a namespace's objects from the oldest on, for as long as they fit.

    The outcome does not depend on the order in which they were seen, so all replicas agree.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._accounts: dict[str, _Account] = {}

    def standing(self, namespace: str, share: Share) -> Standing:
        account = self._accounts[namespace]
        place = -1 if account.admitted == len(account.shares) else bisect_left(account.shares, share)
        if place < account.admitted:
            return Standing.ADMITTED
        return Standing.REFUSED if place < account.admitted + MOST_REFUSED else Standing.IGNORED

    def replace(self, namespace: str, old: Share | None, new: Share | None) -> list[Share]:
        """Returns the other objects whose standing may have changed."""
        account = self._accounts.get(namespace) or self._accounts.setdefault(namespace, _Account())
        shares = account.shares
        if old:
            place = bisect_left(shares, old)
            del shares[place]
            if place < account.admitted:
                account.admitted, account.used = account.admitted - 1, account.used - old.size
        if new:
            place = bisect_left(shares, new)
            shares.insert(place, new)
            if place < account.admitted:
                account.admitted, account.used = account.admitted + 1, account.used + new.size
        before = account.admitted
        while account.used > self._limit:
            account.admitted -= 1
            account.used -= shares[account.admitted].size
        while account.admitted < len(shares) and account.used + shares[account.admitted].size <= self._limit:
            account.used += shares[account.admitted].size
            account.admitted += 1
        if not shares:
            del self._accounts[namespace]
        low, high = sorted((before, account.admitted))
        near_the_last_refused = shares[max(low + MOST_REFUSED - 1, high) : high + MOST_REFUSED + 1]
        return [share for share in shares[low:high] + near_the_last_refused if share is not new]
