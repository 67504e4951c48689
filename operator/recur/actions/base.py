"""What the scheduler and an action know of each other."""

from collections.abc import Collection
from typing import Protocol

from recur.api.status import ObjectRef
from recur.job import Job
from recur.model import Attempt, Result, Run

API_SERVER = "kubernetes"  # the destination of every attempt that creates an object
CREATES_IN_FLIGHT = 100  # enough for etcd to commit them in groups; more would only queue


class Work(Protocol):
    """One attempt in the hands of an action."""

    job: Job
    attempt: Attempt
    prepared: object

    def may_send(self) -> bool:
        """Ask just before anything leaves. If the answer is no, return UNSENT."""

    def follow(self, created: ObjectRef) -> None:
        """The object exists and has no result yet."""


class Action:
    name: str

    def destination(self, job: Job) -> str:
        return API_SERVER

    def prepare(self, job: Job, run: Run) -> object:
        """Does ahead of time what can be done without waiting. `perform` finds it in `work.prepared`."""

    async def perform(self, work: Work) -> Result:
        raise NotImplementedError

    async def discard(self, job: Job, created: ObjectRef) -> None:
        """Ends what a replaced attempt left running."""

    async def tidy(self, job: Job, in_use: Collection[str]) -> None:
        """Deletes finished objects past the job's history limits."""


class Ended(Exception):
    """An attempt has its result before it got as far as sending."""

    def __init__(self, result: Result) -> None:
        self.result = result


def deferred(reason: str, message: str) -> Ended:
    """Nothing was done, and it is not the job's fault: it is tried again and counts against nothing."""
    return Ended(Result("Deferred", reason, message))


def failed(reason: str, message: str, transient: bool = False) -> Ended:
    return Ended(Result("Failed", reason, message, transient))
