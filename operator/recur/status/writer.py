"""The one writer of status and events. It never holds up firing."""

import asyncio
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping

from recur import api, log
from recur.api.status import RECENT, RecentRun
from recur.controller.view import View
from recur.job import Job
from recur.kube.client import JSON_PATCH, ApiError, Kube, path
from recur.model import State
from recur.policy.health import health_of
from recur.scheduler.entry import Entry
from recur.status.backoff import Backoff
from recur.status.events import post
from recur.status.render import events, newest, phase, render
from recur.store import runs
from recur.tasks import Alarm

_AT_ONCE = 16
_KEPT_FOR_EDITS = 8
_SLOW_AFTER = 1  # seconds, after which a write gives up its place and holds back only its own namespace
_MOST_SLOW = 256
_CHANGES_PER_ROUTINE = 4
_ROUND = 0.25  # seconds over which routine changes to a job are gathered into one write
_PATIENCE = 10  # seconds for which a burst may hold writes back
Queue = OrderedDict[str, float]


class StatusWriter:
    """Answers to users go at once; then changes of state; then counts and times, at the set rate."""

    def __init__(
        self,
        kube: Kube,
        view: View,
        entries: Mapping[str, Entry],
        history: runs.RunStore,
        rate: int,
        pressed: Callable[[], bool],
        may_write: Callable[[], bool],
    ) -> None:
        self._kube, self._view, self._entries, self._history = kube, view, entries, history
        self._rate, self._pressed, self._may_write = rate, pressed, may_write
        self._answers: Queue = OrderedDict()
        self._changes: Queue = OrderedDict()
        self._routine: Queue = OrderedDict()
        self._unchecked: list[str] = []  # as the last leader left them: most are right
        self._writing: dict[str, float] = {}  # with the time at which each began
        self._slow: dict[str, str] = {}  # with their namespace
        self._backoff = Backoff()
        self._again: dict[str, Queue] = {}
        self._allowance = 0.0
        self._leading = False
        self._term = 0  # a call can outlast the term in which it began
        self._alarm = Alarm()

    def begin(self) -> None:
        self._leading, self._unchecked = True, list(self._entries)
        self._alarm.ring()

    def end(self) -> None:
        self._leading, self._unchecked, self._term = False, [], self._term + 1
        for queue in (self._answers, self._changes, self._routine):
            queue.clear()
        self._backoff = Backoff()

    def lag(self) -> float:
        queues = self._answers, self._changes, self._routine
        oldest = [*(next(iter(queue.values())) for queue in queues if queue), *self._backoff.waiting.values()]
        return time.monotonic() - min(oldest) if oldest else 0

    def progress(self, uid: str) -> None:
        if self._leading:
            self._join(self._routine, uid)

    def state_changed(self, entry: Entry, before: State | None) -> None:
        state = entry.state
        if state is None or state is before:
            return
        if before is None or _answer(before) != _answer(state):
            self._join(self._answers, entry.uid)
        elif _standing(before) != _standing(state):
            self._join(self._changes, entry.uid)
        elif state.records is not before.records or state.claims == before.claims:
            self._join(self._routine, entry.uid)

    async def run(self) -> None:
        round_at = calm_at = time.monotonic()
        async with asyncio.TaskGroup() as group:
            while True:
                now = time.monotonic()
                calm_at = calm_at if self._pressed() else now
                held = 0 < now - calm_at < _PATIENCE
                if now - round_at >= _ROUND:
                    self._allowance, round_at = min(self._allowance, 0) + self._rate * _ROUND, now
                self._set_slow_writes_aside(now)
                for uid, since in self._backoff.due(now):
                    self._routine.setdefault(uid, since)
                while found := self._next(held, round_at):
                    group.create_task(self._write(*found))
                if self._unchecked and not held:
                    self._check_some()
                waiting = self._changes or self._routine or self._writing or self._backoff.waiting
                await self._alarm.sleep(0.005 if self._unchecked else _ROUND if waiting else 5)

    def _set_slow_writes_aside(self, now: float) -> None:
        for uid, began in list(self._writing.items()):
            if now - began > _SLOW_AFTER and len(self._slow) < _MOST_SLOW:
                del self._writing[uid]
                self._slow[uid] = self._namespace(uid)

    def _namespace(self, uid: str) -> str:
        return job.namespace if (job := self._view.jobs.get(uid)) else ""

    def _next(self, held: bool, round_at: float) -> tuple[str, float] | None:
        """A job to write, and since when its status has been out of date."""
        slow = Counter(self._slow.values())
        while self._leading and len(self._writing) < _AT_ONCE:
            queue, cost = self._answers, 0.0
            if not queue:
                if held or self._allowance <= 0 or len(self._writing) >= _AT_ONCE - _KEPT_FOR_EDITS:
                    return None
                queue, cost = (
                    (self._changes, 1 / _CHANGES_PER_ROUTINE) if self._changes else (self._routine, 1)
                )
                if not queue or (cost == 1 and next(iter(queue.values())) > round_at):
                    return None
            # In a flood of edits, every other turn goes to the newest, so one more does not wait long.
            uid, since = queue.popitem(last=queue is self._answers and len(queue) % 2 == 0)
            if uid in self._writing or uid in self._slow:
                self._again[uid] = self._answers if self._again.get(uid) is self._answers else queue
                continue
            if uid in self._backoff.waiting and queue is not self._answers:
                continue
            if slow and slow[self._namespace(uid)] >= _AT_ONCE - _KEPT_FOR_EDITS:
                self._backoff.failed(uid, since, time.monotonic())
                continue
            self._changes.pop(uid, None)
            self._routine.pop(uid, None)
            self._allowance -= cost
            self._writing[uid] = time.monotonic()
            return uid, since
        return None

    def _check_some(self) -> None:
        for uid in self._unchecked[-100:]:
            if found := self._subject(uid):
                job, state, next_start = found
                old = self._view.status(uid)
                new = render(job, state, next_start, newest(old.recent_runs, _own(state)), old, time.time())
                if (new.observed_generation, new.run_requests) != (old.observed_generation, old.run_requests):
                    self._join(self._answers, uid)
                elif new != old:
                    self._join(self._routine if new.phase == old.phase else self._changes, uid)
        del self._unchecked[-100:]

    def _subject(self, uid: str) -> tuple[Job, State, float | None] | None:
        """None until the job's spec has been mirrored and judged."""
        job, entry = self._view.jobs.get(uid), self._entries.get(uid)
        if not (job and entry and entry.state) or entry.lost or entry.state.generation != job.generation:
            return None
        state, next_start = entry.visible()
        untried = job.spec and job.spec.job_template is not None and state.accepted != job.generation
        refused = state.problem and (job.problem or not entry.dry_run)
        return None if untried and not refused else (job, state, next_start)

    async def _write(self, uid: str, since: float) -> None:
        try:
            await self._update(uid)
            self._backoff.succeeded(uid)
        except ApiError as error:
            if error.status != 404:
                log.warn_throttled("Cannot write a job's status", "status", error=str(error))
            if error.status != 404 and self._leading:  # a webhook may refuse it with any status
                self._backoff.failed(uid, since, time.monotonic())
            else:
                self._backoff.succeeded(uid)
        except Exception as error:  # a fault of ours must not take other jobs with it
            log.crash("Writing a status failed inside the operator", error, uid=uid)
        self._writing.pop(uid, None)
        self._slow.pop(uid, None)
        if uid in self._again:
            self._join(self._again.pop(uid), uid)
        self._alarm.ring()

    async def _update(self, uid: str) -> None:
        if not (found := self._subject(uid)):
            return
        job, state, next_start = found
        old, own, term = self._view.status(uid), _own(state), self._term
        recent = newest(old.recent_runs, own)
        if recent[:1] != old.recent_runs[:1]:
            stored = await self._history.newest(job.namespace, job.name, uid, RECENT)
            recent = newest(old.recent_runs, (record for record in stored if record.id <= own[-1].id), own)
        new = render(job, state, next_start, recent, old, time.time())
        if new == old or term != self._term or not self._may_write():  # a thawed leader's word is stale
            return
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "add", "path": "/status", "value": new},
        ]
        where = path(api.API_VERSION, api.PLURAL, job.namespace, job.name)
        written = await self._kube.request(
            "PATCH", f"{where}/status", patch, content_type=JSON_PATCH, metadata_only=True
        )
        if term == self._term:  # otherwise the watch will bring it, and it is checked like anyone's
            self._view.note_written(uid, old, new, written["metadata"]["resourceVersion"])
        for event in events(old, new):
            await post(self._kube, job, event)

    def _join(self, queue: Queue, uid: str) -> None:
        if uid not in queue:
            queue[uid] = time.monotonic()
            if queue is not self._routine or len(queue) == 1:
                self._alarm.ring()


def _own(state: State) -> list[RecentRun]:
    return [runs.shown(runs.document(state.uid, record)) for record in state.records[-RECENT:]]


def _answer(state: State) -> object:
    """What someone who has just changed the job may be waiting to see."""
    requests = [(request.text, request.finished) for request in state.requests]
    return state.generation, state.accepted, state.problem, state.handled_run, state.handled_resume, requests


def _standing(state: State) -> object:
    lost = bool(state.records) and state.records[-1].outcome == "StateLost"
    health = health_of(state)
    return phase(state), health.reason if health and health.outcome != "Succeeded" else None, lost
