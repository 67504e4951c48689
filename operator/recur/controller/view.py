"""The cluster as this replica last saw it. What is fired comes from here, never from MongoDB."""

import sys
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from recur import api, log
from recur.api.base import Invalid
from recur.api.status import Status
from recur.api.values import instant
from recur.clock import Clock
from recur.controller.budget import BASE, Budget, Share, size_of, size_of_labels
from recur.job import UNAVAILABLE, Asks, Job, asks_of, unread_job, with_calendars, with_spec
from recur.messages import JobChanged, Message, StatusChanged
from recur.model import Problem
from recur.policy.ownership import served_by
from recur.timing import Calendar
from recur.validation import parse_calendar

_UNREADABLE = "the operator failed while reading it; see its log"
Body = Mapping[str, Any]
Address = tuple[str, str, str]  # a namespace, a plural and a name
_NO_ROOM = (
    "its namespace's older jobs and calendars fill the memory budget. Delete or shrink some,"
    " or have an administrator raise RECUR_NAMESPACE_BUDGET"
)
OVER_BUDGET = Problem("OverBudget", f"The job does not run, because {_NO_ROOM}")
_encode = msgspec.json.Encoder(order="sorted").encode
_decode = msgspec.json.Decoder(Status).decode


class View:
    """Every job and calendar that this install selects. It sends a message for each change to a job."""

    def __init__(
        self, install: str, send: Callable[[Message], None], clock: Clock, namespace_budget: int = sys.maxsize
    ) -> None:
        self.install, self._send, self._clock = install, send, clock
        self._budget = Budget(namespace_budget)
        self._calendar_shares: dict[tuple[str, str], Share] = {}
        self.fit_again: dict[Address, Share] = {}  # objects whose specs were dropped, and now fit
        self.jobs: dict[str, Job] = {}
        self.calendars: dict[tuple[str, str], Calendar | Invalid] = {}
        self.served_elsewhere: dict[str, None] = {}  # the UIDs of jobs whose status names another install
        self.wanted: dict[str, None] = {}  # those whose status has `wantedBy`
        self._users: dict[tuple[str, str], dict[str, None]] = {}  # of each calendar, even a missing one
        self._statuses: dict[str, bytes] = {}  # compressed: they would be most of the memory
        self._written: dict[str, int] = {}  # versions of our own writes that the watch has yet to bring

    def put_job(self, body: Body, listed: bool) -> None:
        metadata = body["metadata"]
        uid = metadata["uid"]
        if metadata.get("deletionTimestamp"):
            self.remove_job(uid)
            return
        old, status = self.jobs.get(uid), body.get("status") or {}
        owner = old.served_by if old else None
        if listed or int(metadata["resourceVersion"]) >= self._written.get(uid, 0):
            self._written.pop(uid, None)
            owner = served_by(status, self.install)
            if self._set_status(uid, status) and old:
                self._send(StatusChanged(old.namespace, uid))
        if old is None or self.needs_reading(body):
            self._read(body, asks_of(body), owner)
        elif (old.asks, old.served_by) != (asks_of(body), owner):
            self._set(uid, replace(old, asks=asks_of(body), served_by=owner))

    def needs_reading(self, body: Body) -> bool:
        """Whether `put_job` would check the spec, which can take a while."""
        metadata = body["metadata"]
        old = self.jobs.get(metadata["uid"])
        return old is None or (old.generation, old.labels) != (
            metadata["generation"],
            metadata.get("labels", {}),
        )

    def remove_job(self, uid: str) -> None:
        if uid in self.jobs:
            self._statuses.pop(uid, None)
            self.wanted.pop(uid, None)
            self._written.pop(uid, None)
            job = self.jobs[uid]
            self._set(uid, None)
            self.fit_again.pop((job.namespace, api.PLURAL, job.name), None)
            self._account(job.namespace, _share(job), None)

    def put_calendar(self, namespace: str, name: str, body: Body | None) -> list[Job]:
        """Returns the jobs that must be rechecked."""
        key = namespace, name
        old, share = self._calendar_shares.pop(key, None), None
        self.calendars.pop(key, None)
        self.fit_again.pop((namespace, api.CALENDAR_PLURAL, name), None)
        if body is not None:
            spec = body.get("spec") or {}
            calendar = self.calendars[key] = _parse_calendar(f"{namespace}/{name}", spec)
            size = size_of(spec) if isinstance(calendar, Calendar) else BASE
            share = self._calendar_shares[key] = Share(
                instant(body["metadata"]["creationTimestamp"]), f"/{name}", size
            )
        self._account(namespace, old, share)
        if share and not self._budget.admits(namespace, share):
            self.calendars[key] = Invalid("metadata", _NO_ROOM)
        return [self.jobs[uid] for uid in self._users.get(key, ())]

    def readmit(self, address: Address, share: Share, body: Body | None) -> list[Job]:
        """Takes in what was read for an entry of `fit_again`, unless the watch has brought something newer.

        Returns the jobs that must be rechecked.
        """
        namespace, plural, name = address
        if self.fit_again.get(address) is not share:
            return []
        del self.fit_again[address]
        if body and plural == api.CALENDAR_PLURAL:
            return self.put_calendar(namespace, name, body)
        metadata = body["metadata"] if body else {}
        if body and (metadata["uid"], metadata["generation"]) == (share.key, self.jobs[share.key].generation):
            self._read(body, self.jobs[share.key].asks, self.jobs[share.key].served_by)
        return []

    def recheck(self, uid: str) -> None:
        """Checks a job against its calendars as they are now."""
        if old := self.jobs.get(uid):
            new = _guarded(old, lambda: with_calendars(old, self.calendars, self._clock.now()))
            if (new.calendars, new.problem) != (old.calendars, old.problem):
                self._set(uid, new)

    def _read(self, body: Body, asks: Asks, owner: str | None) -> None:
        job, raw = unread_job(body), body.get("spec") or {}
        job = _guarded(job, partial(with_spec, job, raw))
        size = (size_of(raw) if job.spec else BASE) + size_of_labels(job.labels)
        job = replace(job, size=size, asks=asks, served_by=owner)
        old = self.jobs.get(job.uid)
        self.fit_again.pop((job.namespace, api.PLURAL, job.name), None)
        self._account(job.namespace, _share(old) if old else None, _share(job))
        if self._budget.admits(job.namespace, _share(job)):
            self._set(job.uid, _guarded(job, partial(with_calendars, job, self.calendars, self._clock.now())))
        else:
            self._set(job.uid, _without_spec(job))

    def _account(self, namespace: str, old: Share | None, new: Share | None) -> None:
        """Drops the specs of other objects that no longer fit, and notes those that fit again."""
        for share in self._budget.replace(namespace, old, new):
            job, fits = self.jobs.get(share.key), self._budget.admits(namespace, share)
            address = (
                (namespace, api.PLURAL, job.name) if job else (namespace, api.CALENDAR_PLURAL, share.key[1:])
            )
            if fits:
                self.fit_again[address] = share
            elif self.fit_again.pop(address, None):
                continue  # its spec had not been read again
            elif job:
                self._set(job.uid, _without_spec(job))
            else:
                self.calendars[namespace, address[2]] = Invalid("metadata", _NO_ROOM)
                for uid in list(self._users.get((namespace, address[2]), ())):
                    self.recheck(uid)

    def status(self, uid: str) -> Status:
        try:
            return _decode(zlib.decompress(self._statuses[uid], _WINDOW))
        except msgspec.ValidationError:  # someone else has written it; the next write puts it right
            return Status()

    def note_written(self, uid: str, old: Status, new: Body, version: str) -> None:
        """Takes in our own write ahead of the watch, unless that has spoken since `old` was read."""
        if (job := self.jobs.get(uid)) and self.status(uid) == old:
            self._set_status(uid, new)
            self._written[uid] = int(version)
            if job.served_by != (owner := served_by(new, self.install)):
                self._set(uid, replace(job, served_by=owner))

    def _set_status(self, uid: str, status: Body) -> bool:
        """Returns whether it has changed."""
        if "wantedBy" in status:
            self.wanted[uid] = None
        else:
            self.wanted.pop(uid, None)
        old, self._statuses[uid] = self._statuses.get(uid), _pack(status)
        return old != self._statuses[uid]

    def _set(self, uid: str, job: Job | None) -> None:
        old = self.jobs.get(uid)
        for key in set(old.calendar_names) if old else ():
            del self._users[key][uid]
            if not self._users[key]:
                del self._users[key]
        self.served_elsewhere.pop(uid, None)
        if job is None:
            job = self.jobs.pop(uid)
        else:
            self.jobs[job.uid] = job
            for key in job.calendar_names:
                self._users.setdefault(key, {})[job.uid] = None
            if job.served_by:
                self.served_elsewhere[job.uid] = None
        self._send(JobChanged(job.namespace, job.uid))


def _share(job: Job) -> Share:
    return Share(job.created, job.uid, job.size)


def _without_spec(job: Job) -> Job:
    return replace(job, spec=None, schedule=None, calendars=UNAVAILABLE, problem=OVER_BUDGET)


def _guarded(job: Job, check: Callable[[], Job]) -> Job:
    try:
        return check()
    except Exception as error:  # a fault of ours must not stop the listing, and with it every job
        log.crash("Reading a job failed inside the operator", error, job=f"{job.namespace}/{job.name}")
        return replace(
            job, schedule=None, calendars="", problem=Problem("InvalidSpec", f"spec: {_UNREADABLE}")
        )


def _parse_calendar(name: str, spec: Body) -> Calendar | Invalid:
    try:
        return parse_calendar(spec)
    except Invalid as error:
        log.warning("A calendar is invalid", calendar=name, error=str(error))
        return Invalid(error.field, error.problem)  # without the traceback, which holds the whole spec
    except Exception as error:  # a fault of ours must not stop the listing
        log.crash("Reading a calendar failed inside the operator", error, calendar=name)
        return Invalid("spec", _UNREADABLE)


_WINDOW = -11


def _pack(status: object) -> bytes:
    return zlib.compress(_encode(status), 1, _WINDOW)
