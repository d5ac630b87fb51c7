"""Finds the things that have some of a set of bytes. address_index.pyi documents this."""

from aiocl._core.ranges.sets cimport bounds, overlap, without

from types import GenericAlias

from aiocl._core.ranges.range_index import RangeIndex

cdef enum:
    MOST_UNFILED = 32  # To look at each of so few items is quicker than to file them.

cdef object NOTHING = iter(())


cdef class AddressIndex:
    def __cinit__(self):
        self.ranges, self.unfiled = {}, {}
        self.spans, self.by_bounds = RangeIndex(), {}

    @classmethod
    def __class_getitem__(cls, item):
        return GenericAlias(cls, item)

    cpdef add(self, item, bytes ranges):
        if ranges:
            self.ranges[item] = self.unfiled[item] = ranges
            if len(self.unfiled) > MOST_UNFILED:
                self.file()

    cpdef bytes take(self, item):
        cdef bytes ranges = self.ranges.pop(item, b"")
        if ranges and self.unfiled.pop(item, None) is None:
            start, end = bounds(ranges)
            alike = self.by_bounds[start, end]
            del alike[item]
            if not alike:
                del self.by_bounds[start, end]
                self.spans.remove(start, end)
        return ranges

    def near(self, bytes ranges not None):
        if self.ranges and ranges:
            self.file()
            start, end = bounds(ranges)
            for span in self.spans.overlapping(start, end):
                yield from reversed(self.by_bounds[span])

    cpdef overlapping(self, bytes ranges):
        if self.by_bounds:
            return search(self, ranges)
        if not self.unfiled:
            return NOTHING
        return reversed([item for item, theirs in self.unfiled.items() if overlap(ranges, theirs)])

    cpdef bint has_any_of(self, bytes ranges) except -1:
        return self.ranges and next(self.overlapping(ranges), None) is not None

    cpdef bytes unclaimed(self, bytes ranges):
        for item in self.overlapping(ranges):
            if not (ranges := without(ranges, self.ranges[item])):
                break
        return ranges

    cdef int file(self) except -1:
        for item, ranges in self.unfiled.items():
            start, end = bounds(ranges)
            if (start, end) not in self.by_bounds:
                self.spans.add(start, end)
            self.by_bounds.setdefault((start, end), {})[item] = None
        self.unfiled.clear()
        return 0


def search(AddressIndex index, bytes ranges not None):
    for item in index.near(ranges):
        if overlap(ranges, index.ranges[item]):
            yield item
