"""Turns variables, written by `set` nodes and read by `get` nodes, into values and phis."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import reduce
from typing import Any

from aiocl._compiler.lowering.cfg import common_dominator, find_dominators, remove_trivial_phis
from aiocl._compiler.lowering.graph import Block, Function, Node


def construct_ssa(function: Function, unset: Callable[[Any, int], Node] | None = None) -> None:
    """`unset` takes a variable and its width, and gives its first value. The default is 0."""
    unset = unset or (lambda variable, bits: function.constant(bits, 0))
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
                node.forward = current.get(node.imm) or unset(node.imm, node.bits)
            elif node.op == "set":
                undo.append((node.imm, current.get(node.imm)))
                current[node.imm] = node.forward = node.args[0]
        for successor in item.successors:
            for variable, phi in phis[successor].items():
                phi.args.append(current.get(variable) or unset(variable, phi.bits))
                phi.sources.append(item)
        stack += [undo, *children[item]]
    remove_trivial_phis(function)


def _place_phis(function: Function) -> dict[Block, dict[Hashable, Node]]:
    writers: dict[Hashable, list[Block]] = defaultdict(list)
    readers: dict[Hashable, list[Block]] = defaultdict(list)  # which read before they write
    widths: dict[Hashable, int] = {}
    frontiers: dict[Block, list[Block]] = defaultdict(list)
    for block in function.blocks:
        function.checkpoint()
        written = set()
        for node in block.nodes:
            if node.op == "get" and node.imm not in written:
                readers[node.imm].append(block)
                widths[node.imm] = node.bits
            elif node.op == "set" and node.imm not in written:
                written.add(node.imm)
                writers[node.imm].append(block)
        for runner in block.predecessors if len(block.predecessors) > 1 else ():
            while runner is not block.dominator and frontiers[runner][-1:] != [block]:
                frontiers[runner].append(block)
                runner = runner.dominator
    phis: dict[Block, dict[Hashable, Node]] = defaultdict(dict)
    for variable, bits in widths.items():
        function.checkpoint()
        pending = writers[variable]
        scope_depth = _scope_depth(readers[variable], pending)
        while pending:
            for join in frontiers[pending.pop()]:
                if join.depth > scope_depth and variable not in phis[join]:
                    phis[join][variable] = join.add_phi(bits, [], [])
                    pending.append(join)
    return phis


def _scope_depth(readers: list[Block], writers: list[Block]) -> int:
    """The depth in the tree of dominators at and above which a variable needs no phis.

    Take the nearest block that dominates all accesses. If every way from there to a read passes a
    write, the variable's value does not matter outside that block's subtree. Without this limit, a
    variable inside a thousand nested branches would get a phi at the end of each.
    """
    top = reduce(common_dominator, (*readers, *writers))
    if top in readers:
        return -1
    if top not in writers:
        seen, pending = {*readers, *writers}, readers.copy()
        while pending:
            for block in pending.pop().predecessors:
                if block is top:
                    return -1
                if block not in seen:
                    seen.add(block)
                    pending.append(block)
    return top.depth
