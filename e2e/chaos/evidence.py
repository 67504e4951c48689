"""What a run under faults leaves for the checker."""

from dataclasses import dataclass
from typing import NamedTuple


class Fault(NamedTuple):
    name: str
    start: float
    end: float
    may_repeat: bool  # guarantee 3 names it
    loses_state: bool


class Sent(NamedTuple):
    """A request that arrived, or an object that was created."""

    run_id: str
    attempt: int
    scheduled: int
    at: float
    ended: float


@dataclass
class Evidence:
    lives: list
    arrivals: list
    objects: dict
    refused: set
    records: list
    faults: list
    waiting: set  # the ids of runs that still wait for another attempt at the end
    queues: dict  # the specs of RunQueues, by namespace and name
    transit: float = 0  # seconds that a request may take to arrive, beyond what a queue allows for
