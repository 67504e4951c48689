"""The spec and status of a RunRequest."""

from typing import Annotated, Literal

from msgspec import Meta, field

from recur.api.base import Model
from recur.api.fields import MAX_PARAMETERS, Name, Time
from recur.api.status import Condition, RecentRun, Shown

EVERY_RUN = "all"  # what `cancel` takes in place of a run id
KEPT_FOR = 86400  # seconds from a request's end to its deletion
MOST_OPEN = 1000  # requests for one job
MODES = ("occurrence", "range", "retry", "cancel")
RequestPhase = Literal["Pending", "Running", "Succeeded", "Failed", "Cancelled", "Refused"]
_RunId = Annotated[str, Meta(max_length=64)]


class Range(Model, frozen=True):
    """A stretch of past occurrences."""

    start: Annotated[
        Time, Meta(description="The first time included. Without an offset, in the job's zone.")
    ] = field(name="from")
    end: Annotated[Time, Meta(description="The last time included. A date includes its whole day.")] = field(
        name="to"
    )


class RequestSpec(Model, frozen=True):
    """What is asked of a job. Without occurrence, range, retry or cancel, it is one run now."""

    job: Annotated[Name, Meta(description="The RecurringJob, in this namespace.")]
    parameters: Annotated[
        dict[str, str],
        Meta(max_length=MAX_PARAMETERS, description="Values for the job's parameters: 4 KiB of text in all."),
    ] = field(default_factory=dict)
    reason: Annotated[Annotated[str, Meta(max_length=512)] | None, Meta(description="Why, for history.")] = (
        None
    )
    occurrence: Annotated[
        Time | None, Meta(description="Runs this past occurrence again, under a new run id.")
    ] = None
    range: Annotated[
        Range | None, Meta(description="Runs each past occurrence in the range, in order, under new run ids.")
    ] = None
    retry: Annotated[
        _RunId | None, Meta(description="The id of a failed or missed run, to try it again under that id.")
    ] = None
    cancel: Annotated[_RunId | None, Meta(description='The id of an open run to stop, or "all".')] = None


class RequestStatus(Shown, frozen=True):
    observed_generation: Annotated[int, Meta(description="The generation that this status describes.")] = -1
    phase: Annotated[RequestPhase | None, Meta(description="How the request stands.")] = None
    reason: Annotated[str | None, Meta(description="Why, in one word.")] = None
    message: Annotated[str | None, Meta(description="Why, in a sentence.")] = None
    job_uid: Annotated[str | None, Meta(description="The UID of the job that has taken it up.")] = None
    total: Annotated[int | None, Meta(description="The runs that it is about.")] = None
    succeeded: Annotated[
        int | None, Meta(description="Those that succeeded; for cancel, that were stopped.")
    ] = None
    failed: Annotated[int | None, Meta(description="Those that ended in any other way.")] = None
    run_id: Annotated[str | None, Meta(description="The id of its run, if it asks for one only.")] = None
    completion_time: Annotated[
        str | None, Meta(description="When it finished. It is deleted a day later.")
    ] = None
    recent_runs: Annotated[tuple[RecentRun, ...], Meta(description="Its last 10 records, newest first.")] = ()
    conditions: Annotated[tuple[Condition, ...], Meta(description="Finished, and then also Succeeded.")] = ()
