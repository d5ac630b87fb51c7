"""Each operation gives the same bits on every tier, for values at the edges of its domain."""

import numpy as np
import pytest
from tiers_support import on_all_tiers

from aiocl._core.bytecode.instructions import BINARY_MATH, UNARY_MATH

HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"


def results(kind, edges, expressions, result="ulong"):
    """Each expression of `a`, `b` and the uniform `c`, for all pairs of the edges."""
    stores = "".join(f"out[{n} * all + i] = {text};\n" for n, text in enumerate(expressions))
    source = f"""{HALF}kernel void k(global {kind} *x, global {kind} *y, global {result} *out) {{
        int i = get_global_id(0), all = get_global_size(0);
        {kind} a = x[i], b = y[i], c = x[3];
        {stores}
    }}"""
    x, y = (grid.ravel() for grid in np.meshgrid(edges, edges))
    out = np.zeros((len(expressions), x.size), edges.dtype if result == kind else np.uint64)
    run = on_all_tiers(source, (x.size,), None, x, y, out)
    assert run.fault is None
    return run.args


def float_edges(dtype):
    info, bits = np.finfo(dtype), f"u{np.dtype(dtype).itemsize}"
    with np.errstate(over="ignore"):
        sizes = np.array([0, 0.5, 1, 2.5, 2.0**31, 2.0**32, 2.0**63, 2.0**64, np.inf], dtype)
    sizes = np.append(sizes, [info.smallest_subnormal, info.max])
    nans = np.array([np.inf], dtype).view(bits) | np.array([1, 3 << info.nmant - 2], bits)
    sizes = np.append(sizes, nans.view(dtype))
    return np.append(sizes, -sizes)


@pytest.mark.parametrize("kind", ["uchar", "short", "int", "uint", "long", "ulong"])
def test_integers(kind):
    size = {"char": 1, "short": 2, "int": 4, "long": 8}[kind.removeprefix("u")]
    top = 1 << 8 * size - 1
    edges = np.array([0, 1, 2, 7, 33, 64, top - 1, top, top + 1, 2 * top - 1], f"u{size}")
    binary = "a + b, a - b, a * b, a / b, a % b, a / c, a / 7, a % 10, c / b, a << b, a >> b, a < b"
    calls = ["min(a, b)", "max(a, b)", "mul_hi(a, b)", "rotate(a, b)", "abs(a)", "popcount(a)"]
    floats = ["clz(a)", "as_uint((float)a)", "as_ulong((double)a)", "a > b ? a ^ c : b"]
    results(kind, edges, [*binary.split(", "), *calls, *floats])


@pytest.mark.parametrize(("kind", "dtype"), [("half", "f2"), ("float", "f4"), ("double", "f8")])
def test_floats_and_their_nans(kind, dtype):
    binary = "a + b, a - b, b - a, -a * b, a / b, a * b + c, c - a * b, a * b - a, -(a + b), a * -1"
    unary = ("sqrt", "rsqrt", "floor", "ceil", "trunc", "rint", "round", "fabs")
    calls = [
        "fmin(a, b)",
        "fmax(a, b)",
        "fma(a, b, c)",
        "copysign(a, a * b)",
        "(half)a",
        "(float)a",
    ]
    mixed = ["a < b ? a * b : b", "i % 3 ? a : a - b", "fabs(a * b)", "a != a"]
    expressions = [*binary.split(", "), *(f"{name}(a)" for name in unary), *calls, *mixed]
    results(kind, float_edges(dtype), expressions, kind)


@pytest.mark.parametrize(("kind", "dtype"), [("float", "f4"), ("double", "f8")])
def test_math_and_conversions_out_of_range(kind, dtype):
    calls = [*(f"{name}(a)" for name in UNARY_MATH), *(f"{name}(a, b)" for name in BINARY_MATH)]
    results(kind, float_edges(dtype), [*calls, "exp(c) + a"], kind)
    results(kind, float_edges(dtype), [f"({to})a" for to in ("int", "uint", "long", "ulong")])


def test_a_nan_from_arithmetic_is_the_usual_one_and_a_copied_one_keeps_its_bits():
    x, y, out = results("float", float_edges("f4"), ["a - b", "i % 2 ? a * b : a"], "float")
    bits = out.view("u4")
    assert set(bits[0][np.isnan(out[0])]) == {0x7FC00000}
    assert set(bits[1, 1::2][np.isnan(out[1, 1::2])]) == {0x7FC00000}
    assert (bits[1, ::2] == x.view("u4")[::2]).all()
    assert np.isnan(y).any()
