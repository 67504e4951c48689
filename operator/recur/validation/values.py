"""Checks that several parts of a spec need."""

import re
from collections.abc import Sequence

from recur.api import fieldpath
from recur.api.base import Invalid, shown
from recur.api.fields import LABEL_PATTERN
from recur.api.values import seconds

_NAME = re.compile(rf"{LABEL_PATTERN}(\.{LABEL_PATTERN})*")
_MAX_DEPTH = 50
_CENTURY = 36500 * 86400


def check_exactly_one(field: str, names: tuple[str, ...], *values: object) -> None:
    if values.count(None) != len(values) - 1:
        given = [name for name, value in zip(names, values, strict=True) if value is not None]
        found = f"{' and '.join(given)} are set" if given else "none is set"
        raise Invalid(field, f"set exactly one of {', '.join(names)}; {found}")


def check_duration(field: str, text: str | None, *, zero: bool = False, most: int = _CENTURY) -> None:
    if text is None:
        return
    try:
        length = seconds(text)
    except ValueError as error:
        raise Invalid(field, str(error)) from None
    if length == 0 and not zero:
        raise Invalid(field, f"{shown(text)} is no time at all; write a duration such as 30s")
    if length > most:
        limit = f"{most // 86400}d" if most >= 86400 else f"{most // 3600}h"
        raise Invalid(field, f"{shown(text)} is too long; the limit is {limit}")


def check_name(field: str, text: str | None) -> None:
    if text is not None and not _NAME.fullmatch(text):
        raise Invalid(field, f"{shown(text)} is not a name of lower-case letters, digits, hyphens and dots")


def nesting(value: object) -> int:
    """How many levels of mappings and lists a value has. It does not recurse, so any depth is safe."""
    depth, level = 0, [value]
    while nested := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [inner for item in nested for inner in (item.values() if isinstance(item, dict) else item)]
    return depth


def check_depth(field: str, value: object) -> None:
    if isinstance(value, dict | list) and nesting(value) > _MAX_DEPTH:
        raise Invalid(field, f"is nested more than {_MAX_DEPTH} levels deep")


def check_result_field(
    field: str, path: str | None, succeeded: Sequence[object], failed: Sequence[object]
) -> None:
    """Checks the `path`, `succeeded` and `failed` of the block at `field`."""
    if path is None:
        if succeeded or failed:
            raise Invalid(f"{field}.path", "is required, to say which field has the listed values")
        return
    try:
        fieldpath.steps(path)
    except ValueError as error:
        raise Invalid(f"{field}.path", str(error)) from None
    if not succeeded:
        raise Invalid(f"{field}.succeeded", "is required with path; list the values that mean success")
    for name, values in ("succeeded", succeeded), ("failed", failed):
        if not all(isinstance(value, str | int | float) for value in values):
            raise Invalid(f"{field}.{name}", "must list text, numbers, true or false, as in [Completed]")
    for value in failed:
        if fieldpath.verdict(value, succeeded, ()):
            raise Invalid(f"{field}.failed", f"{shown(value)} is also in succeeded; keep it in one of them")
