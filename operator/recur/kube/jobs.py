"""Summaries of the Jobs that Recur has created."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator
from typing import NamedTuple

from recur.api import SERIES_LABEL, TEMPLATE_HASH
from recur.api.values import instant
from recur.kube.client import ApiError, Kube, Object, path

_DELETED_KEPT = 20_000  # results of deleted Jobs; enough for all that can end during a change of leader
_Key = tuple[str, str]  # a Job's owner and name


class JobSummary(NamedTuple):
    """The little that the operator needs to know of a Job."""

    namespace: str
    created: str
    uid: str
    template: str  # the hash of the template that it was made from
    pods_labelled: bool  # The pod watch sees its pods. Release 0.1.0 did not label them.
    since: float  # when it was created, or last resumed
    suspended: bool
    active: int  # pods
    ready: int
    has_worked: bool  # A pod has ended.
    failing: bool  # The Job controller is about to fail it, and to delete its running pods.
    succeeded: bool | None = None  # None while it runs
    ended: float = 0
    message: str = ""


def summarize(job: Object) -> JobSummary:
    metadata, spec, status = job["metadata"], job.get("spec", {}), job.get("status", {})
    pod_metadata = spec.get("template", {}).get("metadata") or {}
    holding = {found["type"]: found for found in status.get("conditions") or () if found["status"] == "True"}
    summary = JobSummary(
        metadata["namespace"],
        metadata["creationTimestamp"],
        metadata["uid"],
        metadata.get("annotations", {}).get(TEMPLATE_HASH, ""),
        pods_labelled=SERIES_LABEL in (pod_metadata.get("labels") or ()),
        since=instant(status.get("startTime") or metadata["creationTimestamp"]),
        suspended=spec.get("suspend") is True,
        active=status.get("active") or 0,
        ready=status.get("ready") or 0,
        has_worked=bool(
            status.get("succeeded") or status.get("failed") or status.get("uncountedTerminatedPods")
        ),
        failing="FailureTarget" in holding,
    )
    if end := holding.get("Complete") or holding.get("Failed"):
        message = ": ".join(filter(None, (end.get("reason"), end.get("message"))))
        ended = instant(end.get("lastTransitionTime") or summary.created)
        return summary._replace(succeeded="Complete" in holding, ended=ended, message=message[:300])
    return summary


class JobCache:
    """Holds what the watch has said about each Job, and wakes the attempts that wait for one to end.

    A Job's `owner` is the UID of its RecurringJob.
    """

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self.watched: set[str] = set()  # namespaces whose watch is open; "" stands for all
        self._by_owner: dict[str, dict[str, JobSummary]] = {}
        self._waiting: dict[_Key, asyncio.Future[None]] = {}
        self._deleted: OrderedDict[_Key, JobSummary] = OrderedDict()

    def put(self, job: Object) -> None:
        owner, name = _key(job)
        summary = self._by_owner.setdefault(owner, {})[name] = summarize(job)
        if summary.succeeded is not None or summary.failing:
            self.wake(owner, name)

    def remove(self, job: Object) -> None:
        self.put(job)  # Its last state may hold its result.
        self._forget(*_key(job))

    async def replace_all(self, namespace: str, listing: AsyncIterator[Object]) -> None:
        """Takes in a listing of one namespace, or of all. A Job that it lacks has been deleted."""
        listed = set()
        async for job in listing:
            self.put(job)
            listed.add(_key(job))
        for owner, jobs in list(self._by_owner.items()):
            for name, summary in list(jobs.items()):
                if namespace in ("", summary.namespace) and (owner, name) not in listed:
                    self._forget(owner, name)

    def of(self, owner: str) -> dict[str, JobSummary]:
        """One RecurringJob's Jobs, by name."""
        return self._by_owner.get(owner, {})

    def result_of_deleted(self, owner: str, name: str) -> JobSummary | None:
        """How a Job ended, if it was deleted afterwards. `ttlSecondsAfterFinished` can do that at once."""
        return self._deleted.get((owner, name))

    async def wait(self, owner: str, name: str, timeout: float) -> None:
        """Returns once the Job has ended, begins to fail or is deleted, or someone calls `wake`."""
        summary = self.of(owner).get(name) or self.result_of_deleted(owner, name)
        if not timeout or (summary and summary.succeeded is not None):
            return
        woken = self._waiting[owner, name] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([woken], timeout=timeout)
        finally:
            if self._waiting.get((owner, name)) is woken:
                del self._waiting[owner, name]

    def wake(self, owner: str, name: str) -> None:
        if waiting := self._waiting.pop((owner, name), None):
            waiting.set_result(None)

    async def latest(
        self, owner: str, namespace: str, name: str, known: JobSummary | None
    ) -> JobSummary | None:
        """Returns None if the Job was deleted before it had ended."""
        cached = self.of(owner).get(name) or self.result_of_deleted(owner, name)
        is_watched = not self.watched.isdisjoint(("", namespace))
        is_same_job = cached and (known is None or cached.uid == known.uid)
        if cached and is_same_job and (is_watched or cached.succeeded is not None):
            return cached
        try:  # The Job is gone, or the watch is behind or down.
            return summarize(await self._kube.request("GET", path("batch/v1", "jobs", namespace, name)))
        except ApiError as error:
            if error.status != 404:
                raise
        return self.result_of_deleted(owner, name)

    def _forget(self, owner: str, name: str) -> None:
        summary = self._by_owner[owner].pop(name)
        if summary.succeeded is not None:
            self._deleted[owner, name] = summary
            if len(self._deleted) > _DELETED_KEPT:
                self._deleted.popitem(last=False)
        if not self._by_owner[owner]:
            del self._by_owner[owner]
        self.wake(owner, name)


def _key(job: Object) -> _Key:
    return job["metadata"]["labels"][SERIES_LABEL], job["metadata"]["name"]
