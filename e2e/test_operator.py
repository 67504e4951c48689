"""The process: starting, settings, probes, downtime and the size of history."""

import json
import signal
import subprocess
import time

import pytest

from e2e.harness.cluster import Cluster
from e2e.harness.mongo import Mongo
from e2e.harness.operator import RECUR, clean_environment
from e2e.harness.process import eventually, free_port
from e2e.harness.space import condition, job_template, soon
from recur.api import RUN_REQUESTED_AT
from recur.api.values import instant, stamp


def refusal(env):
    """The one line with which the operator refuses to start."""
    env = (
        clean_environment()
        | {"RECUR_LISTEN": f"127.0.0.1:{free_port()}"}
        | {k: str(v) for k, v in env.items()}
    )
    done = subprocess.run([RECUR, "operator"], env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RECUR_MONGODB_URI", ""),
        ("RECUR_MONGODB_URI", "mongodb://me:hunter@2@127.0.0.1/x"),
        ("RECUR_MONGODB_URI", "mongodb://me:hunter/2@127.0.0.1/x"),
        ("RECUR_MONGODB_URI", "mongodb://127.0.0.1/x?authSource=$external&authMechanism=MONGODB-AWS"),
        ("RECUR_ALLOW_NETWORKS", "10.0.0.0/33"),
        ("RECUR_DRAIN_TIMEOUT", "150"),
        ("RECUR_LISTEN", "8080"),
        ("RECUR_SUSPEND_ALL", "perhaps"),
        ("RECUR_LABEL_SELECTOR", "a in b"),
    ],
)
def test_a_bad_setting_gives_one_line(cluster, mongo, name, value):
    line = refusal({"KUBECONFIG": cluster.kubeconfig, "RECUR_MONGODB_URI": mongo.uri("unused"), name: value})
    assert name in line and "hunter" not in line


def test_a_missing_certificate_file_is_named(cluster):
    uri = "mongodb://me:hunter2@127.0.0.1/x?tls=true&tlsCAFile=/absent/ca.crt"
    line = refusal({"KUBECONFIG": cluster.kubeconfig, "RECUR_MONGODB_URI": uri})
    assert "tlscafile" in line.lower() and "percent" not in line and "hunter" not in line


def test_no_cluster_no_crd_and_no_rights_give_one_line(tmp_path, mongo):
    env = {"RECUR_MONGODB_URI": mongo.uri("unused")}
    assert "KUBECONFIG" in refusal(env | {"KUBECONFIG": tmp_path / "absent"})
    with Cluster(tmp_path, crds=False, controllers=False) as bare:
        assert "recurringjobs.recur.dev is not installed" in refusal(env | {"KUBECONFIG": bare.kubeconfig})
        assert "Unauthorized" in refusal(env | {"KUBECONFIG": bare.write_kubeconfig("nobody", "wrong")})


def test_an_unreachable_mongodb_is_retried_with_the_password_masked(own, receiver, tmp_path):
    late = Mongo(tmp_path, members=0)
    locked = own.replica(mongodb_uri=f"mongodb://me:hunter2@127.0.0.1:{free_port()}/x")
    locked.until(lambda: "MongoDB call failed" in locked.log.read_text())
    assert (locked.get("/readyz").status_code, locked.get("/healthz").status_code) == (503, 200)
    assert locked.metric("recur_mongodb_errors_total") > 0
    assert locked.stop(signal.SIGTERM) == 0
    assert "hunter2" not in locked.log.read_text()
    assert all(json.loads(line) for line in locked.log.read_text().splitlines())

    waiting = own.replica(mongodb_uri=late.uri("x"))
    own.space.create("job", runAt=soon(), http={"url": receiver.url})
    waiting.until(lambda: "MongoDB call failed" in waiting.log.read_text())
    with late:
        waiting.ready()
        receiver.wait("job")


def test_each_missed_run_policy_after_downtime(own, receiver):
    space, first, http = own.space, own.start(), {"url": receiver.url}
    start = int(time.time()) + 8
    series = {"schedule": "* * * * * *", "startAt": stamp(start), "endAt": stamp(start + 3), "http": http}
    space.create("once", **series)
    space.create("all", missedRunPolicy="RunAll", catchUpInterval="400ms", **series)
    space.create("deadline", startingDeadlineSeconds=1, **series)
    space.status("deadline")
    assert first.stop(signal.SIGTERM) == 0
    assert receiver.arrivals == []
    time.sleep(start + 4.2 - time.time())
    own.start()
    for name in ("once", "all", "deadline"):
        space.status(name, phase="Completed")
    offsets = {
        name: [instant(a.scheduled) - start for a in receiver.of(name)]
        for name in ("once", "all", "deadline")
    }
    assert offsets == {"once": [3], "all": [0, 1, 2, 3], "deadline": []}
    assert receiver.of("all")[-1].at - space.records("all")[0]["startTime"].timestamp() > 0.4
    eventually(lambda: space.records("once") and space.records("deadline"))
    dropped = [(r["name"], r["reason"], r["count"]) for r in own.database.runs.find({"outcome": "Skipped"})]
    assert sorted(dropped) == [("deadline", "DeadlineExceeded", 4), ("once", "Missed", 3)]


