"""The one writer of jobs' status and events. It never holds up a job that is already firing."""

import asyncio

import msgspec

from recur import log
from recur.api.status import RecentRun, Status
from recur.events import post
from recur.job import Job
from recur.kube.client import JSON_PATCH, ApiError, job_path
from recur.messages import StatusUnwritable
from recur.model import State
from recur.outbox.recent import in_outbox, newest, recent_runs
from recur.policy.health import health_of
from recur.policy.ownership import is_served_elsewhere, unpack
from recur.scheduler.parts import Parts
from recur.scheduler.snapshot import Observer, Snapshot, Snapshots
from recur.status.paced import PacedWriter
from recur.status.pacer import Priority
from recur.status.render import events, phase, render
from recur.tasks import Alarm

_FIRST_RUNS = 0.5  # seconds for which a new leader leaves the statuses unchecked, to start what is overdue


class StatusWriter(PacedWriter, Observer):
    """Renders snapshots into status during one term."""

    def __init__(self, parts: Parts, term: int, snapshots: Snapshots) -> None:
        super().__init__(parts, term, Alarm())
        self._snapshots, self._history = snapshots, parts.runs
        self._unchecked: list[str] = []  # as the last leader left them: most are right
        self._check_from = 0.0
        self._unnamed: set[str] = set()  # jobs that are being read, because their first write has failed
        self._reads = asyncio.Semaphore(4)

    def lag(self) -> float:
        return self._pacer.lag(self._clock.monotonic())

    def published(self, uid: str, before: Snapshot | None, after: Snapshot | None) -> None:
        if after is None or not after.served:
            return
        if before is None or (before.awaits_dry_run, before.served) != (after.awaits_dry_run, True):
            self._add(Priority.ACKNOWLEDGEMENT, after)
        elif before.state is after.state:
            if len(after.unsent) < len(before.unsent) or before.next_start != after.next_start:
                self._add(Priority.ROUTINE, after)
        elif _acknowledged(before.state) != _acknowledged(after.state):
            self._add(Priority.ACKNOWLEDGEMENT, after)
        elif _phase_and_health(before.state) != _phase_and_health(after.state):
            self._add(Priority.CHANGE, after)
        elif after.state.records is not before.state.records or after.state.claims == before.state.claims:
            self._add(Priority.ROUTINE, after)

    def status_changed(self, uid: str) -> None:
        if snapshot := self._snapshots.get(uid):
            self._add(Priority.ROUTINE, snapshot)

    async def run(self) -> None:
        self._unchecked, self._check_from = list(self._snapshots), self._clock.monotonic() + _FIRST_RUNS
        await super().run()

    def _step(self, now: float, retried: list[str]) -> float:
        for uid in retried:
            if (job := self._view.jobs.get(uid)) and job.served_by is None and uid not in self._unnamed:
                self._unnamed.add(uid)
                self._spawn(self._let_run_unnamed(job))
        if self._unchecked and now >= self._check_from and not self._pacer.held:
            self._check_some()
        return 0.005 if self._unchecked else 5

    def _add(self, priority: Priority, snapshot: Snapshot) -> None:
        state, was_busy = snapshot.state, self._pacer.busy
        self._pacer.add(priority, state.namespace, state.uid, self._clock.monotonic())
        if priority is not Priority.ROUTINE or not was_busy:
            self._alarm.ring()

    def _check_some(self) -> None:
        for uid in self._unchecked[-100:]:
            if found := self._subject(uid):
                job, snapshot = found
                old = self._view.status(uid)
                new = self._render(job, snapshot, newest(old.recent_runs, in_outbox(snapshot.state)), old)
                unseen = (new.observed_generation, new.run_requests) != (
                    old.observed_generation,
                    old.run_requests,
                )
                if unseen or old.handover:
                    self._add(Priority.ACKNOWLEDGEMENT, snapshot)
                elif new != old:
                    same = (new.phase, new.served_by) == (old.phase, old.served_by)
                    self._add(Priority.ROUTINE if same else Priority.CHANGE, snapshot)
        del self._unchecked[-100:]

    def _subject(self, uid: str) -> tuple[Job, Snapshot] | None:
        """None until the job's spec has been mirrored and judged, and for a job of another install."""
        job, snapshot = self._view.jobs.get(uid), self._snapshots.get(uid)
        if job is None or snapshot is None or snapshot.lost or snapshot.awaits_dry_run:
            return None
        state = snapshot.state
        return (
            None if state.generation != job.generation or is_served_elsewhere(job, state) else (job, snapshot)
        )

    def _render(self, job: Job, snapshot: Snapshot, recent: tuple[RecentRun, ...], old: Status) -> Status:
        return render(job, *snapshot.shown(), recent, old, self._clock.now(), self._view.install)

    async def _let_run_unnamed(self, job: Job) -> None:
        """The write that would name this install has failed, perhaps because another got there first."""
        try:
            async with self._reads:
                found = await self._kube.request("GET", job_path(job.namespace, job.name))
            if "servedBy" not in found["status"]:
                self._parts.queue.put(StatusUnwritable(job.namespace, job.uid))
        except ApiError as error:
            log.warn_throttled("Cannot read a job", "status", error=str(error))
        self._unnamed.discard(job.uid)

    async def _update(self, uid: str) -> None:
        if not (found := self._subject(uid)):
            return
        job, snapshot = found
        old = self._view.status(uid)
        handover = unpack(old.handover)
        if handover and handover.state.rev != snapshot.state.handover_rev:
            return  # the reconciler has yet to take it in
        shown = newest(old.recent_runs, handover.recent_runs) if handover else old.recent_runs
        recent = await recent_runs(self._history, snapshot.state, shown)
        new = self._render(job, snapshot, recent, old)
        if new == old or not self._parts.health.leads_in(self._term):  # the lead can be lost during the read
            return
        status = msgspec.to_builtins(new)
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "test", "path": "/status/servedBy", "value": old.served_by},
            {"op": "test", "path": "/status/handover", "value": old.handover},
            {"op": "add", "path": "/status", "value": status},
        ]
        where = job_path(job.namespace, job.name)
        written = await self._kube.request(
            "PATCH", f"{where}/status", patch, content_type=JSON_PATCH, metadata_only=True
        )
        self._view.note_written(uid, old, status, written["metadata"]["resourceVersion"])
        for event in events(old, new):
            await post(self._kube, job, event, self._clock.now())


def _acknowledged(state: State) -> object:
    """What someone who has just changed the job may be waiting to see."""
    requests = [(request.text, request.finished) for request in state.requests if not request.is_object]
    asks = state.handled_run, state.handled_resume, state.handover_rev
    return state.generation, state.dry_run_generation, state.problem, asks, requests


def _phase_and_health(state: State) -> object:
    lost = bool(state.records) and state.records[-1].outcome == "StateLost"
    health = health_of(state)
    return phase(state), health.reason if health and health.outcome != "Succeeded" else None, lost
