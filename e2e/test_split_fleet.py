"""Installs that divide a fleet by label, select the same job, or pass one to each other."""

import signal

from e2e.chaos.seat import Seat
from e2e.harness.install import Install
from e2e.harness.process import eventually
from e2e.harness.space import Space, job_template, soon
from recur.api.values import instant, stamp

RUNS = 3


def test_two_releases_split_a_fleet_and_no_run_is_doubled_or_missed(cluster, mongo, receiver):
    with (
        Install(cluster, mongo, "split-a", ["split"], "shard!=b") as first,
        Install(cluster, mongo, "split-b", ["split"], "shard=b", instance="b") as second,
    ):
        for replica in [first.replica(), second.replica()]:
            replica.ready()
        spaces = {
            "plain": Space(cluster, "split", first.database, {"install": "split"}),
            "a": Space(cluster, "split", first.database, {"install": "split", "shard": "a"}),
            "b": Space(cluster, "split", second.database, {"install": "split", "shard": "b"}),
        }
        jobs = {f"{shard}-{number}": space for shard, space in spaces.items() for number in range(10)}
        # RunAll and Queue, so that a slow machine delays an occurrence instead of skipping it.
        spec = {"schedule": "@every 1s", "missedRunPolicy": "RunAll", "concurrencyPolicy": "Queue"}
        for name, space in jobs.items():
            space.create(name, maxRuns=RUNS, http={"url": receiver.url}, **spec)

        for name, space in jobs.items():
            space.status(name, phase="Completed", runCount=RUNS)
            start = instant(receiver.of(name)[0].scheduled)
            assert [arrival.scheduled for arrival in receiver.of(name)] == [
                stamp(start + n) for n in range(RUNS)
            ]
        of_b = {name for name in jobs if name.startswith("b-")}
        eventually(lambda: set(second.database.runs.distinct("name")) == of_b)
        eventually(lambda: set(first.database.runs.distinct("name")) == jobs.keys() - of_b)
        cluster.kubectl("get", "lease", "recur-b", "-n", second.namespace)

        # A job that moves carries its count along.
        spaces["a"].kubectl("label", "rj", "a-0", "shard=b", "--overwrite")
        spaces["b"].edit("a-0", maxRuns=RUNS + 1)
        spaces["b"].status("a-0", phase="Completed", runCount=RUNS + 1)
        run_ids = [arrival.run_id for arrival in receiver.of("a-0")]
        assert len(run_ids) == len(set(run_ids)) == RUNS + 1
        assert len(eventually(lambda: spaces["b"].records("a-0", outcome="Succeeded"))) == 1
        cluster.api.delete(spaces["a"].jobs)


def test_a_job_that_moves_neither_loses_nor_repeats_an_occurrence_a_retry_or_a_job(
    space, cluster, mongo, receiver
):
    receiver.answers["/failing"] = 500
    release = receiver.hold("/held")
    retry = {"initialDelay": "4s", "maxAttempts": 2}
    with Install(cluster, mongo, "mover", [space.name], selector="install=mover") as other:
        other.start()
        every = {"schedule": "@every 1s", "missedRunPolicy": "RunAll", "concurrencyPolicy": "Queue"}
        space.create("ticking", http={"url": receiver.url}, **every)
        space.create("retrying", runAt=soon(), retry=retry, http={"url": f"{receiver.url}/failing"})
        space.create("sending", runAt=soon(), http={"url": f"{receiver.url}/held"})
        space.create("running", runAt=soon(), jobTemplate=job_template())
        for name in ("ticking", "retrying", "sending"):
            receiver.wait(name)
        (job,) = eventually(space.objects)
        space.kubectl("label", "rj", "--all", "install=mover")

        space.status("running", servedBy="recur-mover/recur")
        assert space.get("sending")["status"]["servedBy"] == "recur-shared/recur"  # until its request ends
        release.set()
        space.finish(job)
        for name in ("sending", "running"):
            space.status(name, phase="Completed", runCount=1, servedBy="recur-mover/recur")
        space.status("retrying", phase="Completed", servedBy="recur-mover/recur")
        space.kubectl("label", "rj/ticking", "install-")
        space.status("ticking", servedBy="recur-shared/recur")
        receiver.wait("ticking", len(receiver.of("ticking")) + 2)
        for database in (space.database, other.database):
            assert not database.runs.find_one(
                {"namespace": space.name, "outcome": {"$nin": ["Succeeded", "Failed"]}}
            )
        eventually(lambda: space.database.jobs.distinct("name", {"namespace": space.name}) == ["ticking"])
    ticks = [instant(arrival.scheduled) for arrival in receiver.of("ticking")]
    assert ticks == [ticks[0] + number for number in range(len(ticks))]
    assert [arrival.headers["Recur-Attempt"] for arrival in receiver.of("retrying")] == ["1", "2"]
    assert len(receiver.of("sending")) == len(space.objects()) == 1


def test_a_second_install_leaves_a_job_alone_says_so_and_takes_it_once_the_first_is_gone(
    own, mongo, receiver
):
    space, first = own.space, own.start()
    space.create("job", schedule="@every 1s", http={"url": receiver.url, "timeout": "2s"})
    space.status("job", servedBy=f"{own.namespace}/recur")
    with Install(own.cluster, mongo, f"{own.name}-second", [space.name]) as second:
        with Seat(second, mongo) as seat:
            eventually(lambda: ("Warning", "ServedElsewhere") in space.events("job"))
            assert seat.replica.metric("recur_jobs_served_elsewhere") == 1
            assert (
                seat.replica.metric("recur_attempts_total") == second.database.jobs.count_documents({}) == 0
            )
            assert first.stop(signal.SIGTERM) == 0
        with Seat(second, mongo, CHAOS_TAKE_OVER_AFTER=2):
            count = space.status("job", servedBy=f"{second.namespace}/recur")["runCount"]
            space.status("job", lambda status: status["runCount"] > count)
            own.start()
            eventually(lambda: own.database.jobs.count_documents({}) == 0)
        assert second.database.runs.count_documents({"outcome": "StateLost"}) == 1
    assert len({arrival.run_id for arrival in receiver.arrivals}) == len(receiver.arrivals)


def test_of_two_installs_that_select_a_new_job_one_runs_it(own, mongo, receiver):
    with Install(own.cluster, mongo, f"{own.name}-second", [own.space.name]) as second:
        for replica in (own.start(), second.start()):
            eventually(replica.leading)
        names = [f"job-{number}" for number in range(30)]
        for name in names:
            own.space.create(name, runAt=soon(), http={"url": receiver.url})
        for name in names:
            own.space.status(name, phase="Completed", runCount=1)
        eventually(
            lambda: own.database.jobs.count_documents({}) + second.database.jobs.count_documents({}) == 30
        )
    assert sorted(arrival.job for arrival in receiver.arrivals) == sorted(names)


def test_an_install_with_a_new_name_and_the_same_database_goes_on_at_once(own, mongo, receiver):
    space, first = own.space, own.start()
    space.create("job", schedule="@every 1s", http={"url": receiver.url})
    receiver.wait("job")
    first.stop(signal.SIGTERM)
    uri = own.env["RECUR_MONGODB_URI"]
    with Install(own.cluster, mongo, f"{own.name}-renamed", [space.name], mongodb_uri=uri) as renamed:
        renamed.start()
        space.status("job", servedBy=f"{renamed.namespace}/recur")
        receiver.wait("job", len(receiver.arrivals) + 2)
        assert space.records("job", outcome="StateLost") == []
