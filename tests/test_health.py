"""The Healthy condition, and what follows an interrupted request, in virtual time."""

import pytest
from msgspec.structs import replace

from recur import api
from recur.api.values import stamp
from recur.model import Result
from recur.policy.effects import REPLACED
from recur.status.render import events
from tests.world import DAY, OK, T0, World


def live(world, start, end, lasting):
    """Runs for that long, with attempts that take `lasting` seconds. Returns the health at each step."""
    seen = []
    for at in range(start, end, 10):
        for attempt in world.state.attempts:
            times = {"started": attempt.running_since, "ended": T0 + at}
            if T0 + at >= attempt.running_since + lasting:
                world.end(at, attempt, replace(OK, **times))
        world.step(at)
        for attempt in [a for a in world.state.attempts if a.token in world.decision.plan.replace]:
            world.end(at, attempt, replace(REPLACED, started=attempt.running_since))
            world.step(at)
        seen.append(world.healthy())
    return seen


@pytest.mark.parametrize(
    ("spec", "lasting", "reason"),
    [
        ({"concurrencyPolicy": "Forbid"}, 250, "Overlapping"),
        ({"concurrencyPolicy": "Forbid"}, 90, "Overlapping"),
        ({"concurrencyPolicy": "Queue"}, 150, "Missed"),
        ({"concurrencyPolicy": "Queue"}, 100, "Missed"),
        ({"concurrencyPolicy": "Queue", "startingDeadlineSeconds": 5}, 90, "DeadlineExceeded"),
        ({"concurrencyPolicy": "Replace"}, 90, "Replaced"),
    ],
)
def test_runs_that_keep_costing_occurrences_are_unhealthy_for_as_long_as_that_goes_on(spec, lasting, reason):
    world = World(**spec)
    live(world, 0, 1200, lasting)
    assert set(live(world, 1200, 3000, lasting)) == {reason}
    assert live(world, 3000, 3200, 10)[-1] is True


@pytest.mark.parametrize("policy", ["Forbid", "Replace"])
def test_one_slow_run_now_and_then_is_healthy(policy):
    world = World(concurrencyPolicy=policy)
    for start in range(0, 3000, 300):
        assert set(
            live(world, start, start + 130, 65 if start else 10) + live(world, start + 130, start + 300, 10)
        ) == {True}


def test_a_job_that_never_ends_is_unhealthy_under_allow_too():
    world = World(concurrencyPolicy="Allow")
    assert live(world, 0, 7000, DAY)[-1] == "Blocked"


def test_a_nightly_run_that_its_deadline_drops_gives_an_event_until_a_run_succeeds():
    world = World(schedule="@daily", startingDeadlineSeconds=60)
    world.run(DAY)
    before = world.status(DAY)
    assert (world.run(2 * DAY + 61), world.healthy()) == (None, "DeadlineExceeded")
    assert [event[:2] for event in events(before, world.status(0))] == [("Warning", "Failing")]
    assert (world.run(3 * DAY), world.healthy()) == (3 * DAY, True)


def test_downtime_is_unhealthy_only_until_the_next_success():
    world = World()
    attempt = world.step(6000)
    assert world.healthy() == "Missed"
    world.end(6001, attempt, OK)
    assert world.healthy() is True


@pytest.mark.parametrize("spec", [{}, {"concurrencyPolicy": "Queue", "missedRunPolicy": "RunAll"}])
def test_an_attempt_is_blocking_once_it_is_an_hour_old_and_has_held_up_an_occurrence(spec):
    half_hourly, daily = World(schedule="*/30 * * * *", **spec), World(schedule="@daily", **spec)
    for at in (1800, 3600):
        half_hourly.step(at)
    assert (half_hourly.healthy(), half_hourly.decision.wake) == (True, T0 + 5400)
    half_hourly.step(5400)
    assert half_hourly.healthy() == "Blocked"
    assert [(daily.step(at), daily.healthy())[1] for at in (DAY, 2 * DAY - 1, 2 * DAY)] == [
        True,
        True,
        "Blocked",
    ]


def test_the_wide_columns_show_a_job_that_always_fails():
    world = World()
    for at in (60, 120, 180):
        world.run(at, Result("Failed", "HTTPStatus", "The receiver answered 404"))
    status = world.status(180)
    assert (status.failures_since_success, status.message) == (3, "The receiver answered 404")


def test_under_replace_a_manual_run_waits_and_is_not_replaced_by_the_occurrence_that_made_room():
    world = World(concurrencyPolicy="Replace")
    scheduled = world.step(60)
    world.metadata["annotations"] = {api.RUN_REQUESTED_AT: stamp(T0 + 70)}
    assert (world.step(70), world.decision.plan.replace) == (None, ())
    assert (world.step(120), world.decision.plan.replace) == (None, (scheduled.token,))
    world.end(120, scheduled, REPLACED)
    assert (world.step(120).run.trigger, world.decision.plan.replace) == ("Manual", ())


def test_a_repeat_after_a_crash_keeps_to_the_deadline():
    world = World(schedule="1 * * * *", concurrencyPolicy="Allow", startingDeadlineSeconds=5)
    world.step(60)
    world.lose_owner()
    assert (world.step(75), world.healthy()) == (None, "DeadlineExceeded")
    assert [record.outcome for record in world.history.values()] == ["Interrupted", "Cancelled"]


@pytest.mark.parametrize(
    ("spec", "again"), [({"concurrencyKey": "k"}, 181), ({}, 181), ({"concurrencyPolicy": "Allow"}, 100)]
)
def test_a_request_that_a_drain_cut_off_keeps_its_place_until_its_timeout(spec, again):
    world = World(schedule="1 * * * *", startingDeadlineSeconds=5, **spec)
    attempt = world.step(60)
    world.end(99, attempt, Result("Interrupted", "DrainTimeout", started=T0 + 60.5))
    assert world.state.key == ("n/k" if "concurrencyKey" in spec else None)
    assert next(at for at in (100, 180, 181) if world.step(at)) == again
    assert [(record.reason, record.attempt) for record in world.history.values()] == [("DrainTimeout", 1)]


def test_a_catch_up_run_that_hangs_under_replace_is_blocking():
    world = World(schedule="@hourly", concurrencyPolicy="Replace", missedRunPolicy="RunAll")
    assert [(world.step(at), world.healthy())[1] for at in (5 * 3600, 6 * 3600)] == [True, "Blocked"]


def test_an_attempt_that_holds_up_its_key_for_an_hour_is_blocking():
    world = World(schedule="@weekly", concurrencyKey="k")
    world.step(6 * DAY)
    assert world.decision.wake == T0 + 6 * DAY + 3600
    world.step(6 * DAY + 3600)
    assert (world.healthy(), world.decision.wake) == (True, T0 + 6 * DAY + 3660)
    world.key_wanted = True
    world.step(6 * DAY + 3660)
    assert world.healthy() == "Blocked"


def test_a_missed_one_shot_is_unhealthy_unless_it_was_created_after_its_time():
    held, leftover = (
        World(schedule=None, runAt=stamp(T0 + 10), suspend=True),
        World(schedule=None, runAt=stamp(T0 - DAY)),
    )
    held.edit(DAY, suspend=False)
    assert [(world.state.verdict, world.healthy()) for world in (held, leftover)] == [
        ("Missed", "Missed"),
        ("Missed", True),
    ]
