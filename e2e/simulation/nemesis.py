"""The faults of `e2e.chaos.nemesis`, in virtual time. Each method causes one and ends it."""

import asyncio

from e2e.chaos.evidence import Fault
from e2e.chaos.nemesis import CRASH_POINTS, FAULTS, LOSES_STATE, rounds


async def until(condition, at_most):
    """The condition's value once it is true, or None after that many seconds."""
    for _ in range(at_most * 10):
        if found := condition():
            return found
        await asyncio.sleep(0.1)
    return None


class Nemesis:
    """Strikes the two replicas of one install, and the servers that all installs share."""

    def __init__(self, world, seats, author):
        self._world, self._seats, self._author, self._pick = world, seats, author, world.pick
        self._database, self._backup = seats[0].database, None
        self._names = rounds(self._pick)
        self.faults = []
        self.archive = {}  # records that a wipe or a restore took out of history

    async def cause_next(self):
        """Returns once there is a leader again, and a standby."""
        name, leader = next(self._names), await self._leader()
        self._backup = self._backup or self._database.dump()
        await asyncio.sleep(self._pick.random() * self._pick.choice([1, 1, 30]))
        start, leader = self._world.now(), await self._leader()
        await getattr(self, name)(leader)
        assert await until(lambda: all(seat.ready for seat in self._seats), 150), f"not ready after {name}"
        await self._leader()
        excuse = FAULTS[name][1]
        if excuse == LOSES_STATE:
            # A job whose handover was lost with the rest waits until the next install asks again.
            assert await until(self._is_rebuilt, 420), f"not rebuilt after {name}"
        self.faults.append(
            Fault(name, start, self._world.now() + 1, excuse is not None, excuse == LOSES_STATE)
        )

    def keep_history(self, database):
        for uid, records in database.runs.items():
            for record in records.values():
                if (record.count or 0) >= (self.archive.get(record.id, (uid, record))[1].count or 0):
                    self.archive[record.id] = uid, record

    def _is_rebuilt(self):
        epoch, databases = self._database.meta and self._database.meta.epoch, self._world.databases
        return all(
            state.epoch == epoch and not state.outdated for state in self._database.jobs.values()
        ) and all(
            any(life.uid in database.jobs for database in databases) for life in self._author.living.values()
        )

    async def _leader(self):
        leader = await until(lambda: next((seat for seat in self._seats if seat.leading), None), 90)
        assert leader, "no replica leads"
        return leader

    def _other(self, seat):
        return next(other for other in self._seats if other is not seat)

    async def terminate(self, leader):
        await leader.terminate()
        leader.start()

    async def kill(self, leader):
        leader.process.kill()
        leader.start()

    async def crash(self, leader):
        leader.crash_after = self._pick.choice(CRASH_POINTS)
        await until(lambda: not leader.process.alive, 20)
        await self.kill(leader)

    async def freeze(self, leader):
        leader.process.freeze()
        await asyncio.sleep(self._pick.uniform(1, 40))
        leader.process.thaw()

    async def clock_step(self, leader):
        leader.clock_offset = self._pick.choice([-86400, -60, -3, 60, 86400])
        await asyncio.sleep(2.5)
        leader.clock_offset = 0

    async def recreate_jobs(self, _):
        self._author.recreate(5)

    async def cut_off_mongodb(self, leader):
        await self._partition(leader, leader.to_mongodb, self._pick.uniform(0, 9))

    async def cut_off_api(self, leader):
        await self._partition(leader, leader.to_api, 1)

    async def _partition(self, leader, link, beyond_takeover):
        link.cut = True
        assert await until(lambda: self._other(leader).leading, 60), "the standby never led"
        await asyncio.sleep(beyond_takeover)
        link.cut = False

    async def restart_api(self, _):
        await self._trouble(self._world.api, self._pick.uniform(2, 12), down=True)

    async def hide_deletion(self, leader):
        for seat in self._seats:
            seat.to_api.cut = True
        self._author.recreate(3)
        await self.restart_api(leader)
        for seat in self._seats:
            seat.to_api.cut = False

    async def write_errors(self, _):
        await self._trouble(self._world.mongodb, 2, refused=0.4)

    async def lost_replies(self, _):
        await self._trouble(self._world.mongodb, 2, unanswered=1)

    async def unacknowledged_writes(self, _):
        await self._trouble(self._world.mongodb, 2, unanswered=0.4)

    async def step_down_primary(self, _):
        await self._trouble(self._world.mongodb, self._pick.uniform(0.5, 5), down=True)

    async def mongodb_down(self, _):
        await self._trouble(self._world.mongodb, 60, down=True)

    async def _trouble(self, server, seconds, **how):
        vars(server).update(how)
        await asyncio.sleep(seconds)
        vars(server).update(dict.fromkeys(how, 0))

    async def wipe(self, leader):
        await self._lose_state(leader, self._database.wipe)

    async def restore(self, leader):
        await self._lose_state(leader, lambda: self._database.restore(self._backup))

    async def _lose_state(self, leader, lose):
        """Under a running leader, or with every replica stopped."""
        stopped = (self._other(leader), leader) if self._pick.random() < 0.5 else ()
        for seat in stopped:
            await seat.terminate()
        self.keep_history(self._database)
        lose()
        for seat in stopped:
            seat.start()
        self._backup = None
        await asyncio.sleep(2)
