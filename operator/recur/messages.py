"""What the rest of the operator tells the reconciler. Each message is about one job."""

from enum import IntEnum
from typing import ClassVar, Literal

import msgspec

from recur.model import Problem, State
from recur.policy.ownership import Whereabouts


class Lane(IntEnum):
    """A kind of work. The work queue gives each a share of the reconciler's time."""

    CLAIMS = 0
    EDITS = 1
    PROMPT = 2
    EARLY_CLAIMS = 3
    RESULTS = 4
    BACKGROUND = 5


class Message(msgspec.Struct, frozen=True, gc=False):
    """The base of all messages. A newer one takes the place of a waiting one of its type and job."""

    lane: ClassVar[Lane] = Lane.PROMPT
    namespace: str
    uid: str


class JobChanged(Message, frozen=True):
    """The view has a new job, a new version of one, or has lost one."""

    lane = Lane.EDITS


class Wake(Message, frozen=True):
    """The job's timer has fired, or its turn for a key may have come."""


class Recheck(Message, frozen=True):
    """The job's document may need a write on which no run waits."""

    lane = Lane.BACKGROUND


class RoomGranted(Message, frozen=True):
    """A run that is due has room, and may be claimed."""

    lane = Lane.CLAIMS


class ClaimAhead(Message, frozen=True):
    """A run is near enough to be claimed before its time."""

    lane = Lane.EARLY_CLAIMS


class AttemptChanged(Message, frozen=True):
    """One of this process's attempts has entered a new phase."""

    lane = Lane.RESULTS


class AwaitedAttemptChanged(AttemptChanged, frozen=True):
    """The same, for an attempt that another run waits on."""

    lane = Lane.PROMPT


class DryRunFinished(Message, frozen=True):
    """`verdict` is why the API server refuses a Job template, True if it takes it, or None if it is away."""

    generation: int
    verdict: Problem | Literal[True] | None


class Located(Message, frozen=True):
    """What has become of a job that the view lacks; None if that is still unknown."""

    whereabouts: Whereabouts | None


class StatusChanged(Message, frozen=True):
    """Someone else has written the job's status, which may have to be put right."""

    lane = Lane.BACKGROUND


class StatusUnwritable(Message, frozen=True):
    """The write that would name this install in the job's status keeps failing."""


class DocumentFound(Message, frozen=True):
    """MongoDB holds another document than the one at `known_rev`, which is what the reconciler had."""

    stored: State
    known_rev: str | None
