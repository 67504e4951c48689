"""`recur cancel`."""

import click

from recur.api.request import EVERY_RUN
from recur.api.values import seconds
from recur.cli import options
from recur.cli.cluster import Cluster
from recur.cli.follow import follow
from recur.cli.output import Failure, counted, print_json, say
from recur.service.jobs import identity
from recur.service.requests import run_request


@click.command()
@options.name
@click.option("--run", "run_id", metavar="ID", help="Only this run. Default: all that are open or wait.")
@options.reason
@click.option(
    "--timeout", type=seconds, default="1m", metavar="DURATION", help="Stop waiting after this long."
)
@options.cluster
@options.output
def cancel(
    name: str,
    run_id: str | None,
    reason: str | None,
    timeout: float,
    namespace: str | None,
    context: str | None,
    kubeconfig: str | None,
    output: str,
) -> None:
    """Stop a job's open runs. Its schedule goes on."""
    with Cluster(context, namespace, kubeconfig) as cluster:
        home, job = identity(cluster.job(name), cluster.namespace)
        # An empty --run, as from an unset variable, must not stand for every run.
        which = EVERY_RUN if run_id is None else run_id or " "
        made = cluster.create(run_request(home, job, cancel=which, reason=reason))
        status = follow(cluster, made, timeout)
    stopped = status.succeeded or 0
    if output == "json":
        print_json({"namespace": home, "name": job, "phase": status.phase, "cancelled": stopped})
    if status.phase != "Succeeded":
        raise Failure(f"{job}: {status.message}")
    if output != "json":
        say(f"{job}: {counted(stopped, 'run')} cancelled")
