"""A job's life: apply, fire, edit, suspend, resume, delete, and what status shows of it."""

import json
import time

from e2e.harness.process import eventually
from e2e.harness.space import condition, soon
from recur.api.values import instant, stamp

EVERY_SECOND = "* * * * * *"
EACH = {"missedRunPolicy": "RunAll", "concurrencyPolicy": "Queue"}  # a slow machine then skips nothing
NEVER_SOON = "0 0 29 2 *"


def test_apply_fire_edit_suspend_resume_delete(space, receiver):
    space.apply(space.manifest("life", schedule=EVERY_SECOND, http={"url": f"{receiver.url}/one"}))
    space.kubectl("wait", "--for=condition=Ready", "rj/life")
    first, second = receiver.wait("life", 2)[:2]
    assert (first.method, first.path) == ("POST", "/one")
    assert first.run_id != second.run_id
    assert instant(first.scheduled) > instant(space.get("life")["metadata"]["creationTimestamp"])

    space.edit("life", http={"url": f"{receiver.url}/two"})
    eventually(lambda: receiver.of("life")[-1].path == "/two")

    space.edit("life", suspend=True)
    status = space.status("life", lambda s: "active" not in s, phase="Suspended")
    assert condition(status, "Ready") == ("True", "Scheduled")
    assert "nextRunTime" not in status
    sent = len(receiver.of("life"))
    time.sleep(2.5)
    assert len(receiver.of("life")) == sent
    space.status("life", runCount=sent, scheduledRunCount=sent)

    resumed = time.time()
    space.edit("life", suspend=False)
    assert instant(receiver.wait("life", sent + 1)[sent].scheduled) > resumed
    eventually(lambda: ("Normal", "Resumed") in space.events("life"))

    job = space.get("life")["metadata"]
    assert "finalizers" not in job
    assert list(job["annotations"]) == ["kubectl.kubernetes.io/last-applied-configuration"]
    space.delete("life")
    eventually(lambda: space.database.jobs.count_documents({"_id": job["uid"]}) == 0)
    sent = len(receiver.of("life"))
    time.sleep(1.5)
    assert len(receiver.of("life")) == sent
    assert len(space.records("life", outcome="Succeeded")) == sent  # history outlives the job


def test_request_and_record(space, receiver, shared):
    at = soon(1)
    http = {"url": f"{receiver.url}/r?x=1", "method": "put", "json": {"a": [1, "é"]}}
    uid = space.create("one", runAt=at, http=http | {"headers": [{"name": "X-Team", "value": "shop"}]})
    (arrival,) = receiver.wait("one")
    assert (arrival.method, arrival.path, json.loads(arrival.body)) == ("PUT", "/r?x=1", {"a": [1, "é"]})
    assert {
        "Idempotency-Key": f'"{arrival.run_id}"',
        "Recur-Job": f"{space.name}/one",
        "Recur-Scheduled-Time": at,
        "Recur-Attempt": "1",
        "Content-Type": "application/json",
        "X-Team": "shop",
    }.items() <= dict(arrival.headers).items()

    status = space.status("one", phase="Completed", runCount=1, lastScheduleTime=at)
    assert condition(status, "Completed") == condition(status, "Healthy") == ("True", "Succeeded")
    assert [(r["runId"], r["outcome"], r["httpStatus"]) for r in status["recentRuns"]] == [
        (arrival.run_id, "Succeeded", 200)
    ]
    (record,) = eventually(lambda: space.records("one"))
    assert {
        "uid": uid["metadata"]["uid"],
        "runId": arrival.run_id,
        "attempt": 1,
        "trigger": "Schedule",
        "recurring": False,
        "httpStatus": 200,
    }.items() <= record.items()
    assert record["scheduledTime"] <= record["startTime"] <= record["completionTime"]
    assert (record["expiresAt"] - record["completionTime"]).days == 30
    assert space.database.runs.index_information()["expiresAt_1"]["expireAfterSeconds"] == 0

    (line,) = [line for line in shared.replicas[0].lines() if line.get("runId") == arrival.run_id]
    assert (line["job"], line["outcome"], line["httpStatus"]) == (f"{space.name}/one", "Succeeded", 200)
    assert (
        shared.replicas[0].metric("recur_attempts_total", job_namespace=space.name, outcome="Succeeded") == 1
    )


def test_kubectl_get_shows_the_job_and_status_keeps_ten_records(space, receiver):
    space.create(
        "shown", schedule=EVERY_SECOND, timeZone="Asia/Tokyo", maxRuns=12, http={"url": receiver.url}
    )
    space.status("shown", lastResult="Succeeded")
    row = space.kubectl("get", "rj").stdout.splitlines()[1]
    assert all(word in row for word in (EVERY_SECOND, "Asia/Tokyo", "Active", "Succeeded"))
    status = space.status("shown", phase="Completed", runCount=12)
    assert condition(status, "Completed") == ("True", "SeriesEnded")
    shown = [record["id"] for record in status["recentRuns"]]
    eventually(lambda: shown == [record["_id"] for record in space.records("shown")[::-1][:10]])
    assert len(shown) == 10


