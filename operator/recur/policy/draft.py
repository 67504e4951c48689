"""The working copy on which one decision is made."""

from collections.abc import Container, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from recur.api.status import Outcome
from recur.job import Job
from recur.model import Health, Record, Request, RequestedRun, Run, State
from recur.request import NO_REQUESTS
from recur.timing import Schedule

_NONE: Mapping[str, RequestedRun] = frozendict()
# A view that is behind a state for longer than this is not lagging: the cluster has been restored.
LONGEST_LAG = 300
MAX_SKEW = 5  # seconds by which a leader's clock may be off


class Facts(msgspec.Struct, frozen=True, gc=False):
    """What a decision may know of the world."""

    now: float
    owner: str = ""  # this process
    may_decide: bool = True  # if not, results are recorded and nothing else is done
    epoch: int = 0
    alive: Container[str] | None = None  # processes with a recent heartbeat; None while that is unknown
    suspend_all: bool = False
    resume_after: float | None = None  # for jobs that set none
    install: str = ""


class Draft:
    """A copy of a job's state that one decision changes, with the records and the timer that it adds."""

    __slots__ = ("deleted", "facts", "job", "noted", "now", "requested", "requests", "state", "wake")

    def __init__(self, state: State, job: Job | None, facts: Facts) -> None:
        self.state: State = state.__copy__()  # type: ignore[attr-defined]
        self.job = job
        self.deleted = False  # known to be; `job` is also None for one that another install now selects
        self.facts = facts
        self.now = facts.now
        self.wake = float("inf")
        self.noted: list[Record] = []  # what this decision adds to history
        self.requests = NO_REQUESTS
        self.requested: Mapping[str, RequestedRun] = _NONE  # what this process has sent, by request

    def wake_at(self, at: float) -> None:
        if self.now < at < self.wake:
            self.wake = at

    def record(self, outcome: Outcome, reason: str, scheduled: int, **fields: Any) -> Record:
        state, schedule = self.state, self.job and self.job.schedule
        # Taken from the clock, so that the order holds across a rebuild too.
        sequence = max(int(self.now * 1e6), state.records[-1].sequence + 1 if state.records else 0)
        fields.setdefault("completed", self.now)
        record = Record(
            f"{state.namespace}/{state.name}/{sequence:016d}/{state.uid[:8]}",
            sequence,
            outcome,
            reason,
            scheduled,
            recurring=not (schedule and schedule.one_shot),
            **fields,
        )
        state.records += (record,)
        self.noted.append(record)
        return record

    def about(self, run: Run) -> dict[str, Any]:
        """The fields with which each record of a run says who asked for it, and how."""
        fields: dict[str, Any] = {"trigger": run.trigger, "request": run.request}
        if asked_by := run.asked_by:
            fields["retried_by"] = run.retried_by
            if sent := self.requested.get(asked_by):
                fields |= {"parameters": sent.parameters or None, "request_reason": sent.reason}
            elif found := self.requests.by_text.get(asked_by):
                fields |= {"parameters": found.spec.parameters or None, "request_reason": found.spec.reason}
        return fields

    def stretch(
        self, outcome: Outcome, reason: str, first: int, last: int, count: int, **fields: Any
    ) -> None:
        """Adds to the newest record if this carries it on, or else starts one."""
        state = self.state
        newest = state.records[-1] if state.records else None
        if (
            newest is None
            or newest.count is None
            or (newest.outcome, newest.reason, newest.request) != (outcome, reason, fields.get("request"))
            or (newest.scheduled != first if outcome == "Deferred" else self._ran_since(newest))
        ):
            self.record(outcome, reason, first, last_scheduled=last, count=count, **fields)
            return
        longer = replace(newest, last_scheduled=last, count=newest.count + count, completed=self.now)
        state.records = (*state.records[:-1], longer)
        self.noted.append(replace(longer, scheduled=first, count=count))

    def _ran_since(self, record: Record) -> bool:
        return (self.state.last_scheduled or 0) > record.scheduled

    def skip_until(self, schedule: Schedule, until: float, reason: str, message: str) -> int:
        """Passes over every occurrence up to `until`, on the record. Returns how many there were."""
        state = self.state
        first = schedule.next_after(state.cursor)
        if first is None or first > until:
            return 0
        count, (last,) = schedule.count(state.cursor, until), schedule.last(state.cursor, until)
        state.cursor = last
        if schedule.one_shot:
            state.verdict = "Missed"
        self.stretch("Skipped", reason, first, last, count, message=message)
        return count

    def cancel(self, runs: list[Run], reason: str, message: str) -> None:
        """Gives up runs that wait for another attempt."""
        for run in runs:
            self.record("Cancelled", reason, run.scheduled, final=True, message=message, **self.about(run))
            self.finish(run, Health("Cancelled", reason, message))
        self.state.waiting = tuple(run for run in self.state.waiting if run not in runs)

    def mark_final(self, run: Run) -> bool:
        """Makes the record of the run's attempt its last. False if this decision has no such record."""
        own = (run.scheduled, run.request)
        noted = next((r for r in reversed(self.noted) if r.attempt and (r.scheduled, r.request) == own), None)
        if noted:
            self.state.records = tuple(
                replace(record, final=True) if record.id == noted.id else record
                for record in self.state.records
            )
        return noted is not None

    def finish(self, run: Run, end: Health) -> None:
        """Notes that a run will have no more attempts."""
        request = self.request(run.asked_by)
        if request is None:
            return
        succeeded, earlier = end.outcome == "Succeeded", request.trouble
        says_less = succeeded or request.refusal or (earlier and earlier.outcome == "Failed" != end.outcome)
        self.update(
            request,
            cursor=max(request.cursor, run.scheduled),
            due=self.now,
            total=max(request.total, request.succeeded + request.failed + 1),  # an edit can add some
            succeeded=request.succeeded + succeeded,
            failed=request.failed + (not succeeded),
            trouble=earlier if says_less else end,
        )

    def request(self, text: str | None) -> Request | None:
        return next((r for r in self.state.requests if r.text == text), None) if text else None

    def update(self, request: Request, **changes: Any) -> None:
        changed = replace(request, **changes)
        self.state.requests = tuple(changed if r is request else r for r in self.state.requests)

    def scheduled_waiting(self) -> list[Run]:
        return [run for run in self.state.waiting if run.trigger == "Schedule"]


def latest_due(schedule: Schedule, after: int, at: float) -> int:
    """The latest occurrence whose start, jitter included, is not past `at`; or `after` if there is none."""
    return max((found for found in schedule.last(after, at, 2) if schedule.due(found) <= at), default=after)
