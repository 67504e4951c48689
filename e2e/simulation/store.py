"""Stand-ins for the three stores. They pass `tests/test_store_contract.py`, as the real ones do."""

import asyncio
from collections import defaultdict

from pymongo.errors import AutoReconnect

from recur.store.meta import Meta
from recur.store.runs import RunStore, document, shown


class Database:
    """What MongoDB holds. States and records are never changed once written, so they are shared."""

    def __init__(self, now):
        self.now = now
        self.wipe()

    def wipe(self):
        self.jobs, self.meta = {}, None
        self.runs = defaultdict(dict)  # by the job's UID, then by id
        self.keys = None  # the unique index, from a key to its holder

    def dump(self):
        return dict(self.jobs), self.meta, self.now()

    def restore(self, dump):
        self.jobs, self.meta, self.keys = dict(dump[0]), dump[1], None
        for records in self.runs.values():
            for record in [record for record in records.values() if record.completed > dump[2]]:
                del records[record.id]

    def swap(self, uid, expected, state):
        old = self.jobs.get(uid)
        if (old and old.rev) != expected or (old is None and state is None):
            return False
        if self.keys is not None:
            if state and state.key and self.keys.setdefault(state.key, uid) != uid:
                return False
            if old and old.key and not (state and state.key == old.key):
                del self.keys[old.key]
        if state:
            self.jobs[uid] = state
        else:
            del self.jobs[uid]
        return True

    def index_keys(self):
        self.keys = {}
        for state in sorted(self.jobs.values(), key=lambda state: -state.epoch):
            if state.key and self.keys.setdefault(state.key, state.uid) != state.uid:
                self.jobs[state.uid] = state.__copy__()
                self.jobs[state.uid].key = None


class _Store:
    """`link.call(operation)` runs it on the server, and raises ConnectionError if no answer comes."""

    def __init__(self, database, link):
        self._database, self._link = database, link

    async def _until_acknowledged(self, operation):
        while True:
            try:
                return await self._link.call(operation)
            except ConnectionError:
                await asyncio.sleep(0.2)


class Jobs(_Store):
    async def ensure_indexes(self):
        await self._until_acknowledged(self._database.index_keys)

    async def swap(self, changes):
        def swap_each():
            made = [self._database.swap(*change[:3]) for change in changes]
            return all(made)

        done = await self._until_acknowledged(swap_each)
        for state in (change.state for change in changes if change.state):
            self._link.passed("claim" if state.attempts else "result")
        return done

    async def read(self, uids, unless_at=()):
        uids, revs, database = list(uids), set(unless_at), self._database
        return await self._until_acknowledged(
            lambda: {
                uid: found for uid in uids if (found := database.jobs.get(uid)) and found.rev not in revs
            }
        )

    async def scan(self):
        after, database = "", self._database
        while page := await self._until_acknowledged(
            lambda after=after: [database.jobs[uid] for uid in sorted(database.jobs) if uid > after][:50]
        ):
            yield page
            after = page[-1].uid

    async def revisions(self):
        async for page in self.scan():
            yield {state.uid: state.rev for state in page}


class Runs(_Store):
    _retention = _failure_retention = 30 * 86400
    expires = RunStore.expires

    async def ensure_indexes(self):
        await self._until_acknowledged(lambda: None)

    async def add(self, records):
        def store():
            for uid, record in records:
                old = self._database.runs[uid].setdefault(record.id, record)
                if (old.count or 0) < (record.count or 0):
                    self._database.runs[uid][record.id] = record

        await self._until_acknowledged(store)
        self._link.passed("history")

    async def present(self, ids):
        def find():
            by_prefix = {uid[:8]: records for uid, records in self._database.runs.items()}
            return {each for each in ids if each in by_prefix.get(each.rpartition("/")[2], ())}

        return await self._until_acknowledged(find)

    async def newest(self, namespace, name, uid, count):
        def find():
            records = self._database.runs[uid]
            return [shown(document(uid, records[each])) for each in sorted(records, reverse=True)[:count]]

        return await self._until_acknowledged(find)

    async def of_runs(self, namespace, name, uid, run_ids, skipped_for):
        def find():
            records = self._database.runs[uid]
            found = [document(uid, records[each]) for each in sorted(records, reverse=True)]
            own = [each for each in found if each.get("runId") in run_ids]
            skips = [each for each in found if each["outcome"] == "Skipped" and each["reason"] in skipped_for]
            return own if {each["runId"] for each in own} >= set(run_ids) else own + skips

        return await self._until_acknowledged(find)


class Metadata(_Store):
    """Unlike the other two, it repeats no call."""

    name = "simulated"

    async def _once(self, operation):
        try:
            return await self._link.call(lambda: operation(self._database, self._database.meta))
        except ConnectionError as error:
            raise AutoReconnect(str(error)) from None

    async def _update(self, condition, change):
        def update(database, meta):
            if meta and condition(meta):
                database.meta = meta._replace(**change(meta))
                return database.meta
            return None

        return await self._once(update)

    async def beat_if_owned(self, install, process, forget=()):
        def beat(meta):
            heard = {other: at for other, at in meta.heard.items() if other not in forget}
            return {"beat": meta.beat + 1, "heard": heard | {process: self._database.now()}}

        return await self._update(lambda meta: meta.install == install, beat)

    async def read(self):
        return await self._once(lambda _, meta: meta)

    async def now(self):
        return await self._once(lambda database, _: database.now())

    async def create_if_absent(self, install, epoch):
        await self._once(
            lambda database, meta: setattr(database, "meta", meta or Meta(install, epoch, 0, {}))
        )

    async def take_if_unchanged(self, seen, install):
        await self._update(
            lambda meta: (meta.install, meta.beat) == (seen.install, seen.beat),
            lambda _: {"install": install},
        )

    async def begin_epoch_if_in(self, old, new):
        await self._update(lambda meta: meta.epoch == old, lambda _: {"epoch": new})

    async def forget(self, process):
        await self._update(
            bool, lambda meta: {"heard": {p: at for p, at in meta.heard.items() if p != process}}
        )