def test_new_timing_cancels_the_old_and_fires_nothing_from_before(space, receiver):
    old = int(time.time()) + 6
    space.create("moved", runAt=stamp(old), http={"url": receiver.url})
    space.status("moved", nextRunTime=stamp(old))
    space.edit("moved", runAt=None, schedule=NEVER_SOON)
    time.sleep(old + 1 - time.time())
    assert receiver.of("moved") == []
    edited = time.time()
    space.edit("moved", schedule=EVERY_SECOND)
    assert instant(receiver.wait("moved")[0].scheduled) > edited
    assert space.records("moved", outcome="Skipped") == []


def test_a_finished_job_starts_again_on_new_timing_only(space, receiver):
    space.create("again", runAt=soon(), http={"url": receiver.url})
    space.status("again", phase="Completed", runCount=1)
    space.edit("again", timeZone="Europe/Paris", priority=3)
    space.status("again", phase="Completed", runCount=1)
    space.edit("again", runAt=soon(2))
    space.status("again", phase="Completed", runCount=2)
    assert len(receiver.of("again")) == 2


def test_a_one_shot_in_the_past_runs_only_if_it_is_recent(space, receiver):
    space.create("recent", runAt=soon(-200), http={"url": receiver.url}, ttlSecondsAfterFinished=0)
    space.create("old", runAt=soon(-400), http={"url": receiver.url})
    space.create("expired", runAt=soon(-400), http={"url": receiver.url}, ttlSecondsAfterFinished=1)
    assert condition(space.status("old", phase="Completed"), "Completed") == ("True", "Missed")
    assert condition(space.status("recent", phase="Completed"), "Completed") == ("True", "Succeeded")
    eventually(lambda: space.api.get(f"{space.jobs}/expired").status_code == 404)
    assert [arrival.job for arrival in receiver.arrivals] == ["recent"]
    assert space.get("recent")  # deleted now, a re-created copy would run again


def test_bounds_skips_and_jitter_hold_in_the_loop(space, receiver):
    start = int(time.time()) + 3
    http = {"url": receiver.url}
    bounds = {"schedule": EVERY_SECOND, "startAt": stamp(start), "endAt": stamp(start + 4), "http": http}
    space.create("bounded", skipUntil=stamp(start + 1), skipDates=[stamp(start + 3)], **bounds, **EACH)
    space.create(
        "jittered", schedule="@every 3s", startAt=stamp(start), jitter="2s", maxRuns=2, http=http, **EACH
    )
    space.status("bounded", phase="Completed")
    assert [instant(arrival.scheduled) - start for arrival in receiver.of("bounded")] == [1, 2, 4]
    space.status("jittered", phase="Completed")
    assert [instant(arrival.scheduled) for arrival in receiver.of("jittered")] == [start, start + 3]


def test_guarantee_9_an_invalid_job_stalls_alone_and_says_why(space, receiver):
    http = {"url": receiver.url}
    space.create("cron", schedule="0 0 30 2 *", http=http)
    space.create("url", schedule=EVERY_SECOND, http={"url": "http://exa mple:port/"})
    space.create("good", schedule=EVERY_SECOND, http=http)
    for name, words in {"cron": ("spec.schedule", "@manual"), "url": ("spec.http.url",)}.items():
        status = space.status(name, phase="Invalid")
        assert condition(status, "Stalled") == ("True", "InvalidSpec")
        assert condition(status, "Ready") == ("False", "InvalidSpec")
        assert all(word in status["conditions"][0]["message"] for word in words)
    receiver.wait("good", 2)
    eventually(lambda: ("Warning", "InvalidSpec") in space.events("cron"))

    fixed = time.time()
    space.edit("url", http=http)
    assert condition(space.status("url", phase="Active"), "Stalled") is None
    assert instant(receiver.wait("url")[0].scheduled) > fixed - 1
    assert receiver.of("cron") == []


def test_status_that_someone_overwrote_is_put_right(space, receiver):
    space.create("tampered", schedule=NEVER_SOON, http={"url": receiver.url})
    space.status("tampered", phase="Active")
    space.kubectl(
        "patch", "rj/tampered", "--subresource=status", "--type=merge", '-p={"status":{"phase":"Paused"}}'
    )
    space.status("tampered", phase="Active")


def test_a_jobs_document_has_a_readable_definition_and_nothing_that_is_sent(space, receiver):
    headers = [{"name": "X-Team", "value": "header-text"}]
    http = {"url": f"{receiver.url}/path-text", "headers": headers, "body": "body-text"}
    space.create(
        "job", schedule="0 9 * * MON", timeZone="Europe/Berlin", concurrencyKey="k", priority=3, http=http
    )
    space.status("job")
    space.kubectl("label", "rj/job", "example.com/team=shop")
    query = {"namespace": space.name, "definition.labels": {"$exists": True}}
    document = eventually(lambda: space.database.jobs.find_one(query))
    assert document["definition"] == {
        "schedule": "0 9 * * MON",
        "timeZone": "Europe/Berlin",
        "concurrencyPolicy": "Forbid",
        "missedRunPolicy": "RunOnce",
        "concurrencyKey": "k",
        "priority": 3,
        "action": "http",
        "labels": {"example.com/team": "shop"},
    }
    assert "-text" not in str(document) and "127.0.0.1" not in str(document)
