"""Which variables are hidden from the optimiser. tests/language has the faults that this keeps."""

import pytest

from aiocl._compiler.ir import KEEP
from aiocl._compiler.pipeline import linked_ir

TYPES = "typedef struct { int a[4]; float3 v; int n; } S; S same(S s) { return s; }\n"


def ir_of(body):
    return linked_ir(f"{TYPES}kernel void k(global long *x) {{ {body} }}")


@pytest.mark.parametrize(
    "body",
    [
        "int a[2][3] = {{1}}; a[x[0]][x[1]] = 2; *x = a[1][x[2]];",
        "S s = {{1}}, t = same(s); t.v.y = *x; t.a[1] = t.n; *x = t.a[x[1]] + t.v.y;",
        "global long *p = x + 1; float3 v = *p; p[1] = v.z;",
    ],
)
def test_what_clang_checks_is_left_to_the_optimiser(body):
    assert f"call void @{KEEP}" not in ir_of(body)


@pytest.mark.parametrize(
    "body",
    [
        "S s[2] = {0}; __builtin_memcpy(s, x, 3 * sizeof(S)); *x = s[1].n;",
        "S s = {0}; __builtin_memset(&s, 1, sizeof s + 1); *x = s.n;",
        "int a[4] = {0}; *x = *(a + 4);",
        "int a = 1, b = 2; *x = (*x ? &a : &b)[1];",
        "struct { int n, last[2]; } s = {0}; *x = s.last[2];",
    ],
)
def test_what_clang_does_not_check_is_kept(body):
    assert f"call void @{KEEP}" in ir_of(body)


def test_a_kept_variable_does_not_stop_a_wide_product_from_being_split():
    ir = ir_of(
        """ulong in[2] = {x[0], x[1]}, *p = in;
        ulong a = p[0] >> 32, b = (uint)p[0], c = p[1] >> 32, d = (uint)p[1];
        ulong t = a * d + (b * d >> 32), u = b * c + (uint)t;
        *x = a * c + (t >> 32) + (u >> 32);"""
    )
    assert " i128 " not in ir
