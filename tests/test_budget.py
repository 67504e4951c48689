"""A namespace's memory budget."""

import gc
import json
import random
import tracemalloc

import pytest

from recur.api.base import Invalid
from recur.api.values import stamp
from recur.controller.budget import Budget, Share, size_of
from recur.validation import parse_spec
from tests.world import new_view

SHORT = {
    "schedule": "5 3 * * *",
    "timeZone": "Europe/Copenhagen",
    "http": {"url": "http://reports:8080/run?customer=12345", "json": {"customer": 12345, "kind": "invoice"}},
}


def resource(data):
    return {"schedule": "@daily", "resource": {"template": {"apiVersion": "v1", "kind": "A", "data": data}}}


@pytest.mark.parametrize("seed", range(30))
def test_the_oldest_objects_that_fit_are_admitted_whatever_the_order_of_events(seed):
    chance, budget, shares, admitted = random.Random(seed), Budget(100), {}, set()
    for _ in range(200):
        key = chance.randrange(12)
        new = Share(key // 2, str(key), chance.randint(1, 40)) if chance.random() < 0.7 else None
        admitted ^= {share.key for share in budget.replace("n", shares.pop(key, None), new)}
        admitted.discard(str(key))
        if new:
            shares[key] = new
            admitted |= {new.key} if budget.admits("n", new) else set()
        ordered = sorted(shares.values())
        assert admitted == {
            s.key for n, s in enumerate(ordered, 1) if sum(o.size for o in ordered[:n]) <= 100
        }


def test_the_default_holds_a_hundred_thousand_short_jobs():
    assert 100_000 * size_of(SHORT) < 600 * 2**20


@pytest.mark.parametrize(
    "make",
    [
        lambda n: resource([{f"k{n}": {}} for _ in range(5000)]),
        lambda n: resource(f"{n}\N{SNOWMAN}" + "x" * 100_000),
        lambda n: SHORT | {"skipDates": [stamp(n + day * 86400) for day in range(2000)]},
    ],
    ids=["small-mappings", "text", "skips"],
)
def test_large_specs_hold_no_more_memory_than_the_budget(make):
    view, limit = new_view(4 * 2**20), 4 * 2**20
    tracemalloc.start()
    try:
        for n in range(40):
            metadata = {"uid": str(n), "namespace": "n", "name": f"j{n}", "generation": 1}
            body = {"metadata": metadata | {"creationTimestamp": stamp(1000 - n)}, "spec": make(n)}
            view.put_job(json.loads(json.dumps(body)), listed=True)
        del body
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    running = [int(uid) for uid, job in view.jobs.items() if job.problem is None]
    assert 1 < len(running) < 40 and running == list(range(40 - len(running), 40))
    assert held < limit + 4 * 2**20  # the caches of parsed times are shared, and bounded


def test_a_template_over_256_kib_is_refused():
    assert parse_spec(resource("x" * 262_000))
    with pytest.raises(Invalid, match=r"spec.resource.template: has 262\d+ bytes as JSON; the limit"):
        parse_spec(resource("x" * 262_200))
