"""Many jobs due in the same second."""

import base64
import signal
import sys
import time
from datetime import datetime

from e2e.bench.report import duration
from e2e.bench.stage import Stage, lateness, percentile, sleep_until
from e2e.harness.process import Process, eventually
from e2e.harness.tools import ROOT
from recur.api.values import stamp
from recur.timing.zone import zone_named, zone_names

PANEL = "HTTP jobs due together"
# The API server shares the cores, and its garbage collector can take both of them for a whole burst.
TRIALS = 3
APART = 15


def daily(at, zone="UTC"):
    local = datetime.fromtimestamp(at, zone_named(zone).info)
    return {"schedule": f"{local.second} {local.minute} {local.hour} * * *", "timeZone": zone}


def after_loading(count):
    return int(time.time() + 14 + count / 170)


def repeated(earliest):
    """The instants of a burst's trials, and the schedule that has them."""
    first = earliest if earliest % 60 + APART * (TRIALS - 1) < 60 else earliest // 60 * 60 + 60
    dues = [first + APART * trial for trial in range(TRIALS)]
    rest = daily(first)["schedule"].partition(" ")[2]
    return dues, f"{','.join(str(due % 60) for due in dues)} {rest}"


def bursts(stage, dues, size, meanwhile=lambda: None):
    """Each trial's lateness. Arrivals are read after the last, since reading them keeps the receiver busy."""
    for due in dues:
        sleep_until(due)
        meanwhile()
    arrivals = stage.collect(size * len(dues))
    return [lateness([arrival for arrival in arrivals if arrival[1] == due]) for due in dues]


def burst(report, size):
    with Stage() as stage:
        due = int(time.time() + 5 + size / 400)
        command = [
            sys.executable,
            "-m",
            "e2e.bench.apscheduler_peer",
            stage.mongo.uri(""),
            stage.sink.url,
            size,
            due,
        ]
        peer = Process(command, stage.folder / "peer.log", {"PYTHONPATH": str(ROOT)}).start()
        stage.callback(peer.stop)
        peer.until(lambda: "ready" in peer.log.read_text(), 600)
        sleep_until(due)
        theirs = report.curve(PANEL, "APScheduler", lateness(stage.collect(size)))
        peer.stop()

        operator = stage.start()
        alone, with_kubectl = stage.time_to_ready(10), stage.time_to_ready(10, kubectl=True)
        (dues, schedule), began = repeated(after_loading(size)), time.time()
        http = {"url": stage.sink.url}
        stage.create(stage.job(f"job-{n}", schedule=schedule, http=http) for n in range(size))
        stage.wait_until_shown(size + 20)
        applied = time.time() - began
        during = []
        trials = bursts(stage, dues, size, lambda: during.extend(stage.time_to_ready(5, pause=0.05)))
        ours = report.curve(PANEL, "Recur", *trials)
        report.versus(f"{size:,} HTTP jobs due together: p99 lateness", ours, "APScheduler", theirs, 5)
        report.each(trials)
        report.limit(f"{size:,} jobs applied at once: all Ready", applied, 60)
        terms = sum(line["message"] == "Leading" for line in operator.lines())
        report.row("Times the Lease was lost meanwhile", str(terms - 1), target="0", met=terms == 1)
        report.limit("`kubectl apply` of one job, to Ready: slowest of 10", max(with_kubectl), 0.5)
        report.limit("The same from the request, without kubectl's start-up", max(alone), 0.5)
        report.limit(f"From the request during a burst: slowest of {len(during)}", max(during), 0.5)
        report.row(f"Peak memory with {size:,} jobs", f"{stage.peak_memory():.0f} MiB")


