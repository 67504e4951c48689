"""Receivers that misbehave."""

import asyncio
import gzip

import psutil
from aiohttp import web

from e2e.harness.process import eventually
from e2e.harness.space import soon


async def hang(_):
    await asyncio.sleep(3600)


async def reset(request):
    request.transport.abort()
    return web.Response()


async def drip_headers(request):
    request.transport.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    while True:
        request.transport.write(b"z")
        await asyncio.sleep(0.1)


def streaming(status, chunk, pause, headers=None):
    async def answer(request):
        response = web.StreamResponse(status=status, headers=headers)
        await response.prepare(request)
        while True:
            await response.write(chunk)
            await asyncio.sleep(pause)

    return answer


def answering(status, **fields):
    async def answer(_):
        return web.Response(status=status, **fields)

    return answer


def test_each_bad_receiver_gets_its_outcome_in_bounded_memory(space, receiver, shared):
    bomb = gzip.compress(gzip.compress(bytes(300_000_000), 1))
    cases = {
        "hang": (hang, "Timeout"),
        "drip-headers": (drip_headers, "IncompleteResponse"),
        "drip-body": (streaming(200, b"z", 0.1), "IncompleteResponse"),
        "endless": (streaming(200, bytes(2**20), 0), "IncompleteResponse"),
        "endless-failure": (streaming(500, b"x" * 2**20, 0), "HTTPStatus"),
        "reset": (reset, "ConnectionFailed"),
        "redirect": (answering(307, headers={"Location": "/elsewhere"}), "HTTPStatus"),
        "bomb": (answering(400, body=bomb, headers={"Content-Encoding": "gzip, gzip"}), "HTTPStatus"),
    }
    operator = psutil.Process(shared.replicas[0].child.pid)
    before = operator.memory_info().rss
    space.create("bystander", schedule="* * * * * *", http={"url": receiver.url})
    for name, (answer, _) in cases.items():
        receiver.answers[f"/{name}"] = answer
        http = {"url": f"{receiver.url}/{name}", "timeout": "2s"}
        space.create(name, runAt=soon(), retry={"maxAttempts": 1}, http=http)
    reasons = {name: space.status(name, phase="Completed")["recentRuns"][0]["reason"] for name in cases}
    assert reasons == {name: reason for name, (_, reason) in cases.items()}
    assert operator.memory_info().rss - before < 50 * 2**20
    assert sorted(a.job for a in receiver.arrivals if a.job != "bystander") == sorted(cases)
    assert eventually(lambda: space.records("endless-failure"))[0]["response"] == "x" * 1024
    assert space.records("bomb")[0]["response"] == bomb[:1024].decode(errors="replace")
    eventually(lambda: all(arrival.ended for arrival in receiver.arrivals))  # no connection is left open
    assert space.status("bystander", lastResult="Succeeded")["consecutiveFailures"] == 0


def test_cookies_are_not_kept(space, receiver):
    receiver.answers["/"] = answering(200, headers={"Set-Cookie": "session=1"})
    space.create("job", schedule="* * * * * *", http={"url": f"http://localhost:{receiver.port}/"})
    assert [arrival.headers.get("Cookie") for arrival in receiver.wait("job", 2)[:2]] == [None, None]


def test_a_get_on_a_connection_that_breaks_is_not_sent_again(space, receiver):
    async def once_then_reset(request):
        return web.Response() if len(receiver.arrivals) == 1 else await reset(request)

    receiver.answers["/"] = once_then_reset
    spec = {"schedule": "* * * * * *", "maxRuns": 2, "retry": {"maxAttempts": 1}}
    space.create("job", http={"url": receiver.url, "method": "GET"}, **spec)
    space.status("job", phase="Completed", runCount=1, consecutiveFailures=1)
    assert len(receiver.arrivals) == 2
