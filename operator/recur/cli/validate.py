"""`recur validate`."""

import contextlib
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

import click

from recur import api
from recur.api.base import Invalid, shown, suggestion
from recur.api.request import RequestSpec
from recur.cli import options
from recur.cli.calendars import calendars_in_files
from recur.cli.manifests import File, every_object, file_names, is_ours, read_file
from recur.cli.output import Failure, counted, note, print_json, say
from recur.service.errors import ServiceError
from recur.service.jobs import identity, read_job
from recur.service.patches import Object
from recur.service.warnings import calendar_warnings, job_warnings
from recur.validation import parse_calendar, parse_queue, parse_request, parse_spec
from recur.validation.job import CalendarLookup
from recur.validation.parameters import parameter_values
from recur.validation.templates import check_metadata
from recur.validation.values import check_name

_KINDS = tuple(api.PLURALS)
_Jobs = Mapping[tuple[str, str], Object]  # by namespace and name
_PARTS = ("apiVersion", "kind", "metadata", "spec", "status")


def _is_meant_for_recur(manifest: Object) -> bool:
    version = str(manifest.get("apiVersion") or "")
    mistyped = "." not in version or version.startswith("recur.")
    return version.startswith(api.GROUP) or (
        manifest.get("kind") in (api.KIND, api.QUEUE_KIND, api.REQUEST_KIND) and mistyped
    )


def check(
    manifest: Object, namespace: str, calendars: CalendarLookup | None = None, jobs: _Jobs = frozendict()
) -> None:
    if manifest.get("apiVersion") != api.API_VERSION:
        raise Invalid("apiVersion", f"must be {api.API_VERSION}, not {shown(manifest.get('apiVersion'))}")
    if (kind := manifest.get("kind")) not in _KINDS:
        raise Invalid(
            "kind", f"{shown(kind)} is not one of {', '.join(_KINDS)}{suggestion(str(kind), _KINDS)}"
        )
    for part in manifest:
        if part not in _PARTS:
            raise Invalid(
                part, f"is not a known field{suggestion(part, _PARTS) or '; is it meant for spec?'}"
            )
    check_metadata("metadata", manifest.get("metadata"))
    name = identity(manifest, namespace)[1]
    if not 0 < len(name) <= 253 and not (manifest.get("metadata") or {}).get("generateName"):
        raise Invalid("metadata.name", "is required, with at most 253 characters")
    check_name("metadata.name", name or None)
    if manifest.get("spec") is None:
        raise Invalid("spec", "is required")
    if kind == api.CALENDAR_KIND:
        for warning in calendar_warnings(parse_calendar(manifest["spec"]), date.today().year):
            note(f"Warning: {name}: {warning}")
        return
    if kind == api.QUEUE_KIND:
        parse_queue(manifest["spec"])
        return
    if kind == api.REQUEST_KIND:
        _check_request(parse_request(manifest["spec"]), identity(manifest, namespace)[0], jobs)
        return
    job = read_job(manifest, namespace, None)
    if calendars and job.spec.calendars:
        with contextlib.suppress(ServiceError):  # an invalid Calendar is reported in its own right
            if all(
                use.namespace is None and calendars((job.namespace, use.name)) for use in job.spec.calendars
            ):
                read_job(manifest, namespace, calendars)
    for warning in job_warnings(job):
        note(f"Warning: {name}: {warning}")


def _check_request(request: RequestSpec, namespace: str, jobs: _Jobs) -> None:
    """Its parameters can be judged only if the same file has its job."""
    try:
        spec = parse_spec(jobs[namespace, request.job].get("spec"))
    except KeyError, Invalid:
        return
    if request.parameters or not (request.cancel or request.retry):
        parameter_values(spec, request.parameters)


def _check_file(file: File, namespace: str) -> Iterator[dict[str, Any] | None]:
    """For each of Recur's objects, its problem or None."""
    calendars = calendars_in_files([file], namespace)
    jobs = {
        identity(found, namespace): found for _, found in every_object([file]) if is_ours(found, api.KIND)
    }
    for document, manifest in every_object([file]):
        if not _is_meant_for_recur(manifest):
            continue
        line = document.lines.start + 1
        try:
            if document.repeated and document.root is manifest:
                line, key = document.repeated[0]
                raise Invalid(key, "is given twice, and only the last would count; remove one")
            check(manifest, namespace, calendars, jobs)
            yield None
        except Invalid as error:
            name = identity(manifest, namespace)[1] or "(no name)"
            where = {"file": document.file, "line": line, "name": name, "field": error.field}
            yield where | {"message": f"{document.file}:{line}: {name}: {error}"}


@click.command()
@options.files(required=True)
@click.option("-n", "--namespace", default="default", help="The namespace of jobs that name none.")
@options.output
def validate(files: tuple[str, ...], recursive: bool, namespace: str, output: str) -> None:
    """Check manifests of Recur's kinds without a cluster."""
    results: list[dict[str, Any] | None] = []
    for name in file_names(files, recursive):
        try:
            results += _check_file(read_file(name), namespace)
        except Failure as failure:
            results.append({"file": name, "message": failure.message})
    problems = [result for result in results if result]
    valid = len(results) - len(problems)
    if output == "json":
        print_json({"valid": valid, "problems": problems})
    else:
        for problem in problems:
            say(problem["message"])
        say(f"{counted(valid, 'valid object')}, {counted(len(problems), 'problem')}")
    if problems:
        raise SystemExit(1)
