"""The two clocks that the operator reads. The simulation passes in its own."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Clock(NamedTuple):
    now: Callable[[], float]  # seconds since the epoch; it can step either way
    monotonic: Callable[[], float]  # for durations


def system_clock() -> Clock:
    return Clock(time.time, time.monotonic)
