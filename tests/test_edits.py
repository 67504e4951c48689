"""Edits, calendars and losses of state that meet a run half-way."""

import random

import pytest
from msgspec.structs import replace

from recur import api
from recur.api.values import stamp
from recur.model import UNSENT, Result
from recur.policy.decide import Local, decide
from recur.policy.draft import Facts
from recur.policy.ownership import Whereabouts
from tests.world import DAY, DEFERRED, OK, T0, TRANSIENT, World

HOUR = 3600
THURSDAY, FRIDAY, SATURDAY, MONDAY = (day * DAY + 9 * HOUR for day in (3, 4, 5, 7))
HOLIDAY, NO_HOLIDAY = {"dates": ["2027-03-05"]}, {"dates": ["2001-01-01"]}
ONCE = {"schedule": None, "runAt": stamp(T0 + 10)}


def uses(action):
    return [{"name": "c", "action": action}]


@pytest.mark.parametrize("typo", ["jitter", "schedule"])
@pytest.mark.parametrize(("attempts", "retried"), [(1, None), (2, HOUR)])
def test_a_result_that_comes_while_the_spec_is_invalid_is_judged_by_the_valid_one(typo, attempts, retried):
    world = World(schedule="@hourly", retry={"maxAttempts": attempts})
    attempt, right = world.step(HOUR), world.spec.get(typo)
    world.edit(HOUR + 1, **{typo: "oops"})
    world.end(HOUR + 2, attempt, TRANSIENT)
    world.edit(HOUR + 3, **{typo: right})
    assert world.run(HOUR + 40) == retried


def test_a_one_shot_that_fails_while_its_spec_is_invalid_has_failed():
    world = World(**ONCE)
    attempt = world.step(10)
    world.edit(11, jitter="oops")
    world.end(12, attempt, Result("Failed", "HTTPStatus"))
    world.edit(13, jitter=None)
    assert (world.state.verdict, world.state.completed) == ("Failed", T0 + 13)


def test_a_one_shot_that_finishes_while_suspended_completes():
    world = World(**ONCE)
    attempt = world.step(10)
    world.edit(11, suspend=True)
    world.end(12, attempt, OK)
    assert (world.state.verdict, world.state.completed) == ("Succeeded", T0 + 12)


def test_a_one_shot_does_not_run_again_at_an_instant_before_its_last():
    world = World(**ONCE)
    world.run(10)
    world.edit(20, runAt=stamp(T0 + 30))
    assert world.run(30) == 30
    world.edit(40, **ONCE)
    assert (world.run(41), world.state.completed) == (None, T0 + 40)


def test_guarantee_4_suspending_an_invalid_job_records_what_was_due():
    world = World()
    world.edit(10, jitter="oops")
    world.edit(600, suspend=True)
    world.edit(700, jitter=None, suspend=False)
    assert (world.skipped(), world.run(720)) == ([("Suspended", 60, None)], 720)


def test_a_run_that_never_left_is_not_counted_as_started():
    deferred, retimed = World(), World()
    deferred.run(60, DEFERRED)
    deferred.end(62, deferred.step(61), UNSENT)
    attempt = retimed.step(60)
    retimed.edit(61, schedule="@daily")
    retimed.end(61, attempt, UNSENT)
    assert (deferred.state.scheduled_count, retimed.state.scheduled_count) == (0, 0)
    assert (deferred.run(63), deferred.state.scheduled_count) == (60, 1)


def test_a_range_that_an_edit_adds_to_counts_what_it_ran():
    world = World(schedule="@hourly", skipDates=[stamp(T0 - 2 * HOUR)])
    span = f"{stamp(T0 - 3 * HOUR)}/{stamp(T0 - HOUR)}"
    world.metadata["annotations"] = {api.RUN_REQUESTED_AT: stamp(T0), api.RUN_RANGE: span}
    world.step(1, claim=False)
    world.edit(2, skipDates=None)
    assert [world.run(3) for _ in range(3)] == [-3 * HOUR, -2 * HOUR, -HOUR]
    assert [(request.total, request.succeeded) for request in world.state.requests] == [(3, 3)]


