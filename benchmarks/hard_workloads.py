"""Kernels that suit lanes badly, for `run.py --workloads`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from workloads import Workload, f32, i32, integers, u32, uniform


def serial_scan(scale: int) -> Workload:
    n = 2**20 // scale
    x = integers(100, n, u32)
    return Workload([i32(n), x], x.cumsum(dtype=u32), (1,), (1,), n)


def tree_walk(scale: int) -> Workload:
    n, leaves = 2**18 // scale, 4096
    split, key = integers(1000, leaves, i32), integers(1000, n, i32, seed=1)
    wanted, found = np.arange(1000)[:, None], np.ones((1000, leaves), i32)
    while (level := found.shape[1] // 2) > 0:
        above = split[level : 2 * level]
        found = (above < wanted + 50) * found[:, ::2] + (above > wanted - 50) * found[:, 1::2]
    return Workload([i32(leaves), split, key], found[key, 0], (n,), None, n)


def float_sum(scale: int) -> Workload:
    n = 2**18 // scale
    x = integers(8, n, f32)
    return Workload([x], x.sum(keepdims=True), (n,), None, n)


def wide_sums(scale: int) -> Workload:
    n = 2**15 // scale
    x = uniform(16, n, 8)
    return Workload([i32(n), x], x.sum(axis=1), (16,), (1,), n)


KERNELS = Path(__file__).parent / "hard_kernels"
WORKLOADS: dict[str, Callable[[int], Workload]] = {
    path.stem: globals()[path.stem] for path in sorted(KERNELS.glob("*.cl"))
}
