"""The messages that wait for the reconciler, and the order in which it gets them."""

import itertools
from collections.abc import Callable, Container, Iterator

from recur.fairqueue import FairQueue
from recur.messages import AttemptChanged, Lane, Message
from recur.tasks import Alarm

# Results get more turns than both kinds of claim together, so that they are written faster than they arise.
_TURNS = {
    Lane.CLAIMS: 4,
    Lane.EDITS: 2,
    Lane.PROMPT: 3,
    Lane.EARLY_CLAIMS: 2,
    Lane.RESULTS: 8,
    Lane.BACKGROUND: 1,
}
# Seconds for which a lane gives way while a burst is being sent.
RESULTS_GIVE_WAY = 5
_GIVES_WAY = {Lane.EARLY_CLAIMS: 0.3, Lane.RESULTS: RESULTS_GIVE_WAY, Lane.BACKGROUND: 30}
Key = tuple[type[Message], str]


class WorkQueue:
    """Lanes take turns by their weight, and within a lane namespaces take turns."""

    def __init__(self, monotonic: Callable[[], float]) -> None:
        self._monotonic = monotonic
        self._lanes = [FairQueue[Key, Message]() for _ in Lane]
        self._turns = itertools.cycle([lane for lane, turns in _TURNS.items() for _ in range(turns)])
        self.alarm = Alarm()  # rings for each message

    def __bool__(self) -> bool:
        return any(self._lanes)

    def put(self, message: Message) -> None:
        key = type(message), message.uid
        self._lanes[message.lane].put(message.namespace, key, message, self._monotonic())
        self.alarm.ring()

    def take(
        self, results_only: bool = False, in_burst: bool = False, left_out: Container[str] = ()
    ) -> Iterator[tuple[Message, float]]:
        """Each message with the time at which it was queued. The caller may stop at any point."""
        now = self._monotonic()
        lanes = {
            lane: queue
            for lane, queue in zip(Lane, self._lanes, strict=True)
            if queue
            and (lane is Lane.RESULTS or not results_only)
            and not (in_burst and lane in _GIVES_WAY and queue.wait(now) <= _GIVES_WAY[lane])
        }
        while lanes:
            lane = next(self._turns if len(lanes) > 1 else iter(lanes))
            if lane in lanes and (namespace := lanes[lane].next_namespace(left_out)) is not None:
                yield lanes[lane].pop(namespace)
            else:
                lanes.pop(lane, None)

    def discard_results(self, namespace: str, uid: str) -> None:
        """For a job whose attempts have just been looked at for another reason."""
        self._lanes[Lane.RESULTS].discard(namespace, (AttemptChanged, uid))

    def wait(self, lane: Lane) -> float:
        return self._lanes[lane].wait(self._monotonic())

    def clear(self) -> None:
        for queue in self._lanes:
            queue.clear()
