"""Times as a manifest writes them: a date, a local date and time, or an instant."""

import math
import re
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from recur.api.base import Invalid, shown
from recur.api.fields import TIME_PATTERN
from recur.api.spec import MissingTimePolicy
from recur.timing.ticks import DAY
from recur.timing.zone import END, Zone, number_of

_TIME = re.compile(TIME_PATTERN)
_EARLIEST = -70 * 365 * DAY


class Moment(NamedTuple):
    """A time from a manifest, which needs a zone to become an instant unless it is `exact`."""

    seconds: float  # an instant if `exact`, and otherwise a wall time
    exact: bool
    whole_day: bool

    @property
    def day(self) -> int:
        return int(self.seconds // DAY)

    def wall(self, zone: Zone) -> int:
        whole = math.floor(self.seconds)
        return whole + zone.offset(whole) if self.exact else whole

    def instant(self, zone: Zone, missing: MissingTimePolicy) -> int | None:
        """The first whole second that is not before it."""
        whole = math.ceil(self.seconds)
        return whole if self.exact else zone.instant(whole, missing)

    def first(self, zone: Zone) -> int:
        """The moment as an inclusive lower bound."""
        return self.instant(zone, "EndOfGap") or 0

    def floor(self, zone: Zone) -> int:
        """The last whole second that is not after it; of a date, the start."""
        return math.floor(self.seconds) if self.exact else self.first(zone)

    def last(self, zone: Zone, missing: MissingTimePolicy = "EndOfGap") -> int:
        """The moment as an inclusive upper bound."""
        if self.whole_day:
            return zone.day(self.day).end - 1
        whole = self._replace(seconds=math.floor(self.seconds))
        return whole.instant(zone, missing) or whole.first(zone)


@lru_cache(maxsize=8192)
def _read(text: str) -> Moment:
    if not _TIME.fullmatch(text):
        raise ValueError(text)
    read = datetime.fromisoformat(text.upper())
    offset = read.utcoffset()
    seconds = number_of(read.date()) * DAY + read.hour * 3600 + read.minute * 60 + read.second
    precise = seconds + read.microsecond / 1e6 - (offset.total_seconds() if offset else 0)
    return Moment(min(max(precise, _EARLIEST), END + 2 * DAY), offset is not None, len(text) == 10)


def moment(field: str, text: str) -> Moment:
    try:
        return _read(text)
    except ValueError:
        raise Invalid(
            field,
            f"{shown(text)} is not a date or time that exists;"
            " write it as 2027-03-01, 2027-03-01T09:00:00 or 2027-03-01T09:00:00Z",
        ) from None
