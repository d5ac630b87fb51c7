# ruff: noqa: E501
"""What the checks say about single kernels."""

import numpy as np
import pytest
from check_support import build, found, kinds, zeros

import aiocl
from aiocl._host import view_of
from aiocl._tools.checks import launches

HEAD = """typedef struct { float4 v; int tag; } Padded;
kernel void k(global int *x, global int *y, global int *fresh, local int *given) {
    local int t[64]; int g = get_global_id(0), l = get_local_id(0), w = get_group_id(0);
"""
LOCAL, GLOBAL = "barrier(CLK_LOCAL_MEM_FENCE);", "barrier(CLK_GLOBAL_MEM_FENCE);"
FENCE = "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
ADD_FLOAT = """volatile global int *p = x; int old;
    do old = *p; while (atomic_cmpxchg(p, old, as_int(as_float(old) + 1)) != old);"""
LAST_GROUP = """local int last; x[g] = g; mem_fence(CLK_GLOBAL_MEM_FENCE); barrier(CLK_LOCAL_MEM_FENCE);
    if (l == 0) last = atomic_inc(y) == get_num_groups(0) - 1;
    barrier(CLK_LOCAL_MEM_FENCE); mem_fence(CLK_GLOBAL_MEM_FENCE);"""


def locked(lock, body):
    return f"""for (int done = 0; !done;) if (atomic_cmpxchg({lock}, 0, 1) == 0) {{
        {FENCE} {body}; done = 1; {FENCE} atomic_xchg({lock}, 0); }}"""


def run(body, check=True, size=(256,), group=(64,), options="-cl-std=CL2.0"):
    def scenario(ctx):
        kernel = build(ctx, HEAD + body + "\n}", options)("k")
        args = [
            zeros(ctx, 4096),
            zeros(ctx, 4096),
            ctx.create_buffer(4096, "i4"),
            aiocl.Local(4096),
        ]
        ctx.create_queue().enqueue_kernel(kernel, size, group, args=args)

    return found(scenario, check)


