"""The objects that runs create. Pure."""

from collections.abc import Mapping
from hashlib import blake2b

import msgspec

from recur import api
from recur.actions.variables import expand_object, for_kubelet, variables
from recur.job import Job
from recur.kube.client import Object
from recur.model import Run, run_id

_CRONJOB_TIME = "batch.kubernetes.io/cronjob-scheduled-timestamp"
_NAME_LIMIT = 52  # leaves a Job's pods room for an index and a suffix within 63


def object_name(job: Job, run: Run) -> str:
    """The same for every attempt of a run, so that a second create collides with the first.

    A retry on request gets another, because the object that failed may still exist.
    """
    suffix = run_id(job.uid, run.scheduled, run.asked_by)[-12:]
    return f"{job.name.replace('.', '-')[: _NAME_LIMIT - len(suffix) - 1].rstrip('-')}-{suffix}"


def template_hash(job: Job) -> str:
    template = job.spec.job_template if job.spec else None
    return blake2b(msgspec.json.encode(template, order="sorted"), digest_size=8).hexdigest()


def job_manifest(job: Job, template: Object, run: Run) -> Object:
    values = variables(job, run)
    spec = _with_variables(template.get("spec"), values)
    owner = {
        "apiVersion": api.API_VERSION,
        "kind": api.KIND,
        "name": job.name,
        "uid": job.uid,
        "controller": True,
    }
    own, pod = _mapping(template.get("metadata")), _mapping(_mapping(spec).get("template"))
    given = {
        # The API server would do this itself, but only for a Job with no label at all.
        "labels": own.get("labels") or _mapping(pod.get("metadata")).get("labels"),
        "annotations": _mapping(own.get("annotations"))
        | {_CRONJOB_TIME: values["RECUR_SCHEDULED_TIME"], api.TEMPLATE_HASH: template_hash(job)},
    }
    spec["template"]["metadata"] = _with_label(job, _mapping(pod.get("metadata")))  # for the pod watch
    metadata = _metadata(job, run, values, given) | {"ownerReferences": [owner]}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def resource_manifest(job: Job, template: Object, run: Run) -> Object:
    values = variables(job, run)
    made: Object = expand_object(template, values)
    exported = ("generateName", "uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")
    given = {k: v for k, v in (made.get("metadata") or {}).items() if k not in exported}
    return made | {"metadata": _metadata(job, run, values, given)}


def _metadata(job: Job, run: Run, values: Mapping[str, str], given: Object) -> Object:
    annotations = {
        api.SCHEDULED_TIME: values["RECUR_SCHEDULED_TIME"],
        api.OCCURRENCE_DATE: values["RECUR_SCHEDULED_DATE"],
        api.RUN_ID: values["RECUR_RUN_ID"],
    }
    if last_success := values["RECUR_LAST_SUCCESS_TIME"]:
        annotations[api.LAST_SUCCESS_TIME] = last_success
    return _with_label(job, given) | {
        "name": object_name(job, run),
        "namespace": job.namespace,
        "annotations": _mapping(given.get("annotations")) | annotations,
    }


def _with_label(job: Job, metadata: Object) -> Object:
    return metadata | {"labels": _mapping(metadata.get("labels")) | {api.SERIES_LABEL: job.uid}}


def _with_variables(spec: object, values: Mapping[str, str]) -> Object:
    """A Job's spec with the variables in each container. Only what changes is copied."""

    def with_env(container: Object) -> Object:
        own = container.get("env") or []
        taken = {entry.get("name") for entry in own if isinstance(entry.get("name"), str)}
        # First, so that the container's own variables can refer to them.
        return container | {
            "env": [{"name": k, "value": for_kubelet(v)} for k, v in values.items() if k not in taken] + own
        }

    job = _mapping(spec)
    pod = job["template"]["spec"]
    changed = {
        field: list(map(with_env, pod[field])) for field in ("initContainers", "containers") if pod.get(field)
    }
    return job | {"template": job["template"] | {"spec": pod | changed}}


def _mapping(value: object) -> Object:
    return value if isinstance(value, dict) else {}
