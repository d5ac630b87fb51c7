"""The instruction set, defined once.

The opcodes, the handlers' loops, the verifier's rules and the disassembler's names all come from
this table. The build loads this file as a script, so it imports nothing from the package.

A register is a *scalar* (one value for the whole batch) or a *vector* (one for each lane), of 32
or 64 bits. Narrower integers are kept zero-extended, and truth is 0 or 1. An operation's *form*
spells out which operands are which: `add32_vs` adds a scalar to a vector. A *turn* is one
iteration of a loop. docs/architecture.md explains batches, surveys, spreading and compaction.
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
WINDOW = 8
"""Words that a load such as `load4_ahead` reads for each lane at a time."""
WINDOW_SIZES = (2, 4)
"""The sizes of value, in bytes, that have such a load."""
STRIP = 384
"""Turns of a spread loop that run at a time."""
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
    """Cython code for one lane, in which the operands are a, b, c and d."""
    forms: tuple[str, ...]
    cost: int
    """Rough nanoseconds for a chunk."""


class Instruction(NamedTuple):
    name: str
    operands: str
    """One letter for each operand. s and v are a scalar and a vector of 32 bits, and S and V the
    same of 64 bits. x is any register, W a block of `WINDOW` vectors, i an immediate number, and t
    the index of an instruction to jump to."""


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
    ("ashr", "u", "<uN>(<iN>a >> (b & (N - 1)))", 2),
    ("rotl", "u", "(a << (b & (N - 1))) | (a >> 1 >> (~b & (N - 1)))", 2),
    ("umin", "u", "(a if a < b else b)", 2),
    ("umax", "u", "(a if a > b else b)", 2),
    ("smin", "i", "(a if a < b else b)", 2),
    ("smax", "i", "(a if a > b else b)", 2),
    ("udiv", "u", "quotient_T(a, b)", 20),
    ("sdiv", "i", "quotient_T(a, b)", 20),
    ("umulhi", "u", "high_product_T(a, b)", 6),
    ("smulhi", "i", "high_product_T(a, b)", 6),
    ("fadd", "f", "a + b", 2),
    ("fsub", "f", "a - b", 2),
    ("fmul", "f", "a * b", 2),
    ("fdiv", "f", "a / b", 6),
    ("fmin", "f", "(b if (b < a) | (a != a) else a)", 2),
    ("fmax", "f", "(b if (b > a) | (a != a) else a)", 2),
    ("copysign", "f", "copysignF(a, b)", 2),
)
_UNARY = (
    ("copy", "u", "a", 1),
    ("abs", "u", "(-a if <iN>a < 0 else a)", 2),
    ("popcount", "u", "popcount_T(a)", 6),
    ("clz", "u", "leading_zeros_T(a)", 12),
    ("bswap", "u", "swap_bytes_T(a)", 2),
    ("fneg", "f", "-a", 2),
    ("fabs", "f", "fabsF(a)", 2),
    ("sqrt", "f", "sqrtF(a)", 8),
    ("rsqrt", "f", "<T>1 / sqrtF(a)", 12),
    ("floor", "f", "floorF(a)", 2),
    ("ceil", "f", "ceilF(a)", 2),
    ("ftrunc", "f", "truncF(a)", 2),
    ("rint", "f", "rintF(a)", 2),
    ("round", "f", "copysignF(truncF(fabsF(a) + BELOW_HALF_T), a)", 2),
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
    ("zext", "u32", "u64", "a"),
    ("sext", "i32", "i64", "a"),
    ("trunc", "u64", "u32", "<u32>a"),
    ("fpext", "f32", "f64", "a"),
    ("fptrunc", "f64", "f32", "<f32>a"),
    # These turn the low byte of a shadow into a mask of the value's unspecified bits, and back.
    ("narrow_mask", "u32", "u32", "bytes_to_bits(a)"),
    ("wide_mask", "u32", "u64", "bytes_to_bits(a) | <u64>bytes_to_bits(a >> 4) << 32"),
    ("masked_bytes", "u32", "u32", "bits_to_bytes(a)"),
    ("masked_bytes", "u64", "u32", "bits_to_bytes(<u32>a) | bits_to_bytes(<u32>(a >> 32)) << 4"),
    ("from_half", "u32", "f32", "from_half(a)"),
    ("to_half", "f32", "u32", "to_half(a)"),
    ("round_half", "f32", "f32", "from_half(to_half(a))"),
    *((f"f32_from_{t[0]}", t, "f32", "<f32>a") for t in ("i32", "u32", "i64", "u64")),
    *((f"f64_from_{t[0]}", t, "f64", "<f64>a") for t in ("i32", "i64", "u64")),
    ("f64_from_u", "u32", "f64", "widen_u32(a)"),
    *(
        (f"{t}_from_f", f, t, f"<{t}>a" if t != "u32" else f"unsigned_{f}(a)")
        for t in ("i32", "u32", "i64", "u64")
        for f in ("f32", "f64")
    ),
)

FUSED_PAIRS = {
    32: (
        *(("add", inner) for inner in ("add", "mul", "shl", "lshr", "and", "xor", "rotl")),
        *(("xor", inner) for inner in ("add", "shl", "lshr", "and", "xor", "rotl")),
        *(("and", inner) for inner in ("add", "mul", "shl", "lshr", "and", "or", "xor")),
        *(("or", inner) for inner in ("shl", "lshr", "and", "or")),
        *(("lshr", inner) for inner in ("add", "mul")),
        *(("rotl", inner) for inner in ("add", "xor")),
        *(("mul", inner) for inner in ("add", "xor")),
        ("ashr", "shl"),
        *(("smin", inner) for inner in ("add", "smin", "smax")),
        *(("smax", inner) for inner in ("add", "smax")),
        *(("umin", inner) for inner in ("add", "umin")),
        ("umax", "umax"),
        *(("fadd", inner) for inner in ("fadd", "fsub", "fmul", "fdiv")),
        *(("fmul", inner) for inner in ("fadd", "fsub", "fmul")),
    ),
    64: (
        ("add", "mul"),
        *(("xor", inner) for inner in ("shl", "lshr", "xor")),
        *(("fadd", inner) for inner in ("fadd", "fmul")),
        *(("fmul", inner) for inner in ("fadd", "fsub", "fmul")),
    ),
}
"""For each width, the pairs (outer, inner) for which `outer(inner(a, b), c)` is one instruction,
named `outer_inner`. That saves storing the inner result, but pays only if the loop still
vectorises. With GCC, a pair made of `fmin` and `fmax` does not."""

TESTS = ("eq", "ult", "slt", "feq", "flt", "fle")
"""The comparisons that a branch or a select can make by itself."""

MEMBER_SHAPES = (*((count, size) for size in (1, 2, 4) for count in (2, 3, 4)), (2, 8))
"""How many neighbouring members can move at once, and the size of each."""

FOLDS = (
    *("add", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax"),
    *("fadd", "fsub", "fmul", "fmin", "fmax", "mad", "horner"),
)
"""How a spread loop can take a turn's values into a running total, which is the first operand.
`mad` adds a product to it; `horner` multiplies it, then adds."""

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
        text = re.sub(r"(?<=[_<])T\b", type_, text).replace("N", str(width))
        text = text.replace("F(", "f(" if width == 32 else "(")
        return Operation(f"{name}{width}", type_, (type_,) * count, text, _forms(name, count), cost)

    binary = {name: make(name, kind, 2, text, cost) for name, kind, text, cost in _BINARY}
    yield from binary.values()
    for name, kind, text, cost in _UNARY:
        yield make(name, kind, 1, text, cost)
    tests = {name: make(name, kind, 2, text, 2) for name, kind, text in _COMPARISONS}
    for test in tests.values():
        yield test._replace(result="u32")
    ternary = ("vvv", "vsv", "vvs", "vss", "sss")
    yield make("fma", "f", 3, "fmaF(a, b, c)", 2)._replace(forms=ternary)
    for name, signs in (("mad", "a, b, c"), ("nmad", "-a, b, c"), ("msub", "a, b, -c")):
        yield make(name, "f", 3, f"multiply_add_T({signs})", 2)._replace(forms=ternary)
    word = f"u{width}"
    choices = ("vvv", "vvs", "vsv", "vss", "svv", "sss")
    yield Operation(f"select{width}", word, ("u32", word, word), "(b if a else c)", choices, 2)
    if width == 32:
        for name in TESTS:
            compared = tests[name].operands
            text = f"(c if {tests[name].expression} else d)"
            forms = tuple(x + y for x in _forms(name, 2)[:-1] for y in _forms("", 2))
            yield Operation(f"select_{name}32", word, (*compared, word, word), text, forms, 3)
    for outer, inner in FUSED_PAIRS[width]:
        parts = {"a": f"({binary[inner].expression})", "b": "c"}
        text = "".join(parts.get(x, x) for x in re.split(r"\b", binary[outer].expression))
        type_ = binary[outer].result
        yield Operation(f"{outer}_{inner}{width}", type_, (type_,) * 3, text, ternary, 3)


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


class Combination(NamedTuple):
    """An operation by which a sub-group combines its values."""

    type: str
    expression: str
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
            Combination(operation.result, operation.expression, neutral.format(width)),
        )
    for name in ("fadd", "fmul", "fmin", "fmax"):  # Halves are rounded after each step.
        text = f"to_half({name}32(from_half(a), from_half(b)))"
        yield f"{name}16", Combination("u32", text, f"to_half({neutrals[name]})")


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
        # In a spread loop, copies each work-item's value into the lanes of all its turns.
        yield Instruction(f"expand{width}", v + v)
        for name in FOLDS:  # total, values, whether the total is a vector
            yield Instruction(f"fold_{name}{width}", f"x{v}{v}i")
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
        # A window holds the words that `load4_ahead` has read for later turns. `window` empties it.
        Instruction("window", "W"),
        *(Instruction(f"load{size}_ahead", f"vv{address}W") for size in WINDOW_SIZES),
        Instruction("argument", "Sii"),  # reads the kernel argument with this offset and size
        Instruction("geometry", "Si"),  # reads a size or an id; see GEOMETRY
        Instruction("region_start", "Si"),
        Instruction("apart", "sii"),  # whether two regions share no byte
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
        # The same, for a loop that lanes leave at different times: it may first move the remaining
        # lanes side by side. Its further operands are the cost for each chunk after that, and the
        # number of `carry` instructions. Those follow `uncompact`, and each names a register to
        # move, with its width.
        Instruction("compact", "tiiii"),
        Instruction("uncompact", ""),
        Instruction("carry", "xi"),
        # Decides whether to spread a loop's turns over the lanes. Its operands are the result, the
        # number of turns, whether that is a vector, whether the totals are, and then the fixed cost
        # and the cost for each chunk, of a turn and of a strip.
        Instruction("spread", "sxiiiiii"),
        Instruction("enter_strip", "i"),  # its operand is the strip's cost for each chunk
        # A spread loop's counter: a work-item's value plus the number of each of its turns. These
        # also survey their result.
        Instruction("turn32_s", "vs"),
        Instruction("turn32_v", "vv"),
        Instruction("leave_strip", "s"),  # its result is whether any turns are left
        # Faults. Its operands are an array index, the index's width in bytes, and a `FaultKind`.
        Instruction("trap", "xii"),
        Instruction("leave", ""),  # returns from the kernel, or ends the prologue
    )


INSTRUCTIONS = tuple(_instructions())
OPCODES = {instruction.name: opcode for opcode, instruction in enumerate(INSTRUCTIONS)}
