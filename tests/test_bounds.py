"""No queue starves another, and none grows without a bound."""

from collections import Counter
from itertools import islice

import pytest

from recur import metrics
from recur.api.values import stamp
from recur.clock import system_clock
from recur.controller import view as view_module
from recur.messages import AttemptChanged, ClaimAhead, JobChanged, Recheck, RoomGranted, Wake
from recur.model import Record, State
from recur.outbox import history
from recur.outbox.outbox import Outbox
from recur.policy.retention import shares
from recur.scheduler.timers import TimerQueue
from recur.workqueue import WorkQueue
from tests.world import new_view

KINDS = RoomGranted, JobChanged, Wake, ClaimAhead, AttemptChanged, Recheck


def backlog(clock):
    queue = WorkQueue(lambda: clock[0])
    for kind in KINDS:
        for number in range(1000):
            queue.put(kind("busy", str(number)))
    return queue


def kinds_taken(queue, count, **when):
    counts = Counter(type(message) for message, _ in islice(queue.take(**when), count))
    return [counts[kind] for kind in KINDS]


def test_every_kind_of_work_gets_its_share_and_results_outpace_claims():
    assert kinds_taken(backlog([0]), 200) == [40, 20, 30, 20, 80, 10]


def test_the_shares_hold_when_costly_jobs_cut_every_batch_short():
    queue = backlog([0])
    assert [sum(counts) for counts in zip(*(kinds_taken(queue, 1) for _ in range(20)), strict=True)] == [
        4,
        2,
        3,
        2,
        8,
        1,
    ]


def test_what_can_wait_gives_way_to_a_burst_but_not_for_ever():
    queue = backlog(clock := [0])
    for clock[0], taken in [
        (0.1, [1, 1, 1, 0, 0, 0]),
        (1, [1, 1, 1, 1, 0, 0]),
        (6, [1, 1, 1, 1, 1, 0]),
        (31, [1] * 6),
    ]:
        assert list(map(bool, kinds_taken(queue, 40, in_burst=True))) == taken


def test_a_replica_that_may_not_decide_takes_only_results():
    assert kinds_taken(backlog([0]), 5000, results_only=True) == [0, 0, 0, 0, 1000, 0]


@pytest.mark.parametrize("kind", KINDS)
def test_another_namespace_waits_for_two_rounds_at_most(kind):
    queue = backlog([0])
    queue.put(canary := kind("quiet", "canary"))
    assert canary in [message for message, _ in islice(queue.take(), 40)]


def test_a_message_that_is_repeated_waits_once_and_keeps_its_age():
    queue = WorkQueue(iter(range(100)).__next__)
    for _ in range(50):
        queue.put(JobChanged("shop", "job"))
    assert list(queue.take()) == [(JobChanged("shop", "job"), 0)]


def test_a_timer_that_is_set_again_and_again_fires_once_and_leaves_little_behind():
    timers = TimerQueue()
    for at in range(50_000, 0, -1):
        timers.set("job", at)
    assert len(timers._heap) < 1100
    assert (list(timers.fired(60_000)), timers.next_time()) == (["job"], float("inf"))


def test_while_history_takes_nothing_neither_a_document_nor_memory_grows(monkeypatch):
    monkeypatch.setattr(history, "_MOST_WAITING", 300)
    outbox, state = Outbox(history.History(None, lambda: False, system_clock())), State("u", "refused", "j")
    for n in range(500):
        record = Record(f"refused/j/{n}", n, "Succeeded", "Succeeded", n, n)
        state.records = outbox.to_keep((*state.records, record), [record])
        outbox.add_new(state, [record])
    assert [record.sequence for record in state.records] == list(range(399, 500))
    assert metrics.HISTORY_EVICTED.labels("refused")._value.get() == 200


def test_a_record_stays_in_its_document_until_the_slowest_consumer_has_it():
    fast, slow = (history.History(None, lambda: False, system_clock()) for _ in range(2))
    records = tuple(Record(f"shop/j/{n}", n, "Succeeded", "Succeeded", n, n) for n in range(3))
    slow.add("u", records[1:], maybe_again=False)
    assert Outbox(fast).to_keep(records, []) == records[2:]
    assert Outbox(fast, slow).to_keep(records, []) == records[1:]


def test_the_series_of_a_namespace_go_some_time_after_its_last_job():
    def shown():
        return {s.labels["job_namespace"] for f in metrics.ATTEMPTS.collect() for s in f.samples} & {
            "brief",
            "kept",
        }

    for namespace in ("brief", "kept"):
        metrics.ATTEMPTS.labels(namespace, "Succeeded").inc()
    absent = metrics.forget_namespaces({"kept"}, set())
    assert shown() == {"brief", "kept"}
    metrics.forget_namespaces({"kept"}, absent)
    assert shown() == {"kept"}


def test_a_fault_in_reading_one_spec_makes_only_that_job_invalid(monkeypatch):
    monkeypatch.setattr(view_module, "with_calendars", lambda *_: 1 / 0)
    view, metadata = new_view(), {"uid": "u", "namespace": "n", "name": "j", "generation": 1}
    spec = {"schedule": "@daily", "http": {"url": "http://a"}}
    view.put_job({"metadata": metadata | {"creationTimestamp": stamp(0)}, "spec": spec}, listed=True)
    assert "the operator failed" in view.jobs["u"].problem.message


@pytest.mark.parametrize(
    ("excess", "given"),
    [(30, {"a": 30}), (60, {"a": 50, "b": 10}), (500, {"a": 100, "b": 60, "c": 10})],
)
def test_the_largest_namespaces_give_up_history_down_to_a_common_size(excess, given):
    assert shares({"b": 60, "a": 100, "c": 10}, excess) == given


def test_a_batch_for_quiet_namespaces_takes_nothing_of_a_busy_one():
    queue = backlog([0])
    queue.put(canary := Wake("quiet", "canary"))
    assert [message for message, _ in queue.take(left_out={"busy"})] == [canary]
