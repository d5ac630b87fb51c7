"""Estimates how long one turn of each loop takes, in rough nanoseconds.

The interpreter reads no clock while it runs. It adds up these costs to know when to pause.
"""

from collections import defaultdict
from dataclasses import dataclass

from aiocl._compiler.lowering.graph import Function, Loop, Node
from aiocl._core.bytecode import OPERATIONS

_DISPATCH, _UNIFORM_MATH = 3, 20
_BLOCK_COPY, _GATHER = 6, 20
_PER_CHUNK = {"math": 100, "atomic": 200, "space": 100, "survey": 4}
_PER_CHUNK |= {"exchange": 20, "combine": 20}
_SIMPLE = 2
_USUAL_CHUNKS = 8


@dataclass
class Cost:
    """The cost of one turn of a loop's own blocks, without those of the loops inside it."""

    fixed: int = 0
    """The part that does not depend on the number of lanes."""
    per_chunk: int = 0
    """The part that is paid for each chunk of lanes."""
    last_turns: int = 0
    """The cost of the last turn of each loop inside this one.

    The interpreter charges for a turn when it jumps back, which a last turn never does. So the
    enclosing loop pays for it.
    """


def estimate_costs(function: Function) -> dict[Loop, Cost]:
    costs: dict[Loop, Cost] = defaultdict(Cost)
    for block in function.blocks:
        cost = costs[block.loop]
        steering = _SIMPLE * (1 + sum(phi.varying for phi in block.phis))
        cost.fixed += _DISPATCH * (len(block.nodes) + 1)
        cost.fixed += _UNIFORM_MATH * sum(n.op == "math" and not n.varying for n in block.nodes)
        cost.per_chunk += steering + sum(map(_per_chunk, block.nodes))
    for block in reversed(function.blocks):
        if block is block.loop.header and block.loop.parent is not None:
            inner = costs[block.loop]
            turn = inner.fixed + inner.per_chunk * _USUAL_CHUNKS
            costs[block.loop.parent].last_turns += turn + inner.last_turns
    return costs


def _per_chunk(node: Node) -> int:
    if not node.varying:
        return 0
    if node.op in ("load", "store"):  # Indices that no turn changes are mostly consecutive.
        home = node.args[0].block
        return _BLOCK_COPY if home.loop is not node.block.loop or home.index < 0 else _GATHER
    operation = OPERATIONS.get(f"{node.op}{node.args[-1].bits}") if node.args else None
    return operation.cost if operation else _PER_CHUNK.get(node.op, _SIMPLE)
