"""A kernel whose results could show that its lanes are not in step gets no native code."""

import numpy as np
import pytest
from tiers_support import Run, native_code, on_all_tiers


def source_of(body):
    return f"""kernel void k(global int *x, global int *y, int n) {{
        local int count, part[64];
        int l = get_local_id(0);
        count = 0, part[l] = l;
        barrier(CLK_LOCAL_MEM_FENCE);
        {body}
    }}"""


@pytest.mark.parametrize(
    "body",
    [
        'printf("%d", l);',
        "while (atomic_xchg(y, 1)); x[0]++; atomic_xchg(y, 0);",
        "volatile local int *p = part; if (l < 32) p[l] += p[l + 32], x[l] = p[l ^ 1];",
        "for (int j = 0; j < n; j++) x[atomic_inc(&count)] = l;",
        "x[atomic_inc(&count)] = l; x[atomic_inc(&count)] = -l;",
        "x[l] = atomic_inc(&count); atomic_dec(&count);",
        "atomic_add(&count, 1); atomic_max(&count, 100);",
        "if (l == 63) atomic_xchg(y, 7); while (atomic_min(y, 1000) == 0);",
        "while (atomic_min(y, 1000) < l); atomic_inc(y);",
        "if (l == 63) atomic_xchg(y, 7); while (atomic_add(y, n) == 0);",
        "if (l == 63) atomic_add(y, 64); while (atomic_dec(y) <= 0) atomic_inc(y);",
    ],
)
def test_it_stays_on_the_interpreter(body):
    assert native_code(source_of(body), (64,), (64,), True) is None


@pytest.mark.parametrize(
    "body",
    [
        "atomic_add(&count, l); atomic_dec(&count); atomic_max(part, l);",
        "for (int j = 0; j < n; j++) atomic_min(part + j, -l);",
    ],
)
def test_atomics_that_commute_run_natively(body):
    source = source_of(f"{body} barrier(CLK_LOCAL_MEM_FENCE); x[l] = count + part[l];")
    on_all_tiers(source, (64,), (64,), *np.zeros((2, 64), "i4"), np.int32(9))


def test_a_load_that_clang_moves_out_of_its_branch_keeps_its_value():
    body = """
        int before = l ? 0 : count;
        if (l == 0) count = n;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l == 0) x[0] = before + 7; else if (l == 1) x[1] = count;"""
    run = on_all_tiers(source_of(body), (64,), (64,), *np.zeros((2, 2), "i4"), np.int32(9))
    assert run.args[0].tolist() == [7, 9]


@pytest.mark.parametrize("is_wide", [True, False])
def test_a_slab_that_waits_on_an_atomic_lets_the_others_run(is_wide):
    source = source_of("""
        int own[8];
        for (int j = 0; j < 8; j++) own[j * n] = l + j;
        if (l == 63) atomic_add(y, 201);
        while (!(atomic_add(y, 2) & 1));
        x[l] = own[7 * n];""")
    args = (*np.zeros((2, 64), "i4"), np.int32(1))
    run = Run(source, (64,), (64,), args, native_code(source, (64,), (64,), is_wide))
    assert (run.native_batches, run.args[0].tolist()) == (1, [*range(7, 71)])


@pytest.mark.parametrize("pauses", [0, 5, 9])
@pytest.mark.parametrize("is_wide", [True, False])
@pytest.mark.parametrize("length", [100, 90])
def test_slabs_that_take_turns_keep_their_values_and_faults(length, is_wide, pauses):
    source = source_of("""
        uint h = l, own[4] = {1, 2, 3, l};
        for (int round = 0; round < 3; round++) {
            for (int j = 0; j < n + 37 * (l % 7); j++) {
                if (l % 3) for (int k = 0; k < (h & 3); k++) own[h >> 30] += k;
                h = h * 1664525 + own[j & 3] + (atomic_inc(y) < 0);
                if (j == n - l) x[l] += h;
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }""").replace("part[64]", "part[100]")
    args = np.zeros(length, "i4"), np.zeros(1, "i4"), np.int32(9000)
    native = native_code(source, (100,), (100,), is_wide)
    run = Run(source, (100,), (100,), args, native, pauses)
    assert native.reorders_atomics
    assert run.native_batches
    assert (run.fault is None) == (length == 100)
    assert run.outcome == Run(source, (100,), (100,), args).outcome


@pytest.mark.parametrize(("length", "is_handed_over"), [(100, True), (10_000, False)])
def test_a_batch_with_much_private_memory_is_not_handed_over(length, is_handed_over):
    source = source_of(f"""
        int own[{length}];
        for (int j = 0; j < n; j++) own[j % {length}] = j + l;
        x[l] = own[*y];""")
    args = (*np.zeros((2, 64), "i4"), np.int32(1000))
    run = Run(source, (64,), (64,), args, native_code(source, (64,), (64,), True), pauses=9)
    assert run.native_batches == is_handed_over


def test_flushed_denormals_stay_on_the_interpreter():
    source = "kernel void k(global float *x) { *x *= 2; }"
    assert native_code(source, (64,), None, True, "-cl-denorms-are-zero") is None


@pytest.mark.parametrize("place", ["&count", "y"])
def test_one_ticket_in_each_phase_comes_in_the_same_order(place):
    ticket = f"if (l % 3) x[atomic_inc({place})] = l; barrier(CLK_LOCAL_MEM_FENCE);"
    source, arrays = (
        source_of(f"for (int j = 0; j < n; j++) {{ {ticket} }}"),
        np.zeros((2, 200), "i4"),
    )
    run = on_all_tiers(source, (64,), (64,), *arrays, np.int32(3))
    assert run.args[0][:126].tolist() == [lane for lane in range(64) if lane % 3] * 3


@pytest.mark.parametrize(
    "body",
    [
        "x[l] = atomic_inc(y); atomic_dec(x + n);",
        "atomic_inc(y); x[l] = atomic_load((global atomic_int *)y);",
        "for (int j; (j = atomic_inc(y)) < n;) x[j] = l;",
        "for (int j = 0; j < n; j++) if (atomic_min(y + j, l) > l) x[j] = l;",
    ],
)
def test_global_atomics_whose_order_shows_need_several_strands(body):
    assert native_code(source_of(body), (64,), (64,), True).reorders_atomics


def test_one_strand_keeps_the_order_of_global_atomics():
    source = source_of("for (int j = 0; j < n; j++) x[atomic_inc(y)] = l;")
    native, args = native_code(source, (64,), (64,), True), (*np.zeros((2, 999), "i4"), np.int32(3))
    assert native.reorders_atomics
    run = Run(source, (64,), (64,), args, native, is_forced=False)
    assert (run.native_batches, run.args[0][:192].tolist()) == (0, [*range(64)] * 3)
