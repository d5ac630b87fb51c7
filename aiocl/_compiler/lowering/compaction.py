"""Finds the loops whose remaining lanes may be moved side by side, and what they take along."""

from aiocl._compiler.lowering.graph import Block, Function, Loop, Node

_MOST_BLOCKS = 100  # a nest of loops is read once for each level
_MOST_CARRIED = 64


def carried_values(
    function: Function, loop: Loop, copies: dict[Block, list[tuple[Node, Node]]]
) -> list[Node] | None:
    """The vectors that the loop uses and that are alive between its turns; None if it must stay."""
    blocks = function.blocks[loop.header.index : loop.latch.index + 1]
    if not loop.divergent or loop.polls or len(blocks) > _MOST_BLOCKS:
        return None
    nodes = [node for block in blocks for node in block.nodes]
    if any(node.op == "barrier" for node in nodes):
        return None
    nodes += [block.condition for block in blocks if block.condition is not None]
    used = [arg for node in nodes for arg in node.args]
    used += [value for block in blocks for pair in copies[block] for value in pair]
    outside = [value for value in used if value.varying and not loop.contains(value.block)]
    carried = list(dict.fromkeys(outside + [phi for phi in loop.header.phis if phi.varying]))
    return carried if len(carried) <= _MOST_CARRIED else None
