"""The cluster as this replica last saw it. What is fired comes from here, never from MongoDB."""

import time
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from recur import log
from recur.api.base import Invalid
from recur.api.status import Status
from recur.job import Job, asks_of, unread_job, with_calendars, with_spec
from recur.model import Problem
from recur.timing import Calendar
from recur.validation import parse_calendar

_UNREADABLE = "the operator failed while reading it; see its log"
Body = Mapping[str, Any]
_encode = msgspec.json.Encoder(order="sorted").encode
_decode = msgspec.json.Decoder(Status).decode


class View:
    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.calendars: dict[tuple[str, str], Calendar | Invalid] = {}
        self.on_job: Callable[[str], None] = lambda uid: None
        self.on_status: Callable[[str], None] = lambda uid: None
        self._users: dict[tuple[str, str], set[str]] = {}  # of each calendar, whether or not it exists
        self._statuses: dict[str, bytes] = {}  # compressed: they would be most of the memory
        self._written: dict[str, int] = {}  # versions of our own writes that the watch has yet to bring

    def put_job(self, body: Body, listed: bool) -> None:
        metadata = body["metadata"]
        uid = metadata["uid"]
        if metadata.get("deletionTimestamp"):
            self.remove_job(uid)
            return
        old = self.jobs.get(uid)
        if listed or int(metadata["resourceVersion"]) >= self._written.get(uid, 0):
            self._written.pop(uid, None)
            status = _pack(body.get("status") or {})
            if status != self._statuses.get(uid):
                self._statuses[uid] = status
                if old:
                    self.on_status(uid)
        if old is None or old.generation != metadata["generation"]:
            self._set(uid, self._worked_out(unread_job(body), body.get("spec") or {}))
        elif old.asks != asks_of(body):
            self._set(uid, replace(old, asks=asks_of(body)))

    def remove_job(self, uid: str) -> None:
        if uid in self.jobs:
            self._statuses.pop(uid, None)
            self._written.pop(uid, None)
            self._set(uid, None)

    def put_calendar(self, namespace: str, name: str, body: Body | None) -> list[Job]:
        """Returns the jobs that must be rechecked."""
        key = namespace, name
        if body is None:
            self.calendars.pop(key, None)
        else:
            try:
                self.calendars[key] = parse_calendar(body.get("spec") or {})
            except Invalid as error:
                self.calendars[key] = error.with_traceback(None)
                log.warning("A calendar is invalid", calendar=f"{namespace}/{name}", error=str(error))
            except Exception as error:  # a fault of ours must not stop the listing
                log.crash(
                    "Reading a calendar failed inside the operator", error, calendar=f"{namespace}/{name}"
                )
                self.calendars[key] = Invalid("spec", _UNREADABLE)
        return [self.jobs[uid] for uid in self._users.get(key, ())]

    def recheck(self, uid: str) -> None:
        """Checks a job against its calendars as they are now."""
        if old := self.jobs.get(uid):
            new = self._worked_out(old)
            if (new.calendars, new.problem) != (old.calendars, old.problem):
                self._set(uid, new)

    def _worked_out(self, job: Job, spec: Body | None = None) -> Job:
        """The job with that spec, or else its own, checked against the calendars as they are now."""
        try:
            return with_calendars(job if spec is None else with_spec(job, spec), self.calendars, time.time())
        except Exception as error:  # a fault of ours must not stop the listing, and with it every job
            log.crash("Reading a job failed inside the operator", error, job=f"{job.namespace}/{job.name}")
            return replace(
                job, schedule=None, calendars="", problem=Problem("InvalidSpec", f"spec: {_UNREADABLE}")
            )

    def status(self, uid: str) -> Status:
        try:
            return _decode(zlib.decompress(self._statuses[uid], _WINDOW))
        except msgspec.ValidationError:  # someone else has written it; the next write puts it right
            return Status()

    def note_written(self, uid: str, old: Status, new: Status, version: str) -> None:
        """Takes in our own write ahead of the watch, unless that has spoken since `old` was read."""
        if uid in self.jobs and self.status(uid) == old:
            self._statuses[uid], self._written[uid] = _pack(new), int(version)

    def _set(self, uid: str, job: Job | None) -> None:
        if old := self.jobs.get(uid):
            for key in set(old.calendar_names):
                self._users[key].discard(uid)
                if not self._users[key]:
                    del self._users[key]
        if job is None:
            del self.jobs[uid]
        else:
            self.jobs[job.uid] = job
            for key in job.calendar_names:
                self._users.setdefault(key, set()).add(uid)
        self.on_job(uid)


_WINDOW = -11


def _pack(status: object) -> bytes:
    return zlib.compress(_encode(status), 1, _WINDOW)
