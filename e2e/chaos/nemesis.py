"""The faults. Each method causes one and ends it."""

import contextlib
import signal
import time

import msgspec
from pymongo.errors import PyMongoError

from e2e.chaos.evidence import Fault
from e2e.harness.process import eventually
from recur.model import Record
from recur.store.runs import document

CRASH_POINTS = ("claim", "send", "create", "result", "history")
_REPEATS, LOSES_STATE = "may repeat", "loses state"
# How often each comes in a round, and what it excuses.
FAULTS = {
    "terminate": (12, None),
    "write_errors": (6, None),
    "lost_replies": (6, None),
    "unacknowledged_writes": (4, None),
    "clock_step": (4, None),
    "recreate_jobs": (4, None),
    "cut_off_api": (1, None),
    "restart_api": (1, None),
    "hide_deletion": (1, None),
    "step_down_primary": (4, None),
    "kill": (2, _REPEATS),
    "crash": (len(CRASH_POINTS), _REPEATS),
    "freeze": (1, _REPEATS),
    "cut_off_mongodb": (1, _REPEATS),
    "mongodb_down": (1, _REPEATS),
    "wipe": (1, LOSES_STATE),
    "restore": (1, LOSES_STATE),
}


def rounds(random):
    """The names of faults, without end."""
    names = [name for name, (weight, _) in FAULTS.items() for _ in range(weight)]
    while True:
        yield from random.sample(names, len(names))


