"""`make chaos`."""

import argparse
import pickle
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from e2e.chaos.trial import trial

parser = argparse.ArgumentParser(
    description="Runs until all three of --minutes, --faults and --runs are reached."
)
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
parser.add_argument("--minutes", type=float, default=30)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--runs", type=int, default=100_000)
parser.add_argument("--jobs", type=int, default=260)
options = parser.parse_args()

folder, started = Path(tempfile.mkdtemp(prefix="recur-chaos-")), time.monotonic()
print(f"Seed {options.seed}. Logs are in {folder}", flush=True)


def minutes():
    return (time.monotonic() - started) / 60


report = trial(
    folder,
    options.seed,
    options.jobs,
    enough=lambda faults, runs: (
        minutes() >= options.minutes and faults >= options.faults and runs >= options.runs
    ),
    say=lambda line: print(f"{minutes():5.1f} min {line}", flush=True),
)
(memory, connections), (memory_later, connections_later) = report.growth()
if memory_later > memory * 1.1 or connections_later > connections * 1.5 + 20:
    report.violations.append(("growth", "memory or connections grew"))
for kind, problem in report.violations[:50]:
    print(f"{kind}: {problem}")
evidence = report.evidence
print("Faults:", dict(Counter(fault.name for fault in evidence.faults)))
print("Records:", dict(Counter(f"{record['outcome']}/{record['reason']}" for record in evidence.records)))
print(f"The steady replica: {memory:.0f} MiB and {connections:.0f} connections in the second quarter,")
print(f"{memory_later:.0f} MiB and {connections_later:.0f} connections in the last.")
print(
    f"Seed {options.seed}: {minutes():.0f} minutes, {len(evidence.faults)} faults, {report.runs:,} runs,"
    f" {len(report.violations)} violations {dict(Counter(kind for kind, _ in report.violations)) or ''}"
)
if report.violations:
    for arrival in evidence.arrivals:
        arrival.headers = dict(arrival.headers)
    (folder / "evidence.pickle").write_bytes(pickle.dumps(evidence))
    sys.exit(1)
shutil.rmtree(folder)
