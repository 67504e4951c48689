"""The loop: it sleeps until something is due or has changed, decides, and writes before anything is sent."""

import asyncio
import time
from collections.abc import Callable

from msgspec.structs import replace

from recur import log
from recur.controller.view import View
from recur.job import Job
from recur.liveness import Liveness
from recur.model import State
from recur.policy.decide import Decision
from recur.policy.draft import Facts
from recur.scheduler.entry import NEVER, Entry
from recur.scheduler.fleet import Fleet
from recur.scheduler.footing import Footing
from recur.scheduler.history import History
from recur.scheduler.inbox import Inbox
from recur.scheduler.runner import Runner
from recur.scheduler.writer import Write, Writer
from recur.settings import Settings
from recur.tasks import Alarm

_BATCH = 200
_LONGEST_BATCH = 0.04  # seconds
_WRITES_AT_ONCE = 3


class Loop:
    def __init__(
        self,
        view: View,
        fleet: Fleet,
        runner: Runner,
        writer: Writer,
        history: History,
        footing: Footing,
        settings: Settings,
        liveness: Liveness,
    ) -> None:
        self._view, self._fleet, self._runner, self._writer = view, fleet, runner, writer
        self._history, self._footing, self._settings, self._liveness = history, footing, settings, liveness
        self.term: int | None = None  # the term as leader for which the fleet has been loaded
        self._surveyed: list[Entry] | None = None  # while the term is beginning
        self.on_state: Callable[[Entry, State | None], None] = lambda entry, before: None
        self.on_progress: Callable[[str], None] = lambda uid: None
        self.on_key_refused: Callable[[], None] = lambda: None
        self._edits: dict[str, float] = {}
        self._writing = 0
        self._alarm = Alarm()
        self._inbox = Inbox(self._alarm)
        self.touch, self.touch_later = self._inbox.changed.put, self._inbox.later.put
        view.on_job = self._job_changed
        fleet.touch = self.touch
        writer.on_done = self._written
        runner.on_room = self._inbox.granted.put
        runner.on_news = self._news
        runner.on_start = self._started

    @property
    def in_term(self) -> bool:
        """This replica leads, and nobody else has since the fleet was loaded."""
        return self.term == self._footing.elector.term and self._surveyed is None and self._footing.leading

    @property
    def active(self) -> bool:
        return self.in_term and self._footing.may_send()

    def mirror_lag(self) -> float:
        return time.monotonic() - next(iter(self._edits.values())) if self._edits else 0

    def facts(self) -> Facts:
        footing, settings = self._footing, self._settings
        heartbeat = footing.heartbeat
        return Facts(
            footing.now(),
            footing.process,
            self.active,
            heartbeat.era,
            heartbeat.alive,
            settings.suspend_all,
            settings.resume_after,
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as writes:
            while True:
                self._liveness.mark("loop")
                facts = self.facts()
                if facts.leading:
                    for entry in self._fleet.agenda.woken(facts.now):
                        if not self._fleet.offer_if_due(entry, facts.now):
                            self.touch(entry)
                    for entry in self._fleet.agenda.to_claim(facts.now):
                        self._inbox.ahead.put(entry)
                if self._writing >= _WRITES_AT_ONCE:
                    await self._alarm.sleep(1)
                    continue
                batch, more = self._decide_some(facts)
                if batch:
                    self._writing += 1
                    writes.create_task(self._commit(batch))
                await self._alarm.sleep(0 if more else self._rest(facts))

    def _decide_some(self, facts: Facts) -> tuple[list[Write], bool]:
        """One batch, cut short if its jobs are costly. Also tells whether more may be waiting."""
        batch, taken, deadline = [], 0, time.monotonic() + _LONGEST_BATCH
        for entry, ahead in self._inbox.take(_BATCH, facts.leading, self._runner.pressed):
            taken += 1
            if write := self._step(entry, facts, ahead):
                batch.append(write)
            if time.monotonic() > deadline:
                return batch, True
        return batch, taken == _BATCH

    def _rest(self, facts: Facts) -> float:
        if not facts.leading:
            return 0.1 if self.term is not None or self._inbox.holds_back else 1
        now = time.time()
        return min(0.02 if self._inbox.holds_back else 1, self._fleet.agenda.next_time(now) - now)

    def _step(self, entry: Entry, facts: Facts, ahead: bool) -> Write | None:
        if entry.busy:
            entry.touched = True
            return None
        if self._fleet.entries.get(entry.uid) is not entry:
            return None
        self._inbox.settled.entries.pop(entry, None)
        job = self._view.jobs.get(entry.uid)
        if (entry.rev is None and not facts.leading) or (entry.state is None and job is None):
            self._without_document(entry, facts)
            return None
        if facts.leading and entry.state and entry.state.era != facts.era:
            entry.lost = True
        decision = self._decide(entry, job, facts, ahead)
        if decision is None:
            return None
        if not facts.leading and self.term is not None:
            self.touch(entry)  # its plan is owed once deciding is possible again
        state = decision.state
        if state == entry.state and entry.rev == state.rev:
            write = self._unchanged(entry, job, decision, facts)
            if ahead:  # it was not let in early, so it queues when its time comes
                self._fleet.agenda.set(entry, entry.wake)
            return write
        self._writer.stamp(decision)
        entry.busy = True
        if job:
            self._runner.board(entry, job, state)
        if state.key:
            self._fleet.hold_key(entry, state.key)
        if facts.leading:
            self._fleet.follow(entry, job, decision, facts.now)
        return Write(entry, job, decision, entry.rev, state)

    def _decide(self, entry: Entry, job: Job | None, facts: Facts, ahead: bool) -> Decision | None:
        try:
            return self._fleet.decide(entry, job, facts, ahead)
        except Exception as error:  # a fault of ours must not take other jobs with it
            log.crash("Deciding on a job failed inside the operator", error, uid=entry.uid)
            self._fleet.withdraw(entry)
            self._fleet.agenda.set(entry, facts.now + 60)
            return None

    def _unchanged(self, entry: Entry, job: Job | None, decision: Decision, facts: Facts) -> Write | None:
        self._edits.pop(entry.uid, None)
        self._runner.confirm(entry)
        self._fleet.hold_key(entry, decision.state.key)
        if not facts.leading:
            self._retire(entry)
            return None
        self._fleet.follow(entry, job, decision, facts.now)
        if job or decision.state.attempts:
            return None
        if any(map(self._history.lacks, decision.state.records)):
            self._fleet.agenda.set(entry, facts.now + 0.5)
            return None
        entry.busy = True
        return Write(entry, None, decision, entry.rev, None)

    def _without_document(self, entry: Entry, facts: Facts) -> None:
        """Only a leader creates documents, and only for jobs in its view."""
        self._edits.pop(entry.uid, None)
        if self.term is not None and not facts.leading:
            self.touch(entry)
            return
        entry.state = None
        self._runner.confirm(entry)
        self._fleet.remove(entry)

    async def _commit(self, batch: list[Write]) -> None:
        await self._writer.commit(batch)
        self._writing -= 1
        self._alarm.ring()

    def _written(self, write: Write, before: State | None, landed: bool) -> None:
        entry, touched = write.entry, write.entry.touched
        entry.busy = entry.touched = False
        self._runner.confirm(entry)
        state = entry.state
        self._fleet.hold_key(entry, state.key if state else None)
        if self.term is None:
            if touched or not landed:
                self._news(entry)
            self._retire(entry)
            return
        if landed and self._view.jobs.get(entry.uid) is write.job:
            self._edits.pop(entry.uid, None)
        self.on_state(entry, before)
        if landed and state is None and entry.uid not in self._view.jobs:
            self._fleet.remove(entry)
        elif not landed and entry.rev == write.expected:  # so what refused it is the index: its key is held
            self._fleet.agenda.set(entry, time.time() + 0.25)
            self.on_key_refused()
        elif touched or not landed or write.job is None:
            (self._inbox.changed if self.active else self._inbox.settled).put(entry)
        if (
            landed
            and write.job
            and state
            and before
            and (write.decision.noted or state.generation > before.generation)
        ):
            self._fleet.tidy(entry, write.job)

    def _retire(self, entry: Entry) -> None:
        if self.term is None and not entry.flights and not entry.busy:
            self._fleet.remove(entry)

    def begin_term(self, term: int) -> None:
        self.term, self._surveyed = term, []

    def survey(self, entry: Entry) -> None:
        """Plans a job without writing anything. What it would have written waits for a quiet moment."""
        job, facts = self._view.jobs.get(entry.uid), replace(self.facts(), leading=True)
        decision = (
            None if entry.busy or entry.flights or job is None else self._decide(entry, job, facts, False)
        )
        if decision is None or self._surveyed is None:
            self.touch(entry)
        else:
            self._fleet.follow(entry, job, decision, facts.now, offer=False)
            if decision.plan.ready:
                self._surveyed.append(entry)
            if decision.state != entry.state:
                self.touch_later(entry)
        if entry.state and entry.state.key:
            self._fleet.hold_key(entry, entry.state.key)

    def open(self) -> None:
        for entry in self._surveyed or ():
            self._fleet.offer_if_ready(entry, self._view.jobs.get(entry.uid))
        self._surveyed = None
        self._alarm.ring()

    def end_term(self) -> None:
        """Keeps only the jobs whose attempts this process still has to finish."""
        self.term = self._surveyed = None
        self._inbox.keep_only_results()
        self._edits.clear()
        for entry in list(self._fleet.entries.values()):
            self._fleet.withdraw(entry)
            if entry.flights:
                self._news(entry)
            self._retire(entry)

    def _job_changed(self, uid: str) -> None:
        if self.term is not None:
            self._edits.setdefault(uid, time.monotonic())
            self.touch(self._fleet.entry(uid))
        elif entry := self._fleet.entries.get(uid):
            self._news(entry)

    def _news(self, entry: Entry) -> None:
        state = entry.state
        self._inbox.settled.put(entry)
        if self.term is not None and state and (state.key or (state.next or NEVER) <= time.time()):
            self.touch(entry)  # another run is waiting on this one

    def _started(self, entry: Entry) -> None:
        if self.term is not None:
            self.on_progress(entry.uid)
            if entry.plan.replace:
                self.touch(entry)
