"""The seeded jobs on a real cluster: their receiver's answers, their changes, and their objects."""

import asyncio
import contextlib
import random
import threading
import time

import httpx
from aiohttp import web

from e2e.chaos.author import Author
from e2e.chaos.specs import POLLED_FOR, TOKEN_LIFETIME
from e2e.harness.cluster import MERGE
from e2e.harness.process import eventually
from e2e.harness.receiver import ARRIVAL, answer
from e2e.harness.space import soon


def insist(call, *accepted):
    """Repeats a request through an API server's restart."""
    while True:
        with contextlib.suppress(httpx.TransportError):
            answer = call()
            if answer.is_success or answer.status_code in accepted:
                return answer
            assert answer.status_code in (403, 404, 429) or answer.status_code >= 500, answer.text
        time.sleep(0.2)


class Workload:
    def __init__(self, space, receiver, seed, size):
        self.space, self.receiver, self._size = space, receiver, size
        self._random = random.Random(f"answers {seed}")
        self.author = Author(self._call, time.time, random.Random(seed), space.name, receiver.url, size)
        self._turn = threading.Lock()
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=work, daemon=True) for work in (self._churn, self._finish_jobs)
        ]
        self.refused = set()  # (run id, attempt) of requests that were answered with 500
        self.objects = {}  # by UID: (run id, series, scheduled time, first seen, finished)

    def start(self):
        self.space.grant(["create", "get", "list", "delete"], "", "configmaps")
        self.space.secret("client", {"secret": "s3cret"})
        token = {"access_token": "abc", "expires_in": TOKEN_LIFETIME}
        self.receiver.answers[f"/{self.space.name}/token"] = answer(json=token)
        self.receiver.answers["/work"] = self._poll
        self.author.start()
        for thread in self._threads:
            thread.start()

    def settle(self):
        """Suspends everything, and waits until no attempt is left and every status is final."""
        with self._turn:
            self._stop.set()
            with contextlib.suppress(AssertionError):  # the checker reports what is left undone
                eventually(self.author.all_seen, 60)
            self.author.suspend_all()
        with contextlib.suppress(AssertionError):
            eventually(self.author.all_finished, 90)
        for life in self.author.living.values():
            life.statuses.append(eventually(lambda life=life: self.author.final_status(life), 150))
        self._threads.clear()

    def recreate(self, count):
        with self._turn:
            self.author.recreate(count)

    def _call(self, method, path, body=None):
        if method == "POST" and (url := body["spec"].get("http", {}).get("url")):
            self.receiver.answers[url.removeprefix(self.receiver.url)] = self._answer
        headers = MERGE if method == "PATCH" else {}
        already_done = {"POST": [409], "DELETE": [404]}.get(method, [])
        return insist(
            lambda: self.space.api.request(method, path, json=body, headers=headers), *already_done
        ).json()

    async def _answer(self, request):
        life = self.author.lives[request.path]
        await asyncio.sleep(self._random.random() * life.slowest)
        if self._random.random() > life.failure_rate:
            if "poll" not in life.spec["http"]:
                return web.Response()
            ends = request[ARRIVAL].ended = time.time() + self._random.random() * POLLED_FOR
            return web.Response(status=202, headers={"Location": f"/work?ends={ends}"})
        self.refused.add((request.headers["Recur-Run-Id"], int(request.headers["Recur-Attempt"])))
        return web.Response(status=500)

    async def _poll(self, request):
        return web.Response(status=200 if time.time() >= float(request.query["ends"]) else 202)

    def _churn(self):
        while not self._stop.wait(min(1, 50 / self._size)):
            with self._turn:
                if not self._stop.is_set():
                    self.author.change_one()
                    if self._random.random() < 0.4:
                        self.author.request_one()

    def _finish_jobs(self):
        """Notes every object that appears, and ends Jobs as their controller would."""
        api, namespace = self.space.api, self.space.name
        while self._threads:
            time.sleep(0.5)
            for collection in (
                f"/apis/batch/v1/namespaces/{namespace}/jobs",
                f"/api/v1/namespaces/{namespace}/configmaps",
            ):
                listed = insist(
                    lambda where=collection: api.get(where, params={"labelSelector": "recur.dev/series"})
                )
                now = time.time()
                for found in listed.json()["items"]:
                    if found["metadata"]["uid"] not in self.objects:
                        self._note(collection, found["metadata"], now)

    def _note(self, collection, metadata, now):
        notes, ended = metadata["annotations"], now
        if collection.endswith("jobs"):
            done = [
                {"type": kind, "status": "True", "lastTransitionTime": soon()}
                for kind in ("SuccessCriteriaMet", "Complete")
            ]
            patch = {
                "status": {"startTime": soon(), "completionTime": soon(), "succeeded": 1, "conditions": done}
            }
            ended = time.time()
            where = f"{collection}/{metadata['name']}/status"
            insist(lambda: self.space.api.patch(where, json=patch, headers=MERGE), 404, 422)
        series = metadata["labels"]["recur.dev/series"]
        self.objects[metadata["uid"]] = (
            notes["recur.dev/run-id"],
            series,
            notes["recur.dev/scheduled-time"],
            now,
            ended,
        )
