"""RunQueues and the slowing down after a 429, in virtual time."""

import asyncio
import itertools
import random

import pytest

from e2e.simulation.nemesis import until
from recur.api.values import stamp
from recur.controller import view as view_module
from recur.controller.queues import ONE_TOO_MANY
from recur.heap import KeyedHeap
from recur.model import Run
from recur.policy.decide import Local, Permission, _may_claim
from recur.policy.queue import Queue
from recur.policy.slowdown import Slowdown
from recur.validation import parse_queue
from tests.scene import Scene
from tests.world import World, new_view


def times(scene):
    return [arrival.at for arrival in scene.receivers.arrivals]


def most_open(arrivals):
    return max(sum(other.at <= each.at < other.ended for other in arrivals) for each in arrivals)


def test_runs_go_by_priority_and_then_by_scheduled_time():
    scene = Scene()

    async def scenario():
        due = int(scene.now()) + 10
        scene.queue("q", rate={"runs": 1, "per": "5s"})
        for name, priority, after in [
            ("d", 0, 0),
            ("e", 0, 2),
            ("f", -1, 0),
            ("a", 9, 0),
            ("c", 5, 3),
            ("b", 5, 1),
        ]:
            scene.create(name, runAt=stamp(due + after), priority=priority, queue="q")
        await asyncio.sleep(18)
        status = scene.status("runqueues", "q")
        assert (status["waiting"], status["running"], status["waitingSince"]) == (4, 0, stamp(due))
        assert scene.status("recurringjobs", "f")["message"] == "A run waits in RunQueue q"
        await asyncio.sleep(30)

    scene.play(scenario())
    assert [arrival.path for arrival in scene.receivers.arrivals] == [f"/{name}" for name in "abcdef"]
    assert all(5 <= later - at < 5.1 for at, later in itertools.pairwise(times(scene)))


@pytest.mark.parametrize("fault", ["terminate", "kill"])
@pytest.mark.parametrize(("runs", "per"), [(4, 1), (1, 60), (20, 100)])
def test_the_limits_hold_through_changes_of_leader_and_retries_count(fault, runs, per):
    scene = Scene(replicas=2)

    async def scenario():
        scene.queue("q", concurrency=2, rate={"runs": runs, "per": f"{per}s"})
        retry = {"maxAttempts": 2, "initialDelay": "1s"}
        for number in range(12):
            spec = {"runAt": stamp(int(scene.now()) + 5), "retry": retry, "queue": "q"}
            scene.create(f"job-{number}", slowest=1, failure_rate=1, **spec)
        for count in (3, 9, 15):
            assert await until(lambda count=count: len(scene.receivers.arrivals) >= count, 600)
            leader = await scene.leader()
            await leader.terminate() if fault == "terminate" else leader.process.kill()
            leader.start()
        await until(lambda: sum(final for *_, final in scene.records()) == 12, 2000)

    scene.play(scenario())
    assert len(times(scene)) >= 24 and most_open(scene.receivers.arrivals) <= 2
    assert all(later - at >= per for at, later in zip(times(scene), times(scene)[runs:], strict=False))


def test_an_idle_queue_is_not_held_up_by_a_change_of_leader():
    scene = Scene(replicas=2)

    async def scenario():
        scene.queue("q", rate={"runs": 1, "per": "100s"})
        scene.create("job", schedule="@manual", queue="q")
        assert await scene.result(scene.request("job")) == ("Succeeded", "Succeeded")
        await asyncio.sleep(130)
        await (await scene.leader()).terminate()
        assert await scene.result(scene.request("job"), at_most=3) == ("Succeeded", "Succeeded")

    scene.play(scenario())


def test_in_a_queue_that_cannot_keep_up_no_job_always_comes_last():
    scene = Scene()

    async def scenario():
        scene.queue("q", rate={"runs": 2, "per": "10s"})
        for number in range(6):
            scene.create(f"job-{number}", schedule="@every 10s", queue="q")
        await asyncio.sleep(130)

    scene.play(scenario())
    assert all(len(scene.arrivals(f"job-{number}")) >= 3 for number in range(6))


def test_a_raised_limit_holds_at_once_and_a_deleted_queue_holds_its_jobs_back():
    scene = Scene()

    async def scenario():
        scene.queue("q", rate={"runs": 1, "per": "1h"})
        for number in range(9):
            scene.create(f"job-{number}", runAt=stamp(int(scene.now()) + 3), queue="q")
        await asyncio.sleep(1000)
        assert len(times(scene)) == 1
        where = "/namespaces/shop/runqueues/q"
        scene.api_server.request("PATCH", where, {"spec": {"rate": {"per": "1s"}}})
        await asyncio.sleep(2)
        scene.api_server.request("DELETE", where)
        await asyncio.sleep(1000)
        assert len(times(scene)) == 3 and scene.status("recurringjobs", "job-8")["phase"] == "Invalid"
        scene.queue("q", concurrency=1)
        await asyncio.sleep(5)
        assert len(times(scene)) == 9

    scene.play(scenario())


