"""LLVM's intrinsics, and the library's primitives, that work on each component by itself."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

from aiocl._compiler.lowering import halves
from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.graph import Node
from aiocl._core.bytecode import MATH

Expansion = Callable[..., Node]
"""Takes a builder, the width of the first operand, and the operands."""


def _direct(op: str, b: Builder, width: int, *args: Node) -> Node:
    return b.apply(op, *args)


def _integer(op: str, b: Builder, width: int, x: Node, y: Node) -> Node:
    return b.integer(op, width, x, y)


def math(name: str, b: Builder, width: int, *args: Node) -> Node:
    return b.make("math", width, [args[0], args[-1]], MATH.index(name))


def _abs(b: Builder, width: int, x: Node, _poison: Node) -> Node:
    return b.wrap(b.apply("abs", b.spread_sign(x, width)), width)


def _leading_zeros(b: Builder, width: int, x: Node, _poison: Node) -> Node:
    return b.apply("sub", b.apply("clz", x), x.bits - width)


def _trailing_zeros(b: Builder, width: int, x: Node, _poison: Node) -> Node:
    below = b.apply("and", b.apply("sub", x, 1), b.apply("xor", x, (1 << width) - 1))
    return b.apply("popcount", below)


def _swap_bytes(b: Builder, width: int, x: Node) -> Node:
    return b.apply("lshr", b.apply("bswap", x), x.bits - width)


def _reverse_bits(b: Builder, width: int, x: Node) -> Node:
    x = b.apply("bswap", x)
    for shift, byte in ((4, 0x0F), (2, 0x33), (1, 0x55)):
        mask = byte * 0x0101010101010101
        low = b.apply("shl", b.apply("and", x, mask), shift)
        x = b.apply("or", low, b.apply("and", b.apply("lshr", x, shift), mask))
    return b.apply("lshr", x, x.bits - width)


def _funnel(left: bool, b: Builder, width: int, high: Node, low: Node, count: Node) -> Node:
    if high is low and width == high.bits:
        return b.apply("rotl", high, count if left else b.apply("mul", count, -1))
    if width & (width - 1):
        count = b.integer("urem", width, count, b.constant(count.bits, width))
    else:
        count = b.apply("and", count, width - 1)
    # The other half is shifted in two steps. When the count is 0 it must move by the whole width,
    # which a single shift cannot do.
    rest = b.apply("sub", b.constant(count.bits, width - 1), count)
    if left:
        high, low = b.apply("shl", high, count), b.apply("lshr", b.apply("lshr", low, 1), rest)
    else:
        high, low = b.apply("shl", b.apply("shl", high, 1), rest), b.apply("lshr", low, count)
    return b.wrap(b.apply("or", high, low), width)


def overflows(name: str, b: Builder, width: int, x: Node, y: Node) -> tuple[Node, Node]:
    """The wrapped result of `sadd`, `umul` and the like, and whether it overflowed."""
    result = b.integer(name[1:], width, x, y)
    if name in ("uadd", "usub"):
        return result, b.apply("ult", *((result, x) if name == "uadd" else (x, y)))
    if name in ("sadd", "ssub"):
        other = b.apply("xor", y, result if name == "sadd" else x)
        return result, b.resize(
            b.apply("lshr", b.apply("and", b.apply("xor", x, result), other), width - 1), width, 1
        )
    if name == "umul":
        lost = b.apply("or", b.apply("umulhi", x, y), b.apply("xor", b.apply("mul", x, y), result))
    else:
        x, y, kept = (b.spread_sign(value, width) for value in (x, y, result))
        high = b.apply("xor", b.apply("smulhi", x, y), b.apply("ashr", kept, x.bits - 1))
        lost = b.apply("or", high, b.apply("xor", b.apply("mul", x, y), kept))
    return result, b.apply("ne", lost, 0)


def _saturate(name: str, b: Builder, width: int, x: Node, y: Node) -> Node:
    if name == "uadd":
        return b.apply("add", x, b.apply("umin", y, b.apply("xor", x, (1 << width) - 1)))
    if name == "usub":
        return b.apply("sub", b.apply("umax", x, y), y)
    result, overflowed = overflows(name, b, width, x, y)
    extreme = b.apply("add", b.apply("lshr", x, width - 1), (1 << width - 1) - 1)
    return b.select(overflowed, extreme, result)


def _is_in_class(b: Builder, width: int, x: Node, classes: Node) -> Node:
    fraction = 23 if width == 32 else 52 if width == 64 else 10
    sign = 1 << width - 1
    infinity, normal = sign - (1 << fraction), 1 << fraction
    quiet = infinity + (normal >> 1)
    # Each class is a range of magnitudes: zero, subnormal, normal, infinite, and two kinds of NaN.
    edges: tuple[int, ...] = 0, 1, normal, infinity, infinity + 1, quiet, sign
    positive, negative = (
        [classes.imm >> bit & 1 for bit in bits]
        for bits in ((6, 7, 8, 9, 0, 1), (5, 4, 3, 2, 0, 1))
    )
    if positive == negative:
        x, wanted = b.apply("and", x, sign - 1), positive
    else:
        edges, wanted = (*edges, *(sign + edge for edge in edges[1:])), positive + negative
    result, at = None, 0
    for is_wanted, classes_in_a_row in groupby(wanted):
        low, at = edges[at], at + len(list(classes_in_a_row))
        if is_wanted:
            within = b.apply("ule", b.apply("sub", x, low), edges[at] - low - 1)
            result = within if result is None else b.apply("or", result, within)
    return result or b.constant(32, 0)


def _keeping_nan(op: str, b: Builder, width: int, x: Node, y: Node) -> Node:
    zeros = b.apply("or" if op == "fmin" else "and", x, y)
    ordered = b.select(b.apply("feq", x, y), zeros, b.apply(op, x, y))
    return b.select(b.apply("funo", x, y), b.apply("fadd", x, y), ordered)


def _canonicalize(b: Builder, width: int, x: Node) -> Node:
    # In a kernel that flushes denormals, the processor does that for any product.
    one = 0x3F800000 if width == 32 else 0x3FF << 52
    return b.apply("fmul", x, one) if b.function.flushes_denormals and width > 16 else x


_DIRECT = {
    **{
        name: name for name in ("fma", "sqrt", "fabs", "copysign", "floor", "ceil", "rint", "round")
    },
    **{"fmuladd": "mad", "trunc": "ftrunc", "nearbyint": "rint", "roundeven": "rint"},
    **{"minnum": "fmin", "maxnum": "fmax", "minimumnum": "fmin", "maximumnum": "fmax"},
    "ctpop": "popcount",
}
ELEMENTWISE: dict[str, Expansion] = {
    **{name: partial(_direct, op) for name, op in _DIRECT.items()},
    **{name: partial(_integer, name) for name in ("smin", "smax", "umin", "umax")},
    **{name: partial(math, name) for name in MATH},
    **{f"{name}.sat": partial(_saturate, name) for name in ("sadd", "ssub", "uadd", "usub")},
    "abs": _abs,
    "ctlz": _leading_zeros,
    "cttz": _trailing_zeros,
    "bswap": _swap_bytes,
    "bitreverse": _reverse_bits,
    "fshl": partial(_funnel, True),
    "fshr": partial(_funnel, False),
    "is.fpclass": _is_in_class,
    "minimum": partial(_keeping_nan, "fmin"),
    "maximum": partial(_keeping_nan, "fmax"),
    **{
        name: lambda b, width, value, *hints: value
        for name in ("expect", "expect.with.probability", "arithmetic.fence")
    },
    "canonicalize": _canonicalize,
    "is.constant": lambda b, width, value: b.constant(32, 0),
    "ptrmask": lambda b, width, p, mask: b.offset(p, b.apply("sub", b.apply("and", p, mask), p)),
}
ELEMENTWISE_ON_HALVES: dict[str, Expansion] = {
    **ELEMENTWISE,
    **{
        name: partial(halves.in_float, ELEMENTWISE[name])
        for name in (*_DIRECT, *MATH, "minimum", "maximum")
    },
    "fma": halves.fma,
    "fmuladd": halves.multiply_add,
    "fabs": halves.fabs,
    "copysign": halves.copysign,
}
PRIMITIVES: dict[str, Expansion] = {
    **{f"{name}_f{width}": partial(math, name) for name in MATH for width in (32, 64)},
    **{f"rsqrt_f{width}": partial(_direct, "rsqrt") for width in (32, 64)},
    **{f"mul_hi_i{width}": partial(_direct, "smulhi") for width in (32, 64)},
    **{f"mul_hi_u{width}": partial(_direct, "umulhi") for width in (32, 64)},
    "address_space": lambda b, width, address: b.make("space", 32, [address]),
}
