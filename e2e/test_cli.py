"""The CLI against a real cluster and operator, as a user who has rights in one namespace only."""

import json
import time

import pytest

from e2e.harness.process import eventually
from e2e.harness.space import soon
from recur.api.values import instant, stamp

MAPS = "/api/v1/configmaps"
POD = {
    "restartPolicy": "Never",
    "containers": [{"name": "main", "image": "busybox:1", "env": [{"name": "A", "value": "no"}]}],
}
JOB = {"spec": {"template": {"spec": POD}}}
COLOUR = "{resource: {template: {data: {colour: %s}}}}"


@pytest.fixture
def recur(space):
    space.grant(
        ["get", "list", "patch", "create"],
        "recur.dev",
        "recurringjobs",
        "calendars",
        "runrequests",
        account="user",
    )
    space.grant(["list", "patch"], "", "configmaps", account="user")
    space.grant(["list", "patch"], "batch", "jobs", account="user")
    token = space.cluster.service_account_token(space.name, "user")
    kubeconfig = str(space.cluster.write_kubeconfig(f"user-{space.name}", token, space.name))

    def run(*arguments, status=0, env=None):
        done = space.recur(*arguments, env={"KUBECONFIG": kubeconfig} | (env or {}))
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return json.loads(done.stdout) if "json" in arguments else done.stdout + done.stderr

    return run


def coming(recur):
    return {job["name"]: job["occurrences"] for job in recur("next", "--after", "2047-01-01", "-o", "json")}


def test_next_reads_calendars_and_tells_what_is_missing(space, recur):
    calendar = {"kind": "Calendar", "metadata": {"name": "bank"}, "spec": {"holidays": [{"country": "US"}]}}
    space.apply({"apiVersion": "recur.dev/v1", **calendar})
    space.create(
        "pay", schedule="0 9 1 1 *", calendars=[{"name": "bank", "action": "Next"}], http={"url": "http://a"}
    )
    assert "moved from Tue 2047-01-01: New Year's Day" in recur("next", "pay", "--after", "2046-06-01")
    assert "no RecurringJob nothing" in recur("next", "nothing", status=1)
    assert "forbidden" in recur("next", "-A", status=1)
    uses = [{"name": "bank", "namespace": "default"}]
    space.create("abroad", schedule="@daily", calendars=uses, http={"url": "http://a"})
    assert "may not read Calendar default/bank" in recur("next", "abroad")
    words = {"_RECUR_COMPLETE": "bash_complete", "COMP_WORDS": "recur run p", "COMP_CWORD": "2"}
    assert recur(env=words) == "plain,pay\n"


def test_commands_refuse_a_spec_that_the_operator_marks_invalid(space, recur):
    template = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default"}}
    space.create("stray", schedule="@daily", resource={"template": template})
    problem = "spec.resource.template.metadata.namespace: 'default' is not the job's own"
    space.status("stray", lambda status: problem in status.get("message", ""))
    assert problem in recur("next", "stray", status=1)
    assert problem in recur("run", "stray", status=1)
    assert problem in recur("edit", "stray", "--scope", "all", "--patch", "{priority: 1}", status=1)
    metadata = space.get("stray")["metadata"]
    assert metadata["generation"] == 1 and not metadata.get("annotations")


def test_run_redo_backfill_and_history(space, receiver, recur):
    space.create("sync", schedule="@hourly", suspend=True, http={"url": f"{receiver.url}/sync"})
    hours = [f"2026-01-01T0{hour}:00:00Z" for hour in range(3)]
    assert (
        recur("run", "sync", "--from", hours[0], "--to", hours[2], "--wait", "-o", "json")["succeeded"] == 3
    )
    recur("run", "sync", "--occurrence", hours[1])
    assert [arrival.scheduled for arrival in receiver.wait("sync", 4)] == [*hours, hours[1]]
    space.status("sync", runCount=4)
    receiver.answers["/sync"] = 404
    assert "0 succeeded, 1 failed" in recur("run", "sync", "--wait", status=1)
    assert receiver.of("sync")[-1].scheduled not in hours
    assert "in the future" in recur("run", "sync", "--occurrence", "2047-01-01T00:00", status=1)
    assert "limit is 10000" in recur("run", "sync", "--from", "2020-01-01", "--to", hours[0], status=1)
    assert recur("history", "sync").count("Z   ") == 5
    assert [run["httpStatus"] for run in recur("history", "sync", "--failed", "-o", "json")] == [404]


