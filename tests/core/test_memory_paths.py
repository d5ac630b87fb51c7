"""Each quick way to memory moves the right bytes, and no others."""

import numpy as np
import pytest
from launching import instructions_of, run, start

from aiocl._core.bytecode import FaultKind

KINDS = {"u1": "uchar", "u2": "ushort", "u4": "uint", "u8": "ulong"}


@pytest.mark.parametrize("count", [2, 3, 4])
def test_whole_vectors_move_at_once_within_bounds(count):
    source = f"""kernel void k(global int *x, global int *out) {{
        int i = get_global_id(0);
        if (i > 2) vstore{count}(vload{count}(i, x).{"wzyx"[-count:]}, i, out);
    }}"""
    x = np.arange(300 * count, dtype=np.int32).reshape(300, count)
    out = np.zeros_like(x)
    assert run(source, (299,), None, x, out) is None
    assert np.array_equal(out[3:299], x[3:299, ::-1])
    assert not out[[0, 1, 2, 299]].any()
    assert run(source, (300,), None, x, out.ravel()[:-1]).global_id == (299, 0, 0)
    assert out[-1, -1] == 0


@pytest.mark.parametrize("dtype", KINDS)
@pytest.mark.parametrize(("count", "members"), [(2, 2), (3, 3), (4, 3), (4, 4), (7, 6), (8, 8)])
@pytest.mark.parametrize("element", ["i", "(i * 7) % 300"])
def test_some_members_of_each_element_move_at_once(element, count, members, dtype):
    loads = " ".join(f"{KINDS[dtype]} m{k} = x[at + {k}];" for k in range(members))
    stores = " ".join(f"out[at + {k}] = m{members - 1 - k} + {k};" for k in range(members))
    source = f"""kernel void k(global {KINDS[dtype]} *x, global {KINDS[dtype]} *out) {{
        int i = get_global_id(0), at = ({element}) * {count};
        {loads} {stores}
    }}"""
    x = np.random.default_rng(0).integers(1, 200, (300, count)).astype(dtype)
    out, expected = np.zeros_like(x), np.zeros_like(x)
    expected[:, :members] = x[:, :members][:, ::-1] + np.arange(members, dtype=dtype)
    assert {"load_members", "store_members"} <= instructions_of(start(source, (300,), None, x, out))
    assert run(source, (300,), None, x, out) is None
    assert np.array_equal(out, expected)
    short = x.ravel()[: 299 * count + members - 1]
    assert run(source, (300,), None, short, out).kind == FaultKind.OUT_OF_BOUNDS
    assert run(source, (300,), None, x, short).kind == FaultKind.OUT_OF_BOUNDS


def test_lanes_that_point_into_different_buffers_are_each_checked_against_their_own():
    source = """kernel void k(global int *even, global int *odd) {
        int i = get_global_id(0);
        (i & 1 ? odd : even)[i / 2] += i;
    }"""
    memory = np.ones(100, np.int32)
    assert run(source, (100,), None, memory[:50], memory[50:]) is None
    assert memory.tolist() == [*range(1, 101, 2), *range(2, 102, 2)]
    assert run(source, (101,), None, memory[:50], memory[50:]).global_id == (100, 0, 0)


@pytest.mark.parametrize("every", [1, 2, 20])
def test_a_private_array_of_structs_is_copied_whole_and_read_by_member(every):
    source = """kernel void k(global int *out, int n) {
        struct __attribute__((aligned(8))) { int key, value; } own[4];
        int i = get_global_id(0);
        for (int j = 0; j < n; j++) own[j].key = i + j, own[j].value = i * j;
        if (out[i]) own[n - 4] = own[n - 1], own[n - 3].key = 7;
        out[i] = own[n - 4].value + own[n - 3].key;
    }"""
    ids = np.arange(200)
    out = (ids % every == 0).astype(np.int32)
    assert run(source, (200,), None, out, np.int32(4)) is None
    assert np.array_equal(out, np.where(ids % every, ids + 1, ids * 3 + 7))


@pytest.mark.parametrize("dtype", KINDS)
@pytest.mark.parametrize("local", [(3, 5), (4, 4), (5, 3), (8, 2), (12, 3), (13, 1), (48, 1)])
def test_rows_of_odd_groups_move_whole(local, dtype):
    kind = KINDS[dtype]
    source = f"""kernel void k(global {kind} *x, global {kind} *out) {{
        local {kind} tile[5][49];
        int u = get_local_id(0), v = get_local_id(1), last = get_local_size(0) - 1;
        int at = get_global_id(1) * (get_global_size(0) + 3) + get_global_id(0);
        tile[v][u] = x[at];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (at > 1) out[at] = tile[v][u] + 2 * tile[v][0] + 3 * tile[v][last - u];
    }}"""
    width, height = local[0] * 11, local[1] * 2
    x = np.random.default_rng(0).integers(0, 40, (height, width + 3)).astype(dtype)
    out, expected = np.zeros_like(x), np.zeros_like(x)
    assert run(source, (width, height), local, x, out) is None
    rows = x[:, :width].reshape(height, 11, -1)
    expected[:, :width] = (rows + 2 * rows[..., :1] + 3 * rows[..., ::-1]).reshape(height, -1)
    expected[0, :2] = 0
    assert np.array_equal(out, expected)


@pytest.mark.parametrize("dtype", ["u2", "u4"])
def test_lanes_that_walk_along_rows_stop_at_the_end(dtype):
    source = f"""kernel void k(global {KINDS[dtype]} *x, global uint *out, int n) {{
        int i = get_global_id(0);
        uint hash = 0;
        for (int j = 0; j < n; j++) hash = (hash ^ hash >> 7) * 31 + x[i * n + j];
        out[i] = hash;
    }}"""
    x = np.random.default_rng(0).integers(0, 1 << 16, (300, 37)).astype(dtype)
    out, expected = np.zeros((2, 300), np.uint32)
    for column in x.T:
        expected = (expected ^ expected >> 7) * 31 + column
    arguments = (300,), None, x, out, np.int32(37)
    assert run(source, *arguments) is None
    assert np.array_equal(out, expected)
    assert run(source, (300,), None, x.ravel()[:-1], out, np.int32(37)).global_id == (299, 0, 0)
