"""Runs a `patch`: changes existing objects with a ServiceAccount's rights."""

import asyncio
import re
from collections.abc import Sequence

from recur.actions import refusals
from recur.actions.base import Action, Ended, Work, deferred, failed
from recur.actions.objects import STRICT, Objects, kind_not_found, objects_of_kind
from recur.actions.variables import expand_object, variables
from recur.api.actions import Patch, Selector
from recur.api.fields import MAX_PATCHED
from recur.api.spec import PATCH_TIMEOUT
from recur.kube.client import MERGE_PATCH, ApiError, Kube, Object
from recur.model import UNSENT, Result

_OPTIONS = STRICT | {"fieldManager": "recur"}
_TERMS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
# A refusal can quote the whole patched object, which readers of the job may have no right to see.
_QUOTED_OBJECT = re.compile(
    r'Invalid value: (?:"(?:\{|map\[)(?:[^"\\]|\\.)*"|[\w.\[\]*&]*\{.*\}): ', re.DOTALL
)


class PatchAction(Action):
    """Sends a merge patch to each target. Repeating one changes nothing, so a retry patches all again."""

    name = "patch"

    def __init__(self, kube: Kube) -> None:
        self._kube = kube

    async def start(self, work: Work) -> Result:
        job = work.job
        assert job.spec is not None and job.spec.patch is not None
        patch, target = job.spec.patch, job.spec.patch.target
        try:
            account = patch.service_account_name
            found = await objects_of_kind(self._kube, job, target.api_version, target.kind, account)
        except ApiError as error:
            raise deferred("ApiUnavailable", str(error)) from None
        if found is None:
            raise kind_not_found(target.api_version, target.kind)
        objects, _ = found
        names = [target.name] if target.name else await self._select(objects, patch)
        merge = expand_object(patch.merge, variables(job, work.attempt.run))
        if not work.may_send():
            return UNSENT
        try:
            async with asyncio.timeout(PATCH_TIMEOUT):
                results = {name: await self._patch(objects, patch, name, merge) for name in names}
        except TimeoutError:
            message = f"The API server had not taken every patch after {PATCH_TIMEOUT} s"
            raise failed("Timeout", message, transient=True) from None
        return _outcome(target.kind, results)

    async def _select(self, objects: Objects, patch: Patch) -> Sequence[str]:
        kind, selector = patch.target.kind, selector_text(patch.target.selector or Selector())
        try:
            names = await self._kube.names(
                objects.path(), selector, MAX_PATCHED + 1, impersonate=objects.user
            )
        except ApiError as error:
            raise Ended(_refusal(objects, error, "list", "")) from None
        if not names:
            raise failed("TargetNotFound", f"No {kind} has the labels {selector[:200]}; check patch.target")
        if len(names) > MAX_PATCHED:
            message = f"The selector matches over {MAX_PATCHED} objects, so none was patched; narrow it"
            raise failed("TooManyTargets", message)
        return names

    async def _patch(self, objects: Objects, patch: Patch, name: str, merge: Object) -> Result | None:
        """None if the patch was made."""
        part = patch.subresource or ""
        try:
            await self._kube.request(
                "PATCH",
                f"{objects.path(name)}/{part}".rstrip("/"),
                merge,
                params=_OPTIONS,
                content_type=MERGE_PATCH,
                impersonate=objects.user,
                metadata_only=True,
            )
        except ApiError as error:
            if error.status != 404:
                return _refusal(objects, error, "patch", part)
            lack = f"has no subresource {part}" if part and not error.details.name else "does not exist"
            return Result("Failed", "TargetNotFound", f"{patch.target.kind} {name} {lack}; check spec.patch")
        return None


def selector_text(selector: Selector) -> str:
    terms = [f"{key}={value}" for key, value in selector.match_labels.items()]
    terms += [_TERMS[e.operator].format(e.key, ",".join(e.values)) for e in selector.match_expressions]
    return ",".join(terms)


def _refusal(objects: Objects, error: ApiError, verb: str, subresource: str) -> Result:
    if missing := objects.missing_right(error, verb, subresource):
        return Result("Deferred", "Forbidden", missing)
    why = _QUOTED_OBJECT.sub("", str(error))[:500]
    if refusals.is_infrastructure_error(error, objects.plural):
        return Result("Deferred", "ApiUnavailable", why)
    return Result("Failed", "Rejected", f"The API server refused the {verb}: {why}")


def _outcome(kind: str, results: dict[str, Result | None]) -> Result:
    patched = [name for name, problem in results.items() if problem is None]
    problems = [problem for problem in results.values() if problem]
    if patched:  # One that was selected and has been deleted since needs no patch.
        problems = [problem for problem in problems if problem.reason != "TargetNotFound"]
    if not problems:
        message = f"Patched {kind} {', '.join(patched)}"
        only = patched[0] if len(patched) == 1 else None
        return Result("Succeeded", "Succeeded", message[:500], object_name=only)
    first = problems[0]
    if not patched:
        return first
    message = f"Patched {len(patched)} of {len(results)} objects, but: {first.message}"
    return Result("Failed", first.reason, message, transient=first.outcome == "Deferred")
