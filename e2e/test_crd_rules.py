"""What the API server itself refuses, with no operator running."""

import json
import random
from contextlib import suppress

import pytest

from e2e.harness.tools import ROOT
from recur.api.base import Invalid
from recur.timing import Schedule
from recur.timing.zone import zone_names
from recur.validation import parse_calendar, parse_spec

URL = {"url": "http://reports"}
CLIENT = {"tokenUrl": "https://login.example/token", "clientSecretRef": {"name": "partner", "key": "secret"}}
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment"}


def refusal(cluster, spec, kind="RecurringJob"):
    manifest = {"apiVersion": "recur.dev/v1", "kind": kind, "metadata": {"name": "tried"}, "spec": spec}
    path = f"/apis/recur.dev/v1/namespaces/default/{kind.lower()}s?dryRun=All&fieldValidation=Strict"
    answer = cluster.api.post(path, json=manifest)
    return None if answer.is_success else answer.json()["message"]


def daily(**fields):
    return {"schedule": "@daily"} | fields


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({}, "exactly one of schedule, recurrence, rrule, runAt"),
        (daily(jobTemplate={}), "exactly one of http, jobTemplate, resource"),
        ({"schedule": "60 * * * *"}, "minute out of range (0-59)"),
        ({"schedule": "0 0 9-24 * * *"}, "hour out of range (0-23)"),
        ({"schedule": "0 0 0 * *"}, "day of month out of range (1-31)"),
        ({"schedule": "0 0 * 1,13 *"}, "month out of range (1-12)"),
        ({"schedule": "* * * *"}, "five fields"),
        ({"schedule": "*/90 * * * *"}, "@every"),
        ({"schedule": "CRON_TZ=UTC 0 9 * * *"}, "set timeZone"),
        ({"schedule": "@reboot"}, "is not one of"),
        (daily(timeZone="Europe/Berln"), "Europe/Berln"),
        *((daily(timeZone=zone), "IANA") for zone in ("", "Local", "+02:00")),
        ({"recurrence": {"interval": "Weekly", "atHour": 9}}, "weekdays is required"),
        ({"recurrence": {"interval": "DAILY"}}, "atHour is required"),
        ({"recurrence": {"interval": "Daily", "atHour": 24}}, "less than or equal to 23"),
        ({"recurrence": {"interval": "Daily", "atHour": 1, "every": 2}}, "needs startAt"),
        ({"recurrence": {"interval": "Weekly", "atHour": 1, "weekdays": [8]}}, "a weekday is"),
        ({"recurrence": {"interval": "Weekly", "atHour": 1, "weekdays": ["Nope"]}}, "weekdays[0]"),
        ({"rrule": "FREQ=DAILY"}, "needs startAt"),
        ({"runAt": "tomorrow"}, "not a date or time"),
        (daily(jitter="5"), "not a duration"),
        (daily(resumeAfter=5), "not a duration"),
        (daily(skipDates=["2027-01-01"] * 2001), "at most 2000"),
        (daily(http={"url": "reports/run"}), "must start with http"),
        (daily(http=URL | {"timeout": "2h"}), "limit is 1h"),
        (daily(http=URL | {"body": "é" * 40000}), "64 KiB"),
        (daily(http=URL | {"headers": [{"name": "Recur-Job", "value": "x"}]}), "set by Recur"),
        (daily(http=URL | {"auth": {}}), "exactly one of basic, oauth2, serviceAccountToken"),
        (daily(http=URL | {"auth": {"serviceAccountToken": {}}}), "audience: Required"),
        (daily(http=URL | {"auth": {"oauth2": CLIENT}}), "exactly one of clientId, clientIdFrom"),
        (daily(http=URL | {"auth": {"oauth2": CLIENT | {"tokenUrl": "login"}}}), "must start with http"),
        (daily(http=URL | {"form": {"a": "b"}, "body": "c"}), "at most one of body, json and form"),
        (daily(http=URL | {"form": {"days": 30}}), "form.days"),
        (daily(http=URL | {"expect": {}}), "set status, or path"),
        (daily(http=URL | {"poll": {"interval": "5"}}), "not a duration"),
        (daily(http=None, patch={"target": TARGET, "merge": {}}), "exactly one of name, selector"),
        (daily(http=None, patch={"target": TARGET | {"selector": {}}, "merge": {}}), "every object"),
        (daily(timezone="UTC"), "unknown field"),
    ],
)
def test_common_mistakes_are_refused_with_a_reason(cluster, spec, words):
    assert words in refusal(cluster, {"http": URL} | spec)


def candidates():
    for file in (ROOT / "tests/timing").glob("*.jsonl"):
        yield from (json.loads(line)["spec"] for line in file.read_text().splitlines())
    yield from (daily(timeZone=zone) for zone in sorted(zone_names()))
    chance = random.Random(1)
    pieces = [
        *"*?/-,LW#H0157",
        "12",
        "23",
        "24",
        "31",
        "59",
        "60",
        "MON",
        "jan",
        "H(1-5)",
        "*/",
        "L-0",
        " ",
        "\t",
    ]
    for _ in range(4000):
        fields = ["*"] * chance.choice([5, 6])
        fields[chance.randrange(len(fields))] = "".join(chance.choices(pieces, k=chance.randint(1, 3)))
        yield {"schedule": " ".join(fields)}
    yield from (
        {"schedule": text} for text in (" @DAILY ", "@every\t1.5h", "0 9 * * *\n", "0 */24 */31 */12 */7")
    )
    yield daily(
        skipDates=["2027-01-01t09:00:00.5+0100"] * 2000, jitter="0", resumeAfter="1.5d", priority=-(2**53)
    )
    yield from (daily(resumeAfter=never) for never in (0, "0", "0s"))
    yield daily(http={"url": " HTTP://a\n", "method": "get", "timeout": "0.04d", "json": [1, None]})
    yield daily(
        http=URL | {"body": "x" * 65536, "headers": [{"name": "A", "value": ""}] * 64, "timeout": "60m"}
    )
    yield {"recurrence": {"interval": "WEEKLY", "atHour": 0, "weekdays": ["tues", 0, "SATURDAY"]}}


def test_the_rules_refuse_nothing_that_the_operator_accepts(cluster):
    accepted = {}
    for spec in ({"http": URL} | fields for fields in candidates()):
        with suppress(Invalid):
            Schedule(parse_spec(spec), "default", "tried")
            accepted[json.dumps(spec)] = spec
    assert len(accepted) > 900
    assert [message for spec in accepted.values() if (message := refusal(cluster, spec))] == []


def test_calendar_rules(cluster):
    windows = [
        {"from": "2027-01-01", "to": "2027-01-01"},
        {"from": "2027-01-01T09:00+09:00", "to": "2027-01-01T01:00Z"},
    ]
    good = {"dates": ["2027-01-01"] * 2000, "windows": windows * 250, "sharedWith": ["*"]}
    assert parse_calendar(good) and refusal(cluster, good, "Calendar") is None
    assert "after from" in refusal(
        cluster, {"windows": [{"from": "2027-02-01", "to": "2027-01-01"}]}, "Calendar"
    )
    assert "not a date" in refusal(cluster, {"dates": ["24.12.2027"]}, "Calendar")
