"""The interpreter below the scheduler: batches, pauses, bounds, and lanes that wait for others."""

import itertools
from array import array

import numpy as np
import pytest
from launching import run, slices_of, start

from aiocl._compiler.lowering import lower
from aiocl._compiler.lowering.code import Variant
from aiocl._compiler.pipeline import linked_ir
from aiocl._core.bytecode import FaultKind
from aiocl._core.launch import Routine

IDS = """kernel void k(global long *out) {
    size_t at = get_global_linear_id() * 3;
    for (int d = 0; d < 3; d++) out[at + d] = %s;
}"""


@pytest.mark.parametrize("seed", [0, 5])
@pytest.mark.parametrize(
    ("size", "local"),
    [
        ((1000,), (8,)),
        ((1031,), (100,)),
        ((2048,), (1024,)),
        ((70, 9), (7, 3)),
        ((600, 3), (4, 1)),
        ((10, 11, 7), (4, 3, 2)),
        ((16, 4, 6), (2, 2, 2)),
    ],
)
def test_every_way_to_cut_batches_gives_the_same_ids(size, local, seed):
    offset = (2**33, 5, 1)[: len(size)]
    extent, group, first = (np.array([*x, 1, 1][:3]) for x in (size, local, offset))
    first[len(size) :] = 0
    places = np.indices(extent[::-1]).reshape(3, -1).T[:, ::-1]
    for query, expected in {
        "get_global_id(d)": places + first,
        "get_local_id(d)": places % group,
        "get_local_size(d)": np.minimum(group, extent - places // group * group),
        "get_group_id(d)": places // group,
    }.items():
        out = np.full_like(expected, -1, order="C")
        assert run(IDS % query, size, local, out, offset=offset, group_seed=seed) is None
        assert np.array_equal(out, expected), query


def test_a_launch_pauses_in_a_divergent_loop_and_resumes():
    source = """kernel void k(global uint *out) {
        uint i = get_global_id(0), x = i;
        for (uint j = 0; j < i % 50; j++) x = x * 3 + 1;
        out[i] = x;
    }"""
    out = np.zeros(1000, np.uint32)
    launch = start(source, (1000,), None, out)
    assert slices_of(launch, 50) > 5
    assert out.tolist() == [(3 ** (i % 50) * (2 * i + 1) - 1) // 2 % 2**32 for i in range(1000)]


@pytest.mark.parametrize(
    ("body", "groups"),
    [
        ("float v = *x; for (int k = 0; k < n; k++) { SINES } *x = v;", 1),
        ("float v = get_group_id(0); SINES x[get_group_id(0)] = v;", 40000),
        ("float t = 0; for (int k = 0; k < n; k++) { float v = k; SINES t += v; } *x = t;", 1),
        ("float v = 1; while (n--) for (int j = 0; j < x[1]; j++) { SINES } *x = v;", 1),
    ],
    ids=["uniform loop", "uniform batches", "spread loop", "inner loop of one turn"],
)
def test_slices_are_charged_for_every_kind_of_work(body, groups):
    body = body.replace("SINES", "v = sin(v);" * 20)
    source = f"kernel void k(global float *x, int n) {{ {body} }}"
    x, budget = np.ones(40000, np.float32), 50_000
    launch = start(source, (groups,), (1,), x, np.int32(x.size), group_seed=1)
    # A sine counts for 2 ns at the least.
    assert slices_of(launch, budget) >= x.size * 20 * 2 // budget


@pytest.mark.parametrize("kind", ["uchar", "ushort", "uint", "ulong"])
@pytest.mark.parametrize(
    "index",
    ["i + s", "299 - i + s", "(i ^ 5) % 300 + s", "i / 8 * 8 % 296 + i % 8 + s", "(long)i + s"],
)
def test_an_overrun_faults_and_touches_nothing_outside(kind, index):
    source = f"""kernel void k(global {kind} *out, int s) {{
        int i = get_global_id(0);
        if (i % 7 != 3) out[{index}] = 1;
    }}"""
    memory = np.zeros(400, f"u{2 ** ['uchar', 'ushort', 'uint', 'ulong'].index(kind)}")
    assert run(source, (296,), None, memory[50:350], np.int32(0)) is None
    for shift, words in ((9, "past the end of 'out'"), (-9, "before the start of 'out'")):
        assert words in run(source, (296,), None, memory[50:350], np.int32(shift)).description
    assert not memory[:50].any()
    assert not memory[350:].any()


def test_an_index_that_wraps_around_is_followed_exactly():
    source = """kernel void k(global int *out, uint s) {
        out[(uint)get_global_id(0) + s] = 1;
    }"""
    out = np.zeros(64, np.int32)
    fault = run(source, (64,), None, out, np.uint32(2**32 - 1))
    assert fault.global_id == (0, 0, 0)
    assert fault.address == out.ctypes.data + 4 * (2**32 - 1)


def test_a_pointer_is_checked_against_the_buffer_it_came_from():
    source = """kernel void k(global int *a, global int *b) {
        (get_global_id(0) & 1 ? a : b)[get_global_id(0)] = 1;
    }"""
    memory = np.zeros(24, np.int32)
    fault = run(source, (16,), None, memory[:8], memory[8:])
    assert fault.description.startswith("wrote 4 bytes past the end of 'a' (32 bytes)")


def test_small_groups_keep_their_own_local_memory_and_barriers():
    source = """kernel void k(global int *out, int stray) {
        local int shared[4];
        int l = get_local_id(0), g = get_group_id(0);
        for (int turn = 0; turn <= g % 3 && get_global_id(0) != stray; turn++) {
            shared[l] = g * 4 + l + turn;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = shared[3 - l];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }"""
    out = np.zeros((64, 4), np.int32)
    assert run(source, (256,), (4,), out, np.int32(-1)) is None
    assert np.array_equal(out, np.arange(256).reshape(64, 4)[:, ::-1] + np.c_[np.arange(64) % 3])
    fault = run(source, (256,), (4,), out, np.int32(41))
    assert fault.description == "reached a barrier with only 3 of a group's 4 work-items"


LOCK = """kernel void k(volatile global int *lock, global int *count, global int *out, int stray) {
    for (int turn = 0; turn < 2; turn++) {
        while (atomic_cmpxchg(lock, 0, 1)) {}
        ++*count;
        atomic_xchg(lock, 0);
        if (get_global_id(0) == stray) return;
        barrier(CLK_GLOBAL_MEM_FENCE);
        out[get_global_id(0)] += *count;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}"""


def test_work_items_of_one_group_can_share_a_spin_lock():
    lock, count, out = (np.zeros(n, np.int32) for n in (1, 1, 70))
    assert run(LOCK, (70,), (70,), lock, count, out, np.int32(-1)) is None
    assert set(out) == {70 + 140}
    assert run(LOCK, (70,), (70,), lock, count, out, np.int32(69)).kind == FaultKind.BARRIER


@pytest.mark.parametrize(
    "wait",
    ["while (atomic_min(flag, 99) < i);", "while (atomic_dec(flag) < -62) atomic_inc(flag);"],
)
def test_work_items_can_wait_for_their_turn_with_any_atomic(wait):
    source = f"""kernel void k(global int *flag, global int *x) {{
        int i = get_global_id(0);
        {wait}
        x[i] = i, atomic_inc(flag);
    }}"""
    x = np.zeros(64, np.int32)
    assert start(source, (64,), (64,), np.zeros(1, np.int32), x).run(10**8)
    assert x.tolist() == [*range(64)]


@pytest.mark.parametrize("is_set", ["*flag", "atomic_or(flag, 0)", "atomic_min(flag, n)"])
@pytest.mark.parametrize("group", [32, 700])
def test_a_group_whose_work_items_wait_for_each_other_is_never_cut(group, is_set):
    source = f"""kernel void k(volatile global int *flag, global int *x, int n) {{
        int i = get_global_id(0), sum = 0;
        for (int k = 0; k < n; k++) sum += x[{group} + i + k];
        if (i == {group - 1}) *flag = 1;
        while (!{is_set}) {{}}
        x[i] = sum;
    }}"""
    x = np.ones(1600, np.int32)
    assert start(source, (group,), (group,), np.zeros(1, np.int32), x, np.int32(100)).run(10**7)
    assert (x[:group] == 100).all()


@pytest.mark.parametrize(
    ("word", "value", "message"),
    [(0, 99999, "unknown opcode"), (1, 99999, "bad operand"), (1, -1, "bad operand")],
)
def test_damaged_bytecode_is_refused(word, value, message):
    program = lower(linked_ir("kernel void k(global int *a) { a[0] = 1; }"))
    code = program.kernels["k"].variants[Variant.GENERAL]
    words = array("i", code.words)
    words[word] = value
    with pytest.raises(ValueError, match=message):
        Routine(code._replace(words=words.tobytes()), 32, [])


def test_rows_of_any_length_are_read_ahead_within_bounds():
    source = """kernel void k(global const int *start, global const int *value, global int *out) {
        int row = get_global_id(0), sum = 0;
        for (int k = start[row]; k < start[row + 1]; k++) if ((k ^ row) % 5) sum += k * value[k];
        out[row] = sum;
    }"""
    random = np.random.default_rng(0)
    starts = np.cumsum(random.integers(0, 40, 701), dtype=np.int32)
    values, out = random.integers(0, 9, starts[-1], dtype=np.int32), np.zeros(700, np.int32)
    assert run(source, (700,), None, starts, values, out) is None
    rows = enumerate(itertools.starmap(range, itertools.pairwise(starts)))
    assert out.tolist() == [sum(k * values[k] for k in ks if (k ^ row) % 5) for row, ks in rows]
    assert run(source, (700,), None, starts, values[:-6], out).kind == FaultKind.OUT_OF_BOUNDS


@pytest.mark.parametrize(
    ("kind", "dtype"), [("int", "i4"), ("uint", "u4"), ("long", "i8"), ("ulong", "u8")]
)
def test_quotients_and_remainders_by_a_uniform_number(kind, dtype):
    source = f"""kernel void k(global {kind} *x, global {kind} *rest, {kind} by) {{
        int i = get_global_id(0);
        rest[i] = x[i] % by;
        x[i] /= by;
    }}"""
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    edges = [sign * 2**bit + off for bit in range(65) for off in (-1, 0, 1) for sign in (1, -1)]
    edges = sorted({n for n in [*edges, 7, 10, 641, 10**9 + 7] if limits.min <= n <= limits.max})
    large = [*edges, *random.integers(limits.min, limits.max, 50, dtype).tolist()]
    for by, values in itertools.product(edges, (large, [n for n in edges if 0 <= n < 2**32])):
        x, rest = np.array(values, dtype), np.zeros(len(values), dtype)
        assert run(source, x.shape, None, x, rest, np.array(by, dtype)[()]) is None
        for n, quotient, remainder in zip(values, x.tolist(), rest.tolist(), strict=True):
            if by and (n, by) != (limits.min, -1):  # otherwise undefined, but no trap
                assert quotient == abs(n) // abs(by) * (1 if (n < 0) == (by < 0) else -1)
                assert remainder == n - quotient * by
