"""The one writer of RunRequests' status."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import msgspec

from recur import api, metrics
from recur.api.request import RequestStatus
from recur.api.status import RecentRun
from recur.api.values import instant
from recur.kube.client import JSON_PATCH, ApiError, job_path, path
from recur.model import Health, Request, State
from recur.outbox.recent import in_outbox, newest
from recur.policy.run_requests import is_for
from recur.request import APPLIED_TOGETHER, OpenRequest, refusal
from recur.scheduler.parts import Parts
from recur.scheduler.snapshot import Observer, Snapshot, Snapshots
from recur.scheduler.timers import TimerQueue
from recur.status.paced import PacedWriter
from recur.status.pacer import ROUND, Priority
from recur.status.request_render import from_state, is_over, without_state

_JOB_DELETED = Health("Cancelled", "Deleted", "The job was deleted; its history has what had run by then")
_LOOK_AGAIN = 60  # seconds between looks at a job that exists, and that this install does not select


class _Progress(NamedTuple):
    """What this term has seen of a request. It outlasts the document of a job that is deleted."""

    state: State
    request: Request
    recent: tuple[RecentRun, ...]


class RequestWriter(PacedWriter, Observer):
    """Shows each request's progress, and ends those that no job will take up."""

    def __init__(self, parts: Parts, term: int, snapshots: Snapshots) -> None:
        super().__init__(parts, term, parts.view.requests.alarm)
        self._snapshots, self._requests = snapshots, parts.view.requests
        self._progress: WeakKeyDictionary[OpenRequest, _Progress] = WeakKeyDictionary()
        self._timers: TimerQueue[str] = TimerQueue()
        self._found: dict[
            tuple[str, str], tuple[str, float]
        ] = {}  # the UID and age of jobs that the view lacks
        self._found_at = 0.0

    def published(self, uid: str, before: Snapshot | None, after: Snapshot | None) -> None:
        if after is None and before:  # the job has been deleted, or has gone to another install
            self._requests.note_job_gone(before.state.namespace, before.state.name)
        if (
            after is None
            or not after.state.requests
            or after.lost
            or (before and before.state is after.state)
        ):
            return
        state, old = after.state, before.state if before else None
        by_text = self._requests.of_job(state.namespace, state.name)
        same = {id(request) for request in old.requests} if old and old.problem == state.problem else set()
        moved = _open_runs(state) ^ _open_runs(old) if old else set()
        touched = {text for text, _ in moved}
        records = None
        for progress in state.requests:
            request = by_text.get(progress.text)
            if request and (id(progress) not in same or progress.text in touched):
                records = in_outbox(state) if records is None else records
                own = [r for r in records if (r.retried_by or r.request) == progress.text]
                known = self._progress.get(request)
                recent = newest(request.status.recent_runs, known.recent if known else (), own)
                if known is None:
                    self._timers.discard(request.uid)  # it may have been waiting for its job
                self._progress[request], request.job_uid = _Progress(state, progress, recent), uid
                self._requests.note_change(request.uid)

    async def run(self) -> None:
        for uid, snapshot in self._snapshots.items():
            self.published(uid, None, snapshot)
        self._requests.changed = dict.fromkeys(self._requests.by_uid)
        await super().run()

    def _step(self, now: float, retried: list[str]) -> float:
        requests = self._requests
        changed, requests.changed = requests.changed, {}
        for uid in changed:
            if request := requests.by_uid.get(uid):
                self._add(request, now)
        for uid in self._timers.fired(now):
            if request := requests.by_uid.get(uid):
                self._pacer.add(Priority.ACKNOWLEDGEMENT, request.namespace, uid, now)
        return min(self._timers.next_time() - now, 5)

    def _add(self, request: OpenRequest, now: float) -> None:
        known = self._progress.get(request)
        if known is None or is_over(known.state, known.request):
            self._pacer.add(Priority.ACKNOWLEDGEMENT, request.namespace, request.uid, now)
        elif request.has_begun:
            self._pacer.add(Priority.ROUTINE, request.namespace, request.uid, now)
        elif request.uid not in self._timers:  # a quick run then costs one write
            self._timers.set(request.uid, now + ROUND)

    async def _update(self, key: str) -> None:
        request = self._requests.by_uid.get(key)
        if request is None or request.status.completion_time:
            return
        version = request.version
        status = await self._status(request)
        if status is None or status == request.status or not self._parts.health.leads_in(self._term):
            return
        patch = [
            {"op": "add", "path": "/metadata/resourceVersion", "value": str(version)},
            {"op": "add", "path": "/status", "value": msgspec.to_builtins(status)},
        ]
        where = path(api.API_VERSION, api.REQUEST_PLURAL, request.namespace, request.name)
        try:
            written = await self._kube.request(
                "PATCH", f"{where}/status", patch, content_type=JSON_PATCH, metadata_only=True
            )
        except ApiError as error:
            if error.status != 409:  # if it is, the watch brings the newer version, and another look
                raise
            return
        if request.version == version:
            request.version, request.status = int(written["metadata"]["resourceVersion"]), status
        if status.completion_time:
            metrics.REQUESTS.labels(request.namespace, status.phase).inc()

    async def _status(self, request: OpenRequest) -> RequestStatus | None:
        """None while there is nothing for this install to say."""
        job = self._view.job_named(request.namespace, request.spec.job)
        snapshot = self._snapshots.get(job.uid) if job and request not in self._progress else None
        if snapshot and any(progress.text == request.text for progress in snapshot.state.requests):
            self.published(snapshot.state.uid, None, snapshot)  # the view was behind when that came
        known, now = self._progress.get(request), self._parts.health.now()
        if known and (known.state.uid in self._snapshots or is_over(known.state, known.request)):
            return from_state(request, known.state, known.request, known.recent, now)
        if job and is_for(request, job.uid, job.created):
            return (
                without_state(request, request.refusal, now)
                if request.refusal and not job.served_by
                else None
            )
        if request.job_uid in self._snapshots:  # its last attempt may still be under way
            return None
        if (wait := request.created + APPLIED_TOGETHER + 1 - now) > 0 and not request.job_uid:
            self._timers.set(request.uid, self._clock.monotonic() + wait)
            return None
        if request.refusal and now > request.created + _LOOK_AGAIN:  # no other install has seen to it
            return without_state(request, request.refusal, now)
        if await self._has_job(request):
            self._timers.set(request.uid, self._clock.monotonic() + _LOOK_AGAIN)
            return None
        name, namespace = request.spec.job, request.namespace
        missing = refusal(
            "JobNotFound", f"There is no RecurringJob {name} in {namespace}, or it is newer than this request"
        )
        return without_state(request, _JOB_DELETED if request.job_uid else missing, now)

    async def _has_job(self, request: OpenRequest) -> bool:
        """Asks the API server, since the view lacks a very new job, or one of another install."""
        key, now = (request.namespace, request.spec.job), self._clock.monotonic()
        if now > self._found_at + _LOOK_AGAIN / 2:
            self._found, self._found_at = {}, now
        if key in self._found and is_for(request, *self._found[key]):
            return True
        try:
            metadata = (await self._kube.request("GET", job_path(*key), metadata_only=True))["metadata"]
        except ApiError as error:
            if error.status in (404, 422):
                return False
            raise
        found = self._found[key] = metadata["uid"], instant(metadata["creationTimestamp"])
        return is_for(request, *found)


def _open_runs(state: State) -> set[tuple[str | None, object]]:
    """Each request that has an attempt or a waiting run, with what tells that from its last one."""
    found: set[tuple[str | None, object]] = {(run.asked_by, run.due) for run in state.waiting}
    for attempt in state.attempts:
        found |= {(attempt.run.asked_by, attempt.token), (attempt.cancelled_by, attempt.token)}
    return found
