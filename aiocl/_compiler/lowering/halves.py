"""Arithmetic on half, in terms of the instructions for float and double.

A half is held as its bits, like a `ushort`. An operation widens its operands to float, and rounds
the result back. For +, -, *, / and the square root, rounding twice gives the correctly rounded
result, because a float's 24 bits are at least twice a half's 11, plus 2.
"""

from collections.abc import Callable

from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.graph import Node

SIGN = 0x8000
_BEYOND_FLOAT = (1 << 52 - 23) - 1
"""The bits of a double's fraction that a float has no room for."""


def widen(b: Builder, half: Node) -> Node:
    return b.apply("from_half", half)


def narrow(b: Builder, real: Node) -> Node:
    """The half that is nearest to a float or a double."""
    if real.bits == 64:
        # Rounding to the nearest float could make a tie out of a value that is just beside one. So
        # the spare bits are cut off, and the float's last bit is set if any of them was.
        carry = b.apply("add", b.apply("and", real, _BEYOND_FLOAT), _BEYOND_FLOAT)
        real = b.make("fptrunc", 32, [b.apply("and", b.apply("or", real, carry), ~_BEYOND_FLOAT)])
    return b.apply("to_half", real)


def in_float(expand: Callable[..., Node], b: Builder, width: int, *args: Node) -> Node:
    """Apply an expansion that is written for floats to halves."""
    return narrow(b, expand(b, 32, *(widen(b, arg) for arg in args)))


def fma(b: Builder, width: int, *args: Node) -> Node:
    """A float could round the sum to a tie. A double holds any sum that comes near one exactly."""
    return narrow(b, b.apply("fma", *(b.make("fpext", 64, [widen(b, arg)]) for arg in args)))


def multiply_add(b: Builder, width: int, x: Node, y: Node, z: Node) -> Node:
    """This may be fused or not, and rounding the product takes fewer instructions than `fma`."""
    product = narrow(b, b.apply("fmul", widen(b, x), widen(b, y)))
    return narrow(b, b.apply("fadd", widen(b, product), widen(b, z)))


def fabs(b: Builder, width: int, x: Node) -> Node:
    return b.apply("and", x, SIGN - 1)


def copysign(b: Builder, width: int, x: Node, sign: Node) -> Node:
    return b.apply("or", fabs(b, width, x), b.apply("and", sign, SIGN))
