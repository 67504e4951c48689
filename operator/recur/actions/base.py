"""The interface between the scheduler and the actions."""

from collections.abc import Collection
from typing import Protocol

from recur.api.status import ObjectRef
from recur.job import Job
from recur.model import Attempt, Health, Operation, Result, Run

API_SERVER = "kubernetes"  # the destination of every attempt that creates or patches an object
CREATES_IN_FLIGHT = 100  # enough for etcd to commit them in groups; more would only queue
DELETED = Result("Failed", "Deleted", "The object was deleted before its result was seen")


class Work(Protocol):
    """One attempt, as the scheduler hands it to an action."""

    job: Job
    attempt: Attempt
    prepared: object
    latest: Job  # the job with any edits made since the attempt began
    may_replace: bool  # whether a Job that has not started may be replaced by one from the latest template

    def now(self) -> float:
        """The time by which to judge a deadline. A step of this replica's clock does not move it."""

    def may_send(self) -> bool:
        """An action asks this just before it sends or creates, and returns UNSENT if the answer is no."""

    def follow(self, followed: ObjectRef | Operation) -> None:
        """Reports that the object exists, or that the receiver is at work, and there is no result yet."""

    def report_stuck(self, why: Health | None) -> None:
        """Reports why the Job's pod cannot start or the polls fail, or None once that is over."""


class Action:
    """One kind of work that a job can do. `start` and `resume` return its result, or raise Ended."""

    name: str

    def destination(self, job: Job) -> str:
        """Names the receiver, so that the attempts in flight to each one can be limited."""
        return API_SERVER

    def warm(self, job: Job) -> None:
        """Sends for the token that a run will need some seconds from now."""

    def prepare(self, job: Job, run: Run) -> object:
        """Does ahead of time what can be done without waiting. `start` finds it in `work.prepared`."""

    async def start(self, work: Work) -> Result:
        """Carries out a new attempt to its end."""
        raise NotImplementedError

    async def resume(self, work: Work) -> Result:
        """Follows an attempt that was adopted from another process. It never repeats what that one did.

        Only attempts that create an object or poll are adopted. The result is UNSENT if none was created.
        """
        raise NotImplementedError

    async def cancel(self, job: Job, created: ObjectRef) -> None:
        """Deletes the object that an attempt left running."""

    def edited(self, work: Work) -> None:
        """Is called when `work.latest` or `work.may_replace` has changed."""

    async def prune(self, job: Job, in_use: Collection[str]) -> None:
        """Deletes finished objects past the job's history limits, except for those named in `in_use`."""


class Ended(Exception):
    """Ends an attempt early with the given result."""

    def __init__(self, result: Result) -> None:
        self.result = result


def deferred(reason: str, message: str) -> Ended:
    """Nothing was done, and it is not the job's fault: it is tried again and counts against nothing."""
    return Ended(Result("Deferred", reason, message))


def failed(reason: str, message: str, transient: bool = False) -> Ended:
    return Ended(Result("Failed", reason, message, transient))
