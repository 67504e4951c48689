"""Picks the action for a job."""

from recur.actions.base import Action
from recur.actions.http.action import HttpAction
from recur.actions.job import JobAction
from recur.actions.patch import PatchAction
from recur.actions.resource import ResourceAction
from recur.job import Job
from recur.kube.client import Kube
from recur.kube.jobs import JobCache
from recur.kube.pods import PodCache
from recur.model import Attempt
from recur.settings import Settings


class Actions:
    """The four actions, of which each job uses one."""

    def __init__(self, kube: Kube, jobs: JobCache, pods: PodCache, settings: Settings) -> None:
        self.http = HttpAction(kube, settings)
        self.job = JobAction(kube, jobs, pods)
        self.resource = ResourceAction(kube)
        self.patch = PatchAction(kube)

    def of(self, job: Job, attempt: Attempt | None = None) -> Action:
        """An adopted attempt may be older than the spec. Only a Job can be followed without one."""
        spec, made = job.spec if job.schedule else None, attempt.object if attempt else None
        if attempt and attempt.operation:
            return self.http
        if spec and not (spec.creates or (attempt and attempt.creates)):
            return self.http if spec.http else self.patch
        if made and (made.api_version, made.kind) != ("batch/v1", "Job"):
            return self.resource
        if spec and spec.resource and (not made or spec.resource.template["kind"] == "Job"):
            return self.resource
        return self.job
