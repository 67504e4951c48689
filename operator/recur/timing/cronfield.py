"""The fields of a cron expression.

croniter expands the expression into each field's values. Before that, each term is checked here, because
croniter's errors name neither the field nor the value, and respelled if croniter would misread it.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from croniter import croniter

from recur.api.base import Invalid, shown
from recur.timing.identity import share

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")


class FieldKind(NamedTuple):
    """One of the six fields, and the values that it takes."""

    name: str
    low: int
    high: int
    size: int  # how many distinct values it has; 0 and 7 are the same day of the week
    example: str
    names: tuple[str, ...] = ()


SECOND = FieldKind("second", 0, 59, 60, "30 0 9 * * *")
MINUTE = FieldKind("minute", 0, 59, 60, "30 9 * * *")
HOUR = FieldKind("hour", 0, 23, 24, "0 9-17 * * *")
DAY_OF_MONTH = FieldKind("day of month", 1, 31, 31, "0 9 1,15 * *")
MONTH = FieldKind("month", 1, 12, 12, "0 9 1 JAN,JUL *", MONTHS)
DAY_OF_WEEK = FieldKind("day of week", 0, 7, 7, "0 9 * * MON-FRI", WEEKDAYS)
KINDS = (SECOND, MINUTE, HOUR, DAY_OF_MONTH, MONTH, DAY_OF_WEEK)

LAST = -1
_RANGE = re.compile(r"(?:[*?]|(\w+)(?:-(\w+))?)(?:/([0-9]{1,9}))?", re.ASCII)
_HASHED = re.compile(r"H(?:\((\w+)-(\w+)\))?(?:/([0-9]{1,9}))?", re.ASCII)
_FROM_END = re.compile(r"L(?:-([0-9]{1,2}))?")
_NEAREST = re.compile(r"(L|[0-9]+)W")
_NTH = re.compile(r"([0-9]+|[A-Z]{3,})(?:L|#([0-9]{1,9}))")


class Field(NamedTuple):
    """What one field of an expression matches."""

    values: tuple[int, ...]
    star: bool  # whether a CronJob would take it for unrestricted
    from_end: tuple[int, ...] = ()  # L and L-2: days before the month's last
    nearest: tuple[int, ...] = ()  # 15W and LW: the weekday nearest to these days, or to LAST
    nth: tuple[tuple[int, int], ...] = ()  # 5#3 and 5L: a weekday, and which of the month's or LAST


# croniter takes about 0.1 ms for an expression, so one whose fields have all been seen is not expanded again.
_known: dict[tuple[FieldKind, str], Field] = {}


class _BadTerm(ValueError):
    """A term that is refused, with the words that are to follow its field's name."""


def named(word: str, names: tuple[str, ...]) -> int | None:
    """The index of the name that a word spells out, or shortens to three letters or more."""
    found = (place for place, name in enumerate(names) if name.upper().startswith(word.upper()))
    return next(found, None) if len(word) >= 3 else None


def _value(kind: FieldKind, word: str) -> int:
    if word.isdecimal():
        if not kind.low <= int(word) <= kind.high:
            raise _BadTerm(f"value {word[:20]} is out of range ({kind.low}-{kind.high})")
        return int(word)
    if (place := named(word, kind.names)) is not None:
        return kind.low + place
    if word == "R":
        raise _BadTerm("is R, which would differ each time it is read; use H for a stable spread")
    raise _BadTerm(f"value {shown(word)} is not a number{' or a name' if kind.names else ''}")


def _step(kind: FieldKind, word: str | None) -> int:
    step = int(word or 1)
    if step == 0:
        raise _BadTerm("has a step of 0; a step is at least 1")
    if step > kind.size:
        units = {SECOND: f"{step}s", MINUTE: f"{step}m", HOUR: f"{step}h", DAY_OF_MONTH: f"{step}d"}
        remedy = f'"@every {units[kind]}"' if kind in units else "@every, or recurrence with every"
        raise _BadTerm(
            f"step {step} is longer than the field, which starts again after {kind.size}; use {remedy}"
        )
    return step


