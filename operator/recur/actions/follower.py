"""Follows one Job to its end, and checks on its pods while they are not running."""

import asyncio

from recur import log
from recur.actions import diagnosis
from recur.actions.base import DELETED, Work
from recur.actions.manifests import object_name, template_hash
from recur.actions.objects import Objects
from recur.job import Job
from recur.kube.client import ApiError
from recur.kube.jobs import JobCache, JobSummary
from recur.kube.pods import Exit, PodCache, PodSummary
from recur.model import Result
from recur.policy.outcome import TEMPLATE_CHANGED

_CHECK_EVERY = 10  # seconds
_OUTDATED = Result(
    "Cancelled", TEMPLATE_CHANGED, "Its Job had not started, and is made anew from the edited template"
)


class Follower:
    """Waits for the result of one attempt's Job. `pod_reads` limits its namespace's requests for pods."""

    def __init__(
        self, work: Work, objects: Objects, jobs: JobCache, pods: PodCache, pod_reads: asyncio.Semaphore
    ) -> None:
        self._work, self._objects, self._jobs, self._pods = work, objects, jobs, pods
        self._namespace, self._owner, self._pod_reads = work.job.namespace, work.job.uid, pod_reads
        self.name = object_name(work.job, work.attempt.run)
        self._stuck = work.attempt.stuck
        self._exit: Exit | None = None  # It is kept because the Job controller deletes some failed pods.
        self._log: str | None = None
        self._deleting = False
        self._had_pod_at = work.now()
        self._compared: tuple[Job | None, bool] = None, False  # the last edit, and if it changed the template

    async def follow(self, summary: JobSummary | None) -> Result:
        """`summary` is None if the Job has not been read yet."""
        work, checked = self._work, None
        wait = _CHECK_EVERY if summary and not work.attempt.adopted else 0
        while True:
            # An edit that came during the last check woke nobody, so it is checked without a wait.
            await self._jobs.wait(self._owner, self.name, wait if checked in (None, work.latest) else 0)
            wait, checked = _CHECK_EVERY, work.latest
            try:
                summary = await self._jobs.latest(self._owner, self._namespace, self.name, summary)
                if summary is None:
                    return _OUTDATED if self._deleting else DELETED
                if summary.succeeded is not None:
                    return await self.result(summary)
                if summary.failing:
                    await self._read_pods(summary)
                elif await self._delete_if_outdated(summary):
                    return _OUTDATED
                else:
                    await self._check_if_stuck(summary)
            except ApiError as error:
                log.warn_throttled("Cannot look at a Job and its pods", "follow a Job", error=str(error))

    async def result(self, summary: JobSummary) -> Result:
        """The result of a Job that has ended."""
        if summary.succeeded:
            return Result("Succeeded", "Succeeded", object_name=self.name)
        try:
            pods = await self._read_pods(summary)
        except ApiError as error:
            log.warn_throttled("Cannot read a failed Job's pods", "follow a Job", error=str(error))
            pods = []
        why = diagnosis.why_failed(self._exit, pods, self._stuck)
        message = ". ".join(filter(None, (f"Job {self.name} failed: {summary.message}", why)))
        return Result("Failed", "JobFailed", message, response=self._log, object_name=self.name)

    async def _check_if_stuck(self, summary: JobSummary) -> None:
        stuck = None
        if summary.active:
            self._had_pod_at = self._work.now()
        elif summary.has_worked:  # The wait for its next pod counts from the last one.
            summary = summary._replace(since=max(summary.since, self._had_pod_at))
        if not (summary.suspended or 0 < summary.active <= summary.ready):
            pods = await self._pods.unfinished(summary) if summary.active else []
            await self._note_exit(pods)
            needed = diagnosis.needs_warnings(summary, pods, self._work.now())
            warnings = await self._pods.warnings.get(self._namespace) if needed else {}
            stuck = diagnosis.why_stuck(summary, pods, warnings, self._work.now())
        if not diagnosis.is_same_problem(self._stuck, stuck):
            self._stuck = stuck
            self._work.report_stuck(stuck)

    async def _read_pods(self, summary: JobSummary) -> list[PodSummary]:
        async with self._pod_reads:
            pods = await self._pods.read_all(summary)
        await self._note_exit(pods)
        return pods

    async def _note_exit(self, pods: list[PodSummary]) -> None:
        failure = diagnosis.last_exit(pods)
        if failure is None or (self._exit and failure.ended <= self._exit.ended and self._log):
            return
        self._exit, spec = failure, self._work.latest.spec
        if spec and spec.keep_output:
            try:
                async with self._pod_reads:
                    self._log = await self._pods.log(self._namespace, failure) or self._log
            except ApiError as error:
                log.warn_throttled("Cannot read a failed pod's log", "follow a Job", error=str(error))

    async def _delete_if_outdated(self, summary: JobSummary) -> bool:
        """Deletes the Job if the template has been edited and none of its containers has started."""
        if not self._work.may_replace or summary.has_worked or summary.ready:
            return False
        if not self._template_changed(summary):
            return False
        if any(pod.working for pod in await self._pods.unfinished(summary)):
            return False
        if not diagnosis.never_started(summary, await self._read_pods(summary), bool(self._stuck)):
            return False
        self._deleting = True  # The answer to the delete may be lost.
        await self._objects.delete(self.name, summary.uid)
        return True

    def _template_changed(self, summary: JobSummary) -> bool:
        work = self._work
        if self._compared[0] is not work.latest:
            made_from = summary.template or template_hash(work.job)
            self._compared = work.latest, made_from != template_hash(work.latest)
        return self._compared[1]
