"""Turns the plan of an edit into the RecurringJobs that it writes."""

from collections.abc import Callable

from recur.service.edit.scopes import COPY_OF, Edit, Plan
from recur.service.errors import ServiceError
from recur.service.patches import Object, merged

Change = tuple[Object | None, Object]  # an object as it is, if it exists, and as it is to be
Planner = Callable[[Edit, set[int]], Plan]


def job_changes(edit: Edit, plan: Plan, find: Callable[[str], Object | None]) -> list[Change]:
    """The series, then its copy. A copy that is already there is patched, and keeps what it has."""
    changes: list[Change] = [(edit.job.manifest, plan.series)]
    if plan.copy is not None:
        name = plan.copy["metadata"]["name"]
        existing = find(name)
        if existing and (existing["metadata"].get("annotations") or {}).get(COPY_OF) != edit.job.name:
            raise ServiceError(f"the copy would be named {name}, but another RecurringJob has that name")
        changes.append((existing, merged(existing, edit.patch) if existing else plan.copy))
    try:
        edit.read(changes[-1][1] if plan.copy else merged(edit.job.manifest, edit.patch))
    except ServiceError as error:
        raise ServiceError(f"nothing was changed, since the patch makes the job invalid: {error}") from None
    return changes
