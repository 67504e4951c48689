"""What follows each kind of result: retries, pauses, and the end of a pause."""

import time

import pytest
from aiohttp import web

from e2e.harness.process import eventually, free_port
from e2e.harness.space import condition, soon
from recur.api import RESUME_REQUESTED_AT
from recur.api.values import instant

EVERY_SECOND = "* * * * * *"
QUICK = {"initialDelay": "200ms"}


def test_five_transient_failures_pause_a_job_and_an_annotation_resumes_it(space, receiver):
    receiver.answers["/"] = 503
    space.create("down", schedule=EVERY_SECOND, http={"url": receiver.url})
    status = space.status("down", phase="Paused", consecutiveFailures=5)
    assert condition(status, "Paused") == ("True", "TooManyFailures")
    assert condition(status, "Healthy") == ("False", "HTTPStatus")
    assert condition(status, "Ready") == ("True", "Scheduled")
    eventually(lambda: ("Warning", "Paused") in space.events("down"))
    time.sleep(1.5)
    # Each occurrence took the place of the retry before it.
    assert [arrival.headers["Recur-Attempt"] for arrival in receiver.of("down")] == ["1"] * 5
    assert space.get("down")["metadata"]["generation"] == 1

    receiver.answers["/"] = 200
    asked = soon()
    space.annotate("down", {RESUME_REQUESTED_AT: asked})
    space.status("down", phase="Active", consecutiveFailures=0, lastHandledResumeRequest=asked)
    space.status("down", lastResult="Succeeded")


def test_a_pause_ends_on_an_edit_or_after_resume_after(space, receiver):
    receiver.answers["/"] = 500
    spec = {"schedule": EVERY_SECOND, "pauseAfterFailures": 1, "http": {"url": receiver.url}}
    space.create("edited", **spec)
    space.create("timed", resumeAfter="3s", **spec)
    space.status("edited", phase="Paused")
    first, second = receiver.wait("timed", 2)[:2]
    assert second.at - first.at >= 3
    assert len(receiver.of("edited")) == 1
    space.edit("edited", http={"url": f"{receiver.url}/mended"})
    space.status("edited", phase="Active", consecutiveFailures=0, lastResult="Succeeded")


def test_a_404_is_not_retried_and_never_pauses(space, receiver):
    async def missing(_):
        return web.Response(status=404, text="no such report " * 200)

    receiver.answers["/"] = missing
    space.create("lost", schedule=EVERY_SECOND, retry=QUICK, http={"url": receiver.url})
    arrivals = receiver.wait("lost", 7)
    assert len({arrival.run_id for arrival in arrivals}) == len(arrivals)
    status = space.status("lost", phase="Active", consecutiveFailures=0, lastResult="Failed")
    record = space.records("lost", outcome="Failed")[0]
    assert record["response"] == ("no such report " * 200)[:1024]
    assert (record["expiresAt"] - record["completionTime"]).days == 90
    assert "no such report" not in str(status)
    failures, message = space.kubectl("get", "rj", "-o=wide").stdout.strip().rsplit("   ", 1)
    assert int(failures.split()[-1]) > 0 and message.strip() == "The receiver answered 404"


def test_retries_double_keep_the_run_id_and_stop_at_max_attempts(space, receiver):
    receiver.answers["/"] = 500
    retry = {"initialDelay": "300ms", "maxDelay": "900ms", "maxAttempts": 4}
    space.create("once", runAt=soon(), retry=retry, http={"url": receiver.url})
    space.create("series", schedule="@every 1h", startAt=soon(2), retry=retry, http={"url": receiver.url})
    assert condition(space.status("once", phase="Completed"), "Completed") == ("True", "Failed")
    arrivals = receiver.of("once")
    assert [arrival.headers["Recur-Attempt"] for arrival in arrivals] == ["1", "2", "3", "4"]
    assert len({arrival.run_id for arrival in arrivals}) == 1
    for before, after, delay in zip(arrivals, arrivals[1:], (0.3, 0.6, 0.9), strict=False):
        assert after.at - before.at >= delay
    status = space.status("series", phase="Active", consecutiveFailures=4, scheduledRunCount=1)
    assert status["nextRunTime"] > soon(3000)


@pytest.mark.parametrize(
    ("status", "retry", "attempts"),
    [(408, {}, 2), (425, {}, 2), (429, {}, 2), (409, {"onStatus": [409]}, 2), (409, {}, 1), (302, {}, 1)],
)
def test_which_statuses_are_transient(space, receiver, status, retry, attempts):
    receiver.answers["/"] = status
    space.create("job", runAt=soon(), retry=QUICK | {"maxAttempts": 2} | retry, http={"url": receiver.url})
    space.status("job", phase="Completed", consecutiveFailures=2 if attempts == 2 else 0)
    assert len(receiver.arrivals) == attempts


