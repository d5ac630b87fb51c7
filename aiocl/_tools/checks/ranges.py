"""Sets of bytes: the native operations that every command needs, and the rarer ones."""

import mmap
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from aiocl._core.ranges import between as between
from aiocl._core.ranges import bounds as bounds
from aiocl._core.ranges import of_region as of_region
from aiocl._core.ranges import size as size
from aiocl._core.ranges import whole_pages as whole_pages
from aiocl._core.ranges import without

Ranges = bytes
PAGE = mmap.PAGESIZE

_PAIR = struct.Struct("qq")
_EVERYTHING = between(0, 1 << 62)


def of_array(start: int, array: np.ndarray[Any, Any]) -> Ranges:
    """The bytes of an array of any strides, whose first element is at `start`."""
    axes = [(step, n) for step, n in zip(array.strides, array.shape, strict=True) if step and n > 1]
    starts = np.array([start + sum(step * (n - 1) for step, n in axes if step < 0)], np.int64)
    width = array.itemsize
    for step, count in sorted((abs(step), n) for step, n in axes):
        if step <= width:
            width += step * (count - 1)
        else:
            starts = np.add.outer(np.arange(count) * step, starts).ravel()
    # The elements of a sliding window overlap, so join the runs that touch.
    starts.sort(kind="stable")
    gaps = np.diff(starts) > width
    firsts, lasts = starts[np.r_[True, gaps]], starts[np.r_[gaps, True]]
    return np.stack([firsts, lasts + width], axis=-1).tobytes()


def pairs(ranges: Ranges) -> Iterator[tuple[int, int]]:
    return _PAIR.iter_unpack(ranges)


def moved(ranges: Ranges, distance: int) -> Ranges:
    return (np.frombuffer(ranges, np.int64) + distance).tobytes()


def common(one: Ranges, other: Ranges) -> Ranges:
    return without(one, without(one, other))


def union(one: Ranges, other: Ranges) -> Ranges:
    return without(_EVERYTHING, without(without(_EVERYTHING, one), other))


def pages_around(ranges: Ranges) -> Ranges:
    """The pages that hold any of these addresses."""
    return without(_EVERYTHING, whole_pages(without(_EVERYTHING, ranges)))
