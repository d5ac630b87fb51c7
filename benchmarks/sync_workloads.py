"""Kernels that use async copies, fences, locks and initialisers, for mutants.py to break.

They are OpenCL C 1.2, so that Oclgrind runs them. Some change their inputs, so each
workload is good for one launch, and its size is fixed.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from workloads import Workload, i32, integers, uniform


def async_reverse() -> Workload:
    x = integers(100, 48, i32)
    return Workload([x], 2 * x.reshape(3, 16)[:, ::-1].ravel(), (48,), (16,), 48)


def async_columns() -> Workload:
    a, b = uniform(12, 3), uniform(12, 3, seed=1)
    return Workload([i32(3), a, b], a * b[::-1], (36,), (12,), 36)


def double_buffer() -> Workload:
    x = integers(100, 160, i32).reshape(2, 5, 16)
    out = (x * x[:, :, ::-1]).sum(axis=1, dtype=i32)
    return Workload([i32(5), x], out, (32,), (16,), x.size)


def last_group() -> Workload:
    x, sums, finished = integers(100, 80, i32), np.zeros(5, i32), np.zeros(1, i32)
    return Workload([x, sums, finished], x.sum(dtype=i32, keepdims=True), (80,), (16,), 80)


def handoff() -> Workload:
    x, values, flags = integers(100, 12, i32), np.zeros(12, i32), np.zeros(6, i32)
    out = (x * x).reshape(6, 2).sum(axis=1, dtype=i32)
    return Workload([x, values, flags], out, (12,), (3,), 12)


def locked_sum() -> Workload:
    x, lock = integers(100, 40, i32), np.zeros(1, i32)
    return Workload([x, lock], x.reshape(5, 8).sum(axis=0, dtype=i32), (40,), (8,), 40)


def local_scan() -> Workload:
    x = integers(100, 75, i32)
    out = np.concatenate([part.cumsum(dtype=i32) - part for part in np.split(x, [32, 64])])
    return Workload([i32(75), x], out, (96,), (32,), 75)


def counted_exchange() -> Workload:
    x, scratch, counter = integers(100, 48, i32), np.zeros(48, i32), np.zeros(1, i32)
    out = 3 * np.roll(x.reshape(3, 16), 1, axis=1)
    return Workload([x, scratch, counter], out, (48,), (16,), 48)


def commonest() -> Workload:
    digits = integers(4, 21 * 6, np.uint8).reshape(21, 6)
    out = [np.bincount(row, weights=[3, 1, 4, 1, 5, 9]).argmax() for row in digits]
    return Workload([digits], np.array(out, i32), (21,), (7,), 21)


def spread() -> Workload:
    x = integers(100, 72, i32).reshape(24, 3)
    out = 5 * abs(x.max(axis=1)[np.arange(24) ^ 1] - x.min(axis=1))
    return Workload([x], out, (24,), (8,), 24)


KERNELS = Path(__file__).parent / "sync_kernels"
WORKLOADS: dict[str, Callable[[], Workload]] = {
    path.stem: globals()[path.stem] for path in sorted(KERNELS.glob("*.cl"))
}
