"""The readable summary of a spec that is stored beside a job's state. It has nothing that a run sends."""

from itertools import islice
from typing import Any

import msgspec

from recur.job import Job

_MOST_LABELS = 100  # the summary is part of every write of the job


def definition(job: Job) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if spec := job.spec:
        found = {
            "schedule": spec.schedule,
            "recurrence": spec.recurrence and msgspec.to_builtins(spec.recurrence),
            "rrule": spec.rrule,
            "runAt": spec.run_at,
            "startAt": spec.start_at,
            "endAt": spec.end_at,
            "timeZone": spec.time_zone,
            "concurrencyPolicy": spec.concurrency_policy,
            "missedRunPolicy": spec.missed_run_policy,
            "concurrencyKey": spec.concurrency_key,
            "queue": spec.queue,
            "priority": spec.priority,
            "action": spec.action,
        }
    if job.labels:
        found["labels"] = dict(islice(job.labels.items(), _MOST_LABELS))
    return {field: value for field, value in found.items() if value is not None}
