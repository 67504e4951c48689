"""The permits that jobs have asked for and not yet used."""

from recur.clock import Clock
from recur.executor.admission import NOTICE, Admission, Permit
from recur.job import Job
from recur.model import Run
from recur.policy.decide import Permission
from recur.tasks import Alarm


class Permits:
    """The reconciler's side of admission. A job has one unused permit at most."""

    def __init__(self, admission: Admission, alarm: Alarm, clock: Clock) -> None:
        self._admission, self._alarm, self._clock = admission, alarm, clock
        self._unused: dict[str, Permit] = {}

    def request(self, job: Job, run: Run, claimable_ahead: bool, held_until: float = 0) -> None:
        """`held_until` is when the run had its turn in a queue. Its wait for that is not lateness."""
        old = self._unused.get(job.uid)
        if old and old.job is job and old.run == run and (old.near or old.claimable_ahead == claimable_ahead):
            return
        permit, now = Permit(job, run, claimable_ahead), self._clock.now()
        permit.since = max(permit.since, held_until)
        if old:
            if old.since <= now and run.due <= now:  # a later occurrence takes its place in the backlog
                permit.since = min(permit.since, old.since)
            self.release(old)
        self._unused[job.uid] = permit
        self._admission.enter(permit, now)
        if run.due < now + NOTICE:  # the executor wakes by itself before a run that is further off
            self._alarm.ring()

    def permission(self, job: Job) -> Permission | None:
        permit = self._unused.get(job.uid)
        return permit.permission if permit and permit.job is job else None

    def is_unused(self, permit: Permit) -> bool:
        return self._unused.get(permit.job.uid) is permit

    def take(self, uid: str) -> Permit:
        """For a claim. The caller must pass the permit on to the executor, or release it."""
        return self._unused.pop(uid)

    def withdraw(self, uid: str) -> None:
        if permit := self._unused.pop(uid, None):
            self.release(permit)

    def withdraw_all(self) -> None:
        for uid in list(self._unused):
            self.withdraw(uid)

    def release(self, permit: Permit) -> None:
        self._admission.release(permit)
        if self._admission.limiter.waiting:
            self._alarm.ring()
