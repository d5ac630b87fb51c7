"""Decides whether the turns of a loop can run together: none may read what another stores."""

from collections import defaultdict
from itertools import combinations

from aiocl._compiler.lowering.counters import Counter, is_invariant
from aiocl._compiler.lowering.graph import Block, Function, Node, signed
from aiocl._core.bytecode import Storage

# With a longer stride, an index that wraps around could bring two turns of a strip to one address.
_LONGEST_STRIDE = 1 << 20
_DEPTH = 8


def regions_to_keep_apart(
    function: Function, loop: Block, counters: dict[Node, Counter]
) -> list[tuple[int, int]] | None:
    """The pairs of buffer arguments that must not overlap, for the turns to be independent.

    The interpreter tests those for each launch. The result is None if the turns may depend on each
    other even so.
    """
    accesses: dict[int, list[Node]] = defaultdict(list)
    for node in loop.nodes:
        if node.op in ("load", "store"):
            accesses[node.args[-1].imm].append(node)
    written = {n for n, nodes in accesses.items() if any(node.op == "store" for node in nodes)}
    if not written:
        return []
    regions = list(function.regions)
    if max(accesses) >= len(regions):  # a pointer of unknown origin
        return None
    if not all(_stay_in_their_element(accesses[n], loop, counters) for n in written):
        return None
    buffers = [n for n in accesses if regions[n].storage == Storage.BUFFER]
    return [pair for pair in combinations(buffers, 2) if not written.isdisjoint(pair)]


def _stay_in_their_element(
    accesses: list[Node], loop: Block, counters: dict[Node, Counter]
) -> bool:
    """Whether each turn accesses only one element of an array, and no other turn accesses it."""
    if len(accesses) == 1:
        # A single store is safe even if turns share an element, since lanes store in turn order.
        return True
    places = [_element_and_member(node.args[0]) for node in accesses]
    stride = _stride(places[0][0], loop, counters, _DEPTH)
    start = min(member for _, member in places)
    end = max(member + node.imm.size for (_, member), node in zip(places, accesses, strict=True))
    return (
        all(element is places[0][0] for element, _ in places)
        and stride is not None
        and end - start <= abs(stride) <= _LONGEST_STRIDE
    )


def _element_and_member(address: Node) -> tuple[Node, int]:
    member = 0
    while address.op == "offset" and address.args[1].op == "const":
        address, member = address.args[0], member + signed(address.args[1].imm, 64)
    return address, member


def _stride(node: Node, loop: Block, counters: dict[Node, Counter], depth: int) -> int | None:
    """By how much a value grows in each turn, if that is a constant."""
    if is_invariant(node, loop) or node.op == "address":
        return 0
    if node in counters:
        step = counters[node].step
        return signed(step.imm, step.bits) if step.op == "const" else None
    if not depth or node.op not in ("add", "offset", "sub", "mul", "shl", "sext", "zext"):
        return None
    first, last = (_stride(node.args[i], loop, counters, depth - 1) for i in (0, -1))
    if first is None or last is None:
        return None
    if node.op in ("sext", "zext"):
        return first
    if node.op in ("add", "offset", "sub"):
        return first - last if node.op == "sub" else first + last
    factor = node.args[1]
    if factor.op != "const":
        return None if first or last else 0
    return first * (
        signed(factor.imm, node.bits) if node.op == "mul" else 1 << factor.imm % node.bits
    )
