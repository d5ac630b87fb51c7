"""Makes pure nodes, whose value depends only on their arguments.

Each is simplified, merged with any equal node, and computed in 32 bits where that is enough.

Such a node is in no block's list until `schedule` places it. Meanwhile its `block` is the earliest
in which all its arguments are known. That is the prologue if they are the same in every batch.
"""

from typing import Any

from aiocl._compiler.lowering.comparisons import COMPARISONS, opposite
from aiocl._compiler.lowering.folding import fold
from aiocl._compiler.lowering.graph import MASK, Block, Function, Node, signed
from aiocl._core.bytecode import COMMUTATIVE

_RIGHT_ZERO_IS_NOTHING = frozenset({"add", "sub", "or", "xor", "shl", "lshr", "ashr", "rotl"})
_LOW_BITS_SUFFICE = frozenset({"add", "sub", "mul", "and", "or", "xor"})
_UNSIGNED = _LOW_BITS_SUFFICE - {"sub"} | {"udiv", "umin", "umax", "shl", "lshr"}
_TO_FLOAT = ("f32_from_u", "f64_from_u", "f32_from_i", "f64_from_i")
_SEARCH_DEPTH = 5
INT32_MAX = (1 << 31) - 1


def _limit(op: str, bits: int, args: list[Node]) -> int:
    """An upper bound on the result, taken as unsigned, from the bounds of the arguments."""
    if op in COMPARISONS:
        return 1
    if op in ("zext", "trunc", "splat") or (op == "sext" and args[0].limit <= INT32_MAX):
        return min(args[0].limit, MASK[bits])
    if len(args) < 2:
        return MASK[bits]
    a, b = args[-2].limit, args[-1].limit
    shift = b % bits if args[-1].op == "const" else None
    if op in ("and", "umin"):
        result = min(a, b)
    elif op in ("select", "umax"):
        result = max(a, b)
    elif op in ("or", "xor"):
        result = (1 << max(a, b).bit_length()) - 1
    elif op in ("add", "mul"):
        result = a + b if op == "add" else a * b
    elif op == "lshr":
        result = a >> (shift or 0)
    elif op == "udiv" and args[-1].op == "const" and b:
        result = a // b
    else:
        result = a << shift if op == "shl" and shift is not None else MASK[bits]
    return min(result, MASK[bits])


