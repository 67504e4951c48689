"""Policies, keys, priorities and caps."""

import asyncio
import itertools
import signal
import time

import pytest
from aiohttp import web

from e2e.harness.install import Install
from e2e.harness.process import eventually
from e2e.harness.receiver import Receiver
from e2e.harness.space import Space, condition, soon
from recur.api import RUN_REQUESTED_AT
from recur.api.values import instant

EVERY_SECOND = "* * * * * *"


async def slow(_):
    await asyncio.sleep(0.15)
    return web.Response()


def one_at_a_time(arrivals):
    return all(before.ended <= after.at for before, after in itertools.pairwise(arrivals))


def test_forbid_skips_on_one_record_and_is_unhealthy_after_three(space, receiver):
    release = receiver.hold("/")
    space.create("job", schedule=EVERY_SECOND, http={"url": receiver.url})
    status = space.status("job", lambda s: condition(s, "Healthy") == ("False", "Overlapping"))
    assert len(status["active"]) == len(receiver.arrivals) == 1
    release.set()
    first, second = receiver.wait("job", 2)[:2]
    space.status("job", lastResult="Succeeded", consecutiveFailures=0)
    between = instant(second.scheduled) - instant(first.scheduled) - 1
    eventually(lambda: space.records("job", reason="Overlapping")[0]["count"] in (between - 1, between))


def test_queue_waits(space, receiver):
    release = receiver.hold("/")
    start = soon(2)
    spec = {"schedule": "@every 2s", "startAt": start, "maxRuns": 2, "concurrencyPolicy": "Queue"}
    space.create("job", http={"url": receiver.url}, **spec)
    receiver.wait("job")
    time.sleep(max(0, instant(start) + 2.3 - time.time()))
    released = time.time()
    release.set()
    arrivals = receiver.wait("job", 2)
    assert instant(arrivals[1].scheduled) < released and one_at_a_time(arrivals)
    assert space.records("job", reason="Overlapping") == []


def test_replace_ends_the_old_attempt_as_no_failure(space, receiver):
    receiver.hold("/")
    space.create(
        "job", schedule="@every 2s", concurrencyPolicy="Replace", maxRuns=3, http={"url": receiver.url}
    )
    arrivals = receiver.wait("job", 3)
    eventually(lambda: arrivals[0].ended and arrivals[1].ended)
    status = space.status("job", lambda s: len(s.get("recentRuns", [])) == 2, consecutiveFailures=0)
    assert [run["outcome"] for run in status["recentRuns"]] == ["Replaced"] * 2


def test_allow_stops_at_a_hundred_attempts(space, receiver):
    release = receiver.hold("/")
    http = {"url": receiver.url, "timeout": "10m"}
    space.create("job", schedule=EVERY_SECOND, concurrencyPolicy="Allow", http=http)
    full = receiver.wait("job", 100, timeout=180)[99].at
    eventually(
        lambda: any(r["completionTime"].timestamp() > full for r in space.records("job", reason="Missed"))
    )
    assert len(receiver.arrivals) == 100
    release.set()
    receiver.wait("job", 101)


def test_allow_overlaps_and_only_the_newest_retries(space, receiver):
    release = receiver.hold("/", 500)
    spec = {"concurrencyPolicy": "Allow", "maxRuns": 3, "retry": {"initialDelay": "100ms", "maxAttempts": 2}}
    space.create("job", schedule=EVERY_SECOND, http={"url": receiver.url}, **spec)
    space.status("job", lambda s: len(s.get("active", [])) == 3)
    receiver.wait("job", 3)
    release.set()
    space.status("job", phase="Completed")
    ids = [arrival.run_id for arrival in receiver.arrivals]
    assert len(set(ids)) == 3 and ids[3:] == [ids[2]]


def test_a_key_runs_jobs_one_at_a_time_by_time_then_priority_then_name(space, receiver):
    receiver.answers["/"] = slow
    at = int(time.time()) + 5
    jobs = {"e": (0, 9), "d": (0, 0), "c": (0, 0), "b": (0, -1), "a": (1, 99)}
    for name, (offset, priority) in jobs.items():
        spec = {"concurrencyKey": "account", "concurrencyPolicy": "Allow", "priority": priority}
        space.create(name, runAt=soon(at + offset - time.time() + 0.01), http={"url": receiver.url}, **spec)
    space.create(
        "future", runAt=soon(3600), concurrencyKey="account", priority=1000, http={"url": receiver.url}
    )
    receiver.wait("a")
    assert [arrival.job for arrival in receiver.arrivals] == ["e", "c", "d", "b", "a"]
    assert one_at_a_time(receiver.arrivals)


