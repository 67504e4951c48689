"""A RecurringJob as the cluster has it, checked and ready to use."""

import sys
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from recur import api
from recur.api.base import Invalid
from recur.api.queue import QueueSpec
from recur.api.spec import Spec
from recur.api.values import instant
from recur.model import Problem
from recur.timing import Calendar, Schedule, timing_hash
from recur.timing.identity import digest
from recur.validation.job import BlockedByCalendars, build_schedule, read_spec

Calendars = Mapping[tuple[str, str], Calendar | Invalid]
Asks = tuple[str | None, str | None, str | None]
UNAVAILABLE = "unavailable"  # in place of the calendars' fingerprint
THIS_INSTALL = ""  # so `Job.served_by` is true only if another install serves the job
_NO_LABELS: Mapping[str, str] = frozendict()
_NO_ASKS: Asks = (None, None, None)
_ASKS = api.RUN_REQUESTED_AT, api.RUN_RANGE, api.RESUME_REQUESTED_AT
_LONGEST_ASK = 200  # characters; no valid one is as long, and an annotation can have 256 KiB


class Job(msgspec.Struct, frozen=True, eq=False, gc=False):
    """Replaced, never changed: while the view holds the same `Job`, nothing about it is out of date."""

    uid: str
    namespace: str
    name: str
    generation: int
    edited: float  # when its spec last changed, or somewhat later
    created: float
    suspended: bool
    asks: Asks = _NO_ASKS  # the annotations: run request, run range, resume request
    spec: Spec | None = None
    schedule: Schedule | None = None  # None if and only if the spec is invalid
    timing: str = ""
    calendars: str = ""  # changes with the calendars' contents
    problem: Problem | None = None
    labels: Mapping[str, str] = _NO_LABELS
    labels_hash: str = ""
    large_action: int = 0  # the bytes that its action takes in memory, if building a run from it is slow
    served_by: str | None = THIS_INSTALL  # or another install's name, or None while it waits for one

    @property
    def key(self) -> str | None:
        """Its concurrency key, which is its namespace's own."""
        key = self.spec.concurrency_key if self.spec else None
        return None if key is None else f"{self.namespace}/{key}"

    @property
    def queue(self) -> tuple[str, str] | None:
        """The namespace and name of its RunQueue."""
        return (self.namespace, self.spec.queue) if self.spec and self.spec.queue else None

    @property
    def calendar_names(self) -> list[tuple[str, str]]:
        return (
            [(ref.namespace or self.namespace, ref.name) for ref in self.spec.calendars] if self.spec else []
        )


def asks_of(body: Mapping[str, Any]) -> Asks:
    found = body["metadata"].get("annotations") or {}
    run, span, resume = (found[name][:_LONGEST_ASK] if name in found else None for name in _ASKS)
    return (run, span, resume) if run or span or resume else _NO_ASKS


def unread_job(body: Mapping[str, Any]) -> Job:
    """All but the spec, which `with_spec` adds."""
    metadata, raw = body["metadata"], body.get("spec") or {}
    created = edited = instant(metadata["creationTimestamp"])
    if metadata["generation"] > 1:
        managers = metadata.get("managedFields", ())
        times = [m["time"] for m in managers if "time" in m and "f:spec" in m.get("fieldsV1", ())]
        edited = instant(max(times)) if times else created
    labels = {sys.intern(key): sys.intern(value) for key, value in metadata.get("labels", {}).items()}
    return Job(
        uid=metadata["uid"],
        namespace=sys.intern(metadata["namespace"]),
        name=metadata["name"],
        generation=metadata["generation"],
        edited=edited,
        created=created,
        suspended=raw.get("suspend") is True,
        asks=asks_of(body),
        labels=labels or _NO_LABELS,
        labels_hash=sys.intern(digest(*sorted(labels.items()))) if labels else "",
    )


def with_spec(job: Job, raw: Mapping[str, Any]) -> Job:
    try:
        spec = read_spec(raw, job.namespace)
    except Invalid as error:
        return replace(job, problem=Problem("InvalidSpec", str(error)))
    return replace(job, spec=spec, timing=sys.intern(timing_hash(spec)))


def with_calendars(job: Job, calendars: Calendars, now: float) -> Job:
    """The job with its schedule worked out against these calendars."""
    if job.spec is None:
        return job
    try:
        schedule, found = build_schedule(job.spec, job.namespace, job.name, calendars.get, now)
    except BlockedByCalendars as error:
        problem = Problem("CalendarUnavailable", error.problem if error.unavailable else str(error))
        return replace(job, schedule=error.schedule, calendars=UNAVAILABLE, problem=problem)
    except Invalid as error:
        return replace(job, schedule=None, calendars="", problem=Problem("InvalidSpec", str(error)))
    fingerprint = ",".join(calendar.fingerprint for calendar in found)
    return replace(job, schedule=schedule, calendars=fingerprint, problem=None)


def with_queue(job: Job, queue: QueueSpec | Invalid | None) -> Job:
    """The job, held back unless the RunQueue that it names can be used."""
    if job.problem or job.queue is None or isinstance(queue, QueueSpec):
        return job
    why = f"is invalid: {queue}" if queue else "does not exist, or lacks the labels that this install selects"
    return replace(job, problem=Problem("QueueUnavailable", f"RunQueue {job.queue[1]} {why}"))
