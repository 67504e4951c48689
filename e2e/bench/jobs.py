"""Many Jobs due in the same second."""

import statistics
import time

from e2e.bench.bursts import TRIALS, after_loading, daily
from e2e.bench.stage import Stage, added, sleep_until
from e2e.harness.process import eventually
from e2e.harness.space import job_template

PANEL = "Jobs due together"
JOBS = "/apis/batch/v1/namespaces/bench/jobs"
CRON_JOBS = "/apis/batch/v1/namespaces/bench/cronjobs"


def jobs(report, size):
    size //= 10
    trials = [(_cron_job(size), *_recur(size)) for _ in range(TRIALS)]
    peer, own, floors = zip(*trials, strict=True)
    theirs = report.curve(PANEL, "CronJob controller, tuned", *peer)
    ours = report.curve(PANEL, "Recur, Jobs", *own)
    report.versus(f"{size:,} Jobs due together: p99 to creation", ours, "CronJob", theirs, 2)
    report.each(own, peer)
    floor = statistics.median(floors)
    report.versus("The same, beside a client that only creates them", ours, "API server", floor)


def _cron_job(size):
    with Stage() as stage:
        stage.cluster.start_controllers("cronjob")
        due = (int(time.time()) + 10 + size // 200) // 60 * 60 + 60
        schedule = daily(due)["schedule"].partition(" ")[2]
        spec = {"schedule": schedule, "timeZone": "UTC", "jobTemplate": job_template()}
        stage.create((CRON_JOBS, {"metadata": {"name": f"job-{n}"}, "spec": spec}) for n in range(size))
        return _creations(stage, due, size)


def _recur(size):
    """Its lateness, and the time that a bare client then takes to create as many."""
    with Stage() as stage:
        stage.start()
        due = after_loading(size * 2)
        stage.create(stage.job(f"job-{n}", **daily(due), jobTemplate=job_template()) for n in range(size))
        stage.wait_until_shown(size)
        lateness = _creations(stage, due, size)
        stage.operator.stop()
        began = time.time()
        stage.create((JOBS, {"metadata": {"name": f"bare-{n}"}, **job_template()}) for n in range(size))
        return lateness, time.time() - began


def _creations(stage, due, size):
    events = stage.watch(JOBS)
    sleep_until(due)
    eventually(lambda: len(events) >= size, 300, interval=0.5)
    return [at - due for at, _ in added(events)]
