"""The leader's loop: it takes messages, decides, writes, and only then has the effects carried out."""

import asyncio
import itertools
from collections.abc import Container, Sequence

from recur import log, messages
from recur.executor.attempt import Phase
from recur.job import Job
from recur.liveness import Liveness
from recur.messages import Lane, Message
from recur.model import State
from recur.policy.decide import Decision, decide
from recur.policy.draft import Facts
from recur.policy.effects import DryRun, Forget, Start
from recur.policy.ownership import is_served_elsewhere
from recur.scheduler.batches import Batches, Pending
from recur.scheduler.committer import Write, Written
from recur.scheduler.dispatcher import Dispatcher
from recur.scheduler.entry import Entry
from recur.scheduler.parts import Parts
from recur.scheduler.resync import Resync
from recur.scheduler.snapshot import Observer, Snapshot
from recur.tasks import Yielder

_BATCH = 200  # writes
_TIMERS_AT_ONCE = 2000
_LONGEST_BATCH = 0.02  # seconds of deciding
_FORGET, _DRY_RUN = Forget(), DryRun()


class Reconciler:
    """The only writer of jobs' states during one term as leader. Call `load`, `run` and then `close`."""

    def __init__(
        self, parts: Parts, term: int, snapshots: dict[str, Snapshot], dispatcher: Dispatcher, resync: Resync
    ) -> None:
        self._parts, self._term, self._snapshots = parts, term, snapshots
        self._dispatcher, self._resync = dispatcher, resync
        self._view, self._queue, self._executor = parts.view, parts.queue, parts.executor
        self._entries: dict[str, Entry] = {}
        self._observers: Sequence[Observer] = (resync,)
        self._batches = Batches(parts)
        self._unmirrored: dict[str, float] = {}  # since when each edit has waited for its write

    def mirror_lag(self) -> float:
        now = self._parts.clock.monotonic()
        return max(self._queue.wait(Lane.EDITS), now - min(self._unmirrored.values(), default=now))

    async def load(self) -> None:
        """Reads every document and plans every job, so that priorities and keys order all that are due."""
        parts, view = self._parts, self._view
        async for page in parts.jobs.scan():
            facts = parts.facts(may_decide=True)
            for stored in page:
                self._load(stored.uid, stored, facts)
        while not parts.health.may_decide(self._term):
            await asyncio.sleep(0.05)
        self._queue.clear()  # all that it had to say is read afresh
        for each in (*view.jobs.values(), *(running.job for running in self._executor.attempts())):
            self._entry(each.namespace, each.uid)
        yielder, planned = Yielder(parts.clock.monotonic), []
        for index, (uid, entry) in enumerate(list(self._entries.items())):
            if index % 50 == 0:
                facts = parts.facts(may_decide=True)
            if found := self._survey(uid, entry, facts):
                planned.append(found)
            await yielder.now_and_then()
        for job, decision in planned:
            self._dispatcher.schedule(job, decision)

    async def run(self, observers: Sequence[Observer], liveness: Liveness) -> None:
        self._observers = (*self._observers, *observers)
        parts, timers = self._parts, self._dispatcher.timers
        while True:
            liveness.mark("reconciler")
            for pending, written in self._batches.finished():
                self._after_write(pending, written, carry_on=True)
            facts = parts.facts(parts.health.may_decide(self._term))
            for uid in itertools.islice(timers.fired(facts.now), _TIMERS_AT_ONCE if facts.may_decide else 0):
                # A run in a RunQueue is decided again when it has its turn.
                kind = messages.Recheck if self._dispatcher.queues.has(uid) else messages.Wake
                self._queue.put(kind(self._entries[uid].namespace, uid))
            cut_short = [self._decide_batch(facts, left_out) for left_out in self._batches.openings()]
            if any(cut_short):
                rest = 0.0
            elif facts.may_decide:  # what is left in the queue waits for a batch, or gives way to a burst
                rest = min(0.02 if self._queue else 1, timers.next_time() - parts.clock.now())
            else:
                rest = 0.1
            await self._queue.alarm.sleep(rest)

    async def close(self) -> None:
        """Waits for the writes under way, because what they claim must still be sent."""
        self._observers = ()
        self._executor.permits.withdraw_all()
        while self._batches:
            await self._batches.wait()
            for pending, written in self._batches.finished():
                self._after_write(pending, written, carry_on=False)

    def _entry(self, namespace: str, uid: str) -> Entry:
        return self._entries.get(uid) or self._entries.setdefault(uid, Entry(namespace))

    def _load(self, uid: str, stored: State, facts: Facts) -> Entry:
        job = self._view.jobs.get(uid)
        if job:  # so that the document, the view and every table share one copy of each
            uid, stored.uid, stored.name = job.uid, job.uid, job.name
        entry = self._entry(job.namespace if job else stored.namespace, uid)
        entry.load(stored, job, self._view.status(uid) if job else None, facts)
        self._parts.outbox.add_found(stored)
        if job:
            self._dispatcher.queues.note_loaded(job, stored)
        return entry

    def _survey(self, uid: str, entry: Entry, facts: Facts) -> tuple[Job, Decision] | None:
        """Plans a job without writing. What it would have written waits in the queue.

        Returns the plan if it must wait until every other job has been planned too.
        """
        self._sync(uid, entry)
        job = self._view.jobs.get(uid)
        decision = (
            self._decide(uid, entry, job, facts) if job and not self._executor.attempts_of(uid) else None
        )
        self._publish(uid, entry, decision)
        if job is None or decision is None or decision.effects or job.served_by is None:
            self._queue.put(messages.Wake(entry.namespace, uid))
        elif decision.state != entry.state or entry.lost:
            self._queue.put(messages.Recheck(entry.namespace, uid))
        if job is None or decision is None:
            return None
        self._dispatcher.queue_for_key(job, decision)
        if job.key or decision.plan.ready:
            return job, decision
        self._dispatcher.schedule(job, decision)
        return None

    def _decide_batch(self, facts: Facts, left_out: Container[str]) -> bool:
        """Starts one batch of writes, cut short if its jobs are costly. True if more may be waiting."""
        monotonic, batch, more = self._parts.clock.monotonic, list[Pending](), False
        deadline = monotonic() + _LONGEST_BATCH
        in_burst = self._executor.burst_in_progress()
        for message, since in self._queue.take(not facts.may_decide, in_burst, left_out):
            entry = self._receive(message, since, facts)
            if entry and (pending := self._reconcile(message.uid, entry, facts)):
                batch.append(pending)
            if more := len(batch) == _BATCH or monotonic() > deadline:
                break
        if batch:
            self._batches.start(batch, quiet=bool(left_out))
        return more

    def _receive(self, message: Message, since: float, facts: Facts) -> Entry | None:
        """Notes what a message says. Returns the job's entry if it now needs a decision."""
        uid, entry = message.uid, self._entries.get(message.uid)
        if isinstance(message, messages.JobChanged):
            entry = self._entry(message.namespace, uid)
            self._unmirrored.setdefault(uid, since)
        elif isinstance(message, messages.StatusChanged):
            for observer in self._observers:
                observer.status_changed(uid)
            return None
        if entry is None:
            return (
                self._load(uid, message.stored, facts)
                if isinstance(message, messages.DocumentFound)
                else None
            )
        if entry.deferred is not None:
            entry.deferred[:] = [*(m for m in entry.deferred if type(m) is not type(message)), message]
            return None
        match message:
            case messages.AttemptChanged() if not self._needs_decision(uid):
                self._publish(uid, entry)
                return None
            case messages.JobChanged():
                entry.whereabouts = None
            case messages.DryRunFinished(generation=generation, verdict=verdict):
                entry.dry_run = (generation, verdict) if verdict else None
            case messages.Located(whereabouts=whereabouts):
                entry.whereabouts = whereabouts
            case messages.StatusUnwritable():
                entry.status_unwritable = True
            case messages.DocumentFound(stored=stored, known_rev=known_rev) if known_rev == entry.rev:
                self._parts.outbox.add_found(stored)
                entry.found(stored)
                self._sync(uid, entry)
        return entry

    def _needs_decision(self, uid: str) -> bool:
        """An attempt that has merely been sent changes nothing, unless a later run is to replace it."""
        return any(
            running.phase in (Phase.FOLLOWING, Phase.FINISHED)
            or (running.job.spec and running.job.spec.concurrency_policy == "Replace")
            for running in self._executor.attempts_of(uid)
        )

    def _reconcile(self, uid: str, entry: Entry, facts: Facts) -> Pending | None:
        self._queue.discard_results(entry.namespace, uid)
        if not facts.may_decide:  # only results are recorded, so plan again once this replica is healthy
            self._queue.put(messages.Wake(entry.namespace, uid))
            if entry.rev is None:
                return None
        job, permits = self._view.jobs.get(uid), self._executor.permits
        decision = self._decide(uid, entry, job, facts)
        if decision is None:
            return None
        claims = any(isinstance(effect, Start) for effect in decision.effects)
        permit = permits.take(uid) if claims else None
        if job and (permission := permits.permission(job)) and permission.has_room:
            permits.withdraw(uid)  # it had room and did not use it, so it asks again
        state, deletes = decision.state, False
        if state == entry.state and entry.rev == state.rev:
            deletes = _FORGET in decision.effects and not any(map(self._parts.outbox.holds, state.records))
            if not deletes:
                self._carry_out(uid, entry, job, decision, not facts.may_decide)
                return None
        entry.deferred = []
        if state.key:  # so that no other job of the batch claims it too
            self._dispatcher.hold_key(entry.namespace, uid, state.key)
        write = Write(job, decision, entry.state, entry.rev, deletes)
        return Pending(entry, write, permit, self._parts.health.heartbeat.lapses, not facts.may_decide)

    def _decide(self, uid: str, entry: Entry, job: Job | None, facts: Facts) -> Decision | None:
        """None if the job is no concern of this install's."""
        try:
            state = entry.state
            if job and facts.may_decide and (state is None or state.outdated or job.served_by is None):
                state = entry.begin(job, self._view.status(uid), facts)
                if (
                    state
                    and state is not entry.state
                    and self._dispatcher.keys.is_held_by_other(state.key, uid)
                ):
                    state.key = None  # it comes with an attempt that began elsewhere, so it cannot wait
            if state is None:
                self._remove(uid, entry)
                return None
            if facts.may_decide and state is entry.state and state.epoch != facts.epoch:
                entry.lost = True
            local, keys = self._executor.progress(uid), self._dispatcher.keys
            local.lost, local.whereabouts = entry.lost, entry.whereabouts
            local.requests = self._view.requests_for(state)
            local.key_wanted = state.key is not None and keys.is_wanted(state.key, facts.now)
            if job:
                local.permission = self._executor.permits.permission(job)
                local.key_turn = keys.turn(job.key, uid)
                local.status_unwritable = entry.status_unwritable
                if entry.dry_run and entry.dry_run[0] == job.generation:
                    local.dry_run = entry.dry_run[1]
            return decide(state, job, facts, local)
        except Exception as error:  # a fault of ours must not take other jobs with it
            log.crash("Deciding on a job failed inside the operator", error, uid=uid)
            self._dispatcher.withdraw(uid)
            self._dispatcher.timers.set(uid, facts.now + 60)
            return None

    def _after_write(self, pending: Pending, written: Written, carry_on: bool) -> None:
        entry, (job, decision, _, expected, deletes), permit, lapses, results_only = pending
        uid, deferred, entry.deferred = decision.state.uid, entry.deferred, None
        if written.landed:
            entry.stored(written.stored)
        else:
            entry.found(written.stored)
        if job:
            self._dispatcher.start_attempts(job, decision, entry.state, permit, lapses)
        self._sync(uid, entry)
        if not carry_on:
            return
        for message in deferred or ():
            self._queue.put(message)
        if written.landed and deletes:
            self._remove(uid, entry)
        elif written.landed:
            self._carry_out(uid, entry, job, decision, results_only)
        else:
            self._publish(uid, entry)
            if entry.rev == expected:  # so it was the index that refused it: another document holds its key
                self._dispatcher.timers.set(uid, self._parts.clock.now() + 0.25)
                self._resync.sweep_soon()
            else:
                self._queue.put(messages.Wake(entry.namespace, uid))
                self._queue.put(messages.AttemptChanged(entry.namespace, uid))  # results never wait

    def _sync(self, uid: str, entry: Entry) -> None:
        """Brings the executor, the keys and the queues in line with a state that has come from MongoDB."""
        self._executor.retain(uid, entry.state)
        self._dispatcher.queues.count_attempts(uid, entry.state)
        self._dispatcher.hold_key(entry.namespace, uid, entry.state.key if entry.state else None)

    def _carry_out(
        self, uid: str, entry: Entry, job: Job | None, decision: Decision, results_only: bool
    ) -> None:
        if results_only:
            self._publish(uid, entry)
            return
        self._dispatcher.carry_out(job, decision)
        if _FORGET in decision.effects:  # once its records have been consumed
            self._dispatcher.timers.set(uid, self._parts.clock.now() + 0.25)
        elif entry.whereabouts and entry.whereabouts.fate == "Unselected":
            entry.whereabouts = None  # the job may be edited, selected again or deleted meanwhile
        entry.dry_run = None
        self._unmirrored.pop(uid, None)
        self._publish(uid, entry, decision)

    def _remove(self, uid: str, entry: Entry) -> None:
        entry.stored(None)
        self._sync(uid, entry)
        self._publish(uid, entry)
        self._dispatcher.forget(entry.namespace, uid)
        self._unmirrored.pop(uid, None)
        del self._entries[uid]

    def _publish(self, uid: str, entry: Entry, decision: Decision | None = None) -> None:
        """Without a decision, the job's plan is as it was."""
        before, state, after = self._snapshots.get(uid), entry.state, None
        if state is None:
            self._snapshots.pop(uid, None)
        else:
            job, held = self._view.jobs.get(uid), self._executor.attempts_of(uid)
            next_start, awaits_dry_run = (
                (before.next_start, before.awaits_dry_run) if before else (None, False)
            )
            if decision:
                next_start, awaits_dry_run = decision.plan.next_start, _DRY_RUN in decision.effects
            after = self._snapshots[uid] = Snapshot(
                state,
                entry.rev,
                served=job is not None and not is_served_elsewhere(job, state),
                next_start=next_start,
                unsent=tuple([r.attempt for r in held if not (r.started or r.attempt.adopted)]),
                has_foreign_attempts=len(state.attempts) > len(held),
                lost=entry.lost,
                awaits_dry_run=awaits_dry_run,
            )
        for observer in self._observers:
            observer.published(uid, before, after)
