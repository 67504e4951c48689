"""One RunQueue: which run is next, and whether its limits let one more start.

Runs are due by the wall clock, and the rate is kept on the monotonic one.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from recur.api.queue import QueueSpec
from recur.api.values import seconds
from recur.heap import KeyedHeap
from recur.job import Job
from recur.model import Run
from recur.policy.decide import NEVER
from recur.policy.slowdown import TIMER_SLACK

_AHEAD = 0.25  # seconds' worth of the rate that may be on the way from their turn to their send
# A receiver counts a request when it arrives, which is before its answer and is taken to be within this
# share of the period after its send.
_TRANSIT = 0.1
_AT_A_TIME = 500  # runs that fall due in one step, so that a crowd leaves time for other work
Order = tuple[int, int, float, str]  # minus the priority, the scheduled time, waiting since, the name


class Turn:
    """A run's leave to start. It counts against the rate until a whole period after its request arrived."""

    __slots__ = ("arrived_by", "given_at", "sent", "slot", "slot_before")

    def __init__(self, given_at: float, slot: float, slot_before: float) -> None:
        self.given_at = given_at  # by the wall clock
        self.slot = slot  # from which the next turn is spaced
        self.slot_before = slot_before  # from which this one was
        self.sent = False
        self.arrived_by = NEVER


class _Waiter(NamedTuple):
    job: Job
    run: Run
    since: float  # a later occurrence that takes a run's place keeps this, so that no job always comes last


def _order(waiter: _Waiter) -> Order:
    job, run, since = waiter
    return -job.spec.priority if job.spec else 0, run.scheduled, since, job.name


class Queue:
    """Each job has one run in it at most. That run is to come, then waits, and then has a turn."""

    def __init__(self) -> None:
        self._waiters: dict[str, _Waiter] = {}  # by UID, as are the next four
        self._to_come: KeyedHeap[str, float] = KeyedHeap()
        self._in_order: KeyedHeap[str, Order] = KeyedHeap()
        self._by_age: KeyedHeap[str, float] = KeyedHeap()
        self._turns: dict[str, Turn] = {}  # whose claims are not stored yet
        self._behind: dict[str, int] = {}  # by UID, the further runs that wait behind a job's next one
        self._unsent: set[Turn] = set()
        self._sent: deque[Turn] = deque()
        self._last_turn = self._earlier_start = -NEVER
        self.running = 0  # open attempts, as MongoDB has them
        self.last_start: float | None = None  # by the wall clock

    def __len__(self) -> int:
        return len(self._waiters)

    @property
    def idle(self) -> bool:
        return not (self._waiters or self.running or self._unsent)

    @property
    def waiting(self) -> int:
        return len(self._in_order) + sum(self._behind.values())

    @property
    def waiting_since(self) -> float | None:
        return self._by_age.lowest(NEVER) if self._by_age else None

    def put(self, job: Job, run: Run, now: float, behind: int = 0) -> Turn | None:
        """Gives the job's next run its place. Returns the job's turn if it has one."""
        uid, old = job.uid, self._waiters.get(job.uid)
        if run.due > now:
            self.remove(uid)
            self._waiters[uid] = _Waiter(job, run, run.due)
            self._to_come.put(uid, run.due)
            return None
        new = self._waiters[uid] = _Waiter(job, run, min(run.due, old.since) if old else run.due)
        self._behind.pop(uid, None)
        if behind:
            self._behind[uid] = behind
        if old and _order(new) > _order(old) and uid in self._turns:  # the turn was for another run
            self._give_back(self._turns.pop(uid))
        if uid not in self._turns:
            self._to_come.discard(uid)
            self._line_up(uid)
        return self._turns.get(uid)

    def remove(self, uid: str) -> None:
        self._waiters.pop(uid, None)
        self._behind.pop(uid, None)
        for heap in (self._to_come, self._in_order, self._by_age):
            heap.discard(uid)
        if turn := self._turns.pop(uid, None):
            self._give_back(turn)

    def claimed(self, uid: str) -> Turn | None:
        """The job's claim is stored, so from now on `running` counts it."""
        self._waiters.pop(uid, None)
        return self._turns.pop(uid, None)

    def give_turns(self, spec: QueueSpec, now: float, monotonic: float) -> Iterator[tuple[Job, Run, Turn]]:
        for _ in range(_AT_A_TIME):
            if self._to_come.lowest(NEVER) <= now:  # none has a turn until all that are due are in order
                self._line_up(self._to_come.pop())
                continue
            free_at = self._free_at(spec, monotonic) if self._in_order else NEVER
            if free_at > monotonic:
                return
            uid = self._in_order.pop()
            turn = Turn(now, max(free_at, monotonic - TIMER_SLACK), self._last_turn)
            self._by_age.discard(uid)
            self._turns[uid], self._last_turn = turn, turn.slot
            self._unsent.add(turn)
            yield self._waiters[uid].job, self._waiters[uid].run, turn

    def rest(self, spec: QueueSpec, now: float, monotonic: float) -> float:
        """The seconds until `give_turns` has work, unless something changes."""
        free_at = self._free_at(spec, monotonic) if self._in_order else NEVER
        return min(self._to_come.lowest(NEVER) - now, free_at - monotonic)

    def note_sent(self, spec: QueueSpec, turn: Turn, now: float, monotonic: float) -> None:
        self._unsent.discard(turn)
        turn.sent, self.last_start = True, now
        if spec.rate:
            turn.arrived_by = monotonic + _TRANSIT * seconds(spec.rate.per)
            self._sent.append(turn)
            self._last_turn = max(self._last_turn, monotonic - _AHEAD)

    def note_answered(self, turn: Turn, monotonic: float) -> None:
        """Also for a claim that is given back."""
        if turn.sent:
            turn.arrived_by = min(turn.arrived_by, monotonic)
        else:
            self._give_back(turn)

    def note_earlier_start(self, monotonic: float) -> None:
        """An earlier leader may have started one of the queue's runs as late as this."""
        self._earlier_start = max(self._earlier_start, monotonic)

    def _give_back(self, turn: Turn) -> None:
        """A turn that sent nothing costs no time, unless a later one has been spaced from it."""
        self._unsent.discard(turn)
        if self._last_turn == turn.slot:
            self._last_turn = turn.slot_before

    def _line_up(self, uid: str) -> None:
        self._in_order.put(uid, _order(self._waiters[uid]))
        self._by_age.put(uid, self._waiters[uid].since)

    def _free_at(self, spec: QueueSpec, monotonic: float) -> float:
        if spec.concurrency is not None and self.running + len(self._turns) >= spec.concurrency:
            return NEVER
        if spec.rate is None:
            return -NEVER
        runs, period, sent = spec.rate.runs, seconds(spec.rate.per), self._sent
        gap = period / runs
        while sent and sent[0].arrived_by + period <= monotonic:
            sent.popleft()
        if len(self._unsent) >= max(_AHEAD / gap, 1) or len(self._unsent) >= runs:
            return NEVER
        # That leader's starts were evenly spread, give or take a second, so this leaves room for them all.
        after_earlier = self._earlier_start + min(period * (1 + _TRANSIT), gap + 1)
        in_window = sent[0].arrived_by + period if len(sent) + len(self._unsent) >= runs else -NEVER
        return max(self._last_turn + gap, after_earlier, in_window)
