"""What is refused in `auth`, `form`, `expect`, `poll` and `patch`, and in which words."""

import pytest

from recur.api.base import Invalid
from recur.validation import parse_spec

REF = {"name": "partner", "key": "secret"}
CLIENT = {"tokenUrl": "https://login.example/token", "clientId": "recur", "clientSecretRef": REF}
BASIC = {"basic": {"secretRef": {"name": "partner"}}}
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment"}


@pytest.mark.parametrize(
    ("http", "words"),
    [
        ({"auth": {}}, "spec.http.auth: set exactly one of"),
        ({"auth": BASIC, "headers": [{"name": "authorization", "value": "x"}]}, "and so does headers"),
        ({"auth": BASIC, "url": "https://me:hunter2@a.example/"}, "so does the URL's user"),
        ({"auth": {"oauth2": CLIENT | {"tokenUrl": "login.example"}}}, "tokenUrl: must start with http"),
        ({"auth": {"oauth2": CLIENT | {"tokenUrl": "https://me:hunter2@a.example"}}}, "nor a user"),
        ({"auth": {"oauth2": CLIENT | {"clientId": None}}}, "exactly one of clientId, clientIdFrom"),
        (
            {"auth": {"oauth2": CLIENT | {"params": {"client_secret": "hunter2"}}}},
            "set clientSecretRef instead",
        ),
        ({"auth": {"oauth2": CLIENT | {"scopes": "exports"}}}, "scopes: must be a list"),
        ({"auth": {"serviceAccountToken": {}}}, "audience: is required"),
        ({"auth": {"serviceAccountToken": {"audience": " "}}}, "audience: must be one line"),
        ({"form": {"a": "b"}, "json": {}}, "json and form are set"),
        ({"form": {"days": 30}}, "the value of 'days' must be text; put it in quotes"),
        ({"form": "password=hunter2"}, "form: must be a mapping"),
        ({"form": {"a": "é" * 11_000}}, "the limit is 65536"),
        ({"expect": {}}, "expect: set status, or path"),
        ({"expect": {"path": ".ok"}}, "expect.succeeded: is required with path"),
        ({"expect": {"succeeded": [True]}}, "expect.path: is required"),
        ({"expect": {"status": [99]}}, "out of range (200-599)"),
        ({"expect": {"path": ".ok", "succeeded": [True]}, "method": "HEAD"}, "needs a body"),
        ({"poll": {"path": ".a", "succeeded": [True], "failed": ["True"]}}, "is also in succeeded"),
        ({"poll": {}, "expect": {"status": [202]}}, "a 202 is not the last"),
        ({"poll": {"interval": "0s"}}, "is no time at all"),
        ({"tls": {"serverName": "api.internal"}, "url": "http://reports"}, "is for an https URL"),
    ],
)
def test_a_mistake_in_a_request_is_named_without_its_credentials(http, words):
    with pytest.raises(Invalid) as raised:
        parse_spec({"schedule": "@daily", "http": {"url": "https://a.example/"} | http})
    assert words in str(raised.value) and "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ({"target": TARGET}, "exactly one of name, selector"),
        ({"target": TARGET | {"name": "web", "namespace": "bank"}}, "namespace: is not a known field"),
        ({"target": TARGET | {"name": "../web"}}, "is not the name of an object"),
        ({"target": TARGET | {"selector": {}}}, "would select every object"),
        ({"target": TARGET | {"selector": {"matchLabels": {"a": "b,c!=d"}}}}, "is not a label's value"),
        (
            {"target": TARGET | {"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}},
            "must be set",
        ),
        ({"subresource": "proxy"}, "is not one of resize, scale, status"),
        ({"merge": {}}, "merge: is empty"),
        ({"merge": {"metadata": {"namespace": "bank"}}}, "cannot be patched"),
    ],
)
def test_a_mistake_in_a_patch_is_named(patch, words):
    valid = {"target": TARGET | {"name": "web"}, "merge": {"spec": {"replicas": 0}}}
    with pytest.raises(Invalid) as raised:
        parse_spec({"schedule": "@daily", "patch": valid | patch})
    assert words in str(raised.value)
