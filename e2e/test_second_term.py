"""A replica that leads again while calls from its first term are still open."""

import signal
import time

from e2e.chaos.seat import Seat
from e2e.harness.process import eventually
from e2e.harness.space import job_template, soon
from recur.api import RUN_REQUESTED_AT


def test_what_another_leader_did_in_between_stands(own, mongo, receiver):
    space, http = own.space, {"url": receiver.url}
    receiver.hold("/held")

    def made_by(name):
        return next((job for job in space.objects() if job["metadata"]["name"].startswith(name)), None)

    with Seat(own, mongo) as first:
        eventually(first.replica.leading)
        second = own.start()
        first.order(delay="new")
        held = {"url": f"{receiver.url}/held", "timeout": "10m"}
        space.create("request", runAt=soon(), concurrencyPolicy="Allow", http=held)
        space.create("holder", runAt=soon(), concurrencyKey="key", jobTemplate=job_template())
        space.create("followed", runAt=soon(), jobTemplate=job_template())
        space.create("counted", {RUN_REQUESTED_AT: soon(-1)}, schedule="@manual", http=http)
        eventually(lambda: made_by("holder") and made_by("followed") and receiver.of("request"))
        eventually(lambda: space.records("counted"))
        time.sleep(1)  # for its status write to begin
        first.order(delay="old")

        first.replica.send(signal.SIGSTOP)
        receiver.wait("request", 2)
        space.finish(made_by("holder"))
        space.status("holder", phase="Completed")
        space.annotate("counted", {RUN_REQUESTED_AT: soon()})
        space.status("counted", runCount=2)
        first.replica.send(signal.SIGCONT)
        second.stop()
        eventually(lambda: first.replica.log.read_text().count('"Firing"') == 2)

        space.create("waiter", runAt=soon(), concurrencyKey="key", http=http)
        assert len(receiver.wait("waiter")) == 1
        assert [a.headers["Recur-Attempt"] for a in receiver.wait("request", 3)] == ["1", "2", "3"]
        first.order(delay=None)
        time.sleep(1)
        space.finish(made_by("followed"))
        space.status("followed", phase="Completed", runCount=1)
        assert space.status("counted")["runCount"] == 2
        assert len(space.objects()) == 2


def test_guarantee_7_status_outranks_what_it_kept_if_mongodb_has_lost_the_rest(own, mongo, receiver):
    space = own.space
    receiver.hold("/held")
    with Seat(own, mongo) as first:
        eventually(first.replica.leading)
        second = own.start()
        spec = {"schedule": "@manual", "concurrencyPolicy": "Allow", "http": {"url": f"{receiver.url}/held"}}
        space.create("job", {RUN_REQUESTED_AT: soon(-1)}, **spec)
        receiver.wait("job")
        first.order(clock=3600)
        eventually(second.leading)
        space.edit("job", http={"url": receiver.url})
        space.annotate("job", {RUN_REQUESTED_AT: soon()})
        space.status("job", runCount=1)
        second.stop(signal.SIGTERM)
        mongo.client.drop_database(own.database.name)
        first.order(clock=0)
        space.status("job", lambda s: s["recentRuns"][0]["outcome"] == "StateLost", runCount=1)
        time.sleep(1)
        assert [arrival.path for arrival in receiver.arrivals] == ["/held", "/"]
