"""The calls with which an install gives up a job that it no longer selects."""

from recur import log
from recur.api.status import RecentRun
from recur.kube.client import MERGE_PATCH, ApiError, Kube, job_path
from recur.model import State
from recur.policy.ownership import RELEASED, Whereabouts, pack
from recur.settings import Settings

_UNSERVED = "No install serves the job, because none has selected it since its labels changed"


async def locate(kube: Kube, state: State, settings: Settings) -> Whereabouts | None:
    """Why the view lacks a job: a watch reports one that it no longer selects as deleted.

    None if this install does select it, and so the view is behind.
    """
    in_scope = not settings.namespaces or state.namespace in settings.namespaces
    try:
        where = job_path(state.namespace, state.name)
        found = await kube.request("GET", where)
    except ApiError as error:
        if error.retryable or (error.status == 403 and in_scope):
            raise
        return Whereabouts("Deleted")  # or as good as that, if this install has lost its rights there
    metadata, status = found["metadata"], found.get("status") or {}
    if metadata["uid"] != state.uid or metadata.get("deletionTimestamp"):
        return Whereabouts("Deleted")
    if in_scope:
        query = {"labelSelector": settings.label_selector, "fieldSelector": f"metadata.name={state.name}"}
        if (await kube.request("GET", job_path(state.namespace), params=query))["items"]:
            return None
    if status.get("handover") or status.get("servedBy", state.served_by) != state.served_by:
        return RELEASED
    if status.get("wantedBy"):  # or the next install would take this one for dead
        unasked = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": {"wantedBy": None}}
        answer = await kube.request("PATCH", f"{where}/status", unasked, content_type=MERGE_PATCH)
        metadata = answer["metadata"]
    return Whereabouts("Unselected", metadata["resourceVersion"])


async def release(
    kube: Kube, state: State, recent_runs: tuple[RecentRun, ...], resource_version: str
) -> Whereabouts | None:
    """None if the job has changed since it was located, and so may be selected again."""
    status = {"servedBy": None, "wantedBy": None, "handover": pack(state, recent_runs), "message": _UNSERVED}
    patch = {"metadata": {"resourceVersion": resource_version}, "status": status | {"nextRunTime": None}}
    where = job_path(state.namespace, state.name)
    try:
        await kube.request("PATCH", f"{where}/status", patch, content_type=MERGE_PATCH, metadata_only=True)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        return None
    log.info("Handed over", job=f"{state.namespace}/{state.name}")
    return RELEASED
