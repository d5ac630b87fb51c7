"""Finds, among things that each have some bytes, those that share any with a given set."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from aiocl._core.shadow import overlap, without
from aiocl._model import RangeIndex
from aiocl._tools.checks.ranges import Ranges, bounds

Item = TypeVar("Item")


class AddressIndex(Generic[Item]):
    def __init__(self) -> None:
        self.ranges: dict[Item, Ranges] = {}
        """Each item's bytes, oldest item first."""
        self._index = RangeIndex()
        self._by_bounds: dict[tuple[int, int], dict[Item, None]] = {}

    def add(self, item: Item, ranges: Ranges) -> None:
        """An item with no bytes is left out."""
        if ranges:
            self.ranges[item] = ranges
            if (span := bounds(ranges)) not in self._by_bounds:
                self._index.add(*span)
            self._by_bounds.setdefault(span, {})[item] = None

    def take(self, item: Item) -> Ranges:
        """Remove the item if it is there, and return the bytes that it had."""
        if ranges := self.ranges.pop(item, b""):
            alike = self._by_bounds[span := bounds(ranges)]
            del alike[item]
            if not alike:
                del self._by_bounds[span]
                self._index.remove(*span)
        return ranges

    def near(self, ranges: Ranges) -> Iterator[Item]:
        """Those that would overlap if nothing had gaps. Of equal ones, the newest comes first."""
        if self.ranges and ranges:
            for span in self._index.overlapping(*bounds(ranges)):
                yield from reversed(self._by_bounds[span])

    def overlapping(self, ranges: Ranges) -> Iterator[Item]:
        return (item for item in self.near(ranges) if overlap(ranges, self.ranges[item]))

    def has_any_of(self, ranges: Ranges) -> bool:
        return bool(self.ranges) and next(self.overlapping(ranges), None) is not None

    def unclaimed(self, ranges: Ranges) -> Ranges:
        """The bytes of `ranges` that no item has."""
        for item in self.overlapping(ranges) if self.ranges else ():
            if not (ranges := without(ranges, self.ranges[item])):
                break
        return ranges
