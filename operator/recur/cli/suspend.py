"""`recur suspend` and `recur resume`."""

import time
from collections.abc import Callable
from typing import Any

import click

from recur.cli import options
from recur.cli.cluster import Cluster, Write
from recur.cli.output import note, print_json, say
from recur.service.jobs import identity
from recur.service.patches import Object
from recur.service.requests import resume_patch, suspend_patch, unpause_patch
from recur.service.warnings import gitops_warning

_job_options = options.together(
    click.argument("names", nargs=-1, shell_complete=options.job_names),
    click.option(
        "--all", "every", is_flag=True, help="Every job of the namespace, or with -A of the cluster."
    ),
    options.selection,
    options.dry_run,
    options.cluster,
    options.output,
)


@click.command()
@_job_options
def suspend(**given: Any) -> None:
    """Stop jobs from starting scheduled runs."""
    _patch_jobs(suspend_patch, "suspended", only_changed=False, **given)


@click.command()
@click.option("--paused", is_flag=True, help="Only end pauses, by default all; leave suspended jobs alone.")
@_job_options
def resume(paused: bool, **given: Any) -> None:
    """End a suspension, or a pause after failures."""
    given["every"] |= paused and not given["names"]
    patch_for = unpause_patch if paused else resume_patch
    _patch_jobs(lambda job: patch_for(job, time.time()), "resumed", paused and not given["names"], **given)


def _patch_jobs(
    patch_for: Callable[[Object], Object],
    done: str,
    only_changed: bool,
    names: tuple[str, ...],
    every: bool,
    everywhere: bool,
    selector: str,
    dry_run: bool,
    namespace: str | None,
    context: str | None,
    kubeconfig: str | None,
    output: str,
) -> None:
    if bool(names) == bool(every or selector):
        raise click.UsageError("say which jobs, in one way: by name, with -l, or with --all")
    with Cluster(context, namespace, kubeconfig) as cluster:
        writes = [
            Write(manifest, patch_for(manifest)) for manifest in cluster.jobs(names, selector, everywhere)
        ]
        errors = iter(cluster.write_all([write for write in writes if write.patch], dry_run))
    report = []
    for manifest, patch in writes:
        home, job = identity(manifest, cluster.namespace)
        if not patch:
            result = "unchanged"
        elif error := next(errors):
            result = "failed"
            note(f"Error: {error.message}")
        else:
            result = f"would be {done}" if dry_run else done
            if warning := gitops_warning(manifest, list(patch.get("spec", ()))):
                note(f"Warning: {warning}")
        if patch or not only_changed:
            report.append({"namespace": home, "name": job, "result": result})
            if output != "json":
                say(f"{home}/{job} {result}")
    if output == "json":
        print_json(report)
    if not report:
        note("No job is paused." if writes else "No RecurringJobs found.")
    if any(entry["result"] == "failed" for entry in report):
        raise SystemExit(1)
