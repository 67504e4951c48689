"""The kopf handlers, through which every change in the cluster enters the operator.

They only update what this replica knows; the leader then compares that with MongoDB and acts. So a change
that was made while no replica ran needs no handler of its own, and comes with the next listing.

All are `on.event` handlers. kopf's other kinds add finalizers and annotations, and are 15 times slower.
"""

from typing import Any

import kopf

from recur import api
from recur.controller.intake import Intake
from recur.controller.view import View
from recur.kube.jobs import JobCache
from recur.kube.pods import PodCache


def for_recurring_jobs(intake: Intake, view: View) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()

    @kopf.on.event(api.API_VERSION, api.PLURAL, registry=registry)
    async def recurring_job_event(event: Any, **_: Any) -> None:
        if event["type"] == "DELETED":
            # The job stops firing, and its stored state is removed.
            intake.job_deleted(event["object"])
        else:
            # A new job, an edit of its spec, and suspending or resuming it (`spec.suspend`) each bring a new
            # generation. A request to run now, or to end a pause, brings a new annotation.
            intake.job_changed(event["object"])

    @kopf.on.event(api.API_VERSION, api.CALENDAR_PLURAL, registry=registry)
    async def calendar_event(event: Any, namespace: Any, name: Any, **_: Any) -> None:
        # Every job that uses the calendar has its schedule worked out again.
        intake.calendar_changed(namespace, name, None if event["type"] == "DELETED" else event["object"])

    @kopf.on.event(api.API_VERSION, api.QUEUE_PLURAL, registry=registry)
    async def run_queue_event(event: Any, namespace: Any, name: Any, **_: Any) -> None:
        # New limits hold from the next run on. A queue that comes or goes has its jobs checked again.
        intake.queue_changed(namespace, name, None if event["type"] == "DELETED" else event["object"])

    @kopf.on.event(api.API_VERSION, api.REQUEST_PLURAL, registry=registry)
    async def run_request_event(event: Any, **_: Any) -> None:
        # Its job is woken: to take it up, or to let go of it once it has finished or is deleted.
        view.put_request(event["object"], deleted=event["type"] == "DELETED")

    return registry


def for_workloads(jobs: JobCache, pods: PodCache) -> kopf.OperatorRegistry:
    """The watches select by Recur's label, so these see only the Jobs that runs create, and their pods."""
    registry = kopf.OperatorRegistry()

    @kopf.on.event("batch/v1", "jobs", registry=registry)
    async def job_event(event: Any, **_: Any) -> None:
        # The attempt that follows the Job is woken when the Job ends or is deleted.
        if event["type"] == "DELETED":
            jobs.remove(event["object"])
        else:
            jobs.put(event["object"])

    @kopf.on.event("v1", "pods", registry=registry)
    async def pod_event(event: Any, **_: Any) -> None:
        # A pod that succeeds leaves the selection, and so also arrives as deleted.
        if event["type"] == "DELETED":
            pods.remove(event["object"])
        else:
            pods.put(event["object"])

    return registry
