"""Loops whose turns run in the lanes. A counted launch runs them as written, for comparison."""

import numpy as np
import pytest
from launching import PLENTY, fault_of, instructions_of, run, slices_of, start

from aiocl._core.bytecode import FaultKind

RANDOM = np.random.default_rng(0)
DTYPES = {"int": "i4", "uint": "u4", "long": "i8", "ulong": "u8", "float": "f4", "double": "f8"}
ROWS = """kernel void k(global const int *start, global const {0} *x, global {0} *out) {{
    int row = get_global_id(0);
    {0} t = out[row], own = x[row];
    if (row % 5 != 2) for (int k = start[row]; k < start[row + 1]; k++) {1};
    out[row] = t;
}}"""


def row_starts(rows):
    lengths = np.where(RANDOM.random(rows + 1) < 0.1, 900, RANDOM.integers(0, 40, rows + 1))
    return np.cumsum(lengths, dtype=np.int32)


def both_ways(source, size, local, *args):
    """The last argument after a spread launch, which must match and must have done less work."""
    outs = args[-1].copy(), args[-1].copy()
    spread, written = (start(source, size, local, *args[:-1], out) for out in outs)
    written.count_instructions()
    assert "spread" in instructions_of(spread)
    assert slices_of(spread, 500) < slices_of(written, 500)
    assert spread.fault is None
    assert outs[0].tobytes() == outs[1].tobytes()
    return outs[0]


@pytest.mark.parametrize(
    ("kinds", "update"),
    [
        ("int ulong float double", "t += x[k]"),
        ("uint long", "t *= x[k] | 1"),
        ("uint ulong", "t &= ~(x[k] & x[k - 1] & own)"),
        ("uint ulong", "t |= x[k] & k"),
        ("uint ulong", "t ^= x[k] + own"),
        ("int uint long ulong", "t = min(t, x[k])"),
        ("int uint long ulong", "t = max(t, x[k])"),
        ("float double", "t -= x[k]"),
        ("float double", "t *= x[k] / 1000 + 1"),
        ("float double", "t = fmin(t, x[k])"),
        ("float double", "t = fmax(t, sin(x[k]))"),
        ("float double", "t += x[k] * own"),
        ("float double", "t = t * 0.5f + x[k]"),
    ],
)
def test_each_total_is_the_same_to_the_bit(kinds, update):
    starts = row_starts(300)
    for kind in kinds.split():
        size, dtype = starts[-1], np.dtype(DTYPES[kind])
        x = np.frombuffer(RANDOM.bytes(size * dtype.itemsize), dtype).copy()
        x = RANDOM.normal(size=size).astype(dtype) if dtype.kind == "f" else x
        out = both_ways(ROWS.format(kind, update), (300,), None, starts, x, x[:300])
        assert not np.array_equal(out, x[:300])


@pytest.mark.parametrize(
    ("head", "turns"),
    [
        ("int k = a; k < b; k++", range),
        ("int k = a; k <= b; k += 7", lambda a, b: range(a, b + 1, 7)),
        ("int k = b; k > a; k -= 2", lambda a, b: range(b, a, -2)),
        ("long k = b; k >= a; k--", lambda a, b: range(b, a - 1, -1)),
        ("uint k = a; k != b; k++", range),
        ("int k = a; k < (size_t)b; k++", range),
    ],
)
@pytest.mark.parametrize("own", ["0", "get_global_id(0)"])
def test_turns_are_counted_for_each_kind_of_loop(head, turns, own):
    source = f"""kernel void k(global const int *x, int first, int b, global int *out) {{
        int a = first + {own}, t = 0;
        for ({head}) t += x[k];
        out[get_global_id(0)] = t;
    }}"""
    x = RANDOM.integers(0, 99, 9000, np.int32)
    for first, last in ((3, 8000), (0, 384 * 7), (1, 384 * 14 + 1)):
        out = both_ways(source, (2,), None, x, np.int32(first), np.int32(last), np.zeros(2, "i4"))
        firsts = first, first + (own != "0")
        assert out.tolist() == [x[turns(a, last)].sum() for a in firsts]


