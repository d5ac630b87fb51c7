# ruff: noqa: E501
"""The watch records most accesses for all lanes at once. That must change nothing that it finds."""

import access_patterns
import numpy as np
import pytest
from check_support import build, found, kinds, zeros

from aiocl._tools.checks import launches

HEAD = """int *ended(int l) { int a[2] = {l, l}; int *p = a; return p; }
kernel void k(global int *x, global const int *in, global int *fresh, global int *out) {
    local int t[128]; int own[4], unset;
    int lx = get_local_id(0), ly = get_local_id(1), l = ly * 8 + lx, w = get_group_id(0), g = w * 64 + l;
"""
LOCAL, GLOBAL = "barrier(CLK_LOCAL_MEM_FENCE);", "barrier(CLK_GLOBAL_MEM_FENCE);"
FILL = f"t[l] = l; {LOCAL}"
RACE, UNSET = ["data-race"], ["uninitialized-read"]

EDGES = {
    # Lanes that repeat a read are left out, but a later race must still name the right reader.
    "last reader writes": (f"{FILL} out[g] = t[0]; if (l == 63) t[0] = 1;", RACE),
    "first reader writes": (f"{FILL} out[g] = t[0]; if (l == 0) t[0] = 1;", RACE),
    "last of a row writes": (f"{FILL} out[g] = t[ly]; if (l == 23) t[2] = 1;", RACE),
    "last of a column writes": (f"{FILL} out[g] = t[lx]; if (l == 58) t[2] = 1;", RACE),
    "first reader has written": ("if (l == 0) t[0] = 1; out[g] = t[0];", RACE),
    "first row has written": ("if (ly == 0) t[lx] = 1; out[g] = t[lx];", RACE),
    "first of each row has written": ("if (lx == 0) t[ly] = 1; out[g] = t[ly];", RACE),
    "one lane breaks the rows": (f"{FILL} if (l == 0) t[9] = 1; out[g] = t[lx + (l == 36) * 5];", RACE),
    "another group has read": (f"out[g] = x[0]; {GLOBAL} if (g == 127) x[0] = 1;", RACE),
    "a fence stands in for a flag": ("if (l == 0) t[0] = 1; if (l == 0) mem_fence(CLK_LOCAL_MEM_FENCE); barrier(0); out[g] = t[0];", []),
    # A report in the middle of an instruction shows memory as the earlier lanes have left it.
    "two lanes collide": ("t[l == 9 ? 3 : l] = l + 1;", RACE),
    "all write one value": ("x[0] = 1; out[g] = x[0];", []),
    "part of a wide value": ("if (l == 0) t[41] = 1; ((local long *)t)[l] = l;", RACE),
    "bytes of one word": ("((global char *)x)[g] = l; out[g] = ((global char *)x)[g];", []),
    "bytes after words": ("x[g] = l; out[g] = ((global char *)x)[4 * g + 4 * (l == 50)];", RACE),
    "across a page": ("x[1000 + g] = l; if (l == 0 && w == 0) out[0] = x[1024];", RACE),
    "backwards": ("x[1100 - g] = l; if (g == 0) out[0] = x[1023];", RACE),
    "one lane is misaligned": ("out[g] = *(global int *)((global char *)in + 4 * l + (l == 40));", ["misaligned"]),
    "bad index in an idle lane": (f"{FILL} if (l > 0) out[g] = t[l - 1];", []),
    "race beside a bad index": ("t[l] = l; if (l > 0) out[g] = t[l - 1];", RACE),
    # The start of a variable is known to be specified only for as long as it really is.
    "just past a local prefix": (f"{FILL} out[g] = t[l + 1];", UNSET),
    "a gap in a local prefix": (f"if (l != 30) t[l] = l; {LOCAL} out[g] = t[63 - l];", UNSET),
    "local prefix is spoilt": (f"{FILL} if (l == 5) t[5] = unset; {LOCAL} out[g] = t[63 - l];", UNSET),
    "local prefix is mended": (f"t[l] = unset; {FILL} out[g] = t[63 - l];", []),
    "local prefix of another group": (f"if (w == 0) t[l] = l; {LOCAL} out[g] = t[l];", UNSET),
    "just past a private prefix": ("for (int i = 0; i < 3; i++) own[i] = i; out[g] = own[l % 4];", UNSET),
    "one lane lacks the prefix": ("if (l != 7) own[0] = 1; own[1] = 1; out[g] = own[l / 8 % 2];", UNSET),
    "private prefix is spoilt": ("own[0] = own[1] = 1; own[0] = own[1] = 2; if (l == 9) own[1] = unset; out[g] = own[l % 2];", UNSET),
    "declared again": ("for (int i = 0; i < 2; i++) { int a[2]; if (!i) a[0] = 1; out[g] = a[l / 64]; }", UNSET),
    "function has returned": ("out[g] = ended(l)[l % 2];", ["dangling-pointer"]),
    "last lane reads unwritten": ("if (l < 63) fresh[g] = 1; out[g] = fresh[g];", UNSET),
    "one lane stores unset": ("x[g] = l == 33 ? unset : 1;", UNSET),
    # Atomics that only count.
    "counters": (f"{FILL} atomic_inc(t + l % 3); {LOCAL} atomic_add(x + lx, t[l]);", []),
    "counter is read early": (f"{FILL} atomic_inc(t + l % 3); out[g] = t[l];", RACE),
    "counter is cleared late": ("t[l] = 0; atomic_inc(t + l + (l == 20));", RACE),
    "counter is unwritten": (f"if (l) t[l] = 0; {LOCAL} atomic_inc(t + 63 - l); {LOCAL} out[g] = t[l];", UNSET),
    "counter has a narrow scope": ("if (w == 0) atomic_fetch_add_explicit((global atomic_int *)x, 1, memory_order_relaxed, memory_scope_work_group); else atomic_inc(x);", RACE),
    # What a group has fenced or written is forgotten when the next one begins.
    "fence of another group": ("if (l == 0) t[0] = 1; if (w == 0) mem_fence(CLK_LOCAL_MEM_FENCE); if (l == 1) mem_fence(CLK_LOCAL_MEM_FENCE); barrier(0); out[g] = t[0];", RACE),
    "same value before a barrier": ("if (l == 5) x[w] = 1; barrier(0); if (l < 2) x[w] = 1; if (l == 5) out[g] = x[w];", RACE),
}  # fmt: skip


