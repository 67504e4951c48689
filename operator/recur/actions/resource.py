"""Runs a `resource`: creates any object with a ServiceAccount's rights, and may wait for its result."""

import asyncio
from collections.abc import Collection
from functools import partial

from recur.actions.base import DELETED, Action, Ended, Work, deferred
from recur.actions.manifests import resource_manifest
from recur.actions.objects import PATIENCE, Objects, kind_not_found, objects_of_kind
from recur.api import SCHEDULED_TIME, SERIES_LABEL, fieldpath
from recur.api.actions import Resource, Until
from recur.api.status import ObjectRef
from recur.api.values import seconds
from recur.job import Job
from recur.kube.client import MERGE_PATCH, ApiError, Kube, Object, through_outage
from recur.model import UNSENT, Result

_SLOWEST_POLL = 15
_CANNOT_FOLLOW = Result("Cancelled", "SpecChanged", "The spec no longer says how to follow the run's object")


def verdict(until: Until | None, found: Object) -> bool | None:
    """Whether the object has succeeded; None if it does not say yet."""
    if until is None:
        return True
    return fieldpath.verdict(fieldpath.lookup(until.path, found), until.succeeded, until.failed)


class ResourceAction(Action):
    """Creates an object of any kind for each run, by impersonating the job's ServiceAccount."""

    name = "resource"

    def __init__(self, kube: Kube) -> None:
        self._kube = kube

    async def start(self, work: Work) -> Result:
        resource = _resource(work.job)
        try:
            objects, has_status = await self._objects(work.job)
        except ApiError as error:
            raise deferred("ApiUnavailable", str(error)) from None
        manifest = resource_manifest(work.job, resource.template, work.attempt.run)
        found, new = await objects.create(work, manifest)
        needs_status = has_status and (new or not found.get("status"))
        return await self._finish(work, objects, manifest, found, needs_status)

    async def resume(self, work: Work) -> Result:
        job, made = work.job, work.attempt.object
        resource = job.spec.resource if job.spec and job.schedule else None
        if resource is None or (made and made.kind != resource.template["kind"]):
            return _CANNOT_FOLLOW
        if made:
            return await self._follow(work, made, resource.until, at_once=True)
        try:
            objects, has_status = await self._objects(job)
        except ApiError:
            return UNSENT
        found = await objects.adopt(work)
        if found is None:
            return DELETED
        manifest = resource_manifest(job, resource.template, work.attempt.run)
        return await self._finish(work, objects, manifest, found, has_status and not found.get("status"))

    async def _finish(
        self, work: Work, objects: Objects, manifest: Object, found: Object, needs_status: bool
    ) -> Result:
        """Writes the template's status to an object that now exists, and waits for its result."""
        resource = _resource(work.job)
        name, initial_status = found["metadata"]["name"], manifest.get("status")
        if initial_status and needs_status:
            try:
                found = await self._write_status(objects, name, initial_status, resource.until)
            except ApiError as error:  # A retry finds the same object, and writes its status again.
                return _refused(name, error, objects.explain(error, "patch", "status"))
        if (succeeded := verdict(resource.until, found)) is not None:
            return _result(name, succeeded)
        made = ObjectRef(manifest["apiVersion"], manifest["kind"], name)
        work.follow(made)
        return await self._follow(work, made, resource.until, at_once=False)

    async def cancel(self, job: Job, created: ObjectRef) -> None:
        objects, _ = await through_outage(partial(self._objects, job, created), PATIENCE)
        await objects.delete_if_ours(created.name)

    async def prune(self, job: Job, in_use: Collection[str]) -> None:
        resource = _resource(job)
        if resource.history_limit is None:
            return
        objects, _ = await self._objects(job)
        try:
            made = await self._kube.list(
                objects.path(), f"{SERIES_LABEL}={job.uid}", impersonate=objects.user
            )
        except ApiError as error:
            raise ApiError(error.status, objects.explain(error, "list")) from None
        done = [o["metadata"] for o in made if verdict(resource.until, o) is not None]
        done.sort(key=lambda m: (m["creationTimestamp"], m.get("annotations", {}).get(SCHEDULED_TIME, "")))
        try:
            for metadata in done[: max(0, len(done) - resource.history_limit)]:
                if metadata["name"] not in in_use:
                    await objects.delete(metadata["name"])
        except ApiError as error:
            raise ApiError(error.status, objects.explain(error, "delete")) from None

    async def _objects(self, job: Job, made: ObjectRef | None = None) -> tuple[Objects, bool]:
        """Looks up the template's kind, and whether it has a status subresource.

        The kind of `made` comes first, because the template may have changed since that was created.
        """
        resource = _resource(job)
        api_version = made.api_version if made else resource.template["apiVersion"]
        kind = made.kind if made else resource.template["kind"]
        found = await objects_of_kind(self._kube, job, api_version, kind, resource.service_account_name)
        if found is None:
            raise Ended(DELETED) if made else kind_not_found(api_version, kind)
        return found

    async def _write_status(self, objects: Objects, name: str, status: object, until: Until | None) -> Object:
        patience = min(PATIENCE, seconds(until.timeout) if until and until.timeout else PATIENCE)
        where, body = f"{objects.path(name)}/status", {"status": status}
        write = partial(
            self._kube.request, "PATCH", where, body, content_type=MERGE_PATCH, impersonate=objects.user
        )
        return await through_outage(write, patience)

    async def _follow(self, work: Work, made: ObjectRef, until: Until | None, at_once: bool) -> Result:
        """Polls the object, less often the longer it takes. Unlike a watch, this needs only `get`.

        An adopted object is read `at_once`, and counts as running only if that shows no result.
        """
        name, since = made.name, work.attempt.running_since
        deadline = since + seconds(until.timeout) if until and until.timeout else float("inf")
        while True:
            now, objects = work.now(), None
            if not at_once:
                await asyncio.sleep(min(max(0.25, (now - since) / 10), _SLOWEST_POLL, max(0, deadline - now)))
            try:
                objects, _ = await self._objects(work.job, made)
                found = await objects.find(name, patience=0)
            except ApiError as error:
                if objects and not error.retryable:
                    return _refused(name, error, objects.explain(error, "get"))
            else:
                if found is None:
                    return DELETED
                if (succeeded := verdict(until, found)) is not None:
                    return _result(name, succeeded)
            if until and work.now() >= deadline:
                return Result(
                    "Failed", "Timeout", f"{name} had no result within {until.timeout}", object_name=name
                )
            if at_once:
                work.follow(made)
                at_once = False


def _refused(name: str, error: ApiError, explanation: str) -> Result:
    reason = "ApiUnavailable" if error.retryable else "Forbidden" if error.status == 403 else "Rejected"
    message = f"Created {name}, but: {explanation}"
    return Result("Failed", reason, message, transient=error.retryable, object_name=name)


def _resource(job: Job) -> Resource:
    assert job.spec is not None and job.spec.resource is not None
    return job.spec.resource


def _result(name: str, succeeded: bool) -> Result:
    if succeeded:
        return Result("Succeeded", "Succeeded", object_name=name)
    return Result("Failed", "ObjectFailed", f"{name} reports that it failed", object_name=name)
