"""Finds the loops, and puts the blocks in their final order.

The interpreter always runs the earliest instruction at which lanes wait. For the lanes to meet
again after a branch, every edge must go forward, except the one way back of each loop, and a loop's
blocks must lie together. An edge that needs copies, or leaves a loop, gets a block of its own right
after its source.
"""

from collections import defaultdict

from aiocl._compiler.lowering.cfg import find_dominators, number_blocks, redirect
from aiocl._compiler.lowering.code import Grouping
from aiocl._compiler.lowering.graph import Block, Function, Loop, Node, signed, with_sources

# A loop that has one of these atomics may be *polling*: waiting for another work-item. So may a
# loop with any other atomic whose operand is 0, since that only reads, or whose result may end it.
_POLLING_OPERATIONS = ("xchg", "cmpxchg", "or", "and")


def order_blocks(function: Function) -> None:
    ends = {}
    for header in function.blocks:
        back = [block for block in header.predecessors if block.index >= header.index]
        if back:
            entering = [block for block in header.predecessors if block.index < header.index]
            ends[header] = redirect(entering, header), redirect(back, header)
    number_blocks(function)
    root = _assign_loops(function, ends)
    number_blocks(function, _with_edge_blocks(_keep_loops_together(function, root)))
    find_dominators(function)
    for node in (*filter(_may_poll, function.nodes()), *_atomics_that_end_loops(function)):
        loop = node.block.loop
        loop.competes |= node.op == "atomic"
        while loop.parent is not None:
            loop.polls, loop = True, loop.parent
            # A work-item may be waiting for another of its group. If the two were in different
            # batches, the second might never start.
            function.grouping = max(function.grouping, Grouping.SHAPE)
            function.cooperates = True


def _may_poll(node: Node) -> bool:
    if node.op == "atomic":
        return node.imm.operation in _POLLING_OPERATIONS or node.args[1].imm == 0
    return node.op == "load" and (node.imm.atomic or node.imm.volatile)


def _atomics_that_end_loops(function: Function) -> list[Node]:
    """All but those that only count one way, as in a queue of work, and so wait for nobody."""
    in_loops = [block for block in function.blocks if block.loop.parent is not None]
    atomics = [node for block in in_loops for node in block.nodes if node.op == "atomic"]
    if not atomics:
        return []
    exits = {edge for block in in_loops if block is block.loop.header for edge in block.loop.exits}
    tests = {block: block.condition for block in in_loops if block.condition is not None}
    deciding = with_sources(tests[one] for one in tests if exits.intersection(one.successors))
    merges = (phi for block in in_loops if block is not block.loop.header for phi in block.phis)
    if deciding.intersection(merges):  # Any branch may have chosen such a value.
        deciding = with_sources(tests.values())
    directions: dict[Loop, set[int]] = defaultdict(set)
    for node in atomics:
        directions[node.block.loop].add(_direction(node))
    return [
        node
        for node in atomics
        if node in deciding
        and (not _direction(node) or -_direction(node) in directions[node.block.loop])
    ]


def _direction(atomic: Node) -> int:
    """1 if it counts up by a constant, -1 if down, and otherwise 0."""
    sign, step = {"add": 1, "sub": -1}.get(atomic.imm.operation, 0), atomic.args[1]
    if step.op != "const":
        return 0
    return sign if signed(step.imm, step.bits) > 0 else -sign


def _assign_loops(function: Function, ends: dict[Block, tuple[Block, Block]]) -> Loop:
    root = Loop(function.blocks[0])
    found: dict[Block, Loop] = {}
    for header in sorted(ends, key=lambda block: -block.index):  # inner loops first
        loop = found[header] = Loop(header, root)
        loop.preheader, loop.latch = ends[header]
        pending = [loop.latch]
        while pending:
            block = pending.pop()
            inner = found.get(block)
            if inner is None:
                found[block] = loop
                pending += block.predecessors
                continue
            while inner.parent is not root and inner.parent is not None:
                inner = inner.parent
            if inner is not loop:
                inner.parent = loop
                pending.append(inner.preheader)
    for block in function.blocks:
        block.loop = found.get(block, root)
    return root


def _keep_loops_together(function: Function, root: Loop) -> list[Block]:
    members: dict[Loop, list[Block | Loop]] = defaultdict(list)
    for block in function.blocks:
        if block is block.loop.header and block.loop.parent is not None:
            members[block.loop.parent].append(block.loop)
        members[block.loop].append(block)
    order: list[Block] = []
    pending: list[Block | Loop] = [root]
    while pending:
        item = pending.pop()
        if isinstance(item, Loop):
            pending += reversed(members[item])
        else:
            item.index = len(order)
            order.append(item)
    return order


def _with_edge_blocks(blocks: list[Block]) -> list[Block]:
    order = []
    edges: dict[Block, dict[Block, Block]] = defaultdict(dict)
    for block in blocks:
        order.append(block)
        for side, target in enumerate(block.successors):
            leaves = not block.loop.contains(target)
            if leaves or (target.phis and len(block.successors) > 1):
                edge = block.successors[side] = edges[target][block] = Block(block.line)
                edge.successors, edge.loop = [target], block.loop
                order.append(edge)
                loop = block.loop
                while loop.parent is not None and not loop.contains(target):
                    loop.exits.append(edge)
                    loop = loop.parent
    for target, replaced in edges.items():
        for phi in target.phis:
            phi.sources = [replaced.get(source, source) for source in phi.sources]
    return order


def find_post_dominators(function: Function) -> list[int]:
    """For each block's index, that of the next block which every path from it must pass.

    Jumps back are not followed: a loop's latch counts as leading to wherever its exits do.
    """
    end = len(function.blocks)
    result = [end] * (end + 1)
    for block in reversed(function.blocks):
        successors = block.successors
        if successors and successors[0].index <= block.index:
            successors = [edge.successors[0] for edge in block.loop.exits]
        meeting = successors[0].index if successors else end
        for successor in successors[1:]:
            other = successor.index
            while other != meeting:
                if other < meeting:
                    other = result[other]
                else:
                    meeting = result[meeting]
        result[block.index] = meeting
    return result
