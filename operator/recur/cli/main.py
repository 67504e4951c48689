"""The entry point."""

from typing import Any

import click

from recur.cli.cancel import cancel
from recur.cli.completion import answer_kubectl, completion
from recur.cli.convert.command import convert
from recur.cli.edit.command import edit
from recur.cli.history import history
from recur.cli.operator import operator
from recur.cli.output import Failure
from recur.cli.retry import retry
from recur.cli.run import run
from recur.cli.suspend import resume, suspend
from recur.cli.upcoming import upcoming
from recur.cli.validate import validate
from recur.service.errors import ServiceError


class _Commands(click.Group):
    """The group of commands, which shows a service's error as a failure of the command."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ServiceError as error:
            raise Failure(str(error)) from None


@click.group(
    cls=_Commands,
    commands=[
        upcoming,
        validate,
        run,
        retry,
        cancel,
        suspend,
        resume,
        history,
        convert,
        edit,
        completion,
        operator,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="recur-operator", message="recur %(version)s")
def main() -> None:
    """Recur fires HTTP requests, Jobs and any object on a schedule."""


def complete_plugin() -> None:
    """`kubectl_complete-recur`, which kubectl asks to complete `kubectl recur ...`."""
    answer_kubectl(main)
