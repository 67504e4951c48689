"""What Recur remembers about a job: its runs, attempts and records. This is also the stored format.

Times are seconds since the epoch; an occurrence is a whole second.
"""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Literal

import msgspec

from recur.api.status import ObjectRef, Outcome, Trigger

OBJECT_PREFIX = "runrequest/"  # of the text of a request that is a RunRequest


class _Stored(msgspec.Struct, rename="camel", frozen=True, omit_defaults=True, gc=False):
    pass


class Health(_Stored, frozen=True):
    """An outcome that says something about the job."""

    outcome: Outcome
    reason: str
    message: str


class Run(_Stored, frozen=True):
    """The work for one occurrence, and where its attempts stand."""

    scheduled: int
    due: float  # the next attempt starts no sooner
    series: int = 0  # which of the job's timings it belongs to
    trigger: Trigger = "Schedule"
    request: str | None = None
    attempt: int = 1
    failures: int = 0
    deferrals: int = 0
    counted_as_started: bool = msgspec.field(default=False, name="counted")
    resend: bool = False  # its last attempt's fate is unknown, so no later occurrence replaces it
    unconfirmed: bool = False  # none of its earlier attempts is known to have left
    last_success: int | None = None
    origins: tuple[int, ...] = ()  # the occurrences that calendars put on this instant
    retried_by: str | None = None  # the request that has opened it again after its end

    @property
    def asked_by(self) -> str | None:
        """The request that waits for its result."""
        return self.retried_by or self.request

    @property
    def makes_up(self) -> bool:
        """It is for a past occurrence, so a live one waits for it, and neither is skipped nor replaces it."""
        return self.trigger == "Backfill" or self.retried_by is not None


class RequestedRun(Run, frozen=True):
    """The copy of a run that its action gets. It is never stored, so that MongoDB cannot choose a value."""

    parameters: Mapping[str, str] = frozendict()
    reason: str | None = None


class Operation(_Stored, frozen=True):
    """Work that goes on at a receiver after its 202. It holds no host, and nothing that is from a Secret."""

    origin: str  # a digest of the scheme, host and port that accepted the work
    location: str  # the path and query to poll there
    wait: float = 0  # seconds before the first poll, from Retry-After


class Attempt(_Stored, frozen=True):
    """A claim on a run. Only the process that made `token` can record its result."""

    run: Run
    token: str
    owner: str
    running_since: float
    stale_at: float
    order: int  # later claims have higher numbers
    creates: bool = False  # an object, which can be adopted, and not a request
    adopted: bool = False
    object: ObjectRef | None = None
    advanced_cursor: bool = msgspec.field(default=False, name="fresh")  # the claim moved the job's cursor
    previous: int | None = None  # the occurrence started before it
    exclusive: bool = False  # nothing else of its job may start while the receiver could be at work on it
    stuck: Health | None = None  # why its Job's pod cannot start, or its polls fail
    blocking: bool = False  # it has run for long, and held up an occurrence
    operation: Operation | None = None
    queue: str | None = None  # the RunQueue in which it holds a place
    cancelled_by: str | None = None  # the request that wants it stopped

    @property
    def followed(self) -> bool:
        """Whether it only waits for a result, which any process can learn."""
        return self.object is not None or self.operation is not None


class Record(_Stored, frozen=True):
    """One line of history: an attempt, or a stretch of occurrences that did not run."""

    id: str
    sequence: int
    outcome: Outcome
    reason: str
    scheduled: int
    completed: float
    message: str | None = None
    recurring: bool = True
    trigger: Trigger = "Schedule"
    request: str | None = None
    attempt: int | None = None
    started: float | None = None
    http_status: int | None = None
    response: str | None = None
    object_name: str | None = None
    count: int | None = None
    last_scheduled: int | None = None
    final: bool = False  # its run is over: each run has one such record, which is its last
    retried_by: str | None = None
    parameters: Mapping[str, str] | None = None
    request_reason: str | None = None
    last_success: int | None = None  # the run's, or 0 if it had none; kept only where a retry may need it


