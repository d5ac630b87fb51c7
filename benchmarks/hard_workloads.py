"""Kernels that suit lanes badly, for `run.py --workloads`."""

from collections.abc import Callable
from itertools import permutations
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from workloads import Workload, i32, integers, u32, uniform


def serial_scan(scale: int) -> Workload:
    n = 2**20 // scale
    x = integers(100, n, u32)
    return Workload([i32(n), x], x.cumsum(dtype=u32), (1,), (1,), n)


def queens(scale: int) -> Workload:
    n, boards = 2048 // scale, np.array(list(permutations(range(9))))
    for apart in range(1, 9):
        boards = boards[(abs(boards[:, apart:] - boards[:, :-apart]) != apart).all(axis=1)]
    second_row = integers(512, n, u32)
    fits = (np.arange(n)[:, None] % 9 == boards[:, 0]) & (second_row[:, None] >> boards[:, 1] & 1)
    return Workload([second_row], fits.sum(axis=1, dtype=i32), (n,), None, n)


def byte_median(scale: int) -> Workload:
    n = 2**23 // scale
    x = integers(256, n + 4, np.uint8)
    return Workload([x], np.sort(sliding_window_view(x, 5))[:, 2].copy(), (n,), None, n)


def wide_sums(scale: int) -> Workload:
    n = 2**15 // scale
    x = uniform(16, n, 8)
    return Workload([i32(n), x], x.sum(axis=1), (16,), (1,), n)


KERNELS = Path(__file__).parent / "hard_kernels"
WORKLOADS: dict[str, Callable[[int], Workload]] = {
    path.stem: globals()[path.stem] for path in sorted(KERNELS.glob("*.cl"))
}
