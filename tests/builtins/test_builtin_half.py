"""cl_khr_fp16. Most functions of one operand are tried on every half. `convert_` is elsewhere."""

import math

import numpy as np
import pytest
from builtin_harness import ENABLE_HALF, assert_same, evaluate, operands, run
from math_reference import FUNCTIONS, ROUNDED, WIDE, call, half_error_limit, ulp_errors

import aiocl

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EVERY = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
# C99 leaves signalling NaNs undefined.
QUIET = np.where(np.isnan(EVERY), np.float16("nan"), EVERY)
SHUFFLED = np.random.default_rng(0).permutation(QUIET)
# The references of these go through mpmath, which would take seconds for every half.
SLOW = ("cospi", "erf", "erfc", "lgamma", "sinpi", "tanpi", "tgamma")


async def check(expected, inputs, width, scalar="half", **options):
    got = await evaluate(dict.fromkeys(expected, scalar), inputs, width, **options)
    for text, values in expected.items():
        assert_same(got[text], values, text, **inputs)


@pytest.mark.parametrize(
    ("width", "options"), [(1, ""), (3, "-cl-opt-disable"), (16, "-cl-denorms-are-zero")]
)
async def test_operators_are_correctly_rounded(width, options):
    edges = operands(["half"] * 2, 20_000)
    x, y = np.concatenate([edges, [EVERY, SHUFFLED]], axis=1)
    a, b = x.astype(float), y.astype(float)
    expected = {"x + y": a + b, "x - y": a - b, "x * y": a * b, "x / y": a / b, "-x": -a}
    expected |= {"x < y ? x : y": np.where(a < b, a, b), "(t = x, t += 1.0h)": a + 1}
    expected["(t = x * y, t + x)"] = (x * y).astype(float) + a
    await check(expected, {"x": x, "y": y}, width, locals_="half# t;", options=options)


@pytest.mark.parametrize(("arguments", "width"), [("x", 1), ("xy", 2), ("xn", 3)])
async def test_math_is_within_the_limit(arguments, width):
    if arguments == "x":
        inputs = {"x": QUIET}
    else:
        x, other = operands(["half", "half" if arguments == "xy" else "int"], 10_000)
        if arguments == "xn":
            other[-5000:] = np.random.default_rng(0).integers(-45, 45, 5000)
        inputs = {"x": x * np.float16(1), arguments[1]: other * other.dtype.type(1)}
    names = [name for name, function in FUNCTIONS.items() if function.arguments == arguments]
    got = await evaluate({call(name): "half" for name in names}, inputs, width)
    for name in names:
        function, step = FUNCTIONS[name], 64 if name in SLOW else 1
        given = [array[::step] for array in inputs.values()]
        exact = function.reference(*(array.astype(WIDE) for array in given)).astype(WIDE)
        errors = ulp_errors(got[call(name)][::step], exact, given, function.orders_zeros)
        worst = [array[errors.argmax()] for array in given]
        assert errors.max() <= half_error_limit(name), f"{name} of {worst}"


@pytest.mark.parametrize("width", [1, 2])
async def test_no_nan_spoils_a_result_that_does_not_depend_on_it(width):
    x = EVERY[np.isnan(EVERY)]
    results = {"hypot(x, (half#)INFINITY)": np.inf, "pow(x, y)": 1, "pow(y + 1.0h, x)": 1}
    results |= {"pown(x, convert_int#(y))": 1, "fmin(x, y)": 0, "fmax(y, x)": 0}
    expected = {text: np.full_like(x, value) for text, value in results.items()}
    await check(expected, {"x": x, "y": np.zeros_like(x)}, width)


@pytest.mark.parametrize("width", [1, 4])
async def test_fma_rounds_once(width):
    # Each product of these is a tie, and what is added to it is too small for a float to keep.
    ties = np.arange(1025, 1365, 2)
    hard = [np.tile(ties, 2), np.full(2 * len(ties), 24), np.repeat([2**-24, -(2**-24)], len(ties))]
    x, y, z = np.concatenate([operands(["half"] * 3, 50_000), np.float16(hard)], axis=1)
    fused = (x.astype(float) * y.astype(float) + z.astype(float)).astype(np.float16)
    assert (fused != (x.astype(np.float32) * y + z).astype(np.float16))[-len(ties) :].any()
    await check({"fma(x, y, z)": fused, "mad(x, y, z)": x * y + z}, {"x": x, "y": y, "z": z}, width)


async def test_a_double_beside_each_tie_rounds_once():
    low = EVERY[:0x7C00].astype(float)
    ties = (low + np.append(low[1:], 65536)) / 2
    x = np.concatenate([ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf)])
    await check({"(half)x": x.astype(np.float16)}, {"x": x}, 1)


