"""Expressions that croniter alone would misread, refuse, or wrongly accept."""

import pytest

from recur.api.base import Invalid
from recur.api.values import instant, stamp
from recur.timing import Schedule
from recur.timing.cron import without_hashes
from recur.validation import parse_spec


def build(expression):
    return Schedule(parse_spec({"schedule": expression, "http": {"url": "http://reports"}}), "shop", "report")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        # A range with equal ends is one value, however the ends are spelled.
        ("0 9-9 * * *", ["01-01T09:00:00", "01-02T09:00:00"]),
        ("0 09-9/2 * * *", ["01-01T09:00:00", "01-02T09:00:00"]),
        ("0 0 * * MON-1", ["01-04", "01-11"]),
        ("0 0 * * 7-0", ["01-03", "01-10"]),
        ("0 0 * * 0-7", ["01-02", "01-03", "01-04"]),
        # A step of 1 leaves a day field unrestricted, but a full range restricts it.
        ("0 0 */1 * 1", ["01-04", "01-11"]),
        ("0 0 1-31 * 1", ["01-02", "01-03"]),
        ("0 0 15 * 0-6", ["01-02", "01-03"]),
        # Seconds come first.
        ("30 0 9 * * *", ["01-01T09:00:30", "01-02T09:00:30"]),
        # Steps continue around the end of a field, and stop at it otherwise.
        ("0 22-4/3 * * *", ["01-01T01:00:00", "01-01T04:00:00", "01-01T22:00:00"]),
        ("59/15 0 * * *", ["01-01T00:59:00", "01-02T00:59:00"]),
        # Names may be written out, and ? may stand wherever * does.
        ("0 0 ? February tues", ["02-02", "02-09"]),
        ("?/30 ? * * *", ["01-01T00:30:00", "01-01T01:00:00"]),
        # Some days depend on the month, and they mix with other terms.
        ("0 0 * * 5L", ["01-29", "02-26"]),
        ("0 0 * * SAT,5#2", ["01-02", "01-08", "01-09", "01-16"]),
        ("0 0 31W * *", ["01-29", "03-31", "05-31"]),
        ("0 0 5,16W,LW * *", ["01-05", "01-15", "01-29"]),
        ("0 0 L-2,L * *", ["01-29", "01-31", "02-26"]),
        # An alias is the same for every job.
        ("@daily", ["01-02", "01-03"]),
    ],
)
def test_first_occurrences_in_2027(expression, expected):
    schedule, at, found = build(expression), instant("2027-01-01T00:00:00Z"), []
    for _ in expected:
        at = schedule.next_after(at)
        found.append(stamp(at).removeprefix("2027-").removesuffix("Z").removesuffix("T00:00:00"))
    assert found == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("*/90 * * * *", "minute (field 1) step 90 is longer than the field"),
        ("0 0 R * * *", "hour (field 3) is R"),
        ("R(0-5) * * * *", "minute (field 1) has 'R(0-5)', which is not a value"),
        ("0 0 W15 * *", "day of month (field 3) value 'W15' is not a number"),
        ("0 0 5-L * *", "day of month (field 3) value 'L' is not a number"),
        ("0 0 * * L5", "day of week (field 5) value 'L5' is not a number or a name"),
        ("0 0 * * 1-5#2", "day of week (field 5) has '1-5#2', which is not a value"),
        ("0 0 9 * * * 2027", "has 7 fields"),
    ],
)
def test_syntax_that_only_croniter_has_is_refused(expression, message):
    with pytest.raises(Invalid) as refusal:
        build(expression)
    assert message in refusal.value.problem


@pytest.mark.parametrize(
    ("expression", "resolved"),
    [("H H * * *", "20 16 * * *"), ("0 H(22-2)/1 * * H(0-7)/1", "0 22,23,0,1,2 * * 0,1,2,3,4,5,6")],
)
def test_h_keeps_its_values_between_releases(expression, resolved):
    assert without_hashes(expression, "shop/report") == resolved