def test_a_first_calendar_does_not_move_what_has_run():
    world = World(HOLIDAY, schedule="0 9,15 * * FRI")
    assert [world.run(at) for at in (FRIDAY, FRIDAY + 6 * HOUR)] == [FRIDAY, FRIDAY + 6 * HOUR]
    world.edit(SATURDAY, calendars=uses("Next"))
    assert [world.run(at) for at in (MONDAY, MONDAY + 6 * HOUR)] == [None, None]
    assert (world.run(FRIDAY + 7 * DAY), world.skipped()) == (FRIDAY + 7 * DAY, [])


def test_a_whole_day_that_ran_early_is_not_run_again_when_the_holiday_goes():
    world, offsets = (
        World(HOLIDAY, schedule="*/5 9-17 * * FRI", calendars=uses("Previous")),
        range(0, 9 * HOUR, 300),
    )
    assert all(world.run(THURSDAY + offset) for offset in offsets)
    world.calendar = NO_HOLIDAY
    assert not any(world.run(FRIDAY + offset) for offset in offsets)


def test_guarantee_7_a_run_that_went_early_is_remembered_through_a_loss_of_state():
    world = World(HOLIDAY, schedule="0 9 * * FRI", calendars=uses("Previous"))
    world.run(THURSDAY)
    world.lose_state(THURSDAY + 1)
    world.calendar = NO_HOLIDAY
    assert [world.run(at) for at in (THURSDAY + 2, FRIDAY, FRIDAY + 7 * DAY)] == [
        None,
        None,
        FRIDAY + 7 * DAY,
    ]


def test_guarantee_4_every_occurrence_that_a_calendar_moves_into_the_past_is_counted():
    world = World(NO_HOLIDAY, schedule="0 9,15 * * FRI", calendars=uses("Previous"))
    world.calendar = HOLIDAY
    assert (world.run(THURSDAY + 7 * HOUR), world.skipped()) == (None, [("CalendarChanged", FRIDAY, 2)])


@pytest.mark.parametrize("days", ["FRI,SAT", "FRI,SAT,SUN"])
def test_guarantee_4_one_that_was_moved_past_others_is_recorded_when_its_holiday_goes(days):
    world = World(HOLIDAY, schedule=f"0 9 * * {days}", calendars=uses("Next"))
    assert [world.run(at) for at in (FRIDAY, SATURDAY)] == [None, SATURDAY]
    world.calendar = NO_HOLIDAY
    world.step(SATURDAY + 1)
    assert world.skipped() == [("CalendarChanged", FRIDAY, 1)]


def test_a_holiday_is_recorded_even_if_the_calendar_changed_before_a_leader_looked():
    world = World(HOLIDAY, schedule="0 9 * * FRI", calendars=uses("Skip"))
    world.calendar = {"dates": ["2027-03-05", "2027-12-24"]}
    assert (world.run(FRIDAY + HOUR), world.skipped()) == (None, [("Calendar", FRIDAY, 1)])


def test_what_a_missing_calendar_held_back_is_recorded_once():
    world = World(NO_HOLIDAY, schedule="@hourly", calendars=uses("Skip"))
    world.calendar = None
    world.step(10)
    world.calendar = NO_HOLIDAY
    assert (world.run(HOUR + 5), world.skipped()) == (None, [("CalendarUnavailable", HOUR, 1)])


def test_guarantee_6_a_spec_older_than_the_mirror_waits_until_no_lag_can_explain_it():
    world = World(schedule="@hourly")
    world.edit(HOUR - 10, suspend=True)
    world.spec["suspend"], world.metadata["generation"] = False, 1
    assert (world.run(HOUR), world.decision.wake) == (None, T0 + HOUR + 290)
    assert [world.run(at) for at in (HOUR + 290, 2 * HOUR)] == [None, 2 * HOUR]


