"""Creates, edits, suspends, runs, moves and deletes jobs by a seed, and notes what it asked for and when."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from e2e.chaos import specs
from recur.api import RESUME_REQUESTED_AT, RUN_RANGE, RUN_REQUESTED_AT
from recur.api.values import instant, stamp
from recur.model import run_id
from recur.request import request_text
from recur.timing import timing_hash
from recur.validation import parse_spec


@dataclass
class Span:
    """One timing's time in force. It came into force at some moment from `asked` to `known`."""

    asked: float
    known: float
    timing: dict
    suspended: bool = False  # or deleted


class Ask(NamedTuple):
    """A manual run at `first`, or a backfill from `first` to `last`."""

    text: str
    first: int
    last: int
    ranged: bool


@dataclass
class Request:
    """A RunRequest. A run of one that has a `tag` parameter carries the request's name."""

    name: str
    text: str
    created: int
    spec: dict
    job_uid: str  # of the job that it was made for
    status: dict | None = None  # once it has finished
    deleted: bool = False

    @property
    def ask(self):
        if span := self.spec.get("range"):
            return Ask(self.text, int(instant(span["from"])), int(instant(span["to"])), True)
        return Ask(self.text, self.created, self.created, False)


@dataclass
class Life:
    """One job, from its creation to its deletion."""

    namespace: str
    name: str
    path: str  # tells its requests from those of an earlier job of that name
    spec: dict  # without its timing
    calendar: dict  # only windows that lie well ahead are added, so its last version holds throughout
    slowest: float  # its receiver's answer
    failure_rate: float
    requests: list  # shared by all jobs of that name, since one may reach the next
    uid: str = ""
    deleted: bool = False
    spans: list = field(default_factory=list)
    asks: list = field(default_factory=list)
    statuses: list = field(default_factory=list)


