"""Runs a `resource`: creates any object with a ServiceAccount's rights, and may wait for its result."""

import asyncio
import time
from collections.abc import Collection

import msgspec

from recur.actions.base import Action, Ended, Work, deferred, failed
from recur.actions.job import DELETED
from recur.actions.manifests import resource_manifest
from recur.actions.objects import Objects
from recur.api import SCHEDULED_TIME, SERIES_LABEL
from recur.api.actions import Resource, Until
from recur.api.fieldpath import lookup
from recur.api.status import ObjectRef
from recur.api.values import seconds
from recur.job import Job
from recur.kube.client import MERGE_PATCH, ApiError, Kube, Object
from recur.model import Result

_SLOWEST_POLL = 15
_UNFOLLOWED = Result("Cancelled", "SpecChanged", "The spec no longer says how to follow the run's object")


def verdict(until: Until | None, found: Object) -> bool | None:
    """Whether the object has succeeded; None if it does not say yet. `"True"` and `true` are one value."""
    if until is None:
        return True
    value = lookup(until.path, found)
    if value is None:
        return None
    if _spelled(value) in map(_spelled, until.succeeded):
        return True
    return False if _spelled(value) in map(_spelled, until.failed) else None


def _spelled(value: object) -> str:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text.lower() if text in ("True", "False") else text


class ResourceAction(Action):
    name = "resource"

    def __init__(self, kube: Kube) -> None:
        self._kube = kube

    async def perform(self, work: Work) -> Result:
        job, attempt = work.job, work.attempt
        resource, made = job.spec.resource if job.spec and job.schedule else None, attempt.object
        if resource is None or (made and made.kind != resource.template["kind"]):
            return _UNFOLLOWED
        objects, has_status = await self._objects(job, attempt.adopted, made)
        manifest = resource_manifest(job, resource.template, attempt.run)
        found, new = await objects.obtain(work, manifest)
        if found is None:
            return DELETED
        name, first = found["metadata"]["name"], manifest.get("status")
        try:
            if first and has_status and not attempt.object and (new or not found.get("status")):
                found = await self._write_status(objects, name, first)
            succeeded = verdict(resource.until, found)
            if succeeded is None and resource.until:
                work.follow(ObjectRef(manifest["apiVersion"], manifest["kind"], name))
                return await self._wait(objects, name, resource.until, attempt.running_since)
        except ApiError as error:
            reason = "Forbidden" if error.status == 403 else "Rejected"
            return Result(
                "Failed", reason, f"Created {name}, but: {objects.explain(error)}", object_name=name
            )
        return _result(name, bool(succeeded))

    async def discard(self, job: Job, created: ObjectRef) -> None:
        objects, _ = await self._objects(job, True, created)
        await objects.discard(created.name)

    async def tidy(self, job: Job, in_use: Collection[str]) -> None:
        resource = _resource(job)
        if resource.history_limit is None:
            return
        objects, _ = await self._objects(job, insist=False)
        try:
            made = await self._kube.list(
                objects.path(), f"{SERIES_LABEL}={job.uid}", impersonate=objects.user
            )
            done = [o["metadata"] for o in made if verdict(resource.until, o) is not None]
            done.sort(
                key=lambda m: (m["creationTimestamp"], m.get("annotations", {}).get(SCHEDULED_TIME, ""))
            )
            for metadata in done[: max(0, len(done) - resource.history_limit)]:
                if metadata["name"] not in in_use:
                    await objects.delete(metadata["name"])
        except ApiError as error:
            raise ApiError(error.status, objects.explain(error)) from None

    async def _objects(self, job: Job, insist: bool, made: ObjectRef | None = None) -> tuple[Objects, bool]:
        """Those of the template's kind, or of an object that exists: the template may have changed since."""
        resource = _resource(job)
        api_version = made.api_version if made else resource.template["apiVersion"]
        kind = made.kind if made else resource.template["kind"]
        while True:
            try:
                served = await self._kube.describe(api_version, kind)
                break
            except ApiError as error:
                if not error.passing:
                    raise failed("Rejected", str(error)) from None
                if not insist:
                    raise deferred("ApiUnavailable", str(error)) from None
                await asyncio.sleep(1)
        if served is None and made:
            raise Ended(DELETED)
        if served is None:
            raise deferred("KindNotFound", f"The cluster has no kind {kind} in {api_version}")
        if not served["namespaced"]:
            raise failed("Rejected", f"{kind} is not namespaced, and a job creates only within its namespace")
        return Objects(self._kube, job, api_version, served["name"], resource.service_account_name), served[
            "hasStatus"
        ]

    async def _write_status(self, objects: Objects, name: str, status: object) -> Object:
        while True:
            try:
                return await self._kube.request(
                    "PATCH",
                    f"{objects.path(name)}/status",
                    {"status": status},
                    content_type=MERGE_PATCH,
                    impersonate=objects.user,
                )
            except ApiError as error:
                if not error.passing:
                    raise
                await asyncio.sleep(1)

    async def _wait(self, objects: Objects, name: str, until: Until, since: float) -> Result:
        """Polls, which asks only `get` of the account, and less often the longer it takes."""
        deadline = since + seconds(until.timeout) if until.timeout else float("inf")
        while True:
            now = time.time()
            await asyncio.sleep(min(max(0.25, (now - since) / 10), _SLOWEST_POLL, max(0, deadline - now)))
            found = await objects.find(name)
            if found is None:
                return DELETED
            if (succeeded := verdict(until, found)) is not None:
                return _result(name, succeeded)
            if time.time() >= deadline:
                return Result(
                    "Failed", "Timeout", f"{name} had no result within {until.timeout}", object_name=name
                )


def _resource(job: Job) -> Resource:
    assert job.spec is not None and job.spec.resource is not None
    return job.spec.resource


def _result(name: str, succeeded: bool) -> Result:
    if succeeded:
        return Result("Succeeded", "Succeeded", object_name=name)
    return Result("Failed", "ObjectFailed", f"{name} reports that it failed", object_name=name)
