"""Gives each pure node a block, and a position in it.

A node goes as late as its users allow, so that only the lanes and paths that need it pay for it.
But it never goes into a loop in which none of its arguments change.
"""

from collections import defaultdict

from aiocl._compiler.lowering.cfg import common_dominator
from aiocl._compiler.lowering.graph import PINNED, Block, Function, Node, resolved
from aiocl._compiler.lowering.selection import live_nodes

MOST_VECTORS_IN_PROLOGUE = 96
"""A vector in the prologue holds its register for good. Past this many, computing them again in
each batch is cheaper.
"""


def schedule(function: Function, prologue: Block) -> None:
    nodes = live_nodes(function)
    _limit_prologue(nodes, prologue, function.blocks[0])
    latest: dict[Node, Block] = {}

    def use(node: Node, block: Block) -> None:
        other = latest.setdefault(node, block)
        if other is not block and node.block is not prologue and node.op not in PINNED:
            latest[node] = common_dominator(other, block)

    for node in nodes:
        if node.op == "phi":
            for arg, source in zip(node.args, node.sources, strict=True):
                use(arg, source)
    members: dict[Block, list[Node]] = defaultdict(list)
    for node in reversed(nodes):
        if node.op not in PINNED and node.op != "branch" and node.block is not prologue:
            block = latest[node]
            while not block.loop.contains(node.block):
                block = block.loop.preheader
            node.block = block
        if node.op != "phi":
            members[node.block].append(node)
            for arg in node.args:
                use(arg, node.block)
    live = set(nodes)
    for block in (prologue, *function.blocks):
        function.checkpoint()
        block.phis = [phi for phi in block.phis if phi in live]
        block.nodes = _in_order(block, members[block][::-1])
    for node in nodes:
        if node.op == "alias":
            node.forward = node.args[0]
    function.apply_replacements()
    for block in function.blocks:
        if block.condition is not None:
            block.condition.args = [resolved(arg) for arg in block.condition.args]


def _limit_prologue(nodes: list[Node], prologue: Block, entry: Block) -> None:
    count = 0
    for node in nodes:
        if node.block is prologue:
            count += node.varying
            too_many = count > MOST_VECTORS_IN_PROLOGUE and node.varying and node.op != "pattern"
            if too_many or any(arg.block is entry for arg in node.args):
                node.block = entry


def _in_order(block: Block, members: list[Node]) -> list[Node]:
    """Order a block's nodes as in the source, except that arguments come before their users.

    The source's order keeps few values alive at a time.
    """
    order: list[Node] = []
    waiting = {node for node in members if node.op not in ("branch", "const")}
    for root in sorted(members, key=lambda node: (node.order, node.op in PINNED)):
        path = [root]
        while path:
            node = path[-1]
            if node in waiting:
                before = [arg for arg in node.args if arg in waiting]
                if before:
                    path += reversed(before)
                    continue
                waiting.remove(node)
                order.append(node)
            path.pop()
    return order
