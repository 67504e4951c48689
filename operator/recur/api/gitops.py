"""Recognizes the tools that keep objects as they are in Git."""

from collections.abc import Iterator, Mapping
from typing import Any

_TOOLS = {"argocd": "Argo CD", "kustomize-controller": "Flux", "helm": "Helm"}  # by their field managers


def applied_by(body: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each such tool that has written the object, with the fields of the spec that it owns."""
    for entry in body["metadata"].get("managedFields", ()):
        for manager, tool in _TOOLS.items():
            if entry.get("manager", "").startswith(manager):
                yield tool, entry.get("fieldsV1", {}).get("f:spec", {})
