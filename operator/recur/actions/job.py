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
from recur.kube.jobs import JobWatch, summarize
from recur.kube.pods import Pods
from recur.model import Problem, Result, Run
from recur.semaphores import KeyedSemaphore


class JobAction(Action):
    name = "job"

    def __init__(self, kube: Kube, watch: JobWatch) -> None:
        self._kube, self._watch = kube, watch
        self._pods = Pods(kube)
        self._pod_reads: KeyedSemaphore[str] = KeyedSemaphore(4)  # for each namespace
        self._connections = Cache(kube.open_connections, 5)
        self._crowd = 0, 0  # the second for which Jobs were last prepared, and how many

    def prepare(self, job: Job, run: Run) -> Object:
        second = int(run.due)
        self._crowd = second, self._crowd[1] + 1 if self._crowd[0] == second else 1
        if self._crowd[1] == CREATES_IN_FLIGHT:
            self._connections.warm(CREATES_IN_FLIGHT)
        return _manifest(job, run)

    async def start(self, work: Work) -> Result:
        return await self._follow(work, await self._create(work))

    async def resume(self, work: Work) -> Result:
        job = work.job
        name = object_name(job, work.attempt.run)
        try:
            seen = self._watch.result_of_deleted(job.uid, name) or await self._adopt(work, name)
        except ApiError:  # The Job is known to exist, so it can be followed before it has been read.
            return await self._follow(work, None)
        return await self._follow(work, seen) if seen else DELETED

    async def _create(self, work: Work) -> Seen:
        """Returns only a summary, so that the manifest is not held while the Job runs."""
        job = work.job
        manifest = work.prepared if isinstance(work.prepared, dict) else _manifest(job, work.attempt.run)
        created, _ = await self._jobs(job).create(work, manifest)
        return summarize(created)

    async def _adopt(self, work: Work, name: str) -> Seen | None:
        found = await self._jobs(work.job).adopt(work)
        return summarize(found) if found else self._watch.result_of_deleted(work.job.uid, name)

    async def _follow(self, work: Work, seen: Seen | None) -> Result:
        name = object_name(work.job, work.attempt.run)
        follower = Follower(work, name, self._jobs(work.job), self._watch, self._pods, self._pod_reads)
        if seen and seen.succeeded is not None:
            return replace(await follower.result(seen), ended=seen.ended)
        work.follow(ObjectRef("batch/v1", "Job", name))
        return await follower.follow(seen)

    def edited(self, work: Work) -> None:
        self._watch.wake(work.job.uid, object_name(work.job, work.attempt.run))

    async def cancel(self, job: Job, created: ObjectRef) -> None:
        await self._jobs(job).delete_if_ours(created.name)

    async def prune(self, job: Job, in_use: Collection[str]) -> None:
        assert job.spec is not None
        limits = {True: job.spec.successful_jobs_history_limit, False: job.spec.failed_jobs_history_limit}
        jobs = sorted(
            self._watch.of(job.uid).items(), key=lambda item: (item[1].created, item[1].ended), reverse=True
        )
        for succeeded, limit in limits.items():
            alike = [
                name for name, seen in jobs if seen.succeeded is succeeded and seen.namespace == job.namespace
            ]
            for name in alike[limit:]:
                if name not in in_use:
                    await self._jobs(job).delete(name)

    async def dry_run(self, job: Job) -> Problem | None:
        """What the API server has against the job's template, if anything."""
        manifest = _manifest(job, Run(int(job.created), 0, request="dry run"))
        try:  # for longer than a webhook may take, so that one that hangs is told from a server that is away
            params = STRICT | {"dryRun": "All"}
            await self._kube.request(
                "POST", self._jobs(job).path(), manifest, params=params, timeout=40, metadata_only=True
            )
        except ApiError as error:
            # A broken webhook gives a 500, after the template's fields have passed the strict check.
            if error.retryable and error.status != 500:
                raise
            if not is_infrastructure_error(error, "jobs"):
                why = str(error)[:1000]
                return Problem("InvalidSpec", f"spec.jobTemplate: the API server refuses it: {why}")
        return None

    def _jobs(self, job: Job) -> Objects:
        return Objects(self._kube, job, "batch/v1", "jobs")


def _manifest(job: Job, run: Run) -> Object:
    assert job.spec is not None and job.spec.job_template is not None
    return job_manifest(job, job.spec.job_template, run)
