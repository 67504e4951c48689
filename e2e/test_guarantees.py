"""Clocks, handover, takeover and supervision. Guarantees 4 and 9 to 11 are tested beside their features."""

import asyncio
import itertools
import json
import signal
import threading
import time
from collections import Counter

import pytest
from aiohttp import web

from e2e.chaos.seat import Seat
from e2e.harness.process import eventually
from e2e.harness.space import soon
from recur.api import RUN_REQUESTED_AT
from recur.api.values import instant

EVERY_SECOND = "* * * * * *"


def sent_twice(receiver):
    return [run for run, count in Counter(a.run_id for a in receiver.arrivals).items() if count > 1]


def leases(install):
    return f"/apis/coordination.k8s.io/v1/namespaces/{install.namespace}/leases"


def next_holder(install, lease):
    """Who held the Lease right after the holder in that version of it; empty if it was given up."""
    since = {"watch": "true", "resourceVersion": lease["metadata"]["resourceVersion"]}
    with install.cluster.api.stream("GET", leases(install), params=since) as events:
        holders = (
            json.loads(line)["object"]["spec"].get("holderIdentity", "") for line in events.iter_lines()
        )
        return next(holder for holder in holders if holder != lease["spec"]["holderIdentity"])


def test_guarantee_1_a_wrong_clock_claims_nothing_and_a_step_repeats_nothing(own, mongo, receiver):
    own.space.create("job", schedule=EVERY_SECOND, http={"url": receiver.url})
    with Seat(own, mongo) as seat:
        receiver.wait("job", 2)
        seat.order(clock=-3)  # within what it tolerates
        receiver.wait("job", len(receiver.arrivals) + 2)
        for step in (3600, -3600):
            seat.order(clock=step)
            eventually(lambda: not seat.replica.leading())
            assert seat.replica.metric("recur_clock_skew_seconds") > 3000
            sent = len(receiver.arrivals)
            time.sleep(1.5)
            assert len(receiver.arrivals) == sent
            seat.order(clock=0)
            receiver.wait("job", sent + 2)
    assert sent_twice(receiver) == []
    assert all(arrival.at >= instant(arrival.scheduled) for arrival in receiver.arrivals)


def test_guarantee_2_a_stopping_replica_hands_over_at_once_and_finishes_its_attempts(own, receiver):
    space, old = own.space, own.start()
    eventually(old.leading)
    new = own.start()
    release = receiver.hold("/slow")
    space.create("slow", runAt=soon(), http={"url": f"{receiver.url}/slow"})
    for number in range(10):
        space.create(f"tick-{number}", schedule=EVERY_SECOND, http={"url": receiver.url})
    receiver.wait("slow")
    receiver.wait("tick-9", 2)
    assert not new.leading() and new.metric("recur_jobs") == 0
    (lease,) = space.api.get(leases(own)).json()["items"]
    old.send(signal.SIGTERM)
    eventually(new.leading)
    assert next_holder(own, lease) == ""  # a Lease that expires goes straight to the standby
    receiver.wait("tick-9", len(receiver.of("tick-9")) + 3)
    assert old.running and old.get("/readyz").status_code == 503
    release.set()
    assert old.child.wait(30) == 0
    space.status("slow", phase="Completed", runCount=1)
    assert sent_twice(receiver) == []


@pytest.mark.parametrize("spec", [{}, {"concurrencyPolicy": "Allow", "concurrencyKey": "k"}])
def test_guarantee_3_an_attempt_that_outlasts_the_drain_is_sent_again_after_its_timeout(own, receiver, spec):
    old = own.start(drain_timeout="1s")
    release = receiver.hold("/")
    own.space.create("job", runAt=soon(), http={"url": receiver.url, "timeout": "10s"}, **spec)
    receiver.wait("job")
    assert old.stop(signal.SIGTERM) == 0
    release.set()
    own.start()
    own.space.status("job", phase="Completed", runCount=1, scheduledRunCount=1, consecutiveFailures=0)
    assert own.space.records("job")[0]["reason"] == "DrainTimeout"
    first, again = receiver.arrivals
    assert again.run_id == first.run_id and again.at - first.at > 9.9


