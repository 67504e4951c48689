"""Kinds of field that several models use, with their limits."""

from typing import Annotated, Any

from msgspec import Meta

MAX_BODY = 64 * 1024
MAX_TEMPLATE = 256 * 1024
MAX_TIMEOUT = 3600
MAX_PATCHED = 100  # objects in one run
MAX_DATES = 2000
MAX_EVERY = 100_000
MAX_PARAMETERS = 32
MAX_PARAMETER_BYTES = 4096  # of all the values that one request gives
INT32 = 2**31 - 1
RUNNER = "recur-runner"  # the ServiceAccount of a job that names none

TIME_PATTERN = (
    "^[0-9]{4}-[0-9]{2}-[0-9]{2}"
    "([Tt ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?([Zz]|[+-][0-9]{2}(:?[0-5][0-9])?)?)?$"
)
LABEL_PATTERN = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
PARAMETER_PATTERN = "^[A-Za-z][-A-Za-z0-9_]*$"
RUN_ID_PATTERN = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
API_VERSION_PATTERN = "([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+"
HEADER_NAME_PATTERN = "^[-!#$%&'*+.^_`|~0-9A-Za-z]+$"
CONTROL_PATTERN = r"[\x00-\x08\x0a-\x1f\x7f]"  # what a header's value may not hold
MANAGED_HEADERS = ("content-length", "transfer-encoding")
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


def _formatted(name: str, longest: int) -> Meta:
    """Text in a format that both the operator and the CRD's rules know by that name."""
    return Meta(max_length=longest, extra={"format": name})


Duration = Annotated[str, _formatted("duration", 64)]
Time = Annotated[str, _formatted("time", 40)]
Date = Annotated[str, _formatted("date", 40)]
Name = Annotated[str, _formatted("name", 253)]
ParameterValue = Annotated[str, Meta(max_length=MAX_PARAMETER_BYTES)]
Count = Annotated[int, Meta(ge=0, le=INT32)]
Positive = Annotated[int, Meta(ge=1, le=INT32)]
FieldPath = Annotated[str, Meta(max_length=512)]
Values = Annotated[tuple[Any, ...], Meta(max_length=64)]
