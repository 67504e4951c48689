"""Why a Job's pod cannot start, and why it failed. Pure."""

import re
from collections.abc import Mapping, Sequence

from recur.kube.jobs import JobSummary
from recur.kube.pods import Cause, Exit, PodSummary
from recur.model import Health

PATIENCE = 600  # seconds for a pod to be created, scheduled and given its volumes
_GRACE = 15  # seconds; a Secret that was applied together with the job may be a moment behind
_PULL = ("ErrImagePull", "ImagePullBackOff")
_CANNOT_START = {
    *_PULL,
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
    "CreateContainerConfigError",
    "CreateContainerError",
}
_MISSING = re.compile(r"not found|non-existent")


def needs_warnings(job: JobSummary, pods: Sequence[PodSummary], now: float) -> bool:
    """Whether only Events can tell what the Job is waiting for."""
    return _has_no_pod(job, now) or any(_waits_on_its_node(pod, now) for pod in pods)


def why_stuck(
    job: JobSummary, pods: Sequence[PodSummary], warnings: Mapping[str, Cause], now: float
) -> Health | None:
    """`warnings` has the newest Warning event of each object, by its UID."""
    if job.suspended:
        return None
    if _has_no_pod(job, now):
        return _stuck("has no pod", warnings.get(job.uid, Cause("PodNotCreated", "")))
    for pod in pods:
        age = now - pod.created
        for container, cause in pod.waiting:
            if cause.reason in _CANNOT_START and age >= _GRACE:
                return _stuck(f"cannot start the container {container}", cause)
        if (
            pod.unscheduled
            and pod.unscheduled.reason != "SchedulingGated"
            and pod.pending
            and age >= PATIENCE
        ):
            return _stuck("has a pod that no node has taken", pod.unscheduled)
        warning = warnings.get(pod.uid) if _waits_on_its_node(pod, now) else None
        if warning and (
            age >= PATIENCE or (warning.reason == "FailedMount" and _MISSING.search(warning.message))
        ):
            return _stuck("has a pod that cannot start", warning)
    return None


def is_same_problem(old: Health | None, new: Health | None) -> bool:
    """The kubelet alternates between two reasons for one bad image, and rewords its messages."""
    if old is None or new is None:
        return old is new
    return old.reason == new.reason or {old.reason, new.reason} <= set(_PULL)


def never_started(job: JobSummary, pods: Sequence[PodSummary], stuck: bool) -> bool:
    """Init containers that have run count as a start, unless the pod can get no further."""
    started = any(pod.working or (pod.initialized and not stuck) for pod in pods)
    return not (job.has_worked or started) and len(pods) >= job.active


def last_exit(pods: Sequence[PodSummary]) -> Exit | None:
    return max((failure for pod in pods for failure in pod.exits), default=None)


def why_failed(failure: Exit | None, pods: Sequence[PodSummary], stuck: Health | None) -> str:
    """Returns the sentences that follow the Job's own reason in a run's message."""
    found = [f"A pod was ended: {_words(pod.ended_by)}" for pod in pods if pod.ended_by][-1:]
    if failure:
        reason = f" ({failure.cause.reason})" if failure.cause.reason else ""
        said = f": {failure.cause.message}" if failure.cause.message else ""
        found.append(f"Container {failure.container} exited with code {failure.code}{reason}{said}")
    return ". ".join(found or ([stuck.message] if stuck else []))


def _has_no_pod(job: JobSummary, now: float) -> bool:
    return not (job.suspended or job.active) and now - job.since >= PATIENCE


def _waits_on_its_node(pod: PodSummary, now: float) -> bool:
    return not (pod.working or pod.unscheduled or pod.has_sandbox) and now - pod.created >= _GRACE


def _stuck(what: str, cause: Cause) -> Health:
    return Health("Deferred", cause.reason or "Unscheduled", f"The run's Job {what}: {_words(cause)}")


def _words(cause: Cause) -> str:
    return ": ".join(filter(None, cause))
