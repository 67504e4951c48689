"""`recur next`."""

import time

import click

from recur import api
from recur.api.values import stamp
from recur.cli import options
from recur.cli.calendars import calendars_in_cluster, calendars_in_files
from recur.cli.cluster import Cluster
from recur.cli.manifests import every_object, is_ours, read_files
from recur.cli.output import Failure, note, print_json, print_table, say
from recur.service import preview
from recur.service.errors import ServiceError
from recur.service.jobs import ParsedJob, identity, require_job, status_of
from recur.service.patches import Object
from recur.service.selector import matcher
from recur.service.warnings import job_warnings
from recur.service.words import in_words
from recur.timing.moments import Moment
from recur.timing.zone import zone_named
from recur.validation.job import CalendarLookup

_HEADER = ("LOCAL TIME", "UTC", "NOTE")


def _valid_jobs(manifests: list[Object], namespace: str, calendars: CalendarLookup) -> list[ParsedJob]:
    """Reads the jobs, and reports those that cannot be read without giving up on the others."""
    jobs = []
    for manifest in manifests:
        try:
            jobs.append(require_job(manifest, namespace, calendars))
        except (ServiceError, Failure) as error:
            note(f"Error: {error}")
    return jobs


def _print(job: ParsedJob, after: float, found: list[int], count: int) -> None:
    say(f"{job.namespace}/{job.name}: {in_words(job)} ({job.spec.time_zone})")
    if job.spec.suspend:
        say("It is suspended: none of these runs until it is resumed.")
    elif status_of(job.manifest).holds("Paused"):
        say("Failures have paused it: none of these runs until the pause ends.")
    for warning in job_warnings(job):
        note(f"Warning: {warning}")
    if found:
        print_table(_HEADER, preview.rows(job, after, found))
    if len(found) < count:
        say(f"No {'further' if found else 'coming'} occurrences.")


@click.command("next")
@click.argument("names", nargs=-1, shell_complete=options.job_names)
@options.files(required=False)
@click.option("--after", type=options.TIME, help="Show occurrences after this time. Default: now.")
@click.option("--count", type=click.IntRange(1, api.MAX_RANGE), default=5, help="How many. Default: 5.")
@options.selection
@options.cluster
@options.output
def upcoming(
    names: tuple[str, ...],
    files: tuple[str, ...],
    recursive: bool,
    after: Moment | None,
    count: int,
    everywhere: bool,
    selector: str,
    namespace: str | None,
    context: str | None,
    kubeconfig: str | None,
    output: str,
) -> None:
    """Show when jobs will run. With -f it needs no cluster."""
    if files:
        read, namespace, matches = read_files(files, recursive), namespace or "default", matcher(selector)
        manifests = [o for _, o in every_object(read) if is_ours(o, api.KIND) and matches(o)]
        manifests = [o for o in manifests if not names or identity(o, namespace)[1] in names]
        missing = set(names) - {identity(o, namespace)[1] for o in manifests}
        if missing or not manifests:
            named = f" named {min(missing)}" if missing else ""
            raise Failure(
                f"found no RecurringJob{named} in {', '.join(files)}; is its apiVersion {api.API_VERSION}?"
            )
        jobs = _valid_jobs(manifests, namespace, calendars_in_files(read, namespace))
    else:
        with Cluster(context, namespace, kubeconfig) as cluster:
            manifests = cluster.jobs(names, selector, everywhere)
            jobs = _valid_jobs(manifests, cluster.namespace, calendars_in_cluster(cluster))
        if not manifests:
            note("No RecurringJobs found.")
    now, report = time.time(), []
    for index, job in enumerate(jobs):
        start = now if after is None else after.floor(zone_named(job.spec.time_zone))
        found = preview.occurrences(job, start, count, now)
        report.append({"namespace": job.namespace, "name": job.name, "occurrences": list(map(stamp, found))})
        if output != "json":
            click.echo(nl=index > 0)
            _print(job, start, found, count)
    if output == "json":
        print_json(report)
    if len(jobs) < len(manifests):
        raise SystemExit(1)
