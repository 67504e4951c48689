"""The RunRequests in the view. Only open ones are held, because a day of finished ones can be very many."""

from collections import Counter
from collections.abc import Container, Mapping
from typing import Any

from msgspec.structs import replace

from recur.api.request import MOST_OPEN
from recur.request import OpenRequest, expires_at, is_finished, read_request, refusal, request_status
from recur.tasks import Alarm

MOST_BYTES = 32 * 2**20  # for one namespace
_BASE = 800  # bytes that a request takes besides its parameters and its reason
_JOB_IS_FULL = refusal("TooManyRequests", f"{MOST_OPEN:,} earlier requests for the job are still open")
_NAMESPACE_IS_FULL = refusal(
    "TooManyRequests", f"The namespace's open requests fill their limit of {MOST_BYTES >> 20} MiB"
)
_NONE: Mapping[str, OpenRequest] = frozendict()
Body = Mapping[str, Any]


class RequestView:
    """Each job's open requests, in the order in which they were made."""

    def __init__(self) -> None:
        self.by_uid: dict[str, OpenRequest] = {}
        self.changed: dict[str, None] = {}  # the UIDs of those whose status may need a write
        self.alarm = Alarm()  # rings for each of them
        self.first_expiry = float("inf")  # among the finished ones that it has seen
        self._of_job: dict[tuple[str, str], dict[str, OpenRequest]] = {}  # without the refused
        self._counts: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()
        self._listed_versions: dict[str, int] = {}  # by a listing's namespace
        self._versions: dict[str, int] = {}  # of each namespace's newest event since

    def of_job(self, namespace: str, name: str) -> Mapping[str, OpenRequest]:
        return self._of_job.get((namespace, name), _NONE)

    def counts(self) -> Mapping[str, int]:
        """How many are open in each namespace."""
        return self._counts

    def version(self, namespace: str) -> int:
        listed = self._listed_versions
        return self._versions.get(namespace) or listed.get(namespace) or listed.get("", 0)

    def put(self, body: Body, deleted: bool = False, listed: bool = False) -> None:
        metadata, finished = body["metadata"], is_finished(body)
        namespace, version = metadata["namespace"], int(metadata["resourceVersion"])
        old = self.by_uid.get(metadata["uid"])
        if not listed:
            self._versions[namespace] = max(version, self.version(namespace))
        if finished and not deleted:
            self.first_expiry = min(self.first_expiry, expires_at(body))
        if deleted or finished or metadata.get("deletionTimestamp"):
            if old:
                self._remove(old)
        elif old is None or (old.refusal and (body.get("status") or {}).get("jobUid")):
            if old:  # another replica had room for it, and has taken it up
                self._remove(old)
            self._add(read_request(body))
        elif listed or version > old.version:
            old.version, old.status = version, request_status(body)
            old.job_uid = old.job_uid or old.status.job_uid
            self.note_change(old.uid)

    def end_listing(self, namespace: str, listed: Container[str], version: int) -> list[tuple[str, str]]:
        """Drops what was not listed, and returns the jobs that may have to act. No namespace means all."""
        jobs = [job for job in self._of_job if namespace in ("", job[0])]
        for request in list(self.by_uid.values()):
            if request.uid not in listed and namespace in ("", request.namespace):
                self._remove(request)
        for job in jobs:
            if job in self._of_job:  # a listing goes by name
                in_order = sorted(self._of_job[job].values(), key=lambda r: (r.created, r.version))
                self._of_job[job] = {request.text: request for request in in_order}
        self._listed_versions[namespace] = version
        self._versions = {name: v for name, v in self._versions.items() if namespace not in ("", name)}
        return jobs

    def note_change(self, uid: str) -> None:
        self.changed[uid] = None
        self.alarm.ring()

    def note_job_gone(self, namespace: str, name: str) -> None:
        for request in self.of_job(namespace, name).values():
            self.note_change(request.uid)

    def _add(self, request: OpenRequest) -> None:
        namespace, spec = request.namespace, request.spec
        job = namespace, spec.job
        if not (request.refusal or request.job_uid):
            # A cancel must get through to a job that is full.
            if len(self.of_job(*job)) >= MOST_OPEN * (2 if spec.cancel else 1):
                request.refusal = _JOB_IS_FULL
            elif self._bytes[namespace] >= MOST_BYTES * (2 if spec.cancel else 1):
                request.refusal = _NAMESPACE_IS_FULL
        if request.refusal:
            request.spec = replace(spec, parameters={}, reason=None)
        else:
            self._of_job.setdefault(job, {})[request.text] = request
        self.by_uid[request.uid] = request
        self._count(request, 1)
        self.note_change(request.uid)

    def _remove(self, request: OpenRequest) -> None:
        job = request.namespace, request.spec.job
        del self.by_uid[request.uid]
        self.changed.pop(request.uid, None)
        self._count(request, -1)
        if request.text in self.of_job(*job):
            del self._of_job[job][request.text]
            if not self._of_job[job]:
                del self._of_job[job]

    def _count(self, request: OpenRequest, step: int) -> None:
        namespace, spec = request.namespace, request.spec
        size = _BASE + len(spec.reason or "") + sum(100 + len(k) + len(v) for k, v in spec.parameters.items())
        self._counts[namespace] += step
        self._bytes[namespace] += step * size
        if not self._counts[namespace]:
            del self._counts[namespace], self._bytes[namespace]
