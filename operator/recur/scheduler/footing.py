"""Whether this replica may lead, claim or send at this moment."""

import time
from collections.abc import Callable

from recur import metrics
from recur.controller.sync import Sync
from recur.kube.client import Kube
from recur.kube.lease import Lease
from recur.liveness import Liveness
from recur.policy.draft import MAX_SKEW
from recur.scheduler.elector import Elector
from recur.scheduler.heartbeat import Heartbeat

_RELIST_ALLOWANCE = 120  # a leader keeps the Lease this long while it lists again: a standby is no better off


class Footing:
    def __init__(
        self, kube: Kube, lease: Lease, heartbeat: Heartbeat, sync: Sync, process: str, liveness: Liveness
    ) -> None:
        self._kube, self._sync = kube, sync
        self.process = process
        self.heartbeat = heartbeat
        self.stopping = False
        self.on_change: Callable[[], None] = lambda: None
        self.elector = Elector(
            lease,
            process,
            liveness,
            self._unfit,
            lambda: heartbeat.mark,
            lambda: self.on_change(),
            sync.reconnect,
        )
        metrics.LEADER.set_function(lambda: self.leading)
        metrics.CLOCK_SKEW.set_function(self.skew)

    @property
    def leading(self) -> bool:
        return self.elector.leading and not self.stopping

    def may_send(self) -> bool:
        """A claim is good without the Lease, so that a stopping replica can finish what it has."""
        return (
            self.heartbeat.fresh and self._sync.current and self.elector.in_touch and self.skew() <= MAX_SKEW
        )

    def may_decide(self) -> bool:
        return self.leading and self.may_send()

    def cut_off(self) -> bool:
        return not (self.heartbeat.fresh or self.elector.in_touch)

    def not_ready(self) -> str | None:
        if self.stopping:
            return "stopping"
        if not self.heartbeat.fresh:
            return "MongoDB is out of reach"
        if not (self._sync.current and self.elector.in_touch):
            return "the view of the cluster is not current"
        return None

    def skew(self) -> float:
        """Both other clocks are carried forward on the monotonic one, so a step shows at once."""
        now, mongodb = time.time(), self.heartbeat.clock()
        if mongodb is not None and abs(now - mongodb) <= MAX_SKEW:
            return abs(now - mongodb)
        return min(
            (abs(now - other) for other in (mongodb, self._kube.clock()) if other is not None), default=0
        )

    def now(self) -> float:
        """This clock's time, or MongoDB's while this one is wrong: results are recorded even then."""
        return time.time() if self.skew() <= MAX_SKEW else self.heartbeat.clock() or time.time()

    def stop(self) -> None:
        self.stopping = True
        self.elector.reconsider()
        self.on_change()

    def _unfit(self) -> str | None:
        if (skew := self.skew()) > MAX_SKEW:
            return f"this clock is {skew:.0f}s from both MongoDB's and the API server's"
        if self.stopping or not self.heartbeat.fresh:
            return self.not_ready()
        if not self._sync.current_within(_RELIST_ALLOWANCE if self.elector.leading else 0):
            return "the view of the cluster is not current"
        return None
