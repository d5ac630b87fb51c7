"""The instruction set, defined once.

The opcodes, the handlers' loops, the verifier's rules and the disassembler's names all come from
this table. The build loads this file as a script, so it imports nothing from the package.

A register is a *scalar* (one value for the whole batch) or a *vector* (one for each lane), of 32
or 64 bits. Narrower integers are kept zero-extended, and truth is 0 or 1. An operation's *form*
spells out which operands are which: `add32_vs` adds a scalar to a vector. A *turn* is one
iteration of a loop. docs/architecture.md explains batches and surveys.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

CHUNK = 32
"""Lanes in one word of a mask; loops run over whole chunks."""
MAX_LANES = 1024
MAX_SUB_GROUP = 128
MAX_OPERANDS = 10
NOTE_ARGUMENTS = 7
VECTOR = 1 << 30
"""Set in an operand that names a vector register."""


class Operation(NamedTuple):
    """A function of registers that neither faults nor touches memory."""

    name: str
    """Ends in the width of the last operand, as in `add32`."""
    result: str
    """A type such as `u32` or `f64`, as each of the operands is."""
    operands: tuple[str, ...]
    expression: str
    """C for one lane, in which the operands are a, b, c and d. lanes.h has its rules."""
    forms: tuple[str, ...]
    cost: int
    """Rough nanoseconds for a chunk."""

    @property
    def definition(self) -> str:
        pairs = zip(self.operands, "abcd", strict=False)
        head = f"{self.result} lane_{self.name}({', '.join(map(' '.join, pairs))})"
        return f"LANE_FUNCTION {head} {{ return {self.expression}; }}"

    @property
    def call(self) -> str:
        return f"lane_{self.name}({', '.join('abcd'[: len(self.operands)])})"


class Instruction(NamedTuple):
    name: str
    operands: str
    """One letter for each operand. s and v are a scalar and a vector of 32 bits, and S and V the
    same of 64 bits. x is any register, i an immediate number, and t the index of an instruction to
    jump to."""


COMMUTATIVE = frozenset(
    {"add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax", "umulhi", "smulhi", "eq"}
    | {"ne", "fadd", "fmul", "fmin", "fmax", "feq", "fne", "funo", "fma", "mad"}
)
"""Operations whose first two operands can swap."""

# Each row is a name, the kind of its operands (unsigned, signed or float), an expression and a
# cost. It makes an operation of 32 bits and one of 64. In the expression, T becomes the operands'
# type, N their width, and F the suffix of libm's functions for that type.
_BINARY = (
    ("add", "u", "a + b", 2),
    ("sub", "u", "a - b", 2),
    ("mul", "u", "a * b", 2),
    ("and", "u", "a & b", 2),
    ("or", "u", "a | b", 2),
    ("xor", "u", "a ^ b", 2),
    ("shl", "u", "a << (b & (N - 1))", 2),
    ("lshr", "u", "a >> (b & (N - 1))", 2),
    ("ashr", "u", "AS(uN, AS(iN, a) >> AS(iN, b & (N - 1)))", 2),
    ("rotl", "u", "(a << (b & (N - 1))) | (a >> (-b & (N - 1)))", 2),
    ("umin", "u", "a < b ? a : b", 2),
    ("umax", "u", "a > b ? a : b", 2),
    ("smin", "i", "a < b ? a : b", 2),
    ("smax", "i", "a > b ? a : b", 2),
    ("udiv", "u", "quotient_T(a, b)", 20),
    ("sdiv", "i", "quotient_T(a, b)", 20),
    ("umulhi", "u", "high_product_T(a, b)", 6),
    ("smulhi", "i", "high_product_T(a, b)", 6),
    ("fadd", "f", "a + b", 2),
    ("fsub", "f", "a - b", 2),
    ("fmul", "f", "a * b", 2),
    ("fdiv", "f", "a / b", 6),
    ("fmin", "f", "(b < a) | (a != a) ? b : a", 2),
    ("fmax", "f", "(b > a) | (a != a) ? b : a", 2),
    ("copysign", "f", "copysignF(a, b)", 2),
)
_UNARY = (
    ("copy", "u", "a", 1),
    ("abs", "u", "AS(iN, a) < 0 ? -a : a", 2),
    ("popcount", "u", "popcount_T(a)", 6),
    ("clz", "u", "leading_zeros_T(a)", 12),
    ("bswap", "u", "swap_bytes_T(a)", 2),
    ("fneg", "f", "-a", 2),
    ("fabs", "f", "fabsF(a)", 2),
    ("sqrt", "f", "sqrtF(a)", 8),
    ("rsqrt", "f", "1 / sqrtF(a)", 12),
    ("floor", "f", "floorF(a)", 2),
    ("ceil", "f", "ceilF(a)", 2),
    ("ftrunc", "f", "truncF(a)", 2),
    ("rint", "f", "rintF(a)", 2),
    # H is the largest number below 0.5. Adding 0.5 itself would take that one up to 1.
    ("round", "f", "copysignF(truncF(fabsF(a) + H), a)", 2),
    ("settle", "u", "AS(fN, a) != AS(fN, a) ? (T)Q : a", 2),  # Q is the usual NaN.
)
_COMPARISONS = (
    ("eq", "u", "a == b"),
    ("ne", "u", "a != b"),
    ("ult", "u", "a < b"),
    ("ule", "u", "a <= b"),
    ("slt", "i", "a < b"),
    ("sle", "i", "a <= b"),
    ("feq", "f", "a == b"),
    ("fne", "f", "a != b"),
    ("flt", "f", "a < b"),
    ("fle", "f", "a <= b"),
    ("funo", "f", "(a != a) | (b != b)"),
)
# name, from, to, expression
_CONVERSIONS = (
    ("zext", "u32", "u64", "TO(u64, a)"),
    ("sext", "i32", "i64", "TO(i64, a)"),
    ("trunc", "u64", "u32", "TO(u32, a)"),
    ("fpext", "f32", "f64", "TO(f64, a)"),
    ("fptrunc", "f64", "f32", "TO(f32, a)"),
    # These turn the low byte of a shadow into a mask of the value's unspecified bits, and back.
    ("narrow_mask", "u32", "u32", "bytes_to_bits(a)"),
    ("wide_mask", "u32", "u64", "bytes_to_bits(a) | TO(u64, bytes_to_bits(a >> 4)) << 32"),
    ("masked_bytes", "u32", "u32", "bits_to_bytes(a)"),
    ("masked_bytes", "u64", "u32", "bits_to_bytes(a) | bits_to_bytes(a >> 32) << 4"),
    ("from_half", "u32", "f32", "from_half(a)"),
    ("to_half", "f32", "u32", "to_half(a)"),
    ("round_half", "f32", "f32", "from_half(to_half(a))"),
    *((f"f32_from_{t[0]}", t, "f32", "TO(f32, a)") for t in ("i32", "u32", "i64", "u64")),
    *((f"f64_from_{t[0]}", t, "f64", "TO(f64, a)") for t in ("i32", "i64", "u64")),
    ("f64_from_u", "u32", "f64", "widen_u32(a)"),
    *((f"{t}_from_f", "f32", t, f"truncated_{t}(a)") for t in ("i32", "u32")),
    *((f"{t}_from_f", "f64", t, f"truncated_double_{t}(a)") for t in ("i32", "u32")),
    *(
        (f"{t}_from_f", f, t, f"truncated_{t}(TO(f64, a))")
        for t in ("i64", "u64")
        for f in ("f32", "f64")
    ),
)
_CONSTANTS = {
    32: {"H": "0x1.fffffep-2f", "Q": "0x7FC00000u"},
    64: {"H": "0x1.fffffffffffffp-2", "Q": "0x7FF8000000000000u"},
}

TESTS = ("eq", "ult", "slt", "feq", "flt", "fle")
"""The comparisons that a branch or a select can make by itself."""

MEMBER_SHAPES = (*((count, size) for size in (1, 2, 4) for count in (2, 3, 4)), (2, 8))
"""How many neighbouring members can move at once, and the size of each."""

UNARY_MATH = (
    *("exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan"),
    *("asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "cbrt", "erf"),
    *("erfc", "tgamma", "lgamma"),
)
BINARY_MATH = ("pow", "atan2", "hypot", "fmod", "remainder")
MATH = UNARY_MATH + BINARY_MATH
"""The C library's functions; a `math` instruction's immediate is an index into this."""

FLOAT_ATOMICS = ("fadd", "fsub", "fmul", "fmin", "fmax")
"""Each replaces a loop that retries `cmpxchg`. They must follow it in `ATOMICS`, because the race
check takes every operation from `cmpxchg` on for a compare-and-swap."""
ATOMICS = (
    *("add", "sub", "xchg", "and", "or", "xor", "nand", "min", "max", "umin", "umax", "cmpxchg"),
    *FLOAT_ATOMICS,
)
GEOMETRY = (
    *("global_size", "global_offset", "enqueued_local_size", "num_groups", "work_dim"),
    *("sub_group_size", "origin", "group_id", "local_size"),
)
"""Rows of the table that `geometry` reads; from "origin" on, they change with the batch."""
PATTERNS = ("lane", "local_id", "group_in_batch")
"""What `pattern` gives each lane along one axis: its place in the batch or group, or its group."""
EXTENTS = ("reduce", "inclusive", "exclusive")
"""Whose values `combine` gives a lane: all of its cluster's, or those up to or before its own."""


