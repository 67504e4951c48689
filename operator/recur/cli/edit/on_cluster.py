"""An edit on a cluster. Every write is tried as a dry run before the first is made."""

import time
from collections.abc import Callable

from recur import api
from recur.api.values import stamp
from recur.cli.calendars import calendars_in_cluster
from recur.cli.cluster import Cluster, Refused
from recur.cli.output import Failure, note
from recur.service.edit.changes import Change, Planner, job_changes
from recur.service.edit.objects import object_query, patched, template_patch, with_occurrences
from recur.service.edit.scopes import Edit
from recur.service.jobs import ParsedJob, require_job
from recur.service.patches import Object, difference

_TRIES = 10
_SPLIT_DURATION = 0.6  # seconds allowed for the two writes of a split


def _send(cluster: Cluster, change: Change, dry_run: bool) -> None:
    old, new = change
    if old is None:
        cluster.create(new, dry_run)
    elif old != new:
        version = {} if dry_run else {"resourceVersion": old["metadata"]["resourceVersion"]}
        patch = difference(old, new)
        patch["metadata"] = patch.get("metadata", {}) | version
        cluster.patch(old, patch, dry_run)


def _accepted(cluster: Cluster, change: Change, required: bool) -> bool:
    """Tries a write as a dry run. Unless it is required, an immutable object only causes a warning."""
    try:
        _send(cluster, change, dry_run=True)
    except Refused as error:
        if required or error.status != 422:
            raise Failure(f"nothing was changed: {_shortened(error.message)}") from None
        note(f"Warning: left as it is: {_shortened(error.message)}")
        return False
    return True


def _shortened(message: str) -> str:
    return message if len(message) < 400 else f"{message[:120]} ... {message[-60:]}"


def _created_objects(cluster: Cluster, job: ParsedJob) -> list[tuple[int, Object]]:
    if (query := object_query(job)) is None:
        return []
    api_version, kind, selector = query
    return with_occurrences(cluster.objects(api_version, kind, job.namespace, selector))


def plan_on_cluster(
    cluster: Cluster, name: str, patch: Object, planner: Planner, single: bool
) -> tuple[Edit, list[Change]]:
    calendars = calendars_in_cluster(cluster)
    job = require_job(cluster.job(name), cluster.namespace, calendars)
    edit = Edit(job, patch, calendars, time.time(), live=True)
    created = _created_objects(cluster, job) if single or template_patch(patch) else []
    plan = planner(edit, {at for at, _ in created})
    changes = job_changes(edit, plan, lambda copy: cluster.find(api.KIND, job.namespace, copy))
    objects = [(made, patched(job, made, patch)) for at, made in created if at in (plan.objects or ())]
    if single and objects and not template_patch(patch):
        raise Failure("that occurrence has already created its object, so only its template can be patched")
    for change in changes:
        _accepted(cluster, change, required=True)
    return edit, changes + [change for change in objects if _accepted(cluster, change, required=single)]


def _first_of_copy(edit: Edit, changes: list[Change]) -> int | None:
    """The first occurrence that a new series is to take over."""
    copies = [edit.read(new).schedule for old, new in changes if old is None]
    return next((copy.next_after(edit.now) for copy in copies if not copy.one_shot), None)


def apply_edit(
    cluster: Cluster, plan: Callable[[], tuple[Edit, list[Change]]], dry_run: bool
) -> tuple[Edit, list[Change]]:
    """Plans the edit and writes it. After a conflict, it plans again from the current objects."""
    done: dict[tuple[str, str], Change] = {}
    for number in range(_TRIES):
        edit, changes = plan()
        at_risk = None if dry_run else _first_of_copy(edit, changes)
        if at_risk is not None and at_risk < time.time() + _SPLIT_DURATION and number < _TRIES // 2:
            time.sleep(max(0, at_risk + 0.05 - time.time()))  # or it would fall between the two series
            continue
        try:
            for old, new in changes:
                if not dry_run:
                    _send(cluster, (old, new), dry_run=False)
                done.setdefault((new["kind"], new["metadata"]["name"]), (old, new))
        except Refused as error:
            if error.status != 409:
                raise Failure(f"{error.message}; run the same command again to finish the edit") from None
        else:
            if at_risk is not None and at_risk <= time.time():
                note(
                    f"Warning: {stamp(at_risk)} fell due during the split; recur history shows whether it ran"
                )
            return edit, list(done.values())
    raise Failure("the objects keep changing; run the same command again to finish the edit")
