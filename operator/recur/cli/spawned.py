"""The objects that a series has created, and the part of a patch that reaches them."""

from contextlib import suppress

from recur import api
from recur.api.fieldpath import lookup
from recur.api.values import instant
from recur.cli.cluster import Cluster, Object
from recur.cli.jobs import Job
from recur.cli.merging import merged


def spawned_by(cluster: Cluster, job: Job) -> list[tuple[int, Object]]:
    """Each object with its occurrence."""
    if job.spec.http is not None:
        return []
    template = job.spec.resource.template if job.spec.resource else {"apiVersion": "batch/v1", "kind": "Job"}
    selector = f"{api.SERIES_LABEL}={job.manifest['metadata']['uid']}"
    found = []
    for made in cluster.objects(template["apiVersion"], template["kind"], job.namespace, selector):
        with suppress(KeyError, ValueError):  # a copy that someone made by hand
            found.append((int(instant(made["metadata"]["annotations"][api.SCHEDULED_TIME])), made))
    return found


def template_patch(patch: Object) -> Object:
    """A template's status is only an object's first, and its name and kind are settled at creation."""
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


def patched(job: Job, made: Object, patch: Object) -> Object:
    part = template_patch(patch)
    if job.spec.resource is not None:
        from recur.actions.variables import expand_all

        marks = made["metadata"]["annotations"]
        values = {
            "RECUR_RUN_ID": marks.get(api.RUN_ID, ""),
            "RECUR_JOB_NAME": job.name,
            "RECUR_NAMESPACE": job.namespace,
            "RECUR_SCHEDULED_TIME": marks[api.SCHEDULED_TIME],
            "RECUR_SCHEDULED_DATE": marks.get(api.OCCURRENCE_DATE, ""),
            "RECUR_LAST_SUCCESS_TIME": marks.get(api.LAST_SUCCESS_TIME, ""),
        }
        part = expand_all(part, values)
    return dict(merged(made, part))
