"""Why a Job is stuck, for the cases that take ten minutes. The others are tested on a real node."""

import pytest

from recur.actions.diagnosis import is_same_problem, needs_warnings, never_started, why_failed, why_stuck
from recur.api.values import stamp
from recur.kube import jobs, pods
from recur.model import Health

WARNINGS = {
    "job": pods.Cause("FailedCreate", "exceeded quota"),
    "pod": pods.Cause("FailedAttachVolume", "in use"),
}


def job(suspend=False, **status):
    metadata = {"namespace": "n", "uid": "job", "creationTimestamp": stamp(0)}
    return jobs.summarize({"metadata": metadata, "spec": {"suspend": suspend}, "status": status})


def pod(spec=None, **status):
    metadata = {"name": "p", "uid": "pod", "creationTimestamp": stamp(0)}
    spec = {"nodeName": "node"} if spec is None else spec
    return pods.summarize({"metadata": metadata, "spec": spec, "status": {"phase": "Pending"} | status})


def unscheduled(reason):
    return pod(
        {}, conditions=[{"type": "PodScheduled", "status": "False", "reason": reason, "message": "0/3 nodes"}]
    )


@pytest.mark.parametrize(
    ("summary", "found", "reason"),
    [
        (job(), [], "FailedCreate"),
        (job(suspend=True), [], None),
        (job(startTime=stamp(300)), [], None),
        (job(failed=1), [], "FailedCreate"),
        (job(active=1), [unscheduled("Unschedulable")], "Unschedulable"),
        (job(active=1), [unscheduled("SchedulingGated")], None),
        (job(active=1), [pod({})], "Unscheduled"),
        (job(active=1), [pod()], "FailedAttachVolume"),
        (job(active=1), [pod(phase="Running")], None),
    ],
)
def test_what_is_stuck_after_ten_minutes_and_not_before(summary, found, reason):
    assert why_stuck(summary, found, WARNINGS, 599) is None
    stuck = why_stuck(summary, found, WARNINGS if needs_warnings(summary, found, 600) else {}, 600)
    assert (stuck and stuck.reason) == reason


def test_a_job_has_started_once_a_container_has_or_while_an_init_container_runs():
    waiting, running = ({"name": "c", "state": {state: {}}} for state in ("waiting", "running"))
    sidecar = {"nodeName": "node", "initContainers": [{"name": "c", "restartPolicy": "Always"}]}
    assert never_started(job(active=1), [pod(containerStatuses=[waiting])], stuck=True)
    assert never_started(job(active=1), [pod(sidecar, initContainerStatuses=[running])], stuck=True)
    assert not never_started(job(active=1), [pod(initContainerStatuses=[running])], stuck=True)
    assert not never_started(job(active=1), [pod(containerStatuses=[waiting, running])], stuck=True)
    assert not never_started(job(active=1), [], stuck=True)
    assert not never_started(job(active=1, failed=1), [pod()], stuck=True)
    migrated = [pod(initContainerStatuses=[{"name": "c", "state": {"terminated": {"exitCode": 0}}}])]
    assert [never_started(job(active=1), migrated, stuck) for stuck in (False, True)] == [False, True]


def test_a_failure_names_the_container_and_an_eviction():
    killed = {"name": "dump", "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}
    found = pod(phase="Failed", reason="Evicted", message="low on memory", containerStatuses=[killed])
    assert why_failed(found.exits[0], [found], None) == (
        "A pod was ended: Evicted: low on memory. Container dump exited with code 137 (OOMKilled)"
    )


def test_a_bad_image_is_one_problem_under_both_of_its_names():
    pull, back_off, other = (
        Health("Deferred", r, r) for r in ("ErrImagePull", "ImagePullBackOff", "FailedMount")
    )
    assert [is_same_problem(pull, new) for new in (back_off, other, None)] == [True, False, False]
