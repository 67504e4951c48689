"""The spec of a Calendar."""

from typing import Annotated

from msgspec import Meta, field

from recur.api.base import Model
from recur.api.fields import MAX_DATES, Date, Time


class Window(Model, frozen=True):
    """A stretch of time that a Calendar covers."""

    start: Annotated[
        Time, Meta(description="The first moment covered. Without an offset it is in each job's zone.")
    ] = field(name="from")
    end: Annotated[
        Time, Meta(description="The first moment that is free again. A date covers its whole day.")
    ] = field(name="to")


class Holidays(Model, frozen=True):
    """The public holidays of a country, or of a part of it."""

    country: Annotated[str, Meta(min_length=2, max_length=64, description="An ISO 3166 code, such as DE.")]
    subdivision: Annotated[
        Annotated[str, Meta(min_length=1, max_length=64)] | None,
        Meta(description="A state or region of that country, such as BY."),
    ] = None


class CalendarSpec(Model, frozen=True):
    """The time that a Calendar covers, and the namespaces that may use it."""

    dates: Annotated[
        tuple[Date, ...], Meta(max_length=MAX_DATES, description="Whole days, in each job's zone.")
    ] = ()
    windows: Annotated[
        tuple[Window, ...],
        Meta(max_length=500, description="Stretches of time. They also hold back retries and catch-up."),
    ] = ()
    holidays: Annotated[
        tuple[Holidays, ...], Meta(max_length=32, description="Public holidays, in each job's zone.")
    ] = ()
    shared_with: Annotated[
        tuple[Annotated[str, Meta(max_length=63)], ...],
        Meta(max_length=1000, description='Other namespaces whose jobs may use this calendar, or "*".'),
    ] = ()