class Author:
    """`call(method, path, body)` reaches the API server. With `shards`, jobs move between installs."""

    def __init__(self, call, now, pick, namespace, url, size, shards=()):
        self._call, self._now, self._pick = call, now, pick
        self._namespace, self._url, self._size, self._shards = namespace, url, size, shards
        self._root = f"/apis/recur.dev/v1/namespaces/{namespace}"
        self._numbers = itertools.count()
        self._calendar = specs.calendar(now())
        self.queues = {(namespace, name): spec for name, spec in specs.queues(size).items()}
        self.lives, self.living = {}, {}  # by path, and by name
        self.requests = {}  # by the job's name

    def start(self):
        self._call("POST", f"{self._root}/calendars", _manifest("Calendar", specs.CALENDAR, self._calendar))
        for (_, name), spec in self.queues.items():
            self._call("POST", f"{self._root}/runqueues", _manifest("RunQueue", name, spec))
        for number in range(self._size):
            self._create(f"job-{number}")

    def recreate(self, count):
        """Deletes jobs and makes them again under the same names."""
        for life in self._pick.sample(list(self.living.values()), count):
            self._replace(life)

    def change_one(self):
        pick = self._pick
        life, choice = pick.choice(list(self.living.values())), pick.random()
        job, last = self.get(life), life.spans[-1]
        status, one_shot = job["status"], "runAt" in last.timing
        if not self._is_seen(life, job) or self._now() < last.known + 3:
            return
        life.statuses.append(status)
        if choice < 0.15 or status["phase"] == "Completed":
            self._replace(life)
        elif choice < 0.3:
            self._ask(life, ranged=choice < 0.2)
        elif not one_shot and (last.suspended or choice < 0.42):
            self._edit(life, last.timing, not last.suspended)
        elif choice < 0.65 and "http" in life.spec and not (one_shot or "maxRuns" in life.spec):
            timing = specs.repeating(pick, self._now())
            # Under the same timing, a new skip would rightly also drop runs that are overdue.
            if len({timing_hash(parse_spec(life.spec | each)) for each in (timing, last.timing)}) == 2:
                self._edit(life, timing, last.suspended)
        elif choice < 0.68:
            self._add_window()
        elif choice < 0.72:
            self._patch(life, {"metadata": {"annotations": {RESUME_REQUESTED_AT: stamp(int(self._now()))}}})
        elif choice < 0.85 and self._shards and not life.spec.keys() & {"concurrencyKey", "queue"}:
            self._patch(life, {"metadata": {"labels": {"shard": pick.choice(self._shards)}}})
        elif "queue" not in life.spec:
            self._patch(life, {"spec": {"priority": pick.randrange(100)}})

    def request_one(self):
        """Makes a few RunRequests for one job, each of any kind, and now and then deletes one."""
        pick = self._pick
        life = pick.choice(list(self.living.values()))
        job = self.get(life)
        if not self._is_seen(life, job):
            return
        for _ in range(pick.choice([1, 1, 1, 3])):
            self._request(life, self._request_spec(life, job["status"]))
        if pick.random() < 0.05 and not (old := pick.choice(life.requests)).deleted:
            old.deleted = True
            self._call("DELETE", f"{self._root}/runrequests/{old.name}")

    def _request_spec(self, life, status):
        pick, now = self._pick, int(self._now())
        choice, records = pick.random(), status.get("recentRuns", [])
        if choice < 0.2:
            return {"cancel": pick.choice(["all", *(run["runId"] for run in status.get("active", ()))])}
        if choice < 0.5 and records and "http" in life.spec and "maxRuns" not in life.spec:
            record = pick.choice([r for r in records if r["outcome"] != "Succeeded"] or records)
            return {
                "retry": record.get("runId") or run_id(life.uid, int(instant(record["scheduledTime"])), None)
            }
        return {"range": {"from": stamp(now - 10), "to": stamp(now - 7)}} if choice < 0.6 else {}

    def _request(self, life, spec):
        name = f"request-{next(self._numbers)}"
        if "parameters" in life.spec and not spec.keys() & {"retry", "cancel"}:
            spec["parameters"] = {"tag": name}
        self._call(
            "POST", f"{self._root}/runrequests", _manifest("RunRequest", name, spec | {"job": life.name})
        )
        metadata = self._call("GET", f"{self._root}/runrequests/{name}")["metadata"]
        created = int(instant(metadata["creationTimestamp"]))
        life.requests.append(Request(name, request_text(name, metadata["uid"]), created, spec, life.uid))

    def all_finished(self):
        """Notes the result of each RunRequest that has one."""
        left = [r for of_job in self.requests.values() for r in of_job if not (r.status or r.deleted)]
        for request in left:
            status = self._call("GET", f"{self._root}/runrequests/{request.name}")["status"]
            request.status = status if "completionTime" in status else None
        return all(request.status for request in left)

    def all_seen(self):
        return all(self._is_seen(life, self.get(life)) for life in self.living.values())

    def _is_seen(self, life, job):
        """An operator sees states, not steps: a spec or request that it never saw leaves no trace."""
        status = job["status"]
        handled = not life.asks or status.get("lastHandledRunRequest") == life.asks[-1].text
        return handled and status["observedGeneration"] == job["metadata"]["generation"]

    def suspend_all(self):
        """A one-shot is left to run, because a suspension would leave no record of it."""
        for life in self.living.values():
            last = life.spans[-1]
            if "runAt" in last.timing:
                life.spans.append(Span(last.known + 10, last.known + 10, last.timing, suspended=True))
            elif not last.suspended:
                self._edit(life, last.timing, True)

    def final_status(self, life):
        """None until nothing of the job is left to run."""
        job = self.get(life)
        status = job["status"]
        open_runs = "active" in status or not all(r["finished"] for r in status.get("runRequests", ()))
        stopped = self._is_seen(life, job) and status["phase"] in ("Suspended", "Completed")
        return status if stopped and not open_runs else None

    def get(self, life):
        return self._call("GET", f"{self._root}/recurringjobs/{life.name}")

    def _create(self, name):
        pick, path, asked = self._pick, f"/{self._namespace}/{next(self._numbers)}", self._now()
        kind = {"job-0": "jobTemplate", "job-1": "resource"}.get(name)
        keys, queued = max(1, self._size // 40), max(0.06, 10 / max(self._size, 40))
        timing, spec = specs.new_job(pick, asked, self._url + path, keys, queued, kind)
        slow = pick.random() < (0.6 if spec["concurrencyPolicy"] == "Replace" else 0.1)
        failure_rate = 0.4 if spec["pauseAfterFailures"] else 0.03
        slowest, requests = 1.5 if slow else 0.03, self.requests.setdefault(name, [])
        life = Life(self._namespace, name, path, spec, self._calendar, slowest, failure_rate, requests)
        self.lives[path] = self.living[name] = life
        self._call("POST", f"{self._root}/recurringjobs", _manifest("RecurringJob", name, spec | timing))
        life.spans.append(Span(asked, self._now(), timing))
        life.uid = self.get(life)["metadata"]["uid"]

    def _replace(self, life):
        life.statuses.append(self.get(life)["status"])
        asked = self._now()
        self._call("DELETE", f"{self._root}/recurringjobs/{life.name}")
        life.spans.append(Span(asked, self._now(), life.spans[-1].timing, suspended=True))
        life.deleted = True
        self._create(life.name)

    def _edit(self, life, timing, suspended):
        last, asked = life.spans[-1], self._now()
        self._patch(life, {"spec": specs.NO_TIMING | timing | {"suspend": suspended}})
        if (timing, suspended) != (last.timing, last.suspended):
            life.spans.append(Span(asked, self._now(), timing, suspended))

    def _ask(self, life, ranged):
        now = int(self._now())
        if life.asks and life.asks[-1].text == stamp(now):
            return
        ask = Ask(stamp(now), now - 10 if ranged else now, now - 6 if ranged else now, ranged)
        life.asks.append(ask)
        span = f"{stamp(ask.first)}/{stamp(ask.last)}" if ranged else None
        self._patch(life, {"metadata": {"annotations": {RUN_REQUESTED_AT: ask.text, RUN_RANGE: span}}})

    def _add_window(self):
        windows = self._calendar["windows"]
        if len(windows) < 500:
            windows.append(specs.window(self._now() + 30 + self._pick.choice([0, specs.DAY])))
            self._call("PATCH", f"{self._root}/calendars/{specs.CALENDAR}", {"spec": self._calendar})

    def _patch(self, life, patch):
        self._call("PATCH", f"{self._root}/recurringjobs/{life.name}", patch)


def _manifest(kind, name, spec):
    return {"apiVersion": "recur.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
