"""Waits for RunRequests to finish, and tells how they are getting on."""

import time
from collections.abc import Iterator

from recur import api
from recur.api.request import RequestStatus
from recur.cli.cluster import Cluster
from recur.cli.output import Failure, note
from recur.service.patches import Object
lazy from recur.request import request_status

_LONGEST_OUTAGE = 600  # seconds
_PENDING_FOR = 10  # seconds, after which a request that shows nothing gets a hint


def rounds(cluster: Cluster, timeout: float, slowest: float) -> Iterator[float]:
    """Yields the time so far, less and less often. Raises Failure at the timeout, unless that is 0."""
    began = time.monotonic()
    while True:
        waited = time.monotonic() - began
        # The run goes on through an outage, and so does the wait for it.
        cluster.outage_wait = timeout - waited if timeout else _LONGEST_OUTAGE
        yield waited
        if timeout and time.monotonic() - began > timeout:
            raise Failure(f"no result within {timeout:g}s; the request stands: see kubectl get runrequests")
        time.sleep(min(0.02 + waited / 10, slowest))


def follow(cluster: Cluster, request: Object, timeout: float) -> RequestStatus:
    """Returns the status of the finished request."""
    namespace, name, told = request["metadata"]["namespace"], request["metadata"]["name"], set[str]()
    for waited in rounds(cluster, timeout, 0.25):
        found = cluster.find(api.REQUEST_KIND, namespace, name)
        if found is None:
            raise Failure(f"RunRequest {name} has been deleted, which ends what had not started")
        status = request_status(found)
        for line in _lines(status, waited):
            if line not in told:
                told.add(line)
                note(line)
        if status.completion_time:
            break
    return status


def _lines(status: RequestStatus, waited: float) -> Iterator[str]:
    for record in reversed(status.recent_runs):
        if record.attempt:
            why = f": {record.message}" if record.message else ""
            yield f"{record.scheduled_time} attempt {record.attempt}: {record.outcome}{why}"
    if status.message and not status.completion_time:
        yield status.message
    elif status.message is None and waited > _PENDING_FOR:
        yield "It has not started: it waits for the job's other runs or its queue, or no operator runs"
