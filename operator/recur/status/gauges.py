"""The fleet's gauges. Counts are kept as jobs change, so a scrape costs the same for any size of fleet."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from prometheus_client.core import GaugeMetricFamily

from recur import metrics
from recur.api.status import Phase
from recur.controller.view import View
from recur.model import State
from recur.policy.health import health_of, is_unhealthy
from recur.scheduler.entry import Entry
from recur.status.render import phase

_FORGET_EVERY = 600  # seconds


class Gauges:
    def __init__(self, view: View, entries: Mapping[str, Entry], most: int) -> None:
        self._view, self._entries, self._most = view, entries, most
        self._counted: dict[str, tuple[str, Phase, bool]] = {}
        self._shared: dict[tuple[str, Phase, bool], tuple[str, Phase, bool]] = {}
        self._counts: Counter[tuple[str, Phase, bool]] = Counter()
        self._unwell: dict[str, None] = {}

    def begin(self) -> None:
        for entry in self._entries.values():
            self.update(entry)

    def end(self) -> None:
        for table in (self._counted, self._shared, self._counts, self._unwell):
            table.clear()

    async def forget_namespaces(self) -> None:
        absent: set[str] = set()
        while True:
            await asyncio.sleep(_FORGET_EVERY)
            absent = metrics.forget_namespaces({job.namespace for job in self._view.jobs.values()}, absent)

    def update(self, entry: Entry) -> None:
        uid, state = entry.uid, entry.state
        new = (
            (state.namespace, phase(state), is_unhealthy(state)) if state and uid in self._view.jobs else None
        )
        old = self._counted.get(uid)
        if new == old:
            return
        if old:
            self._counts[old] -= 1
            if not self._counts[old]:
                del self._counts[old], self._shared[old]
            self._unwell.pop(uid, None)
        if new is None:
            del self._counted[uid]
            return
        self._counted[uid] = self._shared.setdefault(new, new)
        self._counts[new] += 1
        if new[2] or new[1] in ("Paused", "Invalid"):
            self._unwell[uid] = None

    def families(self) -> Iterator[GaugeMetricFamily]:
        """One at a time, so that the caller can let the loop run in between."""
        jobs, failing = _family(metrics.JOBS), _family(metrics.UNHEALTHY_JOBS)
        counts = self._counts
        for namespace in {key[0] for key in counts}:
            for each in get_args(Phase):
                jobs.add_metric(
                    [namespace, each], counts[namespace, each, False] + counts[namespace, each, True]
                )
            failing.add_metric([namespace], sum(counts[namespace, each, True] for each in get_args(Phase)))
        well = (uid for uid in self._counted if uid not in self._unwell)
        entries = map(self._entries.get, itertools.islice(itertools.chain(self._unwell, well), self._most))
        chosen = [entry.visible() for entry in entries if entry and entry.state]
        yield from (jobs, failing)

        for about, value in (
            (metrics.JOB_NEXT_RUN, lambda state, start: start if phase(state) == "Active" else None),
            (metrics.JOB_LAST_SUCCESS, lambda state, _: state.last_success),
            (metrics.JOB_HEALTHY, lambda state, _: not is_unhealthy(state)),
            (metrics.JOB_PAUSED, lambda state, _: state.paused is not None),
            (metrics.JOB_READY, lambda state, _: state.problem is None),
        ):
            family = _family(about)
            for state, start in chosen:
                if (number := value(state, start)) is not None:
                    family.add_metric([state.namespace, state.name], number)
            yield family
        info = _family(metrics.JOB_INFO)
        for state, _ in chosen:
            info.add_metric([state.namespace, state.name, phase(state), _reason(state)], 1)
        yield info


def _family(about: tuple[str, str, list[str]]) -> GaugeMetricFamily:
    return GaugeMetricFamily(about[0], about[1], labels=about[2])


def _reason(state: State) -> str:
    if state.problem:
        return state.problem.reason
    if state.paused is not None:
        return "TooManyFailures"
    health = health_of(state)
    return health.reason if health and health.outcome != "Succeeded" else ""
