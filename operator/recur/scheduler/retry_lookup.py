"""Finds in history the runs that RunRequests want to have tried again."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from recur import api
from recur.api.status import RecentRun
from recur.job import Job
from recur.kube.client import ApiError, Kube, path
from recur.model import OBJECT_PREFIX, Run, State, run_id
from recur.policy.retries import MISSED, missed_occurrences, next_attempt, why_still_open
from recur.request import OpenRequest, RetryTarget, request_text
from recur.scheduler.parts import Parts
from recur.store import runs
from recur.store.database import Document

_AT_A_STRETCH = 200  # occurrences; about two milliseconds


async def look_up(parts: Parts, job: Job, state: State, requests: Sequence[OpenRequest]) -> None:
    """Sets each request's `target`. `state` is from before the call, so no record is missed in between."""
    wanted = [request.spec.retry or "" for request in requests]
    stored = await parts.runs.of_runs(job.namespace, job.name, job.uid, wanted, MISSED)
    by_id = {found["_id"]: found for found in (*stored, *(runs.document(job.uid, r) for r in state.records))}
    documents = [by_id[key] for key in sorted(by_id, reverse=True)]
    of_run: dict[str, list[Document]] = {}
    for document in documents:
        of_run.setdefault(document.get("runId", ""), []).append(document)
    missed = await _missed(
        job, [runs.shown(each) for each in of_run.get("", ())], set(wanted) - of_run.keys()
    )
    whole_since = parts.health.now() - parts.settings.history_retention
    for request, identity in zip(requests, wanted, strict=True):
        own = of_run.get(identity, [])
        shown = [runs.shown(each) for each in own]
        run = why_still_open(state, identity) or next_attempt(
            identity, shown, missed.get(identity), whole_since
        )
        seen = next((each["lastSuccess"] for each in own if "lastSuccess" in each), None)
        if isinstance(run, Run) and seen is not None:  # so that the run's variables stay as they were
            run = replace(run, last_success=seen or None, counted_as_started=True)
        recorded: Mapping[str, str] = next((each["parameters"] for each in own if "parameters" in each), {})
        original = await _original(parts.kube, job, own) if recorded and not request.spec.parameters else {}
        request.target = RetryTarget(run, (state.uid, state.requests_version), recorded, original)


async def _missed(job: Job, skips: list[RecentRun], wanted: set[str]) -> dict[str, int]:
    """A run id is a hash, so the occurrence that has it is found by trying each."""
    found: dict[str, int] = {}
    for count, at in enumerate(missed_occurrences(skips, job.schedule) if job.schedule else (), 1):
        if len(found) == len(wanted):
            break
        if (identity := run_id(job.uid, at, None)) in wanted:
            found[identity] = at
        if count % _AT_A_STRETCH == 0:
            await asyncio.sleep(0.002)
    return found


async def _original(kube: Kube, job: Job, own: list[Document]) -> Mapping[str, str]:
    """The parameters that an earlier RunRequest gave the run, as the cluster has them."""
    for text in dict.fromkeys(each.get("retriedBy") or each.get("request", "") for each in own):
        if not text.startswith(OBJECT_PREFIX):
            continue
        name = text.removeprefix(OBJECT_PREFIX).rpartition("/")[0]
        try:
            found = await kube.request("GET", path(api.API_VERSION, api.REQUEST_PLURAL, job.namespace, name))
        except ApiError as error:
            if error.status in (404, 422):
                continue
            raise
        spec: Mapping[str, Any] = found["spec"]
        if (request_text(name, found["metadata"]["uid"]), spec["job"]) == (text, job.name) and spec.get(
            "parameters"
        ):
            return dict(spec["parameters"])
    return {}
