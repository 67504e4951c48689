"""RunRequests, RunQueues and a partner with a limit."""

import time

from e2e.bench.bursts import after_loading
from e2e.bench.report import duration
from e2e.bench.sink import PARTNER_ALLOWS
from e2e.bench.stage import Stage, lateness, percentile, sleep_until
from e2e.harness.process import eventually
from recur.api.values import stamp


def requests(report, size):
    with Stage() as stage:
        space, operator, count = stage.space, stage.start(), size // 10
        http = {"url": f"{stage.sink.url}/$(RECUR_PARAM_N)"}
        on_demand = {"schedule": "@manual", "parameters": [{"name": "n"}], "http": http}
        stage.create(stage.job(f"job-{n}", **on_demand) for n in range(2 * count))
        stage.wait_until_shown(2 * count)

        def request(job, number):
            return space.requests, space.request_manifest(job, parameters={"n": str(number)})

        times = []
        for number in range(30):
            sent = time.time()
            space.request("job-0", parameters={"n": str(number)})
            times.append(stage.collect(1)[0][0] - sent)
        report.limit("From creating a RunRequest to its arrival: slowest of 30", max(times), 0.1)
        report.row("↳ the median", duration(percentile(times, 0.5)))

        for jobs, whose in ((1, "one job"), (count, "as many jobs")):
            began = time.time()
            stage.create(request(f"job-{n % jobs}", n) for n in range(count))
            created, arrivals = time.time() - began, stage.collect(count)
            eventually(lambda: operator.metric("recur_open_run_requests") == 0, 120, interval=0.5)
            once = len({path for *_, path in arrivals}) == len(arrivals) == count and not stage.sink.count()
            last = max(at for at, *_ in arrivals) - began
            result = (
                f"{len(arrivals):,} ran, the last after {duration(last)}; creating took {duration(created)}"
            )
            report.row(f"{count:,} RunRequests at once for {whose}", result, target="each once", met=once)

        for command in ("suspend", "resume"):
            began = time.time()
            assert space.recur(command, "--all").stdout.count(command) == 2 * count
            report.limit(f"`recur {command} --all`, {2 * count:,} jobs", time.time() - began, 10)
            stage.wait_until_shown(2 * count)


def queues(report, size):
    with Stage() as stage:
        space, operator, count = stage.space, stage.start(), 5 * size
        space.queue("slow", rate={"runs": 5, "per": "1s"})
        due, http = after_loading(1.35 * count), {"url": stage.sink.urls[1] + "/queued"}
        stage.create(stage.job(f"job-{n}", runAt=stamp(due), queue="slow", http=http) for n in range(count))
        stage.create([stage.job("quiet", schedule="@every 1s", http={"url": stage.sink.url})])
        stage.wait_until_shown(count + 1)
        sleep_until(due)
        time.sleep(42)
        waiting = operator.metric("recur_queue_waiting")
        assert count - 250 < waiting < count - 150, waiting
        quiet = [a for a in stage.sink.take() if a[3] != "/queued" and due <= a[1] < due + 40]
        worst = max(lateness(quiet))
        result = f"{duration(worst)} at worst; {len(quiet)} of 40 ran; {stage.peak_memory():.0f} MiB"
        work = f"A quiet job while {count:,} runs of its namespace fall due and wait in one queue"
        report.row(work, result, target="250 ms", met=worst <= 0.25 and len(quiet) == 40)


def partner(report, size):
    """The partner allows ten times the five a second that it stands for, so that the wait is short."""
    count = size // 5
    least = count / PARTNER_ALLOWS
    with Stage() as stage:
        stage.start()
        stage.space.queue("partner", rate={"runs": PARTNER_ALLOWS, "per": "1s"})
        for queue in ("partner", None):
            due, http = after_loading(count), {"url": f"{stage.sink.url}/limited"}
            spec = {"runAt": stamp(due), "queue": queue, "http": http}
            stage.create(stage.job(f"job-{queue}-{n}".lower(), **spec) for n in range(count))
            arrivals = stage.collect(count, 60 + 4 * least)
            took, refused = max(lateness(arrivals)), stage.sink.counted("429")
            work = f"{count:,} runs to a partner that allows {PARTNER_ALLOWS} a second, with"
            work += " a RunQueue" if queue else " no RunQueue"
            result = f"all in {duration(took)}; {refused:,} answers of 429"
            met = refused == 0 if queue else took <= 2 * least
            report.row(
                work,
                result,
                f"at least {duration(least)}",
                f"{took / least:.2f}x",
                "no 429" if queue else "2x",
                met,
            )
