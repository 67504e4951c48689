"""What the scheduler relies on in the stores. MongoDB and the simulation's stand-in pass the same tests."""

import time
from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from e2e.harness.mongo import Mongo
from recur.model import run_id
from tests.stores import SERVERS, opened, record, state


@pytest.fixture(scope="module", params=["stand-in", *SERVERS])
def server(request, tmp_path_factory):
    real = SERVERS.get(request.param)
    with Mongo(tmp_path_factory.mktemp("mongo"), *real) if real else nullcontext() as started:
        yield started


@pytest.fixture
def store(server):
    with opened(server) as made:
        yield made


def revs(store):
    async def read():
        return {uid: rev async for page in store.jobs.revisions() for uid, rev in page.items()}

    return store.run(read())


def test_only_the_expected_revision_is_replaced_or_deleted(store):
    assert store.swap(("a", None, state("a", "1")), ("b", None, state("b", "1")))
    assert not store.swap(
        ("a", None, state("a", "x")), ("b", "1", state("b", "2")), ("c", "1", state("c", "x"))
    )
    assert not store.swap(("a", "0", state("a", "x")), ("b", "1", None))
    assert revs(store) == {"a": "1", "b": "2"}
    assert list(store.run(store.jobs.read("abc", unless_at=["1"]))) == ["b"]
    assert store.swap(("a", "1", None)) and revs(store) == {"b": "2"}
    assert not store.swap(("a", "1", None))


def test_a_key_has_one_holder_and_only_the_losers_write_fails(store):
    store.swap(*((uid, None, state(uid, "1")) for uid in "abc"))
    assert not store.swap(
        *((uid, "1", state(uid, "2", key=key)) for uid, key in zip("abc", "kkj", strict=True))
    )
    assert revs(store) == {"a": "2", "b": "1", "c": "2"}
    assert store.swap(("a", "2", state("a", "3", key="k")), ("c", "2", None))
    assert store.swap(("a", "3", state("a", "4", key="j"))) and store.swap(
        ("b", "1", state("b", "2", key="k"))
    )


def test_a_restore_that_brings_two_holders_of_a_key_does_not_block_the_index(store):
    store.drop_jobs()
    epochs = {"a": 1, "b": 2, "c": 1}
    assert store.swap(*((uid, None, state(uid, "1", key="k", epoch=epoch)) for uid, epoch in epochs.items()))
    store.run(store.jobs.ensure_indexes())
    assert [uid for uid, found in store.run(store.jobs.read("abc")).items() if found.key] == ["b"]


def test_a_scan_gives_every_document_once_across_its_pages(store):
    states = [state(f"{number:04}", "1") for number in range(1200)]
    store.swap(*((each.uid, None, each) for each in reversed(states)))

    async def scan():
        return [each async for page in store.jobs.scan() for each in page]

    assert store.run(scan()) == states


def test_a_record_is_stored_once_and_a_stretch_only_grows(store):
    for count in (1, 3, 2):
        store.run(store.runs.add([record(1), record(2, "Skipped", count=count), record(0)]))
    assert [found.count for found in store.run(store.runs.newest("shop", "job", "uid", 2))] == [3, None]
    ids = [record(number)[1].id for number in (1, 5)]
    assert store.run(store.runs.present(ids)) == {ids[0]}


def test_heartbeats_belong_to_one_install(store):
    meta, run = store.meta, store.run
    assert run(meta.read()) is None and run(meta.beat_if_owned("ours", "p")) is None
    run(meta.create_if_absent("ours", 7))
    run(meta.create_if_absent("theirs", 9))
    assert run(meta.beat_if_owned("theirs", "p")) is None
    first = run(meta.beat_if_owned("ours", "p"))
    assert (first.epoch, first.beat, list(first.heard)) == (7, 1, ["p"])
    assert first.heard["p"] == pytest.approx(time.time(), abs=60) == run(meta.now())
    assert list(run(meta.beat_if_owned("ours", "q", forget=["p"])).heard) == ["q"]
    run(meta.forget("q"))
    assert run(meta.read()).heard == {}


def test_a_database_changes_hands_or_epoch_only_as_it_was_seen(store):
    meta, run = store.meta, store.run
    run(meta.create_if_absent("ours", 7))
    stale, latest = run(meta.read()), run(meta.beat_if_owned("ours", "p"))
    run(meta.take_if_unchanged(stale, "theirs"))
    run(meta.begin_epoch_if_in(6, 9))
    assert run(meta.read()) == latest
    run(meta.take_if_unchanged(latest, "theirs"))
    run(meta.begin_epoch_if_in(7, 8))
    assert run(meta.read())[:2] == ("theirs", 8)


def test_a_runs_records_are_found_newest_first_and_skips_only_if_it_has_none(store):
    records = [
        record(1, "Failed", attempt=1, parameters={"a": "b"}),
        record(2, "Failed", attempt=2),
        record(3, "Skipped", count=2),
        record(4, "Cancelled"),
    ]
    store.run(store.runs.add([(uid, replace(each, scheduled=100)) for uid, each in records]))

    def found(*wanted, uid="uid"):
        return store.run(store.runs.of_runs("shop", "job", uid, wanted, ["Skipped", "Cancelled"]))

    own = found(run_id("uid", 100, None))
    assert [(each["sequence"], each.get("parameters")) for each in own] == [(2, None), (1, {"a": "b"})]
    assert [each["sequence"] for each in found("another")] == [3]
    assert found("another", uid="earlier") == []