def both_ways(monkeypatch, run):
    results = []
    for lane_by_lane in False, True:
        monkeypatch.setattr(launches, "LANE_BY_LANE", lane_by_lane)
        results.append(run())
    return results


@pytest.mark.parametrize(("body", "expected"), EDGES.values(), ids=EDGES)
def test_edge(monkeypatch, body, expected):
    def scenario(ctx):
        kernel = build(ctx, HEAD + body + "\n}", "-cl-std=CL2.0")("k")
        args = [zeros(ctx, 2048), zeros(ctx), ctx.create_buffer(256, np.int32), zeros(ctx)]
        ctx.create_queue().enqueue_kernel(kernel, (16, 8), (8, 8), args=args)

    quick, slow = both_ways(monkeypatch, lambda: found(scenario, workers=1))
    assert list(map(str, quick)) == list(map(str, slow))
    assert kinds(quick) == expected


@pytest.mark.parametrize("seed", range(3))
def test_random_kernels(monkeypatch, seed):
    quick, slow = both_ways(monkeypatch, lambda: access_patterns.outcome(seed, 20))
    assert quick == slow


def test_a_launch_with_shadow_memory_in_many_blocks():
    source = """kernel void k(global int *x) {
        int g = get_global_id(0); x[g] = g; if (g == get_global_size(0) - 1) x[0] = 1; }"""

    def scenario(ctx):
        count = 1 << 21
        ctx.create_queue().enqueue_kernel(
            build(ctx, source)("k"), (count,), args=[zeros(ctx, count)]
        )

    assert kinds(found(scenario)) == RACE