async def test_long_long_converts_both_ways():
    x = EVERY[np.isfinite(EVERY)]
    whole = x.astype(int)
    expected = {
        "(half)((long long)x * 3)": whole * 3,
        "(half)((long long)x << 80)": whole * 2.0**80,
    }
    await check(expected, {"x": x}, 1)


@pytest.mark.parametrize("width", [1, 4])
async def test_functions_that_take_a_half_apart(width):
    x, y = QUIET, SHUFFLED
    finite, floor, (fraction, exponent) = np.isfinite(x), np.floor(x), np.frexp(x)
    part = np.minimum(x - floor, np.float16(1 - 2**-11))
    expected = {
        "fract(x, &f)": np.where((x == 0) | np.isinf(x), np.copysign(0, x), part),
        "(fract(x, &f), f)": floor,
        "modf(x, &f)": np.modf(x)[0],
        "(modf(x, &f), f)": np.trunc(x),
        "frexp(x, &n)": fraction,
        "nextafter(x, y)": np.where(x == y, y, np.nextafter(x, y)),
        "nan(as_ushort#(x))": np.full_like(x, np.nan),
    }
    options = {"locals_": "half# f; int# n;"}
    await check(expected, {"x": x, "y": y}, width, **options)
    integers = {
        "(frexp(x, &n), n)": np.where(finite, exponent, 0),
        "ilogb(x)": np.where(x == 0, -(2**31), np.where(finite, exponent - 1, 2**31 - 1)),
    }
    await check(integers, {"x": x}, width, "int", **options)


async def test_second_results_agree_with_the_functions_of_one():
    twins = {"sincos(x, &f)": "sin(x)", "(sincos(x, &f), f)": "cos(x)"}
    twins |= {"lgamma_r(x, &n)": "lgamma(x)", "remquo(x, y, &n)": "remainder(x, y)"}
    types = dict.fromkeys([*twins, *twins.values()], "half") | {"(remquo(x, y, &n), n)": "int"}
    got = await evaluate(types, {"x": QUIET, "y": SHUFFLED}, 2, "half# f; int# n;")
    for text, same in twins.items():
        assert_same(got[text], got[same], text, x=QUIET)
    quotient = np.nan_to_num(np.rint(QUIET.astype(float) / SHUFFLED), posinf=0, neginf=0)
    assert_same(got["(remquo(x, y, &n), n)"], np.fmod(quotient, 128).astype(int), "quotient")


@pytest.mark.parametrize(("width", "scalar", "true"), [(1, "int", 1), (8, "short", -1)])
async def test_relations(width, scalar, true):
    x, y = np.concatenate([operands(["half"] * 2, 0), [EVERY, SHUFFLED]], axis=1)
    unordered = np.isnan(x) | np.isnan(y)
    holds = {"isequal": x == y, "isnotequal": x != y, "isless": x < y, "isgreater": x > y}
    holds |= {"islessequal": x <= y, "isgreaterequal": x >= y, "islessgreater": (x < y) | (x > y)}
    holds |= {"isordered": ~unordered, "isunordered": unordered}
    holds = {f"{name}(x, y)": truth for name, truth in holds.items()}
    holds |= {f"{f.__name__}(x)": f(x) for f in (np.isfinite, np.isinf, np.isnan, np.signbit)}
    holds["isnormal(x)"] = np.isfinite(x) & (abs(x) >= 2**-14)
    expected = {text: truth * true for text, truth in holds.items()}
    await check(expected, {"x": x, "y": y}, width, scalar)


async def test_common_functions_and_shuffles():
    x = EVERY[np.isfinite(EVERY) & (EVERY != 0)][:-2]
    t, quads = np.clip(x / 2, 0, 1), x.reshape(-1, 4)
    expected = {
        "clamp(x, -1.0h, 2.0h)": np.clip(x, -1, 2),
        "min(x, 1.0h)": np.minimum(x, 1),
        "max(x, 1.0h)": np.maximum(x, 1),
        "step(1.0h, x)": x >= 1,
        "sign(x)": np.sign(x),
        "mix(x, (half4)0, 0.25h)": x - x / 4,
        "fabs(smoothstep(0.0h, 2.0h, x))": t * t * (3 - 2 * t),
        "select(x, -x, signbit(x))": abs(x),
        "bitselect(x, (half4)0, (half4)-0.0h)": abs(x),
        "shuffle(x, (ushort4)(3, 2, 1, 0))": quads[:, ::-1].ravel(),
        "shuffle2(x, -x, (ushort4)(4, 1, 6, 3))": (quads * [-1, 1, -1, 1]).ravel(),
    }
    await check(expected, {"x": x}, 4)


