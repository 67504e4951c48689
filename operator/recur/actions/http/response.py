"""What a response means. Pure."""

import codecs
import re
import sys
from collections.abc import Container
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from recur.api.fieldpath import as_text, lookup, verdict
from recur.api.http import Expect, Http, Poll
from recur.model import Result

KEPT = 1024
LONGEST_JSON = 2**20
_TRANSIENT = (408, 425, 429)
_DAY = 86400
_DEEPEST = 1000
_USERINFO = re.compile(r"(?<=//)[^/]*@")
_ANY_2XX = Expect()


class Unreadable(NamedTuple):
    """Stands for a body that could not be read as JSON."""

    why: str


class Answer(NamedTuple):
    """A response. Only `document` may hold the values of Secrets, and then it is `confidential`."""

    status: int
    body: bytes = b""
    cut_short: str | None = None  # why its body did not end
    retry_after: str | None = None
    location: str | None = None
    document: object = None  # the body as JSON, if the spec names a field of it
    is_result: bool = False  # a 303 or the like led to it, so the work is over
    confidential: bool = False
    left_origin: bool = False  # a redirect led to it from another origin


def reads_body(http: Http) -> bool:
    return bool((http.expect and http.expect.path) or (http.poll and http.poll.path))


def read_json(body: bytes, size: int) -> object:
    """`size` is that of the whole body, of which `body` may be the start."""
    if size > len(body):
        return Unreadable(f"its body is larger than {len(body) // 1024} KiB")
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(_DEEPEST)  # Under the operator's own limit, deep nesting overflows the stack.
    try:
        return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8))
    except ValueError, RecursionError:
        return Unreadable("its body is not JSON" if body else "it has no body")
    finally:
        sys.setrecursionlimit(limit)


def is_accepted(answer: Answer, poll: Poll, has_location: bool) -> bool:
    """Whether the first answer says that the work goes on. Some receivers say so with a 200 or a 201."""
    if answer.status == 202:
        return True
    if answer.is_result or not (200 <= answer.status < 300 and poll.path):
        return False
    value = lookup(poll.path, answer.document)
    return verdict(value, poll.succeeded, poll.failed) is None and (has_location or value is not None)


def judge(answer: Answer, http: Http, repeated: bool, also_retry: Container[int], now: float) -> Result:
    """`repeated` is whether the receiver may have had this run's request before."""
    status, expect = answer.status, http.expect or _ANY_2XX
    if status in expect.status or (200 <= status < 300 and not expect.status):
        return _judge_body(answer, http)
    message = ""
    if 300 <= status < 400:
        message += f" and pointed to {answer.location}" if answer.location else ""
        message += "" if http.follow_redirects else "; redirects are not followed without followRedirects"
    if status in (401, 403) and answer.left_origin:
        message += " after a redirect to another origin, which gets no credentials"
    # With an Idempotency-Key, 409 means that an earlier attempt is still at work.
    transient = 500 <= status < 600 or status in _TRANSIENT or (status == 409 and repeated)
    transient = transient or status in also_retry
    if expect.status and not transient:
        listed = ", ".join(map(str, expect.status[:10]))
        return _failure(answer, "UnexpectedResponse", f"{message}, but expect.status has {listed}")
    not_before = now + retry_after(answer, now) if answer.retry_after else 0
    transient = transient and not answer.is_result  # The work is done, so a retry would do it twice.
    return replace(_failure(answer, "HTTPStatus", message), transient=transient, not_before=not_before)


def judge_poll(answer: Answer, http: Http, now: float) -> Result | None:
    """None while the work goes on. A transient result means that the poll may be repeated."""
    poll, status = http.poll or Poll(), answer.status
    if answer.cut_short and status < 300:
        return Result("Failed", "IncompleteResponse", f"Its answer {answer.cut_short}", transient=True)
    if answer.is_result:
        result = judge(answer, http, False, (), now)
    elif status == 303 and not http.expect:  # It points to the finished work's result.
        result = _judge_body(answer, http)
    elif _is_undecided(answer, poll):
        return None
    else:  # A 202 that poll.path has decided is not for expect.status to judge.
        result = _judge_body(answer, http) if status == 202 else judge(answer, http, False, (), now)
    return replace(result, message=result.message.replace(f" {status}", f" {status} to a poll", 1))


def _is_undecided(answer: Answer, poll: Poll) -> bool:
    if answer.status >= 300 or not poll.path or isinstance(answer.document, Unreadable):
        return answer.status == 202
    return verdict(lookup(poll.path, answer.document), poll.succeeded, poll.failed) is None


def standing(answer: Answer, http: Http) -> str:
    """Words an answer which says that the work goes on."""
    field = f", and {_describe(answer, http.poll.path)}" if http.poll and http.poll.path else ""
    return f"The last poll was answered {answer.status}{field}"


def _judge_body(answer: Answer, http: Http) -> Result:
    expect, poll = http.expect, http.poll
    if answer.cut_short:  # The work has begun, so a retry could do it twice.
        message = f", but the answer {answer.cut_short}. Its work may be unfinished"
        return _failure(answer, "IncompleteResponse", message)
    if poll and poll.path and not answer.is_result:
        value = lookup(poll.path, answer.document)
        succeeded = verdict(value, poll.succeeded, poll.failed)
        if succeeded is False:  # The spec has the value, so it is no secret.
            return _failure(answer, "OperationFailed", f", and {poll.path} is {as_text(value)[:80]}")
        if succeeded is None and answer.status < 300:
            return _failure(
                answer, "UnexpectedResponse", f", but {_describe(answer, poll.path)}; see poll.path"
            )
    if expect and expect.path and not verdict(lookup(expect.path, answer.document), expect.succeeded, ()):
        wanted = ", ".join(map(as_text, expect.succeeded))[:200]
        message = f", but {_describe(answer, expect.path)}; expect.succeeded has {wanted}"
        return _failure(answer, "UnexpectedResponse", message)
    return Result("Succeeded", "Succeeded", http_status=answer.status)


def _describe(answer: Answer, path: str) -> str:
    if isinstance(answer.document, Unreadable):
        return f"{answer.document.why}, so {path} cannot be read"
    value = lookup(path, answer.document)
    if value is None:
        return f"it has no {path}"
    if isinstance(value, dict | list) or (answer.confidential and not isinstance(value, bool)):
        return f"{path} has another value"
    return f"{path} is {msgspec.json.encode(value).decode()[:80]}"


def _failure(answer: Answer, reason: str, rest: str) -> Result:
    response = answer.body[:KEPT].decode(errors="replace") or None
    message = f"The receiver answered {answer.status}{rest}"
    return Result("Failed", reason, message, http_status=answer.status, response=response)


def shown_location(location: str) -> str:
    """Leaves out the parts of a URL in which sign-in pages put tokens."""
    plain = _USERINFO.sub("", re.split("[?#]", location)[0])
    return re.sub(r"[^!-~]", "?", plain[:200])


def retry_after(answer: Answer, now: float) -> float:
    """The wait that Retry-After asks for, up to a day. Nonsense, or over a year, asks for none."""
    header = answer.retry_after or "0"
    try:
        if header.strip().isdecimal():
            wait = float(header)
        else:
            date = parsedate_to_datetime(header)
            wait = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    except ValueError, OverflowError:
        return 0
    return min(wait, _DAY) if 0 < wait < 366 * _DAY else 0
