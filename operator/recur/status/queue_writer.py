"""The one writer of RunQueues' status."""

import itertools

import msgspec

from recur import api
from recur.api.base import Invalid
from recur.api.queue import QueueStatus
from recur.api.status import Condition
from recur.api.values import stamp
from recur.controller.queues import ONE_TOO_MANY, RunQueue
from recur.kube.client import JSON_PATCH, path
from recur.policy.queue import Queue
from recur.scheduler.parts import Parts
from recur.scheduler.queues import Queues
from recur.status.paced import PacedWriter
from recur.status.pacer import Priority
from recur.tasks import Alarm

_EVERY = 1  # second
_AT_ONCE = 1000  # queues


class QueueWriter(PacedWriter):
    """Writes a queue's counts once a second at most."""

    def __init__(self, parts: Parts, term: int, queues: Queues) -> None:
        super().__init__(parts, term, Alarm())
        self._queues, self._next_round = queues, 0.0

    def _step(self, now: float, retried: list[str]) -> float:
        if now >= self._next_round:
            changed, self._next_round = self._queues.changed, now + _EVERY
            for namespace, name in list(itertools.islice(changed, _AT_ONCE)):
                del changed[namespace, name]
                if self._new_status(namespace, name):
                    self._pacer.add(Priority.ROUTINE, namespace, f"{namespace}/{name}", now)
        return self._next_round - now

    def _new_status(self, namespace: str, name: str) -> QueueStatus | None:
        found = self._view.queues.get((namespace, name))
        if found is None or found is ONE_TOO_MANY:
            return None
        status = render(found, self._queues.by_name.get((namespace, name), Queue()), self._clock.now())
        return None if status == found.status else status

    async def _update(self, key: str) -> None:
        namespace, _, name = key.partition("/")
        if (status := self._new_status(namespace, name)) and self._parts.health.leads_in(self._term):
            patch = [{"op": "add", "path": "/status", "value": msgspec.to_builtins(status)}]
            where = f"{path(api.API_VERSION, api.QUEUE_PLURAL, namespace, name)}/status"
            await self._kube.request("PATCH", where, patch, content_type=JSON_PATCH, metadata_only=True)


def render(found: RunQueue, queue: Queue, now: float) -> QueueStatus:
    def condition(kind: str, holds: bool, reason: str, message: str) -> Condition:
        same = (c for c in found.status.conditions if (c.type, c.status) == (kind, str(holds)))
        since = next((c.last_transition_time for c in same), stamp(int(now)))
        return Condition(kind, str(holds), reason, message, since, found.generation)

    if isinstance(found.spec, Invalid):
        why = "InvalidSpec", str(found.spec)
        conditions = [condition("Ready", False, *why), condition("Stalled", True, *why)]
    else:
        conditions = [condition("Ready", True, "InForce", "The limits are in force")]
    since, last_start = queue.waiting_since, queue.last_start
    return QueueStatus(
        observed_generation=found.generation,
        waiting=queue.waiting,
        running=queue.running,
        waiting_since=None if since is None else stamp(int(since)),
        last_start_time=stamp(int(last_start)) if last_start else found.status.last_start_time,
        conditions=tuple(conditions),
    )
