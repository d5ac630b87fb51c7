"""Kernels in other shapes than the twelve, for `run.py --workloads`."""

from collections.abc import Callable
from math import isqrt
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from workloads import Workload, f32, i32, integers, uniform


def stencil3d(scale: int) -> Workload:
    n = max(8, 160 // isqrt(scale) // 4 * 4)
    u, out, inner = uniform(n, n, n), np.zeros((n, n, n), f32), (slice(1, -1),) * 3
    out[inner] = (sum(np.roll(u, by, axis) for by in (-1, 1) for axis in range(3)) - 6 * u)[inner]
    return Workload([i32(n), u], out, (n, n, n), (4, 4, 4), n**3)


def small_groups(scale: int) -> Workload:
    n = 12 * 2**17 // scale
    x = integers(100, n, i32)
    return Workload([x], x.reshape(-1, 12).cumsum(axis=1, dtype=i32).ravel(), (n,), (12,), n)


def polynomial(scale: int) -> Workload:
    n = 2**21 // scale
    x = uniform(n).astype(np.float64)
    out = np.sqrt(np.polyval(1 / np.arange(1, 25), x))
    return Workload([np.uint64(n), x], out, (-(-n // 37) * 37,), (37,), n)


def splitmix(scale: int) -> Workload:
    n = 2**20 // scale
    z = np.arange(n, dtype=np.uint64)
    for _ in range(16):
        z = z + np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
        z ^= z >> 31
    return Workload([], z % 1000003, (n,), None, n)


def greyscale(scale: int) -> Workload:
    n = 2**22 // scale
    pixels = integers(256, 4 * n, np.uint8).reshape(n, 4)
    grey = pixels[:, :3] @ np.array([77, 150, 29]) >> 8
    out = np.stack([grey, grey, np.minimum(grey + 20, 255), pixels[:, 3]], axis=1)
    return Workload([pixels], out.astype(np.uint8), (n,), None, n)


def particles(scale: int) -> Workload:
    n, dt = 2**20 // scale, f32(0.01)
    before = uniform(n, 6)
    x, y, vx, vy, mass, age = before.T
    vy = vy - dt / (1 + mass)
    x, y = x + dt * vx, y + dt * vy
    out = np.stack([x, y, np.where(y < 0.5, -vx, vx), vy, mass, age + dt], axis=1)
    return Workload([dt, before], out, (n,), (64,), n, wrong_share=1e-5)


def bitonic(scale: int) -> Workload:
    n = 2**19 // scale
    x = integers(2**30, n, i32)
    return Workload([x], np.sort(x.reshape(-1, 128)).ravel(), (n,), (128,), n)


def search(scale: int) -> Workload:
    n = 2**19 // scale
    keys, wanted = np.sort(integers(2**30, 50_000, i32)), integers(2**30, n, i32, seed=1)
    out = np.searchsorted(keys, wanted).astype(i32)
    return Workload([i32(keys.size), keys, wanted], out, (n,), None, n)


def median(scale: int) -> Workload:
    n = 2**19 // scale
    x = uniform(n + 8)
    return Workload([x], np.sort(sliding_window_view(x, 9))[:, 4].copy(), (n,), None, n)


def waves(scale: int) -> Workload:
    n = 2**21 // scale
    x = uniform(n)
    return Workload([x], (x + 0.5) ** 1.7 * np.sin(20 * x) + np.cos(20 * x), (n,), None, n)


def row_sums(scale: int) -> Workload:
    n = 2048 // isqrt(scale)
    a, x = uniform(n, n), uniform(n, seed=1)
    return Workload([i32(n), a, x], a @ x, (n,), None, n * n)


def collatz(scale: int) -> Workload:
    n = 2**17 // scale
    v, live, steps = np.arange(2, n + 1), np.arange(1, n), np.zeros(n, i32)
    while live.size:
        steps[live] += 1
        v = np.where(v & 1, 3 * v + 1, v // 2)
        v, live = v[v != 1], live[v != 1]
    return Workload([], steps, (n,), None, n)


def scale4(scale: int) -> Workload:
    n = 2**21 // scale
    x = uniform(n, 4)
    return Workload([i32(n), x], 2 * x[:, ::-1] + x, (n // 8,), (64,), n)


def life(scale: int) -> Workload:
    n = 1024 // isqrt(scale)
    cells = integers(2, n * n, np.uint8).reshape(n, n)
    around = sum(np.roll(cells, (j, i), (0, 1)) for j in (-1, 0, 1) for i in (-1, 0, 1))
    out = (around == 3) | ((around == 4) & (cells == 1))
    return Workload([i32(n), cells], out.astype(np.uint8), (n * n,), None, n * n)


def primes(scale: int) -> Workload:
    n = 2**18 // scale
    out = (np.arange(n) > 1).astype(np.uint8)
    for divisor in range(2, isqrt(n) + 1):
        out[divisor * divisor :: divisor] = 0
    return Workload([], out, (n,), None, n)


def chunks(scale: int) -> Workload:
    n = 2**18 // scale
    x, y = uniform(16 * n), uniform(16 * n, seed=1)
    return Workload([i32(n), x, y], 2 * x + y, (16,), (1,), n)


def group_sum(scale: int) -> Workload:
    x = uniform(2**14 // scale, 256)
    return Workload([x], (x * x).sum(axis=1), (x.size,), (256,), x.size)


def sepia(scale: int) -> Workload:
    n = 2**22 // scale
    pixels = integers(256, 3 * n, np.uint8).reshape(n, 3)
    grey = pixels @ np.array([1, 2, 1]) // 4
    out = np.minimum(grey[:, None] + [40, 20, 0], 255)
    return Workload([pixels], out.astype(np.uint8), (n,), None, n)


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


KERNELS = Path(__file__).parent / "more_kernels"
WORKLOADS: dict[str, Callable[[int], Workload]] = {
    path.stem: globals()[path.stem] for path in sorted(KERNELS.glob("*.cl"))
}