RACES = {
    "write-write": "x[0] = g;",
    "read-modify-write": "x[0] += 1;",
    "read-then-write": "x[g] = x[g + 1] + 1;",
    "write-then-read": "x[g] = 1; y[g] = x[g ^ 1];",
    "across-groups": f"x[g] = 1; {GLOBAL} y[g] = x[(g + 64) % 256];",
    "one-of-each-group": "if (l == 0) x[0] = w;",
    "many-readers-one-writer": "y[g] = x[0]; if (g == 255) x[0] = 1;",
    "readers-of-an-earlier-group": f"y[g] = x[0]; {GLOBAL} if (g == 255) x[0] = 1;",
    "local": "t[l] = g; x[g] = t[63 - l];",
    "local-argument": "given[l] = g; x[g] = given[63 - l];",
    "wrong-fence-for-global": f"x[g] = 1; {LOCAL} y[g] = x[g ^ 1];",
    "wrong-fence-for-local": f"t[l] = 1; {GLOBAL} y[g] = t[l ^ 1];",
    "tile-refilled-with-equal-values": f"for (int i = 0; i < 2; i++) {{ t[l] = 1; {LOCAL} x[g] += t[63 - l]; }}",
    "warp-synchronous": f"t[l] = 1; {LOCAL} for (int s = 32; s; s /= 2) if (l < s) t[l] += t[l + s];",
    "byte-within-a-word": "if (g == 0) x[0] = 1; if (g == 1) ((global char *)x)[2] = 7;",
    "high-half-of-a-long": "if (g < 2) ((global long *)x)[0] = (long)g << 32;",
    "unaligned": "if (g < 2) vstore4((uchar4)(g), 0, (global uchar *)x + 61 + 3 * g);",
    "plain-reset-of-a-counter": "if (g == 0) x[0] = 0; atomic_inc(x);",
    "plain-reset-of-a-local-counter": "if (l == 0) t[0] = 0; atomic_inc(t);",
    "counter-read-too-early": f"if (l == 0) t[0] = 0; {LOCAL} atomic_inc(t); if (l == 0) x[w] = t[0];",
    "histogram-read-too-early": f"t[l] = 0; {LOCAL} for (int i = 0; i < 9; i++) atomic_inc(&t[(l + i * 7) % 64]); atomic_add(&x[l], t[l]);",
    "flag-read-too-early": f"if (l == 0) t[0] = 0; {LOCAL} if (l > 5) t[0] = 1; if (l == 0) x[w] = t[0];",
    "unrelated-atomic": "atomic_inc(y); x[0] = g;",
    "atomic-is-no-barrier": "x[g] = 1; atomic_inc(y); y[g + 1] = x[g ^ 1];",
    "two-locks": f"if (l == 0) {locked('y + w % 2', 'x[0]++')}",
    "outside-the-lock": f"if (l == 0) {{ x[0]++; {locked('y', 'x[1]++')} }}",
    "generic-pointer": "int *p = x[4000] ? (int *)x : (int *)t; p[0] = l;",
}
SOUND = {
    "own-element": "x[g] += 1; x[g] *= 2;",
    "shared-reads": "y[g] = x[0] + x[l];",
    "neighbouring-bytes": "((global char *)x)[g] = g; ((global short *)y)[g] += 1;",
    "local-barrier": f"t[l] = g; {LOCAL} x[g] = t[63 - l];",
    "global-barrier": f"x[g] = 1; {GLOBAL} y[g] = x[g ^ 1];",
    "atomics": "atomic_inc(x); atomic_max(x, g); atomic_load((global atomic_int *)x);",
    "equal-values": "x[0] = 7;",
    "equal-values-read-back": "t[0] = 7; x[0] = 7; y[g] = t[0] + x[0];",
    "equal-value-of-each-group": f"if (l == 0) x[0] = 7; {GLOBAL} y[g] = x[0];",
    "float-add": ADD_FLOAT,
    "lock": locked("y", "x[0]++"),
    "local-lock": f"if (l == 0) t[0] = t[1] = 0; {LOCAL}" + locked("t", "t[1]++"),
    "last-group": LAST_GROUP + "if (last) { y[g + 1] = x[l] + x[l + 192]; if (l == 0) y[0] = 0; }",
    "last-item": f"atomic_add(x, g); {FENCE} if (atomic_inc(y) == 255) {{ {FENCE} x[1] = x[0]; }}",
    "chain-of-flags": f"if (l == 0) {{ while (w && !atomic_or(y + w - 1, 0)); {FENCE} x[w] = x[0] + 1; {FENCE} atomic_xchg(y + w, 1); }}",
    "appending": "x[atomic_inc(y)] = g;",
    "collectives": "x[g] = work_group_scan_exclusive_add(l) + work_group_reduce_max(g) + work_group_any(l);",
    "async-copy": "event_t e = async_work_group_copy(t, x, 64, 0); wait_group_events(1, &e); y[g] = t[63 - l];",
    "printf": 'if (x[g]) printf("%d", g);',
    "written-then-read": "fresh[g] = g; x[g] = fresh[g];",
    "struct-padding": "global Padded *p = (global Padded *)fresh + g; p->v = 1; p->tag = 2; ((global Padded *)x)[g] = *p;",
    "components": "global float4 *p = (global float4 *)fresh + g; p->x = 1; p->zw = 2; p->x += p->z;",
    "byte-components": "global uchar4 *p = (global uchar4 *)fresh + g; p->x = 1; p->yzw = 2; x[g] = p->x;",
    "components-of-one-vector": "global int2 *p = (global int2 *)x + g / 2; if (g % 2) p->y = g; else p->x = g;",
    "offset-of-a-member": "local Padded p; x[g] = (local char *)&p.tag - (local char *)&p;",
    "float3": "global float *p = (global float *)fresh + 4 * g; p[0] = p[1] = p[2] = 1; ((global float3 *)x)[g] = *(global float3 *)p;",
}
UNWRITTEN = {
    "buffer": "x[g] = fresh[g];",
    "accumulator": "fresh[g] += 1;",
    "atomic": "atomic_inc(fresh);",
    "past-what-was-written": "fresh[g] = 1; x[g] = fresh[g + 256];",
    "local": f"if (l < 63) t[l] = 1; {LOCAL} x[g] = t[l];",
    "local-of-an-earlier-group": f"if (w == 0) given[l] = 1; {LOCAL} x[g] = given[l];",
    "local-atomic": "x[g] = atomic_inc(&t[l % 4]);",
    "struct": "((global Padded *)x)[g] = ((global Padded *)fresh)[g];",
}


