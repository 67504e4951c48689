"""What a decision asks for besides a write. An effect is carried out only after that write has landed."""

import msgspec

from recur.model import Attempt, Result
from recur.request import OpenRequest

REPLACED = Result("Replaced", "Replaced", "A later run took its place")
CANCELLED = Result("Cancelled", "Cancelled", "A RunRequest cancelled it")
DELETED = Result("Cancelled", "Deleted", "The job was deleted")


class Effect(msgspec.Struct, frozen=True, gc=False):
    """The base of all effects."""


class Start(Effect, frozen=True):
    """Send a claimed attempt, or give the claim back if that has not been possible by `send_by`."""

    attempt: Attempt
    send_by: float


class Resume(Effect, frozen=True):
    """Go on with an attempt that was adopted from another process."""

    attempt: Attempt


class Cancel(Effect, frozen=True):
    """Stop an attempt that is under way, with this result."""

    token: str
    result: Result


class ShowEdit(Effect, frozen=True):
    """Give the job's latest spec to an attempt that follows an object or polls."""

    token: str
    may_replace: bool  # its Job, if that has not started, by one from the latest template


class DryRun(Effect, frozen=True):
    """Ask the API server whether it would take the Job template."""


class Prune(Effect, frozen=True):
    """Delete the job's finished objects that are past its history limits."""


class LookUp(Effect, frozen=True):
    """Find in history the runs that these requests want to have tried again."""

    requests: tuple[OpenRequest, ...]


class Expire(Effect, frozen=True):
    """Delete the RecurringJob, because its ttlSecondsAfterFinished has passed."""


class Locate(Effect, frozen=True):
    """Find out why the job is not in the view."""


class HandOver(Effect, frozen=True):
    """Leave the job's state in its status for the next install, if the object is still at this version."""

    resource_version: str


class Forget(Effect, frozen=True):
    """Delete the job's document, once its records have been consumed."""
