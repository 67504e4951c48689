"""RunRequests in virtual time: their limits, and what is hard to bring about on real servers."""

import asyncio
from collections import Counter

import pytest

from e2e.harness.space import job_template
from e2e.simulation.actions import Create, Request
from e2e.simulation.nemesis import until
from e2e.simulation.watch import Watch
from recur.api.status import ObjectRef
from recur.api.values import stamp
from recur.controller import requests as view
from recur.model import Result, run_id
from recur.status.request_writer import RequestWriter
from tests.scene import Scene

DONE = "Succeeded", "Succeeded"


def test_past_the_limit_more_are_refused_and_cancel_still_reaches_them_all():
    scene = Scene()

    async def scenario():
        scene.queue("q", rate={"runs": 1, "per": "1h"})
        scene.create("job", schedule="@manual", queue="q")
        await asyncio.sleep(5)
        assert await scene.result(scene.request("job")) == DONE
        names = [scene.request("job") for _ in range(view.MOST_OPEN + 2)]
        await asyncio.sleep(5)
        assert scene.status("runqueues", "q")["waiting"] == view.MOST_OPEN
        (state,) = scene.stored.jobs.values()
        assert len(state.requests) == 10  # the others wait in the cluster alone
        assert await scene.result(cancel := scene.request("job", cancel="all")) == DONE
        assert scene.status("runrequests", cancel)["total"] == view.MOST_OPEN
        results = Counter([await scene.result(name) for name in names])
        assert results == {("Cancelled", "Cancelled"): view.MOST_OPEN, ("Refused", "TooManyRequests"): 2}
        await asyncio.sleep(4000)
        assert [state.requests for state in scene.stored.jobs.values()] == [()]

    scene.play(scenario())
    assert len(scene.receivers.arrivals) == 1


def test_a_namespace_has_a_limit_in_bytes(monkeypatch):
    monkeypatch.setattr(view, "MOST_BYTES", 2000)
    scene = Scene()

    async def scenario():
        scene.create("job", schedule="@manual")
        await asyncio.sleep(5)
        names = [scene.request("job") for _ in range(4)]
        assert [await scene.result(name) for name in names] == [DONE] * 3 + [("Refused", "TooManyRequests")]
        assert await scene.result(scene.request("job")) == DONE

    scene.play(scenario())


def test_a_new_leader_whose_view_is_behind_does_not_run_a_finished_request_again(monkeypatch):
    scene, deliver, held = Scene(replicas=2), Watch._deliver, []

    async def scenario():
        scene.create("job", schedule="@manual")
        await asyncio.sleep(5)
        leader = await scene.leader()
        (standby,) = [seat for seat in scene.seats if seat is not leader]

        def lagging(watch, plural, old, new):
            if plural == "runrequests" and old and watch._link is standby.to_api:
                held.append((watch, plural, old, new))
            else:
                deliver(watch, plural, old, new)

        monkeypatch.setattr(Watch, "_deliver", lagging)
        assert await scene.result(scene.request("job")) == DONE
        await asyncio.sleep(1)
        await leader.terminate()
        await asyncio.sleep(20)
        assert standby.leading and held and len(scene.receivers.arrivals) == 1
        monkeypatch.undo()
        for event in held:
            deliver(*event)
        assert await scene.result(scene.request("job")) == DONE

    scene.play(scenario())
    assert len(scene.receivers.arrivals) == 2


def test_after_a_loss_of_state_a_request_that_had_begun_says_so_and_one_that_had_not_runs():
    scene = Scene()

    async def scenario():
        scene.create("job", schedule="@manual", failure_rate=1, retry={"initialDelay": "10m"})
        await asyncio.sleep(5)
        begun = scene.request("job")
        await asyncio.sleep(5)
        await scene.seat.terminate()
        scene.stored.wipe()
        scene.receivers.lives["/job"].failure_rate = 0
        new = scene.request("job")
        scene.seat.start()
        assert [await scene.result(begun), await scene.result(new)] == [("Failed", "StateLost"), DONE]

    scene.play(scenario())
    assert len(scene.receivers.arrivals) == 2


