"""The spec of a RecurringJob."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from recur.api.actions import Patch, Resource
from recur.api.base import Model
from recur.api.fields import (
    MAX_DATES,
    MAX_EVERY,
    MAX_PARAMETERS,
    Count,
    Duration,
    Name,
    ParameterValue,
    Positive,
    Time,
)
from recur.api.http import Http
from recur.api.values import seconds

ConcurrencyPolicy = Literal["Forbid", "Queue", "Replace", "Allow"]
MissingTimePolicy = Literal["EndOfGap", "Shift", "Skip"]
CalendarAction = Literal["Skip", "Previous", "Next"]

TIMINGS = ("schedule", "recurrence", "rrule", "runAt")
ACTIONS = ("http", "jobTemplate", "resource", "patch")
PATCH_TIMEOUT = 60  # seconds, for all the objects of one run

# Each interval, with the fields that it needs. It takes no others, besides `every` and `atMinute`.
INTERVALS = {
    "Minute": (),
    "Hourly": (),
    "Daily": ("atHour",),
    "Weekly": ("atHour", "weekdays"),
    "Monthly": ("atHour", "dayOfMonth"),
    "MonthlyFirst": ("atHour",),
    "MonthlyLast": ("atHour",),
    "Yearly": ("atHour", "dayOfMonth", "month"),
}
# JavaScript, in which editors check the schema, has no flag for ignoring case within a pattern.
_WEEKDAY = (
    "^([Ss][Uu][Nn]|[Mm][Oo][Nn]|[Tt][Uu][Ee]|[Ww][Ee][Dd]|[Tt][Hh][Uu]|[Ff][Rr][Ii]|[Ss][Aa][Tt])[A-Za-z]*$"
)
SPELLINGS = {name: name for name in INTERVALS}
SPELLINGS |= {name.replace("Monthly", "Monthly_").rstrip("_").upper(): name for name in INTERVALS}


class Recurrence(Model, frozen=True):
    """A job's timing in named fields, as an alternative to cron."""

    interval: Annotated[
        str,
        Meta(
            max_length=32,
            description="Minute, Hourly, Daily, Weekly, Monthly, MonthlyFirst, MonthlyLast or Yearly.",
        ),
    ]
    every: Annotated[
        int,
        Meta(ge=1, le=MAX_EVERY, description="Runs in every Nth interval, from the one that holds startAt."),
    ] = 1
    at_minute: Annotated[int, Meta(ge=0, le=59, description="The local minute. Minute ignores it.")] = 0
    at_hour: Annotated[
        Annotated[int, Meta(ge=0, le=23)] | None,
        Meta(description="The local hour. Daily and longer intervals need it."),
    ] = None
    weekdays: Annotated[
        tuple[Annotated[int | str, Meta(extra_json_schema={"pattern": _WEEKDAY})], ...],
        Meta(max_length=64, description="For Weekly: names such as Mon, or 0 (Sunday) to 6."),
    ] = ()
    day_of_month: Annotated[
        Annotated[int, Meta(ge=1, le=31)] | None,
        Meta(description="For Monthly and Yearly. A month that lacks the day has no run."),
    ] = None
    month: Annotated[
        Annotated[int, Meta(ge=1, le=12)] | None, Meta(description="For Yearly: 1 is January.")
    ] = None


class CalendarRef(Model, frozen=True):
    """A Calendar that a job uses, and what happens to the occurrences that it covers."""

    name: Annotated[Name, Meta(description="The Calendar's name.")]
    namespace: Annotated[
        Name | None, Meta(description="Its namespace, if not the job's. It must be shared with the job's.")
    ] = None
    action: Annotated[
        CalendarAction,
        Meta(description="Drops a covered occurrence, or moves it to the nearest free weekday."),
    ] = "Skip"


class Retry(Model, frozen=True):
    """How often and how soon a run is tried again."""

    max_attempts: Annotated[Positive, Meta(description="Attempts for one run, the first included.")] = 5
    initial_delay: Annotated[Duration, Meta(description="The wait before the first retry; it doubles.")] = (
        "30s"
    )
    max_delay: Annotated[Duration, Meta(description="The longest wait between attempts.")] = "15m"
    on_status: Annotated[
        tuple[Annotated[int, Meta(ge=300, le=599)], ...],
        Meta(max_length=300, description="HTTP statuses to retry besides 5xx, 408, 425 and 429."),
    ] = ()


class Parameter(Model, frozen=True):
    """A value that a RunRequest may give to a run."""

    name: Annotated[
        str, Meta(max_length=63, description="A run has customer-id as $(RECUR_PARAM_CUSTOMER_ID).")
    ]
    default: Annotated[
        ParameterValue | None,
        Meta(description="For scheduled runs, and requests that give no value. Unset: a value is required."),
    ] = None
    values: Annotated[
        tuple[ParameterValue, ...], Meta(max_length=256, description="The only values allowed. Unset: any.")
    ] = ()

    @property
    def variable(self) -> str:
        return f"RECUR_PARAM_{self.name.upper().replace('-', '_')}"


