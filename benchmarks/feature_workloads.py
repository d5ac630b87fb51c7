"""Kernels that use optional features of a device, for `run.py --workloads`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from workloads import Workload, f32, i32, uniform


def half_dot(scale: int) -> Workload:
    n, width = 2**14 // scale, 256
    rows, x = uniform(n, width).astype(np.float16), uniform(width).astype(np.float16)
    return Workload([i32(width), rows, x], (rows * x).sum(axis=1, dtype=f32), (n,), None, n)


def sub_group_sum(scale: int) -> Workload:
    n = 2**22 // scale
    x = uniform(n)
    return Workload([x], x.reshape(-1, 256).sum(axis=1), (n,), (256,), n)


KERNELS = Path(__file__).parent / "feature_kernels"
WORKLOADS: dict[str, Callable[[int], Workload]] = {
    path.stem: globals()[path.stem] for path in sorted(KERNELS.glob("*.cl"))
}
