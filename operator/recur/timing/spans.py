"""Stretches of whole numbers, such as days or instants."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator


class Spans:
    """The union of half-open ranges, sorted and merged."""

    __slots__ = ("_starts", "_stops")

    def __init__(self, ranges: Iterable[tuple[int, int]]) -> None:
        self._starts, self._stops = array("q"), array("q")
        for start, stop in sorted(ranges):
            if start >= stop:
                continue
            if self._stops and start <= self._stops[-1]:
                self._stops[-1] = max(self._stops[-1], stop)
            else:
                self._starts.append(start)
                self._stops.append(stop)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self._starts, self._stops, strict=True)

    def __contains__(self, value: int) -> bool:
        return self.free_from(value) != value

    def within(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The parts that lie in a range."""
        for index in range(bisect_right(self._stops, start), bisect_left(self._starts, stop)):
            yield max(self._starts[index], start), min(self._stops[index], stop)

    def free_from(self, value: int) -> int:
        """The first number from there on that is outside."""
        index = bisect_right(self._starts, value)
        return max(value, self._stops[index - 1]) if index else value

    def free_to(self, value: int) -> int:
        """The last number up to there that is outside."""
        index = bisect_right(self._stops, value)
        return min(value, self._starts[index] - 1) if index < len(self._starts) else value

    def first_from(self, value: int) -> int | None:
        """The first number from there on that is inside."""
        index = bisect_right(self._stops, value)
        return max(value, self._starts[index]) if index < len(self._starts) else None
