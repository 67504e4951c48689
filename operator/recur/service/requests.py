"""The annotations and patches through which a user runs, suspends or resumes a job."""

from contextlib import suppress
from datetime import UTC, datetime

from recur import api
from recur.api.values import instant, stamp
from recur.service.jobs import status_of
from recur.service.patches import Object


def _request_time(manifest: Object, annotation: str, now: float) -> str:
    """An instant that the operator takes for a new request, even if the last client's clock was ahead."""
    with suppress(ValueError):
        last = instant((manifest["metadata"].get("annotations") or {}).get(annotation, ""))
        now = last + 0.001 if now <= last < now + api.GRACE else now
    return datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def run_request(manifest: Object, span: tuple[int, int] | None, now: float) -> dict[str, str | None]:
    """The annotations that ask for a run. They remove any earlier range, or it would run again."""
    return {
        api.RUN_REQUESTED_AT: _request_time(manifest, api.RUN_REQUESTED_AT, now),
        api.RUN_RANGE: span and "/".join(map(stamp, span)),
    }


def suspend_patch(manifest: Object) -> Object:
    """The patch that suspends a job, which is empty if it is suspended already."""
    return {} if manifest["spec"].get("suspend") else {"spec": {"suspend": True}}


def resume_patch(manifest: Object, now: float) -> Object:
    """The patch that ends a suspension and a pause, which is empty if there is neither."""
    patch: Object = {"spec": {"suspend": None}} if manifest["spec"].get("suspend") else {}
    if status_of(manifest).holds("Paused"):
        asked = _request_time(manifest, api.RESUME_REQUESTED_AT, now)
        patch["metadata"] = {"annotations": {api.RESUME_REQUESTED_AT: asked}}
    return patch
