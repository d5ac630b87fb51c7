"""Finds, among things that each have some bytes, those that share any with a given set."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from aiocl._core.ranges import overlap, without
from aiocl._model import RangeIndex
from aiocl._tools.checks.ranges import Ranges, bounds

Item = TypeVar("Item")

_NOTHING: Iterator[Any] = iter(())


class AddressIndex(Generic[Item]):
    def __init__(self) -> None:
        self.ranges: dict[Item, Ranges] = {}
        """Each item's bytes, oldest item first."""
        # Items are filed only when a search comes, as many are taken again before one does.
        self._unfiled: dict[Item, Ranges] = {}
        self._index = RangeIndex()
        self._by_bounds: dict[tuple[int, int], dict[Item, None]] = {}

    def add(self, item: Item, ranges: Ranges) -> None:
        """An item with no bytes is left out."""
        if ranges:
            self.ranges[item] = self._unfiled[item] = ranges

    def take(self, item: Item) -> Ranges:
        """Remove the item if it is there, and return the bytes that it had."""
        ranges = self.ranges.pop(item, b"")
        if ranges and not self._unfiled.pop(item, b""):
            alike = self._by_bounds[span := bounds(ranges)]
            del alike[item]
            if not alike:
                del self._by_bounds[span]
                self._index.remove(*span)
        return ranges

    def near(self, ranges: Ranges) -> Iterator[Item]:
        """Those that would overlap if nothing had gaps. Of equal ones, the newest comes first."""
        if self.ranges and ranges:
            self._file()
            for span in self._index.overlapping(*bounds(ranges)):
                yield from reversed(self._by_bounds[span])

    def overlapping(self, ranges: Ranges) -> Iterator[Item]:
        return self._overlapping(ranges) if self.ranges else _NOTHING

    def has_any_of(self, ranges: Ranges) -> bool:
        return bool(self.ranges) and next(self._overlapping(ranges), None) is not None

    def unclaimed(self, ranges: Ranges) -> Ranges:
        """The bytes of `ranges` that no item has."""
        for item in self._overlapping(ranges) if self.ranges else ():
            if not (ranges := without(ranges, self.ranges[item])):
                break
        return ranges

    def _overlapping(self, ranges: Ranges) -> Iterator[Item]:
        return (item for item in self.near(ranges) if overlap(ranges, self.ranges[item]))

    def _file(self) -> None:
        for item, ranges in self._unfiled.items():
            if (span := bounds(ranges)) not in self._by_bounds:
                self._index.add(*span)
            self._by_bounds.setdefault(span, {})[item] = None
        self._unfiled.clear()