def variants(report, size):
    """Each variant's jobs stay, so that the later ones also run beside their predecessors' aftermath."""
    zones = sorted(zone for zone in zone_names() if "/" in zone)
    with Stage() as stage:
        sink = stage.sink
        stage.create(("/api/v1/namespaces", {"metadata": {"name": f"team-{n}"}}) for n in range(200))
        stage.space.secret("keys", {"ca": sink.authority, "key": base64.b64encode(bytes(24)).decode()})
        secure = {
            "url": f"{sink.tls_url}/$(RECUR_RUN_ID)",
            "json": {"at": "$(RECUR_SCHEDULED_TIME)"},
            "signingSecretRef": {"name": "keys", "key": "key"},
            "tls": {"caSecretRef": {"name": "keys", "key": "ca"}},
        }

        def varied(n, due):
            spec = daily(due, zones[n % len(zones)])
            spec["schedule"] = spec["schedule"].replace("* * *", f"1-31,{n % 28 + 1} * *")  # all but distinct
            return spec | {"namespace": f"team-{n % 200}", "http": {"url": f"{sink.urls[n % 20]}/{n}"}}

        kinds = {
            "every zone, 200 namespaces, 20 destinations": varied,
            "TLS, signed, with variables": lambda n, due: daily(due) | {"http": secure},
            "a receiver that takes 100 ms": lambda n, due: daily(due) | {"http": {"url": f"{sink.url}/slow"}},
            "ten jobs to a concurrency key": lambda n, due: (
                daily(due) | {"http": {"url": sink.url}, "concurrencyKey": f"key-{n // 10}"}
            ),
            "all failing": lambda n, due: daily(due) | {"http": {"url": f"{sink.url}/fail"}},
        }
        operator = stage.start()
        for number, (name, spec) in enumerate(kinds.items()):
            due = after_loading(size)
            stage.create(stage.job(f"job-{number}-{n}", **spec(n, due)) for n in range(size))
            eventually(
                lambda stored=size * (number + 1): operator.metric("recur_jobs") == stored, 120, interval=1
            )
            sleep_until(due)
            ours = report.curve(PANEL, f"Recur, {name}", lateness(stage.collect(size)[:size]))
            work = f"The burst with {name}" if name != "all failing" else "The burst with every job failing"
            if "APScheduler" in report.p99:
                report.versus(work, ours, "APScheduler's plain burst", report.p99["APScheduler"])
            else:
                report.row(work, duration(ours))


def large(report, size):
    total = size * 10
    with Stage() as stage:
        http = {"url": stage.sink.url}
        operator = stage.start()
        idle = (
            stage.job(f"idle-{n}", schedule=f"{n % 60} {n // 60 % 24} 29 2 *", http=http)
            for n in range(total - size)
        )
        stage.create(idle)
        stage.wait_until_shown(total - size)
        dues, schedule = repeated(after_loading(size * 1.5))
        stage.create(stage.job(f"job-{n}", schedule=schedule, http=http) for n in range(size))
        stage.wait_until_shown(total)
        trials = bursts(stage, dues, size)
        ours = report.curve(PANEL, f"Recur, {total:,} jobs stored", *trials)
        work = f"The burst with {total:,} jobs stored"
        if "Recur" in report.p99:
            ratio = ours / report.p99["Recur"]
            report.row(work, duration(ours), "", f"{ratio:.2f}x the plain one", "1.5x", ratio <= 1.5)
        else:
            report.row(work, duration(ours))
        report.each(trials)

        time.sleep(10)
        ticks = {"schedule": "* * * * * *", "startAt": stamp(time.time() + 3), "http": http}
        stage.create(stage.job(f"tick-{n}", **ticks) for n in range(5))
        scrapes, until = [], time.time() + 15
        while time.time() < until:
            began = time.time()
            operator.get("/metrics").raise_for_status()
            scrapes.append(time.time() - began)
            time.sleep(0.13)
        report.limit("/metrics at that size: slowest scrape", max(scrapes), 1)
        report.limit(
            "p99 lateness during constant scraping", percentile(lateness(stage.sink.take()), 0.99), 0.05
        )
        memory = stage.peak_memory()

        operator.stop(signal.SIGTERM)
        stage.sink.take()
        began = time.time()
        stage.start()
        report.limit("A cold start at that size, to the first run", stage.collect(1)[0][0] - began, 90)
        time.sleep(10)
        memory = max(memory, stage.peak_memory())
        report.row("Peak memory at that size", f"{memory:.0f} MiB", target="1024 MiB", met=memory < 1024)