def test_history_outlives_the_job_in_mongodb(space, receiver, recur):
    space.create("sync", schedule="@manual", http={"url": receiver.url})
    recur("run", "sync", "--wait")
    eventually(lambda: space.records("sync"))
    space.delete("sync")
    host, port = space.database.client.address
    env = {"RECUR_MONGODB_URI": f"mongodb://{host}:{port}/{space.database.name}"}
    assert [run["outcome"] for run in recur("history", "sync", "--since", "1h", "-o", "json", env=env)] == [
        "Succeeded"
    ]
    assert recur("history", "sync", "--since", "2047-01-01", "-o", "json", env=env) == []


def test_suspend_and_resume(space, receiver, recur):
    receiver.answers["/"] = 503
    space.create("flaky", schedule="@every 1s", pauseAfterFailures=1, http={"url": receiver.url})
    managed = space.manifest("managed", schedule="@manual", suspend=False, http={"url": receiver.url})
    managed["metadata"]["labels"] = {"team": "shop"}
    space.kubectl("apply", "--server-side", "--field-manager=kustomize-controller", "-f", "-", input=managed)
    assert "Flux sets spec.suspend" in recur("suspend", "-l", "team=shop")
    space.status("managed", phase="Suspended")
    space.status("flaky", phase="Paused")
    receiver.answers["/"] = 200
    assert [job["result"] for job in recur("resume", "--all", "-o", "json")] == ["resumed", "resumed"]
    space.status("flaky", lambda status: status.get("runCount"), phase="Active")
    space.status("managed", phase="Active")
    assert "say which jobs" in recur("suspend", status=2)


def test_each_scope_patches_the_objects_that_it_covers(space, recur):
    space.grant(["create", "get"], "", "configmaps")
    template = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "data": {"colour": "red", "day": "$(RECUR_SCHEDULED_DATE)"},
    }
    space.create("task", schedule="0 9 1 1 *", resource={"template": template})
    recur("run", "task", "--from", "2024-01-01", "--to", "2026-01-01", "--wait")

    def edit(colour, scope, *more):
        recur("edit", "task", "--scope", scope, *more, "--patch", COLOUR % colour)
        found = [made["data"] for made in space.objects(MAPS)]
        assert [data["day"] for data in found] == ["2024-01-01", "2025-01-01", "2026-01-01"]
        return [data["colour"] for data in found]

    assert edit("grey", "all", "--dry-run") == ["red"] * 3
    assert edit("$(RECUR_LAST_SUCCESS_TIME)", "all") == ["", "2024-01-01T09:00:00Z", "2025-01-01T09:00:00Z"]
    assert edit("blue", "all") == ["blue"] * 3
    assert edit("$(RECUR_JOB_NAME)", "this", "--occurrence", "2024-01-01") == ["task", "blue", "blue"]
    assert edit("pink", "following", "--occurrence", "2026-01-01") == ["task", "blue", "pink"]
    assert space.get("task-from-20260101-090000")["spec"]["resource"]["template"]["data"]["colour"] == "pink"
    space.status("task", phase="Completed")


