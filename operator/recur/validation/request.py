"""Checks of a RunRequest's spec that need no job."""

import re

from recur.api.base import Invalid, shown
from recur.api.fields import MAX_PARAMETER_BYTES, PARAMETER_PATTERN, RUN_ID_PATTERN
from recur.api.request import EVERY_RUN, MODES, RequestSpec
from recur.timing.moments import moment
from recur.validation.shape import convert
from recur.validation.values import check_name

_RUN_ID, _PARAMETER = re.compile(RUN_ID_PATTERN), re.compile(PARAMETER_PATTERN)


def parse_request(raw: object) -> RequestSpec:
    """The `.spec` of a RunRequest. Raises Invalid."""
    spec = convert(raw, RequestSpec)
    check_name("spec.job", spec.job)
    given = [mode for mode in MODES if getattr(spec, mode) is not None]
    if len(given) > 1:
        raise Invalid("spec", f"set at most one of {', '.join(MODES)}; {' and '.join(given)} are set")
    if spec.occurrence is not None:
        moment("spec.occurrence", spec.occurrence)
    if spec.range:
        moment("spec.range.from", spec.range.start)
        moment("spec.range.to", spec.range.end)
    if spec.retry is not None and not _RUN_ID.fullmatch(spec.retry):
        raise Invalid("spec.retry", f"{shown(spec.retry)} is not a run id; recur history shows them")
    if spec.cancel not in (None, EVERY_RUN) and not _RUN_ID.fullmatch(spec.cancel or ""):
        raise Invalid("spec.cancel", f"{shown(spec.cancel)} is neither a run id nor {EVERY_RUN}")
    if spec.cancel and spec.parameters:
        raise Invalid("spec.parameters", "are for runs, and cancel starts none; remove them")
    for name in spec.parameters:
        if not _PARAMETER.fullmatch(name):
            raise Invalid("spec.parameters", f"{shown(name)} is no name of letters, digits, - and _")
    size = sum(len(f"{name}{value}".encode(errors="replace")) for name, value in spec.parameters.items())
    if size > MAX_PARAMETER_BYTES:
        raise Invalid("spec.parameters", f"have {size} bytes; the limit is {MAX_PARAMETER_BYTES} (4 KiB)")
    return spec
