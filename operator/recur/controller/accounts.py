"""What each job and calendar is charged against its namespace's budget. Pure."""

from bisect import bisect_left, insort
from collections.abc import Mapping
from typing import Any, NamedTuple

from recur.controller.budget import Budget, Share, Standing
from recur.job import Job

# A job's calendars are merged for its zone. That takes these bytes, and jobs with the same ones share it.
_PER_MERGE, _PER_ENTRY = 8192, 96
CalendarName = tuple[str, str]
Changed = list[tuple[str, Share]]  # objects, with their namespace, whose standing may have changed


class _Merge(NamedTuple):
    namespace: str
    zone: str
    calendars: tuple[CalendarName, ...]
    actions: tuple[str, ...]


class _User(NamedTuple):
    own: Share  # without the merge
    merge: _Merge


def calendar_key(namespace: str, name: str) -> str:
    return f"/{namespace}/{name}"


class Accounts:
    """An object is charged its own size. The oldest job that uses a merge of calendars also pays for that."""

    def __init__(self, limit: int) -> None:
        self._budget = Budget(limit)
        self._shares: dict[str, Share] = {}
        self._entries: dict[CalendarName, int] = {}  # how many dates and windows each has
        self._users: dict[str, _User] = {}
        self._users_of: dict[_Merge, list[Share]] = {}  # from the oldest
        self._merges_of: dict[CalendarName, dict[_Merge, None]] = {}

    def standing(self, namespace: str, key: str) -> Standing:
        return self._budget.standing(namespace, self._shares[key])

    def put_job(self, job: Job, size: int) -> Changed:
        own, changed = Share(job.created, job.uid, size), self.forget_calendars(job.uid)
        if not (job.spec and job.spec.calendars):
            return changed + self._charge(job.namespace, job.uid, own)
        actions = tuple(use.action for use in job.spec.calendars)
        merge = _Merge(job.namespace, job.spec.time_zone, tuple(job.calendar_names), actions)
        users = self._users_of.setdefault(merge, [])
        merge = self._users[users[0].key].merge if users else merge  # so that its users share one copy
        self._users[job.uid] = _User(own, merge)
        insort(users, own)
        for name in merge.calendars:
            self._merges_of.setdefault(name, {})[merge] = None
        if users[0] is own:
            return changed + self._charge_users(merge)
        return changed + self._charge(job.namespace, job.uid, own)

    def remove_job(self, namespace: str, uid: str) -> Changed:
        return self._charge(namespace, uid, None) + self.forget_calendars(uid)

    def forget_calendars(self, uid: str) -> Changed:
        """The next oldest user of the job's merge now pays for it."""
        if uid not in self._users:
            return []
        own, merge = self._users.pop(uid)
        users = self._users_of[merge]
        del users[place := bisect_left(users, own)]
        if users:
            return [] if place else self._charge_users(merge)
        del self._users_of[merge]
        for name in set(merge.calendars):
            del self._merges_of[name][merge]
            if not self._merges_of[name]:
                del self._merges_of[name]
        return []

    def put_calendar(self, name: CalendarName, share: Share | None, spec: Mapping[str, Any]) -> Changed:
        """`spec` is empty unless the calendar is valid, and `share` is None if it has been deleted."""
        before = self._entries.pop(name, 0)
        if entries := len(spec.get("dates") or ()) + len(spec.get("windows") or ()):
            self._entries[name] = entries
        changed = self._charge(name[0], calendar_key(*name), share)
        for merge in self._merges_of.get(name, ()) if entries != before else ():
            changed += self._charge_users(merge)
        return changed

    def _charge_users(self, merge: _Merge) -> Changed:
        """Only the two oldest can have a wrong charge."""
        extra, changed = (
            _PER_MERGE + _PER_ENTRY * sum(self._entries.get(name, 0) for name in merge.calendars),
            [],
        )
        for own in self._users_of[merge][:2]:
            share = own._replace(size=own.size + extra)
            changed += [(merge.namespace, share), *self._charge(merge.namespace, own.key, share)]
            extra = 0
        return changed

    def _charge(self, namespace: str, key: str, share: Share | None) -> Changed:
        old = self._shares.pop(key, None)
        if share:
            self._shares[key] = share
        return [(namespace, other) for other in self._budget.replace(namespace, old, share)]
