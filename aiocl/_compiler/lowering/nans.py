"""Makes every NaN that arithmetic gives the same NaN, wherever its bits could be seen.

The sign and payload that a processor gives a NaN depend on the order of the operands, and on which
negations were moved or folded. Each C compiler chooses those freely, so the interpreter and native
code would disagree. A NaN that is only loaded, selected and stored keeps its bits.
"""

from collections import defaultdict

from aiocl._compiler.lowering.algebra import Algebra
from aiocl._compiler.lowering.divergence import is_capture
from aiocl._compiler.lowering.graph import MASK, Function, Node
from aiocl._compiler.lowering.selection import live_nodes

_ON_FLOATS = frozenset(
    {"fadd", "fsub", "fmul", "fdiv", "fmin", "fmax", "fma", "mad", "sqrt", "rsqrt", "math"}
    | {"floor", "ceil", "ftrunc", "rint", "round", "fpext", "fptrunc", "round_half"}
)
_MAKE_NANS = _ON_FLOATS | {"from_half"}
_IGNORE_THE_BITS = (
    _ON_FLOATS
    | {"feq", "fne", "flt", "fle", "funo"}
    | {f"{kind}_from_f" for kind in ("i32", "u32", "i64", "u64")}
)
_INFINITY = {32: 0xFF << 23, 64: 0x7FF << 52}
_FROM_INTEGERS = ("f32_from_", "f64_from_")


def _passed_on(node: Node) -> range:
    """The positions of the arguments whose bits become the result, but perhaps for the sign."""
    if node.op in ("phi", "alias", "splat"):
        return range(len(node.args))
    return range(1, 3) if node.op == "select" else range(node.op in ("fneg", "fabs", "copysign"))


def _is_never_nan(node: Node) -> bool:
    if node.op != "const":
        return node.op.startswith(_FROM_INTEGERS)
    return bool(node.imm & MASK[node.bits] >> 1 <= _INFINITY[node.bits])


def _downstream(seeds: list[Node], users: dict[Node, list[Node]]) -> set[Node]:
    found = set(seeds)
    while seeds:
        for user in users[seeds.pop()]:
            if user not in found:
                found.add(user)
                seeds.append(user)
    return found


def settle_nans(function: Function, algebra: Algebra) -> None:
    nodes = live_nodes(function)
    if not (made := [node for node in nodes if node.op in _MAKE_NANS]):
        return
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for position in _passed_on(node):
            users[node.args[position]].append(node)
    unsettled = _downstream(made, users)
    sources = (node for node in users if not _passed_on(node) and node.op not in _MAKE_NANS)
    exact = _downstream([node for node in sources if not _is_never_nan(node)], users)
    # A value that may be exact cannot be settled as a whole, so its other sources are. The same
    # goes for a capture, from which nothing may be computed directly.
    uses = [
        (node, position)
        for node in nodes
        if node.op not in _IGNORE_THE_BITS and node.op != "keep"
        for position, arg in enumerate(node.args)
        if arg in unsettled and position not in _passed_on(node)
    ]
    visited = set()
    while uses:
        user, position = uses.pop()
        value = user.args[position]
        if value not in exact and not is_capture(value):
            algebra.line, algebra.order = value.line, value.order
            user.args[position] = algebra.intern("settle", value.bits, [value])
        elif value not in visited:
            visited.add(value)
            uses += [(value, at) for at in _passed_on(value) if value.args[at] in unsettled]
