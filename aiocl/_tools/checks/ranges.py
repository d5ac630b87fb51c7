"""Sets of bytes, packed as the native module takes them: sorted (start, end) pairs of int64."""

import mmap
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from aiocl._core.shadow import without

Ranges = bytes
PAGE = mmap.PAGESIZE

_PAIR = struct.Struct("qq")
_EVERYTHING = _PAIR.pack(0, 1 << 62)


def between(start: int, end: int) -> Ranges:
    return _PAIR.pack(start, end) if start < end else b""


def of_region(start: int, region: tuple[int, int, int], pitches: tuple[int, int]) -> Ranges:
    width, rows, slices = region
    if rows == slices == 1:
        return between(start, start + width)
    starts = start + np.add.outer(np.arange(slices) * pitches[1], np.arange(rows) * pitches[0])
    return np.stack([starts, starts + width], axis=-1).astype(np.int64).tobytes()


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


def bounds(ranges: Ranges) -> tuple[int, int]:
    if len(ranges) == _PAIR.size:
        return _PAIR.unpack(ranges)
    words = memoryview(ranges).cast("q")
    return words[0], words[-1]


def pairs(ranges: Ranges) -> Iterator[tuple[int, int]]:
    return _PAIR.iter_unpack(ranges)


def moved(ranges: Ranges, distance: int) -> Ranges:
    return (np.frombuffer(ranges, np.int64) + distance).tobytes()


def common(one: Ranges, other: Ranges) -> Ranges:
    return without(one, without(one, other))


def union(one: Ranges, other: Ranges) -> Ranges:
    return without(_EVERYTHING, without(without(_EVERYTHING, one), other))


def whole_pages(ranges: Ranges) -> Iterator[tuple[int, int]]:
    """The runs of pages that lie wholly within these addresses."""
    for start, end in pairs(ranges):
        if (first := start + -start % PAGE) < (last := end - end % PAGE):
            yield first, last


def pages_around(ranges: Ranges) -> Ranges:
    """The pages that hold any of these addresses."""
    gaps = whole_pages(without(_EVERYTHING, ranges))
    return without(_EVERYTHING, b"".join(between(*gap) for gap in gaps))


def size(ranges: Ranges) -> int:
    if len(ranges) <= 4 * _PAIR.size:
        return sum(end - start for start, end in pairs(ranges))
    words = np.frombuffer(ranges, np.int64)
    return int(words[1::2].sum() - words[::2].sum())


def describe(start: int, end: int, count: int) -> str:
    if count == 1:
        return f"byte {start}"
    return f"{'' if count == end - start else f'{count} of '}bytes {start} to {end - 1}"
