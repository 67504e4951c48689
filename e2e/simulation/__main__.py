"""`make simulate`."""

import argparse
import itertools
import os
import random
import sys
import time
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait

from e2e.simulation.trial import summary


def main():
    parser = argparse.ArgumentParser(
        description="Runs trials with seeds from --seed up, until both counts are reached."
    )
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()

    seeds, began, faults, runs, violations = itertools.count(options.seed), time.monotonic(), 0, 0, 0
    with ProcessPoolExecutor(options.processes) as pool:
        running = {pool.submit(summary, next(seeds)) for _ in range(options.processes)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for seed, caused, ran, found in (future.result() for future in done):
                faults, runs, violations = faults + caused, runs + ran, violations + len(found)
                print(f"Seed {seed}: {caused} faults, {ran:,} runs, {len(found)} violations", flush=True)
                for kind, problem in found[:5]:
                    print(f"  {kind}: {problem}")
                # Trials that are under way will add about as much as this one, or at least half of it.
                coming = len(running) / 2
                if caused and (
                    faults + coming * caused < options.faults or runs + coming * ran < options.runs
                ):
                    running.add(pool.submit(summary, next(seeds)))
    print(f"{faults:,} faults, {runs:,} runs and {violations} violations in {time.monotonic() - began:.0f} s")
    sys.exit(1 if violations else 0)


if __name__ == "__main__":
    main()
