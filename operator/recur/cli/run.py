"""`recur run`."""

import time

import click
import msgspec

from recur.api.base import Invalid
from recur.api.values import stamp
from recur.cli import options
from recur.cli.calendars import calendars_in_cluster
from recur.cli.cluster import Cluster
from recur.cli.follow import follow
from recur.cli.output import Failure, counted, print_json, say
from recur.request import request_text
from recur.service.jobs import require_job
from recur.service.occurrence import past_range
from recur.service.requests import run_request
from recur.timing.moments import Moment
from recur.validation.parameters import parameter_values


@click.command()
@options.name
@options.parameters
@options.reason
@options.wait
@click.option("--occurrence", type=options.TIME, help="Run this past occurrence again.")
@click.option("--from", "start", type=options.TIME, help="Run each occurrence from this time...")
@click.option("--to", "end", type=options.TIME, help="...to this one, inclusive.")
@options.cluster
@options.output
def run(
    name: str,
    parameters: dict[str, str],
    reason: str | None,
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
        try:
            parameter_values(job.spec, parameters)
        except Invalid as error:
            raise Failure(f"{job.name}: {str(error).removeprefix('spec.')}") from None
        span = past_range(job, first, end, time.time()) if first else None
        total = job.schedule.count(span[0] - 1, span[1]) if span else 1
        between = span and {"from": stamp(span[0]), "to": stamp(span[1])}
        made = cluster.create(
            run_request(job.namespace, job.name, parameters=parameters, reason=reason, range=between)
        )
        made_name = made["metadata"]["name"]
        if output != "json":
            say(f"{job.name}: {counted(total, 'run')} requested, as RunRequest {made_name}")
        status = follow(cluster, made, timeout) if wait else None
    report = {
        "namespace": job.namespace,
        "name": job.name,
        "runRequest": made_name,
        "total": total,
        "runs": [],
    }
    report["request"] = request_text(made_name, made["metadata"]["uid"])
    if status is None:
        if output == "json":
            print_json(report)
        return
    counts = {"total": status.total or 0, "succeeded": status.succeeded or 0, "failed": status.failed or 0}
    not_run = (
        None
        if status.phase == "Succeeded" or (status.phase == "Failed" and status.failed)
        else status.message
    )
    if output == "json":
        report |= counts | {"finished": True, "runs": msgspec.to_builtins(status.recent_runs[::-1])}
        print_json(report | {"phase": status.phase} | ({"refusal": not_run} if not_run else {}))
    if not_run:
        raise Failure(not_run)
    if output != "json":
        say(f"{job.name}: {counts['succeeded']} succeeded, {counts['failed']} failed")
    if status.phase != "Succeeded":
        raise SystemExit(1)