class Spec(Model, frozen=True):
    """When a RecurringJob runs, and what each run does."""

    schedule: Annotated[
        Annotated[str, Meta(max_length=1024)] | None,
        Meta(description="Cron with five fields, or six with seconds first; or @daily, @every 90s, @manual."),
    ] = None
    recurrence: Annotated[
        Recurrence | None, Meta(description="The timing as named fields, such as every other Tuesday.")
    ] = None
    rrule: Annotated[
        Annotated[str, Meta(max_length=2048)] | None,
        Meta(description="An RFC 5545 rule with FREQ=DAILY or longer. Its DTSTART is startAt."),
    ] = None
    run_at: Annotated[Time | None, Meta(description="The time of a job that runs once.")] = None
    time_zone: Annotated[
        str, Meta(max_length=64, description="The IANA zone of every local time and date in this spec.")
    ] = "UTC"
    missing_time_policy: Annotated[
        MissingTimePolicy,
        Meta(description="If clocks jump from 02:00 to 03:00, 02:30 runs at 03:00, at 03:30, or not at all."),
    ] = "EndOfGap"
    start_at: Annotated[
        Time | None, Meta(description="Nothing runs before this. Every-N rules count from it.")
    ] = None
    end_at: Annotated[
        Time | None, Meta(description="Nothing runs after this. A date includes its whole day.")
    ] = None
    max_runs: Annotated[
        Positive | None,
        Meta(description="The series ends once this many scheduled runs have started under its timing."),
    ] = None
    skip_dates: Annotated[
        tuple[Time, ...],
        Meta(max_length=MAX_DATES, description="Local dates to leave out, or times of single occurrences."),
    ] = ()
    skip_until: Annotated[Time | None, Meta(description="Leaves out occurrences before this.")] = None
    calendars: Annotated[
        tuple[CalendarRef, ...], Meta(max_length=16, description="Holidays and freezes to keep clear of.")
    ] = ()
    jitter: Annotated[
        Duration | None, Meta(description="Delays each run by a share of this that the job's name decides.")
    ] = None
    suspend: Annotated[bool, Meta(description="Stops scheduled runs and retries from starting.")] = False
    missed_run_policy: Annotated[
        Literal["RunOnce", "RunAll"],
        Meta(description="Whether only the latest missed occurrence runs, or each of them in order."),
    ] = "RunOnce"
    catch_up_interval: Annotated[
        Duration | None,
        Meta(description="The pace of RunAll. Unset: 1m, or half the period if that is shorter."),
    ] = None
    starting_deadline_seconds: Annotated[
        Annotated[int, Meta(ge=0, le=2**53)] | None,
        Meta(description="An occurrence that cannot start within this many seconds is dropped."),
    ] = None

    http: Annotated[Http | None, Meta(description="Each run sends this request.")] = None
    job_template: Annotated[
        dict[str, Any] | None, Meta(description="Each run creates this Job, as in a CronJob.")
    ] = None
    resource: Annotated[Resource | None, Meta(description="Each run creates this object.")] = None
    patch: Annotated[Patch | None, Meta(description="Each run makes this change to existing objects.")] = None
    parameters: Annotated[
        tuple[Parameter, ...],
        Meta(max_length=MAX_PARAMETERS, description="Variables whose values a RunRequest may set."),
    ] = ()
    successful_jobs_history_limit: Annotated[Count, Meta(description="Jobs to keep that succeeded.")] = 3
    failed_jobs_history_limit: Annotated[Count, Meta(description="Jobs to keep that failed.")] = 1

    keep_output: Annotated[
        bool,
        Meta(
            description="History keeps a failed pod's log, and a response even if the request used a Secret."
        ),
    ] = False

    retry: Annotated[Retry, Meta(description="How transient failures are tried again.")] = Retry()
    pause_after_failures: Annotated[
        Count, Meta(description="This many transient failures in a row pause the job. 0: never.")
    ] = 5
    resume_after: Annotated[
        Annotated[int | str | None, Meta(extra={"format": "duration or 0"})],
        Meta(description="How long a pause lasts. Unset: 1m, doubling up to 15m. 0: until it is resumed."),
    ] = None
    ttl_seconds_after_finished: Annotated[
        Count | None, Meta(description="A finished one-shot job is deleted after this many seconds.")
    ] = None

    concurrency_policy: Annotated[
        ConcurrencyPolicy,
        Meta(description="While a run is under way, the next is skipped, waits, replaces it, or overlaps."),
    ] = "Forbid"
    concurrency_key: Annotated[
        Annotated[str, Meta(min_length=1, max_length=253)] | None,
        Meta(description="Jobs of a namespace that share a key run one at a time, in order."),
    ] = None
    queue: Annotated[
        Name | None, Meta(description="A RunQueue of this namespace, whose limits the job's runs keep to.")
    ] = None
    priority: Annotated[
        int, Meta(ge=-(2**53), le=2**53, description="Within a namespace, higher goes first when runs wait.")
    ] = 0

    @property
    def action(self) -> str:
        """The name of the field that says what a run does."""
        return (
            "http" if self.http else "resource" if self.resource else "patch" if self.patch else "jobTemplate"
        )

    @property
    def creates(self) -> bool:
        """Whether a run creates an object, as opposed to sending a request or a patch."""
        return not (self.http or self.patch)

    @property
    def send_timeout(self) -> float:
        """The seconds for which an attempt's request or patch may be under way."""
        return seconds(self.http.timeout) if self.http else PATCH_TIMEOUT if self.patch else 0
