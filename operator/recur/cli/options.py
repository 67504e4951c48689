"""The options that commands share, spelled as kubectl spells them."""

from collections.abc import Callable
from typing import Any

import click

from recur.api.base import Invalid
from recur.cli.cluster import Cluster
from recur.cli.output import Failure
from recur.timing.moments import Moment, moment


def _together[F: Callable[..., Any]](*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def job_names(context: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
    given = context.params
    try:
        where = given.get("context"), given.get("namespace"), given.get("kubeconfig")
        with Cluster(*where, outage_wait=0) as cluster:
            names = [job["metadata"]["name"] for job in cluster.jobs()]
    except Failure:
        return []
    return [name for name in names if name.startswith(incomplete)]


class TimeType(click.ParamType):  # type: ignore[type-arg]
    """A date, a time in the job's zone, or an instant."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Moment:
        try:
            return moment("", value)
        except Invalid as error:
            self.fail(error.problem, param, ctx)


TIME = TimeType()

name = click.argument("name", shell_complete=job_names)
cluster = _together(
    click.option("-n", "--namespace", help="The namespace. Default: the context's."),
    click.option("--context", help="The kubeconfig context to use."),
    click.option("--kubeconfig", type=click.Path(exists=True, dir_okay=False), help="The kubeconfig to use."),
)
selection = _together(
    click.option("-A", "--all-namespaces", "everywhere", is_flag=True, help="Jobs of every namespace."),
    click.option("-l", "--selector", default="", help="Only jobs with these labels, as in team=billing."),
)
output = click.option(
    "-o", "--output", type=click.Choice(["table", "json"]), default="table", help="How to print the result."
)


def files[F: Callable[..., Any]](*, required: bool) -> Callable[[F], F]:
    return _together(
        click.option(
            "-f",
            "--filename",
            "files",
            multiple=True,
            required=required,
            type=click.Path(allow_dash=True),
            help="A file, a folder, or - for standard input. May be repeated.",
        ),
        click.option("-R", "--recursive", is_flag=True, help="Also read folders within folders."),
    )
