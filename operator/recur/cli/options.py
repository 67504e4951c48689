"""The options that commands share, spelled as kubectl spells them."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from recur.api.base import Invalid
from recur.api.values import seconds
from recur.cli.cluster import Cluster
from recur.cli.output import Failure
from recur.timing.moments import Moment, moment
from recur.timing.zone import zone_named


def together[F: Callable[..., Any]](*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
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


def _past_time(text: str, is_end: bool) -> float:
    with suppress(ValueError):
        return max(time.time() - seconds(text), 0)
    try:
        return (Moment.last if is_end else Moment.first)(moment("", text), zone_named("UTC"))
    except Invalid:
        raise ValueError(
            f"{text!r} is neither a duration such as 24h nor a time such as 2027-03-01"
        ) from None


def past_time[F: Callable[..., Any]](flag: str, about: str, is_end: bool = False) -> Callable[[F], F]:
    """An option that takes a duration before now, or a date or time in UTC. An end includes its date."""
    return click.option(flag, type=lambda text: _past_time(text, is_end), metavar="WHEN", help=about)


def _by_name(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in given:
        key, equals, value = text.partition("=")
        if not equals or key in values:
            raise click.BadParameter(f"{key!r} is given twice" if equals else f"{text!r} is not NAME=VALUE")
        values[key] = value
    return values


parameters = click.option(
    "-p",
    "--parameter",
    "parameters",
    multiple=True,
    callback=_by_name,
    metavar="NAME=VALUE",
    help="A value for one of the job's parameters. May be repeated.",
)
reason = click.option("--reason", help="Why, for history.")
dry_run = click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing.")
wait = together(
    click.option("--wait", is_flag=True, help="Show progress, and exit with the result."),
    click.option(
        "--timeout", type=seconds, default="0", metavar="DURATION", help="Stop waiting after this long."
    ),
)
name = click.argument("name", shell_complete=job_names)
cluster = together(
    click.option("-n", "--namespace", help="The namespace. Default: the context's."),
    click.option("--context", help="The kubeconfig context to use."),
    click.option("--kubeconfig", type=click.Path(exists=True, dir_okay=False), help="The kubeconfig to use."),
)
selection = together(
    click.option("-A", "--all-namespaces", "everywhere", is_flag=True, help="Jobs of every namespace."),
    click.option("-l", "--selector", default="", help="Only jobs with these labels, as in team=billing."),
)
output = click.option(
    "-o", "--output", type=click.Choice(["table", "json"]), default="table", help="How to print the result."
)


def files[F: Callable[..., Any]](*, required: bool) -> Callable[[F], F]:
    return together(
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
