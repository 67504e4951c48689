"""`recur history`."""

import os
from collections.abc import Iterable
from itertools import islice
from typing import Any

import click
import msgspec

from recur.api.status import RECENT, RecentRun
from recur.api.values import instant
from recur.cli import options
from recur.cli.cluster import Cluster
from recur.cli.output import Failure, note, print_json, print_table, say
from recur.service.jobs import status_of
from recur.settings import Unusable
lazy from recur.store.reader import read_history
lazy from recur.store.runs import FAILURES

_HEADER = (
    "SCHEDULED",
    "TRIGGER",
    "ATTEMPT",
    "OUTCOME",
    "REASON",
    "DURATION",
    "HTTP",
    "OBJECT",
    "RUN",
    "MESSAGE",
)


def _row(record: RecentRun) -> tuple[object, ...]:
    outcome = f"{record.outcome} x{record.count}" if (record.count or 0) > 1 else record.outcome
    duration = None if record.duration_ms is None else f"{record.duration_ms / 1000:.2f}s"
    run = None if record.outcome == "Succeeded" else record.run_id  # for `recur retry --run`
    start = record.scheduled_time, record.trigger, record.attempt, outcome, record.reason
    return *start, duration, record.http_status, record.object_name, run, record.message


def _print_responses(records: list[tuple[RecentRun, dict[str, Any]]], every: bool) -> None:
    """What receivers answered and pods logged: the newest, or all of it."""
    kept = [(run, more["response"]) for run, more in records if "response" in more]
    for run, text in kept if every else kept[:1]:
        say("")
        say(f"{'Log' if run.object_name else 'Response'} of {run.scheduled_time}, attempt {run.attempt}:")
        for line in text.splitlines():
            say(f"  {line.expandtabs()}")
    if len(kept) > 1 and not every:
        note(f"--responses shows {len(kept) - 1} more.")


def _from_status(recent: tuple[RecentRun, ...], since: float | None, failed: bool) -> Iterable[RecentRun]:
    if len(recent) >= RECENT or any(record.outcome == "Failed" for record in recent):
        note(f"Status has the last {RECENT} records and no responses; set RECUR_MONGODB_URI to read all.")
    for record in recent:
        if (since is None or instant(record.completion_time) >= since) and (
            not failed or record.outcome in FAILURES
        ):
            yield record


@click.command()
@options.name
@options.past_time("--since", "Only runs that ended since 24h ago, or a UTC date.")
@click.option("--failed", is_flag=True, help="Only failures.")
@click.option("--responses", is_flag=True, help="Every stored response and log, not only the newest.")
@click.option("--limit", type=click.IntRange(1), help="At most this many records.")
@options.cluster
@options.output
def history(
    name: str,
    since: float | None,
    failed: bool,
    responses: bool,
    limit: int | None,
    namespace: str | None,
    context: str | None,
    kubeconfig: str | None,
    output: str,
) -> None:
    """Show a job's runs, newest first: all of them if RECUR_MONGODB_URI is set."""
    found: Iterable[tuple[RecentRun, dict[str, Any]]]
    if uri := os.environ.get("RECUR_MONGODB_URI", "").strip():
        if namespace is None:
            with Cluster(context, namespace, kubeconfig) as cluster:
                namespace = cluster.namespace
        found = read_history(uri, namespace, name.removeprefix("rj/"), since, failed)
    else:
        with Cluster(context, namespace, kubeconfig) as cluster:
            recent = status_of(cluster.job(name)).recent_runs
        found = ((record, {}) for record in _from_status(recent, since, failed))
    try:
        records = list(islice(found, limit))
    except Unusable as error:
        raise Failure(str(error)) from None
    if output == "json":
        print_json([msgspec.to_builtins(run) | more for run, more in records])
    elif records:
        print_table(_HEADER, (_row(run) for run, _ in records))
        _print_responses(records, every=responses)
    else:
        note(f"No runs of {name} found.")
