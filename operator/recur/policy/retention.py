"""Which records history gives up when it is too large."""

from collections.abc import Mapping
from typing import NamedTuple

from recur.api.status import RECENT, Status
from recur.api.values import instant


def shares(held: Mapping[str, float], excess: float) -> dict[str, float]:
    """How many bytes each namespace gives up: the largest ones, down to one common size."""
    sizes, total, level = sorted(held.values(), reverse=True), 0.0, 0.0
    for count, (size, following) in enumerate(zip(sizes, [*sizes[1:], 0], strict=False), 1):
        total += size
        level = max((total - excess) / count, 0)
        if level >= following:
            break
    return {namespace: size - level for namespace, size in held.items() if size > level}


class Kept(NamedTuple):
    """What an existing job keeps whatever history's size: its newest ten records, and its last success."""

    oldest_id: str
    last_success: float

    def spares(self, record_id: str, succeeded_at: float | None) -> bool:
        return record_id >= self.oldest_id or (succeeded_at is not None and succeeded_at >= self.last_success)


def kept_of(status: Status) -> Kept:
    """Status can only be behind, which spares more."""
    recent = status.recent_runs
    try:
        last_success = instant(status.last_successful_time or "")
    except ValueError:
        last_success = 0
    if any(record.outcome == "Succeeded" for record in recent):
        last_success = float("inf")  # it is among the newest ten
    return Kept(recent[-1].id if len(recent) >= RECENT else "", last_success)
