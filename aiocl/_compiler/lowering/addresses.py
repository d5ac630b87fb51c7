"""Splits an address into a uniform base and a varying index.

The index is often the same for every batch, or for every turn of a loop. It is then computed once,
and *surveyed* once: the interpreter notes its range and spacing, to check and move all lanes
together. What is left of the address arithmetic runs on scalars.
"""

from dataclasses import dataclass
from math import gcd

from aiocl._compiler.lowering.algebra import INT32_MAX, Algebra
from aiocl._compiler.lowering.graph import MASK, Node, signed
from aiocl._core.bytecode import Mode

_SEARCH_DEPTH = 8
_LARGEST_SCALE = 1 << 24


@dataclass(slots=True)
class Address:
    """The address `base + extend(index + bias + constant) * scale + displacement`.

    `mode` says how the 32-bit sum is extended to 64 bits, or that it has 64 bits already.
    """

    index: Node
    bias: Node
    base: Node
    scale: int
    displacement: int
    constant: int
    mode: int


class Addresses:
    def __init__(self, algebra: Algebra) -> None:
        self.a = algebra
        self._splits: dict[Node, tuple[Node, Node | None]] = {}

    def uniform(self, address: Node) -> Address:
        a = self.a
        address, displacement = self._peel_constant(address)
        zero = a.constant(32, 0)
        if address.op == "add":
            for base, scaled in (address.args, address.args[::-1]):
                index, scale = self._peel_scale(scaled)
                if index.op in ("sext", "zext"):
                    mode = Mode.UNSIGNED if index.op == "zext" else 0
                    index, constant = self._peel_constant(index.args[0])
                    index, bias = index.args if index.op == "add" else (index, zero)
                    return Address(index, bias, base, scale, displacement, constant, mode)
                if index is not scaled:
                    return Address(zero, index, base, scale, displacement, 0, Mode.WIDE)
        return Address(zero, zero, address, 1, displacement, 0, 0)

    def varying(self, address: Node, small_region: bool) -> Address:
        a = self.a
        base, spread = self.split(address, _SEARCH_DEPTH)
        base, displacement = self._peel_constant(base)
        if spread is None:
            zero = a.constant(32, 0)
            return Address(self._survey(a.splat(zero)), zero, base, 1, displacement, 0, 0)
        index, scale = self._factor(spread, _SEARCH_DEPTH)
        if index.op not in ("sext", "zext") and small_region:
            # In a private or local array the low 32 bits of the index are enough: one that needs
            # more has already failed Clang's bounds check.
            narrow = a.low_half(index, _SEARCH_DEPTH)
            index = a.intern("sext", 64, [narrow]) if narrow else index
        if index.op not in ("sext", "zext"):
            return Address(self._survey(index), index, base, scale, displacement, 0, Mode.WIDE)
        mode = Mode.UNSIGNED if index.op == "zext" else 0
        bias, lanes = self.split(index.args[0], _SEARCH_DEPTH)
        assert lanes is not None
        bias, constant = self._peel_constant(bias)
        return Address(self._survey(lanes), bias, base, scale, displacement, constant, mode)

    def _survey(self, index: Node) -> Node:
        return self.a.intern("survey", 32, [index])

    def split(self, node: Node, depth: int) -> tuple[Node, Node | None]:
        """Split `node` into a uniform and a varying part, whose sum wraps around to `node`."""
        if not node.varying:
            return node, None
        if node not in self._splits:
            parts = self._split(node, depth - 1) if depth else None
            self._splits[node] = parts or (self.a.constant(node.bits, 0), node)
        return self._splits[node]

    def _split(self, node: Node, depth: int) -> tuple[Node, Node] | None:
        a, op = self.a, node.op
        if op in ("add", "sub"):
            (left, x), (right, y) = (self.split(arg, depth) for arg in node.args)
            spread = a.apply(op, x or a.constant(node.bits, 0), y) if y else x
            assert spread is not None
            return a.apply(op, left, right), spread
        if op in ("mul", "shl") and not node.args[1].varying:
            uniform, spread = self.split(node.args[0], depth)
            assert spread is not None
            parts = a.apply(op, uniform, node.args[1]), a.apply(op, spread, node.args[1])
            return parts if parts[1].varying else None
        if op == "zext":
            uniform, spread = self.split(node.args[0], depth)
            if spread is not None and uniform.limit + spread.limit <= MASK[32]:
                return a.make("zext", 64, [uniform]), a.make("zext", 64, [spread])
        return None

    def _peel_constant(self, node: Node) -> tuple[Node, int]:
        if node.op == "add" and node.args[1].op == "const":
            constant = signed(node.args[1].imm, node.bits)
            if abs(constant) <= INT32_MAX:
                return node.args[0], constant
        return node, 0

    @staticmethod
    def _peel_scale(node: Node) -> tuple[Node, int]:
        scale = 1
        while node.op in ("mul", "shl") and node.args[1].op == "const":
            factor = node.args[1].imm if node.op == "mul" else 1 << node.args[1].imm % node.bits
            if not 0 < scale * factor <= _LARGEST_SCALE:
                break
            node, scale = node.args[0], scale * factor
        return node, scale

    def _factor(self, node: Node, depth: int) -> tuple[Node, int]:
        """Split `node` into an index and the largest constant factor that its expression shows."""
        a = self.a
        if node.bits == 32 and node.limit == MASK[32]:
            # The value may have wrapped around at 32 bits. The index times the factor is computed
            # in 64 bits and would not wrap, so it could give another address.
            return node, 1
        node, scale = self._peel_scale(node)
        if node.op == "zext" and depth:
            inner, factor = self._factor(node.args[0], depth - 1)
            if 1 < factor <= _LARGEST_SCALE // scale:
                return a.make("zext", 64, [inner]), scale * factor
        if node.op == "add" and depth:
            (x, p), (y, q) = (self._factor(arg, depth - 1) for arg in node.args)
            common = gcd(p, q)
            if 1 < common <= _LARGEST_SCALE // scale:
                x, y = a.apply("mul", x, p // common), a.apply("mul", y, q // common)
                return a.apply("add", x, y), scale * common
        return node, scale
