# ruff: noqa: E501
"""Each access of the source is checked, and a launch can go on after its faults."""

import numpy as np
import pytest
from check_support import build, found, kinds

import aiocl

# `x` holds 1 to 16, `out` is 64 zeros, and `n` is 4.
HEAD = """typedef struct { int count, items[4]; } Cell;
typedef struct { int count, rest[1]; } Open;
int *own(int v) { int t[2] = {v, v}; int *p = t; return p; }
int *own_indexed(int v) { int t[8]; t[v] = v; int *p = t + v; return p; }
int *own_scalar(int v) { int b = v; int *p = &b; return p; }
void lend(int **to) { int lent = 1; *to = &lent; }
int twice(int *p) { return 2 * *p; }
int through(int v) { int t[8]; t[v] = v; return twice(&v) + twice(t + v); }
kernel void k(global int *out, global int *x, constant int *table, int n) {
    local int t[8]; int l = get_local_id(0);
"""
PACKED = "typedef struct __attribute__((packed)) { char c; int i; } Packed;"
FIRST_LINE = HEAD.count("\n") + 1


def run(body, **settings):
    """The findings, and then `out` and `x` as the kernel left them."""
    arrays = []

    def scenario(ctx):
        queue = ctx.create_queue()
        buffers = [
            ctx.create_buffer(a)
            for a in (np.zeros(64, np.int32), *[np.arange(1, 17, dtype=np.int32)] * 2)
        ]
        kernel = build(ctx, HEAD + body + "\n}", "-cl-std=CL2.0")("k")
        launch = queue.enqueue_kernel(kernel, (4,), (4,), args=[*buffers, 4])
        aiocl.block_on(launch.wait())
        arrays.extend(aiocl.block_on(queue.read(buffer)).tolist() for buffer in buffers[:2])

    return found(scenario, aiocl.Checks(**settings)), *arrays  # fmt: skip


FAULTS = {
    "unused-read": ("int unused = x[100];", "out-of-bounds"),
    "unused-component": ("out[l] = vload4(0, x + 13).x;", "out-of-bounds"),
    "unused-private-read": ("int a[4] = {0}, *p = a; p[4];", "out-of-bounds"),
    "last-member": ("((global Cell *)out)[l].items[n] = 1;", "out-of-bounds"),
    "local-index-off-by-2^32": ("local int *p = t; p[l + ((long)(l + n) / 4 << 32)] = 1;", "out-of-bounds"),
    "private-index-off-by-2^32": ("int a[4], *p = a; p[l + ((long)(l + n) / 4 << 32)] = 1;", "out-of-bounds"),
    "constant-index": ("t[8] = 1;", "out-of-bounds"),
    "atomic": ("out[l] = atomic_inc(x + 16);", "out-of-bounds"),
    "async-copy": ("event_t e = async_work_group_copy(t, x + 12, 8, 0); wait_group_events(1, &e);", "out-of-bounds"),
    "stray": ("out[l] = *(global int *)(0x123456780L * n);", "out-of-bounds"),
    "null": ("global int *p = n ? 0 : x; out[l] = *p;", "null-pointer"),
    "read-only": ("*(global int *)(long)table = 1;", "read-only-write"),
    "misaligned-atomic": ("atomic_inc((global int *)((global char *)x + 2));", "misaligned"),
    "barrier": ("if (l) barrier(CLK_LOCAL_MEM_FENCE);", "barrier-divergence"),
    "collective": ("if (l < 3) work_group_reduce_add(1) ? out[l] = 1 : 0;", "barrier-divergence"),
    "trap": ("if (l == 2) __builtin_trap();", "unreachable"),
}  # fmt: skip
FINDINGS = {
    "vector-load": ("out[l] = (*(global int4 *)(x + 1)).y;", "misaligned"),
    "vector-store": ("*(global int2 *)(out + 2 * l + 1) = 1;", "misaligned"),
    "component-store": ("if (!l) (*(global int2 *)(out + 1)).y = 1;", "misaligned"),
    "scalar": ("out[l] = *(global int *)((global char *)x + 2);", "misaligned"),
    "local": ("local int *p = t + 1; if (!l) *(local long *)p = 1;", "misaligned"),
    "cast-of-a-local-variable": ("if (!l) *(local int4 *)(t + 1) = 1;", "misaligned"),
    "cast-of-a-private-variable": ("float a[8] = {1}; out[l] = (*(float2 *)&a[l]).x;", "misaligned"),
    "private": ("char c[8] = {0}, *p = c + 1; out[l] = *(int *)p;", "misaligned"),
    "struct": ("((global Cell *)out)[l] = *(global Cell *)((global char *)x + 1);", "misaligned"),
    "half-vector": ("out[l] = vloada_half4(0, (global half *)x + 2).x;", "misaligned"),
    "returned": ("out[l] = *own(l);", "dangling-pointer"),
    "returned-from-memory": ("out[l] = *own_indexed(l);", "dangling-pointer"),
    "written-after-return": ("*own_indexed(l) = 1;", "dangling-pointer"),
    "returned-through-a-pointer": ("out[l] = *own_scalar(l);", "dangling-pointer"),
    "lent": ("int *p; lend(&p); *p = 2;", "dangling-pointer"),
    "kept-in-an-array": ("int *p[8]; lend(p + l); out[l] = *p[l];", "dangling-pointer"),
}  # fmt: skip
ONLY_WHEN_STRICT = {
    "sum": ("out[l] = INT_MAX - 2 + l;", "signed-overflow"),
    "product": ("out[l] = x[(n << 28) * n + l];", "signed-overflow"),
    "negation": ("out[l] = -(LONG_MIN + l);", "signed-overflow"),
    "increment": ("int v = INT_MAX - l; v++;", "signed-overflow"),
    "bytes-as-words": ("uchar key[16] = {1}; uint *w = (uint *)key; out[l] = ((uchar4 *)w)[l].x;", "misaligned"),
    "local-variable-as-vector": ("if (!l) *(local int2 *)(t + 2) = 1;", "misaligned"),
    "float-as-int": ("float v = l; out[l] = *(int *)&v;", "type-punning"),
    "halves-of-a-word": ("x[l] = 1; ((global short *)x)[2 * l] = 2; out[l] = x[l];", "type-punning"),
    "local-memory": ("t[l] = 1; barrier(CLK_LOCAL_MEM_FENCE); out[l] = ((local float *)t)[3 - l];", "type-punning"),
}  # fmt: skip
SOUND = {
    "vload": "vstore4(vload4(0, x + 1 + l), l, out + 1); out[32 + l] = vload3(0, x + 13).x;",
    "half-vectors": "vstorea_half3(vloada_half4(1, (global half *)x).xyz, l, (global half *)out); vload_half4(0, (global half *)x + 1);",
    "packed": f"{PACKED} out[l] = ((global Packed *)x)[l].i;",
    "packed-variable": f"{PACKED} local Packed p; if (!l) {{ p.i = 1; *out = p.i; }}",
    "aligned-cast-of-a-variable": "float a[8] __attribute__((aligned(16))) = {1}; out[l] = (*(float4 *)(a + 4)).x;",
    "array-of-one-at-the-end": "out[l] = ((global Open *)x)->rest[n];",
    "address-past-the-end": "int a[4] = {1}; for (int *p = a; p < &a[4]; p++) out[l] += *p;",
    "addresses-lent-downwards": "for (int i = 0; i < n; i++) out[l] += through(i);",
    "unused-read-of-a-neighbour": "x[l] = 1; int unused = x[l ^ 1];",
    "wrapping": "out[l] = (uint)INT_MAX + l + (l << 31) + (char)(127 + l) + mad_hi(INT_MAX, l, INT_MAX);",
    "union": "union { float f; int i; } u[4]; u[l].f = l; out[l] = u[l].i ^ as_int((float)l);",
    "bytes-and-signs": "x[l] = 1; ((global char *)x)[4 * l] = 2; out[l] = ((global uint *)x)[l];",
    "memory-reused": "t[l] = 1; ((local float *)t)[l] = 2; out[l] = ((local float *)t)[l] + ((global float *)x)[l];",
    "vector-and-its-elements": "((global int4 *)x)[l] = 1; out[l] = x[4 * l + 1];",
}  # fmt: skip


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_can_become_a_finding_or_be_suppressed(name):
    body, kind = FAULTS[name]
    with pytest.raises(aiocl.KernelFault):
        run(body, suppress=[f"{kind}:other"])
    (finding,), *_ = run(body, keep_going=True)
    assert (finding.kind, finding.locations) == (kind, (("<source>", FIRST_LINE),))
    assert run(body, suppress=[f"{kind}:k*"])[0] == []


