"""Whether this replica may lead, decide or send at this moment."""

from collections.abc import Callable
from typing import Protocol

from recur.clock import Clock
from recur.kube.lease import Lease
from recur.liveness import Liveness
from recur.membership.elector import Elector
from recur.membership.heartbeat import Heartbeat
from recur.policy.draft import MAX_SKEW
from recur.tasks import Alarm

_RELIST_ALLOWANCE = 120  # a leader keeps the Lease this long while it lists again: a standby is no better off


class ViewFreshness(Protocol):
    """Whether the view shows the cluster as it is."""

    @property
    def current(self) -> bool: ...

    def current_within(self, seconds: float) -> bool: ...

    def reconnect(self) -> None: ...


class ReplicaHealth:
    """Answers from the Lease, the heartbeat, the view and the clocks. It does no I/O of its own."""

    def __init__(
        self,
        process: str,
        lease: Lease,
        heartbeat: Heartbeat,
        view: ViewFreshness,
        api_server_time: Callable[[], float | None],
        liveness: Liveness,
        clock: Clock,
    ) -> None:
        self.process, self.heartbeat = process, heartbeat
        self._view, self._api_server_time, self._clock = view, api_server_time, clock
        self.stopping = False
        self.changed = Alarm()  # rings when this replica begins or ceases to lead
        self.elector = Elector(lease, process, self, liveness, clock.monotonic)

    @property
    def leading(self) -> bool:
        return self.elector.leading and not self.stopping

    def leads_in(self, term: int) -> bool:
        """It leads, and nobody else has since that term began."""
        return self.leading and self.elector.term == term

    def may_send(self) -> bool:
        """A claim is good without the Lease, so that a stopping replica can finish what it has."""
        return (
            self.heartbeat.fresh and self._view.current and self.elector.in_touch and self.skew() <= MAX_SKEW
        )

    def may_decide(self, term: int) -> bool:
        return self.leads_in(term) and self.may_send()

    def cut_off(self) -> bool:
        return not (self.heartbeat.fresh or self.elector.in_touch)

    def not_ready(self) -> str | None:
        if self.stopping:
            return "stopping"
        if not self.heartbeat.fresh:
            return "MongoDB is out of reach"
        if not (self._view.current and self.elector.in_touch):
            return "the view of the cluster is not current"
        return None

    def skew(self) -> float:
        """Both other clocks are carried forward on the monotonic one, so a step shows at once."""
        now, mongodb = self._clock.now(), self.heartbeat.clock()
        if mongodb is not None and abs(now - mongodb) <= MAX_SKEW:
            return abs(now - mongodb)
        others = mongodb, self._api_server_time()
        return min((abs(now - other) for other in others if other is not None), default=0)

    def now(self) -> float:
        """This clock's time, or MongoDB's while this one is wrong: results are recorded even then."""
        return self._clock.now() if self.skew() <= MAX_SKEW else self.heartbeat.clock() or self._clock.now()

    def stop(self) -> None:
        self.stopping = True
        self.elector.reconsider()
        self.changed.ring()

    def why_unfit(self) -> str | None:
        if (skew := self.skew()) > MAX_SKEW:
            return f"this clock is {skew:.0f}s from both MongoDB's and the API server's"
        if self.stopping or not self.heartbeat.fresh:
            return self.not_ready()
        if not self._view.current_within(_RELIST_ALLOWANCE if self.elector.leading else 0):
            return "the view of the cluster is not current"
        return None

    def database_mark(self) -> tuple[int, int]:
        return self.heartbeat.mark

    def lead_changed(self) -> None:
        self.changed.ring()

    def back_in_touch(self) -> None:
        self._view.reconnect()
