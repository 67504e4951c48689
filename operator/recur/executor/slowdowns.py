"""Holds back a namespace's runs to a destination that answers 429. Pure."""

import itertools
from collections.abc import Iterator

from recur.heap import KeyedHeap
from recur.policy.decide import NEVER
from recur.policy.limiter import Ticket
from recur.policy.slowdown import ACCEPTING_FOR, Slowdown

Route = tuple[str, str]  # a namespace and a destination


class Slowdowns[T]:
    """Times are on the monotonic clock. What is learned here is this process's own, and is not stored."""

    def __init__(self) -> None:
        self._of_route: dict[Route, Slowdown] = {}
        self._lines: dict[
            Route, KeyedHeap[int, tuple[int, int, float]]
        ] = {}  # of the tickets that are held, by their number
        self._tickets: dict[int, Ticket[T]] = {}
        self._numbers: dict[Ticket[T], int] = {}
        self._serial = itertools.count()
        self._next_starts: KeyedHeap[Route, float] = KeyedHeap()
        self._forgotten_at = 0.0

    def __len__(self) -> int:
        """The runs that are held."""
        return len(self._tickets)

    def is_slowed(self, route: Route) -> bool:
        slowdown = self._of_route.get(route)
        return slowdown is not None and slowdown.rate is not None

    def accepted(self, route: Route, now: float) -> None:
        self._slowdown(route).accepted(now)
        self._reschedule(route)

    def refused(self, route: Route, sent: float, now: float) -> bool:
        """Returns whether the destination has lately accepted other requests."""
        slowdown = self._slowdown(route)
        slowdown.refused(sent, now)
        self._reschedule(route)
        return now < slowdown.accepted_at + ACCEPTING_FOR

    def hold(self, ticket: Ticket[T]) -> None:
        route, number = (ticket.namespace, ticket.destination), next(self._serial)
        self._tickets[number], self._numbers[ticket] = ticket, number
        if route not in self._lines:
            self._lines[route] = KeyedHeap()
        self._lines[route].put(number, (*ticket.order[:2], ticket.due))  # so that no job always comes last
        self._reschedule(route)

    def drop(self, ticket: Ticket[T]) -> None:
        if (number := self._numbers.pop(ticket, None)) is not None:
            route = ticket.namespace, ticket.destination
            del self._tickets[number]
            self._lines[route].discard(number)
            self._reschedule(route)

    def let_go(self, now: float) -> Iterator[Ticket[T]]:
        """The tickets whose time has come."""
        if now > self._forgotten_at + ACCEPTING_FOR:
            self._forget_idle(now)
        while self.next_time() <= now:
            route = self._next_starts.pop()
            self._of_route[route].start(now)
            ticket = self._tickets[self._lines[route].pop()]
            self.drop(ticket)
            yield ticket

    def next_time(self) -> float:
        return self._next_starts.lowest(NEVER)

    def _reschedule(self, route: Route) -> None:
        if self._lines.get(route):
            self._next_starts.put(route, self._of_route[route].next_start())
        elif route in self._lines:
            del self._lines[route]
            self._next_starts.discard(route)

    def _slowdown(self, route: Route) -> Slowdown:
        return self._of_route.get(route) or self._of_route.setdefault(route, Slowdown())

    def _forget_idle(self, now: float) -> None:
        self._forgotten_at = now
        self._of_route = {
            route: slowdown
            for route, slowdown in self._of_route.items()
            if route in self._lines or now < slowdown.last_answer + ACCEPTING_FOR
        }
