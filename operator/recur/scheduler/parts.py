"""The parts of a replica that outlive its terms as leader."""

from dataclasses import dataclass

from recur.clock import Clock
from recur.controller.view import View
from recur.executor.executor import Executor
from recur.kube.client import Kube
from recur.membership.health import ReplicaHealth
from recur.outbox.outbox import Outbox
from recur.policy.draft import Facts
from recur.scheduler.committer import Committer
from recur.settings import Settings
from recur.store.jobs import JobStore
from recur.store.runs import RunStore
from recur.workqueue import WorkQueue


@dataclass(frozen=True)
class Parts:
    """What the services of a term are built on."""

    settings: Settings
    clock: Clock
    view: View
    queue: WorkQueue
    health: ReplicaHealth
    executor: Executor
    kube: Kube
    jobs: JobStore
    runs: RunStore
    outbox: Outbox
    committer: Committer

    def facts(self, may_decide: bool) -> Facts:
        health, settings = self.health, self.settings
        return Facts(
            now=health.now(),
            owner=health.process,
            may_decide=may_decide,
            epoch=health.heartbeat.epoch,
            alive=health.heartbeat.alive,
            suspend_all=settings.suspend_all,
            resume_after=settings.resume_after,
            install=self.view.install,
        )
