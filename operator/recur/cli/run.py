"""`recur run`."""

import time

import click
import msgspec

from recur import api
from recur.api.status import RecentRun, RunRequest
from recur.api.values import seconds
from recur.cli import options
from recur.cli.calendars import calendars_in_cluster
from recur.cli.cluster import Cluster, Refused
from recur.cli.output import Failure, counted, note, print_json, say
from recur.service.jobs import require_job, status_of
from recur.service.occurrence import past_range
from recur.service.patches import Object
from recur.service.requests import run_request
from recur.timing.moments import Moment
lazy from recur.policy.requests import is_new

_POLL = 0.25
_LONGEST_OUTAGE = 600  # seconds
_ACCEPT_WAIT = 10  # seconds within which a running operator has seen a request


def _wait_for_last_request(cluster: Cluster, name: str) -> Object:
    """Returns the job once the operator has accepted its last request, which a new one would overwrite."""
    deadline = time.monotonic() + _ACCEPT_WAIT
    while True:
        manifest = cluster.job(name)
        asked = manifest["metadata"].get("annotations", {}).get(api.RUN_REQUESTED_AT)
        if not asked or not is_new(asked, status_of(manifest).last_handled_run_request, time.time()):
            return manifest
        if time.monotonic() > deadline:
            note(f"Warning: replacing the request of {asked}, which the operator has not taken up")
            return manifest
        time.sleep(_POLL)


def _request_run(cluster: Cluster, name: str, span: tuple[int, int] | None) -> str:
    while True:
        manifest = _wait_for_last_request(cluster, name)
        annotations = run_request(manifest, span, time.time())
        metadata = {"annotations": annotations, "resourceVersion": manifest["metadata"]["resourceVersion"]}
        try:
            cluster.patch(manifest, {"metadata": metadata})
            return str(annotations[api.RUN_REQUESTED_AT])
        except Refused as error:
            if error.status != 409:
                raise


def _follow(cluster: Cluster, name: str, request: str, timeout: float) -> tuple[RunRequest, list[RecentRun]]:
    began, told, records = time.monotonic(), set[str](), dict[str, RecentRun]()
    while True:
        # The run goes on through an outage, and so does the wait for it.
        cluster.outage_wait = timeout - (time.monotonic() - began) if timeout else _LONGEST_OUTAGE
        status = status_of(cluster.job(name))
        progress = next((found for found in status.run_requests if found.request == request), None)
        lines = []
        for record in reversed(status.recent_runs):
            if record.request == request:
                records[record.id] = record
                what = f"attempt {record.attempt}: {record.outcome}" if record.attempt else record.outcome
                lines.append(
                    f"{record.scheduled_time} {what}{f': {record.message}' if record.message else ''}"
                )
        if (ready := status.condition("Ready")) and ready.status == "False":
            lines.append(f"Nothing runs until the job is ready: {ready.message}")
        lines += [
            f"{a.scheduled_time} attempt {a.attempt} is running"
            for a in status.active
            if a.request == request
        ]
        if progress is None and time.monotonic() - began > _ACCEPT_WAIT:
            lines.append("The request has not been taken up yet; is the operator running?")
        for line in lines:
            if line not in told:
                told.add(line)
                note(line)
        if progress and progress.finished:
            return progress, list(records.values())
        if timeout and time.monotonic() - began > timeout:
            raise Failure(f"no result within {timeout:g}s; the request stands: see recur history {name}")
        time.sleep(_POLL)


@click.command()
@options.name
@click.option("--wait", is_flag=True, help="Show progress, and exit with the result.")
@click.option(
    "--timeout", type=seconds, default="0", metavar="DURATION", help="Stop waiting after this long."
)
@click.option("--occurrence", type=options.TIME, help="Run this past occurrence again.")
@click.option("--from", "start", type=options.TIME, help="Run each occurrence from this time...")
@click.option("--to", "end", type=options.TIME, help="...to this one, inclusive.")
@options.cluster
@options.output
def run(
    name: str,
    wait: bool,
    timeout: float,
    occurrence: Moment | None,
    start: Moment | None,
    end: Moment | None,
    namespace: str | None,
    context: str | None,
    kubeconfig: str | None,
    output: str,
) -> None:
    """Run a job now, redo an occurrence, or backfill a range."""
    if (start is None) != (end is None) or (occurrence and start):
        raise click.UsageError("give either --occurrence, or both --from and --to")
    with Cluster(context, namespace, kubeconfig) as cluster:
        first = occurrence or start
        job = require_job(
            cluster.job(name), cluster.namespace, calendars_in_cluster(cluster) if first else None
        )
        span = past_range(job, first, end, time.time()) if first else None
        request = _request_run(cluster, name, span)
        total = job.schedule.count(span[0] - 1, span[1]) if span else 1
        report = {"namespace": job.namespace, "name": job.name, "request": request, "total": total}
        if output != "json":
            say(f"{job.name}: {counted(total, 'run')} requested")
        progress, records = _follow(cluster, name, request, timeout) if wait else (None, [])
    if output == "json":
        print_json(report | msgspec.to_builtins(progress or {}) | {"runs": msgspec.to_builtins(records)})
    if progress is None:
        return
    if progress.refusal:
        raise Failure(progress.refusal)
    if output != "json":
        say(f"{job.name}: {progress.succeeded} succeeded, {progress.failed} failed")
    if progress.succeeded < progress.total:
        raise SystemExit(1)
