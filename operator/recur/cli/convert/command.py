"""The options and the output of `recur convert`."""

from collections import Counter
from typing import Any

import click

from recur.api.base import Invalid
from recur.cli import options
from recur.cli.convert import cloud_scheduler, cronjob
from recur.cli.manifests import Document, objects_in, read_files
from recur.cli.output import Failure, counted, note, print_json
from recur.cli.rewrite import rewritten
from recur.service.jobs import identity, read_job

_CRONJOB, _CLOUD = "CronJob", "Cloud Scheduler job"
_ALWAYS = {
    _CRONJOB: (
        "Delete or suspend each CronJob as you apply its RecurringJob, or both will run.",
        "A resumed RecurringJob does not make up for a time that passed while it was suspended.",
        "Jobs get other names, and their containers get the RECUR_* variables.",
    ),
    _CLOUD: (
        "Pause each Cloud Scheduler job as you apply its RecurringJob, or both will run.",
        "Requests carry Recur-Job and Recur-Scheduled-Time in place of the X-CloudScheduler headers.",
    ),
}


class _Conversion:
    """Converts the jobs of several documents, and collects notes for the user."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.counts: Counter[str] = Counter()
        self.left_out: list[str] = []
        self._cloud_names: dict[str, str] = {}

    def roots(self, document: Document) -> list[Any]:
        """A List that holds a job to convert becomes one document for each of its items."""
        found = list(objects_in(document.root))
        if not any(cronjob.is_cronjob(each) or cloud_scheduler.job_id(each) for each in found):
            return [document.root]
        return [made for each in found for made in self._object(document, each)]

    def _object(self, document: Document, found: dict[str, Any]) -> list[dict[str, Any]]:
        cloud_id = cloud_scheduler.job_id(found)
        if not (cloud_id or cronjob.is_cronjob(found)):
            return [found]
        name = cloud_id or identity(found, "")[1]
        try:
            job, notes = (cloud_scheduler if cloud_id else cronjob).converted(found)
            read_job(job, "default", None)
        except Invalid as error:
            raise Failure(f"{document.place}: {name}: {error}") from None
        except cloud_scheduler.NoCounterpart as error:
            self.left_out.append(f"{name}: left out, because {error}")
            return []
        if cloud_id and (other := self._cloud_names.setdefault(cloud_id, found["name"])) != found["name"]:
            problem = f"{other} has the same id; convert each project and location for a namespace of its own"
            raise Failure(f"{document.place}: {found['name']}: {problem}")
        self.notes += [f"{name}: {text}" for text in notes]
        self.counts[_CLOUD if cloud_id else _CRONJOB] += 1
        return [job]


@click.command()
@options.files(required=True)
@click.option("-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml", help="What to print.")
def convert(files: tuple[str, ...], recursive: bool, output: str) -> None:
    """Print CronJobs and Cloud Scheduler jobs as RecurringJobs that behave the same."""
    read, conversion = read_files(files, recursive), _Conversion()
    if output == "json":
        roots = [root for file in read for document in file.documents for root in conversion.roots(document)]
        print_json({"apiVersion": "v1", "kind": "List", "items": list(objects_in(roots))})
    else:
        click.echo("---\n".join([rewritten(file, conversion.roots) for file in read]), nl=False)
    counts = conversion.counts or {_CLOUD if conversion.left_out else _CRONJOB: 0}
    note(f"Converted {' and '.join(counted(count, kind) for kind, count in counts.items())}.")
    always = [text for kind in conversion.counts for text in _ALWAYS[kind]]
    for text in (*conversion.left_out, *conversion.notes, *always):
        note(text)
