"""Jobs whose real pods cannot start or fail, and patches that replace real pods."""

import json

from e2e.harness.process import eventually
from e2e.harness.space import condition, job_template, soon
from e2e.harness.tools import ROOT
from e2e.node.images import PYTHON
from recur.api import RUN_REQUESTED_AT


def template(script="true", pod=None, **container):
    made = job_template(**{"image": PYTHON, "command": ["sh", "-c", script]} | container)
    made["spec"]["template"]["spec"] |= pod or {}
    return made


def test_a_pod_that_cannot_start_says_why_and_an_edit_replaces_its_job(site):
    site.install("--set replicas=1")
    shop, mount = site.shop, [{"name": "config", "mountPath": "/config"}]
    stuck = {
        "image": (template(image="localhost/absent:1"), ("ErrImagePull", "ImagePullBackOff"), "absent"),
        "name": (template(image="Not/An:Image:1"), ("InvalidImageName",), "Not/An"),
        "variable": (
            template(envFrom=[{"secretRef": {"name": "db"}}]),
            ("CreateContainerConfigError",),
            '"db"',
        ),
        "volume": (
            template(
                pod={"volumes": [{"name": "config", "configMap": {"name": "settings"}}]}, volumeMounts=mount
            ),
            ("FailedMount",),
            '"settings"',
        ),
    }
    for policy, (name, (spec, _, _)) in zip(
        ("Forbid", "Queue", "Allow", "Queue"), stuck.items(), strict=True
    ):
        shop.create(name, schedule="@every 1h", startAt=soon(3), concurrencyPolicy=policy, jobTemplate=spec)
    shop.create("running", runAt=soon(), jobTemplate=template("sleep 1000"))
    waiting = template()
    waiting["spec"]["suspend"] = True
    shop.create("queued", runAt=soon(), jobTemplate=waiting)

    run_ids = {}
    for name, (_, reasons, words) in stuck.items():
        status = shop.status(name, lambda status: condition(status, "Healthy"), timeout=60)
        assert condition(status, "Healthy") in [("False", reason) for reason in reasons]
        assert words in status["message"]
        eventually(lambda name=name: ("Warning", "Failing") in shop.events(name))
        run_ids[name] = status["active"][0]["runId"]
    assert [condition(shop.status(name), "Healthy") for name in ("running", "queued")] == [None, None]

    shop.secret("db", {"PASSWORD": "x"})
    running = shop.kubectl(
        "get", "jobs", "-o=jsonpath={.items[?(@.status.ready==1)].metadata.uid}"
    ).stdout.split()
    for name in ("image", "name", "running"):
        shop.edit(name, jobTemplate=template("echo mended"))
    for name, outcomes in (("image", ["Succeeded", "Cancelled"]), ("variable", ["Succeeded"])):
        status = shop.status(name, lastResult="Succeeded", runCount=1, scheduledRunCount=1, timeout=90)
        assert [(run["outcome"], run["runId"]) for run in status["recentRuns"]] == [
            (o, run_ids[name]) for o in outcomes
        ]

    site.sh("kubectl -n recur scale deployment recur --replicas=0")
    eventually(lambda: not site.pods("operator"))
    shop.edit("volume", jobTemplate=template("echo mended"))
    site.sh("kubectl -n recur scale deployment recur --replicas=1")
    shop.status("volume", lastResult="Succeeded", runCount=1, scheduledRunCount=1, timeout=90)
    assert "recentRuns" not in shop.status("running")
    assert running[0] in shop.kubectl("get", "jobs", "-o=jsonpath={..uid}").stdout


def test_a_failed_job_names_its_container_exit_code_and_message_and_can_keep_its_log(site):
    site.install("--set replicas=1")
    script = "seq 5000; echo the disk is full | tee /dev/termination-log; exit 3"
    restarting = template(script, pod={"restartPolicy": "OnFailure"})
    restarting["spec"]["backoffLimit"] = 3  # it waits 10 s and then 20 s between its runs
    site.shop.create("plain", runAt=soon(), jobTemplate=template(script))
    site.shop.create("kept", runAt=soon(), keepOutput=True, jobTemplate=template(script))
    site.shop.create("restarting", runAt=soon(), keepOutput=True, jobTemplate=restarting)
    for name in ("plain", "kept", "restarting"):
        message = site.shop.status(name, phase="Completed", timeout=120)["message"]
        assert "BackoffLimitExceeded" in message
        assert message.endswith("Container main exited with code 3 (Error): the disk is full")
        (record,) = eventually(lambda name=name: site.history(name))
        assert ("4999\n5000\n" in record.get("response", "")) == (name != "plain")
    assert len(log := site.history("kept")[0]["response"]) == 4096 and log.endswith("the disk is full\n")


def test_patches_restart_a_deployment_and_scale_it_to_zero_and_back(site):
    site.install("--set replicas=1")
    shop = site.shop
    pod = template("sleep 1000", {"restartPolicy": "Always", "terminationGracePeriodSeconds": 1})["spec"][
        "template"
    ]
    spec = {
        "selector": {"matchLabels": {"app": "web"}},
        "template": pod | {"metadata": {"labels": {"app": "web"}}},
    }
    shop.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    shop.kubectl("apply", "-f", ROOT / "examples/office-hours.yaml")

    def pods(count, without=frozenset()):
        def settled():
            found = json.loads(shop.kubectl("get", "pods", "-l=app=web", "-o=json").stdout)["items"]
            running = {p["metadata"]["name"] for p in found if p["status"]["phase"] == "Running"} - without
            return [running] if len(running) == len(found) == count else None

        return eventually(settled, 90, interval=0.5)[0]

    before = pods(1)
    for job, count in ("web-restart", 1), ("web-down", 0), ("web-up", 2):
        shop.annotate(job, {RUN_REQUESTED_AT: soon()})
        shop.status(job, runCount=1)
        assert pods(count, without=before).isdisjoint(before)
