"""Sets of bytes, as all the checks pass them around.

A set is given as *ranges*: a `bytes` object of sorted, disjoint (start, end) pairs of 64-bit
integers. It can be hashed and compared, and Python and native code both read it in place.

A `RangeIndex` searches among single ranges, and an `AddressIndex` among things that have sets.
"""

from aiocl._core.ranges.address_index import AddressIndex
from aiocl._core.ranges.range_index import RangeIndex
from aiocl._core.ranges.sets import between, bounds, of_region, overlap, size, whole_pages, without

__all__ = [
    "AddressIndex",
    "RangeIndex",
    "between",
    "bounds",
    "of_region",
    "overlap",
    "size",
    "whole_pages",
    "without",
]
