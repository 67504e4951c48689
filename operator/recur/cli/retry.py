"""`recur retry`."""

import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import click

from recur import api
from recur.api.request import MOST_OPEN
from recur.api.status import RECENT, RecentRun
from recur.api.values import instant, stamp
from recur.cli import options
from recur.cli.calendars import calendars_in_cluster
from recur.cli.cluster import Cluster, Write
from recur.cli.follow import rounds
from recur.cli.output import Failure, note, print_json, print_table, progress
from recur.policy.retries import is_known, missed_between, worth_retrying
from recur.service.errors import ServiceError
from recur.service.jobs import identity, require_job, status_of
from recur.service.patches import Object
from recur.service.requests import run_request
from recur.settings import Unusable
lazy from recur.store.reader import open_history, records_of

_BATCH_LABEL = f"{api.GROUP}/batch"  # on the RunRequests of one command
_Records = Sequence[tuple[RecentRun, dict[str, Any]]]


class _Retry(NamedTuple):
    request: Object
    scheduled: str | None = None


@contextmanager
def _history(since: float, problems: list[str]) -> Iterator[Callable[[Object], _Records]]:
    """Yields a function from a job to its records since that time."""

    def from_status(job: Object) -> _Records:
        recent = status_of(job).recent_runs
        if len(recent) >= RECENT and instant(recent[-1].completion_time) > since:
            problems.append(
                f"{'/'.join(identity(job, ''))}: its status goes back only to {recent[-1].completion_time},"
                " so earlier runs were not looked at. Set RECUR_MONGODB_URI to read all of history"
            )
        return [(record, {}) for record in recent]

    uri = os.environ.get("RECUR_MONGODB_URI", "").strip()
    if not uri:
        yield from_status
        return
    try:
        with open_history(uri) as history:
            yield lambda job: [
                found
                for found in records_of(history, *identity(job, ""), since, False)
                if found[0].id.endswith(job["metadata"]["uid"][:8])  # and not an earlier job of that name
            ]
    except Unusable as error:
        raise Failure(str(error)) from None


def _failed_or_missed(
    cluster: Cluster, jobs: list[Object], span: tuple[float, float], reason: str | None, problems: list[str]
) -> Iterator[_Retry]:
    calendars = calendars_in_cluster(cluster)
    with _history(span[0], problems) as read:
        for manifest in jobs:
            records = read(manifest)
            if all(record.outcome == "Succeeded" for record, _ in records):
                continue
            try:
                job = require_job(manifest, cluster.namespace, calendars)
            except ServiceError as error:
                problems.append(str(error))
                continue
            under_way = {active.run_id for active in status_of(manifest).active}
            values = {record.run_id: more["parameters"] for record, more in records if "parameters" in more}
            found = worth_retrying(manifest["metadata"]["uid"], [r for r, _ in records], job.schedule, *span)
            runs = [run for run in found if run not in under_way]
            missed = missed_between((record for record, _ in records), *span)
            if sum(record.count or 1 for record in missed) > api.MAX_RANGE:
                problems.append(f"{job.name} missed over {api.MAX_RANGE:,} runs; use run --from and --to")
            elif not all(is_known(record, job.schedule) for record in missed):
                problems.append(
                    f"{job.name} has another timing than when it missed runs, so of each stretch only the"
                    " first and the last are known; for the others use run --from and --to"
                )
            elif len(runs) > MOST_OPEN:
                problems.append(
                    f"{job.name} takes {MOST_OPEN:,} requests at a time, so {len(runs) - MOST_OPEN:,} newer"
                    " runs are left; repeat the command when these have finished"
                )
            for run in runs[:MOST_OPEN]:
                asked = {"retry": run, "parameters": values.get(run), "reason": reason}
                yield _Retry(run_request(job.namespace, job.name, **asked), stamp(found[run]))


def _results(
    cluster: Cluster, namespace: str | None, batch: str, count: int, timeout: float
) -> dict[str, Object]:
    """The status of each of the batch's requests, once all have finished."""
    finished: dict[str, Object] = {}
    with progress(count) as advance:
        for _ in rounds(cluster, timeout, 2):
            listed = cluster.objects(api.API_VERSION, api.REQUEST_KIND, namespace, f"{_BATCH_LABEL}={batch}")
            before = len(finished)
            finished |= {
                r["metadata"]["name"]: r["status"] for r in listed if "completionTime" in r["status"]
            }
            advance(len(finished) - before)
            if all(request["metadata"]["name"] in finished for request in listed):
                break
    return finished


@click.command()
@click.argument("names", nargs=-1, shell_complete=options.job_names)
@options.selection
@options.past_time("--since", "Runs that were scheduled since 24h ago, or a UTC date.")
@options.past_time("--until", "...and no later than this. A date includes its day.", is_end=True)
@click.option("--run", "run_id", metavar="ID", help="This one run of one job instead.")
@options.parameters
@options.reason
@options.wait
@options.dry_run
@options.cluster
@options.output
def retry(
    names: tuple[str, ...],
    everywhere: bool,
    selector: str,
    since: float | None,
    until: float | None,
    run_id: str | None,
    parameters: dict[str, str],
    reason: str | None,
    wait: bool,
    timeout: float,
    dry_run: bool,
    namespace: str | None,
    context: str | None,
    kubeconfig: str | None,
    output: str,
) -> None:
    """Try again what failed or was missed, each run under its own id."""
    if (
        (since is None) == (not run_id)
        or (run_id and (len(names) != 1 or until))
        or (parameters and not run_id)
    ):
        raise click.UsageError("give either --since, or one job's name and --run; -p goes with --run")
    batch, problems = secrets.token_hex(6), list[str]()
    with Cluster(context, namespace, kubeconfig) as cluster:
        jobs = cluster.jobs(names, selector, everywhere)
        if since is None:
            home, name = identity(jobs[0], cluster.namespace)
            retries = [_Retry(run_request(home, name, retry=run_id, parameters=parameters, reason=reason))]
        else:
            retries = list(_failed_or_missed(cluster, jobs, (since, until or time.time()), reason, problems))
        for request, _ in retries:
            request["metadata"]["labels"] = {_BATCH_LABEL: batch}
        errors = cluster.write_all([Write(request) for request, _ in retries], dry_run)
        made, results = errors.count(None), None
        if wait and made and not dry_run:
            results = _results(cluster, None if everywhere else cluster.namespace, batch, made, timeout)
    report = []
    for (request, scheduled), error in zip(retries, errors, strict=True):
        result, message = "would be retried" if dry_run else "requested", None
        if error:
            result, message = "failed", error.message
        elif results is not None:
            status = results.get(request["metadata"]["name"], {"phase": "Deleted"})
            result, message = status["phase"].lower(), status.get("message")
        job = {"namespace": request["metadata"]["namespace"], "name": request["spec"]["job"]}
        run = {"scheduledTime": scheduled, "runId": request["spec"]["retry"]}
        report.append(job | run | {"result": result, "message": message})
    _print(report, output)
    for problem in problems:
        note(f"Error: {problem}")
    if problems or any(row["result"] not in ("would be retried", "requested", "succeeded") for row in report):
        raise SystemExit(1)


def _print(report: list[dict[str, Any]], output: str) -> None:
    if output == "json":
        print_json(report)
    elif report:
        print_table(
            ("NAMESPACE", "NAME", "SCHEDULED", "RUN", "RESULT", "MESSAGE"), (list(r.values()) for r in report)
        )
    if not report:
        note("No failed or missed run was found.")