def test_no_response_is_transient_and_a_success_clears_the_count(space, receiver):
    retry = {"initialDelay": "1s", "maxDelay": "1s", "maxAttempts": 100}
    space.create("job", runAt=soon(), retry=retry, http={"url": f"http://127.0.0.1:{free_port()}"})
    status = space.status("job", lambda s: s["consecutiveFailures"] > 0)
    assert condition(status, "Healthy") == ("False", "ConnectionFailed")
    space.edit("job", http={"url": receiver.url})  # not new timing, so the run keeps its retries
    space.status("job", phase="Completed", consecutiveFailures=0, runCount=1, scheduledRunCount=1)
    assert receiver.arrivals[0].run_id == status["recentRuns"][0]["runId"]
    eventually(lambda: ("Normal", "Recovered") in space.events("job"))


def test_retry_after_is_kept_if_it_is_later(space, receiver):
    def asking(value):
        async def answer(_):
            return web.Response(status=429, headers={"Retry-After": value})

        return answer

    for name, value in {"later": "3", "words": "soon!", "huge": "9" * 400, "negative": "-5"}.items():
        receiver.answers[f"/{name}"] = asking(value)
        space.create(
            name, runAt=soon(), retry=QUICK | {"maxAttempts": 2}, http={"url": f"{receiver.url}/{name}"}
        )
    first, second = receiver.wait("later", 2)
    assert second.at - first.at >= 3
    for name in ("words", "huge", "negative"):
        space.status(name, phase="Completed", consecutiveFailures=2)


def test_suspending_holds_retries_and_lets_an_attempt_finish(space, receiver):
    release = receiver.hold("/", 500)
    space.create("held", runAt=soon(), retry=QUICK, http={"url": receiver.url})
    receiver.wait("held")
    space.edit("held", suspend=True)
    space.status("held", phase="Suspended")
    release.set()
    space.status("held", consecutiveFailures=1)
    time.sleep(1)
    assert len(receiver.arrivals) == 1
    receiver.answers["/"] = 200
    space.edit("held", suspend=False)
    space.status("held", phase="Completed", runCount=1)


@pytest.mark.parametrize("answer", [200, 500])
def test_a_result_of_replaced_timing_is_recorded_and_changes_nothing_else(space, receiver, answer):
    release, later = receiver.hold("/", answer), soon(3600)
    space.create("job", runAt=soon(), retry=QUICK, http={"url": receiver.url})
    receiver.wait("job")
    space.edit("job", runAt=later)
    space.status("job")
    release.set()
    space.status("job", lambda s: "recentRuns" in s)
    time.sleep(0.6)
    space.status("job", phase="Active", nextRunTime=later, consecutiveFailures=0)
    assert [record["httpStatus"] for record in space.records("job")] == [answer]


def test_by_default_a_pause_ends_by_itself_is_on_the_record_and_cuts_no_run_short(space, receiver):
    receiver.answers["/"] = 503
    frequent = {"schedule": "@every 2s", "http": {"url": receiver.url}}
    space.create("once", retry={"maxAttempts": 1}, **frequent)
    space.create(
        "all", missedRunPolicy="RunAll", catchUpInterval="50ms", retry={"maxAttempts": 1}, **frequent
    )
    retry = {"maxAttempts": 10, "initialDelay": "100ms", "maxDelay": "200ms"}
    space.create("daily", schedule="@every 24h", startAt=soon(3), retry=retry, http={"url": receiver.url})
    assert len(receiver.wait("daily", 10)) == 10
    for name in ("once", "all", "daily"):
        space.status(name, phase="Paused")
    receiver.answers["/"] = 200
    back = soon(62)
    for name in ("once", "all"):
        space.status(
            name, lambda s: s.get("lastSuccessfulScheduleTime", "") > back, timeout=120, phase="Active"
        )
        assert len(space.records(name, outcome="Deferred", reason="Paused")) == 1
        sent = sorted(int(instant(arrival.scheduled)) for arrival in receiver.of(name))
        skipped = sum(record["count"] for record in space.records(name, outcome="Skipped"))
        assert len(sent) + skipped == len(range(sent[0], sent[-1] + 1, 2))
        assert skipped >= 29 if name == "once" else skipped == 0


def test_a_second_pause_is_twice_as_long(space, receiver):
    receiver.answers["/"] = 503
    space.create("job", schedule=EVERY_SECOND, pauseAfterFailures=1, http={"url": receiver.url})
    space.status("job", phase="Paused")
    space.annotate("job", {RESUME_REQUESTED_AT: soon()})
    pauses = eventually(lambda: len(found := space.records("job", outcome="Deferred")) == 2 and found)
    assert [pause["message"].split()[-1] for pause in pauses] == ["1m", "2m"]
