"""Turns a CronJob into a RecurringJob that behaves the same, as far as a spec allows."""

import re
from typing import Any

from recur import api
from recur.api.base import Invalid
from recur.service.patches import Object
from recur.timing.cron import Cron, NeverMatches, read_schedule
from recur.timing.cronfield import KINDS, FieldKind
from recur.timing.identity import MANUAL

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_POLICIES = {"None": "Allow", "Forbid": "Queue"}
_UTC = ("UTC", "Etc/UTC")


def is_cronjob(found: Object) -> bool:
    return found.get("kind") == "CronJob" and found.get("apiVersion") in ("batch/v1", "batch/v1beta1")


def _short_steps(kind: FieldKind, field: str) -> str:
    """To a CronJob, a step longer than its field leaves only the first value."""

    def first_only(term: re.Match[str]) -> str:
        return (term[1] or str(kind.low)) if int(term[2]) > kind.size else term[0]

    return re.sub(r"(?:[*?]|(\w+)(?:-\w+)?)/([0-9]{1,9})\b", first_only, field)


def timing(spec: Object, notes: list[str]) -> Object:
    schedule, zone = spec.get("schedule"), spec.get("timeZone")
    if not isinstance(schedule, str):
        raise Invalid("spec.schedule", 'is required, as in "30 9 * * *"')
    if prefixed := re.fullmatch(r"\s*(?:CRON_)?TZ=(\S+)\s+(.*)", schedule):
        zone, schedule = prefixed.groups()
    if (
        len(parts := schedule.split()) == 5
        and (short := list(map(_short_steps, KINDS[1:], parts, strict=True))) != parts
    ):
        notes.append(
            f'"{schedule}" has a step longer than its field, so it has always meant "{" ".join(short)}"'
        )
        schedule = " ".join(short)
    try:
        read = read_schedule(schedule)
    except NeverMatches:
        notes.append(f'"{schedule}" never matches, so it is now {MANUAL}: start it with recur run')
        schedule, read = MANUAL, None
    if isinstance(read, int):
        notes.append("@every counts from the Unix epoch, not from the last run; startAt sets another start")
    fields: Object = {"schedule": schedule} | ({"timeZone": zone} if zone else {})
    if isinstance(read, Cron) and zone and zone not in _UTC and not read.elapsed:
        fields["missingTimePolicy"] = "Skip"
        notes.append("a time that comes twice when clocks go back runs once, not twice")
    elif read is not None and not zone:
        notes.append("it has no timeZone and runs in UTC; set one if the controller manager used another")
    return fields


def _without_export_fields(value: Any) -> Any:
    """`kubectl get` prints an empty metadata, or a null creationTimestamp, into templates."""
    if not isinstance(value, dict):
        return value
    kept = {
        key: _without_export_fields(item) if key in ("jobTemplate", "metadata", "spec", "template") else item
        for key, item in value.items()
        if key != "creationTimestamp"
    }
    return {key: item for key, item in kept.items() if key != "metadata" or item}


def converted(cronjob: Object) -> tuple[Object, list[str]]:
    """The RecurringJob, and the ways in which it still differs."""
    spec, given, notes = cronjob.get("spec"), cronjob.get("metadata"), list[str]()
    if not isinstance(spec, dict) or not isinstance(given, dict):
        raise Invalid("spec", "a CronJob needs metadata and spec")
    metadata = {key: given[key] for key in given if key in ("name", "namespace", "labels", "annotations")}
    if isinstance(annotations := metadata.pop("annotations", None), dict) and annotations.keys() - {
        _LAST_APPLIED
    }:
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != _LAST_APPLIED}
    if given.get("ownerReferences"):
        notes.append("another object owns the CronJob and may create it again; the RecurringJob has no owner")
    policy = spec.get("concurrencyPolicy")
    changed = timing(spec, notes) | {
        "concurrencyPolicy": _POLICIES.get(str(policy), policy),
        "pauseAfterFailures": 0,
    }
    new_spec = changed | _without_export_fields(spec) | changed
    if new_spec.get("suspend") is False:  # a default, which in Git would undo `recur suspend`
        del new_spec["suspend"]
    return {"apiVersion": api.API_VERSION, "kind": api.KIND, "metadata": metadata, "spec": new_spec}, notes
