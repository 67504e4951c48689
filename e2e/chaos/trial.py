"""One run of the fault harness."""

import contextlib
import random
import statistics
import time
from dataclasses import dataclass

import psutil

from e2e.chaos.checker import check
from e2e.chaos.evidence import Evidence
from e2e.chaos.nemesis import Nemesis, rounds
from e2e.chaos.seat import Seat
from e2e.chaos.workload import Workload
from e2e.harness.cluster import Cluster
from e2e.harness.install import Install
from e2e.harness.mongo import Mongo
from e2e.harness.process import eventually
from e2e.harness.receiver import Receiver
from e2e.harness.space import Space
from recur.model import run_id

# At the default rate, the API server takes so much of two cores that MongoDB needs seconds for each write.
_STATUS_RATE = 6
_TRANSIT = 0.75  # seconds; the receiver shares a busy process with the harness


@dataclass
class Report:
    violations: list
    evidence: Evidence
    runs: int
    usage: list  # (MiB, open connections) of a replica that is never restarted, after each fault

    def growth(self):
        """Median usage in the second quarter of the run, and in the last."""
        quarter = max(1, len(self.usage) // 4)
        parts = self.usage[quarter : 2 * quarter], self.usage[-quarter:]
        return [tuple(map(statistics.median, zip(*part, strict=True))) for part in parts]


def trial(folder, seed, size, faults=None, enough=None, remove=(), members=3, say=lambda line: None):
    """Causes the named faults, or else seeded rounds of all of them until `enough(faults, runs)`.

    An open-ended run has a second install beside the first. It shares the servers' faults, but its one
    process lives throughout, so that its memory and connections can be watched.
    """
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(Cluster(folder, controllers=False))
        cluster.start_controllers("garbagecollector")
        mongo = stack.enter_context(Mongo(folder, members))
        receiver = stack.enter_context(Receiver())
        installs, workloads = [], []
        for name, jobs in [("faults", size)] + ([] if faults else [("steady", size // 3)]):
            cluster.create_namespace(name)
            install = Install(cluster, mongo, name, [name], status_rate=_STATUS_RATE)
            installs.append(stack.enter_context(install))
            workloads.append(Workload(Space(cluster, name, installs[-1].database), receiver, seed, jobs))
        seats = [stack.enter_context(Seat(installs[0], mongo, remove)) for _ in range(2)]
        steady = [psutil.Process(install.start().child.pid) for install in installs[1:]]
        for workload in workloads:
            workload.start()

        nemesis, usage = Nemesis(cluster, mongo, seats, workloads[0], random.Random(seed)), []

        def sent():
            """The runs' own requests, without polls and requests for tokens."""
            return [a for a in receiver.arrivals if a.method == "POST" and "Recur-Run-Id" in a.headers]

        for name in faults or rounds(random.Random(seed)):
            if isinstance(name, int):
                time.sleep(name)
                continue
            nemesis.cause(name)
            usage += [(p.memory_info().rss / 2**20, len(p.net_connections())) for p in steady]
            runs = len({arrival.run_id for arrival in sent()})
            say(f"{len(nemesis.faults):4} {name:22} {runs:7,} runs so far")
            if enough and enough(len(nemesis.faults), runs):
                break

        for install, workload in zip(installs, workloads, strict=True):
            workload.settle()
            open_or_gone = {"$or": [{"attempts": {"$exists": True}}, {"suspended": None, "completed": None}]}
            with contextlib.suppress(AssertionError):  # what is left undone is the checker's to report
                eventually(
                    lambda jobs=install.database.jobs, query=open_or_gone: not jobs.find_one(query),
                    5 if remove else 90,
                )
        time.sleep(1)
        nemesis.keep_history()
        evidence = Evidence(
            lives=[life for workload in workloads for life in workload.author.lives.values()],
            arrivals=sent(),
            objects={uid: found for workload in workloads for uid, found in workload.objects.items()},
            refused=set().union(*(workload.refused for workload in workloads)),
            records=[
                *nemesis.archive.values(),
                *(r for other in installs[1:] for r in other.database.runs.find()),
            ],
            faults=nemesis.faults,
            queues={name: spec for workload in workloads for name, spec in workload.author.queues.items()},
            transit=_TRANSIT,
            waiting={
                run_id(job["_id"], run["scheduled"], run.get("request"))
                for install in installs
                for job in install.database.jobs.find()
                for run in job.get("waiting", ())
            },
        )
        replicas = [replica for install in installs for replica in install.replicas]
        crashes = [("crash", line) for replica in replicas for line in replica.crashes()]
        runs = len({arrival.run_id for arrival in sent()}) + len(evidence.objects)
        return Report(check(evidence) + crashes, evidence, runs, usage)
