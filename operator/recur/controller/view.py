"""The cluster as this replica last saw it. What is fired comes from here, never from MongoDB."""

import sys
from collections import Counter
from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from recur import api, log
from recur.api.base import Invalid
from recur.api.queue import QueueSpec
from recur.api.status import Status
from recur.api.values import instant
from recur.clock import Clock
from recur.controller.accounts import Accounts, Changed, calendar_key
from recur.controller.budget import BASE, Share, Standing, size_of, size_of_labels
from recur.controller.packing import pack, unpack
from recur.controller.queues import MOST_QUEUES, ONE_TOO_MANY, QueueName, RunQueue, read_queue
from recur.controller.requests import RequestView
from recur.job import UNAVAILABLE, Asks, Job, asks_of, unread_job, with_calendars, with_queue, with_spec
from recur.messages import JobChanged, Message, StatusChanged, Wake
from recur.model import Problem, State
from recur.policy.ownership import served_by
from recur.request import NO_REQUESTS, OpenRequests
from recur.timing import Calendar
from recur.validation import parse_calendar

_LARGE = 32 * 1024  # bytes in memory
_UNREADABLE = "the operator failed while reading it; see its log"
Body = Mapping[str, Any]
Address = tuple[str, str, str]  # a namespace, a plural and a name
_NO_ROOM = (
    "its namespace's older jobs and calendars fill the memory budget. Delete or shrink some,"
    " or have an administrator raise RECUR_NAMESPACE_BUDGET"
)
OVER_BUDGET = Problem("OverBudget", f"The job does not run, because {_NO_ROOM}")
_CALENDAR_OVER_BUDGET = Invalid("metadata", _NO_ROOM)


class _Ignored(NamedTuple):
    namespace: str
    name: str
    generation: int


