"""The RunQueues in the view."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from recur.api.base import Invalid
from recur.api.queue import QueueSpec, QueueStatus
from recur.validation import parse_queue

QueueName = tuple[str, str]  # a namespace and a name
MOST_QUEUES = 10_000  # in one namespace


class RunQueue(NamedTuple):
    """A RunQueue as the cluster has it."""

    generation: int
    spec: QueueSpec | Invalid
    status: QueueStatus


# What is held of each queue past the limit.
ONE_TOO_MANY = RunQueue(
    0,
    Invalid(
        "metadata", f"its namespace has over {MOST_QUEUES:,} RunQueues; delete some, then create it again"
    ),
    QueueStatus(),
)


def read_queue(body: Mapping[str, Any]) -> RunQueue:
    spec: QueueSpec | Invalid
    try:
        spec = parse_queue(body.get("spec"))
    except Invalid as error:
        spec = Invalid(error.field, error.problem)  # without the traceback, which holds the whole object
    return RunQueue(
        body["metadata"]["generation"], spec, msgspec.convert(body.get("status") or {}, QueueStatus)
    )
