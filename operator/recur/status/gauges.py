"""The fleet's gauges. Counts are kept as jobs change, so a scrape costs the same for any size of fleet."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from prometheus_client.core import GaugeMetricFamily

from recur import metrics
from recur.api.status import Phase
from recur.model import State
from recur.policy.health import health_of, is_unhealthy
from recur.policy.queue import Queue
from recur.scheduler.snapshot import Observer, Snapshot, Snapshots
from recur.status.render import phase

_Group = tuple[str, Phase, bool]  # a namespace, a phase, and whether the job is unhealthy


class Gauges(Observer):
    """The gauges of one term. Only `most` jobs get series of their own, those in trouble first."""

    def __init__(self, snapshots: Snapshots, most: int) -> None:
        self._snapshots, self._most = snapshots, most
        self._counts: Counter[_Group] = Counter()
        self._in_trouble: dict[str, None] = {}

    def count_all(self) -> None:
        for uid, snapshot in self._snapshots.items():
            self.published(uid, None, snapshot)

    def published(self, uid: str, before: Snapshot | None, after: Snapshot | None) -> None:
        if before and after and before.state is after.state and before.served == after.served:
            return
        old, new = _group(before), _group(after)
        if new == old:
            return
        if old:
            self._counts[old] -= 1
            if not self._counts[old]:
                del self._counts[old]
            self._in_trouble.pop(uid, None)
        if new:
            self._counts[new] += 1
            if new[2] or new[1] in ("Paused", "Invalid"):
                self._in_trouble[uid] = None

    def families(self) -> Iterator[GaugeMetricFamily | bytes]:
        """One at a time, so that the caller can let the loop run in between."""
        jobs, failing = _family(metrics.JOBS), _family(metrics.UNHEALTHY_JOBS)
        counts = self._counts
        for namespace in {key[0] for key in counts}:
            for each in get_args(Phase):
                jobs.add_metric(
                    [namespace, each], counts[namespace, each, False] + counts[namespace, each, True]
                )
            failing.add_metric([namespace], sum(counts[namespace, each, True] for each in get_args(Phase)))
        others = (uid for uid, each in self._snapshots.items() if each.served and uid not in self._in_trouble)
        uids = itertools.islice(itertools.chain(self._in_trouble, others), self._most if counts else 0)
        chosen = [self._snapshots[uid].shown() for uid in uids]
        yield from (jobs, failing)

        labels = [
            f'job_namespace="{_text(state.namespace)}",name="{_text(state.name)}"' for state, _ in chosen
        ]
        for about, value in (
            (metrics.JOB_NEXT_RUN, lambda state, start: start if phase(state) == "Active" else None),
            (metrics.JOB_LAST_SUCCESS, lambda state, _: state.last_success),
            (metrics.JOB_HEALTHY, lambda state, _: not is_unhealthy(state)),
            (metrics.JOB_PAUSED, lambda state, _: state.paused is not None),
            (metrics.JOB_READY, lambda state, _: state.problem is None),
        ):
            yield _exposition(about, zip(labels, itertools.starmap(value, chosen), strict=True))
        described = (
            (f'{own},phase="{phase(state)}",reason="{_text(_reason(state))}"', 1)
            for own, (state, _) in zip(labels, chosen, strict=True)
        )
        yield _exposition(metrics.JOB_INFO, described)


def queue_families(
    queues: Mapping[tuple[str, str], Queue], most: int, now: float
) -> Iterator[GaugeMetricFamily]:
    """Only `most` queues get series, the fullest first."""
    chosen = heapq.nlargest(most, queues.items(), key=lambda item: (item[1].waiting, item[1].running))
    values = [(name, q.waiting, q.running, now - (q.waiting_since or now)) for name, q in chosen]
    for index, about in enumerate((metrics.QUEUE_WAITING, metrics.QUEUE_RUNNING, metrics.QUEUE_WAIT)):
        family = _family(about)
        for name, *numbers in values:
            family.add_metric(name, numbers[index])
        yield family


def request_family(counts: Mapping[str, int]) -> GaugeMetricFamily:
    family = _family(metrics.OPEN_REQUESTS)
    for namespace, count in counts.items():
        family.add_metric([namespace], count)
    return family


def _group(snapshot: Snapshot | None) -> _Group | None:
    if snapshot is None or not snapshot.served:
        return None
    return snapshot.state.namespace, phase(snapshot.state), is_unhealthy(snapshot.state)


def _family(about: tuple[str, str, list[str]]) -> GaugeMetricFamily:
    return GaugeMetricFamily(about[0], about[1], labels=about[2])


def _exposition(about: tuple[str, str, list[str]], samples: Iterable[tuple[str, float | None]]) -> bytes:
    """prometheus-client would spell a job's labels anew for each of its series, which takes far longer."""
    name, description, _ = about
    lines = [f"{name}{{{labels}}} {float(value)}\n" for labels, value in samples if value is not None]
    return f"# HELP {name} {description}\n# TYPE {name} gauge\n{''.join(lines)}".encode()


def _text(value: str) -> str:
    return value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")


def _reason(state: State) -> str:
    if state.problem:
        return state.problem.reason
    if state.paused is not None:
        return "TooManyFailures"
    health = health_of(state)
    return health.reason if health and health.outcome != "Succeeded" else ""