@pytest.mark.parametrize("queue", ["q", None])
def test_a_partner_that_allows_five_a_second_gets_every_run(queue):
    scene, count = Scene(), 600
    scene.receivers.partner_allows = 5
    scene.receivers.is_partner = lambda _: True
    due = int(scene.now()) + 20

    async def scenario():
        scene.queue("q", rate={"runs": 5, "per": "1s"})
        for number in range(count):
            scene.create(
                f"job-{number}", slowest=0.2, runAt=stamp(due), queue=queue, retry={"maxAttempts": 1}
            )
        await until(lambda: len(times(scene)) == count, 2 * count // 5 + 20)

    scene.play(scenario())
    assert len(times(scene)) == count and "Failed" not in {outcome for outcome, *_ in scene.records()}
    assert times(scene)[-1] - due < count / 5 * (1.15 if queue else 1.5)
    assert scene.receivers.partner_refusals < (1 if queue else 1.5 * count)


def test_a_destination_that_only_refuses_uses_up_attempts():
    scene = Scene()
    scene.receivers.is_partner = scene.receivers.partner_refuses = lambda *_: True

    async def scenario():
        scene.create("job", runAt=stamp(int(scene.now()) + 3), retry={"maxAttempts": 3})
        await asyncio.sleep(300)

    scene.play(scenario())
    assert scene.records() == [("Failed", "HTTPStatus", final) for final in (False, False, True)]


def fixed_window(limit, period):
    counts = {}

    def allows(at):
        counts[at // period] = counts.get(at // period, 0) + 1
        return counts[at // period] <= limit

    return allows


def sliding_window(limit, period):
    taken = []

    def allows(at):
        if len(taken) >= limit and at - taken[-limit] < period:
            return False
        return not taken.append(at)

    return allows


def leaky_bucket(limit, period):
    """As nginx's limit_req with no burst."""
    return sliding_window(1, period / limit)


@pytest.mark.parametrize("kind", [fixed_window, sliding_window, leaky_bucket])
@pytest.mark.parametrize(
    ("limit", "period"), [(2, 1), (5, 1), (50, 1), (400, 1), (100, 60), (1000, 60), (30, 10)]
)
def test_the_pace_finds_each_kind_of_limit_and_uses_over_half_of_it(kind, limit, period):
    allows, slowdown, now, accepted, refused = kind(limit, period), Slowdown(), 0.0, 0, 0
    length = max(100, 10 * period)
    while now < length:
        slowdown.start(now)
        if allows(now):
            accepted += 1
            slowdown.accepted(now)
        else:
            refused += 1
            slowdown.refused(now, now)
        now = max(slowdown.next_start(), now + 0.0005)
    assert accepted > 0.55 * limit * length / period and refused < 1.5 * accepted


def test_a_keyed_heap_gives_what_sorting_gives():
    pick, heap, plain = random.Random(1), KeyedHeap(), {}
    for _ in range(20_000):
        key, choice = pick.randrange(50), pick.random()
        if choice < 0.6:
            plain[key] = pick.randrange(20)
            heap.put(key, plain[key])
        elif choice < 0.8:
            plain.pop(key, None)
            heap.discard(key)
        elif plain:
            assert heap.lowest(None) == min(plain.values())
            first = min(plain, key=lambda key: (plain[key], key))
            assert heap.pop() == first
            del plain[first]
        assert len(heap) == len(plain)


def test_a_turn_that_sends_nothing_costs_the_queue_no_time():
    queue, spec, job = Queue(), parse_queue({"rate": {"runs": 1, "per": "1h"}}), World().job
    for now in (1, 2):
        queue.put(job, Run(0, 0), now)
        ((_, _, turn),) = queue.give_turns(spec, now, now)
        queue.claimed(job.uid)
        if now == 2:
            queue.note_sent(spec, turn, now, now)
        queue.note_answered(turn, now)
    queue.put(job, Run(0, 0), 3)
    assert queue.rest(spec, 3, 3) == 3599


def test_a_namespace_holds_only_so_many_queues(monkeypatch):
    monkeypatch.setattr(view_module, "MOST_QUEUES", 2)
    view, body = new_view(), {"metadata": {"generation": 1}, "spec": {"concurrency": 1}}
    for name in "abcab":
        view.put_queue("shop", name, body)
    assert [name for (_, name), found in view.queues.items() if found is ONE_TOO_MANY] == ["c"]
    view.put_queue("shop", "a", None)
    view.put_queue("shop", "c", body)
    assert view.queues["shop", "c"].spec.concurrency == 1


def test_at_a_destination_that_cannot_keep_up_no_job_always_comes_last():
    scene = Scene()
    scene.receivers.partner_allows, scene.receivers.is_partner = 2, lambda _: True

    async def scenario():
        for number in range(40):
            scene.create(f"job-{number}", schedule="@every 10s")
        await asyncio.sleep(200)

    scene.play(scenario())
    assert min(len(scene.arrivals(f"job-{number}")) for number in range(40)) >= 3


def test_a_turn_is_not_passed_on_to_the_next_occurrence():
    job = World(queue="q").job
    assert _may_claim(job, Run(60, 60), Local(permission=Permission(60, True)), 61)
    assert not _may_claim(job, Run(120, 120), Local(permission=Permission(60, True)), 120)
