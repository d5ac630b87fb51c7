"""OpenCL C's arithmetic on scalars, for arrays that have a number for each work-item.

NumPy converts operands, rounds quotients and shifts by other rules than C's.
"""

import operator
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
SCALARS = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"long": "i8", "ulong": "u8", "size_t": "u8", "half": "f2", "float": "f4", "double": "f8"},
}
_ON_NUMBERS = {
    **{"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"},
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv"},
}
_ON_INTEGERS = {"&": "and_", "|": "or_", "^": "xor"}


def converted(*operands: Array) -> list[Array]:
    """C's usual arithmetic conversions."""
    types = [
        a.dtype if a.dtype.kind == "f" or a.itemsize >= 4 else np.dtype("i4") for a in operands
    ]
    common = max(types, key=lambda type_: (type_.kind == "f", type_.itemsize, type_.kind == "u"))
    return [operand.astype(common) for operand in operands]


def integer_constant(text: str) -> Array | None:
    """It has the first type that can hold it. Only a decimal one stays signed by itself."""
    if (found := re.fullmatch(r"(0x[\da-f]+|0[0-7]*|\d+)([ul]*)", text)) is None:
        return None
    digits, suffix = found.groups()
    base = 16 if "x" in digits else 8 if digits[0] == "0" else 10
    for code in ("i4", "u4", "i8", "u8")["l" in suffix and 2 :]:
        is_allowed = code[0] == "u" if "u" in suffix else code != "u4" or base != 10
        if is_allowed and int(digits, base) <= np.iinfo(code).max:
            return np.array(int(digits, base), code)
    return None


def binary(op: str, left: Array, right: Array) -> Array | None:
    """None if C has no such operation on those types."""
    a, b = converted(left, right)
    if a.dtype.kind == "f":
        return np.asarray(getattr(operator, _ON_NUMBERS[op])(a, b)) if op in _ON_NUMBERS else None
    if op in ("<<", ">>"):  # The left side alone decides the type, and the count wraps round.
        [a] = converted(left)
        count = right.astype(a.dtype) & a.dtype.type(8 * a.itemsize - 1)
        return np.asarray(a << count if op == "<<" else a >> count)
    if op in ("/", "%"):
        rest = np.fmod(a, b)  # C rounds towards zero.
        return np.asarray(rest if op == "%" else (a - rest) // b)
    return np.asarray(getattr(operator, (_ON_NUMBERS | _ON_INTEGERS)[op])(a, b))


def _absolute(x: Array) -> Array:
    return np.asarray(np.abs(x) if x.dtype.kind == "f" else np.abs(x).astype(f"u{x.itemsize}"))


def _reinterpreted(code: str, x: Array) -> Array | None:
    return np.ascontiguousarray(x).view(code) if x.itemsize == int(code[1]) else None


FUNCTIONS: dict[str, tuple[int, Callable[..., Array | None]]] = {
    **{"isnan": (1, np.isnan), "isinf": (1, np.isinf), "isfinite": (1, np.isfinite)},
    **{"sqrt": (1, np.sqrt), "fabs": (1, np.fabs), "abs": (1, _absolute)},
    "min": (2, lambda *both: np.minimum(*converted(*both))),
    "max": (2, lambda *both: np.maximum(*converted(*both))),
    **{
        f"as_{name}": (1, partial(_reinterpreted, SCALARS[name]))
        for name in ("int", "uint", "float", "long", "ulong", "double")
    },
}
"""Each with the number of its arguments."""
