"""Finds the loops that may be compacted, and the values that must then move with their lanes.

When most lanes have left a loop, the interpreter can move the rest side by side, so that they fill
fewer chunks.
"""

from aiocl._compiler.lowering.graph import ACROSS_LANES, Block, Function, Loop, Node

# A block is examined once for each loop around it, so this keeps deep nests from being quadratic.
_MOST_BLOCKS = 100
_MOST_CARRIED = 64
_NEED_LANES_IN_PLACE = ACROSS_LANES | {"barrier", "sub_group_barrier", "note"}


def carried_values(
    function: Function, loop: Loop, copies: dict[Block, list[tuple[Node, Node]]]
) -> list[Node] | None:
    """The vectors that the loop needs from one turn to the next, or None if it cannot compact."""
    blocks = function.blocks[loop.header.index : loop.latch.index + 1]
    if not loop.divergent or loop.polls or len(blocks) > _MOST_BLOCKS:
        return None
    nodes = [node for block in blocks for node in block.nodes]
    if any(node.op in _NEED_LANES_IN_PLACE for node in nodes):
        return None
    nodes += [block.condition for block in blocks if block.condition is not None]
    used = [arg for node in nodes for arg in node.args]
    used += [value for block in blocks for pair in copies[block] for value in pair]
    outside = [value for value in used if value.varying and not loop.contains(value.block)]
    carried = list(dict.fromkeys(outside + [phi for phi in loop.header.phis if phi.varying]))
    return carried if len(carried) <= _MOST_CARRIED else None