def _forms(name: str, count: int) -> tuple[str, ...]:
    forms = ("".join(form) for form in itertools.product("vs", repeat=count))
    return tuple(form for form in forms if not (name in COMMUTATIVE and form.startswith("sv")))


def _operations_of_width(width: int) -> Iterator[Operation]:
    def make(name: str, kind: str, count: int, text: str, cost: int) -> Operation:
        type_ = f"{kind}{width}"
        letters = {"T": type_, "N": str(width), "F": "f" * (width == 32), **_CONSTANTS[width]}
        text = re.sub(r"(?<![A-Z])[A-Z](?![A-Z_])", lambda found: letters[found[0]], text)
        return Operation(f"{name}{width}", type_, (type_,) * count, text, _forms(name, count), cost)

    for name, kind, text, cost in _BINARY:
        yield make(name, kind, 2, text, cost)
    for name, kind, text, cost in _UNARY:
        yield make(name, kind, 1, text, cost)
    tests = {name: make(name, kind, 2, text, 2) for name, kind, text in _COMPARISONS}
    for test in tests.values():
        yield test._replace(result="u32", expression=f"TRUTH({test.expression})")
    ternary = ("vvv", "vsv", "vvs", "vss", "sss")
    yield make("fma", "f", 3, "fmaF(a, b, c)", 2)._replace(forms=ternary)
    for name, a, c in (("mad", "a", "c"), ("nmad", "-a", "c"), ("msub", "a", "-c")):
        text = f"HAS_FMA ? fmaF({a}, b, {c}) : {a} * b + {c}"
        yield make(name, "f", 3, text, 2)._replace(forms=ternary)
    word = f"u{width}"
    choices = ("vvv", "vvs", "vsv", "vss", "svv", "sss")
    text = f"TO({word}, a) != 0 ? b : c"
    yield Operation(f"select{width}", word, ("u32", word, word), text, choices, 2)
    if width == 32:
        for name in TESTS:
            compared = tests[name].operands
            text = f"{tests[name].expression} ? c : d"
            forms = tuple(x + y for x in _forms(name, 2)[:-1] for y in _forms("", 2))
            yield Operation(f"select_{name}32", word, (*compared, word, word), text, forms, 3)


