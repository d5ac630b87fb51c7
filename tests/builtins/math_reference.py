"""Each math function's exact result and the specification's ULP limit, and the error against them.

References take and give `long double`. NumPy supplies C99's special values; those that OpenCL C
adds are spelled out here.
"""

import contextlib
import importlib
import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import mpmath
import numpy as np
from builtin_harness import DTYPES, evaluate, operands

from aiocl._core.bytecode import MATH
from aiocl._core.handlers.choice import CHOSEN

WIDE = np.longdouble
PI = np.arccos(WIDE(-1))
ROUNDED = 0.5
# The functions that have SIMD forms: here, in glibc before 2.35, and with no libmvec.
LIBMVEC = {"installed": MATH, "old": ("cos", "exp", "log", "pow", "sin"), "none": ()}


@contextlib.contextmanager
def with_libmvec(version):
    handlers = importlib.import_module(f"aiocl._core.handlers.math_functions_{CHOSEN}")
    handlers.use_simd_forms(LIBMVEC[version])
    try:
        yield
    finally:
        handlers.use_simd_forms(MATH)


def to_wide(value):
    fraction, exponent = mpmath.frexp(value)
    high = float(fraction)
    return np.ldexp(WIDE(high) + WIDE(float(fraction - high)), max(-9999, min(exponent, 9999)))


def precisely(function, special):
    """An mpmath function, except where `special` gives a value."""

    def one(x):
        given = special(float(x))
        with mpmath.workprec(90):
            return to_wide(function(float(x))) if given is None else WIDE(given)

    return np.vectorize(one, otypes=[WIDE])


def is_whole(x):
    return x == math.floor(x)


def sinpi_special(x):
    if not math.isfinite(x):
        return math.nan
    return math.copysign(0, x) if is_whole(x) else None


def gamma_special(x):
    if x == 0 or x > 200:
        return math.copysign(math.inf, x)
    return math.nan if not math.isfinite(x) or (x < 0 and is_whole(x)) else None


def lgamma_special(x):
    if math.isnan(x):
        return x
    return math.inf if math.isinf(x) or (x <= 0 and is_whole(x)) else None


sinpi = precisely(mpmath.sinpi, sinpi_special)
cospi = precisely(mpmath.cospi, lambda x: None if math.isfinite(x) else math.nan)
erf = precisely(mpmath.erf, lambda x: None if 0 < abs(x) < 30 else math.erf(x))
erfc = precisely(mpmath.erfc, lambda x: None if abs(x) < 30 else math.erfc(x))
tgamma = precisely(mpmath.gamma, gamma_special)
lgamma = precisely(lambda x: mpmath.loggamma(x).real, lgamma_special)


def remainder(x, y):
    def one(x, y):
        return math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)

    return np.vectorize(one, otypes=[WIDE])(x.astype(float), y.astype(float))


def fma(x, y, z):
    result = x * y + z
    for at in np.flatnonzero(np.isfinite(result) & (x * y != 0)):
        exact = Fraction(float(x[at])) * Fraction(float(y[at])) + Fraction(float(z[at]))
        with mpmath.workprec(90):
            result[at] = to_wide(mpmath.mpf(exact.numerator) / exact.denominator)
    return result


def powr(x, y):
    return np.where(np.isnan(y * np.log(x)), np.nan, abs(x) ** y)


def rootn(x, n):
    # One Newton step makes up for the rounding of 1 / n.
    root = abs(x) ** (1 / n)
    step = (abs(x) / root**n - 1) / n
    root = np.where(np.isfinite(step), root + root * step, root)
    even = np.where((x < 0) | (n == 0), np.nan, root)
    return np.where(n % 2 == 1, np.copysign(root, x), even)


def logb(x):
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log(abs(x)))


def by_magnitude(choose):
    def reference(x, y):
        best = choose(abs(x), abs(y))
        return choose(np.where(abs(x) == best, x, np.nan), np.where(abs(y) == best, y, np.nan))

    return reference


