"""A RunRequest as the cluster has it, checked and ready to use."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from recur.api.base import Invalid
from recur.api.gitops import applied_by
from recur.api.request import KEPT_FOR, RequestSpec, RequestStatus
from recur.api.values import instant
from recur.model import OBJECT_PREFIX, Health, Run
from recur.validation import parse_request

# A request that is applied together with its job may reach the API server this many seconds before it.
APPLIED_TOGETHER = 5
_RESTORED = "velero.io/restore-name"


def refusal(reason: str, message: str) -> Health:
    """Why a request is not carried out at all."""
    return Health("Skipped", reason, message)


class RetryTarget(NamedTuple):
    """What history says of the run that a request wants to have tried again."""

    run: Run | Health  # its next attempt, or why there may be none
    as_of: tuple[str, str]  # the job's UID and `requests_version` when history was read
    recorded: Mapping[str, str] = frozendict()  # its parameters, from history: they are compared, never sent
    original: Mapping[str, str] = frozendict()  # those of its first RunRequest, if the cluster still has it


class OpenRequest(msgspec.Struct, eq=False, weakref=True):
    """A RunRequest whose status does not say that it has finished."""

    uid: str
    namespace: str
    name: str
    text: str  # what the job's state and its records call it
    created: float
    spec: RequestSpec
    version: int
    status: RequestStatus
    job_uid: str | None  # of the job that has taken it up
    refusal: Health | None = None  # that was clear on its arrival; its parameters have been dropped
    target: RetryTarget | None = None

    @property
    def has_begun(self) -> bool:
        """Whether its status shows that something has been done for it."""
        return self.status.phase not in (None, "Pending")


class OpenRequests(NamedTuple):
    """The open requests for one job, oldest first and by their text, as a decision sees them."""

    by_text: Mapping[str, OpenRequest] = frozendict()
    version: int = 0  # the view has every change to a RunRequest up to this resource version
    job_is_read: bool = True  # no edit of the job is waiting to be checked


NO_REQUESTS = OpenRequests()


def request_text(name: str, uid: str) -> str:
    """With a part of the UID, so that a name that is used again gives new run ids."""
    return f"{OBJECT_PREFIX}{name}/{uid[:8]}"


def request_status(body: Mapping[str, Any]) -> RequestStatus:
    return msgspec.convert(body.get("status") or {}, RequestStatus)


def is_finished(body: Mapping[str, Any]) -> bool:
    return "completionTime" in (body.get("status") or {})


def expires_at(body: Mapping[str, Any]) -> float:
    """When it is to be deleted. One that a GitOps tool has applied stays, or that would have it run again."""
    if not is_finished(body) or any(applied_by(body)):
        return float("inf")
    try:
        return instant(body["status"]["completionTime"]) + KEPT_FOR
    except ValueError:  # someone else has written it
        return 0


def read_request(body: Mapping[str, Any]) -> OpenRequest:
    metadata, status, problem = body["metadata"], request_status(body), None
    try:
        spec = parse_request(body["spec"])
    except Invalid as error:
        spec, problem = RequestSpec(body["spec"]["job"]), refusal("InvalidSpec", str(error))
    if _RESTORED in metadata.get("labels", {}):  # it has lost its status, and may have been carried out
        problem = refusal("Restored", "It is a copy from a backup; if it is still wanted, make a new request")
    return OpenRequest(
        uid=metadata["uid"],
        namespace=metadata["namespace"],
        name=metadata["name"],
        text=request_text(metadata["name"], metadata["uid"]),
        created=instant(metadata["creationTimestamp"]),
        spec=spec,
        version=int(metadata["resourceVersion"]),
        status=status,
        job_uid=status.job_uid,
        refusal=problem,
    )
