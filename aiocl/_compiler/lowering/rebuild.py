"""Makes every pure node again through `Algebra`, which simplifies it and takes it out of its block.

The nodes that stay in their blocks are restated in the interpreter's terms. Above all, the pointer
of each access becomes the parts of an `Address`.
"""

from typing import NamedTuple

from aiocl._compiler.lowering.addresses import Addresses
from aiocl._compiler.lowering.algebra import Algebra
from aiocl._compiler.lowering.code import Variant
from aiocl._compiler.lowering.divergence import varies_by_itself
from aiocl._compiler.lowering.graph import MASK, PINNED, Function, Node, Region
from aiocl._core.bytecode import (
    ALIGNMENT_SHIFT,
    ATOMICS,
    GEOMETRY,
    MAX_LANES,
    OPERATION_SHIFT,
    PATTERNS,
    TYPE_SHIFT,
    Mode,
    Storage,
    tagged_start,
)


class MemoryOperands(NamedTuple):
    """The `imm` of a rebuilt access. Its arguments are the index, bias, base, region and values."""

    size: int
    is_kept: bool
    immediates: tuple[int, int, int, int]
    """The scale, displacement, constant and mode of its `Address`."""


def rebuild(function: Function, variant: Variant) -> Algebra:
    return _Rebuilder(function, variant).run()


def _always_passes(node: Node) -> bool:
    if node.op not in ("check", "alert", "tap") or node.args[0].op != "const":
        return False
    return bool(node.args[0].imm != node.imm[1]) if node.op == "check" else not node.args[0].imm


class _Rebuilder:
    def __init__(self, function: Function, variant: Variant) -> None:
        self.function, self.variant = function, variant
        self.a = Algebra(function)
        self.addresses = Addresses(self.a)
        self.new: dict[Node, Node] = {}
        self.regions = list(function.regions)

    def value(self, node: Node) -> Node:
        return self.a.constant(node.bits, node.imm) if node.op == "const" else self.new[node]

    def run(self) -> Algebra:
        a = self.a
        for block in self.function.blocks:
            self.function.checkpoint()
            for phi in block.phis:
                self.new[phi], phi.limit, phi.order = phi, MASK[phi.bits], a.order
            nodes, block.nodes = block.nodes, []
            for node in nodes:
                a.line, a.order = node.line, a.order + 1
                args = [self.value(arg) for arg in node.args]
                if node.op not in PINNED:
                    self.new[node] = self.pure(node, args)
                    continue
                node.args, node.order, node.limit = args, a.order, MASK[node.bits]
                if node.op in ("load", "store", "atomic"):
                    self.restate_access(node)
                elif node.op == "exchange":
                    node.args, node.limit = [a.splat(arg) for arg in args], args[0].limit
                elif node.op == "combine":
                    node.args = [a.splat(args[0]), args[1]]
                if not _always_passes(node):
                    self.new[node] = block.add(node)
            if block.condition is not None:
                block.condition = self.value(block.condition)
        for block in self.function.blocks:
            for phi in block.phis:
                phi.args = [self.value(arg) for arg in phi.args]
        return a

    def pure(self, node: Node, args: list[Node]) -> Node:
        if node.op == "query":
            return self.query(node, *node.imm)
        if node.op == "address":
            return self.address(node.imm)
        if node.op == "is_constant":
            return self.a.constant(32, args[0].op == "const")
        if node.op == "argument":
            return self.a.leaf("argument", node.bits, node.imm, (1 << 8 * node.imm[1]) - 1)
        return self.a.make("add" if node.op == "offset" else node.op, node.bits, args, node.imm)

    def address(self, region: Region) -> Node:
        number = self.function.regions[region]
        if region.storage >= Storage.LOCAL:
            return self.a.constant(64, tagged_start(number))
        if region.storage == Storage.BUFFER:
            return self.a.leaf("argument", 64, (region.reference, 8), MASK[64])
        return self.a.leaf("region_start", 64, (number,), MASK[64])

    def query(self, node: Node, name: str, axis: int) -> Node:
        a = self.a
        if self.function.splits_groups and name in ("local_id", "local_size"):
            uniform = self.in_split_group(name, axis)
        elif name == "local_id":
            uniform = a.constant(64, 0)
        elif name == "local_size" and axis and self.variant == Variant.ROWS:
            uniform = a.constant(64, 1)
        else:
            uniform = self.geometry("origin" if name == "global_id" else name, axis)
        if not varies_by_itself(node, self.variant):
            return uniform
        which = {"global_id": "lane", "local_id": "local_id", "group_id": "group_in_batch"}[name]
        pattern = a.leaf("pattern", 32, (PATTERNS.index(which), axis), MAX_LANES - 1)
        return a.apply("add", a.make("zext", 64, [pattern]), uniform)

    def geometry(self, name: str, axis: int) -> Node:
        row = GEOMETRY.index(name)
        block = self.function.blocks[0] if row >= GEOMETRY.index("origin") else None
        limit = MAX_LANES if name.endswith(("local_size", "group_size", "work_dim")) else MASK[64]
        return self.a.leaf("geometry", 64, (row * 3 + axis,), limit, block)

    def in_split_group(self, name: str, axis: int) -> Node:
        """The first local id of a batch that may be only a part of its group, or the local size."""
        a, full_size = self.a, self.geometry("enqueued_local_size", axis)
        before = a.apply("mul", self.geometry("group_id", axis), full_size)
        if name == "local_size":
            left = a.apply("sub", self.geometry("global_size", axis), before)
            return a.apply("umin", full_size, left)
        first = a.apply("add", self.geometry("global_offset", axis), before)
        return a.apply("sub", self.geometry("origin", axis), first)

    def restate_access(self, node: Node) -> None:
        a, access = self.a, node.imm
        pointer, *values, region = node.args
        if node.op == "store":
            node.varying = varies_by_itself(node, self.variant)
            node.varying |= any(arg.varying for arg in node.args)
            # A narrow store drops the high bits by itself.
            if values[0].op == "and" and values[0].args[1].imm == (1 << 8 * access.size) - 1:
                values = [values[0].args[0]] if values[0].args[1].op == "const" else values
        if node.varying:
            known = region.op == "const" and region.imm < len(self.regions)
            small = known and self.regions[region.imm].storage >= Storage.LOCAL
            address = self.addresses.varying(pointer, small and not self.function.scrutiny)
            values = [a.splat(value) for value in values]
        else:
            address = self.addresses.uniform(pointer)
        mode = address.mode | Mode.REGION_VARIES * region.varying | Mode.ATOMIC * access.atomic
        mode |= Mode.VOLATILE * access.volatile | access.mode | access.type << TYPE_SHIFT
        mode |= min(access.align.bit_length() - 1, 15) << ALIGNMENT_SHIFT
        if node.op == "atomic":
            mode |= ATOMICS.index(access.operation) << OPERATION_SHIFT
        elif node.op == "load":
            node.limit = (1 << 8 * access.size) - 1
        node.args = [address.index, address.bias, address.base, region, *values]
        immediates = address.scale, address.displacement, address.constant, int(mode)
        node.imm = MemoryOperands(access.size, access.is_kept, immediates)
