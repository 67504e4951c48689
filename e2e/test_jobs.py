"""`jobTemplate`, with the real Job controller and garbage collector."""

import signal
import time

from e2e.chaos.seat import Seat
from e2e.harness.front import Gateway
from e2e.harness.process import eventually
from e2e.harness.space import condition, job_template, soon
from recur.api import RUN_REQUESTED_AT


def made(space, count=1):
    return eventually(lambda: len(found := space.objects()) >= count and found)


def test_a_job_is_created_followed_and_deleted_with_its_parent(space):
    at, template = soon(), job_template(env=[{"name": "FILE", "value": "$(RECUR_SCHEDULED_DATE).tar"}])
    template["metadata"] = {"labels": {"tier": "batch"}, "annotations": {"note": "kept"}}
    manifest = space.manifest("backup", {"parent": "only"}, runAt=at, jobTemplate=template)
    manifest["metadata"]["labels"] = {"parent": "only"}
    space.apply(manifest)
    (job,) = made(space)
    (active,) = space.status("backup", lambda s: "object" in s.get("active", [{}])[0])["active"]
    assert active["object"] == {"apiVersion": "batch/v1", "kind": "Job", "name": job["metadata"]["name"]}
    assert job["metadata"]["labels"] == {
        "tier": "batch",
        "recur.dev/series": space.get("backup")["metadata"]["uid"],
    }
    assert job["metadata"]["annotations"].pop("recur.dev/template-hash")
    assert job["metadata"]["annotations"] == {
        "note": "kept",
        "batch.kubernetes.io/cronjob-scheduled-timestamp": at,
        "recur.dev/scheduled-time": at,
        "recur.dev/occurrence-date": at[:10],
        "recur.dev/run-id": active["runId"],
    }
    env = job["spec"]["template"]["spec"]["containers"][0]["env"]
    assert [(entry["name"], entry.get("value", "")) for entry in env] == [
        ("RECUR_RUN_ID", active["runId"]),
        ("RECUR_JOB_NAME", "backup"),
        ("RECUR_NAMESPACE", space.name),
        ("RECUR_SCHEDULED_TIME", at),
        ("RECUR_SCHEDULED_DATE", at[:10]),
        ("RECUR_LAST_SUCCESS_TIME", ""),
        ("FILE", "$(RECUR_SCHEDULED_DATE).tar"),
    ]
    space.finish(job)
    status = space.status("backup", phase="Completed", runCount=1)
    assert status["recentRuns"][0]["objectName"] == job["metadata"]["name"]
    space.delete("backup")
    eventually(lambda: not space.objects(), timeout=90)


def test_a_job_has_the_labels_that_a_cronjob_would_give_it(space):
    template = job_template()
    template["spec"]["template"]["metadata"] = {"labels": {"app": "backup"}}
    cronjob = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "old"}}
    space.apply(cronjob | {"spec": {"schedule": "@yearly", "jobTemplate": template}})
    space.kubectl("create", "job", "old", "--from=cronjob/old")
    space.create("new", runAt=soon(), jobTemplate=template)
    (job,) = made(space)
    selected = space.kubectl("get", "jobs", "-l", "app=backup", "-o=name").stdout.split()
    assert selected == [f"job.batch/{job['metadata']['name']}", "job.batch/old"]


def test_a_job_that_succeeds_and_is_deleted_during_a_failover_has_succeeded(own):
    space, leader = own.space, own.start()
    eventually(leader.leading)
    own.start()
    space.create("job", runAt=soon(), jobTemplate=job_template())
    space.status("job", lambda s: "object" in s.get("active", [{}])[0])
    leader.stop()
    (job,) = space.objects()
    space.finish(job)
    space.kubectl("wait", "--for=condition=Complete", f"job/{job['metadata']['name']}")
    space.kubectl("delete", "job", job["metadata"]["name"])  # as ttlSecondsAfterFinished does
    space.status("job", phase="Completed", runCount=1, lastResult="Succeeded", timeout=60)
    assert space.objects() == []


def test_a_failed_or_deleted_job_is_not_retried(space):
    for name in ("failing", "removed"):
        space.create(name, runAt=soon(), retry={"initialDelay": "100ms"}, jobTemplate=job_template())
    failing, removed = sorted(made(space, 2), key=lambda job: job["metadata"]["name"])
    space.finish(failing, "Failed")
    space.kubectl("delete", "job", removed["metadata"]["name"])
    for name, reason in (("failing", "JobFailed"), ("removed", "Deleted")):
        status = space.status(name, phase="Completed", consecutiveFailures=0)
        assert (condition(status, "Completed"), condition(status, "Healthy")) == (
            ("True", "Failed"),
            ("False", reason),
        )
    assert len(space.objects()) == 1


def test_finished_jobs_are_pruned_to_the_history_limits(space):
    space.create("job", schedule="@manual", successfulJobsHistoryLimit=1, jobTemplate=job_template())
    names = []
    for number, phase in enumerate(["Succeeded", "Failed", "Succeeded", "Failed"]):
        space.annotate("job", {RUN_REQUESTED_AT: soon(number)})
        (job,) = eventually(lambda: [job for job in space.objects() if job["metadata"]["name"] not in names])
        names.append(job["metadata"]["name"])
        space.finish(job, phase)
        space.status("job", lambda s: len(s.get("recentRuns", [])) == len(names))
    eventually(lambda: {job["metadata"]["name"] for job in space.objects()} == set(names[2:]))
    space.edit("job", successfulJobsHistoryLimit=0)
    eventually(lambda: [job["metadata"]["name"] for job in space.objects()] == names[3:])


