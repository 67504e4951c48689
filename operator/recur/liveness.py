"""What the liveness probe checks."""

import time
from collections.abc import Callable

STALLED_AFTER = 120.0  # seconds


class Liveness:
    """Remembers when each long-running service last went round its loop."""

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._monotonic = monotonic
        self._seen: dict[str, float] = {}

    def mark(self, service: str) -> None:
        self._seen[service] = self._monotonic()

    def forget(self, service: str) -> None:
        self._seen.pop(service, None)

    def stalled(self) -> list[str]:
        return [name for name, at in self._seen.items() if self._monotonic() - at > STALLED_AFTER]
