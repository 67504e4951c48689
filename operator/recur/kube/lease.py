"""The Lease that says which replica leads."""

from datetime import UTC, datetime

from recur.api import GROUP
from recur.kube.client import ApiError, Kube, Object, path

DURATION = 10
_TIMEOUT = 3
_MARK = f"{GROUP}/database"


class Lease:
    """Holds the object as it was last read or written. Every write is conditional on that version."""

    def __init__(self, kube: Kube, namespace: str, name: str) -> None:
        self._kube, self._name = kube, name
        self._collection = path("coordination.k8s.io/v1", "leases", namespace)
        self._object: Object = {}

    @property
    def uid(self) -> str:
        """Names the install: replicas that share a Lease share a database."""
        return str(self._object["metadata"]["uid"])

    @property
    def holder(self) -> str:
        return str(self._object["spec"].get("holderIdentity", ""))

    @property
    def renewal(self) -> tuple[str, str]:
        return self.holder, self._object["spec"].get("renewTime", "")

    @property
    def mark(self) -> tuple[int, int]:
        """The database's epoch and heartbeat count, as a leader last saw them. Lower ones mean a restore."""
        epoch, _, beat = self._object["metadata"].get("annotations", {}).get(_MARK, "").partition("/")
        return (int(epoch), int(beat)) if epoch.isdecimal() and beat.isdecimal() else (0, 0)

    async def read(self) -> None:
        try:
            self._object = await self._kube.request(
                "GET", f"{self._collection}/{self._name}", timeout=_TIMEOUT
            )
        except ApiError as error:
            if error.status != 404:
                raise
            vacant = {"metadata": {"name": self._name}, "spec": {"leaseDurationSeconds": DURATION}}
            self._object = await self._kube.request("POST", self._collection, vacant, timeout=_TIMEOUT)

    async def write_if_unchanged(self, holder: str, mark: tuple[int, int]) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        metadata, spec = dict(self._object["metadata"]), dict(self._object["spec"])
        if holder and holder != self.holder:
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", 0) + 1}
        spec |= {"holderIdentity": holder, "renewTime": now, "leaseDurationSeconds": DURATION}
        metadata["annotations"] = metadata.get("annotations", {}) | {
            _MARK: "{}/{}".format(*max(mark, self.mark))
        }
        body = {"metadata": metadata, "spec": spec}
        self._object = await self._kube.request(
            "PUT", f"{self._collection}/{self._name}", body, timeout=_TIMEOUT
        )
