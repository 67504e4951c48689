"""Pauses, in virtual time."""

import pytest

from recur import api
from recur.api.values import stamp
from recur.policy.outcome import backoff
from tests.world import DAY, OK, T0, TRANSIENT, World

NO_RETRY = {"maxAttempts": 1}


def outage(world, until, end, step=1):
    """Every attempt before `until` fails. Returns each attempt as (when, its occurrence)."""
    runs = ((at, world.run(at, TRANSIENT if at < until else OK)) for at in range(step, end, step))
    return [(at, scheduled) for at, scheduled in runs if scheduled is not None]


def pauses(world):
    return [r.message.rpartition("paused ")[2] for r in world.history.values() if r.outcome == "Deferred"]


def test_a_pause_doubles_from_one_minute_to_fifteen_until_a_run_succeeds():
    world = World(retry=NO_RETRY, pauseAfterFailures=1)
    outage(world, 3000, 4000, step=20)
    assert pauses(world) == [f"for {minutes}m" for minutes in (1, 2, 4, 8, 15, 15)]
    world.run(4020, TRANSIENT)
    assert pauses(world)[-1] == "for 1m"
    assert f"ends at {stamp(T0 + 4080)}" in world.status(4020).condition("Paused").message


@pytest.mark.parametrize("policy", ["RunOnce", "RunAll"])
def test_a_ten_second_job_outlives_a_ten_minute_outage_with_every_occurrence_on_the_record(policy):
    world = World(schedule="@every 10s", missedRunPolicy=policy, catchUpInterval="1s")
    started = {scheduled for _, scheduled in outage(world, 600, 1801)}
    assert (world.state.paused, world.healthy(), max(started)) == (None, True, 1800)
    assert len(started) + sum(count for *_, count in world.skipped()) == 180
    assert {reason for reason, *_ in world.skipped()} == ({"Paused"} if policy == "RunOnce" else set())


@pytest.mark.parametrize("resume_after", [None, 0])
def test_a_pause_does_not_cut_a_runs_attempts_short(resume_after):
    world = World(schedule="@daily", retry={"maxAttempts": 10}, resumeAfter=resume_after)
    assert [world.run(DAY + at, TRANSIENT) for at in range(0, 9000, 10)].count(DAY) == 10
    assert pauses(world)[0] == ("for 1m" if resume_after is None else "until it is resumed")
    assert world.status(0).failures_since_success == 10


@pytest.mark.parametrize(("resume_after", "phase"), [("1h", "Active"), (0, "Paused"), ("0s", "Paused")])
def test_a_retry_that_succeeds_ends_a_pause_unless_it_waits_for_a_person(resume_after, phase):
    world = World(pauseAfterFailures=1, resumeAfter=resume_after)
    assert [world.run(60, TRANSIENT), world.run(100)] == [60, 60]
    assert (world.status(100).phase, world.run(120)) == (phase, 120 if phase == "Active" else None)


@pytest.mark.parametrize(("policy", "runs"), [("RunOnce", [None, None, 300]), ("RunAll", [120, 180, 240])])
@pytest.mark.parametrize("how", ["annotation", "edit"])
def test_what_follows_a_pause_that_someone_ends(policy, runs, how):
    world = World(retry=NO_RETRY, pauseAfterFailures=1, resumeAfter=0, missedRunPolicy=policy)
    world.run(60, TRANSIENT)
    assert world.run(150) is None
    if how == "edit":
        world.edit(250, priority=1)
    else:
        world.metadata["annotations"] = {api.RESUME_REQUESTED_AT: stamp(T0 + 250)}
    world.spec["catchUpInterval"] = "1s"
    assert [world.run(at) for at in (250, 260, 300)] == runs
    assert world.skipped() == ([("Paused", 120, 3)] if policy == "RunOnce" else [])


@pytest.mark.parametrize("policy", ["RunOnce", "RunAll"])
def test_a_pause_stored_by_release_0_1_0_ends_without_running_anything_old(policy):
    world = World(schedule="@daily", missedRunPolicy=policy)
    world.state.paused = T0 + 10
    assert [world.run(30 * DAY + 5), world.run(31 * DAY)] == [None, 31 * DAY]
    assert world.skipped() == [("Paused", DAY, 30)]


def test_a_fleet_that_fails_together_does_not_retry_together():
    retry = World().job.spec.retry
    delays = sorted(backoff(retry, 1, f"run-{number}") for number in range(1000))
    assert 30 <= delays[0] < 30.1 and 32.5 < delays[500] < 33.5 and 35.9 < delays[-1] < 36


def test_a_pause_ends_on_time_while_a_retry_runs():
    world = World(schedule="1 * * * *", pauseAfterFailures=1, missedRunPolicy="RunAll")
    world.run(60, TRANSIENT)
    assert world.step(100) and world.decision.wake == T0 + 120


def test_a_manual_run_that_succeeds_ends_a_pause_and_its_doubling():
    world = World(retry=NO_RETRY, pauseAfterFailures=1)
    world.run(60, TRANSIENT)
    world.metadata["annotations"] = {api.RUN_REQUESTED_AT: stamp(T0 + 70)}
    assert (world.run(70), world.state.paused, world.run(120, TRANSIENT)) == (70, None, 120)
    assert pauses(world) == ["for 1m", "for 1m"]
