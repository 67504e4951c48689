"""Fleets that fire all the time, or hardly at all."""

import signal
import time
from collections import Counter

from e2e.bench.bursts import after_loading, daily
from e2e.bench.report import duration
from e2e.bench.stage import Stage, lateness, percentile, sleep_until
from e2e.harness.process import eventually
from recur.api.values import instant, stamp


def quiet(report, size):
    with Stage() as stage:
        http, space, operator = {"url": stage.sink.url}, stage.space, stage.start()
        calendar = {"apiVersion": "recur.dev/v1", "kind": "Calendar", "metadata": {"name": "days"}}
        space.apply(calendar | {"spec": {"holidays": [{"country": "US"}]}})
        uses = {"calendars": [{"name": "days", "action": "Next"}], "http": http}
        stage.create(
            stage.job(f"idle-{n}", schedule=f"{n % 60} {n // 60 % 24} 29 2 *", **uses) for n in range(size)
        )
        stage.wait_until_shown(size)
        time.sleep(3)
        share = stage.cpu_share(30)
        report.row(
            f"CPU with {size:,} jobs and nothing due", f"{share:.1%} of a core", target="2%", met=share < 0.02
        )

        stage.create(stage.job(f"tick-{n}", schedule=f"{n % 5}/5 * * * * *", http=http) for n in range(20))
        time.sleep(2)
        stage.sink.take()
        report.limit("A quiet fleet: p99 lateness", percentile(lateness(stage.collect(200)), 0.99), 0.05)

        old = {"calendars": space.database.jobs.find_one({"name": "idle-0"})["calendars"]}
        began = time.time()
        space.apply(
            calendar | {"spec": {"holidays": [{"country": "US"}], "dates": ["2028-02-29", "2032-02-29"]}}
        )
        eventually(lambda: not space.database.jobs.find_one(old), 120, interval=0.2)
        report.limit(f"A change to a calendar that {size:,} jobs use", time.time() - began, 10)

        stuck, due = size // 2, after_loading(size // 2)
        hang = {"url": f"{stage.sink.urls[1]}/hang"}
        stage.cluster.create_namespace("other")
        stage.create(
            stage.job(f"tick-{n}", "other", schedule=f"{n % 5}/5 * * * * *", http=http) for n in range(20)
        )
        stage.create(stage.job(f"stuck-{n}", **daily(due), http=hang) for n in range(stuck))
        sleep_until(due + 30)
        assert operator.metric("recur_backlog") >= stuck - 500
        others = [arrival for arrival in stage.sink.take() if arrival[3] != "/hang" and arrival[1] >= due]
        work = f"{stuck:,} jobs stuck on one destination: the others' p99"
        report.limit(work, percentile(lateness(others), 0.99), 1)


def sustained(report, size):
    for period, length in ((10, size * 0.03), (5, min(60, size * 0.03))):
        with Stage() as stage:
            stage.start()
            start = after_loading(size)
            spec = {"startAt": stamp(start), "http": {"url": stage.sink.url}}
            stage.create(
                stage.job(f"job-{n}", schedule=f"{n % period}/{period} * * * * *", **spec)
                for n in range(size)
            )
            sleep_until(start)
            share = stage.cpu_share(length)
            time.sleep(3)
            arrivals = [arrival for arrival in stage.sink.take() if arrival[1] < start + int(length)]
            rate, late = size // period, lateness(arrivals)
            worst, end = percentile(late, 0.99), percentile(late[-len(late) // 10 :], 0.99)
            whole = len(arrivals) == rate * int(length)
            report.row(
                f"{rate:,} runs a second for {length:.0f} s: p99 lateness",
                f"{duration(worst)} ({duration(end)} in the last tenth);"
                f" {len(arrivals):,} runs; {share:.0%} of a core",
                target="1 s" if period == 10 else "",
                met=(worst <= 1 and whole) if period == 10 else None,
            )


def failover(report, size):
    with Stage() as stage:
        install, sink = stage.install, stage.sink
        stage.start()
        start = after_loading(size)
        spec = {"startAt": stamp(start), "http": {"url": sink.url}}
        stage.create(stage.job(f"job-{n}", schedule=f"{n % 60} * * * * *", **spec) for n in range(size))
        install.start()
        time.sleep(max(0, start + 2 - time.time()))

        def replace_leader(number):
            """The time from the signal to the new leader's first request."""
            old = install.leader()
            (new,) = [replica for replica in install.replicas if replica.running and replica is not old]
            sent = time.time()
            old.stop(number)
            eventually(lambda: '"Attempt"' in new.log.read_text(), 60)
            first = next(line for line in new.lines() if line["message"] == "Attempt")
            install.start()
            time.sleep(1)
            return instant(first["time"]) - sent

        slowest = max(replace_leader(signal.SIGTERM) for _ in range(10))
        end = int(time.time())
        time.sleep(3)
        arrivals = [arrival for arrival in sink.take() if arrival[1] < end]
        sent = Counter((job, due) for _, due, job, _ in arrivals)
        expected = sum(len(range(due % 60, size, 60)) for due in range(start, end))
        repeated, lost = sum(sent.values()) - len(sent), expected - len(sent)
        report.limit(f"SIGTERM with {size:,} jobs, to the new leader's first run: slowest of 10", slowest, 2)
        result = f"{repeated} repeated and {lost} lost of {expected:,}"
        report.row("Those ten rolling restarts", result, target="none", met=not (repeated or lost))
        # The old leader still sends what it has claimed ahead, so the new one may find nothing due at first.
        report.limit("The latest run during those restarts", max(lateness(arrivals)), 2)
        report.limit("SIGKILL, to the new leader's first run", replace_leader(signal.SIGKILL), 15)
