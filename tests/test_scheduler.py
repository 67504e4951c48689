"""The reconciler and the executor together, in virtual time."""

import asyncio

import pytest

from e2e.harness.space import job_template
from e2e.simulation import actions, store
from e2e.simulation.nemesis import until
from recur.api.values import instant, stamp
from recur.scheduler import handover, reconciler
from tests.scene import Scene


def test_a_first_run_is_claimed_before_its_instant_and_a_retry_only_once_it_has_room():
    scene = Scene()

    async def scenario():
        due = int(scene.now()) + 10
        scene.create("job", runAt=stamp(due), failure_rate=1, retry={"maxAttempts": 2})
        claimed = []
        while len(scene.arrivals("job")) < 2:
            attempts = [attempt for state in scene.stored.jobs.values() for attempt in state.attempts]
            claimed += [scene.now() - a.run.due for a in attempts if a.run.attempt > len(claimed)]
            await asyncio.sleep(0.0005)
        await asyncio.sleep(1)
        assert -0.3 < claimed[0] < -0.1 and all(ahead >= 0 for ahead in claimed[1:])

    scene.play(scenario())
    assert scene.records() == [("Failed", "HTTPStatus", False), ("Failed", "HTTPStatus", True)]


def test_nothing_is_sent_and_no_job_is_deleted_until_the_write_has_landed(monkeypatch):
    scene, cancelled = Scene(), []

    async def cancel(_, job, created):
        cancelled.append(scene.now())

    async def follow_for_ever(_, work):
        work.follow(actions.ObjectRef("batch/v1", "Job", "made"))
        await asyncio.sleep(1000)

    monkeypatch.setattr(actions.Create, "cancel", cancel, raising=False)
    monkeypatch.setattr(actions.Create, "resume", follow_for_ever)

    async def scenario():
        scene.create("made", schedule="@every 20s", concurrencyPolicy="Replace", jobTemplate=job_template())
        scene.create("sent", schedule="@every 20s")
        await asyncio.sleep(37)
        assert len(scene.arrivals("sent")) == len(scene.receivers.objects) == 1
        scene.mongodb.down = True
        scene.call("PATCH", "/made", {"spec": {"schedule": "@every 1s"}})
        await asyncio.sleep(4)
        assert len(scene.arrivals("sent")) == 1 and not cancelled
        scene.mongodb.down = False
        assert await until(lambda: len(scene.arrivals("sent")) == 2 and cancelled, 3)

    scene.play(scenario())


def test_an_action_that_never_returns_is_given_up_and_frees_its_key(monkeypatch):
    scene, start = Scene(), actions.Request.start

    async def hang_once(self, work):
        return await (asyncio.Event().wait() if work.job.name == "first" else start(self, work))

    monkeypatch.setattr(actions.Request, "start", hang_once)

    async def scenario():
        for name in ("first", "second"):
            scene.create(
                name, runAt=stamp(int(scene.now()) + 5), concurrencyKey="k", retry={"maxAttempts": 1}
            )
        assert await until(lambda: scene.arrivals("second"), 400)
        await asyncio.sleep(1)

    scene.play(scenario())
    assert ("Failed", "Timeout", True) in scene.records()


@pytest.mark.parametrize(
    "load", [{}, {"concurrencyKey": "k"}, {"failure_rate": 1, "retry": {"initialDelay": "1s"}}]
)
def test_a_canary_waits_behind_no_queue_of_another_namespace(load):
    """Each callback and each call takes virtual time, so waiting in any queue would show."""
    scene = Scene()

    async def scenario():
        scene.create("canary", "quiet", schedule="@every 1s")
        await until(lambda: scene.arrivals("canary"), 10)
        for number in range(3000):
            scene.create(f"job-{number}", runAt=stamp(int(scene.now()) + 3), **load)
        await asyncio.sleep(12)

    scene.play(scenario())
    assert len(scene.receivers.arrivals) > 500
    lateness = [arrival.at - instant(arrival.scheduled) for arrival in scene.arrivals("canary")[1:]]
    assert len(lateness) >= 11 and max(lateness) < 0.05