@pytest.mark.parametrize("name", FINDINGS)
def test_bad_access(name):
    body, kind = FINDINGS[name]
    assert set(kinds(run(body)[0])) == {kind}


@pytest.mark.parametrize("name", ONLY_WHEN_STRICT)
def test_undefined_but_often_harmless(name):
    body, kind = ONLY_WHEN_STRICT[name]
    assert run(body)[0] == []
    assert kinds(run(body, strict=True)[0]) == [kind]


@pytest.mark.parametrize("name", SOUND)
def test_sound(name):
    assert run(SOUND[name], strict=True)[0] == []


def test_a_bad_read_gives_zero_and_a_bad_write_is_dropped():
    body = """out[l] = x[14 + l] + 100;
        global Cell *cell = (global Cell *)x;
        cell->items[l + 2] = -1;
        int a[2][2] = {{7, 8}, {9, 10}}; out[4 + l] = a[0][l];
        x[15 + l] += 1;"""
    findings, out, x = run(body, keep_going=True, suppress=["data-race"])
    assert [finding.locations[0][1] - FIRST_LINE for finding in findings] == [0, 2, 3, 4]
    assert out[:8] == [115, 116, 100, 100, 7, 8, 0, 0]
    assert x == [1, 2, 3, -1, -1, *range(6, 16), 17]


def test_going_on_touches_no_byte_outside_a_buffer():
    memory = np.zeros(1024, np.int32)

    def scenario(ctx):
        queue, whole = ctx.create_queue(), ctx.create_buffer(memory)
        inner = whole.create_sub_buffer(1024, 1024)
        source = "kernel void k(global int *x) { x[(int)get_global_id(0) - 256] = 1; }"
        queue.enqueue_kernel(build(ctx, source)("k"), (1024,), args=[inner])
        queue.enqueue_read(whole, memory)

    assert kinds(found(scenario, aiocl.Checks(keep_going=True))) == ["out-of-bounds"]
    assert memory.tolist() == [0] * 256 + [1] * 256 + [0] * 512


def test_a_store_to_one_component_is_one_write():
    (finding,), *_ = run("((global int4 *)x)[4].y = 1;", keep_going=True)
    assert finding.count == 1
    assert "wrote 4 bytes past the end of 'x'" in finding.message


def test_the_others_finish_after_a_trap():
    _, out, _ = run("for (int i = 0; i < 3; i++) { if (l + i == 3) __builtin_trap(); out[l]++; }", suppress="unreachable")  # fmt: skip
    assert out[:4] == [3, 2, 1, 0]
