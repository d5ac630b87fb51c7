"""The operations of IR whose result depends on their operands alone, as nodes of the graph.

A value is a list of nodes, one for each of its scalars. Instructions and constant expressions both
come here, so whatever can be computed in one can be computed in the other.
"""

from collections.abc import Callable
from functools import partial

from aiocl._compiler import ir
from aiocl._compiler.lowering import halves, intrinsics
from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.conversions import compare, convert
from aiocl._compiler.lowering.errors import UnsupportedIR
from aiocl._compiler.lowering.graph import Node

Scalars = list[Node]


def require_supported(type_: ir.Type) -> ir.Type:
    """Refuse a type with a scalar that no register holds."""
    if type_.element is not None:
        require_supported(type_.element)
    elif type_.bits > 64 or type_ is ir.BFLOAT:
        raise UnsupportedIR(f"the type {ir.write_type(type_)} is not supported")
    for field in type_.fields:
        require_supported(field)
    return type_


def _binary(b: Builder, operation: ir.Operation, left: Scalars, right: Scalars) -> Scalars:
    op, type_ = operation.opcode, operation.operands[0].type
    if "disjoint" in operation.flags:
        op = "add"  # the same as this `or`, and the analysis of addresses understands a sum
    pairs = zip(left, right, strict=True)
    if not type_.is_float:
        return [b.integer(op, type_.bits, x, y) for x, y in pairs]
    return [_real(op, b, type_.bits, x, y) for x, y in pairs]


def _real(op: str, b: Builder, width: int, x: Node, y: Node) -> Node:
    if width == 16:
        return halves.in_float(partial(_real, op), b, width, x, y)
    return intrinsics.math("fmod", b, width, x, y) if op == "frem" else b.apply(op, x, y)


def _negate(b: Builder, operation: ir.Operation, nodes: Scalars) -> Scalars:
    if operation.operands[0].type.bits == 16:
        return [b.apply("xor", node, halves.SIGN) for node in nodes]
    return [b.apply("fneg", node) for node in nodes]


def _cast(b: Builder, operation: ir.Operation, nodes: Scalars) -> Scalars:
    op = operation.opcode
    op = "sitofp" if op == "uitofp" and "nneg" in operation.flags else op
    return convert(b, op, nodes, operation.operands[0].type, require_supported(operation.type))


def _compare(b: Builder, operation: ir.Operation, left: Scalars, right: Scalars) -> Scalars:
    predicate, type_ = operation.flags[-1], operation.operands[0].type
    return [compare(b, predicate, type_, x, y) for x, y in zip(left, right, strict=True)]


def _select(b: Builder, _: ir.Operation, tests: Scalars, yes: Scalars, no: Scalars) -> Scalars:
    return [b.select(tests[i % len(tests)], yes[i], no[i]) for i in range(len(yes))]


def _extract_element(b: Builder, _: ir.Operation, nodes: Scalars, indices: Scalars) -> Scalars:
    index, result = indices[0], nodes[0]
    if index.op == "const":
        return [nodes[index.imm % len(nodes)]]
    for i, node in enumerate(nodes[1:], 1):
        result = b.select(b.apply("eq", index, i), node, result)
    return [result]


def _insert_element(
    b: Builder, _: ir.Operation, nodes: Scalars, new: Scalars, indices: Scalars
) -> Scalars:
    index = indices[0]
    if index.op == "const":
        return [new[0] if i == index.imm else old for i, old in enumerate(nodes)]
    return [b.select(b.apply("eq", index, i), new[0], old) for i, old in enumerate(nodes)]


def _shuffle(b: Builder, _: ir.Operation, low: Scalars, high: Scalars, mask: Scalars) -> Scalars:
    both, undefined = low + high, b.function.undefined
    return [undefined[low[0].bits] if i is undefined[32] else both[i.imm] for i in mask]


def _member(
    b: Builder, operation: ir.Operation, nodes: Scalars, new: Scalars | None = None
) -> Scalars:
    start, type_ = 0, operation.operands[0].type
    for index in map(int, operation.suffix):
        start += sum(len(type_.member(i)[1].leaves) for i in range(index))
        type_ = type_.member(index)[1]
    end = start + len(type_.leaves)
    return nodes[start:end] if new is None else nodes[:start] + new + nodes[end:]


def _element_pointer(b: Builder, operation: ir.Operation, *operands: Scalars) -> Scalars:
    """If any operand is a vector, so is the result, and the scalar operands count for each part."""
    results = []
    for part in range(max(map(len, operands))):
        pointer, *indices = (nodes[part % len(nodes)] for nodes in operands)
        fixed, outer = 0, None
        for index, operand in zip(indices, operation.operands[1:], strict=True):
            index = b.resize(index, operand.type.bits, 64, is_signed=True)
            count = index.imm if index.op == "const" else 0
            if outer is None:  # the first index steps over whole values of the type
                offset, outer = count * operation.type.size, operation.type
            else:
                offset, outer = outer.member(count)
            fixed += offset
            if index.op != "const":
                pointer = b.offset(pointer, b.apply("mul", index, outer.size))
        results.append(b.offset(pointer, fixed % (1 << 64)))
    return results


COMPUTATIONS: dict[str, Callable[..., Scalars]] = {
    **dict.fromkeys(ir.BINARY_OPCODES, _binary),
    **dict.fromkeys(ir.CAST_OPCODES, _cast),
    **dict.fromkeys(("icmp", "fcmp"), _compare),
    **dict.fromkeys(("extractvalue", "insertvalue"), _member),
    "fneg": _negate,
    "freeze": lambda b, operation, nodes: nodes,
    "select": _select,
    "extractelement": _extract_element,
    "insertelement": _insert_element,
    "shufflevector": _shuffle,
    "getelementptr": _element_pointer,
}
"""Each takes a builder, the operation, and the scalars of each operand."""
