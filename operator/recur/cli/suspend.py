"""`recur suspend` and `recur resume`."""

import time
from collections.abc import Callable

import click

from recur.cli import options
from recur.cli.cluster import Cluster, Refused
from recur.cli.output import note, print_json, say
from recur.service.jobs import identity
from recur.service.patches import Object
from recur.service.requests import resume_patch, suspend_patch
from recur.service.warnings import gitops_warning


def _command(name: str, about: str, patch_for: Callable[[Object], Object], done: str) -> click.Command:
    @click.command(name, help=about)
    @click.argument("names", nargs=-1, shell_complete=options.job_names)
    @click.option(
        "--all", "every", is_flag=True, help="Every job of the namespace, or with -A of the cluster."
    )
    @options.selection
    @options.cluster
    @options.output
    def command(
        names: tuple[str, ...],
        every: bool,
        everywhere: bool,
        selector: str,
        namespace: str | None,
        context: str | None,
        kubeconfig: str | None,
        output: str,
    ) -> None:
        if bool(names) == bool(every or selector):
            raise click.UsageError("say which jobs, in one way: by name, with -l, or with --all")
        report = []
        with Cluster(context, namespace, kubeconfig) as cluster:
            for manifest in cluster.jobs(names, selector, everywhere):
                home, job = identity(manifest, cluster.namespace)
                patch = patch_for(manifest)
                result = done if patch else "unchanged"
                try:
                    if patch:
                        cluster.patch(manifest, patch)
                        if warning := gitops_warning(manifest, list(patch.get("spec", ()))):
                            note(f"Warning: {warning}")
                except Refused as error:
                    note(f"Error: {error.message}")
                    result = "failed"
                report.append({"namespace": home, "name": job, "result": result})
                if output != "json":
                    say(f"{home}/{job} {result}")
        if output == "json":
            print_json(report)
        if not report:
            note("No RecurringJobs found.")
        if any(entry["result"] == "failed" for entry in report):
            raise SystemExit(1)

    return command


suspend = _command("suspend", "Stop jobs from starting scheduled runs.", suspend_patch, "suspended")
resume = _command(
    "resume",
    "End a suspension, or a pause after failures.",
    lambda job: resume_patch(job, time.time()),
    "resumed",
)
