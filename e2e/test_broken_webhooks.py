"""One namespace's admission webhook fails or hangs, and nothing else suffers for it."""

import asyncio

import pytest
from aiohttp import web

from e2e.harness.process import eventually
from e2e.harness.space import Space, soon
from e2e.harness.webhook import webhook


async def hang(_):
    await asyncio.sleep(60)


async def refuse(_):
    return web.Response(status=500)


@pytest.mark.parametrize("answer", [refuse, hang])
def test_status_writes_that_fail_hold_up_no_other_namespace_and_are_made_up_for(space, receiver, answer):
    broken = Space(space.cluster, f"{space.name}-broken", space.database)
    names = [f"job-{number}" for number in range(30)]
    with webhook(broken, "recur.dev", "recurringjobs/status", "UPDATE") as hook:
        hook.answers["/"] = answer
        for name in names:
            broken.create(name, runAt=soon(), http={"url": receiver.url})
        eventually(lambda: len(hook.arrivals) >= 16)
        space.create("healthy", schedule="@every 1s", http={"url": receiver.url})
        space.status("healthy", lambda status: status["runCount"] >= 4, timeout=25)
    for name in names:
        broken.status(name, phase="Completed", timeout=90)
    space.api.delete(broken.jobs)


def test_an_attempt_ends_although_its_objects_status_can_never_be_written(space):
    space.cluster.add_kind("example.com", "Task", "tasks")
    space.grant(["create", "get", "patch"], "example.com", "tasks", "tasks/status")
    template = {"apiVersion": "example.com/v1", "kind": "Task", "status": {"phase": "Open"}}
    until = {"path": ".status.phase", "succeeded": ["Open"], "timeout": "2s"}
    retry = {"initialDelay": "1s", "maxDelay": "1s", "maxAttempts": 100}
    with webhook(space, "example.com", "tasks/status", "UPDATE") as hook:
        hook.answers["/"] = refuse
        space.create("job", runAt=soon(2), retry=retry, resource={"template": template, "until": until})
        assert "Created job-" in space.status("job", lastResult="Failed")["message"]
    space.status("job", phase="Completed", runCount=1)
    assert len(space.objects("/apis/example.com/v1/tasks")) == 1