def test_guarantee_3_a_frozen_owner_is_taken_over_by_silence_but_overlaps_only_if_its_policy_allows(
    own, receiver
):
    space, frozen = own.space, own.start()
    eventually(frozen.leading)
    own.start()
    release = receiver.hold("/")
    allow, brief = {"runAt": soon(), "concurrencyPolicy": "Allow"}, {"url": receiver.url, "timeout": "10s"}
    space.create("plain", http={"url": receiver.url}, **allow)
    space.create("keyed", concurrencyKey="k", http=brief, **allow)
    space.create("forbid", runAt=soon(), http=brief)
    space.create("prompt", startingDeadlineSeconds=10, http={"url": receiver.url}, **allow)
    for name in ("plain", "keyed", "forbid", "prompt"):
        receiver.wait(name)
    frozen.send(signal.SIGSTOP)
    stopped = time.time()
    release.set()
    first, again = receiver.wait("plain", 2, timeout=60)
    assert again.run_id == first.run_id and again.at - stopped > 12  # 15 s from its last heartbeat
    for name in ("keyed", "forbid"):
        first, again = receiver.wait(name, 2, timeout=90)
        assert again.run_id == first.run_id and again.at - first.at > 25
    space.status("prompt", phase="Completed", lastResult="DeadlineExceeded")
    assert len(receiver.of("prompt")) == 1
    frozen.send(signal.SIGCONT)  # it now has results that are no longer its to record
    frozen.ready()
    for name in ("plain", "keyed", "forbid"):
        space.status(name, phase="Completed", runCount=1)
        eventually(
            lambda name=name: [r["outcome"] for r in space.records(name)] == ["Interrupted", "Succeeded"]
        )


def test_guarantee_5_two_leaders_at_once_still_send_each_attempt_once_and_keep_a_key(own, mongo, receiver):
    async def slow(request):
        await asyncio.sleep(float(request.query["seconds"]))
        return web.Response()

    def keyed(name, seconds, schedule):
        http = {"url": f"{receiver.url}/keyed?seconds={seconds}"}
        own.space.create(name, schedule=schedule, concurrencyKey="k", http=http)

    receiver.answers["/keyed"] = slow
    with Seat(own, mongo, ["lease"]) as one, Seat(own, mongo, ["lease"]) as two:
        keyed("long", 2, "@manual")
        for number in range(4):
            keyed(f"keyed-{number}", 0.2, EVERY_SECOND)
        for number in range(16):
            own.space.create(f"job-{number}", schedule=EVERY_SECOND, http={"url": receiver.url})
        receiver.wait("keyed-0")
        # Leaders with the same view pick the same job. One that misses a request picks another for the key.
        for count, behind in enumerate((one, two), 1):
            behind.to_api.cut()
            own.space.annotate("long", {RUN_REQUESTED_AT: soon(-10)})
            eventually(lambda count=count: sum(bool(a.ended) for a in receiver.of("long")) >= count)
            behind.to_api.heal()
            receiver.wait("keyed-0", len(receiver.of("keyed-0")) + 2)
        eventually(lambda: len(receiver.arrivals) > 100)
        assert one.replica.leading() and two.replica.leading()
    assert sent_twice(receiver) == []
    turns = [arrival for arrival in receiver.arrivals if arrival.path.startswith("/keyed")]
    assert [(a.job, b.job) for a, b in itertools.pairwise(turns) if not a.ended or b.at < a.ended] == []


def test_guarantee_5_a_leader_without_mongodb_steps_down_and_the_standby_goes_on(own, mongo, receiver):
    own.space.create("job", schedule=EVERY_SECOND, pauseAfterFailures=1, http={"url": receiver.url})
    with Seat(own, mongo) as cut:
        receiver.wait("job")
        other = own.start()
        cut.to_mongodb.cut()
        eventually(other.leading)
        assert not cut.replica.leading() and cut.replica.get("/readyz").status_code == 503
        cut.to_mongodb.heal()
        receiver.wait("job", len(receiver.arrivals) + 2)
        cut.replica.ready()
    own.space.status("job", phase="Active", consecutiveFailures=0)