@pytest.mark.parametrize(
    ("head", "first", "last", "turns"),
    [
        ("uint k = a; k < b; k += 3 << 20", 1 << 20, 4095 << 20, 4094 * pow(3, -1, 4096) % 4096),
        ("uint k = a; k != b; k += 3 << 20", 0, 1000 << 20, 1000 * pow(3, -1, 4096) % 4096),
        ("uint k = a; k != b; k++", 2**32 - 500, 700, 1200),
    ],
)
def test_a_counter_that_wraps_around_is_followed_exactly(head, first, last, turns):
    source = f"""kernel void k(global const int *x, uint a, uint b, global int *out) {{
        int t = 0;
        for ({head}) t += x[k & 7];
        *out = t;
    }}"""
    out = np.zeros(1, np.int32)
    assert run(source, (1,), None, np.ones(8, "i4"), np.uint32(first), np.uint32(last), out) is None
    assert out[0] == turns


@pytest.mark.parametrize("group", [13, 24, 256])
def test_one_work_item_totals_its_groups_local_memory(group):
    source = """kernel void k(global const int *x, global int *out) {
        local int shared[256];
        shared[get_local_id(0)] = x[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        int t = 0;
        if (get_local_id(0) == 1) {
            for (int k = 0; k < get_local_size(0); k++) t += shared[k];
            out[get_group_id(0)] = t;
        }
    }"""
    x = RANDOM.integers(0, 99, (50, group), np.int32)
    out = both_ways(source, (x.size,), (group,), x, np.zeros(50, np.int32))
    assert np.array_equal(out, x.sum(axis=1))


@pytest.mark.parametrize(
    ("update", "kind"),
    [
        ("t += x[k + (k == BAD) * 999999]", FaultKind.OUT_OF_BOUNDS),
        ("t += table[(k & 1) + (k == BAD) * 9]", FaultKind.ARRAY_INDEX),
    ],
)
def test_a_fault_names_the_work_item_whose_turn_it_was(update, kind):
    starts = row_starts(300)
    starts[79:] += 2
    source = "constant int table[3] = {4, 9, 5};\n" + ROWS.format("int", update)
    source = source.replace("BAD", str(starts[78] + 1))
    x, out = np.zeros(starts[-1], np.int32), np.zeros(300, np.int32)
    launch = start(source, (300,), None, starts, x, out)
    assert launch.run(PLENTY)
    fault = fault_of(launch)
    assert "spread" in instructions_of(launch)
    line = launch.details.code.frames[fault.frame].line
    assert (fault.kind, fault.global_id, line) == (kind, (78, 0, 0), 5)


CHUNKS = """kernel void k(global int *x, global int *out) {{
    for (int k = get_global_id(0) * 1000; k < get_global_id(0) * 1000 + 990; k++) {};
}}"""


@pytest.mark.parametrize(
    "body",
    [
        "out[k] = x[k + 1] * 3",
        "out[k] += x[k]",
        "out[k / 1000 * 1000 + x[k] % 9] = k",
        "((global short2 *)out)[k] += (short2)(k, 1)",
    ],
)
def test_stores_that_no_other_turn_reads_are_spread(body):
    x = RANDOM.integers(1, 99, 3000, np.int32)
    out = both_ways(CHUNKS.format(body), (3,), None, x, np.ones(3000, np.int32))
    assert (out[:9] != 1).all()
    assert (out[990:1000] == 1).all()


def test_arguments_that_overlap_keep_the_order_of_the_turns():
    memory = np.zeros(1001, np.int32)
    assert run(CHUNKS.format("out[k] = x[k] + 1"), (1,), None, memory[:-1], memory[1:]) is None
    assert memory[:991].tolist() == list(range(991))


def test_a_counter_may_start_at_the_bits_of_a_float():
    source = """kernel void k(global float *x, int n, global uint *out) {
        uint i = get_global_id(0), first = as_uint(exp(x[i])), t = 0;
        for (uint k = first; k < first + n; k++) t ^= (k + i) * k;
        out[i] = t;
    }"""
    out = both_ways(source, (2,), None, np.zeros(2, "f4"), np.int32(9999), np.zeros(2, "u4"))
    turns = np.arange(9999, dtype=np.uint32) + np.float32(1).view(np.uint32)
    assert out.tolist() == [np.bitwise_xor.reduce((turns + i) * turns) for i in range(2)]
