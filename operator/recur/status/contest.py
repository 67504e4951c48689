"""Jobs that this install selects while their status names another."""

import asyncio
from typing import NamedTuple

from recur import api, events, log
from recur.api.values import stamp
from recur.job import Job
from recur.kube.client import JSON_PATCH, ApiError, path
from recur.scheduler.parts import Parts
from recur.scheduler.snapshot import Snapshots

_HANDOVER_TAKES = 3  # seconds, usually at most
PATIENCE = 60  # seconds after which an install that has not answered is taken to be gone
_ASK_AGAIN = 300


class _Wait(NamedTuple):
    until: float
    question: str | None = None  # the value of status.wantedBy that is to be answered
    reported: bool = False


class Contest:
    """Leaves such a job alone while the other install lives, and takes it over once that is gone.

    Installs may have no right to each other's Leases, so this asks through the job itself: it sets
    `status.wantedBy`, which the serving install removes at once.
    """

    def __init__(self, parts: Parts, snapshots: Snapshots) -> None:
        self._view, self._clock, self._snapshots, self._kube = parts.view, parts.clock, snapshots, parts.kube
        self._health, self._pause = parts.health, 1 / parts.settings.status_rate
        self._waits: dict[str, _Wait] = {}

    async def run(self) -> None:
        while True:
            await asyncio.sleep(1)
            first = _Wait(self._clock.monotonic() + _HANDOVER_TAKES)
            contested = (uid for uid in self._view.served_elsewhere if uid not in self._snapshots)
            self._waits = {uid: self._waits.get(uid, first) for uid in contested}
            for uid, wait in self._waits.items():
                if wait.until > self._clock.monotonic() and not (wait.question and not wait.reported):
                    continue
                job = self._view.jobs.get(uid)
                if job and job.served_by and self._health.leading and self._health.may_send():
                    try:
                        self._waits[uid] = await self._step(job, wait)
                    except ApiError as error:
                        log.warn_throttled("Cannot write a job's status", "ask for a job", error=str(error))

    async def _step(self, job: Job, wait: _Wait) -> _Wait:
        now, standing = self._clock.monotonic(), self._view.status(job.uid).wanted_by
        if wait.question is None:
            if standing is None:
                standing = f"{self._view.install} at {stamp(int(self._clock.now()))}"
                await self._patch(job, None, "wantedBy", standing)
            return _Wait(now + PATIENCE, standing, wait.reported)
        if standing != wait.question:
            if not wait.reported:
                await self._report(job)
            return _Wait(now + _ASK_AGAIN, reported=True)
        if now < wait.until:
            await asyncio.sleep(0)
            return wait
        await self._patch(job, standing, "servedBy", self._view.install)
        log.warning("Taking over a job", job=f"{job.namespace}/{job.name}", unansweredBy=job.served_by)
        return _Wait(now + PATIENCE)

    async def _patch(self, job: Job, wanted_by: str | None, field: str, value: str) -> None:
        await asyncio.sleep(self._pause)
        old = self._view.status(job.uid) if job.uid in self._view.jobs else None
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": job.uid},
            {"op": "test", "path": "/status/servedBy", "value": job.served_by},
            {"op": "test", "path": "/status/wantedBy", "value": wanted_by},
            {"op": "add", "path": f"/status/{field}", "value": value},
        ]
        where = path(api.API_VERSION, api.PLURAL, job.namespace, job.name)
        written = await self._kube.request("PATCH", f"{where}/status", patch, content_type=JSON_PATCH)
        if old:
            self._view.note_written(job.uid, old, written["status"], written["metadata"]["resourceVersion"])

    async def _report(self, job: Job) -> None:
        message = f"Install {self._view.install} also selects this job, and leaves it to {job.served_by}"
        log.warn_throttled("Leaving a job to another install", "ask for a job", servedBy=job.served_by)
        await asyncio.sleep(self._pause)
        await events.post(
            self._kube, job, events.Event("Warning", "ServedElsewhere", message), self._clock.now()
        )