class Nemesis:
    def __init__(self, cluster, mongo, seats, workload, random):
        self._cluster, self._mongo, self._seats, self._workload = cluster, mongo, seats, workload
        self._random, self._database = random, seats[0].install.database
        self._crashes = 0
        self._backup = None
        self.faults = []
        self.archive = {}  # records that a wipe or a restore took out of history

    def cause(self, name):
        """Returns once there is a leader again, and a standby."""
        leader = self._leader()
        self._backup = self._backup or self._dump()
        time.sleep(self._random.random())  # so that it falls anywhere in the second's burst
        start, epoch = time.time(), self._epoch()
        getattr(self, name)(leader)
        for seat in self._seats:
            seat.replica.ready(150)
        self._leader()
        excuse = FAULTS[name][1]
        if excuse == LOSES_STATE:
            eventually(lambda: self._is_rebuilt(epoch), 90)
        self.faults.append(Fault(name, start, time.time() + 1, excuse is not None, excuse == LOSES_STATE))

    def _epoch(self):
        return eventually(lambda: self._database.meta.find_one())["era"]

    def _is_rebuilt(self, lost_epoch):
        """Until the operator has begun a later epoch, it has not noticed the loss."""
        epoch, jobs = self._epoch(), self._database.jobs
        return (
            epoch > lost_epoch
            and jobs.count_documents({}) >= len(self._workload.author.living)
            and not jobs.find_one({"era": {"$ne": epoch}})
        )

    def _leader(self):
        return eventually(lambda: next((seat for seat in self._seats if seat.replica.leading()), None), 90)

    def _other(self, seat):
        return next(other for other in self._seats if other is not seat)

    def terminate(self, leader):
        assert leader.replica.stop(signal.SIGTERM, timeout=160) == 0
        leader.start()

    def kill(self, leader):
        leader.replica.stop()
        leader.start()

    def crash(self, leader):
        leader.order(crash=CRASH_POINTS[self._crashes % len(CRASH_POINTS)])
        self._crashes += 1
        with contextlib.suppress(AssertionError):  # it may have lost the lead before it got there
            eventually(lambda: not leader.replica.running, 20)
        self.kill(leader)

    def freeze(self, leader):
        leader.replica.send(signal.SIGSTOP)
        time.sleep(self._random.uniform(11, 19))
        leader.replica.send(signal.SIGCONT)

    def clock_step(self, leader):
        leader.order(clock=self._random.choice([-86400, -60, -3, 60, 86400]))
        time.sleep(2.5)
        leader.order(clock=0)

    def recreate_jobs(self, _):
        self._workload.recreate(5)

    def cut_off_mongodb(self, leader):
        self._partition(leader, leader.to_mongodb, self._random.uniform(0, 9))

    def cut_off_api(self, leader):
        self._partition(leader, leader.to_api, 1)

    def _partition(self, leader, proxy, beyond_takeover):
        proxy.cut()
        eventually(self._other(leader).replica.leading, 60)
        time.sleep(beyond_takeover)
        proxy.heal(reset=self._random.random() < 0.5)

    def restart_api(self, _):
        self._cluster.api_server.stop()
        self._cluster.api_server.start()
        self._cluster.wait_until_ready()

    def hide_deletion(self, leader):
        """A restarted API server cannot replay what a watch missed."""
        for seat in self._seats:
            seat.to_api.cut()
        self._workload.recreate(3)
        self.restart_api(leader)
        for seat in self._seats:
            seat.to_api.heal(reset=True)

    def write_errors(self, _):
        self._fail_writes({"errorCode": self._random.choice([10107, 91, 50, 1])})

    def lost_replies(self, leader):
        """The write lands, late, and its connection is gone by then."""
        with self._failpoint({"blockConnection": True, "blockTimeMS": 400}):
            for _ in range(3):
                time.sleep(0.6)
                leader.to_mongodb.heal(reset=True)

    def unacknowledged_writes(self, _):
        self._fail_writes({"writeConcernError": {"code": 64, "errmsg": "waiting for replication timed out"}})

    def _fail_writes(self, how):
        with self._failpoint(how):
            time.sleep(2)

    @contextlib.contextmanager
    def _failpoint(self, how):
        data = {"failCommands": ["update", "insert", "delete", "findAndModify"], "appName": "recur"} | how
        with self._mongo.direct(eventually(lambda: self._mongo.client.primary)[1]) as primary:
            primary.admin.command(
                "configureFailPoint", "failCommand", mode={"activationProbability": 0.4}, data=data
            )
            yield
            primary.admin.command("configureFailPoint", "failCommand", mode="off")

    def step_down_primary(self, _):
        with contextlib.suppress(PyMongoError):  # it refuses while the others are too far behind
            self._mongo.client.admin.command("replSetStepDown", 5, secondaryCatchUpPeriodSecs=4)
        time.sleep(2)

    def mongodb_down(self, _):
        self._mongo.stop()
        time.sleep(60)
        self._mongo.start()

    def wipe(self, leader):
        with self._losing_state(leader):
            self._mongo.client.drop_database(self._database.name)

    def restore(self, leader):
        with self._losing_state(leader):
            self._database.runs.delete_many({"completionTime": {"$gt": self._backup[0]}})
            for name, documents in self._backup[1].items():
                self._database.drop_collection(name)
                with contextlib.suppress(PyMongoError):  # as mongorestore does, it passes over what is there
                    self._database[name].insert_many(documents, ordered=False)

    @contextlib.contextmanager
    def _losing_state(self, leader):
        """Under a running leader, or with every replica stopped."""
        stopped = (self._other(leader), leader) if self._random.random() < 0.5 else ()
        for seat in stopped:
            seat.replica.stop(signal.SIGTERM, timeout=160)
        self.keep_history()
        if not stopped:
            self._keep(self._in_outboxes())
            self.keep_history(since=time.time() - 60)
        yield
        for seat in stopped:
            seat.start()
        self._backup = None

    def keep_history(self, since=0):
        self._keep(self._database.runs.find({"sequence": {"$gte": int(since * 1e6)}}))

    def _in_outboxes(self):
        """Records that are stored with their jobs, and that history may not have yet."""
        for job in self._database.jobs.find({}, ["records"]):
            for record in msgspec.convert(job.get("records", []), list[Record]):
                yield document(job["_id"], record)

    def _keep(self, records):
        for record in records:  # a restore can bring back a stretch's shorter self
            if record.get("count", 0) >= self.archive.get(record["_id"], {}).get("count", 0):
                self.archive[record["_id"]] = record

    def _dump(self):
        taken = self._mongo.client.admin.command("hello")["localTime"]
        return taken, {name: list(self._database[name].find()) for name in ("jobs", "meta")}
