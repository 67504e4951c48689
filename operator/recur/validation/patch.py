"""Checks of `spec.patch`."""

import re

from recur.api.actions import Patch, Selector
from recur.api.base import Invalid, shown
from recur.validation.templates import check_kind, check_size
from recur.validation.values import check_exactly_one, check_name

_FIELD = "spec.patch"
_WORD = "[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = re.compile(f"([-a-z0-9.]{{1,253}}/)?{_WORD}", re.ASCII)
_LABEL_VALUE = re.compile(f"({_WORD})?", re.ASCII)
_OBJECT_NAME = re.compile(r"(?!\.\.?$)[^/%\s$]+")  # Some kinds, such as Role, allow colons and capitals.


def check_patch(patch: Patch) -> None:
    target, field = patch.target, f"{_FIELD}.target"
    check_kind(field, target.api_version, target.kind)
    check_exactly_one(field, ("name", "selector"), target.name, target.selector)
    if target.name is not None and not _OBJECT_NAME.fullmatch(target.name):
        raise Invalid(f"{field}.name", f"{shown(target.name)} is not the name of an object, such as web")
    if target.selector is not None:
        check_selector(f"{field}.selector", target.selector)
    check_name(f"{_FIELD}.serviceAccountName", patch.service_account_name)
    check_size(f"{_FIELD}.merge", patch.merge)
    if not patch.merge:
        raise Invalid(f"{_FIELD}.merge", "is empty; write the fields to set, as in {spec: {replicas: 0}}")
    metadata = patch.merge.get("metadata")
    for part in ("name", "namespace"):
        if isinstance(metadata, dict) and part in metadata:
            problem = "cannot be patched; target names the object, which is in the job's own namespace"
            raise Invalid(f"{_FIELD}.merge.metadata.{part}", problem)


def check_selector(field: str, selector: Selector) -> None:
    if not (selector.match_labels or selector.match_expressions):
        raise Invalid(field, "is empty, and would select every object; set matchLabels or matchExpressions")
    for key, value in selector.match_labels.items():
        _check_label(f"{field}.matchLabels", key, (value,))
    for index, each in enumerate(selector.match_expressions):
        where = f"{field}.matchExpressions[{index}]"
        _check_label(where, each.key, each.values)
        if bool(each.values) != (each.operator in ("In", "NotIn")):
            raise Invalid(f"{where}.values", "must be set for In and NotIn, and for no other operator")


def _check_label(field: str, key: str, values: tuple[str, ...]) -> None:
    if not _LABEL_KEY.fullmatch(key):
        raise Invalid(field, f"{shown(key)} is not the key of a label, such as app.kubernetes.io/name")
    for value in values:
        if not _LABEL_VALUE.fullmatch(value):
            raise Invalid(field, f"{shown(value)} is not a label's value of letters, digits, -, _ and .")
