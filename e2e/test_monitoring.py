"""The chart's dashboard and alerts, in a real Prometheus that scrapes a leader and a standby."""

import json
import math
import re
import secrets
import sys

import pytest

from e2e.harness.chart import CHART
from e2e.harness.install import Install
from e2e.harness.mongo import Mongo
from e2e.harness.process import eventually
from e2e.harness.prometheus import Prometheus
from e2e.harness.space import Space, soon

DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
QUERIES = {
    (panel["title"], target["refId"]): target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
}
WITH_A_FAST_CLOCK = (
    "import time; true = time.time; time.time = lambda: true() + 60;"
    "from recur.cli.main import main; main(['operator'])"
)


class Watched:
    """An install with the chart's alerts, in which minutes are seconds and `for` is one second."""

    def __init__(self, install, space, mongo, prometheus):
        self.install, self.space, self.mongo, self.prometheus = install, space, mongo, prometheus

    def panel(self, title, reference="A", job="steady"):
        expression = QUERIES[title, reference].replace("$__rate_interval", "5m")
        return self.prometheus.query(expression.replace("$namespace", ".*").replace("$job", job))

    def figure(self, title):
        return [value for _, value in self.panel(title)]

    def alerts(self):
        rules = self.prometheus.rules()
        return {
            (name, alert["labels"].get("name")): alert["annotations"]["description"]
            for name, rule in rules.items()
            for alert in rule["alerts"]
            if alert["state"] == "firing"
        }

    def fires(self, *expected):
        """Waits until exactly these (alert, job) fire, and returns their descriptions."""

        def reached():
            seen = self.alerts()
            assert seen.keys() == set(expected)
            return seen

        seen = eventually(reached, timeout=90, interval=0.3, ignore=AssertionError)
        assert not [text for text in seen.values() if "error expanding" in text or "<no value>" in text]
        return seen


@pytest.fixture
def watched(cluster, tmp_path):
    name = f"watched-{secrets.token_hex(3)}"
    values = {"alerts": {"enabled": True}}
    with (
        Mongo(tmp_path, members=0) as mongo,
        Install(cluster, mongo, name, [name], values=values, max_in_flight_per_destination=1) as install,
    ):
        rules = json.dumps(install.manifests.one("PrometheusRule")["spec"]["groups"])
        rules = re.sub(r'"for": "\d+m"', '"for": "1s"', re.sub(r"\[(\d+)m", r"[\1s", rules))
        labels = {"job": install.manifests.one("Service")["metadata"]["name"], "namespace": install.namespace}
        space = Space(cluster, name, install.database, {"install": name})
        with Prometheus(tmp_path, labels, json.loads(rules)) as prometheus:
            yield Watched(install, space, mongo, prometheus)
        cluster.api.delete(space.jobs)


def test_the_dashboard_and_alerts_tell_which_job_is_unwell_and_why(watched, receiver):
    install, space, prometheus = watched.install, watched.space, watched.prometheus
    replicas = [install.replica(), install.replica()]
    prometheus.scrape(replicas)

    def create(name, schedule="@every 1s", **spec):
        space.create(name, schedule=schedule, http={"url": f"{receiver.url}/{name}"}, **spec)

    space.queue("wide", concurrency=10)
    create("steady", concurrencyPolicy="Queue", queue="wide")
    create("yearly", "@yearly")
    create("suspended", suspend=True)
    eventually(lambda: [value for _, value in prometheus.query("recur_mongodb_up")] == [1, 1], timeout=90)
    eventually(lambda: watched.figure("Active jobs") == [2] and watched.figure("Last success"))
    assert sorted(value for _, value in prometheus.query("recur_leader")) == [0, 1]
    eventually(lambda: prometheus.query("sum(recur_jobs)") == [({}, 3)])
    eventually(
        lambda: {(r["health"], r["state"]) for r in prometheus.rules().values()} == {("ok", "inactive")}
    )
    eventually(lambda: watched.figure("Leader") == [1] and watched.figure("Unhealthy") == [0])

    receiver.answers |= {"/failing": 404, "/paused": 503}
    create("failing")
    create("paused", pauseAfterFailures=1, resumeAfter=0, retry={"maxAttempts": 1})
    create("invalid", "0 0 30 2 *")
    unwell = ("RecurJobFailing", "failing"), ("RecurJobPaused", "paused"), ("RecurJobInvalid", "invalid")
    unwell += (("RecurJobFailing", "paused"),)
    assert f"{space.name}/failing is failing (HTTPStatus)." in watched.fires(*unwell)[unwell[0]]
    table = {
        ("failing", "Active", "HTTPStatus"),
        ("paused", "Paused", "TooManyFailures"),
        ("invalid", "Invalid", "InvalidSpec"),
    }
    title = "Failing, paused and invalid jobs"
    eventually(
        lambda: {(row["name"], row["phase"], row["reason"]) for row, _ in watched.panel(title)} == table
    )
    eventually(lambda: watched.figure("Paused") + watched.figure("Invalid") == [1, 1])

    # One request that hangs takes the destination's only place, and the others wait behind it.
    space.edit("failing", suspend=True)
    release = receiver.hold("/hanging")
    create("hanging", maxRuns=1)
    receiver.wait("hanging")
    create("late", None, runAt=soon())
    waiting = ("RecurJobOverdue", "late"), ("RecurJobFailing", "steady"), ("RecurBacklogGrowing", None)
    watched.fires(*unwell[1:], *waiting)
    release.set()

    def every_query_has_data():
        assert not [key for key in QUERIES if all(math.isnan(value) for _, value in watched.panel(*key))]
        return True

    watched.fires(*unwell[1:])
    space.request("yearly")
    eventually(every_query_has_data, ignore=AssertionError)
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        choices = {labels[label] for labels, _ in prometheus.query(selector.replace("$namespace", ".*"))}
        assert {"namespace": space.name, "job": "steady"}[variable["name"]] in choices


def test_alerts_tell_when_the_operator_cannot_fire(watched):
    install, prometheus = watched.install, watched.prometheus
    replicas = [install.replica(suspend_all="true")]
    replicas.append(install.replica(suspend_all="true", command=[sys.executable, "-c", WITH_A_FAST_CLOCK]))
    prometheus.scrape(replicas)
    held, leaderless = ("RecurAllSuspended", None), ("RecurNoLeader", None)
    watched.fires(held, ("RecurClockSkew", None))

    replicas[1].stop()
    watched.mongo.stop()
    watched.fires(held, leaderless, ("RecurMongoDBDown", None), ("RecurMongoDBErrors", None))
    assert watched.figure("MongoDB") == [0]

    replicas[0].stop()
    watched.mongo.start()
    watched.fires(leaderless)
    assert watched.figure("Leader") == [0]


def test_every_metric_is_in_the_manual(shared):
    exported = set(re.findall(r"^# TYPE (recur_\w+)", shared.replicas[0].get("/metrics").text, re.MULTILINE))
    manual = (CHART.parents[1] / "docs/monitor.md").read_text()
    assert set(re.findall(r"^\| `(recur_\w+)`", manual, re.MULTILINE)) == exported


def test_an_alert_tells_whose_history_is_evicted_early(watched, receiver):
    watched.prometheus.scrape([watched.install.replica(history_max_bytes="3000")])
    watched.space.create(
        "chatty", schedule="@every 1s", concurrencyPolicy="Queue", http={"url": receiver.url}
    )
    assert watched.space.name in eventually(lambda: watched.alerts().get(("RecurHistoryEvicted", None)), 120)
