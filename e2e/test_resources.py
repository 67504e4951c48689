"""`resource`: any object, made with a ServiceAccount's rights."""

import re
import shlex
import time

import pytest

from e2e.harness.process import eventually
from e2e.harness.space import condition, job_template, soon
from recur.api import RUN_REQUESTED_AT

MAPS = "/api/v1/configmaps"
TASKS = "/apis/example.com/v1/tasks"
MAP = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"day": "$(RECUR_SCHEDULED_DATE)"}}
TASK = {"apiVersion": "example.com/v1", "kind": "Task", "spec": {"title": "Review"}}
UNTIL = {"path": ".status.phase", "succeeded": ["Done"], "failed": ["Broken"]}


@pytest.fixture(scope="module", autouse=True)
def tasks(cluster):
    cluster.add_kind("example.com", "Task", "tasks")


def set_phase(space, task, phase):
    patch = f'{{"status":{{"phase":"{phase}"}}}}'
    space.kubectl(
        "patch",
        "tasks.example.com",
        task["metadata"]["name"],
        "--subresource=status",
        "--type=merge",
        "-p",
        patch,
    )


def test_an_object_is_created_with_its_first_status_and_outlives_the_job(space):
    space.grant(["create", "patch"], "example.com", "tasks", "tasks/status")
    at, labelled = soon(), {"metadata": {"labels": {"job": "$(RECUR_JOB_NAME)"}}, "status": {"phase": "Open"}}
    space.create("spawn", runAt=at, resource={"template": TASK | labelled})
    space.status("spawn", phase="Completed", runCount=1)
    (task,) = space.objects(TASKS)
    assert (task["spec"], task["status"]) == (TASK["spec"], {"phase": "Open"})
    assert task["metadata"]["labels"]["job"] == "spawn"
    assert task["metadata"]["annotations"]["recur.dev/scheduled-time"] == at
    assert "ownerReferences" not in task["metadata"]


def test_a_missing_grant_is_named_with_the_commands_that_fix_it(space):
    space.create("job", runAt=soon(), resource={"template": MAP})
    status = space.status("job", lastResult="Forbidden", phase="Active", consecutiveFailures=0)
    assert space.objects(MAPS) == []
    for command in re.findall(r"kubectl ([^&]+)", status["recentRuns"][0]["message"]):
        space.cluster.kubectl(*shlex.split(command))
    space.status("job", phase="Completed", runCount=1)
    assert space.objects(MAPS)[0]["data"] == {"day": status["recentRuns"][0]["scheduledTime"][:10]}


def test_a_job_gets_no_rights_beyond_its_account_and_namespace(space):
    space.grant(["create"], "", "configmaps")
    space.grant(["create"], "", "configmaps", account="other")
    elsewhere = MAP | {"metadata": {"namespace": "default"}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "spec": {}}  # which the operator itself may create
    space.create("borrow", runAt=soon(), resource={"template": job})
    space.create("other", runAt=soon(), resource={"template": MAP, "serviceAccountName": "other"})
    space.create("wide", runAt=soon(), resource={"template": {"apiVersion": "v1", "kind": "Namespace"}})
    space.create("elsewhere", runAt=soon(), resource={"template": elsewhere})
    assert (
        "may not create jobs.batch"
        in space.status("borrow", lastResult="Forbidden")["recentRuns"][0]["message"]
    )
    assert "may not act as" in space.status("other", lastResult="Forbidden")["recentRuns"][0]["message"]
    assert "not namespaced" in space.status("wide", lastResult="Failed")["recentRuns"][0]["message"]
    assert "namespace" in space.status("elsewhere", phase="Invalid")["conditions"][0]["message"]
    assert space.objects(MAPS) == space.objects() == []


