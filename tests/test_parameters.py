"""Parameters: what a job may declare, what a request may give, and that a value stays text."""

import json
from urllib.parse import parse_qs, unquote
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from e2e.harness.space import job_template
from recur.actions.http.request import build
from recur.actions.manifests import job_manifest, resource_manifest
from recur.api.base import Invalid
from recur.api.status import RecentRun
from recur.api.values import stamp
from recur.model import Record, RequestedRun, Run, run_id
from recur.policy.retries import next_attempt, worth_retrying
from recur.store.runs import RunStore
from recur.validation import parse_queue, parse_request, parse_spec
from recur.validation.parameters import parameter_values
from tests.world import T0, World

USE = "$(RECUR_PARAM_CUSTOMER_ID2)"
HOSTILE = "a/../b?c=d&e#f\"},<g>'$(RECUR_RUN_ID) $$(HOME) %2F \\ é"
DECLARED = {"schedule": "@manual", "parameters": [{"name": "customer-id2"}]}
RUN = RequestedRun(T0, T0, parameters={"customer-id2": HOSTILE})


def spec(http=(), **fields):
    return parse_spec(DECLARED | {"http": {"url": "https://example.com", **dict(http)}} | fields)


def sent(**http):
    job = World(**DECLARED, http={"url": "https://example.com"} | http).job
    return build(job, job.spec.http, RUN, {}, T0)


def typed(media_type, body):
    return sent(body=body, headers=[{"name": "content-type", "value": media_type}]).content


def test_a_value_stays_text_in_each_part_of_a_request():
    request = sent(url=f"https://example.com/x/{USE}?q={USE}", headers=[{"name": "Who", "value": USE}])
    path, _, query = request.url.raw_path.decode().partition("?")
    assert list(map(unquote, path.split("/"))) == ["", "x", HOSTILE]
    assert (parse_qs(query), request.headers["Who"]) == ({"q": [HOSTILE]}, HOSTILE)
    assert json.loads(sent(json={"a": [USE]}).content) == {"a": [HOSTILE]}
    assert parse_qs(sent(form={"a": USE}).content.decode()) == {"a": [HOSTILE]}
    assert sent(body=USE).content.decode() == HOSTILE
    assert json.loads(typed("application/ld+json; charset=utf-8", f'{{"a": "{USE}"}}')) == {"a": HOSTILE}
    assert parse_qs(typed("application/x-www-form-urlencoded", f"a={USE}").decode()) == {"a": [HOSTILE]}
    assert ElementTree.fromstring(typed("text/xml", f"<a b='{USE}'/>")).attrib == {"b": HOSTILE}


def test_the_kubelet_finds_nothing_to_expand_in_a_value():
    escaped = HOSTILE.replace("$", "$$")
    job = World(**DECLARED, http=None, jobTemplate=job_template()).job
    (container,) = job_manifest(job, job.spec.job_template, RUN)["spec"]["template"]["spec"]["containers"]
    assert {"name": USE[2:-1], "value": escaped} in container["env"]
    containers = [{"image": USE, "args": [USE], "env": [{"name": "A", "value": USE}]}]
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "spec": {"containers": containers, "args": [USE], "steps": containers},
    }
    assert resource_manifest(job, pod, RUN)["spec"] == {
        "containers": [{"image": HOSTILE, "args": [escaped], "env": [{"name": "A", "value": escaped}]}],
        "steps": [{"image": HOSTILE, "args": [escaped], "env": [{"name": "A", "value": escaped}]}],
        "args": [HOSTILE],
    }


def test_a_scheduled_run_has_the_defaults():
    job = World(parameters=[{"name": "customer-id2", "default": "all"}], http={"url": f"http://a/{USE}"}).job
    assert build(job, job.spec.http, Run(T0, T0), {}, T0).url.path == "/all"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"http": {"url": f"https://{USE}/x"}}, "in its host or port"),
        ({"http": {"url": f"https://example.com{USE}"}}, "in its host or port"),
        ({"http": {"url": f"https://{USE}@example.com/"}}, "in its host or port"),
        ({"http": {"url": f"https://example.com:{USE}/"}}, "variable in its port"),
        ({"http": {"url": f"{USE}://example.com/"}}, "must start with http"),
        ({"http": {"headers": [{"name": "Host", "value": USE}]}}, "in its host or port"),
        ({"schedule": "@daily"}, "scheduled runs need a value"),
        ({"parameters": [{"name": "a-b"}, {"name": "A_B"}]}, "are both $(RECUR_PARAM_A_B)"),
        ({"parameters": [{"name": "a b"}]}, "must be a letter"),
        ({"parameters": [{"name": "a", "default": "x", "values": ["y"]}]}, "not one of the values"),
        ({"parameters": [{"name": "a", "default": 5}]}, "put it in quotes"),
    ],
)
def test_a_bad_declaration_is_invalid(fields, words):
    with pytest.raises(Invalid) as raised:
        spec(**fields)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "is required"),
        ({"customer-id": "1"}, "did you mean customer-id2?"),
        ({"customer-id2": "1", "format": "doc"}, "not one of the values that the job allows: pdf, csv"),
        ({"customer-id2": "1\r\nAdmin: yes"}, "goes into a header"),
        ({"customer-id2": "\0"}, "NUL"),
        *(({"customer-id2": value}, "would lead to another path") for value in ("", ".", "..")),
    ],
)
def test_a_bad_value_is_refused(given, words):
    declared = [*DECLARED["parameters"], {"name": "format", "default": "pdf", "values": ["pdf", "csv"]}]
    http = {"url": f"http://a/{USE}/x", "headers": [{"name": "Who", "value": USE}]}
    assert parameter_values(spec(http, parameters=declared), {"customer-id2": "..."})["format"] == "pdf"
    with pytest.raises(Invalid, match=words.replace("?", r"\?")):
        parameter_values(spec(http, parameters=declared), given)