class Function(NamedTuple):
    limit: float
    reference: Callable
    arguments: str = "x"  # n is an int; the others have the function's type
    orders_zeros: bool = True


FUNCTIONS = {
    "acos": Function(4, np.arccos),
    "acosh": Function(4, np.arccosh),
    "acospi": Function(5, lambda x: np.arccos(x) / PI),
    "asin": Function(4, np.arcsin),
    "asinh": Function(4, np.arcsinh),
    "asinpi": Function(5, lambda x: np.arcsin(x) / PI),
    "atan": Function(5, np.arctan),
    "atan2": Function(6, np.arctan2, "xy"),
    "atan2pi": Function(6, lambda x, y: np.arctan2(x, y) / PI, "xy"),
    "atanh": Function(5, np.arctanh),
    "atanpi": Function(5, lambda x: np.arctan(x) / PI),
    "cbrt": Function(2, np.cbrt),
    "ceil": Function(0, np.ceil),
    "copysign": Function(0, np.copysign, "xy"),
    "cos": Function(4, np.cos),
    "cosh": Function(4, np.cosh),
    "cospi": Function(4, cospi),
    "degrees": Function(2, lambda x: x * 180 / PI),
    "erf": Function(16, erf),
    "erfc": Function(16, erfc),
    "exp": Function(3, np.exp),
    "exp10": Function(3, lambda x: 10**x),
    "exp2": Function(3, np.exp2),
    "expm1": Function(3, np.expm1),
    "fabs": Function(0, np.fabs),
    "fdim": Function(ROUNDED, lambda x, y: np.where(x <= y, 0, x - y), "xy"),
    "floor": Function(0, np.floor),
    "fma": Function(ROUNDED, fma, "xyz"),
    "fmax": Function(0, np.fmax, "xy", orders_zeros=False),
    "fmin": Function(0, np.fmin, "xy", orders_zeros=False),
    "fmod": Function(0, np.fmod, "xy"),
    "hypot": Function(4, np.hypot, "xy"),
    "ldexp": Function(ROUNDED, lambda x, n: np.ldexp(x, n.astype(np.int32)), "xn"),
    "lgamma": Function(16, lgamma),  # The specification sets no limit; this is tgamma's.
    "log": Function(3, np.log),
    "log10": Function(3, np.log10),
    "log1p": Function(2, np.log1p),
    "log2": Function(3, np.log2),
    "logb": Function(0, logb),
    "maxmag": Function(0, by_magnitude(np.fmax), "xy", orders_zeros=False),
    "minmag": Function(0, by_magnitude(np.fmin), "xy", orders_zeros=False),
    "pow": Function(16, np.power, "xy"),
    "pown": Function(16, np.power, "xn"),
    "powr": Function(16, powr, "xy"),
    "radians": Function(2, lambda x: x * PI / 180),
    "remainder": Function(0, remainder, "xy"),
    "rint": Function(0, np.rint),
    "rootn": Function(16, rootn, "xn"),
    "round": Function(0, lambda x: np.copysign(np.floor(abs(x) + 0.5), x)),
    "rsqrt": Function(2, lambda x: 1 / np.sqrt(x)),
    "sin": Function(4, np.sin),
    "sinh": Function(4, np.sinh),
    "sinpi": Function(4, sinpi),
    "sqrt": Function(ROUNDED, np.sqrt),
    "tan": Function(5, np.tan),
    "tanh": Function(5, np.tanh),
    "tanpi": Function(6, lambda x: sinpi(x) / cospi(x)),
    "tgamma": Function(16, tgamma),
    "trunc": Function(0, np.trunc),
    "x / y": Function(ROUNDED, np.divide, "xy"),
}


def half_error_limit(name):
    """A half is a float's result, rounded, so it is nearer than the specification asks."""
    if name in ("degrees", "radians"):  # These multiply by a constant that is itself a half.
        return 2
    limit = FUNCTIONS[name].limit
    return limit if limit <= ROUNDED else ROUNDED + 0.01


