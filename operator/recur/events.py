"""Posts a job's Events."""

import secrets
from typing import NamedTuple

from recur import api, log
from recur.api.values import stamp
from recur.job import Job
from recur.kube.client import ApiError, Kube, path


class Event(NamedTuple):
    type: str
    reason: str
    message: str


async def post(kube: Kube, job: Job, event: Event, at: float) -> None:
    now = stamp(int(at))
    subject = {"apiVersion": api.API_VERSION, "kind": api.KIND, "namespace": job.namespace, "name": job.name}
    body = {
        "metadata": {"name": f"{job.name[:200].rstrip('.-')}.{int(at * 1e6):x}{secrets.token_hex(2)}"},
        "involvedObject": subject | {"uid": job.uid},
        "type": event.type,
        "reason": event.reason,
        "message": event.message[:1000],
        "source": {"component": "recur"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        await kube.request("POST", path("v1", "events", job.namespace), body)
    except ApiError as error:
        log.warn_throttled("Cannot post an event", "event", error=str(error))
