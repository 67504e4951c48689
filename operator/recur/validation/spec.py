"""Checks of a RecurringJob's spec, apart from its timing, which `Schedule` checks."""

from recur.api.spec import ACTIONS, TIMINGS, Spec
from recur.validation.http import check_http
from recur.validation.parameters import check_parameters
from recur.validation.patch import check_patch
from recur.validation.shape import convert
from recur.validation.templates import check_job_template, check_resource, check_size
from recur.validation.values import check_depth, check_duration, check_exactly_one, check_name


def parse_spec(raw: object) -> Spec:
    """The `.spec` of a RecurringJob. Raises Invalid."""
    spec = convert(raw, Spec)
    check_exactly_one("spec", TIMINGS, spec.schedule, spec.recurrence, spec.rrule, spec.run_at)
    check_exactly_one("spec", ACTIONS, spec.http, spec.job_template, spec.resource, spec.patch)
    if spec.http is not None:
        check_depth("spec.http.json", spec.http.json)
        check_http(spec.http)
    if spec.job_template is not None:
        check_size("spec.jobTemplate", spec.job_template)
        check_job_template(spec.job_template)
    if spec.resource is not None:
        check_size("spec.resource.template", spec.resource.template)
        check_resource(spec.resource)
    if spec.patch is not None:
        check_patch(spec.patch)
    for index, use in enumerate(spec.calendars):
        check_name(f"spec.calendars[{index}].name", use.name)
        check_name(f"spec.calendars[{index}].namespace", use.namespace)
    check_parameters(spec)
    check_name("spec.queue", spec.queue)
    check_duration("spec.jitter", spec.jitter, zero=True)
    check_duration("spec.catchUpInterval", spec.catch_up_interval, zero=True)
    check_duration(
        "spec.resumeAfter", None if spec.resume_after is None else str(spec.resume_after), zero=True
    )
    check_duration("spec.retry.initialDelay", spec.retry.initial_delay)
    check_duration("spec.retry.maxDelay", spec.retry.max_delay)
    return spec
