"""RunQueues, and slowing down after a 429, against a partner with a limit."""

import itertools
import signal
import time

import pytest
from aiohttp import web

from e2e.harness.process import eventually
from e2e.harness.receiver import answer, in_turn
from e2e.harness.space import ONCE, condition, job_template, soon
from recur.api.values import instant


class Partner:
    """Takes so many requests in any second, and answers the others with 429."""

    def __init__(self, receiver, limit):
        self.taken, self.refused, self._limit = [], 0, limit
        receiver.answers["/"] = self._answer

    async def _answer(self, request):
        now = time.monotonic()
        if len(self.taken) >= self._limit and now - self.taken[-self._limit][0] < 1:
            self.refused += 1
            return web.Response(status=429)
        self.taken.append((now, request.headers["Recur-Job"]))
        return web.Response()


def queue_status(space, name):
    return space.api.get(f"{space.queues}/{name}").json()["status"]


@pytest.mark.parametrize("queue", ["partner", None])
def test_a_partner_with_a_limit_gets_every_run_and_no_job_is_blamed(space, receiver, queue):
    partner, count, due = Partner(receiver, 25), 150, soon(8)
    space.queue("partner", rate={"runs": 25, "per": "1s"})
    for number in range(count):
        space.create(f"job-{number}", runAt=due, queue=queue, retry=ONCE, http={"url": receiver.url})
    eventually(lambda: len(partner.taken) >= count, 90)
    assert len({job for _, job in partner.taken}) == count
    assert (partner.refused == 0) == bool(queue)
    for number in range(0, count, 30):
        assert space.status(f"job-{number}", phase="Completed", runCount=1)["failuresSinceSuccess"] == 0
    outcomes = {(r["outcome"], r["reason"]) for r in space.database.runs.find({"namespace": space.name})}
    assert outcomes - {("Succeeded", "Succeeded")} == (set() if queue else {("Deferred", "RateLimited")})


def test_a_429_beside_successes_keeps_to_retry_after_and_pauses_nothing(space, receiver):
    space.fire("first", url=receiver.url)
    receiver.answers["/busy"] = in_turn(answer(429, headers={"Retry-After": "2"}), answer())
    http = {"url": f"{receiver.url}/busy"}
    space.create("job", schedule="@manual", retry=ONCE, pauseAfterFailures=1, http=http)
    assert space.ask("job")["phase"] == "Succeeded"
    refused, taken = receiver.of("job")
    assert taken.at - refused.at >= 2 and taken.headers["Recur-Attempt"] == "1"
    assert space.events("job") == []


def test_a_job_is_not_ready_until_its_queue_exists_and_is_valid(space, receiver):
    space.create("job", runAt=soon(), queue="later", http={"url": receiver.url})
    status = space.status("job", phase="Invalid")
    assert condition(status, "Ready") == ("False", "QueueUnavailable") and not condition(status, "Stalled")
    assert "RunQueue later does not exist" in status["message"]
    space.queue("later", rate={"runs": 1, "per": "0s"})
    space.status("job", lambda status: "spec.rate.per: '0s' is no time at all" in status["message"])
    eventually(lambda: condition(queue_status(space, "later"), "Stalled") == ("True", "InvalidSpec"))
    assert receiver.arrivals == []
    space.queue("later", rate={"runs": 1})
    space.kubectl("wait", "--for=condition=Ready", "runqueue/later")
    space.status("job", phase="Completed", runCount=1)
    assert space.database.jobs.find_one({"namespace": space.name})["definition"]["queue"] == "later"


def test_a_job_and_polled_work_keep_their_places_through_a_failover(own, receiver):
    space, leader, due = own.space, own.start(), soon(3)
    receiver.answers |= {"/start": answer(202, headers={"Location": "/work"}), "/work": 202}
    space.queue("two", concurrency=2)
    poll = {"url": f"{receiver.url}/start", "poll": {"interval": "200ms"}}
    space.create("made", runAt=due, queue="two", priority=3, jobTemplate=job_template())
    space.create("polled", runAt=due, queue="two", priority=2, http=poll)
    release = receiver.hold("/")
    for name, priority in (("last", 0), ("next", 1)):
        space.create(name, runAt=soon(5), queue="two", priority=priority, http={"url": receiver.url})
    expected = {"running": 2, "waiting": 2}
    eventually(lambda: expected.items() <= queue_status(space, "two").items())
    assert instant(queue_status(space, "two")["waitingSince"]) >= instant(due)
    assert "2" in space.kubectl("get", "runqueue", "two").stdout.split()
    space.status("last", message="A run waits in RunQueue two")
    assert leader.metric("recur_job_next_run_timestamp_seconds", name="last") == 0  # so it is not overdue

    standby = own.start()
    leader.stop(signal.SIGKILL)
    eventually(lambda: standby.metric("recur_queue_waiting", queue="two") == 2)
    assert standby.metric("recur_queue_running") == 2 and standby.metric("recur_queue_oldest_seconds") > 5
    assert receiver.of("next") == receiver.of("last") == []
    receiver.answers["/work"] = 200
    receiver.wait("next")
    time.sleep(0.5)
    assert receiver.of("last") == []
    space.finish(space.objects()[0])
    receiver.wait("last")
    release.set()
    eventually(lambda: {"running": 0, "waiting": 0}.items() <= queue_status(space, "two").items())


def test_the_rate_counts_retries_and_holds_through_a_handover(own, receiver):
    space, leader = own.space, own.start()
    own.start()
    receiver.answers["/"] = 503
    space.queue("paced", rate={"runs": 1, "per": "1s"})
    retry = {"maxAttempts": 2, "initialDelay": "100ms"}
    for name in "ab":
        space.create(name, runAt=soon(), queue="paced", retry=retry, http={"url": receiver.url})
    eventually(lambda: len(receiver.arrivals) >= 2, interval=0.02)
    leader.stop(signal.SIGTERM)
    eventually(lambda: len(receiver.arrivals) == 4)
    times = [arrival.at for arrival in receiver.arrivals]
    assert all(later - at > 0.5 for at, later in itertools.pairwise(times))
