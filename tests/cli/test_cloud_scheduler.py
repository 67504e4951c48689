"""`recur convert` on what `gcloud scheduler jobs list` prints."""

import json

import pytest
import yaml
from click.testing import CliRunner

from recur.cli.main import main

ROOT = "projects/shop/locations/europe-west1/jobs"
REPORT = {
    "attemptDeadline": "320s",
    "description": "The nightly report",
    "httpTarget": {
        "body": "eyJhIjogIiQoUkVDVVJfUlVOX0lEKSJ9",
        "headers": {"User-Agent": "Google-Cloud-Scheduler", "X-Api-Key": "k", "Content-Length": "24"},
        "httpMethod": "PUT",
        "oidcToken": {"audience": "https://reports", "serviceAccountEmail": "cron@shop.example"},
        "uri": "https://reports.example.com/run",
    },
    "name": f"{ROOT}/report",
    "retryConfig": {"retryCount": 3, "maxBackoffDuration": "3600s", "maxRetryDuration": "0s"},
    "schedule": "0 4 * * *",
    "scheduleTime": "2027-01-05T04:00:00.123456Z",
    "state": "PAUSED",
    "status": {"code": -1},
    "timeZone": "Etc/UTC",
}
PLAIN = {"name": f"{ROOT}/plain", "schedule": "*/5 * * * *", "httpTarget": {"uri": "https://example.com/"}}


def convert(*jobs, dump=json.dumps):
    done = CliRunner().invoke(main, ["convert", "-f", "-"], input=dump(list(jobs)))
    return done, [job for job in yaml.safe_load_all(done.stdout) if job]


@pytest.mark.parametrize("dump", [json.dumps, lambda jobs: yaml.safe_dump_all(jobs, explicit_start=True)])
def test_an_http_job_keeps_its_request_and_what_has_no_counterpart_is_named(dump):
    topic = {"name": f"{ROOT}/topic", "schedule": "0 * * * *", "pubsubTarget": {"topicName": "t"}}
    done, (report, plain) = convert(REPORT, topic, PLAIN, dump=dump)
    assert report["metadata"] == {
        "name": "report",
        "annotations": {"kubernetes.io/description": "The nightly report"},
    }
    assert report["spec"] == {
        "schedule": "0 4 * * *",
        "timeZone": "Etc/UTC",
        "concurrencyPolicy": "Queue",
        "pauseAfterFailures": 0,
        "suspend": True,
        "retry": {"maxAttempts": 4, "initialDelay": "5s", "maxDelay": "1h"},
        "http": {
            "url": "https://reports.example.com/run",
            "method": "PUT",
            "followRedirects": True,
            "body": '{"a": "$$(RECUR_RUN_ID)"}',
            "auth": {"serviceAccountToken": {"audience": "https://reports"}},
            "headers": [
                {"name": "User-Agent", "value": "Google-Cloud-Scheduler"},
                {"name": "X-Api-Key", "value": "k"},
                {"name": "Content-Type", "value": "application/octet-stream"},
            ],
            "timeout": "5m20s",
        },
    }
    assert (plain["spec"]["retry"], plain["spec"]["http"]["timeout"]) == ({"maxAttempts": 1}, "3m")
    for words in (
        "2 Cloud Scheduler jobs",
        "topic: left out",
        "ID token for cron@shop.example",
        "header X-Api-Key",
    ):
        assert words in done.stderr


@pytest.mark.parametrize(
    ("change", "kept", "words"),
    [
        ({"schedule": "every 5 minutes"}, False, "is not cron"),
        ({"appEngineHttpTarget": {}}, False, "App Engine target has no counterpart"),
        ({"httpTarget": {"uri": "https://a.example/", "body": "/w=="}}, False, "not UTF-8"),
        ({"httpTarget": {"uri": "https://a.example/", "oauthToken": {}}}, True, "access token"),
        ({"retryConfig": {"maxRetryDuration": "60s"}}, True, "5 attempts take about as long"),
        ({"retryConfig": {"retryCount": 5, "maxDoublings": 1}}, True, "maxDoublings has no counterpart"),
    ],
)
def test_each_difference_is_told(change, kept, words):
    done, jobs = convert(PLAIN | change)
    assert (done.exit_code, len(jobs), words in done.stderr) == (0, kept, True)


def test_no_two_jobs_get_one_name():
    _, jobs = convert(*(PLAIN | {"name": f"{ROOT}/{name}"} for name in ("a-b", "a_b", "A-b", "_")))
    assert len({job["metadata"]["name"] for job in jobs}) == 4
    done, _ = convert(PLAIN, PLAIN | {"name": "projects/shop/locations/us-east1/jobs/plain"})
    assert done.exit_code == 1 and "has the same id" in done.stderr


@pytest.mark.parametrize(
    "change", [{"httpTarget": {}}, {"attemptDeadline": "soon"}, {"schedule": "61 * * * *"}]
)
def test_a_damaged_job_is_refused_by_name(change):
    done, jobs = convert(PLAIN | change)
    assert (done.exit_code, jobs) == (1, []) and "<stdin>:1: plain: " in done.stderr
