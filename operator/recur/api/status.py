"""The status of a RecurringJob."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

RECENT = 10  # records in status
Phase = Literal["Active", "Suspended", "Paused", "Completed", "Invalid"]
Trigger = Literal["Schedule", "Manual", "Backfill"]
Outcome = Literal[
    "Succeeded", "Failed", "Deferred", "Interrupted", "Replaced", "Cancelled", "Skipped", "StateLost"
]


class Shown(msgspec.Struct, rename="camel", frozen=True, omit_defaults=True, gc=False):
    """A part of status. Unknown fields are passed over, so that a rollback can read it."""


class Condition(Shown, frozen=True):
    type: Annotated[str, Meta(description="What it is about, such as Ready.")]
    status: Annotated[str, Meta(description="True, False or Unknown.")]
    reason: Annotated[str, Meta(description="Why, in one word.")]
    message: Annotated[str, Meta(description="Why, in a sentence.")]
    last_transition_time: Annotated[str, Meta(description="When the status last changed.")]
    observed_generation: Annotated[int, Meta(description="The generation that was judged.")]


class ObjectRef(Shown, frozen=True):
    api_version: Annotated[str, Meta(description="The object's API version.")]
    kind: Annotated[str, Meta(description="Its kind.")]
    name: Annotated[str, Meta(description="Its name, in the job's namespace.")]


class ActiveRun(Shown, frozen=True):
    run_id: Annotated[str, Meta(description="The same for every attempt of a run.")]
    attempt: Annotated[int, Meta(description="Counts from 1.")]
    trigger: Annotated[Trigger, Meta(description="What started the run.")]
    scheduled_time: Annotated[str, Meta(description="The occurrence.")]
    running_since: Annotated[str, Meta(description="When the attempt started.")]
    request: Annotated[str | None, Meta(description="The request that asked for a manual run.")] = None
    retried_by: Annotated[str | None, Meta(description="The request that has the run tried again.")] = None
    object: Annotated[ObjectRef | None, Meta(description="What the attempt created.")] = None


class RecentRun(Shown, frozen=True):
    id: Annotated[str, Meta(description="The record's id in history.")]
    outcome: Annotated[Outcome, Meta(description="How it ended.")]
    reason: Annotated[str, Meta(description="Why, in one word.")]
    trigger: Annotated[Trigger, Meta(description="What started the run.")]
    scheduled_time: Annotated[str, Meta(description="The occurrence, or the first of a stretch.")]
    completion_time: Annotated[str, Meta(description="When it ended.")]
    message: Annotated[str | None, Meta(description="Why, in a sentence.")] = None
    run_id: Annotated[str | None, Meta(description="The same for every attempt of a run.")] = None
    attempt: Annotated[int | None, Meta(description="Counts from 1.")] = None
    request: Annotated[str | None, Meta(description="The request that asked for a manual run.")] = None
    retried_by: Annotated[str | None, Meta(description="The request that has the run tried again.")] = None
    start_time: Annotated[str | None, Meta(description="When the attempt started.")] = None
    duration_ms: Annotated[int | None, Meta(description="How long the attempt took.")] = None
    http_status: Annotated[int | None, Meta(description="The status of the response.")] = None
    object_name: Annotated[str | None, Meta(description="The object that the attempt created.")] = None
    final: Annotated[bool | None, Meta(description="Whether the run ended with this record.")] = None
    count: Annotated[int | None, Meta(description="Occurrences in a stretch of skips.")] = None
    last_scheduled_time: Annotated[str | None, Meta(description="The end of that stretch.")] = None


class RequestProgress(Shown, frozen=True):
    request: Annotated[str, Meta(description="The value of the run-requested-at annotation.")]
    total: Annotated[int, Meta(description="The runs that it asked for.")]
    succeeded: Annotated[int, Meta(description="Those that succeeded.")]
    failed: Annotated[int, Meta(description="Those that ended in any other way.")]
    finished: Annotated[bool, Meta(description="Whether nothing of it is left to run.")]
    refusal: Annotated[str | None, Meta(description="Why the request was not carried out.")] = None


class Status(Shown, frozen=True):
    observed_generation: Annotated[int, Meta(description="The generation that this status describes.")] = -1
    phase: Annotated[Phase | None, Meta(description="For display; scripts read the conditions.")] = None
    schedule: Annotated[str | None, Meta(description="The timing in short, for display.")] = None
    time_zone: Annotated[str | None, Meta(description="The zone in force, for display.")] = None
    last_result: Annotated[str | None, Meta(description="The last attempt's outcome, for display.")] = None
    message: Annotated[str | None, Meta(description="What most needs attention, for display.")] = None
    next_run_time: Annotated[str | None, Meta(description="When the next run or retry starts.")] = None
    last_schedule_time: Annotated[str | None, Meta(description="The last occurrence started.")] = None
    last_successful_time: Annotated[str | None, Meta(description="When a run last succeeded.")] = None
    last_successful_schedule_time: Annotated[
        str | None, Meta(description="The latest occurrence that succeeded.")
    ] = None
    run_count: Annotated[int | None, Meta(description="Runs that succeeded.")] = None
    scheduled_run_count: Annotated[int | None, Meta(description="Scheduled runs that started.")] = None
    series_run_count: Annotated[
        int | None, Meta(description="Those since the timing last changed: what maxRuns counts.")
    ] = None
    consecutive_failures: Annotated[
        int | None, Meta(description="Transient failures since the last success or pause.")
    ] = None
    failures_since_success: Annotated[
        int | None, Meta(description="Attempts that failed since the last success, in any way.")
    ] = None
    timing_hash: Annotated[str | None, Meta(description="Changes with the job's timing.")] = None
    active: Annotated[tuple[ActiveRun, ...], Meta(description="Attempts under way.")] = ()
    recent_runs: Annotated[tuple[RecentRun, ...], Meta(description="The last 10 records, newest first.")] = ()
    run_requests: Annotated[
        tuple[RequestProgress, ...],
        Meta(description="The progress of recent requests by annotation, oldest first."),
    ] = ()
    last_handled_run_request: Annotated[
        str | None, Meta(description="The last run-requested-at annotation that was taken up.")
    ] = None
    last_handled_resume_request: Annotated[
        str | None, Meta(description="The last resume-requested-at annotation that was taken up.")
    ] = None
    served_by: Annotated[
        str | None, Meta(description="The install that runs the job: the namespace and name of its Lease.")
    ] = None
    wanted_by: Annotated[
        str | None, Meta(description="Another install that selects the job. The serving one removes this.")
    ] = None
    handover: Annotated[
        str | None, Meta(description="The job's state while it moves between installs. Not for reading.")
    ] = None
    conditions: Annotated[tuple[Condition, ...], Meta(description="The job's state.")] = ()

    def condition(self, kind: str) -> Condition | None:
        return next((found for found in self.conditions if found.type == kind), None)

    def holds(self, kind: str) -> Condition | None:
        """The condition of that type, if it is true."""
        found = self.condition(kind)
        return found if found and found.status == "True" else None
