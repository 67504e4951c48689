"""The one watch that follows every Job that Recur has made."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from recur import log
from recur.api import SERIES_LABEL, TEMPLATE_HASH
from recur.api.values import instant
from recur.kube.client import ApiError, Kube, Object, path

_DELETED_KEPT = 20_000  # results of deleted Jobs; enough for all that can end during a change of leader


class Seen(NamedTuple):
    """A Job as it last stood."""

    namespace: str
    created: str
    uid: str
    template: str  # the hash of the template that it was made from
    since: float  # when it was created, or last resumed
    suspended: bool
    active: int  # pods
    ready: int
    has_worked: bool  # a pod has ended
    failing: bool  # the Job controller is about to fail it, and to delete its running pods
    succeeded: bool | None = None  # None while it runs
    ended: float = 0
    message: str = ""


def summarize(job: Object) -> Seen:
    metadata, status = job["metadata"], job.get("status", {})
    holding = {found["type"]: found for found in status.get("conditions") or () if found["status"] == "True"}
    seen = Seen(
        metadata["namespace"],
        metadata["creationTimestamp"],
        metadata["uid"],
        metadata.get("annotations", {}).get(TEMPLATE_HASH, ""),
        since=instant(status.get("startTime") or metadata["creationTimestamp"]),
        suspended=job.get("spec", {}).get("suspend") is True,
        active=status.get("active") or 0,
        ready=status.get("ready") or 0,
        has_worked=bool(
            status.get("succeeded") or status.get("failed") or status.get("uncountedTerminatedPods")
        ),
        failing="FailureTarget" in holding,
    )
    if end := holding.get("Complete") or holding.get("Failed"):
        message = ": ".join(filter(None, (end.get("reason"), end.get("message"))))
        ended = instant(end.get("lastTransitionTime") or seen.created)
        return seen._replace(succeeded="Complete" in holding, ended=ended, message=message[:300])
    return seen


class JobWatch:
    def __init__(self, kube: Kube, namespaces: Sequence[str]) -> None:
        self._kube, self._namespaces = kube, namespaces
        self._series: dict[str, dict[str, Seen]] = {}  # by the RecurringJob's UID, then by name
        self._waiting: dict[tuple[str, str], asyncio.Future[None]] = {}
        self._deleted: OrderedDict[tuple[str, str], Seen] = OrderedDict()

    def result_of_deleted(self, series: str, name: str) -> Seen | None:
        """How a Job ended, if it was deleted afterwards. `ttlSecondsAfterFinished` can do that at once."""
        return self._deleted.get((series, name))

    def of(self, series: str) -> dict[str, Seen]:
        return self._series.get(series, {})

    async def wait(self, series: str, name: str, timeout: float) -> None:
        """Returns once the Job has ended, begins to fail or is deleted, or someone calls `wake`."""
        seen = self.of(series).get(name) or self.result_of_deleted(series, name)
        if not timeout or (seen and seen.succeeded is not None):
            return
        woken = self._waiting[series, name] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([woken], timeout=timeout)
        finally:
            if self._waiting.get((series, name)) is woken:
                del self._waiting[series, name]

    def wake(self, series: str, name: str) -> None:
        if waiting := self._waiting.pop((series, name), None):
            waiting.set_result(None)

    async def latest(self, series: str, namespace: str, name: str, known: Seen | None) -> Seen | None:
        """None if the Job was deleted before it had ended."""
        seen = self.of(series).get(name) or self.result_of_deleted(series, name)
        if seen and (known is None or seen.uid == known.uid):
            return seen
        try:  # it is gone, or the watch is behind
            return summarize(await self._kube.request("GET", path("batch/v1", "jobs", namespace, name)))
        except ApiError as error:
            if error.status != 404:
                raise
        return self.result_of_deleted(series, name)

    async def run(self) -> None:
        await asyncio.gather(*(self._follow(namespace) for namespace in self._namespaces or [""]))

    async def _follow(self, namespace: str) -> None:
        collection, version = path("batch/v1", "jobs", namespace), ""
        while True:
            try:
                version = version or await self._list(collection, namespace)
                async with contextlib.aclosing(self._kube.watch(collection, SERIES_LABEL, version)) as events:
                    async for event in events:
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            key = self._note(event["object"])
                            if event["type"] == "DELETED":
                                self._forget(*key)
            except ApiError as error:
                if error.status != 410:
                    log.warn_throttled(
                        "The watch on Jobs failed and will be repeated", "watch Jobs", error=str(error)
                    )
                version = "" if error.status else version
                await asyncio.sleep(1)

    async def _list(self, collection: str, namespace: str) -> str:
        gone = {
            (series, name)
            for series, jobs in self._series.items()
            for name, seen in jobs.items()
            if namespace in ("", seen.namespace)
        }
        async for page in self._kube.pages(collection, SERIES_LABEL):
            gone.difference_update([self._note(job) for job in page["items"]])
        for key in gone:
            self._forget(*key)
        return str(page["metadata"]["resourceVersion"])

    def _note(self, job: Object) -> tuple[str, str]:
        series, name = job["metadata"]["labels"][SERIES_LABEL], job["metadata"]["name"]
        seen = self._series.setdefault(series, {})[name] = summarize(job)
        if seen.succeeded is not None or seen.failing:
            self.wake(series, name)
        return series, name

    def _forget(self, series: str, name: str) -> None:
        seen = self._series[series].pop(name)
        if seen.succeeded is not None:
            self._deleted[series, name] = seen
            if len(self._deleted) > _DELETED_KEPT:
                self._deleted.popitem(last=False)
        if not self._series[series]:
            del self._series[series]
        self.wake(series, name)
