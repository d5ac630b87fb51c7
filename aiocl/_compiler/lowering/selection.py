"""Chooses instructions: fuses operations, and picks the form that fits each one's operands."""

from aiocl._compiler.lowering.algebra import Algebra
from aiocl._compiler.lowering.comparisons import opposite
from aiocl._compiler.lowering.graph import Function, Node, has_effect
from aiocl._core.bytecode import OPERATIONS, TESTS


def live_nodes(function: Function) -> list[Node]:
    """The nodes that the effects and branches need, each after its arguments unless it is a phi.

    This also counts each node's `uses`.
    """
    roots = [node for block in function.blocks for node in block.nodes if has_effect(node)]
    roots += function.conditions()
    order, seen = [], set()
    # The arguments of phis are appended to `roots` while this runs.
    for root in roots:
        if root in seen:
            root.uses += 1
            continue
        seen.add(root)
        root.uses = 1
        path = [(root, iter(() if root.op == "phi" else root.args))]
        while path:
            node, remaining = path[-1]
            for arg in remaining:
                if arg in seen:
                    arg.uses += 1
                else:
                    seen.add(arg)
                    arg.uses = 1
                    path.append((arg, iter(() if arg.op == "phi" else arg.args)))
                    break
            else:
                path.pop()
                order.append(node)
                if node.op == "phi":
                    roots += node.args
        if not len(order) % 64:
            function.checkpoint()
    return order


def select_instructions(function: Function, algebra: Algebra) -> None:
    nodes = live_nodes(function)
    for node in nodes:
        if node.op == "select":
            _fuse_select(node, algebra)
        elif node.op == "mad":
            _fuse_negation(node)
        elif node.op == "check":
            _make_check(node, algebra)
    for block in function.blocks:
        if block.condition is not None:
            test, args, negated = _as_test(block.condition, algebra)
            block.condition = Node("branch", 0, args, test, block.line)
            block.condition.block, block.condition.order = block, algebra.order + 1
            if negated:
                block.successors.reverse()
    for node in nodes:
        if node.varying and len(node.args) > 1:
            algebra.line, algebra.order = node.line, node.order
            _fit_form(node, algebra)


def _can_absorb(outer: Node, inner: Node, algebra: Algebra) -> bool:
    """Whether fusing is safe: the inner operation must not run more often or on more lanes."""
    return (
        inner.uses == 1
        and inner.varying == outer.varying
        and inner.block.loop is outer.block.loop
        and (inner.block is algebra.prologue) == (outer.block is algebra.prologue)
    )


def _fuse_negation(node: Node) -> None:
    for position, op in ((0, "nmad"), (1, "nmad"), (2, "msub")):
        if node.args[position].op == "fneg" and node.args[position].varying:
            node.op, node.args[position] = op, node.args[position].args[0]
            return


def _fuse_select(node: Node, algebra: Algebra) -> None:
    condition, yes, no = node.args
    if node.bits == 32 and _can_absorb(node, condition, algebra):
        test, args, negated = _as_test(condition, algebra)
        if args[0].bits == 32 and condition.varying:
            node.op, node.args = f"select_{test}", [*args, *((no, yes) if negated else (yes, no))]


def _as_test(condition: Node, algebra: Algebra) -> tuple[str, list[Node], bool]:
    """A comparison that a branch can make, its operands, and whether the outcome is inverted."""
    negated = False
    while condition.op == "xor" and condition.args[1] is algebra.constant(32, 1):
        condition, negated = condition.args[0], not negated
    if condition.op in TESTS:
        return condition.op, condition.args.copy(), negated
    if other := opposite(condition.op, condition.args):
        return *other, not negated
    return "eq", [condition, algebra.constant(32, 0)], not negated


def _make_check(node: Node, algebra: Algebra) -> None:
    """Merge a check with the comparison that it tests.

    Its arguments become those of the comparison. Its `imm` becomes the kind of fault, the
    comparison, and whether the check fails when that holds.
    """
    (why, fails_if), condition = node.imm, node.args[0]
    test, node.args, negated = _as_test(condition, algebra)
    node.imm = why, test, fails_if != negated
    if condition.varying and condition.block is algebra.prologue:
        # The condition is the same in every batch. So the prologue can work out whether it holds in
        # all lanes, and the batches then skip the check on the strength of one scalar.
        holds = algebra.apply("xor", condition, 1) if fails_if else condition
        node.args.append(algebra.intern("every", 32, [holds]))


def _fit_form(node: Node, algebra: Algebra) -> None:
    """Turn uniform operands into vectors, as few as will match an instruction in the table."""
    if node.op == "math":
        node.args = [algebra.splat(arg) for arg in node.args]
        return
    operation = OPERATIONS.get(f"{node.op}{node.args[-1].bits}")
    if operation is None:
        return
    if node.op in ("nmad", "msub") and node.args[1].varying > node.args[0].varying:
        node.args[:2] = node.args[1::-1]
    form = "".join("v" if arg.varying else "s" for arg in node.args)
    if form not in operation.forms:
        fitting = (
            candidate
            for candidate in operation.forms
            if all(have == "s" or want == "v" for have, want in zip(form, candidate, strict=True))
        )
        best = min(fitting, key=lambda candidate: candidate.count("v"))
        pairs = zip(node.args, best, strict=True)
        node.args = [algebra.splat(arg) if kind == "v" else arg for arg, kind in pairs]
