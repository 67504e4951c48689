"""A job's timing as an English phrase."""

from collections.abc import Callable, Sequence

from recur.service.jobs import ParsedJob
from recur.timing.cron import Cron, CronDays, read_schedule, without_hashes
from recur.timing.cronfield import LAST, MONTHS, WEEKDAYS
from recur.timing.moments import moment
from recur.timing.periodic import completed
from recur.timing.recurrence import as_rule, interval_of
from recur.timing.rrule import Rule, read_rrule
from recur.timing.ticks import Times
from recur.timing.zone import zone_named

_UNITS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}


def _joined(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def _listed(values: Sequence[int], word: Callable[[int], str] = str) -> str:
    if len(values) > 2 and list(values) == list(range(values[0], values[-1] + 1)):
        return f"{word(values[0])} to {word(values[-1])}"
    return _joined([word(value) for value in values])


def _ordinal(number: int) -> str:
    if number < 0:
        return "last" if number == LAST else f"{_ordinal(-number)} last"
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def _every(number: int, unit: str) -> str:
    return f"every {unit}" if number == 1 else f"every {number} {unit}s"


def _within(values: tuple[int, ...], size: int, unit: str) -> str:
    if len(values) > 1 and size % len(values) == 0 and values == tuple(range(0, size, size // len(values))):
        return _every(size // len(values), unit)
    return f"{unit}{'s' * (len(values) > 1)} {_listed(values)}"


def _times(times: Times) -> str:
    if times.size <= 4:
        clock = (f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in map(times.at, range(times.size)))
        return f"at {_joined([text.removesuffix(':00') for text in clock])}"
    parts = [_within(times.seconds, 60, "second")] if times.seconds != (0,) else []
    for values, size, unit in (times.minutes, 60, "minute"), (times.hours, 24, "hour"):
        if len(values) < size or not parts or not parts[-1].startswith("every"):
            parts.append(_within(values, size, unit))
    return ("" if parts[0].startswith("every") else "at ") + " of ".join(parts)


def _months(months: Sequence[int]) -> list[str]:
    return [f"in {_listed(months, lambda month: MONTHS[month - 1])}"] if 0 < len(months) < 12 else []


def _cron_days(days: CronDays) -> str:
    of_month, of_week = days.of_month, days.of_week
    dated = [f"the {_listed(of_month.values, _ordinal)}"] if of_month.values else []
    dated += [f"the {_ordinal(-1 - back)} day" for back in of_month.from_end]
    dated += [
        "the last weekday" if day == LAST else f"the weekday nearest the {_ordinal(day)}"
        for day in of_month.nearest
    ]
    weekly = [_listed(of_week.values, WEEKDAYS.__getitem__)] if of_week.values else []
    weekly += [f"the {_ordinal(place)} {WEEKDAYS[day]} of the month" for day, place in of_week.nth]
    parts = [] if of_month.star else [f"on {_joined(dated)} of the month"]
    parts += [] if of_week.star else [f"on {_joined(weekly)}"]
    return " ".join([" and also ".join(parts) or "every day", *_months(days.months.values)])


def _rule(rule: Rule) -> str:
    unit = _UNITS[rule.frequency]
    parts = [_every(rule.interval, unit), *_months(rule.months)]
    if rule.weeks:
        parts.append(f"in the {_listed(rule.weeks, _ordinal)} week")
    for days, whole in (rule.month_days, "month"), (rule.year_days, "year"):
        if days:
            parts.append(f"on the {_listed(days, _ordinal)} day of the {whole}")
    if rule.weekdays:
        names = [f"the {_ordinal(n)} " * bool(n) + WEEKDAYS[(day + 1) % 7] for day, n in rule.weekdays]
        parts.append(f"on {_joined(names)}")
    text = " ".join([*parts, _times(Times(rule.hours, rule.minutes, rule.seconds))])
    if rule.positions:
        text += f", but only the {_listed(rule.positions, _ordinal)} of these in each {unit}"
    return text + (f", {rule.total} times" if rule.total else "")


def in_words(job: ParsedJob) -> str:
    spec = job.spec
    if spec.schedule is not None:
        read = read_schedule(without_hashes(spec.schedule, f"{job.namespace}/{job.name}"))
        if isinstance(read, Cron):
            return f"{_times(read.times)}, {_cron_days(read.days)}"
        if read is None:
            return "only on request"
        size, unit = next(u for u in ((3600, "hour"), (60, "minute"), (1, "second")) if read % u[0] == 0)
        return _every(read // size, unit)
    if (given := spec.recurrence) is not None:
        if (interval := interval_of(given)) == "Minute":
            return _every(given.every, "minute")
        if interval == "Hourly":
            return f"{_every(given.every, 'hour')} at minute {given.at_minute}"
        return _rule(as_rule(given, interval))
    if spec.rrule is not None and spec.start_at is not None:
        start = moment("spec.startAt", spec.start_at).wall(zone_named(spec.time_zone))
        return _rule(completed(read_rrule(spec.rrule), start))
    return f"once, at {spec.run_at}"
