"""What a tenant's timing costs, in work done and memory held. Neither depends on the machine's speed."""

import cProfile
import gc
import pstats
import tracemalloc
from datetime import UTC, datetime

import pytest
from dateutil.rrule import rrulestr

from recur.api.values import stamp
from recur.validation import parse_calendar
from tests.timing.test_properties import build
from tests.world import DAY, T0, World


def calls(work):
    """How many Python functions it calls."""
    profile = cProfile.Profile()
    profile.runcall(work)
    return pstats.Stats(profile).total_calls


def nights(count, shift=0):
    starts = (T0 + night * DAY + shift for night in range(count))
    return {"windows": [{"from": stamp(start), "to": stamp(start + 4 * 3600)} for start in starts]}


@pytest.mark.parametrize("action", ["Next", "Previous", "Skip"])
@pytest.mark.parametrize("hour", [2, 12])
def test_a_decision_costs_about_the_same_for_a_year_of_windows_as_for_a_week(action, hour):
    def cost(count):
        world = World(nights(count), calendars=[{"name": "c", "action": action}])
        start = 3 * DAY + hour * 3600
        for at in (3600 * 12, start):
            world.run(at)
        return calls(lambda: [world.run(start + 60 * minute) for minute in range(1, 11)])

    assert cost(365) < 2 * cost(7)


@pytest.mark.parametrize(("action", "direction"), [("Next", 1), ("Previous", -1)])
def test_a_move_past_many_windows_lands_on_the_first_free_weekday(action, direction):
    schedule = build(
        [parse_calendar(nights(75))], schedule="0 2 * * *", calendars=[{"name": "c", "action": action}]
    )
    origins = tuple(T0 + night * DAY + 7200 for night in range(75))
    lands = T0 + (77 if direction > 0 else -3) * DAY + 7200  # T0 is a Monday
    assert {schedule.moved_to(origin) for origin in origins} == {lands}
    assert schedule.origins(lands) == tuple(sorted((*origins, lands)))


def test_the_edits_of_a_calendar_leave_nothing_behind():
    def edit(shift):
        uses = [{"name": "c", "action": "Next"}]
        schedule = build([parse_calendar(nights(200, shift))], schedule="0 2 * * *", calendars=uses)
        assert schedule.next_after(T0) > T0 + 200 * DAY

    gc.disable()  # the operator's full collections are rare
    tracemalloc.start()
    try:
        held = []
        for first in (0, 20):
            for shift in range(first, first + 20):
                edit(shift)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held[1] - held[0] < 4 * 2**20 and held[1] < 12 * 2**20


@pytest.mark.parametrize("more", ["", "INTERVAL=29;", "BYHOUR=1,2,3;"])
def test_a_large_count_is_not_walked_week_by_week(more):
    rule = f"FREQ=WEEKLY;{more}BYDAY=MO,WE,SA;BYSETPOS=1,2,-1;COUNT=99999"
    assert (
        calls(lambda: build(rrule=rule, startAt="2027-03-01T09:00:00")) < 150_000
    )  # 400 years have 20,871 weeks


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=WEEKLY;INTERVAL=3;WKST=SU;BYDAY=MO,WE,SU;BYHOUR=1,2;BYSETPOS=1,2,-1",
        "FREQ=MONTHLY;INTERVAL=5;BYDAY=MO,TU;BYMINUTE=0,30;BYSETPOS=3,4,-2",
        "FREQ=DAILY;INTERVAL=9;BYHOUR=1,2,3;BYSETPOS=1,-1",
    ],
)
def test_a_count_that_lasts_decades_ends_where_dateutil_ends_it(rule):
    start = datetime(2027, 3, 7, tzinfo=UTC)
    *_, last = rrulestr(f"{rule};COUNT=1500", dtstart=start)
    schedule = build(rrule=f"{rule};COUNT=1500", startAt=stamp(start.timestamp()))
    assert schedule.last(0, 10**11) == [last.timestamp()]