def test_guarantee_7_a_request_that_status_showed_keeps_its_key_until_its_timeout_and_is_not_resent():
    world = World(schedule="@hourly", concurrencyKey="k")
    world.step(HOUR)
    world.lose_state(HOUR + 10)
    assert (world.run(HOUR + 120), world.state.key) == (None, "n/k")
    assert (world.run(HOUR + 122), world.state.key, world.run(2 * HOUR)) == (None, None, 2 * HOUR)


@pytest.mark.parametrize(("epoch", "reasons"), [(1, ["Deleted"]), (2, ["StateLost", "Deleted"])])
def test_guarantee_7_a_job_deleted_before_it_is_rebuilt_has_its_gap_noted(epoch, reasons):
    world = World()
    world.run(60)
    deleted = Local(lost=True, whereabouts=Whereabouts("Deleted"))
    decision = decide(replace(world.state, epoch=1), None, Facts(T0 + 130, epoch=epoch), deleted)
    assert [record.reason for record in decision.noted] == reasons


def test_guarantee_9_a_spoiled_time_in_status_stops_no_rebuild():
    world = World()
    world.run(60)
    world.lose_state(70, last_schedule_time="2027-03-01", last_successful_time="")
    assert (world.run(120), world.state.run_count) == (120, 2)


@pytest.mark.parametrize("seed", range(60))
def test_guarantee_4_however_a_calendar_changes_each_occurrence_runs_once_or_is_recorded(seed):
    pick = random.Random(seed)
    (name, first), hours = pick.choice([("WED", 2), ("FRI", 4)]), pick.choice([[9], [9, 15]])
    schedule = f"0 {','.join(map(str, hours))} * * {name}"
    world = World(NO_HOLIDAY, schedule=schedule, calendars=uses(pick.choice(["Previous", "Next", "Skip"])))
    ran = []
    for at in range(3 * HOUR, 28 * DAY, 3 * HOUR):
        if pick.random() < 0.1:
            days = [stamp(T0 + day * DAY)[:10] for day in range(first, 21, 7) if pick.random() < 0.5]
            world.calendar = {"dates": days} if days else NO_HOLIDAY
        if attempt := world.step(at):
            ran += attempt.run.origins
            world.end(at, attempt, OK)
    skips = [record for record in world.history.values() if record.outcome == "Skipped"]
    for origin in (T0 + day * DAY + hour * HOUR for day in range(first, 28, 7) for hour in hours):
        recorded = any(skip.scheduled <= origin <= skip.last_scheduled for skip in skips)
        assert ran.count(origin) == 1 or (recorded and origin not in ran)


def test_a_suspended_one_shot_that_is_rebuilt_in_mid_run_has_not_completed():
    world = World(**ONCE, concurrencyKey="k")
    world.step(10)
    world.edit(11, suspend=True)
    world.lose_state(12)
    assert (len(world.state.attempts), world.state.completed) == (1, None)


def test_guarantee_4_an_adopted_claim_that_was_never_sent_is_recorded_when_its_job_is_suspended():
    world = World(http=None, resource={"template": {"apiVersion": "v1", "kind": "ConfigMap"}})
    world.step(60)
    world.lose_owner()
    world.edit(70, suspend=True)
    world.end(71, world.state.attempts[0], UNSENT)
    assert [(r.reason, r.scheduled - T0, r.final) for r in world.history.values()] == [
        ("Suspended", 60, True)
    ]


@pytest.mark.parametrize(("in_doubt", "next_run"), [(False, 120), (True, 60)])
def test_guarantee_4_no_occurrence_replaces_a_run_whose_object_may_have_been_created(in_doubt, next_run):
    world = World()
    world.run(60, replace(DEFERRED, in_doubt=in_doubt))
    world.run(62, DEFERRED)
    assert world.run(125) == next_run
