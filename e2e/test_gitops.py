"""Applying manifests again and again, and Argo CD's Lua on the objects of a running operator."""

import pytest
import yaml
from lupa import lua51

from e2e.harness.process import eventually
from e2e.harness.space import condition, soon
from e2e.harness.tools import ROOT
from recur.api import RUN_RANGE, RUN_REQUESTED_AT

HEALTH = (ROOT / "gitops/argocd/health.lua").read_text()
ACTIONS = yaml.safe_load((ROOT / "gitops/argocd/actions.yaml").read_text())
# Argo CD gives scripts Lua 5.1's base and table libraries, and the clock through require("os").
SANDBOX = """
local clock = {date = os.date, time = os.time}
package.loaded.os = clock
getmetatable("").__index = nil
os, io, string, math, debug, python = nil
"""


def lua(script, job):
    runtime = lua51.LuaRuntime()
    runtime.execute(SANDBOX)
    runtime.globals().obj = runtime.table_from(job, recursive=True)
    return plain(runtime.execute(script))


def plain(value):
    if lua51.lua_type(value) != "table":
        return value
    found = {key: plain(item) for key, item in value.items()}
    return [found[index] for index in sorted(found)] if 1 in found else found


def health(space, name):
    found = lua(HEALTH, space.get(name))
    return found["status"], found["message"].partition(":")[0]


def offered(space, name):
    menu = lua(ACTIONS["discovery.lua"], space.get(name))
    assert menu.keys() == {action["name"] for action in ACTIONS["definitions"]}
    return {action for action in menu if not menu[action]["disabled"]}


def act(space, name, action):
    """Runs the action and writes what it changed, as Argo CD does."""
    assert action in offered(space, name)
    (script,) = [found["action.lua"] for found in ACTIONS["definitions"] if found["name"] == action]
    before = space.get(name)
    after = lua(script, before)
    removed = dict.fromkeys(before["metadata"].get("annotations", {}))
    space.annotate(name, removed | after["metadata"].get("annotations", {}))
    space.edit(name, **after["spec"])


def test_argo_cd_judges_each_state(space, receiver):
    receiver.answers |= {"/404": 404, "/503": 503}

    def create(name, path="", **spec):
        return space.create(name, http={"url": receiver.url + path}, **spec)

    unread = create("waiting", schedule="@yearly")
    create("manual", schedule="@manual")
    create("suspended", schedule="@yearly", suspend=True)
    create("failing", "/404", schedule="@every 1s")
    create("paused", "/503", schedule="@every 1s", pauseAfterFailures=1)
    create("invalid", schedule="0 0 30 2 *")
    create("uncovered", schedule="@yearly", calendars=[{"name": "absent"}])
    create("done", runAt=soon())
    create("missed", runAt="2020-01-01T00:00:00Z")

    assert lua(HEALTH, unread)["status"] == "Progressing"
    next_run = space.status("waiting")["nextRunTime"]
    assert lua(HEALTH, space.get("waiting")) == {"status": "Healthy", "message": f"Next run at {next_run}"}
    space.status("failing", lambda status: condition(status, "Healthy"))
    space.status("paused", phase="Paused")
    space.status("done", phase="Completed")
    space.status("missed", phase="Completed")
    expected = {
        "manual": ("Healthy", "Ready"),
        "suspended": ("Healthy", "Suspended"),
        "failing": ("Healthy", "HTTPStatus"),
        "paused": ("Degraded", "TooManyFailures"),
        "invalid": ("Degraded", "InvalidSpec"),
        "uncovered": ("Progressing", "CalendarUnavailable"),
        "done": ("Healthy", "Succeeded"),
        "missed": ("Healthy", "Missed"),
    }
    assert {name: space.status(name) and health(space, name) for name in expected} == expected
    assert lua(HEALTH, space.edit("invalid", schedule="@yearly"))["status"] == "Progressing"


