"""No queue starves another, and none grows without a bound."""

import time

import pytest

from recur import metrics
from recur.api.values import stamp
from recur.controller import view as view_module
from recur.model import Record, State
from recur.policy.decide import Decision
from recur.policy.retention import shares
from recur.scheduler import history as history_module
from recur.scheduler.inbox import Inbox
from recur.scheduler.writer import Writer
from recur.tasks import Alarm


@pytest.mark.parametrize("pressed", [False, True])
def test_results_and_edits_get_their_share_of_a_batch_under_a_backlog(pressed):
    inbox = Inbox(Alarm())
    for name in ("granted", "changed", "settled"):
        getattr(inbox, name).entries.update({(name, n): time.monotonic() - 6 for n in range(1000)})
    taken = [entry[0] for entry, _ in inbox.take(200, True, pressed)]
    assert [taken.count(name) for name in ("granted", "changed", "settled")] == [60, 30, 110]


def test_while_history_takes_nothing_neither_a_document_nor_memory_grows(monkeypatch):
    monkeypatch.setattr(history_module, "_MOST_WAITING", 300)
    history, state = history_module.History(None, lambda: False), State("u", "refused", "j")
    for n in range(500):
        record = Record(f"refused/j/{n}", n, "Succeeded", "Succeeded", n, n)
        state.records += (record,)
        Writer(None, history, None).stamp(Decision(state, [record]))
        history.add("u", [record])
    assert [record.sequence for record in state.records] == list(range(399, 500))
    assert metrics.HISTORY_EVICTED.labels("refused")._value.get() == 200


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
    view, metadata = view_module.View(), {"uid": "u", "namespace": "n", "name": "j", "generation": 1}
    spec = {"schedule": "@daily", "http": {"url": "http://a"}}
    view.put_job({"metadata": metadata | {"creationTimestamp": stamp(0)}, "spec": spec}, listed=True)
    assert "the operator failed" in view.jobs["u"].problem.message


@pytest.mark.parametrize(
    ("excess", "given"),
    [(30, {"a": 30}), (60, {"a": 50, "b": 10}), (500, {"a": 100, "b": 60, "c": 10})],
)
def test_the_largest_namespaces_give_up_history_down_to_a_common_size(excess, given):
    assert shares({"b": 60, "a": 100, "c": 10}, excess) == given