def test_two_retries_of_one_run_send_it_once():
    scene = Scene()

    async def scenario():
        scene.create("job", runAt=stamp(int(scene.now()) + 3), failure_rate=1, retry={"maxAttempts": 1})
        await asyncio.sleep(5)
        scene.receivers.lives["/job"].failure_rate = 0
        wanted = scene.receivers.arrivals[0].run_id
        names = [scene.request("job", retry=wanted) for _ in range(2)]
        assert [await scene.result(name) for name in names] == [DONE, ("Refused", "RunOpen")]
        assert await scene.result(scene.request("job", retry=wanted)) == ("Refused", "AlreadySucceeded")

    scene.play(scenario())
    assert [arrival.headers["Recur-Attempt"] for arrival in scene.receivers.arrivals] == [1, 2]


def test_an_occurrence_inside_a_stretch_of_missed_ones_can_be_tried():
    scene = Scene()

    async def scenario():
        scene.create("job", schedule="0 * * * * *")
        await asyncio.sleep(5)
        await scene.seat.terminate()
        missed = int(scene.now()) // 60 * 60 + 300
        await asyncio.sleep(600)
        scene.seat.start()
        await asyncio.sleep(10)
        uid = scene.call("GET", "/job")["metadata"]["uid"]
        assert await scene.result(scene.request("job", retry=run_id(uid, missed, None))) == DONE
        assert scene.receivers.arrivals[-1].scheduled == stamp(missed)
        assert scene.receivers.arrivals[-1].run_id == run_id(uid, missed, None)
        other = run_id(uid, missed + 1, None)
        assert await scene.result(scene.request("job", retry=other)) == ("Refused", "UnknownRun")

    scene.play(scenario())


@pytest.mark.parametrize(
    ("change", "result"),
    [
        (("PATCH", "/job", {"spec": {"parameters": None}}), ("Refused", "InvalidParameters")),
        (("DELETE", "/job"), ("Cancelled", "Deleted")),
    ],
)
def test_a_request_that_waits_ends_if_its_job_can_no_longer_take_it(change, result):
    scene = Scene()

    async def scenario():
        scene.create("job", schedule="@manual", queue="q", parameters=[{"name": "tag"}])
        name = scene.request("job", parameters={"tag": "x"})
        await until(lambda: scene.status("runrequests", name).get("reason") == "JobNotReady", 10)
        scene.call(*change)
        await asyncio.sleep(1)
        scene.queue("q", concurrency=1)
        assert await scene.result(name) == result

    scene.play(scenario())
    assert scene.receivers.arrivals == []


def test_deleting_a_request_ends_its_backfill():
    scene = Scene()

    async def scenario():
        scene.create("job", slowest=1, schedule="@every 1s", suspend=True)
        name = scene.request("job", range={"from": stamp(scene.now() - 1000), "to": stamp(scene.now())})
        await until(lambda: len(scene.receivers.arrivals) == 5, 20)
        scene.api_server.request("DELETE", f"/namespaces/shop/runrequests/{name}")
        await asyncio.sleep(100)
        assert [state.requests for state in scene.stored.jobs.values()] == [()]

    scene.play(scenario())
    assert len(scene.receivers.arrivals) in (5, 6)


def test_a_request_may_come_just_before_its_job_and_is_left_alone_if_another_install_has_that():
    scene = Scene(label_selector="shard!=b")

    async def scenario():
        await scene.leader()
        early = scene.request("job")
        await asyncio.sleep(3)
        scene.create("job", schedule="@manual")
        assert await scene.result(early) == DONE
        scene.call("PATCH", "/job", {"metadata": {"labels": {"shard": "b"}}})
        await asyncio.sleep(3)
        assert await scene.result(name := scene.request("job"), at_most=200) == (None, None)
        scene.install(1, label_selector="shard=b", instance="b")
        assert await scene.result(name) == DONE

    scene.play(scenario())
    assert len(scene.receivers.arrivals) == 2


def test_cancel_reaches_a_request_that_a_stopping_replica_holds():
    scene = Scene(replicas=2)

    async def scenario():
        scene.create("job", slowest=1e5, schedule="@manual")
        name = scene.request("job")
        await until(lambda: scene.receivers.arrivals, 10)
        draining = asyncio.create_task((await scene.leader()).terminate())
        await asyncio.sleep(3)
        assert await scene.result(scene.request("job", cancel="all"), at_most=5) == DONE
        assert await scene.result(name) == ("Cancelled", "Cancelled")
        await draining

    scene.play(scenario())


def test_a_cancel_that_is_taken_up_late_leaves_what_fell_due_after_it():
    scene = Scene()

    async def scenario():
        scene.create("job", runAt=stamp(int(scene.now()) + 100))
        await asyncio.sleep(5)
        await scene.seat.terminate()
        name = scene.request("job", cancel="all")
        await asyncio.sleep(200)
        scene.seat.start()
        assert await scene.result(name) == DONE
        await asyncio.sleep(1)

    scene.play(scenario())
    assert len(scene.receivers.arrivals) == 1


