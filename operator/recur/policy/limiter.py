"""Who goes first when more is due than may start, and the caps on attempts in flight."""

import heapq
import itertools
from collections import Counter, OrderedDict

_OVER_SHARE = 10  # attempts for each destination
Order = tuple[int, int, str]  # minus the priority, the scheduled time, the name


class Ticket[T]:
    """A place in the queue, and then the room to run."""

    __slots__ = ("destination", "due", "granted", "holder", "namespace", "order", "waiting")

    def __init__(self, holder: T, namespace: str, destination: str, order: Order, due: float) -> None:
        self.holder = holder
        self.namespace = namespace
        self.destination = destination
        self.order = order
        self.due = due
        self.waiting = self.granted = False


type _Heap[T] = list[tuple[Order, int, Ticket[T]]]


class ConcurrencyLimiter[T]:
    """Namespaces take turns; within one, tickets go in their order.

    Besides the caps, a namespace never takes more room than it leaves free in the total, nor a
    destination more than it leaves free in its namespace, so receivers that hang cannot use it all.
    Over its share, a namespace may still run 10 attempts for each destination while a tenth of the total
    is free. The last tenth of a destination is shared out in the same way, so one namespace cannot fill it.
    """

    def __init__(self, total: int, per_namespace: int, per_destination: int, caps: dict[str, int]) -> None:
        self._total, self._per_namespace, self._per_destination = total, per_namespace, per_destination
        self._caps = caps  # destinations with a lower cap
        self._used: Counter[str | tuple[str, str | None]] = Counter()
        self._queues: OrderedDict[str, _Heap[T]] = OrderedDict()
        self._parked: dict[str, OrderedDict[str, _Heap[T]]] = {}  # by the full destination that they wait for
        self._serial = itertools.count()
        self._dropped = 0
        self.in_flight = 0
        self.waiting: dict[Ticket[T], None] = {}

    def offer(self, ticket: Ticket[T]) -> None:
        ticket.waiting = True
        self.waiting[ticket] = None
        heapq.heappush(
            self._queues.setdefault(ticket.namespace, []), (ticket.order, next(self._serial), ticket)
        )

    def take(self) -> Ticket[T] | None:
        """The next ticket that has room, which it then holds until it is given back."""
        queues, used = self._queues, self._used
        passed = 0
        while passed < len(queues):
            namespace = next(iter(queues))
            queue, taken = queues[namespace], used[namespace, None]
            queues.move_to_end(namespace)
            free = self._total - self.in_flight
            over_share = taken >= free
            if taken >= self._per_namespace or (over_share and free <= self._total // 10):
                if not free:
                    queues.move_to_end(namespace, last=False)  # it keeps its turn
                    return None
                passed += 1
                continue
            limit = min(self._per_namespace - taken, _OVER_SHARE if over_share else self._total)
            while queue:
                item = heapq.heappop(queue)
                ticket = item[2]
                destination = ticket.destination
                if not ticket.waiting:
                    self._unpark(destination)  # it may have been unparked instead of a live ticket
                elif not self._has_room(namespace, destination, limit):
                    parked = self._parked.setdefault(destination, OrderedDict())
                    heapq.heappush(parked.setdefault(namespace, []), item)
                else:
                    ticket.waiting, ticket.granted = False, True
                    del self.waiting[ticket]
                    self._count(ticket, 1)
                    return ticket
            del queues[namespace]
        return None

    def _has_room(self, namespace: str, destination: str, limit: int) -> bool:
        cap = min(self._per_destination, self._caps.get(destination, self._per_destination))
        free = cap - self._used[destination]
        return self._used[namespace, destination] < (min(limit, free) if free <= cap // 10 else limit)

    def give_back(self, ticket: Ticket[T]) -> None:
        """Leaves the queue or frees the room, whichever the ticket has."""
        if ticket.granted:
            ticket.granted = False
            self._count(ticket, -1)
            self._unpark(ticket.destination, ticket.namespace)
        elif ticket.waiting:
            ticket.waiting = False
            del self.waiting[ticket]
            self._dropped += 1
            if self._dropped > 1000 + len(self.waiting):
                self._compact()

    def crowded(self, namespace: str, destination: str) -> bool:
        """Whether the namespace's runs already wait for that destination."""
        return namespace in self._parked.get(destination, ())

    def in_flight_to(self, namespace: str, destination: str) -> int:
        return self._used[namespace, destination]

    def _count(self, ticket: Ticket[T], step: int) -> None:
        self.in_flight += step
        used = self._used
        for key in (ticket.destination, (ticket.namespace, None), (ticket.namespace, ticket.destination)):
            if count := used[key] + step:
                used[key] = count
            else:
                used.pop(key)

    def _unpark(self, destination: str, freed_by: str | None = None) -> None:
        """Lets the next namespace in turn try again, and the one whose own share has just grown."""
        parked = self._parked.get(destination)
        if parked is None:
            return
        first = next(iter(parked))
        parked.move_to_end(first)
        # An idle destination will free no more room later, so everyone gets a try now.
        for namespace in (first, freed_by) if self._used[destination] else (first, *list(parked)):
            if namespace is None or namespace not in parked:
                continue
            heap = parked[namespace]
            while heap:
                item = heapq.heappop(heap)
                if item[2].waiting:
                    heapq.heappush(self._queues.setdefault(namespace, []), item)
                    break
            if not heap:
                del parked[namespace]
        if not parked:
            del self._parked[destination]

    def _compact(self) -> None:
        self._queues.clear()
        self._parked.clear()
        self._dropped = 0
        for ticket in list(self.waiting):
            self.offer(ticket)
