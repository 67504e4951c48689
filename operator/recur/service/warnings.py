"""Warnings about what is valid, but unlikely to do what the user means."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec

from recur.actions.variables import NAMES
from recur.api.gitops import applied_by
from recur.api.values import instant
from recur.service.jobs import ParsedJob
from recur.service.patches import Object
from recur.timing import Calendar

_UTC_MIDNIGHT = re.compile(r"[0-9-]{10}T00:00:00Z")
_VARIABLE = re.compile(r"(?<!\$)\$\((RECUR_\w+)\)")


def job_warnings(job: ParsedJob) -> Iterator[str]:
    spec = job.spec
    times = [
        ("runAt", spec.run_at),
        ("startAt", spec.start_at),
        ("endAt", spec.end_at),
        ("skipUntil", spec.skip_until),
    ]
    for field, text in [*times, *(("skipDates", text) for text in spec.skip_dates)]:
        if text and _UTC_MIDNIGHT.fullmatch(text):
            off_utc = datetime.fromtimestamp(instant(text), job.schedule.zone).utcoffset()
            if off_utc or field in ("endAt", "skipDates"):
                yield (
                    f'spec.{field}: {text} is one instant. For the day, write "{text[:10]}" in quotes:'
                    " Kustomize turns a date without them into midnight UTC"
                )
                break
    fields = (spec.schedule or "").split()
    if len(fields) == 6 and fields[4] == "?":
        yield "spec.schedule: six fields begin with seconds. If the last is a year, as on AWS, leave it out"
    if spec.resource and "name" in (spec.resource.template.get("metadata") or {}):
        yield "spec.resource.template.metadata.name is not used: each run's object gets a name of its own"
    if spec.patch and (path := _list_of_mappings(spec.patch.merge, "spec.patch.merge")):
        yield f"{path} replaces the whole list, so items and fields that it leaves out are removed"
    used = _VARIABLE.findall(msgspec.json.encode(spec.http or spec.resource or spec.patch).decode())
    known = [*NAMES, *(parameter.variable for parameter in spec.parameters)]
    for name in sorted(set(used) - set(known)):
        yield f"$({name}) is no variable, and stays as it is. There are {', '.join(known)}"


def _list_of_mappings(value: object, path: str) -> str | None:
    """The first such list in a patch. kubectl would merge one of containers by name."""
    if isinstance(value, list):
        return path if any(isinstance(item, dict) for item in value) else None
    fields = value.items() if isinstance(value, dict) else ()
    return next(filter(None, (_list_of_mappings(item, f"{path}.{name}") for name, item in fields)), None)


def calendar_warnings(calendar: Calendar, this_year: int) -> Iterator[str]:
    for year in (this_year, this_year + 1):
        for region in calendar.regions_without_holidays(year):
            yield f"spec.holidays: no holidays are known for {region} in {year}; list them in spec.dates"


def gitops_warning(manifest: Object, fields: Sequence[str]) -> str | None:
    """Warns if a tool that applies manifests owns one of those fields of the spec."""
    for tool, its_fields in applied_by(manifest):
        if owned := [name for name in fields if f"f:{name}" in its_fields]:
            name = manifest["metadata"]["name"]
            return f"{tool} sets spec.{owned[0]} of {name} and may undo this; change it in Git too"
    return None