@pytest.mark.parametrize("name", RACES)
def test_race(name):
    assert set(kinds(run(RACES[name]))) == {"data-race"}


@pytest.mark.parametrize("name", SOUND)
def test_sound_kernel(name):
    assert run(SOUND[name]) == []


@pytest.mark.parametrize("name", UNWRITTEN)
def test_unwritten_read(name):
    assert kinds(run(UNWRITTEN[name])) == ["uninitialized-read"]


@pytest.mark.parametrize("name", ["equal-values", "float-add"])
def test_strict_reports_benign_races(name):
    assert set(kinds(run(SOUND[name], aiocl.Checks(strict=True)))) == {"data-race"}


def test_a_race_names_both_lines_and_work_items():
    body = "if (g == 3 && get_global_id(1) == 5)\nx[9] = 1;\nif (g == 6 && get_global_id(1) == 6)\ny[0] = x[9];"
    (race,) = run(body, size=(7, 7), group=(4, 4))
    assert sorted(race.locations) == [("<source>", 5), ("<source>", 7)]
    assert race.kernels == ("k",)
    for text in ("(3, 5, 0) writes", "(6, 6, 0) reads", "byte 36 of 'x'", "y[0] = x[9];"):
        assert text in race.message


def test_a_barrier_with_the_wrong_fence_is_named():
    (race,) = run(RACES["wrong-fence-for-global"])
    assert "the barrier between them lacks CLK_GLOBAL_MEM_FENCE" in race.message


def test_races_through_aliases_svm_and_variables():
    source = """global int total;
    kernel void aliased(global const int *a, global int *b) { b[get_global_id(0)] = a[0] + 1; }
    kernel void pointed(global ulong *p) { *(global int *)p[0] = get_global_id(0); }
    kernel void variable(void) { total++; }"""

    def scenario(ctx):
        kernel, queue = build(ctx, source, "-cl-std=CL2.0"), ctx.create_queue()
        whole, svm = zeros(ctx, 512), ctx.svm_alloc(1, np.int32)
        part = whole.create_sub_buffer(1024, 1024)
        queue.enqueue_kernel(kernel("aliased"), (256,), args=[part, whole])
        aiocl.block_on(queue.finish())
        assert not view_of(ctx).findings()
        queue.enqueue_kernel(kernel("aliased"), (512,), args=[part, whole])
        pointed = kernel("pointed")
        pointed.set_svm_pointers([svm])
        queue.enqueue_kernel(pointed, (2,), args=[ctx.create_buffer(np.uint64([svm.address]))])
        queue.enqueue_kernel(kernel("variable"), (2,), args=[])

    assert [(f.kind, *f.kernels) for f in found(scenario)] == [
        ("data-race", name) for name in ("aliased", "pointed", "variable")
    ]


def test_threads_agree_on_a_long_launch():
    size = {"size": (1 << 16,), "group": (64,)}
    sound = (
        "x[l] = l; y[1] = x[l] - l + 1; atomic_inc(y); "
        + "if (l == 0) "
        + locked("y + 2", "y[3]++")
    )
    assert run(sound, **size) == []
    assert kinds(run("if (g == 0) x[0] = 1; if (g == 65535) y[0] = x[0];", **size)) == ["data-race"]


def test_running_out_of_shadow_memory_is_said(monkeypatch):
    monkeypatch.setattr(launches, "SHADOW_LIMIT", 4096)
    assert kinds(run("fresh[g] = 1; x[g] = fresh[g];")) == ["incomplete"]
