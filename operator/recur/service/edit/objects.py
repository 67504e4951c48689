"""The objects that a series has created, and the part of a patch that reaches them."""

from contextlib import suppress

from recur import api
from recur.actions.variables import NAMES, expand_all
from recur.api.fieldpath import lookup
from recur.api.values import instant
from recur.service.errors import ServiceError
from recur.service.jobs import ParsedJob
from recur.service.patches import Object, merged


def object_query(job: ParsedJob) -> tuple[str, str, str] | None:
    """The apiVersion, kind and label selector of the objects that a job creates, if it creates any."""
    if not job.spec.creates:
        return None
    template = job.spec.resource.template if job.spec.resource else {"apiVersion": "batch/v1", "kind": "Job"}
    return template["apiVersion"], template["kind"], f"{api.SERIES_LABEL}={job.manifest['metadata']['uid']}"


def with_occurrences(objects: list[Object]) -> list[tuple[int, Object]]:
    """Pairs each object that a run created with its occurrence."""
    found = []
    for made in objects:
        with suppress(KeyError, ValueError):  # a copy that someone made by hand
            found.append((int(instant(made["metadata"]["annotations"][api.SCHEDULED_TIME])), made))
    return found


def template_patch(patch: Object) -> Object:
    """The part of a patch that applies to existing objects, whose name, kind and status stay as they are."""
    found = lookup(".spec.resource.template", patch) or lookup(".spec.jobTemplate", patch) or {}
    if not isinstance(found, dict) or not isinstance(found.get("metadata") or {}, dict):
        return {}  # the job's validation refuses such a patch
    part = {
        key: value for key, value in found.items() if key not in ("apiVersion", "kind", "status", "metadata")
    }
    metadata = {
        k: v for k, v in (found.get("metadata") or {}).items() if k in ("labels", "annotations") and v
    }
    return part | ({"metadata": metadata} if metadata else {})


def patched(job: ParsedJob, made: Object, patch: Object) -> Object:
    """An existing object with the patch applied, and variables expanded as they were for its run."""
    part = template_patch(patch)
    if job.spec.resource is not None:
        if any(f"$({parameter.variable})" in str(part) for parameter in job.spec.parameters):
            raise ServiceError(
                "the patch uses a parameter, whose values in the job's existing objects are unknown;"
                " change the template with kubectl, which leaves those objects alone"
            )
        annotations = made["metadata"]["annotations"]
        values = (
            annotations.get(api.RUN_ID, ""),
            job.name,
            job.namespace,
            annotations[api.SCHEDULED_TIME],
            annotations.get(api.OCCURRENCE_DATE, ""),
            annotations.get(api.LAST_SUCCESS_TIME, ""),
        )
        part = expand_all(part, dict(zip(NAMES, values, strict=True)))
    return dict(merged(made, part))
