"""The records that a job's status shows."""

from collections.abc import Iterable

from recur.api.status import RECENT, RecentRun
from recur.model import State
from recur.store import runs


def newest(*sources: Iterable[RecentRun]) -> tuple[RecentRun, ...]:
    """Where several sources have a record, the last one's is taken."""
    merged = {record.id: record for source in sources for record in source}
    return tuple(merged[key] for key in sorted(merged, reverse=True)[:RECENT])


def in_outbox(state: State) -> list[RecentRun]:
    return [runs.shown(runs.document(state.uid, record)) for record in state.records[-RECENT:]]


async def recent_runs(
    history: runs.RunStore, state: State, shown: tuple[RecentRun, ...]
) -> tuple[RecentRun, ...]:
    """Adds to `shown` what has happened up to `state`. History is read only if something has."""
    own = in_outbox(state)
    recent = newest(shown, own)
    if recent[:1] == shown[:1]:
        return recent
    stored = await history.newest(state.namespace, state.name, state.uid, RECENT)
    return newest(shown, (record for record in stored if record.id <= own[-1].id), own)
