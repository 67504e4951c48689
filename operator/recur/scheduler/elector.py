"""Leader election. It decides who works; that no attempt is sent twice rests on MongoDB alone."""

import time
from collections.abc import Callable

from recur import log
from recur.kube.client import ApiError
from recur.kube.lease import DURATION, Lease
from recur.liveness import Liveness
from recur.tasks import Alarm

_RENEW_EVERY = 2
_POLL_EVERY = 0.4
_GOOD_FOR = 7  # well inside the time after which a standby takes the Lease
_OUT_OF_TOUCH = 5


class Elector:
    def __init__(
        self,
        lease: Lease,
        process: str,
        liveness: Liveness,
        unfit: Callable[[], str | None],
        mark: Callable[[], tuple[int, int]],
        on_change: Callable[[], None],
        on_back_in_touch: Callable[[], None],
    ) -> None:
        """`unfit` says why this replica should not lead, if there is a reason."""
        self._lease, self._process, self._liveness = lease, process, liveness
        self._unfit, self._mark = unfit, mark
        self._on_change, self._on_back_in_touch = on_change, on_back_in_touch
        self._renewed = float("-inf")
        self._seen = lease.renewal, time.monotonic()
        self._contact = time.monotonic()
        self._alarm = Alarm()
        self.reconsider = self._alarm.ring
        self.term = 0  # grows whenever someone else may have led

    @property
    def leading(self) -> bool:
        return time.monotonic() - self._renewed < _GOOD_FOR

    @property
    def in_touch(self) -> bool:
        return time.monotonic() - self._contact < _GOOD_FOR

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
            self._touch()
        now = time.monotonic()
        if lease.renewal != self._seen[0]:
            self._seen = lease.renewal, now  # by our own clock: the holder's is not to be trusted
        if reason := self._unfit():
            if self.leading:
                log.info("Stepping down", reason=reason)
            self._set(float("-inf"))
            if self.holds_lease:
                await lease.write_if_unchanged("", self._mark())
        elif self.holds_lease or not lease.holder or now - self._seen[1] >= DURATION:
            if now - self._renewed >= _RENEW_EVERY or not self.holds_lease:
                unbroken = self.holds_lease
                await lease.write_if_unchanged(self._process, self._mark())
                self._touch()
                if not (unbroken and self.leading):
                    self.term += 1
                    log.info("Leading", process=self._process)
                self._set(now)
        else:
            self._set(float("-inf"))

    def _set(self, renewed: float) -> None:
        was, self._renewed = self.leading, renewed
        if was != self.leading:
            self._on_change()

    def _touch(self) -> None:
        if time.monotonic() - self._contact > _OUT_OF_TOUCH:
            self._on_back_in_touch()
        self._contact = time.monotonic()
