"""Bursts that need a token, and a fleet of runs that stay open."""

import time

from e2e.bench.bursts import APART, PANEL, TRIALS, after_loading, daily
from e2e.bench.report import duration
from e2e.bench.stage import Stage, lateness, percentile, sleep_until
from recur.api.values import stamp


def tokens(report, size):
    """Plain bursts and those with a token take turns in one fleet, so that both meet the same conditions."""
    with Stage() as stage:
        stage.start()
        stage.space.secret("client", {"secret": "s3cret"})
        client = {"tokenUrl": f"{stage.sink.urls[1]}/token", "clientId": "recur"}
        auth = {"oauth2": client | {"clientSecretRef": {"name": "client", "key": "secret"}}}
        first = after_loading(size * 1.5)
        for turn, more in enumerate([{}, {"auth": auth}]):
            timing = {"schedule": f"@every {2 * APART}s", "startAt": stamp(first + turn * APART)}
            http = {"url": stage.sink.url} | more
            stage.create(
                stage.job(f"job-{turn}-{n}", **timing, maxRuns=TRIALS, http=http) for n in range(size)
            )
        dues = [first + APART * burst for burst in range(2 * TRIALS)]
        sleep_until(first)
        sleep_until(dues[-1] + 5)
        arrivals = stage.collect(size * len(dues))
        trials = [lateness([arrival for arrival in arrivals if arrival[1] == due]) for due in dues]
        plain = report.curve(PANEL, "Recur, beside jobs with a token", *trials[::2])
        ours = report.curve(PANEL, "Recur, with a token", *trials[1::2])
        ratio, work = ours / plain, "The burst with one OAuth2 client"
        report.row(work, duration(ours), f"plain {duration(plain)}", f"{ratio:.2f}x", "1.3x", ratio <= 1.3)
        report.each(trials[1::2])
        fetched = stage.sink.counted("POST /token")
        report.row("Tokens fetched for those bursts", str(fetched), target="1", met=fetched == 1)


def polls(report, size):
    with Stage() as stage:
        stage.start()
        due, http = after_loading(size), {"url": f"{stage.sink.urls[1]}/accept", "poll": {}}
        stage.create(stage.job(f"job-{n}", **daily(due), http=http) for n in range(size))
        ticks = {"http": {"url": stage.sink.url}}
        stage.create(stage.job(f"tick-{n}", schedule=f"{n % 5}/5 * * * * *", **ticks) for n in range(20))
        sleep_until(due + 15)
        assert stage.space.database.jobs.count_documents({"attempts.operation": {"$exists": True}}) == size
        stage.sink.take()
        before, began = stage.sink.counted("GET /work"), time.time()
        share = stage.cpu_share(30)
        rate = (stage.sink.counted("GET /work") - before) / (time.time() - began)
        late = percentile(lateness(stage.sink.take()), 0.99)
        report.limit(f"{size:,} open polled runs: the p99 lateness of quiet jobs", late, 0.05)
        report.row(
            "Their polls", f"{rate:.0f} a second; {share:.0%} of a core; {stage.peak_memory():.0f} MiB"
        )
