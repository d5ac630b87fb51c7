"""Turns variables, written by `set` nodes and read by `get` nodes, into values and phis."""

from collections import defaultdict
from collections.abc import Hashable

from aiocl._compiler.lowering.cfg import find_dominators, remove_trivial_phis
from aiocl._compiler.lowering.graph import Block, Function, Node


def construct_ssa(function: Function) -> None:
    find_dominators(function, reducible=False)
    phis = _place_phis(function)
    children: dict[Block, list[Block]] = defaultdict(list)
    for block in function.blocks[1:]:
        children[block.dominator].append(block)
    current: dict[Hashable, Node | None] = {}
    # A list on the stack holds the values to restore when a subtree is done.
    stack: list[Block | list[tuple[Hashable, Node | None]]] = [function.blocks[0]]
    while stack:
        item = stack.pop()
        if isinstance(item, list):
            current.update(reversed(item))
            continue
        undo = [(variable, current.get(variable)) for variable in phis[item]]
        current.update(phis[item])
        for node in item.nodes:
            if node.op == "get":
                node.forward = current.get(node.imm) or function.constant(node.bits, 0)
            elif node.op == "set":
                undo.append((node.imm, current.get(node.imm)))
                current[node.imm] = node.forward = node.args[0]
        for successor in item.successors:
            for variable, phi in phis[successor].items():
                phi.args.append(current.get(variable) or function.constant(phi.bits, 0))
                phi.sources.append(item)
        stack += [undo, *children[item]]
    remove_trivial_phis(function)


def _place_phis(function: Function) -> dict[Block, dict[Hashable, Node]]:
    writers: dict[Hashable, list[Block]] = defaultdict(list)
    crossing: dict[Hashable, int] = {}  # the variables that some block reads before it writes
    frontiers: dict[Block, list[Block]] = defaultdict(list)
    for block in function.blocks:
        function.checkpoint()
        written = set()
        for node in block.nodes:
            if node.op == "get" and node.imm not in written:
                crossing[node.imm] = node.bits
            elif node.op == "set" and node.imm not in written:
                written.add(node.imm)
                writers[node.imm].append(block)
        for runner in block.predecessors if len(block.predecessors) > 1 else ():
            while runner is not block.dominator and frontiers[runner][-1:] != [block]:
                frontiers[runner].append(block)
                runner = runner.dominator
    phis: dict[Block, dict[Hashable, Node]] = defaultdict(dict)
    for variable, bits in crossing.items():
        pending = writers[variable]
        while pending:
            for join in frontiers[pending.pop()]:
                if variable not in phis[join]:
                    phis[join][variable] = join.add_phi(bits, [], [])
                    pending.append(join)
    return phis
