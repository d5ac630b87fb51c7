"""Tells the watch of a checked kernel what its accesses do not show, mostly by `note`s."""

from collections.abc import Iterable

from aiocl._compiler.lowering.builder import Builder
from aiocl._compiler.lowering.graph import Function, Loop, Node
from aiocl._core.bytecode import Mode, Note, Storage


def add_note(b: Builder, note: Note, values: list[Node]) -> list[Node]:
    """Append a note, and return its results: the event of an async copy, and otherwise none."""
    args = [b.resize(value, value.bits, 64) for value in values]
    has_event = note in (Note.COPY_IN, Note.COPY_OUT)
    node = b.block.add(Node("note", 64 * has_event, args, int(note), b.line))
    return [node] * has_event


def note_used_atomics(function: Function) -> None:
    """Put a note before each atomic whose result is used.

    A work-item that ignores the result cannot tell what came before its atomic, so it may rely on
    no order from it. That is how a counter or a histogram differs from a lock or a flag.
    """
    atomics = set(filter(_is_atomic_read, function.nodes()))
    if not atomics:
        return
    used = _used_values(function)
    printed = [n for region, n in function.regions.items() if region.storage == Storage.PRINTED]
    awaited = {loop: _awaited(loop) for loop in {node.block.loop for node in atomics}}
    for block in function.blocks:
        b, nodes, block.nodes = Builder(function, block), block.nodes, []
        for node in nodes:
            if node in atomics and node in used and node.args[-1].imm not in printed:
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


def _used_values(function: Function) -> set[Node]:
    used = {arg for node in function.nodes() for arg in node.args}
    return used.union(block.condition for block in function.blocks if block.condition is not None)


def _is_atomic_read(node: Node) -> bool:
    return node.op == "atomic" or (node.op == "load" and node.imm.atomic)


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
