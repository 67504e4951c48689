"""Checks each RunQueue's limits and order against what arrived. Pure."""

import itertools
from bisect import bisect_left, bisect_right

from recur.api.values import seconds

_SETTLED = 0.6  # seconds in which a run that falls due takes its place, or one that has its turn arrives
_HOLDS_BACK = ("concurrencyKey", "missedRunPolicy", "resumeAfter")  # besides the queue


def check_queue(spec, jobs, evidence):
    """`jobs` are the checker's, for the jobs of that queue."""
    sure = sorted(
        (job.until_cut_off(sent) for job in jobs for sent in job.sent if not job.in_doubt(sent)),
        key=lambda sent: sent.at,
    )
    still_open = []
    for sent in sure:
        still_open = [*(other for other in still_open if other.ended > sent.at), sent]
        if len(still_open) > spec.get("concurrency", len(sure)):
            yield "concurrency", f"these were open together: {still_open}"
    if rate := spec.get("rate"):
        for first, beyond in zip(sure, sure[rate["runs"] :], strict=False):
            if beyond.at - first.at < seconds(rate["per"]) - evidence.transit - 1e-6:
                yield "rate", f"{rate['runs'] + 1} arrived from {first} to {beyond}"
    yield from _order(jobs, evidence)


def _order(jobs, evidence):
    """No run arrives while one that goes before it has long been waiting for nothing but its turn."""
    margin = _SETTLED + 4 * evidence.transit
    everything = sorted((s.at, _place(job, s), s) for job in jobs for s in job.sent)
    times = [at for at, _, _ in everything]
    for job in jobs:
        for sent, since in _waits(job):
            if any(fault.start <= sent.at and since <= fault.end for fault in evidence.faults):
                continue
            meanwhile = everything[
                bisect_right(times, since + margin) : bisect_left(times, sent.at - margin / 3)
            ]
            for _, place, other in meanwhile:
                if place > _place(job, sent):
                    yield "order", f"{other} went ahead of {sent}, which had waited since {since}"


def _place(job, sent):
    return -job.life.spec["priority"], sent.scheduled


def _waits(job):
    """The first attempts of scheduled runs, each with a time from which only the queue held it back."""
    life = job.life
    if "auth" in life.spec["http"] or any(field in life.spec for field in _HOLDS_BACK):
        return
    for before, sent in itertools.pairwise(job.sent):
        span = next(span for span in reversed(life.spans) if span.asked <= sent.at)
        ended = job.outcomes.get((before.run_id, before.attempt))
        is_first = sent.attempt == 1 and sent.run_id not in job.asked and sent.run_id not in job.retried
        if is_first and ended and not span.timing.keys() & {"calendars", "jitter"}:
            yield sent, max(sent.scheduled, span.known, ended["sequence"] / 1e6)
