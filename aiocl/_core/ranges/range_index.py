"""Finds, among many ranges of bytes, those that overlap a given one."""

import bisect
from collections.abc import Iterator

Range = tuple[int, int]
"""A start, and an end that is not included."""


class RangeIndex:
    """A collection of ranges, which may overlap and repeat.

    The ranges whose lengths round up to the same power of two are in one sorted list. None of them
    is longer than that, so a search of the list knows how far back it has to begin.
    """

    __slots__ = ("_by_scale",)

    def __init__(self) -> None:
        self._by_scale: dict[int, list[Range]] = {}

    def add(self, start: int, end: int) -> None:
        bisect.insort(self._by_scale.setdefault(_scale(start, end), []), (start, end))

    def remove(self, start: int, end: int) -> None:
        """Remove a range that was added."""
        ranges = self._by_scale[_scale(start, end)]
        del ranges[bisect.bisect_right(ranges, (start, end)) - 1]

    def overlapping(self, start: int, end: int) -> Iterator[Range]:
        for scale, ranges in self._by_scale.items():
            first = bisect.bisect_left(ranges, (start - (1 << scale),))
            for index in range(first, bisect.bisect_left(ranges, (end,))):
                if ranges[index][1] > start:
                    yield ranges[index]


def _scale(start: int, end: int) -> int:
    return (end - start - 1).bit_length()
