"""A Calendar: the dates, holidays and windows that it covers."""

import re
import warnings
from functools import lru_cache

lazy from holidays import country_holidays, registry

from recur.api.base import Invalid, shown, suggestion
from recur.api.calendar import CalendarSpec, Holidays, Window
from recur.api.fields import LABEL_PATTERN
from recur.timing.identity import digest
from recur.timing.moments import Moment, moment
from recur.timing.spans import Spans
from recur.timing.ticks import DAY
from recur.timing.zone import Zone, date_of, number_of

Region = tuple[str, str | None]
_WIDEST_OFFSET = 14 * 3600


def _region(field: str, given: Holidays) -> Region:
    codes = {name.upper(): entry[1] for entry in registry.COUNTRIES.values() for name in entry}
    country = codes.get(given.country.upper())
    if country is None:
        problem = f"there are no holidays for {shown(given.country)}; write an ISO 3166 code such as DE or US"
        raise Invalid(f"{field}.country", problem + suggestion(given.country, codes))
    if given.subdivision is None:
        return country, None
    found = country_holidays(country)
    known = {name.upper(): code for name, code in found.subdivisions_aliases.items()}
    known |= {code.upper(): code for code in found.subdivisions}
    subdivision = known.get(given.subdivision.upper().removeprefix(f"{country}-"))
    if subdivision is None:
        remedy = f"use one of {', '.join(found.subdivisions)}" if known else "remove it"
        raise Invalid(f"{field}.subdivision", f"{country} has no {shown(given.subdivision)}; {remedy}")
    return country, subdivision


@lru_cache(maxsize=4096)
def _holidays(region: Region, year: int) -> dict[int, str]:
    with warnings.catch_warnings(action="ignore"):  # about years for which a lunar table has run out
        found = country_holidays(region[0], region[1], years=year, language="en_US")
    return {number_of(day): name for day, name in found.items()}


def _date(field: str, text: str) -> int:
    read = moment(field, text)
    if not read.whole_day:
        raise Invalid(
            field,
            f'{shown(text)} is not a date such as "2027-12-24", in quotes; for part of a day use windows',
        )
    return read.day


def _window(field: str, given: Window) -> tuple[Moment, Moment]:
    start, end = moment(f"{field}.from", given.start), moment(f"{field}.to", given.end)
    if end.whole_day:
        end = Moment(end.seconds + DAY, exact=False, whole_day=False)
    if end.seconds + (0 if start.exact == end.exact else _WIDEST_OFFSET) <= start.seconds:
        raise Invalid(f"{field}.to", f"{shown(given.end)} is not after from, {shown(given.start)}; swap them")
    return start, end


class Calendar:
    """A valid Calendar. Two that cover the same time are equal, whoever they are shared with."""

    __slots__ = ("_regions", "_shared_with", "_windows", "dates", "fingerprint")

    def __init__(self, spec: CalendarSpec) -> None:
        for index, name in enumerate(spec.shared_with):
            if name != "*" and not re.fullmatch(LABEL_PATTERN, name):
                raise Invalid(f"spec.sharedWith[{index}]", f'{shown(name)} is neither a namespace nor "*"')
        self._shared_with = frozenset(spec.shared_with)
        self.dates = frozenset(_date(f"spec.dates[{i}]", text) for i, text in enumerate(spec.dates))
        self._windows = sorted({_window(f"spec.windows[{i}]", w) for i, w in enumerate(spec.windows)})
        self._regions = sorted(
            {_region(f"spec.holidays[{i}]", h) for i, h in enumerate(spec.holidays)}, key=str
        )
        edges = (f"{edge.seconds:.3f} {edge.exact}" for window in self._windows for edge in window)
        self.fingerprint = digest(*sorted(self.dates), *edges, *self._regions)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calendar) and other.fingerprint == self.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def shares_with(self, namespace: str) -> bool:
        return "*" in self._shared_with or namespace in self._shared_with

    def holidays(self, year: int) -> dict[int, str]:
        """The public holidays of a year, by the number of their day."""
        return {day: name for region in self._regions for day, name in _holidays(region, year).items()}

    def regions_without_holidays(self, year: int) -> list[str]:
        """The ISO 3166 codes for which the holidays package lists nothing in a year."""
        return ["-".join(filter(None, region)) for region in self._regions if not _holidays(region, year)]

    def windows(self, zone: Zone) -> Spans:
        return Spans((start.first(zone), end.first(zone)) for start, end in self._windows)

    def reason(self, at: int, zone: Zone) -> str | None:
        """Why an instant is covered, in words, if it is."""
        day = zone.day_at(at).number
        if holiday := self.holidays(date_of(day).year).get(day):
            return holiday
        return "a listed date" if day in self.dates else "a window" if at in self.windows(zone) else None
