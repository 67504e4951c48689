"""A few seeds of the simulation, and proof that it repeats exactly and can fail."""

import os
import subprocess
import sys

import pytest

from e2e.harness.tools import ROOT
from e2e.simulation import store
from e2e.simulation.trial import trial
from recur.policy import draft, due, keys, ownership, queue, requests
from recur.scheduler import queues


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_guarantee_4_through_every_fault_nothing_is_lost_repeated_or_early(seed):
    report = trial(seed, size=40, faults=55)
    assert report.violations == []
    assert report.runs > 3000
    reasons = {record["reason"] for record in report.evidence.records}
    assert reasons >= {
        "Succeeded",
        "HTTPStatus",
        "Overlapping",
        "Missed",
        "Calendar",
        "OwnerLost",
        "StateLost",
        "RateLimited",
        "Cancelled",
    }
    results = {
        (*(r.spec.keys() & {"retry", "cancel", "range"}), r.status["phase"])
        for life in report.evidence.lives
        for r in life.requests
        if r.status
    }
    assert results >= {("Succeeded",), *((kind, "Succeeded") for kind in ("retry", "cancel", "range"))}
    assert {record["trigger"] for record in report.evidence.records} == {"Schedule", "Manual", "Backfill"}


def test_a_seed_repeats_exactly_in_another_process():
    code = "from e2e.simulation.trial import trial; print(trial(7, 20, 10).fingerprint)"
    other = subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": "1"}
    )
    assert other.decode().strip() == trial(7, 20, 10).fingerprint != trial(8, 20, 10).fingerprint


def skip_ahead(handover, job, old, take_in=ownership.take_in):
    if state := take_in(handover, job, old):
        state.cursor += 5
    return state


@pytest.mark.parametrize(
    ("violation", "removed"),
    [
        ("lost", [(draft.Draft, "stretch", lambda *_, **__: None)]),
        ("ending", [(draft.Draft, "mark_final", lambda *_: True)]),
        ("overlap", [(due, "_may_start", lambda *_: True), (due, "skip_overlapping", lambda *_: None)]),
        (
            "overlap",
            [(keys.Keys, "turn", lambda *_: keys.ANY_PLACE), (store.Database, "index_keys", lambda _: None)],
        ),
        ("lost", [("recur.scheduler.entry.take_in", skip_ahead)]),
        ("concurrency", [(queues.Queues, "count_attempts", lambda *_: None)]),
        ("rate", [(queue, "seconds", lambda _: 0.5)]),
        ("order", [(queue, "_order", lambda waiter: (waiter.job.spec.priority, -waiter.run.scheduled))]),
        ("request", [(requests, "given_parameters", lambda *_: {})]),
    ],
)
def test_the_checker_notices_when_a_safeguard_is_removed(monkeypatch, violation, removed):
    for patch in removed:
        monkeypatch.setattr(*patch)
    assert violation in dict(trial(2 if violation == "order" else 1, size=60, faults=10).violations)
