"""LLVM's casts and comparisons, in terms of the instruction table's."""

from aiocl._compiler.ir import Type
from aiocl._compiler.lowering import halves
from aiocl._compiler.lowering.builder import Builder, container
from aiocl._compiler.lowering.graph import Node

_RESIZES = ("zext", "sext", "trunc", "ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast")
# These of LLVM's predicates for floats are computed by negating another.
_BY_NEGATION = {"ult": "oge", "ule": "ogt", "ugt": "ole", "uge": "olt", "ueq": "one", "ord": "uno"}


def convert(b: Builder, op: str, nodes: list[Node], source: Type, target: Type) -> list[Node]:
    if op != "bitcast":
        return [_convert(b, op, node, source.bits, target.bits) for node in nodes]
    if source.bits == target.bits:
        return nodes
    return b.regroup([(node, source.bits) for node in nodes], [target.bits] * target.count)


def _convert(b: Builder, op: str, node: Node, width: int, to: int) -> Node:
    if op in _RESIZES:
        return b.resize(node, width, to, is_signed=op == "sext")
    if width == 16 and op.startswith("fp"):
        node, width = halves.widen(b, node), 32
    if op == "fpext":
        return node if to == width else b.make(op, to, [node])
    if op.startswith("fpto"):
        kind = "u" if op == "fptoui" and to == container(to) else "i"
        return b.wrap(b.make(f"{kind}{container(to)}_from_f", container(to), [node]), to)
    if to == 16:
        # An integer that a float has to round is too large for a half either way.
        return halves.narrow(b, node if op == "fptrunc" else _convert(b, op, node, width, 32))
    if op == "fptrunc":
        return b.make(op, to, [node])
    if op == "sitofp":
        node = b.spread_sign(node, width)
    return b.make(f"f{to}_from_{'u' if op == 'uitofp' and width == node.bits else 'i'}", to, [node])


def compare(b: Builder, predicate: str, type_: Type, x: Node, y: Node) -> Node:
    if type_.is_float and predicate in _BY_NEGATION:
        return b.apply("xor", compare(b, _BY_NEGATION[predicate], type_, x, y), 1)
    if predicate[1] == "g":
        predicate, x, y = f"{predicate[0]}l{predicate[2]}", y, x
    if not type_.is_float:
        return b.integer(predicate, type_.bits, x, y)
    if type_.bits == 16:
        x, y = halves.widen(b, x), halves.widen(b, y)
    if predicate in ("true", "false"):
        return b.constant(32, predicate == "true")
    if predicate == "one":
        return b.apply("or", b.apply("flt", x, y), b.apply("flt", y, x))
    return b.apply("funo" if predicate == "uno" else f"f{predicate[1:]}", x, y)
