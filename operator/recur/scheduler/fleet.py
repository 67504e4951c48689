"""The leader's jobs, and what follows from each one's latest decision."""

import time
from collections.abc import Callable
from functools import partial

from recur.actions.manifests import object_name
from recur.actions.registry import Actions
from recur.controller.view import View
from recur.job import Job
from recur.model import Problem, Run, State
from recur.policy.decide import Decision, Local, decide
from recur.policy.draft import Facts
from recur.policy.keys import Keys
from recur.policy.rebuild import from_status, is_behind
from recur.scheduler.agenda import Agenda
from recur.scheduler.chores import Chores
from recur.scheduler.entry import NEVER, Entry, place_of, ticket_for
from recur.scheduler.runner import REPLACED, Runner

_ASK_AGAIN = 300  # seconds after which a refused template gets another dry run
_NOTHING = Local()


class Fleet:
    def __init__(self, view: View, actions: Actions, runner: Runner, chores: Chores) -> None:
        self._view, self._actions, self._runner, self._chores = view, actions, runner, chores
        self.entries: dict[str, Entry] = {}
        self.agenda = Agenda()
        self.keys = Keys()
        self.touch: Callable[[Entry], None] = lambda entry: None

    def entry(self, uid: str) -> Entry:
        return self.entries.get(uid) or self.entries.setdefault(uid, Entry(uid))

    def admit_stored(self, state: State, era: int) -> Entry:
        """Takes in a document, unless it is from before a restore: then status knows better."""
        entry, job = self.entry(state.uid), self._view.jobs.get(state.uid)
        entry.state, entry.rev = state, state.rev
        if job and (state.era != era or is_behind(state, self._view.status(state.uid))):
            entry.state = from_status(job, self._view.status(job.uid), state, Facts(time.time(), era=era))
            entry.state.writes, entry.lost = state.writes, True
        return entry

    def decide(self, entry: Entry, job: Job | None, facts: Facts, ahead: bool = False) -> Decision:
        """`ahead` lets it claim a run that is not due yet."""
        state = entry.state
        if state is None:
            assert job is not None
            state = State(job.uid, job.namespace, job.name)
            status = self._view.status(job.uid)
            if status.observed_generation > 0:  # an operator has served it, so its document should exist
                state = entry.state = from_status(job, status, None, facts)
                entry.lost = True
        local = _NOTHING
        if entry.flights or entry.dry_run or entry.lost:
            self._runner.recall(entry, job, facts.now)
            local = _local(entry, job)
            local.key_wanted = state.key is not None and self.keys.is_wanted(state.key, facts.now)
        granted = entry.ticket is not None and entry.ticket.granted
        admit = partial(self._admit, entry, job, facts.now) if job and (granted or ahead) else None
        return decide(state, job, facts, local, admit)

    def follow(
        self, entry: Entry, job: Job | None, decision: Decision, now: float, offer: bool = True
    ) -> None:
        """Sets the job's alarms, and its places in the queues, by a decision."""
        plan = entry.plan = decision.plan
        wake, key = decision.wake, job.key if job else None
        place = place_of(job, plan.place) if job and plan.place is not None else None
        self._wake(self.keys.queue(entry.uid, key, place))
        if offer:
            self.offer_if_ready(entry, job)
        for flight in entry.flights:
            if flight.attempt.token in plan.replace:
                self._runner.stop(flight, REPLACED)
            elif job and flight.attempt.creates:
                flight.note_edit(job, decision.state)
        if job and decision.needs_dry_run and not (entry.dry_run and entry.dry_run[0] == job.generation):
            entry.dry_run = job.generation, False
            self._chores.dry_run(job, partial(self._dry_run_done, entry, job))
        elif entry.dry_run and isinstance(entry.dry_run[1], Problem):
            entry.dry_run, wake = None, min(wake, now + _ASK_AGAIN)
        if job and decision.expired:
            self._chores.expire(job)
            wake = min(wake, now + 10)
        self.agenda.set(entry, wake, plan.upcoming.due if plan.upcoming and plan.certain else None)

    def hold_key(self, entry: Entry, key: str | None) -> None:
        self._wake(self.keys.hold(entry.uid, key))

    def offer_if_ready(self, entry: Entry, job: Job | None) -> None:
        if job and not job.problem and entry.plan.ready and self._has_turn(job, entry.plan.ready):
            self._offer(entry, job, entry.plan.ready)
        else:
            self.withdraw(entry)

    def offer_if_due(self, entry: Entry, now: float) -> bool:
        """Queues the run that a job was woken for, undecided: so a crowd queues at once, in order."""
        run, job = entry.plan.upcoming, self._view.jobs.get(entry.uid)
        if (
            not (run and job and run.due <= now and entry.state)
            or entry.state.attempts
            or entry.ticket
            or entry.busy
        ):
            return False
        if job.generation != entry.state.generation or job.problem or not self._has_turn(job, run):
            return False
        self._offer(entry, job, run)
        self.agenda.set(entry, now + 1)  # in case there is no room: then it has deadlines to keep
        return True

    def _offer(self, entry: Entry, job: Job, run: Run) -> None:
        ticket, old = ticket_for(entry, job, run, self._actions.of(job)), entry.ticket
        if not (old and old.waiting and (old.order, old.destination) == (ticket.order, ticket.destination)):
            if old and old.waiting:  # a later occurrence takes its place, but the job has waited all along
                ticket.due = min(ticket.due, old.due)
            self.withdraw(entry)
            entry.ticket = ticket
            self._runner.gate.offer(ticket)
            self._runner.pump()

    def withdraw(self, entry: Entry) -> None:
        if entry.ticket:
            self._runner.gate.give_back(entry.ticket)
            entry.ticket = None
            self._runner.pump()

    def tidy(self, entry: Entry, job: Job) -> None:
        def in_use() -> list[str]:
            attempts = entry.state.attempts if entry.state else ()
            return [object_name(job, attempt.run) for attempt in attempts]

        if job.spec and job.schedule and not job.spec.http:
            self._chores.tidy(job, in_use)

    def remove(self, entry: Entry) -> None:
        self.withdraw(entry)
        self.agenda.set(entry, NEVER)
        self._wake(self.keys.queue(entry.uid, None, None) + self.keys.hold(entry.uid, None))
        if self.entries.get(entry.uid) is entry:
            del self.entries[entry.uid]

    def _admit(self, entry: Entry, job: Job, now: float, run: Run) -> bool:
        ticket = entry.ticket
        if run.due > now:
            near = ticket is None and run.due - now < 10
            return near and not self._runner.gate.crowded(self._actions.of(job).destination(job))
        return ticket is not None and ticket.granted and self._has_turn(job, run)

    def _has_turn(self, job: Job, run: Run) -> bool:
        key = job.key
        return key is None or self.keys.is_turn(key, place_of(job, run.scheduled))

    def _wake(self, uids: list[str]) -> None:
        for uid in uids:
            if entry := self.entries.get(uid):
                self.touch(entry)

    def _dry_run_done(self, entry: Entry, job: Job, problem: Problem | None) -> None:
        if entry.dry_run == (job.generation, False):
            entry.dry_run = job.generation, problem or True
            self.touch(entry)


def _local(entry: Entry, job: Job | None) -> Local:
    flights, dry_run = entry.flights, entry.dry_run
    return Local(
        own=[f.attempt.token for f in flights],
        running=[f.attempt.token for f in flights if f.started and not f.result],
        results={f.attempt.token: f.result for f in flights if f.result},
        created={f.attempt.token: f.created for f in flights if f.created},
        stuck={f.attempt.token: f.stuck for f in flights if f.created},
        dry_run=dry_run[1] if dry_run and job and dry_run[0] == job.generation else False,
        lost=entry.lost,
        sent_as=flights[-1].job if flights else None,
    )
