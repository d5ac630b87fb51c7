"""Kernels that use optional features of a device, for `run.py --workloads`."""

from collections.abc import Callable
from math import isqrt
from pathlib import Path

import numpy as np
from workloads import Workload, f32, i32, integers, uniform


def half_dot(scale: int) -> Workload:
    n, width = 2**14 // scale, 256
    rows, x = uniform(n, width).astype(np.float16), uniform(width).astype(np.float16)
    sums = (rows * x).sum(axis=1, dtype=f32)
    return Workload([i32(width), rows, x], sums, (n,), None, n, needs="cl_khr_fp16")


def resize(scale: int) -> Workload:
    height, width = 1088 // isqrt(scale), 1920 // isqrt(scale)
    shape = 720 // isqrt(scale), 1280 // isqrt(scale), 4
    picture = integers(256, np.prod(shape), np.uint8).reshape(shape)
    scaled = _stretch(_stretch(picture, height).swapaxes(0, 1), width).swapaxes(0, 1)
    expected = np.ascontiguousarray(scaled.round(), np.uint8)
    return Workload([picture], expected, (width, height), None, width * height, has_images=True)


def _stretch(rows: np.ndarray, count: int) -> np.ndarray:
    where = np.clip((np.arange(count) + 0.5) * len(rows) / count - 0.5, 0, len(rows) - 1)
    above = where.astype(int)
    weight = (where - above)[:, None, None]
    return (1 - weight) * rows[above] + weight * rows[np.minimum(above + 1, len(rows) - 1)]


def sub_group_sum(scale: int) -> Workload:
    n = 2**22 // scale
    x = integers(1000, n, i32)
    sums = x.reshape(-1, 256).sum(axis=1, dtype=i32)
    return Workload([x], sums, (n,), (256,), n, needs="subgroup")


def two_stage_sum(scale: int) -> Workload:
    n = 2**22 // scale
    x = uniform(n)
    return Workload([x], x.reshape(-1, 256).sum(axis=1), (n,), (256,), n, needs="subgroup")


KERNELS = Path(__file__).parent / "feature_kernels"
WORKLOADS: dict[str, Callable[[int], Workload]] = {
    path.stem: globals()[path.stem] for path in sorted(KERNELS.glob("*.cl"))
}
