import math

import numpy as np
import pytest
from debug_support import HALF, debugged, launch

import aiocl


def nans_of(body, data=(1, -4, 0, math.inf), **more):
    source = HALF + "kernel void k(global float *x) { int i = get_global_id(0); float v = x[i];\n"
    args = [np.array(data, np.float32)]
    return debugged(f"{source}{body} }}", len(data), args=args, first_nan=True, **more).first_nans


@pytest.mark.parametrize(
    ("expression", "item", "shown", "operands"),
    [
        ("sqrt(v)", 1, "sqrt(-4.0)", (-4,)),
        ("0 / v", 2, "0.0 / 0.0", (0, 0)),
        ("v - v", 3, "inf - inf", (math.inf, math.inf)),
        ("v * 0 + 1", 3, "inf * 0.0 + 1.0", (math.inf, 0, 1)),
        ("log((double)v)", 1, "log(-4.0)", (-4,)),
        ("(half)v * (half)0", 3, "inf * 0.0", (math.inf, 0)),
        ("rootn(v, 2)", 1, "rootn(-4.0, 2)", (-4, 2)),
        ("sqrt((float2)(9, v)).x", 1, "sqrt((9.0, -4.0))", ((9, -4),)),
        ("0.0f / 0.0f", 0, "a constant", ()),
    ],
)
def test_the_operation_and_its_operands(expression, item, shown, operands):
    [nan] = nans_of(f"x[i] = {expression};")
    assert (nan.expression, nan.operands, nan.global_id) == (shown, operands, (item, 0, 0))
    assert (nan.kernel, nan.line, nan.was_made, nan.frames[0]["i"]) == ("k", 2, True, item)
    assert f"first makes a NaN in {shown}" in str(nan)
    assert shown in nan._repr_html_()


@pytest.mark.parametrize(
    "body",
    [
        "x[i] = v >= 0 ? sqrt(v) : 0;",
        "if (v != 0 && isfinite(v) && v / v > 0) x[i] = 1;",
        "x[i] = hypot(v, v) + atan2pi(v, v) + fmax(v, 1);",
    ],
)
@pytest.mark.parametrize("check", [False, True])
def test_an_operation_that_no_work_item_runs_is_no_nan(body, check):
    assert nans_of(body, check=check) == []


def test_one_that_is_made_comes_before_one_that_is_passed_on():
    data = [1, math.nan, -1]
    [passed] = nans_of("x[i] = v + 1;", data)
    assert (passed.was_made, passed.expression) == (False, "nan + 1.0")
    [made] = nans_of("v += 0.5f; x[i] = sqrt(v);", data)
    assert (made.was_made, made.expression) == (True, "sqrt(-0.5)")


def test_each_kernel_has_that_of_its_first_launch_and_its_lowest_group():
    source = """float root(float v) { return sqrt(v); }
    kernel void k(global float *x, int from) {
        x[get_global_id(0)] = root(from - (int)get_global_id(0)); }
    kernel void other(global float *x, int from) { x[0] = log(-1.0f * from); }"""
    with aiocl.open_context(first_nan=True) as ctx:
        x = ctx.create_buffer(1 << 16, np.float32)
        for name, start in [("k", 1 << 20), ("k", 30_000), ("k", 5), ("other", 2)]:
            launch(ctx, source, 1 << 16 if name == "k" else 1, args=[x, start], name=name)
    first, second = ctx.debug.first_nans
    assert (first.launch, first.global_id, second.kernel) == (2, (30_001, 0, 0), "other")
    assert [frame.function for frame in first.frames] == ["root", "k"]
