"""`make bench`."""

import argparse
import time
from functools import partial

from e2e.bench.bursts import burst, large, variants
from e2e.bench.endpoints import polls, tokens
from e2e.bench.jobs import jobs
from e2e.bench.offline import offline
from e2e.bench.report import Report
from e2e.bench.requests import partner, queues, requests
from e2e.bench.steady import failover, quiet, sustained
from e2e.bench.tenants import LOADS, tenants

PARTS = {
    part.__name__: part
    for part in (
        burst,
        variants,
        tokens,
        polls,
        jobs,
        quiet,
        requests,
        queues,
        partner,
        tenants,
        sustained,
        large,
        failover,
        offline,
    )
}
ONE_LOAD = {f"tenants:{load.__name__}": partial(tenants, loads=[load]) for load in LOADS}

parser = argparse.ArgumentParser(description="Measures Recur beside its peers. Run nothing else meanwhile.")
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS | ONE_LOAD)}; all by default"
)
parser.add_argument(
    "--size", type=int, default=10_000, help="jobs in the burst; the other parts scale with it"
)
parser.add_argument("--out", default="build/bench", help="where the table and the plot go")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS | ONE_LOAD):
    parser.error(f"no such part: {', '.join(unknown)}")

report = Report()
for name in options.parts or PARTS:
    print(f"{time.strftime('%X')} {name}", flush=True)
    (PARTS | ONE_LOAD)[name](report, options.size)
    report.save(options.out)
print(f"\n{report.table()}\n\nThe table and the plot are in {options.out}")
