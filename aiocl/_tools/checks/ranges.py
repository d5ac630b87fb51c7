"""Sets of bytes, packed as the native module takes them: sorted (start, end) pairs of int64."""

import struct

import numpy as np

Ranges = bytes

_PAIR = struct.Struct("qq")


def between(start: int, end: int) -> Ranges:
    return _PAIR.pack(start, end) if start < end else b""


def of_region(start: int, region: tuple[int, int, int], pitches: tuple[int, int]) -> Ranges:
    width, rows, slices = region
    if rows == slices == 1:
        return between(start, start + width)
    starts = start + np.add.outer(np.arange(slices) * pitches[1], np.arange(rows) * pitches[0])
    return np.stack([starts, starts + width], axis=-1).astype(np.int64).tobytes()


def bounds(ranges: Ranges) -> tuple[int, int]:
    words = memoryview(ranges).cast("q")
    return words[0], words[-1]


def shifted(ranges: Ranges, by: int) -> Ranges:
    return (np.frombuffer(ranges, np.int64) + by).tobytes()


def describe(start: int, end: int, count: int) -> str:
    if count == 1:
        return f"byte {start}"
    return f"{'' if count == end - start else f'{count} of '}bytes {start} to {end - 1}"
