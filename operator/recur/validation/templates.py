"""Checks the outline of the objects that a job creates. The API server checks the rest, in a dry run."""

import re
from typing import Any

import msgspec

from recur.api.actions import Resource
from recur.api.base import Invalid, shown, suggestion
from recur.api.fields import API_VERSION_PATTERN, MAX_TEMPLATE
from recur.api.spec import Spec
from recur.validation.values import check_depth, check_duration, check_name, check_result_field

_API_VERSION = re.compile(API_VERSION_PATTERN)
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*")
_JOB_PARTS = ("metadata", "spec")


def _mapping(field: str, value: object, *, required: bool = True) -> dict[str, Any]:
    if value is None and not required:
        return {}
    if not isinstance(value, dict):
        raise Invalid(field, "is required" if value is None else "must be a mapping of fields")
    return value


def check_size(field: str, template: dict[str, Any]) -> None:
    try:
        size = len(msgspec.json.encode(template))
    except TypeError, ValueError, RecursionError:  # what is wrong with it is for the other checks to say
        size = 0
    if size > MAX_TEMPLATE:
        problem = (
            f"has {size} bytes as JSON; the limit is {MAX_TEMPLATE} (256 KiB). Put large data in a ConfigMap"
        )
        raise Invalid(field, problem)
    check_depth(field, template)


def check_metadata(field: str, given: object) -> None:
    metadata = _mapping(field, given, required=False)
    for part in ("labels", "annotations"):
        for key, value in _mapping(f"{field}.{part}", metadata.get(part), required=False).items():
            if value is not None and not isinstance(value, str):
                raise Invalid(f"{field}.{part}", f"the value of {shown(key)} must be text; quote it")
    for part in ("name", "generateName", "namespace"):
        if not isinstance(metadata.get(part) or "", str):
            raise Invalid(f"{field}.{part}", "must be text; quote it")


def _containers(field: str, containers: object) -> None:
    if not isinstance(containers, list) or not containers:
        raise Invalid(field, "must list at least one container, as in [{name: main, image: busybox}]")
    for index, item in enumerate(containers):
        container = _mapping(f"{field}[{index}]", item)
        for part in ("name", "image"):
            if not container.get(part) or not isinstance(container[part], str):
                raise Invalid(f"{field}[{index}].{part}", "is required, as text")
        env = container.get("env") or []
        if not isinstance(env, list) or not all(isinstance(variable, dict) for variable in env):
            raise Invalid(f"{field}[{index}].env", "must be a list, as in [{name: MODE, value: full}]")


def check_job_template(template: dict[str, Any]) -> None:
    field = "spec.jobTemplate"
    for name in template:
        if name not in _JOB_PARTS:
            hint = (
                suggestion(str(name), _JOB_PARTS) or "; a jobTemplate has metadata and spec, as in a CronJob"
            )
            raise Invalid(f"{field}.{shown(str(name))[1:-1]}", f"is not a known field{hint}")
    check_metadata(f"{field}.metadata", template.get("metadata"))
    job = _mapping(f"{field}.spec", template.get("spec"))
    field += ".spec.template"
    pod_template = _mapping(field, job.get("template"))
    check_metadata(f"{field}.metadata", pod_template.get("metadata"))
    field += ".spec"
    pod = _mapping(field, pod_template.get("spec"))
    _containers(f"{field}.containers", pod.get("containers"))
    if pod.get("initContainers"):
        _containers(f"{field}.initContainers", pod["initContainers"])
    if (policy := pod.get("restartPolicy")) not in ("Never", "OnFailure"):
        found = "is required" if policy is None else f"is {shown(policy)}"
        raise Invalid(f"{field}.restartPolicy", f"{found}; a Job's pod needs Never or OnFailure")


def check_kind(field: str, api_version: object, kind: object) -> None:
    for name, value, pattern, example in (
        ("apiVersion", api_version, _API_VERSION, "velero.io/v1"),
        ("kind", kind, _KIND, "Backup"),
    ):
        if not isinstance(value, str) or not pattern.fullmatch(value):
            found = "is required" if value is None else f"cannot be {shown(value)}"
            raise Invalid(f"{field}.{name}", f"{found}; write it as in {name}: {example}")


def check_resource(resource: Resource) -> None:
    field = "spec.resource.template"
    check_kind(field, resource.template.get("apiVersion"), resource.template.get("kind"))
    check_metadata(f"{field}.metadata", resource.template.get("metadata"))
    _mapping(f"{field}.status", resource.template.get("status"), required=False)
    check_name("spec.resource.serviceAccountName", resource.service_account_name)
    if until := resource.until:
        check_result_field("spec.resource.until", until.path, until.succeeded, until.failed)
        check_duration("spec.resource.until.timeout", until.timeout)


def check_namespace(spec: Spec, namespace: str) -> None:
    """A job creates objects in its own namespace only."""
    field = "resource.template" if spec.resource else "jobTemplate"
    template = spec.resource.template if spec.resource else spec.job_template or {}
    target = (template.get("metadata") or {}).get("namespace")
    if target and target not in (namespace, "$(RECUR_NAMESPACE)"):
        raise Invalid(f"spec.{field}.metadata.namespace", f"{shown(target)} is not the job's own; remove it")
