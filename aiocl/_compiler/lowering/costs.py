"""Estimates how long one turn of each loop takes, in rough nanoseconds.

The interpreter reads no clock while it runs. It adds up these costs to know when to pause, and
compares them to decide whether spreading or compacting a loop will pay.
"""

from collections import defaultdict
from dataclasses import dataclass

from aiocl._compiler.lowering.graph import Function, Loop, Node
from aiocl._compiler.lowering.windows import step_of
from aiocl._core.bytecode import OPERATIONS, Storage

_DISPATCH, _UNIFORM_MATH = 3, 20
_BLOCK_COPY, _GATHER, _ROW_OF_ITS_OWN = 6, 20, 28
_PER_CHUNK = {"math": 100, "atomic": 200, "space": 100, "survey": 4, "expand": 4, "turn": 4}
_PER_CHUNK |= {"exchange": 20, "combine": 20}
_SIMPLE = 2
_USUAL_CHUNKS = 8
_SHORT_STEP = 32
"""In bytes. A lane whose address moves this little in each turn probably walks along a row of its
own, far from the next lane's.
"""
# Floats are totalled one after another, to keep their order.
_INTEGER_FOLD, _FLOAT_FOLD = 6, 32


@dataclass
class Cost:
    """The cost of one turn of a loop's own blocks, without those of the loops inside it."""

    fixed: int = 0
    """The part that does not depend on the number of lanes."""
    per_chunk: int = 0
    """The part that is paid for each chunk of lanes."""
    per_chunk_compacted: int = 0
    """`per_chunk` after compaction, which shuffles the lanes so that no access is a block copy."""
    last_turns: int = 0
    """The cost of the last turn of each loop inside this one.

    The interpreter charges for a turn when it jumps back, which a last turn never does. So the
    enclosing loop pays for it.
    """


def estimate_costs(function: Function) -> dict[Loop, Cost]:
    costs: dict[Loop, Cost] = defaultdict(Cost)
    private = {n for region, n in function.regions.items() if region.storage == Storage.PRIVATE}
    for block in function.blocks:
        cost = costs[block.loop]
        steering = _SIMPLE * (1 + sum(phi.varying for phi in block.phis))
        accesses = [node for node in block.nodes if node.op in ("load", "store") and node.varying]
        moves = [_access(node, node.args[3].imm in private) for node in accesses]
        others = steering + sum(map(_per_chunk, block.nodes))
        cost.fixed += _DISPATCH * (len(block.nodes) + 1)
        cost.fixed += _UNIFORM_MATH * sum(n.op == "math" and not n.varying for n in block.nodes)
        cost.per_chunk += others + sum(moves)
        cost.per_chunk_compacted += others + sum(max(move, _GATHER) for move in moves)
    for block in reversed(function.blocks):
        if block is block.loop.header and block.loop.parent is not None:
            inner = costs[block.loop]
            turn = inner.fixed + inner.per_chunk * _USUAL_CHUNKS
            costs[block.loop.parent].last_turns += turn + inner.last_turns
    return costs


def _per_chunk(node: Node) -> int:
    """The cost of a node for each chunk of lanes. Loads and stores are left to `_access`."""
    if node.op == "fold":
        return _FLOAT_FOLD if node.imm.startswith(("f", "mad", "horner")) else _INTEGER_FOLD
    if not node.varying or node.op in ("load", "store"):
        return 0
    operation = OPERATIONS.get(f"{node.op}{node.args[-1].bits}") if node.args else None
    return operation.cost if operation else _PER_CHUNK.get(node.op, _SIMPLE)


def _access(node: Node, is_private: bool) -> int:
    """The cost of a varying load or store for each chunk of lanes.

    Indices that no turn changes, or that count the turns, are mostly consecutive. They are assumed
    to need a block copy, and other indices a gather.
    """
    index = node.args[0]
    is_invariant = index.block.loop is not node.block.loop or index.block.index < 0
    if not is_private and 0 < abs(step_of(node) or 0) <= _SHORT_STEP:
        return _ROW_OF_ITS_OWN
    return _BLOCK_COPY if is_invariant or index.op == "turn" else _GATHER
