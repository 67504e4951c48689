"""The decisions, in virtual time."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from recur import api
from recur.api.values import stamp
from recur.model import UNSENT, Result
from recur.policy.effects import Expire
from recur.policy.requests import is_new
from tests.world import DAY, DEFERRED, OK, T0, TRANSIENT, World


def test_nothing_runs_early_or_twice_even_if_the_clock_goes_back():
    world = World()
    assert [world.run(at) for at in (59.999, 60, 61, 30, 60, 120)] == [None, 60, None, None, None, 120]


def test_run_once_runs_the_latest_and_counts_the_rest():
    world = World()
    assert world.run(365 * DAY + 30) == 365 * DAY
    assert world.skipped() == [("Missed", 60, 365 * 1440 - 1)]


def test_run_all_keeps_the_newest_thousand_and_paces_them_at_half_the_period():
    world = World(missedRunPolicy="RunAll")
    now = 1500 * 60
    assert [world.run(now + wait) for wait in (0, 29, 30, 60)] == [501 * 60, None, 502 * 60, 503 * 60]
    assert world.skipped() == [("Missed", 60, 500)]


def test_run_all_retries_in_order_while_new_occurrences_join():
    world = World(missedRunPolicy="RunAll", catchUpInterval="1s", retry={"initialDelay": "100s"})
    assert [world.run(60, TRANSIENT), world.run(130), world.run(179), world.run(180)] == [60, None, 60, 120]
    assert world.skipped() == []


def test_the_deadline_counts_from_the_jittered_start():
    world = World(jitter="30s", startingDeadlineSeconds=5)
    due = world.decision.plan.upcoming.due - T0
    assert 60 < due < 90
    assert [world.run(due - 0.01), world.run(due + 4.9), world.run(due + 65.1)] == [None, 60, None]
    assert world.skipped() == [("DeadlineExceeded", 120, 1)]


def test_retries_wait_30_seconds_and_double_to_15_minutes():
    world, at, waits = World(schedule=None, runAt=stamp(T0), retry={"maxAttempts": 8}), 0, []
    while world.run(at, TRANSIENT) is not None and world.state.waiting:
        waits.append(world.state.waiting[0].due - T0 - at)
        at += waits[-1]
    shares = [wait / plain for wait, plain in zip(waits, [30, 60, 120, 240, 480, 900, 900], strict=True)]
    assert 1 <= min(shares) < max(shares) < 1.2
    assert (world.state.verdict, world.state.paused) == ("Failed", None)


def test_the_next_occurrence_takes_a_retrys_place():
    world = World()
    assert [world.run(at, TRANSIENT) for at in (60, 96, 120)] == [60, 60, 120]
    assert [record.attempt for record in world.history.values()] == [1, 2, 1]


def test_deferrals_use_up_nothing_and_share_one_record():
    world = World(schedule="@daily", maxRuns=1, pauseAfterFailures=1, retry={"maxAttempts": 1})
    assert {world.run(DAY + at, DEFERRED) for at in range(0, 600, 30)} == {DAY}
    assert [(r.outcome, r.count) for r in world.history.values()] == [("Deferred", 20)]
    assert world.run(2 * DAY) == 2 * DAY
    assert (world.state.scheduled_count, world.state.completed) == (1, T0 + 2 * DAY)


def test_an_older_result_counts_as_a_success_but_changes_nothing_else():
    world = World(concurrencyPolicy="Allow", pauseAfterFailures=1)
    oldest, older, newest = (world.step(at) for at in (60, 120, 180))
    world.end(181, newest, OK)
    world.end(182, older, TRANSIENT)
    world.end(183, oldest, OK)
    state = world.state
    assert (state.run_count, state.consecutive_failures, state.paused, state.waiting) == (2, 0, None, ())
    assert state.last_success_scheduled == T0 + 180


def test_allow_stops_at_a_hundred():
    world = World(concurrencyPolicy="Allow")
    assert sum(world.step(60 * minute) is not None for minute in range(1, 120)) == 100


def test_forbid_skips_only_what_came_before_the_attempt_ended():
    world = World()
    attempt = world.step(60)
    world.end(200, attempt, Result("Succeeded", "Succeeded", started=T0 + 60, ended=T0 + 130))
    assert (world.run(200), world.skipped()) == (180, [("Overlapping", 120, 1)])


def test_an_edit_keeps_what_is_due_unless_it_is_new_timing():
    kept, retimed = World(), World()
    kept.edit(70, priority=1)
    retimed.edit(70, timeZone="Europe/Paris")
    assert (kept.run(70), retimed.run(70), retimed.skipped()) == (60, None, [("TimingChanged", 60, None)])


def test_an_edit_made_during_downtime_counts_from_when_it_was_made():
    world = World(schedule="@yearly")
    world.edit(130, seen=400, schedule="* * * * *")
    assert (world.run(400), world.skipped()) == (360, [("Missed", 180, 3)])


@pytest.mark.parametrize(
    ("held", "lifted"),
    [
        ({"suspend": True}, {"suspend": False}),
        ({"skipUntil": stamp(T0 + DAY)}, {"skipUntil": None}),
        ({"endAt": stamp(T0 + 1)}, {"endAt": None}),
    ],
)
def test_lifting_a_hold_fires_nothing_old(held, lifted):
    world = World(missedRunPolicy="RunAll", **held)
    world.edit(610, **lifted)
    assert (world.run(610), world.run(660), world.skipped()) == (None, 660, [])


def test_max_runs_counts_scheduled_starts_only():
    world = World(maxRuns=2)
    world.metadata["annotations"] = {api.RUN_REQUESTED_AT: stamp(T0 + 5)}
    assert [world.run(5), world.run(60, TRANSIENT), world.run(96), world.run(300), world.run(360)] == [
        5,
        60,
        60,
        300,
        None,
    ]
    world.edit(400, maxRuns=3)
    assert [world.run(400), world.run(420)] == [None, 420]


def test_a_claim_made_ahead_can_be_given_back_without_a_trace():
    world = World(maxRuns=1)
    before = world.state
    attempt = world.step(58, ahead=True)
    assert attempt.running_since == T0 + 60
    world.end(59, attempt, UNSENT)
    assert world.state == replace(before, claims=1, cursor=T0 + 59)


@pytest.mark.parametrize("seen", [60.5, 130])
def test_guarantee_4_a_claim_given_back_after_a_suspension_is_recorded(seen):
    world = World(concurrencyPolicy="Queue")
    attempt = world.step(60)
    world.edit(int(seen), seen=seen, suspend=True)
    world.end(seen, attempt, UNSENT)
    assert ("Suspended", 60, 1) in world.skipped()
    assert (world.state.scheduled_count, world.state.last_scheduled, world.state.waiting) == (0, None, ())
    world.edit(150, suspend=False)
    assert [world.run(151), world.run(180)] == [None, 180]


def test_guarantee_4_a_claim_given_back_after_a_pause_is_recorded():
    world = World(concurrencyPolicy="Allow", pauseAfterFailures=1)
    first, second = world.step(60), world.step(120)
    world.end(120, first, TRANSIENT)
    world.end(120, second, UNSENT)
    assert (world.skipped(), world.state.scheduled_count) == ([("Paused", 120, 1)], 1)


def test_a_one_shots_claim_given_back_after_a_suspension_runs_when_it_ends():
    world = World(schedule=None, runAt=stamp(T0 + 10))
    attempt = world.step(10)
    world.edit(10, suspend=True)
    world.end(10, attempt, UNSENT)
    world.edit(20, suspend=False)
    assert (world.run(20), world.skipped()) == (10, [])


@pytest.mark.parametrize(
    ("policy", "key", "taken_at"),
    [
        ("Allow", None, 70),
        ("Replace", None, 70),
        ("Allow", "k", 201),
        ("Forbid", None, 201),
        ("Queue", None, 201),
    ],
)
def test_takeover_is_by_silence_and_waits_for_the_timeout_if_runs_must_not_overlap(policy, key, taken_at):
    world = World(schedule="1 * * * *", concurrencyPolicy=policy, concurrencyKey=key)
    world.step(60)
    world.lose_owner()
    world.alive = None
    assert world.step(1000) is None  # nobody is judged while MongoDB has only just come back
    world.alive = {"me"}
    assert next(at for at in (70, 200, 201) if world.step(at)) == taken_at
    assert world.state.attempts[0].run.attempt == 2 and world.state.scheduled_count == 1


def test_a_one_shot_is_not_deleted_while_a_copy_would_run():
    world = World(schedule=None, runAt=stamp(T0 + 10), ttlSecondsAfterFinished=0)
    world.run(10)
    assert [world.step(at) or Expire() in world.decision.effects for at in (11, 310, 321)] == [
        False,
        False,
        True,
    ]


def test_a_run_that_a_calendar_moved_forward_is_not_run_again_when_the_holiday_goes():
    uses = {"schedule": "0 9 * * FRI", "calendars": [{"name": "c", "action": "Previous"}]}
    world, nine = World({"dates": ["2027-03-05"]}, **uses), 9 * 3600
    assert world.run(3 * DAY + nine) == 3 * DAY + nine
    world.calendar = {"dates": ["2001-01-01"]}
    assert [world.run(at) for at in (4 * DAY, 4 * DAY + nine, 11 * DAY + nine)] == [
        None,
        None,
        11 * DAY + nine,
    ]


def test_a_run_that_a_calendar_edit_moves_into_the_past_leaves_a_record():
    world = World(
        {"dates": ["2001-01-01"]}, schedule="0 9 * * FRI", calendars=[{"name": "c", "action": "Previous"}]
    )
    world.calendar = {"dates": ["2027-03-05"]}
    assert world.run(3 * DAY + 12 * 3600) is None
    assert world.skipped() == [("CalendarChanged", 4 * DAY + 9 * 3600, 1)]


@pytest.mark.parametrize(
    ("text", "handled", "new"),
    [
        ("2027-03-01T00:00:01Z", "2027-03-01T00:00:00Z", True),
        ("2027-03-01T01:00:00+01:00", "2027-03-01T00:00:00Z", False),
        ("2027-02-01T00:00:00Z", "2027-03-01T00:00:00Z", False),
        ("2027-03-01T00:00:00Z", "2072-03-01T00:00:00Z", True),
        ("again", "now", True),
        ("now", "now", False),
    ],
)
def test_which_requests_are_new(text, handled, new):
    assert is_new(text, handled, T0) is new


@pytest.mark.parametrize("seed", range(60))
def test_guarantee_4_every_occurrence_runs_or_is_counted_in_a_record_exactly_once(seed):
    pick = random.Random(seed)
    world = World(
        concurrencyPolicy=pick.choice(["Forbid", "Queue", "Allow"]),
        missedRunPolicy=pick.choice(["RunOnce", "RunAll"]),
        jitter=pick.choice([None, "50s"]),
        startingDeadlineSeconds=pick.choice([None, 100]),
        pauseAfterFailures=pick.choice([0, 1, 2]),
        retry={"initialDelay": "5s", "maxAttempts": 3},
    )
    now, sent = 0, Counter()
    for _ in range(200):
        now += pick.choice([0.5, 7, 20, 61, 400])
        if pick.random() < 0.05:
            world.lose_owner()
        if pick.random() < 0.05:
            world.edit(int(now), seen=now, priority=pick.randrange(100))
        ending = {
            token: pick.choice([OK, OK, TRANSIENT]) for token in sorted(world.own) if pick.random() < 0.6
        }
        if attempt := world.step(now, ending):
            assert attempt.run.due <= T0 + now
            if pick.random() < 0.1:
                world.end(now, attempt, UNSENT)
            else:
                sent[attempt.run.scheduled, attempt.run.attempt] += 1
        assert len(world.state.attempts) <= 1 or world.spec["concurrencyPolicy"] == "Allow"
    assert max(sent.values()) == 1
    started = {scheduled for scheduled, _ in sent}
    assert len(started) + sum(count for *_, count in world.skipped()) == (world.state.cursor - T0) // 60
    assert world.state.scheduled_count == len(started)
    assert world.state.run_count == sum(record.outcome == "Succeeded" for record in world.history.values())


def test_a_one_shot_keeps_its_run_when_the_same_instant_is_spelled_another_way():
    retrying, due = (World(schedule=None, runAt=stamp(T0 + 10)) for _ in range(2))
    retrying.run(10, TRANSIENT)
    for world in (retrying, due):
        world.edit(20, timeZone="Asia/Tokyo")
        assert (world.run(46), world.state.verdict, world.skipped()) == (10, "Succeeded", [])


@pytest.mark.parametrize("reverted", [30, 2 * DAY])
def test_a_one_shot_that_has_run_is_not_sent_again_when_its_old_instant_comes_back(reverted):
    world = World(schedule=None, runAt=stamp(T0 + 10))
    world.run(10)
    world.edit(20, runAt=stamp(T0 + 9 * DAY))
    world.edit(reverted, runAt=stamp(T0 + 10))
    assert (world.run(reverted + 1), world.skipped(), world.state.completed) == (None, [], T0 + reverted)


@pytest.mark.parametrize(
    ("edit", "runs", "skipped"),
    [
        ({"priority": 1}, 180, ("Missed", 120, 1)),
        ({"schedule": "@daily"}, None, ("TimingChanged", 120, None)),
    ],
)
def test_guarantee_4_a_pause_that_meets_an_edit_loses_nothing(edit, runs, skipped):
    world = World(pauseAfterFailures=1, concurrencyPolicy="Queue")
    attempt = world.step(60)
    world.edit(190, seen=200, results={attempt.token: replace(TRANSIENT, ended=T0 + 61)}, **edit)
    assert (world.state.paused, world.run(200), world.skipped()) == (None, runs, [skipped])


def test_new_timing_calls_off_a_backfill_with_its_retry():
    world = World(schedule="@hourly")
    world.metadata["annotations"] = {
        api.RUN_REQUESTED_AT: stamp(T0),
        api.RUN_RANGE: f"{stamp(T0 - 7200)}/{stamp(T0)}",
    }
    assert world.run(1, TRANSIENT) == -7200
    world.edit(2, schedule="@daily")
    assert world.run(100) is None and world.state.requests[0].finished


def test_retries_are_never_back_to_back():
    world = World(retry={"initialDelay": "1ns"})
    assert [world.run(at, TRANSIENT) for at in (60, 60.05, 60.13)] == [60, None, 60]


@pytest.mark.parametrize("action", ["Skip", "Next"])
def test_a_calendar_that_covers_everything_holds_the_job_and_says_so(action):
    uses = {"calendars": [{"name": "c", "action": action}]}
    world = World({"windows": [{"from": "2000-01-01", "to": "2999-01-01"}]}, **uses)
    assert world.run(60) is None and "every occurrence" in world.state.problem.message
    world.calendar = {"windows": [{"from": "2000-01-01", "to": "2028-01-01"}]}
    assert world.run(70) is None and world.state.problem is None


def test_a_clock_that_is_a_little_behind_runs_nothing_from_before_an_edit():
    world = World(schedule="* * * * * *", suspend=True)
    world.edit(100, seen=97, suspend=False)
    assert [world.run(at) for at in (98, 100, 101)] == [None, None, 101]


def test_occurrences_that_the_old_timing_overran_leave_a_record():
    world = World(schedule="@every 5s")
    assert world.run(5) == 5
    world.edit(2, seen=6, schedule="@every 1s")
    assert (world.run(6), world.skipped()) == (6, [("TimingChanged", 3, None)])


@pytest.mark.parametrize(
    ("spec", "seen_again", "ends"),
    [
        ({"retry": {"maxAttempts": 1}}, 61, [("HTTPStatus", True)]),
        ({"retry": {"initialDelay": "5m"}}, 61, [("HTTPStatus", True)]),
        ({}, 61, [("HTTPStatus", False)]),
        ({}, 125, [("HTTPStatus", False), ("Superseded", True)]),
    ],
)
def test_a_run_ends_with_one_final_record_also_when_the_next_occurrence_replaces_its_retry(
    spec, seen_again, ends
):
    world = World(**spec)
    world.run(60, TRANSIENT)
    world.step(seen_again, claim=False)
    assert [(record.reason, record.final) for record in world.history.values()] == ends


def test_guarantee_4_a_second_edit_within_a_second_that_is_seen_late_loses_nothing_in_silence():
    world = World(schedule="@daily")
    world.edit(10, priority=1)
    world.edit(10, seen=25, schedule="*/5 * * * * *")
    assert world.skipped() == [("TimingChanged", 15, None)]
    assert (world.run(26), world.run(30)) == (None, 30)
