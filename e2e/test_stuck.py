"""Troubles that take ten minutes or an hour to count, with those times shortened. There is no scheduler."""

from e2e.chaos.seat import Seat
from e2e.harness.cluster import MERGE
from e2e.harness.process import eventually
from e2e.harness.space import condition, job_template, soon


def test_a_pod_that_is_not_scheduled_or_not_created_and_an_attempt_that_blocks(own, mongo, receiver):
    space, http = own.space, {"url": receiver.url}
    receiver.hold("/")
    space.kubectl("create", "quota", "none", "--hard=pods=0", "--scopes=Terminating")
    refused = job_template()
    refused["spec"]["template"]["spec"]["activeDeadlineSeconds"] = 600  # which puts it under that quota
    with Seat(own, mongo, CHAOS_STUCK_AFTER="3"):
        space.create("unscheduled", runAt=soon(), jobTemplate=job_template())
        space.create("refused", runAt=soon(), jobTemplate=refused)
        queue = {"concurrencyPolicy": "Queue", "missedRunPolicy": "RunAll"}
        space.create("slow", schedule="@every 2s", http=http, **queue)
        space.create("holder", runAt=soon(), concurrencyKey="k", http=http)
        space.create("waiter", runAt=soon(1), concurrencyKey="k", http=http)
        reasons = {
            "unscheduled": "Unscheduled",
            "refused": "FailedCreate",
            "slow": "Blocked",
            "holder": "Blocked",
        }
        for name, reason in reasons.items():
            assert condition(space.status(name, lastResult=reason, timeout=90), "Healthy") == (
                "False",
                reason,
            )
            eventually(lambda name=name: ("Warning", "Failing") in space.events(name))
        assert "quota" in space.status("refused")["message"]


def test_a_container_that_ran_out_of_memory_is_named(space):
    """The pod's status is written as a kubelet would: the test node has no cgroups to kill it with."""
    space.create("job", runAt=soon(), jobTemplate=job_template())
    pods = f"/api/v1/namespaces/{space.name}/pods"
    (pod,) = eventually(lambda: space.api.get(pods).json()["items"])
    killed = {"name": "main", "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}
    patch = {"status": {"phase": "Failed", "containerStatuses": [killed]}}
    space.api.patch(f"{pods}/{pod['metadata']['name']}/status", json=patch, headers=MERGE).raise_for_status()
    (run,) = space.status("job", phase="Completed")["recentRuns"]
    assert run["message"].endswith("Container main exited with code 137 (OOMKilled)")
