"""The basics of control flow: the order of blocks, dominators, and tidying up."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from aiocl._compiler.lowering.graph import Block, Function, Node, resolved

T = TypeVar("T")


def reverse_postorder(entry: T, successors: Callable[[T], Sequence[T]]) -> list[T]:
    order, seen, path = [], {entry}, [(entry, list(successors(entry)))]
    while path:
        item, remaining = path[-1]
        if not remaining:
            order.append(item)
            path.pop()
        elif (successor := remaining.pop()) not in seen:
            seen.add(successor)
            path.append((successor, list(successors(successor))))
    return order[::-1]


def number_blocks(function: Function, order: list[Block] | None = None) -> None:
    """Put the reachable blocks in order, and bring predecessors and phis up to date."""
    function.blocks = order or reverse_postorder(function.blocks[0], lambda block: block.successors)
    for index, block in enumerate(function.blocks):
        block.index, block.predecessors = index, []
    for block in function.blocks:
        for successor in block.successors:
            successor.predecessors.append(block)
    for block in function.blocks:
        if block.phis and len(block.phis[0].sources) != len(block.predecessors):
            live = set(block.predecessors)
            for phi in block.phis:
                phi.args = [a for a, s in zip(phi.args, phi.sources, strict=True) if s in live]
                phi.sources = [source for source in phi.sources if source in live]


def _dominator_by(block: Block, index: int) -> Block:
    """The last block that dominates `block` and does not come after `index`."""
    while block.index > index:
        block = block.far_dominator if block.far_dominator.index >= index else block.dominator
    return block


def common_dominator(a: Block, b: Block) -> Block:
    while a is not b:
        if a.index > b.index:
            a = _dominator_by(a, b.index)
        else:
            b = _dominator_by(b, a.index)
    return a


def _set_dominator(block: Block, dominator: Block) -> None:
    # Two equal leaps in a row make one of twice the length, as in a skew-binary number.
    far = dominator.far_dominator
    doubles = dominator.depth - far.depth == far.depth - far.far_dominator.depth
    block.dominator, block.depth = dominator, dominator.depth + 1
    block.far_dominator = far.far_dominator if doubles else dominator


def find_dominators(function: Function, reducible: bool = True) -> None:
    """Cooper, Harvey and Kennedy's method; with only natural loops, one sweep is enough."""
    entry = function.blocks[0]
    entry.dominator = entry.far_dominator = entry
    first, changed = True, True
    while changed:
        changed = False
        for block in function.blocks[1:]:
            # Taking the latest predecessor first means that many edges to one block climb the tree
            # of dominators once, and not once each.
            known = [p for p in reversed(block.predecessors) if not first or p.index < block.index]
            dominator = known[0]
            for predecessor in known[1:]:
                dominator = common_dominator(dominator, predecessor)
            changed |= not reducible and (first or dominator is not block.dominator)
            _set_dominator(block, dominator)
        first = False


def dominates(a: Block, b: Block) -> bool:
    return _dominator_by(b, a.index) is a


def redirect(sources: Sequence[Block], target: Block) -> Block:
    """Route the edges from `sources` to `target` through a new block, and return it."""
    middle, moved = Block(sources[0].line), set(sources)
    middle.successors = [target]
    for source in sources:
        source.successors = [middle if block is target else block for block in source.successors]
    for phi in target.phis:
        pairs = list(zip(phi.args, phi.sources, strict=True))
        args = [arg for arg, source in pairs if source in moved]
        merged = args[0]
        if any(arg is not merged for arg in args):
            merged = middle.add_phi(phi.bits, args, [s for s in phi.sources if s in moved])
        phi.args = [*(arg for arg, source in pairs if source not in moved), merged]
        phi.sources = [*(source for source in phi.sources if source not in moved), middle]
    return middle


def turn_traps_into_checks(function: Function) -> None:
    """Replace each branch to a trap by a `check` node.

    A trap ends the whole launch, so the lanes never really part ways there. Left as a branch, it
    would make the values after it count as varying.
    """
    for block in function.blocks:
        for side, successor in enumerate(block.successors if block.condition else ()):
            if successor.trap and not successor.nodes and block.condition is not None:
                fails_if = side == 0
                imm = successor.trap, fails_if
                block.add(Node("check", 0, [block.condition], imm, successor.line))
                block.condition, block.successors = None, [block.successors[1 - side]]
    number_blocks(function)


def remove_trivial_phis(function: Function) -> None:
    changed = True
    while changed:
        changed = False
        for block in function.blocks:
            for phi in block.phis:
                if phi.forward is None:
                    others = {resolved(arg) for arg in phi.args} - {phi}
                    if len(others) == 1:
                        phi.forward, changed = others.pop(), True
    function.apply_replacements()


def merge_chains(function: Function) -> None:
    """Join each block to its only predecessor, if it is that one's only successor."""
    merged_into: dict[Block, Block] = {}
    for block in function.blocks:
        while block not in merged_into and len(block.successors) == 1:
            following = block.successors[0]
            if len(following.predecessors) != 1 or following.phis:
                break
            for node in following.nodes:
                block.add(node)
            block.condition, block.successors = following.condition, following.successors
            block.trap, block.line = following.trap, following.line
            merged_into[following] = block
    for block in function.blocks:
        for phi in block.phis:
            phi.sources = [merged_into.get(source, source) for source in phi.sources]
    number_blocks(function)