async def test_geometry_neither_overflows_nor_underflows_on_the_way():
    rng = np.random.default_rng(0)
    scales = 2.0 ** rng.integers(-20, 15, (2000, 1))
    x, y = (rng.uniform(0.5, 1, (2, 2000, 3)) * scales).astype(np.float16)
    a, b = x.astype(float), y.astype(float)
    length = np.linalg.norm(a, axis=1, keepdims=True)
    expected = {
        "(half3)dot(x, y)": (a * b).sum(axis=1, keepdims=True),
        "(half3)length(x)": length,
        "(half3)distance(x, y)": np.linalg.norm(a - b, axis=1, keepdims=True),
        "normalize(x)": a / length,
        "cross(x, y)": np.cross(a, b),
    }
    got = await evaluate(dict.fromkeys(expected, "half"), {"x": x.ravel(), "y": y.ravel()}, 3)
    for text, exact in expected.items():
        exact = np.broadcast_to(exact, x.shape).ravel().astype(WIDE)
        assert ulp_errors(got[text], exact, [x.ravel()]).max() <= ROUNDED + 0.01, text


async def test_constants():
    info, pi = np.finfo(np.float16), math.pi
    values = {"HALF_MAX": info.max, "HALF_MIN": info.tiny, "HALF_EPSILON": info.eps}
    named = {"E": math.e, "LOG2E": 1 / math.log(2), "LOG10E": 1 / math.log(10), "LN2": math.log(2)}
    named |= {"LN10": math.log(10), "PI": pi, "PI_2": pi / 2, "PI_4": pi / 4, "1_PI": 1 / pi}
    named |= {"2_PI": 2 / pi, "2_SQRTPI": 2 / pi**0.5, "SQRT2": 2**0.5, "SQRT1_2": 0.5**0.5}
    values |= {f"M_{name}_H": value for name, value in named.items()}
    counts = {"DIG": info.precision, "MANT_DIG": info.nmant + 1, "MAX_EXP": info.maxexp}
    counts |= {"MIN_EXP": info.minexp + 1, "MAX_10_EXP": 4, "MIN_10_EXP": -4, "RADIX": 2}
    values |= {f"(half)HALF_{name}": value for name, value in counts.items()}
    await check({text: [value] for text, value in values.items()}, {"x": EVERY[:1]}, 1)


async def test_collectives_and_async_copies():
    source = """kernel void test(global half *in, global half8 *out) {
        local half copy[20];
        event_t copied = async_work_group_strided_copy(copy, in, 20, 2, 0);
        wait_group_events(1, &copied);
        half x = copy[get_local_id(0)];
        out[get_local_id(0)] = (half8)(
            work_group_reduce_add(x), work_group_reduce_min(x), work_group_reduce_max(x),
            work_group_scan_inclusive_add(x), work_group_scan_exclusive_add(x),
            work_group_scan_exclusive_min(x), work_group_scan_exclusive_max(x),
            work_group_broadcast(x, 7));
    }"""
    given = (np.random.default_rng(0).integers(-40, 40, 40) / 4).astype(np.float16)
    _, out = await run(source, (20,), [given, np.zeros((20, 8), np.float16)], (20,))
    x = given[::2]
    least = np.minimum.accumulate([np.inf, *x[:-1]])
    most = np.maximum.accumulate([-np.inf, *x[:-1]])
    columns = x.sum(), x.min(), x.max(), x.cumsum(), x.cumsum() - x, least, most, x[7]
    np.testing.assert_array_equal(out.T, np.broadcast_arrays(*columns))


@pytest.mark.parametrize("check", [False, True])
async def test_arguments_variables_and_printf_in_a_program_from_a_binary(check):
    source = """typedef struct { char tag; half scale; half3 shift; } Step;
    constant half table[2] = {0.25h, -HALF_MAX};
    kernel void k(global half4 *x, half a, half4 v, Step step, int n) {
        *x = (*x * a + v) * step.scale + (half4)(step.shift, table[n]);
        printf("%.2v4hf %g %a", *x, a, table[n + 1]);
    }"""
    async with aiocl.open_context(check=check) as ctx:
        binary = (await ctx.build_program(ENABLE_HALF + source)).binary
        kernel = (await ctx.load_program(binary).build()).create_kernel("k")
        queue, x = ctx.create_queue(), ctx.create_buffer(np.float16([1, 2, 3, 4]))
        step = np.zeros((), kernel.parameters[3].dtype)
        step["scale"], step["shift"] = 2, [10, 20, 30, 0]
        args = [x, 0.5, np.float16([1, 1, 1, 1]), step, 0]
        event = queue.enqueue_kernel(kernel, (1,), args=args, capture_printf=True)
        assert (await queue.read(x)).tolist() == [13, 24, 35, 6.25]
        assert await event.printf_output() == "13.00,24.00,35.00,6.25 0.5 -0x1.ffcp+15"
        with pytest.raises(aiocl.Error, match="cannot hold 70000"):
            kernel.set_arg(1, 70000.0)
