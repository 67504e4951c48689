"""Checks of the parameters that a job declares, and of the values that a request gives them."""

import re
from collections.abc import Mapping

from recur.api.base import Invalid, shown, suggestion
from recur.api.fields import CONTROL_PATTERN, PARAMETER_PATTERN
from recur.api.spec import Parameter, Spec

_NAME, _CONTROL = re.compile(PARAMETER_PATTERN), re.compile(CONTROL_PATTERN)
_URL = re.compile(r"([^/]*//[^/?#]*)([^?#]*)")  # up to the end of the port, and then the path


def check_parameters(spec: Spec) -> None:
    """Checks `spec.parameters`, and the places in which they are used."""
    seen: dict[str, str] = {}
    for index, parameter in enumerate(spec.parameters):
        field, name = f"spec.parameters[{index}]", parameter.name
        if not _NAME.fullmatch(name):
            raise Invalid(f"{field}.name", f"{shown(name)} must be a letter, then letters, digits, - and _")
        if parameter.variable in seen:
            problem = f"{name} and {seen[parameter.variable]} are both $({parameter.variable}); rename one"
            raise Invalid(f"{field}.name", problem)
        seen[parameter.variable] = name
        _check_receiver_is_fixed(spec, parameter)
        if parameter.default is not None:
            _check_value(f"{field}.default", spec, parameter, parameter.default)
        elif (spec.schedule or "").strip().lower() != "@manual":
            problem = "is required, because scheduled runs need a value; or set schedule to @manual"
            raise Invalid(f"{field}.default", problem)


def parameter_values(spec: Spec, given: Mapping[str, str]) -> dict[str, str]:
    """A value for each of the job's parameters. Raises Invalid, whose field is the request's."""
    declared = [parameter.name for parameter in spec.parameters]
    for name in given:
        if name not in declared:
            hint = suggestion(name, declared) or f"; it has {', '.join(declared) or 'none'}"
            raise Invalid("spec.parameters", f"the job declares no parameter {shown(name)}{hint}")
    values = {}
    for parameter in spec.parameters:
        field, value = f"spec.parameters.{parameter.name}", given.get(parameter.name, parameter.default)
        if value is None:
            raise Invalid(field, "is required, because the job gives it no default")
        if value != parameter.default:
            _check_value(field, spec, parameter, value)
        values[parameter.name] = value
    _check_path(spec, values)
    return values


def _check_value(field: str, spec: Spec, parameter: Parameter, value: str) -> None:
    if parameter.values and value not in parameter.values:
        allowed = ", ".join(parameter.values)[:200]
        raise Invalid(field, f"{shown(value)} is not one of the values that the job allows: {allowed}")
    if "\0" in value:
        raise Invalid(field, "has a NUL character in it")
    headers = spec.http.headers if spec.http and _CONTROL.search(value) else ()
    if any(_uses(header.value, parameter) for header in headers):
        raise Invalid(field, "goes into a header, so it cannot have a line break or a control character")


def _check_path(spec: Spec, values: Mapping[str, str]) -> None:
    """No encoding keeps `..` from being read as a step up, so a value may not make such a segment."""
    for segment in _url_parts(spec)[1].split("/"):
        used = [parameter for parameter in spec.parameters if "$" in segment and _uses(segment, parameter)]
        for parameter in used:
            segment = segment.replace(f"$({parameter.variable})", values[parameter.name])
        if segment in ("", ".", "..") and any(values[each.name] != each.default for each in used):
            problem = f"is a part of the URL's path, and {shown(segment)} would lead to another path"
            raise Invalid(f"spec.parameters.{used[0].name}", problem)


def _check_receiver_is_fixed(spec: Spec, parameter: Parameter) -> None:
    """Whoever may run a job must not choose where its credentials go."""
    problem = f"cannot have $({parameter.variable}) in its host or port; use it in the path, query or body"
    if _uses(_url_parts(spec)[0], parameter):
        raise Invalid("spec.http.url", problem)
    for index, header in enumerate(spec.http.headers if spec.http else ()):
        if header.name.lower() == "host" and _uses(header.value, parameter):
            raise Invalid(f"spec.http.headers[{index}].value", problem)


def _url_parts(spec: Spec) -> tuple[str, str]:
    found = _URL.match(spec.http.url.strip()) if spec.http and spec.http.url else None
    return (found[1], found[2]) if found else ("", "")


def _uses(text: str | None, parameter: Parameter) -> bool:
    return f"$({parameter.variable})" in (text or "")