def test_guarantee_5_no_job_is_blamed_for_a_request_that_fails_while_its_replica_is_cut_off(
    own, mongo, receiver
):
    space, broken = own.space, threading.Event()

    async def hang_up(request):
        while not broken.is_set():
            await asyncio.sleep(0.05)
        request.transport.abort()
        return web.Response()

    receiver.answers["/"] = hang_up
    touchy = {"pauseAfterFailures": 1, "retry": {"maxAttempts": 1}, "concurrencyPolicy": "Allow"}
    with Seat(own, mongo) as cut:
        space.create(
            "job", {RUN_REQUESTED_AT: soon()}, schedule="@manual", http={"url": receiver.url}, **touchy
        )
        receiver.wait("job")
        cut.to_mongodb.cut()
        cut.to_api.cut()
        eventually(lambda: cut.replica.metric("recur_mongodb_up") == 0 and not cut.replica.leading())
        time.sleep(1)  # it stops leading a moment before it gives up on the API server
        del receiver.answers["/"]
        broken.set()
        eventually(lambda: cut.replica.metric("recur_in_flight") == 0)
        cut.to_mongodb.heal()
        cut.to_api.heal()
        record = eventually(lambda: space.records("job"))[0]
        assert (record["outcome"], record["reason"]) == ("Interrupted", "NoNetwork")
        space.status("job", phase="Active", runCount=1, consecutiveFailures=0)
    first, again = receiver.arrivals
    assert again.run_id == first.run_id


def test_guarantee_6_changes_made_while_no_operator_ran_are_what_counts(own, receiver):
    space, first = own.space, own.start()
    names = ("deleted", "suspended", "edited", "remade")
    for name in names:
        space.create(name, schedule=EVERY_SECOND, http={"url": f"{receiver.url}/old"})
    for name in names:
        receiver.wait(name)
    first.stop(signal.SIGTERM)
    time.sleep(2.1)
    space.delete("deleted")
    space.delete("remade")
    space.create("remade", schedule="@manual", http={"url": receiver.url})
    space.edit("suspended", suspend=True)
    space.edit("edited", http={"url": f"{receiver.url}/new"})
    receiver.arrivals.clear()
    own.start()
    receiver.wait("edited", 2)
    assert {(arrival.job, arrival.path) for arrival in receiver.arrivals} == {("edited", "/new")}
    eventually(lambda: own.database.jobs.count_documents({}) == 3)
    assert space.records("suspended", reason="Suspended") and space.records("deleted", reason="Deleted")


def test_guarantee_8_nothing_waits_for_an_operator_that_is_gone(own, receiver):
    space, operator = own.space, own.start()
    for name in ("one", "two"):
        space.create(name, schedule=EVERY_SECOND, http={"url": receiver.url})
        space.status(name)
    operator.stop()
    space.kubectl("delete", "rj/one", "--timeout=20s")
    space.kubectl("delete", "namespace", space.name, "--timeout=120s")
    assert space.api.get(space.jobs).json()["items"] == []


def test_a_loop_that_dies_ends_the_process(own, mongo):
    with Seat(own, mongo) as seat:
        seat.order(fail="loop")
        assert seat.replica.child.wait(30) == 1
    assert "A service died" in own.replicas.pop().log.read_text()


def test_a_leader_whose_driver_swallows_the_end_of_its_term_can_lead_again(own, mongo, receiver):
    own.space.create("job", schedule=EVERY_SECOND, http={"url": receiver.url})
    with Seat(own, mongo) as seat:
        seat.order(deaf=True)
        eventually(lambda: "Deaf" in seat.replica.log.read_text())
        seat.order(clock=3600)
        eventually(lambda: not seat.replica.leading())
        seat.order(clock=0)
        eventually(lambda: seat.replica.log.read_text().count('"Firing"') == 2)
        receiver.wait("job", len(receiver.arrivals) + 2)


def test_a_service_that_stalls_fails_the_liveness_probe(own, mongo):
    with Seat(own, mongo, CHAOS_STALLED_AFTER=3) as seat:
        seat.order(hang="elector")
        eventually(lambda: "elector" in seat.replica.get("/healthz").text)
        assert seat.replica.get("/healthz").status_code == 503


def test_a_watch_that_dies_is_started_again_and_finds_what_was_deleted(own, mongo, receiver):
    space = own.space
    space.create("doomed", schedule=EVERY_SECOND, http={"url": receiver.url})
    with Seat(own, mongo) as seat:
        receiver.wait("doomed")
        seat.to_api.cut()
        space.delete("doomed")
        space.create("new", runAt=soon(), http={"url": receiver.url})
        seat.order(fail="watch")
        time.sleep(0.5)
        seat.to_api.heal(reset=True)
        receiver.wait("new")
        eventually(lambda: own.database.jobs.count_documents({}) == 1)
        assert "started again" in seat.replica.log.read_text()
        assert seat.replica.stop(signal.SIGTERM) == 0
