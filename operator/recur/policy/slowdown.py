"""The pace at which one namespace sends to a destination that has answered 429."""

RATE_LIMITED = "RateLimited"  # the reason of a 429 that counts against nothing
MOST_FREE = 50  # such answers for one attempt
ACCEPTING_FOR = 120  # seconds after a success in which a 429 is put down to the pace, and not to the request
TIMER_SLACK = 0.02  # seconds by which a start may make up for a timer that fired late
_SLOWEST, _FASTEST = 1.0, 5000.0  # requests a second; above the second, nothing is held back
_CUT, _DEEP_CUT = 0.7, 0.2  # what is left of the rate
_CUT_EVERY = 1  # second


class Slowdown:
    """As in TCP, the rate doubles until it meets the limit, is cut when it does, and then probes gently."""

    __slots__ = ("_accepted", "_cut_at", "_last_start", "_quick_until", "_second", "accepted_at", "rate")

    def __init__(self) -> None:
        self.rate: float | None = None  # requests a second; None while nothing is held back
        self.accepted_at = self._cut_at = self._last_start = float("-inf")
        self._quick_until = _FASTEST  # the rate up to which each success adds one request a second
        self._second, self._accepted = 0, (0, 0)  # the successes in that second, and in the one before

    @property
    def last_answer(self) -> float:
        return max(self.accepted_at, self._cut_at)

    def accepted(self, now: float) -> None:
        self._roll(now)
        self.accepted_at, self._accepted = now, (self._accepted[0] + 1, self._accepted[1])
        if self.rate is not None:
            gentle = min(0.05 * (1 + now - self._cut_at), 1)
            self.rate += 1 if self.rate < self._quick_until else gentle
            if self.rate > _FASTEST:
                self.rate = None

    def refused(self, sent: float, now: float) -> None:
        """A 429 has come for a request that left at `sent`."""
        if self.rate is None:
            self._roll(now)
            self.rate, self._quick_until = max(_CUT * max(self._accepted), _SLOWEST), _FASTEST
        elif sent < self._cut_at or now < self._cut_at + _CUT_EVERY:
            return  # the last cut has not had its effect yet
        elif self.accepted_at > self._cut_at:
            self.rate = self._quick_until = max(_CUT * self.rate, _SLOWEST)
        else:  # nothing gets through, as when a minute's quota is used up
            self.rate = max(_DEEP_CUT * self.rate, _SLOWEST)
        self._cut_at = now

    def next_start(self) -> float:
        """When the next request may leave."""
        return float("-inf") if self.rate is None else self._last_start + 1 / self.rate

    def start(self, now: float) -> None:
        self._last_start = max(self.next_start(), now - TIMER_SLACK)

    def _roll(self, now: float) -> None:
        if (second := int(now)) != self._second:
            self._accepted = 0, self._accepted[0] if second == self._second + 1 else 0
            self._second = second
