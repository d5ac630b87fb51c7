"""Integer operations on constants, with the interpreter's own semantics."""

import operator
from collections.abc import Callable

from aiocl._compiler.lowering.graph import MASK, Node, signed

_WIDTH_FREE: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "offset": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "eq": operator.eq,
    "ne": operator.ne,
    "ult": operator.lt,
    "ule": operator.le,
    "umin": min,
    "umax": max,
    "zext": int,
    "trunc": int,
}
_BY_WIDTH: dict[str, Callable[..., int]] = {
    "shl": lambda bits, a, b: a << b % bits,
    "lshr": lambda bits, a, b: a >> b % bits,
    "ashr": lambda bits, a, b: signed(a, bits) >> b % bits,
    "slt": lambda bits, a, b: signed(a, bits) < signed(b, bits),
    "sle": lambda bits, a, b: signed(a, bits) <= signed(b, bits),
    "sext": lambda bits, a: signed(a, bits),
}


def fold(op: str, bits: int, args: list[Node]) -> int | None:
    for arg in args:
        if arg.op != "const":
            return None
    if op in _WIDTH_FREE:
        return int(_WIDTH_FREE[op](*[arg.imm for arg in args])) & MASK[bits]
    if op in _BY_WIDTH:
        return int(_BY_WIDTH[op](args[0].bits, *[arg.imm for arg in args])) & MASK[bits]
    return None
