"""Records the results of attempts while this replica does not lead, as when it drains."""

from recur import log
from recur.messages import AttemptChanged
from recur.policy.decide import decide
from recur.policy.effects import CANCELLED
from recur.scheduler.committer import Write
from recur.scheduler.parts import Parts

_BATCH = 500
_READ_EVERY = 2  # seconds


class Settler:
    """Takes the reconciler's place between terms. It keeps no state: it reads a document, then writes it."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    async def run(self) -> None:
        queue, executor = self._parts.queue, self._parts.executor
        queue.clear()
        monotonic, read_at = self._parts.clock.monotonic, float("-inf")
        while True:
            if monotonic() >= read_at + _READ_EVERY:  # the leader may have marked an attempt as cancelled
                read_at = monotonic()
                for running in executor.attempts():
                    queue.put(AttemptChanged(running.job.namespace, running.job.uid))
            uids: dict[str, None] = {}
            for message, _ in queue.take():
                if executor.attempts_of(message.uid):
                    uids[message.uid] = None
                    if len(uids) == _BATCH:
                        break
            if uids:
                await self._settle(list(uids))
            else:
                await queue.alarm.sleep(_READ_EVERY)

    async def _settle(self, uids: list[str]) -> None:
        parts, executor, writes = self._parts, self._parts.executor, []
        found, facts = await parts.jobs.read(uids), parts.facts(may_decide=False)
        for uid in uids:
            state, job = found.get(uid), parts.view.jobs.get(uid)
            executor.retain(uid, state, leading=False)
            if state is None:
                continue
            for attempt in state.attempts:
                if attempt.cancelled_by:
                    executor.cancel(uid, attempt.token, CANCELLED)
            try:
                decision = decide(state, job, facts, executor.progress(uid))
            except Exception as error:  # a fault of ours must not take other jobs with it
                log.crash("Deciding on a job failed inside the operator", error, uid=uid)
                continue
            if decision.state != state:
                parts.outbox.add_found(state)
                writes.append(Write(job, decision, state, state.rev))
        for write, written in zip(
            writes, await parts.committer.commit(writes) if writes else (), strict=True
        ):
            state = write.decision.state
            executor.retain(state.uid, written.stored, leading=False)
            if not written.landed:
                parts.queue.put(AttemptChanged(state.namespace, state.uid))
