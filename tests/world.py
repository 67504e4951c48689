"""One job and its decisions, in virtual time."""

from msgspec.structs import replace

from recur.api.status import Status
from recur.api.values import instant, stamp
from recur.clock import system_clock
from recur.controller.view import View
from recur.job import unread_job, with_calendars, with_spec
from recur.model import Result, State
from recur.policy.decide import Local, Permission, decide
from recur.policy.draft import Facts
from recur.policy.rebuild import from_status
from recur.status.render import render
from recur.validation import parse_calendar

T0 = int(instant("2027-03-01T00:00:00Z"))  # a Monday
OK = Result("Succeeded", "Succeeded")
TRANSIENT = Result("Failed", "HTTPStatus", transient=True)
DEFERRED = Result("Deferred", "SecretMissing")
DAY = 86400


class World:
    """One job, with times in seconds after T0. The job is created just after T0."""

    key_wanted = False

    def __init__(self, calendar=None, **spec):
        self.spec = {"schedule": "* * * * *", "http": {"url": "https://example.com"}} | spec
        self.metadata = {
            "uid": "u",
            "namespace": "n",
            "name": "j",
            "generation": 1,
            "creationTimestamp": stamp(T0),
        }
        self.calendar, self.sent_as, self._read = calendar, None, None
        self.state, self.history, self.own, self.alive = State("u", "n", "j"), {}, set(), {"me"}
        self.step(0, claim=False)

    def step(self, at, results=None, claim=True, ahead=False):
        """Decides, and returns the attempt that was claimed, if any."""
        if (read := (repr(self.spec), repr(self.metadata), self.calendar)) != self._read:
            calendars = {("n", "c"): parse_calendar(self.calendar)} if self.calendar else {}
            spec = {field: value for field, value in self.spec.items() if value is not None}
            job = with_spec(unread_job({"metadata": self.metadata, "spec": spec}), spec)
            self.job, self._read = with_calendars(job, calendars, T0 + at), read
        job = self.job
        local = Local(own=self.own, running=self.own, results=results or {}, sent_as=self.sent_as)
        local.key_wanted = self.key_wanted
        facts = Facts(T0 + at, "me", alive=self.alive)
        if claim:
            upcoming = decide(self.state, job, facts, local).plan.upcoming if ahead else None
            local.permission = Permission(upcoming.due, False) if upcoming else Permission(0, True)
        self.decision = decide(self.state, job, facts, local)
        self.state = self.decision.state
        self.history |= {record.id: record for record in self.state.records}
        new = [a for a in self.state.attempts if a.token not in self.own and a.owner == "me"]
        self.own = {a.token for a in self.state.attempts if a.owner == "me"}
        self.sent_as = job if new else self.sent_as
        return new[0] if new else None

    def end(self, at, attempt, result):
        self.step(at, {attempt.token: result}, claim=False)

    def run(self, at, result=OK):
        """The occurrence that runs at that time, if any."""
        attempt = self.step(at)
        if attempt:
            self.end(at, attempt, result)
        return attempt and attempt.run.scheduled - T0

    def edit(self, at, seen=None, results=None, **spec):
        self.spec |= spec
        self.metadata["generation"] += 1
        self.metadata["managedFields"] = [{"time": stamp(T0 + at), "fieldsV1": {"f:spec": {}}}]
        self.step(seen or at, results, claim=False)

    def skipped(self):
        return [
            (r.reason, r.scheduled - T0, r.count) for r in self.history.values() if r.outcome == "Skipped"
        ]

    def status(self, at):
        return render(
            self.job, self.state, self.decision.plan.next_start, (), Status(), T0 + at, "recur/recur"
        )

    def healthy(self):
        """The reason for which the job is unhealthy, or else True."""
        found = self.status(0).condition("Healthy")
        return found is None or found.status == "True" or found.reason

    def lose_state(self, at, **spoiled):
        status = replace(self.status(at), **spoiled)
        self.state, self.own = from_status(self.job, status, None, Facts(T0 + at)), set()
        self.step(at, claim=False)

    def lose_owner(self):
        self.state.attempts = tuple(replace(a, owner="other") for a in self.state.attempts)
        self.own = set()


def new_view(*budget):
    """A view that nothing listens to."""
    return View("recur/recur", lambda message: None, system_clock(), *budget)
