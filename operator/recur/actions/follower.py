"""Follows one Job to its end, and looks at its pods while they are not running."""

import time

from recur import log
from recur.actions import diagnosis
from recur.actions.base import DELETED, Work
from recur.actions.manifests import template_hash
from recur.actions.objects import Objects
from recur.kube.client import ApiError
from recur.kube.jobs import JobWatch, Seen
from recur.kube.pods import Exit, Pod, Pods
from recur.model import Result
from recur.policy.outcome import TEMPLATE_CHANGED
from recur.semaphores import KeyedSemaphore

_LOOK_EVERY = 10  # seconds
_OUTDATED = Result(
    "Cancelled", TEMPLATE_CHANGED, "Its Job had not started, and is made anew from the edited template"
)


class Follower:
    def __init__(
        self, work: Work, name: str, jobs: Objects, watch: JobWatch, pods: Pods, lanes: KeyedSemaphore[str]
    ) -> None:
        self._work, self._name, self._jobs, self._watch, self._pods = work, name, jobs, watch, pods
        self._namespace, self._series, self._lanes = work.job.namespace, work.job.uid, lanes
        self._stuck = work.attempt.stuck
        self._exit: Exit | None = None  # kept, because the Job controller deletes some failed pods
        self._log: str | None = None
        self._deleting = False
        self._had_pod_at = time.time()

    async def follow(self, seen: Seen | None) -> Result:
        """`seen` is None if the API server has not said how the Job stands."""
        work, judged = self._work, None
        wait = _LOOK_EVERY if seen and not work.attempt.adopted else 0
        while True:
            # An edit may have come while this was looking, and not waiting.
            await self._watch.wait(self._series, self._name, wait if judged in (None, work.latest) else 0)
            wait, judged = _LOOK_EVERY, work.latest
            try:
                seen = await self._watch.latest(self._series, self._namespace, self._name, seen)
                if seen is None:
                    return _OUTDATED if self._deleting else DELETED
                if seen.succeeded is not None:
                    return await self.result(seen)
                if seen.failing:
                    await self._look_closely(seen)
                elif await self._replace_if_outdated(seen):
                    return _OUTDATED
                else:
                    await self._look(seen)
            except ApiError as error:
                log.warn_throttled("Cannot look at a Job and its pods", "follow a Job", error=str(error))

    async def result(self, seen: Seen) -> Result:
        if seen.succeeded:
            return Result("Succeeded", "Succeeded", object_name=self._name)
        try:
            pods = await self._look_closely(seen)
        except ApiError as error:
            log.warn_throttled("Cannot read a failed Job's pods", "follow a Job", error=str(error))
            pods = []
        why = diagnosis.why_failed(self._exit, pods, self._stuck)
        message = ". ".join(filter(None, (f"Job {self._name} failed: {seen.message}", why)))
        return Result("Failed", "JobFailed", message, response=self._log, object_name=self._name)

    async def _look(self, seen: Seen) -> None:
        stuck = None
        if seen.active:
            self._had_pod_at = time.time()
        elif seen.has_worked:  # the wait for its next pod counts from the last one
            seen = seen._replace(since=max(seen.since, self._had_pod_at))
        if not (seen.suspended or 0 < seen.active <= seen.ready):
            pods = (await self._pods.unfinished.get(self._namespace)).get(seen.uid, []) if seen.active else []
            await self._note_exit(pods)
            needed = diagnosis.needs_warnings(seen, pods, time.time())
            warnings = await self._pods.warnings.get(self._namespace) if needed else {}
            stuck = diagnosis.why_stuck(seen, pods, warnings, time.time())
        if not diagnosis.is_same_trouble(self._stuck, stuck):
            self._stuck = stuck
            self._work.report_stuck(stuck)

    async def _look_closely(self, seen: Seen) -> list[Pod]:
        async with self._lanes[self._namespace]:
            pods = await self._pods.of_job(self._namespace, seen.uid)
        await self._note_exit(pods)
        return pods

    async def _note_exit(self, pods: list[Pod]) -> None:
        failure = diagnosis.last_exit(pods)
        if failure is None or (self._exit and failure.ended <= self._exit.ended and self._log):
            return
        self._exit, spec = failure, self._work.latest.spec
        if spec and spec.keep_output:
            try:
                async with self._lanes[self._namespace]:
                    self._log = await self._pods.log(self._namespace, failure) or self._log
            except ApiError as error:
                log.warn_throttled("Cannot read a failed pod's log", "follow a Job", error=str(error))

    async def _replace_if_outdated(self, seen: Seen) -> bool:
        """Deletes the Job if the template has been edited and none of its containers has started."""
        work = self._work
        if not work.may_replace or seen.has_worked or seen.ready:
            return False
        if (seen.template or template_hash(work.job)) == template_hash(work.latest):
            return False
        if not diagnosis.never_started(seen, await self._look_closely(seen), bool(self._stuck)):
            return False
        self._deleting = True  # its answer may be lost
        await self._jobs.delete(self._name, seen.uid)
        return True
