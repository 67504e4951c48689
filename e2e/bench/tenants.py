"""A canary job that runs every second, beside one namespace's heaviest valid input."""

import base64
import random
import signal
import time

from e2e.bench.report import duration
from e2e.bench.stage import Stage, lateness
from e2e.harness.cluster import MERGE
from e2e.harness.process import eventually
from e2e.harness.space import from_secret, job_template
from recur.api import RUN_RANGE, RUN_REQUESTED_AT
from recur.api.values import stamp
from recur.controller.budget import MOST_REFUSED
from recur.model import run_id

DAY = 86400
CALENDARS = "/apis/recur.dev/v1/namespaces/bench/calendars"
SECRETS = "/api/v1/namespaces/bench/secrets"


def _nights(count, shift=0):
    """Each window begins two hours from this time of day, so that the jobs run meanwhile."""
    starts = (int(time.time()) + 7200 + shift + night * DAY for night in range(count))
    return {"windows": [{"from": stamp(start), "to": stamp(start + 4 * 3600)} for start in starts]}


def _users_of_nights(stage, count, nights):
    calendar = {"apiVersion": "recur.dev/v1", "kind": "Calendar", "metadata": {"name": "nights"}}
    stage.create([(CALENDARS, calendar | {"spec": _nights(nights)})])
    uses = {"calendars": [{"name": "nights", "action": "Next"}], "http": {"url": stage.sink.url}}
    stage.create(stage.job(f"job-{n}", schedule="* * * * *", **uses) for n in range(count))


def windows(stage, scale):
    _users_of_nights(stage, 100 * scale, 365)
    time.sleep(65 - time.time() % 60)
    return f"{100 * scale:,} minutely jobs that move past 365 nightly windows"


def edits(stage, scale):
    _users_of_nights(stage, 10 * scale, 500)
    for shift in range(400 * scale):
        patch = {"spec": _nights(500, shift)}
        stage.cluster.api.patch(f"{CALENDARS}/nights", json=patch, headers=MERGE).raise_for_status()
    return f"{400 * scale:,} edits of a calendar with 500 windows and {10 * scale} jobs"


def rules(stage, scale):
    def job(n):
        rule = f"FREQ=WEEKLY;BYDAY=MO,WE,FR;BYMONTH=1,{n % 11 + 2},{n // 11 % 12 + 1};BYSETPOS=2;COUNT=99999"
        return stage.job(
            f"job-{n}", rrule=rule, startAt=stamp(time.time() + n * DAY), http={"url": stage.sink.url}
        )

    stage.create(map(job, range(200 * scale)))
    return f"{200 * scale:,} weekly BYSETPOS rules with COUNT=99999"


def templates(stage, scale):
    spec = {"schedule": "@yearly", "jobTemplate": job_template(args=["x" * 250_000])}
    stage.create((stage.job(f"job-{n}", **spec) for n in range(400 * scale)), 2)
    return f"{400 * scale:,} templates of 250 KB"


def variables(stage, scale):
    template = job_template(env=[{"name": f"NAME_{n}", "value": "x"} for n in range(7000)])
    stage.create(
        (stage.job(f"job-{n}", schedule="@yearly", jobTemplate=template) for n in range(30 * scale)), 2
    )
    return f"{30 * scale} templates of 250 KB, each with 7,000 variables"


def bodies(stage, scale):
    http = {"url": stage.sink.url, "json": [{"n": "$(RECUR_JOB_NAME)"}] + [{"n": 1}] * 7000}
    stage.create((stage.job(f"job-{n}", schedule="*/10 * * * * *", http=http) for n in range(20 * scale)), 2)
    time.sleep(20)
    stage.delete_jobs(20 * scale)
    return f"{20 * scale} jobs that each send 7,000 JSON objects every ten seconds"


def skips(stage, scale):
    def job(n):
        dates = [stamp(time.time() + n + day * DAY) for day in range(2000)]
        return stage.job(f"job-{n}", schedule="@daily", skipDates=dates, http={"url": stage.sink.url})

    stage.create(map(job, range(2300 * scale)), 2)
    return f"{2300 * scale:,} jobs with 2,000 skipDates each"


def merges(stage, scale):
    """Each job lists sixteen full calendars in an order of its own, so none shares their merge."""
    dates = [stamp(time.time() + (600 + 2 * day) * DAY)[:10] for day in range(2000)]
    head = {"apiVersion": "recur.dev/v1", "kind": "Calendar"}
    stage.create(
        (CALENDARS, head | {"metadata": {"name": f"c{n}"}, "spec": _nights(500, n) | {"dates": dates}})
        for n in range(16)
    )

    def job(n):
        uses = [{"name": f"c{each}", "action": "Next"} for each in random.Random(n).sample(range(16), 16)]
        return stage.job(f"job-{n}", schedule="@daily", calendars=uses, http={"url": stage.sink.url})

    stage.create(map(job, range(25 * scale)))
    return f"{25 * scale} jobs that each merge sixteen full calendars in another order"


