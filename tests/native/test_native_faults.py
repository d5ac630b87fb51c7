"""Slabs run one after another, but report the fault that comes first when all run in step."""

import numpy as np
import pytest
from tiers_support import on_all_tiers, written_for

from aiocl._core.bytecode import FaultKind

BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


def fault_of(body):
    source = f"""constant int table[4] = {{1, 2, 3, 4}};
    kernel void k(global int *x, global int *y, int n) {{
        int i = get_local_id(0) + 128 * get_group_id(0);
        {body}
    }}"""
    arrays = np.ones((2, 128), np.int32)
    fault = on_all_tiers(source, (128,), (128,), *arrays, np.int32(1000)).fault
    return fault and (fault["kind"], fault["global_id"][0])


@pytest.mark.parametrize(
    ("body", "item"),
    [
        ("x[i + (i == 99) * n] = 2; y[i - (i == 3) * n] = 2;", 99),
        ("for (int j = 0; j < n; j++) y[i] += x[i + j];", 127),
        ("for (int j = 0; j < 50; j++) y[i] += x[j == 40 - i / 50 ? n : 0];", 100),
        (
            "for (int j = 0; j < i; j++) for (int k = 0; k < n; k++) y[i] += x[j * i / 9 + k / n];",
            116,
        ),
        ("if (i < 70) y[i] = x[i * n]; else while (x[0]) y[i]++;", 1),
        (f"x[i] = 3; {BARRIER} y[i] = x[i + 30]; {BARRIER} y[-i] = 0;", 98),
        ("((global int4 *)y)[i / 4] = ((global int4 *)(x + 2))[i / 4] * (i % 4 == 0);", 124),
    ],
)
def test_the_earliest_overrun(body, item):
    assert fault_of(body) == (FaultKind.OUT_OF_BOUNDS, item)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("int a[4] = {0}; a[i / 20] = 1; y[i] = a[x[i]];", (FaultKind.ARRAY_INDEX, 80)),
        ("if (i > 40) *(global int *)(ulong)(table + x[i]) = 1;", (FaultKind.READ_ONLY, 41)),
        ("atomic_inc((global int *)((global char *)x + i / 60));", (FaultKind.MISALIGNED, 60)),
        ("y[i] = *(i == 77 ? (global int *)(ulong)(x[i] - 1) : x);", (FaultKind.NULL, 77)),
        ("y[i] = *(global int *)((ulong)n << 30);", (FaultKind.STRAY, 0)),
    ],
)
def test_other_kinds(body, expected):
    assert fault_of(body) == expected


@pytest.mark.parametrize(
    ("body", "item"),
    [
        (f"if (i < 64) {BARRIER}", 64),
        (f"if (i == 100) return; {BARRIER} y[i] = 1;", 100),
        (f"for (int j = 0; j < n; j++) {{ y[i]++; if (j % 2 == i / 64) {BARRIER} }}", 64),
        (f"for (int j = 0; j < 3 + i / 96; j++) {{ y[i] += x[j]; {BARRIER} }}", 96),
        (f"if (i < 32) {{ y[i] = 1; {BARRIER} }} else while (x[0]) y[i]++;", 0),
    ],
)
def test_a_barrier_that_whole_slabs_miss(body, item):
    fault = fault_of(body)
    assert fault == (FaultKind.BARRIER, item)


def test_a_barrier_that_only_seems_divergent():
    assert fault_of(f"for (int j = 0; j < x[i] + 2; j++) {{ {BARRIER} y[i] += j; }}") is None


@pytest.mark.parametrize("type_", ["uint", "uchar", "ulong"])
@pytest.mark.parametrize("index", ["j", "(j + i) % 16"])
def test_private_arrays_that_swap_through_pointers(type_, index):
    source = f"""kernel void k(global uint *x, int turns, int length) {{
        int i = get_global_id(0);
        {type_} a[16], b[16], *now = a, *next = b, *old;
        for (int j = 0; j < 16; j++) a[j] = x[i] + j;
        for (int t = 0; t < turns; t++, old = now, now = next, next = old)
            for (int j = 0; j < length; j++) next[{index}] = 3 * now[j] + now[(j + 1) % 16];
        x[i] = now[3];
    }}"""
    x = np.arange(100, dtype=np.uint32)
    assert "private_region(f" in written_for(source, (100,), None, is_wide=True)
    assert on_all_tiers(source, (100,), None, x, np.int32(5), np.int32(16)).fault is None
    assert on_all_tiers(source, (100,), None, x, np.int32(5), np.int32(17)).fault is not None
