"""Appends operations to a block.

A node has 32 or 64 bits, and the IR has integers of any width. A narrower integer is held in the
low bits of a node, its *container*, whose other bits are zero.
"""

from collections.abc import Callable, Sequence
from typing import Any

from aiocl._compiler.lowering.comparisons import COMPARISONS
from aiocl._compiler.lowering.folding import fold
from aiocl._compiler.lowering.graph import Access, Block, Function, Node

_SIGNED_INPUTS = frozenset({"sdiv", "smin", "smax", "slt", "sle"})
_MAY_OVERFLOW = frozenset({"add", "sub", "mul", "shl", "ashr", "sdiv", "udiv", "smin", "smax"})


def container(width: int) -> int:
    return 32 if width <= 32 else 64


class Builder:
    def __init__(self, function: Function, block: Block) -> None:
        self.function = function
        self.block = block
        self.line = ""
        self.constant = function.constant

    def new_block(self) -> Block:
        self.function.blocks.append(Block(self.line))
        return self.function.blocks[-1]

    def make(self, op: str, bits: int, args: list[Node], imm: Any = None) -> Node:
        if args and args[0].op == "const" and (value := fold(op, bits, args)) is not None:
            return self.constant(bits, value)
        return self.block.add(Node(op, bits, args, imm, self.line))

    def apply(self, op: str, first: Node, *others: Node | int) -> Node:
        """An operation whose operands all have the width of the first."""
        bits = first.bits
        args = [first, *[x if isinstance(x, Node) else self.constant(bits, x) for x in others]]
        return self.make(op, 32 if op in COMPARISONS else bits, args)

    def select(self, condition: Node, yes: Node, no: Node) -> Node:
        if condition.op == "const":
            return yes if condition.imm else no
        return self.make("select", yes.bits, [condition, yes, no])

    def wrap(self, value: Node, width: int) -> Node:
        """Clear the bits of the container above the low `width`."""
        return value if width == value.bits else self.apply("and", value, (1 << width) - 1)

    def spread_sign(self, value: Node, width: int) -> Node:
        """Fill the rest of the container with the sign of a `width`-bit value."""
        spare = value.bits - width
        if width == 1:
            return self.apply("sub", self.constant(value.bits, 0), value)
        return self.apply("ashr", self.apply("shl", value, spare), spare) if spare else value

    def integer(self, op: str, width: int, a: Node, b: Node) -> Node:
        """An operation on integers of `width` bits."""
        if op in ("urem", "srem"):
            quotient = self.integer(op[0] + "div", width, a, b)
            # a + quotient * -b can be one instruction, while a - quotient * b cannot.
            negated = self.apply("sub", self.constant(b.bits, 0), b)
            return self.wrap(self.apply("add", a, self.apply("mul", quotient, negated)), width)
        if width == a.bits:
            return self.apply(op, a, b)
        if op in _SIGNED_INPUTS or op == "ashr":
            a = self.spread_sign(a, width)
            b = b if op == "ashr" else self.spread_sign(b, width)
        result = self.apply(op, a, b)
        return self.wrap(result, width) if op in _MAY_OVERFLOW else result

    def resize(self, value: Node, width: int, to: int, is_signed: bool = False) -> Node:
        is_signed = is_signed and to > width
        if is_signed:
            value = self.spread_sign(value, width)
        if value.bits != container(to):
            op = "trunc" if value.bits == 64 else "sext" if is_signed else "zext"
            value = self.make(op, container(to), [value])
        return self.wrap(value, to) if is_signed or to < width else value

    def regroup(self, parts: Sequence[tuple[Node, int]], widths: Sequence[int]) -> list[Node]:
        """Cut the bits of `parts`, low ones first, into values of other widths."""
        results, index, used = [], 0, 0
        for width in widths:
            result, filled = None, 0
            while filled < width:
                piece, size = parts[index]
                count = min(size - used, width - filled)
                if used:
                    piece = self.apply("lshr", piece, used)
                piece = self.resize(self.resize(piece, size - used, count), count, width)
                if result is not None:
                    piece = self.apply("or", result, self.apply("shl", piece, filled))
                result, filled, used = piece, filled + count, used + count
                if used == size:
                    index, used = index + 1, 0
            assert result is not None
            results.append(result)
        return results

    def offset(self, pointer: Node, distance: Node | int) -> Node:
        if isinstance(distance, int):
            if not distance:
                return pointer
            distance = self.constant(64, distance)
        return self.make("offset", 64, [pointer, distance])

    def load(self, address: Node, width: int, access: Access) -> Node:
        size = (width + 7) // 8
        if size & (size - 1):  # such as i24: read the bytes that are there, and no more
            parts = [(self.load(self.offset(address, i), 8, access.at(i)), 8) for i in range(size)]
            return self.regroup(parts, [width])[0]
        value = self.make("load", container(width), [address], Access(size, *access[1:]))
        return self.wrap(value, width) if width % 8 else value

    def store(self, address: Node, value: Node, width: int, access: Access) -> None:
        size = (width + 7) // 8
        if size & (size - 1):
            for i, byte in enumerate(self.regroup([(value, size * 8)], [8] * size)):
                self.store(self.offset(address, i), byte, 8, access.at(i))
        else:
            self.make("store", 0, [address, value], Access(size, *access[1:]))

    def branch(self, condition: Node, yes: Block, no: Block) -> None:
        self.block.line = self.line
        if condition.op == "const" or yes is no:
            self.block.successors = [yes if yes is no or condition.imm else no]
        else:
            self.block.condition, self.block.successors = condition, [yes, no]

    def repeat(self, count: Node, body: Callable[[Node], None]) -> None:
        """Run `body` on each number below `count`, and carry on in a new block."""
        before, test, inside, after = self.block, *(self.new_block() for _ in range(3))
        before.successors = [test]
        counter = test.add_phi(64, [self.constant(64, 0)], [before])
        self.block = test
        self.branch(self.apply("ult", counter, count), inside, after)
        self.block = inside
        body(counter)
        counter.args.append(self.apply("add", counter, 1))
        counter.sources.append(self.block)
        self.block.successors = [test]
        self.block = after
