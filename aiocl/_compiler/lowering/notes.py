"""Tells the watch of a checked kernel what its accesses do not show, mostly by `note`s."""

from collections.abc import Iterable

from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.comparisons import COMPARISONS
from aiocl._compiler.lowering.graph import (
    MASK,
    Block,
    Function,
    Loop,
    Node,
    is_atomic_read,
    with_sources,
)
from aiocl._core.bytecode import FLOAT_ATOMICS, Mode, Note, Storage

_ANY_REGION = MASK[32]
_GLOBAL_SPACE = 1


def add_note(b: Builder, note: Note, values: list[Node]) -> list[Node]:
    """Append a note, and return its results: the event of an async copy, and otherwise none."""
    args = [b.resize(value, value.bits, 64) for value in values]
    has_event = note in (Note.COPY_IN, Note.COPY_OUT)
    node = b.block.add(Node("note", 64 * has_event, args, int(note), b.line))
    return [node] * has_event


def note_used_atomics(function: Function) -> None:
    """Put a note before each atomic whose result is used.

    A work-item that ignores the result cannot tell what came before its atomic, so it may rely on
    no order from it. That is how a counter or a histogram differs from a lock or a flag. The same
    goes for a ticket that only says where to put a result.
    """
    atomics = set(filter(is_atomic_read, function.nodes()))
    if not atomics:
        return
    used, informative = _used_values(function), _informative_values(function)
    printed = [n for region, n in function.regions.items() if region.storage == Storage.PRINTED]
    awaited = {loop: _awaited(loop) for loop in {node.block.loop for node in atomics}}
    for block in function.blocks:
        b, nodes, block.nodes = Builder(function, block), block.nodes, []
        for node in nodes:
            counts = node in atomics and node.imm.operation in ("add", "sub")
            is_used = node in (informative if counts else used)
            if node in atomics and is_used and node.args[-1].imm not in printed:
                b.line = node.line
                add_note(b, Note.RESULT_USED, [b.constant(64, node in awaited[block.loop])])
            block.nodes.append(node)


def mark_unused_loads(function: Function) -> None:
    """The address of such a load is still checked, but it counts as no read.

    Clang loads a whole vector to use one component, and the others may be another work-item's.
    """
    used = _used_values(function)
    for node in function.nodes():
        if node.op == "load" and node not in used and not (node.imm.volatile or node.imm.atomic):
            node.imm = node.imm._replace(mode=node.imm.mode | Mode.UNUSED)


def mark_loads_before_swaps(function: Function) -> None:
    """Such a load may race with other swaps, since its own swap notices if the value was stale.

    A load counts if a compare-and-swap in its region can follow it with no barrier between.
    """
    if not any(map(_is_swap, function.nodes())):
        return
    ahead: dict[Block, set[int]] = {block: set() for block in function.blocks}
    changed = True
    while changed:
        function.checkpoint()
        changed = False
        for block in reversed(function.blocks):
            regions = set[int]().union(*(ahead[following] for following in block.successors))
            for node in reversed(block.nodes):
                if node.op == "barrier":
                    regions.clear()
                elif _is_swap(node):
                    regions.add(_region_of(node))
                elif node.op == "load" and regions and _may_be_in(node, regions):
                    node.imm = node.imm._replace(mode=node.imm.mode | Mode.BEFORE_SWAP)
            changed |= regions != ahead[block]
            ahead[block] = regions


def _is_swap(node: Node) -> bool:
    return node.op == "atomic" and node.imm.operation in ("cmpxchg", *FLOAT_ATOMICS)


def _region_of(access: Node) -> int:
    number = access.args[-1]
    return int(number.imm) if number.op == "const" else _ANY_REGION


def _may_be_in(access: Node, regions: set[int]) -> bool:
    return _region_of(access) in (*regions, _ANY_REGION) or _ANY_REGION in regions


def _used_values(function: Function) -> set[Node]:
    return {arg for node in function.needed_nodes() for arg in node.args}.union(
        function.conditions()
    )


def _informative_values(function: Function) -> set[Node]:
    """The values that have a part in a test or in a read, or that the kernel keeps for later."""
    roots = function.conditions()
    for node in function.needed_nodes():
        if node.op in ("load", "atomic") or node.op in COMPARISONS:
            roots += node.args
        elif node.op == "store" and node.imm.space != _GLOBAL_SPACE:
            roots.append(node.args[1])
    return with_sources(roots)


def _awaited(loop: Loop) -> set[Node]:
    """The values of a loop that have a say in every one of its ways out."""
    tests = [edge.predecessors[0].condition for edge in loop.exits]
    sources = [_sources(loop, [test] if test else []) for test in tests]
    return set.intersection(*sources) if sources else set()


def _sources(loop: Loop, values: Iterable[Node]) -> set[Node]:
    found: set[Node] = set()
    pending = list(values)
    while pending:
        node = pending.pop()
        if node not in found and node.op != "const" and loop.contains(node.block):
            found.add(node)
            pending += node.args
    return found
