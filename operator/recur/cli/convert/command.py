"""The options and the output of `recur convert`."""

from typing import Any

import click

from recur.api.base import Invalid
from recur.cli import options
from recur.cli.convert.cronjob import converted, is_cronjob
from recur.cli.manifests import Document, objects_in, read_files
from recur.cli.output import Failure, counted, note, print_json
from recur.cli.rewrite import rewritten
from recur.service.jobs import identity, read_job

_ALWAYS = (
    "Delete or suspend each CronJob as you apply its RecurringJob, or both will run.",
    "A resumed RecurringJob does not make up for a time that passed while it was suspended.",
    "Jobs get other names, and their containers get the RECUR_* variables.",
)


class _Conversion:
    """Converts the CronJobs of several documents, and collects notes for the user."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.count = 0

    def _object(self, document: Document, found: dict[str, Any]) -> dict[str, Any]:
        if not is_cronjob(found):
            return found
        name = identity(found, "")[1]
        try:
            job, notes = converted(found)
            read_job(job, "default", None)
        except Invalid as error:
            raise Failure(f"{document.place}: {name}: {error}") from None
        self.notes += [f"{name}: {text}" for text in notes]
        self.count += 1
        return job

    def roots(self, document: Document) -> list[Any]:
        """A List that holds a CronJob becomes one document for each of its items."""
        found = list(objects_in(document.root))
        return [self._object(document, o) for o in found] if any(map(is_cronjob, found)) else [document.root]


@click.command()
@options.files(required=True)
@click.option("-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml", help="What to print.")
def convert(files: tuple[str, ...], recursive: bool, output: str) -> None:
    """Print CronJobs as RecurringJobs that behave the same."""
    read, conversion = read_files(files, recursive), _Conversion()
    if output == "json":
        roots = [root for file in read for document in file.documents for root in conversion.roots(document)]
        print_json({"apiVersion": "v1", "kind": "List", "items": list(objects_in(roots))})
    else:
        click.echo("---\n".join([rewritten(file, conversion.roots) for file in read]), nl=False)
    note(f"Converted {counted(conversion.count, 'CronJob')}.")
    for text in (*conversion.notes, *_ALWAYS) if conversion.count else ():
        note(text)
