import copy
import random
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from recur.api import generate
from recur.api.base import Invalid
from recur.api.fieldpath import lookup
from recur.validation import parse_spec

ROOT = Path(__file__).parents[2]
URL = {"url": "http://reports"}
POD = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox", "env": []}]}
TASK = {"template": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"labels": {"a": "b"}}}}


def header(name, value="x"):
    return {"http": URL | {"headers": [{"name": name, "value": value}]}}


def parse(fields):
    return parse_spec({"schedule": "@daily", "http": URL} | fields)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"timezone": "UTC"}, "spec.timezone: .*did you mean timeZone"),
        ({"http": None}, "exactly one of http, jobTemplate, resource, patch; none"),
        ({"concurrencyPolicy": "forbid"}, "did you mean Forbid"),
        ({"maxRuns": "3"}, "maxRuns: must be a whole number"),
        ({"priority": 2**60}, "priority: .*out of range"),
        ({"jitter": 30}, "jitter: must be text.*30s"),
        ({"retry": {"initialDelay": "5 minutes"}}, "initialDelay: '5 minutes' is not a duration"),
        ({"skipDates": ["2027-01-01"] * 2001}, "limit is 2000"),
        ({"http": {"url": "reports/canary"}}, "url: must start with http"),
        ({"http": {"url": "http://user:canary@reports:99999"}}, "url: has a port"),
        ({"http": {"url": "http:///canary"}}, "url: has no valid host"),
        ({"http": URL | {"method": "PSOT"}}, "did you mean POST"),
        ({"http": URL | {"timeout": "61m"}}, "limit is 1h"),
        ({"http": URL | {"body": "", "json": {}}}, "body and json are set"),
        ({"http": URL | {"body": "é" * 40000}}, "80000 bytes"),
        ({"http": URL | {"json": ["x" * 70000]}}, "json: .*64 KiB"),
        (header("X-Token", "canary\nmore"), r"headers\[0\].value: has a line break"),
        (header("Authorization: canary"), "not a header name"),
        (header("recur-attempt"), "set by Recur"),
        (header("Content-Length"), "set by Recur"),
        ({"http": None, "jobTemplate": {"spec": {"template": {"spec": {}}}}}, "containers: must list"),
        ({"http": None, "resource": {"template": {"kind": "Task"}}}, "apiVersion: is required"),
        ({"http": None, "resource": TASK | {"until": {"path": "a..b", "succeeded": [1]}}}, "not a path"),
    ],
)
def test_a_refusal_names_the_field_and_shows_no_credential(fields, message):
    with pytest.raises(Invalid, match=message) as refusal:
        parse(fields)
    assert "canary" not in str(refusal.value)


@pytest.mark.parametrize(
    "url", ["HTTPS://Example.com", "http://[::1]:80/a?b", "http://$(RECUR_JOB_NAME).shop/$(RECUR_RUN_ID)"]
)
def test_urls_that_are_accepted(url):
    assert parse({"http": {"url": url, "method": "get"}}).http.url == url


def test_null_is_absent_and_the_idempotency_key_may_be_set():
    assert parse({"timeZone": None, "retry": None} | header("Idempotency-Key")).time_zone == "UTC"


def test_any_value_anywhere_is_accepted_or_invalid():
    chance, accepted = random.Random(1), 0
    actions = header("A"), {"jobTemplate": {"spec": {"template": {"spec": POD}}}}, {"resource": TASK}
    for _ in range(3000):
        node = spec = copy.deepcopy(
            {"schedule": "@daily", "retry": {"onStatus": [404]}} | chance.choice(actions)
        )
        while True:
            key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not isinstance(node[key], dict | list) or not node[key] or chance.random() < 0.25:
                break
            node = node[key]
        node[key] = chance.choice([None, True, 1.5, -1, 10**30, "", "\ud800", [], [None], [[]], {}, {"a": 1}])
        with suppress(Invalid):
            accepted += bool(parse_spec(spec))
    assert 0 < accepted < 1000


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ('.status.conditions[?(@.type=="Complete")].status', "True"),
        ("{.status.conditions[0].type}", "Failed"),
        (r"status.a\.b", 1),
        (".status['a.b']", 1),
        (".status.conditions[2]", None),
        (".status.conditions.type", None),
    ],
)
def test_field_paths(path, value):
    conditions = [{"type": "Failed", "status": "False"}, {"type": "Complete", "status": "True"}]
    assert lookup(path, {"status": {"conditions": conditions, "a.b": 1}}) == value


def test_generated_files_are_current():
    stale = [name for name, text in generate.files().items() if (ROOT / name).read_text() != text]
    assert not stale, "run make generate"


@pytest.mark.parametrize("file", ["recurringjobs.yaml", "calendars.yaml"])
def test_every_field_is_described_and_none_has_a_stored_default(file):
    crd = yaml.safe_load((ROOT / "crds" / file).read_text())
    pending = [crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]]
    while pending:
        schema = pending.pop()
        assert schema["description"] and "default" not in schema
        pending += schema.get("items", schema).get("properties", {}).values()


@pytest.mark.parametrize("password", ["pw#1", "a/b", "what?"])
def test_a_password_that_needs_encoding_is_named_and_not_shown(password):
    with pytest.raises(Invalid, match=r"has a password with .* percent-encode") as refused:
        parse_spec({"schedule": "@daily", "http": {"url": f"http://svc:{password}@example.com/run"}})
    assert password not in str(refused.value)
