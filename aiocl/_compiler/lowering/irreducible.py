"""Gives each loop one entry. A `goto` into a loop makes one with several."""

from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.cfg import (
    dominates,
    find_dominators,
    number_blocks,
    redirect,
    reverse_postorder,
)
from aiocl._compiler.lowering.graph import Block, Function, Node
from aiocl._compiler.lowering.ssa import construct_ssa


def make_reducible(function: Function) -> None:
    find_dominators(function)
    if all(
        successor.index > block.index or dominates(successor, block)
        for block in function.blocks
        for successor in block.successors
    ):
        return
    _turn_values_into_variables(function)
    pending = [function.blocks.copy()]
    while pending:
        function.checkpoint()
        for cycle in _cycles(pending.pop()):
            inside = set(cycle)
            entries = [block for block in cycle if not inside.issuperset(block.predecessors)]
            if len(entries) > 1:
                _add_dispatcher(function, entries)
                number_blocks(function)
                pending.append(cycle)
            else:
                pending.append([block for block in cycle if block is not entries[0]])
    construct_ssa(function)
    function.remove_dead_nodes()


def _cycles(blocks: list[Block]) -> list[list[Block]]:
    """The strongly connected sets of several blocks, by Kosaraju's method."""
    root, unassigned, cycles = Block(), set(blocks), []
    root.successors = blocks

    def within(neighbours: list[Block]) -> list[Block]:
        return [block for block in neighbours if block in unassigned]

    for start in reverse_postorder(root, lambda block: within(block.successors)):
        if start in unassigned:
            component = reverse_postorder(start, lambda block: within(block.predecessors))
            unassigned.difference_update(component)
            if len(component) > 1:
                cycles.append(component)
    return cycles


def _add_dispatcher(function: Function, entries: list[Block]) -> None:
    """Send every edge into `entries` to one block, with a variable that says where it was going."""
    head = Block(entries[0].line)
    builder = Builder(function, head)
    for number, entry in enumerate(entries):
        for predecessor in entry.predecessors:
            edge = redirect([predecessor], entry)
            edge.add(Node("set", 0, [function.constant(32, number)], head))
            edge.successors = [head]
    choice = builder.make("get", 32, [], head)
    for number, entry in enumerate(entries[:-1]):
        rest = Block(head.line)
        builder.branch(builder.apply("eq", choice, number), entry, rest)
        builder.block = rest
    builder.block.successors = [entries[-1]]


def _turn_values_into_variables(function: Function) -> None:
    """Pass every value that another block uses through a variable, with `set` and `get` nodes.

    The dispatcher's new edges change which blocks dominate which, and would break SSA form.
    `construct_ssa` restores it from the variables afterwards.
    """
    crossing: set[Node] = set()

    def local(value: Node, block: Block) -> Node:
        if value.op == "const" or value.block is block:
            return value
        crossing.add(value)
        return block.add(Node("get", value.bits, [], value))

    outgoing: dict[Block, list[tuple[Node, Node]]] = {block: [] for block in function.blocks}
    for block in function.blocks:
        for phi in block.phis:
            for arg, source in zip(phi.args, phi.sources, strict=True):
                outgoing[source].append((phi, arg))
            phi.op, phi.args, phi.imm = "get", [], (phi, "incoming")
        block.nodes, block.phis = block.phis + block.nodes, []
    for block in function.blocks:
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            node.args = [local(arg, block) for arg in node.args]
            block.nodes.append(node)
        for phi, arg in outgoing[block]:
            block.add(Node("set", 0, [local(arg, block)], phi.imm))
        if block.condition is not None:
            block.condition = local(block.condition, block)
    for block in function.blocks:
        for node in [node for node in block.nodes if node in crossing]:
            block.add(Node("set", 0, [node], node))
