"""Writes the CRDs and the schemas for editors. Run from the repository's root, as `make generate` does."""

import json
from pathlib import Path
from typing import Any

import yaml

from recur.api import API_VERSION, CALENDAR_KIND, GROUP, KIND, PLURALS, QUEUE_KIND, REQUEST_KIND, VERSION
from recur.api.calendar import CalendarSpec
from recur.api.queue import QueueSpec, QueueStatus
from recur.api.request import RequestSpec, RequestStatus
from recur.api.schema import Schema, for_editors, openapi
from recur.api.spec import Spec
from recur.api.status import Status

_HEADER = "# Generated from operator/recur/api by `make generate`. Do not edit.\n"


def _column(name: str, path: str, kind: str = "string", **more: int) -> dict[str, Any]:
    return {"name": name, "type": kind, "jsonPath": path, **more}


_AGE = _column("Age", ".metadata.creationTimestamp", "date")


def _root(description: str, **parts: Schema) -> Schema:
    properties = {
        "apiVersion": {"type": "string", "description": f"{API_VERSION}."},
        "kind": {"type": "string", "description": "The kind of this object."},
        "metadata": {"type": "object"},
    }
    return {
        "type": "object",
        "description": description,
        "required": ["spec"],
        "properties": properties | parts,
    }


def _status(model: type) -> Schema:
    status: Schema = openapi(model) | {"description": "What the operator last saw.", "default": {}}
    # An object that the operator has not seen yet must not look ready to Flux or Helm.
    status["properties"]["observedGeneration"]["default"] = -1
    return status


def _job_version() -> dict[str, Any]:
    spec = openapi(Spec) | {"description": "When to run, and what."}
    about = "Sends an HTTP request, creates a Job or any other object, or patches one, on a schedule."
    return {
        "additionalPrinterColumns": [
            _column("Schedule", ".status.schedule"),
            _column("Zone", ".status.timeZone"),
            _column("Phase", ".status.phase"),
            _column("Last Result", ".status.lastResult"),
            _column("Last Run", ".status.lastScheduleTime", "date"),
            _column("Next Run", ".status.nextRunTime"),  # as a date, a time to come would show as invalid
            _AGE,
            _column("Failures", ".status.failuresSinceSuccess", "integer", priority=1),
            _column("Message", ".status.message", priority=1),
        ],
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": _root(about, spec=spec, status=_status(Status))},
    }


def _calendar_version() -> dict[str, Any]:
    spec = openapi(CalendarSpec) | {"description": "The time that is covered, and who may use it."}
    about = "Holidays and freezes that RecurringJobs skip or move around."
    return {
        "additionalPrinterColumns": [_column("Shared With", ".spec.sharedWith"), _AGE],
        "schema": {"openAPIV3Schema": _root(about, spec=spec)},
    }


def _queue_version() -> dict[str, Any]:
    spec = openapi(QueueSpec) | {"description": "The limits. Either works alone."}
    about = "Limits how many runs of its jobs are open at once, and how often one starts."
    return {
        "additionalPrinterColumns": [
            _column("Concurrency", ".spec.concurrency", "integer"),
            _column("Runs", ".spec.rate.runs", "integer"),
            _column("Per", ".spec.rate.per"),
            _column("Running", ".status.running", "integer"),
            _column("Waiting", ".status.waiting", "integer"),
            _column("Longest Wait", ".status.waitingSince", "date"),
            _AGE,
        ],
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": _root(about, spec=spec, status=_status(QueueStatus))},
    }


def _request_version() -> dict[str, Any]:
    spec = openapi(RequestSpec) | {"description": "What is asked for. Only `job` is required."}
    status = _status(RequestStatus)
    status["properties"]["phase"]["default"] = "Pending"
    about = "Asks once for a RecurringJob to be run, or for one of its runs to be retried or cancelled."
    return {
        "additionalPrinterColumns": [
            _column("Job", ".spec.job"),
            _column("Phase", ".status.phase"),
            _AGE,
            _column("Message", ".status.message"),
            _column("Run Id", ".status.runId", priority=1),
            _column("Reason", ".spec.reason", priority=1),
        ],
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": _root(about, spec=spec, status=status)},
    }


def _crd(kind: str, plural: str, version: dict[str, Any], **names: list[str]) -> dict[str, Any]:
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": f"{kind}List",
                "plural": plural,
                "singular": kind.lower(),
                **names,
            },
            "versions": [{"name": VERSION, "served": True, "storage": True, **version}],
        },
    }


def _editor_schema(kind: str, version: dict[str, Any]) -> Schema:
    schema = for_editors(version["schema"]["openAPIV3Schema"])
    schema["properties"]["apiVersion"]["const"] = API_VERSION
    schema["properties"]["kind"]["const"] = kind
    schema["required"] = ["apiVersion", "kind", "metadata", "spec"]
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": kind} | schema


def files() -> dict[str, str]:
    """The generated files, by their path in the repository."""
    generated = {}
    for kind, version, names in (
        (KIND, _job_version(), {"shortNames": ["rj"]}),
        (CALENDAR_KIND, _calendar_version(), {}),
        (QUEUE_KIND, _queue_version(), {}),
        (REQUEST_KIND, _request_version(), {}),
    ):
        plural = PLURALS[kind]
        # Through JSON, so that no part is shared and YAML needs no aliases.
        crd = json.loads(json.dumps(_crd(kind, plural, version, **names, categories=["recur"])))
        for folder in ("crds", "charts/recur/files/crds"):
            generated[f"{folder}/{plural}.yaml"] = _HEADER + yaml.safe_dump(crd, sort_keys=False, width=110)
        generated[f"crds/schemas/{kind.lower()}.json"] = (
            json.dumps(_editor_schema(kind, version), indent=2) + "\n"
        )
    return generated


if __name__ == "__main__":
    for name, text in files().items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