def _for_croniter(kind: FieldKind, term: str) -> str:
    """A value, range or step in numbers, since croniter takes no full names and few uses of `?`."""
    match = _RANGE.fullmatch(term)
    if match is None:
        raise _BadTerm(f"has {shown(term)}, which is not a value, a range or a step")
    ends = [_value(kind, word) for word in match.group(1, 2) if word]
    step = f"/{_step(kind, match[3])}" if match[3] else ""
    if len(ends) == 2 and ends[0] - ends[1] in (0, kind.size):  # croniter reads 9-9 and 7-0 as every value
        return str(ends[0])
    return ("-".join(map(str, ends)) or "*") + step


def _prepare(kind: FieldKind, text: str) -> tuple[str, Field]:
    """The terms that croniter is to expand, and a Field that has all but their values.

    Terms that depend on the month are kept back: croniter lacks L-2 and LW, refuses W and # beside other
    terms, and moves 31W into shorter months.
    """
    terms, from_end, nearest, nth = [], set(), set(), set()
    for term in text.split(","):
        if kind is DAY_OF_MONTH and (match := _FROM_END.fullmatch(term)):
            from_end.add(int(match[1] or 0))
        elif kind is DAY_OF_MONTH and (match := _NEAREST.fullmatch(term)):
            nearest.add(LAST if match[1] == "L" else _value(kind, match[1]))
        elif kind is DAY_OF_WEEK and (match := _NTH.fullmatch(term)):
            if match[2] and not 1 <= int(match[2]) <= 5:
                raise _BadTerm(f"value #{match[2]} is out of range (1-5)")
            nth.add((_value(kind, match[1]) % 7, int(match[2] or LAST)))
        else:
            terms.append(_for_croniter(kind, term))
    star = "*" in terms or "*/1" in terms  # croniter would take */1 for a restriction
    field = Field((), star, tuple(sorted(from_end)), tuple(sorted(nearest)), tuple(sorted(nth)))
    return ",".join(terms), field


def _map_fields[T](read: Callable[[FieldKind, str], T], fields: list[str]) -> list[T]:
    """Reads each of five or six fields, and names the field in any error."""
    found = []
    for position, (kind, text) in enumerate(zip(KINDS[-len(fields) :], fields, strict=True), 1):
        try:
            found.append(read(kind, text))
        except _BadTerm as error:
            problem = f'{kind.name} (field {position}) {error}; a valid schedule is "{kind.example}"'
            raise Invalid("spec.schedule", problem) from None
    return found


def read_fields(fields: list[str]) -> list[Field]:
    """Reads five or six fields in upper case and without H. The result has six, with seconds first."""
    keys = list(zip(KINDS, ["0", *fields][-6:], strict=True))
    if not all(key in _known for key in keys):
        if len(_known) > 4096:
            _known.clear()
        prepared = [_prepare(SECOND, "0"), *_map_fields(_prepare, fields)][-6:]
        expression = " ".join(terms or "*" for terms, _ in prepared)
        *others, seconds = croniter.expand(expression, second_at_beginning=True)[0]
        for (kind, text), (terms, field), found in zip(keys, prepared, [seconds, *others], strict=True):
            values = range(kind.low, kind.low + kind.size) if "*" in found else map(int, found)
            _known[kind, text] = field._replace(values=tuple(values)) if terms else field
    return [_known[key] for key in keys]


def resolve_hashes(fields: list[str], job: str) -> list[str]:
    """Replaces each H with its values for one job. croniter's own hash would move existing jobs."""

    def resolve(kind: FieldKind, term: str) -> str:
        match = _HASHED.fullmatch(term)
        if match is None:
            return term
        top = 28 if kind is DAY_OF_MONTH else kind.low + kind.size - 1  # a day that every month has
        low, high = (_value(kind, match[1]), _value(kind, match[2])) if match[1] else (kind.low, top)
        count = kind.size if high - low == kind.size else (high - low) % kind.size + 1
        step = _step(kind, match[3]) if match[3] else count
        first = low - kind.low + int(share(job, kind.name) * min(step, count))
        return ",".join(str(n % kind.size + kind.low) for n in range(first, low - kind.low + count, step))

    return _map_fields(lambda kind, text: ",".join(resolve(kind, term) for term in text.split(",")), fields)
