"""Adds the `tap` nodes, by which a kernel that is built for debugging tells what it does.

A tap has a `Point` as its `imm`. Its arguments are a test, which says the lanes that it concerns,
and the address and value of a store.
"""

from functools import reduce

from aiocl._compiler import ir
from aiocl._compiler.lowering import halves
from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.graph import Function, Node
from aiocl._compiler.lowering.keeping import Keeping
from aiocl._compiler.lowering.symbols import Point, TypeKind
from aiocl._core.bytecode import Tap

Argument = tuple[ir.Type, list[Node]]
MARKS = frozenset({ir.ENTER, ir.STEP, ir.BRANCH})
# These built-ins may give a NaN that none of the work-item's own operands had.
_PASS_ON = ("vload", "read_image", "atom", "sub_group", "work_group")


def _tap(b: Builder, point: Point, test: Node | None = None, *stored: Node) -> None:
    args = [test or b.constant(32, 1), *(stored or [b.constant(64, 0)] * 2)]
    b.block.add(Node("tap", 0, args, point, b.line))


def tap_mark(b: Builder, mark: str, args: list[Argument]) -> None:
    if mark != ir.BRANCH:
        _tap(b, Point(Tap.STEP if mark == ir.STEP else Tap.CALL))
        return
    chosen, ways, branch = (nodes[0] for _, nodes in args)
    for way in range(ways.imm):
        _tap(b, Point(Tap.ARM, branch=branch.imm, way=way), b.apply("eq", chosen, way))


def tap_result(b: Builder, keeping: Keeping, operation: str, args: list[Argument]) -> None:
    """The operands go into slots that all such taps share, from where a snapshot takes them."""
    result, *operands = args
    described, position = [], 0
    for type_, nodes in operands:
        slots = []
        for position, node in enumerate(nodes, position + 1):  # noqa: B020
            slots.append(keeping.slot((position, node.bits), node.bits))
            b.block.add(Node("keep", 0, [node], (slots[-1], None), b.line))
        kind = {ir.Kind.POINTER: TypeKind.POINTER, ir.Kind.HANDLE: TypeKind.OPAQUE}.get(
            type_.kind, TypeKind.FLOAT if type_.is_float else TypeKind.SIGNED
        )
        described.append((kind, max(type_.bits // 8, 1), tuple(slots)))
    test = _has_nan(b, [result])
    if not operation.startswith(_PASS_ON):
        test = b.apply("shl", test, b.apply("xor", _has_nan(b, operands), 1))
    _tap(b, Point(Tap.NAN, operation=operation, operands=tuple(described)), test)


def _has_nan(b: Builder, values: list[Argument]) -> Node:
    reals = [
        halves.widen(b, node) if type_.bits == 16 else node
        for type_, nodes in values
        for node in nodes
        if type_.is_float
    ]
    tests = [b.apply("funo", real, real) for real in reals]
    return reduce(lambda x, y: b.apply("or", x, y), tests, b.constant(32, 0))


def tap_stores(function: Function) -> None:
    for block in function.blocks:
        b, nodes, block.nodes = Builder(function, block), block.nodes, []
        for node in nodes:
            block.nodes.append(node)
            if node.op in ("store", "atomic") and not node.imm.is_implicit:
                b.line, access = node.line, node.imm
                point = Point(Tap.STORE, -1, access.size, access.is_float, access.continues)
                test, value = _update(b, node) if node.op == "atomic" else (None, node.args[1])
                _tap(b, point, test, node.args[0], b.resize(value, value.bits, 8 * point.size))


def _update(b: Builder, old: Node) -> tuple[Node | None, Node]:
    """In which lanes an atomic writes, if not in all, and the value that it leaves."""
    operation, operand = old.imm.operation, old.args[1]
    if operation == "cmpxchg":
        return b.apply("eq", old, old.args[2]), operand
    if operation == "xchg":
        return None, operand
    if operation == "nand":
        return None, b.apply("xor", b.apply("and", old, operand), -1)
    return None, b.apply({"min": "smin", "max": "smax"}.get(operation, operation), old, operand)
