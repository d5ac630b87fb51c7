"""Makes one test of the two sides of `&&` and `||`, where the right side only computes.

In `tile[i] > 0 && i < n`, the left side may be unspecified wherever the right one is false, and
every device still gives the same answer. As one bitwise operation, `shadows` can see that.
"""

from aiocl._compiler.lowering import cfg
from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.comparisons import COMPARISONS
from aiocl._compiler.lowering.graph import OBSERVERS, PINNED, Block, Function, Node, is_atomic_read

_MOST_NODES = 64  # Each level of a long chain would move all that follows it again.
_MOST_WITH_OBSERVERS = 64 * _MOST_NODES


def join_short_circuits(function: Function) -> None:
    truths: set[Node] = set()
    observing = set(function.nodes()) - function.needed_nodes()
    for left in reversed(function.blocks):
        for side, right in enumerate(left.successors if left.condition else ()):
            # A loop that waits for an atomic is told from one that gives up by its ways out.
            may_join = _only_computes(right, observing) and not any(map(is_atomic_read, left.nodes))
            if may_join and _join(Builder(function, left), side, truths, observing):
                break
    cfg.number_blocks(function)
    cfg.remove_trivial_phis(function)
    cfg.merge_chains(function)


def _only_computes(block: Block, observing: set[Node]) -> bool:
    if len(block.predecessors) != 1 or block.phis or len(block.nodes) > _MOST_WITH_OBSERVERS:
        return False
    nodes = [node for node in block.nodes if node not in observing]
    return len(nodes) <= _MOST_NODES and not any(node.op in PINNED for node in nodes)


def _guard(b: Builder, observer: Node, test: Node) -> None:
    """Have an observer, which is about to be appended, act only where `test` holds."""
    value = observer.args[0]
    if observer.op == "tap":
        otherwise = b.constant(32, 0)
    else:
        otherwise = b.block.add(Node("kept", value.bits, [], observer.imm[0], b.line))
    observer.args = [b.select(test, value, otherwise), *observer.args[1:]]


def _join(b: Builder, side: int, truths: set[Node], observing: set[Node]) -> bool:
    """Move the successor on that side into the builder's block, if it is such a right side."""
    left = b.block
    right, shared = left.successors[side], left.successors[1 - side]
    if shared not in right.successors or right.index < left.index or left.condition is None:
        return False
    pairs = {
        phi: (phi.args[phi.sources.index(left)], phi.args[phi.sources.index(right)])
        for phi in shared.phis
    }
    differing = {phi: pair for phi, pair in pairs.items() if pair[0] is not pair[1]}
    if differing and (
        right.condition or not all(_is_logical(*p, truths) for p in differing.values())
    ):
        return False
    b.line = left.line
    goes_on = b.apply("xor", left.condition, side)
    for node in right.nodes:
        if node.op in OBSERVERS:
            count = len(left.nodes)
            _guard(b, node, goes_on)
            observing.update(left.nodes[count:])
        left.add(node)
    for phi, (early, late) in differing.items():
        value = (
            b.apply("or", b.apply("xor", goes_on, 1), late)
            if early.imm
            else b.apply("and", goes_on, late)
        )
        phi.args[phi.sources.index(left)] = value
        truths.add(value)
    for phi in shared.phis:
        at = phi.sources.index(right)
        del phi.args[at], phi.sources[at]
    left.condition, left.successors = None, [shared]
    if right.condition is not None:
        away = 1 - right.successors.index(shared)
        other = right.successors[away]
        left.condition = b.apply("and", goes_on, b.apply("xor", right.condition, away))
        left.successors = [other, shared]
        for phi in other.phis:
            phi.sources = [left if source is right else source for source in phi.sources]
    return True


def _is_logical(early: Node, late: Node, truths: set[Node]) -> bool:
    return (
        early.op == "const" and early.imm in (0, 1) and (late.op in COMPARISONS or late in truths)
    )
