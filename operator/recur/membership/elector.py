"""Leader election. It decides who works; that no attempt is sent twice rests on MongoDB alone."""

from collections.abc import Callable
from typing import Protocol

from recur import log
from recur.kube.client import ApiError
from recur.kube.lease import DURATION, Lease
from recur.liveness import Liveness
from recur.tasks import Alarm

_RENEW_EVERY = 2
_POLL_EVERY = 0.2
_GOOD_FOR = 7  # well inside the time after which a standby takes the Lease
_OUT_OF_TOUCH = 5


class Candidate(Protocol):
    """What the elector asks and tells the replica for which it holds the Lease."""

    def why_unfit(self) -> str | None:
        """Why this replica should not lead, if there is a reason."""

    def database_mark(self) -> tuple[int, int]: ...

    def lead_changed(self) -> None: ...

    def back_in_touch(self) -> None:
        """The API server answers again after a gap."""


class Elector:
    """Takes the Lease when it is free, renews it, and gives it up when the replica is unfit."""

    def __init__(
        self,
        lease: Lease,
        process: str,
        replica: Candidate,
        liveness: Liveness,
        monotonic: Callable[[], float],
    ) -> None:
        self._lease, self._process, self._replica = lease, process, replica
        self._liveness, self._monotonic = liveness, monotonic
        self._renewed = float("-inf")
        self._seen = lease.renewal, self._monotonic()
        self._contact = self._monotonic()
        self._alarm = Alarm()
        self.reconsider = self._alarm.ring
        self.term = 0  # grows whenever someone else may have led

    @property
    def leading(self) -> bool:
        return self._monotonic() - self._renewed < _GOOD_FOR

    @property
    def in_touch(self) -> bool:
        return self._monotonic() - self._contact < _GOOD_FOR

    @property
    def holds_lease(self) -> bool:
        return self._lease.holder == self._process

    async def run(self) -> None:
        failed = False
        while True:
            self._liveness.mark("elector")
            try:
                await self._step(failed)
                failed = False
            except ApiError as error:
                failed = True
                if error.status != 409:
                    log.warn_throttled("Cannot read or renew the Lease", "elect", error=str(error))
            await self._alarm.sleep(1 if self.leading and not failed else _POLL_EVERY)

    async def _step(self, reread: bool) -> None:
        lease = self._lease
        if reread or not self.leading:
            await lease.read()
            self._note_contact()
        now = self._monotonic()
        if lease.renewal != self._seen[0]:
            self._seen = lease.renewal, now  # by our own clock: the holder's is not to be trusted
        if reason := self._replica.why_unfit():
            if self.leading:
                log.info("Stepping down", reason=reason)
            self._set(float("-inf"))
            if self.holds_lease:
                await lease.write_if_unchanged("", self._replica.database_mark())
        elif self.holds_lease or not lease.holder or now - self._seen[1] >= DURATION:
            if now - self._renewed >= _RENEW_EVERY or not self.holds_lease:
                unbroken = self.holds_lease
                await lease.write_if_unchanged(self._process, self._replica.database_mark())
                self._note_contact()
                if not (unbroken and self.leading):
                    self.term += 1
                    log.info("Leading", process=self._process)
                self._set(now)
        else:
            self._set(float("-inf"))

    def _set(self, renewed: float) -> None:
        was, self._renewed = self.leading, renewed
        if was != self.leading:
            self._replica.lead_changed()

    def _note_contact(self) -> None:
        if self._monotonic() - self._contact > _OUT_OF_TOUCH:
            self._replica.back_in_touch()
        self._contact = self._monotonic()
