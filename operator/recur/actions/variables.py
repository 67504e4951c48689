"""The `$(RECUR_...)` variables."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from recur.api.values import stamp
from recur.job import Job
from recur.model import RequestedRun, Run, run_id

NAMES = (
    "RECUR_RUN_ID",
    "RECUR_JOB_NAME",
    "RECUR_NAMESPACE",
    "RECUR_SCHEDULED_TIME",
    "RECUR_SCHEDULED_DATE",
    "RECUR_LAST_SUCCESS_TIME",
)
_VARIABLE = re.compile(r"\$\$\(RECUR_|\$\((RECUR_[A-Z0-9_]+)\)")
_CONTAINERS = ("containers", "initContainers")
_EXPANDED_BY_KUBELET = ("command", "args", "env")


def variables(job: Job, run: Run) -> dict[str, str]:
    assert job.spec is not None and job.schedule is not None
    values = (
        run_id(job.uid, run.scheduled, run.request),
        job.name,
        job.namespace,
        stamp(run.scheduled),
        datetime.fromtimestamp(run.scheduled, job.schedule.zone).date().isoformat(),
        "" if run.last_success is None else stamp(run.last_success),
    )
    found = dict(zip(NAMES, values, strict=True))
    for parameter in job.spec.parameters:
        given = run.parameters.get(parameter.name) if isinstance(run, RequestedRun) else None
        found[parameter.variable] = parameter.default or "" if given is None else given
    return found


def escaped_parameters(values: Mapping[str, str], escape: Callable[[str], str]) -> dict[str, str]:
    return {name: value if name in NAMES else escape(value) for name, value in values.items()}


def for_kubelet(value: str) -> str:
    """The kubelet would fill in $(NAME) from the container's environment, Secrets included."""
    return value.replace("$", "$$")


def expand(text: str, values: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
    def replacement(found: re.Match[str]) -> str:
        if found[1] is None:
            return "$(RECUR_"
        return escape(values[found[1]]) if found[1] in values else found[0]

    return _VARIABLE.sub(replacement, text) if "$(RECUR_" in text else text


def expand_all(value: Any, values: Mapping[str, str]) -> Any:
    """A copy of a JSON value with its strings expanded."""
    if isinstance(value, str):
        return expand(value, values)
    if isinstance(value, dict):
        return {expand(key, values): expand_all(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_all(item, values) for item in value]
    return value


def expand_object(value: Any, values: Mapping[str, str], parent: str = "") -> Any:
    """As `expand_all`, for an object that may hold containers under any name, such as Tekton's steps."""
    if isinstance(value, list):
        return [expand_object(item, values, parent) for item in value]
    if not isinstance(value, dict) or len(values) == len(NAMES):
        return expand_all(value, values)
    return {
        expand(key, values): expand_all(item, escaped_parameters(values, for_kubelet))
        if (parent in _CONTAINERS or "image" in value) and key in _EXPANDED_BY_KUBELET
        else expand_object(item, values, key)
        for key, item in value.items()
    }
