"""The log line and the count that each attempt and each skip leaves."""

from recur import log, metrics
from recur.api.values import stamp
from recur.job import Job
from recur.model import Record, Result, Run, State, run_id


def own_attempt(job: Job, run: Run, result: Result, action: str) -> None:
    duration = max(0, (result.ended or 0) - result.started) if result.started else 0
    if result.started:
        metrics.DURATION.labels(action).observe(duration)
    _attempt(job, run, result, duration)


def _attempt(job: Job | State, run: Run | Record, result: Result | Record, duration: float) -> None:
    metrics.ATTEMPTS.labels(job.namespace, result.outcome).inc()
    (log.info if result.outcome == "Succeeded" else log.warning)(
        "Attempt",
        job=f"{job.namespace}/{job.name}",
        runId=run_id(job.uid, run.scheduled, run.request),
        attempt=run.attempt,
        trigger=run.trigger,
        scheduledTime=stamp(run.scheduled),
        outcome=result.outcome,
        reason=result.reason,
        detail=result.message,
        httpStatus=result.http_status,
        durationMs=round(duration * 1000),
    )


def noted(state: State, records: list[Record]) -> None:
    """Reports what a decision recorded, but for our own attempts: the executor reports those as they end."""
    for record in records:
        if record.outcome == "Skipped":
            metrics.SKIPS.labels(state.namespace, record.reason).inc(record.count or 1)
            log.info(
                "Skipped",
                job=f"{state.namespace}/{state.name}",
                scheduledTime=stamp(record.scheduled),
                reason=record.reason,
                count=record.count,
            )
        elif record.reason == "OwnerLost":
            _attempt(state, record, record, max(0, record.completed - (record.started or record.completed)))
