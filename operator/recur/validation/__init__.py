"""From a manifest's spec to a model, or to one message that says what is wrong and how to put it right."""

from recur.api.base import Invalid
from recur.api.calendar import CalendarSpec
from recur.api.queue import LONGEST_PERIOD, QueueSpec
from recur.timing import Calendar
from recur.validation.request import parse_request
from recur.validation.shape import convert
from recur.validation.spec import parse_spec
from recur.validation.values import check_duration

__all__ = ["parse_calendar", "parse_queue", "parse_request", "parse_spec"]


def parse_calendar(raw: object) -> Calendar:
    """The `.spec` of a Calendar. Raises Invalid."""
    return Calendar(convert({} if raw is None else raw, CalendarSpec))


def parse_queue(raw: object) -> QueueSpec:
    """The `.spec` of a RunQueue. Raises Invalid."""
    spec = convert(raw, QueueSpec)
    if spec.rate:
        check_duration("spec.rate.per", spec.rate.per, most=LONGEST_PERIOD)
    elif spec.concurrency is None:
        raise Invalid("spec", "set concurrency, rate or both")
    return spec
