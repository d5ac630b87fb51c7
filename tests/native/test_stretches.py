"""Turns that run without checks end just where a check would have mattered."""

import numpy as np
import pytest
from tiers_support import on_all_tiers, written_for


def run(loop, *numbers, length=5000):
    source = f"kernel void k(global uint *x, int from, int to) {{ uint s = 0; {loop} x[0] += s; }}"
    assert "turns >=" in written_for(source, (1,), None, is_wide=False)
    x = np.arange(length, dtype=np.uint32)
    return on_all_tiers(source, (1,), None, x, *map(np.int32, numbers))


@pytest.mark.parametrize(
    "loop",
    [
        "for (int j = from; j < to; j++) s += x[j];",
        "for (int j = from; j < to; j += 3) x[j] = s += j;",
        "for (long j = to - 1; j >= from; j--) x[j] ^= s++;",
        "for (uint j = from; j != to; j++) s ^= x[(int)j];",
        "for (global uint *p = x + from; p < x + to; p++) *p *= 3;",
        "for (int j = from; j < to; j++) s += x[x[j] % 7];",
    ],
)
def test_the_ends_of_a_buffer(loop):
    assert run(loop, 0, 5000).fault is None
    assert run(loop, 7, 12).fault is None
    assert run(loop, 2, 5001).fault["address"] == 4 * 5000
    assert run(loop, -1, 5000).fault["address"] == (1 << 64) - 4


@pytest.mark.parametrize("distance", [1, 3, -1, 40])
def test_a_turn_sees_what_earlier_ones_stored(distance):
    loop = "for (int j = 50; j < to; j++) x[j + from] = x[j] * 3 + 1;"
    expected = list(range(5000))
    for j in range(50, 4900):
        expected[j + distance] = (expected[j] * 3 + 1) % 2**32
    assert run(loop, distance, 4900).args[0].tolist() == expected


def test_an_index_that_wraps_around_leaves_the_buffer():
    loop = "global uint *p = x - from; for (int j = 0; j < to; j++) s += p[from + j];"
    assert run(loop, 2**31 - 100, 100).fault is None
    assert run(loop, 2**31 - 100, 101).fault["address"] == (400 - (4 << 32)) % (1 << 64)
