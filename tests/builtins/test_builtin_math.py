"""Math functions against wider references: ULP limits and special values."""

import math
from fractions import Fraction

import numpy as np
import pytest
from builtin_harness import DTYPES, FLOATS, WIDTHS, assert_same, evaluate, operands, run
from math_reference import (
    ARGUMENT_LISTS,
    FUNCTIONS,
    LIBMVEC,
    WIDE,
    inputs_for,
    ulp_errors,
    with_libmvec,
    worst_errors,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(params=LIBMVEC)
def libmvec(request):
    with with_libmvec(request.param):
        yield request.param


@pytest.mark.parametrize("arguments", ARGUMENT_LISTS)
@pytest.mark.parametrize("scalar", FLOATS)
async def test_error_is_within_the_limit(scalar, arguments, libmvec):
    widths = (1, 3, 16) if libmvec == "installed" else (1,)
    worst = await worst_errors(arguments, scalar, widths, count=1000)
    # The reference is itself rounded, to 11 more bits than a double has.
    slack = 2.0**-10
    assert not {name: w for name, w in worst.items() if w.ulp > FUNCTIONS[name].limit + slack}


@pytest.mark.parametrize(
    ("name", "scalar", "center"),
    [
        ("log", "float", "0x1.c4f17p-1"),
        ("log1p", "float", "0x1.560e76p-2"),
        ("cbrt", "float", "0x1.b0334ep-4"),
        ("exp", "double", "-0x1.9bc10ecfb2c97p+8"),
        ("exp", "double", "0x1.8c6e754c67eb0p+8"),
        ("exp", "double", "0x1.62e42fefa39efp+9"),
    ],
)
@pytest.mark.usefixtures("libmvec")
async def test_around_the_worst_cases_of_glibc_and_the_edge_of_overflow(name, scalar, center):
    middle = DTYPES[scalar](float.fromhex(center))
    x = middle + np.spacing(middle) * np.arange(-30_000, 30_000, dtype=middle.dtype)
    (got,) = (await evaluate({f"{name}(x)": scalar}, {"x": x})).values()
    function = FUNCTIONS[name]
    assert ulp_errors(got, function.reference(x.astype(WIDE)), [x]).max() <= function.limit


@pytest.mark.parametrize(
    ("got", "exact", "given", "error"),
    [
        (1 + 2**-22, 1, 1, 2),
        (2**-149, 2**-147, 1, 3),
        (np.inf, 2.0**129, 1, 0),
        (np.inf, 2.0**128 - 2.0**106, 1, 4),
        (0.0, -0.0, 1, np.inf),
        (1 + 2**-23, 1, 0, np.inf),
        (np.nan, 1, 1, np.inf),
        (1, np.nan, 1, np.inf),
    ],
)
def test_the_measure_of_error(got, exact, given, error):
    assert ulp_errors(np.float32([got]), WIDE([exact]), [np.float32([given])]) == [error]


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("scalar", FLOATS)
async def test_functions_with_two_results(scalar, width):
    x = inputs_for("x", scalar, 500, seed=1)["x"]
    finite, floor = np.isfinite(x), np.floor(x)
    below_one = np.nextafter(x.dtype.type(1), x.dtype.type(0))
    fract = np.where((x == 0) | np.isinf(x), np.copysign(0, x), np.minimum(x - floor, below_one))
    gamma_sign = np.where(x > 0, 1, np.where(x == floor, 0, np.where(floor % 2, -1, 1)))
    exponent = np.frexp(x)[1]
    expected = {
        "fract(x, &f)": fract,
        "(fract(x, &f), f)": floor,
        "modf(x, &f)": np.modf(x)[0],
        "(modf(x, &f), f)": np.trunc(x),
        "frexp(x, &n)": np.frexp(x)[0],
    }
    integers = {
        "(frexp(x, &n), n)": np.where(finite, exponent, 0),
        "ilogb(x)": np.where(x == 0, -(2**31), np.where(finite, exponent - 1, 2**31 - 1)),
        "(lgamma_r(x, &n), n)": np.where(np.isnan(x), 1, gamma_sign),
    }
    twins = {"sincos(x, &f)": "sin(x)", "(sincos(x, &f), f)": "cos(x)"}
    twins["lgamma_r(x, &n)"] = "lgamma(x)"
    types = dict.fromkeys([*expected, *twins, *twins.values()], scalar)
    types |= dict.fromkeys(integers, "int")
    got = await evaluate(types, {"x": x}, width, f"{scalar}# f; int# n;")
    for text, values in (expected | integers | {k: got[v] for k, v in twins.items()}).items():
        assert_same(got[text], values, text, x=x)


@pytest.mark.parametrize("space", ["global", "local", "private", "generic"])
@pytest.mark.parametrize("version", ["CL1.2", "CL3.0"])
async def test_second_results_reach_every_address_space(space, version):
    qualifier = "" if space == "generic" else space
    f, n = ("out_f", "out_n") if space == "global" else ("own_f", "own_n")
    source = f"""kernel void test(global float2 *out_f, global int2 *out_n) {{
        {qualifier} float2 *f; {qualifier} int2 *n;
        {"local" if space == "local" else ""} float2 own_f[3];
        {"local" if space == "local" else ""} int2 own_n[3];
        f = {f}; n = {n};
        float2 x = out_f[0];
        fract(x, f); modf(x, f + 1); sincos(0 * x, f + 2);
        frexp(x, n); lgamma_r(x, n + 1); remquo(x, (float2)0.5f, n + 2);
        for (int i = 0; i < 3; i++) out_f[i] = f[i], out_n[i] = n[i];
    }}"""
    arrays = [np.float32([-2.5, 9.5] * 3), np.zeros(6, np.int32)]
    floats, integers = await run(source, (1,), arrays, options=f"-cl-std={version}")
    assert floats.tolist() == [-3, 9, -2, 9, 1, 1]
    assert integers.tolist() == [2, 4, -1, 1, -5, 19]


def low_quotient(x, y):
    if not (math.isfinite(x) and math.isfinite(y) and y):
        return 0
    quotient = round(Fraction(x) / Fraction(y))
    return abs(quotient) % 128 * (-1 if quotient < 0 else 1)


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("scalar", FLOATS)
async def test_remquo_and_nextafter(scalar, width):
    x, y = operands([scalar] * 2, 1000)
    types = dict.fromkeys(["remquo(x, y, &n)", "remainder(x, y)", "nextafter(x, y)"], scalar)
    types["(remquo(x, y, &n), n)"] = "int"
    got = await evaluate(types, {"x": x, "y": y}, width, "int# n;")
    quotients = list(map(low_quotient, x.tolist(), y.tolist()))
    assert_same(got["(remquo(x, y, &n), n)"], quotients, "quotient", x=x, y=y)
    assert_same(got["remquo(x, y, &n)"], got["remainder(x, y)"], "remquo", x=x, y=y)
    assert_same(got["nextafter(x, y)"], np.nextafter(x, y), "nextafter", x=x, y=y)


@pytest.mark.parametrize("scalar", FLOATS)
async def test_nan_is_quiet_for_every_code(scalar):
    code_type = "uint" if scalar == "float" else "ulong"
    (code,) = operands([code_type], 50)
    got = (await evaluate({"nan(code)": scalar}, {"code": code}, 2))["nan(code)"]
    assert np.isnan(got).all()
    assert (got.view(code.dtype) >> (np.finfo(got.dtype).nmant - 1) & 1).all()


@pytest.mark.parametrize("width", WIDTHS)
async def test_native_and_half_forms_have_full_precision(width):
    x, y = operands(["float"] * 2, 200)
    names = ["cos", "sin", "tan", "sqrt", "rsqrt", "exp", "exp2", "exp10", "log", "log2", "log10"]
    full = {f"{name}(x)": f"{name}(x)" for name in names}
    full |= {"recip(x)": "1 / x", "divide(x, y)": "x / y"}
    twins = {prefix + text: same for text, same in full.items() for prefix in ("native_", "half_")}
    twins |= {"half_powr(x, y)": "powr(x, y)", "native_powr(fabs(x), y)": "pow(fabs(x), y)"}
    got = await evaluate(dict.fromkeys([*twins, *twins.values()], "float"), {"x": x, "y": y}, width)
    for text, same in twins.items():
        assert_same(got[text], got[same], text, x=x, y=y)


@pytest.mark.parametrize("scalar", FLOATS)
async def test_scalar_second_arguments_and_literal_exponents(scalar):
    x = np.array([-3, -0.5, 0.25, 2, 5, 7], DTYPES[scalar])
    expected = {
        f"fmin(x, ({scalar})1)": np.fmin(x, 1),
        f"fmax(x, ({scalar})1)": np.fmax(x, 1),
        "ldexp(x, 3)": x * 8,
        "mad(x, x, x)": x * x + x,
        f"pow(x, ({scalar}#)2)": x**2,
        "pown(x, (int#)2)": x**2,
        "pown(x, (int#)3)": x**3,
    }
    got = await evaluate(dict.fromkeys(expected, scalar), {"x": x}, 3)
    for text, values in expected.items():
        assert_same(got[text], values, text, x=x)


async def test_a_vector_with_unset_components_is_usable():
    source = """kernel void test(global float *out) {
        float4 v;
        v.x = out[0];
        out[0] = exp2(v).x;
    }"""
    (out,) = await run(source, (1,), [np.float32([3])])
    assert out[0] == pytest.approx(8)
