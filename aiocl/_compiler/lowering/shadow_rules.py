"""Works out which bits of an operation's result are unspecified, from those of its operands.

Most operations make their whole result unspecified. Those that only move or mask bits are followed
bit by bit, since they pack values into words and take them out again.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.comparisons import COMPARISONS
from aiocl._compiler.lowering.folding import fold
from aiocl._compiler.lowering.graph import MASK, Combining, Node

_MOVES = frozenset({"shl", "lshr", "ashr", "rotl", "zext", "sext", "trunc", "bswap"})
_LOW_BYTE = 0xFF


class Shadow(NamedTuple):
    """What is unspecified of a value. A value that is always specified has None instead."""

    origin: Node
    """0 in the lanes where all of the value is specified."""
    mask: Node | int | None
    """The unspecified bits. A number holds wherever `origin` is not 0. None means that the low byte
    of `origin` tells the bytes, as it does in memory.
    """


class Rules:
    def __init__(self, builder: Builder) -> None:
        self.b = builder

    def origin(self, shadow: Shadow | None) -> Node:
        return shadow.origin if shadow else self.b.constant(32, 0)

    def mask(self, shadow: Shadow | None, bits: int) -> Node:
        b = self.b
        if shadow is None:
            return b.constant(bits, 0)
        if shadow.mask is None:
            return b.make("narrow_mask" if bits == 32 else "wide_mask", bits, [shadow.origin])
        if isinstance(shadow.mask, Node):
            return shadow.mask
        is_unspecified = b.apply("ne", shadow.origin, 0)
        return b.select(is_unspecified, b.constant(bits, shadow.mask), b.constant(bits, 0))

    def for_memory(self, shadow: Shadow) -> Node:
        """The one word that the watch takes. It ignores the low byte if the rest is 0."""
        b, (origin, mask) = self.b, shadow
        if mask is None:
            return origin
        if isinstance(mask, int):
            low = b.constant(32, sum(bool(mask >> 8 * at & 0xFF) << at for at in range(8)))
        else:
            low = b.make("masked_bytes", 32, [mask])
        return b.apply("or", b.apply("and", origin, ~_LOW_BYTE), low)

    def merged(self, shadows: Sequence[Shadow | None]) -> Node:
        """The origin of one of the shadows that are not 0, and a firm one if there is any."""
        origins = dict.fromkeys(shadow.origin for shadow in shadows if shadow)
        return reduce(lambda x, y: self.b.apply("umax", x, y), origins)

    def result(self, node: Node, shadows: list[Shadow | None]) -> Shadow | None:
        """`shadows` are those of the node's arguments, and are not all None."""
        if node.op == "select":
            return self._select(node, *shadows)
        if node.op == "exchange":
            return self._exchanged(node, *shadows)
        if node.op == "combine":
            return shadows[0] and self._combined(node, shadows[0])
        if node.op in ("and", "or") and node.args[1].op == "const" and shadows[0]:
            kept = node.args[1].imm ^ (0 if node.op == "and" else MASK[node.bits])
            return self._moved(node, shadows[0], "and", [self.b.constant(node.bits, kept)])
        if node.op in ("and", "or", "xor"):
            return self._bitwise(node, *shadows)
        if node.op in _MOVES and shadows[0] and not any(shadows[1:]):
            return self._moved(node, shadows[0], node.op, node.args[1:])
        if node.op == "add" and any(arg.op == "shl" for arg in node.args):
            return self._packing_sum(node, shadows)
        if node.op == "mul":
            shadows = [
                self._unless_zero(shadows[i], node.args[1 - i], shadows[1 - i]) for i in (0, 1)
            ]
        if not any(shadows):
            return None
        if node.op == "to_half":  # The rest of its word may come to hold another half.
            return Shadow(self.merged(shadows), 0xFFFF)
        return Shadow(self.merged(shadows), 1 if node.op in COMPARISONS else MASK[node.bits])

    def decided_by(self, origin: Node, shadow: Shadow | None, bits: int) -> Shadow:
        """The shadow of a value that was chosen by a test, whose origin is given."""
        choice = Shadow(origin, MASK[bits])
        if shadow is None or shadow.mask == choice.mask:
            return Shadow(self.merged([choice, shadow]), choice.mask)
        mask = self.b.apply("or", self.mask(choice, bits), self.mask(shadow, bits))
        return Shadow(self.merged([choice, shadow]), mask)

    def _select(
        self, node: Node, test: Shadow | None, yes: Shadow | None, no: Shadow | None
    ) -> Shadow | None:
        b, chosen = self.b, None
        if yes or no:
            origin = b.select(node.args[0], self.origin(yes), self.origin(no))
            mask = _common_mask(yes, no)
            if mask is False:
                masks = self.mask(yes, node.bits), self.mask(no, node.bits)
                mask = b.select(node.args[0], *masks)
            chosen = Shadow(origin, mask)
        return self.decided_by(test.origin, chosen, node.bits) if test else chosen

    def _exchanged(self, node: Node, value: Shadow | None, index: Shadow | None) -> Shadow | None:
        """A shadow goes to another lane along with its value."""

        def exchange(part: Node) -> Node:
            return self.b.make("exchange", part.bits, [part, node.args[1]])

        if value:
            mask = exchange(value.mask) if isinstance(value.mask, Node) else value.mask
            value = Shadow(exchange(value.origin), mask)
        return self.decided_by(index.origin, value, node.bits) if index else value

    def _combined(self, node: Node, shadow: Shadow) -> Shadow:
        """Votes and ballots are bitwise, so a lane's unspecified bit spoils no other's."""
        b, (values, cluster), how = self.b, node.args, node.imm

        def combine(operation: str, part: Node) -> Node:
            alike = Combining(operation, part.bits, how.extent)
            return b.make("combine", part.bits, [part, cluster], alike)

        origin = combine("umax", shadow.origin)
        if how.operation not in ("and", "or", "xor"):
            return Shadow(origin, (1 << how.width) - 1)
        masks = self.mask(shadow, node.bits)
        mask = combine("or", masks)
        if how.operation != "xor":  # Any lane's specified bit may settle the result.
            settling = values if how.operation == "or" else b.apply("xor", values, -1)
            settled = combine("or", b.apply("and", settling, b.apply("xor", masks, -1)))
            mask = b.apply("and", mask, b.apply("xor", settled, -1))
        return self._where(mask, origin)

    def _moved(self, node: Node, shadow: Shadow, op: str, others: list[Node]) -> Shadow | None:
        """Do to the mask what an operation does to the value."""
        b, bits = self.b, node.args[0].bits
        if isinstance(shadow.mask, int):
            mask = fold(op, node.bits, [b.constant(bits, shadow.mask), *others])
            if op == "rotl" and shadow.mask == MASK[bits]:
                mask = shadow.mask
            if mask is not None:
                return Shadow(shadow.origin, mask) if mask else None
        if op == "zext" and shadow.mask is None:
            return shadow
        moved = b.make(op, node.bits, [self.mask(shadow, bits), *others])
        loses_bits = op not in ("zext", "sext", "rotl", "bswap")
        return self._where(moved, shadow.origin) if loses_bits else Shadow(shadow.origin, moved)

    def _bitwise(self, node: Node, left: Shadow | None, right: Shadow | None) -> Shadow | None:
        b, origin = self.b, self.merged([left, right])
        if node.op == "xor" and not (left and right):
            return left or right
        if node.op == "xor" and type(common := _common_mask(left, right)) is int:
            return Shadow(origin, common)
        masks = self.mask(left, node.bits), self.mask(right, node.bits)
        if node.op == "xor":
            return Shadow(origin, b.apply("or", *masks))
        # A bit of one operand matters unless the other has a specified bit that settles the result.
        parts = []
        for mine, theirs, shadow in ((0, 1, left), (1, 0, right)):
            if shadow:
                other = node.args[theirs]
                other = other if node.op == "and" else b.apply("xor", other, -1)
                parts.append(b.apply("and", masks[mine], b.apply("or", other, masks[theirs])))
        return self._where(reduce(lambda x, y: b.apply("or", x, y), parts), origin)

    def _packing_sum(self, node: Node, shadows: list[Shadow | None]) -> Shadow:
        """In `(word << 8) + byte`, carries spread an unspecified bit only upwards."""
        b = self.b
        mask = b.apply("or", *(self.mask(shadow, node.bits) for shadow in shadows))
        spread = b.apply("or", mask, b.apply("sub", b.constant(node.bits, 0), mask))
        return Shadow(self.merged(shadows), spread)

    def _unless_zero(
        self, shadow: Shadow | None, factor: Node, its: Shadow | None
    ) -> Shadow | None:
        """Multiplying an integer by a specified zero is a way to discard it."""
        if shadow is None or factor.op == "const":
            return shadow if factor.imm != 0 else None
        b = self.b
        matters = b.apply("ne", factor, 0)
        matters = b.apply("or", matters, b.apply("ne", its.origin, 0)) if its else matters
        return shadow._replace(origin=b.select(matters, shadow.origin, b.constant(32, 0)))

    def _where(self, mask: Node, origin: Node) -> Shadow:
        b = self.b
        return Shadow(b.select(b.apply("ne", mask, 0), origin, b.constant(32, 0)), mask)


def _common_mask(one: Shadow | None, other: Shadow | None) -> Node | int | None:
    """The `mask` that serves for both shadows, or False if only a new node would."""
    masks = {shadow.mask for shadow in (one, other) if shadow}
    mask = masks.pop()
    return False if masks or isinstance(mask, Node) else mask
