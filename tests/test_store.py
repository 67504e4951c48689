"""The store, on MongoDB 7 and 8, standalone and as a replica set."""

import asyncio
import itertools
import json
import time
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from e2e.harness.mongo import Mongo
from recur.api.values import stamp
from recur.controller.view import View
from recur.model import Record, State
from recur.scheduler.eviction import Eviction
from recur.scheduler.history import History
from recur.settings import Unusable
from recur.store import database
from recur.store.jobs import Change, JobStore
from recur.store.meta import MetaStore
from recur.store.reader import read_history
from recur.store.runs import RunStore, document, shown
from recur.store.usage import HistoryUsage
from recur.tasks import cancel

_numbers = itertools.count()


@pytest.fixture(scope="module", params=[(7, 0), (7, 1), (8, 0), (8, 1)], ids=["7", "7-set", "8", "8-set"])
def server(request, tmp_path_factory):
    version, members = request.param
    with Mongo(tmp_path_factory.mktemp("mongo"), members, version) as started:
        yield started


class Store:
    def __init__(self, server, run):
        name = f"store-{next(_numbers)}"
        self.uri, self.raw, self.run = server.uri(name), server.client[name], run
        self.database = database.connect(self.uri, "unused")
        self.jobs, self.runs = JobStore(self.database), RunStore(self.database, 1000, 9000)
        self.meta = MetaStore(self.database)
        run(self.jobs.ensure_indexes())
        run(self.runs.ensure_indexes())

    def swap(self, *changes):
        return self.run(self.jobs.swap([Change(*change) for change in changes]))

    def revs(self):
        return {document["_id"]: document["rev"] for document in self.raw.jobs.find()}


@pytest.fixture
def store(server):
    with asyncio.Runner() as runner:
        made = Store(server, runner.run)
        yield made
        runner.run(made.database.client.close())


def state(uid, rev, **fields):
    return State(uid, "shop", uid, rev=rev, **fields)


def record(number, outcome="Succeeded", name="job", **fields):
    return "uid", Record(
        f"shop/{name}/{number:016d}/uid", number, outcome, outcome, number, time.time() + number, **fields
    )


def test_only_the_expected_revision_is_replaced_or_deleted(store):
    assert store.swap(("a", None, state("a", "1")), ("b", None, state("b", "1")))
    assert not store.swap(
        ("a", None, state("a", "x")), ("b", "1", state("b", "2")), ("c", "1", state("c", "x"))
    )
    assert not store.swap(("a", "0", state("a", "x")), ("b", "1", None))
    assert store.revs() == {"a": "1", "b": "2"}
    assert list(store.run(store.jobs.read("ab", unless_at=["1"]))) == ["b"]
    assert store.swap(("a", "1", None)) and store.revs() == {"b": "2"}


def test_a_key_has_one_holder_and_only_the_losers_write_fails(store):
    store.swap(*((uid, None, state(uid, "1")) for uid in "abc"))
    assert not store.swap(
        *((uid, "1", state(uid, "2", key=key)) for uid, key in zip("abc", "kkj", strict=True))
    )
    assert store.revs() == {"a": "2", "b": "1", "c": "2"}


def test_a_restore_that_brings_two_holders_of_a_key_does_not_block_the_index(store):
    store.raw.jobs.drop()
    store.swap(
        *((uid, None, state(uid, "1", key="k", era=era)) for uid, era in zip("abc", (1, 2, 1), strict=True))
    )
    store.run(store.jobs.ensure_indexes())
    assert [found["_id"] for found in store.raw.jobs.find({"key": "k"})] == ["b"]


@pytest.mark.parametrize(
    "fault",
    [{"closeConnection": True}, {"errorCode": 1}, {"writeConcernError": {"code": 64, "errmsg": "late"}}],
)
def test_a_write_is_repeated_until_its_fate_is_known(store, server, fault):
    store.swap(("a", None, state("a", "1")))
    data = {"failCommands": ["update"], "appName": "recur"} | fault
    server.client.admin.command("configureFailPoint", "failCommand", mode={"times": 2}, data=data)
    store.swap(("a", "1", state("a", "2")))
    assert store.run(store.jobs.read("a"))["a"].rev == "2"


def test_the_uri_cannot_weaken_writes(server):
    uri = server.uri("x")
    weak = database.connect(f"{uri}{'&' if '?' in uri else '?'}w=1&readPreference=secondary", "unused")
    assert weak.write_concern.document["w"] == "majority" and weak.read_preference.mode == 0


def test_a_record_is_stored_once_and_a_stretch_only_grows(store):
    for count in (1, 3, 2):
        store.run(store.runs.add([record(1), record(2, "Skipped", count=count)]))
    assert [found.count for found in store.run(store.runs.newest("shop", "job", "uid", 10))] == [3, None]


def test_records_that_another_leader_left_are_stored_while_new_ones_keep_coming(store):
    async def busy_fleet():
        history, (uid, left) = History(store.runs, lambda: False), record(0, name="left")
        history.add(uid, [left], found=True)
        assert not history.flushed  # so a replica that stops waits for it too
        copying, numbers = asyncio.create_task(history.run()), itertools.count(1)
        async with asyncio.timeout(20):
            while history.lacks(left):
                history.add(uid, [record(next(numbers) % 1000)[1]])
                await asyncio.sleep(0)
        await cancel([copying])

    store.run(busy_fleet())
    assert store.raw.runs.count_documents({"name": "left"}) == 1


