"""The concurrency limiter and the keys."""

import random
from collections import Counter

import pytest

from recur.policy.keys import Keys
from recur.policy.limiter import ConcurrencyLimiter, Ticket


def offer(limiter, namespace, destination, name="", priority=0, scheduled=0):
    ticket = Ticket(name, namespace, destination, (-priority, scheduled, name), 0)
    limiter.offer(ticket)
    return ticket


def take_all(limiter):
    return list(iter(limiter.take, None))


def test_namespaces_take_turns_then_priority_then_time_then_name():
    limiter = ConcurrencyLimiter(100, 100, 100, {})
    for name, priority, scheduled in [("d", 0, 2), ("c", 0, 2), ("b", 0, 1), ("a", 2**53, 9), ("e", -1, 0)]:
        offer(limiter, "one", "x", name, priority, scheduled)
    for name in "YZ":
        offer(limiter, "two", "x", name)
    assert "".join(ticket.holder for ticket in take_all(limiter)) == "aYbZcde"


def test_many_hanging_destinations_and_namespaces_still_leave_room():
    limiter = ConcurrencyLimiter(2000, 1000, 500, {})
    for namespace in range(5):
        for number in range(3000):
            offer(limiter, f"noisy-{namespace}", f"hanging-{namespace}-{number % 6}")
    take_all(limiter)
    quiet = offer(limiter, "quiet", "healthy")
    assert take_all(limiter) == [quiet]


def test_a_namespace_with_hanging_destinations_still_reaches_its_others():
    limiter = ConcurrencyLimiter(2000, 1000, 500, {})
    for namespace in range(3):
        for number in range(3000):
            offer(limiter, f"noisy-{namespace}", f"hanging-{namespace}-{number % 3}")
    take_all(limiter)
    healthy = offer(limiter, "noisy-0", "healthy")
    assert take_all(limiter) == [healthy]


@pytest.mark.parametrize("seed", range(100))
def test_caps_hold_and_nothing_is_left_waiting_for_ever(seed):
    pick = random.Random(seed)
    caps = total, per_namespace, per_destination = [pick.randint(1, 25) for _ in range(3)]
    limiter, running = ConcurrencyLimiter(*caps, {"0": 2}), []
    for _ in range(400):
        move = pick.random()
        if move < 0.5:
            offer(limiter, f"n{pick.randrange(4)}", str(pick.randrange(4)), priority=pick.randrange(3))
        elif move < 0.6 and limiter.waiting:
            limiter.give_back(pick.choice(list(limiter.waiting)))
        elif running:
            limiter.give_back(running.pop(pick.randrange(len(running))))
        running += take_all(limiter)
        destinations = Counter(ticket.destination for ticket in running)
        assert len(running) == limiter.in_flight <= total and destinations["0"] <= 2
        assert max(Counter(ticket.namespace for ticket in running).values(), default=0) <= per_namespace
        assert max(destinations.values(), default=0) <= per_destination
        assert running or not limiter.waiting
    while running:
        limiter.give_back(running.pop())
        running += take_all(limiter)
    assert not limiter.waiting


def test_a_key_goes_to_the_first_in_line_once_it_is_free():
    keys = Keys()

    def has_turn(place):
        return place <= keys.turn("k", place[3])

    places = {uid: (scheduled, 0, uid, uid) for uid, scheduled in (("a", 1), ("b", 2), ("c", 3))}
    for uid, place in places.items():
        keys.queue(uid, "k", place)
    assert [has_turn(place) for place in places.values()] == [True, False, False]
    keys.hold("a", "k")
    keys.queue("a", "k", (9, 0, "a", "a"))
    assert not has_turn(places["b"])
    assert keys.hold("a", None) == ["b"] and has_turn(places["b"])
    assert keys.queue("b", None, None) == ["c"] and has_turn(places["c"])


def test_one_namespace_cannot_close_a_destination_to_the_others():
    limiter = ConcurrencyLimiter(2000, 1000, 500, {"api": 40})
    for _ in range(100):
        offer(limiter, "stuck", "api")
    assert len(take_all(limiter)) == 36
    other = offer(limiter, "other", "api")
    assert take_all(limiter) == [other]
