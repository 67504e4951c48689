"""Turns a job of Google's Cloud Scheduler, as `gcloud scheduler jobs list` prints it, into a RecurringJob."""

import re
from hashlib import blake2b
from typing import Any

import msgspec

from recur import api
from recur.api.base import Invalid
from recur.api.values import seconds, spelled
from recur.cli.convert.cronjob import timing
from recur.service.patches import Object

_NAME = re.compile(r"projects/[^/]+/locations/[^/]+/jobs/([^/]+)")
_SET_BY_GOOGLE = re.compile(r"content-length|host|x-(cloudscheduler|google|appengine).*", re.IGNORECASE)
_CREDENTIAL = re.compile(r"auth|cookie|key|secret|token|password", re.IGNORECASE)
_MOST_ATTEMPTS = 1000


class _Part(msgspec.Struct, rename="camel"):
    """Unknown fields are passed over: they report on past runs."""


class _Token(_Part):
    service_account_email: str = ""
    audience: str = ""


class _HttpTarget(_Part):
    uri: str
    http_method: str = "POST"
    headers: dict[str, str] = msgspec.field(default_factory=dict)
    body: bytes = b""
    oidc_token: _Token | None = None
    oauth_token: _Token | None = None


class _RetryConfig(_Part):
    retry_count: int = 0
    max_retry_duration: str = "0s"
    min_backoff_duration: str = "5s"
    max_backoff_duration: str = "3600s"
    max_doublings: int = 5


class _Job(_Part):
    name: str
    schedule: str
    http_target: _HttpTarget
    description: str = ""
    time_zone: str = "UTC"
    state: str = "ENABLED"
    attempt_deadline: str = "180s"
    retry_config: _RetryConfig = msgspec.field(default_factory=_RetryConfig)


class NoCounterpart(Exception):
    """The job cannot be converted, through no mistake of the user's."""


def job_id(found: Object) -> str | None:
    """The last part of its name, if the object is a Cloud Scheduler job."""
    matched = _NAME.fullmatch(str(found.get("name"))) if "kind" not in found else None
    return matched[1] if matched else None


def converted(found: Object) -> tuple[Object, list[str]]:
    """The RecurringJob, and the ways in which it differs. Raises Invalid or NoCounterpart."""
    for field, what in ("pubsubTarget", "Pub/Sub"), ("appEngineHttpTarget", "App Engine"):
        if field in found:
            raise NoCounterpart(f"its {what} target has no counterpart; only HTTP targets are converted")
    try:
        job, notes = msgspec.convert(found, _Job), list[str]()
        timeout, retry = spelled(seconds(job.attempt_deadline) or 180), _retry(job.retry_config, notes)
    except ValueError as error:
        raise Invalid("job", f"{error}; give what gcloud prints with --format=json or yaml") from None
    if re.match(r"every |[0-9]+(st|nd|rd|th)|first|second|third", job.schedule.strip(), re.IGNORECASE):
        raise NoCounterpart(f'"{job.schedule}" is not cron; write it as cron, @every or an rrule')
    metadata: Object = {"name": _kubernetes_name(job_id(found) or "", notes)}
    if job.description:
        metadata["annotations"] = {"kubernetes.io/description": job.description}
    spec = timing({"schedule": job.schedule, "timeZone": job.time_zone or "UTC"}, notes)
    spec |= {"concurrencyPolicy": "Queue", "pauseAfterFailures": 0, "retry": retry}
    spec["http"] = _http(job.http_target, notes) | {"timeout": timeout}
    if job.state in ("PAUSED", "DISABLED"):
        spec["suspend"] = True
    return {"apiVersion": api.API_VERSION, "kind": api.KIND, "metadata": metadata, "spec": spec}, notes


def _kubernetes_name(given: str, notes: list[str]) -> str:
    """Ids that differ only in case or in underscores must not become one name."""
    if re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,251}[a-z0-9])?", given):
        return given
    plain = re.sub("[^a-z0-9]+", "-", given.lower())[:240].strip("-") or "job"
    name = f"{plain}-{blake2b(given.encode(errors='replace'), digest_size=2).hexdigest()}"
    notes.append(f"Kubernetes does not allow that name, so it is now {name}")
    return name


def _http(target: _HttpTarget, notes: list[str]) -> Object:
    method = "POST" if target.http_method == "HTTP_METHOD_UNSPECIFIED" else target.http_method
    http: Object = {"url": _literal(target.uri), "method": method, "followRedirects": True}
    headers = {name: value for name, value in target.headers.items() if not _SET_BY_GOOGLE.fullmatch(name)}
    if target.body:
        try:
            http["body"] = _literal(target.body.decode())
        except UnicodeDecodeError:
            raise NoCounterpart("its body is not UTF-8 text, and Recur sends no other") from None
        if "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = "application/octet-stream"
    if token := target.oidc_token or target.oauth_token:
        headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
        http |= _token(target, token, notes)
    if headers:
        http["headers"] = [{"name": name, "value": _literal(value)} for name, value in headers.items()]
    for name in filter(_CREDENTIAL.search, headers):
        notes.append(f"the header {name} may hold a credential; move it to a Secret, and use valueFrom")
    return http


def _token(target: _HttpTarget, token: _Token, notes: list[str]) -> dict[str, Any]:
    account = token.service_account_email
    if target.oauth_token:
        notes.append(f"Google's access token for {account} has no counterpart, so the request has none")
        return {}
    notes.append(
        f"Google's ID token for {account} has no counterpart. The job sends a token that the cluster signs"
        " for the ServiceAccount recur-runner, which the receiver must be set up to accept"
    )
    return {"auth": {"serviceAccountToken": {"audience": token.audience or target.uri}}}


def _retry(config: _RetryConfig, notes: list[str]) -> Object:
    """Cloud Scheduler retries every status but 2xx, until both its count and its duration are reached."""
    first, longest = seconds(config.min_backoff_duration) or 5, seconds(config.max_backoff_duration) or 3600
    duration, retries, waited = seconds(config.max_retry_duration), 0, 0.0
    while (retries < config.retry_count or waited < duration) and retries + 1 < _MOST_ATTEMPTS:
        waited += min(first * 2.0 ** min(retries, 64), longest)
        retries += 1
    if not retries:
        return {"maxAttempts": 1}
    if duration:
        notes.append(f"maxRetryDuration has no counterpart; {retries + 1} attempts take about as long")
    if retries > config.max_doublings + 1 and first * 2.0 ** min(config.max_doublings, 64) < longest:
        notes.append("maxDoublings has no counterpart; the delay doubles until it reaches retry.maxDelay")
    notes.append("a 4xx other than 408, 425 and 429 is no longer retried, unless retry.onStatus lists it")
    return {"maxAttempts": retries + 1, "initialDelay": spelled(first), "maxDelay": spelled(longest)}


def _literal(text: str) -> str:
    return text.replace("$(RECUR_", "$$(RECUR_")
