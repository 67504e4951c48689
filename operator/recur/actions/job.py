"""Runs a `jobTemplate`: creates the Job and follows it to its end."""

from collections.abc import Collection

from msgspec.structs import replace

from recur.actions.base import CREATES_IN_FLIGHT, DELETED, Action, Work
from recur.actions.follower import Follower
from recur.actions.manifests import job_manifest, object_name
from recur.actions.objects import STRICT, Objects
from recur.actions.refusals import is_infrastructure_error
from recur.api.status import ObjectRef
from recur.cache import Cache
from recur.job import Job
from recur.kube.client import ApiError, Kube, Object
from recur.kube.jobs import JobCache, JobSummary, summarize
from recur.kube.pods import PodCache
from recur.model import Problem, Result, Run
from recur.semaphores import KeyedSemaphore


class JobAction(Action):
    """Creates a Job for each run with the operator's own rights, as the CronJob controller does."""

    name = "job"

    def __init__(self, kube: Kube, jobs: JobCache, pods: PodCache) -> None:
        self._kube, self._jobs, self._pods = kube, jobs, pods
        self._pod_reads: KeyedSemaphore[str] = KeyedSemaphore(4)  # for each namespace
        self._adoptions: KeyedSemaphore[str] = KeyedSemaphore(8)  # a new leader may have thousands to read
        self._connections = Cache(kube.open_connections, 5)
        self._prepared_second, self._prepared_count = 0, 0

    def prepare(self, job: Job, run: Run) -> Object:
        """Builds the manifest, and opens connections once many Jobs are due in the same second."""
        if self._prepared_second != int(run.due):
            self._prepared_second, self._prepared_count = int(run.due), 0
        self._prepared_count += 1
        if self._prepared_count == CREATES_IN_FLIGHT:
            self._connections.warm(CREATES_IN_FLIGHT)
        return _manifest(job, run)

    async def start(self, work: Work) -> Result:
        return await self._follow(work, await self._create(work))

    async def resume(self, work: Work) -> Result:
        job = work.job
        name = object_name(job, work.attempt.run)
        try:
            summary = self._jobs.result_of_deleted(job.uid, name) or await self._adopt(work, name)
        except ApiError:  # The Job is known to exist, so it can be followed before it has been read.
            return await self._follow(work, None)
        return await self._follow(work, summary) if summary else DELETED

    async def _create(self, work: Work) -> JobSummary:
        """Returns only a summary, so that the manifest is not held while the Job runs."""
        job = work.job
        manifest = work.prepared if isinstance(work.prepared, dict) else _manifest(job, work.attempt.run)
        created, _ = await self._objects(job).create(work, manifest)
        return summarize(created)

    async def _adopt(self, work: Work, name: str) -> JobSummary | None:
        async with self._adoptions[work.job.namespace]:
            found = await self._objects(work.job).adopt(work)
        return summarize(found) if found else self._jobs.result_of_deleted(work.job.uid, name)

    async def _follow(self, work: Work, summary: JobSummary | None) -> Result:
        pod_reads = self._pod_reads[work.job.namespace]
        follower = Follower(work, self._objects(work.job), self._jobs, self._pods, pod_reads)
        if summary and summary.succeeded is not None:
            return replace(await follower.result(summary), ended=summary.ended)
        work.follow(ObjectRef("batch/v1", "Job", follower.name))
        return await follower.follow(summary)

    def edited(self, work: Work) -> None:
        self._jobs.wake(work.job.uid, object_name(work.job, work.attempt.run))

    async def cancel(self, job: Job, created: ObjectRef) -> None:
        await self._objects(job).delete_if_ours(created.name)

    async def prune(self, job: Job, in_use: Collection[str]) -> None:
        assert job.spec is not None
        limits = {True: job.spec.successful_jobs_history_limit, False: job.spec.failed_jobs_history_limit}
        jobs = sorted(
            self._jobs.of(job.uid).items(), key=lambda item: (item[1].created, item[1].ended), reverse=True
        )
        for succeeded, limit in limits.items():
            alike = [
                name
                for name, summary in jobs
                if summary.succeeded is succeeded and summary.namespace == job.namespace
            ]
            for name in alike[limit:]:
                if name not in in_use:
                    await self._objects(job).delete(name)

    async def dry_run(self, job: Job) -> Problem | None:
        """Asks the API server whether it would accept the job's template."""
        manifest = _manifest(job, Run(int(job.created), 0, request="dry run"))
        try:  # The timeout outlasts a webhook's, so that one that hangs is told from a server that is away.
            params = STRICT | {"dryRun": "All"}
            await self._kube.request(
                "POST", self._objects(job).path(), manifest, params=params, timeout=40, metadata_only=True
            )
        except ApiError as error:
            # A broken webhook gives a 500, after the template's fields have passed the strict check.
            if error.retryable and error.status != 500:
                raise
            if not is_infrastructure_error(error, "jobs"):
                why = str(error)[:1000]
                return Problem("InvalidSpec", f"spec.jobTemplate: the API server refuses it: {why}")
        return None

    def _objects(self, job: Job) -> Objects:
        return Objects(self._kube, job, "batch/v1", "jobs")


def _manifest(job: Job, run: Run) -> Object:
    assert job.spec is not None and job.spec.job_template is not None
    return job_manifest(job, job.spec.job_template, run)