@pytest.mark.parametrize(
    ("parse", "raw", "words"),
    [
        (parse_request, {"job": "a", "retry": "x"}, "is not a run id"),
        (parse_request, {"job": "a", "cancel": "All"}, "neither a run id nor all"),
        (parse_request, {"job": "a", "cancel": "all", "occurrence": "2027-01-01"}, "at most one of"),
        (parse_request, {"job": "a", "occurrence": "2027-02-30"}, "not a date or time that exists"),
        (parse_request, {"job": "a", "parameters": {"a": "é" * 2048}}, "the limit is 4096"),
        (parse_request, {"job": "a", "parameters": {"$a.b": ""}}, "is no name"),
        (parse_request, {"job": "a", "parameters": {"a": 1234}}, "put it in quotes"),
        (parse_queue, {}, "set concurrency, rate or both"),
        (parse_queue, {"rate": {"runs": 5, "per": "0s"}}, "no time at all"),
        (parse_queue, {"rate": {"runs": 5, "per": "2d"}}, "the limit is 1d"),
        (parse_queue, {"concurrency": 0}, "out of range"),
    ],
)
def test_a_bad_request_or_queue_names_its_cause(parse, raw, words):
    with pytest.raises(Invalid, match=words):
        parse(raw)


def test_only_what_failed_or_was_missed_and_was_not_made_up_for_is_worth_retrying():
    def record(minute, outcome, reason="HTTPStatus", request=None, trigger="Schedule", count=None):
        at = T0 + 60 * minute
        more = {"count": count, "last_scheduled_time": stamp(at + 60 * count - 60)} if count else {}
        identity = None if count else run_id("u", at, request)
        return RecentRun(
            "", outcome, reason, trigger, stamp(at), "", run_id=identity, request=request, **more
        )

    oldest_first = [
        record(0, "Failed"),  # before the range
        record(1, "Failed"),
        record(2, "Failed"),
        record(2, "Succeeded"),
        record(3, "Failed"),
        record(4, "Skipped", "Missed", count=4),
        record(8, "Skipped", "Calendar", count=2),
        record(10, "Cancelled", "Cancelled"),
        record(11, "Failed"),
        record(11, "Cancelled", "Superseded"),
        record(3, "Succeeded", request="backfill", trigger="Backfill"),
        record(5, "Succeeded", trigger="Manual"),
        record(2, "Failed", request="by hand", trigger="Manual"),
        replace(record(12, "Deferred"), final=True),
        record(13, "Failed"),  # after it
    ]
    found = worth_retrying("u", oldest_first[::-1], World().job.schedule, T0 + 60, T0 + 720)
    expected = [(1, None), (2, "by hand"), (4, None), (6, None), (7, None), (11, None), (12, None)]
    assert list(found) == [run_id("u", T0 + 60 * minute, request) for minute, request in expected]


def test_a_success_is_kept_for_as_long_as_the_failure_that_it_made_up_for():
    store, success = RunStore({"runs": None}, 30, 90), Record("id", 1, "Succeeded", "", 0, 0, attempt=1)
    kept = [success, replace(success, attempt=2), replace(success, trigger="Backfill")]
    assert list(map(store.expires, kept)) == [30, 90, 90]
    failure = RecentRun("", "Failed", "", "Schedule", stamp(T0), stamp(T0), attempt=1)
    assert next_attempt("id", [failure], None, whole_since=T0 + 1).reason == "UnknownRun"
    assert next_attempt("id", [replace(failure, final=True)], None, whole_since=T0 + 1).attempt == 2