def test_a_run_keeps_its_place_through_retries_and_loses_it_on_suspension(space, receiver, cluster):
    receiver.answers["/bad"] = 500
    retry = {"initialDelay": "300ms", "maxDelay": "300ms", "maxAttempts": 100}
    space.create(
        "first", runAt=soon(-2), concurrencyKey="k", retry=retry, http={"url": f"{receiver.url}/bad"}
    )
    receiver.wait("first")
    space.create("second", runAt=soon(), concurrencyKey="k", http={"url": receiver.url})
    abroad = Space(cluster, f"{space.name}-abroad", space.database)
    abroad.create("abroad", runAt=soon(), concurrencyKey="k", http={"url": receiver.url})
    receiver.wait("abroad")
    receiver.wait("first", len(receiver.of("first")) + 3)
    assert receiver.of("second") == []
    space.edit("first", suspend=True)
    receiver.wait("second")


def test_a_running_attempt_holds_the_key_even_once_its_job_is_deleted(space, receiver):
    release = receiver.hold("/held", 404)
    space.create("first", runAt=soon(), concurrencyKey="k", http={"url": f"{receiver.url}/held"})
    receiver.wait("first")
    space.create("second", runAt=soon(), concurrencyKey="k", http={"url": receiver.url})
    space.delete("first")
    space.status("second")
    time.sleep(1)
    assert receiver.of("second") == []
    release.set()
    receiver.wait("second")  # a key orders work, and does not ask for success
    assert eventually(lambda: space.records("first"))[0]["httpStatus"] == 404


def test_when_room_is_short_namespaces_take_turns_and_priority_goes_first(cluster, mongo, receiver):
    spaces = [Space(cluster, name, None, {"install": "turns"}) for name in ("turns-a", "turns-b")]
    with Install(cluster, mongo, "turns", [space.name for space in spaces], max_in_flight="1") as install:
        first, at = install.start(), soon(8)
        for space, priorities in zip(spaces, ([1, 3, 2, -5], [0, 0]), strict=True):
            for number, priority in enumerate(priorities):
                space.create(
                    f"{space.name[-1]}{number}", runAt=at, priority=priority, http={"url": receiver.url}
                )
                space.status(f"{space.name[-1]}{number}")
        first.stop(signal.SIGTERM)
        eventually(lambda: soon() > at)
        install.start()
        eventually(lambda: len(receiver.arrivals) == 6)
    assert [arrival.job for arrival in receiver.arrivals] in (
        ["a1", "b0", "a2", "b1", "a0", "a3"],
        ["b0", "a1", "b1", "a2", "a0", "a3"],
    )
    assert one_at_a_time(receiver.arrivals)


def test_a_hanging_destination_holds_up_no_other(own, receiver):
    operator = own.start(max_in_flight="12", max_in_flight_per_destination="5")
    with Receiver() as hanging:
        release = hanging.hold("/")
        for number in range(60):
            own.space.create(f"stuck-{number}", runAt=soon(), priority=10, http={"url": hanging.url})
        eventually(lambda: operator.metric("recur_backlog") == 55)
        assert operator.metric("recur_backlog_oldest_seconds") > 0
        own.space.create("free", schedule=EVERY_SECOND, http={"url": receiver.url})
        receiver.wait("free", 3)
        assert len(hanging.arrivals) == 5
        release.set()
        eventually(lambda: len({arrival.job for arrival in hanging.arrivals}) == 60)
    assert len(hanging.arrivals) == 60


@pytest.mark.parametrize(
    ("policy", "reason"), [("Forbid", "Overlapping"), ("Queue", "Missed"), ("Replace", "Replaced")]
)
def test_runs_that_cost_every_occurrence_make_a_job_unhealthy(space, shared, receiver, policy, reason):
    release = receiver.hold("/")
    space.create("job", schedule="@every 1s", concurrencyPolicy=policy, http={"url": receiver.url})
    space.status("job", lambda status: "outlast" in status["message"], lastResult=reason)
    eventually(lambda: ("Warning", "Failing") in space.events("job"))
    assert shared.leader().metric("recur_unhealthy_jobs", job_namespace=space.name) == 1
    release.set()
    space.status("job", lastResult="Succeeded")


def test_under_replace_a_manual_run_waits_for_the_running_attempt(space, receiver):
    release = receiver.hold("/")
    space.create("job", runAt=soon(), concurrencyPolicy="Replace", http={"url": receiver.url})
    receiver.wait("job")
    space.annotate("job", {RUN_REQUESTED_AT: soon()})
    space.status("job", lambda status: "runRequests" in status)
    release.set()
    assert [run["outcome"] for run in space.status("job", runCount=2)["recentRuns"]] == ["Succeeded"] * 2
