"""Carries out this process's attempts: at their time, when there is room, and only if they still should."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from recur import log, metrics, report
from recur.actions.base import API_SERVER, CREATES_IN_FLIGHT, Action, Ended
from recur.api.status import ObjectRef
from recur.clock import Clock
from recur.controller.view import View
from recur.executor.admission import Admission, Permit
from recur.executor.attempt import Phase, QueueTurn, RunningAttempt
from recur.executor.pacing import LargeAttempts
from recur.executor.permits import Permits
from recur.job import Job
from recur.kube.client import ApiError
from recur.membership.health import ReplicaHealth
from recur.messages import AttemptChanged, AwaitedAttemptChanged, ClaimAhead, RoomGranted
from recur.model import UNSENT, Attempt, Operation, RequestedRun, Result, State
from recur.policy.claim import HOLD
from recur.policy.decide import NEVER, Local
from recur.policy.effects import CANCELLED, REPLACED, Start
from recur.policy.limiter import ConcurrencyLimiter
from recur.settings import Settings
from recur.tasks import Alarm, TurnLimit
from recur.workqueue import RESULTS_GIVE_WAY, WorkQueue

_BURST_ABOVE = 100  # runs that wait for room
_BURST_LINGERS = 0.15  # seconds after a start from such a crowd: long enough for its last ones to arrive
_LONGEST_PREPARING = 0.06  # seconds at a stretch; the other requests are built when they start
_FEW = 20  # attempts of one namespace
_CHECK_EVERY = 0.5  # seconds between looks at the deadlines
_PATIENCE = 240  # seconds, besides a request's timeout; each step of an action has a much shorter limit
_OVERDUE = Result("Failed", "Timeout", "The attempt did not end in time, and was given up", transient=True)
_OUTLASTED = Result("Interrupted", "DrainTimeout", "Its replica had to stop; the request may have arrived")
_CUT_OFF = Result("Interrupted", "NoNetwork", "Its replica was cut off; the request may have arrived")
_ACCEPTED = Result("Succeeded")
ActionOf = Callable[[Job, Attempt | None], Action]


class Executor:
    """Holds the running attempts. It writes no state: it tells the reconciler when one has changed."""

    def __init__(
        self,
        view: View,
        action_of: ActionOf,
        health: ReplicaHealth,
        queue: WorkQueue,
        settings: Settings,
        clock: Clock,
    ) -> None:
        self._view, self._action_of, self._health = view, action_of, health
        self._queue, self._clock = queue, clock
        self.limiter: ConcurrencyLimiter[Permit] = ConcurrencyLimiter(
            settings.max_in_flight,
            settings.max_in_flight_per_namespace,
            settings.max_in_flight_per_destination,
            {API_SERVER: CREATES_IN_FLIGHT},
        )
        self._admission = Admission(self.limiter, lambda job: action_of(job, None).destination(job))
        self.slowdowns = self._admission.slowdowns
        self._alarm = Alarm()
        self.permits = Permits(self._admission, self._alarm, clock)
        self._attempts: dict[str, dict[str, RunningAttempt]] = {}  # by the job's UID, then by token
        self._tasks: set[asyncio.Task[None]] = set()  # the event loop keeps only weak references
        self._counts: Counter[str] = Counter()  # of attempts, by namespace
        self._large, self._preparing = LargeAttempts(), TurnLimit(_LONGEST_PREPARING, clock.monotonic)
        self._burst_until = 0.0

    @property
    def idle(self) -> bool:
        return not self._attempts

    def attempts(self) -> Iterator[RunningAttempt]:
        return (running for of_job in list(self._attempts.values()) for running in list(of_job.values()))

    def attempts_of(self, uid: str) -> list[RunningAttempt]:
        return list(self._attempts[uid].values()) if uid in self._attempts else []

    def burst_in_progress(self) -> bool:
        """A burst is being sent, or is about to be. Whatever can wait should."""
        if self._clock.monotonic() < self._burst_until:
            return True
        admission = self._admission
        return admission.near_count > 20 * _BURST_ABOVE and admission.first_due - self._clock.now() < 0.2

    def progress(self, uid: str) -> Local:
        """How the job's attempts stand, after giving back the claims that an edit has overtaken."""
        held = self.attempts_of(uid)
        if not held:
            return Local()
        for running in held:
            if running.can_be_given_back and running.job is not self._view.jobs.get(uid):
                self._finish(running, UNSENT)
        runs = [each.attempt.run for each in held]
        return Local(
            requested={run.asked_by or "": run for run in runs if isinstance(run, RequestedRun)},
            own=[each.attempt.token for each in held],
            running=[each.attempt.token for each in held if each.started and not each.result],
            results={each.attempt.token: each.result for each in held if each.result},
            followed={each.attempt.token: each.followed for each in held if each.followed},
            stuck={each.attempt.token: each.stuck for each in held if each.followed},
            sent_as=held[-1].job,
        )

    def start(
        self, job: Job, state: State, claim: Start, permit: Permit, turn: QueueTurn | None, lapses: int
    ) -> None:
        """Takes on a claim that MongoDB holds. `lapses` is the heartbeat's when it was decided."""
        running = self._add(job, claim.attempt, lapses)
        running.send_by, running.permit, permit.token = claim.send_by, permit, claim.attempt.token
        is_awaited = state.key or turn or claim.attempt.run.asked_by
        running.turn, running.awaited_from = turn, 0 if is_awaited else state.next or NEVER
        if permit.has_room:
            self._launch(running)
        elif not job.large_action and self._preparing.has_time():
            with contextlib.suppress(Exception):  # the action will meet it again, and report it
                running.prepared = running.action.prepare(job, claim.attempt.run)

    def resume(self, job: Job, attempt: Attempt, lapses: int) -> None:
        running = self._add(job, attempt, lapses)
        running.awaited_from = 0
        if attempt.followed:
            self._launch(running)
        else:  # looking for its object is a call like a create, so it waits for room like one
            permit = running.permit = Permit(job, attempt.run, False, API_SERVER)
            permit.token = attempt.token
            self._admission.enter(permit, self._clock.now())
            self._alarm.ring()

    def cancel(self, uid: str, token: str, result: Result) -> None:
        """An attempt whose object is being created goes on. The decision that follows cancels it again."""
        running = self._attempts.get(uid, {}).get(token)
        if running and running.can_be_cancelled:
            self._interrupt(running, result)
        elif running and result is CANCELLED:
            running.send_by = 0  # so it is given back, unless it has left
            if running.can_be_given_back:
                self._finish(running, UNSENT)

    def show_edit(self, job: Job, token: str, may_replace: bool) -> None:
        if running := self._attempts.get(job.uid, {}).get(token):
            running.show_edit(job, may_replace)

    def retain(self, uid: str, state: State | None, leading: bool = True) -> None:
        """Lets go of the attempts that the stored state lacks: they are recorded, or were taken over.

        A replica that does not lead also stops following recorded objects and polls, which the leader does.
        """
        for running in self.attempts_of(uid):
            token = running.attempt.token
            stored = next((a for a in state.attempts if a.token == token), None) if state else None
            followed = running.phase is Phase.FOLLOWING and running.cancelled_with is None
            if stored is None or (stored.followed and followed and not leading):
                self._remove(running)

    def abandon(self) -> None:
        """The time to drain is up."""
        for running in self.attempts():
            if running.can_be_given_back:
                self._finish(running, UNSENT)
            elif running.phase is Phase.SENT:
                self.cancel(running.job.uid, running.attempt.token, _OUTLASTED)

    async def run(self) -> None:
        checked = 0.0
        while True:
            now, monotonic = self._clock.now(), self._clock.monotonic()
            if monotonic - checked >= _CHECK_EVERY:
                checked = monotonic
                self._keep_deadlines(now, monotonic)
            step = self._admission.step(now, monotonic, hurried=monotonic < self._burst_until)
            for permit in step.coming:
                self._action_of(permit.job, None).warm(permit.job)
            for permit in step.to_claim_ahead:
                self._queue.put(ClaimAhead(permit.job.namespace, permit.job.uid))
            if step.granted and len(self.limiter.waiting) > _BURST_ABOVE:
                self._burst_until = monotonic + _BURST_LINGERS
            for permit in step.granted:
                if permit.token:
                    self._launch(self._attempts[permit.job.uid][permit.token])
                elif self.permits.is_unused(permit):  # if not, its claim is being written
                    self._queue.put(RoomGranted(permit.job.namespace, permit.job.uid))
            rest = 0 if step.unfinished else self._admission.next_time(now) - self._clock.now()
            rest = min(rest, self.slowdowns.next_time() - self._clock.monotonic())
            await self._alarm.sleep(min(rest, _CHECK_EVERY if self._attempts else 1))

    def now(self) -> float:
        return self._health.now()

    def may_send(self, running: RunningAttempt) -> bool:
        """The last check before a send: only the connection is awaited after this."""
        now, health, run = self._clock.now(), self._health, running.attempt.run
        if not (
            run.due <= now < running.send_by
            and self._view.jobs.get(running.job.uid) is running.job
            and running.lapses == health.heartbeat.lapses
            and self._holds(running)
            and health.may_send()
            and (running.turn is None or running.turn.send())
        ):
            return False
        running.phase, running.started = Phase.SENT, now
        metrics.LATENESS.observe(now - (running.turn.given_at if running.turn else run.due))
        self._announce(running, now)
        return True

    def follows(self, running: RunningAttempt) -> None:
        running.phase, running.deadline = Phase.FOLLOWING, NEVER  # a Job may run for days
        running.started = running.started or running.attempt.running_since
        if isinstance(running.followed, Operation):
            self._note_answer(running, _ACCEPTED)
        self._release_permit(running)  # following costs nothing, so it takes no room
        if not self._holds(running):  # it was taken over meanwhile, and its new owner goes on
            raise Ended(UNSENT)
        self._announce(running, self._clock.now())

    def _keep_deadlines(self, now: float, monotonic: float) -> None:
        for running in self.attempts():
            if running.phase is Phase.WAITING:
                clock_set_back = running.attempt.run.due > now + HOLD
                if running.can_be_given_back and (now >= running.send_by or clock_set_back):
                    self._finish(running, UNSENT)
            elif monotonic >= running.deadline:
                self._interrupt(running, _OVERDUE)

    def _add(self, job: Job, attempt: Attempt, lapses: int) -> RunningAttempt:
        running = RunningAttempt(self, job, attempt, self._action_of(job, attempt), lapses)
        self._attempts.setdefault(job.uid, {})[attempt.token] = running
        self._counts[job.namespace] += 1
        return running

    def _holds(self, running: RunningAttempt) -> bool:
        return running.attempt.token in self._attempts.get(running.job.uid, ())

    def _launch(self, running: RunningAttempt) -> None:
        running.phase = Phase.PREPARING
        if not running.attempt.followed:
            timeout = running.job.spec.send_timeout if running.job.spec else 0
            running.deadline = self._clock.monotonic() + _PATIENCE + timeout
        running.task = asyncio.create_task(self._perform(running))
        self._tasks.add(running.task)

    def _interrupt(self, running: RunningAttempt, result: Result) -> None:
        if running.task and running.cancelled_with is None:
            running.cancelled_with, running.deadline = result, NEVER
            running.task.cancel()

    async def _perform(self, running: RunningAttempt) -> None:
        action, task = running.action, running.task
        try:
            if running.job.large_action and not running.attempt.followed:
                await self._large.wait_for_turn(running.job)
            result = await (action.resume(running) if running.attempt.adopted else action.start(running))
        except Ended as ended:
            result = ended.result
        except asyncio.CancelledError:
            if running.cancelled_with is None:
                raise
            result = await _after_cancel(running, running.cancelled_with)
        except Exception as error:  # a fault of ours must not take other jobs with it
            log.crash("An attempt failed inside the operator", error, uid=running.job.uid)
            result = Result("Failed", "InternalError", "The operator failed; see its log")
        finally:
            self._tasks.discard(task)
        if result.transient and not result.http_status and self._health.cut_off():
            result = _CUT_OFF  # nothing else answers either, so the receiver is not to blame
        self._finish(running, self._note_answer(running, result) if result.http_status else result)

    def _note_answer(self, running: RunningAttempt, result: Result) -> Result:
        """Sets the destination's pace by its answer to an attempt's first request."""
        if running.permit is None or running.attempt.adopted:
            return result
        if self.slowdowns:
            self._alarm.ring()
        took = self._clock.now() - (running.started or 0)
        return self._admission.note_answer(running.permit, result, took, self._clock.monotonic())

    def _finish(self, running: RunningAttempt, result: Result) -> None:
        self._release_permit(running)
        now, attempt = self._health.now(), running.attempt
        if result is not UNSENT:
            started = running.started or (attempt.running_since if attempt.adopted else None)
            result = replace(result, started=started, ended=result.ended or now)
            report.own_attempt(running.job, attempt.run, result, running.action.name)
        running.phase, running.deadline, running.result = Phase.FINISHED, NEVER, result
        running.prepared = running.task = None
        if self._holds(running):
            self._announce(running, NEVER if result is UNSENT else now)

    def _announce(self, running: RunningAttempt, now: float) -> None:
        job = running.job
        # A namespace that has no part in a burst must not miss its next claim by giving way to it.
        lead = RESULTS_GIVE_WAY + 1 if running.result and self._counts[job.namespace] < _FEW else 0
        awaited = now + lead >= running.awaited_from and self._health.may_send()
        if awaited:
            self._queue.put(AwaitedAttemptChanged(job.namespace, job.uid))
        if running.result or not awaited:  # under overload, the lane for results is the faster one
            self._queue.put(AttemptChanged(job.namespace, job.uid))

    def _remove(self, running: RunningAttempt) -> None:
        uid, namespace = running.job.uid, running.job.namespace
        self._counts[namespace] -= 1
        if not self._counts[namespace]:
            del self._counts[namespace]
        del self._attempts[uid][running.attempt.token]
        if not self._attempts[uid]:
            del self._attempts[uid]
        if running.phase is Phase.FOLLOWING and running.task:
            running.task.cancel()
        elif running.phase is Phase.WAITING:
            self._release_permit(running)
        # Otherwise a request that has left may finish, and keeps its room until then.

    def _release_permit(self, running: RunningAttempt) -> None:
        if running.permit:
            self.permits.release(running.permit)
            running.permit = None
        if running.turn:
            running.turn.end()
            running.turn = None


async def _after_cancel(running: RunningAttempt, result: Result) -> Result:
    if result in (REPLACED, CANCELLED) and isinstance(running.followed, ObjectRef):
        try:
            await running.action.cancel(running.job, running.followed)
        except (ApiError, Ended) as error:
            message = f"{result.message}, but its object could not be deleted: {error}"
            return replace(
                result, reason="NotDeleted" if result is CANCELLED else result.reason, message=message
            )
    return result
