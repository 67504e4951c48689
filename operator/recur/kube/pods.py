"""What the pods of Jobs are doing, and the warnings that the cluster has posted about them."""

from collections import defaultdict
from typing import NamedTuple

from recur.api.values import instant
from recur.cache import Cache
from recur.kube.client import Kube, Object, path

_JOB_UID = "batch.kubernetes.io/controller-uid"
_LIFETIME = 8  # seconds; however many of a namespace's Jobs wait, they share one listing
_LOG_KEPT = 4096
_LOG_GONE = b"unable to retrieve container logs"  # the kubelet sends this as the log, with status 200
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


class Pod(NamedTuple):
    uid: str
    created: float
    working: bool  # a container has started, or an init container runs now
    initialized: bool  # an init container has run
    pending: bool
    has_sandbox: bool  # its volumes are mounted
    unscheduled: Cause | None
    waiting: tuple[tuple[str, Cause], ...]  # by container
    exits: tuple[Exit, ...]
    ended_by: Cause | None  # such as an eviction


def summarize(pod: Object) -> Pod:
    metadata, status = pod["metadata"], pod.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    main, init = (status.get(field) or [] for field in ("containerStatuses", "initContainerStatuses"))
    sidecars = {
        c["name"] for c in pod["spec"].get("initContainers") or () if c.get("restartPolicy") == "Always"
    }
    scheduled = conditions.get("PodScheduled", {"reason": "Unscheduled"})
    return Pod(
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


def _cause(source: Object) -> Cause:
    return Cause(source.get("reason") or "", (source.get("message") or "").strip()[:_LONGEST_MESSAGE])


class Pods:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self.unfinished = Cache(self._unfinished, _LIFETIME)
        self.warnings = Cache(self._warnings, _LIFETIME)

    async def of_job(self, namespace: str, uid: str) -> list[Pod]:
        """All of one Job's pods, as they are now."""
        pages = self._kube.pages(path("v1", "pods", namespace), f"{_JOB_UID}={uid}")
        return [summarize(pod) async for page in pages for pod in page["items"]]

    async def log(self, namespace: str, failure: Exit) -> str:
        """The end of a failed container's log; empty if the kubelet has removed it."""
        params = {"container": failure.container, "previous": str(failure.restarted).lower()}
        params |= {"tailLines": "2000", "limitBytes": str(2**22)}
        text = await self._kube.read(f"{path('v1', 'pods', namespace, failure.pod)}/log", params)
        return "" if text.startswith(_LOG_GONE) else text[-_LOG_KEPT:].decode(errors="replace")

    async def _unfinished(self, namespace: str) -> dict[str, list[Pod]]:
        """By their Job's UID."""
        found = defaultdict(list)
        pages = self._kube.pages(path("v1", "pods", namespace), _JOB_UID, fields="status.phase!=Succeeded")
        async for page in pages:
            for pod in page["items"]:
                found[pod["metadata"]["labels"][_JOB_UID]].append(summarize(pod))
        return dict(found)

    async def _warnings(self, namespace: str) -> dict[str, Cause]:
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