def test_a_template_that_the_api_server_would_refuse_is_invalid_at_once(space):
    space.create("typo", schedule="@yearly", jobTemplate=job_template(imagee="x"))
    space.create("value", schedule="@yearly", jobTemplate=job_template(name="Not A Name"))
    for name, word in (("typo", "imagee"), ("value", "Not A Name")):
        status = space.status(name, phase="Invalid")
        assert condition(status, "Stalled") == ("True", "InvalidSpec")
        assert word in status["conditions"][0]["message"]
    space.edit("typo", jobTemplate=job_template())
    space.status("typo", phase="Active")


def test_a_name_of_253_characters_with_dots_gives_a_valid_job(space):
    name = ".".join(["a" * 38, "b" * 63, "c" * 63, "d" * 63, "e" * 22])
    assert len(name) == 253
    space.create(name, runAt=soon(), jobTemplate=job_template())
    space.finish(made(space)[0])
    space.status(name, phase="Completed", runCount=1)
    eventually(lambda: ("Normal", "Completed") in space.events(name))


def test_replace_deletes_the_running_job(space):
    space.create(
        "job", schedule="@every 3s", maxRuns=2, concurrencyPolicy="Replace", jobTemplate=job_template()
    )
    status = space.status("job", lambda s: "recentRuns" in s, scheduledRunCount=2, consecutiveFailures=0)
    (replaced,) = status["recentRuns"]
    assert replaced["outcome"] == "Replaced"
    assert condition(status, "Healthy") is None
    (job,) = made(space)
    assert job["metadata"]["name"] != replaced["objectName"]


def test_a_quota_defers_the_run_and_counts_against_nothing(space):
    space.kubectl("create", "quota", "none", "--hard=count/jobs.batch=0")
    space.create("job", runAt=soon(), retry={"maxAttempts": 1}, jobTemplate=job_template())
    space.status("job", lastResult="QuotaExceeded", phase="Active", consecutiveFailures=0)
    space.kubectl("delete", "quota", "none")
    space.finish(made(space)[0])
    space.status("job", phase="Completed", runCount=1, scheduledRunCount=1)


def test_guarantee_3_a_job_is_adopted_and_never_made_again(own):
    space, first = own.space, own.start()
    for name in ("finishes", "runs-on", "vanishes"):
        space.create(name, runAt=soon(), jobTemplate=job_template())
        space.status(name, lambda s: "object" in s.get("active", [{}])[0])
    finishes, runs_on, vanishes = sorted(space.objects(), key=lambda job: job["metadata"]["name"])
    assert first.stop(signal.SIGTERM, timeout=30) == 0  # it does not wait for Jobs
    space.finish(finishes)
    space.kubectl("delete", "job", vanishes["metadata"]["name"])
    own.start()
    space.status("finishes", phase="Completed", runCount=1)
    assert condition(space.status("vanishes", phase="Completed"), "Healthy") == ("False", "Deleted")
    space.finish(runs_on)
    space.status("runs-on", phase="Completed", runCount=1, scheduledRunCount=1)
    time.sleep(0.5)
    assert {job["metadata"]["uid"] for job in space.objects()} == {
        job["metadata"]["uid"] for job in (finishes, runs_on)
    }


def test_guarantee_3_a_job_made_just_before_a_crash_is_adopted_even_if_the_spec_is_edited(
    own, mongo, receiver
):
    space = own.space
    with Seat(own, mongo) as seat:
        seat.order(crash="create")
        space.create("job", runAt=soon(2), jobTemplate=job_template())
        seat.replica.child.wait(40)
    (job,) = space.objects()
    release = receiver.hold("/")
    space.create("blocker", runAt=soon(), http={"url": receiver.url})
    operator = own.start(max_in_flight="1")
    receiver.wait("blocker")
    eventually(lambda: operator.metric("recur_backlog") == 1)  # adopted, and waiting for room
    space.edit("job", suspend=True)
    space.status("job", phase="Suspended")
    release.set()
    space.finish(job)
    space.status("job", runCount=1)
    assert len(space.objects()) == 1


def test_an_edit_replaces_a_job_that_has_not_started_even_if_the_deletions_answer_is_lost(own):
    space = own.space
    with Gateway(own.cluster) as gateway:
        kubeconfig = own.cluster.write_kubeconfig("lossy", own.token, own.namespace, gateway.port)
        operator = own.start(env={"KUBECONFIG": kubeconfig})
        space.create("job", runAt=soon(), jobTemplate=job_template(image="typo"))
        (old,) = made(space)
        gateway.faults = {"DELETE": ["lost", 503]}  # the client sends it again by itself
        space.edit("job", jobTemplate=job_template())
        (new,) = eventually(
            lambda: [j for j in space.objects() if j["metadata"]["uid"] != old["metadata"]["uid"]]
        )
        assert (
            new["metadata"]["annotations"]["recur.dev/run-id"]
            == old["metadata"]["annotations"]["recur.dev/run-id"]
        )
        assert (
            space.status("job", lambda s: "recentRuns" in s)["recentRuns"][0]["reason"] == "TemplateChanged"
        )
        operator.stop()
