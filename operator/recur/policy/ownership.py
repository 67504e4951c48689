"""Which install serves a job, and how a job's state moves from one install to another.

`status.servedBy` is the lock: an install sets it with a conditional write before it fires a new job. An
install that no longer selects a job finishes its requests, then swaps its name for `status.handover`.
"""

from collections.abc import Container, Mapping
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from recur.api.status import RecentRun
from recur.job import THIS_INSTALL, Job
from recur.model import State
from recur.policy.claim import is_abandoned, take_over
from recur.policy.draft import Draft
from recur.policy.effects import DELETED, Cancel, Effect, Forget, HandOver, Locate
from recur.policy.mirror import mirror_deletion

_LOCATE_EVERY = 5  # seconds


class Whereabouts(NamedTuple):
    """Why a job that has a document is not this install's to run."""

    fate: Literal["Deleted", "Unselected", "Released"]  # Released: its status no longer names this install
    resource_version: str = ""


RELEASED = Whereabouts("Released")


class Handover(msgspec.Struct, rename="camel", frozen=True):
    """What `status.handover` holds, as JSON."""

    state: State
    recent_runs: tuple[RecentRun, ...]


def served_by(status: Mapping[str, Any], install: str) -> str | None:
    """`Job.served_by` for a status. One that has been written but names nobody is from release 0.1.0."""
    if name := status.get("servedBy"):
        return THIS_INSTALL if name == install else str(name)
    return None if status.get("handover") or status.get("observedGeneration", -1) < 1 else THIS_INSTALL


def is_served_elsewhere(job: Job, state: State | None) -> bool:
    """An install that gets a new name, and keeps its database, finds its old name in both places."""
    return bool(job.served_by) and not (state and state.served_by == job.served_by)


def pack(state: State, recent_runs: tuple[RecentRun, ...]) -> str:
    """The state's own records stay behind, because they can hold responses."""
    return msgspec.json.encode(Handover(replace(state, records=(), epoch=0, writes=0), recent_runs)).decode()


def unpack(text: str | None) -> Handover | None:
    """None unless it is one whose every number can be stored, and read as a time."""
    try:
        found = msgspec.json.decode(text, type=Handover) if text else None
    except msgspec.DecodeError:
        return None
    return found if found and _is_in_range(msgspec.to_builtins(found.state)) else None


def _is_in_range(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_in_range, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, int | float) or -1e9 < value < 2.5e11


def take_in(handover: Handover, job: Job, old: State | None) -> State | None:
    """The state from which this install goes on. None if `old` was already made from that handover."""
    state = replace(handover.state)
    if old and old.handover_rev == state.rev:
        return None
    # Whoever may write a job's status must not reach another job's document or key through it.
    state.uid, state.namespace, state.name = job.uid, job.namespace, job.name
    state.key = job.key if state.attempts else None
    state.handover_rev, state.records = state.rev, old.records if old else ()
    state.rev, state.writes = (old.rev, old.writes) if old else ("", 0)
    return state


def leave(draft: Draft, own: Container[str], whereabouts: Whereabouts | None) -> list[Effect]:
    """One step for a job that this install no longer serves. `own` has this process's tokens."""
    state = draft.state
    take_over(draft, own)
    if whereabouts is None:
        return [Locate()]
    if whereabouts.fate == "Deleted":
        mirror_deletion(draft)
        if not state.attempts:
            return [Forget()]
        return [Cancel(a.token, DELETED) for a in state.attempts if a.followed and a.token in own]
    # Another install can adopt an object or a poll, but it cannot learn the result of a request.
    under_way = any(
        attempt.owner
        and not attempt.followed
        and (attempt.token in own or not is_abandoned(attempt, state, draft.facts))
        for attempt in state.attempts
    )
    if whereabouts.fate == "Released":
        return [] if under_way else [Forget()]
    if not under_way:
        return [HandOver(whereabouts.resource_version)]
    draft.wake_at(draft.now + _LOCATE_EVERY)  # looking again also shows the next install that this one lives
    return []
