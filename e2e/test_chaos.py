"""A short, seeded run of the fault harness, and proof that its checker can fail."""

from dataclasses import replace

import pytest

from e2e.chaos.checker import check
from e2e.chaos.evidence import Fault
from e2e.chaos.trial import trial


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    faults = [3, "crash", "terminate", "lost_replies", "step_down_primary", "unacknowledged_writes"]
    faults += ["clock_step", "write_errors", "recreate_jobs", "restart_api", "terminate", 3]
    return trial(tmp_path_factory.mktemp("chaos"), seed=1, size=40, faults=faults)


def test_guarantee_4_under_faults_nothing_is_lost_repeated_or_early(report):
    assert report.violations == []
    assert report.runs > 200 and report.evidence.objects


def test_the_checker_finds_each_kind_of_doctored_evidence(report):
    evidence = report.evidence
    arrival, (uid, made) = evidence.arrivals[0], next(iter(evidence.objects.items()))
    successes = [record for record in evidence.records if record["outcome"] == "Succeeded"]
    doctored = {
        "early": replace(evidence, arrivals=[replace(arrival, at=arrival.at - 60), *evidence.arrivals[1:]]),
        "repeat": replace(evidence, arrivals=[*evidence.arrivals, replace(arrival, at=arrival.at + 0.5)]),
        "doubled": replace(evidence, objects=evidence.objects | {f"{uid}-again": made}),
        "lost": replace(evidence, records=successes),
        "counters": replace(evidence, records=[r for r in evidence.records if r not in successes[:20]]),
        "ending": replace(evidence, records=[record | {"final": False} for record in evidence.records]),
        "stalled": replace(evidence, faults=[*evidence.faults, Fault("terminate", 0, 158, False, False)]),
    }
    for kind, forged in doctored.items():
        assert kind in dict(check(forged))


def test_the_checker_fails_when_safeguards_are_removed(tmp_path):
    removed = ["lease", "conditions", "overlap", "records"]
    found = trial(tmp_path, seed=1, size=40, faults=[8], remove=removed, members=1)
    assert {"repeat", "overlap", "lost"} <= set(dict(found.violations))
