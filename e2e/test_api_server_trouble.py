"""An API server that is overloaded or briefly away."""

import asyncio
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from e2e.harness.cluster import Cluster
from e2e.harness.front import Gateway
from e2e.harness.install import Install
from e2e.harness.operator import RECUR, clean_environment
from e2e.harness.process import eventually, free_port
from e2e.harness.space import Space, job_template, soon
from e2e.harness.webhook import webhook
from recur.kube.client import ApiError, Kube


@pytest.fixture
def gateway(cluster):
    with Gateway(cluster) as started:
        yield started


def through(gateway, space):
    file = space.cluster.write_kubeconfig(f"via-{space.name}", space.cluster.token, space.name, gateway.port)
    return {"KUBECONFIG": str(file)}


@pytest.mark.parametrize("faults", [[429, 429], [503, 502], ["lost"]])
def test_a_command_outlasts_passing_faults(space, gateway, faults):
    space.create("job", schedule="@yearly", http={"url": "http://a"})
    gateway.faults = {"GET": list(faults), "PATCH": list(faults)}
    done = space.recur("suspend", "job", env=through(gateway, space))
    assert done.returncode == 0, done.stderr
    assert space.get("job")["spec"]["suspend"] is True
    assert gateway.faults == {"GET": [], "PATCH": []}


def test_a_request_whose_answer_is_lost_runs_once(space, gateway, receiver):
    space.create("job", schedule="@manual", http={"url": receiver.url})
    space.status("job")
    gateway.faults = {"POST": ["lost"]}
    done = space.recur("run", "job", "--wait", env=through(gateway, space))
    assert done.returncode == 0, done.stderr
    space.status("job", runCount=1)
    assert len(space.api.get(space.requests).json()["items"]) == len(receiver.arrivals) == 1


def test_a_wait_for_a_run_outlasts_an_outage(space, gateway, receiver):
    space.create("job", schedule="@manual", http={"url": receiver.url})
    release, env = receiver.hold("/"), clean_environment() | through(gateway, space)
    with subprocess.Popen([RECUR, "run", "job", "--wait"], env=env, stdout=subprocess.PIPE) as waiting:
        receiver.wait("job")
        gateway.faults = {"GET": [503, "lost", 429]}
        eventually(lambda: not gateway.faults["GET"])
        release.set()
        assert b"1 succeeded" in waiting.communicate()[0]
    assert waiting.returncode == 0


def test_a_start_outlasts_a_server_that_is_away_and_then_overloaded(own, receiver):
    gateway = Gateway(own.cluster)
    file = own.cluster.write_kubeconfig("late", own.token, own.namespace, gateway.port)
    operator = own.replica(env={"KUBECONFIG": file})
    operator.until(lambda: "Waiting for the API server" in operator.log.read_text())
    gateway.faults = {"GET": [429, 503, 429], "POST": [429]}
    with gateway:
        operator.ready()
        own.space.create("job", runAt=soon(), http={"url": receiver.url})
        receiver.wait("job")
        operator.stop()


def test_a_start_that_waits_can_be_stopped(own):
    file = own.cluster.write_kubeconfig("never", own.token, own.namespace, free_port())
    operator = own.replica(env={"KUBECONFIG": file})
    operator.until(lambda: "cannot reach the API server" in operator.log.read_text())
    assert operator.stop(signal.SIGTERM, timeout=20) == 0


def queued(cluster):
    """How many requests of ServiceAccounts wait in the API server."""
    name = "apiserver_flowcontrol_current_inqueue_requests"
    lines = [line for line in cluster.api.get("/metrics").text.splitlines() if line.startswith(name)]
    samples = [s for family in text_string_to_metric_families("\n".join(lines)) for s in family.samples]
    return sum(sample.value for sample in samples if sample.labels["priority_level"] == "workload-low")


def test_the_lease_is_renewed_while_job_creates_fill_the_api_server(tmp_path, mongo):
    few_seats = ["--max-requests-inflight=20", "--max-mutating-requests-inflight=10"]
    with (
        Cluster(tmp_path, controllers=False, flags=few_seats) as cluster,
        Install(cluster, mongo, "crowded") as install,
    ):
        operator, space = install.start(), Space(cluster, "shop", None)
        with webhook(space, "batch", "jobs", "CREATE", "Ignore") as hanging:
            release = hanging.hold("/")
            at = soon(8)
            with ThreadPoolExecutor(4) as pool:
                list(
                    pool.map(
                        lambda n: space.create(f"job-{n}", runAt=at, jobTemplate=job_template()), range(100)
                    )
                )
            eventually(lambda: queued(cluster) > 20)

            lease, renewals = (
                f"/apis/coordination.k8s.io/v1/namespaces/{install.namespace}/leases/recur",
                set(),
            )
            eventually(
                lambda: renewals.add(cluster.api.get(lease).json()["spec"]["renewTime"]) or len(renewals) > 3
            )
            assert queued(cluster) > 20 and operator.leading()
            release.set()
            eventually(lambda: len(space.objects()) == 100, timeout=90)


def test_a_refusal_just_after_an_outage_is_waited_out_because_rbac_may_not_be_loaded_yet(space, gateway):
    async def statuses():
        kube, found = await Kube.connect(through(gateway, space)["KUBECONFIG"]), []
        gateway.faults = {"POST": [403, "lost", 403]}
        while gateway.faults["POST"]:
            with pytest.raises(ApiError) as raised:
                await kube.request("POST", space.jobs, {})
            found.append((raised.value.status, raised.value.retryable))
        await kube.close()
        return found

    assert asyncio.run(statuses()) == [(403, False), (0, True), (503, True)]
