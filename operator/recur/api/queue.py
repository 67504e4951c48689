"""The spec and status of a RunQueue."""

from typing import Annotated

from msgspec import Meta

from recur.api.base import Model
from recur.api.fields import Duration, Positive
from recur.api.status import Condition, Shown

LONGEST_PERIOD = 86400  # seconds


class Rate(Model, frozen=True):
    """How many attempts may start in a period. They are spread evenly over it."""

    runs: Annotated[int, Meta(ge=1, le=100_000, description="Attempts in each period, retries included.")]
    per: Annotated[Duration, Meta(description="The period, up to 1d.")] = "1s"


class QueueSpec(Model, frozen=True):
    """The limits that the jobs of a queue share."""

    concurrency: Annotated[
        Positive | None, Meta(description="Attempts that may be open at once, Jobs and polled work included.")
    ] = None
    rate: Annotated[Rate | None, Meta(description="How often an attempt may start.")] = None


class QueueStatus(Shown, frozen=True):
    observed_generation: Annotated[int, Meta(description="The generation that this status describes.")] = -1
    waiting: Annotated[int | None, Meta(description="Runs that wait: each job's next, and RunRequests.")] = (
        None
    )
    running: Annotated[int | None, Meta(description="Attempts that are open.")] = None
    waiting_since: Annotated[
        str | None, Meta(description="When the run that has waited longest fell due.")
    ] = None
    last_start_time: Annotated[str | None, Meta(description="When an attempt last started.")] = None
    conditions: Annotated[
        tuple[Condition, ...], Meta(description="Ready, and Stalled if it is invalid.")
    ] = ()