def test_until_gives_an_object_a_result_and_overlap_control(space):
    space.grant(["create", "get"], "example.com", "tasks")
    space.create("job", schedule="@every 2s", resource={"template": TASK, "until": UNTIL})
    space.status("job", lambda s: any(run["reason"] == "Overlapping" for run in s.get("recentRuns", [])))
    (first,) = space.objects(TASKS)
    set_phase(space, first, "Done")
    space.status("job", runCount=1)
    set_phase(space, eventually(lambda: space.objects(TASKS)[1:])[0], "Broken")
    eventually(lambda: space.records("job", outcome="Failed", reason="ObjectFailed"))


def test_until_times_out(space):
    space.grant(["create", "get"], "example.com", "tasks")
    space.create("job", runAt=soon(), resource={"template": TASK, "until": UNTIL | {"timeout": "1s"}})
    assert condition(space.status("job", phase="Completed"), "Healthy") == ("False", "Timeout")


def test_history_limit_prunes_and_without_it_objects_stay(space):
    space.grant(["create", "list", "delete"], "", "configmaps")
    for name, limit in (("kept", {}), ("pruned", {"historyLimit": 1})):
        space.create(name, schedule="* * * * * *", maxRuns=3, resource={"template": MAP} | limit)
    last = space.status("pruned", phase="Completed")["recentRuns"][0]["objectName"]
    space.status("kept", phase="Completed")
    eventually(lambda: len(space.objects(MAPS)) == 4)
    assert last in [found["metadata"]["name"] for found in space.objects(MAPS)]


def test_an_unknown_kind_waits_and_a_bad_object_fails(space):
    space.grant(["create"], "", "configmaps")
    space.create("unknown", runAt=soon(), resource={"template": MAP | {"kind": "ConfigMop"}})
    space.create("bad", runAt=soon(), resource={"template": MAP | {"dota": {}}})
    space.status("unknown", lastResult="KindNotFound", phase="Active")
    assert "dota" in space.status("bad", phase="Completed")["recentRuns"][0]["message"]


def test_guarantee_6_a_changed_document_changes_nothing_that_is_sent(own, receiver):
    space, operator = own.space, own.start()
    uid = space.create("job", schedule="@manual", http={"url": f"{receiver.url}/real"})["metadata"]["uid"]
    space.status("job")
    operator.stop(15)
    stored = space.database.jobs.find_one({"_id": uid})
    assert str(receiver.port) not in str(stored)
    forged = {
        "http": {"url": f"{receiver.url}/forged"},
        "name": "forged",
        "schedule": "* * * * * *",
        "next": 1,
    }
    space.database.jobs.update_one({"_id": uid}, {"$set": forged})
    space.database.jobs.insert_one(stored | forged | {"_id": "made-up"})
    own.start()
    eventually(lambda: space.database.jobs.count_documents({}) == 1)
    space.annotate("job", {RUN_REQUESTED_AT: soon()})
    receiver.wait("job")
    time.sleep(1.2)
    assert [(arrival.job, arrival.path) for arrival in receiver.arrivals] == [("job", "/real")]


def test_an_object_that_the_spec_no_longer_describes_is_not_taken_for_deleted(own):
    space, first = own.space, own.start()
    space.grant(["create", "get"], "example.com", "tasks")
    for name in ("same", "changed", "moved"):
        space.create(name, runAt=soon(), resource={"template": TASK, "until": UNTIL})
        space.status(name, lambda s: "object" in s.get("active", [{}])[0])
    first.stop(15)
    space.edit("changed", resource=None, jobTemplate=job_template())
    space.edit("moved", resource={"template": {"apiVersion": "example.com/v2"}})
    own.start()
    assert space.status("changed", phase="Completed")["recentRuns"][0]["reason"] == "SpecChanged"
    for task in space.objects(TASKS):
        set_phase(space, task, "Done")
    space.status("same", phase="Completed", runCount=1)
    space.status("moved", phase="Completed", runCount=1)
    assert len(space.objects(TASKS)) == 3 and space.objects() == []