OPERATIONS = {
    operation.name: operation
    for operation in itertools.chain(
        _operations_of_width(32),
        _operations_of_width(64),
        (
            Operation(name + source[1:], target, (source,), text, ("v", "s"), 4)
            for name, source, target, text in _CONVERSIONS
        ),
    )
}


def _updates() -> Iterator[Operation]:
    for name, width in itertools.product(ATOMICS, (32, 64)):
        word = f"u{width}"
        text = {"xchg": "b", "nand": "~(a & b)", "cmpxchg": "a == c ? b : a"}.get(name)
        if text is None:
            plain = OPERATIONS[{"min": "smin", "max": "smax"}.get(name, name) + str(width)]
            text = f"AS({word}, lane_{plain.name}(AS({plain.result}, a), AS({plain.result}, b)))"
            text = f"lane_settle{width}({text})" if name in FLOAT_ATOMICS else text
        yield Operation(f"atomic_{name}{width}", word, (word,) * 3, text, (), 0)


UPDATES = {update.name: update for update in _updates()}
"""What each atomic leaves in memory that held a, given its operand b and the expected value c."""


class Combination(NamedTuple):
    """An operation by which a sub-group combines its values."""

    type: str
    expression: str
    """This and the next are Cython."""
    neutral: str
    """The value that changes no result. It stands in for the inactive lanes."""


def _combinations() -> Iterator[tuple[str, Combination]]:
    neutrals = {
        **dict.fromkeys(("add", "or", "xor", "umax"), "0"),
        **dict.fromkeys(("and", "umin"), "~<u{0}>0"),
        **{"mul": "1", "smin": "<i{0}>(~<u{0}>0 >> 1)", "smax": "<i{0}>~(~<u{0}>0 >> 1)"},
        **{"fadd": "-0.0", "fmul": "1", "fmin": "NAN", "fmax": "NAN"},
    }
    for (name, neutral), width in itertools.product(neutrals.items(), (32, 64)):
        operation = OPERATIONS[f"{name}{width}"]
        yield (
            operation.name,
            Combination(operation.result, operation.call, neutral.format(width)),
        )
    for name in ("fadd", "fmul", "fmin", "fmax"):  # Halves are rounded after each step.
        text = f"lane_to_half32(lane_{name}32(lane_from_half32(a), lane_from_half32(b)))"
        yield f"{name}16", Combination("u32", text, f"lane_to_half32({neutrals[name]})")


COMBINATIONS = dict(_combinations())


def _letters(form: str, types: tuple[str, ...]) -> str:
    return "".join(x.upper() if t.endswith("64") else x for x, t in zip(form, types, strict=True))


