# ruff: noqa: E501
"""Unspecified values: where they come from, which uses are reported, and which are not."""

import numpy as np
import pytest
from check_support import build, found, kinds, zeros

import aiocl

# `x` is all zeros, `n` is 3, and nothing has written `fresh`.
HEAD = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef struct { char c; int i; float3 v; } Padded;
typedef struct { int a, b; } Pair;
typedef union { char small; long large; } Either;
int halve(int v) { if (v % 2 == 0) return v / 2; }
Pair pair(int v) { if (v) return (Pair){v, v}; }
Pair half_pair(int v) { Pair made; made.a = v; return made; }
Pair named(int v) { Pair made = {v, v}; if (v) return made; }
void set_if(int *p, int v) { if (v) *p = v; }
kernel void k(global int *out, global int *x, global int *fresh, local int *given, int n) {
    local int t[8]; int l = get_local_id(0); global float *f = (global float *)out; float zero = x[0];
"""
FIRST_LINE = HEAD.count("\n") + 1


def run(body, strict=False, reads=True):
    def scenario(ctx):
        queue, out = ctx.create_queue(), zeros(ctx)
        args = [out, zeros(ctx), ctx.create_buffer(256, np.int32), aiocl.Local(1024), 3]
        kernel = build(ctx, HEAD + body + "\n}", "-cl-std=CL2.0")("k")
        queue.enqueue_kernel(kernel, (8,), (8,), args=args)
        if reads:
            aiocl.block_on(queue.read(out))

    return found(scenario, aiocl.Checks(strict=strict))


UNSET = {
    "accumulator": ("float s; for (int i = 0; i < n; i++) s += x[i]; f[l] = s;", "'s'"),
    "set-in-one-branch": ("int v; if (l != 5) v = 1; out[l] = v;", "work-item (5, 0, 0)"),
    "set-by-a-helper": ("int v; set_if(&v, l); out[l] = v;", "work-item (0, 0, 0)"),
    "declared-again-in-a-loop": ("for (int i = 0; i < 2; i++) { int v; if (!i) v = 1; out[l] += v; }", "'v'"),
    "array-declared-again": ("for (int i = 0; i < 2; i++) { int a[40]; if (!i) a[n] = 1; out[l] += a[n]; }", "'a'"),
    "declaration-jumped-over": ("if (n) goto late; int v = 1; late: out[l] = v;", "'v'"),
    "shadowed-name": ("{ int v = 1; out[8 + l] = v; }\nint v;\nout[l] = v;", "'v',"),
    "private-array": ("int a[8]; for (int i = 0; i < n; i++) a[i] = i; out[l] = a[l];", "byte 12 of 'a'"),
    "vector-component": ("float4 v; v.xyw = 1; vstore4(v, l, f);", "'v'"),
    "struct-member": ("Pair p; p.a = 1; if (l) p.b = 2; ((global Pair *)out)[l] = p;", "'p'"),
    "member-of-a-local-struct": ("local Pair p[8]; p[l].a = 1; if (l) p[l].b = 2; ((global Pair *)out)[l] = p[l];", "'p'"),
    "first-member": ("Pair p; p.b = 1; ((global Pair *)out)[l] = p;", "'p'"),
    "whole-struct": ("((global Pair *)out)[l] = ((local Pair *)given)[l];", "'given'"),
    "array-of-bytes": ("struct S { uchar d[4]; } s; for (int i = 0; i < n; i++) s.d[i] = i; ((global struct S *)out)[l] = s;", "'s'"),
    "whole-union": ("Either e; ((global Either *)out)[l] = e;", "'e'"),
    "returned-struct": ("out[l] = half_pair(l).b;", "'made'"),
    "one-byte-of-an-argument": ("((local char *)given)[4 * l] = 1; out[l] = given[l];", "byte 1 of 'given'"),
    "flag-that-picks-the-largest-integer": ("int d = INT_MAX; if (t[l]) d = x[l]; out[l] = d;", "'t'"),
    "left-side-that-matters": ("out[l] = t[l] > 0 && l < n;", "'t'"),
    "event": ("event_t e; for (int i = 0; i < 2; i++) e = async_work_group_copy(t + 4 * i, x, 4, e); wait_group_events(1, &e);", "'e'"),
    "rest-of-a-union": ("Either e; e.small = 1; out[l] = e.large;", "'e'"),
    "local-array": ("if (l) t[l] = l; out[l] = t[l];", "byte 0 of 't' in local memory"),
    "local-argument": ("out[l] = given[l];", "'given'"),
    "one-byte-of-a-word": ("((local char *)t)[4 * l + 1] = 1; out[l] = t[l];", "'t'"),
    "buffer": ("out[l] = fresh[l];", "'fresh', in the buffer made at"),
    "through-three-memories": ("int a[4]; t[l] = a[n]; barrier(CLK_LOCAL_MEM_FENCE); x[8 + l] = t[7 - l]; out[l] = x[8 + l];", "'a'"),
    "counter": ("atomic_inc(t); barrier(CLK_LOCAL_MEM_FENCE); out[l] = t[0];", "'t'"),
    "operand-of-an-atomic": ("int v; atomic_add(out, v);", "'v'"),
    "collective": ("int v; if (l) v = 1; out[l] = work_group_reduce_add(v);", "'v'"),
    "async-copy": ("event_t e = async_work_group_copy(out, given, 8, 0); wait_group_events(1, &e);", "'given'"),
    "built-in": ("float v; f[l] = sin(v);", "'v'"),
    "half": ("half2 v; v.x = zero; out[l] = as_int(sqrt(v) + v);", "'v'"),
    "float-times-zero": ("float v; f[l] = v * zero;", "'v'"),
    "chosen-by-it": ("int v; out[l] = v > 0 ? x[1] : x[2] + 1;", "'v'"),
    "chosen-by-a-second-test": ("int v, r = 0; if (n && v) r = x[1]; out[l] = r;", "'v'"),
    "mask-that-keeps-a-bit": ("int v; out[l] = v & (x[0] + 256);", "'v'"),
    "branch": ("int v; if (v) out[l] = 1;", "decides a branch by"),
    "switch": ("int v; switch (v) { case 1: out[l] = 1; }", "decides a branch by"),
    "loop": ("int i, s = 0; for (; i < n; i++) s++;", "decides a branch by"),
    "index": ("int i; out[l] = x[i];", "computes an address from"),
    "index-from-memory": ("out[l] = x[t[l] & 7];", "computes an address from"),
    "printed": ('int v; if (!l) printf("%d", v);', "prints"),
    "flags-of-a-barrier": ("int v; barrier(v);", "gives a barrier"),
}  # fmt: skip
UNSPECIFIED = {
    "division": ("out[l] = 12 / l;", "division by zero"),
    "remainder": ("out[l] = 12UL % l;", "division by zero"),
    "vector-division": ("vstore2((int2)(1) / (int2)(1, x[0]), l, out);", "division by zero"),
    "lowest-by-minus-one": ("out[l] = (INT_MIN + x[0]) / (n - 4);", "lowest value"),
    "constant-division": ("out[l] = 1 / 0;", "has no value"),
    "large-float": ("out[l] = 2147483648.0f + zero;", "cannot hold"),
    "negative-to-unsigned": ("out[l] = (uint)(zero - 1);", "cannot hold"),
    "float-to-byte": ("out[l] = (uchar)(zero + 256);", "cannot hold"),
    "nan-to-long": ("out[l] = (long)((double)zero / zero);", "cannot hold"),
    "half-to-byte": ("out[l] = (char)((half)zero + 128);", "cannot hold"),
    "infinite-half": ("out[l] = convert_int_rte((half)(zero + 65520));", "cannot hold"),
    "clamp-of-halves": ("out[l] = as_int(clamp((half2)(l), 1.0h, (half)zero));", "clamp"),
    "smoothstep-of-halves": ("f[l] = smoothstep((half)zero, (half)zero, (half)l);", "smoothstep"),
    "convert": ("vstore2(convert_int2_rte((float2)(zero, 1e10f + zero)), l, out);", "cannot hold"),
    "no-return": ("out[l] = halve(l);", "'halve', which ends without"),
    "no-return-in-a-later-call": ("for (int i = 0; i < 2; i++) out[l] = halve(i);", "'halve'"),
    "no-struct-returned": ("out[l] = pair(l).a;", "'pair'"),
    "no-named-struct-returned": ("out[l] = named(l).a;", "'named'"),
    "mul24": ("out[l] = mul24(l, 1 << 23);", "mul24"),
    "mad24": ("vstore2(as_int2(mad24((uint2)(l), (uint2)(1, 1 << 24), (uint2)(0))), l, out);", "mul24"),
    "clamp": ("out[l] = clamp(l, n, 2);", "clamp"),
    "clamp-of-floats": ("vstore4(clamp((float4)(l), 1.0f, zero), l, f);", "clamp"),
    "smoothstep": ("f[l] = smoothstep(zero, zero, (float)l);", "smoothstep"),
    "bit-field": ("out[l] = bitfield_extract_unsigned(l, 30, n);", "bit field"),
}  # fmt: skip
ONLY_WHEN_STRICT = {
    "min": "f[l] = min(zero / zero, 1.0f);",
    "max": "vstore2(max((float2)(1, zero / zero), 1.0f), l, f);",
    "mix-of-halves": "f[l] = mix(0.0h, 1.0h, (half)n);",
    "mix": "f[l] = mix(0.0f, 1.0f, (float)n);",
    "member-that-is-never-used": "struct S { int used, pad; } s; s.used = 1; ((global struct S *)out)[l] = s;",
    "search-past-the-end": "if (l < n) t[l] = l; int first = INT_MAX; if (t[l]) first = l; out[l] = min(first, 1);",
}
HARMLESS = {
    "never-used": "int v, w = v + 1; out[l] = 1;",
    "overwritten": "int v; out[l] = v; out[l] = 1;",
    "copied-in-local-memory": "given[l] = t[l]; out[l] = 1;",
    "not-chosen": "int v; out[l] = n ? 1 : v;",
    "select": "int v; out[l] = select(v, 1, n); vstore4(select((int4)(v), 1, (int4)(-n)), 2 + l, out);",
    "vector-choice": "float4 v; vstore4((int4)(n) > 0 ? (float4)(1) : v, l, f);",
    "bitselect": "int v; out[l] = bitselect(v, 5, x[0] - 1);",
    "masked": "int v; out[l] = (v & x[0]) + (v | (x[0] - 1)) + v * x[0] + (v & 0);",
    "shifted-out": "uint v; v = v << 16 | 7; out[l] = (v & 0xFFFF) + (v << 16);",
    "bits-set-one-by-one": "uint v; for (int i = 0; i < 32; i++) v = v & ~(1u << i) | (l >> i & 1) << i; out[l] = v;",
    "written-byte-of-a-word": "((local char *)t)[4 * l + 1] = 1; out[l] = t[l] >> 8 & 255;",
    "bytes-of-a-union": "Either e; e.small = l > 2; out[l] = e.small; ((global Either *)out)[8 + l] = e;",
    "maximum-that-is-discarded": "int m = t[l] > t[7 - l] ? t[l] : t[7 - l]; if (m < 0 && n) m = 0; out[l] = l < 0 ? m : 1;",
    "guard-on-the-right": "if (l < n) t[l] = l; out[l] = t[l] > 0 && l < n && n; if (l != 7 && t[l] > 1 && l < n) out[8 + l] = 1;",
    "first-turn-on-the-right": "int best, at; for (int i = 0; i < n; i++) if (x[i] > best || i == 0) { best = x[i]; at = i; } out[l] = at;",
    "bytes-shifted-in": "uint v; for (int i = 0; i < 4; i++) v = (v << 8) + l; out[l] = v;",
    "padding-in-an-async-copy": "struct S { char c; int i; }; local struct S *p = (local void *)given; p[l].c = p[l].i = 1; barrier(CLK_LOCAL_MEM_FENCE); event_t e = async_work_group_copy(out, given, 16, 0); wait_group_events(1, &e);",
    "three-components-as-four": "((global float3 *)fresh)[l] = 1; ((global float4 *)out)[l] = ((global float4 *)fresh)[l];",
    "other-half-of-a-word": "half2 v; v.y = zero; out[l] = as_uint(v * v + v) >> 16;",
    "halves-that-fit-or-saturate": "half h = zero + 65520; out[l] = convert_int_sat(h) + convert_uchar_sat(-h) + (char)((half)zero - 128) + as_short(convert_half_rtz(n << 20));",
    "other-components": "float4 v; v.xy = 1; v = v * v + sqrt(v); f[l] = v.x + v.y;",
    "padding": "Padded p; p.c = 1; p.i = 2; p.v = 3; ((global Padded *)out)[l] = p;",
    "padding-through-memory": "Padded a[4]; a[n].c = 1; a[n].i = 2; a[n].v = 3; local Padded *p = (local Padded *)given + l; *p = a[n]; ((global Padded *)out)[l] = *p;",
    "padding-of-an-argument": "local Padded *p = (local Padded *)given + l; p->c = 1; p->i = 2; p->v = 3; ((global Padded *)out)[l] = *p;",
    "member-set-after-a-copy": "Padded p, q; p.i = 2; q = p; q.c = l > 2; q.v = 3; ((global Padded *)out)[l] = q;",
    "three-components": "float3 v; v.x = v.y = v.z = l; ((global float3 *)out)[l] = v * 2;",
    "three-components-copied": "local float3 *p = (local float3 *)given; p[l] = 1; barrier(CLK_LOCAL_MEM_FENCE); event_t e = async_work_group_copy((global float3 *)out, p, 8, 0); wait_group_events(1, &e);",
    "initialisers": "int a[40] = {l}; Pair p = {.b = 1}; out[l] = a[n] + p.a;",
    "exchange": "if (!l) atomic_xchg(t, 1); if (!l) atomic_and(t + 1, 0); barrier(CLK_LOCAL_MEM_FENCE); out[l] = t[0] + t[1];",
    "guarded-division": "out[l] = (l ? 12 / l : 0) + select(0, 12 / l, l);",
    "conversions-at-their-limits": "out[l] = (int)(zero - 2147483648.0f) ^ (uint)(zero - 0.9f) ^ (uchar)(zero + 255.9f) ^ (int)(zero + 2147483647.5);",
    "built-ins-at-their-limits": "out[l] = mul24(l, -(1 << 23)) + mul24((uint)l, (1u << 24) - 1) + clamp(l, n, n) + bitfield_extract_unsigned(l, 29, n);",
    "return-that-is-ignored": "halve(l); out[l] = 1;",
}  # fmt: skip


@pytest.mark.parametrize("name", UNSET)
def test_value_that_was_never_set(name):
    body, text = UNSET[name]
    findings = run(body)
    assert set(kinds(findings)) == {"uninitialized-read"}
    assert text in findings[0].message


@pytest.mark.parametrize("name", UNSPECIFIED)
def test_operation_without_a_value(name):
    body, text = UNSPECIFIED[name]
    (finding,) = run(body)
    assert finding.kind == "unspecified-value"
    assert text in finding.message


@pytest.mark.parametrize("name", ONLY_WHEN_STRICT)
def test_value_that_is_mostly_harmless(name):
    assert run(ONLY_WHEN_STRICT[name]) == []
    (finding,) = run(ONLY_WHEN_STRICT[name], strict=True)
    assert "leaves an unspecified value" in finding.message


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless(name):
    assert run(HARMLESS[name]) == []


@pytest.mark.parametrize("reads", [False, True])
@pytest.mark.parametrize("use", ["out[l] = w;", "if (w > l) out[l] = w;", "out[w] = w;"])
def test_one_finding_names_the_use_and_the_origin(use, reads):
    (finding,) = run(f"int v;\nint w = l + 2 * v;\n{use}", reads=reads)
    assert finding.locations == (("<source>", FIRST_LINE + 2), ("<source>", FIRST_LINE))
    assert use in finding.message
    assert "int v;" in finding.message


def test_the_store_that_left_the_value_is_named():
    (finding,) = run("int v; out[l] = v;\nout[l] = 1;\nif (l > 4) out[8 + l] = v;")
    assert finding.locations[0] == ("<source>", FIRST_LINE + 2)
    assert "work-item (5, 0, 0)" in finding.message


def test_built_ins_give_specified_values_for_any_float():
    unary = "sinpi cospi tanpi asinpi ilogb logb lgamma tgamma cbrt round sign normalize fast_normalize length"
    calls = [f"{name}(a)" for name in unary.split()]
    binary = "pow powr fmod remainder nextafter fdim maxmag atan2pi step"
    calls += [f"{name}(a, b)" for name in binary.split()]
    calls += [f"{name}(a, i)" for name in ("ldexp", "pown", "rootn")]
    calls += [
        "remquo(a, b, &j) + j",
        "frexp(a, &j) + j",
        "lgamma_r(a, &j) + j",
        "fract(a, &c) + c",
        "modf(a, &c) + c",
    ]
    calls += [
        f"convert_{to}_sat{mode}(a)"
        for to in ("char", "uint", "int", "ulong")
        for mode in ("", "_rtp")
    ]
    calls += [
        f"convert_float_{mode}({value})"
        for mode in ("rtz", "rtp")
        for value in ("i", "(uint)i", "(ulong)(long)i")
    ]
    body = "".join(f"out[g] += {call};" for call in calls)
    source = f"""kernel void k(global float *out, global float *x, global int *n) {{
        int g = get_global_id(0), i = n[g % 5], j; float a = x[g % 9], b = x[g / 9 % 9], c; {body} }}"""
    floats = np.array([0, -1, 1e-40, 2.5, 3e38, -3e38, np.inf, -np.inf, np.nan], np.float32)
    integers = np.array([0, -1, 3, 2**31 - 1, -(2**31)], np.int32)

    def scenario(ctx):
        args = [ctx.create_buffer(a) for a in (np.zeros(405, np.float32), floats, integers)]
        ctx.create_queue().enqueue_kernel(build(ctx, source)("k"), (405,), args=args)

    assert found(scenario) == []
