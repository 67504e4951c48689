"""The one watch that follows every Job that Recur has made."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from recur import log
from recur.api import SERIES_LABEL
from recur.api.values import instant
from recur.kube.client import ApiError, Kube, Object, path

_DELETED_KEPT = 20_000  # results of deleted Jobs; enough for all that can end during a change of leader


class Seen(NamedTuple):
    namespace: str
    created: str
    succeeded: bool | None = None  # None while it runs
    ended: float = 0
    message: str = ""


def summarize(job: Object) -> Seen:
    metadata = job["metadata"]
    for condition in job.get("status", {}).get("conditions") or ():
        if condition["type"] in ("Complete", "Failed") and condition["status"] == "True":
            message = ": ".join(filter(None, (condition.get("reason"), condition.get("message"))))
            ended = instant(condition.get("lastTransitionTime") or metadata["creationTimestamp"])
            succeeded = condition["type"] == "Complete"
            return Seen(metadata["namespace"], metadata["creationTimestamp"], succeeded, ended, message[:300])
    return Seen(metadata["namespace"], metadata["creationTimestamp"])


class JobWatch:
    def __init__(self, kube: Kube, namespaces: Sequence[str]) -> None:
        self._kube, self._namespaces = kube, namespaces
        self._series: dict[str, dict[str, Seen]] = {}  # by the RecurringJob's UID, then by name
        self._waiting: dict[tuple[str, str], asyncio.Future[Seen | None]] = {}
        self._deleted: OrderedDict[tuple[str, str], Seen] = OrderedDict()

    def result_of_deleted(self, series: str, name: str) -> Seen | None:
        """How a Job ended, if it was deleted afterwards. `ttlSecondsAfterFinished` can do that at once."""
        return self._deleted.get((series, name))

    def of(self, series: str) -> dict[str, Seen]:
        return self._series.get(series, {})

    async def end_of(self, series: str, namespace: str, name: str) -> Seen | None:
        """Waits until the Job has finished. None if it was deleted first."""
        while True:
            seen = self.of(series).get(name) or self.result_of_deleted(series, name)
            if seen and seen.succeeded is not None:
                return seen
            ended: asyncio.Future[Seen | None] = asyncio.get_running_loop().create_future()
            self._waiting[series, name] = ended
            try:
                await asyncio.wait([ended], timeout=None if seen else 10)
            finally:
                if self._waiting.get((series, name)) is ended:
                    del self._waiting[series, name]
            if ended.done() and ended.result():
                return ended.result()
            if name not in self.of(series):  # gone, or the watch is behind
                try:
                    seen = summarize(
                        await self._kube.request("GET", path("batch/v1", "jobs", namespace, name))
                    )
                except ApiError as error:
                    if error.status == 404:
                        return self.result_of_deleted(series, name)
                    continue
                if seen.succeeded is not None:
                    return seen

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
                    log.seldom(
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
        if seen.succeeded is not None:
            self._tell(series, name, seen)
        return series, name

    def _forget(self, series: str, name: str) -> None:
        seen = self._series[series].pop(name)
        if seen.succeeded is not None:
            self._deleted[series, name] = seen
            if len(self._deleted) > _DELETED_KEPT:
                self._deleted.popitem(last=False)
        if not self._series[series]:
            del self._series[series]
        self._tell(series, name, None)

    def _tell(self, series: str, name: str, seen: Seen | None) -> None:
        if waiting := self._waiting.pop((series, name), None):
            waiting.set_result(seen)