def test_argo_cds_actions_run_suspend_and_resume(space, receiver):
    stale = {RUN_RANGE: "2020-01-01T00:00:00Z/2023-01-01T00:00:00Z"}
    space.create("yearly", stale, schedule="@yearly", http={"url": receiver.url})
    assert offered(space, "yearly") == {"run-now", "suspend"}
    act(space, "yearly", "run-now")
    assert [run["trigger"] for run in space.status("yearly", runCount=1)["recentRuns"]] == ["Manual"]
    act(space, "yearly", "suspend")
    space.status("yearly", phase="Suspended")
    assert offered(space, "yearly") == {"run-now", "resume"}
    act(space, "yearly", "resume")
    space.status("yearly", phase="Active")

    receiver.answers["/flaky"] = 503
    space.create("flaky", schedule="@every 1s", pauseAfterFailures=1, http={"url": f"{receiver.url}/flaky"})
    space.status("flaky", phase="Paused")
    receiver.answers["/flaky"] = 200
    act(space, "flaky", "resume")
    space.status("flaky", lambda status: status.get("runCount"), phase="Active")
    assert space.get("flaky")["metadata"]["generation"] == 1


@pytest.mark.parametrize("mode", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_applying_again_shows_no_drift_ends_no_pause_and_repeats_no_run(space, receiver, mode):
    receiver.answers["/503"] = 503
    http = {"url": receiver.url, "json": {"nested": [1, {"a": "b"}]}}
    jobs = [
        space.manifest("once", runAt=soon(), http=http),
        space.manifest("asked", {RUN_REQUESTED_AT: soon()}, schedule="@manual", http=http),
        space.manifest(
            "paused", schedule="@every 1s", pauseAfterFailures=1, http={"url": f"{receiver.url}/503"}
        ),
    ]
    manifests = {"apiVersion": "v1", "kind": "List", "items": jobs}
    space.kubectl("apply", *mode, "-f", "-", input=manifests)
    space.kubectl("wait", "--for=condition=Ready", "rj", "--all", "--timeout=60s")

    def settled():
        space.status("once", phase="Completed", runCount=1)
        space.status("asked", runCount=1)
        space.status("paused", phase="Paused")
        return {name: len(receiver.of(name)) for name in ("once", "asked", "paused")}

    sent = settled()
    space.kubectl("diff", *mode, "-f", "-", input=manifests)
    space.kubectl("apply", *mode, "-f", "-", input=manifests)
    # A sync often changes labels and nothing else.
    for job in jobs:
        job["metadata"]["labels"] = {"revision": "2"}
    space.kubectl("apply", *mode, "-f", "-", input=manifests)

    space.create("later", schedule="@every 1s", http=http)
    receiver.wait("later", 2)
    assert settled() == sent == {"once": 1, "asked": 1, "paused": 1}
    space.kubectl("diff", *mode, "-f", "-", input=manifests)
    for job in jobs:
        stored = space.get(job["metadata"]["name"])
        assert stored["metadata"]["generation"] == 1
        assert "finalizers" not in stored["metadata"]


def test_argo_cd_judges_queues_and_requests(space, receiver):
    def judged(kind, collection, name):
        script = (ROOT / f"gitops/argocd/health-{kind}.lua").read_text()
        found = lua(script, space.api.get(f"{collection}/{name}").json())
        return found["status"], found["message"].partition(":")[0]

    space.queue("good", concurrency=1)
    space.queue("bad", rate={"runs": 1, "per": "0s"})
    eventually(lambda: judged("queue", space.queues, "good") == ("Healthy", "0 running, 0 waiting"))
    eventually(lambda: judged("queue", space.queues, "bad") == ("Degraded", "InvalidSpec"))
    release = receiver.hold("/")
    space.create("job", schedule="@manual", http={"url": receiver.url})
    runs, refused = space.request("job"), space.request("job", parameters={"unknown": ""})
    assert judged("request", space.requests, runs)[0] == "Progressing"
    release.set()
    space.kubectl("wait", "--for=condition=Finished", "runrequests", "--all")
    assert judged("request", space.requests, runs) == ("Healthy", "The run succeeded")
    assert judged("request", space.requests, refused) == ("Degraded", "InvalidParameters")
