"""The Status object with which the API server explains a failed request."""

import msgspec

_LONGEST_TEXT = 200


class Cause(msgspec.Struct, frozen=True):
    """One specific cause of a failure, such as "NamespaceTerminating"."""

    reason: str = ""


class Details(msgspec.Struct, frozen=True):
    """What a failure concerns. When a request is forbidden, `kind` holds the plural name of the resource."""

    kind: str = ""
    name: str = ""
    causes: tuple[Cause, ...] = ()


class Status(msgspec.Struct, frozen=True):
    """A failure, with a message for people and a reason for programs."""

    message: str = ""
    reason: str = ""
    details: Details | None = None


NO_DETAILS = Details()


def read_status(body: str) -> Status:
    """A proxy may answer with anything, and then the start of its text serves as the message."""
    try:
        return msgspec.json.decode(body, type=Status)
    except msgspec.DecodeError:
        return Status(body[:_LONGEST_TEXT])
