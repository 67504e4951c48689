"""Which install serves a job, and what a handover carries."""

import pytest
from msgspec.structs import replace

from recur.api.status import Status
from recur.model import Run, State
from recur.policy.decide import Local, Permission, decide
from recur.policy.draft import Facts
from recur.policy.effects import Forget, HandOver, Locate
from recur.policy.ownership import RELEASED, Whereabouts, pack, served_by, take_in, unpack
from recur.scheduler.entry import Entry
from tests.world import T0, TRANSIENT, World

UNSELECTED = Whereabouts("Unselected", "7")


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ({"observedGeneration": -1}, None),
        ({"observedGeneration": 3}, ""),
        ({"observedGeneration": 3, "handover": "{}"}, None),
        ({"observedGeneration": 3, "servedBy": "recur/a"}, ""),
        ({"observedGeneration": 3, "servedBy": "recur/b"}, "recur/b"),
    ],
)
def test_status_says_whose_a_job_is(status, expected):
    assert served_by(status, "recur/a") == expected


@pytest.mark.parametrize(
    ("named", "unwritable", "runs"),
    [("", False, True), (None, False, False), (None, True, True), ("recur/b", True, False)],
)
def test_a_job_runs_once_its_status_names_this_install_or_cannot_be_written(named, unwritable, runs):
    world, local = World(), Local(permission=Permission(0, True), status_unwritable=unwritable)
    assert (
        bool(decide(world.state, replace(world.job, served_by=named), Facts(T0 + 60), local).state.attempts)
        == runs
    )


def test_a_job_that_leaves_finishes_its_request_and_takes_its_retry_along():
    world = World(schedule="0 * * * *")
    attempt = world.step(3600)

    def step(state, whereabouts, **local):
        local = Local(own=[attempt.token], sent_as=world.job, whereabouts=whereabouts, **local)
        return decide(state, None, Facts(T0 + 3601, "me"), local)

    assert step(world.state, None).effects == [Locate()]
    assert step(world.state, UNSELECTED).effects == step(world.state, RELEASED).effects == []
    ended = step(world.state, UNSELECTED, results={attempt.token: TRANSIENT})
    assert ended.effects == [HandOver("7")] and step(ended.state, RELEASED).effects == [Forget()]
    arrived = take_in(unpack(pack(replace(ended.state, rev="a1"), ())), world.job, None)
    assert ([run.attempt for run in arrived.waiting], arrived.cursor, arrived.records) == ([2], T0 + 3600, ())


def test_a_handover_is_taken_in_once_and_reaches_no_other_job_or_key():
    world = World(concurrencyKey="mine")
    world.step(60)
    forged = unpack(pack(replace(world.state, uid="other", namespace="other", key="other/key", rev="a1"), ()))
    state = take_in(forged, world.job, State("u", "n", "j", rev="b1", writes=9))
    assert (state.uid, state.namespace, state.key, state.rev, state.writes) == ("u", "n", "n/mine", "b1", 9)
    assert take_in(forged, world.job, state) is unpack("[]") is unpack("{") is None


@pytest.mark.parametrize(
    "spoiled", [{"run_count": 10**20}, {"waiting": (Run(-(10**12), 0),)}, {"paused": 1e300}]
)
def test_a_handover_with_a_number_that_cannot_be_stored_is_not_read(spoiled):
    state = replace(World().state, epoch=T0 * 1000)
    assert unpack(pack(state, ())) and unpack(pack(replace(state, **spoiled), ())) is None


def test_a_document_that_a_restore_brings_back_during_a_move_is_rebuilt_by_the_next_install():
    world, first, second = World(), Entry("shop"), Entry("shop")
    first.load(replace(world.state, epoch=1, rev="old"), None, None, Facts(T0 + 600, epoch=2))
    status = Status(observed_generation=1, run_count=9, handover=pack(first.state, ()))
    state = second.begin(replace(world.job, served_by=None), status, Facts(T0 + 600, epoch=7))
    assert (state.cursor, state.run_count, state.handover_rev) == (T0 + 600, 9, "old")
    assert second.lost and not state.outdated
