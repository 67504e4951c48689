"""Fresh servers for one measurement, and the means to load and watch them."""

import asyncio
import contextlib
import json
import tempfile
import threading
import time
from pathlib import Path

import aiohttp
import psutil

from e2e.bench.sink import Sink
from e2e.harness.cluster import Cluster
from e2e.harness.install import Install
from e2e.harness.mongo import Mongo
from e2e.harness.process import eventually
from e2e.harness.space import Space


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def lateness(arrivals):
    return [at - due for at, due, *_ in arrivals]


def sleep_until(at):
    assert at > time.time(), "setting up took longer than was allowed for"
    time.sleep(at - time.time())


class Stage(contextlib.ExitStack):
    """The operator has its chart's rights and default settings, apart from being let onto loopback."""

    def __enter__(self):
        super().__enter__()
        with contextlib.ExitStack() as undo:
            undo.push(super().__exit__)
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="recur-bench-")))
            self.cluster = self.enter_context(Cluster(self.folder, controllers=False))
            self.mongo = self.enter_context(Mongo(self.folder))
            self.sink = self.enter_context(Sink(self.folder))
            self.install = self.enter_context(Install(self.cluster, self.mongo, "bench"))
            self.space = Space(self.cluster, "bench", self.install.database)
            undo.pop_all()
        return self

    def start(self):
        self.operator = self.install.replica().ready(300)
        self.operator.until(lambda: "Firing" in self.operator.log.read_text(), 300)
        self.process = psutil.Process(self.operator.child.pid)
        return self.operator

    def job(self, name, namespace="bench", **spec):
        return f"/apis/recur.dev/v1/namespaces/{namespace}/recurringjobs", self.space.manifest(name, **spec)

    def create(self, objects, at_once=32):
        """Posts (path, object) pairs as fast as the API server takes them."""
        self._request_each("POST", objects, at_once)

    def delete_jobs(self, count):
        """Those named job-0 and so on. One request for the whole collection would time out."""
        self._request_each("DELETE", ((f"{self.space.jobs}/job-{n}", None) for n in range(count)), 16)

    def _request_each(self, method, requests, at_once):
        async def send_all():
            pending, headers = iter(requests), {"Authorization": f"Bearer {self.cluster.token}"}
            async with aiohttp.ClientSession(self.cluster.url, headers=headers) as session:

                async def send():
                    for path, body in pending:
                        async with session.request(method, path, json=body, ssl=self.cluster.tls) as answer:
                            assert answer.ok, await answer.text()
                            await answer.read()

                await asyncio.gather(*(send() for _ in range(at_once)))

        asyncio.run(send_all())

    def wait_until_shown(self, count):
        """Until that many jobs are mirrored and no status is left to write."""

        def shown():
            return (
                self.operator.metric("recur_jobs") >= count
                and self.operator.metric("recur_status_lag_seconds") == 0
            )

        eventually(shown, 1200, interval=0.5 if count <= 20_000 else 3)

    def collect(self, count, timeout=180):
        eventually(lambda: self.sink.count() >= count, timeout, interval=0.5)
        return self.sink.take()

    def watch(self, path, **params):
        """A list to which each event is added, with its time of arrival, from now on."""
        api, events = self.cluster.api, []
        version = api.get(path, params={"limit": 1}).json()["metadata"]["resourceVersion"]

        def follow():
            query = params | {"watch": "true", "resourceVersion": version}
            with (
                contextlib.suppress(Exception),
                api.stream("GET", path, params=query, timeout=None) as answer,
            ):
                events.extend((time.time(), line) for line in answer.iter_lines())

        threading.Thread(target=follow, daemon=True).start()
        return events

    def time_to_ready(self, count, pause=0.1, kubectl=False):
        """From sending each of some new jobs, or from starting kubectl, to seeing it Ready."""
        self.cluster.create_namespace("single")
        path = self.job("", "single")[0]
        events, times = self.watch(path), []
        for _ in range(count):
            name, sent = f"single-{time.time_ns()}", time.time()
            job = self.job(name, schedule="@yearly", http={"url": self.sink.url})[1]
            if kubectl:
                self.cluster.kubectl("-n", "single", "apply", "-f", "-", input=job)
            else:
                self.cluster.api.post(path, json=job).raise_for_status()

            def ready(name=name):
                return next((at for at, line in events if name in line and '"Ready"' in line), None)

            times.append(eventually(ready, interval=0.02) - sent)
            time.sleep(pause)
        return times

    def cpu_share(self, seconds):
        before = sum(self.process.cpu_times()[:2])
        time.sleep(seconds)
        return (sum(self.process.cpu_times()[:2]) - before) / seconds

    def peak_memory(self):
        """In MiB."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def added(events):
    """(time seen, object) for each creation among a watch's events."""
    decoded = [(at, json.loads(line)) for at, line in events]
    return [(at, event["object"]) for at, event in decoded if event["type"] == "ADDED"]