def _instructions() -> Iterator[Instruction]:
    for name, result, operands, _, forms, _ in OPERATIONS.values():
        for form in forms:
            kinds = _letters(("v" if "v" in form else "s") + form, (result, *operands))
            yield Instruction(f"{name}_{form}", kinds)
        if name[:-2] in TESTS:
            for form in forms:
                yield Instruction(f"branch_{name}_{form}", _letters(form, operands) + "tt")
    for width, s, v in ((32, "s", "v"), (64, "S", "V")):
        yield Instruction(f"splat{width}", v + s)  # copies a scalar into every lane
        # Copies that leave the inactive lanes as they are.
        yield Instruction(f"blend{width}_v", v + v)
        yield Instruction(f"blend{width}_s", v + s)
        yield Instruction(f"math{width}_v", v * 3 + "i")
        yield Instruction(f"math{width}_s", s * 3 + "i")
        # Copies indices into 32-bit lanes, and notes their range and spacing for loads and stores.
        yield Instruction(f"survey{width}", "v" + v)
        # Gives each lane the value of the lane of its sub-group whose id is the last operand.
        yield Instruction(f"exchange{width}", f"{v}{v}v")
    for name in COMBINATIONS:
        # Combines the values of the active lanes in each cluster of a sub-group. The further
        # operands are the clusters' size, whether that is a vector, and one of EXTENTS.
        yield Instruction(f"combine_{name}", "VVxii" if name.endswith("64") else "vvxii")
    # An address is base + index * scale + displacement, with index = extend(x + bias + constant).
    # Its operands: index, bias, base, region, scale, displacement, constant, mode.
    address = "xSxiiii"
    for size, s, v in ((1, "s", "v"), (2, "s", "v"), (4, "s", "v"), (8, "S", "V")):
        yield Instruction(f"load{size}_v", f"{v}v{address}")
        yield Instruction(f"store{size}_v", f"{v}v{address}")
        yield Instruction(f"load{size}_s", f"{s}s{address}")
        yield Instruction(f"store{size}_s", f"{s}s{address}")
        if size >= 4:
            # The first register brings the operand and takes the old value; the last is what
            # `cmpxchg` expects. The operation is part of the mode.
            yield Instruction(f"atomic{size}", f"{v}v{address}{v}")
    for form in "vs":
        # The shadow of what the next access stores, and of what the last one loaded.
        yield Instruction(f"give_shadow_{form}", form)
        yield Instruction(f"take_shadow_{form}", form)
        # Its operands are a test, an `Alert`, a value of 64 bits, and whether that is a vector.
        yield Instruction(f"alert_{form}", f"{form}ixi")
    yield from (
        # These do the work of the next few loads or stores at once, if they can. Those access
        # neighbouring members of one element. The operands are their number and the size of each.
        Instruction("load_members", "ii"),
        Instruction("store_members", "ii"),
        Instruction("argument", "Sii"),  # reads the kernel argument with this offset and size
        Instruction("geometry", "Si"),  # reads a size or an id; see GEOMETRY
        Instruction("region_start", "Si"),
        Instruction("pattern", "vii"),  # one of PATTERNS, along an axis
        # Whether every lane from the first active one to the last, active or not, is true.
        Instruction("every", "sv"),
        # The address space that a generic pointer points into.
        Instruction("space_v", "vV"),
        Instruction("space_s", "sS"),
        Instruction("fence", ""),
        Instruction("barrier", ""),
        Instruction("sub_group_barrier", ""),  # faults unless whole sub-groups are active
        # If the launch asks for that, the first active sub-group goes on alone.
        Instruction("sub_group_part", ""),
        # Tells the watch something. Its operands are a `Note`, a bit for each argument that is a
        # vector, the result if there is one, and the arguments, which have 64 bits.
        Instruction("note", "iix" + "x" * NOTE_ARGUMENTS),
        # Tells a listener something. Its operands are a test, an address, a value, the number of
        # a point, a `Tap`, the value's size, a bit for each register that is a vector, and
        # whether a store continues the one before.
        Instruction("tap", "xxxiiiii"),
        Instruction("jump", "t"),
        # The jump back at the end of a loop. It charges the job's budget for the turn: a fixed
        # cost, and a cost for each chunk.
        Instruction("loop", "tii"),
        Instruction("poll", "tii"),  # the same, for a loop that may wait for other work-items
        # Faults. Its operands are an array index, the index's width in bytes, and a `FaultKind`.
        Instruction("trap", "xii"),
        Instruction("leave", ""),  # returns from the kernel, or ends the prologue
    )


INSTRUCTIONS = tuple(_instructions())
OPCODES = {instruction.name: opcode for opcode, instruction in enumerate(INSTRUCTIONS)}
