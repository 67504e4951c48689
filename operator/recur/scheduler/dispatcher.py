"""Carries out what a decision asks for, once its state is stored."""

import zlib
from collections.abc import Iterable

from recur.executor.admission import Permit
from recur.job import Job
from recur.messages import Wake
from recur.model import State
from recur.policy import effects
from recur.policy.decide import NEVER, Decision
from recur.policy.keys import Keys, place_of
from recur.scheduler.maintenance import Maintenance
from recur.scheduler.parts import Parts
from recur.scheduler.queues import Queues
from recur.scheduler.timers import TimerQueue

_FAR_OFF = 3600  # seconds; a later run has no permit yet, because that takes memory
# Runs that fall due together in a queue are looked at again at this pace, for up to so many seconds.
_RECHECKS_A_SECOND, _LATEST_RECHECK = 1000, 100
_ASKS_AHEAD = 300  # seconds, or up to twice that, before such a run is due


class Dispatcher:
    """Keeps a term's timers and key queues, and passes effects to the executor and to maintenance."""

    def __init__(self, parts: Parts, maintenance: Maintenance, queues: Queues) -> None:
        self._parts, self._executor, self._maintenance = parts, parts.executor, maintenance
        self.timers: TimerQueue[str] = TimerQueue()
        self.queues = queues
        self.keys = Keys()

    def start_attempts(
        self, job: Job, decision: Decision, stored: State | None, permit: Permit | None, lapses: int
    ) -> None:
        """Starts those that MongoDB holds. It may hold one although another write has come on top."""
        held = [attempt.token for attempt in stored.attempts] if stored else []
        for effect in decision.effects:
            if isinstance(effect, effects.Start) and permit and effect.attempt.token in held:
                self._executor.start(
                    job, decision.state, effect, permit, self.queues.claimed(job.uid), lapses
                )
                permit = None
            elif isinstance(effect, effects.Resume) and effect.attempt.token in held:
                self._executor.resume(job, effect.attempt, lapses)
        if permit:
            self._executor.permits.release(permit)

    def carry_out(self, job: Job | None, decision: Decision) -> None:
        """Everything else, but for deleting the document."""
        state = decision.state
        self.queue_for_key(job, decision)
        self.schedule(job, decision)
        for effect in decision.effects:
            match effect:
                case effects.Cancel(token, result):
                    self._executor.cancel(state.uid, token, result)
                case effects.ShowEdit(token, may_replace) if job:
                    self._executor.show_edit(job, token, may_replace)
                case effects.DryRun() if job:
                    self._maintenance.dry_run(job)
                case effects.Prune() if job:
                    self._maintenance.prune(job)
                case effects.Expire() if job:
                    self._maintenance.expire(job)
                case effects.LookUp(requests) if job:
                    self._maintenance.look_up(job, state, requests)
                case effects.Locate():
                    self._maintenance.locate(state)
                case effects.HandOver(resource_version):
                    self._executor.retain(state.uid, None)  # or both installs would record its objects
                    self._maintenance.hand_over(state, resource_version)

    def queue_for_key(self, job: Job | None, decision: Decision) -> None:
        state, scheduled = decision.state, decision.plan.place
        place = place_of(job, scheduled) if job and scheduled is not None else None
        self._wake(state.namespace, self.keys.queue(state.uid, job.key if job else None, place))

    def hold_key(self, namespace: str, uid: str, key: str | None) -> None:
        self._wake(namespace, self.keys.hold(uid, key))

    def schedule(self, job: Job | None, decision: Decision) -> None:
        """Sets the job's timer, and asks a permit for its next run unless a key or a queue holds it."""
        uid, run, wake = decision.state.uid, decision.wants, decision.wake
        if run and run.due > self._parts.clock.now() + _FAR_OFF:
            # Runs that are due together ask at different times, so that their asking is no burst.
            wake = min(wake, run.due - _ASKS_AHEAD * (1 + zlib.crc32(uid.encode()) / 2**32))
            run = None
        if not (job and run and place_of(job, run.scheduled) <= self.keys.turn(job.key, uid)):
            self.withdraw(uid)
        elif job.queue is None:
            self.queues.leave(uid)
            self._executor.permits.request(job, run, decision.plan.certain)
        elif turn := self.queues.wait(job, job.queue, run, decision.state):
            self._executor.permits.request(job, run, False, turn.given_at)
        else:
            self._executor.permits.withdraw(uid)
        # At its due time the permit or the key brings the job back. Later it has deadlines to keep.
        if run and wake == run.due:
            wake += 1 + min(self.queues.crowd(uid) / _RECHECKS_A_SECOND, _LATEST_RECHECK)
        self.timers.set(uid, wake)

    def withdraw(self, uid: str) -> None:
        self.queues.leave(uid)
        self._executor.permits.withdraw(uid)

    def forget(self, namespace: str, uid: str) -> None:
        self.withdraw(uid)
        self.timers.set(uid, NEVER)
        self._wake(namespace, self.keys.queue(uid, None, None) + self.keys.hold(uid, None))

    def _wake(self, namespace: str, uids: Iterable[str]) -> None:
        for uid in uids:
            self._parts.queue.put(Wake(namespace, uid))
