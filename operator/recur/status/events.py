"""Posts a job's Events."""

import time

from recur import api, log
from recur.api.values import stamp
from recur.job import Job
from recur.kube.client import ApiError, Kube, path
from recur.status.render import Event


async def post(kube: Kube, job: Job, event: Event) -> None:
    now = stamp(int(time.time()))
    subject = {"apiVersion": api.API_VERSION, "kind": api.KIND, "namespace": job.namespace, "name": job.name}
    body = {
        "metadata": {"name": f"{job.name[:200].rstrip('.-')}.{time.time_ns():x}"},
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