class Algebra:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.prologue = Block(function.line)
        self.prologue.loop = function.blocks[0].loop
        self.line = ""
        self.order: float = 0
        self._known: dict[tuple[Any, ...], Node] = {}

    def constant(self, bits: int, value: int) -> Node:
        return self.leaf("const", bits, value & MASK[bits], value & MASK[bits])

    def leaf(self, op: str, bits: int, imm: Any, limit: int, block: Block | None = None) -> Node:
        node = self._known.get((op, bits, imm))
        if node is None:
            node = self._known[op, bits, imm] = Node(op, bits, [], imm, self.line)
            node.block, node.limit, node.order = block or self.prologue, limit, self.order
            node.varying = op == "pattern"
        return node

    def intern(self, op: str, bits: int, args: list[Node], imm: Any = None) -> Node:
        """The one node for this computation, without any attempt to simplify it."""
        key = (op, imm, *args)
        node = self._known.get(key)
        if node is None:
            node = self._known[key] = Node(op, bits, args, imm, self.line)
            block, varying = self.prologue, op == "splat"
            for arg in args:
                varying |= arg.varying
                if arg.block.index > block.index:
                    block = arg.block
            node.block, node.varying = block, varying and op != "every"
            node.limit, node.order = _limit(op, bits, args), self.order
        return node

    def apply(self, op: str, first: Node, second: Node | int) -> Node:
        other = second if isinstance(second, Node) else self.constant(first.bits, second)
        return self.make(op, 32 if op in COMPARISONS else first.bits, [first, other])

    def splat(self, node: Node) -> Node:
        return node if node.varying else self.intern("splat", node.bits, [node])

    def make(self, op: str, bits: int, args: list[Node], imm: Any = None) -> Node:
        first = args[0]
        if first.op == "const" and (value := fold(op, bits, args)) is not None:
            return self.constant(bits, value)
        simpler = None
        if len(args) == 1:
            simpler = self._conversion(op, first)
        elif op == "select":
            simpler = self._select(*args)
        else:
            if op in COMMUTATIVE and (first.op == "const" or args[1].varying > first.varying):
                args = [args[1], first, *args[2:]]
            if len(args) == 2 and op[0] != "f" and imm is None:
                simpler = self._integer(op, *args)
            elif op in ("fmul", "fadd"):
                simpler = self._without_negation(op, *args)
        return simpler or self.intern(op, bits, args, imm)

    def _conversion(self, op: str, value: Node) -> Node | None:
        if op == "trunc":
            return self.low_half(value, _SEARCH_DEPTH)
        if op == "sext" and value.limit <= INT32_MAX:
            return self.make("zext", 64, [value])
        if (op, value.op) == ("from_half", "to_half"):
            return self.make("round_half", 32, value.args)
        # Only signed 32-bit integers become floats in one SIMD instruction.
        is_slow = op in _TO_FLOAT and (value.bits == 64 or op[-1] == "u")
        if is_slow and value.limit <= INT32_MAX:
            return self.make(op[:-1] + "i", int(op[1:3]), [self.truncate(value)])
        return None

    def _select(self, test: Node, yes: Node, no: Node) -> Node | None:
        if test.op == "const" or yes is no:
            return yes if yes is no or test.imm else no
        if yes.bits == 32 and yes.limit <= 1 and no.limit <= 1:
            if no.limit == 0:
                return self.apply("and", test, yes)
            if yes.op == "const" and yes.imm == 1:
                return self.apply("or", test, no)
        return None

    def _without_negation(self, op: str, a: Node, b: Node) -> Node | None:
        """Turn x + -y into x - y, and -x * y into -(x * y), which a later sum may then absorb."""
        negation, other = (a, b) if a.op == "fneg" else (b, a)
        if negation.op != "fneg" or not negation.varying:
            return None
        if op == "fadd":
            return self.apply("fsub", other, negation.args[0])
        return self.make("fneg", a.bits, [self.apply(op, negation.args[0], other)])

    def _integer(self, op: str, a: Node, b: Node) -> Node | None:
        # As a select, this can become one instruction with its comparison.
        if op == "sub" and a.limit == 0 and b.op in COMPARISONS:
            return self.make("select", 32, [b, self.constant(32, -1), self.constant(32, 0)])
        if b.op == "const" and (simpler := self._with_constant(op, a, b.imm)):
            return simpler
        return self._narrowed(op, a, b) if a.bits == 64 and (a.varying or b.varying) else None

    def _with_constant(self, op: str, a: Node, value: int) -> Node | None:
        if (op, value) == ("mul", 1) or (value == 0 and op in _RIGHT_ZERO_IS_NOTHING):
            return a
        if value == 0 and op in ("mul", "and"):
            return self.constant(a.bits, 0)
        if op == "and" and not value & (value + 1) and a.limit <= value:
            return a
        if op == "sub":
            return self.apply("add", a, -value)
        if op == "mul" and not value & (value - 1):
            return self.apply("shl", a, value.bit_length() - 1)
        if op == "ult" and a.limit < value:
            return self.constant(32, 1)
        if op == a.op and op in ("add", "mul", "and") and a.args[1].op == "const":
            return self.apply(op, a.args[0], self.apply(op, a.args[1], value))
        if op == "xor" and value == 1 and (negated := opposite(a.op, a.args)):
            return self.apply(negated[0], *negated[1])
        # LLVM spells sext(trunc(x)) as a shift up and a shift down.
        shifts_down = op == "ashr" and a.bits == 64 and value <= 32
        if shifts_down and (high := self._high_half(a, _SEARCH_DEPTH)):
            return self.apply("shl", self.make("sext", 64, [high]), 32 - value)
        if op == "and" and a.bits == 64 and value <= MASK[32]:
            return self.make("zext", 64, [self.apply("and", self.truncate(a), value)])
        return None

    def _narrowed(self, op: str, a: Node, b: Node) -> Node | None:
        """Do a 64-bit operation in 32 bits if its values fit, since that takes half the time."""
        if op in ("eq", "ne", "slt", "sle") and self._is_int32(a) and self._is_int32(b):
            return self.apply(op, self.truncate(a), self.truncate(b))
        if a.limit > MASK[32] or b.limit > MASK[32] or (op in ("shl", "lshr") and b.limit > 31):
            return None
        if op in ("eq", "ne", "ult", "ule"):
            return self.apply(op, self.truncate(a), self.truncate(b))
        if op in _UNSIGNED and _limit(op, 64, [a, b]) <= MASK[32]:
            return self.make("zext", 64, [self.apply(op, self.truncate(a), self.truncate(b))])
        return None

    @staticmethod
    def _is_int32(node: Node) -> bool:
        if node.op == "const":
            return signed(node.imm, 32) == signed(node.imm, 64)
        return node.op == "sext" or node.limit <= INT32_MAX

    def truncate(self, node: Node) -> Node:
        return node if node.bits == 32 else self.make("trunc", 32, [node])

    def low_half(self, node: Node, depth: int) -> Node | None:
        """The low 32 bits of a value, if computing them needs no vector of 64-bit values."""
        if node.op in ("zext", "sext"):
            return node.args[0]
        if node.op == "const":
            return self.constant(32, node.imm)
        if not node.varying:
            return self.intern("trunc", 32, [node])
        shifts = node.op == "shl" and node.args[1].limit < 32
        if depth and (shifts or node.op in _LOW_BITS_SUFFICE):
            a = self.low_half(node.args[0], depth - 1)
            b = a and self.low_half(node.args[1], depth - 1)
            return a and b and self.apply(node.op, a, b)
        return None

    def _high_half(self, node: Node, depth: int) -> Node | None:
        """The high 32 bits of a value, if its form shows that the low ones are zero."""
        if node.op == "const":
            return None if node.imm & MASK[32] else self.constant(32, node.imm >> 32)
        if node.op == "shl" and node.args[1].op == "const" and 32 <= node.args[1].imm < 64:
            return self.apply("shl", self.truncate(node.args[0]), node.args[1].imm - 32)
        if depth and node.op in ("add", "sub", "mul"):
            a, b = (self._high_half(arg, depth - 1) for arg in node.args)
            if node.op != "mul":
                return a and b and self.apply(node.op, a, b)
            if factor := a or b:
                return self.apply("mul", factor, self.truncate(node.args[1 if a else 0]))
        return None