def test_a_retry_that_a_new_leader_adopts_keeps_its_values(monkeypatch):
    scene, resumed = Scene(replicas=2), []

    async def start(_, work):
        if not work.may_send() or work.attempt.run.attempt == 1:
            return Result("Failed", "JobFailed")
        work.follow(ObjectRef("batch/v1", "Job", "made"))
        return await asyncio.Future()

    async def resume(_, work):
        resumed.append(work.attempt.run.parameters)
        return Result("Succeeded", "Succeeded")

    monkeypatch.setattr(Create, "start", start)
    monkeypatch.setattr(Create, "resume", resume)

    async def scenario():
        declared = [{"name": "tag", "default": "all"}]
        scene.create("job", schedule="@manual", parameters=declared, jobTemplate=job_template())
        await scene.result(first := scene.request("job", parameters={"tag": "x"}))
        name = scene.request("job", retry=scene.status("runrequests", first)["runId"])
        await asyncio.sleep(3)
        await (await scene.leader()).terminate()
        assert await scene.result(name) == DONE

    scene.play(scenario())
    assert resumed == [{"tag": "x"}]


def test_a_range_that_an_edit_cuts_short_has_not_succeeded():
    scene = Scene()

    async def scenario():
        scene.create("job", slowest=1, schedule="@every 1s", suspend=True)
        name = scene.request("job", range={"from": stamp(scene.now() - 100), "to": stamp(scene.now())})
        await until(lambda: len(scene.receivers.arrivals) == 5, 20)
        scene.call("PATCH", "/job", {"spec": {"skipUntil": stamp(scene.now() + 1000)}})
        assert await scene.result(name) == ("Cancelled", "TimingChanged")

    scene.play(scenario())


@pytest.mark.parametrize("policy", ["Forbid", "Replace"])
def test_a_retry_keeps_its_last_success_and_a_live_occurrence_waits_for_it(monkeypatch, policy):
    scene, sent = Scene(), []

    async def start(_, work):
        assert work.may_send()
        sent.append(run := work.attempt.run)
        await asyncio.sleep(15 if run.retried_by else 0.1)
        return Result("Failed", "HTTPStatus") if len(sent) == 2 else Result("Succeeded", "Succeeded")

    monkeypatch.setattr(Request, "start", start)

    async def scenario():
        scene.create("job", schedule="@every 20s", concurrencyPolicy=policy)
        await until(lambda: len(sent) == 4, 100)
        await asyncio.sleep(10)
        wanted = run_id(scene.call("GET", "/job")["metadata"]["uid"], sent[1].scheduled, None)
        assert await scene.result(scene.request("job", retry=wanted)) == DONE
        await asyncio.sleep(1)

    scene.play(scenario())
    assert sent[4].last_success == sent[0].scheduled and sent[5].scheduled == sent[3].scheduled + 20


def test_cancel_reaches_what_is_due_while_the_queue_is_missing():
    scene = Scene()

    async def scenario():
        scene.create("job", runAt=stamp(int(scene.now())), queue="q")
        await asyncio.sleep(5)
        assert await scene.result(scene.request("job", cancel="all")) == DONE
        scene.queue("q", concurrency=1)
        await asyncio.sleep(5)
        assert scene.status("recurringjobs", "job")["message"] == "Its one run was cancelled"

    scene.play(scenario())
    assert scene.receivers.arrivals == []


def test_a_new_leader_that_sees_a_request_late_still_writes_its_result(monkeypatch):
    scene, deliver, held = Scene(replicas=2), Watch._deliver, []

    async def scenario():
        scene.create("job", schedule="@manual")
        await asyncio.sleep(5)
        leader = await scene.leader()

        def lagging(watch, *event):
            is_held = event[0] == "runrequests" and watch._link is not leader.to_api
            held.append((watch, *event)) if is_held else deliver(watch, *event)

        monkeypatch.setattr(Watch, "_deliver", lagging)
        monkeypatch.setattr(RequestWriter, "_add", lambda *_: None)
        name = scene.request("job")
        await asyncio.sleep(1)
        await leader.terminate()
        await asyncio.sleep(5)
        monkeypatch.undo()
        deliver(*held[0])
        assert await scene.result(name) == DONE

    scene.play(scenario())
    assert len(scene.receivers.arrivals) == 1