def test_overdue_runs_start_by_priority_after_a_restart():
    scene = Scene(max_in_flight_per_destination=1)

    async def scenario():
        for number in range(20):
            scene.create(str(number), runAt=stamp(int(scene.now()) + 30 + number % 3), priority=number)
        await asyncio.sleep(10)
        await scene.seat.terminate()
        await asyncio.sleep(60)
        scene.seat.start()
        await asyncio.sleep(10)

    scene.play(scenario())
    assert [arrival.path for arrival in scene.receivers.arrivals] == [f"/{n}" for n in reversed(range(20))]


def test_a_job_that_the_view_has_yet_to_show_is_not_taken_for_deleted():
    scene = Scene()

    async def scenario():
        scene.create("job", schedule="@every 1s", missedRunPolicy="RunAll")
        await asyncio.sleep(5)
        view = scene.seat.replica._parts.view
        view.remove_job(next(iter(view.jobs)))
        await asyncio.sleep(5)
        scene.call("PATCH", "/job", {"metadata": {"annotations": {"a": "b"}}})
        await asyncio.sleep(10)

    scene.play(scenario())
    assert set(scene.records()) == {("Succeeded", "Succeeded", True)} and len(scene.records()) >= 17


def test_the_result_of_a_job_that_ends_while_mongodb_is_down_is_not_left_to_the_next_leader():
    scene = Scene()

    async def scenario():
        scene.create("job", runAt=stamp(int(scene.now()) + 3), jobTemplate=job_template())
        await until(lambda: any(a.object for s in scene.stored.jobs.values() for a in s.attempts), 10)
        scene.mongodb.down = True
        await asyncio.sleep(12)
        scene.receivers.objects.clear()  # as ttlSecondsAfterFinished would
        scene.seat.to_api.cut, scene.mongodb.down = True, False
        await asyncio.sleep(5)

    scene.play(scenario())
    assert scene.records() == [("Succeeded", "Succeeded", True)]


def test_a_second_install_asks_for_as_long_as_the_first_answers_although_that_writes_no_status(monkeypatch):
    scene = Scene()

    async def hang(*_):
        await asyncio.Event().wait()

    async def scenario():
        scene.create("job", schedule="@hourly", jobTemplate=job_template())
        await asyncio.sleep(5)
        monkeypatch.setattr(actions.Create, "dry_run", hang)
        scene.call("PATCH", "/job", {"spec": {"priority": 1}})
        scene.install(1, instance="b")
        for _ in range(800):
            await asyncio.sleep(1)
            assert scene.call("GET", "/job")["status"]["servedBy"] == "recur/recur"
        await scene.seat.terminate()
        assert await until(lambda: scene.call("GET", "/job")["status"]["servedBy"] == "recur/recur-b", 370)

    scene.play(scenario())
    assert [event["reason"] for event in scene.api_server.objects["events"].values()] == ["ServedElsewhere"]


def test_a_move_of_many_jobs_that_takes_minutes_loses_no_state(monkeypatch):
    scene, locate = Scene(label_selector="shard!=b"), handover.locate
    scene.install(1, instance="b", label_selector="shard=b")

    async def slowly(*arguments):
        await asyncio.sleep(2)
        return await locate(*arguments)

    monkeypatch.setattr(handover, "locate", slowly)

    async def scenario():
        for number in range(300):
            scene.create(str(number), schedule="@yearly")
        await asyncio.sleep(10)
        for number in range(300):
            scene.call("PATCH", f"/{number}", {"metadata": {"labels": {"shard": "b"}}})
        await asyncio.sleep(300)

    scene.play(scenario())
    assert [len(database.jobs) for database in scene.databases] == [0, 300]
    assert all(state.handover_rev and not state.records for state in scene.databases[1].jobs.values())


@pytest.mark.parametrize("more", [{}, {"concurrencyKey": "k"}, {"jitter": "10m"}])
def test_a_run_that_is_far_off_holds_no_permit_and_is_still_on_time(more):
    scene = Scene()

    async def scenario():
        scene.create("job", runAt=stamp(int(scene.now()) + 3700), **more)
        await asyncio.sleep(5)
        assert not scene.seat.replica.executor.permits._unused
        due = instant(scene.call("GET", "/job")["status"]["nextRunTime"])
        await asyncio.sleep(due + 2 - scene.now())
        (arrival,) = scene.arrivals("job")
        assert 0 <= arrival.at - due < (1.05 if "jitter" in more else 0.05)

    scene.play(scenario())