def test_history_is_read_by_exact_name_newest_first(store):
    with pytest.raises(Unusable, match="never used"):
        list(read_history(store.uri, "shop", "job", None, False))
    store.run(store.meta.create_if_absent("ours", 1))
    store.run(
        store.runs.add([record(1, "Failed"), record(500), record(3, name="job-2"), record(4, name="job.b")])
    )
    assert [found.outcome for found, _ in read_history(store.uri, "shop", "job", None, False)] == [
        "Succeeded",
        "Failed",
    ]
    assert len(list(read_history(store.uri, "shop", "job", time.time() + 100, False))) == 1
    assert [found.outcome for found, _ in read_history(store.uri, "shop", "job", None, True)] == ["Failed"]


def test_the_largest_namespace_loses_its_oldest_records_but_not_what_a_job_keeps(store):
    def of(namespace, name, numbers, outcome="Failed"):
        made = (record(n, outcome, name=name)[1] for n in numbers)
        return [(name, replace(r, id=r.id.replace("shop/", f"{namespace}/"))) for r in made]

    rare = of("chatty", "rare", [0], "Succeeded") + of("chatty", "rare", range(1, 30))
    store.run(store.runs.add(of("quiet", "old", range(100)) + rare + of("chatty", "gone", range(30, 900))))
    view, recent = View(), [shown(document(*pair)) for pair in reversed(rare[-10:])]
    status = {
        "recentRuns": msgspec.to_builtins(recent),
        "lastSuccessfulTime": stamp(int(rare[0][1].completed)),
    }
    metadata = {"uid": "rare", "namespace": "chatty", "name": "rare", "generation": 1}
    view.put_job({"metadata": metadata | {"creationTimestamp": stamp(0)}, "status": status}, listed=True)

    def kept(cap):
        eviction = Eviction(HistoryUsage(store.database), view, cap)
        while store.run(eviction.step()):
            pass
        return {
            name: sorted(store.raw.runs.distinct("sequence", {"name": name}))
            for name in ("old", "rare", "gone")
        }

    left = kept(store.raw.command("collStats", "runs")["size"] // 2)
    assert left["old"] == list(range(100)) and left["rare"] == [0, *range(20, 30)]
    assert 380 < len(left["gone"]) < 400 and left["gone"] == list(range(900 - len(left["gone"]), 900))
    assert kept(1) == {"old": [], "rare": [0, *range(20, 30)], "gone": []}


def test_records_that_were_once_spared_go_before_another_namespaces(store):
    view = View()
    quiet = [record(n, name="old")[1] for n in range(20)]
    store.run(store.runs.add([("old", replace(r, id=r.id.replace("shop/", "quiet/"))) for r in quiet]))
    eviction = Eviction(
        HistoryUsage(store.database), view, store.raw.command("collStats", "runs")["size"] * 5
    )

    def add(name, numbers):
        pairs = [(name, record(n, name=name)[1]) for n in numbers]
        store.run(store.runs.add(pairs))
        recent = msgspec.to_builtins([shown(document(*pair)) for pair in reversed(pairs[-10:])])
        metadata = {
            "uid": name,
            "namespace": "shop",
            "name": name,
            "generation": 1,
            "creationTimestamp": stamp(0),
        }
        view.put_job({"metadata": metadata, "status": {"recentRuns": recent}}, listed=True)
        while store.run(eviction.step()):
            pass

    for job in range(6):
        add(f"job{job}", range(10 * job, 10 * job + 10))
    add("busy", range(100, 200))  # the scan passes the six jobs' records, and spares them
    for job in range(6):
        add(f"job{job}", range(200 + 10 * job, 210 + 10 * job))
    assert store.raw.runs.count_documents({"namespace": "quiet"}) == 20


def test_heartbeats_belong_to_one_install_and_one_format(store):
    store.run(store.meta.create_if_absent("ours", 7))
    store.run(store.meta.create_if_absent("theirs", 9))
    assert store.run(store.meta.beat_if_owned("theirs", "p")) is None
    beat = store.run(store.meta.beat_if_owned("ours", "p"))
    assert (beat.era, beat.beat, list(beat.heard)) == (7, 1, ["p"])
    store.raw.meta.update_one({}, {"$set": {"format": 2}})
    assert store.run(store.meta.beat_if_owned("ours", "p")) is None
    with pytest.raises(Unusable, match="format 2"):
        store.run(store.meta.read())


def test_no_hot_query_scans_a_collection(store):
    store.swap(*((f"{n:04}", None, state(f"{n:04}", "1")) for n in range(1500)))
    store.run(store.runs.add([record(n, name=f"job-{n % 50}") for n in range(1500)]))

    async def scan():
        return sum([len(page) async for page in store.jobs.scan()])

    store.raw.command("profile", 2)
    store.swap(("0001", "1", state("0001", "2")))
    store.run(store.jobs.read(["0002", "0003"], unless_at=["1"]))
    store.run(store.runs.newest("shop", "job-7", "uid", 10))
    store.run(store.runs.present([record(7, name="job-7")[1].id]))
    store.run(store.runs.add([record(7, "Skipped", count=2)]))
    assert store.run(scan()) == 1500
    store.raw.command("profile", 0)
    plans = [step for step in store.raw["system.profile"].find() if "planSummary" in step]
    assert len(plans) >= 7
    assert not [step for step in plans if "COLLSCAN" in step["planSummary"] or step.get("hasSortStage")]


def test_a_document_of_format_1_opens_whole(store):
    stored = json.loads((Path(__file__).parent / "format-1.json").read_text())
    store.raw.jobs.insert_one(stored)
    (opened,) = store.run(store.jobs.read([stored["_id"]])).values()
    assert json.loads(msgspec.json.encode(opened)) == stored
