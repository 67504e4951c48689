"""What the caches of Jobs and pods make of listings and events, and how events are paced."""

import asyncio

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from recur.api import SERIES_LABEL
from recur.api.values import stamp
from recur.controller import paced_events
from recur.kube.jobs import JobCache, summarize
from recur.kube.pods import PodCache

LABELS = {SERIES_LABEL: "owner"}


def metadata(namespace, name):
    return {
        "namespace": namespace,
        "name": name,
        "uid": name,
        "creationTimestamp": stamp(0),
        "labels": LABELS,
    }


def job(namespace, name, **status):
    spec = {"template": {"metadata": {"labels": LABELS}}}
    return {"metadata": metadata(namespace, name), "spec": spec, "status": status}


def pod(namespace, name, *owners):
    references = {"ownerReferences": [{"kind": "Job", "uid": owner} for owner in owners]}
    return {"metadata": metadata(namespace, name) | references, "spec": {}}


async def listing(*objects):
    for found in objects:
        yield found


def test_a_listing_finds_the_jobs_that_were_deleted_unseen_in_its_namespace():
    async def relist():
        waiting = asyncio.create_task(cache.wait("owner", "gone", 600))
        await asyncio.sleep(0)
        await cache.replace_all("a", listing(job("a", "kept")))
        await waiting

    cache, done = JobCache(None), job("a", "done", conditions=[{"type": "Complete", "status": "True"}])
    for found in (job("a", "kept"), job("a", "gone"), job("b", "elsewhere"), done):
        cache.put(found)
    asyncio.run(relist())
    assert cache.of("owner").keys() == {"kept", "elsewhere"}
    assert cache.result_of_deleted("owner", "done").succeeded
    assert cache.result_of_deleted("owner", "gone") is None


def test_a_listing_finds_the_pods_that_were_deleted_unseen_in_its_namespace():
    def pods_of(namespace):
        return [found.uid for found in asyncio.run(cache.unfinished(summarize(job(namespace, "job"))))]

    cache = PodCache(None)
    cache.watched.add("")
    for found in (
        pod("a", "kept", "job"),
        pod("a", "gone", "job"),
        pod("b", "other", "job"),
        pod("a", "bare"),
    ):
        cache.put(found)
    assert pods_of("a") == ["kept", "gone"]
    asyncio.run(cache.replace_all("a", listing(pod("a", "kept", "job"))))
    assert (pods_of("a"), pods_of("b")) == (["kept"], ["other"])
    cache.remove(pod("a", "kept", "job"))
    assert pods_of("a") == []


def paced_chunks(body, burst_in_progress):
    """Returns the chunks in which a real response's body is handed on."""

    async def answer(_):
        return web.Response(body=body)

    async def read():
        app = web.Application()
        app.router.add_get("/", answer)
        async with (
            Server(app) as server,
            aiohttp.ClientSession() as session,
            session.get(server.make_url("/")) as response,
        ):
            paced = paced_events.PacedEvents(response.content, burst_in_progress)
            return [chunk async for chunk in paced.iter_chunked(2**20)]

    return asyncio.run(read())


def test_events_wait_for_the_end_of_a_burst():
    burst = [True, True, True]
    assert paced_chunks(b"event", lambda: burst and burst.pop()) == [b"event"]
    assert burst == []


def test_a_burst_that_never_ends_does_not_stop_the_events(monkeypatch):
    monkeypatch.setattr(paced_events, "_LONGEST_HOLD", 0.1)
    chunks = paced_chunks(bytes(100_000), lambda: True)
    assert (sum(map(len, chunks)), max(map(len, chunks))) == (100_000, 16 * 1024)
