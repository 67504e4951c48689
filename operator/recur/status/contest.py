"""Jobs that two installs select.

Installs may have no right to each other's Leases, so they ask through the job itself: the second sets
`status.wantedBy`, and the one that serves the job shows that it lives by removing that.
"""

import asyncio
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

from recur import events, log
from recur.api.values import stamp
from recur.job import Job
from recur.kube.client import JSON_PATCH, ApiError, job_path
from recur.scheduler.parts import Parts
from recur.scheduler.snapshot import Snapshots
from recur.tasks import run_together

_HANDOVER_TAKES = 3  # seconds, usually at most
PATIENCE = 60  # seconds after which an install that has not answered is taken to be gone
_ASK_AGAIN = 300
_TIMEOUT = 5


class _Wait(NamedTuple):
    """This install's wait for one job that another serves."""

    install: str | None  # the other one; None once the job has been taken from it
    until: float
    question: str | None = None  # the value of status.wantedBy that is to be answered
    reported: bool = False


class Contest:
    """Answers for this install's jobs. It leaves another's alone, until that install is gone."""

    def __init__(self, parts: Parts, snapshots: Snapshots) -> None:
        self._view, self._clock, self._kube, self._health = parts.view, parts.clock, parts.kube, parts.health
        self._snapshots, self._rate = snapshots, parts.settings.status_rate
        self._waits: dict[str, _Wait] = {}

    async def run(self) -> None:
        await run_together(self._repeat(self._wanted, self._answer), self._repeat(self._due, self._ask))

    async def _repeat(
        self, choose: Callable[[], Iterable[str]], step: Callable[[Job], Awaitable[None]]
    ) -> None:
        """Namespaces go side by side and each stops at a failure, so a webhook holds up only its own."""

        async def each(uids: list[str]) -> None:
            try:
                for job in filter(None, map(self._view.jobs.get, uids)):
                    if self._health.leading and self._health.may_send():
                        await step(job)
            except ApiError as error:
                log.warn_throttled("Cannot write a job's status", "share jobs", error=str(error))

        while True:
            await asyncio.sleep(1)
            by_namespace = defaultdict(list)
            for uid in choose():
                by_namespace[self._view.jobs[uid].namespace].append(uid)
            await asyncio.gather(*map(each, by_namespace.values()))

    def _wanted(self) -> list[str]:
        return [uid for uid in self._view.wanted if uid in self._snapshots and self._snapshots[uid].served]

    async def _answer(self, job: Job) -> None:
        if job.uid in self._view.wanted:
            await self._patch(job, "wantedBy", None)

    def _due(self) -> list[str]:
        """The jobs of other installs that need a step, up to a second's worth of writes."""
        view, now, old = self._view, self._clock.monotonic(), self._waits
        contested = {
            uid: view.jobs[uid].served_by for uid in view.served_elsewhere if uid not in self._snapshots
        }
        # An install that is handing jobs over lives, and may have many more to go.
        busy = {wait.install for uid, wait in old.items() if uid not in contested and uid in view.jobs}
        self._waits, due = {}, []
        for uid, install in contested.items():
            wait = old.get(uid)
            if wait is None or (install in busy and not wait.reported):
                wait = _Wait(install, now + _HANDOVER_TAKES)
            self._waits[uid] = wait
            if wait.until <= now or (wait.question and uid not in view.wanted):
                due.append(uid)
        return random.sample(due, min(len(due), self._rate))  # so that those that fail crowd out no others

    async def _ask(self, job: Job) -> None:
        wait, now = self._waits[job.uid], self._clock.monotonic()
        question = self._view.status(job.uid).wanted_by
        if not job.served_by:
            return
        if wait.question is None:
            if question is None:
                question = f"{self._view.install} at {stamp(int(self._clock.now()))}"
                await self._patch(job, "wantedBy", question)
            self._waits[job.uid] = wait._replace(until=now + PATIENCE, question=question)
        elif question != wait.question:
            self._waits[job.uid] = _Wait(job.served_by, now + _ASK_AGAIN, reported=True)
            if not wait.reported:
                await self._report(job)
        elif now >= wait.until:
            await self._patch(job, "servedBy", self._view.install)
            self._waits[job.uid] = _Wait(None, now + PATIENCE)
            log.warning("Took over a job", job=f"{job.namespace}/{job.name}", unansweredBy=job.served_by)

    async def _patch(self, job: Job, field: str, value: str | None) -> None:
        """Only if both fields are still as the view shows them."""
        old = self._view.status(job.uid)
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": job.uid},
            {"op": "test", "path": "/status/servedBy", "value": old.served_by},
            {"op": "test", "path": "/status/wantedBy", "value": old.wanted_by},
            {"op": "add" if value else "remove", "path": f"/status/{field}", "value": value},
        ]
        where = f"{job_path(job.namespace, job.name)}/status"
        written = await self._kube.request("PATCH", where, patch, content_type=JSON_PATCH, timeout=_TIMEOUT)
        self._view.note_written(job.uid, old, written["status"], written["metadata"]["resourceVersion"])

    async def _report(self, job: Job) -> None:
        message = f"Install {self._view.install} also selects this job, and leaves it to {job.served_by}"
        log.warn_throttled("Leaving a job to another install", "share jobs", servedBy=job.served_by)
        await events.post(
            self._kube, job, events.Event("Warning", "ServedElsewhere", message), self._clock.now()
        )
