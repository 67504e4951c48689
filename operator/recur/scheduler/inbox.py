"""The jobs that await a decision, and the order in which they get one."""

import time
from collections import OrderedDict
from collections.abc import Iterator

from recur.scheduler.entry import Entry
from recur.tasks import Alarm

_CLAIMS_WAIT, _RESULTS_WAIT = 0.3, 5  # seconds for which sending a burst may hold these back
_STARVED_AFTER = 0.5  # seconds


class Tray:
    def __init__(self, alarm: Alarm) -> None:
        self._alarm = alarm
        self.entries: OrderedDict[Entry, float] = OrderedDict()  # with the time at which each came

    def put(self, entry: Entry) -> None:
        if entry not in self.entries:
            self.entries[entry] = time.monotonic()
            self._alarm.ring()

    def wait(self) -> float:
        return time.monotonic() - next(iter(self.entries.values())) if self.entries else 0


class Inbox:
    def __init__(self, alarm: Alarm) -> None:
        self.granted = Tray(alarm)  # a due run has room
        self.changed = Tray(alarm)  # an edit, a timer, or a result that another run waits on
        self.ahead = Tray(alarm)  # a run can be claimed before its time
        self.settled = Tray(alarm)  # any other result
        self.later = Tray(alarm)  # bookkeeping

    @property
    def holds_back(self) -> bool:
        return bool(self.ahead.entries or self.settled.entries or self.later.entries)

    def take(self, most: int, leading: bool, pressed: bool) -> Iterator[tuple[Entry, bool]]:
        """Each with whether to claim ahead. A replica that may not decide still writes down its results."""
        trays = [  # in order of urgency, each with the share of a batch that it gets once it is starved
            (tray, share)
            for tray, share, is_open in (
                (self.granted, 0.15, leading),
                (self.changed, 0.15, leading),
                (self.ahead, 0.1, leading and (not pressed or self.ahead.wait() > _CLAIMS_WAIT)),
                # Over half, so that results are written faster than the claims that lead to them.
                (self.settled, 0.55, not pressed or self.settled.wait() > _RESULTS_WAIT),
                (self.later, 0.05, leading and not pressed),
            )
            if is_open and tray.entries
        ]
        starved = [(tray, int(most * share)) for tray, share in trays if tray.wait() > _STARVED_AFTER]
        for tray, count in (*starved, *((tray, most) for tray, _ in trays)):
            while count and most and tray.entries:  # a decision can take its job out of another tray
                count, most = count - 1, most - 1
                yield tray.entries.popitem(last=False)[0], tray is self.ahead

    def keep_only_results(self) -> None:
        for tray in (self.granted, self.changed, self.ahead, self.later):
            tray.entries.clear()
