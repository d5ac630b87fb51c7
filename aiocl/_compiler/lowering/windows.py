"""Finds loads with which each lane walks along an array of its own, a value in each turn of a loop.

One such load gathers from as many cache lines as there are lanes. With a *window* it reads eight
words for each lane at once, and hands them out over the next turns.
"""

from aiocl._compiler.lowering.graph import EFFECTS, Function, Loop, Node, signed
from aiocl._core.bytecode import WINDOW, WINDOW_SIZES, Mode, Storage

_MOST_IN_A_LOOP = 4  # each takes the room of eight registers


def add_windows(function: Function) -> None:
    small = {n for region, n in function.regions.items() if region.storage >= Storage.LOCAL}
    loads: dict[Loop, list[Node]] = {}
    written: set[Loop] = set()
    for node in function.nodes():
        loop = node.block.loop
        in_small_region = node.op in ("load", "store") and node.args[3].imm in small
        if loop.parent is None or in_small_region or node.op == "check":
            continue
        if node.op in EFFECTS or loop.polls:  # what a window holds could go stale
            while loop.parent is not None:
                written.add(loop)
                loop = loop.parent
        elif node.op == "load" and node.varying and _walks(node):
            loads.setdefault(loop, []).append(node)
    for loop, nodes in loads.items():
        for node in nodes[:_MOST_IN_A_LOOP] if loop not in written else ():
            window = loop.preheader.add(Node("window", 32 * WINDOW, [], (), node.line))
            window.varying, window.order = True, node.order
            node.args.append(window)


def _walks(load: Node) -> bool:
    """Whether the load reads the next value of a known region in each turn."""
    return load.imm.size == step_of(load) in WINDOW_SIZES and load.args[3].op == "const"


def step_of(access: Node) -> int | None:
    """By how many bytes every lane's address seems to move in each turn of its loop."""
    index, bias, base = access.args[:3]
    loop, (scale, _, _, mode) = access.block.loop, access.imm.immediates
    if loop.contains(index.block):
        return None
    by_bias, by_base = 0 if mode & Mode.WIDE else _step(bias, loop), _step(base, loop)
    return None if by_bias is None or by_base is None else int(by_bias * scale + by_base)


def _step(node: Node, loop: Loop, depth: int = 6) -> int | None:
    """Guess how much a value grows in each turn. A wrong guess changes no result."""
    if not loop.contains(node.block):
        return 0
    if node.op == "phi" and node.block is loop.header:
        following = node.args[node.sources.index(loop.latch)]
        counts = following.op == "add" and following.args[0] is node
        if counts and following.args[1].op == "const":
            return signed(following.args[1].imm, node.bits)
    elif depth and node.op in ("add", "sext", "zext", "trunc"):
        steps = [_step(arg, loop, depth - 1) for arg in node.args]
        return None if None in steps else sum(filter(None, steps))
    elif depth and node.op == "shl" and node.args[1].op == "const":
        step = _step(node.args[0], loop, depth - 1)
        return step and step << int(node.args[1].imm % node.bits)
    return None
