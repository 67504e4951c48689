"""Checks that each RunRequest was carried out once, and that its status says what happened. Pure."""

import math
from collections import Counter, defaultdict

from recur.api.values import instant

_NO_JOB = ("JobNotFound", "Deleted")


def check_requests(evidence, lost_state_between):
    records, tagged, successes = defaultdict(list), defaultdict(list), {}
    for record in sorted(evidence.records, key=lambda record: record["sequence"]):
        records[record.get("retriedBy") or record.get("request")].append(record)
        earlier = successes.get(record.get("runId"))
        if earlier and "retriedBy" in record and not lost_state_between(earlier, record["sequence"] / 1e6):
            yield "request", f"{record['_id']} tries a run again that had succeeded"
        if record["outcome"] == "Succeeded":
            successes[record["runId"]] = record["sequence"] / 1e6
    for arrival in evidence.arrivals:
        tagged[arrival.run_id].append(arrival.headers.get("Tag", ""))
    deleted = {life.uid for life in evidence.lives if life.deleted}
    for life in {(life.namespace, life.name): life for life in evidence.lives}.values():
        for request in life.requests:
            if request.status and request.status["reason"] in _NO_JOB and request.job_uid not in deleted:
                yield "request", f"{life.name}: {request}: its job exists"
            lost = lost_state_between(request.created, _end(request))
            for problem in _problems(request, records[request.text], tagged, lost):
                yield "request", f"{life.name}: {request}: {problem}"


def _end(request):
    """History may still be lost a while after the status was written."""
    return instant(request.status["completionTime"]) + 70 if request.status else math.inf


def _problems(request, records, tagged, lost):
    status, spec = request.status, request.spec
    runs = {record["runId"] for record in records if "runId" in record}
    tag = spec.get("parameters", {}).get("tag")
    if tag and any(sent != tag for run in runs for sent in tagged[run]):
        yield "a run of it arrived without its parameter"
    if status is None:
        yield from () if request.deleted else ["it never finished"]
        return
    if lost or "cancel" in spec:
        return
    # By run, because after a loss of state a Job that status showed as running is recorded again.
    ends = Counter({r["runId"]: r["outcome"] == "Succeeded" for r in records if r.get("final")}.values())
    if status["reason"] == "StateLost":
        yield "it tells of a loss of state, and there was none"
    elif status["reason"] == "Deleted":  # a change of leader may take the last counts with the job
        return
    elif (ends[True], ends[False]) != (status.get("succeeded", 0), status.get("failed", 0)):
        yield f"history has {ends[True]} runs of it that succeeded, and {ends[False]} that did not"
    elif len(runs) > status.get("total", 0):
        yield f"history has {len(runs)} runs of it"
    elif status["phase"] == "Succeeded" and "range" not in spec and ends[True] != 1:
        yield "it succeeded, and history has no such run"
