"""A namespace's memory budget."""

import gc
import itertools
import json
import random
import tracemalloc

import pytest

from recur.api.base import Invalid
from recur.api.values import stamp
from recur.controller import budget
from recur.controller.budget import size_of
from recur.validation import parse_spec
from tests.world import new_view

SHORT = {
    "schedule": "5 3 * * *",
    "timeZone": "Europe/Copenhagen",
    "http": {"url": "http://reports:8080/run?customer=12345", "json": {"customer": 12345, "kind": "invoice"}},
}


def resource(data):
    return {"schedule": "@daily", "resource": {"template": {"apiVersion": "v1", "kind": "A", "data": data}}}


def manifest(number, spec, generation=1):
    metadata = {"uid": f"u{number}", "namespace": "n", "name": f"j{number}", "generation": generation}
    dated = {"creationTimestamp": stamp(1000 + number), "resourceVersion": "1"}
    return {"metadata": metadata | dated, "spec": spec}


def calendar(name, windows, created=0):
    spans = [
        {"from": stamp(2 * 10**9 + n * 200_000), "to": stamp(2 * 10**9 + n * 200_000 + 60 + name)}
        for n in range(windows)
    ]
    return "n", f"c{name}", {"metadata": {"creationTimestamp": stamp(created)}, "spec": {"windows": spans}}


def using(*names):
    return SHORT | {"calendars": [{"name": f"c{name}"} for name in names]}


def standings(view):
    refused = {uid for uid, job in view.jobs.items() if job.spec is None}
    usable = {name for name, found in view.calendars.items() if not isinstance(found, Invalid)}
    return view.jobs.keys() - refused, refused, set(view.ignored), usable


@pytest.mark.parametrize("seed", range(20))
def test_what_is_admitted_refused_and_ignored_does_not_depend_on_the_order_of_events(seed, monkeypatch):
    monkeypatch.setattr(budget, "MOST_REFUSED", 3)
    chance, view, jobs, calendars = random.Random(seed), new_view(60_000), {}, {}

    def read_again(view):
        for _ in range(100):
            for (_, plural, name), share in list(view.fit_again.items()):
                body = calendars[name][2] if plural == "calendars" else jobs[share.key]
                view.readmit(("n", plural, name), share, body)
        assert not view.fit_again

    for step in range(1, 121):
        number, move = chance.randrange(16), chance.random()
        if move < 0.15:
            calendars[f"c{number % 2}"] = calendar(number % 2, chance.randrange(30), 1000 + 8 * (number % 2))
            view.put_calendar(*calendars[f"c{number % 2}"])
        elif move < 0.35:
            view.remove_job(f"u{number}")
            jobs.pop(f"u{number}", None)
        else:
            spec = chance.choice([SHORT, using(0), using(0, 1), resource("x" * chance.randrange(30_000))])
            jobs[f"u{number}"] = manifest(number, spec, step)
            view.put_job(jobs[f"u{number}"], listed=False)
        if step % 10 == 0:
            afresh = new_view(60_000)
            for each in calendars.values():
                afresh.put_calendar(*each)
            for uid in sorted(jobs, key=lambda uid: int(uid[1:])):
                afresh.put_job(jobs[uid], listed=True)
            read_again(view)
            read_again(afresh)
            assert standings(view) == standings(afresh)
            admitted, refused, ignored, _ = (
                [int(uid[1:]) for uid in part if uid[0] == "u"] for part in standings(view)
            )
            assert sorted(admitted) + sorted(refused) + sorted(ignored) == sorted(
                int(uid[1:]) for uid in jobs
            )
            assert len(refused) <= 3


def held_by(fill):
    tracemalloc.start()
    try:
        fill()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_jobs_far_past_the_budget_take_a_few_hundred_bytes_each(monkeypatch):
    monkeypatch.setattr(budget, "MOST_REFUSED", 10)
    view = new_view(100_000)
    held = held_by(lambda: [view.put_job(manifest(n, SHORT), listed=True) for n in range(3000)])
    assert len(view.jobs) < 40 and held / 3000 < 500


def test_jobs_that_share_large_calendars_fit_and_those_that_each_merge_their_own_are_charged_for_it():
    views = same, distinct = new_view(4 * 2**20), new_view(4 * 2**20)
    for view in views:
        for name in range(5):
            view.put_calendar(*calendar(name, 200))
    orders = list(itertools.permutations(range(5)))
    for number in range(len(orders)):
        same.put_job(manifest(number, using(*orders[0])), listed=True)
    held = held_by(
        lambda: [distinct.put_job(manifest(n, using(*o)), listed=True) for n, o in enumerate(orders)]
    )
    assert len(standings(same)[0]) == 120 and 10 < len(standings(distinct)[0]) < 60 and held < 4 * 2**20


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
    texts = [json.dumps(manifest(39 - n, make(n))) for n in range(40)]
    held = held_by(lambda: [view.put_job(json.loads(text), listed=True) for text in texts])
    running = [int(uid[1:]) for uid, job in view.jobs.items() if job.problem is None]
    assert 1 < len(running) < 40 and sorted(running) == list(range(len(running)))
    assert held < limit + 4 * 2**20  # the caches of parsed times are shared, and bounded


def test_a_template_over_256_kib_is_refused():
    assert parse_spec(resource("x" * 262_000))
    with pytest.raises(Invalid, match=r"spec.resource.template: has 262\d+ bytes as JSON; the limit"):
        parse_spec(resource("x" * 262_200))
