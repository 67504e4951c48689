"""An upgrade from the last release under load, and the rollback, with every kind of stored state."""

import signal
from collections import Counter

import pytest
from aiohttp import web

from e2e.harness import released
from e2e.harness.cluster import Cluster
from e2e.harness.process import eventually
from e2e.harness.released import Stage, apply_crds
from e2e.harness.space import condition, job_template, soon
from e2e.harness.tools import ROOT
from recur.api import RESUME_REQUESTED_AT, RUN_RANGE, RUN_REQUESTED_AT
from recur.api.values import instant

EVERY_SECOND = "* * * * * *"
TICKS = [f"tick-{number}" for number in range(30)]
CATCH_UP = {"missedRunPolicy": "RunAll", "concurrencyPolicy": "Queue", "catchUpInterval": "100ms"}
PERSIST = {"retry": {"initialDelay": "2s", "maxDelay": "2s", "maxAttempts": 999}, "pauseAfterFailures": 0}
OUTCOMES = {"Succeeded", "Failed", "Deferred", "Interrupted", "Replaced", "Cancelled", "Skipped"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Not the shared one, because its CRDs change."""
    with Cluster(tmp_path_factory.mktemp("cluster"), crds=False) as started:
        apply_crds(started, released.checkout())
        yield started


# Each case has the release store something, yields for the upgrade, and then follows it to its end.


def jobs_at_rest(stage):
    async def refuse(_):
        return web.Response(status=400, text="No such account")

    stage.create("done", runAt=soon())
    stage.create("failed", answer=refuse, runAt=soon())
    stage.create("later", answer=503, runAt=soon(), retry={"initialDelay": "1h", "maxDelay": "1h"})
    stage.create("refused", {RUN_REQUESTED_AT: "now"}, schedule="@manual")
    marks = {"done": "completed", "failed": "completed", "later": "waiting", "refused": "requests"}
    documents = {name: stage.stored(name, mark) for name, mark in marks.items()}
    statuses = {name: stage.status(name, lambda status: "recentRuns" in status) for name in marks}
    yield
    for name in marks:
        assert_kept(documents[name], stage.stored(name), but=("rev", "writes"))
        assert_kept(statuses[name], stage.status(name), but=("conditions",))
    assert [len(stage.sent(name)) for name in marks] == [1, 1, 1, 0]
    assert condition(stage.status("done"), "Completed") == ("True", "Succeeded")
    assert condition(stage.status("failed"), "Completed") == ("True", "Failed")


def halted_jobs(stage):
    touchy = {"schedule": EVERY_SECOND, "pauseAfterFailures": 1, "answer": 503}
    stage.create("paused", {RESUME_REQUESTED_AT: soon(-5)}, resumeAfter="0s", **touchy)
    stage.create("resting", **touchy)
    stage.create("invalid", schedule="0 0 30 2 *")
    stage.create("suspended", schedule=EVERY_SECOND)
    stage.receiver.wait("suspended")
    stage.space.edit("suspended", suspend=True)
    phases = {"paused": "Paused", "invalid": "Invalid", "suspended": "Suspended"}
    for name, phase in (phases | {"resting": "Paused"}).items():
        stage.status(name, lambda status: "active" not in status, phase=phase)
    sent = {name: stage.sent(name) for name in phases}
    yield
    for name, phase in phases.items():
        assert (stage.status(name)["phase"], stage.sent(name)) == (phase, sent[name])
    resumed = instant(soon())
    stage.space.annotate("paused", {RESUME_REQUESTED_AT: soon()})
    stage.space.edit("suspended", suspend=False)
    stage.space.edit("invalid", schedule=None, runAt=soon())
    for name in ("paused", "suspended"):
        assert instant(stage.receiver.wait(name, len(sent[name]) + 1)[len(sent[name])].scheduled) >= resumed
    stage.status("invalid", phase="Completed", runCount=1)
    stage.status("resting", lambda status: status["runCount"] > 0, phase="Active")


def calendars(stage):
    stage.calendar("bank", dates=["2055-05-31"])
    stage.calendar("freeze", windows=[{"from": soon(-60), "to": soon(3600)}])
    stage.create("moved", runAt="2055-05-31T09:00:00Z", calendars=[{"name": "bank", "action": "Previous"}])
    stage.create("frozen", schedule=EVERY_SECOND, calendars=[{"name": "freeze"}])
    stage.status("moved", nextRunTime="2055-05-28T09:00:00Z")
    (stretch,) = eventually(lambda: stage.space.records("frozen", reason="Calendar"))
    yield
    stage.status("moved", nextRunTime="2055-05-28T09:00:00Z")
    stage.calendar("bank", dates=["2055-12-25"])
    stage.status("moved", nextRunTime="2055-05-31T09:00:00Z")
    (longer,) = stage.space.records("frozen", reason="Calendar")
    assert len(occurrences(longer)) == longer["count"] > stretch["count"]
    assert stage.sent("moved") == stage.sent("frozen") == []


def runs_that_were_given_up(stage):
    stage.create("retimed", answer=503, runAt=soon(-1), retry={"initialDelay": "1h"})
    stage.stored("retimed", "waiting")
    stage.hold("retimed")
    stage.space.edit("retimed", runAt=soon())
    stage.hold("replaced")
    stage.create("replaced", schedule=EVERY_SECOND, concurrencyPolicy="Replace", maxRuns=2)
    for name in ("retimed", "replaced"):
        stage.receiver.wait(name, 2)
    yield
    stage.status("retimed", phase="Completed", runCount=1, scheduledRunCount=2, seriesRunCount=1)
    stage.status("replaced", phase="Completed", runCount=1, scheduledRunCount=2)
    assert stage.outcomes("retimed") == ["Failed", "Cancelled", "Succeeded"]
    assert [outcome for outcome in stage.outcomes("replaced") if outcome != "Skipped"] == [
        "Replaced",
        "Succeeded",
    ]


def series_part_way(stage):
    firsts = stage.hold("backlog"), stage.hold("capped")
    stage.create("backlog", schedule=EVERY_SECOND, maxRuns=8, **CATCH_UP, **PERSIST)
    stage.create("capped", schedule=EVERY_SECOND, maxRuns=3)
    stage.receiver.wait("capped")
    stage.receiver.wait("backlog")
    stage.stored("backlog", "behind")
    stage.receiver.answers["/backlog"] = 503
    stage.hold("capped")
    for first in firsts:
        first.set()
    stage.stored("backlog", "catchUpAt", "waiting")
    eventually(lambda: len(stage.sent("capped")) == 2 and stage.space.records("capped", reason="Overlapping"))
    yield
    stage.status("capped", phase="Completed", runCount=3, seriesRunCount=3)
    assert len(stage.sent("capped")) == 3
    assert_each_occurrence_ran_once_or_is_on_record(stage, "capped")
    stage.status("backlog", phase="Completed", runCount=8, seriesRunCount=8)
    sent = stage.sent("backlog")
    assert sent == sorted(sent) and set(sent) == set(range(sent[0], sent[0] + 8))


def a_held_key(stage):
    stage.hold("holder")
    stage.create("holder", runAt=soon(), concurrencyKey="k")
    stage.receiver.wait("holder")
    stage.create("waiter", runAt=soon(), concurrencyKey="k")
    stage.stored("waiter", "next")
    yield
    for name in ("holder", "waiter"):
        stage.status(name, phase="Completed", runCount=1)
    (holder,), (waiter,) = stage.receiver.of("holder"), stage.receiver.of("waiter")
    assert holder.ended <= waiter.at


def manual_runs(stage):
    stage.create("manual", {RUN_REQUESTED_AT: soon()}, answer=503, schedule="@manual", **PERSIST)
    stage.receiver.answers |= {"/2026-03-02": 400, "/2026-03-03": 503}
    asks = {RUN_REQUESTED_AT: soon(), RUN_RANGE: "2026-03-01T00:00:00Z/2026-03-04T00:00:00Z"}
    by_day = {"url": f"{stage.receiver.url}/$(RECUR_SCHEDULED_DATE)"}
    stage.create("backfill", asks, schedule="@daily", suspend=True, http=by_day, **PERSIST)
    for name in ("manual", "backfill"):
        stage.stored(name, "waiting")
    yield
    for name, counts in (("manual", (1, 1, 0)), ("backfill", (4, 3, 1))):
        (request,) = stage.status(name, lambda status: status["runRequests"][0]["finished"])["runRequests"]
        assert (request["total"], request["succeeded"], request["failed"]) == counts
    days = [arrival.path[-1] for arrival in stage.receiver.of("backfill")]
    assert days == ["1", "2", *["3"] * (len(days) - 3), "4"]


def running_objects(stage):
    space, maps = stage.space, "/api/v1/configmaps"
    space.grant(["create", "get"], "", "configmaps")
    template, until = (
        {"apiVersion": "v1", "kind": "ConfigMap"},
        {"path": ".data.phase", "succeeded": ["Done"]},
    )
    space.create("batch", runAt=soon(), jobTemplate=job_template())
    space.create("followed", runAt=soon(), resource={"template": template, "until": until})
    for name in ("batch", "followed"):
        stage.stored(name, "attempts.object")
    (job,), (made,) = space.objects(), space.objects(maps)
    space.create("plain", runAt=soon(), resource={"template": template})
    stage.stored("plain", "completed")
    uids = {found["metadata"]["uid"] for found in space.objects() + space.objects(maps)}
    yield
    space.finish(job)
    space.kubectl("patch", "configmap", made["metadata"]["name"], "-p", '{"data": {"phase": "Done"}}')
    for name in ("batch", "followed", "plain"):
        stage.status(name, phase="Completed", runCount=1, scheduledRunCount=1)
    assert {found["metadata"]["uid"] for found in space.objects() + space.objects(maps)} == uids


def a_repeated_request(stage):
    stage.hold("repeated")
    stage.create("repeated", runAt=soon())
    stage.receiver.wait("repeated")
    yield
    stage.status("repeated", phase="Completed", runCount=1, scheduledRunCount=1)
    assert stage.outcomes("repeated") == ["Interrupted", "Succeeded"]


def waiting_runs(stage):
    header = {"name": "Token", "valueFrom": {"secretKeyRef": {"name": "late", "key": "token"}}}
    stage.create("deferred", runAt=soon(), http={"headers": [header]})
    stage.create("retry", answer=503, runAt=soon(), **PERSIST)
    for name in ("deferred", "retry"):
        eventually(lambda name=name: stage.outcomes(name))
    yield
    for name in ("deferred", "retry"):
        stage.status(name, phase="Completed", runCount=1, scheduledRunCount=1, consecutiveFailures=0)
    assert stage.outcomes("deferred") == ["Deferred", "Succeeded"] and len(stage.sent("deferred")) == 1
    attempts = [int(arrival.headers["Recur-Attempt"]) for arrival in stage.receiver.of("retry")]
    assert attempts == list(range(1, len(attempts) + 1)) and len(set(stage.sent("retry"))) == 1
    assert stage.outcomes("retry") == ["Failed"] * (len(attempts) - 1) + ["Succeeded"]


def begin(stage, *cases):
    begun = [case(stage) for case in cases]
    for case in begun:
        next(case)
    return begun


def assert_kept(old, new, but=()):
    """`new` has all that `old` had, at any depth. It may have gained fields."""
    if isinstance(old, dict):
        for field in old.keys() - set(but):
            assert_kept(old[field], new[field])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_kept(*pair)
    else:
        assert new == old


def occurrences(stretch):
    return range(int(stretch["scheduledTime"].timestamp()), int(stretch["lastScheduledTime"].timestamp()) + 1)


def assert_each_occurrence_ran_once_or_is_on_record(stage, name):
    skipped = [at for record in stage.space.records(name, outcome="Skipped") for at in occurrences(record)]
    seen = sorted(stage.sent(name) + skipped)
    assert seen == list(range(seen[0], seen[-1] + 1)), name


def hand_over(stage, old, new):
    """Stops `old`, and waits until `new` has fired each of the ticking jobs."""
    old.send(signal.SIGTERM)
    eventually(new.leading)
    sent = len(stage.receiver.arrivals)
    twice = Counter(TICKS * 2)  # the first may still be a claim of `old`
    eventually(lambda: Counter(arrival.job for arrival in stage.receiver.arrivals[sent:]) >= twice)


def test_guarantee_2_an_upgrade_from_the_last_release_and_a_rollback_keep_every_job_whole(own, receiver):
    stage, database = Stage(own.space, receiver), own.database
    fields = released.stored_fields()
    first = released.start(own, drain_timeout="1s")
    cases = begin(stage, a_repeated_request, running_objects)
    assert first.stop(signal.SIGTERM) == 0  # so that the one is interrupted, and the others are adopted
    old = released.start(own)
    cases += begin(stage, jobs_at_rest, halted_jobs, calendars, runs_that_were_given_up, series_part_way)
    cases += begin(stage, a_held_key, manual_runs)
    for number, name in enumerate(TICKS):
        stage.create(name, schedule=EVERY_SECOND, **(CATCH_UP if number % 2 else {}))
    stage.stored(TICKS[-1], "runCount")

    apply_crds(own.cluster, ROOT)
    new = own.start(resume_after="1s")  # ends the pause of "resting", which sets no resumeAfter
    cases += begin(stage, waiting_runs)  # last, because a deferral's wait keeps doubling
    assert old.leading()
    documents, history = list(database.jobs.find()), list(database.runs.find())
    assert released.fields_in(documents) == fields
    assert {record["outcome"] for record in history} == OUTCOMES
    hand_over(stage, old, new)
    for before in documents:
        same = {
            field: before[field] for field in ("era", "generation", "timing", "series") if field in before
        }
        assert_kept(same, stage.stored(before["name"]))
    stage.unblock()
    assert old.child.wait(60) == 0
    for case in cases:
        next(case, None)

    apply_crds(own.cluster, released.checkout())
    back = released.start(own)
    hand_over(stage, new, back)
    assert new.child.wait(60) == 0
    own.space.annotate("done", {RUN_REQUESTED_AT: soon()})
    stage.status("done", phase="Completed", runCount=2, scheduledRunCount=1)
    assert back.stop(signal.SIGTERM) == 0

    attempts = Counter((a.job, a.run_id, a.headers["Recur-Attempt"]) for a in receiver.arrivals)
    assert [attempt for attempt, count in attempts.items() if count > 1] == []
    assert database.runs.distinct("name", {"outcome": "Interrupted"}) == ["repeated"]
    assert database.runs.distinct("name", {"outcome": "StateLost"}) == []
    for name in TICKS:
        assert_each_occurrence_ran_once_or_is_on_record(stage, name)
        assert stage.stored(name)["runCount"] == len(stage.sent(name))
    assert [name for name in TICKS[1::2] if "Skipped" in stage.outcomes(name)] == []
    for document in database.jobs.find():
        assert document.get("runCount", 0) == stage.outcomes(document["name"]).count("Succeeded")
    for record in history:
        grows = ("count", "lastScheduledTime", "completionTime", "expiresAt") if "count" in record else ()
        kept = database.runs.find_one({"_id": record["_id"]})
        assert_kept(record, kept, but=grows)
        assert all(kept[field] >= record[field] for field in grows)
