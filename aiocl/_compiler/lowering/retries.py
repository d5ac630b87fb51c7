"""Replaces a loop that retries a compare-and-swap, to update a float, by one atomic operation.

OpenCL C 1.2 has no atomic addition of floats, so kernels write this loop. With all lanes running it
in step, only one of them would succeed in each turn.
"""

from aiocl._compiler.lowering import cfg
from aiocl._compiler.lowering.graph import OBSERVERS, PINNED, Block, Function, Node
from aiocl._core.bytecode import COMMUTATIVE, FLOAT_ATOMICS


def fuse_retries(function: Function) -> None:
    loops = [block for block in function.blocks if block in block.successors]
    needed = function.needed_nodes() if loops else set()
    fused = [_fuse(loop, needed) for loop in loops]
    if any(fused):
        function.apply_replacements()
        cfg.number_blocks(function)


def _fuse(loop: Block, needed: set[Node]) -> bool:
    swap = next((node for node in loop.nodes if node.op == "atomic"), None)
    if swap is None or swap.imm.operation != "cmpxchg":
        return False
    pointer, updated, seen = swap.args
    operands = [arg for arg in updated.args if arg is not seen]
    changing = {seen, swap}
    for node in loop.nodes:
        # All observers follow the swap, so that they keep their order.
        if node.op in OBSERVERS or not changing.isdisjoint(node.args):
            changing.add(node)
    pinned = (node for node in (*loop.phis, *loop.nodes) if node.op in PINNED and node in needed)
    others = [node for node in pinned if node not in (seen, swap)]
    if not (
        _retries_from_current_value(loop, seen, swap)
        and _ends_on_success(loop, swap, seen)
        and updated.op in FLOAT_ATOMICS
        and len(operands) == 1
        and (updated.args[0] is seen or updated.op in COMMUTATIVE)
        and changing.isdisjoint([pointer, *operands, *others])
        and all(n.op == "load" and not (n.imm.volatile or n.imm.atomic) for n in others)
    ):
        return False
    before = [node for node in loop.nodes if node not in changing]
    after = [node for node in loop.nodes if node in changing and node is not swap]
    # The first read of the old value is no longer needed. It stays, as a volatile one, because a
    # checked launch may have a fault or a race to report there.
    if seen.op == "load":
        before.append(Node("load", seen.bits, seen.args, seen.imm, seen.line))
    for read in before[-1:] if seen.op == "load" else seen.args:
        if read.op == "load":
            read.imm = read.imm._replace(volatile=True)
    loop.nodes = []
    for node in (*before, swap, *after):
        loop.add(node)
    swap.args, swap.imm = [pointer, *operands], swap.imm._replace(operation=updated.op)
    seen.forward = swap
    loop.condition, loop.successors = None, [b for b in loop.successors if b is not loop]
    return True


def _retries_from_current_value(loop: Block, seen: Node, swap: Node) -> bool:
    """Whether each retry expects what is now in memory, as a new load or the swap tells it."""
    if seen.op == "const" or seen.block is not loop:
        return False
    if seen.op == "phi":
        return seen.args[seen.sources.index(loop)] is swap
    return seen.op == "load" and seen.args[0] is swap.args[0] and seen.imm.size == swap.imm.size


def _ends_on_success(loop: Block, swap: Node, seen: Node) -> bool:
    test, ends_if = loop.condition, loop.successors[0] is not loop
    if test is not None and test.op == "xor" and test.args[1].imm == 1:
        test, ends_if = test.args[0], not ends_if
    if test is None or test.op != ("eq" if ends_if else "ne"):
        return False
    return set(test.args) == {swap, seen}