def test_this_adds_a_one_shot_and_a_bad_patch_changes_nothing(space, recur):
    space.create("backup", schedule="@daily", jobTemplate=JOB)
    before = coming(recur)["backup"]
    command = "edit", "backup", "--scope", "this", "--occurrence", before[1], "--patch"
    assert "nothing was changed" in recur(*command, "{jitter: soon}", status=1)
    assert space.get("backup")["metadata"]["generation"] == 1
    image = "{jobTemplate: {spec: {template: {spec: {containers: [{name: main, image: 'busybox:2'}]}}}}}"
    assert "created" in recur(*command, image)
    assert recur(*command, image).count("unchanged") == 2
    (_, series), (name, once) = coming(recur).items()
    assert once == [before[1]] and before[1] not in series
    pod = space.get(name)["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert pod["containers"] == [POD["containers"][0] | {"image": "busybox:2"}]


def test_an_interrupted_split_run_again_loses_and_doubles_nothing(space, receiver, recur):
    start = int(time.time()) + 15
    bounds = {"startAt": stamp(start - 3600), "endAt": soon(86400), "maxRuns": 5}
    space.create("tick", schedule="@every 1h", **bounds, http={"url": receiver.url})
    space.status("tick", phase="Active")
    command = (
        "edit",
        "tick",
        "--scope",
        "following",
        "--occurrence",
        stamp(start),
        "--patch",
        "{http: {body: new}}",
    )
    # What the command writes first, with the copy never made.
    series, copy = recur(*command, "--dry-run", "-o", "json")["items"]
    space.annotate("tick", series["metadata"]["annotations"])
    space.edit("tick", endAt=series["spec"]["endAt"])
    eventually(lambda: time.time() > start + 1)
    assert "created" in recur(*command)
    assert recur(*command).count("unchanged") == 2
    name = copy["metadata"]["name"]
    assert (
        instant(space.status(name, lambda status: status.get("nextRunTime"))["nextRunTime"]) == start + 3600
    )
    eventually(lambda: receiver.arrivals)
    assert [arrival.scheduled for arrival in receiver.arrivals] == [stamp(start)]
    assert space.get(name)["spec"]["endAt"] == copy["spec"]["endAt"]
    assert space.get(name)["spec"]["maxRuns"] == 4


def test_a_split_of_a_running_series_leaves_no_occurrence_between_the_two(space, receiver, recur):
    policies = {"concurrencyPolicy": "Allow", "missedRunPolicy": "RunAll"}  # so that a late run still runs
    # On a busy machine the two writes may not fit between two seconds. The command then warns, and promises
    # nothing, so the test needs a split without that warning.
    for name in ("first", "second", "third"):
        space.create(name, schedule="* * * * * *", **policies, http={"url": f"{receiver.url}/{name}"})
        cut = receiver.wait(name, 2)[1].scheduled
        said = recur("edit", name, "--scope", "following", "--occurrence", cut, "-p", "{http: {body: new}}")
        if "fell due during the split" not in said:
            break
    else:
        pytest.fail(f"no split fitted between two occurrences: {said}")
    expected = list(range(int(instant(cut)), int(time.time()) + 3))

    def ran():
        found = (instant(arrival.scheduled) for arrival in receiver.arrivals if arrival.path == f"/{name}")
        return sorted(at for at in found if at in expected)

    eventually(lambda: len(ran()) >= len(expected))
    assert ran() == expected
    assert [arrival.body for arrival in receiver.arrivals if arrival.path == f"/{name}"][-1] == b"new"


def test_a_converted_cronjob_creates_the_pod_that_the_cronjob_does(space, recur):
    spec = {"schedule": "* * * * *", "jobTemplate": JOB}
    space.apply({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "old"}, "spec": spec})
    done = space.recur("convert", "-f", "-", input=space.kubectl("get", "cronjobs", "-o", "yaml").stdout)
    assert "uid" not in done.stdout and "last-applied" not in done.stdout
    space.kubectl("apply", "-f", "-", input=done.stdout)
    space.create("as-is", **json.loads(space.kubectl("get", "cronjob", "old", "-o", "json").stdout)["spec"])
    space.status("as-is", phase="Active")
    recur("run", "old")
    # With a last run in the past, the CronJob controller has one to make up and need not wait for the minute.
    past = json.dumps({"status": {"lastScheduleTime": soon(-120)}})
    space.kubectl("patch", "cronjob", "old", "--subresource=status", "--type=merge", "-p", past)

    def pods():
        jobs = space.api.get(f"/apis/batch/v1/namespaces/{space.name}/jobs").json()["items"]
        owned = [(job["metadata"]["ownerReferences"][0], job["spec"]["template"]["spec"]) for job in jobs]
        found = {owner["kind"]: pod for owner, pod in owned if owner["name"] == "old"}
        return len(found) == 2 and found

    found = eventually(pods, 90)
    space.kubectl("delete", "cronjob", "old")
    container = found["RecurringJob"]["containers"][0]
    container["env"] = [entry for entry in container["env"] if not entry["name"].startswith("RECUR_")]
    assert found["RecurringJob"] == found["CronJob"]
