"""What the pods of Jobs are doing, and the warnings that the cluster has posted about them."""

from collections import defaultdict
from collections.abc import AsyncIterator
from typing import NamedTuple

from recur.api.values import instant
from recur.cache import Cache
from recur.kube.client import Kube, Object, path
from recur.kube.jobs import JobSummary

UNFINISHED = "status.phase!=Succeeded"  # a field selector
_JOB_UID = "batch.kubernetes.io/controller-uid"
_LIFETIME = 8  # seconds; however many of a namespace's Jobs wait, they share one listing
_LOG_KEPT = 4096
_LOG_GONE = b"unable to retrieve container logs"  # The kubelet sends this as the log, with status 200.
_LONGEST_MESSAGE = 500


class Cause(NamedTuple):
    """A reason and a message from the kubelet, the scheduler or a controller."""

    reason: str
    message: str


class Exit(NamedTuple):
    """How a container failed."""

    ended: str
    pod: str
    container: str
    code: int
    cause: Cause
    restarted: bool  # or is about to be, so that its log is the previous one


class PodSummary(NamedTuple):
    """The little that the operator needs to know of a pod."""

    uid: str
    created: float
    working: bool  # A container has started, or an init container runs now.
    initialized: bool  # An init container has run.
    pending: bool
    has_sandbox: bool  # Its volumes are mounted.
    unscheduled: Cause | None
    waiting: tuple[tuple[str, Cause], ...]  # by container
    exits: tuple[Exit, ...]
    ended_by: Cause | None  # such as an eviction


def summarize(pod: Object) -> PodSummary:
    metadata, status = pod["metadata"], pod.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    main, init = (status.get(field) or [] for field in ("containerStatuses", "initContainerStatuses"))
    sidecars = {
        c["name"] for c in pod["spec"].get("initContainers") or () if c.get("restartPolicy") == "Always"
    }
    scheduled = conditions.get("PodScheduled", {"reason": "Unscheduled"})
    return PodSummary(
        metadata["uid"],
        instant(metadata["creationTimestamp"]),
        working=status.get("phase") != "Pending"
        or any(c.get("lastState") or "waiting" not in c.get("state", {}) for c in main)
        or any("running" in c.get("state", {}) and c["name"] not in sidecars for c in init),
        initialized=any(c.get("lastState") or "terminated" in c.get("state", {}) for c in init),
        pending=status.get("phase") == "Pending",
        has_sandbox=conditions.get("PodReadyToStartContainers", {}).get("status") == "True",
        unscheduled=None if pod["spec"].get("nodeName") else _cause(scheduled),
        waiting=tuple(
            (c["name"], _cause(c["state"]["waiting"])) for c in init + main if "waiting" in c.get("state", {})
        ),
        exits=tuple(
            found for c in init + main if c["name"] not in sidecars and (found := _exit(metadata["name"], c))
        ),
        ended_by=_cause(status) if status.get("reason") else None,
    )


def _exit(pod: str, container: Object) -> Exit | None:
    state = container.get("state", {})
    ended = state.get("terminated") or container.get("lastState", {}).get("terminated")
    if not (ended and ended["exitCode"]):
        return None
    at = ended.get("finishedAt") or ""
    return Exit(at, pod, container["name"], ended["exitCode"], _cause(ended), "terminated" not in state)


def _job_of(pod: Object) -> tuple[str, str] | None:
    """The namespace and UID of a pod's Job. A pod that a `resource` created has Recur's label, but no Job."""
    metadata = pod["metadata"]
    uid = (metadata.get("labels") or {}).get(_JOB_UID)
    owners = (owner["uid"] for owner in metadata.get("ownerReferences") or () if owner["kind"] == "Job")
    uid = uid or next(owners, None)  # Under `manualSelector`, the label is missing.
    return (metadata["namespace"], uid) if uid else None


def _cause(source: Object) -> Cause:
    return Cause(source.get("reason") or "", (source.get("message") or "").strip()[:_LONGEST_MESSAGE])


class PodCache:
    """Holds what the watch has said about the pods of Recur's Jobs, and reads the rest when asked."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self.watched: set[str] = set()  # namespaces whose watch is open; "" stands for all
        self._by_job: dict[tuple[str, str], dict[str, PodSummary]] = {}  # by namespace, Job's UID, pod's UID
        self._listings = Cache(self._list_unfinished, _LIFETIME)
        self.warnings = Cache(self._list_warnings, _LIFETIME)

    def put(self, pod: Object) -> None:
        if job := _job_of(pod):
            self._by_job.setdefault(job, {})[pod["metadata"]["uid"]] = summarize(pod)

    def remove(self, pod: Object) -> None:
        if job := _job_of(pod):
            self._forget(job, pod["metadata"]["uid"])

    async def replace_all(self, namespace: str, listing: AsyncIterator[Object]) -> None:
        """Takes in a listing of one namespace, or of all. A pod that it lacks is gone, or has succeeded."""
        listed = set()
        async for pod in listing:
            self.put(pod)
            listed.add(pod["metadata"]["uid"])
        for job, pods in list(self._by_job.items()):
            if namespace in ("", job[0]):
                for uid in pods.keys() - listed:
                    self._forget(job, uid)

    async def unfinished(self, job: JobSummary) -> list[PodSummary]:
        """A Job's pods that have not succeeded, as of a moment ago. A listing stands in for the watch."""
        if job.pods_labelled and not self.watched.isdisjoint(("", job.namespace)):
            return list(self._by_job.get((job.namespace, job.uid), {}).values())
        return (await self._listings.get(job.namespace)).get(job.uid, [])

    async def read_all(self, job: JobSummary) -> list[PodSummary]:
        """Reads all of a Job's pods as they are now, for decisions that a lagging watch must not mislead."""
        pages = self._kube.pages(path("v1", "pods", job.namespace), f"{_JOB_UID}={job.uid}")
        return [summarize(pod) async for page in pages for pod in page["items"]]

    async def log(self, namespace: str, failure: Exit) -> str:
        """The end of a failed container's log; empty if the kubelet has removed it."""
        params = {"container": failure.container, "previous": str(failure.restarted).lower()}
        params |= {"tailLines": "2000", "limitBytes": str(2**22)}
        text = await self._kube.read(f"{path('v1', 'pods', namespace, failure.pod)}/log", params)
        return "" if text.startswith(_LOG_GONE) else text[-_LOG_KEPT:].decode(errors="replace")

    def _forget(self, job: tuple[str, str], uid: str) -> None:
        pods = self._by_job.get(job, {})
        if pods.pop(uid, None) and not pods:
            del self._by_job[job]

    async def _list_unfinished(self, namespace: str) -> dict[str, list[PodSummary]]:
        """Lists the pods of all of a namespace's Jobs, by their Job's UID."""
        found = defaultdict(list)
        pages = self._kube.pages(path("v1", "pods", namespace), _JOB_UID, fields=UNFINISHED)
        async for page in pages:
            for pod in page["items"]:
                found[pod["metadata"]["labels"][_JOB_UID]].append(summarize(pod))
        return dict(found)

    async def _list_warnings(self, namespace: str) -> dict[str, Cause]:
        """The newest Warning event of each object, by its UID."""
        found: dict[str, tuple[str, Cause]] = {}
        async for page in self._kube.pages(path("v1", "events", namespace), fields="type=Warning"):
            for event in page["items"]:
                uid, dated = (
                    event["involvedObject"].get("uid", ""),
                    (event.get("lastTimestamp") or "", _cause(event)),
                )
                found[uid] = max(dated, found.get(uid, dated))
        return {uid: cause for uid, (_, cause) in found.items()}