class View:
    """All that this install selects. It sends a message for each change to a job, or to its requests."""

    def __init__(
        self, install: str, send: Callable[[Message], None], clock: Clock, namespace_budget: int = sys.maxsize
    ) -> None:
        self.install, self._send, self._clock = install, send, clock
        self._accounts = Accounts(namespace_budget)
        self.ignored: dict[str, _Ignored] = {}  # by UID, jobs that are too far past the budget to be held
        self.fit_again: dict[Address, Share] = {}  # objects whose specs were dropped, and now fit
        self.jobs: dict[str, Job] = {}
        self.calendars: dict[tuple[str, str], Calendar | Invalid] = {}
        self.served_elsewhere: dict[str, None] = {}  # the UIDs of jobs whose status names another install
        self.wanted: dict[str, None] = {}  # those whose status has `wantedBy`
        self.unread: set[str] = set()  # those with an event that waits in the intake
        self.queues: dict[QueueName, RunQueue] = {}
        self.edited_queues: dict[QueueName, None] = {}  # for the leader to take
        self._queue_counts: Counter[str] = Counter()
        self.requests = RequestView()
        self._uids: dict[str, dict[str, str]] = {}  # of jobs, by namespace and then by name
        self._users: dict[Address, dict[str, None]] = {}  # of each calendar and queue, even a missing one
        self._changed: dict[Address, None] = {}  # those of them whose users must be checked again
        self._statuses: dict[str, bytes] = {}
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
        if old is None or old.generation != metadata["generation"]:
            return True
        return old.problem is not OVER_BUDGET and old.labels != metadata.get("labels", {})

    def remove_job(self, uid: str) -> None:
        if job := self.jobs.get(uid) or self.ignored.pop(uid, None):
            self._drop(uid)
            self.fit_again.pop((job.namespace, api.PLURAL, job.name), None)
            self._review(self._accounts.remove_job(job.namespace, uid))

    def put_calendar(self, namespace: str, name: str, body: Body | None) -> None:
        key, share, valid = (namespace, name), None, dict[str, Any]()
        self.calendars.pop(key, None)
        self.fit_again.pop((namespace, api.CALENDAR_PLURAL, name), None)
        if body is not None:
            spec, created = body.get("spec") or {}, instant(body["metadata"]["creationTimestamp"])
            calendar = self.calendars[key] = _parse_calendar(f"{namespace}/{name}", spec)
            valid = spec if isinstance(calendar, Calendar) else {}
            share = Share(created, calendar_key(*key), size_of(valid))
        changed = self._accounts.put_calendar(key, share, valid)
        if share and self._accounts.standing(namespace, share.key) is not Standing.ADMITTED:
            self.calendars[key] = _CALENDAR_OVER_BUDGET
        self._review(changed)
        self._changed[namespace, api.CALENDAR_PLURAL, name] = None

    def put_queue(self, namespace: str, name: str, body: Body | None) -> None:
        key = namespace, name
        old, new = self.queues.pop(key, None), read_queue(body) if body else None
        self._queue_counts[namespace] -= old is not None and old is not ONE_TOO_MANY
        self.edited_queues.pop(key, None)
        if new and self._queue_counts[namespace] >= MOST_QUEUES:
            new = self.queues[key] = ONE_TOO_MANY
        elif new:
            self.queues[key], self.edited_queues[key] = new, None
            self._queue_counts[namespace] += 1
        elif not self._queue_counts[namespace]:
            del self._queue_counts[namespace]
        if not (old and new and isinstance(old.spec, QueueSpec) and isinstance(new.spec, QueueSpec)):
            self._changed[namespace, api.QUEUE_PLURAL, name] = None

    def put_request(self, body: Body, deleted: bool = False, listed: bool = False) -> None:
        uid, held = body["metadata"]["uid"], self.requests.by_uid
        was_open = uid in held
        self.requests.put(body, deleted, listed)
        if was_open or uid in held:
            self._wake(body["metadata"]["namespace"], body["spec"]["job"])

    def end_request_listing(self, namespace: str, listed: Container[str], version: int) -> None:
        for job in self.requests.end_listing(namespace, listed, version):
            self._wake(*job)

    def _wake(self, namespace: str, name: str) -> None:
        if job := self.job_named(namespace, name):
            self._send(Wake(namespace, job.uid))

    def job_named(self, namespace: str, name: str) -> Job | None:
        return self.jobs.get(self._uids.get(namespace, {}).get(name, ""))

    def requests_for(self, state: State) -> OpenRequests:
        by_text = self.requests.of_job(state.namespace, state.name)
        if not (by_text or state.requests):
            return NO_REQUESTS
        return OpenRequests(by_text, self.requests.version(state.namespace), state.uid not in self.unread)

    def take_rechecks(self) -> list[Job]:
        """The jobs whose calendars or queue have changed since the last call. Pass each to `recheck`."""
        changed, self._changed = self._changed, {}
        return [self.jobs[uid] for key in changed for uid in self._users.get(key, ())]

    def readmit(self, address: Address, share: Share, body: Body | None) -> None:
        """Takes in what was read for an entry of `fit_again`, unless the watch has brought newer."""
        namespace, plural, name = address
        if self.fit_again.get(address) is not share:
            return
        del self.fit_again[address]
        if body is None:
            return
        if plural == api.CALENDAR_PLURAL:
            self.put_calendar(namespace, name, body)
            return
        job = self.jobs.get(share.key) or self.ignored[share.key]
        if (body["metadata"]["uid"], body["metadata"]["generation"]) == (share.key, job.generation):
            if isinstance(job, Job):
                self._read(body, job.asks, job.served_by)
            else:
                self.put_job(body, listed=False)

    def recheck(self, uid: str) -> None:
        """Checks a job against its calendars and its queue as they are now."""
        if old := self.jobs.get(uid):
            new = self._with_references(old)
            if (new.calendars, new.problem) != (old.calendars, old.problem):
                self._set(uid, new)

    def _with_references(self, job: Job) -> Job:
        job = _guarded(job, partial(with_calendars, job, self.calendars, self._clock.now()))
        queue = self.queues.get(job.queue) if job.queue else None
        return with_queue(job, queue.spec if queue else None)

    def _read(self, body: Body, asks: Asks, owner: str | None) -> None:
        job, raw = unread_job(body), body.get("spec") or {}
        job = _guarded(job, partial(with_spec, job, raw))
        size = (size_of(raw) if job.spec else BASE) + size_of_labels(job.labels)
        large = size_of({"": raw[job.spec.action]}) if job.spec and size > _LARGE else 0
        job = replace(job, asks=asks, served_by=owner, large_action=large if large > _LARGE else 0)
        self.fit_again.pop((job.namespace, api.PLURAL, job.name), None)
        self.ignored.pop(job.uid, None)
        changed = self._accounts.put_job(job, size)
        standing = self._accounts.standing(job.namespace, job.uid)
        if standing is Standing.ADMITTED:
            self._set(job.uid, self._with_references(job))
        elif standing is Standing.REFUSED:
            self._set(job.uid, _without_spec(job))
        else:
            changed += self._ignore(job)
        self._review(changed)

    def _review(self, changed: Changed) -> None:
        """Drops what no longer fits of other objects, and notes those that must be read again."""
        for namespace, share in changed:  # which can grow meanwhile
            if share.key.startswith("/"):
                self._review_calendar(namespace, share)
            elif job := self.jobs.get(share.key) or self.ignored.get(share.key):
                changed += self._review_job(job, share)

    def _review_job(self, job: Job | _Ignored, share: Share) -> Changed:
        address, standing = (
            (job.namespace, api.PLURAL, job.name),
            self._accounts.standing(job.namespace, share.key),
        )
        if isinstance(job, _Ignored):
            needs_reading = standing is not Standing.IGNORED
        else:
            needs_reading = standing is Standing.ADMITTED and job.problem is OVER_BUDGET
        if needs_reading:
            self.fit_again.setdefault(address, share)
            return []
        self.fit_again.pop(address, None)
        if isinstance(job, Job) and standing is Standing.IGNORED:
            return self._ignore(job)
        if isinstance(job, Job) and standing is Standing.REFUSED and job.problem is not OVER_BUDGET:
            self._set(job.uid, _without_spec(job))
        return []

    def _review_calendar(self, namespace: str, share: Share) -> None:
        name = share.key.rpartition("/")[2]
        address, key = (namespace, api.CALENDAR_PLURAL, name), (namespace, name)
        if key not in self.calendars:
            return
        dropped = self.calendars[key] is _CALENDAR_OVER_BUDGET
        if self._accounts.standing(namespace, share.key) is Standing.ADMITTED:
            if dropped:
                self.fit_again.setdefault(address, share)
            return
        self.fit_again.pop(address, None)
        self.calendars[key] = _CALENDAR_OVER_BUDGET
        if not dropped:
            self._changed[address] = None

    def _ignore(self, job: Job) -> Changed:
        self._drop(job.uid)
        self.ignored[job.uid] = _Ignored(job.namespace, job.name, job.generation)
        return self._accounts.forget_calendars(job.uid)

    def _drop(self, uid: str) -> None:
        for table in (self._statuses, self.wanted, self._written):
            table.pop(uid, None)
        if uid in self.jobs:
            self._set(uid, None)

    def status(self, uid: str) -> Status:
        return unpack(self._statuses[uid])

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
        old, self._statuses[uid] = self._statuses.get(uid), pack(status)
        return old != self._statuses[uid]

    def _set(self, uid: str, job: Job | None) -> None:
        old = self.jobs.get(uid)
        for key in _references(old) if old else ():
            del self._users[key][uid]
            if not self._users[key]:
                del self._users[key]
        self.served_elsewhere.pop(uid, None)
        if job is None:
            job = self.jobs.pop(uid)
            self._forget_name(job)
        else:
            self.jobs[job.uid] = job
            if old is None:
                self._uids.setdefault(job.namespace, {})[job.name] = job.uid
            for key in _references(job):
                self._users.setdefault(key, {})[job.uid] = None
            if job.served_by:
                self.served_elsewhere[job.uid] = None
        self._send(JobChanged(job.namespace, job.uid))

    def _forget_name(self, job: Job) -> None:
        uids = self._uids.get(job.namespace, {})
        if uids.get(job.name) == job.uid:  # a newer job may have the name already
            del uids[job.name]
            if not uids:
                del self._uids[job.namespace]
        self.requests.note_job_gone(job.namespace, job.name)


def _references(job: Job) -> set[Address]:
    found = {(namespace, api.CALENDAR_PLURAL, name) for namespace, name in job.calendar_names}
    return found | {(job.namespace, api.QUEUE_PLURAL, job.queue[1])} if job.queue else found


def _without_spec(job: Job) -> Job:
    return replace(job, spec=None, schedule=None, calendars=UNAVAILABLE, problem=OVER_BUDGET, labels={})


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
