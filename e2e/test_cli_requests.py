"""The commands that make RunRequests, as a user with the chart's role for running jobs."""

import json
import os
import pty
import subprocess

import pytest

from e2e.harness.operator import RECUR, clean_environment
from e2e.harness.process import eventually
from e2e.harness.space import ONCE, soon

USE = "$(RECUR_PARAM_CUSTOMER)"


@pytest.fixture
def recur(space, shared):
    role = f"recur.{shared.namespace}.run"
    space.kubectl("create", "serviceaccount", "support")
    space.kubectl(
        "create", "rolebinding", "run", "--clusterrole", role, f"--serviceaccount={space.name}:support"
    )
    token = space.cluster.service_account_token(space.name, "support")
    kubeconfig = str(space.cluster.write_kubeconfig(f"support-{space.name}", token, space.name))

    def run(*arguments, status=0, env=None):
        done = space.recur(*arguments, env={"KUBECONFIG": kubeconfig} | (env or {}))
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return json.loads(done.stdout) if "json" in arguments else done.stdout + done.stderr

    return run


def with_history(space):
    host, port = space.database.client.address
    return {"RECUR_MONGODB_URI": f"mongodb://{host}:{port}/{space.database.name}"}


def test_that_role_runs_and_cancels_a_job_and_cannot_change_it(space, receiver, recur):
    space.create(
        "job", schedule="@manual", parameters=[{"name": "customer"}], http={"url": receiver.url, "body": USE}
    )
    report = recur("run", "job", "-p", "customer=a=b", "--reason", "ticket 881", "--wait", "-o", "json")
    assert (report["phase"], report["runs"][0]["httpStatus"], receiver.arrivals[0].body) == (
        "Succeeded",
        200,
        b"a=b",
    )
    space.records("job")
    (record,) = recur("history", "job", "-o", "json", env=with_history(space))
    assert (record["request"], record["parameters"]) == (report["request"], {"customer": "a=b"})
    assert "customer: is required" in recur("run", "job", status=1)
    assert "did you mean customer?" in recur("run", "job", "-p", "costumer=1", status=1)
    assert "is not NAME=VALUE" in recur("run", "job", "-p", "customer", status=2)
    assert "forbidden" in recur("suspend", "job", status=1)

    receiver.hold("/")
    recur("run", "job", "-p", "customer=2")
    receiver.wait("job", 2)
    assert "neither a run id nor all" in recur("cancel", "job", "--run", "", status=1)
    assert "no open run" in recur("cancel", "job", "--run", receiver.arrivals[0].run_id, status=1)
    assert "job: 1 run cancelled" in recur("cancel", "job")


def test_retry_sends_again_what_failed_or_was_missed_and_nothing_else(space, receiver, recur):
    receiver.answers |= {"/2026-01-02": 404, "/2026-01-04": 404, "/once": 404}
    http = {"url": f"{receiver.url}/$(RECUR_SCHEDULED_DATE)"}
    space.create("daily", schedule="@daily", suspend=True, http=http)
    recur("run", "daily", "--from", "2026-01-01", "--to", "2026-01-05", "--wait", status=1)
    space.fire("once", url=f"{receiver.url}/once")
    space.create("missed", runAt=soon(-3600), http={"url": receiver.url})
    space.status("missed", phase="Completed")
    space.status("daily", runCount=3)
    failed = {a.run_id for a in receiver.arrivals if receiver.answers.get(a.path)}
    receiver.answers.clear()

    planned = recur("retry", "--since", "2026-01-01", "--dry-run", "-o", "json")
    assert [row["name"] for row in planned] == ["daily", "daily", "missed", "once"]
    assert (
        len(recur("retry", "--since", "2026-01-03", "--until", "2026-01-04", "--dry-run", "-o", "json")) == 1
    )
    assert len(space.api.get(space.requests).json()["items"]) == 1
    assert recur("retry", "--since", "2026-01-01", "--wait").count("succeeded  ") == 4
    assert {a.run_id for a in receiver.arrivals[6:]} == {row["runId"] for row in planned} > failed
    for name in ("daily", "missed", "once"):
        space.records(name)
    assert "No failed or missed run" in recur("retry", "--since", "2026-01-01", env=with_history(space))
    assert "has succeeded" in recur("retry", "once", "--run", planned[-1]["runId"], "--wait", status=1)
    assert "give either --since" in recur("retry", status=2)


def test_retry_says_when_status_does_not_go_back_far_enough(space, receiver, recur):
    receiver.answers["/"] = 404
    space.create("job", schedule="@daily", suspend=True, http={"url": receiver.url})
    recur("run", "job", "--from", "2026-01-01", "--to", "2026-01-12", "--wait", status=1)
    space.status("job", failuresSinceSuccess=12)
    space.records("job")
    asked = "retry", "job", "--since", "2026-01-01", "--dry-run"
    assert "earlier runs were not looked at" in recur(*asked, status=1)
    assert len(recur(*asked, "-o", "json", env=with_history(space))) == 12


def test_resume_paused_leaves_suspended_jobs_alone(space, receiver):
    receiver.answers["/"] = 503
    http = {"url": receiver.url}
    space.create("paused", schedule="@every 1s", pauseAfterFailures=1, resumeAfter=0, retry=ONCE, http=http)
    space.create("suspended", schedule="@every 1s", suspend=True, http=http)
    version = space.status("paused", phase="Paused") and space.get("paused")["metadata"]
    receiver.answers.clear()
    assert space.recur("resume", "--paused", "--dry-run").stdout == f"{space.name}/paused would be resumed\n"
    assert space.get("paused")["metadata"].get("annotations") == version.get("annotations")
    assert space.recur("resume", "--paused").stdout == f"{space.name}/paused resumed\n"
    space.status("paused", phase="Active", lastResult="Succeeded")
    assert space.get("suspended")["spec"]["suspend"]


def test_a_command_over_many_jobs_shows_its_progress_on_a_terminal(space):
    for number in range(60):
        space.create(f"job-{number}", schedule="@manual", http={"url": "http://nowhere"})
    kubeconfig = space.cluster.write_kubeconfig(f"admin-{space.name}", space.cluster.token, space.name)
    ours, theirs = pty.openpty()
    env = clean_environment() | {"KUBECONFIG": str(kubeconfig)}
    with subprocess.Popen(
        [RECUR, "suspend", "--all"], env=env, stdout=subprocess.PIPE, stderr=theirs
    ) as command:
        os.close(theirs)
        shown = b""
        while b"60/60" not in shown:
            shown += os.read(ours, 4096)
        assert command.stdout.read().count(b" suspended\n") == 60
    os.close(ours)
    eventually(lambda: all(job["spec"].get("suspend") for job in space.api.get(space.jobs).json()["items"]))
