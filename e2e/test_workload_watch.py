"""The watches on Jobs and pods, and what happens without them. Pods' status is written as a kubelet would."""

import copy

import pytest

from e2e.harness.chart import apply
from e2e.harness.cluster import MERGE
from e2e.harness.process import eventually
from e2e.harness.space import job_template, soon
from recur.api import SERIES_LABEL


def pod_of(space, job):
    pods = f"/api/v1/namespaces/{space.name}/pods?labelSelector=job-name={job['metadata']['name']}"
    return eventually(lambda: space.api.get(pods).json()["items"])[0]


def fail_to_pull(space, pod):
    waiting = {"name": "main", "state": {"waiting": {"reason": "ErrImagePull", "message": "not found"}}}
    where = f"/api/v1/namespaces/{space.name}/pods/{pod['metadata']['name']}/status"
    patch = {"status": {"containerStatuses": [waiting]}}
    space.api.patch(where, json=patch, headers=MERGE).raise_for_status()


def withdraw(install, resource, *verbs):
    for role in copy.deepcopy(install.manifests.of("Role")):
        for rule in role["rules"]:
            if rule["resources"] == [resource]:
                rule["verbs"] = [verb for verb in rule["verbs"] if verb not in verbs]
        apply(install.cluster, role)


def started_job(space):
    space.create("job", runAt=soon(), jobTemplate=job_template())
    space.status("job", lambda s: "object" in s.get("active", [{}])[0])
    return space.objects()[0]


def test_a_stuck_pod_is_diagnosed_from_the_watch_alone(own):
    space, operator = own.space, own.start()
    job = started_job(space)
    pod = pod_of(space, job)
    assert pod["metadata"]["labels"][SERIES_LABEL] == job["metadata"]["labels"][SERIES_LABEL]
    withdraw(own, "pods", "list")
    # Another kopf operator's finalizer must be left alone.
    finalizer = (
        '[{"op":"add","path":"/metadata/finalizers/-","value":"kopf.zalando.org/KopfFinalizerMarker"}]'
    )
    space.kubectl("patch", "pod", pod["metadata"]["name"], "--type=json", "-p", finalizer)
    fail_to_pull(space, pod)
    assert "not found" in space.status("job", lastResult="ErrImagePull", timeout=60)["message"]
    assert "forbidden" not in operator.log.read_text()


def test_a_job_whose_pods_lack_the_label_is_followed_and_diagnosed(own):
    """Release 0.1.0 made such Jobs."""
    space, first = own.space, own.start()
    job = started_job(space)
    first.stop(15)
    space.kubectl("delete", "job", job["metadata"]["name"], "--cascade=foreground")
    metadata = {key: job["metadata"][key] for key in ("name", "labels", "annotations", "ownerReferences")}
    space.apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, **job_template()})
    pod = pod_of(space, job)
    assert SERIES_LABEL not in pod["metadata"]["labels"]
    fail_to_pull(space, pod)
    own.start()
    space.status("job", lastResult="ErrImagePull", timeout=60)
    space.finish(job)
    space.status("job", phase="Completed", runCount=1)


@pytest.mark.parametrize("verbs", [["watch"], ["list", "watch"]], ids="-".join)
def test_refused_watches_stop_neither_requests_nor_jobs(own, receiver, verbs):
    space = own.space
    withdraw(own, "jobs", *verbs)
    withdraw(own, "pods", "watch")
    operator = own.start()
    space.create("request", runAt=soon(), http={"url": receiver.url})
    receiver.wait("request")
    job = started_job(space)
    fail_to_pull(space, pod_of(space, job))
    space.status("job", lastResult="ErrImagePull", timeout=60)
    space.finish(job)
    space.status("job", phase="Completed", runCount=1)
    assert "forbidden" in operator.log.read_text()
    assert operator.get("/readyz").is_success
