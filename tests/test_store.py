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
from recur.clock import system_clock
from recur.outbox.eviction import Eviction
from recur.outbox.history import History
from recur.settings import Unusable
from recur.store import database
from recur.store.reader import read_history
from recur.store.runs import document, shown
from recur.store.usage import HistoryUsage
from recur.tasks import cancel
from tests.stores import SERVERS, opened, record, state
from tests.world import new_view


@pytest.fixture(scope="module", params=SERVERS)
def server(request, tmp_path_factory):
    with Mongo(tmp_path_factory.mktemp("mongo"), *SERVERS[request.param]) as started:
        yield started


@pytest.fixture
def store(server):
    with opened(server) as made:
        yield made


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


def test_records_that_another_leader_left_are_stored_while_new_ones_keep_coming(store):
    async def busy_fleet():
        history, (uid, left) = History(store.runs, lambda: False, system_clock()), record(0, name="left")
        history.add(uid, [left], maybe_again=True)
        assert not history.flushed  # so a replica that stops waits for it too
        copying, numbers = asyncio.create_task(history.run()), itertools.count(1)
        async with asyncio.timeout(20):
            while history.lacks(left):
                history.add(uid, [record(next(numbers) % 1000)[1]], maybe_again=False)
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
    view, recent = new_view(), [shown(document(*pair)) for pair in reversed(rare[-10:])]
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
    view = new_view()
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


def test_a_database_of_a_newer_format_is_refused(store):
    store.run(store.meta.create_if_absent("ours", 7))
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
