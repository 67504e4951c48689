"""What a response means. Pure."""

import re
from collections.abc import Container
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from recur.model import Result

KEPT = 1024
_TRANSIENT = (408, 425, 429)
_DAY = 86400
_USERINFO = re.compile(r"(?<=//)[^/]*@")


class Answer(NamedTuple):
    """A response with the values of Secrets removed."""

    status: int
    body: bytes = b""
    cut_short: str | None = None  # why its body did not end
    retry_after: str | None = None
    location: str | None = None


def judge(answer: Answer, repeated: bool, also_retry: Container[int], now: float) -> Result:
    """`repeated` is whether the receiver may have had this run's request before."""
    status, message = answer.status, f"The receiver answered {answer.status}"
    if 200 <= status < 300 and not answer.cut_short:
        return Result("Succeeded", "Succeeded", http_status=status)
    response = answer.body[:KEPT].decode(errors="replace") or None
    if 200 <= status < 300:  # The work has begun, so a retry could do it twice.
        message += f", but the answer {answer.cut_short}. Its work may be unfinished"
        return Result("Failed", "IncompleteResponse", message, http_status=status, response=response)
    if 300 <= status < 400:
        message += f" and pointed to {_shown(answer.location)}" if answer.location else ""
        message += "; redirects are not followed"
    # With an Idempotency-Key, 409 means that an earlier attempt is still at work.
    transient = 500 <= status < 600 or status in _TRANSIENT or (status == 409 and repeated)
    return Result(
        "Failed",
        "HTTPStatus",
        message,
        transient=transient or status in also_retry,
        not_before=now + _wait(answer.retry_after, now) if answer.retry_after else 0,
        http_status=status,
        response=response,
    )


def _shown(location: str) -> str:
    """Leaves out the parts of a URL in which sign-in pages put tokens."""
    plain = _USERINFO.sub("", re.split("[?#]", location)[0])
    return re.sub(r"[^!-~]", "?", plain[:200])


def _wait(header: str, now: float) -> float:
    """The wait that Retry-After asks for, up to a day. Nonsense, or over a year, asks for none."""
    try:
        if header.strip().isdecimal():
            wait = float(header)
        else:
            date = parsedate_to_datetime(header)
            wait = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    except (ValueError, OverflowError):
        return 0
    return min(wait, _DAY) if 0 < wait < 366 * _DAY else 0