def test_run_all_goes_back_a_thousand_occurrences_and_counts_the_rest(own, receiver):
    space, first = own.space, own.start()
    spec = {"missedRunPolicy": "RunAll", "catchUpInterval": "1h", "http": {"url": receiver.url}}
    space.create("job", schedule="@daily", **spec)
    space.status("job")
    assert first.stop(signal.SIGTERM) == 0
    day, today = 86400, int(time.time()) // 86400 * 86400
    stopped = {"cursor": today - 1500 * day, "next": today - 1499 * day}  # as a long outage would leave it
    own.database.jobs.update_one({}, {"$set": stopped})
    own.start()
    passed_over = (instant(receiver.wait("job")[0].scheduled) - stopped["next"]) / day
    assert passed_over == 500 or (passed_over == 501 and time.time() > today + day)
    assert [record["count"] for record in space.records("job", reason="Missed")] == [passed_over]


def test_suspend_all_mirrors_and_fires_nothing_and_lifting_it_catches_nothing_up(own, receiver):
    space, held = own.space, own.start(suspend_all="true")
    spec = {"schedule": "* * * * * *", "missedRunPolicy": "RunAll", "http": {"url": receiver.url}}
    space.create("job", {RUN_REQUESTED_AT: soon()}, **spec)
    assert "RECUR_SUSPEND_ALL" in space.status("job", phase="Suspended")["runRequests"][0]["refusal"]
    time.sleep(2)
    held.stop(signal.SIGTERM)
    assert receiver.arrivals == [] and own.database.jobs.count_documents({}) == 1
    lifted = time.time()
    own.start()
    assert instant(receiver.wait("job")[0].scheduled) > lifted


def test_history_is_kept_within_its_size(own, receiver):
    space = own.space
    own.start(history_max_bytes="9000", max_job_metrics="1")
    receiver.answers["/bad"] = 404
    space.create("bad", runAt=soon(), http={"url": f"{receiver.url}/bad"})
    space.status("bad", phase="Completed")
    asks = {RUN_REQUESTED_AT: soon(), "recur.dev/run-range": "2026-01-01T00:01:00Z/2026-01-01T00:50:00Z"}
    space.create("good", asks, schedule="* * * * *", suspend=True, http={"url": receiver.url})
    space.status("good", runCount=50)
    eventually(lambda: own.database.command("collStats", "runs")["size"] <= 9000)
    kept = space.records("good")
    assert kept[-1]["scheduledTime"].minute == 50 and kept[0]["scheduledTime"].minute == 51 - len(kept)
    assert len(space.records("bad")) == 1
    assert own.leader().metric("recur_history_evicted_total", job_namespace=space.name) >= 25
    per_job = [
        line
        for line in own.leader().get("/metrics").text.splitlines()
        if line.startswith("recur_job_healthy")
    ]
    assert per_job == [f'recur_job_healthy{{job_namespace="{space.name}",name="bad"}} 0.0']


def test_guarantee_9_no_spec_secret_or_job_takes_the_operator_down(own, receiver):
    space, first = own.space, own.start()
    for depth in (700, 9000):
        manifest = json.dumps(
            space.manifest(f"deep-{depth}", schedule="* * * * * *", http={"url": receiver.url, "json": 0})
        )
        deep = manifest.replace('"json": 0', '"json": ' + "[" * depth + "]" * depth)
        assert space.api.post(
            space.jobs, content=deep, headers={"Content-Type": "application/json"}
        ).is_success
    space.secret("odd", {"url": "http://[::1%é]/"})
    space.create(
        "odd", schedule="* * * * * *", http={"urlFrom": {"secretKeyRef": {"name": "odd", "key": "url"}}}
    )
    huge = {
        "metadata": {"name": "huge", "labels": {"recur.dev/series": "x"}},
        **job_template(args=["<" * 900_000]),
    }
    huge["spec"]["suspend"] = True
    space.api.post(f"/apis/batch/v1/namespaces/{space.name}/jobs", json=huge).raise_for_status()
    space.create("good", schedule="* * * * * *", http={"url": receiver.url})
    receiver.wait("good", 3)
    space.status("odd", lambda status: condition(status, "Healthy") == ("False", "SecretInvalid"))
    assert first.stop(signal.SIGTERM) == 0
    again = own.start()  # from a listing, this time
    eventually(lambda: again.metric("recur_jobs", phase="Invalid") == 2)
    receiver.wait("good", len(receiver.of("good")) + 1)
    assert "started again" not in first.log.read_text()
