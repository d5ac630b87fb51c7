"""Finds runs of accesses to neighbouring members, such as the four of a float4."""

from aiocl._compiler.lowering.graph import Node
from aiocl._core.layout import Mode

_MOST_BYTES = 16


def find_members(nodes: list[Node]) -> dict[Node, int]:
    """The first access of each run, and how many it has."""
    runs: dict[Node, int] = {}
    first = None
    for node in nodes:
        if first is not None and _continues(first, runs[first], node):
            runs[first] += 1
        elif node.op in ("load", "store") and node.varying and node.args[-1].op != "window":
            first, runs[node] = node, 1
        else:
            first = None
    return {node: count for node, count in runs.items() if count > 1}


def _continues(first: Node, count: int, node: Node) -> bool:
    size: int = first.imm.size
    if node.op != first.op or node.args[:4] != first.args[:4] or node.args[-1].op == "window":
        return False
    scale, displacement, constant, mode = first.imm.immediates
    return (
        node.imm.size == size >= 4
        and (count + 1) * size <= min(_MOST_BYTES, scale)
        and node.imm.immediates[:3] == (scale, displacement + count * size, constant)
        and (node.imm.immediates[3] ^ mode) in (0, Mode.PADDING)
    )
