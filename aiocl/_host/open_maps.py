"""The maps that have been enqueued, and whose unmaps have not."""

from collections import OrderedDict

from aiocl._core.ranges import RangeIndex, of_region, overlap
from aiocl._model import MapFlags, MappedRange

MAP_WRITES = MapFlags.WRITE | MapFlags.WRITE_INVALIDATE_REGION


class OpenMaps:
    """Those of a buffer, an image, or all a context's SVM. Use it under the scheduler's lock."""

    __slots__ = ("_by_start", "_written", "count")

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.count = 0
        self._by_start: dict[int, OrderedDict[MappedRange, None]] = {}
        self._written = RangeIndex()

    def add(self, mapping: MappedRange) -> None:
        start, end = _range_of(mapping)
        self._by_start.setdefault(_pointer_of(mapping), OrderedDict())[mapping] = None
        self.count += 1
        if mapping.flags & MAP_WRITES:
            self._written.add(start, end)

    def discard(self, mapping: MappedRange) -> None:
        start, end = _range_of(mapping)
        pointer = _pointer_of(mapping)
        if mapping not in (alike := self._by_start.get(pointer, OrderedDict())):
            return
        del alike[mapping]
        if not alike:
            del self._by_start[pointer]
        self.count -= 1
        if mapping.flags & MAP_WRITES:
            self._written.remove(start, end)

    def newest_at(self, address: int) -> MappedRange | None:
        return next(reversed(self._by_start.get(address, {})), None)

    def any_writes_to(self, mapping: MappedRange) -> bool:
        """Whether part of the range of `mapping` is mapped for writing."""
        near = self._written.overlapping(*_range_of(mapping))
        if mapping.rows is None:
            return any(near)
        # The rows of two parts of an image can interleave without touching.
        others = (other for alike in self._by_start.values() for other in alike)
        return any(near) and any(
            other.flags & MAP_WRITES and overlap(_bytes_of(other), _bytes_of(mapping))
            for other in others
        )


def _bytes_of(mapping: MappedRange) -> bytes:
    return of_region(mapping.offset, mapping.region, mapping.place.pitches)


def _pointer_of(mapping: MappedRange) -> int:
    # A driver sets `mapping.address` only when it runs the map.
    return mapping.address if mapping.storage.allocation.address else mapping.offset


def _range_of(mapping: MappedRange) -> tuple[int, int]:
    start = mapping.storage.allocation.address + mapping.offset
    return start, start + mapping.size
