"""Guarantee 7: a database that is emptied, restored, shared or newer."""

import signal
import time
from collections import Counter

import pytest

from e2e.harness.install import Install
from e2e.harness.process import eventually
from e2e.harness.space import condition, job_template, soon
from recur.api import RUN_REQUESTED_AT

NAMES = ("ticking", "paused", "done", "manual", "running")


def populate(space, receiver):
    receiver.answers["/bad"] = 500
    http = {"url": receiver.url, "timeout": "5s"}  # a rebuilt job waits this long for a request in its status
    space.create("ticking", schedule="* * * * * *", missedRunPolicy="RunAll", http=http)
    space.create("paused", schedule="* * * * * *", pauseAfterFailures=1, http={"url": f"{receiver.url}/bad"})
    space.create("done", runAt=soon(), http=http)
    space.create("manual", {RUN_REQUESTED_AT: soon()}, schedule="@manual", http=http)
    space.create("running", runAt=soon(), jobTemplate=job_template())


@pytest.mark.parametrize("running", [True, False], ids=["under a leader", "while stopped"])
@pytest.mark.parametrize("loss", ["emptied", "restored"])
def test_guarantee_7_state_is_rebuilt_as_status_showed_it(own, mongo, receiver, loss, running):
    space, database, operator = own.space, own.database, own.start()
    space.create("early", schedule="@manual", http={"url": receiver.url})
    populate(space, receiver)
    eventually(lambda: database.jobs.count_documents({}) == 6)
    backup = {name: list(database[name].find()) for name in ("jobs", "meta")}
    space.delete("early")
    space.status("paused", phase="Paused")
    space.status("done", phase="Completed")
    space.status("manual", runCount=1)
    space.status("running", lambda s: "object" in s.get("active", [{}])[0])
    count = space.status("ticking", lambda s: s["runCount"] >= 4)["runCount"]

    if not running:
        operator.stop(signal.SIGTERM)
    else:
        operator.send(signal.SIGSTOP)  # so that it meets the loss whole, and not half-way through
    mongo.client.drop_database(database.name)
    for name, documents in backup.items() if loss == "restored" else ():
        database[name].insert_many(documents)
    operator.send(signal.SIGCONT) if running else own.start()

    for name in NAMES:
        space.status(name, lambda s: any(run["outcome"] == "StateLost" for run in s.get("recentRuns", [])))
    assert space.status("ticking", lambda s: s["runCount"] >= count + 2)
    space.status("paused", phase="Paused", consecutiveFailures=1)
    assert condition(space.status("done", runCount=1), "Completed") == ("True", "Succeeded")
    space.status("manual", runCount=1)
    (job,) = space.objects()
    space.finish(job)
    assert condition(space.status("running", phase="Completed", runCount=1), "Completed") == (
        "True",
        "Succeeded",
    )
    assert max(Counter(arrival.run_id for arrival in receiver.arrivals).values()) == 1
    assert [len(receiver.of(name)) for name in ("paused", "done", "manual")] == [1, 1, 1]
    assert [len(space.records(name, outcome="StateLost")) for name in NAMES] == [1] * len(NAMES)
    eventually(lambda: database.jobs.count_documents({}) == len(NAMES))
    assert len(space.records("early", outcome="StateLost")) == (loss == "restored")
    assert "key_1" in database.jobs.index_information() and "expiresAt_1" in database.runs.index_information()


def test_guarantee_7_a_database_that_another_install_is_using_is_refused(own, cluster, mongo):
    first = own.start()
    with Install(
        cluster, mongo, f"{own.name}-rival", [own.space.name], mongodb_uri=own.env["RECUR_MONGODB_URI"]
    ) as rival:
        refused = rival.replica()
        assert refused.child.wait(60) == 1
        assert "in use by another install" in refused.log.read_text().splitlines()[-1]
        first.stop(signal.SIGTERM)
        rival.start()  # now it is free


def test_guarantee_7_a_newer_format_is_refused_and_left_alone(own):
    own.database.meta.insert_one({"_id": "recur", "format": 2})
    refused = own.replica()
    assert refused.child.wait(60) == 1
    assert "format 2" in refused.log.read_text().splitlines()[-1]
    assert own.database.list_collection_names() == ["meta"]


def test_a_deleted_lease_and_a_damaged_document_are_survived(own, receiver):
    space, operator = own.space, own.start()
    # If status shows a request under way, the rebuilt job waits for its timeout.
    space.create("job", schedule="* * * * * *", http={"url": receiver.url, "timeout": "5s"})
    receiver.wait("job")
    own.cluster.kubectl("-n", own.namespace, "delete", "lease", "recur")
    time.sleep(2)
    receiver.wait("job", len(receiver.arrivals) + 2)
    operator.stop(signal.SIGTERM)
    own.database.jobs.update_one({}, {"$set": {"cursor": "yesterday"}})
    own.start()
    receiver.wait("job", len(receiver.arrivals) + 2)
    assert len(space.records("job", outcome="StateLost")) == 1


def test_guarantee_7_a_key_that_a_restored_document_holds_is_freed(own, receiver):
    space, spec = own.space, {"concurrencyKey": "key", "http": {"url": receiver.url}}
    own.start()
    release = receiver.hold("/")
    space.create("holder", runAt=soon(), **spec)
    receiver.wait("holder")
    backup = own.database.jobs.find_one()
    release.set()
    space.status("holder", phase="Completed")
    own.database.jobs.replace_one({}, backup)
    space.create("waiter", runAt=soon(), **spec)
    space.status("waiter", phase="Completed")
    assert [arrival.job for arrival in receiver.arrivals] == ["holder", "waiter"]


def test_guarantee_7_a_request_under_way_keeps_its_key_through_a_wipe_and_a_handover(own, mongo, receiver):
    space, first = own.space, own.start()
    receiver.hold("/held")
    http = {"url": f"{receiver.url}/held", "timeout": "20s"}
    space.create("holder", runAt=soon(), concurrencyKey="key", http=http)
    space.status("holder", lambda s: "active" in s)
    first.send(signal.SIGTERM)
    eventually(lambda: not first.leading())
    mongo.client.drop_database(own.database.name)
    space.create("waiter", runAt=soon(), concurrencyKey="key", http={"url": receiver.url})
    own.start()
    (waiter,), (holder,) = receiver.wait("waiter"), receiver.of("holder")
    assert holder.ended <= waiter.at


def test_a_job_goes_on_after_the_cluster_is_restored_to_before_its_edits(own, receiver):
    space, operator = own.space, own.start()
    space.create("job", schedule="* * * * * *", http={"url": receiver.url})
    receiver.wait("job")
    operator.stop(signal.SIGTERM)
    own.database.jobs.update_one({}, {"$set": {"generation": 7, "edited": time.time() - 3600}})
    own.start()
    receiver.wait("job", len(receiver.arrivals) + 2)
    assert own.database.jobs.find_one()["generation"] == 1


def test_a_deleted_job_that_a_restore_brings_back_gives_history_its_records_before_it_goes(own, receiver):
    own.start()
    own.space.create("job", runAt=soon(), http={"url": receiver.url})
    own.space.status("job", phase="Completed")
    document, (record,) = own.database.jobs.find_one(), own.space.records("job")
    own.space.delete("job")
    eventually(lambda: own.database.jobs.find_one() is None)
    own.database.runs.delete_many({})
    own.database.jobs.insert_one(document)
    own.database.meta.update_one({}, {"$set": {"beat": 0}})
    eventually(lambda: own.database.jobs.find_one() is None)
    assert own.database.runs.find_one({"_id": record["_id"]}) == record
