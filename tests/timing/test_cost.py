"""What a tenant's timing costs, in work done and memory held. Neither depends on the machine's speed."""

import cProfile
import gc
import pstats
import tracemalloc

import pytest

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