def crowd(stage, scale):
    due = int(time.time() + 10 + 6 * scale)
    http = {"url": stage.sink.url}
    stage.create(stage.job(f"job-{n}", runAt=stamp(due), http=http) for n in range(1000 * scale))
    time.sleep(max(0, due + 8 - time.time()))
    stage.delete_jobs(1000 * scale)
    return f"{1000 * scale:,} jobs that are applied, fire together at its own receiver, and are deleted"


def overload(stage, scale):
    failing = {"http": {"url": f"{stage.sink.url}/fail"}, "pauseAfterFailures": 0}
    stage.create(stage.job(f"job-{n}", schedule="@every 1s", **failing) for n in range(400 * scale))
    time.sleep(20)
    stage.delete_jobs(400 * scale)
    return f"{400 * scale:,} failing jobs that are due every second"


def backfills(stage, scale):
    now = int(time.time())
    asks = {RUN_REQUESTED_AT: stamp(now), RUN_RANGE: f"{stamp(now - 9000)}/{stamp(now)}"}
    spec = {"schedule": "@every 1s", "suspend": True, "http": {"url": stage.sink.url}}
    stage.create(stage.job(f"job-{n}", annotations=asks, **spec) for n in range(50 * scale))
    time.sleep(20)
    stage.delete_jobs(50 * scale)
    return f"{50 * scale:,} backfills of 9,000 runs each"


def answers(stage, scale):
    http = {"url": f"{stage.sink.url}/large", "expect": {"path": ".ok", "succeeded": [True]}}
    stage.create(stage.job(f"job-{n}", schedule="*/10 * * * * *", http=http) for n in range(100 * scale))
    time.sleep(25)
    stage.delete_jobs(100 * scale)
    return f"{100 * scale:,} jobs that each check 1 MB of JSON every ten seconds"


def secrets(stage, scale):
    data = {"token": base64.b64encode(b"t").decode(), "unused": base64.b64encode(bytes(10**6)).decode()}
    names = [f"job-{n}" for n in range(120 * scale)]
    stage.create(((SECRETS, {"metadata": {"name": name}, "data": data}) for name in names), 2)

    def job(name):
        http = {
            "url": stage.sink.url,
            "headers": [{"name": "Token", "valueFrom": from_secret(name, "token")}],
        }
        return stage.job(name, schedule="*/10 * * * * *", http=http)

    stage.create(map(job, names))
    time.sleep(20)
    stage.delete_jobs(120 * scale)
    return f"{len(names):,} jobs that each read a Secret of 1 MB every ten seconds"


def asking(stage, scale):
    space, http = stage.space, {"url": stage.sink.url, "body": "$(RECUR_PARAM_TEXT)"}
    spec = {
        "schedule": "@manual",
        "parameters": [{"name": "text"}],
        "concurrencyPolicy": "Allow",
        "http": http,
    }
    stage.create(stage.job(f"job-{n}", **spec) for n in range(5))
    kinds = [{"parameters": {"text": "x" * 4000}}] * 8 + [{"retry": run_id("", 0, None)}, {"cancel": "all"}]
    asks = (space.request_manifest(f"job-{n % 5}", **kinds[n // 5 % 10]) for n in range(1000 * scale))
    stage.create((space.requests, ask) for ask in asks)
    eventually(lambda: stage.operator.metric("recur_open_run_requests") == 0, 300, interval=1)
    return f"{1000 * scale:,} RunRequests for five jobs: runs with 4 KB of values, retries and cancels"


LOADS = (
    windows,
    edits,
    rules,
    templates,
    variables,
    bodies,
    skips,
    merges,
    crowd,
    overload,
    backfills,
    answers,
    secrets,
    asking,
)


def _held(stage):
    """At least as many of the namespace's jobs as this get a status."""
    page = stage.cluster.api.get(stage.space.jobs, params={"limit": 1}).json()
    return min(len(page["items"]) + page["metadata"].get("remainingItemCount", 0), MOST_REFUSED)


def tenants(report, size, loads=LOADS):
    scale = max(1, size // 1000)
    for load in loads:
        with Stage() as stage:
            stage.start()
            stage.cluster.create_namespace("other")
            stage.create(
                [stage.job("canary", "other", schedule="@every 1s", http={"url": f"{stage.sink.url}/canary"})]
            )
            stage.collect(2)
            began, work = int(time.time()) + 1, load(stage, scale)
            stage.wait_until_shown(_held(stage) + 1)
            ended = int(time.time())
            time.sleep(2)
            runs = [
                arrival
                for arrival in stage.sink.take()
                if arrival[3] == "/canary" and began <= arrival[1] < ended
            ]
            worst, peak = max(lateness(runs), default=0), stage.peak_memory()
            stage.operator.stop(signal.SIGTERM)
            stage.start()
            peak = max(peak, stage.peak_memory())
            result = f"{duration(worst)} at worst; {len(runs)} of {ended - began} ran; {peak:.0f} MiB"
            met = worst <= 0.25 and len(runs) == ended - began and peak < 1024
            report.row(f"A canary beside {work}", result, target="250 ms, 1024 MiB", met=met)
