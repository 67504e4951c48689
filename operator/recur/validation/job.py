"""Reads a RecurringJob. The operator and the CLI both do it here, so that they accept the same jobs.

There are two steps, because the operator repeats only the second when a Calendar changes.
"""

from collections.abc import Callable

from recur.api.base import Invalid
from recur.api.spec import Spec
from recur.timing import Calendar, Schedule
from recur.validation.spec import parse_spec
from recur.validation.templates import check_namespace

# From a namespace and a name to that Calendar, to why it is invalid, or to None if there is none.
CalendarLookup = Callable[[tuple[str, str]], Calendar | Invalid | None]


class BlockedByCalendars(Invalid):
    """The spec is valid, but its calendars keep the job from running."""

    def __init__(self, field: str, problem: str, schedule: Schedule, unavailable: str | None = None) -> None:
        super().__init__(field, problem)
        self.schedule = schedule  # without any calendar, if one is unavailable
        self.unavailable = unavailable  # that one's namespace/name; None if the calendars cover every run


def read_spec(raw: object, namespace: str | None) -> Spec:
    """Raises Invalid. The namespace is None for a manifest that may still be applied to any."""
    spec = parse_spec(raw)
    if namespace is not None:
        check_namespace(spec, namespace)
    return spec


def build_schedule(
    spec: Spec, namespace: str, name: str, lookup: CalendarLookup | None, now: float
) -> tuple[Schedule, list[Calendar]]:
    """The job's schedule and calendars. Raises Invalid. Without `lookup`, calendars are left out."""
    found, unavailable = [], None
    for index, use in enumerate(spec.calendars if lookup else ()):
        home = use.namespace or namespace
        calendar, own = lookup and lookup((home, use.name)), home == namespace
        if isinstance(calendar, Calendar) and (own or calendar.shares_with(namespace)):
            found.append(calendar)
            continue
        if own:
            why = "does not exist" if calendar is None else f"is invalid: {calendar}"
        else:  # one message for every case, so that it does not tell what another namespace holds
            why = f"does not exist, or is not shared with {namespace}"
        unavailable = f"spec.calendars[{index}]", f"{home}/{use.name}", why
    schedule = Schedule(spec, namespace, name, () if unavailable else found)
    if unavailable:
        field, which, why = unavailable
        raise BlockedByCalendars(field, f"Calendar {which} {why}", schedule, which)
    if schedule.is_fully_covered(now):
        problem = "cover every occurrence for the next ten years; to stop a job, suspend it"
        raise BlockedByCalendars("spec.calendars", problem, schedule)
    return schedule, found
