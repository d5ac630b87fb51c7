"""Finds runs of accesses to neighbouring members, such as the four of a float4.

The interpreter can move a whole run in one pass over memory, if no other instruction lies between.
"""

from aiocl._compiler.lowering.graph import PINNED, Function, Node
from aiocl._core.bytecode import MEMBER_SHAPES


def bring_members_together(function: Function) -> None:
    """Change the `order` of each run's accesses, so that the scheduler puts them side by side.

    Loads move up to the first of their run, and stores down to the last.
    """
    for block in function.blocks:
        for run in find_runs([node for node in block.nodes if node.op in PINNED]):
            for position, node in enumerate(run):
                if node.op == "load":
                    node.order = run[0].order + position / len(run)
                else:
                    node.order = run[-1].order + position / len(run)


def find_runs(nodes: list[Node]) -> list[list[Node]]:
    runs: list[list[Node]] = [[]]
    for node in nodes:
        if node.op not in ("load", "store") or not node.varying:
            runs.append([])
        elif runs[-1] and _continues(runs[-1], node):
            runs[-1].append(node)
        else:
            runs.append([node])
    return [run for run in runs if len(run) > 1]


def _continues(run: list[Node], node: Node) -> bool:
    first, size = run[0], node.imm.size
    if (node.op, node.args[:4], size) != (first.op, first.args[:4], first.imm.size):
        return False
    (scale, displacement, constant, mode), its = first.imm.immediates, node.imm.immediates
    # The next member is reached either by a displacement, as in `p[i].y`, or by the index, as in
    # `a[2*i+1]`.
    places = [(displacement + len(run) * size, constant)]
    places += [(displacement, constant + len(run))] if scale == size else []
    return (
        (len(run) + 1, size) in MEMBER_SHAPES
        and its[0] == scale
        and its[1:3] in places
        and its[3] == mode
    )