def ulp_errors(got, exact, inputs, orders_zeros=True):
    """The error of each result in ULP; infinite where a prescribed value was missed."""
    info = np.finfo(got.dtype)
    nearest = exact.astype(got.dtype)
    exponent = np.where(exact == 0, info.minexp, np.frexp(exact)[1] - 1)
    unit = np.ldexp(WIDE(1), np.clip(exponent, info.minexp, info.maxexp - 1) - info.nmant)
    overflow = np.ldexp(WIDE(1), info.maxexp)
    errors = abs(np.clip(got, -overflow, overflow, dtype=WIDE) - exact) / unit
    errors[np.isinf(got) & (got == nearest)] = 0

    special_input = np.any([(array == 0) | ~np.isfinite(array) for array in inputs], axis=0)
    prescribed = ~np.isfinite(exact) | (special_input & (nearest == exact))
    prescribed |= (exact == 0) & (got == 0)
    same = (got == nearest) & ((np.signbit(got) == np.signbit(nearest)) | (not orders_zeros))
    same |= np.isnan(got) & np.isnan(exact)
    errors[prescribed] = np.where(same, 0, np.inf)[prescribed]
    errors[np.isnan(errors)] = np.inf
    return errors


def call(name):
    return f"{name}({', '.join(FUNCTIONS[name].arguments)})" if name.isidentifier() else name


def inputs_for(arguments, scalar, count, seed):
    types = ["int" if name == "n" else scalar for name in arguments]
    inputs = dict(zip(arguments, operands(types, count, seed), strict=True))
    rng = np.random.default_rng(seed + 1)
    tail = count // 2
    if "n" in inputs:
        inputs["n"][-tail:] = rng.integers(-1, 2, tail) * 2200 ** rng.random(tail)
    if arguments == "x":
        # Near the zeros and poles of the logarithms and the trigonometric functions.
        landmarks = rng.integers(-8, 9, tail // 2) * rng.choice([0.5, np.pi / 2], tail // 2)
        nudges = rng.uniform(-1, 1, tail // 2) * 2.0 ** rng.integers(-53, 0, tail // 2)
        inputs["x"][-(tail // 2) :] = landmarks + nudges
    # C99 leaves signalling NaNs undefined, and arithmetic makes them quiet.
    with np.errstate(invalid="ignore"):
        return {name: array * array.dtype.type(1) for name, array in inputs.items()}


class Worst(NamedTuple):
    ulp: float
    case: str


async def worst_errors(arguments, scalar, widths, count, seed=0):
    """The worst error, over all `widths`, of each function that takes these `arguments`."""
    names = [name for name, function in FUNCTIONS.items() if function.arguments == arguments]
    inputs = inputs_for(arguments, scalar, count, seed)
    expressions = {call(name): scalar for name in names}
    results = [await evaluate(expressions, inputs, width) for width in widths]
    worst = {}
    for name in names:
        function = FUNCTIONS[name]
        got = np.stack([result[call(name)] for result in results])
        with np.errstate(all="ignore"):
            exact = function.reference(*(array.astype(WIDE) for array in inputs.values()))
            exact = exact.astype(WIDE)
            errors = [ulp_errors(row, exact, inputs.values(), function.orders_zeros) for row in got]
        row, at = np.unravel_index(np.argmax(errors), got.shape)
        given = ", ".join(repr(array[at].item()) for array in inputs.values())
        case = f"{name}({given}) at width {widths[row]} is {got[row, at]}, not {exact[at]}"
        worst[name] = Worst(float(errors[row][at]), case)
    return worst


ARGUMENT_LISTS = sorted({function.arguments for function in FUNCTIONS.values()})
assert np.finfo(WIDE).nmant >= np.finfo(DTYPES["double"]).nmant + 11, "long double is too narrow"
