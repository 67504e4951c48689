"""The RunRequests, annotations and patches through which a user runs, suspends or resumes a job."""

import secrets
from contextlib import suppress
from datetime import UTC, datetime

from recur import api
from recur.api.base import Invalid
from recur.api.values import instant, stamp
from recur.service.errors import ServiceError
from recur.service.jobs import status_of
from recur.service.patches import Object
from recur.validation import parse_request


def _request_time(manifest: Object, annotation: str, now: float) -> str:
    """An instant that the operator takes for a new request, even if the last client's clock was ahead."""
    with suppress(ValueError):
        last = instant((manifest["metadata"].get("annotations") or {}).get(annotation, ""))
        now = last + 0.001 if now <= last < now + api.GRACE else now
    return datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def run_annotations(manifest: Object, span: tuple[int, int], now: float) -> dict[str, str]:
    """The annotations that ask for the occurrences in a range."""
    return {
        api.RUN_REQUESTED_AT: _request_time(manifest, api.RUN_REQUESTED_AT, now),
        api.RUN_RANGE: "/".join(map(stamp, span)),
    }


def run_request(namespace: str, job: str, **asked: object) -> Object:
    """It has a name and no generateName, so that creating it again after a lost answer makes no second."""
    spec = {"job": job} | {field: value for field, value in asked.items() if value}
    try:
        parse_request(spec)
    except Invalid as error:
        raise ServiceError(str(error).removeprefix("spec.")) from None
    metadata = {"namespace": namespace, "name": f"{job[:52].rstrip('-.')}-{secrets.token_hex(5)}"}
    return {"apiVersion": api.API_VERSION, "kind": api.REQUEST_KIND, "metadata": metadata, "spec": spec}


def suspend_patch(manifest: Object) -> Object:
    """The patch that suspends a job, which is empty if it is suspended already."""
    return {} if manifest["spec"].get("suspend") else {"spec": {"suspend": True}}


def resume_patch(manifest: Object, now: float) -> Object:
    """The patch that ends a suspension and a pause, which is empty if there is neither."""
    return ({"spec": {"suspend": None}} if manifest["spec"].get("suspend") else {}) | unpause_patch(
        manifest, now
    )


def unpause_patch(manifest: Object, now: float) -> Object:
    """The patch that ends a pause, which is empty if there is none."""
    if not status_of(manifest).holds("Paused"):
        return {}
    asked = _request_time(manifest, api.RESUME_REQUESTED_AT, now)
    return {"metadata": {"annotations": {api.RESUME_REQUESTED_AT: asked}}}