class Request(_Stored, frozen=True):
    """How far an annotation or a RunRequest has been carried out."""

    text: str  # the annotation's value, or the RunRequest's `OpenRequest.text`
    due: float
    cursor: int  # its occurrences up to here are done
    until: int
    total: int
    ranged: bool = False
    succeeded: int = 0
    failed: int = 0
    refusal: str | None = None  # why some or all of it is not carried out
    trouble: Health | None = None  # the same, or else why one of its runs did not succeed
    retry: Run | None = None  # the ended run that it opens again

    @property
    def finished(self) -> bool:
        """No more of its runs will start. An attempt may still be under way."""
        return self.cursor >= self.until

    @property
    def is_object(self) -> bool:
        return self.text.startswith(OBJECT_PREFIX)


class Problem(_Stored, frozen=True):
    """Why a job cannot run at all."""

    reason: Literal["InvalidSpec", "CalendarUnavailable", "QueueUnavailable", "OverBudget"]
    message: str


class State(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """One job's document. Only a `Draft` changes one, and then its own copy."""

    uid: str = msgspec.field(name="_id")
    namespace: str
    name: str
    rev: str = ""  # random; every write compares and replaces it
    writes: int = 0  # goes down only if the database is restored
    epoch: int = msgspec.field(default=0, name="era")  # the database's; a wipe or a restore begins a new one
    served_by: str = ""  # the install that the job's status names, or is about to
    handover_rev: str = ""  # of the other install's document that this one was last made from
    outdated: bool = False  # a restore brought it back while the job was not in the view

    # The mirror of the spec.
    generation: int = 0
    edited: float = 0
    schedule: str = ""
    timing: str = ""
    series: int = 0
    calendars: str = ""
    suspended: bool = False
    problem: Problem | None = None
    labels_hash: str = ""
    dry_run_generation: int = msgspec.field(default=0, name="accepted")  # whose Job template passed one

    # Where the job stands.
    cursor: int = 0  # every occurrence up to here has started or has been accounted for
    calendar_cursor: int = msgspec.field(default=0, name="covered")  # the same, for those that calendars drop
    next: int | None = None
    next_origin: int | None = None
    # The original times of recent runs, so that no change of calendar runs them again.
    executed_origins: tuple[int, ...] = msgspec.field(default=(), name="ran")
    behind: bool = False  # RunAll is working through a backlog
    catch_up_at: float = 0
    attempts: tuple[Attempt, ...] = ()
    waiting: tuple[Run, ...] = ()
    key: str | None = None  # held while an attempt runs; unique among documents
    requests: tuple[Request, ...] = ()
    # The version of the view's RunRequests from which `requests` was last changed, and when that was.
    requests_version: str = ""
    requests_changed: float = 0
    queued_at: float = 0  # when a run last had its turn in a RunQueue
    handled_run: str | None = None
    handled_resume: str | None = None
    paused: float | None = None
    paused_until: float | None = None
    pauses: int = 0  # since a run last succeeded
    completed: float | None = None
    verdict: str | None = None  # how a one-shot went

    run_count: int = 0
    scheduled_count: int = 0
    series_count: int = 0
    consecutive_failures: int = 0  # transient ones, since the last success or pause
    failures: int = 0  # of any kind, since the last success
    last_scheduled: int | None = None
    last_success: float | None = None
    last_success_scheduled: int | None = None
    claims: int = 0
    last_counted_claim: int = msgspec.field(default=0, name="counted")  # older results leave health alone
    health: Health | None = None  # the last result, or a later occurrence that was dropped
    cost: int = 0  # occurrences lost to the job's own runs, since the last run that cost none
    cost_at: float = 0
    cost_reason: str | None = None

    # The transactional outbox: the records that a consumer has yet to take, and always the newest one.
    records: tuple[Record, ...] = ()


class Result(msgspec.Struct, frozen=True, gc=False):
    """What became of an attempt. No field holds the value of a Secret."""

    outcome: Outcome | Literal["Unsent"]
    reason: str = ""
    message: str = ""
    transient: bool = False
    in_doubt: bool = False  # it is deferred, but its object may have been created
    not_before: float = 0  # from Retry-After
    http_status: int | None = None
    response: str | None = None
    object_name: str | None = None
    started: float | None = None
    ended: float | None = None


UNSENT = Result("Unsent")


def run_id(uid: str, scheduled: int, request: str | None) -> str:
    """Derived each time and never stored, so that the database cannot choose it. It is a version 8 UUID."""
    h = blake2b(f"{uid}/{scheduled}/{request or ''}".encode(), digest_size=15).hexdigest()
    return f"{h[:8]}-{h[8:12]}-8{h[12:15]}-a{h[15:18]}-{h[18:]}"
