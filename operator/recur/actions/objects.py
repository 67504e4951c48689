"""Creating, finding and deleting the one object of a run, whatever its kind."""

from dataclasses import dataclass
from functools import partial

from recur.actions import refusals
from recur.actions.base import Ended, Work, deferred, failed
from recur.actions.manifests import object_name
from recur.api import SERIES_LABEL
from recur.job import Job
from recur.kube.client import ApiError, Kube, Object, path, through_outage
from recur.model import UNSENT, Result

PATIENCE = 30  # seconds for which one call waits out trouble with the API server
STRICT = {"fieldValidation": "Strict"}
_UNCHECKED = {"fieldValidation": "Ignore"}


@dataclass(frozen=True)
class Objects:
    """A job's objects of one kind, reached as `account`, or as the operator if that is None."""

    kube: Kube
    job: Job
    api_version: str
    plural: str
    account: str | None = None

    @property
    def user(self) -> str | None:
        return self.account and f"system:serviceaccount:{self.job.namespace}:{self.account}"

    def path(self, name: str | None = None) -> str:
        return path(self.api_version, self.plural, self.job.namespace, name)

    async def adopt(self, work: Work) -> Object | None:
        """Finds the object of an adopted attempt. Returns None if it was created and has been deleted.

        Raises ApiError only if an object that is known to have been created cannot be read for now.
        """
        attempt = work.attempt
        try:
            found = await self.find(object_name(self.job, attempt.run))
        except ApiError as error:
            if attempt.object is None:
                raise Ended(UNSENT) from None
            if error.retryable:
                raise
            raise failed("Forbidden", self.explain(error, "get")) from None
        if found is None and attempt.object is None:
            raise Ended(UNSENT)  # Its first owner never created it, so the run is queued again.
        return found

    async def create(self, work: Work, manifest: Object) -> tuple[Object, bool]:
        """Returns the run's object and whether it is new: an earlier attempt may have created it."""
        # A Job's template has had its strict check in a dry run, and a new Job has no status to read.
        is_job = self.account is None
        if not work.may_send():
            raise Ended(UNSENT)
        try:
            return await self.kube.request(
                "POST",
                self.path(),
                manifest,
                params=_UNCHECKED if is_job else STRICT,
                impersonate=self.user,
                metadata_only=is_job,
            ), True
        except ApiError as error:
            return await self._after_failed_create(error, manifest), False

    async def _after_failed_create(self, error: ApiError, manifest: Object) -> Object:
        exists = error.reason == "AlreadyExists"
        if exists or error.retryable:  # A create that got no clear answer may have gone through.
            try:
                if found := await self.find(manifest["metadata"]["name"]):
                    return found
            except ApiError as unread:
                if exists and not unread.retryable:
                    return manifest  # The account may create but not get, so the name must do as proof.
                why = str(unread if unread.retryable else error)[:500]
                raise Ended(Result("Deferred", "ApiUnavailable", why, in_doubt=True)) from None
            else:
                if exists:
                    raise failed("NameTaken", "Another object has this run's name")
        if missing := self.missing_right(error, "create"):
            raise deferred("Forbidden", missing)
        if refusals.is_over_quota(error):
            raise deferred("QuotaExceeded", str(error)[:500])
        if refusals.is_infrastructure_error(error, self.plural):
            raise deferred("ApiUnavailable", str(error)[:500])
        raise failed("Rejected", f"The API server refused the object: {str(error)[:500]}")

    async def find(self, name: str, patience: float = PATIENCE) -> Object | None:
        """The object, if it exists and is this job's."""
        try:
            get = partial(self.kube.request, "GET", self.path(name), impersonate=self.user)
            found = await through_outage(get, patience)
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return found if (found["metadata"].get("labels") or {}).get(SERIES_LABEL) == self.job.uid else None

    async def delete(self, name: str, uid: str | None = None) -> None:
        options: Object = {"propagationPolicy": "Background"}  # By default, a Job's pods would live on.
        options |= {"preconditions": {"uid": uid}} if uid else {}
        try:
            await self.kube.request("DELETE", self.path(name), options, impersonate=self.user)
        except ApiError as error:
            if error.status != 404:
                raise

    async def delete_if_ours(self, name: str) -> None:
        if await self.find(name):
            await through_outage(partial(self.delete, name), PATIENCE)

    def explain(self, error: ApiError, verb: str, subresource: str = "") -> str:
        """Words a failed request for the job's owner. `verb` is the request's, as RBAC names it."""
        return self.missing_right(error, verb, subresource) or str(error)[:500]

    def missing_right(self, error: ApiError, verb: str, subresource: str = "") -> str | None:
        if self.account is None:
            return None
        if refusals.is_impersonation_refused(error, self.account):
            return f"The operator may not act as ServiceAccount {self.account}; the chart can allow that"
        if not refusals.is_unauthorized(error, verb, self.plural):
            return None
        group = self.api_version.rpartition("/")[0]
        return refusals.how_to_grant(self.job.namespace, self.account, verb, group, self.plural, subresource)


async def objects_of_kind(
    kube: Kube, job: Job, api_version: str, kind: str, account: str
) -> tuple[Objects, bool] | None:
    """Also tells whether the kind has a status subresource. None if the cluster does not serve it."""
    try:
        served = await kube.describe(api_version, kind)
    except ApiError as error:
        raise (error if error.retryable else failed("Rejected", str(error))) from None
    if served is None:
        return None
    if not served["namespaced"]:
        raise failed("Rejected", f"{kind} is not namespaced, and a job acts only within its namespace")
    return Objects(kube, job, api_version, served["name"], account), served["hasStatus"]


def kind_not_found(api_version: str, kind: str) -> Ended:
    return deferred("KindNotFound", f"The cluster has no kind {kind} in {api_version}")