def test_large_attempts_begin_one_at_a_time_and_a_small_one_does_not_wait_for_them():
    scene = Scene()

    async def scenario():
        due, large = stamp(int(scene.now()) + 10), {"json": [{"n": n} for n in range(4000)]}
        for number in range(40):
            scene.create(f"large-{number}", runAt=due)
            scene.call("PATCH", f"/large-{number}", {"spec": {"http": large}})
        scene.create("small", runAt=due)
        await asyncio.sleep(12)
        assert scene.arrivals("small")[0].at - instant(due) < 0.02

    scene.play(scenario())
    times = sorted(arrival.at for arrival in scene.receivers.arrivals if arrival.path != "/small")
    assert len(times) == 40 and times[-1] - times[0] > 40 * 0.01


def test_a_canarys_claim_is_not_written_with_a_crowd_that_comes_out_of_nowhere(monkeypatch):
    scene, swap, beside_canary = Scene(), store.Jobs.swap, []

    def noting(self, changes):
        if any(change.state.name == "canary" and change.state.attempts for change in changes):
            beside_canary.append(len(changes) - 1)
        return swap(self, changes)

    monkeypatch.setattr(store.Jobs, "swap", noting)

    async def scenario():
        for number in range(150):
            scene.create(f"job-{number}", schedule="*/10 * * * * *")
        scene.create("canary", "quiet", schedule="*/10 * * * * *")
        await asyncio.sleep(35)

    scene.play(scenario())
    assert beside_canary == [0, 0, 0]


def test_a_clock_that_jumps_a_day_ahead_does_not_time_out_polled_work(monkeypatch):
    monkeypatch.setattr(actions, "POLLED_FOR", 10**6)
    scene = Scene()

    async def scenario():
        scene.create("job", runAt=stamp(int(scene.now()) + 5))
        scene.call("PATCH", "/job", {"spec": {"http": {"poll": {"interval": "300ms"}}}})
        await asyncio.sleep(8)
        scene.seat.clock_offset = 86400
        await asyncio.sleep(2.5)
        scene.seat.clock_offset = 0
        await asyncio.sleep(10)

    scene.play(scenario())
    assert len(scene.arrivals("job")) == 1 and scene.records() == []


def test_guarantee_7_a_restore_from_a_jobs_earlier_stay_in_the_install_repeats_nothing():
    scene = Scene(label_selector="shard!=b")
    scene.install(1, label_selector="shard=b", instance="b")

    async def scenario():
        scene.create("job", schedule="@every 1s", missedRunPolicy="RunAll")
        await asyncio.sleep(100)
        backup = scene.stored.dump()
        for shard in "ba":
            scene.call("PATCH", "/job", {"metadata": {"labels": {"shard": shard}}})
            await asyncio.sleep(10.5)
        scene.stored.restore(backup)
        await asyncio.sleep(30)

    scene.play(scenario())
    sent = [arrival.scheduled for arrival in scene.arrivals("job")]
    assert len(set(sent)) == len(sent) > 140


def test_results_are_written_soon_although_every_job_is_behind_and_writes_are_slow(monkeypatch):
    scene, swap = Scene(), store.Jobs.swap

    async def slow_swap(jobs, changes):
        await asyncio.sleep(0.2)
        return await swap(jobs, changes)

    async def scenario():
        for number in range(150):
            scene.create(f"job-{number}", schedule="@every 1s")
        await asyncio.sleep(3)
        monkeypatch.setattr(store.Jobs, "swap", slow_swap)
        monkeypatch.setattr(reconciler, "_BATCH", 2)
        await asyncio.sleep(100)

    scene.play(scenario())
    settled = scene.now() - 60
    records = [r for of_job in scene.stored.runs.values() for r in of_job.values() if r.attempt]
    waits = [record.sequence / 1e6 - record.completed for record in records if record.completed > settled]
    assert len(waits) > 100 and max(waits) < 7
