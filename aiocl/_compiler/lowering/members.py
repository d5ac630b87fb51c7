"""Finds runs of accesses that together cover whole elements, such as the four of a float4."""

from aiocl._compiler.lowering.graph import Node

MOST_MEMBERS = 4


def count_members(nodes: list[Node], start: int) -> int:
    """How many nodes from `start` on make such a run, or 0."""
    first = nodes[start]
    if first.op not in ("load", "store") or not first.varying or first.imm.size != 4:
        return 0
    scale, displacement, *rest = first.imm.immediates
    count: int = scale // 4
    if scale % 4 or not 2 <= count <= MOST_MEMBERS or start + count > len(nodes):
        return 0
    for member, node in enumerate(nodes[start : start + count]):
        if (
            node.op != first.op
            or node.args[:4] != first.args[:4]
            or node.args[-1].op == "window"
            or node.imm.size != 4
            or node.imm.immediates != (scale, displacement + 4 * member, *rest)
        ):
            return 0
    return count
