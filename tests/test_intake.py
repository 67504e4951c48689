"""The pace at which events enter the view, in virtual time."""

from types import SimpleNamespace

from recur.controller.intake import Intake


class SlowView:
    cost = 0.05  # seconds for each check

    def __init__(self):
        self.now, self.jobs, self.checked, self.users, self.rechecks = 100.0, {}, [], [], []
        self.intake = Intake(self, lambda: self.now)

    unread = set()  # noqa: RUF012

    def needs_reading(self, body):
        return True

    def put_job(self, body, listed):
        self.recheck((body["metadata"]["uid"], body["metadata"]["generation"]))

    def remove_job(self, uid):
        self.checked.append((uid, "deleted"))

    def put_calendar(self, *_):
        self.rechecks = self.users

    def take_rechecks(self):
        taken, self.rechecks = self.rechecks, []
        return taken

    def recheck(self, what):
        self.now += self.cost
        self.checked.append(what)

    def drain(self):
        while (rest := self.intake.step()) < 60:
            self.now += rest


def event(namespace, uid, generation=1, **more):
    return {"metadata": {"namespace": namespace, "uid": uid, "name": uid, "generation": generation}} | more


def test_costly_specs_get_half_of_the_time_and_another_namespace_does_not_queue_behind_them():
    view = SlowView()
    for number in range(200):
        view.intake.job_changed(event("heavy", number))
    view.intake.job_changed(event("light", "canary"))
    assert len(view.checked) == 1
    view.drain()
    assert view.checked.index(("canary", 1)) == 2 and len(view.checked) == 201
    assert view.now - 100 >= 2 * 200 * 0.05


def test_only_the_newest_event_waits_and_a_deletion_or_a_listing_cancels_it():
    view = SlowView()
    for uid, generation in [("first", 1), ("edited", 1), ("gone", 1), ("edited", 2)]:
        view.intake.job_changed(event("shop", uid, generation))
    view.intake.job_changed(event("listed", "stale"))
    view.intake.job_deleted(event("shop", "gone"))
    view.intake.discard("job", "listed")
    view.drain()
    assert view.checked == [("first", 1), ("gone", "deleted"), ("edited", 2)]


def test_many_edits_of_a_calendar_recheck_each_job_once():
    view = SlowView()
    view.users = [SimpleNamespace(namespace="shop", uid=uid) for uid in "ab"]
    for _ in range(400):
        view.intake.calendar_changed("shop", "nights", {})
    view.drain()
    assert view.checked.count("a") <= 2 and view.checked[-2:] == ["a", "b"]


def test_past_its_bytes_a_namespaces_events_are_dropped_and_taken_from_a_later_read():
    view = SlowView()
    intake, large = view.intake, {"spec": "x" * 2**20}
    for number in range(37):
        intake.job_changed(event("heavy", number, **large))
    intake.job_changed(event("light", "canary", **large))
    dropped = list(intake.dropped.items())
    assert [address for _, address in dropped] == [("heavy", "recurringjobs", n) for n in (33, 34, 35, 36)]
    view.drain()
    assert len(view.checked) == 34

    intake.job_changed(event("heavy", 33, 3))
    intake.job_deleted(event("heavy", 34))
    view.drain()
    for (subject, address), uid in zip(dropped, (33, 34, "its successor", 36), strict=True):
        intake.take_in_dropped(subject, address, event("heavy", uid, 2))
    assert sorted(view.checked[34:]) == [(33, 3), (34, "deleted"), (36, 2)] and not intake.dropped


def test_quick_checks_get_four_fifths_of_the_time_in_short_slices():
    view = SlowView()
    view.cost, view.users = 0.0004, [SimpleNamespace(namespace="shop", uid=uid) for uid in range(10_000)]
    view.intake.calendar_changed("shop", "days", {})
    view.intake.step()
    assert len(view.checked) <= 26
    view.drain()
    assert len(view.checked) == 10_000 and 4.9 < view.now - 100 < 5.1
